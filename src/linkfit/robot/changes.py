"""Putting fitted values into a robot's description, and telling what they changed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from linkfit.robot import frames, workspace
from linkfit.robot.chain import link_frames
from linkfit.robot.description import Inertia, Joint, Mechanism
from linkfit.robot.robot import Robot
from linkfit.robot.tree import steps_from

#: The shares of their inertia that welded links may keep, tried in turn.
_SHARES = (*0.5 ** np.arange(10), 0.0)
#: A frame that has moved by less has only been rounded.
_UNMOVED = 1e-9


def changed(
    robot: Robot, placements: Mapping[str, np.ndarray], inertias: Mapping[str, Inertia]
) -> Robot:
    """The robot with these joints' `T_parent_child`, and these links' inertias."""
    old = robot.mechanism
    joints = {name: replace(old.joints[name], T_parent_child=T) for name, T in placements.items()}
    links = {name: replace(old.links[name], inertia=new) for name, new in inertias.items()}
    mechanism = replace(old, joints={**old.joints, **joints}, links={**old.links, **links})
    return replace(robot, mechanism=mechanism, nominal=robot.nominal or old)


def with_inertias(robot: Robot, inertias: np.ndarray) -> Robot:
    """The robot whose bodies have these parameters (bodies, 10), its payload included.

    A body's change goes to its first link. If the links welded to that one leave it no possible
    inertia, theirs are scaled down until they do. The payload stays as it is.
    """
    links, placed = robot.mechanism.links, link_frames(robot.mechanism, robot.setup)
    new: dict[str, np.ndarray] = {}
    for k, body in enumerate(robot.chain.bodies):
        if np.array_equal(body.inertia, inertias[k]):
            continue
        total = inertias[k] - body.payload
        first, *rest = (name for name, frame in placed.items() if frame.body == k)
        welded, others = {}, np.zeros(10)
        for name in rest:
            inertia = links[name].inertia
            if inertia and inertia.mass:
                welded[name] = frames.parameters_from_inertia(inertia)
                others += frames.transform_parameters(placed[name].T_body_link, welded[name])
        share = next((s for s in _SHARES if frames.is_possible(total - s * others)), 0.0)
        if share != 1:
            new |= {name: share * values for name, values in welded.items()}
        T_link_body = frames.invert(placed[first].T_body_link)
        new[first] = frames.transform_parameters(T_link_body, total - share * others)
    return changed(robot, {}, {k: frames.inertia_from_parameters(x) for k, x in new.items()})


def frame_shifts(robot: Robot) -> dict[str, np.ndarray]:
    """`T_new_old` of each welded link whose frame a fit has moved, as calibration does the tip's.

    The link itself has stayed in place, and the text still gives its shapes in the old frame.
    """
    if robot.nominal is None:
        return {}
    shifts: dict[str, np.ndarray] = {}
    for link, step in steps_from(robot.mechanism, robot.mechanism.root).items():
        if step.joint.kind == "fixed":
            old = robot.nominal.joints[step.joint.name].T_parent_child
            shift = (
                frames.invert(step.joint.T_parent_child) @ shifts.get(step.start, np.eye(4)) @ old
            )
            if not np.allclose(shift, np.eye(4), rtol=0, atol=_UNMOVED):
                shifts[link] = shift
    return shifts


def zero_change(old: Joint, new: Joint) -> float:
    """How far the joint's zero has been turned about its axis, or slid along it."""
    move = frames.invert(old.T_parent_child) @ new.T_parent_child
    return frames.joint_value(move, old.axis, old.kind == "prismatic")


def differences(old: Mechanism, new: Mechanism) -> tuple[list[str], list[str]]:
    """The joints whose placement, and the links whose inertia, are not the same in both."""
    joints = [
        name
        for name, joint in new.joints.items()
        if not np.array_equal(joint.T_parent_child, old.joints[name].T_parent_child)
    ]
    links = [
        name
        for name, link in new.links.items()
        if _numbers(link.inertia) != _numbers(old.links[name].inertia)
    ]
    return joints, links


def new_limits(old: Mechanism, new: Mechanism) -> list[str]:
    """The joints whose range is not the same in both."""
    return [
        name
        for name, joint in new.joints.items()
        if (joint.lower, joint.upper) != (old.joints[name].lower, old.joints[name].upper)
    ]


def _numbers(inertia: Inertia | None) -> list[float]:
    return [inertia.mass, *inertia.centre, *inertia.tensor.flat] if inertia else []


def fitted_parts(robot: Robot) -> list[str]:
    """What was fitted or trained, in words."""
    joints, links = differences(robot.nominal or robot.mechanism, robot.mechanism)
    parts = []
    if joints:
        parts.append(f"placements of {len(joints)} joints")
    if links:
        parts.append(f"inertias of {len(links)} links")
    parts += calibrated_extras(robot)
    if robot.fitted_drive:
        parts.append("rotor inertia and friction")
        if robot.fitted_drive.compensation:
            parts.append("compensation nets")
    if robot.ik_net:
        parts.append("inverse kinematics net")
    return parts


def _mean_deflection(robot: Robot) -> float:
    """In metres at the tool, over all postures."""
    q = workspace.random_configurations(robot.chain, 200, 0)
    bent, rigid = (own.forward_kinematics(q) for own in (robot, replace(robot, deflection=None)))
    return float(np.linalg.norm((bent - rigid)[:, :3, 3], axis=1).mean())


def calibrated_extras(robot: Robot) -> list[str]:
    """What calibration found that the mechanism's placements do not hold, in words."""
    found = []
    if deflection := robot.deflection:
        names = np.array(deflection.loaded.joint_names)[deflection.compliance != 0]
        if len(names):
            found.append(f"the compliance of {', '.join(names)}")
        if deflection.compensation:
            found.append("the calibration's compensation networks")
        if found:
            found[-1] += f" (so the tool is off by about {1e3 * _mean_deflection(robot):.2g} mm)"
    if robot.calibration and not np.allclose(robot.setup.T_tip_tool, np.eye(4), rtol=0):
        offset = frames.tool_text(robot.setup.T_tip_tool)
        found.append(f"the calibrated tool's offset from {robot.tip} (`tool={offset}`)")
    return found
