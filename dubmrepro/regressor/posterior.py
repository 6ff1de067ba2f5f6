"""Exact inference and learning in the networks of :mod:`~dubmrepro.directional.mapping`.

Given the output z, the hidden units are independent and integrate out::

    log p(z) = Re(conj(c) z) + Σ_h log I₀(|a_h + v_h z|) + constant

Here a_h and c are the fields that the inputs send to hidden unit h and to the output, and v_h is
the weight from the output. The output's mean m is then one integral over the circle.

A target is modelled as von Mises with field g·m. The gain g supplies the sharpness that precise
data call for, so that the weights can stay small, where log I₀ is smooth and fits far better.
"""

import numpy as np

from dubmrepro import circular
from dubmrepro.circular import I0_SERIES, TURN, Complex, Real, polynomial, scalar_gain, whiten
from dubmrepro.support import batches, kernel

# The trapezoid rule converges geometrically on a circle, and p(z) is broad.
_NODES = np.exp(1j * TURN * np.arange(16) / 16)
_HARMONICS = np.array([np.ones(16), _NODES.real, _NODES.imag])
#: This many cases, at every node and hidden unit, stay in the processor's cache.
_BLOCK = 1024
#: The most steps; those before the prior adapts; and the first damping for each case. From a
#: random start a prior that adapted at once would shut off inputs before they proved useful.
_FRESH, _TRAINED = (20, 8, 1e-2), (25, 0, 1e-5)
#: Weights may spread from 0.01, which is off, to about 4, beyond which log I₀ has a corner.
_PRECISIONS = 0.05, 1e4
#: A gain in log posterior, in nats, that is not worth a step.
_NEGLIGIBLE = 0.02


@kernel
def _integrate_hidden(p: Real, a: Complex, v: Complex, series: tuple, gains: Real) -> None:
    """Multiply p by each hidden unit's I₀(|a + vz|). Fill any ``gains`` with its mean ÷ field."""
    squared = np.empty(p.shape[1])
    for h in range(len(a) - 1):
        shrink = 1 / p[0]  # Only ratios matter, and the product itself could overflow.
        for g, vz in enumerate(v[h] * _NODES):
            for i in range(len(squared)):
                squared[i] = (a[h, i].real + vz.real) ** 2 + (a[h, i].imag + vz.imag) ** 2
                p[g, i] *= polynomial(series, squared[i]) * shrink[i]
            for i in range(gains.shape[2]):
                gains[g, h, i] = scalar_gain(squared[i])


def _infer(weights: Complex, z: Complex, with_gains: bool) -> tuple[Complex, Complex, Real, Real]:
    """For one block of cases: m; the inputs' fields; p(z) at the nodes, to scale; and any gains."""
    a = weights[:, :-1] @ z.T
    p = np.exp(_HARMONICS[1:].T @ [a[-1].real, a[-1].imag])
    gains = np.ones((len(_NODES), len(a), len(z) if with_gains else 0))
    # No κ exceeds the sum of its unit's weights, and I₀ needs κ + 6 terms. They go by the dozen,
    # because the kernel is compiled for each length. The first dozen usually do.
    dozens = (np.abs(weights[:-1]).sum(axis=1).max(initial=0) + 6) // 12 + 1
    _integrate_hidden(p, a, weights[:, -1].copy(), I0_SERIES[: 12 * int(dozens)], gains)
    total, cos, sin = _HARMONICS @ p
    return (cos + 1j * sin) / total, a, p, gains


def exact_output(weights: Complex, z: Complex) -> Complex:
    """The output's mean state in the stochastic network, for each row of clamped inputs ``z``."""
    return np.hstack([_infer(weights, z[rows], False)[0] for rows in batches(len(z), _BLOCK)])


def _linearise(weights: Complex, z: Complex, t: Complex, gain: Real) -> tuple[Real, Real]:
    """One block's design matrix J and residuals e, as in :func:`.circular.whiten`.

    A case has a row for the direction of m and, in the second half, one for its length. A weight
    that is not zero has a column for its real part and one for its imaginary part.

    A derivative of m is the covariance under p(z) of z with that derivative of log p(z). For the
    field a + vz of a hidden unit, the latter is the unit's mean, (a + vz) times its gain.
    """
    m, a, p, gains = _infer(weights, z, True)
    axes, residuals = whiten(gain * m, t)
    # On each axis, each node's distance from m, weighted by its probability.
    deviation = (gain * axes.conj()[:, None] * (_NODES[:, None] - m)).real * (p / p.sum(axis=0))
    plain, cos, sin = np.einsum("kagn,ghn->kahn", _HARMONICS[:, None, :, None] * deviation, gains)
    # With a = 0, v = 1 and a gain of 1, the output is its own mean state.
    a[-1], v, turned = 0, np.append(weights[:-1, -1], 1)[:, None], cos + 1j * sin
    by_a, by_v = a * plain + v * turned, a * turned.conj() + v * plain
    # A link from an input moves a in proportion to that input. One from the output is v.
    unit, source = np.nonzero(weights)
    slopes = np.hstack([by_a, by_v]).mT.take(unit + len(a) * (source == z.shape[1]), axis=2)
    slopes *= np.column_stack([z.conj(), np.ones(len(z))]).take(source, axis=1)
    return slopes.reshape(2 * len(z), -1).view(float), residuals.ravel()


def _gain(misses: Real, noise: Real, used: float) -> Real:
    """The g at which means of length 0.4 or less are as concentrated as the angular ``misses``.

    The ``used`` degrees of freedom have made these look smaller than they will be on new cases.
    """
    variance = noise * np.mean((1 - np.cos(misses)) / noise) / max(1 - used / len(misses), 0.05)
    return 2 + circular.concentration(1 - np.clip(variance, 1e-10, 1)) / 0.4


def _prior(x: Real, precision: Real, fisher: Real, group: np.ndarray) -> tuple[Real, float]:
    """MacKay's update of each group's precision, and how many parameters the data determine."""
    determined = 1 - precision * np.linalg.inv(fisher + np.diag(precision)).diagonal()
    # A quarter of a parameter is added, so that a group that has not yet grown is not shut off.
    estimate = (np.bincount(group, determined) + 0.25) / (np.bincount(group, x**2) + 1e-8)
    return np.clip(estimate[group], *_PRECISIONS), determined.sum()


def fisher_scoring(weights: Complex, z: Complex, t: Complex, noise: Real, fresh: bool) -> tuple:
    """Maximise the posterior by Levenberg and Marquardt's method. Zero weights stay zero.

    The inputs are ``z`` and the targets ``t``, whose relative variances are ``noise``. The prior is
    Gaussian, with one precision for each input's links to the hidden units and one for each direct
    link. These follow the evidence, which switches off what the data do not support; but weights
    that are ``fresh`` from a random start first get some steps in which to grow.

    Returns the weights, and each case's leave-one-out error in radians.
    """
    steps, warm_up, damping = _FRESH if fresh else _TRAINED
    links, angles, m = np.nonzero(weights), np.angle(t), exact_output(weights, z)
    group = np.repeat(links[1] + weights.shape[1] * (links[0] == len(weights) - 1), 2)
    precision, used, blocks = np.ones(len(group)), 0.0, batches(len(z), _BLOCK)

    def cost(m: Complex, x: Real) -> float:
        fit = circular.log_density(angles, np.angle(m), gain * np.abs(m)).sum()
        return float(precision @ x**2 / 2 - fit)

    for count in range(steps + 1):
        # Approximate the likelihood by a quadratic, and renew the prior.
        x, gain = weights[links].view(float), _gain(angles - np.angle(m), noise, used)
        gradient, fisher = np.zeros(len(x)), np.zeros((len(x), len(x)))
        for rows in blocks:
            design, residuals = _linearise(weights, z[rows], t[rows], gain[rows])
            gradient, fisher = gradient + residuals @ design, fisher + design.T @ design
        if count >= warm_up:
            precision, used = _prior(x, precision, fisher, group)
        gradient += precision * x

        brake = damping * len(z) * np.median(gain)
        step = -np.linalg.solve(fisher + np.diag(precision + brake), gradient)
        promised = step @ (brake * step - gradient) / 2
        if count == steps or (promised < _NEGLIGIBLE and count > warm_up + 3):
            break

        trial = weights.copy()
        trial[links] = (x + step).view(complex)
        trial_m = exact_output(trial, z)
        kept = (cost(m, x) - cost(trial_m, x + step)) / (promised + 1e-12)
        if kept > 0:
            weights, m = trial, trial_m
        # Nielsen's rule: the more of its promise a step has kept, the less the next is damped.
        damping *= max(1 / 3, 1 - float(2 * kept - 1) ** 3) if kept > 0 else 4

    # Had a case been left out, its miss would be larger by 1/(1 − leverage), to first order.
    covariance = np.linalg.inv(fisher + np.diag(precision))
    designs = (_linearise(weights, z[rows], t[rows], gain[rows])[0] for rows in blocks)
    leverage = np.concatenate([np.vecdot(j @ covariance, j)[: len(j) // 2] for j in designs])
    return weights, np.minimum(np.abs(np.angle(m * t.conj())) / (1 - leverage).clip(1e-3), np.pi)
