"""The smooth curve that a path's rows stand for.

It is straight from row to row, but where they show a curve. There it is the cubic spline with few
knots that misses no row by more than their scatter. Each corner is then cut, within the tolerance.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline
from scipy.ndimage import uniform_filter1d

from linkfit.errors import LinkfitError
from linkfit.motion.cubics import subdivided
from linkfit.motion.following.coordinates import Coordinates
from linkfit.motion.following.outline import WINDOW, Outline, outline_of
from linkfit.motion.following.scatter import EXACT, ROUGH, difference_weights, scatter_of

_TURN_STEP = 0.1  # Radians. A cubic follows a steady turn over so little to a millionth.
_SAMPLES = 3  # In each edge, so that even a knot at every anchor leaves the fit determined.
_NOISIER = 1.5  # Times the rows': a point between noisy rows is noisier than they are.
_PINNED = 1e4  # The weight of a corner. The curve passes through it.
_ROUNDS, _HEAVIER = 40, 1.5  # Each halves the pieces that miss a row, and makes that row heavier.
_HAIR = 1e-12  # Of the parameter: enough to order two rows that share a place.
_CUT = 0.8  # Of the tolerance, by which a corner is missed. The rest is for rounding and tracing.
_FARTHEST = 0.95  # Of the tolerance, by which any row is missed, unless the rows are noisy.
#: Noise averages out over so many points, to this part of their slack. A poor fit does not.
_AVERAGED, _BIAS = 21, 0.3
_STAIR = 100.0  # Times the noise. Over less, what stays after averaging may be a stair of rounding.
_LONGEST_CUT = 0.45  # Of the way to the next corner, which leaves a stretch between two cuts.
#: A cut that misses a row shrinks by the first factor, and any other by at least the second.
_NARROWER, _LEAST_NARROWER = 1.5, 1.02
_CUT_PIECES = 6
_CUT_CHECKS = np.linspace(-0.75, 0.75, 7)
#: Takes a quintic's value and two derivatives at -1, and then at 1, to its coefficients.
_HERMITE = np.linalg.inv(
    [
        [np.polynomial.Polynomial.basis(power).deriv(order)(end) for power in range(6)]
        for end in (-1, 1)
        for order in range(3)
    ]
)


@dataclass(frozen=True, eq=False)
class Course:
    """A `spline` whose `corners` are each cut by a quintic, from a `reach` before to one after.

    `places` (rows,) are the rows' parameters, and `farthest` how many tolerances each may be
    missed by. `bow` is how many tolerances it strays from the
    straight lines between them, or 0 if that is no more than it may miss them by.
    """

    spline: BSpline
    corners: np.ndarray
    reach: np.ndarray
    quintics: np.ndarray
    places: np.ndarray
    farthest: np.ndarray
    bow: float

    def at(self, places: np.ndarray) -> np.ndarray:
        """The points (count, size)."""
        points = self.spline(places)
        if len(self.corners):
            k = np.searchsorted(self.corners[:-1] + self.reach[:-1], places)
            phase = (places - self.corners[k]) / self.reach[k]
            cut = np.abs(phase) < 1
            powers = phase[cut, None] ** np.arange(6)
            points[cut] = np.einsum("kp,kpi->ki", powers, self.quintics[k[cut]])
        return points

    @property
    def breaks(self) -> np.ndarray:
        knots = np.unique(self.spline.t)
        if not len(self.corners):
            return knots
        # A knot just beside a cut would leave a sliver.
        wider = self.reach * (1 + 1 / _CUT_PIECES / 2)
        k = np.searchsorted(self.corners[:-1] + wider[:-1], knots)
        cuts = self.corners + np.linspace(-1, 1, _CUT_PIECES + 1)[:, None] * self.reach
        return np.union1d(knots[np.abs(knots - self.corners[k]) > wider[k]], cuts)

    def cuts(self, place: float) -> bool:
        """Whether a corner is cut at this place, or just beside it."""
        return bool((np.abs(self.corners - place) < 2 * self.reach).any())

    def cut_within(self, reach: np.ndarray) -> "Course":
        ends = [
            self.spline(self.corners + side * reach, order) * reach[:, None] ** order
            for side in (-1, 1)
            for order in range(3)
        ]
        return replace(self, reach=reach, quintics=_HERMITE @ np.stack(ends, axis=1))


class _Marks(NamedTuple):
    """`points` that the curve is to pass at `places`, and the `slack` by which it may miss each."""

    places: np.ndarray
    points: np.ndarray
    slack: np.ndarray


def course_through(space: Coordinates, points: np.ndarray, most_corners: int) -> Course | None:
    """For `points` (rows, size) of which no two neighbours are equal. None if they are all one."""
    forced, scatter = np.zeros(len(points), bool), scatter_of(space, points)
    farthest = np.maximum(scatter.slack, _FARTHEST)
    while True:
        outline = outline_of(space, points, scatter, forced)
        if len(outline.anchors) < 2:
            return None
        if (count := np.count_nonzero(outline.corners) - 2) > most_corners:
            raise LinkfitError(
                f"The path has {count:,} corners, and the most is {most_corners:,}. Split it, or "
                "if they are noise, give a larger `position_tolerance=` and `rotation_tolerance=`."
            )
        anchors, own = points[outline.anchors], outline.places[outline.anchors]
        knots = subdivided(own, np.floor(space.turns(anchors[:-1], anchors[1:]) / _TURN_STEP) + 1)
        between, straight = _between_anchors(space, anchors, outline, knots)
        spline = _fitted(space, points, outline, between, knots)
        missed = (space.apart(points, spline(outline.places)) > farthest) & ~forced
        if not missed.any():
            break
        forced |= missed

    corners, uncut = own[outline.corners], np.empty(0)
    course = Course(spline, corners[1:-1], uncut, uncut, outline.places, farthest, 0.0)
    # Where the rows' own curve is near the straight lines, the course keeps near those too.
    bows = space.apart(straight, between.points)
    slack = np.maximum(between.slack, _FARTHEST)
    marks = _Marks(
        np.r_[outline.places, between.places],
        np.vstack([points, np.where(bows[:, None] < _FARTHEST, straight, between.points)]),
        np.r_[farthest, slack],
    )
    if len(corners) > 2:
        stretches = np.diff(corners)
        reach = _LONGEST_CUT * np.minimum(stretches[:-1], stretches[1:])
        course = _cut(space, marks, course, reach)
    bows = space.apart(straight, course.at(between.places))
    return replace(course, bow=float(bows[bows > slack].max(initial=0)))


def _between_anchors(
    space: Coordinates, anchors: np.ndarray, outline: Outline, knots: np.ndarray
) -> tuple[_Marks, np.ndarray]:
    """Points of the outline between any two `knots`, and those of the straight edges there."""
    own, slack = outline.places[outline.anchors], outline.slack[outline.anchors]
    places = np.setdiff1d(subdivided(knots, _SAMPLES), own)
    edge = np.searchsorted(own[1:-1], places)
    shares = (places - own[edge]) / np.diff(own)[edge]
    straight = space.between(anchors[edge], anchors[edge + 1], shares)
    points, curved = straight.copy(), outline.windows[edge] >= 0
    window = outline.windows[edge[curved], None] + np.arange(WINDOW)
    weights = difference_weights(own[window]) / (places[curved, None] - own[window])
    weights /= weights.sum(axis=1, keepdims=True)
    points[curved] = np.einsum("kj,kji->ki", weights, anchors[window])
    slack = np.maximum(slack[:-1], slack[1:])[edge]
    return _Marks(places, points, np.where(slack > ROUGH, _NOISIER * slack, slack)), straight


def _fitted(
    space: Coordinates,
    points: np.ndarray,
    outline: Outline,
    between: _Marks,
    candidates: np.ndarray,
) -> BSpline:
    """The spline that turns sharply at corners, with as few of the `candidates` as will do."""
    anchors, own = outline.anchors, outline.places[outline.anchors]
    # A straight edge is fixed by its ends, and the rows along it are already known to lie on it.
    rows = outline.windows[np.searchsorted(own[1:-1], outline.places)] >= 0
    rows[anchors] = True
    pinned = np.zeros(len(points), bool)
    pinned[anchors[outline.corners]] = True
    places = np.r_[outline.places[rows], between.places]
    order = np.argsort(places, kind="stable")
    places, values = places[order], np.vstack([points[rows], between.points])[order]
    slack = np.r_[outline.slack[rows], between.slack][order]
    weights = (
        np.r_[np.where(pinned[rows], _PINNED, 1.0), np.ones(len(between.places))][order] / slack
    )
    noise = np.interp(places, own, outline.noise[anchors])
    most_bias = np.maximum(_BIAS * slack, (slack / 2).clip(EXACT, 2 * EXACT))
    nudges = _HAIR * np.arange(len(places))
    distinct = np.maximum.accumulate(places - nudges) + nudges

    corners = own[outline.corners]
    knots = np.searchsorted(candidates, corners)  # Among the candidates.
    for _ in range(_ROUNDS):
        every = np.sort(np.r_[candidates[knots], corners, corners, corners[[0, -1]]])
        every[:4], every[-4:] = distinct[0], max(distinct[-1], corners[-1])
        spline = make_lsq_spline(distinct, values, every, 3, weights, method="norm-eq")
        fitted = spline(places)
        missed = space.apart(values, fitted) > slack
        weights[missed] *= _HEAVIER
        piece = np.digitize(places, candidates[knots[1:-1]], right=True)
        unsure = np.bincount(piece[missed], minlength=len(knots) - 1)[piece] == 0
        unsure &= np.diff(candidates[knots])[piece] > _STAIR * noise
        if unsure.any():
            bias = uniform_filter1d(values - fitted, _AVERAGED, axis=0, mode="constant")[unsure]
            missed[unsure] = space.apart(fitted[unsure], fitted[unsure] + bias) > most_bias[unsure]
        if not missed.any():
            break
        pieces = np.unique(piece[missed])
        # A piece that cannot be halved is helped by halving its neighbours.
        stuck = pieces[np.diff(knots)[pieces] == 1]
        pieces = np.r_[pieces, stuck - 1, stuck + 1].clip(0, len(knots) - 2)
        knots = np.union1d(knots, (knots[pieces] + knots[pieces + 1]) // 2)
    return spline


def _cut(space: Coordinates, marks: _Marks, course: Course, reach: np.ndarray) -> Course:
    """With the widest cuts, up to `reach`, that keep near the spline and the `marks`."""
    allowed = np.maximum(space.apart(marks.points, course.spline(marks.places)), marks.slack)
    while True:
        course = course.cut_within(reach)
        inside = (course.corners[:, None] + reach[:, None] * _CUT_CHECKS).ravel()
        off = space.apart(course.spline(inside), course.at(inside)).reshape(len(reach), -1)
        excess = off.max(axis=1) / _CUT
        if (excess <= 1).all():
            missed = marks.places[space.apart(marks.points, course.at(marks.places)) > allowed]
            if not len(missed):
                return course
            excess[np.searchsorted((course.corners + reach)[:-1], missed)] = _NARROWER
        reach = np.where(excess > 1, reach / np.maximum(excess, _LEAST_NARROWER), reach)
