"""Which frame a table's poses are in: the robot's base, a link that it names, or a controller's."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files.columns.frame_names import Naming, namings
from linkfit.files.columns.makers import UR, Maker
from linkfit.files.table import Table
from linkfit.robot.chain import link_frames
from linkfit.robot.robot import Robot

_UR_NAME = re.compile(r"(?<![a-z])ur[ _-]?\d|universal.?robot", re.I)
_SAME_FRAME = 1e-9  # Rounding of the angles in a robot's file.


@dataclass(frozen=True, eq=False)
class PoseFrame:
    """The `link` that poses are given in, and its pose `T_base_link`, or None if it is the base."""

    link: str
    T_base_link: np.ndarray | None = None


def maker_frame(robot: Robot, maker: Maker | None) -> PoseFrame:
    """The controller's frame, unless there is no `maker` or the user has named another base."""
    if maker is None:
        return PoseFrame(robot.base)
    # People name the arm's own base from habit, and no pendant shows poses in that.
    usual_base = robot.base == robot.mechanism.root or robot.base.endswith("base_link")
    if (robot.base_is_default or usual_base) and (controller := _controller_frame(robot)):
        return controller
    if not robot.base_is_default:
        return PoseFrame(robot.base)
    if maker.own_origin:
        raise LinkfitError(
            f"{robot.name} has no link 'base' beside a 'base_link' to mark the controller's frame, "
            "which is often half a turn from a model's on a UR, and above it on a FANUC. Name the "
            f"link that the poses are in with `base=`: {robot.base}, if the two are the same."
        )
    return PoseFrame(robot.base)


def find_frame(
    table: Table, robot: Robot, maker: Maker | None, *, from_pendant: bool, in_mm: bool
) -> PoseFrame:
    """The frame of the poses in `table`. One that looks `from_pendant` must say which it means.

    So must any table `in_mm` where the controller's origin is elsewhere, as a FANUC's is: its
    pendant's roll, pitch and yaw are like anyone's.
    """
    said = [naming for naming in namings(table, robot) if not naming.of_tool]
    if stated := _stated_frame(table, robot, [naming for naming in said if naming.certain]):
        return stated
    if not robot.base_is_default:
        return maker_frame(robot, maker)
    for naming in said:
        frame = _fixed(robot, naming.name)
        if frame is None or (frame.T_base_link is not None and maker is None):
            raise _which_frame(table, robot, naming)
    controller = _controller_frame(robot)
    if maker is None and from_pendant and not controller and _UR_NAME.search(robot.name):
        maker = UR  # Which asks for the frame, since the model does not mark it.
    if maker is None and controller and (T := controller.T_base_link) is not None:
        shift = np.linalg.norm(T[:3, 3])
        if from_pendant or (in_mm and shift > _SAME_FRAME):
            turn = np.degrees(np.arccos(np.clip((np.trace(T[:3, :3]) - 1) / 2, -1, 1)))
            raise table.error(
                "these poses may come from the robot's controller, whose frame, "
                f"{controller.link}, is turned by {turn:.0f}° and moved by {1e3 * shift:.0f} mm "
                f"from {robot.base}. If they do, give `base={controller.link!r}`, or `maker=`. "
                f"If not, give `base={robot.base!r}`."
            )
    return maker_frame(robot, maker)


def _controller_frame(robot: Robot) -> PoseFrame | None:
    """ROS-Industrial's link `base`, which has the prefix of the arm's `base_link`."""
    parents = {joint.child: joint.parent for joint in robot.mechanism.joints.values()}
    link: str | None = robot.tip
    while link is not None:
        if link.endswith("base_link") and (found := _fixed(robot, link.removesuffix("_link"))):
            return found
        link = parents.get(link)
    return None


def _fixed(robot: Robot, link: str) -> PoseFrame | None:
    """The frame of `link`, if there is one of that name and it is rigid with the base."""
    found = link_frames(robot.mechanism, robot.setup).get(link)
    if found is None or found.body >= 0:
        return None
    same = np.allclose(found.T_body_link, np.eye(4), rtol=0, atol=_SAME_FRAME)
    return PoseFrame(link, None if same else found.T_body_link)


def _stated_frame(table: Table, robot: Robot, said: list[Naming]) -> PoseFrame | None:
    """The one frame that is `said`. `base=` stands in for one that is no link."""
    _check_one_a_column(table, said)
    frames = [_fixed(robot, naming.name) for naming in said]
    for naming, frame in zip(said, frames, strict=True):
        if frame is None or frames[0] is None or not _same(frame, frames[0]):
            if robot.base_is_default:
                raise _which_frame(table, robot, naming)
            return None
    return frames[0] if frames else None


def _same(one: PoseFrame, other: PoseFrame) -> bool:
    return one.link == other.link or (one.T_base_link is None and other.T_base_link is None)


def _which_frame(table: Table, robot: Robot, naming: Naming) -> LinkfitError:
    if _fixed(robot, naming.name):
        cause = f"which is not the same as {robot.base}. If the poses are in that link, give "
        cause += f"`base={naming.name!r}`. If not, give `base={robot.base!r}`."
    else:
        cause = f"which is no link that is fixed to {robot.base}. Convert the poses to such a link "
        cause += f"or, if they are in one, name it, as in `base={robot.base!r}`."
    return table.error(f"{naming.place} names the frame {naming.name!r}, {cause}")


def _check_one_a_column(table: Table, said: list[Naming]) -> None:
    for one, other in pairwise(said):
        if one.in_column and one.place == other.place:
            raise table.error(
                f"{one.place} names both {one.name!r} and {other.name!r}. Keep the rows of one "
                "frame or, if the two are the same, ignore the column with _ in `columns=`."
            )


def check_tool(table: Table, robot: Robot, *, unknown: bool) -> None:
    """Refuse poses that are said to be of another frame than the tip's, or of several.

    Any one frame will do if the tool is `unknown`, and one that is no link if a tool is given.
    """
    said = [naming for naming in namings(table, robot) if naming.of_tool]
    _check_one_a_column(table, said)
    links = link_frames(robot.mechanism, robot.setup) if said else {}
    has_tool = not np.array_equal(robot.setup.T_tip_tool, np.eye(4))
    for naming in () if unknown else said:
        link, tip = links.get(naming.name), links[robot.tip]
        if link is None and has_tool:
            continue
        if link is None:
            remedy = f"Give its offset from {robot.tip} with `tool=`"
        elif link.body == tip.body and np.allclose(link.T_body_link, tip.T_body_link):
            continue
        else:
            remedy = f"Give `tip={naming.name!r}`"
        other = "ignore the column with _ in `columns=`" if naming.in_column else "correct that"
        raise table.error(
            f"{naming.place} gives the poses as those of {naming.name!r}, and the arm's tip is "
            f"{robot.tip}. {remedy} or, if they are the tip's, {other}."
        )
