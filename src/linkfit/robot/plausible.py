"""Whether numbers that state no unit can be radians and metres, or look like degrees or mm.

Every table, log, DH table and option is judged here. The answer is never a conversion: the caller
asks for the unit, in the words of `ask_for_unit`.
"""

from collections.abc import Sequence
from math import pi, tau
from typing import Literal, Protocol

import numpy as np

Dimension = Literal["angle", "length"]

SI_UNIT: dict[Dimension, str] = {"angle": "rad", "length": "m"}
SUSPECTED_UNIT: dict[Dimension, str] = {"angle": "deg", "length": "mm"}
SUSPECTED_WORD: dict[Dimension, str] = {"angle": "degrees", "length": "millimetres"}

_FULL_TURN = tau + 0.02  # Also when it is rounded up, to 6.3.
_PAST_LIMIT = 0.75  # rad. Real arms pass the limits in their files, but not by 43°.
_PAST_TRAVEL = 5  # Times a slide's largest limit; centimetres would give a hundred.
LONGEST_RAIL = 100.0  # m. Few factories are longer.
OVERLOAD = 1e20  # Beyond any measurement. Instruments write 9.9e37, or the largest float.
_TELLING_ANGLE = 0.1  # rad. A joint that stays nearer to zero says nothing about the unit.
_TELLING_MOTION = 0.5  # rad. Were it degrees, a joint that is held still would not stray so far.
_FEW_TURNS = 4 * tau  # Past this, 30 or 45 is likelier a number of degrees.
_FAR_REACHES = 6  # Of the arm's reach. Poses in inches, the largest unit in use, lie further out.
_WHOLE_RADIANS = 3.5  # People type 3 or 3.5 for about half a turn, but no larger round radians.
_TYPED_PI = 0.002  # 3.14 and 1.57 are this near to a multiple of π/2, and 3.1 is not.
_FEW_ROWS = 100  # Enough to see, in constant time, that a long table's numbers are not round.
LONGEST_TOOL = 1.9  # m. Few tools are longer, while 2 is a likely number of millimetres or inches.
#: Bare options beyond these look like millimetres and degrees. Nobody calls 1 cm or 6° off solved,
#: or half a turn a step.
LOOSEST_POSITION, LOOSEST_ROTATION, LARGEST_STEP = 0.01, 0.1, 3.2
FASTEST_TOOL = 4.0  # m/s. A higher speed along a path is likelier in mm/s.
_FASTEST = 25.0  # Radians a second, which is beyond any geared arm.
_MOST_RAISED = 5  # Nobody means to raise the maker's speed limit by more than this factor.
_GRAVITIES = (1.5, 25.0)  # m/s²: from the Moon's to Jupiter's. 1 is in g, and 32.2 in ft/s².
_LIGHT_LOAD, _HEAVY_LOAD = 10.0, 100.0  # kg. As grams, both would hardly be worth stating.
LARGEST_LIMIT = 2 * tau + 0.1  # rad. Wrists turn twice each way at most.
#: The largest bare numbers in a DH table that are taken as SI. A fast joint makes three turns a
#: second, while 20°/s is a slow one. No link is over 4 m long.
_DH_ANGLES = {"alpha": _FULL_TURN, "theta": _FULL_TURN, "velocity": 19.0}
_DH_LENGTH = 4.0
#: Bare numbers in a scene beyond these look like millimetres, or inches: few cells are as large.
_FARTHEST_OBSTACLE, _LARGEST_OBSTACLE = 50.0, 20.0
_LARGEST_HELD = 4.0  # m: a sheet or a pipe in the tool.
_THICKEST_SLAB = 1.0  # m. A floor may be as wide as one likes, but nothing is under 1 mm thick.
_FEW_POINTS = 1000  # Enough to see, in constant time, how far most of a cloud reaches.


class Joints(Protocol):
    """What a table's reader has to know of a robot. Arrays are (joints,)."""

    @property
    def joint_names(self) -> Sequence[str]: ...
    @property
    def prismatic(self) -> np.ndarray: ...
    @property
    def lower(self) -> np.ndarray: ...
    @property
    def upper(self) -> np.ndarray: ...


def odd_joint_values(robot: Joints, q: np.ndarray) -> np.ndarray:
    """The cells of `q` (rows, joints) that radians and metres do not explain."""
    extent = np.maximum(np.abs(robot.lower), np.abs(robot.upper))
    limited, slides = np.isfinite(extent), robot.prismatic
    radians = np.where(limited, np.maximum(extent, pi) + _PAST_LIMIT, _FULL_TURN)
    metres = np.where(limited, _PAST_TRAVEL * extent, LONGEST_RAIL)
    odd = np.abs(q) > np.where(slides, metres, radians)
    # An endless joint may have wound up, if the limited ones show that the unit is radians.
    endless, witnesses = ~limited & ~slides, limited & ~slides
    if odd[:, endless].any() and not odd[:, witnesses].any():
        angles = q[:, witnesses]
        if ((np.abs(angles) > _TELLING_ANGLE) & (angles != np.rint(angles))).any():
            moves = (np.fmax.reduce(angles) - np.fmin.reduce(angles) > _TELLING_MOTION).any()
            odd[:, endless] &= not moves and np.abs(q[:, endless]) > _FEW_TURNS
    return odd


def odd_postures(robot: Joints, q: np.ndarray) -> np.ndarray:
    """As `odd_joint_values`, for values that someone may have typed."""
    odd, turns = odd_joint_values(robot, q), ~robot.prismatic
    if _are_round(q[:_FEW_ROWS, turns]) and are_round_degrees(q[:, turns]):
        odd |= (np.abs(q) > _WHOLE_RADIANS) & turns
    return odd


def are_round_degrees(angles: np.ndarray) -> bool:
    """Whether all `angles` are whole numbers or halves, and one is too large for typed radians."""
    return _are_round(angles) and bool((np.abs(angles) > _WHOLE_RADIANS).any())


def _are_round(values: np.ndarray) -> bool:
    return not (np.abs(2 * values - np.rint(2 * values)) > 0).any()


def shows_radians(angles: np.ndarray) -> bool:
    """Whether most rows of `angles` (rows, n) are zero, or hold a quarter or half turn in rad."""
    sizes = np.abs(angles[:_FEW_ROWS])
    typed_pi = (np.abs(sizes - pi) < _TYPED_PI) | (np.abs(sizes - pi / 2) < _TYPED_PI)
    if not typed_pi.any():
        return not (np.abs(angles) > 0).any()
    return 2 * typed_pi.any(axis=1).sum() >= (sizes > 0).any(axis=1).sum()


def beyond_limits(robot: Joints, q: np.ndarray) -> np.ndarray:
    """The cells of `q` (rows, joints) that are further past a limit than a real arm goes."""
    return (q < robot.lower - _PAST_LIMIT) | (q > robot.upper + _PAST_LIMIT)


def odd_position(distances: np.ndarray, reach: float) -> int | None:
    """A row of `distances` (rows,) from the base, if most are far beyond the arm's `reach` (m).

    One stray row proves nothing, since a target may well be out of reach.
    """
    far = (distances > _FAR_REACHES * reach) & np.isfinite(distances)
    return int(far.argmax()) if 2 * far.sum() > np.count_nonzero(distances > 0) else None


def odd_orientation(angles: np.ndarray) -> tuple[int, int] | None:
    """The row and column of the largest of `angles` (rows, 3), if they look like degrees."""
    sizes = np.abs(np.where(np.isfinite(angles), angles, 0.0))
    if sizes.max() > _FULL_TURN or (_are_round(sizes[:_FEW_ROWS]) and are_round_degrees(sizes)):
        return divmod(int(sizes.argmax()), 3)
    return None


def is_odd_place(distance: float, attached: bool) -> bool:
    """Whether an obstacle's `distance` from the base, or from the tool, looks like millimetres."""
    return distance > (_LARGEST_HELD if attached else _FARTHEST_OBSTACLE)


def is_odd_size(lengths: Sequence[float], attached: bool) -> bool:
    """Whether an obstacle's sides, or its radius or length, look like millimetres."""
    if attached:
        return max(lengths) > _LARGEST_HELD
    return max(lengths) > _LARGEST_OBSTACLE and not 0 < min(lengths) < _THICKEST_SLAB


def odd_extent(points: np.ndarray, attached: bool) -> float | None:
    """How far `points` (count, 3) reach, if that looks like millimetres. Strays do not count."""
    some = points[:: len(points) // _FEW_POINTS + 1]
    reach = float(np.sort(np.abs(some).max(axis=1))[3 * len(some) // 4])
    return reach if reach > (_LARGEST_HELD if attached else _LARGEST_OBSTACLE) else None


def odd_speeds(speeds: np.ndarray, own: np.ndarray | float) -> np.ndarray:
    """Which of turning joints' new limits look like degrees a second, beside their `own`."""
    fast = (speeds > _FASTEST) & np.isfinite(speeds)
    return fast & ((speeds > _MOST_RAISED * own) | np.isinf(own))


def is_odd_gravity(strength: float) -> bool:
    """Whether gravity of this `strength`, other than none, is unlikely to be in m/s²."""
    return not _GRAVITIES[0] <= strength <= _GRAVITIES[1]


def heaviest_load(own_mass: float) -> float:
    """The most kilograms that an arm of `own_mass` (0 if unknown) is taken to carry."""
    return max(own_mass, _LIGHT_LOAD) if own_mass else _HEAVY_LOAD


def ask_beside(companion: str) -> str:
    """The message for angles without a unit, which are small, where `companion` suggests deg."""
    return (
        f"the angles have no unit, and {companion} they may be degrees as well as radians. Say "
        "which with `angle_unit='deg'` or `angle_unit='rad'`, or in the headers."
    )


def is_odd_dh_value(key: str, dimension: Dimension, value: float) -> bool:
    """Whether a number in the column `key` of a DH table looks like degrees or millimetres."""
    largest = _DH_ANGLES.get(key, LARGEST_LIMIT) if dimension == "angle" else _DH_LENGTH
    return abs(value) > largest


def ask_for_unit(dimension: Dimension) -> str:
    """The end of a message that starts with an odd value."""
    other, si = SUSPECTED_UNIT[dimension], SI_UNIT[dimension]
    return (
        f"which looks like {SUSPECTED_WORD[dimension]}. Say so with `{dimension}_unit={other!r}`, "
        f"or with [{other}] in the headers. If it is not, give `{dimension}_unit={si!r}`."
    )
