"""Links and joints to URDF text, with every digit kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.files.urdf.limits import STAND_IN_MARK, STAND_INS
from linkfit.files.urdf.place import UNLIMITED
from linkfit.robot import frames
from linkfit.robot.description import Inertia, Joint, Link
from linkfit.robot.tree import MOVING


def urdf_text(
    name: str,
    links: Iterable[Link],
    joints: Iterable[Joint],
    primitives: Mapping[str, Sequence[Shape]] | None = None,
) -> str:
    """`primitives` has the boxes, cylinders and capsules that each link is to collide with."""
    robot = Element("robot", name=name)
    for link in links:
        element = SubElement(robot, "link", name=link.name)
        if link.inertia is not None:
            element.append(inertial_element(link.inertia))
        for shape in primitives[link.name] if primitives else ():
            element.extend(list(_collision_elements(shape)))
    robot.extend([_joint_element(joint) for joint in joints])
    indent(robot)
    return f'<?xml version="1.0"?>\n{tostring(robot, encoding="unicode")}\n'


def origin_element(T_parent_child: np.ndarray) -> Element:
    rpy = frames.rpy_from_rotation(T_parent_child[:3, :3])
    return Element(
        "origin", xyz=numbers_text(*T_parent_child[:3, 3]), rpy=numbers_text(*frames.snap(rpy))
    )


def inertial_element(inertia: Inertia) -> Element:
    inertial = Element("inertial")
    inertial.append(origin_element(frames.pose(np.eye(3), inertia.centre)))
    SubElement(inertial, "mass", value=numbers_text(inertia.mass))
    entries = zip(*np.triu_indices(3), strict=True)
    tensor = {f"i{'xyz'[i]}{'xyz'[j]}": numbers_text(inertia.tensor[i, j]) for i, j in entries}
    SubElement(inertial, "inertia", tensor)
    return inertial


def _collision_elements(shape: Shape) -> Iterator[Element]:
    """Few readers know a capsule, so it is written as a cylinder and two spheres."""
    if shape.kind == "box" and not shape.padding:
        yield _collision(shape.pose, Element("box", size=numbers_text(*shape.size)))
        return
    radius, length = numbers_text(shape.padding or shape.size[0] / 2), shape.size[2]
    if length:
        yield _collision(
            shape.pose, Element("cylinder", radius=radius, length=numbers_text(length))
        )
    for z in sorted({-length / 2, length / 2}) if shape.padding else ():
        centre = shape.pose[:3, 3] + z * shape.pose[:3, 2]
        yield _collision(frames.pose(np.eye(3), centre), Element("sphere", radius=radius))


def _collision(T_link_shape: np.ndarray, solid: Element) -> Element:
    collision = Element("collision")
    collision.append(origin_element(T_link_shape))
    SubElement(collision, "geometry").append(solid)
    return collision


def _joint_element(joint: Joint) -> Element:
    element = Element("joint", name=joint.name, type=joint.kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    element.append(origin_element(joint.T_parent_child))
    if joint.kind in MOVING:
        SubElement(element, "axis", xyz=numbers_text(*joint.axis))
        element.append(_limit_element(joint))
    if mimic := joint.mimic:
        rule = {"multiplier": numbers_text(mimic.multiplier), "offset": numbers_text(mimic.offset)}
        SubElement(element, "mimic", {"joint": mimic.joint, **rule})
    return element


def _limit_element(joint: Joint) -> Element:
    """Other readers insist on finite numbers, so absent limits take stand-ins."""
    limit = Element("limit")
    if joint.kind != "continuous":
        limit.set("lower", numbers_text(max(joint.lower, -UNLIMITED)))
        limit.set("upper", numbers_text(min(joint.upper, UNLIMITED)))
    ratings = {"velocity": joint.velocity_limit, "effort": joint.effort_limit}
    unknown = [name for name, rating in ratings.items() if not isfinite(rating)]
    for name, rating in ratings.items():
        limit.set(name, numbers_text(STAND_INS[name] if name in unknown else rating))
    for name, rating in {
        "acceleration": joint.acceleration_limit,
        "jerk": joint.jerk_limit,
    }.items():
        if isfinite(rating):
            limit.set(name, numbers_text(rating))
    if unknown:
        limit.set(STAND_IN_MARK, " ".join(unknown))
    return limit


def numbers_text(*values: float) -> str:
    return " ".join(repr(float(value) + 0.0).removesuffix(".0") for value in values)
