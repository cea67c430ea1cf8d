"""The joint_limits.yaml of MoveIt, Pilz's planner or ros2_control."""

import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from math import inf, isnan
from pathlib import Path
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError, no_such, say_read, some, unknown_name, warn
from linkfit.files.settings import InRadians, as_flag, line_of, read_settings
from linkfit.motion.limits import StatedLimits
from linkfit.robot import plausible
from linkfit.robot.description import Joint
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

#: For each key that holds a limit: the flag that turns it on, and its field of `StatedLimits`.
_LIMITS = {
    "min_position": ("has_position_limits", "lower"),
    "max_position": ("has_position_limits", "upper"),
    "soft_lower_limit": ("has_soft_limits", "lower"),
    "soft_upper_limit": ("has_soft_limits", "upper"),
    "max_velocity": ("has_velocity_limits", "velocity"),
    "max_acceleration": ("has_acceleration_limits", "acceleration"),
    "max_deceleration": ("has_deceleration_limits", "acceleration"),
    "max_jerk": ("has_jerk_limits", "jerk"),
    "max_effort": ("has_effort_limits", "effort"),
}
_FLAGS = tuple(dict.fromkeys(flag for flag, _ in _LIMITS.values()))
_UNUSED = ("angle_wraparound", "k_position", "k_velocity")
_ENDS, _RATINGS = ("lower", "upper"), ("velocity", "acceleration", "jerk", "effort")
_OTHER_END = {"lower": "upper", "upper": "lower"}
_ROUNDING = 2e-3  # Of a limit. People write 3.14 in one place, and π in another.
_LIKE = 0.8  # Names as alike as this, by difflib's measure, are likely to be one that is mistyped.


def read_joint_limits(path: PathLike, robot: Robot) -> StatedLimits:
    """The limits of the robot's independent joints. Those of a mimic joint bind its driver."""
    owner = _owner(read_settings(path), path)
    entries = owner["joint_limits"]
    rules = {
        body.joint: (robot.joint_names[body.variable], body.multiplier, body.offset)
        for body in robot.chain.bodies
    }
    _check_names(entries, rules, robot, path)

    reader = _Reader(path)
    for name, (driver, multiplier, offset) in rules.items():
        if name not in entries:
            continue
        for kind, value in reader.limits(robot.mechanism.joints[name], entries[name]):
            if kind in _RATINGS:
                reader.narrow(kind, driver, value / abs(multiplier))
            else:
                end = kind if multiplier > 0 else _OTHER_END[kind]
                reader.narrow(end, driver, (value - offset) / multiplier)
    stated = StatedLimits(Path(path).name, **reader.found)
    for phrase, names in reader.unused.items():
        warn(f"{path}: not used for {some(names)}: {phrase}.")
    _compare(stated, robot, path)
    _tell_scaling(owner, path)
    say_read(path, _facts(stated, [name for name in entries if name not in rules], owner))
    return stated


def _owner(content: Any, path: PathLike) -> Mapping[str, Any]:
    """The mapping that has the key joint_limits, at the top or among a node's parameters."""
    owners, waiting = [], [content]
    while waiting:
        if isinstance(section := waiting.pop(), Mapping):
            if isinstance(section.get("joint_limits"), Mapping):
                owners.append(section)
            else:
                waiting += section.values()
    if not owners:
        raise LinkfitError(
            "it has no joint_limits: with an entry for each joint below it. Give the "
            "joint_limits.yaml of MoveIt or ros2_control.",
            file=path,
        )
    if len(owners) > 1:
        raise LinkfitError("it has joint_limits: more than once. Keep the arm's.", file=path)
    return owners[0]


def _check_names(
    entries: Mapping[str, Any], moving: Mapping[str, Any], robot: Robot, path: PathLike
) -> None:
    """A joint that the robot lacks is a gripper's, unless one like it has no entry."""
    missing = [name for name in robot.joint_names if name not in entries]
    for name, entry in entries.items():
        if name not in robot.mechanism.joints and get_close_matches(name, missing, cutoff=_LIKE):
            raise unknown_name("joint", name, missing, path, line=line_of(entry))
    if not moving.keys() & entries.keys():
        raise LinkfitError(
            f"it names {some(entries) or 'no joint'}, and none of the arm's joints: "
            f"{some(robot.joint_names)}. Rename its entries.",
            file=path,
        )
    if missing:
        warn(f"{path} has no entry for {some(missing)}.")


@dataclass(eq=False)
class _Reader:
    """`found` has the limits by kind and joint, and `unused` the joints that each phrase is of."""

    path: PathLike
    found: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    unused: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def narrow(self, kind: str, joint: str, value: float) -> None:
        tighter = max if kind == "lower" else min
        self.found[kind][joint] = tighter(value, self.found[kind].get(joint, value))

    def limits(self, joint: Joint, entry: Any) -> Iterator[tuple[str, float]]:
        """The kind and value of each limit that is not turned off."""
        if not isinstance(entry, Mapping):
            raise self._error(joint, entry, "it needs keys such as max_velocity below it.")
        for key, value in entry.items():
            if key not in (*_LIMITS, *_FLAGS, *_UNUSED):
                known = [*_LIMITS, *_FLAGS]
                raise self._error(joint, entry, f"there is {no_such('key', key, known)}")
            if key in _FLAGS and as_flag(value) is None:
                raise self._error(joint, entry, f"{key} is true or false.")
            if key in _UNUSED:
                self.unused[key].append(joint.name)
        values = {}
        for key, (flag, kind) in _LIMITS.items():
            is_on = as_flag(entry.get(flag, key in entry))
            if key not in entry or (is_on and kind in _RATINGS and entry[key] == 0):
                if is_on:
                    self.unused[f"{flag}, since no {key} is given"].append(joint.name)
            elif is_on:
                values[key] = self._value(joint, entry, key)
            elif entry[key]:
                self.unused[f"{key}, since {flag} is false"].append(joint.name)
        ends = {end: [v for key, v in values.items() if _LIMITS[key][1] == end] for end in _ENDS}
        if max(ends["lower"], default=-inf) >= min(ends["upper"], default=inf):
            raise self._error(joint, entry, "its range leaves no room. Are its ends swapped?")
        if len({values.get("max_acceleration"), values.get("max_deceleration")} - {None}) > 1:
            phrase = "the larger of max_acceleration and max_deceleration; the other caps both"
            self.unused[phrase].append(joint.name)
        return ((_LIMITS[key][1], value) for key, value in values.items())

    def _value(self, joint: Joint, entry: Mapping[str, Any], key: str) -> float:
        given, kind = entry[key], _LIMITS[key][1]
        if isinstance(given, bool) or not isinstance(given, int | float) or isnan(given):
            raise self._error(joint, entry, f"{key} is {reprlib.repr(given)}. Give a number.")
        value = abs(given) if key == "max_deceleration" else given  # Pilz's is negative.
        if kind in _RATINGS and value < 0:
            raise self._error(joint, entry, f"{key} is {value:g}. Drop the sign.")
        if joint.kind == "prismatic" or kind == "effort":
            if isinstance(given, InRadians):
                raise self._error(joint, entry, f"{key} is no angle. Drop its tag.")
        elif not isinstance(given, InRadians) and _looks_like_degrees(joint, kind, value):
            raise self._error(
                joint,
                entry,
                f"{key} is {value:g}, which looks like degrees. Write !degrees {value:g}, or "
                f"!radians {value:g} if that is meant.",
            )
        return float(value)

    def _error(self, joint: Joint, entry: Any, message: str) -> LinkfitError:
        return LinkfitError(
            f"for {joint.name}, {message}", file=self.path, line=line_of(entry), joint=joint.name
        )


def _looks_like_degrees(joint: Joint, kind: str, value: float) -> bool:
    if kind == "velocity":
        return bool(plausible.odd_speeds(np.array(value), joint.velocity_limit))
    own = [abs(end) for end in (joint.lower, joint.upper) if abs(end) < inf]
    return kind in _ENDS and max([plausible.LARGEST_LIMIT, *own]) < abs(value) < inf


def _compare(stated: StatedLimits, robot: Robot, path: PathLike) -> None:
    """Say where the file is looser than the robot."""
    for kind in _RATINGS:
        own = dict(zip(robot.joint_names, getattr(robot, f"{kind}_limit"), strict=True))
        given = getattr(stated, kind)
        if above := [name for name in given if given[name] > own[name] * (1 + _ROUNDING)]:
            warn(f"{path} raises the robot's own {kind} limit of {some(above)}.")
    wider = [
        name
        for name, lower, upper in zip(robot.joint_names, robot.lower, robot.upper, strict=True)
        if stated.lower.get(name, inf) < lower - _ROUNDING * abs(lower)
        or stated.upper.get(name, -inf) > upper + _ROUNDING * abs(upper)
    ]
    if wider:
        warn(
            f"The robot's own range of {some(wider)} is narrower than that in {path}, and holds. "
            "Widen it with `limit=`."
        )


def _tell_scaling(owner: Mapping[str, Any], path: PathLike) -> None:
    factors = [key for key, value in owner.items() if key.endswith("scaling_factor") and value != 1]
    if factors:
        listed = " and ".join(f"{key}: {reprlib.repr(owner[key])}" for key in factors)
        warn(
            f"{path}: not applied: {listed}. The whole limits are used, so a motion may be faster "
            "than MoveIt's. Slow it with `duration=` or `velocity=`."
        )


def _facts(stated: StatedLimits, others: list[str], owner: Mapping[str, Any]) -> list[str]:
    joints = {"position": stated.lower.keys() | stated.upper.keys()}
    joints |= {kind: getattr(stated, kind).keys() for kind in _RATINGS}
    facts = [f"{kind} limits of {len(names)} joints" for kind, names in joints.items() if names]
    keys = [key for key in owner if key != "joint_limits" and not key.endswith("scaling_factor")]
    if unread := [*others, *keys]:
        return [*facts, f"but not {some(unread)}"]
    return facts or ["no limit that is turned on"]
