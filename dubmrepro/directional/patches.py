"""MAGIC's wiring (§5.3): hidden units that watch small patches of a grid, with shared weights."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from dubmrepro.circular import Complex, Real, resultant
from dubmrepro.support import finite, kernel, summing_kernel

# Eq. 6 takes most of a pass in double precision, so it has a form that suits single. With
# u = (κ² + 6)^(−1/2), the gain r(κ)/κ is u + u² Q(u). This Q is good to 1e-5 at every κ.
_U = np.linspace(0, 6**-0.5, 400)[1:-1]
_KAPPA = np.sqrt(_U**-2 - 6)
_Q = tuple(np.polyfit(_U, (resultant(_KAPPA) / _KAPPA - _U) / _U**2, 9).astype(np.float32))

# The kernels see complex arrays as (re, im) pairs, so that their inner loops vectorise. For the
# same reason ``w`` holds both w and iw: y w = Re y (w) + Im y (iw).


@kernel
def _up(w: Real, kind: NDArray, first: NDArray, features: Real, share: float, out: Real) -> None:
    for f, row in np.ndindex(first.shape):
        x, k = out[first[f, row] :], kind[f]
        re, im = share * features[2 * f], share * features[2 * f + 1]
        for i in range(w.shape[-1]):
            x[i] += re * w[0, k, row, i] + im * w[1, k, row, i]


@summing_kernel
def _down(w: Real, kind: NDArray, first: NDArray, hidden: Real, share: float, out: Real) -> None:
    for f, k in enumerate(kind):
        re = im = w.dtype.type(0)
        for row in range(first.shape[1]):
            y = hidden[first[f, row] :]
            for i in range(w.shape[-1]):
                re, im = re + y[i] * w[0, k, row, i], im + y[i] * w[1, k, row, i]
        out[2 * f], out[2 * f + 1] = out[2 * f] + share * re, out[2 * f + 1] + share * im


@kernel
def _respond(x: Real, y: Real, beta: float) -> None:
    for i in range(len(x) // 2):
        re, im = beta * x[2 * i], beta * x[2 * i + 1]
        u, q = np.float32(1) / np.sqrt(re * re + im * im + np.float32(6)), _Q[0]
        for k in range(1, len(_Q)):
            q = q * u + _Q[k]
        y[2 * i], y[2 * i + 1] = (u + u * u * q) * re, (u + u * u * q) * im


class Patches:
    """A feature layer and a hidden layer, joined by the same weights in every patch of a grid.

    An absent feature has state 0 and does nothing, so only the features at ``sites`` become
    units, with the hidden units of each patch that holds one. Patches may overhang the border.
    All the scenes together form one network of disconnected parts: first the hidden units, patch
    by patch, then the features in the order of ``np.nonzero(sites)``. A pass takes time in
    proportion to the number of features.

    Parameters
    ----------
    weights : array of shape (patch rows, patch columns, kinds of feature, hidden units per patch)
        :math:`w_{jk}` from feature j to hidden unit k. With complex64 the sums are taken in single
        precision.
    sites : array of bool, shape (scenes, rows, columns, kinds of feature)
        The features that are units.

    Attributes
    ----------
    hidden, features : slice
        The units of the two layers.
    layers : list of slice
        Both, in the order in which they take turns.
    shape : tuple of int
        The weights' shape.
    dtype : numpy.dtype
        complex64 or complex128, in which the sums are taken.
    """

    def __init__(self, weights: ArrayLike, sites: ArrayLike) -> None:
        w = finite(weights, "weights", "rows", "columns", "kinds", "hidden")
        height, width, kinds, depth = self.shape = w.shape
        sites = finite(sites, "sites", "scenes", "rows", "columns", kinds)
        if sites.dtype != bool or not w.size:
            raise ValueError("sites must be booleans, and weights must not be empty")
        *cell, kind = np.unravel_index(np.flatnonzero(sites), sites.shape)
        # A patch is numbered by its last cell. Those that hold a feature then come in one run for
        # each row, in which the feature's place within the patch goes backwards.
        grid = (len(sites), sites.shape[1] + height - 1, sites.shape[2] + width - 1)
        runs = np.ravel_multi_index(cell, grid)[:, None] + grid[2] * np.arange(height)
        used = np.flatnonzero(np.bincount((runs[..., None] + np.arange(width)).ravel()))
        self.dtype = np.dtype(np.complex64 if w.dtype == np.complex64 else complex)
        w = w[::-1, ::-1].transpose(2, 0, 1, 3).reshape(kinds, height, -1)
        both = np.array([w, 1j * w], self.dtype, order="C")
        self._w = both.view(both.real.dtype)
        self._links = np.ascontiguousarray(kind), np.searchsorted(used, runs) * 2 * depth
        self.hidden = slice(0, len(used) * depth)
        self.features = slice(self.hidden.stop, self.hidden.stop + len(kind))
        self.layers = [self.hidden, self.features]

    def _add_input(self, y: Complex, layer: slice, share: float, x: Complex) -> None:
        """Add a share of Eq. 5 to a layer's fields x, from one case's states y."""
        spread, source = [(_up, self.features), (_down, self.hidden)][self.layers.index(layer)]
        real = self._w.dtype.type
        spread(self._w, *self._links, y[source].view(real), real(share), x.view(real))

    def net_input(self, states: Complex, layer: slice) -> Complex:
        """Eq. 5 for the hidden or the feature layer.

        Parameters
        ----------
        states : complex ndarray of shape (cases, units)
            The states of both layers.
        layer : slice
            ``hidden`` or ``features``.

        Returns
        -------
        complex ndarray of shape (cases, units of the layer)
            The net inputs.
        """
        states = finite(states, "states", "cases", self.features.stop)  # Kernels check no index.
        x = np.zeros((len(states), layer.stop - layer.start), dtype=self.dtype)
        for y, out in zip(np.ascontiguousarray(states, self.dtype), x, strict=True):
            self._add_input(y, layer, 1, out)
        return x

    def correlations(self, states: Complex) -> Complex:
        """The mean over cases of :math:`y^*_j y_k`, summed over scenes and patches.

        Parameters
        ----------
        states : complex ndarray of shape (cases, units)
            The states of both layers.

        Returns
        -------
        complex ndarray, of the weights' shape
            One sum for each shared weight.
        """
        (height, width, kinds, depth), (kind, first) = self.shape, self._links
        y = finite(states, "states", "cases", self.features.stop)
        watching = np.lib.stride_tricks.sliding_window_view(y, width * depth, axis=1)[:, first // 2]
        by_kind = y[:, self.features, None].conj() * (kind[:, None] == np.arange(kinds))
        sums = np.tensordot(by_kind, watching, ([0, 1], [0, 1]))
        return sums.reshape(kinds, height, width, depth).transpose(1, 2, 0, 3)[::-1, ::-1] / len(y)

    def advance(self, x: Complex, y: Complex, layer: slice, step: float, beta: float) -> None:
        """One Euler step of Eq. 7 for a layer, and then Eq. 6, in under half of ``settle``'s time.

        Parameters
        ----------
        x, y : ndarray of this network's ``dtype``, shape (units,)
            The fields and the means of both layers. Those of ``layer`` are updated in place.
        layer : slice
            ``hidden`` or ``features``.
        step, beta : float
            The Euler step, and the inverse temperature.
        """
        if not (x.shape == y.shape == (self.features.stop,) and x.dtype == y.dtype == self.dtype):
            raise ValueError(f"x and y must be {self.features.stop} numbers of type {self.dtype}")
        real, fields = self._w.dtype.type, x[layer].view(self._w.dtype)
        fields *= real(1 - step)
        self._add_input(y, layer, step, fields)
        _respond(fields, y[layer].view(real), real(beta))


def connected_parts(sites: NDArray[np.bool_], patch: tuple[int, ...] = (4, 4)) -> NDArray:
    """Number the parts of a network that no chain of patches joins.

    Parameters
    ----------
    sites : ndarray of bool, shape (scenes, rows, columns, kinds of feature)
        The features that are units.
    patch : (int, int)
        A patch's rows and columns.

    Returns
    -------
    ndarray of int, shape (features,)
        Each feature's part, from 1, in the order of ``np.nonzero(sites)``.
    """
    # Two cells fit in one patch just when they touch, once grown to a cell less than a patch.
    grown = ndimage.maximum_filter(sites.any(axis=3), (1, *np.maximum(np.subtract(patch, 1), 1)))
    within_a_scene = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])
    return ndimage.label(grown, within_a_scene)[0][np.nonzero(sites)[:3]]
