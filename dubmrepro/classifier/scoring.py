"""Evaluates many quadratic functions of a row at once.

The matrices are symmetric, so they are kept in bands of rows that stop at the diagonal, which
halves the work. All but the first are kept as differences from it. What is common to all cannot
change which is best, so a prediction needs one matrix fewer than there are groups.
"""

import numpy as np

from dubmrepro.binary.response import whitening
from dubmrepro.classifier.densities import Quadratics
from dubmrepro.classifier.scales import Frame, Groups
from dubmrepro.support import batches, in_threads

#: The most rows of a matrix in a band. A thin band is more often blank, and a thick one is faster.
_HEIGHT = 24


class Scorer:
    """A rule's functions, expanded in u = x − origin so that blank cells drop out."""

    def __init__(self, rule: Quadratics, groups: Groups, dtype: type) -> None:
        means = groups.raw_means
        variance = groups.raw_variance + means.var(axis=0)
        self.groups, self.frame = groups, Frame(means.mean(axis=0), variance, groups.ranges, dtype)
        (k, n), order, self.ends = means.shape, self.frame.order, self.frame.cells(groups.ranges)
        self.bands = [np.empty((k, b.stop - b.start, b.stop), dtype) for b in batches(n, _HEIGHT)]

        # v = offset + slope × u. The terms of second order in u go to the bands.
        offset = groups.spins(self.frame.origin[np.argsort(order)]) - rule.centres
        solved = in_threads(lambda j: self._invert(rule, j, offset[j]), range(k), k * n**2)
        pull, normaliser = map(np.array, zip(*solved, strict=True))
        at_origin = np.vecdot(offset, rule.linear + rule.square * offset - pull / 2)
        self.constant = rule.constant + normaliser + at_origin
        self.linear = (groups.slope * (rule.linear + 2 * rule.square * offset - pull)).T[order]
        square = (groups.slope**2 * rule.square * np.ones((k, n)))[:, None, order]
        for band in self.bands:
            _, height, end = band.shape
            # A band stands for its mirror image too, except in the block on the diagonal.
            band[..., -height:] /= 2
            band[..., -height:] -= square[..., end - height : end] * np.eye(height)
            band[1:] -= band[0]

    def __call__(self, X: np.ndarray, relative: bool) -> np.ndarray:
        """The score of every row, clipped to the scale, in every class that has a group.

        If ``relative``, only the differences within a row mean anything.
        """
        u, first = self.frame.cells(X), int(relative)
        np.minimum(np.maximum(u, self.ends[0], out=u), self.ends[1], out=u)
        forms = np.zeros((len(self.constant), len(X)))
        for band in self.bands:
            k, height, end = band[first:].shape
            # A row that is blank in a band's columns gets nothing from that band.
            rows = u[:, end - height : end].any(axis=1) if self.frame.sorts else slice(None)
            v = u[rows, :end].T
            z = (band[first:].reshape(-1, end) @ v).reshape(k, height, v.shape[1])
            forms[first:, rows] += np.einsum("kir,ir->kr", z, v[-height:].copy())
        forms[1:] += forms[0]
        # Classes can differ by far less than the other terms' size, so those stay in double.
        scores = self.constant + u @ self.linear - forms.T
        if len(self.groups.firsts) == len(self.constant):
            return scores
        return np.logaddexp.reduceat(scores, self.groups.firsts, axis=1)

    def _invert(self, rule: Quadratics, j: int, v: np.ndarray) -> tuple[np.ndarray, float]:
        """Store group j's χ⁻¹ in the bands. Return χ⁻¹v, and a Gaussian's log normaliser."""
        order, dtype, chi = self.frame.order, self.frame.origin.dtype, rule.chi(j)
        root = whitening(chi.astype(dtype, copy=False)[order].take(order, axis=1))
        raw = root * self.groups.slope[order].astype(dtype)
        for band in self.bands:
            _, height, end = band.shape
            band[j] = raw[end - height :, end - height : end].T @ raw[end - height :, :end]
        pull = np.zeros_like(v)
        for _ in range(2):  # Iterative refinement gives double precision from a root in single.
            pull[order] += root.T @ (root @ (v - chi @ pull)[order].astype(dtype))
        if rule.ridge is None:
            return pull, 0.0
        # The ridge is noise added to the training rows. A new row is charged for the same noise,
        # or else a group of small variance would win rows that are not its own.
        charge = np.einsum("ij,ij->j", root, root) @ rule.ridge[order] / 2
        return pull, np.log(root.diagonal() / np.sqrt(2 * np.pi), dtype=float).sum() - charge
