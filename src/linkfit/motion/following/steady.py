"""A joint path, run with the tool at one speed between its start and its stop."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

from linkfit.motion.constraints import Constraints
from linkfit.motion.constraints.constraint import JointState, LimitName
from linkfit.motion.cubics import Cubics, subdivided
from linkfit.motion.following.easing import interpolated, run_by
from linkfit.motion.following.given import check_length
from linkfit.motion.following.tracing import CannotFollow
from linkfit.motion.timing.blends import SHORTEST_RISE, finite_rates
from linkfit.motion.timing.retiming import tool_speed
from linkfit.motion.timing.route import usage_of
from linkfit.motion.trajectory import on_a_row
from linkfit.motion.usage import ACCEPTED
from linkfit.robot.robot import Robot

_TABLE_STEPS = 8  # In each piece of the path, at which the tool's travel is measured.
_STANDING = 2e-3  # Metres that the tool point moves for a metre of the parameter.
_STANDS = "the tool point stands still or turns back, so no `speed=` can be held there"
_EVEN = 0.15  # The share by which the tool's velocity may change within a piece.
_STEADY = 5e-3  # Of the speed: half of what is promised.
_CHECKS, _INSET = 8, 1e-7  # In each piece, from just inside its ends.
_CRUISING = 0.99  # Of each limit. The rest is for the start and the stop, which add to it.
_FIRST_RAMP = 0.9  # Of the acceleration and the jerk that the path's ends would allow if straight.
_GENTLER = 1.25  # Each ramp that is tried takes this much longer.
_LEAST_HELD = 0.2  # Of the path's length. Over less, the speed is not steady in any useful sense.
_BISECTIONS, _SLOWEST = 16, 1e-6  # They find a speed to a thousandth, down to this share of it.


class TooFast(CannotFollow):
    """The speed cannot be held at this place, but `speed` m/s can be over the whole path."""

    def __init__(self, place: float, cause: str, joint: str | None, speed: float) -> None:
        super().__init__(place, cause, joint)
        self.speed = speed


def steadily(constraints: Constraints, path: Cubics, speed: float, rate: float) -> Cubics:
    """The motion at `speed` m/s, ending on a row of `rate`."""
    travel = _travel(constraints.robot, path)
    by_length = interpolated(lambda metres: path.at(travel(metres))[0], travel.x[::_TABLE_STEPS])
    check_length(by_length.duration / speed, rate)
    cruise = _Cruise(constraints, by_length)
    if (metres := cruise.unsteady()) is not None:
        raise CannotFollow(travel(metres), _STANDS)
    share, limit, metres = cruise.worst(speed)
    if share <= _CRUISING and (motion := _ramped(constraints, by_length, speed, rate)):
        return motion

    held = _rounded_down(cruise.fastest(speed))
    while held >= speed or not _ramped(constraints, by_length, held, rate):
        held = _rounded_down(held / _GENTLER)
        if held < _SLOWEST * speed:
            raise CannotFollow(travel(metres), f"even at a crawl, it breaks the {limit.text}")
    if share <= _CRUISING:
        cause = f"its {by_length.duration:.3g} m are too short to reach that speed and stop again"
        raise TooFast(0.0, cause, None, held)
    cause = f"it would take {share:.3g} times the {limit.text}"
    raise TooFast(travel(metres), cause, limit.joint, held)


def _travel(robot: Robot, path: Cubics) -> CubicHermiteSpline:
    """From the metres that the tool has gone to the place on the path."""
    breaks = path.times
    while True:
        places = subdivided(breaks, 2 * _TABLE_STEPS)
        q, slope = path.at(places)[:2]
        velocity = np.einsum("kij,kj->ki", robot.jacobian(q)[:, :3], slope)
        pace = np.linalg.norm(velocity, axis=1)
        if pace.min() < _STANDING:
            raise CannotFollow(places[(pace < _STANDING).argmax()], _STANDS)
        changes = np.linalg.norm(np.diff(velocity, axis=0), axis=1) / pace[1:]
        uneven = changes.reshape(len(breaks) - 1, -1).sum(axis=1) > _EVEN
        if not uneven.any():
            break
        breaks = subdivided(breaks, 1 + uneven)
    steps = np.diff(places[::2]) * (pace[:-2:2] + 4 * pace[1::2] + pace[2::2]) / 6  # Simpson's.
    return CubicHermiteSpline(np.r_[0, np.cumsum(steps)], places[::2], 1 / pace[::2])


class _Cruise:
    """What a steady speed takes of each limit, on a path over the metres of the tool's travel."""

    def __init__(self, constraints: Constraints, path: Cubics) -> None:
        self._constraints = constraints
        self._metres = subdivided(path.times, _CHECKS, _INSET)
        self._derivatives = path.at(self._metres)

    def unsteady(self) -> float | None:
        """Where a turn is too sharp for the spline to keep the tool's speed, if anywhere."""
        off = np.abs(tool_speed(self._constraints.robot, *self._derivatives[:2]) - 1)
        return float(self._metres[off.argmax()]) if off.max() > _STEADY else None

    def worst(self, speed: float) -> tuple[float, LimitName, float]:
        """The largest share, of which limit, and where."""
        q, v, a, jerk = (values * speed**k for k, values in enumerate(self._derivatives))
        states = JointState.of(self._constraints.robot, q, v, a, jerk)
        usage = (pair for own in self._constraints.each for pair in own.usage(states))
        limit, shares = max(
            (pair for pair in usage if pair[0].reported), key=lambda pair: pair[1].max()
        )
        return float(shares.max()), limit, float(self._metres[shares.argmax()])

    def fastest(self, most: float) -> float:
        """The speed, up to `most`, at which the first limit binds."""
        low, high = _SLOWEST * most, most
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            low, high = (middle, high) if self.worst(middle)[0] <= _CRUISING else (low, middle)
        return low


def _rounded_down(speed: float) -> float:
    """To two digits."""
    digit = 10.0 ** (np.floor(np.log10(speed)) - 1)
    return float(f"{np.floor(speed / digit) * digit:.2g}")


def _ramped(constraints: Constraints, path: Cubics, speed: float, rate: float) -> Cubics | None:
    """The motion with the briskest start and stop that keep the limits, if there is one."""
    slopes = np.abs(path.at(path.times[[0, -1]])[1]).max(axis=0)
    _, acceleration, jerk = _FIRST_RAMP / (slopes / finite_rates(constraints.bounds)).max(axis=1)
    rise = max(min(acceleration / jerk, np.sqrt(speed / jerk)), SHORTEST_RISE)
    ramp = max(speed / acceleration, rise + SHORTEST_RISE) + rise
    steady = path.duration / speed
    while True:
        # The ramps take up what is left to the next row, so the speed between them is exact.
        longer = on_a_row(steady + ramp, rate) - steady
        if longer > (1 - _LEAST_HELD) * steady:
            return None
        clock = _clock(speed, steady, longer, rise * longer / ramp)
        motion = run_by(lambda metres: path.at(metres)[0], path.times, clock)
        shares = usage_of(motion, constraints)
        if max(share for limit, share in shares.items() if limit.reported) <= ACCEPTED:
            return motion
        ramp, rise = ramp * _GENTLER, rise * _GENTLER


def _clock(speed: float, steady: float, ramp: float, rise: float) -> Cubics:
    """Metres over time, for a way that takes `steady` seconds at the `speed`."""
    first = np.array([0, rise, ramp - rise, ramp])
    times, push = np.r_[first, steady + first], speed / (ramp - rise)
    accelerations = np.array([[0, push, push, 0, 0, -push, -push, 0]]).T
    return Cubics.from_spline(times, make_interp_spline(times, accelerations, 1).antiderivative(2))
