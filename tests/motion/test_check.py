"""`linkfit.check`: faults that are known in closed form, and honest motions that must pass."""

import numpy as np
import pytest

import linkfit
from linkfit import Limits

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

# A bar from 0.1 to 1 m along x, 20 mm thick, which turns about z and lifts about y.
BAR = """<robot name="bar"><link name="base"/><link name="turret"/>
<link name="bar"><inertial><origin xyz="0.5 0 0"/><mass value="2"/>
  <inertia ixx="0.001" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision><origin xyz="0.55 0 0"/><geometry><box size="0.9 0.02 0.02"/></geometry></collision>
</link>
<joint name="turn" type="revolute"><parent link="base"/><child link="turret"/>
  <origin xyz="0 0 0.5"/><axis xyz="0 0 1"/><limit lower="-2" upper="2" velocity="2" effort="50"/>
</joint>
<joint name="lift" type="revolute"><parent link="turret"/><child link="bar"/><axis xyz="0 -1 0"/>
  <limit lower="-1.5" upper="1.5" velocity="2" effort="50"/></joint></robot>"""
POST = {"name": "post", "shape": "sphere", "radius": 0.002, "position": [0.8, 0, 0.5]}
#: The bar's side meets the post at this angle from it.
TOUCH = np.arcsin(0.012 / 0.8)


@pytest.fixture(scope="module")
def bar(tmp_path_factory):
    (path := tmp_path_factory.mktemp("bar") / "bar.urdf").write_text(BAR)
    return linkfit.load(path)


def swing(rate=1000, seconds=2.0, angle=1.0):
    """Times, positions and velocities of `turn` = angle x sin 2t."""
    t = np.arange(round(seconds * rate) + 1) / rate
    return t, *(np.c_[x, 0 * t] for x in (angle * np.sin(2 * t), 2 * angle * np.cos(2 * t)))


def saved(path, t, q, v=None, form="%.17g", header="time,turn,lift"):
    if v is not None:
        header += ",turn_velocity,lift_velocity"
    columns = [t, q] if v is None else [t, q, v]
    np.savetxt(path, np.column_stack(columns), form, ",", header=header, comments="")
    return path


def test_a_thin_post_between_two_rows_is_found_at_its_time(bar):
    scene = linkfit.load_scene([POST])
    found = linkfit.check(bar, [[-1, 0], [0.5, 0]], time=[0, 3], scene=scene)
    assert not found and found.motion == "straight" and found.clearance is None
    assert (found.fault.kind, found.fault.between, found.fault.row) == (
        "contact",
        ("bar", "post"),
        0,
    )
    assert found.fault.time == pytest.approx(2 * (1 - TOUCH), abs=2e-3)
    untimed = linkfit.check(bar, [[-1.2, 0], [-1, 0], [1, 0]], scene=scene)
    assert "49% of the way from row 2 to row 3, bar touches post" in untimed.fault.message


def test_the_cubic_is_proved_where_velocities_are_given(bar):
    scene, q, t = linkfit.load_scene([POST]), [[-0.2, 0], [-0.2, 0]], [0, 2]
    still = linkfit.check(bar, q, time=t, scene=scene)
    assert still and still.clearance.between == ("bar", "post")
    assert 0.1 < still.clearance.distance <= 0.8 * np.sin(0.2) - 0.012
    # The joint bulges by v T s (1 - s).
    found = linkfit.check(bar, q, time=t, velocities=[[0.5, 0], [-0.5, 0]], scene=scene)
    phase = (1 - np.sqrt(1 - 4 * (0.2 - TOUCH))) / 2
    assert found.motion == "cubic" and found.fault.time == pytest.approx(2 * phase, abs=5e-3)


def test_a_margin_and_a_floor_are_kept_only_if_they_are_stated(bar):
    near, scene = [[-1, 0], [-0.02, 0], [-1, 0]], linkfit.load_scene([POST])
    found = linkfit.check(bar, near, scene=scene)
    assert found and found.clearance.distance == pytest.approx(0.004, abs=2e-4)
    assert linkfit.check(bar, near, scene=scene, margin=0.005).fault.kind == "margin"
    with pytest.warns(linkfit.LinkfitWarning, match="only linkfit's default"):
        assert linkfit.check(bar, [[0, 0], [0, -1]])
    fault = linkfit.check(bar, [[0, 0], [0, -1]], time=[0, 1], limits=Limits(floor=0)).fault
    assert fault.kind == "wall" and fault.time == pytest.approx(np.arcsin(0.5) - 0.01, abs=2e-3)
    blind = linkfit.load(bar.mechanism, tool=[1, 0, 0])
    found = linkfit.check(
        blind, [[0, 0], [0, -1]], rate=1, limits=Limits(floor=0), collisions=False
    )
    assert found.fault.time == pytest.approx(np.arcsin(0.5), abs=6e-3)


def test_a_position_limit_is_found_between_rows_and_after_an_earlier_contact(bar):
    fault = linkfit.check(bar, [[1.9, 0], [1.9, 0]], rate=0.5, velocities=[[1, 0], [-1, 0]]).fault
    assert (fault.kind, fault.joint, fault.limit) == ("position", "turn", 2)
    assert fault.value == pytest.approx(2.4) and fault.time == pytest.approx(1 - 0.8**0.5, abs=1e-3)
    found = linkfit.check(bar, [[-1, 0], [3, 0]], rate=0.25, scene=linkfit.load_scene([POST]))
    assert [fault.kind for fault in found.faults] == ["contact", "position"]
    assert [fault.time for fault in found.faults] == pytest.approx([1 - TOUCH, 3], abs=2e-3)
    assert linkfit.check(bar, [[2.0005, 0], [1, 0]]) and not linkfit.check(
        bar, [[1, 0], [2.0005, 0]]
    )
    assert linkfit.check(bar, [2.1, 0]).fault.kind == "position" and linkfit.check(bar, [1, 0])


@pytest.mark.parametrize("form", ["%.17g", "%.9f", "%.6f", "%.4f", "%.3f", "%.6g", "single"])
@pytest.mark.parametrize("rate", [1000, 300])
@pytest.mark.parametrize("with_velocities", [False, True])
def test_rounding_neither_makes_a_fault_nor_hides_one(bar, tmp_path, form, rate, with_velocities):
    t, q, v = swing(rate, seconds=4)
    if form == "single":
        form, q, v = "%.17g", q.astype(np.float32), v.astype(np.float32)
    path = saved(tmp_path / "swing.csv", t, q, v if with_velocities else None, form)
    exact = {"velocity": 2.0, "acceleration": 4.0, "jerk": 8.0}
    found = linkfit.check(bar, path, limits=Limits(**exact), collisions=False)
    assert found.ok, found
    for name, peak in exact.items():
        assert 0.9 * peak < found.peaks[name][0] <= 1.0002 * peak
        limits = Limits(**exact | {name: 0.9 * peak})
        fault = linkfit.check(bar, path, limits=limits, collisions=False).fault
        assert (fault.kind, fault.joint) == (name, "turn")


def test_degrees_are_rounded_as_degrees(bar, tmp_path):
    t, q, _ = swing()
    path = saved(tmp_path / "a.csv", t, np.degrees(q), None, "%.3f", "time,turn [deg],lift [deg]")
    assert linkfit.check(bar, path, limits=Limits(acceleration=4, jerk=8), collisions=False)


def test_one_row_out_of_place_is_found_at_its_line(bar, tmp_path):
    t, q, _ = swing(angle=0.5)
    q[700, 1] += 0.004
    fault = linkfit.check(bar, saved(tmp_path / "a.csv", t, q), collisions=False).faults
    fault = next(one for one in fault if one.kind == "velocity")
    assert (fault.joint, fault.row) == ("lift", 699) and fault.value == pytest.approx(4, rel=0.3)
    assert "line 702" in fault.message


@pytest.mark.parametrize("factor", [0, 0.8, -1])
def test_a_velocity_column_that_lies_is_a_fault(bar, tmp_path, factor):
    t, q, v = swing(angle=0.5)
    found = linkfit.check(bar, saved(tmp_path / "a.csv", t, q, factor * v, "%.4f"))
    assert [fault.kind for fault in found.faults] == ["false_velocity"]
    assert found.motion == "straight"
    fast = linkfit.check(bar, saved(tmp_path / "a.csv", t, 3 * q, v))
    assert "velocity" in [fault.kind for fault in fast.faults]


def test_velocities_by_differences_are_no_lie(bar):
    t, q, _ = swing(rate=50, angle=0.5)
    forward = np.diff(q, axis=0, append=2 * q[-1:] - q[-2:-1]) * 50
    assert linkfit.check(bar, q, time=t, velocities=forward)


def test_sparse_rows_are_judged_on_their_cubic(bar):
    q, rest = [[0, 0], [1.5, 0]], np.zeros((2, 2))
    assert linkfit.check(bar, q, time=[0, 1]).peaks["velocity"][0] == pytest.approx(1.5, rel=1e-3)
    fault = linkfit.check(bar, q, time=[0, 1], velocities=rest).fault
    assert (fault.kind, fault.time) == ("velocity", 0.5) and fault.value == pytest.approx(
        2.25, 1e-3
    )
    found = linkfit.check(bar, q, time=[0, 2], velocities=rest)
    assert found.peaks["acceleration"][0] == pytest.approx(6 * 1.5 / 4, rel=1e-3)
    assert found.peaks["effort"] == pytest.approx([0.6 * 2.25, 9.81], rel=1e-3)


@pytest.mark.parametrize("form", ["%.17g", "%.5f"])
def test_efforts_come_from_the_model(bar, tmp_path, form):
    t, q, _ = swing()
    path = saved(tmp_path / "a.csv", t, q, None, form)
    found = linkfit.check(bar, path, limits=Limits(effort=[2.4, 50]), collisions=False)
    assert found and found.peaks["effort"] == pytest.approx([0.6 * 4, 9.81], rel=0.01)
    fault = linkfit.check(bar, path, limits=Limits(effort=[2.3, 50]), collisions=False).fault
    assert (fault.kind, fault.joint) == ("effort", "turn")
    assert "stand still" in linkfit.check(bar, q[:1], limits=Limits(effort=9)).fault.message


def test_a_default_limit_is_named_as_one_and_is_no_fault(bar):
    t = np.arange(500) / 1000
    q = np.c_[0.1 * np.sin(10 * t), 0 * t]
    with pytest.warns(linkfit.LinkfitWarning, match="acceleration of turn is up to 2.5 times"):
        assert linkfit.check(bar, q, time=t)


@pytest.mark.parametrize("rate", [10, 125, 1000])
def test_linkfits_own_plans_pass(bar, rate):
    scene, limits = linkfit.load_scene([POST | {"radius": 0.05}]), Limits(acceleration=6, jerk=90)
    motion = linkfit.plan(bar, [-2, 0], [1, 0.1], scene=scene, limits=limits, rate=rate)
    found = linkfit.check(bar, motion, scene=scene, limits=limits)
    assert found.ok, found
    assert found.peaks["velocity"] == pytest.approx(motion.peaks["velocity"], rel=0.02)
    assert linkfit.check(bar, motion.position, time=motion.time, scene=scene, limits=limits)


def test_a_tool_without_a_shape_is_named_as_unchecked(bar):
    found = linkfit.check(linkfit.load(bar.mechanism, tool=[1.3, 0, 0]), [[0, 0], [1, 0]], rate=1)
    assert found and "The tool has no shape" in found.unchecked[0]


def test_unknown_shapes_prove_nothing_and_say_so():
    jack, q = linkfit.load("jack"), np.zeros((2, 3))
    with pytest.warns(linkfit.LinkfitWarning, match="Collisions are not checked"):
        assert not linkfit.check(jack, q).collisions_checked
    with pytest.raises(linkfit.LinkfitError, match="link_radius"):
        linkfit.check(jack, q, scene=linkfit.load_scene([POST]))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"trajectory": np.zeros((3, 3))}, r"shape \(rows, 2\)"),
        ({"trajectory": np.zeros((0, 2))}, "shape"),
        ({"trajectory": [[0, 0], [np.nan, 0]]}, "Row 2"),
        ({"trajectory": [[0, 0], [1e300, 0]], "rate": 1}, "units"),
        ({"time": [1, 1]}, "rising"),
        ({"time": [0, 1], "rate": 1}, "either"),
        ({"velocities": np.zeros((2, 2))}, "need `time=`"),
        ({"angle_unit": "deg"}, "SI units"),
        ({"margin": 0.01, "collisions": False}, "would ignore"),
    ],
)
def test_wrong_arrays_are_refused(bar, given, words):
    with pytest.raises(linkfit.LinkfitError, match=words):
        linkfit.check(bar, **{"trajectory": np.zeros((2, 2))} | given)


def with_accelerations(path, t, q, v, a):
    names = ["", "_velocity", "_acceleration"]
    header = ",".join(["time [s]", *(joint + end for end in names for joint in ("turn", "lift"))])
    np.savetxt(path, np.column_stack([t, q, v, a]), "%.9f", ",", header=header, comments="")
    return path


def test_a_joint_that_holds_a_round_value_is_not_taken_for_rounded(bar, tmp_path):
    t, q, _ = swing(angle=0.1)
    q[:, 1] = -0.02
    found = linkfit.check(bar, saved(tmp_path / "a.csv", t, q, None, "%.9f"), collisions=False)
    assert found.peaks["effort"][1] == pytest.approx(9.81 * np.cos(0.02), rel=1e-3)
    for turning in (q[:, 0], 0 * t):
        stepped = np.c_[turning, np.where(t < 1, -0.02, -0.01)]
        found = linkfit.check(bar, saved(tmp_path / "a.csv", t, stepped, None, "%.9f"))
        fault = next(one for one in found.faults if one.kind == "velocity")
        assert fault.joint == "lift" and fault.value == pytest.approx(10, rel=1e-3)


def test_what_only_rounding_excuses_is_said(bar, tmp_path):
    t, q, _ = swing()
    limits = Limits(acceleration=4)
    found = linkfit.check(bar, saved(tmp_path / "a.csv", t, q, None, "%.3f"), limits=limits)
    assert found and any("acceleration of turn to" in line for line in found.unchecked)
    found = linkfit.check(bar, saved(tmp_path / "a.csv", t, q), limits=limits)
    assert not any("acceleration" in line for line in found.unchecked)


def test_accelerations_of_zero_hide_nothing_between_sparse_rows(bar, tmp_path):
    rest = np.zeros((2, 2))
    path = with_accelerations(tmp_path / "a.csv", [0, 1], [[0, 0], [0.7, 0]], rest, rest)
    found = linkfit.check(bar, path, limits=None)
    peaks = [found.peaks[name][0] for name in ("velocity", "acceleration", "jerk", "effort")]
    shares = [15 / 8, 10 / 3**0.5, 60, 0.6 * 10 / 3**0.5]
    assert found.motion == "quintic" and peaks == pytest.approx(0.7 * np.array(shares), rel=2e-3)
    assert linkfit.check(bar, path, limits=Limits(acceleration=3.5)).fault.kind == "acceleration"


def test_sparse_velocities_of_the_wrong_sign_need_an_acceleration(bar, tmp_path):
    t, q, v = swing(rate=10, angle=0.5)
    limits = Limits(acceleration=2, jerk=4)
    honest = with_accelerations(tmp_path / "a.csv", t, q, v, -4 * q)
    assert linkfit.check(bar, honest, limits=limits)
    found = linkfit.check(bar, with_accelerations(tmp_path / "b.csv", t, q, -v, -4 * q))
    assert found.peaks["acceleration"][0] > 8 * 0.99 / 0.1


@pytest.mark.parametrize("switch", np.linspace(0.5, 0.6, 11))
def test_an_acceleration_that_reverses_between_rows_is_no_fault(bar, tmp_path, switch):
    t = np.arange(11) / 10
    late = (t - switch).clip(0)
    state = [np.c_[x, 0 * t] for x in (t**2 - 2 * late**2, 2 * t - 4 * late, 2 - 4 * (late > 0))]
    limits = Limits(velocity=2 * switch, acceleration=2, effort=[1.2, 50])
    found = linkfit.check(bar, with_accelerations(tmp_path / "a.csv", t, *state), limits=limits)
    assert found.ok, found


def test_the_quintic_is_proved_where_accelerations_are_given(bar, tmp_path):
    # The joint bulges by a T² s² (1 - s)² / 2, which the cubic does not.
    q, rest, a = [[-0.2, 0], [-0.2, 0], [-0.2, 0]], np.zeros((3, 2)), [[2, 0]] * 3
    path = with_accelerations(tmp_path / "a.csv", [0, 0.5, 2.5], q, rest, a)
    fault = linkfit.check(bar, path, scene=linkfit.load_scene([POST])).fault
    phase = (1 - np.sqrt(1 - 4 * np.sqrt((0.2 - TOUCH) / 4))) / 2
    assert fault.kind == "contact" and fault.time == pytest.approx(0.5 + 2 * phase, abs=5e-3)
    path = with_accelerations(tmp_path / "a.csv", [0, 0.5, 2.5], np.add(q, [2, 0]), rest, a)
    fault = linkfit.check(bar, path).fault
    phase = (1 - np.sqrt(1 - 4 * np.sqrt(0.2 / 4))) / 2
    assert fault.kind == "position" and fault.time == pytest.approx(0.5 + 2 * phase, abs=1e-3)


def test_the_mounting_plane_is_noted_in_a_scene_too(bar):
    with pytest.warns(linkfit.LinkfitWarning, match="below the mounting plane"):
        assert linkfit.check(bar, [[1, 0], [1, -1]], scene=linkfit.load_scene([POST]))


def test_a_repeated_time_is_named_before_its_unit_is_asked_for(bar, tmp_path):
    t, q, _ = swing(rate=10)
    t[5] = t[4]
    with pytest.raises(linkfit.LinkfitError, match="line 7.*doubled rows"):
        linkfit.check(bar, saved(tmp_path / "a.csv", t, q))


@pytest.mark.parametrize("time", [None, [0, 5]])
def test_an_overload_between_two_rows_is_found(bar, time):
    fault = linkfit.check(bar, [[0, 1], [0, -0.5]], time=time, limits=Limits(effort=9.3)).fault
    assert (fault.kind, fault.joint) == ("effort", "lift")


def test_an_acceleration_elsewhere_excuses_no_speed(bar, tmp_path):
    q, a = [[0, 0], [1.2, 0], [1.2, 0]], [[0, 0], [0, 0], [6, 0]]
    path = with_accelerations(tmp_path / "a.csv", [0, 1, 1.5], q, np.zeros((3, 2)), a)
    fault = linkfit.check(bar, path).fault
    assert fault.kind == "velocity" and fault.value == pytest.approx(1.2 * 15 / 8, rel=1e-3)


def test_close_rows_do_not_hide_what_their_velocities_need(bar):
    found = linkfit.check(bar, [[0, 0], [0.06, 0]], rate=25, velocities=np.zeros((2, 2)))
    assert not found and found.peaks["velocity"][0] == pytest.approx(2.25, rel=1e-3)
    t, q, v = swing(rate=500, angle=0.5)
    found = linkfit.check(bar, q, time=t, velocities=0.96 * v, limits=Limits(acceleration=2))
    assert found and any("Followed exactly" in line for line in found.unchecked)


def test_a_plan_says_when_its_rows_may_miss_a_waypoint(bar):
    with pytest.warns(linkfit.LinkfitWarning, match="may miss the waypoints"):
        linkfit.plan(bar, [0, 0], [0.3, 0], waypoints=[[1, 0.3]], rate=0.5)


@pytest.mark.parametrize(("factor", "honest"), [(1, True), (0.8, True), (-1, False), (57.3, False)])
def test_an_acceleration_column_of_the_wrong_sign_or_unit_is_a_fault(bar, tmp_path, factor, honest):
    t, q, v = swing(angle=0.5)
    header = "time,turn,lift,turn_velocity,lift_velocity,turn_acceleration,lift_acceleration"
    columns = np.column_stack([t, q, v, -4 * factor * q])
    np.savetxt(tmp_path / "a.csv", columns, "%.9f", ",", header=header, comments="")
    kinds = [fault.kind for fault in linkfit.check(bar, tmp_path / "a.csv").faults]
    assert kinds == ([] if honest else ["false_acceleration"])


def test_a_limit_that_only_noise_breaks_is_said_to_be_so(bar):
    t, q, _ = swing(angle=0.5)
    noisy = q + np.random.default_rng(0).normal(size=q.shape) * 1e-5
    limits = Limits(acceleration=10)
    assert "noise" in linkfit.check(bar, noisy, time=t, limits=limits).fault.message
    limits = Limits(acceleration=1)
    assert "noise" not in linkfit.check(bar, q, time=t, limits=limits).fault.message


def test_a_cubic_that_overshoots_a_change_of_acceleration_says_what_to_write(bar):
    t = np.arange(11) / 10
    rising, falling = np.minimum(t, 0.55), np.maximum(t - 0.55, 0)
    q, v = rising**2 / 2 + 0.55 * falling - falling**2 / 2, rising - falling
    rows = {"time": t, "velocities": np.c_[v, 0 * t], "limits": Limits(acceleration=1)}
    assert "accelerations too" in linkfit.check(bar, np.c_[q, 0 * t], **rows).fault.message


def test_six_significant_digits_with_a_zero_of_1e_17_are_still_seen_as_rounded(bar, tmp_path):
    t, q, v = swing(rate=125, angle=0.5)
    v[50, 1] = 1.23456e-17
    path = saved(tmp_path / "a.csv", t, q, v, "%g")
    assert linkfit.check(bar, path, limits=Limits(jerk=4))
    assert not linkfit.check(bar, path, limits=Limits(jerk=3.9))
