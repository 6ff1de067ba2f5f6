"""A DUBM that maps input angles to one output angle, and §5.2's way of training it.

The inputs, and a reference unit fixed at phase 0, reach every hidden unit and the output. The
hidden units reach the output, but not each other. All those links fit in one complex array of
shape (hidden + 1, inputs + 2). Each row holds the weights into one unit, the output last; the
columns are the inputs, the reference and the output. The last corner stays zero.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from dubmrepro.circular import Complex, Real
from dubmrepro.directional import Network, contrastive_gradient, settle
from dubmrepro.support import one_blas_thread, unmasked

#: The length at which a target is clamped: that of a von Mises state with κ near 5.
TARGET_LENGTH = 0.89
#: The free phase. Over-relaxation matters: a trained network turns its output only slowly.
_SETTLING = {"beta": np.linspace(0.2, 1, 5), "step": 1.6, "tol": 0, "max_passes": 40}


def input_states(angles: Real) -> Complex:
    """The clamped states of the inputs and the reference.

    Parameters
    ----------
    angles : ndarray of shape (cases, inputs)
        In radians.

    Returns
    -------
    complex ndarray of shape (cases, inputs + 1)
        Points on the unit circle. The last column is 1.
    """
    angles = np.column_stack([unmasked(angles), np.zeros(len(angles))])
    return 2 / (1 - 1j * np.tan(angles / 2)) - 1  # This is exp(iθ), and several times as fast.


def random_weights(n_inputs: int, n_hidden: int, rng: Generator, field: float = 5.0) -> Complex:
    """Starting weights: random into the hidden units, and zero into the output.

    Parameters
    ----------
    n_inputs, n_hidden : int
        The numbers of units.
    rng : numpy.random.Generator
        Draws the weights.
    field : float, default=5
        The typical size of the field that the inputs give a hidden unit. From a weak one the
        mean-field rule learns to ignore the inputs: its objective is also zero for a network to
        which all directions are alike.

    Returns
    -------
    complex ndarray of shape (n_hidden + 1, n_inputs + 2)
        The weights.
    """
    weights = rng.normal(size=(n_hidden + 1, n_inputs + 2, 2)) @ np.array([1, 1j]) / np.sqrt(2)
    weights[:, :-1] *= field / np.sqrt(n_inputs + 1)
    weights[-1] = 0
    return weights


def _links(weights: Complex) -> tuple[list[int], slice]:
    return [*range(weights.shape[1] - 1), -1], slice(weights.shape[1] - 1, None)


def as_network(weights: Complex) -> Network:
    """The same links as a Hermitian matrix.

    Parameters
    ----------
    weights : complex ndarray of shape (hidden + 1, inputs + 2)
        A row for each hidden unit and for the output.

    Returns
    -------
    Network
        Its units are the inputs, the reference, the hidden units and the output.
    """
    n_hidden, n_clamped = len(weights) - 1, weights.shape[1] - 1
    w = np.zeros((n_clamped + n_hidden + 1,) * 2, dtype=complex)
    w[_links(weights)] = weights.T
    return Network(w + w.conj().T, [n_clamped, n_hidden, 1])


def _settle(network: Network, inputs: Complex, output: Complex | None, **options: Any) -> Complex:
    """The means with the inputs clamped, and the output too if it is given."""
    start = np.zeros((len(inputs), len(network.weights)), dtype=complex, order="F")
    start[:, network.layers[0]], start[:, -1] = inputs, 0 if output is None else output
    clamped = np.arange(start.shape[1]) < inputs.shape[1]
    clamped[-1] = output is not None
    return settle(network, start, clamped=clamped, **options).means


def settled_output(weights: Complex, inputs: Complex, **options: Any) -> Complex:
    """The output's mean-field state when only the inputs are clamped.

    Training settles in the same way, so that both find the same minimum.

    Parameters
    ----------
    weights : complex ndarray of shape (hidden + 1, inputs + 2)
        A row for each hidden unit and for the output.
    inputs : complex ndarray of shape (cases, inputs + 1)
        From :func:`input_states`.
    **options
        For :func:`~dubmrepro.directional.settle`, in place of training's: 40 passes with a step
        of 1.6, over the first five of which β rises from 0.2 to 1.

    Returns
    -------
    complex ndarray of shape (cases,)
        Its angle is the prediction.
    """
    return _settle(as_network(weights), inputs, None, **(_SETTLING | options))[:, -1]


def contrast_gradient(weights: Complex, inputs: Complex, targets: Complex) -> Complex:
    r"""The gradient of §4's objective, :math:`\langle F_\text{clamped} - F_\text{free} \rangle`.

    Parameters
    ----------
    weights, inputs : complex ndarray
        As for :func:`settled_output`.
    targets : complex ndarray of shape (cases,)
        The states, no longer than 1, at which the output is clamped.

    Returns
    -------
    complex ndarray
        In the shape of ``weights``: the derivatives by their real and imaginary parts.
    """
    network = as_network(weights)
    # With all its neighbours clamped, a hidden unit is at equilibrium after one pass.
    clamped = _settle(network, inputs, targets, max_passes=1)
    free = _settle(network, inputs, None, **_SETTLING)
    gradient = contrastive_gradient(network, clamped, free)[_links(weights)].T
    gradient[-1, -1] = 0
    return gradient


def conjugate_gradient(weights: Complex, inputs: Complex, targets: Complex, steps: int) -> Complex:
    """Descend :func:`contrast_gradient` by Polak and Ribière's method.

    The line search is one secant step on the slope, and never looks at the objective. That jumps
    upwards when a wrong minimum of the free phase vanishes, so a usual search would stop there.

    Parameters
    ----------
    weights, inputs, targets : complex ndarray
        As for :func:`contrast_gradient`. The weights are the start.
    steps : int
        The number of iterations. Each takes two gradients.

    Returns
    -------
    complex ndarray of shape (steps + 1, hidden + 1, inputs + 2)
        The start and every iterate.
    """
    # On one thread, because training amplifies rounding, which depends on the number of threads.
    with one_blas_thread():
        gradient = contrast_gradient(weights, inputs, targets)
        path, direction, reach = [weights], -gradient, 0.5
        for _ in range(steps):
            unit = direction / (np.linalg.norm(direction) + 1e-300)
            here = np.vdot(gradient, unit).real
            ahead = np.vdot(contrast_gradient(path[-1] + reach * unit, inputs, targets), unit).real
            reach *= np.clip(here / (here - ahead), 0.1, 4) if ahead > here else 4
            reach = np.clip(reach, 1e-6, 2)
            path.append(path[-1] + reach * unit)
            old, gradient = gradient, contrast_gradient(path[-1], inputs, targets)
            memory = np.vdot(gradient, gradient - old).real / (np.vdot(old, old).real + 1e-300)
            direction = max(memory, 0) * direction - gradient
            if np.vdot(gradient, direction).real >= 0:
                direction = -gradient
    return np.array(path)
