"""What holds a motion up when its scene has no floor."""

import numpy as np
import pytest

import linkfit
from linkfit import Limits, LinkfitWarning
from linkfit.motion.ground import goes_below_the_plane
from linkfit.motion.search import shortest_path
from linkfit.motion.space import free_space

UR5E = linkfit.load("ur5e")
START, GOAL = [0, -0.3, 0.3, -1.57, -1.57, 0], [1.8, -0.3, 0.3, -1.57, -1.57, 0]
BEAM = {"name": "beam", "shape": "box", "size": [0.1, 0.1, 1], "position": [0.35, 0.55, 0.6]}
FAR_POST = BEAM | {"name": "post", "position": [3, 3, 0.4]}


def lowest(q):
    return UR5E.skeleton(q)[..., 2].min()


@pytest.mark.parametrize(
    ("shape", "depth"),
    [
        ({"shape": "box", "size": [0.2, 0.4, 0.6]}, 0.2 * np.sin(0.5) + 0.3 * np.cos(0.5)),
        ({"shape": "cylinder", "radius": 0.1, "length": 1}, 0.1 * np.sin(0.5) + 0.5 * np.cos(0.5)),
        ({"shape": "sphere", "radius": 0.1}, 0.1),
    ],
)
def test_a_tilted_obstacle_goes_below_the_plane_with_its_lowest_point(shape, depth):
    for gap in (-1e-4, 1e-4):
        placed = shape | {"name": "it", "position": [1, 0, depth - 0.01 + gap], "rpy": [0.5, 0, 0]}
        assert goes_below_the_plane(UR5E, linkfit.load_scene([placed])) == (gap < 0)


def test_a_scene_that_only_hangs_leaves_the_mounting_plane():
    scene = linkfit.load_scene([BEAM])
    assert lowest(linkfit.plan(UR5E, START, GOAL, scene=scene, limits=None).position) >= 0
    lifted = []
    for seed in range(8):
        path = linkfit.find_path(UR5E, START, GOAL, scene=scene, seed=seed, limits=None)
        assert lowest(np.linspace(path[:-1], path[1:], 50)) >= 0
        limits = Limits(floor=-np.inf)
        lifted.append(linkfit.find_path(UR5E, START, GOAL, scene=scene, seed=seed, limits=limits))
    assert lowest(np.concatenate(lifted)) < -0.05


def test_a_search_that_gives_up_names_the_margin_and_the_plane():
    space = free_space(UR5E, linkfit.load_scene([BEAM]), Limits(), 1.0, {"start": np.array(START)})
    ends = np.array([START, GOAL])
    with pytest.raises(linkfit.ImpossibleMotion, match="less room than the margin.*`floor=-inf`"):
        shortest_path(space, ends[0], ends[1:], UR5E.soft_limits, tries=1)


def test_going_under_the_plane_of_a_scene_that_reaches_it_gets_a_note():
    with pytest.warns(LinkfitWarning, match="below the mounting plane.*`floor=0`"):
        motion = linkfit.plan(UR5E, START, GOAL, scene=linkfit.load_scene([BEAM, FAR_POST]))
    assert lowest(motion.position) < 0


def test_what_stands_on_the_plane_does_not_lift_it():
    cup = {"name": "cup", "shape": "box", "size": [0.1, 0.1, 0.1], "position": [0.9, 0, 0.05]}
    assert not goes_below_the_plane(UR5E, linkfit.load_scene([cup]))
