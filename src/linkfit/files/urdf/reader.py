"""URDF text to a checked Mechanism. Only links and joints are read here, and not their shapes."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import cast, get_args

import numpy as np

from linkfit.errors import LinkfitError, some
from linkfit.files.urdf.limits import unused_fields, with_limits
from linkfit.files.urdf.place import XACRO_REMEDY, Place
from linkfit.files.urdf.spelling import check_spelling
from linkfit.files.xml import Element, parse_xml
from linkfit.robot import frames
from linkfit.robot.description import Inertia, Joint, JointKind, Link, Mechanism, Mimic
from linkfit.robot.tree import MOVING

MAX_LINKS = 10_000  # Far beyond any robot. It bounds the wait for a generated file.

_VERSIONS = ("1.0", "1.1", "1.2")
_OLD_XACRO_TAGS = {"include", "macro", "property", "if", "unless", "insert_block"}
_IGNORED_TAGS = {"gazebo", "transmission", "ros2_control", "visual", "collision", "material"}
_TENSOR_NAMES = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


def read_urdf(text: str, source: str) -> Mechanism:
    """As `parse_urdf`, for a user's file: doubts of spelling or version are refused."""
    robot = Place(source, parse_xml(text, source))
    check_spelling(robot)
    mechanism = parse_urdf(text, source)
    version = robot.element.attributes.get("version", "").strip() or "1.0"
    if version not in _VERSIONS:
        raise robot.error(
            f"linkfit reads the URDF versions {some(_VERSIONS)}, and this is {version!r}. "
            "Correct the version in <robot>."
        )
    for place in _named(robot.element, "link", source).values():
        _check_quaternion(place.child("inertial"), version)
    for name, place in _named(robot.element, "joint", source).items():
        _check_quaternion(place, version)
        ends = {"lower", "upper"} & place.child("limit").element.attributes.keys()
        bounded = mechanism.joints[name].kind in ("revolute", "prismatic")
        if version == "1.2" and bounded and len(ends) == 1:
            raise place.child("limit").error("URDF 1.2 needs both lower and upper. Add the other.")
    return mechanism


def _check_quaternion(owner: Place, version: str) -> None:
    origin = owner.child("origin")
    if version == "1.0" and origin.numbers("quat_xyzw", (0, 0, 0, 1))[:3].any():
        raise origin.error(
            "ROS ignores quat_xyzw before URDF 1.1, so this frame may or may not be turned. "
            'If it is, add version="1.1" to <robot>. If it is not, remove quat_xyzw.'
        )


def parse_urdf(text: str, source: str) -> Mechanism:
    """The mechanism of a URDF document. `source` names the file in messages."""
    robot = parse_xml(text, source)
    if robot.tag != "robot":
        raise Place(source, robot).error(
            f"a URDF file starts with <robot>, not <{robot.tag}>. Convert it to URDF first."
        )
    refuse_xacro(robot, source)
    link_places, joint_places = _named(robot, "link", source), _named(robot, "joint", source)
    if not link_places:
        raise LinkfitError("<robot> holds no <link>. Is it only a part of a robot?", file=source)
    links = {name: Link(name, _inertia(place)) for name, place in link_places.items()}
    joints = {name: _joint(name, place, links) for name, place in joint_places.items()}
    root = _tree_root(links, joints, joint_places, source)
    _check_mimics(joints, joint_places)
    name = robot.attributes.get("name", "").strip() or "robot"
    unused = unused_fields(robot, text, joints, joint_places)
    return Mechanism(name, root, links, joints, text, unused=unused)


def refuse_xacro(parent: Element, source: str) -> None:
    for child in parent.children:
        old_style = parent.tag == "robot" and child.tag in _OLD_XACRO_TAGS
        if old_style or child.tag.startswith("xacro:"):
            raise Place(source, child).error(f"<{child.tag}> is unexpanded xacro. {XACRO_REMEDY}")
        if child.tag not in _IGNORED_TAGS:
            refuse_xacro(child, source)


def _named(robot: Element, tag: str, source: str) -> dict[str, Place]:
    elements = robot.find_all(tag)
    if len(elements) > MAX_LINKS:
        raise LinkfitError(
            f"it has more than {MAX_LINKS:,} {tag}s, the most for a robot.", file=source
        )
    places: dict[str, Place] = {}
    for element in elements:
        name = Place(source, element).word("name")
        place = Place(source, element, owner=element)
        if name in places:
            line = places[name].element.line
            raise place.error(f"line {line} already has a {tag} of this name. Rename one of them.")
        places[name] = place
    return places


def read_origin(owner: Place) -> np.ndarray:
    origin = owner.child("origin")
    attributes = origin.element.attributes
    for name, value in attributes.items():
        # Passing over a misspelt attribute would silently move the frame.
        if name not in ("xyz", "rpy", "quat_xyzw") and ":" not in name and value.strip("0.- "):
            raise origin.unknown("origin attribute", name, ("xyz", "rpy", "quat_xyzw"))
    xyz = origin.numbers("xyz", (0, 0, 0))
    if "quat_xyzw" not in attributes:
        return frames.pose_from_xyz_rpy(xyz, origin.numbers("rpy", (0, 0, 0)))
    if "rpy" in attributes:
        raise origin.error("origin has both rpy and quat_xyzw. Keep one.")
    return frames.pose_from_xyz_quaternion(xyz, _direction(origin, "quat_xyzw", (0, 0, 0, 1)))


def _direction(place: Place, attribute: str, default: tuple[float, ...]) -> np.ndarray:
    vector = place.numbers(attribute, default)
    length = np.linalg.norm(vector)
    if length < frames.NOISE:
        example = " ".join(map(str, default))
        raise place.error(f'{place.element.tag} {attribute} is zero. Give one such as "{example}".')
    return frames.snap(vector / length)


def _inertia(link: Place) -> Inertia | None:
    if not link.has("inertial"):
        return None
    inertial = link.child("inertial")
    mass = inertial.child("mass").number("value")
    if mass < 0:
        raise inertial.child("mass").error(f"the mass {mass:g} is negative. Give it in kg.")
    entries = inertial.child("inertia")
    tensor = np.array([[entries.number(name) for name in row] for row in _TENSOR_NAMES])
    T_link_centre = read_origin(inertial)
    rotation = T_link_centre[:3, :3]
    return Inertia(mass, T_link_centre[:3, 3], rotation @ tensor @ rotation.T)


def _joint(name: str, place: Place, links: Mapping[str, Link]) -> Joint:
    kind = cast(JointKind, place.word("type").lower())
    if kind not in get_args(JointKind):
        raise place.unknown("joint type", kind, get_args(JointKind))
    parent, child = (_link_name(place.child(end), links) for end in ("parent", "child"))
    if kind not in MOVING:
        return Joint(name, kind, parent, child, read_origin(place), np.array(frames.X))
    axis = _direction(place.child("axis"), "xyz", (1, 0, 0))
    joint = Joint(name, kind, parent, child, read_origin(place), axis, mimic=_mimic(place))
    return with_limits(joint, place)


def _link_name(end: Place, links: Mapping[str, Link]) -> str:
    name = end.word("link")
    if name not in links:
        raise end.unknown(f"{end.element.tag} link", name, links)
    return name


def _mimic(joint: Place) -> Mimic | None:
    if not joint.has("mimic"):
        return None
    mimic = joint.child("mimic")
    return Mimic(mimic.word("joint"), mimic.number("multiplier", 1.0), mimic.number("offset"))


def _tree_root(
    links: Mapping[str, Link],
    joints: Mapping[str, Joint],
    places: Mapping[str, Place],
    source: str,
) -> str:
    above: dict[str, Joint] = {}
    for joint in joints.values():
        if joint.child in above:
            raise places[joint.name].error(
                f"link {joint.child!r} has two parent joints, {above[joint.child].name!r} and "
                f"{joint.name!r}. A URDF is a tree: cut the loop, and let a mimic joint follow."
            )
        above[joint.child] = joint
    if loop := _find_loop({child: joint.parent for child, joint in above.items()}):
        names = [above[link].name for link in loop]
        raise places[names[0]].error(
            f"{some(map(repr, names))} form a closed loop through link {loop[0]!r}. "
            "A URDF is a tree: check each joint's parent and child."
        )
    roots = [name for name in links if name not in above]
    if len(roots) > 1:
        raise LinkfitError(
            f"the links {some(map(repr, roots))} have no parent, but a robot has one "
            "root. Join them with fixed joints, or delete those that are not part of it.",
            file=source,
        )
    return roots[0]


def _check_mimics(joints: Mapping[str, Joint], places: Mapping[str, Place]) -> None:
    drivers = {name: joint.mimic.joint for name, joint in joints.items() if joint.mimic}
    for name, driver in drivers.items():
        if driver not in joints:
            raise places[name].unknown("joint to mimic named", driver, joints)
    if loop := _find_loop(drivers):
        raise places[loop[0]].error(
            f"the mimic tags of {some(map(repr, loop))} run in a circle. Remove the driver's."
        )


def _find_loop(successor: Mapping[str, str]) -> list[str]:
    """Names that lead back to themselves, or an empty list."""
    try:
        TopologicalSorter({name: [after] for name, after in successor.items()}).prepare()
    except CycleError as error:
        return error.args[1][:0:-1]  # It lists the loop backwards, with the first name twice.
    return []
