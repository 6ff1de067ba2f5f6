"""Reading objects out of phases, and scoring them against the truth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, optimize, sparse, stats

from dubmrepro.circular import TURN, Complex
from dubmrepro.directional.patches import connected_parts
from dubmrepro.support import finite, whole
from dubmrepro.tasks.scenes import as_scenes, beside_loose_ends, number_ends

_CUTS = (np.arange(16)[:, None] + 0.5) / 16  # The offsets at which a sector's edge is tried.
_SAME = np.cos(np.radians(20))  # The phase of one settled contour varies by less than this.


def _cluster(y: Complex, groups: int) -> NDArray:
    """Cut the circle into equal sectors where they hold the longest sums, then regroup on those."""
    position = np.angle(y * y[0].conj()) * groups / TURN
    sector = np.floor(position + _CUTS).astype(int) % groups
    sums = y @ (sector[..., None] == np.arange(groups))
    centres: list[complex] = []
    for total in sorted(sums[np.abs(sums).sum(axis=1).argmax()].tolist(), key=abs, reverse=True):
        if total and all((total / abs(total) / centre).real < _SAME for centre in centres):
            centres.append(total / abs(total))
    return np.outer(y, np.conj(centres or [1])).real.argmax(axis=1)


def follow_lines(sites: NDArray[np.bool_], phases: NDArray | None = None) -> NDArray:
    """Chain features end to end into lines.

    Parameters
    ----------
    sites : ndarray of bool, shape (scenes, rows, columns, 4)
        The features.
    phases : ndarray of shape (features,), optional
        Without them a line stops at a junction. With them, the ends that meet there are paired so
        as to agree best in phase, and the lines go on.

    Returns
    -------
    ndarray of int, shape (features,)
        Each feature's line, from 0, in the order of ``np.nonzero(sites)``.
    """
    corners = number_ends(sites.shape)[sites].ravel()
    own, onward = np.tile(np.arange(len(corners)) // 2, (2, 1))
    for (ends,) in ndimage.value_indices(corners).values() if corners.size else ():
        meeting = own[ends]
        if len(ends) == 2:
            onward[ends] = meeting[::-1]
        elif phases is not None:
            # The identity's term rules out an end's going on into itself.
            agreement = np.cos(phases[meeting, None] - phases[meeting]) - 9 * np.eye(len(ends))
            onward[ends] = meeting[optimize.linear_sum_assignment(agreement, maximize=True)[1]]
    links = sparse.coo_array((np.ones(len(own)), (own, onward)), shape=(sites.sum(),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1]


def group_phases(means: ArrayLike, objects: int | None = None) -> NDArray[np.int32]:
    """Sort each scene's features into groups, by their phases.

    By default each outline is followed round, and at a junction it takes the way that is nearest in
    phase. So there may be any number of them, and those that do not touch are never one.

    Given ``objects``, or a scene with loose ends, the phases alone are clustered on the circle.
    Parts that no chain of 4×4 patches joins may agree by chance, so they never share a group.

    Parameters
    ----------
    means : complex array of shape (scenes, rows, columns, 4)
        The features' states, with 0 where there is no feature.
    objects : int, optional
        The most clusters to look for in one part; 2 for a scene with loose ends, if not given.
        Clusters whose phases lie within 20° are one.

    Returns
    -------
    ndarray of int, of the same shape
        Each feature's group, numbered from 1 in the order of their first features, or 0.
    """
    y = finite(means, "means", "scenes", "rows", "columns", 4)
    whole(most := 2 if objects is None else objects, "objects", 1, 127)
    labels = np.zeros(y.shape, dtype=np.int32)
    for scene, found in zip(y, labels, strict=True):
        sites, states = scene[None] != 0, scene[scene != 0].astype(complex)
        if objects or beside_loose_ends(sites).any():
            groups = most * connected_parts(sites)
            for part in ndimage.value_indices(groups).values() if groups.size else ():
                groups[part] += _cluster(states[part], most)
        else:
            groups = follow_lines(sites, np.angle(states))
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        found[scene != 0] = np.argsort(np.argsort(first))[group] + 1
    return labels


class Score(NamedTuple):
    """How well each scene was labelled.

    Attributes
    ----------
    right : ndarray of int, shape (scenes,)
        The visible features that are in the right group.
    total : ndarray of int, shape (scenes,)
        The visible features.
    """

    right: NDArray[np.int64]
    total: NDArray[np.int64]

    @property
    def whole(self) -> NDArray[np.bool_]:
        """Whether every feature is right, of shape (scenes,)."""
        return self.right == self.total

    @property
    def features(self) -> float:
        """The fraction of features that are right, or 1 if there are none."""
        return float(self.right.sum() / self.total.sum()) if self.total.any() else 1.0

    @property
    def scenes(self) -> float:
        """The fraction of scenes without a wrong feature."""
        return float(self.whole.mean())


def score(found: ArrayLike, scenes: ArrayLike) -> Score:
    """Compare groups with the scenes' objects, under the best one-to-one matching of the two.

    Parameters
    ----------
    found : array of int, shape (scenes, rows, columns, 4)
        The groups, as :func:`group_phases` gives them.
    scenes : array of int, of the same shape
        The true objects. Only the visible features, where this is positive, are scored.

    Returns
    -------
    Score
        The counts for each scene.
    """
    found, scenes = as_scenes(found), as_scenes(scenes)
    if found.shape != scenes.shape or not len(scenes):
        raise ValueError(f"need groups for one or more scenes {scenes.shape}, not {found.shape}")
    right = np.zeros(len(scenes), dtype=np.int64)
    for i, both in enumerate((found > 0) & (scenes > 0)):
        overlap = stats.contingency.crosstab(found[i][both], scenes[i][both]).count
        right[i] = overlap[optimize.linear_sum_assignment(overlap, maximize=True)].sum()
    return Score(right, np.count_nonzero(scenes > 0, axis=(1, 2, 3)))
