"""A fitted payload, as a controller's pendant asks for it."""

from collections.abc import Iterator

import numpy as np

from linkfit.identify.dynamics.evidence import Evidence
from linkfit.parameter import Parameter
from linkfit.robot import frames

_SIZE = 0.1  # m. A centre that is less certain than half of this says nothing.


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
