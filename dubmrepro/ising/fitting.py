r"""Three ways to learn a fully visible machine from a table of ±1.

The table is given a column 0 that is always +1. The weights of that unit are the thresholds, so
one symmetric matrix with a zero diagonal holds a machine. The iterative methods centre the other
columns, :math:`z = (1, s - \mu)`, and add :math:`\frac12 z^T V z` to the log probability of
independent units. A change of weight then leaves each unit's mean input alone.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dubmrepro.binary import exact, response
from dubmrepro.binary.exact import Machine, Real
from dubmrepro.ising.chains import gibbs, sweep
from dubmrepro.support import batches
from dubmrepro.support.descent import gaussian_newton, hermitian, joined, minimise

#: Up to this many units, a sum over all states takes about a millisecond, so it can be repeated.
FEW_UNITS = 16
#: Rows at a time. A block of a hundred columns stays in the processor's cache.
_BLOCK = 512
#: Pseudo-likelihood ends within about this many standard errors of its maximum.
_TOLERANCE = 0.05
#: In the search for a false well: the rows that stand for the data, the chains from rows and as
#: many from negatives, their sweeps, and the share that may stray. By chance, about 1% do. In more
#: sweeps the chains would leave a shallow well that still holds a few percent of the probability.
_WITNESSES, _SCOUTS, _SCOUT_SWEEPS, _STRAYS = 2000, 48, 30, 0.08
#: Keeps rounding from parting a chain and a row that are the same.
_MARGIN = 1e-6
#: Persistent chains, their sweeps between two updates, and the share of an update that is carried
#: into the next, which averages their noise. All were chosen on validation digits.
_CHAINS, _SWEEPS, _MOMENTUM = 512, 4, 0.7
#: The share of the chains that is renewed at each update.
_RENEWAL = 0.05
#: A small machine's chains are cheap, so it is given enough to fill this many cells.
_CELLS = 50_000
#: The most that one update may spread the chains' values of zᵀVz. Sampling noise alone spreads them
#: in proportion to the number of units, so a large machine is allowed more.
_STRIDE, _STRIDE_A_UNIT = 0.6, 0.005
#: Below these log odds of the rows against their negatives, chains fill any well there. Above, one
#: update may lower the odds by this share. Both were chosen on simulated spikes and votes.
_OPEN, _TILT = 3, 1 / 8


def solve(
    s: NDArray, method: str, weight: float | None, alpha: float | None, most: int, rng: Generator
) -> Machine:
    """Learn a machine from a table s of ±1. ``BoltzmannMachine`` explains the arguments."""
    table, rows = np.insert(s, 0, 1, axis=1), len(s)
    alpha = float(alpha or 1 + 2 * s.shape[1] ** 2 / rows)
    blocks = (table[at].astype(np.float32) for at in batches(rows, _BLOCK))
    second = np.divide(sum((b.T @ b).astype(float) for b in blocks), rows)  # Exact sums.
    # A column that copies or negates an earlier one, or the constant, would need an infinite
    # weight. It is tied to its original instead, whose distribution that cannot change, as firmly
    # as if the two had differed in half of one further row. With so few rows that pairs of columns
    # match by chance, the tie is looser.
    doubt = 1 + table.shape[1] ** 2 * 0.5**rows
    original = np.argmax(abs(second) == 1, axis=0)
    ties = np.where(np.arange(len(second))[:, None] == original, second, 0)
    v, kept = np.arctanh(rows / (rows + doubt)) * (ties + ties.T), ties.diagonal() == 1
    table, second = table.compress(kept, axis=1), second[np.ix_(kept, kept)]
    n, means, c = len(second) - 1, second[0, 1:], second - np.outer(second[0], second[0])
    c[0, 0] = 1  # Now these are the second moments of z.
    if method == "linear_response" and n:
        # By default, noise worth n rows flips single cells: m = √λ μ and χ = λC + (1 − λ)I.
        # Eq. 12 replaces whole rows, which also correlates all columns with non-zero means.
        share = rows / (rows + n)
        noisy = np.sqrt(share) * means, response.mix(0 * means, c[1:, 1:], share)[1]
        m, chi = response.mix(means, c[1:, 1:], weight) if weight else noisy
        w, theta = response.linear_response(m, chi)
    elif 0 < n <= FEW_UNITS and method != "pseudolikelihood":
        # To second order in the weights, α flat rows are the prior of precision α.
        counts = np.bincount((table[:, 1:] > 0) @ 2 ** np.arange(n)[::-1], minlength=2**n)
        w, theta = exact.learn((counts + alpha / 2**n) / (rows + alpha), _machine(0 * c, means))
    elif method == "maximum_likelihood" and n:
        w, theta = _persistent(table[:, 1:], c, alpha / rows, most, rng)
    else:
        w, theta = _pseudolikelihood(table, means, c, alpha / rows, most)
        if method == "auto" and n and _has_false_well(Machine(w, theta), table[:, 1:], rng):
            w, theta = _persistent(table[:, 1:], c, alpha / rows, most, rng)
    v[np.ix_(kept, kept)] = joined(w, theta)
    return Machine(hermitian(v[1:, 1:]), v[0, 1:].copy())


def _machine(v: NDArray, means: NDArray) -> Machine:
    """The machine with the energy of V. At V = 0 its units are independent, with these means."""
    return Machine(v[1:, 1:].copy(), np.arctanh(means) + v[0, 1:] - means @ v[1:, 1:])


def _pseudolikelihood(table: NDArray, means: Real, c: Real, ridge: float, max_iter: int) -> Machine:
    """Minimise the mean of −Σᵢ log p(sᵢ | the other units), by L-BFGS from independent units.

    The constant unit is predicted too. Turning it over is the same as negating the row, so its term
    weighs a row against its negative. Without it, data in two opposite camps would leave the camps'
    sizes almost unlearned, because no single flip leads from one to the other.
    """
    # The constant unit's term reaches every weight through the means, so it counts for less.
    shares = np.append(1 / (1 + means @ means), np.ones(len(means))) / len(table)

    def gradient(v: Real) -> Real:
        w, theta = _machine(v, means)
        g, single = np.pad(ridge * w, (1, 0)), joined(w, theta).astype(np.float32)
        for s in (table[at].astype(np.float32) for at in batches(len(table), _BLOCK)):
            g += s.T @ (np.tanh(s @ single) - s) * shares
        g[1:, 1:] -= np.outer(means, g[0, 1:] + g[1:, 0])  # The weights also move the thresholds.
        return hermitian(g)

    # The prior stiffens a column that hardly varies.
    damped = c + np.sqrt(ridge) * np.eye(len(c))
    newton, enough = gaussian_newton(damped, damped.diagonal()), _TOLERANCE**2 * c.size / len(table)
    return _machine(minimise(gradient, 0 * c, newton, enough, max_iter)[0], means)


def _has_false_well(machine: Machine, table: NDArray, rng: Generator) -> bool:
    """Whether chains settle in states that are as likely as rows of the table, but unlike them.

    Pseudo-likelihood looks only one flip away from each row. So where no pairwise model is exact,
    it can put most of the probability elsewhere: on blank images, or on all neurons firing at once.
    """
    rows = rng.choice(table, _WITNESSES)
    ends = gibbs(machine, np.vstack([rows[:_SCOUTS], -rows[:_SCOUTS]]), _SCOUT_SWEEPS, rng)
    lowest, highest = np.quantile(exact.energy(machine, rows), [0.01, 0.99])
    energies, typical = exact.energy(machine, ends), rows.mean(axis=0)
    far = ends @ typical < np.quantile(rows @ typical, 0.002) - _MARGIN
    return np.mean((energies < lowest - _MARGIN) | far & (energies < highest)) > _STRAYS


def _persistent(table: NDArray, c: NDArray, ridge: float, updates: int, rng: Generator) -> Machine:
    """Eq. 4, with the free statistics taken from chains that run on between updates.

    Each gradient is multiplied on both sides by a damped χ⁻¹. That is the change of weights by
    which linear response (Eq. 8) would close the gap between the statistics.
    """
    s = rng.choice(table, max(_CHAINS, _CELLS // len(c))).astype(np.float32)
    # The fewer chains there are for each unit, the more of their noise χ⁻¹ would magnify.
    damping = (0.5 + 2.5 * len(c) / len(s)) * c.diagonal()[1:].mean() + np.sqrt(ridge)
    inverse = np.linalg.inv(c + damping * np.eye(len(c))).astype(np.float32)
    means, c = table.mean(axis=0).astype(np.float32), c.astype(np.float32)
    v, step = np.zeros_like(c), np.zeros_like(c)
    for update in range(updates):
        w, theta = _machine(v, means)
        # A few chains begin again at the data. Rare rows with no chain near them would otherwise
        # dig a well without end.
        renewed = rng.random(len(s)) < _RENEWAL
        s[renewed] = rng.choice(table, renewed.sum())
        # A chain may jump to its negative. Flipping one unit at a time, it would never find a
        # well there, nor learn how deep that is beside its own.
        s[rng.logistic(size=len(s)) > 2 * s @ theta] *= -1
        sweep(w, np.tile(theta, (len(s), 1)), 1.0, s, s @ w, _SWEEPS, rng)
        z = np.insert(s - means, 0, 1, axis=1)
        rule = c - z.T @ z / len(s) - np.pad(ridge * w, (1, 0))
        step += (1 - _MOMENTUM) * (hermitian(inverse @ hermitian(rule) @ inverse) - step)
        # When a new well opens, all the chains fall in at once, and the full step would be wild.
        allowed = min(1, max(_STRIDE, len(c) * _STRIDE_A_UNIT) / np.vecdot(z @ step, z).std())
        # No chain can warn of a well at the negative before it opens, so that is neared slowly.
        odds, fall = 2 * theta @ means, 2 * (means @ step[1:, 1:] - step[0, 1:]) @ means
        if odds > _OPEN and fall > 0:
            allowed = min(allowed, _TILT * odds / fall)
        v += allowed * min(1, 2 * (1 - update / updates)) * step  # The second half slows to a stop.
    return _machine(v.astype(float), means)
