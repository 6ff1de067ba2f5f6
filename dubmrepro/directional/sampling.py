"""The stochastic DUBM: Gibbs sampling from Eq. 2."""

import numpy as np
from numpy.typing import ArrayLike

from dubmrepro.circular import Complex
from dubmrepro.directional.network import Network, as_betas, as_mask, as_states


def gibbs(
    network: Network,
    start: ArrayLike,
    rng: np.random.Generator,
    *,
    beta: float | None = None,
    clamped: ArrayLike = False,
    samples: int = 1,
    burn_in: int = 0,
    thin: int = 1,
) -> Complex:
    r"""Sample the network's states, in one Markov chain for each row of ``start``.

    In a sweep each free unit in turn draws its phase from the von Mises distribution with mean
    :math:`\alpha_j` and concentration :math:`\beta a_j` (Eq. 2).

    Parameters
    ----------
    network : Network
        The network to sample.
    start : array_like of shape (units,) or (chains, units)
        Complex states.
    rng : numpy.random.Generator
        The source of randomness.
    beta : float, optional
        The inverse temperature, which may be zero. By default it is the network's own.
    clamped : array_like of bool, of shape () or (units,)
        The units that keep their starting state.
    samples : int
        The number of states kept from each chain.
    burn_in : int
        The number of sweeps dropped at first.
    thin : int
        After those, every ``thin``-th sweep is kept.

    Returns
    -------
    ndarray of complex, of shape (samples, chains, units)
    """
    beta = 0.0 if beta == 0 else as_betas(network, beta).item()
    if samples < 1 or thin < 1 or burn_in < 0:
        raise ValueError("samples and thin must be at least 1, and burn_in at least 0")
    z = np.array(as_states(network, start), dtype=complex, order="F")
    free = np.flatnonzero(~as_mask(clamped, z.shape[1:]))
    kept = np.empty((samples, *z.shape), dtype=complex)
    for k in range(samples):
        for j in np.tile(free, thin + (burn_in if k == 0 else 0)):  # that many sweeps
            x = network.net_input(z, slice(j, j + 1))[:, 0]
            z[:, j] = np.exp(1j * rng.vonmises(np.angle(x), beta * np.abs(x)))
        kept[k] = z
    return kept
