r"""How units are connected, and the energy that follows (Eqs. 1 and 5).

States are complex arrays of shape (cases, units): ``np.exp(1j * angles)``, not the angles. The
convention is that of Eq. 1's sum,
:math:`E = -\sum_{j<k} b_{jk} \cos(\tau_j - \tau_k + \theta_{jk})`, so that :math:`w_{jk}` favours
:math:`\tau_k - \tau_j = \theta_{jk}`.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dubmrepro.circular import Complex, Real
from dubmrepro.support import finite, unmasked

# P patterns in N units fade to zero unless β(1 − P/N) > 2, so this holds up to 0.9 N of them.
_MEMORY_BETA = 20.0


class Connections(Protocol):
    """All that the mathematics needs to know about a network's wiring.

    Any object with these members will do in place of a :class:`Network`. Only learning needs
    ``correlations``. It may also have a ``beta``, which is otherwise 1.
    """

    @property
    def layers(self) -> Sequence[slice]:
        """Consecutive ranges of units, from 0. Each is updated at once, and they take turns."""

    def net_input(self, states: Complex, layer: slice) -> Complex:
        r"""The net input :math:`x_j = \sum_k y_k w^*_{jk}` (Eq. 5) of one layer.

        Parameters
        ----------
        states : ndarray of shape (cases, units)
            The states of all units.
        layer : slice
            One of ``layers``.

        Returns
        -------
        ndarray of shape (cases, units in the layer)
        """

    def correlations(self, states: Complex) -> Complex:
        r"""The mean over cases of :math:`y^*_j y_k`, summed over the links that share a weight.

        Parameters
        ----------
        states : ndarray of shape (cases, units)
            The states of all units.

        Returns
        -------
        ndarray
            One complex number for each weight, in the shape of the weights.
        """


class Network:
    """Units connected by a dense Hermitian matrix with a zero diagonal.

    Parameters
    ----------
    weights : array_like of shape (units, units)
        ``weights[j, k] = b * exp(1j * theta)`` wants unit k to lead unit j by ``theta``.
    layer_sizes : sequence of int, optional
        Consecutive groups of units that take turns in settling. By default all units are
        updated together, as in the paper.
    beta : float
        The inverse temperature at which it is settled or sampled, unless a call gives another.

    Attributes
    ----------
    weights : ndarray of shape (units, units)
        A complex copy of the weights.
    layers : list of slice
        The units of each layer.
    beta : float
        As given.

    Examples
    --------
    >>> pair = Network([[0, 2j], [-2j, 0]])  # The second unit should lead by a quarter turn.
    >>> energy(pair, [[1, 1j], [1, -1j]]).tolist()
    [-2.0, 2.0]
    """

    def __init__(
        self, weights: ArrayLike, layer_sizes: Sequence[int] | None = None, beta: float = 1.0
    ) -> None:
        w = finite(weights, "weights").astype(complex)
        if w.ndim != 2 or w.shape[0] != w.shape[1] or w.size == 0:
            raise ValueError(f"weights must be a square matrix, not of shape {w.shape}")
        if np.abs(np.triu(w) - np.tril(w, -1).conj().T).max() > 1e-10 * np.abs(w).max():
            raise ValueError("weights must be Hermitian (w == w.conj().T), with a zero diagonal")
        sizes = [len(w)] if layer_sizes is None else list(layer_sizes)
        if sum(sizes) != len(w) or not all(isinstance(k, Integral) and k >= 0 for k in sizes):
            raise ValueError(f"layer_sizes {sizes} must divide up the {len(w)} units")
        self.weights, self.beta = w, beta
        self.layers = [slice(sum(sizes[:k]), sum(sizes[: k + 1])) for k in range(len(sizes))]

    def net_input(self, states: Complex, layer: slice) -> Complex:
        """Eq. 5 for one layer, with no check of the states.

        Parameters
        ----------
        states : ndarray of shape (cases, units)
            The states of all units.
        layer : slice
            The units whose net input is wanted.

        Returns
        -------
        ndarray of shape (cases, units in the layer)
        """
        # Transposed, so that the result lies in memory unit by unit, as settling stores it.
        return (self.weights[:, layer].T @ states.T).T

    def correlations(self, states: Complex) -> Complex:
        r"""The mean over cases of :math:`y^*_j y_k`, with no check of the states.

        Parameters
        ----------
        states : ndarray of shape (cases, units)
            The states of all units.

        Returns
        -------
        ndarray of shape (units, units)
        """
        return states.conj().T @ states / len(states)


def as_states(connections: Connections, states: ArrayLike) -> Complex:
    """Check one state or a batch of them, and give it the shape (cases, units)."""
    y = finite(np.atleast_2d(unmasked(states)), "states", "cases", connections.layers[-1].stop)
    if np.isrealobj(y) and np.any(np.abs(y) > 1):
        raise ValueError("states are no longer than 1. For angles, pass np.exp(1j * angles)")
    return y if y.dtype == np.complex64 else y.astype(complex, copy=False)


def as_mask(clamped: ArrayLike, *shapes: tuple[int, ...]) -> NDArray[np.bool_]:
    """Check that ``clamped`` is one boolean or has one of ``shapes``, and give it the last."""
    mask = np.asarray(unmasked(clamped))
    if mask.dtype != bool or mask.shape not in ((), *shapes):
        raise ValueError(f"clamped must be a boolean mask of shape {' or '.join(map(str, shapes))}")
    return np.broadcast_to(mask, shapes[-1])


def as_betas(connections: Connections, beta: ArrayLike | None) -> Real:
    """Check one inverse temperature or a sequence of them. None is the network's own."""
    betas = np.asarray(unmasked(getattr(connections, "beta", 1) if beta is None else beta), float)
    # The upper limit keeps β² finite.
    if betas.ndim > 1 or not betas.size or not np.all((betas > 0) & (betas < 1e100)):
        raise ValueError("beta must be a positive, finite number or a sequence of them")
    return betas


def net_input(connections: Connections, states: ArrayLike) -> Complex:
    r"""The net input :math:`x_j = \sum_k y_k w^*_{jk}` of every unit (Eq. 5).

    Parameters
    ----------
    connections : Connections
        A :class:`Network`, or any other wiring.
    states : array_like of shape (units,) or (cases, units)
        Complex states, or mean states.

    Returns
    -------
    ndarray of complex
        In the shape of ``states``.
    """
    y = as_states(connections, states)
    x = np.hstack([connections.net_input(y, layer) for layer in connections.layers])
    return x.reshape(np.shape(states))


def energy(connections: Connections, states: ArrayLike) -> Real:
    r"""The energy :math:`E = -\tfrac12 \sum_{jk} z_j z^*_k w_{jk}` (Eq. 1).

    Parameters
    ----------
    connections : Connections
        A :class:`Network`, or any other wiring.
    states : array_like of shape (units,) or (cases, units)
        Complex states. Mean states give the mean energy of independent units.

    Returns
    -------
    float or ndarray of shape (cases,)
    """
    return -np.sum(net_input(connections, states) * np.conj(states), axis=-1).real / 2


def outer_product(patterns: ArrayLike, *, decorrelate: bool = False) -> Network:
    r"""The memory of §5.1, :math:`w_{jk} = \frac1N \sum_p \xi^{p*}_j \xi^p_k` for :math:`j \ne k`.

    Random patterns interfere, so it holds only about one for every 30 units.

    Parameters
    ----------
    patterns : array_like of shape (P, N) or (N,)
        States, such as ``np.exp(1j * angles)``. Real patterns must consist of ±1.
    decorrelate : bool
        Store an orthogonal basis of the patterns instead. That is not the paper's rule, but it
        makes every pattern a fixed point, and holds many more.

    Returns
    -------
    Network
        With a ``beta`` of 20, which is cold enough that a recalled pattern does not fade.

    Examples
    --------
    >>> from dubmrepro.directional import settle
    >>> memory = outer_product(np.exp(1j * np.array([0.0, 1.0, 2.0, 3.0])))
    >>> np.angle(settle(memory, [1, 0, 0, 0]).means)[1:].round(3).tolist()
    [1.0, 2.0, 3.0]
    """
    xi = finite(np.atleast_2d(unmasked(patterns)), "patterns", "patterns", "units")
    if np.isrealobj(xi) and np.any(np.abs(xi) != 1):
        raise ValueError("real patterns must consist of ±1. For angles, pass np.exp(1j * angles)")
    xi = xi.astype(complex)
    # The cut-off takes a pattern that is repeated, up to rounding, for one pattern.
    weights = np.linalg.pinv(xi, 1e-6) @ xi if decorrelate else xi.conj().T @ xi / xi.shape[1]
    np.fill_diagonal(weights, 0)
    return Network(weights, beta=_MEMORY_BETA)
