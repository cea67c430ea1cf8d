"""The JointState messages in a ROS 1 or ROS 2 bag."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError, missing_extra, unknown_name, warn
from linkfit.files.channels.ros import FIELDS
from linkfit.files.table import Table
from linkfit.files.table.headers import Column, name_key
from linkfit.storage import PathLike

MAX_MESSAGES = 10_000_000  # Nearly three hours at 1 kHz, and some 2 GB in memory.
_TYPE = "sensor_msgs/msg/JointState"
_COMMANDED = re.compile("command|cmd|target|desired|goal|set_?point|reference|planned", re.I)


@dataclass(frozen=True, eq=False)
class _Messages:
    """A topic's messages that name a wanted joint, in the order of arrival.

    `times` (rows, 3) has the nanoseconds of arrival and the stamp's two parts. `seen` has the keys
    of all joints that were named, and `misfits` counts each field's arrays of a wrong length.
    """

    times: np.ndarray
    values: np.ndarray
    seen: set[str]
    misfits: Counter[str]


def is_bag(path: PathLike) -> bool:
    """ROS 2 keeps a bag in a folder."""
    return Path(path).is_dir() or Path(path).suffix.lower() in (".bag", ".mcap", ".db3")


def read_bag(
    path: PathLike, joints: Sequence[str], topic: str | None, usual: str
) -> tuple[Table, str]:
    """The columns `<joint>/position`, `/velocity` and `/effort` with their times, and the topic.

    There is a row for each message that names one of `joints`, with NaN for what it lacks. With
    no `topic`, the `usual` one is preferred to others that hold the arm.
    """
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise missing_extra("ros", "Reading a bag") from None
    if Path(path).is_dir() and not (Path(path) / "metadata.yaml").exists():
        raise LinkfitError("the folder is no ROS 2 bag. Name a log or a bag in it.", file=path)
    try:
        # Older ROS 2 bags hold no message definitions.
        with AnyReader([Path(path)], default_typestore=get_typestore(Stores.LATEST)) as reader:
            topics = _topics(reader, str(path), topic)
            found = {name: _messages(reader, name, joints) for name in topics}
    except LinkfitError:
        raise
    except Exception as error:  # The storage formats raise all kinds.
        raise LinkfitError(f"cannot read it as a ROS bag: {error}", file=path) from error
    whole = [name for name, one in found.items() if one.seen >= set(map(name_key, joints))]
    if not whole:
        best = max(found, key=lambda name: len(found[name].times))
        missing = next(name for name in joints if name_key(name) not in found[best].seen)
        raise LinkfitError(
            f"no message on {best} names joint {missing!r}. Choose the arm with `base=` and "
            "`tip=`, or hold the joint with `lock=`.",
            file=path,
            joint=missing,
        )
    if len(whole) > 1 and usual not in whole:
        message = f"{' and '.join(whole)} hold the arm. Choose one with `topic=`."
        raise LinkfitError(message, file=path)
    chosen = whole[0] if len(whole) == 1 else usual
    if topic is None and _COMMANDED.search(chosen):
        raise LinkfitError(
            f"by its name, {chosen} holds commands, and not what the arm did. Record {usual}, or "
            f"give `topic='{chosen}'` to read it all the same.",
            file=path,
        )
    messages = found[chosen]
    for field, count in messages.misfits.items():
        cause = f"{count:,} messages on {chosen} have more or fewer values of {field} than names"
        if field == "position" and count == len(messages.times):
            raise LinkfitError(f"{cause}, so no value has a joint. Mend the publisher.", file=path)
        warn(f"{path}: {cause}. Those values belong to no joint, and are left out.")
    names = ["time [ns]", "header.stamp.sec", "header.stamp.nanosec"]
    names += [f"{joint}/{field}" for field in FIELDS for joint in joints]
    columns = [Column.from_header(0, names[0])]
    columns += [Column(k, name, name) for k, name in enumerate(names) if k]
    return Table.of_arrays(str(path), columns, [*messages.times.T, *messages.values.T]), chosen


def _topics(reader: Any, path: str, topic: str | None) -> list[str]:
    topics = sorted({c.topic for c in reader.connections if c.msgtype == _TYPE})
    if not topics:
        raise LinkfitError("it holds no JointState messages. Record /joint_states.", file=path)
    if topic is not None:
        if not (named := [name for name in topics if name.strip("/") == topic.strip("/")]):
            raise unknown_name("JointState topic", topic, topics, path, option="topic")
        topics = named
    if sum(c.msgcount for c in reader.connections if c.topic in topics) > MAX_MESSAGES:
        raise LinkfitError(f"it has over {MAX_MESSAGES:,} joint states. Cut out a part.", file=path)
    return topics


def _messages(reader: Any, topic: str, joints: Sequence[str]) -> _Messages:
    wanted = {name_key(name): k for k, name in enumerate(joints)}
    places: dict[tuple[str, ...], np.ndarray] = {}
    stamps, values = array("q"), array("d")
    misfits: Counter[str] = Counter()
    connections = [c for c in reader.connections if c.topic == topic and c.msgtype == _TYPE]
    for connection, received, data in reader.messages(connections):
        message = reader.deserialize(data, connection.msgtype)
        names = tuple(message.name)
        if names not in places:
            pairs = [
                (k, wanted[key]) for k, key in enumerate(map(name_key, names)) if key in wanted
            ]
            if len({target for _, target in pairs}) < len(pairs):
                raise ValueError(f"a message on {topic} names a joint twice: {', '.join(names)}.")
            places[names] = np.array(pairs, int).reshape(-1, 2).T
        source, target = places[names]
        if not len(source):
            continue
        row = np.full((len(FIELDS), len(joints)), np.nan)
        for k, field in enumerate(FIELDS):
            if len(given := getattr(message, field)) == len(names):
                row[k, target] = given[source]
            elif len(given):
                misfits[field] += 1
        stamps.extend((received, message.header.stamp.sec, message.header.stamp.nanosec))
        values.frombytes(row.tobytes())
    rows = np.frombuffer(values).reshape(-1, len(FIELDS) * len(joints))
    seen = {name_key(name) for names in places for name in names}
    return _Messages(np.array(stamps).reshape(-1, 3), rows, seen, misfits)
