"""The formulas of the coarse test. A pose is the rows of its rotation, and then its position."""

from itertools import combinations

import casadi as ca
import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.world import BODY_ROWS, POSITION, ROTATION
from linkfit.network import Network
from linkfit.network.algebra import choose, clip, merged

POSE = 12
_TINY = 1e-30  # Keeps an edge of no length, or a triangle of no area, from dividing by zero.
_SLIVER = 1e-12  # The squared sine below which a triangle's edges stand in for it.


def body_poses(arm: CoveredArm) -> Network:
    """From `q` to the `poses`, the base's first, and to which pairs one joint proves `apart`."""
    joints = len(arm.linkage.lower)

    def formula(q: ca.SX) -> dict[str, ca.SX]:
        poses, apart, _ = placed(arm, q, ca.SX.zeros(joints))
        return {"poses": poses, "apart": apart}

    shapes = {"apart": (len(arm.self_pairs),)}
    return Network("body_poses", formula, {"q": (joints,)}, shapes=shapes)


def placed(arm: CoveredArm, q: ca.SX, change: ca.SX) -> tuple[ca.SX, ca.SX, ca.SX]:
    """The poses at `q`; the pairs that are apart within `change` of it; and each joint's sway."""
    joints, bodies, pairs = q.numel(), len(arm.linkage.mounts), arm.self_pairs
    frames = arm.linkage.frames.apply(interval=ca.vertcat(q, change, 0 * q))["frames"]
    poses = [ca.vec(np.eye(3)), ca.DM.zeros(3)]
    for row in range(0, bodies * BODY_ROWS, BODY_ROWS):
        poses.append(frames[row + ROTATION : row + ROTATION + 9])
        poses.append(frames[row + POSITION : row + POSITION + 3])
    wrapped, sway, known = ca.vertsplit(frames[bodies * BODY_ROWS :], joints)
    apart = ca.SX.zeros(len(pairs))
    for k, pair in enumerate(pairs):
        ranges = (pair[f"safe_{name}"].tolist() for name in ("joint", "middle", "half", "turn"))
        for joint, middle, half, turn in zip(*ranges, strict=True):
            if joint >= 0:
                away = ca.fabs(wrapped[joint] - middle)
                safe = ca.fmin(away, turn - away) + sway[joint] < half
                apart[k] = ca.logic_or(apart[k], ca.logic_and(safe, known))
    return ca.vertcat(*poses), apart, sway


def relative_pose() -> Network:
    """The `first` pose in the frame of the `second`."""

    def formula(first: ca.SX, second: ca.SX) -> dict[str, ca.SX]:
        R_base_first, R_base_second = (ca.reshape(T[:9], 3, 3).T for T in (first, second))
        R, p = R_base_second.T @ R_base_first, R_base_second.T @ (first[9:] - second[9:])
        return {"pose": ca.vertcat(ca.vec(R.T), p)}

    return Network("relative_pose", formula, {"first": (POSE,), "second": (POSE,)})


def gjk_step() -> Network:
    """Of the triangles that a new `corner` makes with two of the old, the nearest to the origin.

    It gives that one, and its `nearest` point.
    """

    def formula(triangle: ca.SX, corner: ca.SX) -> dict[str, ca.SX]:
        faces = [
            ca.vertcat(_nearest_point(corner, b, c), corner, b, c)
            for b, c in combinations(ca.vertsplit(triangle, 3), 2)
        ]
        best = _nearest(*faces)
        return merged({"next_triangle": best[3:], "nearest": best[:3]})

    return Network("gjk_step", formula, {"triangle": (9,), "corner": (3,)})


def _nearest(*rows: ca.SX) -> ca.SX:
    """The row that starts with the point nearest to the origin."""
    best = rows[0]
    for row in rows[1:]:
        best = choose(ca.sumsqr(row[:3]) < ca.sumsqr(best[:3]), row, best)
    return best


def _nearest_point(a: ca.SX, b: ca.SX, c: ca.SX) -> ca.SX:
    """Of a triangle whose edge from `b` to `c` is known to be no nearer than the rest."""
    ab, ac = b - a, c - a
    on_edges = (a + clip(-ca.dot(a, e) / (ca.sumsqr(e) + _TINY), 0, 1) * e for e in (ab, ac))
    normal = ca.cross(ab, ac)
    area = ca.sumsqr(normal)
    of_b, of_c = ca.dot(a, ca.cross(normal, ac)), ca.dot(a, ca.cross(ab, normal))
    flat = area > _SLIVER * ca.sumsqr(ab) * ca.sumsqr(ac) + _TINY
    inside = ca.logic_all(ca.vertcat(flat, of_b >= 0, of_c >= 0, of_b + of_c <= area))
    return choose(inside, normal * ca.dot(a, normal) / area, _nearest(*on_edges))
