"""A fitted payload: as a controller's pendant asks for it, and whether it is one at all."""

from collections.abc import Iterator

import numpy as np

from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.evidence import Evidence, joint_rms
from linkfit.identify.dynamics.training import modelled
from linkfit.parameter import Parameter
from linkfit.robot import frames
from linkfit.robot.robot import Robot

_SIZE = 0.1  # m. A centre that is less certain than half of this says nothing.
_LEAST_SCALE = 0.02  # Motors' gains drift by as much as they warm up.
_CLEARLY = 0.7  # Of the product of the joints' errors, which a scale must bring them below.
_TURNS = 4  # Of weighing the joints by what is left of them.


def centre_in_tool_frame(evidence: Evidence) -> Iterator[Parameter]:
    """The centre of the one body that `evidence` is of. It needs the mass and moments to show."""
    base, body = evidence.base, evidence.inertias[0]
    T_tool_last = frames.invert(base.chain.T_last_tool)
    centre = body[1:4] / body[0]
    values = T_tool_last[:3, :3] @ centre + T_tool_last[:3, 3]
    slopes = T_tool_last[:3, :3] @ np.c_[-centre, np.eye(3), np.zeros((3, 6))] / body[0]
    for axis, value, slope in zip("xyz", values, slopes, strict=True):
        name, by_sums = f"payload/centre_{axis}", np.linalg.lstsq(base.shares.T, slope)[0]
        if np.allclose(by_sums @ base.shares, slope, atol=1e-3 * np.linalg.norm(slope)):
            gradient = np.r_[by_sums, np.zeros(len(evidence.uncertainty.sizes) - len(by_sums))]
            yield evidence.uncertainty.parameter(name, value, "m", gradient, _SIZE)
        else:
            yield Parameter(name, float(value), np.inf, "m")


def misread_scale(robot: Robot, design: Design) -> float | None:
    """The factor on the `robot`'s own masses, if the efforts clearly need one beside any load.

    Each joint's friction may grow with the load, and so has its own factor.
    """
    own, v = design.bodies_of(robot.chain), design.picked("v")
    direction = np.tanh(v / (0.05 * v.std(axis=0) + 1e-12))
    drives = modelled(robot, design) - own, v, direction, np.ones_like(v)
    others = [design.tool_columns, *(x[..., None] * np.eye(v.shape[1]) for x in drives)]

    def fitted(columns: list[np.ndarray]) -> tuple[float, np.ndarray]:
        """The first weight, and each joint's error."""
        table, left = np.concatenate(columns, axis=-1), design.measured - own
        errors = sizes = joint_rms(design.measured) + 1e-12
        for _ in range(_TURNS):
            weighed = (table / errors[:, None]).reshape(left.size, -1)
            x = np.linalg.lstsq(weighed, (left / errors).ravel())[0]
            errors = joint_rms(table @ x - left) + 1e-3 * sizes
        return float(x[0]), errors

    (change, errors), (_, without) = fitted([own[..., None], *others]), fitted(others)
    is_clear = abs(change) > _LEAST_SCALE and np.prod(errors / without) < _CLEARLY
    return 1 + change if is_clear and change > -1 else None
