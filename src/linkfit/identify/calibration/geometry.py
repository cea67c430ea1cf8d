"""What calibration may change, and the network from those changes to the tool's pose.

The changes are six for the instrument's frame, six for each joint's placement and six for the tool
(three shifts, then three tilts), and then each joint's compliance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import casadi as ca
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from linkfit.network import Network
from linkfit.robot import workspace
from linkfit.robot.deflection import Deflection
from linkfit.robot.description import Chain
from linkfit.robot.kinematics import Pose, basis_about, fixed_placements, path_poses, turn

#: Where the first joint's six changes start. Those before are the instrument's, not the arm's.
ARM = 6
_WORTH_COMPILING = 400  # Rows. A whole fit of fewer is interpreted sooner than it is compiled.
_USUAL_ERROR = 1e-3  # Of a drawing: a milliradian of tilt, or a thousandth of the reach.
_ROUGH_ZERO = 25.0  # Times the usual offset, which is about 3°: so the measurements alone decide.
_USUAL_SAG = 5e-4  # rad, of a geared joint under its typical load.


@dataclass(frozen=True)
class Change:
    """One of the numbers. Those of one `group` are expected to be of one size, about `scale`.

    Of several that have the same effect, the one of lowest `rank` is fitted.
    """

    name: str
    unit: str
    group: str
    scale: float
    rank: int = 0


@dataclass(frozen=True, eq=False)
class Geometry:
    """The starting `chain`, and the starting `deflection` of the same joints.

    `rough` names the joints whose zeros were far out, and have been put right only roughly.
    """

    chain: Chain
    deflection: Deflection
    rough: frozenset[str] = frozenset()

    @cached_property
    def length(self) -> float:
        """The metres that weigh as much as one radian: half of the reach."""
        lower, upper = workspace.sampling_box(self.chain)
        ball = workspace.bounding_ball(replace(self.chain, lower=lower, upper=upper))
        return max(ball.radius / 2, 0.01)

    @property
    def tool(self) -> int:
        """Where the tool's six start."""
        return ARM + 6 * self.chain.depth

    @property
    def compliance(self) -> int:
        """Where the compliances start."""
        return self.tool + 6

    def offset(self, body: int) -> int:
        """Where the offset of the path's `body` is."""
        return ARM + 6 * body + (2 if self.chain.bodies[body].prismatic else 5)

    @cached_property
    def _directions(self) -> list[np.ndarray]:
        """For each six, the directions (3, 3) by row. A joint's third is its axis."""
        found = []
        for body in self.chain.bodies[: self.chain.depth]:
            across = [v * np.sign(v[np.abs(v).argmax()]) for v in basis_about(body.axis).T[:2]]
            found.append(np.array([*across, body.axis]))
        return [np.eye(3), *found, np.eye(3)]

    def _six(
        self, owner: str, part: str, directions: np.ndarray, ranks: list[int], size: float
    ) -> list[Change]:
        # Two directions around a slanted axis can be nearest to one letter, but need two names.
        letters = ["xyz"[k] for k in linear_sum_assignment(-np.abs(directions))[1]]
        kinds = [("shift", "m", size * 2 * self.length), ("tilt", "rad", size)]
        return [
            Change(f"{owner} {verb} {letter}", unit, f"{part} {verb}", scale, rank)
            for ((verb, unit, scale), letter), rank in zip(
                product(kinds, letters), ranks, strict=True
            )
        ]

    @cached_property
    def changes(self) -> list[Change]:
        """In rank: the instrument and rough zeros, the tool, offsets, across an axis, along it."""
        found = self._six("instrument", "instrument", np.eye(3), [0] * 6, 1.0)
        for k, body in enumerate(self.chain.bodies[: self.chain.depth], 1):
            owner = "joint tool" if body.joint == "tool" else body.joint
            part = "base" if k == 1 else "link"
            six = self._six(owner, part, self._directions[k], [4, 4, 6, 3, 3, 5], _USUAL_ERROR)
            slot = 2 if body.prismatic else 5
            # One zero can slip alone, so each is a group of its own.
            unit, scale = six[slot].unit, 2 * six[slot].scale
            six[slot] = Change(f"{owner} offset", unit, f"offset {k}", scale, rank=2)
            if body.joint in self.rough:
                six[slot] = replace(six[slot], scale=_ROUGH_ZERO * scale, rank=0)
            found += six
        found += self._six("tool", "tool", np.eye(3), [1] * 6, _USUAL_ERROR)
        loads = np.maximum(self.typical_loads, 1e-9)
        return found + [
            Change(f"{name} compliance", "rad/(N·m)", "compliance", _USUAL_SAG / load, rank=7)
            for name, load in zip(self.chain.joint_names, loads, strict=True)
        ]

    @cached_property
    def typical_loads(self) -> np.ndarray:
        """(joints,): the RMS of gravity's torque within the limits. Zero for a sliding joint."""
        q = workspace.random_configurations(self.chain, 200, 0)
        loads = np.sqrt(np.mean(self.loads(q=q)["load"] ** 2, axis=0))
        return np.where(self.chain.prismatic, 0.0, loads)

    @cached_property
    def loads(self) -> Network:
        """From readings to the holding `load`, and the `features` that compensation sees."""
        shape, turning = self.chain.lower.shape, int(np.count_nonzero(~self.chain.prismatic))
        return Network(
            "loads",
            lambda q: {"load": self.deflection.load(q), "features": self.deflection.features(q)},
            {"q": shape},
            shapes={"load": shape, "features": (shape[0] + turning,)},
        )

    def _moves(self, x: ca.SX) -> list[Pose]:
        moves = []
        for k, (a, b, c) in enumerate(self._directions):
            shift, tilt = x[6 * k : 6 * k + 3], x[6 * k + 3 : 6 * k + 6]
            R = turn(a, tilt[0]) @ turn(b, tilt[1]) @ turn(c, tilt[2])
            moves.append(Pose(R, ca.SX(np.column_stack([a, b, c])) @ shift))
        return moves

    def six_of(self, k: int, move: np.ndarray) -> np.ndarray:
        """The k-th six changes that make this `move` (4, 4)."""
        axes = self._directions[k]
        sense = np.linalg.det(axes)  # In left-handed axes, each turn runs the other way.
        tilts = Rotation.from_matrix(axes @ move[:3, :3] @ axes.T).as_euler("XYZ") * sense
        return np.r_[axes @ move[:3, 3], tilts]

    def moves(self, x: np.ndarray) -> list[np.ndarray]:
        """Each six as a pose (4, 4), which follows the starting placement."""
        return [np.array(ca.evalf(move.matrix)) for move in self._moves(ca.SX(x))]

    @cached_property
    def network(self) -> Network:
        """The `pose`, and its `twist` (6, changes + joints) by each change and `extra` angle."""
        chain, deflection, n = self.chain, self.deflection, len(self.chain.lower)

        def formula(q: ca.SX, x: ca.SX, extra: ca.SX) -> dict[str, ca.SX]:
            frame, *moves = self._moves(x)
            start = fixed_placements(chain)
            placed = [T @ m for T, m in zip([*start[: chain.depth], start[-1]], moves, strict=True)]
            true_q = q + deflection.offsets(q) - x[self.compliance :] * deflection.load(q) + extra
            T = frame @ path_poses(replace(chain, deflection=None), placed, true_q)[-1]
            # A small turn away from axes that are held still is the angular part of a twist.
            held = ca.SX.sym("held", 3, 3)
            turned = sum(ca.cross(held[:, k], T.R[:, k]) for k in range(3)) / 2
            twist = ca.jacobian(ca.vertcat(T.p, turned), ca.vertcat(x, extra))
            return {"pose": T.matrix, "twist": ca.cse(ca.substitute(twist, held, T.R))}

        inputs = {"q": (n,), "x": (len(self.changes),), "extra": (n,)}
        return Network("calibration", formula, inputs)

    def at(
        self, q: np.ndarray, x: np.ndarray, extra: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's poses and twists for rows of readings."""
        extra = np.zeros(q.shape[1]) if extra is None else extra
        x = x[: len(self.changes)]
        if len(q) > _WORTH_COMPILING:
            result = self.network(q=q, x=x, extra=extra, threads=1)
        else:
            result = self.network.interpreted(q=q, x=x, extra=extra)
        return result["pose"], result["twist"]

    def outward(self, poses: np.ndarray) -> np.ndarray:
        """(rows, 3): from the first joint to the tool, which is how a larger arm would move it."""
        return poses[:, :3, 3] - self.chain.bodies[0].T_parent_body[:3, 3]

    def by_rank(self) -> np.ndarray:
        """The indices of all changes but the compliances."""
        return np.argsort([c.rank for c in self.changes[: self.compliance]], kind="stable")

    def distinct(self, twists: np.ndarray, order: np.ndarray, *tolerances: float) -> np.ndarray:
        """Those in `order` whose effect (rows, 3 or 6, changes) no earlier ones can copy.

        There is a pass for each of the falling `tolerances`. So a change with a clear effect of its
        own is taken before one that would have to be huge to do the same.
        """
        rows = np.r_[1, 1, 1, np.full(3, self.length)][: twists.shape[1], None]
        columns = (twists * rows).reshape(-1, twists.shape[2]) / np.sqrt(len(twists))
        basis, kept = np.empty((len(columns), 0)), []
        for tolerance, k in product(tolerances, order):
            left = columns[:, k] / (self.length if self.changes[k].unit == "rad" else 1)
            for _ in range(2):  # One pass of Gram-Schmidt leaves rounding errors in.
                left = left - basis @ (basis.T @ left)
            size = np.linalg.norm(left)
            if size > (tolerance if self.changes[k].rank else tolerances[-1]):
                basis = np.column_stack([basis, left / size])
                kept.append(k)
        return np.array(kept, int)
