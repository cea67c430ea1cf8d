"""The real logs of ../shared/data, with the splits and filters that its README gives."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from common import shared

import linkfit
from linkfit.identify.log import Log


@dataclass(frozen=True)
class Rig:
    """Errors are against the test efforts filtered at `cutoff` Hz, or as they are if it is None."""

    urdf: Path
    tip: str
    training: list[Log]
    tests: list[Log]
    cutoff: float | None
    coupling: np.ndarray | None = None

    def load(self) -> linkfit.Robot:
        return linkfit.load_robot(self.urdf, tip=self.tip)


def staubli() -> Rig:
    folder = shared("data/staubli_tx40")
    angles, torques = (
        np.loadtxt(folder / f"{n}_data.csv", delimiter=",", skiprows=1)
        for n in ("pos_read", "curr")
    )
    gears = np.diag([32.0, 32, 45, -48, 45, 32])
    gears[5, 4] = 32
    q = np.linalg.solve(gears, angles.T).T + [0, -np.pi / 2, np.pi / 2, 0, 0, 0]
    log = Log(np.arange(len(q)) / 5000, q, torques @ gears)
    coupling = gears / np.diag(gears)[:, None]
    return Rig(
        folder / "tx40_mdh_modified.urdf",
        "tool0",
        [log.part(0.1, 5.2)],
        [log.part(5.3, 7.4)],
        20,
        coupling,
    )


def panda() -> Rig:
    time, q, tau = (
        np.loadtxt(shared(f"data/panda_gaz/exciting_traj_{name}.txt"))
        for name in ("time", "positions", "torques")
    )
    log = Log(time, q.reshape(-1, 7), tau.reshape(-1, 7))
    return Rig(
        shared("data/mukca/panda.urdf"),
        "panda_link8",
        [log.part(0.5, 14.5)],
        [log.part(15, 20.5)],
        5,
    )


def kuka(training: int, test: int) -> Rig:
    def run(number: int) -> list[Log]:
        data = np.load(shared(f"data/kuka_lwr4/measurements_{number}.npz"))
        return [Log(*(data[name][500:] for name in ("times", "positions", "torques")))]

    return Rig(
        shared("data/kuka_lwr4/kuka_lwr4.urdf"), "lwr_7_link", run(training), run(test), None
    )


def dfki() -> Rig:
    """Its URDF has only the two lengths: no inertias."""

    def run(number: int) -> Log:
        data = pl.read_csv(shared(f"data/dfki_double_pendulum/trajectory_{number:02}.csv"))
        return Log(
            *(
                data[c].to_numpy()
                for c in ("time", ["pos_meas1", "pos_meas2"], ["tau_meas1", "tau_meas2"])
            )
        )

    limit = '<axis xyz="1 0 0"/><limit lower="-20" upper="20" effort="10" velocity="50"/>'
    joints = (
        ("j1", "revolute", "base", "l1", 0),
        ("j2", "revolute", "l1", "l2", -0.2),
        ("end", "fixed", "l2", "tool", -0.3),
    )
    text = "".join(f'<link name="{name}"/>' for name in ("base", "l1", "l2", "tool")) + "".join(
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="0 0 {z}"/>{limit}</joint>'
        for name, kind, parent, child, z in joints
    )
    urdf = Path(tempfile.mkdtemp()) / "pendulum.urdf"
    urdf.write_text(f'<robot name="pendulum">{text}</robot>')
    return Rig(urdf, "tool", [run(k) for k in (0, 1, 4, 5)], [run(k) for k in (2, 6, 12)], 3)
