"""Other solvers, each called by its fastest routes.

A peer's targets are put in its own types beforehand, and its answers in ours afterwards, so
neither is timed. Each library is imported only when its peer is asked for.
"""

import hashlib
import importlib
import importlib.metadata
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin
from arms import POSITION_TOLERANCE, ROTATION_TOLERANCE, Arm, Judge
from common import CACHE
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Peer:
    """Each route solves every target. `branches` lists the answers in one row of its result."""

    name: str
    routes: dict[str, Callable[[], Sequence[Any]]]
    branches: Callable[[Any], Sequence[np.ndarray]]
    metres: float = POSITION_TOLERANCE

    def answers(self, route: str, joints: int) -> np.ndarray:
        """(rows, K, joints), padded with NaN."""
        rows = [self.branches(result) for result in self.routes[route]()]
        padded = np.full((len(rows), max(1, *map(len, rows)), joints), np.nan)
        for slots, found in zip(padded, rows, strict=True):
            slots[: len(found)] = np.reshape(found, (-1, joints))
        return padded


def _serial_chain(judge: Judge) -> tuple[list[pin.SE3], list[np.ndarray]]:
    """Each revolute joint's placement on the one before, and its axis in its own frame."""
    model, data = judge.model, judge.model.createData()
    pin.forwardKinematics(model, data, pin.neutral(model))
    ids = [model.getJointId(name) for name in judge.names]
    frames = [pin.SE3.Identity(), *(data.oMi[k] for k in ids)]
    placements = [a.actInv(b) for a, b in zip(frames, frames[1:], strict=False)]
    return placements, [np.ravel(data.joints[k].S)[3:] for k in ids]


def _tool_offset(judge: Judge, placements: list[pin.SE3]) -> np.ndarray:
    """`T_last_tool`, for an arm whose base is the file's root."""
    last = np.linalg.multi_dot([placement.homogeneous for placement in placements])
    return np.linalg.inv(last) @ judge.poses(np.zeros((1, len(placements))))[0]


def _middle(judge: Judge) -> np.ndarray:
    return np.nan_to_num([judge.lower, judge.upper], neginf=-np.pi, posinf=np.pi).mean(axis=0)


def toolbox(arm: Arm, judge: Judge, targets: np.ndarray, starts: np.ndarray | None = None) -> Peer:
    """`ik_LM` on the shortest sequence of transforms, without the Python checks around it."""
    from roboticstoolbox import ET, ETS
    from roboticstoolbox.ets.fknm import _c_IK_LM_c

    placements, axes = _serial_chain(judge)
    limits = np.clip([judge.lower, judge.upper], -2 * np.pi, 2 * np.pi).T
    parts = []
    for k, (placement, axis) in enumerate(zip(placements, axes, strict=True)):
        along = np.abs(axis).argmax()
        turn = (ET.Rx, ET.Ry, ET.Rz)[along]
        parts += [
            ET.SE3(placement.homogeneous),
            turn(jindex=k, qlim=limits[k], flip=bool(axis[along] < 0)),
        ]
    ets, poses = ETS([*parts, ET.SE3(_tool_offset(judge, placements))]), list(targets)

    # ik_LM's own 30 steps and 100 restarts, tol, within limits, no mask, k.
    settings = (30, 100, 5e-11, True, None, 0.1, "chan")
    jobs = list(zip(poses, [None] * len(poses) if starts is None else starts, strict=False))
    routes = {"compiled": lambda: [_c_IK_LM_c(ets._fknm, T, q, *settings) for T, q in jobs]}
    # `tol` bounds half the squared error, so it is judged at the 1e-5 m that it was asked for.
    return Peer("ik_LM to 1e-5 m", routes, lambda result: [result[0]] if result[1] else [], 1e-5)


def trac_ik(arm: Arm, judge: Judge, targets: np.ndarray) -> Peer:
    """Given 50 ms a pose. Its tolerance is for each axis, so it is ours over √3."""
    import pytracik

    text, tolerance = arm.bare_urdf().read_text(), POSITION_TOLERANCE / np.sqrt(3)
    solver = pytracik.TRAC_IK(arm.base, arm.tip, text, 0.05, tolerance, pytracik.SolveType.Speed)
    # It reads the Panda's limits as zeros, so it is told them.
    pytracik.set_joint_limits(solver, judge.lower, judge.upper)
    quaternions = Rotation.from_matrix(targets[:, :3, :3]).as_quat()
    poses, start = np.hstack([targets[:, :3, 3], quaternions]).tolist(), _middle(judge)
    routes = {"two threads": lambda: [pytracik.ik(solver, start, *pose) for pose in poses]}
    return Peer("TRAC-IK", routes, lambda result: [result[1:]] if result[0] >= 0 else [])


def cartan(arm: Arm, judge: Judge, targets: np.ndarray) -> Peer:
    """Its fastest policy, with room for the restarts that its default budget cuts short."""
    import cartan

    chain, start = cartan.load_urdf(arm.bare_urdf()).chain, _middle(judge)
    config = cartan.IkConfig(
        position_tol=POSITION_TOLERANCE,
        orientation_tol=ROTATION_TOLERANCE,
        max_total_work_units=3000,
        max_total_iterations=3000,
    )
    poses = [cartan.SE3.from_matrix(T) for T in targets]
    routes = {"speed": lambda: [cartan.solve_ik_speed(chain, T, start, config) for T in poses]}
    return Peer("cartan", routes, lambda result: [result.q] if result.converged else [])


def eaik(arm: Arm, judge: Judge, targets: np.ndarray) -> Peer | None:
    """None if it knows no closed form for the arm. It solves for the last joint's frame."""
    from eaik.IK_URDF import UrdfRobot

    robot = UrdfRobot(str(arm.bare_urdf()))
    if not robot.hasKnownDecomposition():
        return None
    zero = np.zeros(len(judge.names))
    T_tool_last = np.linalg.inv(judge.poses(zero[None])[0]) @ robot.fwdKin(zero)
    poses, compiled = [np.asfortranarray(T) for T in targets @ T_tool_last], robot._robot
    routes = {
        "batch": partial(compiled.calculate_IK_batched, poses, 1),
        "loop": lambda: list(map(compiled.calculate_IK, poses)),
    }
    return Peer("EAIK", routes, lambda result: result.Q)


def ssik(arm: Arm, judge: Judge, targets: np.ndarray) -> Peer:
    """Built for the arm. Like linkfit, it lists a branch once and not once for each whole turn."""
    solve, poses = _built_ssik(arm).solve, list(targets)
    routes = {"built": lambda: [solve(T, enumerate_windings=False) for T in poses]}
    return Peer("ssik", routes, lambda result: [solution.q for solution in result])


def _built_ssik(arm: Arm) -> Any:
    urdf, version = arm.bare_urdf(), importlib.metadata.version("ssik").replace(".", "_")
    name = f"ssik_{version}_{hashlib.sha256(urdf.read_bytes()).hexdigest()[:12]}"
    if not (module := CACHE / f"{name}.py").exists():
        print(f"Building ssik for {arm.name}, once. It takes minutes.", file=sys.stderr)
        command = [Path(sys.executable).with_name("ssik"), "build", urdf, "--no-validate"]
        command += ["--base", arm.base, "--ee", arm.tip, "--out", module]
        subprocess.run(command, check=True, stdout=sys.stderr)
    sys.path.append(str(CACHE))
    built = importlib.import_module(name)
    # The build leaves out this file, and without it ssik silently runs its slower Python path.
    if not built._RR_NATIVE_NPZ.exists():
        from ssik._native import bake_rr_tensor_npz

        print(f"Preparing ssik's compiled path for {arm.name}, once.", file=sys.stderr)
        bake_rr_tensor_npz(built._KB, str(built._RR_NATIVE_NPZ))
    return built
