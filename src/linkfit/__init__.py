"""Neural networks whose weights are a mechanism's physics."""

from linkfit.api.loading import load, save
from linkfit.errors import LinkfitError, LinkfitWarning
from linkfit.network import Network, Weight
from linkfit.robot.robot import Robot

__all__ = ["LinkfitError", "LinkfitWarning", "Network", "Robot", "Weight", "load", "save"]
