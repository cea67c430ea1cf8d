"""Dynamics fitted to real logs with default options, against classical least squares."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import arm_logs
import numpy as np
import pinocchio as pin
from arm_logs import Rig
from common import Table, options, use_one_thread
from fixtures.worn import worn_log
from scipy import signal

import linkfit
from linkfit.api.dynamics import fit_dynamics
from linkfit.files.urdf.edit import current_urdf
from linkfit.identify.dynamics.predict import predict_efforts
from linkfit.identify.engine import rms
from linkfit.identify.log import Log


def evenly(log: Log, values: np.ndarray, cutoff: float | None) -> tuple[np.ndarray, float]:
    """Values on an even grid, filtered, and the grid's step."""
    time = np.linspace(log.time[0], log.time[-1], len(log.time))
    even = np.apply_along_axis(lambda y: np.interp(time, log.time, y), 0, values)
    return filtered(even, cutoff, time[1] - time[0]), time[1] - time[0]


def filtered(values: np.ndarray, cutoff: float | None, step: float) -> np.ndarray:
    if cutoff is None:
        return values
    return signal.sosfiltfilt(signal.butter(4, cutoff, fs=1 / step, output="sos"), values, axis=0)


def inner(values: np.ndarray) -> np.ndarray:
    """Without the ends, where the filters of the judge are unsettled."""
    return values[len(values) // 50 : -len(values) // 50]


def error(rig: Rig, log: Log, efforts: np.ndarray) -> float:
    return rms(inner(evenly(log, efforts - log.effort, rig.cutoff)[0]))


class Classical:
    """Weighted least squares on Pinocchio's regressor, with rotors, friction and an offset."""

    def __init__(self, rig: Rig) -> None:
        whole, names = pin.buildModelFromUrdf(str(rig.urdf)), rig.load().joint_names
        others = [k for k in range(1, whole.njoints) if whole.names[k] not in names]
        self.rig, self.model = rig, pin.buildReducedModel(whole, others, pin.neutral(whole))
        rows, efforts = map(np.concatenate, zip(*map(self.equations, rig.training), strict=True))
        weights = np.ones(len(names))
        for _ in range(2):
            table = (rows * weights[:, None]).reshape(efforts.size, -1)
            self.values = np.linalg.lstsq(table, (efforts * weights).ravel(), 1e-8)[0]
            weights = 1 / (rows @ self.values - efforts).std(axis=0)

    def equations(self, log: Log) -> tuple[np.ndarray, np.ndarray]:
        cutoff, n = self.rig.cutoff, self.model.nv
        q, step = evenly(log, log.position, 2.5 * cutoff if cutoff else 5)
        v = np.gradient(q, step, axis=0)
        a, data = np.gradient(v, step, axis=0), self.model.createData()
        rigid = [
            pin.computeJointTorqueRegressor(self.model, data, *state).copy()
            for state in zip(q, v, a, strict=True)
        ]
        gears = np.eye(n) if self.rig.coupling is None else self.rig.coupling
        motors = (a @ gears.T, v @ gears.T, np.sign(v @ gears.T), np.ones_like(v))
        rows = np.concatenate([rigid, *(gears.T * term[:, None] for term in motors)], axis=2)
        return inner(filtered(rows, cutoff, step)), inner(evenly(log, log.effort, cutoff)[0])

    def error(self, log: Log) -> float:
        rows, efforts = self.equations(log)
        return rms(rows @ self.values - efforts)


# Each has its target: N·m, or a multiple of the classical fit's error or of the bare URDF's.
RIGS = {
    "staubli": (arm_logs.staubli, 1.0, None),
    "panda": (arm_logs.panda, 0.10, None),
    "kuka_3_to_1": (partial(arm_logs.kuka, 3, 1), 0.62, None),
    "kuka_1_to_3": (partial(arm_logs.kuka, 1, 3), 1.05, "URDF"),
    "dfki": (arm_logs.dfki, 1.0, "classical"),
}


SEEDS = {"staubli": 5}  # Its log is so short that the folds matter.


def standstill(table: Table) -> None:
    table.heading("A simulated UR5e at about 100 Hz, with uneven steps and long standstills")
    rng = np.random.default_rng(0)
    training, test = (worn_log(rng, 60, 100, uneven=True, spells=True) for _ in range(2))
    with TemporaryDirectory() as folder:
        urdf = Path(folder) / "ur5e.urdf"
        urdf.write_text(current_urdf(linkfit.load_robot("ur5e").mechanism))
        rig = Rig(urdf, "tool0", [training], [test], 5)
        ours = error(rig, test, predict_efforts(fit_dynamics(rig.load(), training).model, test))
        classical = Classical(rig).error(test)
    table.note("classical, linkfit", f"{classical:.3f}, {ours:.3f} N·m")
    table.at_most("linkfit against classical", ours / classical, 0.8, "×")


def main() -> None:
    args, table = options(__doc__, 0, RIGS).parse_args(), Table()
    for name in args.arms:
        make, target, relative_to = RIGS[name]
        rig = make()
        robot, classical = rig.load(), Classical(rig)
        fit = fit_dynamics(robot, rig.training, coupling=rig.coupling)
        table.heading(f"{name}: {' '.join(fit.terms)}; {fit.compensation_nets} compensation nets")
        table.note("its own verdict", fit.verdict)
        table.at_most("false alarms", len(fit.findings), 0, "", 0)
        table.note("joints that need more", ", ".join(fit.needs_more) or "none")
        for log in rig.tests:
            blind, others = replace(log, effort=None), {"classical": classical.error(log)}
            if robot.has_inertias:
                others["URDF"] = error(rig, log, predict_efforts(robot, blind))
            for other, value in others.items():
                table.note(other, f"{value:.4f} N·m")
            ours = error(rig, log, predict_efforts(fit.model, blind))
            table.at_most("linkfit", ours, round(target * others.get(relative_to, 1), 4), " N·m", 4)
        for seed in range(1, SEEDS.get(name, 1)):
            model = fit_dynamics(robot, rig.training, coupling=rig.coupling, seed=seed).model
            ours = error(rig, log, predict_efforts(model, blind))
            table.at_most(f"with seed {seed}", ours, target, " N·m", 4)
    standstill(table)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
