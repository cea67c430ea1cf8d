"""The proof of a flight, against closed forms."""

import numpy as np
import pytest
from fixtures.crane import box, crane

import linkfit
from linkfit.motion.cubics import Cubics
from linkfit.motion.flight import ArmDistances, Flight

#: The crane is stretched out, with its tool at (0.9, 0, 0.35). The ball lands as high, a second on.
TARGET, RADIUS, MARGIN = np.array([2.9, 0, 0.35]), 0.03, 0.01


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return crane(tmp_path_factory.mktemp("crane"))[0]


def hit(robot, *obstacles, target=TARGET, seconds=1.0, ends=((0, 0, 0, 0),) * 2):
    scene, q = linkfit.load_scene(list(obstacles)) if obstacles else None, np.array(ends, float)
    flight = Flight(
        robot,
        ArmDistances(robot.checker()),
        scene.fixed if scene else (),
        np.array(target, float),
        radius=RADIUS,
        margin=MARGIN,
        floor=0.0,
    )
    return flight.first_hit(Cubics.from_states(np.array([0, 0.3]), q, 0 * q), seconds)


@pytest.mark.parametrize(("room", "expected"), [(0.002, None), (-0.001, "wire")])
@pytest.mark.parametrize("time", [0.313, 0.5, 0.777])
def test_a_wire_beside_the_flight_is_found_wherever_it_is(robot, time, room, expected):
    place = [0.9 + 2 * time, RADIUS + MARGIN + room, 0.35 + 9.81 * time * (1 - time) / 2]
    wire = {"name": "wire", "shape": "sphere", "radius": 1e-4, "position": place}
    assert hit(robot, wire) == expected


def test_it_may_land_on_a_table_but_not_graze_what_stands_on_it(robot):
    table = box("table", [1, 1, 0.1], [2.9, 0, 0.3])
    assert hit(robot, table) is None
    assert hit(robot, table, box("vase", [0.02, 0.02, 0.3], [2.83, 0.04, 0.5])) == "vase"
    assert hit(robot, box("table", [1, 1, 0.02], [2.9, 0, 0.45])) == "table"


@pytest.mark.parametrize("shape", ["box", "cylinder"])
@pytest.mark.parametrize(("depth", "expected"), [(0.2, None), (0.6, "bin")])
def test_a_solid_around_the_target_is_entered_over_its_rim(robot, shape, depth, expected):
    # At the near wall, 0.2 m before the target, the ball is 0.44 m above it.
    size = {"size": [0.4, 0.4, depth]} if shape == "box" else {"radius": 0.2, "length": depth}
    bin_ = {"name": "bin", "shape": shape, "position": [2.9, 0, 0.35 + depth / 2], **size}
    assert hit(robot, bin_) == expected


def test_the_arm_is_hit_where_it_stands_or_moves_to(robot):
    assert hit(robot) is None
    # Up and a little back, so that it comes down on the forearm.
    assert hit(robot, target=[0.55, 0, 0.1], seconds=0.8) in ("fore", "hand")
    aside = ((0, 0, 0, 0), (1, 0, 0, 0))
    assert hit(robot, target=[0.9, 0, 0.1], seconds=0.8) == "hand"
    assert hit(robot, target=[0.95, -0.4, 0.1], seconds=0.8, ends=aside) is None
    assert hit(robot, target=[0.92, 0, -1], seconds=0.5) is None
