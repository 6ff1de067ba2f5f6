"""Fixed transformations of digits: each takes images flattened row by row, one per row.

Ink is whatever is brighter than an image's darkest pixel, so any grey scale will do.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import base
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dubmrepro.circular import TURN, Real
from dubmrepro.support import Stored, batches, in_range, in_threads, kernel, unmasked, whole

Images = NDArray[Any]
#: Images that are transformed at a time, which then stay in the cache.
_BATCH = 128
#: Gradients are taken at this scale, in pixels, which smooths the steps along a slanted edge.
_BLUR = 0.6
#: A gradient weaker than this, on ink that runs from 0 to 1, is not magnified by its root.
_WEAK_EDGE = 0.02
#: Images are transformed in single precision, unless they come in double.
_PRECISIONS = (np.float32, np.float64)


def _unflatten(flat: Images, width: int | None) -> Images:
    n_pixels = flat.shape[1]
    if width is None and (width := round(n_pixels**0.5)) ** 2 != n_pixels:
        raise ValueError(f"{n_pixels} pixels do not make a square image; give its width")
    if not isinstance(width, int | np.integer) or width < 1 or n_pixels % width:
        raise ValueError(f"width must be a whole number that divides {n_pixels}, not {width!r}")
    return flat.reshape(len(flat), -1, width)


def _ink(images: Images) -> Images:
    """The images with their darkest pixel at 0 and their brightest at 1."""
    ink = images - images.min(axis=(1, 2), keepdims=True)
    top = ink.max(axis=(1, 2), keepdims=True)
    return ink / np.where(top > 0, top, 1)


@kernel
def _warp(images: Images, maps: Real) -> Images:
    """Read each image bilinearly at map @ (row, column, 1), measured from the image's centre."""
    n, height, width = images.shape
    out, framed = np.empty_like(images), np.empty((height + 3, width + 3), images.dtype)
    for k in range(n):
        framed[:] = images[k].min()
        framed[1:-2, 1:-2] = images[k]
        (a, b, c), (d, e, f) = maps[k]
        for i, j in np.ndindex(height, width):
            u, v = i - (height - 1) / 2, j - (width - 1) / 2
            y, x = a * u + b * v + c + (height + 1) / 2, d * u + e * v + f + (width + 1) / 2
            if not (0 < y < height + 1 and 0 < x < width + 1):
                y = x = 0.0
            p, q = int(y), int(x)
            top = framed[p, q] + (x - q) * (framed[p, q + 1] - framed[p, q])
            low = framed[p + 1, q] + (x - q) * (framed[p + 1, q + 1] - framed[p + 1, q])
            out[k, i, j] = top + (y - p) * (low - top)
    return out


def _upright(images: Images, spread: float | None) -> Real:
    """The maps that centre the ink, shear away its slant and, given a spread, resize it."""
    u, v = (a.ravel() - a.mean() for a in np.indices(images.shape[1:]))
    powers = np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v]).astype(images.dtype)
    sums = (_ink(images).reshape(len(images), -1) @ powers).astype(float)
    _, row, column, uu, uv, vv = (sums / np.maximum(sums[:, :1], 1)).T
    # A pixel's own variance, 1/12, keeps the slant of a horizontal stroke finite.
    tall = uu - row**2 + 1 / 12
    slant = (uv - row * column) / tall
    zoom = np.ones((2, len(images)))
    if spread is not None:
        deviations = np.sqrt([tall, vv - column**2 + 1 / 12 - slant**2 * tall])
        zoom = np.sqrt(deviations * deviations.max(axis=0)) / spread
    maps = [zoom[0], 0 * row, row, slant * zoom[0], zoom[1], column]
    return np.column_stack(maps).reshape(-1, 2, 3)


def distort(
    images: ArrayLike,
    rng: np.random.Generator,
    *,
    shift: float = 0,
    stretch: float = 0,
    rotation: float = 0,
    width: int | None = None,
) -> Images:
    """A randomly distorted copy of each image, in the shape and grey scale of ``images``.

    Each axis moves by up to ``shift`` pixels and is scaled by up to exp(±``stretch``), and the
    image turns by up to ``rotation`` degrees. All are drawn uniformly.

    Parameters
    ----------
    images : array-like of shape (n_images, n_pixels)
        Flattened row by row.
    rng : numpy.random.Generator
        Draws the distortions.
    shift, stretch, rotation : float, default=0
        The largest of each kind.
    width : int, optional
        Pixels in a row of the image. By default the images are square.

    Returns
    -------
    ndarray of shape (n_images, n_pixels)
        In double precision if ``images`` is, and otherwise in single.
    """
    stack = _unflatten(check_array(unmasked(images), dtype=_PRECISIONS, order="C"), width)
    if not all(0 <= size < np.inf for size in (shift, stretch, rotation)):
        raise ValueError("shift, stretch and rotation must be finite and not negative")
    draws = rng.uniform(-1, 1, (len(stack), 5))
    cos, sin = (f(np.radians(rotation) * draws[:, 4]) for f in (np.cos, np.sin))
    turns = np.array([[cos, sin], [-sin, cos]]).T * np.exp(stretch * draws[:, None, :2])
    maps = np.dstack([turns, shift * draws[:, 2:4]]).copy(order="C")
    return _warp(stack, maps).reshape(len(stack), -1)


class _ImageTransformer(Stored, base.TransformerMixin, base.BaseEstimator):
    width: int | None

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Note the size of the images. Nothing is learned from their content.

        Parameters
        ----------
        X : array-like of shape (n_images, n_pixels)
            Images, flattened row by row.
        y : object, optional
            Ignored.

        Returns
        -------
        self
        """
        first = _unflatten(check_array(unmasked(X), estimator=self), self.width)[:1]
        self._n_features_out = self._apply(first.astype(float)).size
        validate_data(self, X, skip_check_array=True)
        return self

    def transform(self, X: ArrayLike) -> Images:
        """Transform each image by itself.

        Parameters
        ----------
        X : array-like of shape (n_images, n_pixels)
            Images of the size that ``fit`` saw.

        Returns
        -------
        ndarray of shape (n_images, n_features_out)
            In double precision if X is, and otherwise in single.
        """
        check_is_fitted(self)
        images = _unflatten(validate_data(self, unmasked(X), reset=False), self.width)
        out = np.empty((len(images), self._n_features_out), _PRECISIONS[images.dtype == float])

        def fill(rows: slice) -> None:
            batch = images[rows].astype(out.dtype, order="C")
            out[rows] = self._apply(batch).reshape(len(batch), -1)

        in_threads(fill, batches(len(images), _BATCH), images.size)
        return out


class Deskew(base.OneToOneFeatureMixin, _ImageTransformer):
    """Centre each image's ink and shear it upright, keeping the image's size and grey scale.

    Parameters
    ----------
    spread : float, optional
        If given, the ink is also resized so that its standard deviation along its longer axis is
        this many pixels. The aspect ratio goes to its square root, half way to a square.
    width : int, optional
        Pixels in a row of the image. By default the images are square.
    """

    def __init__(self, spread: float | None = None, width: int | None = None) -> None:
        self.spread = spread
        self.width = width

    def _apply(self, images: Images) -> Images:
        if self.spread is not None:
            in_range(self.spread, "spread", 0, np.inf)
        return _warp(images, _upright(images, self.spread))


def _windows(size: int, centres: Real, deviation: float) -> tuple[Real, Real]:
    """Gaussian windows over ``size`` pixels, a row per centre, and their derivatives."""
    offsets = (np.arange(size) - centres[:, None]) / deviation
    bell = np.exp(-(offsets**2) / 2) / (np.sqrt(TURN) * deviation) * (np.abs(offsets) < 6)
    return bell, bell * offsets / deviation


def _share(dx: Images, dy: Images, n_directions: int) -> Images:
    """Share each gradient between its two nearest directions, with its length square-rooted."""
    angles, length = TURN * np.arange(n_directions) / n_directions, np.sqrt(dx * dx + dy * dy)
    # A direction gets whatever its projection has over that of a gradient one direction away.
    excess = np.c_[np.cos(angles), np.sin(angles), np.full(n_directions, -np.cos(angles[1]))]
    planes = excess.astype(dx.dtype) @ ([dx, dy, length] / np.sqrt(length + _WEAK_EDGE))
    return np.maximum(planes, 0, out=planes)


class EdgeDirections(base.ClassNamePrefixFeaturesOutMixin, _ImageTransformer):
    """How much edge faces each way, near each point of a grid.

    A feature is the square root of one direction's share of all the image's edge, in a Gaussian
    window. The features are ordered by direction, row and column. Direction 0 is brightness
    rising to the right, and the rest follow clockwise.

    Parameters
    ----------
    n_directions : int, default=12
        Directions round the full circle, from 4 to 64.
    grid : int, default=7
        Windows along each side, from 1 to 64.
    width : int, optional
        Pixels in a row of the image. By default the images are square.
    """

    def __init__(self, n_directions: int = 12, grid: int = 7, width: int | None = None) -> None:
        self.n_directions = n_directions
        self.grid = grid
        self.width = width

    def _apply(self, images: Images) -> Images:
        whole(self.n_directions, "n_directions", 4, 64)
        whole(self.grid, "grid", 1, 64)
        filters = []
        for size in images.shape[1:]:
            step = size / (self.grid + 1)
            pool, _ = _windows(size, step * np.arange(1, self.grid + 1) - 0.5, step / 2)
            pixels = _windows(size, np.arange(size, dtype=float), _BLUR)
            filters += [a.astype(images.dtype) for a in (*pixels, pool)]
        blur_y, slope_y, pool_y, blur_x, slope_x, pool_x = filters
        ink = _ink(images)
        dx, dy = blur_y @ ink @ slope_x.T.copy(), slope_y @ ink @ blur_x.T.copy()
        planes = _share(dx.ravel(), dy.ravel(), self.n_directions)
        pooled = pool_y @ planes.reshape(-1, *images.shape[1:]) @ pool_x.T.copy()
        edge = pooled.reshape(self.n_directions, len(images), -1).swapaxes(0, 1)
        return np.sqrt(edge / np.maximum(edge.sum(axis=(1, 2), keepdims=True), 1e-30))
