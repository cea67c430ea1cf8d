"""Calibration: the MUKCa ball-in-socket data beside two baselines, and a simulated worn UR5e."""

import tempfile
import warnings
from pathlib import Path

import common
import numpy as np
import pinocchio as pin
from scipy.optimize import least_squares

import linkfit
from linkfit.api.calibration import calibrate
from linkfit.files.urdf.edit import current_urdf

ARMS = {
    "panda_6": ("panda.urdf", "front"),
    "panda_3": ("panda.urdf", "frontcenter"),
    "dinova_1": ("gen3lite.urdf", "front"),
}
HOLES_APART = 0.05


class Peer:
    """An arm in Pinocchio, whose placements can be moved."""

    def __init__(self, urdf, joints, tip):
        self.model = pin.buildModelFromXML(urdf)
        self.ids = [self.model.getJointId(name) for name in joints]
        self.frame = self.model.getFrameId(tip)
        self.data = self.model.createData()
        self.start = [self.model.jointPlacements[k].copy() for k in self.ids]
        self.tool = np.zeros(3)

    def move(self, x):
        """Six numbers for each joint, then three for the tool."""
        for k, start, six in zip(self.ids, self.start, x[:-3].reshape(-1, 6), strict=True):
            self.model.jointPlacements[k] = start * pin.exp6(six)
        self.tool = x[-3:].copy()

    def positions(self, q):
        full, found = pin.neutral(self.model), []
        columns = [self.model.joints[k].idx_q for k in self.ids]
        for row in q:
            full[columns] = row
            pin.framesForwardKinematics(self.model, self.data, full)
            found.append(self.data.oMf[self.frame].act(self.tool))
        return np.array(found)


def scatter(peer, holes):
    """The mean distance from each hole's centroid in mm, with each hole counting alike."""
    points = [peer.positions(q) for q in holes]
    return 1e3 * np.mean([np.linalg.norm(p - p.mean(0), axis=1).mean() for p in points])


def classical(peer, holes):
    """Least squares on every placement, with a slight ridge against the redundant ones."""

    def residuals(x):
        peer.move(x)
        a, b = (peer.positions(q) for q in holes)
        apart = np.linalg.norm(a.mean(0) - b.mean(0)) - HOLES_APART
        return np.r_[(a - a.mean(0)).ravel(), (b - b.mean(0)).ravel(), 10 * apart, 1e-3 * x]

    peer.move(least_squares(residuals, np.zeros(6 * len(peer.ids) + 3), max_nfev=20).x)
    return peer


def mukca(table, name):
    urdf, place = ARMS[name]
    folder = common.shared("data", "mukca", name)
    robot = linkfit.load(folder.parent / urdf, tip="ball_link")
    training = sorted((folder / place).glob("hole_*.csv"))
    test = sorted(set(folder.glob("*/hole_*.csv")) - set(training))
    result = calibrate(robot, training, test=test, distances={("hole_0", "hole_1"): HOLES_APART})
    fitted, others = ([np.loadtxt(p, delimiter=",") for p in paths] for paths in (training, test))

    def peer(text):
        return Peer(text, robot.joint_names, "ball_link")

    table.heading(f"MUKCa {name}, at the other places")
    table.note("nominal", f"{scatter(peer(current_urdf(robot.mechanism)), others):.3f} mm")
    baseline = scatter(classical(peer(current_urdf(robot.mechanism)), fitted), others)
    table.note("classical full least squares", f"{baseline:.3f} mm")
    ours = scatter(peer(current_urdf(result.model.mechanism)), others)
    fit = result.held_out_error * 1e3
    table.note(
        "linkfit", f"{ours:.3f} mm" if result.better else f"{fit:.3f} mm: no better, not kept"
    )
    if (upstream := folder / "upstream_calibrated.urdf").exists():
        theirs = scatter(peer(upstream.read_text()), others)
        table.note("the authors' URDF", f"{theirs:.3f} mm")
        table.at_most("linkfit over the authors'", ours / theirs, 1.05, "x", 3)


def worn_ur5e(seed, folder):
    """The exported URDF's mean error in mm at new poses, and whether it named just the outliers."""
    rng, robot = np.random.default_rng(seed), linkfit.load("ur5e")
    worn = Peer(current_urdf(robot.mechanism), robot.joint_names, robot.tip)
    sizes = np.tile([1e-3] * 3 + [2e-3] * 3, 6)
    worn.move(np.r_[rng.normal(size=36) * sizes, [0.03, -0.02, 0.12]])
    q, fresh = np.split(robot.random_configurations(1040, seed), [40])
    measured = worn.positions(q) + rng.normal(size=(40, 3)) * 5e-5
    measured[[7, 23]] += [[0.004, 0, -0.002], [0, 0.02, 0.01]]
    path, header = folder / "worn.csv", ",".join([*robot.joint_names, "x", "y", "z"])
    np.savetxt(path, np.hstack([q, measured]), delimiter=",", header=header, comments="")
    result = calibrate(robot, path)
    exported = Peer(current_urdf(result.model.mechanism), robot.joint_names, robot.tip)
    exported.tool = result.model.setup.T_tip_tool[:3, 3]
    error = np.linalg.norm(exported.positions(fresh) - worn.positions(fresh), axis=1).mean()
    return 1e3 * error, list(result.blunders) == [f"{path}, line {k}" for k in (9, 25)]


def main():
    common.use_one_thread()
    given, table = common.options(__doc__, 10, ARMS).parse_args(), common.Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in given.arms:
        mukca(table, name)
    table.heading(f"{given.size} worn UR5e arms: 40 positions, 0.05 mm noise, two outliers")
    with tempfile.TemporaryDirectory() as folder:
        errors, named = zip(*(worn_ur5e(k, Path(folder)) for k in range(given.size)), strict=True)
    table.at_most("mean error of the URDF, by Pinocchio", np.mean(errors), 0.06, " mm", 3)
    table.note("worst arm", f"{max(errors):.3f} mm")
    table.note("arms with just the outliers named", f"{sum(named)} of {given.size}")
    table.finish()


if __name__ == "__main__":
    main()
