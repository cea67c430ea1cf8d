"""An arm's log gives the clean file's efforts, an empty cell or a question, and nothing else."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.io import savemat

import linkfit
from linkfit import LinkfitError, LinkfitWarning, read_log
from linkfit.cli import main
from linkfit.files.table.writing import write_table
from linkfit.identify.dynamics.task import DynamicsTask

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

ARM = linkfit.load("ur5e")
NAMES = ARM.joint_names
K = np.arange(400)
T, W = K / 100, np.linspace(1.5, 3, 6)
Q, V = 0.6 * np.sin(np.outer(T, W) + 1) - 0.5, 0.6 * W * np.cos(np.outer(T, W) + 1)
TAU = ARM.inverse_dynamics(Q, V, -(W**2) * (Q + 0.5))
ARRIVAL = 1.7e9 + T / 0.7 + np.random.default_rng(0).uniform(0, 0.004, len(T))


def block(pattern, values):
    return {pattern.format(j=j, k=k): values[:, k] for k, j in enumerate(NAMES)}


@pytest.fixture
def written(tmp_path):
    def write(time=T, q=Q, v=None, header="time"):
        speeds = {} if v is None else block("{j}/velocity", v)
        write_table(tmp_path / "log.csv", {header: time} | block("{j}/position", q) | speeds)
        return tmp_path / "log.csv"

    return write


def efforts(path, **options):
    return np.column_stack([*linkfit.predict(ARM, path, **options).columns.values()])[:, 1:]


def assert_clean(log):
    np.testing.assert_allclose(log.time - log.time[0], T, atol=2e-6)
    np.testing.assert_allclose(log.position, Q, atol=1e-9)


@pytest.mark.parametrize(
    "time, unit",
    [
        (1_500_000_000 + 10_000 * K, "us"),
        (5.02 + 1000 * T, "ms"),
        (T / 60, "min"),
        (T / 3600, "h"),
        (45352.5 + T / 86400, "day"),
    ],
)
def test_a_time_with_no_unit_is_asked_about_and_the_answer_mends_it(written, time, unit):
    with pytest.raises(LinkfitError, match="`time="):
        read_log(ARM, written(time))
    assert_clean(read_log(ARM, written(time), time=f"time [{unit}]"))
    assert_clean(read_log(ARM, written(time), rate=100))


def test_velocities_prove_or_refute_the_time(written):
    assert len(read_log(ARM, written(T[::25], Q[::25], V[::25])).time) == 16
    assert read_log(ARM, written(T[::25], Q[::25])).time[4] == 1
    with pytest.raises(LinkfitError, match="velocities are 1.43 times"):
        read_log(ARM, written(T / 0.7, v=V))
    assert read_log(ARM, written(T / 0.7, v=V), time="time [s]").time[70] == pytest.approx(1)
    with pytest.raises(LinkfitError, match="velocities are 0.499 times.*`rate=`"):
        read_log(ARM, written(v=V, header="sample"), rate=200)
    with pytest.raises(LinkfitError, match="too slow"):
        read_log(ARM, written(1000 * T, header="time [s]"))


@pytest.mark.parametrize(
    "rows, joints",
    [
        (slice(150, 250), slice(6)),
        (slice(250, None), 2),
        (slice(0, 40), 0),
        (slice(0, 40), slice(6)),
        (slice(200, 201), slice(6)),
        (slice(200, 205), 1),
    ],
)
def test_no_effort_is_made_up_where_a_position_is_missing(written, rows, joints):
    q = Q.copy()
    q[rows, joints] = np.nan
    missing = np.isnan(q).any(axis=1)
    with pytest.warns(LinkfitWarning, match=f"missing in lines? {rows.start + 2}"):
        found = efforts(written(q=q))
    np.testing.assert_array_equal(np.isnan(found), np.tile(missing[:, None], 6))
    np.testing.assert_allclose(found[~missing], TAU[~missing], atol=0.4)


def test_a_gap_gives_empty_cells_and_exit_1(written, tmp_path, capsys):
    q = np.where((K // 100 == 2)[:, None], np.nan, Q)
    assert main(["predict", "ur5e", str(written(q=q)), "-o", str(tmp_path / "out.csv")]) == 1
    assert "100 of them are empty" in capsys.readouterr().out
    assert (tmp_path / "out.csv").read_text().splitlines()[251].endswith(",,,,,,")


def test_a_lone_row_between_jumps_in_time_has_no_effort(written):
    kept = np.r_[:150, 200, 250:400]
    with pytest.warns(LinkfitWarning, match="gap in time before lines 152 to 153"):
        found = efforts(written(T[kept], Q[kept]))
    assert np.isnan(found[150]).all()
    np.testing.assert_allclose(np.delete(found - TAU[kept], 150, axis=0), 0, atol=0.4)


@pytest.mark.parametrize("rows", [slice(200, 201), slice(200, 260), slice(370, 400)])
def test_zeros_in_a_dropout_are_no_positions(written, rows):
    q = Q.copy()
    q[rows] = 0
    found = efforts(written(q=q))
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(found[:, 0])), K[rows])
    assert np.nanmax(np.abs(found - TAU)) < 0.4


def test_held_values_and_other_leaps(written):
    found = efforts(written(q=Q[np.where(K // 50 == 4, 200, K)]))
    assert np.isnan(found[200:250]).all() and np.nanmax(np.abs(found - TAU)) < 0.4
    with pytest.raises(LinkfitError, match="line 202.*leaps here"):
        read_log(ARM, written(q=Q + (K >= 200)[:, None]))
    with pytest.raises(LinkfitError, match="beyond its limit. Correct the time's unit"):
        read_log(ARM, written(header="time [ms]"))
    with pytest.raises(LinkfitError, match="no joint would move faster"):
        fine = np.arange(20_000) / 10_000
        read_log(ARM, written(1000 * fine, np.sin(np.outer(fine, W))))


def test_rows_of_other_topics_are_timed_by_their_arrival(tmp_path):
    own = {"/joint_states/header/stamp": 5 + T} | block("/joint_states/{j}/position", Q)
    sparse = {name: np.c_[x, np.nan * x].ravel()[:-1] for name, x in own.items()}
    time = np.arange(799) / 200
    write_table(tmp_path / "log.csv", {"__time": 1.7e9 + time / 0.7} | sparse)
    found = linkfit.predict(ARM, tmp_path / "log.csv")
    assert found.empty_rows == 0
    np.testing.assert_allclose(found.columns["time"], 5 + time, atol=1e-5)


@pytest.mark.parametrize("unit, turn", [(None, 2 * np.pi), ("deg", 360), ("rev", 1)])
def test_wrapped_motors_are_counted_on_before_the_gears(written, unit, turn):
    motors = (10 * Q / (2 * np.pi) % 1) * turn
    path, options = written(q=motors), {"transmission": [10] * 6, "angle_unit": unit}
    zero = Q[0] - motors[0] / turn * 2 * np.pi / 10
    assert_clean(read_log(ARM, path, zero=zero, **options))
    with pytest.raises(LinkfitError, match="in which turn.*`zero=`"):
        read_log(ARM, path, **options)
    if unit:
        with pytest.raises(LinkfitError, match="`angle_unit="):
            read_log(ARM, path, zero=zero, transmission=[10] * 6)


def test_turns_that_cannot_be_counted_are_refused(written):
    with pytest.raises(LinkfitError, match="cannot be counted"):
        read_log(ARM, written(q=200 * Q % (2 * np.pi)), transmission=[200] * 6, zero=0)
    kept = np.r_[:150, 250:400]
    with pytest.raises(LinkfitError, match="line 152.*cannot be counted"):
        read_log(ARM, written(T[kept], 10 * Q[kept] % (2 * np.pi)), transmission=[10] * 6, zero=0)
    with pytest.raises(LinkfitError, match="`transmission=`"):
        read_log(ARM, written(q=10 * Q % (2 * np.pi) - np.pi))
    assert_clean(read_log(ARM, written(q=200 * Q), transmission=[200] * 6))


def test_options_and_arrays_get_the_checks_of_cells(written):
    with pytest.raises(LinkfitError, match="`zero=` has -90"):
        read_log(ARM, written(q=np.degrees(Q)), angle_unit="deg", zero=[0, -90, 0, 0, 0, 0])
    with pytest.raises(LinkfitError, match="`rate=100`"):
        read_log(ARM, written(header="sample"), rate=0.01)
    with pytest.raises(LinkfitError, match="looks like degrees"):
        linkfit.fit_dynamics(ARM, linkfit.Log(T, np.degrees(Q), TAU))
    with pytest.raises(LinkfitError, match="time in seconds"):
        linkfit.fit_dynamics(ARM, linkfit.Log(1000 * T, Q, TAU))
    for cutoff in (0.1, 80):
        with pytest.raises(LinkfitError, match="`cutoff=` is in Hz"):
            log = linkfit.Log(T, np.degrees(Q), TAU)
            linkfit.fit_dynamics(ARM, log, angle_unit="deg", cutoff=cutoff)


def write_bag(path, nanoseconds, q, v=V, name="/joint_states"):
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    State, Header = store.types["sensor_msgs/msg/JointState"], store.types["std_msgs/msg/Header"]
    serialize = store.serialize_ros1 if old else store.serialize_cdr
    plugin = rosbag2.StoragePlugin["MCAP" if path.name == "mcap" else "SQLITE3"]
    writer = rosbag1.Writer(path) if old else rosbag2.Writer(path, version=8, storage_plugin=plugin)
    with writer:
        topic = writer.add_connection(name, State.__msgtype__, typestore=store)
        for row, stamp in enumerate(nanoseconds.tolist()):
            time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            message = State(Header(*[row] * old, time, ""), NAMES, q[row], v[row], np.empty(0))
            writer.write(topic, int(ARRIVAL[row] * 1e9), serialize(message, State.__msgtype__))
    return path


def recorded(folder, source, nanoseconds, q=Q):
    """The messages with these stamps and positions, as `source` keeps them."""
    if source in ("log.bag", "sqlite", "mcap"):
        pytest.importorskip("rosbags")
        return write_bag(folder / source, nanoseconds, q)
    names = np.tile(NAMES, (len(q), 1))
    if source == "plotjuggler":
        columns = {"__time": ARRIVAL, "/imu/header/stamp": ARRIVAL}
        columns |= {"/joint_states/header/stamp": nanoseconds / 1e9}
        columns |= block("/joint_states/{j}/position", q) | block("/joint_states/{j}/velocity", V)
    elif source == "rostopic":
        columns = {"%time": (ARRIVAL * 1e9).astype(int), "field.header.stamp": nanoseconds}
        columns |= block("field.name{k}", names) | block("field.position{k}", q)
        columns |= block("field.velocity{k}", V)
    else:
        empty = np.full(len(q), "")
        rows = np.c_[nanoseconds // 10**9, nanoseconds % 10**9, empty, names[:, ::-1], q[:, ::-1]]
        np.savetxt(folder / "echo.csv", np.c_[rows, empty, empty], "%s", ",")
        return folder / "echo.csv"
    write_table(folder / "log.csv", columns)
    return folder / "log.csv"


SOURCES = ["log.bag", "sqlite", "mcap", "plotjuggler", "rostopic", "echo"]
STAMPS = 5 * 10**9 + 10**7 * K


@pytest.mark.parametrize("start", [0, 5 * 10**9, 1_700_000_000 * 10**9])
@pytest.mark.parametrize("source", SOURCES)
def test_header_stamps_come_before_arrival(tmp_path, source, start):
    order = np.r_[:100, 101, 100, 102:400]
    stamps = (start + 10**7 * K)[order]
    stamps[[0, 1, 200] if start else [200]] = 0
    assert_clean(read_log(ARM, recorded(tmp_path, source, stamps, Q[order])))


def test_a_lone_mcap_file_and_what_is_said_of_it(tmp_path, caplog):
    (path,) = recorded(tmp_path, "mcap", STAMPS).glob("*.mcap")
    with caplog.at_level(logging.INFO, "linkfit"):
        assert_clean(read_log(ARM, path))
    assert "/joint_states, 400 rows at 100 Hz over 3.99 s (header stamps), joint" in caplog.text


@pytest.mark.parametrize("source", ["sqlite", "plotjuggler", "rostopic"])
def test_arrival_is_checked_where_there_are_no_stamps(tmp_path, source):
    path = recorded(tmp_path, source, 0 * STAMPS)
    with pytest.raises(LinkfitError, match="arrival.*`rate=`"):
        read_log(ARM, path)
    assert np.ptp(read_log(ARM, path, rate=100).time) == pytest.approx(3.99, abs=0.01)


def test_stamps_that_repeat_or_start_again_and_rival_publishers(tmp_path):
    stamps = STAMPS.copy()
    stamps[50] = stamps[49]
    with pytest.warns(LinkfitWarning, match="repeats.*line 52"):
        assert read_log(ARM, recorded(tmp_path, "plotjuggler", stamps)).time[-1] == pytest.approx(
            3.99
        )
    with pytest.raises(LinkfitError, match="line 202.*goes back"):
        read_log(ARM, recorded(tmp_path, "plotjuggler", STAMPS[K % 200]))
    with pytest.raises(LinkfitError, match="two publishers"):
        read_log(ARM, recorded(tmp_path, "plotjuggler", STAMPS, Q * (K % 10 > 0)[:, None]))


def test_arrays_of_another_length_than_the_names(tmp_path):
    pytest.importorskip("rosbags")
    with pytest.warns(LinkfitWarning, match="400 messages.*velocity"):
        assert read_log(ARM, write_bag(tmp_path / "a", STAMPS, Q, V[:, :5].copy())).velocity is None
    with pytest.raises(LinkfitError, match="position than names"):
        read_log(ARM, write_bag(tmp_path / "b", STAMPS, Q[:, :5].copy()))


@settings(max_examples=60)
@given(
    clock=st.sampled_from(
        [("s", 1, 0), ("s", 1, 1.7e9), ("ms", 1e3, 0), ("ms", 1e3, 0.37), ("ms", 1e3, 1.7e12)]
        + [("us", 1e6, 1.5e9), ("ns", 1e9, 2e12), ("min", 1 / 60, 0), ("day", 1 / 86400, 45352.5)]
    ),
    angle=st.sampled_from([("rad", 1), ("deg", 180 / np.pi)]),
    marks=st.tuples(*[st.sampled_from(["{}", "{} [{}]", "{}_{}"])] * 2),
    form=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    order=st.permutations(range(7)),
)
def test_any_mix_gives_the_clean_log_or_a_question(
    tmp_path_factory, clock, angle, marks, form, encoding, order
):
    headers = [marks[0].format("time", clock[0]), *(marks[1].format(j, angle[0]) for j in NAMES)]
    cells = np.vstack([headers, np.c_[clock[2] + clock[1] * T, angle[1] * Q]])[:, order]
    path = tmp_path_factory.mktemp("mix") / "log.csv"
    path.write_text("\n".join(map(form[0].join, cells)).replace(".", form[1]), encoding)
    try:
        log = read_log(ARM, path)
    except LinkfitError as question:
        assert "{}" in marks and question.option in ("rate", "time", "angle_unit")
    else:
        assert_clean(log)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_rows_held_in_mid_motion_are_left_out(written, count):
    q, held = Q.copy(), slice(200, 200 + count)
    q[held] = q[199]
    with pytest.warns(LinkfitWarning, match="lines? 202.* left out"):
        found = efforts(written(q=q))
    assert np.isnan(found[held]).all() and np.isnan(found[:, 0]).sum() == count
    assert np.nanmax(np.abs(found - TAU)[20:-20]) < 0.3


def test_a_pause_and_a_logger_that_outruns_its_source_lose_no_rows(written):
    for rows in (np.r_[:200, [199] * 3, 200:397], K * 4 // 5 * 5 // 4):
        assert np.isfinite(read_log(ARM, written(q=Q[rows])).position).all()


@pytest.mark.parametrize("marker", [-9999, 999.9, 65535, 9.9e37])
def test_a_marker_is_a_lost_sample(written, marker):
    q = Q.copy()
    q[200:203, 1] = marker
    with pytest.warns(LinkfitWarning, match="mark a lost sample"):
        found = efforts(written(q=q))
    assert np.isnan(found[200:203]).all() and np.nanmax(np.abs(found - TAU)[20:-20]) < 0.3


def test_an_arm_s_speeds_prove_seconds_at_a_slow_rate(written):
    np.testing.assert_allclose(read_log(ARM, written(K / 5)).time, K / 5)
    with pytest.raises(LinkfitError, match=r"\[s\]'` gives 2 .*\[ms\]'` gives 2000"):
        read_log(ARM, written(K / 2, Q[0] + np.outer(K / 2000, np.full(6, 3))))


def test_a_fit_names_the_short_runs_that_it_leaves_out():
    kept = np.r_[:150, 200:221, 270:400]
    log = linkfit.Log(T[kept], Q[kept], TAU[kept])
    task = DynamicsTask(ARM, [log], [], given_coupling=None, payload=False, seed=0)
    with pytest.warns(LinkfitWarning, match="left out: 2 to 2.2 s"):
        assert len(task.stretches([log], with_effort=True)) == 2


def test_a_fanuc_s_log_says_how_j3_is_measured(tmp_path):
    path, q = tmp_path / "log.csv", Q.copy()
    q[:, 2] += q[:, 1]  # The two axes point the same way.
    write_table(path, {"time": T} | block("{j} [deg]", np.degrees(q)))
    path.write_text(f"# FANUC\n{path.read_text()}")
    with pytest.raises(LinkfitError, match="`maker='fanuc'`.*`maker='none'`"):
        read_log(ARM, path)
    assert_clean(read_log(ARM, path, maker="fanuc"))
    np.testing.assert_allclose(read_log(ARM, path, maker="none").position, q)
    assert main(["predict", "ur5e", str(path), "--maker", "fanuc"]) == 0


@pytest.mark.parametrize(
    "title, ending, size",
    [
        ("# torque in mNm", "/effort", 1e-3),
        ("# torques in lbf ft", "/effort", 1.355818),
        ("", "_torque_ftlb", 1.355818),
        ("# efforts in A", "/effort", None),
        ("# efforts in % of rated torque", "/effort", None),
        ("", "TorquePercent", None),
        ("", "_torque_pct", None),
    ],
)
def test_a_stated_effort_unit_is_converted_or_needs_a_gain(tmp_path, title, ending, size):
    path = tmp_path / "log.csv"
    write_table(path, {"time": T} | block("{j}", Q) | block("{j}" + ending, TAU / (size or 2)))
    path.write_text(f"{title}\n{path.read_text()}")
    if size is None:
        with pytest.raises(LinkfitError, match="needs torques.*`gain=`"):
            read_log(ARM, path)
    np.testing.assert_allclose(read_log(ARM, path, gain=None if size else 2).effort, TAU, rtol=1e-6)


def test_a_bag_of_commands_is_read_only_by_its_topic(tmp_path):
    pytest.importorskip("rosbags")
    bag = write_bag(tmp_path / "a", STAMPS, Q, name="/joint_commands")
    with pytest.raises(LinkfitError, match="holds commands"):
        read_log(ARM, bag)
    assert read_log(ARM, bag, topic="/joint_commands").position == pytest.approx(Q)


A = -(W**2) * (Q + 0.5)


def with_rates(path, q=Q, v=V, a=A, rows=slice(None)):
    columns = {"time": T} | block("q{k}", q) | block("dq{k}", v) | block("ddq{k}", a)
    write_table(path / "log.csv", {header: values[rows] for header, values in columns.items()})
    return path / "log.csv"


@pytest.mark.parametrize(
    "v, a",
    [
        (V, np.degrees(A)),
        (V, A / 100),
        (V, -A),
        (V, 0 * A + 1.4),
        (V, A * [1, 0, 0, 1, 1, 1]),
        (V, A[:, ::-1]),
        (V, np.roll(A, 20, axis=0)),
        (V * [1, 1.5, 1, 1, 1, 1], A * [1, 1.5, 1, 1, 1, 1]),
    ],
)
def test_false_accelerations_are_not_used(tmp_path, v, a):
    with pytest.warns(LinkfitWarning, match="found from the positions"):
        np.testing.assert_allclose(efforts(with_rates(tmp_path, v=v, a=a)), TAU, atol=0.4)


@pytest.mark.parametrize("rows", [slice(None), slice(3), slice(0, None, 7), slice(0, None, 50)])
def test_true_accelerations_are_used_as_they_stand(tmp_path, rows):
    np.testing.assert_allclose(efforts(with_rates(tmp_path, rows=rows)), TAU[rows], atol=1e-8)


def test_velocities_in_radians_beside_degrees_do_not_blame_the_time(tmp_path):
    found = efforts(with_rates(tmp_path, q=np.degrees(Q)), angle_unit="deg")
    np.testing.assert_allclose(found, TAU, atol=0.4)


def test_names_beside_arrays_give_the_order(tmp_path):
    names, q = sorted(NAMES), Q[:, [2, 1, 0, 3, 4, 5]]
    np.savez(tmp_path / "log.npz", times=T, positions=q, joint_names=names)
    savemat(tmp_path / "log.mat", {"t": T, "q": q, "labels": np.array(names, object)})
    assert_clean(read_log(ARM, tmp_path / "log.npz"))
    assert_clean(read_log(ARM, tmp_path / "log.mat"))
    with pytest.raises(LinkfitError, match="joint_names lists the joints as elbow"):
        read_log(ARM, tmp_path / "log.npz", joints=NAMES)
    np.savez(tmp_path / "log.npz", times=T, positions=q, names=np.array(names, object))
    with pytest.raises(LinkfitError, match="names may list the joints.*`joints=`"):
        read_log(ARM, tmp_path / "log.npz")
    assert_clean(read_log(ARM, tmp_path / "log.npz", joints=names))
    np.savetxt(tmp_path / "log.txt", np.c_[T, q], header=f"joint order: {names}")
    assert_clean(read_log(ARM, tmp_path / "log.txt", columns=["time", "position"]))


@pytest.mark.parametrize("rate, share", [(50, 1), (5, 1), (5, 0.05)])
def test_a_planned_motion_is_taken_as_it_stands(tmp_path, rate, share):
    goal = ",".join(map(str, [share, -1.5, share, 0, share, 2 * share]))
    line = f"plan ur5e --start 0,-1.5,0,0,0,0 --goal {goal} --rate {rate} --no-collisions"
    limits = ["--max-acceleration", "40", "--max-jerk", "inf"]
    assert main([*line.split(), *limits, "-o", str(tmp_path / "plan.csv")]) == 0
    rows = np.loadtxt(tmp_path / "plan.csv", delimiter=",", skiprows=1, usecols=range(1, 19))
    planned = ARM.inverse_dynamics(*np.hsplit(rows, 3))
    np.testing.assert_allclose(efforts(tmp_path / "plan.csv"), planned, atol=1e-8)
