"""Orientations as tables spell them, to and from matrices. A row that is no rotation gives NaN.

SciPy knows the conventions of angles. Importing it adds a quarter to a short `linkfit ik` and half
to `linkfit fk`, so the quaternions that linkfit itself writes do without it.
"""

import warnings

import numpy as np

from linkfit.robot.frames import ROUNDING, nearest_rotations

INTRINSIC_XYZ = "intrinsic XYZ angles"
"""Roll, pitch and yaw about the moving x, y and z axes, in that order."""


def unit_vectors(vectors: np.ndarray, slack: float = np.inf) -> np.ndarray:
    """(rows, n) scaled to length 1; NaN where the length is zero or further than `slack` from 1."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where((length > 0) & (np.abs(length - 1) <= slack), length, np.nan)


def to_matrices(form: str, values: np.ndarray) -> np.ndarray:
    """(rows, 3, 3) from a 'quaternion' (xyzw), 'matrix', 'rotation vector' or 'roll-pitch-yaw'."""
    if form == "quaternion":
        return _from_quaternion_xyzw(values)
    if form == "matrix":
        return nearest_rotations(values.reshape(-1, 3, 3))
    return _from_angles(form, values)


def to_angles(form: str, R: np.ndarray) -> np.ndarray:
    """(rows, 3) in radians, as a 'rotation vector' or 'roll-pitch-yaw', from (rows, 3, 3)."""
    from scipy.spatial.transform import Rotation

    sound = np.isfinite(R).all(axis=(1, 2))
    turns = Rotation.from_matrix(np.where(sound[:, None, None], R, np.eye(3)))
    # At a pitch of ±90° SciPy warns that other angles would do as well.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        angles = turns.as_rotvec() if form == "rotation vector" else turns.as_euler("xyz")
    return np.where(sound[:, None], angles, np.nan)


def _from_angles(form: str, angles: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    # SciPy may refuse a whole batch for one bad row.
    sound = np.isfinite(np.linalg.norm(angles, axis=1))
    finite = np.where(sound[:, None], angles, 0.0)
    if form == "rotation vector":
        R = Rotation.from_rotvec(finite).as_matrix()
    else:
        R = Rotation.from_euler("XYZ" if form == INTRINSIC_XYZ else "xyz", finite).as_matrix()
    return np.where(sound[:, None, None], R, np.nan)


def _from_quaternion_xyzw(quaternions: np.ndarray) -> np.ndarray:
    """(rows, 4) to (rows, 3, 3)."""
    x, y, z, w = unit_vectors(quaternions, ROUNDING).T
    R = np.empty((len(x), 3, 3))
    for i, (a, b, c) in enumerate([(x, y, z), (y, z, x), (z, x, y)]):
        j, k = (i + 1) % 3, (i + 2) % 3
        R[:, i, i] = 1 - 2 * (b * b + c * c)
        R[:, j, k] = 2 * (b * c - a * w)
        R[:, k, j] = 2 * (b * c + a * w)
    return R


def to_quaternion_xyzw(R: np.ndarray) -> np.ndarray:
    """(rows, 3, 3) to (rows, 4), with w >= 0."""
    # 4 q qᵀ is linear in R. Its row with the largest diagonal entry is the best-conditioned q.
    trace = np.trace(R, axis1=1, axis2=2)
    outer = np.empty((len(R), 4, 4))
    outer[:, :3, :3] = R + R.mT
    outer[:, range(3), range(3)] += (1 - trace)[:, None]
    outer[:, 3, :3] = outer[:, :3, 3] = R[:, [2, 0, 1], [1, 2, 0]] - R[:, [1, 2, 0], [2, 0, 1]]
    outer[:, 3, 3] = 1 + trace
    best = np.diagonal(outer, axis1=1, axis2=2).argmax(axis=1)
    quaternions = unit_vectors(outer[np.arange(len(R)), best])
    return np.where(quaternions[:, 3:] < 0, -quaternions, quaternions) + 0.0
