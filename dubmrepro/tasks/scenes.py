"""Scenes of closed contours, made of line segments in four orientations.

A batch of scenes is an integer array of shape (scenes, rows, columns, 4). An entry is 0 where
there is no feature, and otherwise the number of the feature's object, from 1. Contours run between
the corners of cells: the four features of a cell are its top edge, its rising diagonal, its left
edge and its falling diagonal.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dubmrepro.support import finite, one_of, unmasked

#: The two ends of each kind of feature, as (row, column) from its cell's top left corner.
ENDS = np.array([[(0, 0), (0, 1)], [(1, 0), (0, 1)], [(0, 0), (1, 0)], [(0, 0), (1, 1)]])

_STEPS = np.array([(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)])
_ATTEMPTS = 20_000  # Four crosses that all meet take a few hundred.
# How many random outlines are drawn. Four walks in five are too large, or touch themselves.
_TRIANGLES, _WALKS = 1000, 5000
# A staircase is a straight line rounded down after adding one of these. The first is the truest.
_ROUNDINGS = ((0.5, 0.5), *product((0.02, 0.3, 0.7, 0.98), repeat=2))
# A random contour draws its turns, in eighths, from one row: square, round, spiky or anything.
_TURNS = ((2, 2, 2, -2), (1, 1, 1, -1, 2), (2, 2, 3, 3, 1, -2), (1, 1, 2, 2, 3, -1, -2, -3))
_NAMED_CORNERS = (3, 4, 8, 12)  # A random contour with as many could be one of the named shapes.


def _polygon(headings: NDArray, lengths: ArrayLike) -> NDArray:
    """The vertices of a walk with headings in eighths of a turn. The lengths repeat as needed."""
    legs = _STEPS[headings % 8] * np.resize(lengths, (len(headings), 1))
    return np.vstack([(0, 0), legs]).cumsum(axis=0)


def _family(headings: Sequence[int], sizes: Iterable) -> list[NDArray]:
    """A shape at every size and every quarter turn."""
    return [_polygon(np.add(headings, turn), size) for size, turn in product(sizes, (0, 2, 4, 6))]


_ARMS = [(width, length, length) for width in (3, 4) for length in (2, 3, 4)]
_SHAPES = {
    "rectangle": _family((0, 2, 4), product(range(4, 11), repeat=2)),
    "diamond": _family((1, 3, 5), product(range(3, 7), repeat=2)),
    "triangle": _family((0, 2), range(5, 11)) + _family((1, 3), range(4, 7)),
    "cross": _family((0, 2, 0, 2, 4, 2, 4, 6, 4, 6, 0), _ARMS),
    "octagon": _family(range(7), product(range(2, 6), range(2, 4))),
    # Most lines that run side by side are of two objects. Long, thin boxes teach the exceptions.
    "box": _family((0, 2, 4), product((1, 1, 1, 1, 2, 2, 3, 6, 12), (1, 3, 8, 12, 14, 16, 18, 19))),
}
#: The default shapes. Staircases can cross in many ways, so they are drawn most often.
MIXTURE = (*_SHAPES, "contour", *["scalene"] * 4)


def _path(vertices: NDArray, rounding: tuple = _ROUNDINGS[0]) -> NDArray:
    """The corners of cells round a polygon, a step apart, and ending where they began."""
    ring = np.vstack([vertices, vertices[:1]])
    arrival = np.r_[0, np.abs(np.diff(ring, axis=0)).max(axis=1).cumsum()]
    line = np.transpose([np.interp(range(arrival[-1] + 1), arrival, x) for x in ring.T])
    return np.floor(line + rounding).astype(int)


def _features(path: NDArray) -> NDArray:
    """The row, the column and the kind of each step's feature."""
    kinds = (np.diff(path, axis=0)[:, None] == _STEPS).all(axis=2).argmax(axis=1) % 4
    return np.c_[np.minimum(path[:-1], path[1:]), kinds]


def _blunted(vertices: NDArray, rounding: tuple = _ROUNDINGS[0]) -> NDArray:
    """A polygon's staircases as one of unit sides, with each sharp tip cut back to where they part.

    It is empty if the cuts overlap, so that nothing is enclosed.
    """
    vertices = vertices[(vertices != np.roll(vertices, 1, axis=0)).any(axis=1)]
    if not len(vertices):  # They were all rounded to one corner.
        return vertices
    sides = np.abs(vertices - np.roll(vertices, -1, axis=0)).max(axis=1)
    corners, cut = _path(vertices, rounding)[:-1], list[int]()
    for tip, reach in zip(sides.cumsum(), np.minimum(sides, np.roll(sides, -1)), strict=True):
        around = np.arange(tip - reach, tip + reach + 1) % len(corners)
        first = (corners[around] == corners[around[::-1]]).all(axis=1).argmax()
        cut += around[first : 2 * reach - first].tolist()
    return np.delete(corners, cut, axis=0) if len(set(cut)) == len(cut) else corners[:0]


def _random_contours(rng: np.random.Generator) -> Iterator[NDArray]:
    """Random walks, which a straight line closes."""
    for count in rng.integers(4, 11, _WALKS):
        headings = rng.integers(8) + rng.choice(_TURNS[rng.integers(len(_TURNS))], count).cumsum()
        walk = _polygon(headings, rng.integers(1, rng.integers(4, 10), count))
        kinds = _features(_path(walk))[:, 2]
        if np.sum(kinds != np.roll(kinds, 1)) not in _NAMED_CORNERS:
            yield walk


@cache
def _outlines(shape: str, rows: int, columns: int, least: int) -> list[tuple]:
    """Those of a shape's outlines that fit a grid, never touch themselves and are long enough.

    Each lies in the top left. It is its features' places in a flat scene, in order; the same as a
    set; its points as a set; and the room to move down and across. A set has four bits to a cell,
    so that moving is a shift and meeting another is an ``&``.
    """
    found, rng = [], np.random.default_rng(0)
    triangles = filter(len, map(_blunted, rng.integers(15, size=(_TRIANGLES, 3, 2))))
    for vertices in {**_SHAPES, "scalene": triangles, "contour": _random_contours(rng)}[shape]:
        path = _path(vertices - vertices.min(axis=0))
        places, room = _features(path) @ (4 * columns, 4, 1), (rows, columns) - path.max(axis=0)
        # Outlines can meet at the ends and the middles of segments, counted here in half cells.
        halves = np.vstack([2 * path[1:], path[1:] + path[:-1]])
        points = set((halves // 2 @ (4 * columns, 4) + halves % 2 @ (2, 1)).tolist())
        if room.min() > 0 and len(places) >= least and len(points) == len(halves):
            sets = (sum(1 << bit for bit in bits) for bits in (places.tolist(), points))
            found.append((places, *sets, *room.tolist()))
    return found


def _place(rng: np.random.Generator, outlines: list[tuple], columns: int) -> tuple:
    """Move one of the outlines to anywhere that it fits: its places, and its two sets."""
    which, down, across = rng.random(3).tolist()
    places, features, points, below, beside = outlines[int(which * len(outlines))]
    shift = 4 * (int(down * below) * columns + int(across * beside))
    return places + shift, features << shift, points << shift


def _pattern(places: NDArray) -> bytes:
    """What a network sees of the features at these sorted places, wherever on the grid they lie."""
    return (places - places[:1] // 4 * 4).tobytes()


def make_scenes(
    count: int,
    rng: np.random.Generator,
    *,
    shapes: Sequence[str] = MIXTURE,
    objects: int = 2,
    grid: tuple[int, int] = (15, 20),
    gap: int = 0,
    unlike: ArrayLike = (),
) -> NDArray[np.int8]:
    """Draw scenes in which every two contours touch or cross, but share no feature.

    Parameters
    ----------
    count : int
        How many scenes.
    rng : numpy.random.Generator
        The source of their shapes, sizes and places.
    shapes : list of str
        Five are named shapes: ``"rectangle"`` (with sides from 4 to 10), ``"diamond"``,
        ``"triangle"`` (right-angled), ``"cross"`` and ``"octagon"``. A ``"box"`` is a rectangle
        with sides from 1 to 19, and a ``"scalene"`` is any triangle, so its sides are staircases.
        A ``"contour"`` is one of about a thousand random closed curves, none of which is a named
        shape. The default has all eight, with scalenes four times over.
    objects : int
        Contours in a scene, from 1 to 4.
    grid : (int, int)
        A scene's rows and columns.
    gap : int
        Two stretches of this many segments, at most 4, are deleted from each contour. A deleted
        feature has its object's number negated, so that ``scenes > 0`` is what can be seen.
    unlike : array of shape (scenes, rows, columns, 4)
        Scenes on the same grid, such as a training set, that must not recur even when shifted.

    Returns
    -------
    ndarray of int8, shape (count, rows, columns, 4)
        Each feature's object, from 1, and 0 where there is no feature.
    """
    for shape in shapes or [""]:
        one_of(shape, "each of shapes", dict.fromkeys(MIXTURE))
    if count < 0 or objects not in range(1, 5) or gap not in range(5):
        raise ValueError("count must be at least 0, objects from 1 to 4, and gap from 0 to 4")
    scenes = np.zeros((count, *grid, 4), dtype=np.int8)
    unlike = finite(unlike, "unlike", "scenes", *grid, 4) if np.size(unlike) else scenes[:0]
    seen = {_pattern(np.flatnonzero(scene)) for scene in unlike}
    families = [_outlines(shape, *grid, 2 * gap + 4) for shape in shapes]
    for scene in scenes:
        chosen = [families[i] for i in rng.integers(len(shapes), size=objects)]
        for _ in range(_ATTEMPTS if all(chosen) else 0):
            contours, *sets = zip(*(_place(rng, family, grid[1]) for family in chosen), strict=True)
            shared, met = ([a & b for a, b in combinations(each, 2)] for each in sets)
            if all(met) and not any(shared) and _pattern(np.sort(np.hstack(contours))) not in seen:
                break
        else:
            raise ValueError(f"found no new way to fit {shapes} on a {grid[0]}×{grid[1]} grid")
        for number, contour in enumerate(contours, start=1):
            scene.flat[contour] = number
            if gap:  # Two or more segments are left on either side of each stretch.
                start, lag = rng.integers((0, gap + 2), (len(contour), len(contour) - gap - 1))
                scene.flat[contour.take(start + np.r_[:gap, lag : lag + gap], mode="wrap")] *= -1
    return scenes


def from_polygons(polygons: Sequence[ArrayLike], grid: tuple[int, int] = (15, 20)) -> NDArray:
    """Draw closed polygons as one scene.

    Parameters
    ----------
    polygons : list of arrays of shape (vertices, 2)
        Each polygon's vertices in order, as (row, column) from the top left. They are rounded to
        the corners of cells, and a side that is not level, upright or at 45° becomes a staircase.
        A very sharp tip is cut back to where its two staircases part. Polygons may cross and touch,
        but a segment can belong to only one. So steps, and vertices that lie between corners, are
        rounded whichever way clashes least.
    grid : (int, int)
        The scene's rows and columns. Vertices lie from (0, 0) to (rows − 1, columns − 1).

    Returns
    -------
    ndarray of int, shape (1, rows, columns, 4)
        A batch of one scene, in which the polygons are objects 1, 2 and so on.

    Examples
    --------
    >>> scene = from_polygons([[(0, 0), (0, 4), (4, 0)], [(1, 1), (1, 6), (5, 6), (5, 1)]])
    >>> np.bincount(scene.ravel())[1:]
    array([12, 18])
    """
    scene, taken = np.zeros((*grid, 4), dtype=int), set[tuple]()

    def clashes(path: NDArray) -> tuple[bool, int]:
        """Whether a path shares a segment, and how often it comes to a corner already taken."""
        return scene[tuple(_features(path).T)].any(), len(path) - len({*map(tuple, path)} - taken)

    for number, polygon in enumerate(polygons, start=1):
        vertices = np.rint(exact := np.asarray(unmasked(polygon), dtype=float))
        if vertices.shape[1:] != (2,) or len(np.unique(vertices, axis=0)) < 3:
            raise ValueError(f"polygon {number} needs three or more vertices, each (row, column)")
        if not np.all((vertices >= 0) & (vertices < grid)):
            raise ValueError(f"polygon {number} has a vertex that is NaN or off the grid of {grid}")
        inside = exact.clip(0, np.subtract(grid, 1))
        ways = [_blunted((inside + rounding).astype(int), rounding) for rounding in _ROUNDINGS]
        if not (paths := [_path(way) for way in ways if len(way)]):
            raise ValueError(f"polygon {number} is too thin to enclose anything on this grid")
        path = min(paths, key=clashes)
        if other := scene[tuple(_features(path).T)].max():
            raise ValueError(f"polygons {other} and {number} share a segment; move one by a cell")
        scene[tuple(_features(path).T)] = number
        taken.update(map(tuple, path))
    return scene[None]


def as_scenes(scenes: ArrayLike) -> NDArray:
    """Check that an array is a batch of scenes, as labels or as a mask of present features.

    Parameters
    ----------
    scenes : array of bool or int, shape (scenes, rows, columns, 4)
        No cell may be masked.

    Returns
    -------
    ndarray
        The same values.
    """
    scenes = finite(scenes, "scenes", "scenes", "rows", "columns", 4)
    if scenes.dtype.kind not in "biu":
        raise ValueError(f"scenes must be booleans or integers, not {scenes.dtype}")
    return scenes


def number_ends(shape: tuple[int, ...]) -> NDArray:
    """Number the corners of cells, so that features which meet end to end share a number.

    Parameters
    ----------
    shape : tuple of int
        That of a batch: (scenes, rows, columns, 4).

    Returns
    -------
    ndarray of int, shape (scenes, rows, columns, 4, 2)
        The corner at each end of each site.
    """
    grid = np.add(shape[:3], (0, 1, 1))
    top_left = np.arange(grid.prod()).reshape(grid)[:, :-1, :-1]
    return np.add.outer(top_left, ENDS @ (grid[2], 1))


def degrees(sites: NDArray[np.bool_]) -> NDArray:
    """Count the features that end at each corner: 2 along a line, and more at a junction.

    Parameters
    ----------
    sites : ndarray of bool, shape (scenes, rows, columns, 4)
        The features.

    Returns
    -------
    ndarray of int, shape (scenes, rows, columns, 4, 2)
        The count at each end of each site, whether or not it holds a feature.
    """
    ends = number_ends(sites.shape)
    return np.bincount(ends[sites].ravel(), minlength=ends.max(initial=0) + 1)[ends]


def beside_loose_ends(scenes: ArrayLike) -> NDArray[np.bool_]:
    """Find the empty sites that touch a corner where an odd number of visible segments end.

    Parameters
    ----------
    scenes : array of bool or int, shape (scenes, rows, columns, 4)
        A feature is visible where this is positive.

    Returns
    -------
    ndarray of bool, of the same shape
        The sites at which a broken contour might go on.
    """
    seen = as_scenes(scenes) > 0
    odd = degrees(seen) % 2 == 1
    return (odd[..., 0] | odd[..., 1]) & ~seen
