import json
from pathlib import Path

import numpy as np
import pytest

import linkfit
from linkfit.api.motion import read_waypoints
from linkfit.cli.motion_options import LimitOptions
from linkfit.files.columns.poses import pose_columns
from linkfit.files.table.writing import write_table
from linkfit.motion.constraints import Constraints

UR5E = linkfit.load("ur5e")
MOVE = "plan arm.urdf --start=-0.5,0.2 --goal=0.8,-0.4"
LINK = """
<link name="{0}"><inertial><origin xyz="0.25 0 0"/><mass value="1"/>
  <inertia ixx="0.01" iyy="0.02" izz="0.02" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{1}" type="revolute"><parent link="{2}"/><child link="{0}"/><origin xyz="{3}"/>
  <axis xyz="0 1 0"/><limit lower="-3" upper="3" velocity="6" effort="{4}"/></joint>"""
ARM = f"""<robot name="two"><link name="base"/><link name="tool0"/>
{LINK.format("upper", "shoulder", "base", "0 0 1", 40)}
{LINK.format("fore", "elbow", "upper", "0.5 0 0", 15)}
<joint name="end" type="fixed"><parent link="fore"/><child link="tool0"/><origin xyz="0.5 0 0"/>
</joint></robot>"""


@pytest.fixture
def run(command):
    """Run a command in a folder that holds a two-link arm.urdf."""
    Path("arm.urdf").write_text(ARM)
    return command


def written(path="out.csv"):
    """Time, then position, velocity, acceleration and effort, each (rows, 2)."""
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    return rows[:, 0], *np.split(rows[:, 1:9], 4, axis=1)


def test_plan_writes_canonical_rows_that_predict_reads(run):
    done = run(f"{MOVE} --duration 1 --rate 250 -o out.csv")
    assert done.status == 0 and "Collisions are not checked" in done.out
    header = Path("out.csv").read_text().splitlines()[0].split(",")
    assert header[:4] == ["time", "shoulder/position", "elbow/position", "shoulder/velocity"]
    time, q, v, _, tau = written()
    np.testing.assert_allclose(time, np.arange(251) / 250)
    assert q[[0, -1]].tolist() == [[-0.5, 0.2], [0.8, -0.4]] and not v[[0, -1]].any()
    assert run("predict arm.urdf out.csv -o again.csv").status == 0
    np.testing.assert_allclose(np.loadtxt("again.csv", delimiter=",", skiprows=1)[:, 1:], tau)


def test_limits_payload_and_via_reach_the_planner(run):
    more = "--via -0.2,1 --max-velocity 2 --max-acceleration 9,12 --payload 0.5 --json"
    summary = json.loads(run(f"{MOVE} {more} -o out.csv").out)
    time, q, v, a, tau = written()
    assert summary["duration"] == time[-1] and summary["minimised"] == "time"
    assert 1.9 < np.abs(v).max() <= 2 and (np.abs(a) <= [9, 12]).all()
    assert np.abs(q - [-0.2, 1]).max(axis=1).min() < 2e-3
    assert tau[0, 1] == pytest.approx(-9.81 * (0.25 + 0.5 * 0.5) * np.cos(-0.3))


def test_a_table_alone_gives_start_and_goal(run):
    Path("points.csv").write_text("elbow [deg];shoulder [deg]\n10;0\n40;20\n0;45\n")
    done = run("plan arm.urdf --waypoints points.csv")
    Path("out.csv").write_text(done.out)
    np.testing.assert_allclose(np.degrees(written()[1][[0, -1]]), [[0, 10], [45, 0]])
    assert "Collisions are not checked" in done.err


def test_a_goal_pose_is_reached(run):
    x, z = 0.5 * np.cos(0.6) + 0.5 * np.cos(0.2), 1 - 0.5 * np.sin(0.6) - 0.5 * np.sin(0.2)
    assert run(f"plan arm.urdf --start=0,0 --goal-pose={x},0,{z},0,0.2,0 -o out.csv").status == 0
    np.testing.assert_allclose(written()[1][-1], [0.6, -0.4], atol=1e-5)


def test_waypoints_may_be_poses(tmp_path):
    poses = UR5E.forward_kinematics(UR5E.random_configurations(3))
    write_table(tmp_path / "poses.csv", pose_columns(poses))
    np.testing.assert_allclose(read_waypoints(UR5E, tmp_path / "poses.csv"), poses, atol=1e-12)


@pytest.mark.parametrize(
    ("more", "limit"),
    [
        ("--duration 0.1", "limit of shoulder"),
        ("--max-effort 3", "effort limit of shoulder"),
        ("--max-effort 3", "Relax --max-effort if"),
        ("--floor 0.7", "the floor"),
    ],
)
def test_an_impossible_motion_names_its_limit_and_writes_nothing(run, more, limit):
    done = run(f"{MOVE} {more} -o out.csv --report out.html")
    assert done.status == 1 and limit in done.err and not done.out
    assert [path.name for path in Path().iterdir()] == ["arm.urdf"]


def test_an_unknown_limit_is_asked_for(run):
    Path("arm.urdf").write_text(ARM.replace('effort="15"', 'effort="0"'))
    done = run(MOVE)
    assert done.status == 2 and "elbow" in done.err and "--max-effort" in done.err
    assert run(f"{MOVE} --max-effort 20").status == 0


def test_one_number_never_raises_a_limit():
    with pytest.warns(linkfit.LinkfitWarning, match="wrist_1_joint"):
        limits = LimitOptions(max_effort="50").on(UR5E)
    assert list(Constraints(UR5E, limits).bounds["effort"]) == [50] * 3 + [28] * 3
    with pytest.warns(linkfit.LinkfitWarning, match="above"):
        assert list(LimitOptions(max_effort="50," * 5 + "50").on(UR5E).effort) == [50] * 6
    panda = linkfit.load("panda")
    with pytest.warns(linkfit.LinkfitWarning, match="acceleration limit is lower.*joint2"):
        limits = LimitOptions(max_acceleration="9").on(panda)
    assert list(Constraints(panda, limits).bounds["acceleration"][:2]) == [9, 7.5]
    with pytest.warns(linkfit.LinkfitWarning, match="above"):
        limits = LimitOptions(max_jerk="inf").on(panda)
    assert np.isinf(Constraints(panda, limits).bounds["jerk"]).all()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan arm.urdf --start=0,0 --goal=45,-30", "looks like degrees"),
        ("plan arm.urdf --start=0,0 --goal-pose=0.5,0,1,0,90,0", "looks like degrees"),
        ("plan arm.urdf --start=0,0 --goal-pose=500,0,900,0,0,0", "looks like millimetres"),
        ("plan arm.urdf --start=0,0,0 --goal=1,1", "shoulder, elbow"),
        ("plan arm.urdf --start=0,0", "Give the goal"),
        (f"{MOVE} --goal-pose=1,0,1,0,0,0", "only one"),
        (f"{MOVE} --max-velocity 90", "degrees a second"),
        (f"{MOVE} --box=-900,-900,0,900,900,1500", "looks like millimetres"),
        (f"{MOVE} --box=-9000,-9000,0,9000,9000,9000", "looks like millimetres"),
        (f"{MOVE} --angle-unit deg", "or state their unit"),
        (f"{MOVE} -o arm.urdf", "arm.urdf"),
        ("excite arm.urdf", "--box"),
        ("throw arm.urdf", "--target"),
        ("throw arm.urdf --target 2000,0,0", "looks like millimetres"),
        ("throw arm.urdf --target 2,0,0 --free all", "--free"),
        ("throw --target 2,0,0", "--target"),
        ("throw --floor 0", "--floor"),
        ("throw --no-collisions", "--no-collisions needs a robot"),
        ("throw --radius 0.1", "--radius needs a robot"),
        ("throw arm.urdf --target 2,0,0", "--link-radius"),
        ("throw arm.urdf --target 2,0,0 --radius 35", "looks like millimetres"),
        ("throw arm.urdf --target 2,0,0 --radius 0.1 --no-collisions", "would ignore --radius"),
        ("excite arm.urdf --box=-2,-2,0,2,2,2", "--no-collisions"),
    ],
)
def test_bad_requests_name_the_cause(run, line, words):
    done = run(line)
    assert done.status == 2 and words in done.err


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("0.1,0.2\n0.3,0.4\n", "no header"),
        ("shoulder,elbow\n0.1,0.2\n0.3,\n", "line 3"),
        ("shoulder,elbow\n10,20\n", "looks like degrees"),
        ("name,shoulder,elbow\na,0.1,0.2\nb,0.2,0.2\nTotal,0.3,0.4\n", "summary"),
        ("x,y,z\n0.5,0,1\n", "orientation"),
        ("shoulder,wrist\n0.1,0.2\n", "'elbow'"),
    ],
)
def test_bad_waypoints_name_the_cause(run, table, words):
    Path("points.csv").write_text(table)
    done = run(f"{MOVE} --waypoints points.csv")
    assert done.status == 2 and words in done.err


def test_a_bad_waypoint_carries_its_place(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("x,y,z,roll,pitch,yaw\n0.4,0,0.4,0,0,0\n\n0.4,,0.4,0,0,0\n")
    with pytest.raises(linkfit.LinkfitError, match="gap") as caught:
        read_waypoints(UR5E, path)
    assert (caught.value.file, caught.value.line) == (str(path), 4)


def test_the_written_throw_lands_on_its_target(run):
    done = run("throw arm.urdf --target 2,0,0 --no-collisions -o out.csv --report out.html --json")
    summary, arm = json.loads(done.out), linkfit.load("arm.urdf")
    assert done.status == 0 and "0.1 kg" in done.err
    assert Path("out.html").read_text().count("<figure>") == 4
    time, q, v, _, _ = written()
    row = np.loadtxt("out.csv", delimiter=",", skiprows=1)[:, -1].argmax()
    assert time[row] == pytest.approx(summary["release_time"]) and not v[-1].any()
    t = summary["flight_time"]
    landing = arm.forward_kinematics(q[row])[:3, 3] + arm.jacobian(q[row])[:3] @ v[row] * t
    np.testing.assert_allclose(landing + arm.gravity * t**2 / 2, [2, 0, 0], atol=1e-3)


@pytest.mark.parametrize("job", ["throw --target 1.6,0,0.2 --radius 20mm", "excite --duration 4"])
def test_a_scene_and_its_margin_reach_the_optimiser(run, job):
    roof = {"name": "roof", "shape": "box", "size": [4, 4, 0.1], "position": [0, 0, 1.5]}
    Path("cell.json").write_text(json.dumps({"obstacles": [roof]}))
    line = f"{job} arm.urdf --link-radius 0.04 --scene cell.json --margin 30mm"
    assert run(f"{line} -o cell.json").status == 2
    summary = json.loads(run(f"{line} -o out.csv --report out.html --json").out)
    assert summary["collisions_checked"] and summary["scene_clearance"]["between"][1] == "roof"
    assert linkfit.load("arm.urdf").skeleton(written()[1])[..., 2].max() <= 1.45 - 0.04 - 0.03


def test_excite_keeps_to_its_box_at_half_speed(run):
    done = run(
        "excite arm.urdf --box=-0.3,-1,0.5,1.1,1,2.1 --duration 4 --no-collisions -o out.csv"
    )
    assert done.status == 0 and "Collisions are not checked" in done.out
    time, q, v, _, _ = written()
    points = linkfit.load("arm.urdf").skeleton(q)[:, 1:]
    assert time[-1] == 4 and 1.5 < np.abs(v).max() <= 3
    assert (points >= np.array([-0.3, -1, 0.5]) - 1e-5).all()


def test_plan_tells_its_peaks_their_sources_and_its_clearance(run):
    Path("cell.yaml").write_text(
        "obstacles: [{name: ball, shape: sphere, radius: 0.05, position: [0.98, 0, 0.9]}]"
    )
    Path("limits.yaml").write_text("joint_limits: {elbow: {has_jerk_limits: true, max_jerk: 90}}")
    more = "--link-radius 0.03 --scene cell.yaml --margin 2cm --limits limits.yaml"
    line = f"{MOVE} {more} --max-acceleration 9 -o out.csv"
    told = run(f"{line} --report out.html").out
    assert "rad/s², from --max-acceleration." in told and "limits.yaml" in told
    assert "The least clearance is 2" in told and "and ball" in told
    assert "Clearance" in Path("out.html").read_text()
    summary = json.loads(run(f"{line} --json").out)
    assert summary["collisions_checked"] and summary["clearance"]["between"][1] == "ball"
    assert summary["limit_sources"]["jerk"] == ["the default", "limits.yaml"]
    assert summary["limit_sources"]["acceleration"] == ["--max-acceleration"] * 2
    assert summary["limits"]["jerk"] == [180, 90]
    np.testing.assert_allclose(
        summary["peaks"]["acceleration"], np.abs(written()[3]).max(axis=0), rtol=0.01
    )


def test_a_goal_pose_out_of_reach_names_its_option(run):
    done = run("plan arm.urdf --start=0,0 --goal-pose=2,0,1,0,0,0 --json")
    assert done.status == 1 and "--goal-pose" in done.out and '"option":"--goal-pose"' in done.out


def test_a_lower_limit_from_a_file_is_said_to_be_the_files(tmp_path):
    path = tmp_path / "slow.yaml"
    path.write_text("joint_limits:\n  shoulder_pan_joint:\n    max_velocity: 0.5\n")
    with pytest.warns(linkfit.LinkfitWarning, match=r"velocity limit in .*slow\.yaml is lower"):
        LimitOptions(limits=path, max_velocity="2").on(UR5E)


@pytest.mark.parametrize(
    "line",
    [
        MOVE,
        "throw arm.urdf --target 1.2,0,0 --mass 0.1",
        "excite arm.urdf --duration 4 --box=-2,-2,-1,2,2,3",
    ],
)
def test_each_motion_can_be_written_for_ros_and_checked(run, line):
    assert run(f"{line} --no-collisions --rate 100 -o out.yaml").status == 0
    assert "time_from_start: {sec: 0, nanosec: 10000000}" in Path("out.yaml").read_text()
    assert run("check arm.urdf out.yaml --no-collisions").status == 0
