"""What holds a servo back."""

from enum import StrEnum


class ServoStatus(StrEnum):
    TRACKING = "tracking"
    ACCELERATION = "acceleration"
    VELOCITY = "velocity"
    POSITION_LIMIT = "position_limit"
    SINGULARITY = "singularity"
    OUT_OF_REACH = "out_of_reach"
    CONTACT = "contact"
    BAD_INPUT = "bad_input"
    NO_TARGET = "no_target"

    @property
    def code(self) -> int:
        """The number that stands for it in kernels."""
        return list(ServoStatus).index(self)
