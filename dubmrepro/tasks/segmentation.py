"""MAGIC (§5.3): label the features of a scene by phase, and learn to by the contrastive rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import maximum_filter

from dubmrepro.circular import TURN, Complex, Real, concentration
from dubmrepro.directional.hybrid import bias_gradient, presence
from dubmrepro.directional.learning import contrastive_gradient
from dubmrepro.directional.patches import Patches, connected_parts
from dubmrepro.support import Stored, batches, finite, one_of, unmasked
from dubmrepro.tasks.grouping import follow_lines
from dubmrepro.tasks.scenes import as_scenes, beside_loose_ends, degrees

# Scenes at once: enough to hide Python's cost, and their hidden units stay in the cache.
_BATCH = 4
# In a tied line, the say of a feature that is over three cells from any junction. With a full say,
# the weak pull between lines that run side by side would add up, and overrule their crossings.
_FAR = 0.01
# Starting phases lie in arcs of these widths, by turns. From the wide start long contours
# often wind, and from the narrow one objects can merge, so they seldom fail on the same scene.
_WIDTHS = (TURN, 1.6)


@dataclass(frozen=True)
class Magic(Stored):
    """A segmenting network, as :func:`train` returns it.

    Attributes
    ----------
    weights : complex ndarray of shape (patch rows, patch columns, 4, hidden units per patch)
        From each feature of a patch to each of its hidden units.
    bias : ndarray of shape (4,), or None
        For each orientation, the bias of a hybrid unit. With it, such units lie beside loose ends.
    """

    weights: Complex
    bias: Real | None = None

    def __post_init__(self) -> None:
        finite(self.weights, "weights", "rows", "columns", 4, "hidden")
        if self.bias is not None and np.shape(self.bias) != (4,):
            raise ValueError("bias must hold one number for each of the 4 orientations")


@dataclass(frozen=True)
class Relaxation:
    """How a network settles. Plain Eq. 7 is ``step=1, noise=0, tries=1, tied=False``.

    Attributes
    ----------
    passes : int
        Updates of each layer, in one try.
    step : float
        The Euler step, in (0, 2). It is at most 1 in the last tenth of the passes.
    noise : float
        The jitter of the features' phases, in radians. It is gone by the last tenth.
    beta : float, or array of shape (passes,)
        The inverse temperature. At 1e9 every length is 1.
    tries : int
        How often to start afresh. Each connected part of a scene keeps the try that ends with the
        least energy. The first starts from phases anywhere on the circle, the second from phases
        that lie close together, and so on by turns.
    pull : float
        A vote for phase 0, as a share of each feature's field. It removes invariance to rotation.
    tied : bool
        Whether the features of a line keep one phase from one junction to the next: that of their
        summed fields near junctions. Labels then have no distance to travel, and cannot wind.
        A scene with loose ends is never tied. Untied, a contour of n features needs about n²/100
        passes.
    """

    passes: int = 100
    step: float = 1.6
    noise: float = 0.15
    beta: ArrayLike = 1.0
    tries: int = 8
    pull: float = 0.0
    tied: bool = True

    def __post_init__(self) -> None:
        if min(self.passes, self.tries) < 1 or not 0 < self.step < 2:
            raise ValueError("passes and tries must be at least 1, and step between 0 and 2")
        if not (0 <= self.noise < np.inf and 0 <= self.pull <= 1):
            raise ValueError("noise must be finite and not negative, and pull from 0 to 1")
        beta = np.asarray(unmasked(self.beta))
        if beta.shape not in ((), (self.passes,)) or not np.all((beta > 0) & (beta <= 1e12)):
            raise ValueError("beta must be one number in (0, 1e12], or one for each pass")


DEFAULT = Relaxation()


class Labelling(NamedTuple):
    """Where relaxation ended.

    Attributes
    ----------
    means : complex ndarray of shape (scenes, rows, columns, 4)
        The features' states, and 0 where there is no unit.
    presence : ndarray of the same shape
        1 for a visible feature, a probability for a hybrid unit, and 0 elsewhere.
    """

    means: Complex
    presence: Real


class _Batch:
    """The network over a few scenes. Its features are the visible ones and the hybrid units."""

    def __init__(self, model: Magic, scenes: NDArray, how: Relaxation) -> None:
        self.sites = scenes > 0 if model.bias is None else (scenes > 0) | beside_loose_ends(scenes)
        self.net, self.how = Patches(model.weights, self.sites), how
        self.seen, self.kind = scenes[self.sites] > 0, np.flatnonzero(self.sites) % 4
        self.bias = np.array(unmasked(np.zeros(4) if model.bias is None else model.bias))[self.kind]
        self.line, self.say = np.arange(len(self.seen)), np.ones(len(self.seen))
        if how.tied:
            self._tie(scenes > 0)

    def _tie(self, seen: NDArray[np.bool_]) -> None:
        """Give each line's features one number, and leave its phase to those near junctions."""
        meeting = degrees(seen)
        # Beside a gap, the lines of two objects can meet end to end, so such scenes stay untied.
        closed = seen & (meeting % 2 == 0).all(axis=(1, 2, 3, 4), keepdims=True)[..., 0]
        junctions = (meeting > 2).any(axis=(3, 4)) | (seen[..., 1] & seen[..., 3])
        near, tied = maximum_filter(junctions, (1, 5, 5)), np.flatnonzero(closed[self.sites])
        self.line[tied] = tied[follow_lines(closed)]
        self.say[tied] = np.where(near, 1, _FAR)[np.nonzero(closed)[:3]]

    def once(self, rng: Generator, low: float, width: float) -> Iterator[tuple]:
        """The features' means, presence and fields: at the start, and then after each pass."""
        how, net, line, hybrid = self.how, self.net, self.line, np.flatnonzero(~self.seen)
        # A long step can keep a small piece of contour spinning, so the last passes do without.
        done = np.arange(1, how.passes + 1) / (how.passes - how.passes // 10)
        steps = np.r_[1, np.where(done[1:] <= 1, how.step, min(how.step, 1))]
        jitter, betas = how.noise * (1 - done).clip(0), np.broadcast_to(how.beta, how.passes)
        both = np.zeros((2, net.features.stop), dtype=net.dtype)
        (x, y), present = both[:, net.features], self.seen * 1.0
        y[:] = self.seen * np.exp(1j * rng.uniform(low, low + width, len(line))[line])
        yield y.copy(), present, x
        for step, beta, spread in zip(steps, betas, jitter, strict=True):
            for layer in net.layers:
                net.advance(both[0], both[1], layer, step, beta)
            if how.tied:
                y[:] = np.abs(y) * np.exp(1j * np.angle(_pooled(self.say * x, line)))
            if hybrid.size:
                present[hybrid] = presence(x[hybrid], self.bias[hybrid], beta)
                y *= present
            if how.pull:
                y *= np.exp(-1j * how.pull * np.sin(np.angle(y)))
            if spread:
                y *= np.exp(1j * rng.normal(0, spread, len(y))[line])
            yield y.copy(), present, x

    def best(self, rng: Generator, turn: float, keep: int) -> tuple:
        """Each part's try of least energy: its last ``keep`` means, and its last presence."""
        part, tries = connected_parts(self.sites, self.net.shape[:2]), []
        for width in np.resize(_WIDTHS, self.how.tries):
            y, present, x = zip(*list(self.once(rng, turn, width))[-keep:], strict=True)
            energy = -self.say * (y[-1] * x[-1].conj()).real - self.bias * present[-1]
            tries.append((np.bincount(part, energy)[part], y, present[-1]))
        energies, means, presences = map(np.array, zip(*tries, strict=True))
        winner, unit = energies.argmin(axis=0), np.arange(len(part))
        return means[winner, :, unit].T, presences[winner, unit]

    def gradient(self, clamped: Complex, free: Complex) -> Complex:
        """The contrastive gradient, from the features' two states. One step settles the rest."""
        x, *phases = np.zeros((3, self.net.features.stop), dtype=self.net.dtype)
        for y, features in zip(phases, (clamped, free), strict=True):
            y[self.net.features] = features
            self.net.advance(x, y, self.net.hidden, 1, np.ravel(self.how.beta)[-1])
        return contrastive_gradient(self.net, *phases)


def relax(
    model: Magic, scenes: ArrayLike, rng: Generator, how: Relaxation = DEFAULT, *, turn: float = 0.0
) -> Labelling:
    """Settle from random phases, knowing only which features are visible.

    Parameters
    ----------
    model : Magic
        The network.
    scenes : array of bool or int, shape (scenes, rows, columns, 4)
        On a grid of any size. Only ``scenes > 0`` is used.
    rng : numpy.random.Generator
        The source of the starting phases and the jitter.
    how : Relaxation
        The schedule. The default is ``Relaxation()``.
    turn : float
        Radians to add to every starting phase.

    Returns
    -------
    Labelling
        The final states, for :func:`~dubmrepro.tasks.grouping.group_phases`.
    """
    seen = as_scenes(scenes) > 0
    means = np.zeros(seen.shape, dtype=np.result_type(model.weights, np.complex64))
    present = np.zeros(seen.shape, dtype=means.real.dtype)
    for few in batches(len(seen), _BATCH):
        batch = _Batch(model, seen[few], how)
        (means[few][batch.sites],), present[few][batch.sites] = batch.best(rng, turn, keep=1)
    return Labelling(means, present)


def trace(model: Magic, scene: ArrayLike, rng: Generator, how: Relaxation = DEFAULT) -> Complex:
    """Follow one scene through the try that :func:`relax` would keep, on the same schedule.

    Parameters
    ----------
    model : Magic
        The network.
    scene : array of bool or int, shape (rows, columns, 4)
        One scene.
    rng : numpy.random.Generator
        The source of the starting phases and the jitter.
    how : Relaxation
        The schedule. The default is ``Relaxation()``.

    Returns
    -------
    complex ndarray of shape (passes + 1, rows, columns, 4)
        The features' means at the start, and after each pass.
    """
    batch = _Batch(model, as_scenes(finite(scene, "one scene", "rows", "columns", 4)[None]), how)
    frames = np.zeros((how.passes + 1, *np.shape(scene)), dtype=batch.net.dtype)
    frames[:, batch.sites[0]] = batch.best(rng, 0, keep=len(frames))[0]
    return frames


def train(
    scenes: ArrayLike,
    rng: Generator,
    *,
    hidden: int = 32,
    updates: int = 3000,
    weights: Literal["complex", "real", "non-negative"] = "complex",
    hybrid: bool = False,
    certainty: float = 0.998,
    spacing: int = 3,
    how: Relaxation = Relaxation(passes=50, step=1.7, noise=0, tied=False),
) -> Magic:
    """Learn shared 4×4 weights from scratch, by Adam on the contrastive gradient of §4.

    Parameters
    ----------
    scenes : array of int, shape (scenes, rows, columns, 4)
        Each feature's object, from 1.
    rng : numpy.random.Generator
        The source of the first weights, the batches and the starting phases.
    hidden : int
        Hidden units per patch. Each eight are the turns and mirror images of one.
    updates : int
        Steps of learning, each on four scenes.
    weights : {"complex", "real", "non-negative"}
        The set that the weights are kept in.
    hybrid : bool
        Whether hybrid units learn to restore the scenes' deleted features.
    certainty : float
        The length at which the clamped phase holds the features, in (0, 1]. The nearer to 1, the
        larger the weights grow.
    spacing : int
        Objects are clamped a turn over this number apart, or closer if a scene has more of them.
        At 3, pairs teach the network to leave room for a third object. At 2 they are opposite.
    how : Relaxation
        The free phase, of which there is one try.

    Returns
    -------
    Magic
        The trained network.
    """
    labels = as_scenes(scenes)
    if labels.dtype == bool or not (labels > 0).any():
        raise ValueError("training needs scenes whose features are labelled with their objects")
    if hybrid and labels.min() >= 0:
        raise ValueError("hybrid units need scenes with deleted features, labelled below 0")
    one_of(weights, "weights", ("complex", "real", "non-negative"))
    if hidden < 1 or updates < 0 or spacing not in range(2, 128) or not 0 < certainty <= 1:
        raise ValueError("need hidden ≥ 1, updates ≥ 0, spacing ≥ 2 and 0 < certainty ≤ 1")
    labels = labels[(labels > 0).any(axis=(1, 2, 3))]
    # The first values and the learning rates follow the field that gives the clamp's length.
    field = float(concentration(min(certainty, 0.998)))
    scale, ties = np.sqrt(field / hidden), _ties(hidden)
    noise = _pooled(rng.normal(size=(*ties.shape, 2)) @ (1, 1j), ties) * (ties > 0)
    w = _constrained(0.1 * scale * noise, weights)
    bias = np.full(4, -0.3 * field) if hybrid else None
    descend_weights, descend_bias = _adam(0.04 * scale, updates), _adam(0.005 * field, updates)
    for t, width in enumerate(np.resize(_WIDTHS, updates), start=1):
        chosen = labels[rng.integers(len(labels), size=_BATCH)]
        batch, objects = _Batch(Magic(w.astype(np.complex64), bias), chosen, how), np.abs(chosen)
        shares = objects.max(axis=(1, 2, 3), keepdims=True).clip(spacing)
        turns = ((objects - 0.5) / shares)[batch.sites]
        target = certainty * np.exp(1j * TURN * turns) * (turns > 0)
        *_, (free, present, _) = batch.once(rng, -width / 2, width)
        gradient = _pooled(batch.gradient(target, free), ties) * (ties > 0)
        w = _constrained(w - descend_weights(gradient, t), weights)
        if bias is not None:
            bias -= descend_bias(np.bincount(batch.kind, bias_gradient(turns > 0, present), 4), t)
    return Magic(w.astype(np.complex64), bias)


def _constrained(w: Complex, kind: str) -> NDArray:
    return {"complex": w, "real": w.real, "non-negative": w.real.clip(0)}[kind]


def _ties(hidden: int) -> NDArray:
    """Number the weights so that each eight hidden units are one unit's turns and mirror images.

    The top and left edges of a patch have no mirror image within it. They get 0, for no link.
    """
    views = [np.arange(64).reshape(4, 4, 4)]
    views[0][0, :, 0] = views[0][:, 0, 2] = 0
    for _ in range(4):  # Mirroring and transposing by turns visits all eight symmetries.
        mirrored = views[-1][::-1, :, [0, 3, 2, 1]]
        mirrored[..., 0] = np.roll(mirrored[..., 0], 1, axis=0)  # A top edge becomes a bottom one.
        views += [mirrored, mirrored.swapaxes(0, 1)[..., [2, 1, 0, 3]]]
    return np.stack([views[k % 8] + k // 8 * 64 * (views[0] > 0) for k in range(hidden)], axis=-1)


def _pooled(values: NDArray, ties: NDArray) -> Complex:
    """For each entry, the sum of the values of all those that have its number in ``ties``."""
    re, im = (np.bincount(ties.ravel(), part.ravel()) for part in (values.real, values.imag))
    return (re + 1j * im)[ties]


def _adam(rate: float, updates: int) -> Callable[[NDArray, int], NDArray]:
    """Turns successive gradients into steps, which shrink to nothing in the second half."""
    mean, square = np.zeros(()), np.zeros(())

    def step(gradient: NDArray, t: int) -> NDArray:
        nonlocal mean, square
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * np.abs(gradient) ** 2
        size = rate * min(1, 2 * (1 - (t - 1) / updates))
        return size * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.99**t)) + 1e-8)

    return step
