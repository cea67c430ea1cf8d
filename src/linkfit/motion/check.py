"""Proving that a trajectory touches nothing and keeps its limits, or finding where it does not."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from linkfit.collision.scene import FACES, Scene
from linkfit.errors import some, warn
from linkfit.motion.constraints import TO_FULL_ACCELERATION, TO_FULL_SPEED, Constraints
from linkfit.motion.constraints.constraint import JointState
from linkfit.motion.constraints.position import HAIR
from linkfit.motion.constraints.rates import NOWHERE
from linkfit.motion.differences import (
    ON_POLYNOMIAL,
    ORDERS,
    Differences,
    LeastSizes,
    holding_all_the_way,
)
from linkfit.motion.limits import ABOVE_THE_PLANE, UNITS, Limits
from linkfit.motion.passage import Passage, first_departure
from linkfit.motion.trajectory import LeastClearance
from linkfit.motion.written import Rows
from linkfit.robot.robot import Robot
from linkfit.robot.shapes import shape_notes, swept_links

_TOLERANCE = 2e-4  # Of a rating. Planners keep theirs to about half of this.
_PAST_LIMIT = 1e-5  # rad or m. A cubic through rows that rest on a limit may bulge so far.
_FLICKERS = 30  # A planned motion does not cross one limit so often.
_PAST_WALL = 6e-4  # m. A plan that starts on a wall may go nearly so far beyond it.


@dataclass(frozen=True)
class Fault:
    """A contact `between` two names, or a limit that a `joint` breaks. `message` has it in words.

    `kind` is contact, margin, wall, position, velocity, acceleration, jerk, effort,
    false_velocity or false_acceleration. It comes at `time` in seconds, if there are times, in
    `row` (from 0) or on the way from there to the next. `value` is what the joint reaches at least,
    and `limit` its limit.
    """

    kind: str
    message: str
    row: int
    time: float | None
    between: tuple[str, str] | None = None
    joint: str | None = None
    value: float | None = None
    limit: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """`faults` has the first fault of each kind, the earliest first. It is true if there is none.

    The `motion` between rows was taken as "straight", "cubic" or "quintic". `peaks`, `bounds` and
    `sources` are as in a `Trajectory`, for what could be judged. `clearance` is None after a
    contact, or if collisions were not checked. `unchecked` has a sentence for each thing that was
    not judged.
    """

    faults: tuple[Fault, ...]
    motion: Literal["straight", "cubic", "quintic"]
    rows: int
    duration: float | None
    joint_names: list[str]
    peaks: dict[str, np.ndarray]
    bounds: dict[str, np.ndarray]
    sources: dict[str, list[str]]
    collisions_checked: bool
    clearance: LeastClearance | None
    unchecked: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.faults

    @property
    def fault(self) -> Fault | None:
        """The earliest."""
        return self.faults[0] if self.faults else None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"Check({self.faults[0].message if self.faults else 'no fault'})"


def judge_rows(
    robot: Robot, rows: Rows, limits: Limits, scene: Scene | None, margin: float, collisions: bool
) -> Check:
    """With no `collisions`, a floor or a box holds only the joints' origins and the tool."""
    constraints = Constraints(robot, limits, defaults=False)
    judge = _Judge(robot, rows, constraints)
    judge.rate_column("velocity", "velocities", "positions")
    judge.rate_column("acceleration", "accelerations", "velocities")
    judge.positions()
    judge.ratings()
    clearance = None
    if collisions:
        clearance = judge.contacts(scene, margin)
        judge.unchecked += shape_notes(robot.mechanism, robot.setup, scene)
    else:
        judge.skeleton_walls()
    judge.tell_defaults()
    time = rows.time
    return Check(
        faults=tuple(fault for _, fault in sorted(judge.faults, key=lambda found: found[0])),
        motion=judge.rows.motion,
        rows=len(rows),
        duration=None if time is None else float(np.ptp(time.values)),
        joint_names=robot.joint_names,
        peaks=judge.peaks,
        bounds=constraints.bounds,
        sources=constraints.sources,
        collisions_checked=collisions,
        clearance=clearance,
        unchecked=tuple(judge.unchecked),
    )


@dataclass(eq=False)
class _Judge:
    """A place is a row's index, and the share of the way from there to the next."""

    robot: Robot
    rows: Rows
    constraints: Constraints
    #: Each with its place.
    faults: list[tuple[float, Fault]] = field(default_factory=list)
    peaks: dict[str, np.ndarray] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)
    #: The place at which a joint leaves its range. Covers prove nothing beyond it.
    end: float = np.inf

    def _where(self, place: float) -> str:
        lines, time = self.rows.lines, self.rows.time_at(place)
        noun, numbers = ("row", range(1, len(self.rows) + 1)) if lines is None else ("line", lines)
        row, phase = int(place), place % 1
        if time is not None:
            return f"At {time:.3f} s ({noun} {numbers[round(place)]})"
        if not phase:
            return f"In {noun} {numbers[row]}"
        return f"{phase:.0%} of the way from {noun} {numbers[row]} to {noun} {numbers[row + 1]}"

    def _fault(self, kind: str, place: float, words: str) -> Fault:
        return Fault(kind, f"{self._where(place)}, {words}", int(place), self.rows.time_at(place))

    def _broken(
        self, kind: str, place: float, k: int, value: float, limit: float, how: str
    ) -> None:
        joint, unit = self.robot.joint_names[k], UNITS[kind][int(self.robot.prismatic[k])]
        words = (
            f"{joint} breaks its {kind} limit of {limit:.6g} {unit}, from "
            f"{self.constraints.sources[kind][k]}: it reaches {value:.6g} {unit}{how}."
        )
        fault = self._fault(kind, place, words)
        self.faults.append((place, replace(fault, joint=joint, value=value, limit=float(limit))))

    def rate_column(self, name: str, plural: str, signal: str) -> None:
        """A false one is a fault, and is then left out."""
        found = self.rows.time and Differences(self.rows, self.rows.time).false_rate(name)
        if found:
            row, k, said, true = found
            joint, unit = self.robot.joint_names[k], UNITS[name][int(self.robot.prismatic[k])]
            words = (
                f"the {name} of {joint} is given as {said:.4g} {unit}, but its {signal} change "
                f"by {true:.4g} {unit}. Correct the {plural} or their unit, or leave them out."
            )
            fault = self._fault(f"false_{name}", row, words)
            self.faults.append((row, replace(fault, joint=joint)))
            self.rows = replace(self.rows, acceleration=None)
            if name == "velocity":
                self.rows = replace(self.rows, velocity=None)

    def positions(self) -> None:
        bounds, position = self.constraints.bounds["position"], self.rows.position
        # An arm that rests on a limit may read a little past it, and must start from there.
        start = position.values[0].clip(bounds[0] - HAIR, bounds[1] + HAIR)
        room = position.error.max(axis=0) + _PAST_LIMIT
        lower, upper = np.minimum(bounds[0], start) - room, np.maximum(bounds[1], start) + room
        if left := first_departure(self.rows, lower, upper):
            self.end, limit = left.place, bounds[int(left.upper), left.joint]
            self._broken("position", left.place, left.joint, left.value, limit, "")
            return
        soft, q = self.constraints.soft, position.values
        if (past := ((q < soft[0] - HAIR) | (q > soft[1] + HAIR)).any(axis=0)).any():
            warn(f"The motion passes the soft limits of {self._named(past)}.")

    def _named(self, joints: np.ndarray) -> str:
        return some(np.array(self.robot.joint_names)[joints])

    def ratings(self) -> None:
        time = self.rows.time
        differences = Differences(self.rows, time) if time and len(self.rows) > 1 else None
        if differences:
            for name in ORDERS:
                self._rating(name, differences.evidence(name))
        else:
            self.unchecked.append(
                "There are no times, so speeds, accelerations and jerks are not checked. "
                "Add a time column, or give `rate=`."
            )
        if not self.robot.has_inertias:
            self.unchecked.append("The arm has no inertias, so its efforts are not checked.")
        elif differences:
            self._rating("effort", differences.efforts(self.robot))
        else:
            self._rating("effort", holding_all_the_way(self.robot, self.rows))

    def _rating(self, name: str, evidence: Iterable[LeastSizes]) -> None:
        bound, breaks = self.constraints.bounds[name], []
        excused = np.zeros_like(bound)  # Shares of the limit, with no allowance.
        for found in evidence:
            sizes, allowed = found.sizes, bound * (1 + max(found.slack, _TOLERANCE))
            written = found.written.max(axis=0)
            excused = np.maximum(excused, np.where(written > allowed, written / bound, 0.0))
            self.peaks[name] = np.maximum(self.peaks.get(name, 0.0), sizes.max(axis=0))
            over = sizes > allowed
            if over.any():
                row = int(over.any(axis=1).argmax())
                k = int((sizes[row] / bound).argmax())
                last = row + int(np.append(over[row:, k], False).argmin())
                value = float(sizes[row:last, k].max())
                how = f" {found.basis}{self._hint(name, found.basis, over[:, k])}"
                breaks.append((float(found.places[row]), k, value, how))
        if breaks:
            place, k, value, how = min(breaks, key=lambda found: found[0])
            self._broken(name, place, k, value, bound[k], how)
        elif excused.any():
            self.unchecked.append(
                f"Followed exactly, the rows take the {name} of {self._named(excused > 0)} to "
                f"{excused.max():.5g} times its limit. Rounding, wide spacing or estimated "
                "velocities may explain that, so it is no fault. To settle it, write more digits, "
                "more rows or exact velocities."
            )

    def _hint(self, name: str, basis: str, over: np.ndarray) -> str:
        """The likely cause, if a limit is broken by how the rows were written. No full stop."""
        if basis == ON_POLYNOMIAL.format("cubic") and name != "effort":
            return (
                ". If the planner's own motion does not, write its accelerations too, or more rows"
            )
        if basis == ON_POLYNOMIAL.format("quintic"):
            return ". If the planner's own motion does not, write more rows"
        if name != "velocity" and np.count_nonzero(over[1:] > over[:-1]) >= _FLICKERS:
            return (
                ". It does so again and again for an instant, as if the values had noise, or had "
                "been rounded before they were converted"
            )
        return ""

    def tell_defaults(self) -> None:
        """Nobody said that the machine has the limits that plans assume, so they fault nothing."""
        usual = self.constraints.bounds["velocity"]
        for name, seconds in (("acceleration", TO_FULL_SPEED), ("jerk", TO_FULL_ACCELERATION)):
            unstated = np.array(self.constraints.sources[name]) == NOWHERE
            usual = np.where(unstated, usual / seconds, self.constraints.bounds[name])
            shares = np.where(unstated, self.peaks.get(name, 0.0) / usual, 0.0)
            if shares.max() > 1 + _TOLERANCE:
                warn(
                    f"The {name} of {self._named(shares > 1 + _TOLERANCE)} is up to "
                    f"{shares.max():.3g} times linkfit's default limit. That is only a default, so "
                    f"it is no fault. State the machine's own with `{name}=` in `Limits`."
                )

    def contacts(self, scene: Scene | None, margin: float) -> LeastClearance | None:
        from linkfit.collision.space import free_space

        passage, box = Passage(self.rows, self.end), self.constraints.bounds["box"]
        walled = checker = self.robot.checker(scene)
        if np.isfinite(box).any():
            walled = self.robot.checkers.walls(scene).around(_widened(box))
        elif self.constraints.limits.floor is None:
            self._tell_mounting_plane(passage, scene)
        if contact := passage.first_contact(free_space(walled)):
            if contact[1][1] in FACES:
                self._between("wall", *contact, "goes beyond")
            else:
                self._between("contact", *contact, "touches")
        if margin:
            space = free_space(checker, margin, self.rows.position.values[[0, -1]])
            if (near := passage.first_contact(space)) and near != contact:
                self._between("margin", *near, f"comes within the margin of {1e3 * margin:g} mm of")
        return None if contact or self.end < np.inf else passage.least_clearance(checker)

    def _between(self, kind: str, place: float, names: tuple[str, str], verb: str) -> None:
        words = f"{names[0]} {verb} {names[1]}."
        swept = swept_links(self.robot.mechanism, self.robot.setup)
        if joints := [joint for name in names for joint in swept.get(name, ())]:
            words += f" That is with {some(joints)} anywhere in its travel, unless held by `lock=`."
        self.faults.append((place, replace(self._fault(kind, place, words), between=names)))

    def _tell_mounting_plane(self, passage: Passage, scene: Scene | None) -> None:
        walls = self.robot.checkers.walls(scene)
        above = walls.around(_widened(np.array(ABOVE_THE_PLANE)), walls.sunk)
        for places, q in passage.postures():
            touching = np.flatnonzero(above.collides(q) & ~self.robot.collides(q, scene))
            if len(touching):
                part = above.clearance(q[touching[0]]).between[0]
                warn(
                    f"{self._where(places[touching[0]])}, {part} is below the mounting plane. "
                    "Keeping above it is only linkfit's default, so that is no fault. If a table "
                    "is there, give `floor=0` in `Limits`."
                )
                return

    def skeleton_walls(self) -> None:
        (walls,) = (own for own in self.constraints.each if own.name == "box")
        if np.isinf(walls.bound).all():
            return
        for places, q in Passage(self.rows).postures():
            outside = np.flatnonzero(walls.distance_outside(q) > _PAST_WALL)
            if len(outside):
                shares = walls.usage(JointState(q[outside[:1]]))
                limit, _ = max(shares, key=lambda found: found[1][0])
                place = float(places[outside[0]])
                fault = self._fault("wall", place, f"the arm goes beyond the {limit.text}.")
                self.faults.append((place, replace(fault, joint=limit.joint)))
                return


def _widened(box: np.ndarray) -> tuple[float, ...]:
    return tuple(box + np.repeat([-_PAST_WALL, _PAST_WALL], 3))
