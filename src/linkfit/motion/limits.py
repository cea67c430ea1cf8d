"""What the user asks a motion to stay within. Every command imports this, so it loads nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError

#: Metres that a motion keeps clear, unless told otherwise.
MARGIN = 0.005
ABOVE_THE_PLANE = (-inf, -inf, 0.0, inf, inf, inf)  # As a box.
NOTABLE_DEPTH = 1e-3  # Metres below the mounting plane that are worth a note.
#: Metres. A thrown object is about a tennis ball, unless told. Over the largest, the unit is wrong.
BALL_RADIUS, LARGEST_RADIUS = 0.035, 0.5
#: Of each kind of limit: for a joint that turns, and for one that slides.
UNITS = {
    "position": ("rad", "m"),
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s²", "m/s²"),
    "jerk": ("rad/s³", "m/s³"),
    "effort": ("N·m", "N"),
}
#: Ends an error that names the floor.
ABOUT_THE_FLOOR = " If none was given, the floor is the mounting plane, which `floor=-inf` lifts."


class ImpossibleMotion(LinkfitError):
    """No motion was found within the limits. The message and `joint` name the one that binds."""


@dataclass(frozen=True, eq=False)
class StatedLimits:
    """What the file `source` states, by joint name and in SI units.

    Its ratings replace the robot's. Its `lower` and `upper` only narrow the robot's range.
    """

    source: str = ""
    velocity: Mapping[str, float] = field(default_factory=dict)
    acceleration: Mapping[str, float] = field(default_factory=dict)
    jerk: Mapping[str, float] = field(default_factory=dict)
    effort: Mapping[str, float] = field(default_factory=dict)
    lower: Mapping[str, float] = field(default_factory=dict)
    upper: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Limits:
    """Each rating is one number that caps every joint, or one for each joint; in SI units.

    A rating that is not given is the one `stated` in a file, or else the robot's. With none of
    them, full speed is reached in 0.5 s and full acceleration in 0.05 s. `inf` lifts a limit.

    The arm stays above `floor` (a z in the base frame), and inside `box` (xmin, ymin, zmin, xmax,
    ymax, zmax).
    """

    velocity: ArrayLike | None = None
    effort: ArrayLike | None = None
    acceleration: ArrayLike | None = None
    jerk: ArrayLike | None = None
    floor: float | None = None
    box: ArrayLike | None = None
    stated: StatedLimits = StatedLimits()


ROBOT_LIMITS = Limits()
