"""Where the bodies are: the one statement of a chain's kinematics, as CasADi expressions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from linkfit.network import Network, Weight
from linkfit.robot import frames
from linkfit.robot.description import Body, Chain


@dataclass(frozen=True, eq=False)
class Pose:
    """A rotation (3, 3) and a position (3,), as expressions. `T_a_b @ T_b_c` is `T_a_c`."""

    R: ca.SX
    p: ca.SX

    @classmethod
    def of(cls, matrix: np.ndarray | ca.SX) -> "Pose":
        return cls(ca.SX(matrix[:3, :3]), ca.SX(matrix[:3, 3]))

    def __matmul__(self, other: "Pose") -> "Pose":
        return Pose(self.R @ other.R, self.R @ other.p + self.p)

    @property
    def matrix(self) -> ca.SX:
        return ca.vertcat(ca.horzcat(self.R, self.p), ca.DM([[0, 0, 0, 1]]))


def basis_about(axis: np.ndarray) -> np.ndarray:
    """A rotation (3, 3) whose z is `axis`. For a coordinate axis it has only zeros and ones."""
    other = np.eye(3)[np.argmin(np.abs(axis))]
    x = other - (other @ axis) * axis
    x /= np.linalg.norm(x)
    return frames.snap(np.column_stack([x, np.cross(axis, x), axis]))


def turn(axis: np.ndarray, angle: ca.SX) -> ca.SX:
    """The rotation (3, 3) about a constant unit axis."""
    along = np.outer(axis, axis)
    return along + ca.cos(angle) * ca.SX(np.eye(3) - along) + ca.sin(angle) * ca.skew(ca.SX(axis))


def joint_motion(body: Body, q: ca.SX) -> Pose:
    """What a body's joint adds to its placement."""
    value = body.multiplier * q[body.variable] + body.offset
    if body.prismatic:
        return Pose(ca.SX(np.eye(3)), ca.SX(body.axis) * value)
    return Pose(turn(body.axis, value), ca.SX.zeros(3))


def _nominal(chain: Chain) -> list[np.ndarray]:
    return [*(body.T_parent_body for body in chain.bodies), chain.T_last_tool]


def geometry_weights(chain: Chain) -> dict[str, Weight]:
    """One row for each body and a last for the tool: where it is fixed to its parent.

    `origins` is in the parent's frame. `tilts` is roll, pitch and yaw on top of the file's
    rotation.
    """
    origins = np.array([T[:3, 3] for T in _nominal(chain)])
    return {"origins": Weight(origins, "m"), "tilts": Weight(np.zeros_like(origins), "rad")}


def placements(chain: Chain, origins: ca.SX, tilts: ca.SX) -> list[Pose]:
    """`T_parent_body` at zero for each body, then `T_last_tool`, from `geometry_weights`."""
    x, y, z = np.eye(3)
    return [
        Pose(
            ca.SX(T[:3, :3]) @ turn(z, tilts[k, 2]) @ turn(y, tilts[k, 1]) @ turn(x, tilts[k, 0]),
            origins[k, :].T,
        )
        for k, T in enumerate(_nominal(chain))
    ]


def fixed_placements(chain: Chain) -> list[Pose]:
    """The same as constants."""
    return [Pose.of(T) for T in _nominal(chain)]


def path_poses(chain: Chain, placed: Sequence[Pose], q: ca.SX) -> list[Pose]:
    """`T_base_body` for each body from base to tool, then `T_base_tool`."""
    T, poses = Pose.of(np.eye(4)), []
    if chain.deflection:
        q = chain.deflection.apply(q=q)["deflected"]
    for body, placement in zip(chain.bodies[: chain.depth], placed, strict=False):
        T = T @ placement @ joint_motion(body, q)
        poses.append(T)
    return [*poses, T @ placed[-1]]


def tool_jacobian(chain: Chain, placed: Sequence[Pose], q: ca.SX) -> tuple[Pose, ca.SX]:
    """`T_base_tool`, and the tool's twist (6, joints) for each joint's rate, in the tool's axes.

    Walking from the tool to the base yields each column on the way, and keeps the most zeros.
    """
    if chain.deflection:
        deflected = chain.deflection.apply(q=q)
        T, jacobian = tool_jacobian(replace(chain, deflection=None), placed, deflected["deflected"])
        return T, jacobian @ deflected["d_deflected_d_q"]
    T = placed[-1]
    jacobian = ca.SX.zeros(6, q.numel())
    for k in reversed(range(chain.depth)):
        body = chain.bodies[k]
        axis = ca.SX(body.axis)
        if body.prismatic:
            twist = ca.vertcat(T.R.T @ axis, ca.SX.zeros(3))
        else:
            twist = ca.vertcat(T.R.T @ ca.cross(axis, T.p), T.R.T @ axis)
        jacobian[:, body.variable] += body.multiplier * twist
        T = placed[k] @ (joint_motion(body, q) @ T)
    return T, jacobian


def pose_network(chain: Chain) -> Network:
    def formula(q: ca.SX, **geometry: ca.SX) -> dict[str, ca.SX]:
        return {"pose": path_poses(chain, placements(chain, **geometry), q)[-1].matrix}

    return Network("pose", formula, {"q": chain.lower.shape}, geometry_weights(chain))


def jacobian_network(chain: Chain) -> Network:
    def formula(q: ca.SX, **geometry: ca.SX) -> dict[str, ca.SX]:
        T, jacobian = tool_jacobian(chain, placements(chain, **geometry), q)
        return {"jacobian": ca.vertcat(T.R @ jacobian[:3, :], T.R @ jacobian[3:, :])}

    joints = chain.lower.shape
    shapes = {"jacobian": (6, *joints)}
    return Network("jacobian", formula, {"q": joints}, geometry_weights(chain), shapes)


def skeleton_network(chain: Chain) -> Network:
    def formula(q: ca.SX, **geometry: ca.SX) -> dict[str, ca.SX]:
        poses = path_poses(chain, placements(chain, **geometry), q)
        return {"points": ca.horzcat(ca.SX.zeros(3), *(T.p for T in poses)).T}

    return Network("skeleton", formula, {"q": chain.lower.shape}, geometry_weights(chain))


def bodies_network(chain: Chain) -> Network:
    """`T_base_body` for every body, side branches included, one below the other."""

    def formula(q: ca.SX) -> dict[str, ca.SX]:
        if chain.deflection:
            q = chain.deflection.apply(q=q)["deflected"]
        poses: list[Pose] = []
        for body, placement in zip(chain.bodies, fixed_placements(chain), strict=False):
            T = placement @ joint_motion(body, q)
            poses.append(T if body.parent < 0 else poses[body.parent] @ T)
        return {"poses": ca.vertcat(*(T.matrix for T in poses))}

    return Network("bodies", formula, {"q": chain.lower.shape})
