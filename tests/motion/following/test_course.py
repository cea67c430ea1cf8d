"""What the path between rows is."""

import numpy as np
import pytest
from fixtures.motions import assert_keeps_limits
from fixtures.paths import POSTURES, SQUARE, UR, circle, dense, placed, rounded, strays
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import linkfit
from linkfit import LinkfitError, LinkfitWarning

CIRCLE = circle(UR, 100_001)


def follow(path, **options):
    return linkfit.follow(UR, path, near=POSTURES[UR], **options)


def assert_on_polygon(motion, corners, within=0.1):
    truth = placed(UR, dense(corners, 1e-5))
    assert strays(UR, motion, truth)[0] < within
    passed = KDTree(UR.forward_kinematics(motion.position)[:, :3, 3])
    sharp = placed(UR, corners)[:, :3, 3]
    assert passed.query(sharp[[0, -1]])[0].max() < 1e-7
    return passed.query(sharp)[0]


@pytest.mark.parametrize("step", [1, 1e-2, 1e-4])
def test_corners_are_cut_on_the_inside_and_within_the_tolerance(step):
    motion = follow(placed(UR, dense(SQUARE, step)))
    assert assert_on_polygon(motion, SQUARE).max() < 1e-4
    assert_keeps_limits(motion, UR)
    points = UR.forward_kinematics(motion.position)[:, :3, 3] - placed(UR, SQUARE)[0, :3, 3]
    assert (SQUARE.min(axis=0) - 3e-6 < points).all() and (points < SQUARE.max(axis=0) + 3e-6).all()
    edges = [linkfit.follow(UR, placed(UR, SQUARE[k : k + 2])).duration for k in range(4)]
    assert motion.duration < 1.05 * sum(edges)


@pytest.mark.parametrize(
    "corners",
    [
        [[0, 0, 0], [-0.1, 0, 0], [-0.2, 0.005, 0]],
        [[-0.05 * k, 0.003 * (k % 2), 0] for k in range(6)],
        [[0, 0, 0], [-0.1, 0, 0], [0, 0, 0]],
        [[0, 0, 0], *([-0.1 - 1e-4 * k, 4e-6 * k, 0] for k in range(40))],
        [[0.1 * np.cos(a) - 0.1, 0.1 * np.sin(a), 0] for a in np.arange(9) * np.pi / 4],
    ],
    ids=["gentle", "zigzag", "back", "long beside dense", "octagon"],
)
def test_few_rows_are_joined_by_straight_lines(corners, recwarn):
    assert_on_polygon(follow(placed(UR, corners)), np.array(corners))
    assert not recwarn


def test_rows_on_a_curve_are_joined_by_that_curve():
    with pytest.warns(LinkfitWarning, match="bows from the straight lines by up to 3.[789]"):
        motion = follow(circle(UR, 37))
    millimetres, degrees = strays(UR, motion, CIRCLE)
    assert millimetres < 0.01 and degrees < 0.002


@pytest.mark.filterwarnings("ignore:The rows are rounded or noisy")
@pytest.mark.parametrize("rows", [200, 2000, 20_000])
@pytest.mark.parametrize("decimals", [6, 5, 4])
def test_rounding_neither_slows_the_tool_nor_shakes_it(rows, decimals):
    motion = follow(rounded(circle(UR, rows), decimals))
    millimetres, degrees = strays(UR, motion, CIRCLE)
    assert millimetres < 0.1 and degrees < 0.01
    assert motion.duration < 1.01 * follow(circle(UR, 200)).duration


@pytest.mark.filterwarnings("ignore:The rows are rounded or noisy")
def test_a_rounded_shallow_slope_is_no_stair():
    slanted = SQUARE @ Rotation.from_rotvec([0, 0, 0.02]).as_matrix()
    motion = follow(rounded(placed(UR, dense(slanted, 1e-4)), 4))
    assert strays(UR, motion, placed(UR, dense(slanted, 1e-5)))[0] < 0.1
    assert motion.duration < 1.05 * follow(placed(UR, slanted)).duration


@pytest.mark.filterwarnings("ignore:The rows lie on a smooth curve")
def test_large_noise_is_followed_with_a_note_or_smoothed_by_a_larger_tolerance():
    noisy = circle(UR, 300)
    noisy[:, :3, 3] += np.random.default_rng(0).normal(0, 2e-4, (300, 3))
    with pytest.warns(LinkfitWarning, match="rows are corners"):
        rough = follow(noisy)
    smooth = follow(noisy, position_tolerance=1e-3, rotation_tolerance=2e-3)
    assert smooth.duration < 1.02 * follow(circle(UR, 300)).duration < rough.duration / 2


def test_repeated_and_jittering_rows_count_once():
    twice = placed(UR, SQUARE.repeat(3, axis=0))
    twice[1:-1:3, :3, 3] += np.random.default_rng(0).normal(0, 3e-6, (5, 3))
    assert follow(twice).duration == pytest.approx(follow(placed(UR, SQUARE)).duration, rel=0.01)


def test_the_tool_turns_evenly_along_a_long_edge():
    shares = np.linspace(0, 1, 50_001)[:, None]
    truth = placed(UR, shares * [-0.2, 0.1, 0], shares * [0.2, 0.1, 2.5])
    millimetres, degrees = strays(UR, follow(truth[[0, -1]]), truth)
    assert millimetres < 0.01 and degrees < 0.005


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (CIRCLE[:1], "two or more rows"),
        (CIRCLE[[0, 0]], "all the same point"),
        (np.zeros((3, 5)), "two or more rows"),
        (CIRCLE[:3] * [[[1]], [[np.nan]], [[1]]], "Row 2 of the path has a gap"),
        (CIRCLE[:3] * [[[1]], [[1]], [[2]]], "Row 3 of the path has a gap"),
        (placed(UR, np.zeros((2, 3)), [[0, 0, 0], [0, 0, np.pi]]), "half a turn into row 2"),
        (np.zeros((500_001, 3)), "up to 500,000 rows"),
        (np.array([[0, 0, 0], [600, 0, 0]]), "600 m long"),
        (np.arange(6000)[:, None] % [2, 3, 1] * 0.01, "the most is 5,000"),
    ],
)
def test_what_is_no_path_is_refused(path, message):
    with pytest.raises(LinkfitError, match=message):
        linkfit.follow(UR, path)
