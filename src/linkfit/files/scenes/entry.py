"""One obstacle's entry in a scene: its numbers in SI units, and its pose.

The arithmetic is plain Python, in which a scene of twenty boxes loads faster than in NumPy.
"""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import options, units
from linkfit.files.settings import InRadians, line_of
from linkfit.robot import frames, plausible
from linkfit.robot.plausible import SI_UNIT, SUSPECTED_UNIT, SUSPECTED_WORD, Dimension
from linkfit.storage import PathLike

#: The keys that give an orientation, each with the names of its numbers.
ORIENTATIONS = {
    "quaternion_xyzw": ("x", "y", "z", "w"),
    "quaternion_wxyz": ("w", "x", "y", "z"),
    "rpy": ("roll", "pitch", "yaw"),
}
XYZ = ("x", "y", "z")
_UNIT_NORM = 0.02  # A quaternion that is typed as 0.7, 0.7 is within this of length one.
_FARTHEST = 1e6  # m. Far beyond any scene, and far from overflow in single precision.


@dataclass(frozen=True, eq=False)
class Entry:
    """The `fields` of the obstacle `name`. `unit_sizes` are those that the whole scene states."""

    name: str
    fields: Mapping[str, Any]
    file: PathLike | None
    unit_sizes: Mapping[Dimension, float]

    def error(self, message: str) -> LinkfitError:
        subject = f"{'obstacle' if self.file else 'Obstacle'} {self.name!r}"
        return LinkfitError(f"{subject}: {message}", file=self.file, line=line_of(self.fields))

    def question(self, what: str, dimension: Dimension) -> LinkfitError:
        """The error for bare numbers that do not seem to be in SI units."""
        key, other = f"{dimension}_unit", SUSPECTED_UNIT[dimension]
        return self.error(
            f"{what} looks like {SUSPECTED_WORD[dimension]}. Say so beside the scene's obstacles, "
            f"with {key}: {other}, or write {key}: {SI_UNIT[dimension]} if that is meant."
        )

    def values(self, key: str, labels: tuple[str, ...]) -> list[Any]:
        """What `key` holds for each of `labels`; or its one value, if there are none."""
        given = self.fields[key]
        if isinstance(given, np.ndarray):
            given = given.tolist()
        if not labels:
            return [given]
        if isinstance(given, list | tuple) and len(given) == len(labels):
            return list(given)
        if isinstance(given, Mapping) and set(given) == set(labels):
            return [given[label] for label in labels]
        raise self.error(f"{key} takes [{', '.join(labels)}], not {reprlib.repr(given)}.")

    def number(self, key: str, value: Any) -> tuple[float, str]:
        """One of the `values` of `key` as a number, and its unit or ''."""
        number, unit = value, ""
        if type(value) is not float:
            try:
                number, unit = options.number_and_unit(value, key)
            except (LinkfitError, OverflowError):
                number = np.nan
        if not abs(number) < _FARTHEST or isinstance(value, bool):
            wanted = "smaller numbers" if _FARTHEST <= abs(number) < np.inf else "finite numbers"
            raise self.error(f"{key} takes {wanted}, not {reprlib.repr(value)}.")
        return number, "rad" if isinstance(value, InRadians) else unit

    def in_si(
        self, key: str, dimension: Dimension, labels: tuple[str, ...] = ()
    ) -> tuple[list[float], bool]:
        """The numbers of `key` in metres or radians, and whether nothing states their unit."""
        pairs = [self.number(key, value) for value in self.values(key, labels)]
        size = self.unit_sizes.get(dimension)
        if not any(unit for _, unit in pairs):
            return [number * (size or 1.0) for number, _ in pairs], size is None
        numbers = []
        for number, unit in pairs:
            if not unit and number and size is None:
                raise self.error(f"in {key}, {number:g} has no unit and others do. Give it one.")
            factor = units.factor(unit, SI_UNIT[dimension]) if unit else size or 1.0
            if factor is None:
                raise self.error(f"in {key}, {unit!r} is no unit of {dimension}.")
            numbers.append(number * factor)
        return numbers, False

    def pose(self, attached: bool) -> np.ndarray:
        """(4, 4), in the frame of the base or of the tool."""
        position = [0.0, 0.0, 0.0]
        if "position" in self.fields:
            position, bare = self.in_si("position", "length", XYZ)
            if bare and plausible.is_odd_place(hypot(*position), attached):
                raise self.question(f"its position {position}", "length")
        given = [key for key in ORIENTATIONS if key in self.fields]
        if len(given) > 1:
            raise self.error(f"{' and '.join(given)} both give its orientation. Keep one.")
        if not given:
            return frames.pose(np.eye(3), position)
        if given == ["rpy"]:
            return frames.pose_from_xyz_rpy(position, self._angles())
        return frames.pose(frames.rotation_from_quaternion(*self._quaternion(given[0])), position)

    def _angles(self) -> list[float]:
        angles, bare = self.in_si("rpy", "angle", ORIENTATIONS["rpy"])
        row = np.array([angles])
        if bare and plausible.odd_orientation(row):
            raise self.question(f"its rpy {angles}", "angle")
        if bare and self.unit_sizes.get("length", 1) != 1 and not plausible.shows_radians(row):
            raise self.question(f"beside lengths that are not in m, its rpy {angles}", "angle")
        return angles

    def _quaternion(self, key: str) -> list[float]:
        """x, y, z, w."""
        labels = ORIENTATIONS[key]
        pairs = [self.number(key, value) for value in self.values(key, labels)]
        parts = {label: number for label, (number, _) in zip(labels, pairs, strict=True)}
        norm = hypot(*parts.values())
        if any(unit for _, unit in pairs) or abs(norm - 1) > _UNIT_NORM:
            raise self.error(f"{key} takes four plain numbers of length 1, not {norm:.3g}.")
        return [parts[label] for label in "xyzw"]
