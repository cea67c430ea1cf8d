"""The meshes that a robot's file shows, as opposed to those that it collides with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linkfit.collision.shapes import Shape
from linkfit.errors import some, warn
from linkfit.files.link_shapes import shifted
from linkfit.files.packages import Packages
from linkfit.files.urdf.collision import with_urdf_shapes
from linkfit.robot.changes import frame_shifts
from linkfit.robot.description import Link
from linkfit.robot.robot import Robot


def visual_shapes(
    robot: Robot, file: Path | None, roots: Sequence[Path] = ()
) -> dict[str, Sequence[Shape]]:
    """The <visual> of each link, if all of it can be read.

    Meshes are sought in `roots`, and around the `file` that the robot's text is from.
    """
    mechanism = robot.mechanism
    if "<visual" not in mechanism.source_urdf:
        return {}
    bare = replace(mechanism, links={name: Link(name) for name in mechanism.links})
    bare = replace(bare, files=mechanism.files[:1])
    links = with_urdf_shapes(bare, Packages(file, roots), visual=True).links
    shifts, found, faults = frame_shifts(robot), {}, {}
    for name, link in links.items():
        if link.shape_faults:
            faults[name] = link.shape_faults[0]
        elif link.shapes:
            found[name] = shifted(link, shifts[name]).shapes if name in shifts else link.shapes
    if faults:
        warn(f"The <visual> of {some(faults)} is not shown. {next(iter(faults.values()))}")
    return found
