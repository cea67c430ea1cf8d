"""All that the compiled loops know of an arm and its scene, and the room that they work in."""

from typing import NamedTuple

import numpy as np

from linkfit.collision.solids import Solids
from linkfit.network.backends.simd.lanes import LANES, aligned

#: Metres. Surfaces nearer than this touch. It is well above the rounding of single precision.
TOUCH = 1e-4
#: Sines in single precision fail not far beyond this, so such a posture counts as not finite.
HUGE = 5e4
#: Metres. Covers stand at most about this far off their shapes.
REFINED = 0.01

# Indices are unsigned, which spares Numba a test for negative ones at each use.

#: A node of a tree of balls, in its body's frame. `radius` holds the surface that its leaves cover,
#: and `outer` holds those leaves themselves. A leaf has no children, belongs to a `solid`, and lies
#: inside that as far as `core`. Its piece of surface lies in the hull of a run of `World.marks`.
BALL = np.dtype(
    [
        ("centre", "f4", 3),
        ("radius", "f4"),
        ("outer", "f4"),
        ("core", "f4"),
        ("first", "u4"),
        ("count", "u2"),
        ("solid", "i2"),
        ("marks", "u4"),
    ],
    align=True,
)
SAFE_RANGES, PROBES = 4, 8
#: The tree of balls `root` on `body`, whose solids are a run of `World.members`, against a run of
#: solids: the scene's, or the arm's own on the body `other`. That is `in_line` if it carries
#: `body`. The margin is at most `most_margin`.
#: While one of `safe_joint` is within `safe_half` of `safe_middle`, counting each `safe_turn` as
#: nothing, they are proved to be `safe_gap` apart. Each side's largest leaves start at `probes`.
PAIR = np.dtype(
    [
        ("body", "u4"),
        ("root", "u4"),
        ("members", "u4", 2),
        ("in_scene", "?"),
        ("in_line", "?"),
        ("other", "i4"),
        ("solids", "u4", 2),
        ("levers", "u4"),
        ("probes", "u4", 2),
        ("most_margin", "f4"),
        ("safe_gap", "f4"),
        ("safe_joint", "i4", SAFE_RANGES),
        ("safe_middle", "f4", SAFE_RANGES),
        ("safe_half", "f4", SAFE_RANGES),
        ("safe_turn", "f4", SAFE_RANGES),
    ],
    align=True,
)


#: The two rows of a pair's levers.
MOVING, CLOSING = range(2)


class World(NamedTuple):
    """`frames` is the address of the planar kernel of `Linkage.frames`.

    `levers` (rows, 2, joints) bound how far a pair's balls can move for a unit of each joint, and
    how far the pair can close, which may be far less. `allowed` (own solids, own and then the
    scene's) says which may touch, and is empty if none may. Each row of `ends` is a posture with
    little room, the share of the `margin` that is kept there, and the distance in joint space over
    which the rest grows back.

    The true geometry decides a posture's distance where the covers are nearer than `refined`. If
    that is 0, they only say whether it is surely as large as was asked: if not, it reads 0.
    """

    frames: int
    pairs: np.ndarray
    levers: np.ndarray
    balls: np.ndarray
    marks: np.ndarray
    members: np.ndarray
    own: Solids
    scene: Solids
    allowed: np.ndarray
    refined: float
    margin: float
    ends: np.ndarray


# The rows of `Work.lanes`. The frames' input has `joints` rows each of the middle posture, of half
# its change across the interval, and of a bound on the rest.
PHASE, FRAMES = range(2)
# Of the frames' output, for each body. Its speed is that of its origin, and `TURNING` bounds its
# angular speed whatever the posture. Two rows for each joint follow, and then one for the limits.
ROTATION, POSITION, SPEED, SPIN, TURNING, BODY_ROWS = 0, 9, 12, 15, 18, 19

#: A tree of boxes is at most 64 deep, and one of balls 16, with three siblings waiting at each.
STACK = 256
#: Intervals wait on a stack. Each of at most 24 sizes has under 24 of them there.
_INTERVALS = 1024
_CLOSE_LEAVES = 1024  # With more, a search of the whole solids is as quick.


class Work(NamedTuple):
    """One thread's scratch. `near` lists the (pair, solid, lanes) whose outermost bounds met.

    For each of those, `gaps` has rows of lanes: the covers' `GAP`, and the `OWN` solid and the
    other side's `LEAF` that it is between. A walk for contacts lists in `close` what the covers
    leave in doubt: a row of `near`, an own solid, a leaf of the other side, and the lanes.
    """

    lanes: np.ndarray
    ports: np.ndarray
    inputs: int
    joints: int
    stack: np.ndarray
    near: np.ndarray
    gaps: np.ndarray
    close: np.ndarray
    intervals: np.ndarray
    suspects: np.ndarray
    counters: np.ndarray


GAP, OWN, LEAF, GAP_ROWS = range(4)
#: In `Work.counters`: the lengths of `near` and `close`, the pair that last blocked a motion, and a
#: measure of the time taken that is the same in every run: the steps of walks. A proof gives up
#: once that is past `LAST_LABOUR`.
NEAR_COUNT, CLOSE_COUNT, CULPRIT, LABOUR, LAST_LABOUR = range(5)


def make_work(bodies: int, joints: int, meetings: int) -> Work:
    """For an arm whose pairs hold `meetings` solids in all."""
    inputs = FRAMES + bodies * BODY_ROWS + 2 * joints + 1
    lanes = aligned(inputs + 3 * joints)
    address, row = lanes.ctypes.data, 4 * LANES
    return Work(
        lanes=lanes,
        ports=np.array([address + inputs * row, 0, address + FRAMES * row, 0]),
        inputs=inputs,
        joints=joints,
        stack=np.empty((STACK, 3), np.int64),
        near=np.empty((meetings + 1, 3), np.int64),
        gaps=aligned(GAP_ROWS * meetings),
        close=np.empty((_CLOSE_LEAVES, 4), np.int64),
        intervals=np.empty((_INTERVALS + LANES, 3)),
        suspects=np.empty(_INTERVALS + LANES, np.int64),
        counters=np.array([0, 0, 0, 0, np.iinfo(np.int64).max]),
    )
