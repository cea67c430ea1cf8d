"""A mechanism as MJCF: a new model, or its own old text with the fitted values in it."""

from collections.abc import Mapping
from math import isfinite
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files import xml
from linkfit.files.mjcf import forces, reader as mjcf
from linkfit.files.mjcf.text import world_elements
from linkfit.files.urdf.writer import numbers_text
from linkfit.files.xml import Cut, retagged, spliced
from linkfit.robot import frames
from linkfit.robot.changes import new_limits
from linkfit.robot.description import Inertia, Joint, Mechanism
from linkfit.robot.tree import MOVING, steps_from

#: Attributes to set on each joint that is named.
Drives = Mapping[str, Mapping[str, str]]
#: MuJoCo refuses a moving body with no mass (kg) or moment (kg m²).
_LEAST_MASS, _LEAST_MOMENT = 1e-12, 1e-14
_NO_OTHER_POSE = dict.fromkeys(("euler", "axisangle", "xyaxes", "zaxis"))
_EXPORT = "The export"
#: Values that differ by less are the same but for rounding, and stay as the file has them.
_UNCHANGED = 1e-13
#: MuJoCo must read a written pose back this well. It diagonalises inertias by iteration, to less.
_POSE_TOLERANCE, _INERTIA_TOLERANCE = 1e-9, 1e-6
#: MuJoCo's ranges are finite, so this stands for no limit on one side.
_FAR = 1e9


def new_mjcf(mechanism: Mechanism, drives: Drives) -> tuple[str, list[str]]:
    """A model with no geoms or actuators, and what it changed or left out."""
    root = Element("mujoco", model=mechanism.name)
    SubElement(root, "compiler", angle="radian")
    SubElement(root, "option", gravity=numbers_text(*mechanism.gravity))
    world, equalities, altered, welded = SubElement(root, "worldbody"), [], [], []
    top = mechanism.root
    bodies = {top: world if top == "world" else SubElement(world, "body", name=top)}
    for name, step in steps_from(mechanism, top).items():
        joint, inertia = step.joint, mechanism.links[name].inertia
        placed = {"name": name, **_placement(joint.T_parent_child)}
        bodies[name] = body = SubElement(bodies[joint.parent], "body", placed)
        if joint.kind in MOVING or (inertia and inertia.mass):
            body.append(Element("inertial", _inertial(inertia)))
            if inertia and not _is_solid(inertia):
                altered.append(name)
        if joint.kind in MOVING:
            SubElement(body, "joint", _joint(joint) | dict(drives.get(joint.name, {})))
        elif joint.kind != "fixed":
            welded.append(joint.name)
        if mimic := joint.mimic:
            rule = numbers_text(mimic.offset, mimic.multiplier, 0, 0, 0)
            pair = {"joint2": mimic.joint} if mechanism.joints[mimic.joint].kind in MOVING else {}
            equalities.append(Element("joint", pair, joint1=joint.name, polycoef=rule))
    if equalities:
        SubElement(root, "equality").extend(equalities)
    indent(root)
    text = tostring(root, encoding="unicode") + "\n"
    mjcf.compiled(text, _EXPORT)
    left = ["shapes, actuators and speed limits: the new model has bodies and joints only"]
    joints = mechanism.joints.values()
    if any(isfinite(min(joint.acceleration_limit, joint.jerk_limit)) for joint in joints):
        left.append("the limits on acceleration and jerk")
    if any(joint.soft_lower > joint.lower or joint.soft_upper < joint.upper for joint in joints):
        left.append("the soft limits")
    if altered:
        left.append(f"the impossible inertia of {', '.join(altered)}, now made possible")
    if welded:
        left.append(f"the freedom of {', '.join(welded)}, now welded")
    return text, left


def _joint(joint: Joint) -> dict[str, str]:
    kind = "slide" if joint.kind == "prismatic" else "hinge"
    attributes = {"name": joint.name, "type": kind, "axis": numbers_text(*joint.axis)}
    if joint.lower < joint.upper and (isfinite(joint.lower) or isfinite(joint.upper)):
        attributes["range"] = numbers_text(max(joint.lower, -_FAR), min(joint.upper, _FAR))
    if isfinite(joint.effort_limit):
        attributes["actuatorfrcrange"] = numbers_text(-joint.effort_limit, joint.effort_limit)
    for name, value in (("damping", joint.damping), ("frictionloss", joint.friction)):
        if value:
            attributes[name] = numbers_text(value)
    return attributes


def _placement(T: np.ndarray) -> dict[str, str]:
    return {
        "pos": numbers_text(*frames.snap(T[:3, 3])),
        "quat": numbers_text(*mjcf.quaternion_of(T[:3, :3])),
    }


def _is_solid(inertia: Inertia) -> bool:
    a, b, c = np.linalg.eigvalsh(inertia.tensor)
    return bool(a + b >= c * (1 - 1e-9))


def _inertial(inertia: Inertia | None) -> dict[str, str]:
    """Principal moments that no solid has are raised until one does."""
    inertia = inertia or Inertia(0.0, np.zeros(3), np.zeros((3, 3)))
    moments, axes = np.linalg.eigh(inertia.tensor)
    moments = np.maximum(moments, _LEAST_MOMENT)
    moments[:2] += max(moments[2] * (1 + 1e-12) - moments[:2].sum(), 0) / 2
    T = frames.pose(axes * np.sign(np.linalg.det(axes)), inertia.centre)
    sizes = {
        "mass": numbers_text(max(inertia.mass, _LEAST_MASS)),
        "diaginertia": numbers_text(*moments),
    }
    return _placement(T) | sizes


def can_edit(text: str) -> bool:
    """Whether each body stands in the text, rather than being generated by MuJoCo."""
    generators = {"attach", "replicate", "composite", "flexcomp"}
    return not any(part.tag in generators for part in world_elements(xml.parse_xml(text, _EXPORT)))


def edited_mjcf(
    text: str, old: Mechanism, new: Mechanism, drives: Drives, shifts: Mapping[str, np.ndarray]
) -> tuple[str, list[str]]:
    """The text that gave `old`, changed to give `new`; and what it left out.

    `shifts` has `T_new_old` for the links whose geoms are to be described in another frame.
    """
    model = mjcf.compiled(text, _EXPORT)
    tree = mjcf.tree_of(model)
    rest = {model.joint(j).name.strip(): model.joint(j).qpos0[0] for j in range(model.njnt)}
    before, after = (_Bodies(mechanism, tree, rest) for mechanism in (old, new))
    moved = {
        k: T for k, T in after.poses.items() if not np.allclose(T, before.poses[k], 0, _UNCHANGED)
    }
    of_bodies = {name: shifts[link] for name, link in tree.bodies.items() if link in shifts}
    settings = dict(_less_actuators(drives, model))
    for name in new_limits(old, new):
        settings[name] = {**settings.get(name, {}), "range": _range(text, new.joints[name])}
    text = _with_poses(
        _with_geoms_shifted(text, of_bodies), moved, settings, after.axes, before.axes
    )
    weighed = {
        k for k, x in after.inertias.items() if not _alike(x, before.inertias[k], _UNCHANGED)
    }
    if weighed:
        text = _with_inertias(text, after.inertias, weighed)
    _check(text, after, weighed, rest)
    left = [f"the inertia fitted to {link}, between a body's joints" for link in after.between]
    if drives and forces.disabled(model, "DAMPER", "FRICTIONLOSS", "CONSTRAINT"):
        left.append("the effect of the fitted friction, until the file's <flag> lets it act")
    return text, left


def _range(text: str, joint: Joint) -> str:
    """In the file's own unit, which for an angle is degrees unless it says otherwise."""
    compilers = xml.parse_xml(text, _EXPORT).find_all("compiler")
    units = [part.attributes["angle"] for part in compilers if "angle" in part.attributes]
    ends = np.array([joint.lower, joint.upper])
    as_is = joint.kind == "prismatic" or units[-1:] == ["radian"]
    return numbers_text(*(ends if as_is else np.degrees(ends)))


def _less_actuators(drives: Drives, model: Any) -> Drives:
    """The joints' own share of their armature and damping, since their actuators keep theirs."""
    own, terms = (
        {name: dict(values) for name, values in drives.items()},
        forces.actuator_terms(model),
    )
    for j, dof in enumerate(model.jnt_dofadr):
        values = own.get(model.joint(j).name.strip())
        for name, added in zip(("armature", "damping"), terms[dof], strict=True):
            if values and added:
                values[name] = numbers_text(max(float(values[name]) - added, 0.0))
    return own


class _Bodies:
    """A mechanism in MuJoCo's terms, with each joint at its `rest` value.

    `poses` holds each ("body" or "site", name) in its parent body, `axes` each joint's anchor and
    axis (2, 3) in its body, and `inertias` each body's ten parameters.
    """

    def __init__(
        self, mechanism: Mechanism, tree: mjcf.BodyTree, rest: Mapping[str, float]
    ) -> None:
        self.poses: dict[tuple[str, str], np.ndarray] = {}
        self.axes: dict[str, np.ndarray] = {}
        self.inertias: dict[str, np.ndarray] = {}
        self.between: list[str] = []
        above = {joint.child: joint for joint in mechanism.joints.values()}
        bodies = {link: name for name, link in tree.bodies.items()}

        def parameters(link: str, T: np.ndarray) -> np.ndarray:
            inertia = mechanism.links[link].inertia
            own = frames.parameters_from_inertia(inertia) if inertia else np.zeros(10)
            return frames.transform_parameters(T, own)

        for body, name in list(bodies.items())[1:]:
            link, T_body_link, rigid = body, np.eye(4), True
            self.inertias[name] = np.zeros(10)
            while link == body or link not in bodies:
                joint, own = above[link], parameters(link, T_body_link)
                if rigid:
                    self.inertias[name] += own
                elif own.any():
                    self.between.append(link)
                T = joint.T_parent_child
                if joint.kind in MOVING:
                    axis = T_body_link[:3, :3] @ joint.axis
                    self.axes[joint.name] = np.array([T_body_link[:3, 3], axis])
                    slides = joint.kind == "prismatic"
                    T = T @ frames.joint_motion(joint.axis, slides, rest[joint.name])
                rigid &= joint.kind == "fixed"
                link, T_body_link = joint.parent, T_body_link @ frames.invert(T)
            self.poses["body", name] = frames.invert(T_body_link)
        for name, link in tree.sites.items():
            joint = above[link]
            self.poses["site", name] = joint.T_parent_child
            if bodies[joint.parent] in self.inertias:
                self.inertias[bodies[joint.parent]] += parameters(link, joint.T_parent_child)


def _named(text: str) -> dict[tuple[str, str], xml.Element]:
    parts = world_elements(xml.parse_xml(text, _EXPORT))
    return {(part.tag, part.attributes.get("name", "")): part for part in parts}


def _with_geoms_shifted(text: str, shifts: Mapping[str, np.ndarray]) -> str:
    parts, cuts = _named(text), []
    for name, T_new_old in shifts.items():
        opening = tostring(Element("frame", _placement(T_new_old)), "unicode").replace(" />", ">")
        for child in parts["body", name].children:
            if child.tag in ("geom", "frame", "camera", "light"):
                own = text.encode()[child.start : child.end].decode()
                cuts.append(Cut(child.start, child.end, f"{opening}{own}</frame>"))
    return spliced(text, cuts)


def _with_poses(
    text: str,
    poses: Mapping[tuple[str, str], np.ndarray],
    drives: Drives,
    axes: Mapping[str, np.ndarray],
    old_axes: Mapping[str, np.ndarray],
) -> str:
    parts = _named(text)

    def placed(key: tuple[str, str], T: np.ndarray) -> Cut:
        return retagged(parts[key], _NO_OTHER_POSE | _placement(T))

    # With its own pose taken away, an element shows the pose of any <frame> around it.
    bare = mjcf.compiled(spliced(text, [placed(key, np.eye(4)) for key in poses]), _EXPORT)
    cuts = []
    for (tag, name), T in poses.items():
        frame = getattr(bare, tag)(name)
        cuts.append(placed((tag, name), frames.invert(mjcf.pose_of(frame.pos, frame.quat)) @ T))
    joints = {name.strip(): part for (tag, name), part in parts.items() if tag == "joint"}
    for name, (anchor, axis) in axes.items():
        changes = dict(drives.get(name, {}))
        if not np.allclose(axes[name], old_axes[name], 0, _UNCHANGED):
            changes |= {"pos": numbers_text(*anchor), "axis": numbers_text(*axis)}
        if changes:
            cuts.append(retagged(joints[name], changes))
    return spliced(text, cuts)


def _with_inertias(text: str, inertias: Mapping[str, np.ndarray], changed: set[str]) -> str:
    root, parts, cuts = xml.parse_xml(text, _EXPORT), _named(text), []
    for compiler in root.find_all("compiler"):
        settings = compiler.attributes
        if settings.get("inertiafromgeom") == "true" or "settotalmass" in settings:
            # These would overrule what is written. Without them, each body needs its own.
            cuts.append(retagged(compiler, dict.fromkeys(("inertiafromgeom", "settotalmass"))))
            changed = changed | {name for name, values in inertias.items() if values.any()}
    for name in changed:
        inertial = Element("inertial", _inertial(frames.inertia_from_parameters(inertias[name])))
        cuts += xml.with_children(parts["body", name], [inertial])
    return spliced(text, cuts)


def _alike(first: np.ndarray, second: np.ndarray, share: float) -> bool:
    return bool(np.abs(first - second).max() <= share * np.abs(second).max() + _LEAST_MASS)


def _check(text: str, wanted: _Bodies, weighed: set[str], rest: Mapping[str, float]) -> None:
    """Defaults and compiler settings can overrule an element, so ask MuJoCo what it now reads."""
    tree = mjcf.tree_of(mjcf.compiled(text, _EXPORT))
    links, joints = {x.name: x for x in tree.links}, {x.name: x for x in tree.joints}
    found = _Bodies(Mechanism("", tree.links[0].name, links, joints, ""), tree, rest)
    wrong = [
        k[1] for k, T in wanted.poses.items() if not _alike(found.poses[k], T, _POSE_TOLERANCE)
    ]
    wrong += [k for k, x in wanted.axes.items() if not _alike(found.axes[k], x, _POSE_TOLERANCE)]
    wrong += [
        k for k in weighed if not _alike(found.inertias[k], wanted.inertias[k], _INERTIA_TOLERANCE)
    ]
    if wrong:
        raise LinkfitError(
            f"The model's defaults, frames or compiler settings overrule the fitted values of "
            f"{', '.join(wrong)}. Export `to='urdf'`, and that file `to='mjcf'`, for a new model."
        )
