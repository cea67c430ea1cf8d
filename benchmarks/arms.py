"""The arms that are measured, and a judge of answers that owes nothing to linkfit."""

import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pinocchio as pin
from common import CACHE, shared
from fixtures import judge as contacts
from scipy.spatial.transform import Rotation

import linkfit

#: Base and tip of each file in shared/robots, as its SOURCES.md gives them.
ENDS = {
    "ur5e": ("base_link", "tool0"),
    "panda": ("panda_link0", "panda_hand_tcp"),
    "iiwa14": ("base", "iiwa_link_ee"),
    "kinova_gen3": ("gen3_base_link", "gen3_end_effector_link"),
    "xarm6": ("link_base", "link6"),
    "so101": ("base_link", "gripper_frame_link"),
    "abb_irb120": ("base_link", "tool0"),
    "abb_irb5400": ("base_link", "tool0"),
    "fanuc_crx10ial": ("base_link", "tool0"),
    "pr2": ("base_link", "r_gripper_tool_frame"),
    "baxter": ("base", "right_gripper"),
}
PERTURBED = "ur5e_perturbed"
NAMES = (*ENDS, PERTURBED)

POSITION_TOLERANCE, ROTATION_TOLERANCE = 1e-6, 1e-5
SAME_BRANCH = 1e-4  # Radians, in every joint.
SEED = 7919


@dataclass(frozen=True)
class Arm:
    name: str
    urdf: Path
    base: str
    tip: str

    def load(self) -> linkfit.Robot:
        return linkfit.load(self.urdf, self.base, self.tip)

    def joints(self) -> list[ET.Element]:
        """The joints from base to tip, fixed ones too."""
        above = {j.find("child").get("link"): j for j in ET.parse(self.urdf).findall("joint")}
        link, path = self.tip, []
        while link != self.base:
            path.append(above[link])
            link = above[link].find("parent").get("link")
        return path[::-1]

    def bare_urdf(self) -> Path:
        """A file with those joints alone, for peers that take no tip or that open meshes."""
        robot, joints = ET.Element("robot", name=self.name), self.joints()
        for link in (self.base, *(joint.find("child").get("link") for joint in joints)):
            ET.SubElement(robot, "link", name=link)
        robot.extend(joints)
        return _cached(f"{self.name}_bare.urdf", robot)


def arm_named(name: str) -> Arm:
    if name not in NAMES:
        sys.exit(f"There is no arm {name}. Choose from {', '.join(NAMES)}.")
    if name == PERTURBED:
        return Arm(name, _perturbed(shared("robots", "ur5e.urdf")), *ENDS["ur5e"])
    return Arm(name, shared("robots", f"{name}.urdf"), *ENDS[name])


#: The built-in arms, and then those of shared/meshed.
SHAPED = ("ur5e", "panda", *(f"meshed/{name}" for name in contacts.MESHED))


def shaped_arm(name: str) -> tuple[linkfit.Robot, Arm, contacts.Judge]:
    """A robot with shapes, a file with its joints, and a judge of contacts on its true meshes."""
    if name not in SHAPED:
        sys.exit(f"There is no arm {name}. Choose from {', '.join(SHAPED)}.")
    own = name.removeprefix("meshed/")
    urdf, _, base, tip = contacts.MESHED[own]
    arm = Arm(f"meshed_{own}", shared("meshed", own, urdf), base, tip)
    robot, judge = contacts.meshed_arm(own)
    if name == own:
        return linkfit.load(name), arm_named(name), judge
    return robot, arm, judge


def _cached(name: str, robot: ET.Element) -> Path:
    CACHE.mkdir(exist_ok=True)
    (CACHE / name).write_bytes(ET.tostring(robot))
    return CACHE / name


def _perturbed(urdf: Path) -> Path:
    """The arm with each joint's origin moved 1 mm and turned 0.1°, in seeded directions."""
    robot, rng = ET.parse(urdf).getroot(), np.random.default_rng(SEED)
    for origin in robot.findall("joint/origin"):
        xyz, rpy = (np.array(origin.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
        shift, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
        turned = pin.rpy.rpyToMatrix(rpy) @ pin.exp3(np.radians(0.1) * axis)
        for key, values in (("xyz", xyz + 1e-3 * shift), ("rpy", pin.rpy.matrixToRpy(turned))):
            origin.set(key, " ".join(f"{value:.12f}" for value in values))
    return _cached(f"{PERTURBED}.urdf", robot)


class Judge:
    """Pinocchio's view of an arm. `q` is (rows, joints): the independent joints, base to tip."""

    def __init__(self, arm: Arm) -> None:
        self.model = model = pin.buildModelFromUrdf(str(arm.urdf))
        self._data = model.createData()
        self._base, self._tip = (model.getFrameId(name, pin.BODY) for name in (arm.base, arm.tip))
        moving = [joint for joint in arm.joints() if joint.get("type") != "fixed"]
        self.names = [joint.get("name") for joint in moving if joint.find("mimic") is None]
        self._drives = [self._drive(joint) for joint in moving]
        own = [model.joints[model.getJointId(name)] for name in self.names]
        # Pinocchio keeps a continuous joint as a cosine and a sine.
        self.lower = np.array(
            [model.lowerPositionLimit[j.idx_q] if j.nq == 1 else -np.inf for j in own]
        )
        self.upper = np.array(
            [model.upperPositionLimit[j.idx_q] if j.nq == 1 else np.inf for j in own]
        )
        self.turning = np.array(
            [joint.get("type") != "prismatic" for joint in moving if joint.find("mimic") is None]
        )

    def _drive(self, joint: ET.Element) -> tuple[pin.JointModel, int, float, float]:
        """Pinocchio's joint, and the column of `q`, multiplier and offset that set it."""
        name, mimic = joint.get("name"), joint.find("mimic")
        rule = {"joint": name} if mimic is None else mimic.attrib
        return (
            self.model.joints[self.model.getJointId(name)],
            self.names.index(rule["joint"]),
            float(rule.get("multiplier", 1)),
            float(rule.get("offset", 0)),
        )

    def sample(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Configurations uniform within the limits, and their poses."""
        lower, upper = np.nan_to_num([self.lower, self.upper], neginf=-np.pi, posinf=np.pi)
        q = np.random.default_rng(SEED).uniform(lower, upper, (rows, len(lower)))
        return q, self.poses(q)

    def poses(self, q: np.ndarray) -> np.ndarray:
        """`T_base_tool`, (rows, 4, 4)."""
        model, data = self.model, self._data
        whole = np.tile(pin.neutral(model), (len(q), 1))
        for joint, column, multiplier, offset in self._drives:
            value = multiplier * q[:, column] + offset
            stored = [value] if joint.nq == 1 else [np.cos(value), np.sin(value)]
            whole[:, joint.idx_q : joint.idx_q + joint.nq] = np.transpose(stored)
        poses = np.empty((len(q), 4, 4))
        for pose, row in zip(poses, whole, strict=True):
            pin.forwardKinematics(model, data, row)
            base = pin.updateFramePlacement(model, data, self._base)
            pose[:] = base.actInv(pin.updateFramePlacement(model, data, self._tip)).homogeneous
        return poses

    def accepts(
        self, q: np.ndarray, targets: np.ndarray, metres: float = POSITION_TOLERANCE
    ) -> np.ndarray:
        """(rows,): whether `q` is within the limits and meets its target. NaN does not."""
        good = (np.isfinite(q) & (self.lower <= q) & (q <= self.upper)).all(axis=1)
        if good.any():
            error = np.linalg.inv(targets[good]) @ self.poses(q[good])
            distance = np.linalg.norm(error[:, :3, 3], axis=1)
            angle = Rotation.from_matrix(error[:, :3, :3]).magnitude()
            good[good] = (distance <= metres) & (angle <= ROTATION_TOLERANCE)
        return good

    def accepts_branches(
        self, branches: np.ndarray, targets: np.ndarray, metres: float = POSITION_TOLERANCE
    ) -> np.ndarray:
        """(rows, K), for branches (rows, K, joints)."""
        return np.transpose([self.accepts(q, targets, metres) for q in branches.swapaxes(0, 1)])

    def wrapped(self, q: np.ndarray) -> np.ndarray:
        """`q` with whole turns taken off or added where that brings a joint within its limits."""
        over, under = np.maximum(q - self.upper, 0), np.maximum(self.lower - q, 0)
        turns = np.ceil(under / (2 * np.pi)) - np.ceil(over / (2 * np.pi))
        return q + 2 * np.pi * self.turning * turns

    def recall(self, branches: np.ndarray, q: np.ndarray) -> float:
        """The share of rows whose own `q` is among their branches, modulo whole turns."""
        gap = branches - q[:, None]
        gap -= 2 * np.pi * self.turning * np.rint(gap / (2 * np.pi))
        return float((np.abs(gap) <= SAME_BRANCH).all(axis=2).any(axis=1).mean())
