"""The binary-directional unit that §6 proposes: absent, or present with a direction.

A unit has a switch s ∈ {0, 1} and a phase τ. Other units see z = s e^{iτ}, and a bias c adds −cs
to the energy. A bias of +∞ gives a plain directional unit.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit

from dubmrepro.circular import TURN, Complex, Real, log_i0
from dubmrepro.directional import Connections, Gate, energy, total_entropy
from dubmrepro.support import unmasked


def _as_bias(bias: ArrayLike) -> Real:
    bias = np.asarray(unmasked(bias), dtype=float)
    if np.isnan(bias).any():
        raise ValueError("a bias may be infinite, but not NaN")
    return bias


def presence(net: ArrayLike, bias: ArrayLike, beta: float = 1.0) -> Real:
    r"""The probability that a unit is present, :math:`p = \sigma(\beta c + \log I_0(\beta |x|))`.

    If present, it has the von Mises distribution of Eq. 2, so its mean is p times that of Eq. 6.

    Parameters
    ----------
    net : complex array
        The net inputs x.
    bias : array
        The biases c, which broadcast against them.
    beta : float
        The inverse temperature.

    Returns
    -------
    ndarray
        One probability for each unit.
    """
    return expit(beta * _as_bias(bias) + log_i0(beta * np.abs(unmasked(net))))


def presence_gate(bias: ArrayLike) -> Gate:
    """Make ``settle`` treat units as hybrid.

    Parameters
    ----------
    bias : array of shape (units,)
        Each unit's bias, or infinity for a plain unit.

    Returns
    -------
    callable
        The ``gate`` to give to ``settle``.
    """
    c = _as_bias(bias)

    def gate(fields: Complex, beta: float, layer: slice) -> Real:
        if c.ndim != 1 or layer.stop > len(c):
            raise ValueError(f"bias must hold one number per unit, not have shape {c.shape}")
        return presence(fields, beta * c[layer])

    return gate


def hybrid_entropy(means: ArrayLike, present: ArrayLike) -> Real:
    r"""The entropy :math:`H = \sum_j H_2(p_j) + p_j H(r_j) + (1 - p_j) \log 2\pi`.

    :math:`H_2` is the entropy of the switch, and :math:`H(r)` that of a von Mises phase whose
    resultant length r is the mean's length over p. An absent unit's phase is uniform.

    Parameters
    ----------
    means : complex array of shape (units,) or (cases, units)
        The mean states.
    present : array of the same shape
        The probabilities of presence.

    Returns
    -------
    ndarray of shape () or (cases,)
        In nats.
    """
    y, p = np.broadcast_arrays(unmasked(means), np.asarray(unmasked(present), dtype=float))
    if not np.all((p >= 0) & (p <= 1) & ((p > 0) | (y == 0))):
        raise ValueError("present must lie between 0 and 1, and an absent unit must have mean 0")
    phase = total_entropy((np.abs(y) / np.where(p > 0, p, 1))[..., None])
    return np.sum(entr(p) + entr(1 - p) + p * phase + (1 - p) * np.log(TURN), axis=-1)


def hybrid_free_energy(
    connections: Connections, means: ArrayLike, present: ArrayLike, bias: ArrayLike, beta: float = 1
) -> Real:
    r"""The free energy :math:`F = E(y) - \sum_j c_j p_j - H / \beta`.

    Parameters
    ----------
    connections : Connections
        The wiring.
    means, present : array of shape (units,) or (cases, units)
        The mean states, and the probabilities of presence.
    bias : array of shape (units,)
        The biases. An infinite one adds only a constant, which is left out.
    beta : float
        The inverse temperature.

    Returns
    -------
    ndarray of shape () or (cases,)
        One value for each case.
    """
    c = _as_bias(bias)
    reward = np.sum(np.atleast_1d(np.where(np.isinf(c), 0, c) * np.asarray(present)), axis=-1)
    return energy(connections, means) - reward - hybrid_entropy(means, present) / beta


def bias_gradient(clamped: ArrayLike, free: ArrayLike) -> Real:
    r"""The gradient of the mean of F(clamped) − F(free) by each bias.

    It follows from :math:`\partial F / \partial c_j = -p_j`. The weights' gradient is the
    contrastive one of §4, unchanged.

    Parameters
    ----------
    clamped, free : array of shape (units,) or (cases, units)
        The two phases' probabilities of presence.

    Returns
    -------
    ndarray of shape (units,)
        The gradient.
    """
    return np.atleast_2d(np.subtract(unmasked(free), unmasked(clamped))).mean(axis=0)
