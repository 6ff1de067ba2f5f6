"""A second test of each link in a series: does one phase move the other?

The network describes an equilibrium. Oscillators with different natural frequencies are not in
one, and their simultaneous phases then depend on each other beyond their links. So do those of
independent oscillators that keep time with one clock. Neither misleads a fit of the motion,

    dτ_j = (ω_j + Σ_k Im(z*_j z_k w_kj)) dt + noise,

which is Kuramoto's model. The fit is also given the steps that the other units take at the same
time, because a link that acts faster than the rows are taken shows in those.
"""

import numpy as np
from scipy import signal, spatial, stats

from dubmrepro.circular import Complex, Real
from dubmrepro.couplings.jackknife import MOST_BLOCKS, deletions, hotelling, in_blocks
from dubmrepro.support.descent import hermitian

#: Between rows a push can cross two links. In a linear system, that imitates a direct link of up
#: to this share of the links' product.
_RELAYED = 1 / 2
#: A weight of 1 would close a gap in one step. A prior of this width tames the weights that tightly
#: locked phases leave undetermined, which would otherwise seem able to relay anything.
_USUAL_WEIGHT = 1 / 3
#: Beside its links, a unit's motion is regressed on about this many of the next likeliest.
_SPARE = 8
#: A unit's past is averaged over this many spans, from one row to a quarter of the record.
_SPANS = 4
#: A correlation between rows of this many standard errors is no accident.
_PLAIN = 7
#: A random walk strays as the first power of the lag, and a smooth path as the second.
_SMOOTH = 1.1
#: A record holds this many whole steps, and one more for each unit.
_FEWEST_STEPS = 30
#: A clock's own past takes time to learn, and meanwhile another clock helps to predict it. To cover
#: that, the variance is doubled in a record of this many steps. It was set on simulated clocks.
_LEARNING = 100


def _spin(z: Complex) -> Complex:
    """The mean turn in a row. The steps are tapered, so that jitter cancels even at the ends."""
    turns = z[1:] * z[:-1].conj()
    rough = np.exp(1j * np.angle(turns.sum(axis=0)))
    return rough * np.exp(1j * np.average(np.angle(turns / rough), 0, np.hanning(len(turns))))


def regress_steps(z: Complex, others: Complex, lag: int, blocks: int) -> Complex:
    """Regress the sine of one unit's steps over ``lag`` rows on the others' phases and steps.

    The unit's own past is allowed for, as it predicts a steady clock better than another clock can.
    The result has shape (1 + blocks, 2, others): the fit, and then how far each block has moved it.
    Each has a row for the phases, whose weights are the forces, and a row for the steps.
    """
    spin, here, there = _spin(z), z[:-lag], others[:-lag]
    advance = (z[lag:] * (spin**lag * here).conj()).imag
    steps = others[lag:] / _spin(others) ** lag - there
    spans = np.geomspace(1, len(z) / 4, _SPANS)
    past = [signal.lfilter([0] * lag + [1], [1, spin * (1 / span - 1)], here) for span in spans]
    inputs = np.vstack([there.T, steps.T, np.sign(past), np.ones(len(here))])
    design = np.multiply(1j * here[:, None], inputs.T.conj(), order="C").view(float)
    design -= design.mean(axis=0)
    prior = advance.var() / _USUAL_WEIGHT**2 * np.eye(design.shape[1])
    fit = np.linalg.solve(design.T @ design + prior, advance @ design)
    residuals = in_blocks((advance - advance.mean() - design @ fit)[:, None], blocks)
    design = in_blocks(design, blocks)
    found = np.vstack([fit, deletions(design, (residuals.mT @ design)[:, 0])]).view(complex)
    return found[:, : 2 * others.shape[1]].reshape(1 + blocks, 2, -1)


def _beyond_relay(found: np.ndarray, doubt: float) -> Real:
    """For each pair, the p-value of a weight no larger than the other links could relay."""
    w = hermitian(found[0])
    excess = np.maximum(np.abs(w) - _RELAYED * np.abs(w @ w), 0) * np.sign(w)
    return hotelling(excess[np.triu_indices_from(w, 1)], found[1:], doubt)[2]


def _recall(states: Complex, lag: int) -> Real:
    """The size of each unit's autocorrelation at this lag."""
    z = states - states.mean(axis=0)
    return np.abs(np.mean(z[lag:] * z[:-lag].conj(), axis=0)) / z.var(axis=0)


@np.errstate(invalid="ignore", divide="ignore")  # Untested pairs have no scatter.
def confirmed(states: Complex, p_value: Real) -> Real:
    """The equilibrium's p-values, each raised to that of the motion if the rows are a series."""
    samples, n = states.shape
    if _recall(states, 1).max() < _PLAIN / np.sqrt(samples):
        return p_value
    # Filtered phases hardly leave their own path in one row, so their steps are made long enough
    # to wander. The record must still hold enough of them for the regression.
    lags = 2 ** np.arange(max(samples // (_FEWEST_STEPS + n), 1).bit_length())
    lag = max(lags, key=lambda lag: np.median(1 - _recall(states, lag)) / lag**_SMOOTH)
    blocks = min(samples // (2 * lag), MOST_BLOCKS)
    candidates = (stats.false_discovery_control(p_value) <= 0.05) | (p_value <= _SPARE / n)
    found = np.zeros((1 + blocks, 2, n, n), np.complex64)
    for j, others in enumerate(spatial.distance.squareform(candidates)):
        found[..., others, j] = regress_steps(states[:, j], states[:, others], lag, blocks)
    # Either the force or the steps may show the link, so the better p-value is doubled.
    force, step = (_beyond_relay(found[:, k], 1 + _LEARNING * lag / samples) for k in (0, 1))
    return np.maximum(p_value, np.fmin(2 * np.minimum(force, step), 1))
