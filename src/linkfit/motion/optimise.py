"""Solving a motion's program until it is proved clear, and every limit holds between its nodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.checker import Checker
from linkfit.collision.scene import FACES, FLOOR
from linkfit.motion.clearance import SLACK, KeepClear
from linkfit.motion.layout import MotionLayout
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion
from linkfit.motion.program import NodeGroup, Optimum, Program
from linkfit.motion.soft_limits import tell_stops_beyond
from linkfit.motion.splines import Curve
from linkfit.motion.trajectory import Trajectory, row_times, trajectory_of
from linkfit.motion.usage import Peaks, impossible

_CHECKS = 40  # In each piece of a spline, beside the output's own rows.
_ROUNDS = 8  # Of adding nodes. Each is a whole solve, so this bounds the wait for a failure.

_STEPS, _MISSES = 16, 4  # Of keeping clear, for one start; and those in a row that may touch.
_UNSEEN = SLACK / 2  # Metres. Nodes that lack less than this have not seen a contact.
_WORTH_A_STEP, _WORTH_A_START = 5e-3, 0.05  # Shares of the cost. For less, the search ends.
_IN_SIGHT = 0.25  # Metres of room. A pair with more is not looked at.
# Shares of the cost, or of this if it is less: for using all the slack all the time, and for a mean
# square step of 1 rad². The final damping only mends what has been found.
_LEAST_SCALE, _STIFFNESS, _DAMPING, _FINAL_DAMPING = 0.5, 10.0, 0.05, 3.0
_FACTOR = 4.0  # By which the stiffness and the damping change.
_SHALLOW = 0.015  # Metres. Any deeper, and the nearest way out of a part may be its far side.
_RETREATS = 8
_DENSEST = 4  # Times as many nodes as at first.


def survey(
    layout: MotionLayout, curve: Curve, time: ArrayLike = ()
) -> tuple[Peaks, list[np.ndarray]]:
    """Each limit's peak share, at `time` and on a fine grid; and each leg's phases of breaches."""
    peaks: Peaks = {}
    breaches = []
    for leg, own in enumerate(curve.locate(np.asarray(time))):
        phases, found = np.union1d(curve.basis.phases(_CHECKS), own), []
        states = layout.states(curve, leg, phases)
        for constraint in layout.constraints.each:
            for limit, share in constraint.usage(states):
                share = np.nan_to_num(share, nan=np.inf)
                peaks[limit] = max(peaks.get(limit, 0.0), float(share.max()))
                padded = np.r_[0, share, 0]
                highest = (share >= padded[:-2]) & (share > padded[2:])
                found += phases[highest & (share > 1)].tolist()
        breaches.append(np.unique(found))
    return peaks, breaches


def optimise(
    layout: MotionLayout,
    extra: Sequence[NodeGroup],
    starts: Sequence[np.ndarray],
    rate: float,
    clearance: KeepClear | None = None,
    whole_rows: bool = False,
) -> np.ndarray:
    """The best variables from several starts, proved clear and with every limit verified.

    Each start is first solved as if nothing could be hit, which often is the answer. The starts
    should be clear, since they are the way back from an answer that is not. With `whole_rows`, each
    leg's duration is rounded up to end on a row.
    """
    search = _Search(layout, extra, clearance)
    unhindered = [(search.solve(start), start) for start in starts]
    found: list[Optimum] = []
    errors: list[ImpossibleMotion] = []
    settled = -np.inf
    for end, start in sorted(unhindered, key=lambda pair: pair[0].cost):
        # Keeping clear can only add to the cost.
        if any(end.cost > (1 - _WORTH_A_START) * other.cost for other in found):
            break
        if end.cost < settled * (1 + _WORTH_A_STEP):  # It is the same motion again.
            continue
        try:
            found.append(search.kept_clear(start, end))
            settled = end.cost
        except ImpossibleMotion as error:
            errors.append(error)
    for best in sorted(found, key=lambda solution: solution.cost):
        try:
            return search.verified(best, rate, whole_rows)
        except ImpossibleMotion as error:
            errors.insert(0, error)
    raise errors[0]


class _Search:
    """A motion's program, and the nodes that have been added to it."""

    def __init__(
        self, layout: MotionLayout, extra: Sequence[NodeGroup], clearance: KeepClear | None
    ) -> None:
        self._layout, self._extra, self._clearance = layout, extra, clearance
        self._lower, self._upper = layout.variable_bounds()
        self._watched = [np.empty(0)] * layout.legs
        self._density = 0  # Until something is hit, there is no penalty.
        self._build()

    def _build(self) -> None:
        self._gaps = []
        if self._clearance and self._density:
            self._gaps = self._clearance.gaps(self._density)
        groups = [*self._layout.groups(self._watched), *self._extra]
        groups += [gaps.penalty() for gaps in self._gaps]
        self._program = Program(groups, self._layout.variables)

    def solve(
        self, x: np.ndarray, parameters: np.ndarray | float = 0.0, like: Optimum | None = None
    ) -> Optimum:
        """From `x`. With no parameters, nothing is kept clear."""
        return self._program.solve(x, self._lower, self._upper, parameters, like)

    def _step(
        self, x: np.ndarray, damping: float, stiffness: float, like: Optimum
    ) -> tuple[Optimum, float]:
        """A solve with the distances linearised at `x`, and the least room that those foresaw."""
        linear = [gaps.linearised(x, _IN_SIGHT) for gaps in self._gaps]
        scale = max(like.cost, _LEAST_SCALE)
        parameters = [own.parameters(scale * damping, scale * stiffness) for own in linear]
        end = self.solve(x, np.concatenate([[], *parameters]), like)
        return end, min((own.least_room(end.x) for own in linear), default=0.0)

    def _contact(self, x: np.ndarray) -> str | None:
        return self._clearance.contact(x) if self._clearance else None

    def kept_clear(
        self, start: np.ndarray, end: Optimum, damping: float = _DAMPING, improve: bool = True
    ) -> Optimum:
        """`end` if it is clear. Otherwise the best that is, in damped steps from `start`.

        Unless it is to `improve`, it stops at the first that is clear.
        """
        if end.cost == np.inf:
            raise impossible(
                survey(self._layout, self._layout.unpack(end.x))[0],
                "No motion was found that keeps {limits}. Relax {option}, or try another `seed=`.",
            )
        contact = self._contact(end.x)
        if contact is None:
            return end
        if not self._density:
            self._density = 1
            self._build()
        x, best, stiffness, misses = self._retreat(start, end.x), None, _STIFFNESS, 0
        for _ in range(_STEPS):
            trial, foreseen = self._step(x, damping, stiffness, end)
            if trial.cost == np.inf:
                break
            end, touch = trial, self._contact(trial.x)
            if touch is None:
                gain = best.cost - end.cost if best else np.inf
                if gain > 0:
                    best = end
                if gain < _WORTH_A_STEP * end.cost or not improve:
                    break
                x, damping, misses = end.x, damping / _FACTOR, 0
                continue
            contact, misses = touch, misses + 1
            if misses == (_MISSES if best else 2 * _MISSES):
                break
            if misses == _MISSES:  # It is caught on something, so it creeps from the start instead.
                x, damping = start, _FINAL_DAMPING
                continue
            room = self._least_room(end.x)
            if foreseen < -_UNSEEN:  # The penalty gave way.
                stiffness *= _FACTOR
            if room < foreseen - _UNSEEN or foreseen >= -_UNSEEN:  # The step was too long.
                damping *= _FACTOR
            if room > -_UNSEEN and self._density < _DENSEST:  # It touches between the nodes.
                self._density *= 2
                self._build()
            x = self._retreat(x, end.x)
        if best is None:
            raise ImpossibleMotion(
                f"No motion was found that keeps the limits and avoids a contact of {contact}. "
                "Try another `seed=` or a smaller `margin=`, or leave it more room."
                + (ABOUT_THE_FLOOR if FACES[FLOOR] in str(contact) else "")
            )
        return best

    def _least_room(self, x: np.ndarray) -> float:
        return min(gaps.least_room(x) for gaps in self._gaps)

    def _retreat(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The last point on the way at which the distances still show the way out."""
        deepest = min(self._least_room(start), -SLACK - _SHALLOW)
        last = start
        for share in np.linspace(0, 1, _RETREATS + 1)[1:]:
            x = start + share * (end - start)
            if self._least_room(x) < deepest:
                break
            last = x
        return last

    def verified(self, solution: Optimum, rate: float, whole_rows: bool) -> np.ndarray:
        """Wherever a limit is broken a node is added, and the program is solved again."""
        layout = self._layout
        self._lower, self._upper = layout.variable_bounds()
        for _ in range(_ROUNDS + 1):
            x = solution.x.copy()
            curve = layout.unpack(x)
            peaks, breaches = survey(layout, curve, row_times(curve.durations.sum(), rate))
            if any(len(phases) for phases in breaches):
                pairs = zip(self._watched, breaches, strict=True)
                self._watched = [np.union1d(*pair) for pair in pairs]
                self._build()
            elif whole_rows:
                whole_rows = False
                x[layout.durations] = np.ceil(curve.durations * rate) / rate
                self._lower[layout.durations] = self._upper[layout.durations] = x[layout.durations]
            else:
                return x
            end, _ = self._step(x, _FINAL_DAMPING, _STIFFNESS, solution)
            if end.cost == np.inf:  # A warm start may fail where a cold one does not.
                end = self.solve(x)
            solution = self.kept_clear(x, end, _FINAL_DAMPING, improve=False)
        raise impossible(peaks)


def sampled(layout: MotionLayout, curve: Curve, rate: float, checker: Checker | None) -> Trajectory:
    """The rows to write. It raises if they, or the motion between them, break a limit."""
    time = row_times(curve.durations.sum(), rate)
    peaks, _ = survey(layout, curve, time)
    if max(peaks.values()) > 1:
        raise impossible(peaks)
    robot = layout.robots[0]
    tell_stops_beyond(robot, layout.stops[:1] if layout.roams else layout.stops)
    released = None
    if layout.robots[-1] is not robot and robot.has_inertias:
        released = curve.durations[0], layout.robots[-1]
    goal = curve.points[-1][-1]
    return trajectory_of(
        curve.cubics(),
        robot,
        layout.constraints,
        rate,
        checker=checker,
        released=released,
        goal=goal,
        arrivals=None if layout.roams else np.r_[0, np.cumsum(curve.durations)],
    )
