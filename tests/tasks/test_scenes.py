from collections import Counter
from contextlib import suppress
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from dubmrepro.tasks.scenes import ENDS, beside_loose_ends, from_polygons, make_scenes

SHAPES = ["rectangle", "diamond", "triangle", "cross", "octagon", "box", "contour", "scalene"]
seeds = st.integers(0, 2**32)


def segments(mask):
    return [[tuple(np.add((r, c), end)) for end in ENDS[k]] for r, c, k in np.argwhere(mask)]


def degrees(mask):
    return Counter(end for segment in segments(mask) for end in segment)


def pieces(mask):
    ends = [set(segment) for segment in segments(mask)]
    return connected_components(np.array([[bool(a & b) for a in ends] for b in ends]))[0]


def points(mask):
    return {tuple(np.add(a, b)) for s in segments(mask) for a in s for b in s}


@given(seeds, st.lists(st.sampled_from(SHAPES), min_size=1, max_size=2), st.integers(1, 3))
def test_objects_are_whole_closed_curves_that_all_meet(seed, shapes, objects):
    (scene,) = make_scenes(1, np.random.default_rng(seed), shapes=shapes, objects=objects)
    masks = [scene == k + 1 for k in range(objects)]
    for mask in masks:  # A feature shared with another object would leave a hole.
        assert set(degrees(mask).values()) == {2}
        assert pieces(mask) == 1
    assert all(points(a) & points(b) for a, b in combinations(masks, 2))


@given(seeds, st.integers(1, 4))
def test_gaps_are_two_separate_stretches_of_each_contour(seed, gap):
    (scene,) = make_scenes(1, np.random.default_rng(seed), gap=gap)
    for k in (1, 2):
        assert np.sum(scene == -k) == 2 * gap
        assert pieces(scene == k) == pieces(scene == -k) == 2


@given(seeds)
def test_hybrid_sites_are_the_empty_ones_at_loose_ends(seed):
    scenes = make_scenes(1, np.random.default_rng(seed), gap=2, grid=(10, 12), shapes=["rectangle"])
    loose = {end for end, n in degrees(scenes[0] > 0).items() if n % 2}
    expected = [bool(loose & set(segment)) for segment in segments(scenes[0] <= 0)]
    assert beside_loose_ends(scenes)[scenes <= 0].tolist() == expected


def test_new_scenes_are_not_even_shifted_copies_of_old_ones():
    def patterns(scenes):
        return {frozenset(map(tuple, p - [*p.min(0)[:2], 0])) for p in map(np.argwhere, scenes)}

    rng = np.random.default_rng(0)
    old = make_scenes(300, rng, shapes=["diamond"])
    assert patterns(old) & patterns(make_scenes(200, rng, shapes=["diamond"]))
    assert not patterns(old) & patterns(make_scenes(200, rng, shapes=["diamond"], unlike=old))


def turning_points(mask):
    kinds = Counter(
        (tuple(np.add((r, c), end)), k) for r, c, k in np.argwhere(mask) for end in ENDS[k]
    )
    return {point for (point, _), n in kinds.items() if n == 1}


def test_random_contours_are_no_named_shape():
    for scene in make_scenes(60, np.random.default_rng(0), shapes=["contour"]):
        a, b = turning_points(scene == 1), turning_points(scene == 2)
        assert not {len(a), len(b)} & {3, 4, 8, 12}


def test_polygons_become_the_features_counted_by_hand():
    scene = from_polygons([[(0, 0), (0, 2), (2, 0)], [(2, 3), (3, 4), (3, 3), (2, 3)]], (4, 5))[0]
    first = [(0, 0, 0), (0, 0, 2), (0, 1, 0), (0, 1, 1), (1, 0, 1), (1, 0, 2)]
    assert [*map(tuple, np.argwhere(scene == 1))] == first
    assert [*map(tuple, np.argwhere(scene == 2))] == [(2, 3, 2), (2, 3, 3), (3, 3, 0)]


@given(st.floats(3, 7), st.integers(5, 16))
def test_a_circle_becomes_one_closed_curve_beside_it(radius, sides):
    z = radius * np.exp(2j * np.pi * np.arange(sides) / sides)
    (scene,) = from_polygons([np.c_[7 + z.real, 9 + z.imag]])
    assert pieces(scene) == 1 and not any(n % 2 for n in degrees(scene).values())
    distances = np.hypot(*np.subtract([*degrees(scene)], (7, 9)).T)
    assert radius * np.cos(np.pi / sides) - 1.25 < distances.min() < distances.max() < radius + 1.25


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 19)), min_size=3, max_size=3))
def test_a_triangle_with_some_width_has_no_whisker_or_loop_at_its_tips(vertices):
    z = np.array(vertices) @ (1, 1j)
    sides = z - np.roll(z, 1)
    assume(abs((sides[0] * sides[1].conj()).imag) > 2 * abs(sides).max())  # over two cells wide
    (scene,) = from_polygons([vertices])
    assert pieces(scene) == 1 and set(degrees(scene).values()) == {2}


def test_a_sharp_tip_loses_only_what_its_sides_share():
    # The sides spread by 0.3 of a cell a row, so they part in the second row.
    (scene,) = from_polygons([[(0, 6), (20, 12), (20, 0)]], (21, 13))
    assert np.argwhere(scene)[:, 0].min() <= 1


def test_staircases_that_cross_make_room_for_each_other():
    pair = [(1, 1), (13, 5), (4, 14)], [(2, 8), (13, 10), (9, 19)]
    assert np.any(from_polygons(pair[:1]) & from_polygons(pair[1:]))
    (scene,) = from_polygons(pair)
    for mask in scene == 1, scene == 2:
        assert pieces(mask) == 1 and set(degrees(mask).values()) == {2}


def test_most_pairs_of_circles_find_room_and_stay_within_a_cell_of_their_place():
    rng, ring, drawn = np.random.default_rng(0), np.exp(2j * np.pi * np.arange(24) / 24), 0
    for _ in range(40):
        centres, radii = rng.uniform((6, 6), (8, 13), (2, 2)), rng.uniform(3, 6, 2)
        pairs = zip(centres, radii, strict=True)
        with suppress(ValueError):
            (scene,) = from_polygons([c + r * np.c_[ring.real, ring.imag] for c, r in pairs])
            distances = np.hypot(*(np.array([*degrees(scene == 2)]) - centres[1]).T)
            assert np.abs(distances - radii[1]).max() < 1.5
            drawn += 1
    assert drawn >= 28


def test_a_polygon_that_one_rounding_would_shrink_to_a_point_is_drawn():
    assert np.count_nonzero(from_polygons([[(0.4, 0.4), (0.4, 0.6), (0.6, 0.4)]])) == 3


def test_a_staircase_is_the_same_wherever_it_is_drawn():
    triangle = np.array([(0, 0), (4, 8), (8, 0)])
    here, there = (from_polygons([triangle + shift]) for shift in (0, 1))
    np.testing.assert_array_equal(np.roll(here, (1, 1), axis=(1, 2)), there)


@pytest.mark.parametrize(
    ("polygons", "message"),
    [
        ([[(0, 0), (0, 2)]], "three or more"),
        ([(0, 0), (0, 2), (2, 0)], "three or more"),
        ([[(0, 0), (0, 2), (0, 5)]], "too thin"),
        ([[(0, 0), (0, 20), (2, 0)]], "off the grid"),
        ([[(0, 0), (0, -1), (2, 0)]], "off the grid"),
        ([np.ma.masked_equal([(0, 0), (0, 3), (2, 0)], 3)], "NaN"),
        ([[(0, 0), (0, 2), (2, 0)], [(0, 1), (0, 4), (3, 4)]], "1 and 2 share"),
    ],
)
def test_impossible_polygons_are_refused(polygons, message):
    with pytest.raises(ValueError, match=message):
        from_polygons(polygons)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": "diamond"}, "shapes"),
        ({"shapes": ["circle"]}, "circle"),
        ({"gap": 5}, "gap"),
        ({"objects": 0}, "objects"),
        ({"grid": (3, 3), "shapes": ["cross"]}, "3×3"),
        ({"unlike": np.ones((2, 5, 5, 4))}, "unlike"),
    ],
)
def test_impossible_scenes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_scenes(1, np.random.default_rng(0), **options)
