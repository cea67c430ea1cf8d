"""Inertias that give the same efforts in fewer operations (Gautier and Khalil's regrouping)."""

import numpy as np

from linkfit.robot import frames
from linkfit.robot.description import Chain


def lumped_inertias(chain: Chain) -> np.ndarray:
    """(bodies, 10), with many zeros. They are no real bodies'.

    Whatever of a body is symmetric about its joint's axis moves as if its parent carried it: its
    mass at the origin, its first moment along the axis, and the inertia of a rod on the axis.
    """
    inertias = np.array([body.inertia for body in chain.bodies])
    for k, body in reversed(list(enumerate(chain.bodies))):
        if body.prismatic:
            continue
        own, axis = inertias[k], body.axis
        across = (np.eye(3) - np.outer(axis, axis))[np.tril_indices(3)]
        side = across.argmax()  # The entry of the tensor that becomes zero.
        rod = across * own[4 + side] / across[side]
        symmetric = np.r_[own[0], (own[1:4] @ axis) * axis, rod]
        own -= symmetric
        if body.parent >= 0:
            inertias[body.parent] += frames.transform_parameters(body.T_parent_body, symmetric)
    return inertias
