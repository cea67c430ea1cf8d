"""Poses and inertias as plain arrays.

Roll, pitch and yaw turn about the fixed x, y and z axes in that order, as in URDF. An inertia's
ten parameters are m, m cx, m cy, m cz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz about the frame's origin.

SciPy converts the rotations of tables. The few that every robot's file needs are here, because
importing SciPy takes longer than loading a robot, and its Euler angles lose digits near ±90°.
"""

from math import atan2, hypot

import numpy as np
from numpy.typing import ArrayLike

from linkfit.robot.description import Inertia

#: The rounding that a few products of rotations leave on entries of size one.
NOISE = 1e-14
#: How far a quaternion's length may be from 1, or R Rᵀ from the identity: two typed decimals.
ROUNDING = 0.02
X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_TENSOR_ENTRIES = np.tril_indices(3)


def snap(values: ArrayLike, noise: float = NOISE) -> np.ndarray:
    """A copy with rounding noise about 0 and ±1 removed, so that graphs can fold those away."""
    array = np.asarray(values, dtype=float)
    nearest = np.clip(np.rint(array), -1.0, 1.0) + 0.0  # Adding zero turns -0.0 into 0.0.
    return np.where(np.abs(array - nearest) < noise, nearest, array)


def skew(vector: ArrayLike) -> np.ndarray:
    """The matrix (3, 3) that takes the cross product with `vector` from the left."""
    x, y, z = np.asarray(vector, dtype=float)
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def rotation_about(axis: ArrayLike, angle: float) -> np.ndarray:
    """The rotation (3, 3) by `angle` about a unit `axis`."""
    along = np.outer(np.asarray(axis), np.asarray(axis))
    return along + np.cos(angle) * (np.eye(3) - along) + np.sin(angle) * skew(axis)


def rotation_from_rpy(rpy: ArrayLike) -> np.ndarray:
    roll, pitch, yaw = np.asarray(rpy, dtype=float)
    return rotation_about(Z, yaw) @ rotation_about(Y, pitch) @ rotation_about(X, roll)


def rotation_from_quaternion(x: float, y: float, z: float, w: float) -> np.ndarray:
    """(3, 3). The quaternion may have any length but zero."""
    length = hypot(x, y, z, w)
    x, y, z, w = x / length, y / length, z / length, w / length
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )


def nearest_rotations(rounded: np.ndarray) -> np.ndarray:
    """The rotations (..., 3, 3) that these matrices were rounded from, or NaN if there is none."""
    square = np.abs(rounded @ rounded.mT - np.eye(3)).max(axis=(-2, -1)) <= ROUNDING
    x, y, z = np.moveaxis(rounded, -2, 0)
    right_handed = np.vecdot(np.cross(x, y), z) > 0
    R = np.where((square & right_handed)[..., None, None], rounded, np.nan)
    for _ in range(4):  # Newton-Schulz: each step squares the distance from a rotation.
        R = 1.5 * R - 0.5 * R @ R.mT @ R
    return R


def rpy_from_rotation(rotation: np.ndarray) -> np.ndarray:
    """Roll, pitch and yaw (3,) that give `rotation` back, also at and near a pitch of ±90°."""
    yaw = np.arctan2(*snap([rotation[1, 0], rotation[0, 0]]))
    # Taking roll from what yaw leaves over makes up for a yaw that is poorly determined.
    rest = rotation_about(Z, -yaw) @ rotation
    roll, pitch = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0])
    return np.array([roll, pitch, yaw])


def pose(rotation: np.ndarray, position: ArrayLike = (0.0, 0.0, 0.0)) -> np.ndarray:
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = rotation, position
    return T


def pose_from_xyz_rpy(xyz: ArrayLike, rpy: ArrayLike = (0.0, 0.0, 0.0)) -> np.ndarray:
    return snap(pose(rotation_from_rpy(rpy), xyz))


def pose_from_xyz_quaternion(xyz: ArrayLike, quaternion_xyzw: np.ndarray) -> np.ndarray:
    return snap(pose(rotation_from_quaternion(*quaternion_xyzw), xyz))


def pose_along(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A frame halfway between two points (3,), whose z runs from the first to the second."""
    x, y, z = end - start
    return pose_from_xyz_rpy((start + end) / 2, (0.0, atan2(hypot(x, y), z), atan2(y, x)))


def invert(T_a_b: np.ndarray) -> np.ndarray:
    """`T_b_a`."""
    R_b_a = T_a_b[:3, :3].T
    return pose(R_b_a, -R_b_a @ T_a_b[:3, 3])


def joint_motion(axis: np.ndarray, prismatic: bool, value: float) -> np.ndarray:
    """The pose (4, 4) reached by a slide along, or a turn about, a unit `axis`."""
    return pose(np.eye(3), axis * value) if prismatic else pose(rotation_about(axis, value))


def joint_value(T: np.ndarray, axis: np.ndarray, prismatic: bool) -> float:
    """The value whose `joint_motion` is nearest to the pose `T` (4, 4)."""
    if prismatic:
        return float(axis @ T[:3, 3])
    R = T[:3, :3]
    return atan2(np.sum(skew(axis) * R), np.trace(R) - axis @ R @ axis)


def tool_text(T: np.ndarray) -> str:
    """A pose (4, 4) as `tool=` takes it: x, y, z in m, and any roll, pitch, yaw in rad."""
    rpy = rpy_from_rotation(T[:3, :3])
    values = np.r_[T[:3, 3], rpy] if rpy.round(6).any() else T[:3, 3]
    return ",".join(f"{value:.6f}" for value in values.round(6) + 0.0)


def parameters_from_inertia(inertia: Inertia) -> np.ndarray:
    cross = skew(inertia.centre)
    about_origin = inertia.tensor - inertia.mass * cross @ cross
    return np.r_[inertia.mass, inertia.mass * inertia.centre, about_origin[_TENSOR_ENTRIES]]


def inertia_from_parameters(parameters: np.ndarray) -> Inertia:
    """The inverse of `parameters_from_inertia`. A massless body has its centre at the origin."""
    mass = float(parameters[0])
    centre = parameters[1:4] / mass if mass else np.zeros(3)
    cross = skew(centre)
    return Inertia(mass, centre, _tensor(parameters) + mass * cross @ cross)


def transform_parameters(T_a_b: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The ten parameters in frame a of a body that has `parameters` in frame b. It is linear."""
    rotation, position = T_a_b[:3, :3], T_a_b[:3, 3]
    mass, moment = parameters[0], rotation @ parameters[1:4]
    shift, lever = skew(position), skew(moment)
    tensor = rotation @ _tensor(parameters) @ rotation.T
    tensor -= mass * shift @ shift + shift @ lever + lever @ shift
    return np.r_[mass, moment + mass * position, tensor[_TENSOR_ENTRIES]]


def _tensor(parameters: np.ndarray) -> np.ndarray:
    xx, xy, yy, xz, yz, zz = parameters[4:]
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]], dtype=float)


def pseudo_inertia(parameters: np.ndarray) -> np.ndarray:
    """(4, 4): the second moments of the mass in homogeneous coordinates. It is linear."""
    tensor, moment = _tensor(parameters), parameters[1:4]
    spread = np.trace(tensor) / 2 * np.eye(3) - tensor
    return np.block([[spread, moment[:, None]], [moment, parameters[0]]])


def parameters_from_pseudo_inertia(matrix: np.ndarray) -> np.ndarray:
    """(..., 10) from (..., 4, 4)."""
    spread = matrix[..., :3, :3]
    tensor = np.trace(spread, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - spread
    return np.concatenate([matrix[..., 3, [3, 0, 1, 2]], tensor[..., *_TENSOR_ENTRIES]], axis=-1)


def is_possible(parameters: np.ndarray) -> bool:
    """Whether some solid body has these ten parameters."""
    return bool(np.linalg.eigvalsh(pseudo_inertia(parameters))[0] > 0)
