"""The joint paths that keep the tool on a path and are allowed, the best first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.path import answers_near, usual_anchor
from linkfit.motion.cubics import Cubics
from linkfit.motion.following.allowed import check_allowed, nearest_turns
from linkfit.motion.following.coordinates import ToolCoordinates
from linkfit.motion.following.given import GivenPath
from linkfit.motion.following.rooms import Rooms
from linkfit.motion.following.self_motion import SINGULAR, searched
from linkfit.motion.following.tool_path import ToolPath
from linkfit.motion.following.tracing import (
    CannotFollow,
    limited_solver,
    refined,
    traced,
    unlimited_solver,
)
from linkfit.motion.room import Room

_TRACING = 0.05  # Of the tolerance: what the curve leaves for the joints' own spline.
_SAFER = 1.5  # A path that keeps this much further from a singularity is taken, even if slower.
_SHORT_OF = 1e-3  # Of the parameter: how far before a singularity a path can still be traced.
_SAME_START = 1e-3  # Radians or metres.
#: Seconds that a radian between a start and the usual posture counts for. Branches that mirror each
#: other take the same time, and this picks the one that the arm likelier stands in.
_STRANGENESS = 0.02


@dataclass(frozen=True, eq=False)
class Branches:
    """`faults` gathers why each path that was tried is not allowed."""

    rooms: Rooms
    given: GivenPath
    space: ToolCoordinates
    faults: list[CannotFollow]

    @cached_property
    def _tool(self) -> ToolPath:
        return ToolPath(self.space.task, self.given.course.breaks, self.given.at)

    @cached_property
    def _limited(self) -> BatchDriver:
        return limited_solver(self.rooms.constraints.robot, self.space.task, self.space.tolerance)

    @cached_property
    def _solver(self) -> BatchDriver:
        return unlimited_solver(self.rooms.constraints.robot, self.space.task, self.space.tolerance)

    def starts(self, near: np.ndarray | None) -> np.ndarray:
        """(count, joints): the postures at the path's start, of which the first is nearest."""
        anchor = usual_anchor(self._limited.engine.problem) if near is None else near
        q = answers_near(self._limited, self.given.at(np.zeros(1)), anchor)
        same = np.abs(q[:, None] - q).max(axis=2) < _SAME_START
        return q[~np.tril(same, -1).any(axis=1)]

    def allowed(self, starts: np.ndarray, turned: bool) -> Iterator[tuple[Cubics, Room]]:
        """The paths from `starts`. If they may be `turned`, each takes whole turns that suit it.

        Spare joints keep near their start, so that laps repeat. Only if that is not allowed, nears
        a singularity or is passed over, is a better use of them searched for.
        """
        paths, lost = [], []
        for start in starts:
            try:
                paths.append(self._traced(self._tool, start, turned))
            except CannotFollow as fault:
                lost.append((start, fault))
        plain = self._checked(sorted(paths, key=self._seconds))
        best = next(plain, None)
        if best and not (self._solver.engine.pull and self._weakest(best[0]) < SINGULAR):
            yield best
            best = None
        found = None
        if self._solver.engine.problem.redundant:
            found = next(self._checked(self._searched(starts)), None)
        both = list(filter(None, [found, best]))
        if not (best and found and self._weakest(found[0]) > _SAFER * self._weakest(best[0])):
            both.sort(key=lambda own: self._seconds(own[0]))
        yield from both
        yield from plain
        self.faults.extend(self._first_fault(start, turned, fault) for start, fault in lost)

    def _traced(self, tool: ToolPath, start: np.ndarray, turned: bool) -> Cubics:
        robot, soft = self.rooms.constraints.robot, self.rooms.constraints.soft
        path = traced(robot, tool, start, self.space.tolerance, soft)
        return self._within_turns(path) if turned else path

    def _first_fault(self, start: np.ndarray, turned: bool, lost: CannotFollow) -> CannotFollow:
        """Of a path that cannot be traced to its end. Something else may stop it sooner."""
        end, breaks = lost.place - _SHORT_OF, self._tool.breaks
        try:
            if end > _SHORT_OF:
                part = replace(self._tool, breaks=np.r_[breaks[breaks < end - _SHORT_OF], end])
                path = self._traced(part, start, turned)
                check_allowed(self.rooms.around(path), path)
        except CannotFollow as fault:
            return fault
        return lost

    def _searched(self, starts: np.ndarray) -> Iterator[Cubics]:
        for places, q in searched(self.rooms.widest, self._solver, self._tool, starts):
            try:
                yield refined(self._solver, self._tool, places, q)
            except CannotFollow as fault:
                self.faults.append(fault)

    def _checked(self, paths: Iterable[Cubics]) -> Iterator[tuple[Cubics, Room]]:
        for path in paths:
            try:
                self._check_rows(path)
                room = self.rooms.around(path)
                check_allowed(room, path)
                yield path, room
            except CannotFollow as fault:
                self.faults.append(fault)

    def _check_rows(self, path: Cubics) -> None:
        """The curve misses the rows a little, and an arm with too few joints misses the curve."""
        course, places = self.given.course, self.given.course.places
        errors = self._solver.engine.errors(path.at(places)[0], self.given.rows)
        missed = (errors / self.space.tolerance).max(axis=1) > course.farthest + _TRACING
        if missed.any():
            metres, radians = errors.max(axis=0)
            raise CannotFollow(
                places[missed.argmax()],
                f"the joints cannot meet the rows, and miss them by up to {metres:.2g} m and "
                f"{radians:.2g} rad (see `position_tolerance=` and `rotation_tolerance=`)",
            )

    def _within_turns(self, path: Cubics) -> Cubics:
        """On the nearest whole turns that keep it within the limits, if any do."""
        least, greatest = path.extremes()
        extremes = np.array([least.min(axis=0), greatest.max(axis=0)])
        shift = nearest_turns(extremes, self.rooms.constraints.soft, self.rooms.constraints.robot)
        return replace(path, spans=path.spans + np.outer([1, 0, 0, 0], shift))

    def _seconds(self, path: Cubics) -> float:
        """What it would take if only the speed limits held it back."""
        steps = np.abs(path.spans[:, 1:].sum(axis=1)) / self.rooms.constraints.bounds["velocity"]
        problem = self._limited.engine.problem
        away = (path.spans[0, 0] - usual_anchor(problem)) / problem.arm.units
        return float(steps.max(axis=1).sum() + _STRANGENESS * np.linalg.norm(away))

    def _weakest(self, path: Cubics) -> float:
        """The least singular value along it."""
        margins = self._solver.engine.problem.margins
        return float(margins(q=path.at(path.times)[0])["singularity"].min())
