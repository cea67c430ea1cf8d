"""Neural networks whose weights are a mechanism's physics."""

from linkfit.api.loading import load, save
from linkfit.api.tables import fk_table, ik_table
from linkfit.errors import LinkfitError, LinkfitWarning
from linkfit.files.dh import dh_mechanism
from linkfit.ik.learning import learn_ik
from linkfit.ik.results import Branches, JointPath, Solution
from linkfit.ik.solver import InverseKinematics
from linkfit.ik.status import Status
from linkfit.network import Network, Weight
from linkfit.robot.robot import Robot

__all__ = [
    "Branches",
    "InverseKinematics",
    "JointPath",
    "LinkfitError",
    "LinkfitWarning",
    "Network",
    "Robot",
    "Solution",
    "Status",
    "Weight",
    "dh_mechanism",
    "fk_table",
    "ik_table",
    "learn_ik",
    "load",
    "save",
]
