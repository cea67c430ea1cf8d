"""What a path does with the joints that its targets leave to spare.

Each row takes the answer nearest to one posture, the anchor. That depends on the target alone, so
a repeated path gives repeated joint values. The least step from row to row would drift.
"""

import casadi as ca
import numpy as np

from linkfit.ik.problem import Arm, IKProblem
from linkfit.network import Network
from linkfit.network.algebra import Cholesky

PULLS = 8  # At most, in each row. One spare joint takes three, and the next row goes on from there.
_SETTLED = 1e-7  # Radians: too little to show in a joint's speed.
_NULL = 1e-9  # A motion counts as free if its squared effect on the target is below this.
_ZONE = 0.35  # Radians from a limit, within which a joint is pushed back.
_PUSH = 20.0  # At the limit, the push is that of a joint this many radians from the anchor.
_FLATTEST = 0.3  # Of a straight family's curvature. Newton's step is capped where it is flatter.


def rest_at(arm: Arm, anchor: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """What `pull` takes as `rest`: the anchor, and where the push from each of `limits` begins."""
    zone = _ZONE * arm.units
    return np.r_[anchor, np.minimum(limits[0] + zone, anchor), np.maximum(limits[1] - zone, anchor)]


def pull(problem: IKProblem) -> Network:
    """From an answer `q`, the `start` of a polish that ends nearer the anchor, unless it is `done`.

    It is a Newton step along the family of answers. The row's `first` answer came from the one
    `before`, and the pulls together go no further than that, so the path stays continuous.
    """
    arm, n, moving = problem.arm, problem.arm.joints, problem.steering_joints
    per_radian = 1 / arm.units

    def formula(q: ca.SX, first: ca.SX, before: ca.SX, rest: ca.SX) -> dict[str, ca.SX]:
        anchor, lower, upper = ca.vertsplit(rest, n)
        depth = (ca.fmax(q - upper, 0) - ca.fmax(lower - q, 0)) * (per_radian / _ZONE)
        downhill = ((anchor - q) * per_radian - _PUSH * depth * ca.fabs(depth))[:moving]
        stiffness = (1 + 2 * _PUSH / _ZONE * ca.fabs(depth))[:moving]

        jacobian = arm.linearised(q)[1][: problem.task.equations, :moving]
        factors = Cholesky(jacobian @ jacobian.T + _NULL * ca.SX.eye(jacobian.shape[0]))
        multipliers = factors.solve(jacobian @ downhill)
        way = downhill - jacobian.T @ multipliers
        some = ca.SX.sym("way", moving)
        along = ca.vertcat(some, ca.SX.zeros(n - moving)) * arm.units
        bend = ca.substitute(ca.jtimes(jacobian @ some, q, along), some, way)
        straight = ca.dot(stiffness, way**2)
        curvature = ca.fmax(straight + ca.dot(multipliers, bend), _FLATTEST * straight)

        size = ca.norm_2(way) + _SETTLED**2
        left = ca.norm_2((first - before) * per_radian) - ca.norm_2((q - first) * per_radian)
        length = ca.fmin(size**3 / (curvature + _SETTLED**4), left)
        step = ca.vertcat(way * (length / size), ca.SX.zeros(n - moving))
        return {"start": q + step * arm.units, "done": length < _SETTLED}

    return Network("pull", formula, {"q": (n,), "first": (n,), "before": (n,), "rest": (3 * n,)})
