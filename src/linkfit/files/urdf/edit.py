"""Writing fitted values into a robot's own URDF text, and leaving every other byte as it was."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from linkfit.files import xml
from linkfit.files.urdf.place import Place
from linkfit.files.urdf.reader import parse_urdf, read_origin
from linkfit.files.urdf.writer import inertial_element, origin_element
from linkfit.robot.changes import differences
from linkfit.robot.description import Mechanism


def current_urdf(
    mechanism: Mechanism,
    dynamics: Mapping[str, Mapping[str, str]] | None = None,
    shifts: Mapping[str, np.ndarray] | None = None,
) -> str:
    """The text that the mechanism was read from, with the placements and inertias that it has now.

    `dynamics` gives attributes to set in the <dynamics> of the joints that it names. `shifts` has
    `T_new_old` for the links whose geometry is to be described in another frame.
    """
    text, name = mechanism.source_urdf, mechanism.name
    moved, weighed = map(set, differences(parse_urdf(text, name), mechanism))
    root, cuts = xml.parse_xml(text, name), []
    for tag in root.find_all("link"):
        link = mechanism.links[tag.attributes["name"].strip()]
        if link.name in weighed and link.inertia:
            cuts += xml.with_children(tag, [inertial_element(link.inertia)])
        if shifts and link.name in shifts:
            for part in [*tag.find_all("visual"), *tag.find_all("collision")]:
                origin = shifts[link.name] @ read_origin(Place(name, part))
                cuts += xml.with_children(part, [origin_element(origin)])
    for tag in root.find_all("joint"):
        joint, children = mechanism.joints[tag.attributes["name"].strip()], []
        if joint.name in moved:
            children.append(origin_element(joint.T_parent_child))
        if dynamics and joint.name in dynamics:
            old = tag.find("dynamics")
            kept = old.attributes if old else {}
            children.append(Element("dynamics", {**kept, **dynamics[joint.name]}))
        cuts += xml.with_children(tag, children)
    return xml.spliced(text, cuts)
