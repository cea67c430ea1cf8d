"""Calibrating an arm from files or arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike as OsPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.api.fit_inputs import listed, only_for
from linkfit.api.loading import as_robot
from linkfit.errors import LinkfitError, unknown_name, warn
from linkfit.files import options
from linkfit.files.columns.measurements import read_measurements
from linkfit.identify.calibration.fit import fit_calibration
from linkfit.identify.calibration.measurements import MAX_ROWS, Measurements
from linkfit.identify.calibration.start import Frame
from linkfit.identify.calibration.verdict import CalibrationFit
from linkfit.network.arrays import XYZ, as_floats
from linkfit.robot.frames import nearest_rotations
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

Pair = tuple[Any, Any]
Source = PathLike | Sequence[PathLike] | tuple[ArrayLike, Any]


def calibrate(
    robot: Robot | PathLike,
    measurements: Source,
    *,
    test: Source | None = None,
    frame: Frame = None,
    distances: Mapping[Pair, options.Value] | Sequence[tuple[Pair, options.Value]] | None = None,
    position_only: bool = False,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
    seed: int | None = None,
) -> CalibrationFit:
    """Fit the arm's geometry. The result's `model` is the new robot, unless it has a `failure`.

    `measurements` and `test` are files, or a pair: joints (rows, joints), and positions (rows, 3),
    poses (rows, 4, 4) or point labels (rows,). `distances` gives metres for pairs of labels. The
    units are those of the files where their headers have none, and `columns` renames their columns.
    `maker` reads them as that maker's controller shows them. `frame` is "base", or "unknown" to fit
    the instrument's. By default it is the base, unless the measurements plainly contradict that.
    """
    if frame is not None and frame not in ("base", "unknown"):
        raise unknown_name("frame", frame, ("base", "unknown"), option="frame")
    arm = as_robot(robot)

    def read(source: Source) -> Measurements:
        given = listed(source)
        if not given or not all(isinstance(one, str | OsPath) for one in given):
            only_for(
                "files",
                length_unit=length_unit,
                angle_unit=angle_unit,
                columns=columns,
                maker=maker,
            )
            return _from_arrays(arm, given, position_only)
        data, notes = read_measurements(
            given,
            arm,
            length_unit=length_unit,
            angle_unit=angle_unit,
            columns=columns,
            maker=maker,
            position_only=position_only,
            unknown_frame=frame == "unknown",
        )
        for note in notes:
            warn(note)
        return data

    metres: dict[tuple[str, str], float] = {}
    for (a, b), distance in (
        distances.items() if isinstance(distances, Mapping) else distances or ()
    ):
        pair = _label(a), _label(b)
        if pair in metres or pair[::-1] in metres:
            raise LinkfitError(f"`distances=` has the distance from {a} to {b} twice. Keep one.")
        # The fit checks each against the touches themselves.
        metres[pair] = options.positive(distance, "m", np.inf, "distances")
    fit = fit_calibration(
        arm,
        read(measurements),
        None if test is None else read(test),
        frame=frame,
        distances=metres,
        seed=seed or 0,
    )
    for note in fit.notes:
        warn(note)
    return fit


def _label(value: object) -> str:
    return " ".join(str(value).split()).casefold()


def _from_arrays(robot: Robot, pair: list[Any], position_only: bool) -> Measurements:
    joints = len(robot.joint_names)
    wrong = LinkfitError(
        f"Measurements are files, or two finite arrays of at most {MAX_ROWS:,} rows: joints "
        f"(rows, {joints}), and positions (rows, 3), poses (rows, 4, 4) or labels (rows,)."
    )
    if len(pair) != 2:
        raise wrong
    q, seen = as_floats("joints", pair[0], robot.joint_names), pair[1]
    if hasattr(seen, "as_matrix"):  # SciPy's RigidTransform.
        seen = seen.as_matrix()
    if np.ndim(seen) == 1 and not np.asarray(seen).dtype.names:
        seen = np.array([_label(value) for value in seen])
    else:
        seen = as_floats("measurements", seen, XYZ)
        if seen.shape[1:] not in ((3,), (4, 4)) or not np.isfinite(seen).all():
            raise wrong
    if q.shape != (len(seen), joints) or len(q) > MAX_ROWS or not np.isfinite(q).all():
        raise wrong
    data = Measurements(q, seen, np.array([f"row {k + 1}" for k in range(len(q))]))
    if position_only:
        return replace(data, seen=data.positions)
    if data.kind != "poses":
        return data
    poses = seen.copy()
    poses[:, :3, :3] = nearest_rotations(seen[:, :3, :3])
    # A transposed pose has a rotation too, and only its last row gives it away.
    if np.isnan(poses).any() or not np.allclose(seen[:, 3], [0, 0, 0, 1], atol=1e-6):
        raise LinkfitError("A measured pose is not a rotation and a position. Check its layout.")
    return replace(data, seen=poses)
