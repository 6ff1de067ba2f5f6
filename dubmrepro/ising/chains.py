r"""Markov chains of a binary machine: Gibbs sampling, and annealed importance sampling of Z.

The loop keeps each chain's fields :math:`h = sW` up to date, so a unit that does not flip costs
one random number, and only one that flips costs a row of the weights.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

from dubmrepro.binary.exact import Machine, Real, checked
from dubmrepro.support import kernel, unmasked

#: A start never holds a unit more firmly than this, so that it gives every state some chance.
_FIRMEST = 0.998
#: Sweeps in which a chain falls into a well, or forgets where in the well it began.
_SWEEPS = 100
#: The size of a run in :func:`explore`. A small machine's chains are cheap, so it is given more.
_CHAINS, _SPARE_CELLS, _STEPS = 200, 30_000, 800
#: Widens a start made at the bottom of a well, so that it covers the well's sides.
_LOOSENING = 0.9


class Annealed(NamedTuple):
    """The outcome of :func:`anneal`.

    Attributes
    ----------
    log_z : float
        The estimate of log Z: the logarithm of the chains' mean weight.
    error : float
        Its standard error, which cannot exceed 1. It knows nothing of wells that no chain saw.
    shares : ndarray of shape (chains,)
        The chains' weights, scaled to sum to 1.
    states : ndarray of shape (chains, n)
        Where the chains ended. With their shares, they are a sample of the machine.
    """

    log_z: float
    error: float
    shares: Real
    states: NDArray


def gibbs(machine: Machine, states: ArrayLike, sweeps: int, rng: Generator) -> NDArray:
    """Run a chain from each state, redrawing one unit at a time given the others.

    Parameters
    ----------
    machine : Machine
        Of n units. Diagonal weights, which only add a constant to the energy, are ignored.
    states : array-like of shape (chains, n)
        Where the chains begin, as ±1. A value in between is the mean of a unit drawn at random.
    sweeps : int
        How often each unit is redrawn.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    ndarray of shape (chains, n)
        Where the chains end.
    """
    w, theta, _, s = _prepare(machine, states, sweeps, rng)
    sweep(w, np.tile(theta, (len(s), 1)), 1.0, s, s @ w, sweeps, rng)
    return s


def anneal(machine: Machine, starts: ArrayLike, steps: int, rng: Generator) -> Annealed:
    r"""Estimate log Z by annealed importance sampling, from several starts at once.

    A start is a distribution :math:`q_k` of independent units. As :math:`\beta` goes from 0 to 1
    the chains follow

    .. math:: f_\beta(s) = e^{-\beta E(s)} \, \operatorname{mean}_k \, q_k(s)^{1 - \beta},

    and each multiplies its weight by the change in :math:`f` at its state. The mean weight is an
    unbiased estimate of Z. Wells that different starts reach are added, and a well that several
    reach is counted once.

    Parameters
    ----------
    machine : Machine
        Of n units. Diagonal weights count towards Z.
    starts : array-like of shape (chains, n)
        For each chain, the units' means in its start, from −1 to 1. Repeat a row to give that
        start more chains.
    steps : int
        The number of values of β, with one sweep at each.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    Annealed
    """
    w, theta, means, s = _prepare(machine, np.multiply(_FIRMEST, starts), steps, rng)
    means, counts = np.unique(means, axis=0, return_counts=True)
    # log q = s · pull + offset, so each start is tracked as one more column of the weights.
    pulls, offsets = np.arctanh(means), np.log((1 - means**2) / 4).sum(axis=1, dtype=float) / 2
    w, n = np.ascontiguousarray(np.hstack([w, pulls.T])), len(w)
    h, log_w = s @ w, np.full(len(s), np.trace(machine.weights) / 2)
    for last, beta in pairwise(np.linspace(0, 1, steps + 1).tolist()):
        top = (log_q := h[:, n:] + offsets).max(axis=1, keepdims=True)
        before, after = (counts * np.exp((1 - b) * (log_q - top)) for b in (last, beta))
        log_w += (beta - last) * (np.vecdot(s, h[:, :n] / 2 + theta) - top[:, 0])
        log_w += np.log(after.sum(axis=1) / before.sum(axis=1))
        # f is a mixture, so each chain draws the start that explains its state, and follows that.
        k = np.argmax(after / rng.standard_exponential(after.shape), axis=1)
        sweep(w, beta * theta + (1 - beta) * pulls[k], beta, s, h, 1, rng)
    log_z, shares = float(logsumexp(log_w, b=1 / len(s))), softmax(log_w)
    return Annealed(log_z, float(shares.std() * np.sqrt(len(s))), shares, s)


def explore(machine: Machine, rows: NDArray, means: Real, rng: Generator) -> Annealed:
    """Anneal from the data's means, from flat, and from all the wells that plain chains fall into.

    Those chains begin at the given rows of data, at their negatives and at random. A short pilot
    gives further chains to the wells that matter. Narrow starts find a deep well that broad ones
    miss, but where the wells are countless they crowd out the rest. Either failure makes log Z too
    low, so the run that is surely the highest is returned.
    """
    ends = gibbs(machine, np.vstack([rows, -rows, rng.choice([-1, 1], rows.shape)]), _SWEEPS, rng)
    wells = _LOOSENING * np.tanh(ends @ machine.weights + machine.thresholds)
    count = _CHAINS + _SPARE_CELLS // len(means)
    favoured = rng.choice(wells, count, p=anneal(machine, wells, _STEPS // 4, rng).shares)
    families = np.vstack([wells, favoured]), [means] * count, [0 * means] * count
    runs = (anneal(machine, starts, _STEPS, rng) for starts in families)
    return max(runs, key=lambda run: run.log_z - 2 * run.error)


def draw(machine: Machine, annealed: Annealed, count: int, rng: Generator) -> NDArray:
    """Pick annealed chains by their shares, and run each on so that copies part."""
    return gibbs(machine, rng.choice(annealed.states, count, p=annealed.shares), _SWEEPS, rng)


def _prepare(machine: Machine, rows: ArrayLike, sweeps: int, rng: Generator) -> list[NDArray]:
    """The weights less their diagonal, thresholds, means and first states, in single precision."""
    (w, theta), means = checked(machine), np.asarray(unmasked(rows), float)
    if means.shape[1:] != theta.shape or not np.all(abs(means) <= 1) or sweeps < 1:
        raise ValueError(f"each chain needs a row of {len(w)} values from −1 to 1, and a sweep")
    s = np.where(rng.uniform(-1, 1, means.shape) < means, 1, -1)
    return [a.astype(np.float32, "C") for a in (w - np.diag(w.diagonal()), theta, means, s)]


@kernel
def sweep(w: Real, biases: Real, beta: float, s: Real, h: Real, times: int, rng: Generator) -> None:
    """Redraw every unit of every chain, under the input βh + bias. Changes s, and h = sW."""
    for c, _, i in np.ndindex(len(s), times, len(w)):
        cost, u = 2 * s[c, i] * (beta * h[c, i] + biases[c, i]), rng.random()
        # The cubic lies below 1 + exp(cost), and spares most units the exponential.
        if u * (2 + cost * (1 + cost * (0.5 + cost / 6))) < 1 and u * (1 + np.exp(cost)) < 1:
            s[c, i] = -s[c, i]
            change = s[c, i] + s[c, i]
            for j in range(h.shape[1]):
                h[c, j] += change * w[i, j]
