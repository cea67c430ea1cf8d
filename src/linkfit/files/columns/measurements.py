"""Tables for calibration: joint values beside a measured position, a pose, or a point's label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from linkfit.errors import LinkfitError, say_read
from linkfit.files.columns.headings import is_intended, not_meant
from linkfit.files.columns.joints import read_joints
from linkfit.files.columns.labels import counted
from linkfit.files.columns.makers import evident_maker, maker_named
from linkfit.files.columns.pose_columns import find_pose_columns
from linkfit.files.columns.poses import read_pose_table, read_poses
from linkfit.files.table import Table
from linkfit.files.table.cells import is_missing
from linkfit.files.table.headers import Column, quoted_headers
from linkfit.identify.calibration.measurements import MAX_ROWS, Measurements
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

# Two sets of positions are of the same poses if their steps from row to row correlate so well.
_SAME_POSES, _FEWEST_STEPS = 0.99, 5


def read_measurements(
    paths: Sequence[PathLike],
    robot: Robot,
    *,
    length_unit: str | None = None,
    angle_unit: str | None = None,
    columns: Sequence[str] | None = None,
    maker: str | None = None,
    position_only: bool = False,
    unknown_frame: bool = False,
) -> tuple[Measurements, list[str]]:
    """The complete rows of all the files, and notes on what was assumed or left out.

    Files that hold only joints are one point each, labelled by as much of their paths as differs.
    """
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise LinkfitError("A file of measurements is named twice. Give each once.")
    made_by = maker_named(maker)
    parts: list[Measurements] = []
    notes: list[str] = []
    for path, label in zip(paths, _file_labels(paths), strict=True):
        table, from_pendant = read_pose_table(path, robot.joint_names, columns, made_by)
        if len(table) + sum(map(len, parts)) > MAX_ROWS:
            raise table.error(f"calibration takes {MAX_ROWS:,} rows at most. Thin them.")
        joints = read_joints(
            table, robot, length_unit=length_unit, angle_unit=angle_unit, maker=maker, measured=True
        )
        taken = {column.index for column in joints.columns}
        rest = replace(table, columns=tuple(c for c in table.columns if c.index not in taken))
        if _has_position(rest := _without_targets(rest)):
            _check_one_position(rest)
            poses = read_poses(
                rest,
                robot,
                length_unit=length_unit,
                angle_unit=angle_unit,
                maker=made_by,
                from_pendant=from_pendant,
                position_only=position_only,
                unknown_frame=unknown_frame,
                unknown_tool=True,
            )
            seen, whole = poses.targets, np.isfinite(poses.positions).all(axis=1)
            notes += poses.notes
            facts = poses.facts
            if poses.direction is not None:
                notes.append(f"{path}: the tool's direction is not used, only its position.")
        else:
            seen = _labels(rest, label, len(joints.q))
            whole = np.array([not is_missing(text) for text in seen])
            facts = [f"touches of {counted(len(set(seen[whole])), 'point')}"]
        say_read(path, [counted(len(whole), "row"), *dict.fromkeys([*joints.facts, *facts])])
        whole &= np.isfinite(joints.q).all(axis=1)
        if table.named or not parts:
            notes += joints.notes
        if not whole.any():
            gaps = [c for c, q in zip(joints.columns, joints.q.T, strict=True) if np.isnan(q).all()]
            raise table.error(
                "no row has both its joint values and its measurement. Fill in the gaps.",
                column=gaps[0] if gaps else None,
            )
        if not whole.all():
            lines = ", ".join(map(str, joints.lines[~whole][:10]))
            notes.append(f"{path}: {np.sum(~whole)} incomplete rows were left out (line {lines}).")
        places = np.array([table.place(row) for row in range(len(whole))])
        parts.append(Measurements(joints.q, seen, places)[whole])
        if parts[-1].kind != parts[0].kind:
            raise table.error(
                f"it holds {parts[-1].kind}, and {paths[0]} holds {parts[0].kind}. "
                "Calibrate with one kind, then update that model with the other."
            )
    arrays = (np.concatenate([getattr(p, key) for p in parts]) for key in ("q", "seen", "places"))
    return Measurements(*arrays), notes


def _without_targets(rest: Table) -> Table:
    """`rest` without the poses that the arm was sent to, which say nothing of where it went."""
    others = replace(rest, columns=tuple(c for c in rest.columns if not is_intended(c)))
    if _has_position(others):
        return others
    if _has_position(rest):
        targets = [column for column in rest.columns if is_intended(column)]
        raise not_meant(rest, targets, "marks set values, and no measurements")
    return rest


def _has_position(rest: Table) -> bool:
    try:
        find_pose_columns(rest, position_only=True)
    except LinkfitError:
        axes = any(c.without_suffix().name.lower() in ("x", "y", "z") for c in rest.columns)
        return axes or evident_maker(rest) is not None
    return True


def _check_one_position(rest: Table) -> None:
    """Refuse nominal positions beside measured ones, whatever their names, units and frames."""
    columns = find_pose_columns(rest, position_only=True)
    spare = [c for c in columns.ignored if rest.length(c) == rest.length(columns.position[0])]

    def steps(axes: Sequence[Column]) -> np.ndarray:
        return np.linalg.norm(np.diff(rest.numbers(axes), axis=0), axis=1)

    own = steps(columns.position)
    for axes in zip(spare, spare[1:], spare[2:], strict=False):
        with suppress(LinkfitError):  # Columns with words among their numbers are no positions.
            both = np.array([own, steps(axes)])
            both = both[:, np.isfinite(both).all(axis=0)]
            varied = both.shape[1] >= _FEWEST_STEPS and np.ptp(both, axis=1).all()
            if varied and np.corrcoef(both)[0, 1] > _SAME_POSES:
                break
    else:
        return
    raise rest.error(
        f"{quoted_headers(columns.position)} and {quoted_headers(axes)} are both positions of "
        "these poses. With `columns=`, name the measured ones x,y,z and the others _,_,_."
    )


def _labels(rest: Table, own: str, rows: int) -> np.ndarray:
    if column := rest.find("point", "point id", "point name", "hole", "socket"):
        return np.array([" ".join(text.split()).casefold() for text in rest.text(column)])
    if rest.columns:
        others = quoted_headers(rest.columns)
        raise rest.error(
            "the table needs columns x, y and z, or a column 'point' that labels the rows that "
            f"touch one point. Beside the joints it has {others}. Name them with `columns=`."
        )
    return np.full(rows, own.casefold())


def _file_labels(paths: Sequence[PathLike]) -> list[str]:
    parts = [(*Path(path).resolve().parent.parts, Path(path).stem) for path in paths]
    for count in range(1, max(map(len, parts)) + 1):
        labels = ["/".join(part[-count:]) for part in parts]
        if len({label.casefold() for label in labels}) == len(labels):
            return labels
    raise LinkfitError("Two files of measurements differ only in suffix or case. Rename one.")
