"""The values of options, in SI units. Each is a number, or text with a unit, such as '150mm'.

As in a table, a number without a unit is asked about if it looks like another unit.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import units
from linkfit.network.arrays import XYZ, as_floats
from linkfit.robot import plausible
from linkfit.robot.description import Mechanism
from linkfit.robot.payload import PayloadLike, payload_parts
from linkfit.robot.plausible import Joints

#: One value of an option.
Value = float | str

_WITH_UNIT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.+-].*)")
_MASS_UNITS = {
    "kg": {"kg": 1.0, "g": 1e-3, "lb": 0.45359237},
    "kgm2": {"kgm2": 1.0, "kgcm2": 1e-4, "kgmm2": 1e-6, "gmm2": 1e-9},
}
#: For each SI unit, the one that people most often mean in its place, and the word for that.
_SUSPECTED = {
    "m": ("mm", "millimetres"),
    "rad": ("deg", "degrees"),
    "m/s": ("mm/s", "millimetres a second"),
    "rad/s": ("deg/s", "degrees a second"),
    "kg": ("g", "grams"),
    "kgm2": ("kgmm2", "kg·mm²"),
}


class _OneJoint(NamedTuple):
    joint_names: list[str]
    prismatic: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def in_si(values: Any, wanted: Sequence[str], option: str) -> tuple[np.ndarray, np.ndarray]:
    """`values` (n,) in the n units `wanted`, and those again with zero where a unit was stated."""
    parsed = [_parsed(value, unit, option) for value, unit in zip(values, wanted, strict=True)]
    converted = {unit for (_, size), unit in zip(parsed, wanted, strict=True) if size and size != 1}
    for (number, size), unit in zip(parsed, wanted, strict=True):
        if size is None and unit in converted and 0 < abs(number) < np.inf:
            raise LinkfitError(
                f"`{option}=`: {number:g} has no unit, and a value beside it is not in {unit}. "
                "Give each its unit."
            )
    si = np.array([number * (size or 1.0) for number, size in parsed])
    return si, np.where([size is None for _, size in parsed], si, 0.0)


def question(option: str, number: float, unit: str, joint: str | None = None) -> LinkfitError:
    """The error for a bare `number` that does not seem to be in the SI `unit`."""
    other, word = _SUSPECTED[unit]
    subject = f"{number:g} for {joint}" if joint else f"{number:g}"
    return LinkfitError(
        f"`{option}=`: {subject} looks like {word}. Write each value with its unit, as "
        f"{number:g}{other}, or as {number:g}{unit} if that is meant.",
        joint=joint,
    )


def bounded(values: Any, unit: str, largest: float, option: str) -> np.ndarray:
    """`values` (n,) in `unit`. A finite one that is beyond `largest` must state its unit."""
    si, bare = in_si(values, [unit] * len(values), option)
    for number in bare:
        if largest < abs(number) < np.inf:
            raise question(option, number, unit)
    return si


def positive(value: Value, unit: str, largest: float, option: str) -> float:
    """One `bounded` value above zero."""
    (number,) = bounded([value], unit, largest, option)
    if not number > 0:
        raise LinkfitError(f"`{option}=` must be above 0, not {value}.")
    return float(number)


def posture(robot: Joints, values: Any, option: str) -> np.ndarray:
    """One value for each joint, (joints,)."""
    names = robot.joint_names
    wrong = LinkfitError(f"`{option}=` takes {len(names)} finite values, for {', '.join(names)}.")
    values = _array(values, option, names)
    if values.shape != (len(names),):
        raise wrong
    wanted = ["m" if slides else "rad" for slides in robot.prismatic]
    q, bare = in_si(values, wanted, option)
    if not np.isfinite(q).all():
        raise wrong
    for k in np.flatnonzero(plausible.odd_postures(robot, bare[None])[0]).tolist():
        raise question(option, q[k], wanted[k], names[k])
    return q


def xyz_rpy(values: Any, farthest: float, option: str) -> np.ndarray:
    """x, y, z and perhaps roll, pitch, yaw. A length beyond `farthest` must state its unit."""
    position = bounded(values[:3], "m", farthest, option)
    if len(values) == 3:
        return position
    angles, bare = in_si(values[3:], ["rad"] * 3, option)
    if odd := plausible.odd_orientation(bare[None]):
        raise question(option, bare[odd[1]], "rad")
    in_metres = np.array_equal(position, _numbers(values[:3], option), equal_nan=True)
    if not in_metres and not plausible.shows_radians(bare[None]):
        raise LinkfitError(f"`{option}=`: beside lengths that are not in m, write deg or rad.")
    return np.r_[position, angles]


def tool(values: Any) -> np.ndarray:
    """A tool's offset. Any other form than 3 or 6 values is for the caller to judge."""
    if hasattr(values, "as_matrix"):  # SciPy's RigidTransform.
        values = values.as_matrix()
    values = _array(values, "tool")
    if values.shape in ((3,), (6,)):
        return xyz_rpy(values, plausible.LONGEST_TOOL, "tool")
    if values.shape == (4, 4):
        offset = values[:3, 3]
        if plausible.LONGEST_TOOL < np.abs(offset).max() < np.inf:
            raise LinkfitError(
                f"`tool=`: {np.abs(offset).max():g} looks like millimetres. Give the pose in "
                "metres, or as x, y, z, roll, pitch, yaw with their units."
            )
    return values if values.dtype != object else np.array(_numbers(values, "tool"))


def gravity(values: Any) -> np.ndarray:
    """(3,) in m/s²."""
    wrong = LinkfitError("`gravity=` is three numbers: x, y, z in the base frame, in m/s².")
    values = _array(values, "gravity", XYZ)
    if values.shape != (3,):
        raise wrong
    vector, bare = in_si(values, ["m/s²"] * 3, "gravity")
    if not np.isfinite(vector).all():
        raise wrong
    if bare.any() and plausible.is_odd_gravity(strength := float(np.linalg.norm(vector))):
        raise LinkfitError(
            f"`gravity=` has a strength of {strength:g}, and the Earth's is 9.81 m/s². Write each "
            "value with its unit: g, mm/s2, ft/s2, or m/s2 if that is meant."
        )
    return vector


def mass(value: Value, mechanism: Mechanism, option: str) -> float:
    """What an arm carries, in kg."""
    own = sum(link.inertia.mass for link in mechanism.links.values() if link.inertia)
    return float(bounded([value], "kg", plausible.heaviest_load(own), option)[0])


def payload(given: PayloadLike, mechanism: Mechanism) -> PayloadLike:
    """A payload's mass, centre and inertia."""
    weight, centre, inertia = payload_parts(given)
    kilograms = mass(weight.item(), mechanism, "payload")
    largest = kilograms * plausible.LONGEST_TOOL**2 if kilograms > 0 else np.inf
    return (
        kilograms,
        bounded(centre, "m", plausible.LONGEST_TOOL, "payload"),
        bounded(inertia.ravel(), "kgm2", largest, "payload").reshape(inertia.shape),
    )


def locks(given: Mapping[str, Value], mechanism: Mechanism) -> dict[str, float]:
    """The value at which each joint is held."""
    return {name: _of_joint(mechanism, name, [value], "lock")[0] for name, value in given.items()}


def limits(given: Mapping[str, Any], mechanism: Mechanism) -> dict[str, tuple[float, float]]:
    """Each joint's lower and upper limit."""
    found = {}
    for name, ends in given.items():
        if np.shape(ends) != (2,):
            raise LinkfitError(f"`limit=` takes a lower and an upper value for {name}.", joint=name)
        lower, upper = _of_joint(mechanism, name, ends, "limit")
        found[name] = lower, upper
    return found


def _of_joint(mechanism: Mechanism, name: str, values: Any, option: str) -> list[float]:
    joint = mechanism.joints.get(name)
    if joint is None or joint.kind == "fixed":
        return _numbers(values, option)  # The chain says what is wrong with the name.
    unit = "m" if joint.kind == "prismatic" else "rad"
    si, bare = in_si(values, [unit] * len(values), option)
    bare[np.isinf(bare)] = 0.0
    if option == "lock":
        slides, lower, upper = map(np.atleast_1d, (unit == "m", joint.lower, joint.upper))
        alone = _OneJoint([name], slides, lower, upper)
        odd = plausible.odd_postures(alone, bare[:, None]).any().item()
    elif unit == "rad":
        odd = plausible.are_round_degrees(bare) or np.abs(bare).max() > plausible.LARGEST_LIMIT
    else:
        odd = False  # The chain refuses limits that are far beyond the slide's own.
    if odd:
        raise question(option, max(bare, key=abs), unit, name)
    return si.tolist()


def _array(values: Any, option: str, labels: Sequence[str] = ()) -> np.ndarray:
    """An array of floats, or else of objects if some of the `values` are text."""
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)
    return as_floats(f"`{option}=`", values, labels)


def _numbers(values: Any, option: str) -> list[float]:
    return [number_and_unit(value, option)[0] for value in values]


def number_and_unit(value: Any, option: str) -> tuple[float, str]:
    """The number and its unit, or ''."""
    try:
        return float(value), ""
    except (TypeError, ValueError):
        if isinstance(value, str) and (match := _WITH_UNIT.fullmatch(value.strip())):
            return float(match[1]), match[2]
    raise LinkfitError(f"`{option}=` takes numbers, each perhaps with a unit, not {value!r}.")


def _parsed(value: Any, wanted: str, option: str) -> tuple[float, float | None]:
    """The number, and the size of its unit if it states one."""
    number, unit = number_and_unit(value, option)
    if not unit:
        return number, None
    if wanted in _MASS_UNITS:
        size = _MASS_UNITS[wanted].get(re.sub(r"[ ·*^.]", "", units.symbol(unit)))
    else:
        size = units.factor(unit, wanted)
    if size is None:
        raise LinkfitError(f"`{option}=`: {value!r} is in no unit that converts to {wanted}.")
    return number, size
