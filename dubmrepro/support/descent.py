"""The search for the maximum of a pseudo-likelihood, for binary and directional units alike.

The unknown is a Hermitian matrix of weights with a zero diagonal. Unit 0 is always 1, and the
weights from it are the biases.
"""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

Map = Callable[[np.ndarray], np.ndarray]

#: The steps that L-BFGS remembers.
_MEMORY = 20
#: Or axes along which the data hardly vary would get huge steps.
_LEAST_CURVATURE = 0.25


def hermitian(matrix: np.ndarray) -> np.ndarray:
    """The nearest Hermitian matrix with a zero diagonal."""
    return (matrix + matrix.conj().T) / 2 - np.diag(matrix.diagonal().real)


def joined(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Weights and biases as one matrix."""
    return np.block([[0, bias], [bias.conj()[:, None], weights]])


def gaussian_newton(moments: np.ndarray, variances: np.ndarray) -> Map:
    """The inverse Hessian that pseudo-likelihood would have if the units were Gaussian.

    The Hessian maps Δ to ½(CΔD + DΔC), where C holds the inputs' second ``moments`` and D the
    units' conditional ``variances``. So it is diagonal in the eigenvectors of C scaled by D.
    """
    values, vectors = np.linalg.eigh(moments / np.sqrt(np.outer(variances, variances)))
    curvature = np.maximum(np.add.outer(values, values) / 2, _LEAST_CURVATURE)
    v = vectors / np.sqrt(variances)[:, None]
    return lambda g: hermitian(v @ (v.conj().T @ g @ v / curvature) @ v.conj().T)


def minimise(gradient: Map, x: np.ndarray, newton: Map, enough: float, most: int) -> tuple:
    """L-BFGS on a convex function, from ``x`` until gᵀH⁻¹g is below ``enough``.

    ``newton`` is the first guess at H⁻¹. Returns the minimum and the number of gradients taken,
    with a warning if the ``most`` allowed were too few. SciPy's optimisers take no such guess, and
    need the function's value, whose logarithms double the time of a fit.
    """
    history: list[tuple] = []
    step = -newton(g := gradient(x))
    for passes in range(1, most):
        if (descent := -float(np.vdot(g, step).real)) < enough:
            return x + step, passes
        new = gradient(x + step)
        rise = 1 + np.vdot(new, step).real / descent  # 1 at the line's minimum, and 0 at its start.
        if rise > 1.5:  # Far past the minimum: try where the slope would cross zero.
            step = step / rise
            continue
        if rise > 0:  # Only rounding can make it negative.
            history = [*history[-_MEMORY:], (step, new - g, rise * descent)]
        x, g = x + step, new
        step = -_learned_newton(g, newton, *history)
    warnings.warn(f"no convergence in {most} passes over the data", ConvergenceWarning, 4)
    return x, most


def _learned_newton(g: np.ndarray, newton: Map, *history: tuple) -> np.ndarray:
    """H⁻¹g, corrected by each earlier step s, the change y in the gradient over it, and sᵀy."""
    if not history:
        return newton(g)
    s, y, sy = history[-1]
    share = np.vdot(s, g).real / sy
    rest = _learned_newton(g - share * y, newton, *history[:-1])
    return rest + (share - np.vdot(y, rest).real / sy) * s
