"""The deterministic DUBM: settling by Eq. 7, and the free energy that it lowers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dubmrepro.circular import Complex, Real, concentration, entropy, scalar_gain
from dubmrepro.directional.network import Connections, as_betas, as_mask, as_states, energy
from dubmrepro.support import in_range, kernel, unmasked, whole

#: Given a layer's fields βx, β and the layer, a factor for each of its units' mean states, or
#: None to leave the layer as it is.
Gate = Callable[[Complex, float, slice], Real | Complex | None]

# Looking for convergence costs about as much as a pass.
_CHECK_EVERY = 5


class Equilibrium(NamedTuple):
    """Where settling ended.

    Attributes
    ----------
    means : ndarray of shape (units,) or (cases, units)
        The mean states y, in the shape of the start. Phase is direction, and length is certainty.
    converged : ndarray of bool, of shape () or (cases,)
        False for a case whose passes ran out first.
    passes : int
        The number taken by the slowest case.
    """

    means: Complex
    converged: NDArray[np.bool_]
    passes: int


@kernel
def _advance(x: Complex, y: Complex, net: Complex, rate: Real, beta: float) -> None:
    """One Euler step of Eq. 7, then Eq. 6. Real arithmetic on the parts lets it vectorise."""
    for i in range(len(rate)):
        re = x[i].real + rate[i] * (net[i].real - x[i].real)
        im = x[i].imag + rate[i] * (net[i].imag - x[i].imag)
        x[i], squared = complex(re, im), beta * beta * (re * re + im * im)
        # A κ² that has overflowed would give a mean of zero. Zero times it is NaN, which shows.
        gain = beta * scalar_gain(squared) + 0 * squared
        y[i] = complex(gain * re, gain * im) if rate[i] > 0 else y[i]


def _motion(older: Complex, old: Complex, new: Complex, rate: Real) -> tuple[Real, NDArray]:
    """Per case: |dx/dt| of its fastest unit, and whether its step undid 70% of the one before."""
    a, b = old - older, new - old
    fastest = np.max(np.abs(b) / np.where(rate > 0, rate, 1), axis=1)
    # Fields that grow by a thousandth a pass are leaving zero, however small they are.
    growing = np.vecdot(new, b - 1e-3 * new).real > 0
    return np.where(growing, np.inf, fastest), np.vecdot(a, b + 0.7 * a).real < 0


def settle(
    connections: Connections,
    start: ArrayLike,
    beta: ArrayLike | None = None,
    *,
    clamped: ArrayLike = False,
    step: float | None = None,
    tol: float = 1e-8,
    max_passes: int = 2000,
    gate: Gate | None = None,
    watch: Callable[[Complex], object] | None = None,
) -> Equilibrium:
    r"""Follow the mean-field dynamics (Eqs. 6 and 7) to equilibrium, for a batch of cases.

    .. math::

        \frac{dx_j}{dt} = -x_j + \sum_k y_k w^*_{jk}, \qquad
        y_j = \frac{I_1(\beta |x_j|)}{I_0(\beta |x_j|)} \frac{x_j}{|x_j|}

    Parameters
    ----------
    connections : Connections
        A :class:`Network`, or any other wiring.
    start : array_like of shape (units,) or (cases, units)
        Complex states. The first pass sets x from them by Eq. 5.
    beta : float or sequence of float, optional
        The inverse temperature. By default it is the network's own, which is usually 1. To
        anneal, give one value per pass; the last is then held.
    clamped : array_like of bool, of shape (), (units,) or (cases, units)
        The units that keep their starting state. Length 1 is a hard clamp, a length below 1 is a
        von Mises state, and 0 is a missing input.
    step : float, optional
        The Euler step, in (0, 2). By default it starts at 1, is halved for a case whenever
        that case oscillates, and then slowly recovers. A step above 1 is over-relaxation: with
        layers that take turns it reaches the same equilibria sooner, but may raise F on the way.
    tol : float
        A case has converged, and is left alone, once no βx changes faster than this.
    max_passes : int
        The most updates of each unit.
    gate : callable, optional
        For units that are not plain directional ones, or for noise. ``gate(fields, beta, layer)``
        gets a layer's βx, of shape (cases, its units). It returns a factor for each of their
        means, or None.
    watch : callable, optional
        Called with a copy of all the means after every pass.

    Returns
    -------
    Equilibrium
        The means, and whether each case converged.

    Raises
    ------
    ValueError
        If a field βx overflows: beyond about 1e154, or 1e19 for states in single precision.

    Examples
    --------
    >>> from dubmrepro.directional import Network
    >>> state = settle(Network([[0, 2j], [-2j, 0]]), [1, 0], clamped=[True, False])
    >>> state.means.round(3).tolist()
    [(1+0j), 0.698j]
    """
    means = np.array(as_states(connections, start), order="F")
    schedule = np.atleast_1d(as_betas(connections, beta))
    in_range(1 if step is None else step, "step", 0, 2)
    whole(max_passes, "max_passes, which has to cover the values of beta,", len(schedule))

    # Arrays lie in memory unit by unit, so that a layer is one run for the kernel.
    y, x = means, np.zeros_like(means)
    rate = np.array(~as_mask(clamped, y.shape[1:], y.shape), dtype=y.real.dtype, order="F")
    layers = [layer for layer in connections.layers if rate[:, layer].any()]
    running = np.arange(len(y))
    converged = np.zeros(len(y), dtype=bool)
    recent: list[Complex] = []
    for passes in range(1, max_passes + 1):
        now = float(schedule[min(passes, len(schedule)) - 1])
        for layer in layers:
            xs, ys, rates = x[:, layer], y[:, layer], rate[:, layer]
            net = connections.net_input(y, layer).astype(y.dtype, copy=False)
            _advance(xs.ravel("F"), ys.ravel("F"), net.ravel("F"), rates.ravel("F"), now)
            if gate is not None and (factor := gate(now * xs, now, layer)) is not None:
                np.multiply(ys, factor, out=ys, where=rates > 0)
        if passes == 1 and step is not None:
            rate *= step
        if watch is not None:
            means[running] = y
            watch(means.reshape(np.shape(start)).copy())

        # Now and then, judge each case by its last three fields, and set aside those at rest.
        due = min(-passes % _CHECK_EVERY, max_passes - passes)
        if due in (1, 2):
            recent = [*recent[-1:], x.copy(order="F")]
        if due or len(recent) < 2 or (step and not tol):
            continue
        fastest, swinging = _motion(recent[0], recent[1], x, rate)
        if step is None:  # Back off at once, and recover slowly enough not to swing again.
            np.minimum(rate * np.where(swinging, 0.5, 1.1)[:, None], 1, out=rate)
        done = (now * fastest < tol) & (passes > len(schedule))
        if done.any():
            means[running[done]], converged[running[done]] = y[done], True
            running = running[~done]
            x, y, rate, *recent = (a.T.compress(~done, axis=1).T for a in (x, y, rate, *recent))
        if not running.size:
            break
    means[running] = y
    if not np.isfinite(means).all():
        raise ValueError("settling overflowed: the weights, the states or beta are too large")
    shape = np.shape(start)
    return Equilibrium(means.reshape(shape), converged.reshape(shape[:-1]), passes)


def total_entropy(means: ArrayLike) -> Real:
    r"""The entropy :math:`H = \sum_j H(r_j)` of independent von Mises units with these means.

    A hard-clamped unit, of length 1, is a given rather than a random variable and adds nothing.

    Parameters
    ----------
    means : array_like of shape (units,) or (cases, units)
        Mean states, no longer than 1.

    Returns
    -------
    float or ndarray of shape (cases,)
        In nats.
    """
    r = np.abs(unmasked(means))
    rounding = 8 * np.finfo(np.result_type(r, np.float32)).eps
    if not np.all(r <= 1 + rounding):
        raise ValueError("a mean state must be finite and no longer than 1")
    soft = r < 1 - rounding
    return np.sum(entropy(concentration(np.where(soft, r, 0))) * soft, axis=-1)


def free_energy(connections: Connections, means: ArrayLike, beta: float | None = None) -> Real:
    r"""The mean-field free energy :math:`F = \langle E \rangle - H/\beta` of §3.

    Parameters
    ----------
    connections : Connections
        A :class:`Network`, or any other wiring.
    means : array_like of shape (units,) or (cases, units)
        Mean states, no longer than 1.
    beta : float, optional
        The inverse temperature. By default it is the network's own.

    Returns
    -------
    float or ndarray of shape (cases,)
    """
    return energy(connections, means) - total_entropy(means) / as_betas(connections, beta)
