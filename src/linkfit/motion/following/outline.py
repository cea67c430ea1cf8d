"""What a path's rows show: where they curve, and where they turn corners.

Shares are of the tolerance, as `Coordinates.apart` gives them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from linkfit.motion.following.coordinates import Coordinates, angles_between, lengths
from linkfit.motion.following.scatter import ROUGH, Scatter, chords, differences, spaced
from linkfit.motion.following.tool_path import LEVER

SHARP = np.radians(20)  # A row that turns the path by more is a corner.
WINDOW = 5  # Rows that show a smooth curve: four fix a cubic, and the fifth confirms it.
_SPACING = 15.0  # Times the scatter, between anchors, so that it hardly turns their edges.
_PLAIN_TURN = 6.0  # Times the scatter: how far a turn must take an edge aside to be believed.
_SAME_ROW = 0.3  # A share. Rows as near as this are one point, taught twice.
_NOISY_EDGE = 1.5
#: A window shows a curve if that is known to this share, or to this part of its bow.
_KNOWN, _KNOWN_OF_BOW = 0.25, 0.1
_EVEN = 3.0  # The ratio of a window's edges within which each speaks for the others.


@dataclass(frozen=True, eq=False)
class Outline:
    """The `anchors` are the indices of rows that lie far enough apart to give the path's shape.

    For each row, `places` has its parameter, `slack` the share by which a curve may miss it, and
    `noise` the length by which it may be off.
    For each anchor, `corners` says whether it is one, as both ends are. For each edge between two,
    `windows` has the first anchor of those that show its curve, or -1 if it is straight.
    """

    anchors: np.ndarray
    places: np.ndarray
    slack: np.ndarray
    noise: np.ndarray
    corners: np.ndarray
    windows: np.ndarray


def outline_of(
    space: Coordinates, points: np.ndarray, scatter: Scatter, forced: np.ndarray
) -> Outline:
    """For `points` (rows, size) of which no two neighbours are equal. `forced` rows are corners."""
    slack = scatter.slack.copy()
    # An edge between noisy rows is itself off.
    aside = np.where(slack > ROUGH, _NOISY_EDGE * slack, np.maximum(slack, _SAME_ROW))
    least = _SAME_ROW * min(space.tolerance[0], LEVER * space.tolerance[1])
    anchors = spaced(points, np.maximum(_SPACING * scatter.length, least))
    anchors = _completed(space, points, np.union1d(anchors, np.flatnonzero(forced)), aside)
    corners, windows = _shape(space, points, anchors, scatter, forced)

    # Among dense rows an anchor only lies near its corner, which is the row farthest aside.
    gaps = np.diff(anchors) > 1
    unsure = np.r_[False, corners[1:-1] & (gaps[:-1] | gaps[1:]), False] & ~forced[anchors]
    if unsure.any():
        anchors = _completed(space, points, anchors[~unsure], aside)
        corners, windows = _shape(space, points, anchors, scatter, forced)

    edge, along = _on_edges(points, anchors)
    widths = lengths(np.diff(points[anchors], axis=0))
    places = np.r_[0, np.cumsum(widths)][edge] + along * widths[edge]
    others = np.ones(len(points), bool)
    others[anchors] = False
    slack[others] = np.maximum(np.minimum(slack + _SAME_ROW, ROUGH), slack)[others]
    return Outline(anchors, places, slack, scatter.length, corners, windows)


def _on_edges(points: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its edge between two anchors, and the share of that at which it lies."""
    edge = np.searchsorted(anchors[1:-1], np.arange(len(points)), "right")
    first = points[anchors[edge]]
    chord = points[anchors[edge + 1]] - first
    squares = np.maximum(np.vecdot(chord, chord), np.finfo(float).tiny)
    return edge, (np.vecdot(points - first, chord) / squares).clip(0, 1)


def _completed(
    space: Coordinates, points: np.ndarray, anchors: np.ndarray, aside: np.ndarray
) -> np.ndarray:
    """More anchors, until no row is further `aside` from its edge: as by Douglas and Peucker."""
    while len(anchors) < len(points):
        edge, along = _on_edges(points, anchors)
        nearest = space.between(points[anchors[edge]], points[anchors[edge + 1]], along)
        off = space.apart(points, nearest)
        off[off <= aside] = 0
        worst = np.flatnonzero((off > 0) & (off == np.maximum.reduceat(off, anchors[:-1])[edge]))
        if not len(worst):
            break
        anchors = np.union1d(anchors, worst[np.unique(edge[worst], return_index=True)[1]])
    moves = np.r_[True, (np.diff(points[anchors], axis=0) != 0).any(axis=1)]
    return anchors[moves]


def _shape(
    space: Coordinates,
    points: np.ndarray,
    anchors: np.ndarray,
    scatter: Scatter,
    forced: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """An `Outline`'s `corners` and `windows`."""
    points, count = points[anchors], len(anchors)
    corners, windows = np.ones(count, bool), np.full(count - 1, -1)
    if count < WINDOW:
        return corners, windows
    edges = np.diff(points, axis=0)
    widths, turns = lengths(edges), angles_between(edges[:-1], edges[1:])
    noise = scatter.length[anchors[1:-1]]
    is_plain = turns * np.minimum(widths[:-1], widths[1:]) > _PLAIN_TURN * noise
    sharp = ((turns > SHARP) & is_plain) | forced[anchors[1:-1]]

    smooth = _show_curves(space, points, scatter.slack[anchors[2:-2]])
    smooth &= ~sliding_window_view(sharp, WINDOW - 2).any(axis=1)

    starts = np.flatnonzero(smooth)
    for inside in range(1, WINDOW - 1):
        corners[starts + inside] = False
    for edge in (0, 3, 1, 2):  # A window knows its middle edges best, so they come last.
        windows[starts + edge] = starts
    return corners, windows


def _show_curves(space: Coordinates, points: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """For each `WINDOW` of the points, whether they leave little doubt of their curve."""
    nodes, middles = sliding_window_view(chords(points), WINDOW), points[2:-2]
    # How much the fifth point changes the cubic through the others, in the middle of any edge.
    reach = np.zeros(len(nodes))
    for k in range(WINDOW - 1):
        gaps = np.abs(nodes - nodes[:, k : k + 2].mean(axis=1, keepdims=True))
        reach = np.maximum(reach, gaps.prod(axis=1) / gaps.max(axis=1))
    change = differences(points, WINDOW)[0] * reach[:, None]
    known = np.maximum(_KNOWN, slack / 2)
    is_known = space.apart(middles, middles + change) < known

    widths = np.diff(nodes, axis=1)
    bends = sliding_window_view(differences(points, 3)[0], WINDOW - 2, axis=0)
    sizes = np.linalg.norm(bends, axis=1)
    least_bow = (sizes * widths[:, :-1] * widths[:, 1:]).min(axis=1) / 4
    # Short edges cannot tell whether a long one beside them bows, or meets them at an angle.
    most_bow = bends[np.arange(len(bends)), :, sizes.argmax(axis=1)]
    most_bow = most_bow * widths.max(axis=1, keepdims=True) ** 2 / 4
    is_flat = space.apart(middles, middles + most_bow) < known
    is_even = widths.max(axis=1) < _EVEN * widths.min(axis=1)
    return (is_known & (is_even | is_flat)) | (lengths(change) < _KNOWN_OF_BOW * least_bow)
