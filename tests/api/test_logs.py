"""One motion, written in the ways that people log it, reads back the same."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.io import savemat

import linkfit
from linkfit import LinkfitError, LinkfitWarning, read_log
from linkfit.files.table.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

ARM = linkfit.load("ur5e")
NAMES = ARM.joint_names
T = np.arange(300) / 100
W = np.linspace(1.5, 3, 6)
Q, V = np.sin(np.outer(T, W)) - 0.5, W * np.cos(np.outer(T, W))
TAU = ARM.inverse_dynamics(Q, V, -(W**2) * (Q + 0.5))
N = np.diag([32.0, 32, 45, -48, 45, 32])
N[5, 4] = 32
ZERO = np.array([0, -1.5, 1.5, 0, 0, 0])


def block(pattern, values):
    return {pattern.format(j=j, k=k, n=k + 1): values[:, k] for k, j in enumerate(NAMES)}


def written(folder, *blocks, time="time", name="log.csv"):
    write_table(folder / name, ({time: T} if time else {}) | {k: b[k] for b in blocks for k in b})
    return folder / name


def canonical(folder, q=Q, tau=TAU, **where):
    return written(folder, block("{j}/position", q), block("{j}/effort", tau), **where)


def assert_same(log, velocity=False):
    np.testing.assert_allclose(log.time, T, atol=1e-6)
    np.testing.assert_allclose(log.position, Q, atol=1e-9)
    np.testing.assert_allclose(log.effort, TAU, atol=1e-9)
    if velocity:
        np.testing.assert_allclose(log.velocity, V, atol=1e-9)


@pytest.mark.parametrize(
    "patterns",
    [
        "{j}/position {j}/velocity {j}/effort",
        "{j} {j}_vel {j}_torque",
        "pos_{j} vel_{j} Tau_{j}_Nm",
        "/joint_states/{j}/position /joint_states/{j}/velocity /joint_states/{j}/effort",
        "q{n} dq{n} tau{n}",
        "q_{k} q_dot_{k} tau_J_{k}",
        "pos_meas{n} vel_meas{n} tau_meas{n}",
        "Joint{n}Position Joint{n}Velocity Joint{n}Torque",
        "joint_position[{k}] joint_velocity[{k}] joint_torque[{k}]",
        "J{n}_rad J{n}_vel_rad_s J{n}_torque",
    ],
)
def test_spellings(tmp_path, patterns):
    blocks = [block(p, x) for p, x in zip(patterns.split(), (Q, V, TAU), strict=True)]
    decoys = ("target_q_{k}", "tau_con{n}", "pos_filt{n}", "temperature_{k}", "{j}/effort_cmd")
    path = written(tmp_path, *(block(p, Q + 1) for p in decoys), *blocks)
    assert_same(read_log(ARM, path), velocity=True)


@given(st.permutations(range(12)))
def test_any_order_of_columns(tmp_path_factory, order):
    items = [*block("{j}", Q).items(), *block("{j}/effort", TAU).items()]
    path = written(tmp_path_factory.mktemp("order"), dict(items[k] for k in order))
    assert_same(read_log(ARM, path))


def test_empty_and_false_velocities_are_absent(tmp_path):
    for v in (np.nan * V, 0 * V, np.degrees(V)):
        path = written(tmp_path, block("{j}", Q), block("{j}/velocity", v), block("tau{n}", TAU))
        assert_same(log := read_log(ARM, path))
        assert log.velocity is None
    assert read_log(ARM, canonical(tmp_path, tau=np.nan * TAU)).effort is None


def test_sparse_rows_of_a_plotting_tool(tmp_path):
    own = block("/joint_states/{j}/position", Q) | block("/joint_states/{j}/effort", TAU)
    sparse = {name: np.c_[x, np.nan * x].ravel() for name, x in own.items()}
    time = 1.7e9 + np.c_[T, T + 0.003 * (np.arange(300) % 2)].ravel()
    path = tmp_path / "log.csv"
    write_table(path, {"__time": time, "/battery/level": np.tile([np.nan, 9], 300), **sparse})
    assert_same(read_log(ARM, path))
    columns = linkfit.predict(ARM, path).columns
    np.testing.assert_allclose(columns["time"], time, rtol=0, atol=1e-6)
    np.testing.assert_allclose(columns[f"{NAMES[1]}/effort"][::2][30:-30], TAU[30:-30, 1], atol=0.5)


def test_indexed_joint_states_need_their_order(tmp_path):
    order = np.argsort(NAMES)
    fields = {"position": Q[:, order], "effort": TAU[:, order]}
    blocks = [block(f"/joint_states/{field}[{{k}}]", x) for field, x in fields.items()]
    with pytest.raises(LinkfitError, match="`joints="):
        read_log(ARM, written(tmp_path, *blocks))
    assert_same(read_log(ARM, tmp_path / "log.csv", joints=sorted(NAMES)))
    names = block("/joint_states/name[{k}]", np.tile(sorted(NAMES), (300, 1)))
    assert_same(read_log(ARM, written(tmp_path, *blocks, names)))


def test_currents_get_a_message(tmp_path):
    others = [block(p, Q + 1) for p in ("target_moment_{k}", "actual_TCP_force_{k}")]
    blocks = block("actual_q_{k}", Q), block("actual_current_{k}", TAU / 2), *others
    path = written(tmp_path, *blocks, time="timestamp")
    path.write_text(path.read_text().replace(",", " "))
    with pytest.raises(LinkfitError, match="are currents"):
        read_log(ARM, path)
    assert_same(read_log(ARM, path, gain=2))
    assert linkfit.predict(ARM, path).errors == {}
    with pytest.raises(LinkfitError, match="is in A"):
        read_log(ARM, written(tmp_path, block("{j}", Q), block("{j}/effort [A]", TAU)))
    for scale, words in ((0.09, "look like currents"), (90, "currents"), (-1, "opposite sign")):
        with pytest.raises(LinkfitError, match=words):
            read_log(ARM, canonical(tmp_path, tau=scale * TAU))


def test_degrees(tmp_path):
    path = canonical(tmp_path, np.degrees(Q))
    with pytest.raises(LinkfitError, match="looks like degrees"):
        read_log(ARM, path)
    assert_same(read_log(ARM, path, angle_unit="deg"))
    blocks = block("q{n} [deg]", np.degrees(Q)), block("qd{n}", np.degrees(V)), block("tau{n}", TAU)
    assert_same(read_log(ARM, written(tmp_path, *blocks)), velocity=True)


@pytest.mark.parametrize("efforts", ["{} torque", "tau{n}"])
def test_a_ur_pendants_labels(tmp_path, efforts):
    columns = {}
    for k, label in enumerate(["Base", "Shoulder", "Elbow", "Wrist 1", "Wrist 2", "Wrist 3"]):
        columns[f"{label} [°]"] = np.degrees(Q[:, k])
        columns[efforts.format(label, n=k + 1)] = TAU[:, k]
    assert_same(read_log(ARM, written(tmp_path, dict(sorted(columns.items())))))


def test_a_gain_of_one_keeps_a_stated_unit(tmp_path):
    path = written(tmp_path, block("{j}", Q), block("{j}/effort [mNm]", -1000 * TAU))
    assert_same(read_log(ARM, path, gain=-1))
    assert_same(read_log(ARM, path, gain=-0.001))


def test_wrapped_angles(tmp_path):
    q = Q + np.outer(T, [0, 0, 0, 0, 0, 2])
    path = written(tmp_path, block("{j}", (q + np.pi) % (2 * np.pi) - np.pi))
    np.testing.assert_allclose(read_log(ARM, path).position, q, atol=1e-9)


def test_no_header_and_arrays(tmp_path):
    np.savetxt(path := tmp_path / "log.txt", np.c_[T, Q, T, TAU])
    with pytest.raises(LinkfitError, match="`columns="):
        read_log(ARM, path)
    assert_same(read_log(ARM, path, columns=["time", "position", "_", "effort"]))
    np.savez(tmp_path / "log.npz", times=T, positions=Q, torques=TAU, target_positions=Q + 1)
    assert_same(read_log(ARM, tmp_path / "log.npz"))
    savemat(tmp_path / "log.mat", {"run": {"q": Q.T, "tau": TAU.T}})
    assert_same(read_log(ARM, tmp_path / "log.mat", rate=100))


def test_missing_and_doubled_joints(tmp_path):
    with pytest.raises(LinkfitError, match=f"no column for joint '{NAMES[2]}'"):
        read_log(ARM, canonical(tmp_path, Q * [1, 1, np.nan, 1, 1, 1]))
    with pytest.raises(LinkfitError, match="could both be"):
        read_log(ARM, written(tmp_path, block("left/{j}/pos", Q), block("right/{j}/pos", Q)))


def test_too_few_numbered_efforts_are_named(tmp_path):
    efforts = {f"tau{k + 1}": TAU[:, k] for k in range(5)}
    with pytest.warns(LinkfitWarning, match="'tau1' to 'tau5' are 5 columns for 6 joints"):
        assert read_log(ARM, written(tmp_path, block("{j}", Q), efforts)).effort is None


def test_a_model_remembers_the_motor_side(tmp_path):
    motor = canonical(tmp_path, (Q - ZERO) @ N.T, TAU @ np.linalg.inv(N) / 3, time=None)
    np.savetxt(tmp_path / "N.txt", N)
    log = read_log(ARM, motor, rate=100, transmission=tmp_path / "N.txt", zero=ZERO, gain=3)
    assert_same(log)
    assert log.part(stop=1).format is log.format
    assert log.part(stop=1).coupling[5].tolist() == [0, 0, 0, 0, 1, 1]
    linkfit.save(replace(ARM, log_format=log.format), tmp_path / "arm.linkfit")
    model = linkfit.load(tmp_path / "arm.linkfit")
    assert_same(read_log(model, motor))
    with pytest.warns(LinkfitWarning, match="without the model's"):
        assert_same(read_log(model, canonical(tmp_path, name="joints.csv")))


@pytest.mark.parametrize("name", ["log.bag", "ros2"])
def test_bags_with_partial_messages_in_any_order(tmp_path, name):
    rosbag = pytest.importorskip("rosbags.rosbag1" if "." in name else "rosbags.rosbag2")
    from rosbags.typesys import Stores, get_typestore

    old = "." in name
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    State, Header = store.types["sensor_msgs/msg/JointState"], store.types["std_msgs/msg/Header"]
    serialize = store.serialize_ros1 if old else store.serialize_cdr
    random = np.random.default_rng(0)
    with rosbag.Writer(tmp_path / name, **({} if old else {"version": 8})) as writer:
        topic = writer.add_connection("/arm/joint_states", State.__msgtype__, typestore=store)
        for row in range(len(T)):
            stamp = store.types["builtin_interfaces/msg/Time"](1700 + row // 100, row % 100 * 10**7)
            header = Header(*[row] * old, stamp, "")
            messages = [State(header, ["finger"], np.ones(1), np.empty(0), np.empty(0))]
            for k in np.split(random.permutation(6), 2):
                messages += [
                    State(header, [NAMES[i] for i in k], Q[row, k], np.empty(0), TAU[row, k])
                ]
            for message in messages:
                arrival = 10**7 * row + int(random.integers(1, 10**7))
                writer.write(topic, arrival, serialize(message, State.__msgtype__))
    assert_same(log := read_log(ARM, tmp_path / name))
    assert log.velocity is None
    with pytest.raises(LinkfitError, match="/arm/joint_states"):
        read_log(ARM, tmp_path / name, topic="/other")


def test_real_logs(shared):
    kuka = linkfit.load(shared / "data/kuka_lwr4/kuka_lwr4.urdf")
    log = read_log(kuka, path := shared / "data/kuka_lwr4/measurements_3.npz")
    np.testing.assert_array_equal(log.effort, np.load(path)["torques"])
