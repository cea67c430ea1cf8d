"""ROS 2's trajectory_msgs/msg/JointTrajectory, in the YAML that `ros2 topic` reads and prints."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files.settings import line_of, read_settings
from linkfit.files.table import Table
from linkfit.files.table.headers import Column
from linkfit.storage import PathLike, check_output, write_atomically
from linkfit.storage.kinds import ROS_TRAJECTORY_TITLE, kinds_by_name

MAX_BYTES = 128_000_000  # About 250,000 points of six joints, which take a gigabyte to read.
#: A point's fields, the signal that each holds, and what its unit ends with.
_FIELDS = {
    "positions": ("position", ""),
    "velocities": ("velocity", "/s"),
    "accelerations": ("acceleration", "/s²"),
}
#: The keys under which MoveIt's RobotTrajectory and a FollowJointTrajectory goal hold the message.
_WRAPPERS = ("trajectory", "joint_trajectory")
_NANOSECONDS = 10**9
_ROWS_AT_ONCE = 4096
_NO_POINT = re.compile(r"(?<![\d.])(\d)e")  # ROS 2 reads YAML 1.1, to which 1e-05 is a word.


def is_joint_trajectory(path: PathLike) -> bool:
    """Whether a trajectory of this name is such a message, and no table."""
    return "ROS trajectory" in kinds_by_name(Path(path))


def write_joint_trajectory(
    path: PathLike,
    joint_names: Sequence[str],
    time: np.ndarray,
    states: Sequence[np.ndarray],
    remarks: Sequence[str] = (),
) -> None:
    """`states` are the positions, velocities and accelerations (rows, joints) at each `time`.

    The stamp is zero, which tells a controller to start at once. There are no efforts, since a
    controller that takes positions refuses a message that has them. `remarks` become comments.
    """
    import yaml

    check_output(path, kind="ROS trajectory")
    head = {"header": {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}}
    text = yaml.safe_dump(head | {"joint_names": list(joint_names)}, sort_keys=False)
    comments = [ROS_TRAJECTORY_TITLE, *(f"# {remark}" for remark in remarks)]

    def chunks() -> Iterator[bytes]:
        yield "\n".join([*comments, f"{text}points:\n"]).encode()
        for first in range(0, len(time), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            yield _points(time[rows], *(values[rows] for values in states)).encode()

    write_atomically(path, chunks())


def _points(time: np.ndarray, q: np.ndarray, v: np.ndarray, a: np.ndarray) -> str:
    """PyYAML's own writer takes twenty times as long."""
    clock = np.divmod(np.rint(time * _NANOSECONDS).astype(np.int64), _NANOSECONDS)
    rows = zip(*(values.tolist() for values in (q, v, a, *clock)), strict=True)
    text = "".join(
        f"- positions: {position}\n  velocities: {velocity}\n  accelerations: {acceleration}\n"
        f"  time_from_start: {{sec: {sec}, nanosec: {nanosec}}}\n"
        for position, velocity, acceleration, sec, nanosec in rows
    )
    return _NO_POINT.sub(r"\1.0e", text)


def read_joint_trajectory(path: PathLike, slides: Mapping[str, bool]) -> Table:
    """`time`, and `<joint>/position` and so on, for the joints that are keys of `slides`."""
    message = read_settings(path, MAX_BYTES)
    for key in _WRAPPERS:
        if isinstance(message, dict):
            message = message.get(key, message)
    names, points = (_list_in(message, key) for key in ("joint_names", "points"))
    if not names or not points:
        raise LinkfitError(
            "this is no JointTrajectory, which has lists of joint_names and of points. Name "
            "another file.",
            file=path,
        )
    names = [str(name) for name in names]
    if unclear := [joint for joint in slides if names.count(joint) != 1]:
        raise LinkfitError(
            f"its joint_names must have each of the arm's joints once, and do not so have "
            f"{', '.join(unclear)}. Check that it is this robot's.",
            file=path,
            joint=unclear[0],
        )
    headers = [("time", "s")]
    arrays = [np.array([_seconds(point, path) for point in points])]
    if not (rises := np.diff(arrays[0]) > 0).all():
        raise LinkfitError(
            "this point's time_from_start is not after that of the one before. Correct it.",
            file=path,
            line=line_of(points[rises.argmin() + 1]),
        )
    for field, (signal, per_second) in _FIELDS.items():
        if signal != "position" and not any(point.get(field) for point in points):
            continue
        values = np.array([_numbers(point, field, len(names), path) for point in points], float)
        for joint, is_slide in slides.items():
            headers.append((f"{joint}/{signal}", ("m" if is_slide else "rad") + per_second))
            arrays.append(values[:, names.index(joint)])
    columns = [Column(k, name, name, unit) for k, (name, unit) in enumerate(headers)]
    return Table.of_arrays(str(path), columns, arrays)


def _list_in(section: Any, key: str) -> list[Any]:
    value = section.get(key) if isinstance(section, dict) else None
    return value if isinstance(value, list) else []


def _numbers(point: Any, field: str, count: int, path: PathLike) -> list[float]:
    values = _list_in(point, field)
    if len(values) != count or any(type(value) not in (int, float) for value in values):
        raise LinkfitError(
            f"this point's {field} must be {count} numbers, one for each of joint_names.",
            file=path,
            line=line_of(point),
        )
    return values


def _seconds(point: Any, path: PathLike) -> float:
    if isinstance(point, str):
        raise LinkfitError(
            "its list of points is cut short. Have ros2 topic echo print it at full length.",
            file=path,
        )
    given = point.get("time_from_start") if isinstance(point, dict) else None
    if not (
        isinstance(given, dict)
        and set(given) <= {"sec", "nanosec"}
        and all(type(value) is int for value in given.values())
    ):
        raise LinkfitError(
            "this point needs a time_from_start in whole numbers, as in {sec: 1, nanosec: 0}.",
            file=path,
            line=line_of(point),
        )
    return (given.get("sec", 0) * _NANOSECONDS + given.get("nanosec", 0)) / _NANOSECONDS
