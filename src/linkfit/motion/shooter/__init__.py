"""The basketball shooter of Tracy's thesis, with correct physics."""

from linkfit.motion.shooter.model import Shooter
from linkfit.motion.shooter.results import Rollouts, Throw

__all__ = ["Rollouts", "Shooter", "Throw"]
