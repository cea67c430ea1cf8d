"""The large unknowns alone: the joints' zeros, the tool on the arm, and the instrument beside it.

They may be anywhere, so many guesses are improved side by side. Arrays start with one row for each.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from linkfit.errors import LinkfitError
from linkfit.identify.calibration.measurements import Measurements
from linkfit.identify.calibration.outliers import FEWEST_FOR_OUTLIERS, LEAST_KEPT
from linkfit.robot import frames
from linkfit.robot.robot import Robot

_SCATTERED = 0.3  # rad. No arm's orientations scatter so much about one turn of the tool.
_SMALL_TURN = 0.05  # rad. The fit's own tilts take up a turn of the tool that is smaller.
_RIDGE = 1e-5  # Holds at zero a shift that the rows hardly show, and damps the other steps.
_LONGEST_STEP = 1.0  # rad. A sine is nothing like its tangent beyond this.
_STEPS, _SETTLED = 30, 1e-4  # A guess has settled when no zero moves by more radians than this.
_OWN_EFFECT = 0.01  # Of `length` a radian. A zero that has less to itself cannot be told.


@dataclass(frozen=True, eq=False)
class Alignment:
    """The `zeros` (joints,) to add to the readings, and the tool's `shift` (3,) in its own axes.

    `errors` (rows,) are in m. `misfit` is their RMS without the worst, which may be outliers, and
    with an allowance for the number of unknowns.
    """

    zeros: np.ndarray
    shift: np.ndarray
    T_base_instrument: np.ndarray
    errors: np.ndarray
    misfit: float
    #: The measured values less the unknowns.
    freedom: int


@dataclass(frozen=True, eq=False)
class RoughProblem:
    """`length` is the metres that weigh as much as a radian. With `frame`, that is fitted too."""

    robot: Robot
    data: Measurements
    frame: bool
    length: float

    @cached_property
    def sizes(self) -> np.ndarray:
        """(joints,): what counts as one radian of each joint's zero."""
        return np.where(self.robot.prismatic, self.length, 1.0)

    @cached_property
    def _touches(self) -> np.ndarray:
        """(rows, points): a one where the row touches the point."""
        return (self.data.seen[:, None] == np.unique(self.data.seen)).astype(float)

    @cached_property
    def hidden(self) -> dict[int, str]:
        """The joints whose zeros cannot be told from the "tool", the "frame" or other "joints"."""
        joints, q = len(self.sizes), self.data.q[None]
        anywhere = self.length * np.array([[0.2, 0.3, 0.4]])
        design = self._linearised(q, anywhere, np.ones(q.shape[:2]))[1][0]
        design = design.reshape(-1, design.shape[-1]) / np.sqrt(len(self.data)) / self.length
        zeros, tool, frame = np.split(design, [joints, joints + self.data.width], axis=1)
        others = {"tool": tool, "frame": np.hstack([tool, frame])}
        found: dict[int, str] = {}
        for k in range(joints):
            if self.data.kind == "points" and np.linalg.norm(zeros[:, k]) < _OWN_EFFECT:
                found[k] = "frame"
                continue
            earlier = [j for j in range(k) if j not in found]
            others["joints"] = np.hstack([tool, frame, zeros[:, earlier]])
            for cause, columns in others.items():
                copy = columns @ np.linalg.lstsq(columns, zeros[:, k], _OWN_EFFECT / 10)[0]
                if np.linalg.norm(zeros[:, k] - copy) < _OWN_EFFECT:
                    found.setdefault(k, cause)
        if self.data.kind == "points":  # It turns the points with it, wherever the tool is.
            found[self.robot.chain.bodies[0].variable] = "frame"
        return found

    def _linearised(
        self, q: np.ndarray, shift: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The residuals (guesses, rows, width) in m, their Jacobian, and the instrument's frames.

        The unknowns are the zeros, the tool's shift and any turn, and any motion of the frame. The
        last two are also solved for in closed form.
        """
        data, poses = self.data, self.robot.forward_kinematics(q, threads=1)
        twists = self.robot.jacobian(q, threads=1) * self.sizes
        R, T = poses[..., :3, :3], np.tile(np.eye(4), (len(q), 1, 1))
        lever = np.einsum("grij,gj->gri", R, shift)
        p, spin = poses[..., :3, 3] + lever, twists[..., 3:, :]
        by_zero = twists[..., :3, :] + np.cross(spin, lever[..., None], axis=-2)
        if data.kind == "points":
            both = np.concatenate([p[..., None], by_zero, R * self.length], axis=-1)
            shares = self._touches.T * weights[:, None] / (weights @ self._touches)[..., None]
            means = self._touches @ (shares @ both.reshape(*q.shape[:2], -1))
            both -= means.reshape(both.shape)
            return both[..., 0], both[..., 1:], T

        if self.frame:
            T = rigid_match(data.positions, p, weights)
        residuals = p - data.positions @ T[:, :3, :3].mT - T[:, None, :3, 3]
        joints, turns = len(self.sizes), data.width - 3
        jacobian = np.zeros((*q.shape[:2], data.width, joints + data.width + 6 * self.frame))
        jacobian[..., :3, :joints] = by_zero
        jacobian[..., :3, joints : joints + 3] = R * self.length
        if self.frame:
            jacobian[..., :3, -6:-3] = np.eye(3) * self.length
            jacobian[..., :3, -3:] = np.cross(p[..., None, :], np.eye(3)).mT
        if turns:
            arc = self.length / 3  # As in the verdict.
            seen = T[:, None, :3, :3] @ data.seen[:, :3, :3]
            turn = _nearest_rotation(np.einsum("gr,grij->gij", weights, R.mT @ seen))
            residuals = np.concatenate([residuals, arc * _chords(R @ turn[:, None] @ seen.mT)], -1)
            jacobian[..., 3:, :joints] = arc * spin
            jacobian[..., 3:, joints + 3 : joints + 6] = arc * R
            if self.frame:
                jacobian[..., 3:, -3:] = -arc * np.eye(3)
        return residuals, jacobian, T

    def solve(
        self,
        zeros: np.ndarray,
        free: np.ndarray,
        readings: np.ndarray | None = None,
        steps: int = _STEPS,
    ) -> list[Alignment]:
        """Gauss and Newton's steps from each guess of the `zeros`, in spite of outliers.

        `free` (guesses, joints) marks the zeros that may move. `readings` (guesses, rows, joints)
        take the place of the data's.
        """
        count, (rows, joints) = len(zeros), self.data.q.shape
        q = np.broadcast_to(self.data.q if readings is None else readings, (count, rows, joints))
        zeros, shift, weights = zeros.copy(), np.zeros((count, 3)), np.ones((count, rows))
        if self.data.kind != "points":
            # A position that is absurdly far would outweigh all others in the first round.
            middle = np.median(self.data.positions, axis=0)
            weights *= robust_weights(np.linalg.norm(self.data.positions - middle, axis=1))
        moving, tool = np.arange(count), slice(joints, joints + 3)
        for number in range(steps):
            at = q[moving] + zeros[moving, None]
            residuals, jacobian, _ = self._linearised(at, shift[moving], weights[moving])
            if number:  # At first the tool is still missing, which is no fault of any row.
                weights[moving] = robust_weights(np.linalg.norm(residuals, axis=2))
            root = np.sqrt(weights[moving] / weights[moving].sum(axis=1, keepdims=True))
            jacobian[..., :joints] *= free[moving, None, None]
            A = (jacobian * root[..., None, None]).reshape(len(moving), -1, jacobian.shape[-1])
            gradient = A.mT @ (residuals * root[..., None]).reshape(len(moving), -1, 1)
            gradient[:, tool, 0] += _RIDGE * self.length * shift[moving]
            ridge = _RIDGE * self.length**2 * np.eye(A.shape[2])
            step = -np.linalg.solve(A.mT @ A + ridge, gradient)[..., 0]
            longest = np.abs(step[:, : joints + 3]).max(axis=1)
            step /= np.maximum(longest / _LONGEST_STEP, 1)[:, None]
            zeros[moving] += step[:, :joints] * self.sizes
            shift[moving] += step[:, tool] * self.length
            if number > 1 and not len(moving := moving[longest > _SETTLED]):
                break

        residuals, jacobian, T = self._linearised(q + zeros[:, None], shift, weights)
        errors = np.linalg.norm(residuals, axis=2)
        counted = rows if rows < FEWEST_FOR_OUTLIERS else int(np.ceil(LEAST_KEPT * rows))
        values = counted * self.data.width
        freedom = values - (jacobian.shape[-1] - joints) - free.sum(axis=1)
        if self.data.kind == "points":
            freedom -= 3 * self._touches.shape[1]
        squares = np.mean(np.sort(errors, axis=1)[:, :counted] ** 2, axis=1)
        misfits = np.sqrt(squares * values / np.maximum(freedom, 1))
        zeros -= 2 * np.pi * np.rint(zeros / (2 * np.pi)) * ~self.robot.prismatic
        return [
            Alignment(zeros[k], shift[k], T[k], errors[k], float(misfits[k]), int(freedom[k]))
            for k in range(count)
        ]


def _nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def _chords(R: np.ndarray) -> np.ndarray:
    """(..., 3): each rotation's axis times 2 sin(angle / 2), which grows up to half a turn."""
    sines = (R - R.mT)[..., [2, 0, 1], [1, 2, 0]]
    return sines / np.sqrt(np.maximum(1 + np.trace(R, axis1=-2, axis2=-1), 1e-12))[..., None]


def rigid_match(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The poses (..., 4, 4) that take `source` (rows, 3) nearest to `target` (..., rows, 3)."""
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    middle, goal = shares.mT @ source, shares.mT @ target
    R = _nearest_rotation(((target - goal) * shares).mT @ (source - middle))
    T = np.tile(np.eye(4), (*R.shape[:-2], 1, 1))
    T[..., :3, :3], T[..., :3, 3:] = R, goal.mT - R @ middle.mT
    return T


def robust_weights(errors: np.ndarray) -> np.ndarray:
    """Geman and McClure's, which fall quickly beyond twice the median of the last axis."""
    if errors.shape[-1] < FEWEST_FOR_OUTLIERS:
        return np.ones(errors.shape)
    middle = np.median(errors, axis=-1, keepdims=True)
    return 1 / (1 + (errors / (2 * middle + 1e-9)) ** 2) ** 2 + 1e-12


def best_frame(positions: np.ndarray, data: Measurements) -> np.ndarray:
    """The `T_base_instrument` that best suits a model's `positions`, in spite of outliers."""
    errors = np.linalg.norm(data.positions - np.median(data.positions, axis=0), axis=1)
    for _ in range(_STEPS):
        T = rigid_match(data.positions, positions, robust_weights(errors))
        errors = np.linalg.norm(data.in_base(T).positions - positions, axis=1)
    return T


def tool_move(poses: np.ndarray, data: Measurements, shift: np.ndarray) -> np.ndarray:
    """The measured frame (4, 4) in the tool's: at `shift`, and turned if it is by much."""
    if data.kind != "poses":
        return frames.pose(np.eye(3), shift)
    turns = poses[:, :3, :3].mT @ data.seen[:, :3, :3]
    R = _nearest_rotation(np.median(turns, axis=0))
    scatter = float(np.median(Rotation.from_matrix(R.T @ turns).magnitude()))
    if scatter > _SCATTERED:
        raise LinkfitError(
            f"The measured orientations are {np.degrees(scatter):.0f}° from the arm's, however "
            "the tool is turned. Check their order (xyzw or wxyz), their unit and their frame, or "
            "give `position_only=True`."
        )
    is_large = Rotation.from_matrix(R).magnitude() > max(_SMALL_TURN, 3 * scatter)
    return frames.pose(R if is_large else np.eye(3), shift)
