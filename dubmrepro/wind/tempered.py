"""One output unit whose temperature is uncertain: its density, its arcs and its learning rule.

A unit with field x is von Mises, and the errors of real forecasts have heavier tails than that.
So the inverse temperature is drawn from a ladder, p(τ | x) = Σ_m π_m vM(τ; β_m x). The rung
β = 0 is the uniform density, and a negative rung points the opposite way.
"""

from functools import cache

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import interpn

from dubmrepro.circular import TURN, Complex, Real, concentration, log_i0, whiten

LADDER = np.array([0, 1 / 16, 1 / 4, 1 / 2, 1, 2, 4, -1 / 4, -1])
#: The rungs of the misses that a record is too short to have shown: vague, or the wrong way.
_UNSEEN = np.array([5, 2, 4, 0, 0, 0, 0, 2, 2]) / 15
#: While weights are learnt, the ladder has only the rungs 0 and 1, at these odds: enough to keep
#: outliers from steering them. A negative rung would ignore which way a valley's wind blows.
_OUTLIER_ODDS = 0.3
#: The start is a ridge regression that distrusts an input as much as this many cases would.
_START_RIDGE = 60
#: The penalty's strength is this over the number of cases, because a short record is mostly one
#: spell of weather. It eases for a weight beyond this share of the field, such as an upwind
#: station's. Both were set on validation data, where a search for each record did no better.
_PENALTY, _LARGE = 1e5, 0.15
#: Blocks of time are held out in turn. With few, little of each adjoins the cases learnt from.
_BLOCKS = 5
#: The most cases that each Newton step uses. The first ones only have to come near, and
#: the last uses all.
_SAMPLES = (1500, 1500, 2500, 10**9)
#: Arcs are tabulated at these lengths of the field and half-widths, finest at the two peaks.
_LENGTHS = np.geomspace(0.01, 1e4, 97)
_WIDTHS = np.pi * np.sin(np.linspace(0, np.pi / 2, 241)) ** 2


def _rungs(fields: np.ndarray, targets: Complex, ladder: Real | int = LADDER) -> Real:
    """2π vM(τ; β_m x) at the states ``targets``, with a row per rung."""
    exponents = np.multiply.outer(ladder, (fields * targets.conj()).real)
    exponents -= log_i0(np.multiply.outer(np.abs(ladder), np.abs(fields)))
    return np.exp(np.maximum(exponents, -60))  # The floor keeps clear of slow subnormal numbers.


def calibrate(fields: Complex, targets: Complex, horizon: int) -> Real:
    """The shares π of ``LADDER`` that best explain held-out targets, by EM, with a margin.

    A short record has seen only a few spells of weather, so imagined misses join its cases. One
    surprise spoils every forecast issued within a horizon of it, so their number grows with that.
    It doubles on the shortest record that is accepted. These sizes were set by simulation.
    """
    rungs, shares = _rungs(fields, targets), np.where(LADDER > 0, 0.16, 0.04 / 3)
    for _ in range(40):
        counts = shares * (rungs @ (1 / (shares @ rungs))) + 0.25 * (LADDER >= 0)
        shares = counts / counts.sum()
    counts += (6 + 2 * horizon) * (1 + 40 / max(len(targets), 1)) * _UNSEEN
    return counts / counts.sum()


def log_density(fields: Complex, angles: Real, shares: Real) -> Real:
    """log p(τ | x), per radian."""
    return np.log(shares @ _rungs(fields, np.exp(1j * angles)) / TURN)


@cache
def _rung_masses() -> Real:
    """Each rung's probability within each of ``_WIDTHS`` of arg x, for each of ``_LENGTHS``."""
    mass = cumulative_trapezoid(_rungs(_LENGTHS[:, None], np.exp(1j * _WIDTHS)), _WIDTHS, initial=0)
    return mass / mass[..., -1:]


def half_width(fields: Complex, shares: Real, level: float) -> Real:
    """Half the arc around arg x that holds probability ``level``, in radians."""
    widths = [np.interp(level, mass, _WIDTHS) for mass in np.tensordot(shares, _rung_masses(), 1)]
    return np.interp(np.log(np.abs(fields) + 1e-9), np.log(_LENGTHS), widths)


def arc_level(fields: Complex, errors: Real, shares: Real) -> Real:
    """The probability of the narrowest such arc that covers an error in [0, π]."""
    at = np.log(np.clip(np.abs(fields), *_LENGTHS[[0, -1]])), errors
    masses = np.tensordot(shares, _rung_masses(), 1)
    return interpn((np.log(_LENGTHS), _WIDTHS), masses, at, bounds_error=False, fill_value=None)


def _start(states: Complex, targets: Complex, anchored: np.ndarray) -> Complex:
    """Ridge regression, scaled to the concentration of its errors.

    The likelihood has more than one peak, and this finds a better one than persistence does.
    """
    adjoint, ridge = states.conj().T, np.where(anchored, 1, _START_RIDGE)
    weights = np.linalg.solve(adjoint @ states + np.diag(ridge), adjoint @ targets)
    means = states @ weights
    kappa = concentration(np.cos(np.angle(means * targets.conj())).mean().clip(0.05, 0.99))
    # Without its outliers the wind is more concentrated. From 2κ, a Newton step could reach zero.
    return weights * 1.5 * kappa / (np.abs(means).mean() + 1e-9)


def _derivatives(states: Complex, fields: Complex, targets: Complex) -> tuple[Real, Real]:
    """The gradient of −log p and Fisher's information, with each weight as a pair of real ones.

    The gradient is §4's rule, free minus clamped, times the chance that a case is no outlier.
    """
    trust = np.sqrt(1 / (1 + _OUTLIER_ODDS / _rungs(fields, targets, 1)))
    axes, residuals = (trust * part for part in whiten(fields, targets))
    design = np.multiply(axes[..., None], states.conj(), dtype=np.complex64, order="C")
    design = design.reshape(residuals.size, -1).view(np.float32)
    return residuals.ravel().astype(np.float32) @ design, design.T @ design


def learn(states: Complex, targets: Complex, anchored: np.ndarray) -> tuple[Complex, Complex]:
    """Weights w of the field x = states @ w, by penalised Fisher scoring, and held-out fields.

    ``states`` has a row for each of ``targets``, in order of time. ``anchored`` marks the columns
    that are a forecast on their own, and the penalty all but spares their weights' real parts.
    """
    samples = [np.linspace(0, len(states) - 1, min(len(states), n), dtype=int) for n in _SAMPLES]
    weights = _start(states[samples[0]], targets[samples[0]], anchored)
    strength = np.where(np.outer(anchored, [1, 0]).ravel(), 0.005, _PENALTY / len(states))
    for rows in samples:
        fields = ((inputs := states[rows]) @ weights.astype(states.dtype)).astype(complex)
        blocks = [np.array_split(part, _BLOCKS) for part in (inputs, fields, targets[rows])]
        slopes, curvatures = map(np.array, zip(*map(_derivatives, *blocks), strict=True))
        # A Cauchy prior, whose width follows the fields' usual length.
        widths = max(np.abs(fields).mean(), 1) ** 2 + np.abs(weights / _LARGE) ** 2
        penalty = strength / widths.repeat(2)
        slope, total = slopes.sum(axis=0) + penalty * weights.view(float), curvatures.sum(axis=0)
        curvature = total + np.diag(penalty + 1e-5 * total.diagonal())  # above float32's rounding
        before, weights = weights, weights - np.linalg.solve(curvature, slope).view(complex)
    # The last step is taken again without each block, which stands in for refitting.
    steps = np.linalg.solve(curvature - curvatures, (slope - slopes)[..., None])[..., 0]
    return weights, np.concatenate(list(map(np.matmul, blocks[0], before - steps.view(complex))))
