"""A robot's own MJCF with its fitted values, or a new one, and the list of what it cannot carry."""

from pathlib import Path

import numpy as np

from linkfit.exporters import Contents
from linkfit.exporters.urdf import TERMS, friction_stand_in, listed, uncarried_by_urdf
from linkfit.files.mjcf.text import assets, moved
from linkfit.files.mjcf.writer import can_edit, edited_mjcf, new_mjcf
from linkfit.files.xml import encoded, parse_xml
from linkfit.robot.changes import differences, frame_shifts, new_limits
from linkfit.robot.robot import Robot

_DRIVE = ("armature", "damping", "frictionloss")


def contents(robot: Robot, folder: Path | None = None) -> Contents:
    """Paths of assets start in `folder`, where the file is to go. With none, they are absolute."""
    file, nominal = robot.mechanism.mjcf, robot.nominal or robot.mechanism
    if file and can_edit(file.text):
        drives = _drives(robot) if robot.fitted_drive else {}
        text, left = edited_mjcf(file.text, nominal, robot.mechanism, drives, frame_shifts(robot))
        joints, links = differences(nominal, robot.mechanism)
        ranges = new_limits(nominal, robot.mechanism)
        written = listed({"placement": joints, "range": ranges, "inertia": links})
        has_assets = any(assets(parse_xml(text, robot.name)))
        if has_assets and file.folder and file.folder.is_dir():
            text = moved(text, file.folder, folder.resolve() if folder else None)
            written.append(f"paths to the assets in {file.folder}, which are not copied")
        elif has_assets:
            written.append("the paths of assets as they were: keep the file beside the original")
    else:
        drives = _drives(robot)
        text, left = new_mjcf(robot.mechanism, drives)
        written = ["a new model with each link's placement and inertia"]
        unfitted = [joint for name, joint in robot.mechanism.joints.items() if name not in drives]
        stated = [joint.name for joint in unfitted if joint.damping or joint.friction]
        written += listed({"the file's damping and friction": stated})
        if not robot.has_inertias:
            left.append("unknown inertias: its dynamics mean nothing")
        if file:
            left.append("the rest of the old model, whose bodies MuJoCo generates")
    written += listed({", ".join(_DRIVE): [*drives]})
    carried = {TERMS["rotor"]}
    if not robot.fitted_drive:  # The file's own friction is a step, which linkfit only rounds off.
        carried.add(TERMS["sigmoid"])
    left += [words for words in uncarried_by_urdf(robot) if words not in carried]
    return Contents(encoded(text), written, left)


def _drives(robot: Robot) -> dict[str, dict[str, str]]:
    """Each joint's attributes. A driver's include its followers', whose own are therefore zero."""
    if not (drive := robot.drive):
        return {}
    armature = drive.weights["rotor"] @ drive.gearing**2
    rows, names = np.c_[armature, friction_stand_in(robot, drive)], robot.joint_names
    known = [k for k, name in enumerate(names) if name in drive.joint_names]
    values = {body.joint: np.zeros(3) for body in robot.chain.bodies if body.variable in known}
    values |= {names[k]: rows[k] for k in known}
    return {
        joint: {name: f"{x:.12g}" for name, x in zip(_DRIVE, row, strict=True)}
        for joint, row in values.items()
    }
