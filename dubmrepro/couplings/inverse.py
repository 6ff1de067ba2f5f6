"""From observed phases to the weights and biases of a DUBM with no hidden units.

States have shape (samples, units), and unit j's field is x_j = Σ_k z_k w*_jk + h_j: Eq. 5 with a
bias h. The states are in single precision, whose rounding lies far below the sampling error; the
moments and the estimates are in double. An estimate is one matrix, with the biases in row 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from dubmrepro.circular import Complex, Real, scalar_gain
from dubmrepro.support import kernel
from dubmrepro.support.descent import gaussian_newton, hermitian, joined, minimise

#: The variance, in square radians, of an angle that varies by 0.06°.
_STILL = 1e-6
#: The variance of the states' rounding. As a ridge, it lets a singular matrix show its fault.
_ROUNDING = 2e-15
#: A variance inflation beyond what single-precision states can resolve.
_SINGULAR = 1e8
#: The search ends within about this many standard errors of the maximum, as a root mean square.
_TOLERANCE, _MOST_PASSES = 0.03, 5000


class PhaseMoments(NamedTuple):
    """All that linear response needs to know about the data."""

    mean: Complex  #: m_j = ⟨z_j⟩
    plane: Real  #: the covariance of (cos τ_1, sin τ_1, cos τ_2, …), shape (2 units, 2 units)
    covariance: Complex  #: C_jk = ⟨z*_j z_k⟩ − m*_j m_k


def phase_moments(states: Complex) -> PhaseMoments:
    """The moments of the states, in double precision."""
    mean = states.mean(axis=0, dtype=complex)
    points = np.subtract(states, mean, order="C").view(float)
    s = points.T @ points / len(points)
    covariance = s[::2, ::2] + s[1::2, 1::2] + 1j * (s[::2, 1::2] - s[1::2, ::2])
    return PhaseMoments(mean, s, covariance)


def _unexplained(data: PhaseMoments) -> Real:
    """1/(C⁻¹)_jj: the variance of each unit that is left after regression on the others."""
    return 1 / np.linalg.inv(data.covariance + _ROUNDING * np.eye(len(data.mean))).diagonal().real


def centred_inputs(states: Complex, data: PhaseMoments) -> Complex:
    """(1, z − m), in which the biases do not trade off against the weights.

    Single precision serves unless a unit is so nearly determined that its field is a small
    difference of large terms.
    """
    dtype = np.complex64 if _unexplained(data).min() > 0.01 else np.complex128
    inputs = np.ones((len(states), len(data.mean) + 1), dtype)
    np.subtract(states, data.mean.astype(dtype), out=inputs[:, 1:])
    return inputs


def linear_response(data: PhaseMoments, names: list) -> Complex:
    """Weights and biases from one matrix inversion.

    Mean-field theory gives the 2 × 2 blocks of P = χ⁻¹ as −[[Re w, Im w], [−Im w, Re w]], so
    each part of w_jk is measured twice. In axes along and across each unit's mean, the two are
    averaged with weights 1/(P_aa P_bb), the inverse of their sampling variance. With no
    preferred directions this tends to w = −2C⁻¹. The bias is h_j = P_j m_j − Σ_k m_k w*_jk,
    where P_j, the precision across the mean, includes the reaction term. Data with no finite
    fit are refused, by the units' ``names``.
    """
    # A phase, or a difference of phases, that never varies would need an infinite weight.
    if locked := [names[j] for j in np.flatnonzero(_unexplained(data) < _STILL).tolist()]:
        raise ValueError(f"columns {locked} are constant, or duplicates up to an offset; drop one")
    n, axis, chi = len(data.mean), np.exp(1j * np.angle(data.mean)), data.plane
    for _ in range(2):  # Turn the columns' axes, then the rows'.
        chi = (chi.view(complex) * axis.conj()).view(float).T.copy()
    precision = np.linalg.inv(chi + _ROUNDING * np.eye(2 * n))
    inflation = precision.diagonal() * (chi.diagonal() + _STILL)
    if len(faults := np.flatnonzero(np.abs(inflation) > _SINGULAR)):
        cause = "it has only two directions, others determine it, or too few rows are distinct"
        raise ValueError(f"column {names[faults[-1] // 2]!r} makes χ singular: {cause}")
    trust = 1 / np.outer(precision.diagonal(), precision.diagonal()).reshape(n, 2, n, 2)
    (rr, rt), (tr, tt) = (precision.reshape(n, 2, n, 2) * trust).transpose(1, 3, 0, 2)
    real = (rr + tt) / (trust[:, 0, :, 0] + trust[:, 1, :, 1])
    imag = (rt - tr) / (trust[:, 0, :, 1] + trust[:, 1, :, 0])
    weights = hermitian(-(real + 1j * imag) * np.outer(axis.conj(), axis))
    return joined(weights, precision.diagonal()[1::2] * data.mean - data.mean @ weights)


@kernel
def _surprise(fields: Real, states: Real) -> None:
    """Overwrite each field x by (y(x) − z)*, where y is Eq. 6. Both are flat (re, im) pairs."""
    for i in range(len(fields) // 2):
        re, im = fields[2 * i], fields[2 * i + 1]
        gain = scalar_gain(np.float64(re * re + im * im))
        fields[2 * i], fields[2 * i + 1] = gain * re - states[2 * i], states[2 * i + 1] - gain * im


def pseudolikelihood(states: Complex, data: PhaseMoments, start: Complex) -> tuple[Complex, int]:
    """Maximise the mean of Σ_j [Re(z*_j x_j) − log I₀(``|x_j|``)], the log of Eq. 2 for each unit.

    Returns the estimate, and the number of passes over the data.
    """
    samples, n = states.shape
    inputs, variance = centred_inputs(states, data), _unexplained(data) / 2
    observed = np.ascontiguousarray(states, np.complex64).view(np.float32).ravel()
    work = np.empty((samples, n), inputs.dtype)

    def gradient(w: Complex) -> Complex:
        np.matmul(inputs, w[:, 1:].astype(work.dtype), out=work)
        _surprise(work.view(work.real.dtype).ravel(), observed)
        return hermitian(np.c_[np.zeros(n + 1), (inputs.T @ work).conj() / samples])

    # The constant input is not predicted, so it has next to no variance.
    newton = gaussian_newton(block_diag(1, data.covariance), np.append(_STILL**2, variance))
    # Along a concentrated unit's mean, that guess overstates the curvature by 1/variance.
    enough = _TOLERANCE**2 * 2 * n * n / samples * variance.min()
    centred = joined(start[1:, 1:], start[0, 1:] + data.mean @ start[1:, 1:])
    best, passes = minimise(gradient, centred, newton, enough, _MOST_PASSES)
    return joined(best[1:, 1:], best[0, 1:] - data.mean @ best[1:, 1:]), passes
