"""Arrays as users have them: what they say of themselves is honoured, or they are refused."""

from collections import namedtuple
from types import SimpleNamespace

import casadi as ca
import numpy as np
import polars as pl
import pytest

import linkfit
from linkfit import LinkfitError, Network
from linkfit.network.arrays import XYZ, as_floats
from linkfit.vibration.modes import FrequencyResponse

ROWS = np.array([[1.0, 2, 3], [4, 5, 6]])
SHUFFLED = {"z": ROWS[:, 2], "x": ROWS[:, 0], "y": ROWS[:, 1]}
Point = namedtuple("Point", "z x y")


class Quantity(np.ndarray):
    """As Astropy's, which NumPy strips without a word."""

    unit = "deg"


class Series:
    """One row of a pandas DataFrame."""

    def __init__(self, **values):
        self.items, self.iloc = values.items, [*values.values()]
        self.index = SimpleNamespace(inferred_type="string")


NAMED = {
    "dict": SHUFFLED,
    "DataFrame": pl.DataFrame(SHUFFLED),
    "capitals": pl.DataFrame(SHUFFLED).rename(str.upper),
    "structs": pl.DataFrame(SHUFFLED).to_struct(),
    "structured": pl.DataFrame(SHUFFLED).to_numpy(structured=True),
    "records": list(pl.DataFrame(SHUFFLED).to_numpy(structured=True)),
    "dicts": pl.DataFrame(SHUFFLED).to_dicts(),
    "named tuples": [Point(3, 1, 2), Point(6, 4, 5)],
    "Series": [Series(z=3, x=1, y=2), Series(y=5, z=6, x=4)],
}


@pytest.mark.parametrize("kind", NAMED)
def test_names_are_matched_or_refused(kind):
    assert np.array_equal(as_floats("p", NAMED[kind], XYZ), ROWS)
    with pytest.raises(LinkfitError, match="cannot be matched here"):
        as_floats("p", NAMED[kind])
    with pytest.raises(LinkfitError, match="needs just these, in any order: x, y"):
        as_floats("p", NAMED[kind], ("x", "y"))


def test_names_that_only_count_are_taken_in_order():
    for names in (None, ["q1", "q2", "q3"], ["0", "1", "2"]):
        assert np.array_equal(as_floats("q", pl.DataFrame(ROWS, names, orient="row"), XYZ), ROWS)
    for names, joints in ((["q2", "q1", "q3"], XYZ), (["q1", "q2", "q3"], ["q2", "q3", "q4"])):
        with pytest.raises(LinkfitError, match="has the names"):
            as_floats("q", pl.DataFrame(ROWS, names, orient="row"), joints)


def test_what_is_masked_or_null_is_nan():
    masked, wanted = np.ma.masked_equal(ROWS.astype(int), 5), np.where(ROWS == 5, np.nan, ROWS)
    nulls = pl.DataFrame(SHUFFLED | {"y": [2, None]})
    for value in (masked, list(masked), [list(row) for row in masked], nulls):
        assert np.array_equal(as_floats("p", value, XYZ), wanted, equal_nan=True)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (ROWS.view(Quantity), r"a unit \(deg\)"),
        ([[ROWS.view(Quantity)]], "a unit"),
        ({"x": ROWS.view(Quantity)}, "a unit"),
        (SimpleNamespace(units="millimeter"), "a unit"),
        (ROWS + 0j, "real numbers"),
        ([1.0, np.complex64(1)], "real numbers"),
        (np.arange(3).astype("timedelta64[ms]"), "seconds"),
        (pl.Series([1, 2]).cast(pl.Datetime), "seconds"),
        ({}, "numbers"),
    ],
)
def test_what_is_no_bare_real_number_is_refused(value, cause):
    with pytest.raises(LinkfitError, match=cause):
        as_floats("p", value)


def test_a_plain_array_is_not_copied():
    assert as_floats("p", ROWS, XYZ) is ROWS


def test_a_matrix_of_casadi_is_an_array():
    assert np.array_equal(as_floats("p", ca.DM(ROWS), XYZ), ROWS)


def test_a_network_keeps_its_labels():
    def formula(s, p):
        return {"next_s": s + p[0]}

    network = Network("sum", formula, {"s": (), "p": (3,)}).labelled({"p": XYZ})
    for same in (network, network.bind(), network.derivative("next_s", "s")):
        assert same(s=0, p=SHUFFLED)["next_s"].tolist() == [1, 4]
    assert network.scan({"p": NAMED["structured"]}, s=0)["next_s"].tolist() == [1, 5]


def test_a_robot_reads_joints_by_their_names():
    robot = linkfit.load("ur5e")
    q, time = robot.random_configurations(3), [0, 0.01, 0.02]
    named = pl.DataFrame(q, robot.joint_names)[robot.joint_names[::-1]]
    assert np.array_equal(robot.forward_kinematics(named), robot.forward_kinematics(q))
    assert np.array_equal(robot.inverse_dynamics(q, named, named), robot.inverse_dynamics(q, q, q))
    moved = linkfit.simulate(robot, time, named.row(0, named=True), efforts=named).q
    assert np.array_equal(moved, linkfit.simulate(robot, time, q[0], efforts=q).q)
    efforts = named.rename(lambda joint: f"{joint}/effort")
    assert np.array_equal(as_floats("effort", efforts, robot.joint_names), q)
    log = linkfit.Log(time, named, efforts).part(0, 1).ordered(robot.joint_names)
    assert np.array_equal(log.position, q) and np.array_equal(log.effort, q)
    with pytest.raises(LinkfitError, match="effort could be in either"):
        linkfit.fit_dynamics(robot, linkfit.Log(time, named, q))
    with pytest.raises(LinkfitError, match="needs just these"):
        linkfit.fit_dynamics(robot, linkfit.Log(time, named.rename({"elbow_joint": "knee"})))


def test_a_masked_line_of_a_response_was_not_measured():
    values = FrequencyResponse([1, 2], np.ma.array([1 + 2j, 3j], mask=[False, True])).values
    assert values[0] == 1 + 2j and np.isnan(values[1])


def test_a_payload_is_read_as_any_array_is():
    robot = linkfit.load("ur5e")
    named = robot.carrying(linkfit.Payload(2, Series(z=0.1, x=0, y=0)))
    plain = robot.carrying([2, 0, 0, 0.1])
    assert np.array_equal(named.setup.payload["tool0"], plain.setup.payload["tool0"])
    for payload in (np.array(3.0).view(Quantity), linkfit.Payload(1, ROWS[0].view(Quantity))):
        with pytest.raises(LinkfitError, match="a unit"):
            robot.carrying(payload)


def test_no_quantity_passes_for_another():
    robot, rows = linkfit.load("ur5e"), np.random.default_rng(0).normal(size=(4, 1, 6))
    quantities = ("position", "velocity", "acceleration", "effort")
    q, v, a, tau = (
        pl.DataFrame(row, [f"{joint}/{quantity}" for joint in robot.joint_names])
        for row, quantity in zip(rows, quantities, strict=True)
    )
    assert np.array_equal(robot.inverse_dynamics(q, v, a), robot.inverse_dynamics(*rows[:3]))
    swapped = {
        "position": lambda: robot.forward_kinematics(tau),
        "velocity": lambda: robot.inverse_dynamics(q, a, v),
        "acceleration": lambda: robot.inverse_dynamics(q, v, tau),
        "effort": lambda: linkfit.Log([0.0], q, v),
    }
    for quantity, call in swapped.items():
        with pytest.raises(LinkfitError, match=f"needs each joint's {quantity}"):
            call()
