"""A path over a parameter, as a motion from rest to rest that can then be timed."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from linkfit.motion.cubics import Cubics, graded, subdivided
from linkfit.motion.timing.blends import blended

_SAME_PATH = 1e-7  # Radians or metres: a thousandth of what a followed path may be off.
_SHORTEST = 2e-5  # Seconds. In a shorter piece, rounding would swamp the jerk.
_CROWDED = 0.2  # Of its piece. A break so near one of the clock's is left out.
_TABLE_STEPS = 64  # In each piece of the clock, to find when it reaches each of the path's breaks.
_FEWEST_PIECES = 4
#: From places and the order of a derivative to its values.
_Spline = Callable[[np.ndarray, int], np.ndarray]


def from_rest(path: Cubics, rates: np.ndarray, speed: float = np.inf) -> tuple[Cubics, np.ndarray]:
    """The same path in a time of its own, and the place on the old one at each of its breaks.

    It is at rest at both ends, and roughly as quick as the finite `rates` (3, joints) and a `speed`
    of the parameter allow. `retimed` makes it keep them.
    """
    slopes = np.abs(path.spans[:, 1:].sum(axis=1))
    mean_rates = path.duration / (slopes / rates[:, None]).max(axis=2).sum(axis=1, keepdims=True)
    mean_rates[0] = np.minimum(mean_rates[0], speed)
    clock = blended(np.array([[0.0], [path.duration]]), mean_rates)
    eased = run_by(lambda places: path.at(places)[0], path.times, clock)
    return eased, clock.at(eased.times)[0][:, 0]


def run_by(
    postures: Callable[[np.ndarray], np.ndarray], breaks: np.ndarray, clock: Cubics
) -> Cubics:
    """The `postures` of a path with these `breaks`, over the time of a clock from rest to rest."""

    def at(times: np.ndarray) -> np.ndarray:
        return postures(clock.at(times)[0][:, 0])

    table = subdivided(clock.times, _TABLE_STEPS)
    own = np.interp(breaks, clock.at(table)[0][:, 0], table)
    widths = np.diff(own)
    apart = np.abs(own[1:-1, None] - clock.times).min(axis=1)
    kept = apart > np.maximum(_CROWDED * np.minimum(widths[:-1], widths[1:]), _SHORTEST)
    times = np.union1d(clock.times, own[1:-1][kept])
    still = np.zeros_like(at(times[:1])[0])
    at_rest = [(1, still), (2, still)]

    def resting(times: np.ndarray) -> _Spline:
        # Resting takes two conditions at each end, so the break next to it is not interpolated.
        through = np.r_[times[0], times[2:-2], times[-1]]
        knots = np.r_[[times[0]] * 3, times, [times[-1]] * 3]
        return make_interp_spline(through, at(through), 3, knots, (at_rest, at_rest))

    return _close_to(at, times, resting, _SHORTEST)


def interpolated(postures: Callable[[np.ndarray], np.ndarray], breaks: np.ndarray) -> Cubics:
    """The `postures` at any places, which are smooth between the `breaks`, as one spline."""
    places = graded(subdivided(breaks, _FEWEST_PIECES if len(breaks) < _FEWEST_PIECES else 1))
    return _close_to(postures, places, lambda own: CubicSpline(own, postures(own)), _SAME_PATH)


def _close_to(
    postures: Callable[[np.ndarray], np.ndarray],
    breaks: np.ndarray,
    spline_on: Callable[[np.ndarray], _Spline],
    shortest: float,
) -> Cubics:
    """The spline on the `breaks`, and on more wherever it is not yet the same path."""
    while True:
        spline, middles = spline_on(breaks), (breaks[:-1] + breaks[1:]) / 2
        off = np.abs(spline(middles, 0) - postures(middles)).max(axis=1)
        coarse = (off > _SAME_PATH) & (np.diff(breaks) > 2 * shortest)
        if not coarse.any():
            return Cubics.from_spline(breaks, spline)
        breaks = np.union1d(breaks, middles[coarse])
