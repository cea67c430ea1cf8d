"""How a target's search ended."""

from enum import StrEnum


class Status(StrEnum):
    SOLVED = "solved"
    OUT_OF_REACH = "out_of_reach"
    OUTSIDE_LIMITS = "outside_limits"
    ORIENTATION_NOT_REACHED = "orientation_not_reached"
    BAD_INPUT = "bad_input"
    NOT_FOUND = "not_found"
    PATH_BREAK = "path_break"
    IN_COLLISION = "in_collision"
    TOO_FAR = "too_far"

    @property
    def code(self) -> int:
        """The number that stands for it in kernels."""
        return list(Status).index(self)

    @property
    def remedy(self) -> str:
        return _REMEDIES[self]


_REMEDIES = {
    Status.SOLVED: "Nothing to do.",
    Status.OUT_OF_REACH: "The target is farther than the links can stretch. "
    "Check its units, and the base and tip.",
    Status.OUTSIDE_LIMITS: "The only solutions found break a joint limit. "
    "Move or turn the target, or check the limits.",
    Status.ORIENTATION_NOT_REACHED: "The position can be reached, but no way was found to have "
    "this orientation there. Turn the target, or ask for a position or a direction only.",
    Status.BAD_INPUT: "The target or `near=` holds a value that is missing or not finite, or an "
    "orientation that is not a rotation, as in a transposed pose. Mend that row.",
    Status.NOT_FOUND: "No solution was found, though no bound rules one out. "
    "The closest configuration shows how far off it is.",
    Status.PATH_BREAK: "No branch can be followed to this row without a jump or a broken limit. "
    "Add rows before the first such one, or lead the path away from the limit or singularity. "
    "Rounded poses need tolerances as wide as their last digit.",
    Status.IN_COLLISION: "Every way that was found to get there touches something. Move or turn "
    "the target, or, if those two may touch, allow them in the scene or the SRDF.",
    Status.TOO_FAR: "The nearest answer moves a joint further from `near=` than `max_step=`. "
    "Plan a move to it, or go toward the target in smaller steps.",
}
