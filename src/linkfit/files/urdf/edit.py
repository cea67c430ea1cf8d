"""Writing fitted values into a robot's own URDF text, and leaving every other byte as it was."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from linkfit.files import xml
from linkfit.files.urdf.place import Place
from linkfit.files.urdf.reader import parse_urdf, read_origin
from linkfit.files.urdf.writer import inertial_element, numbers_text, origin_element
from linkfit.robot.changes import differences, new_limits
from linkfit.robot.description import Joint, Mechanism


def current_urdf(
    mechanism: Mechanism,
    dynamics: Mapping[str, Mapping[str, str]] | None = None,
    shifts: Mapping[str, np.ndarray] | None = None,
) -> str:
    """The text that the mechanism was read from, with the placements, ranges and inertias it has.

    `dynamics` gives attributes to set in the <dynamics> of the joints that it names. `shifts` has
    `T_new_old` for the links whose geometry is to be described in another frame.
    """
    text, name = mechanism.source_urdf, mechanism.name
    stated = parse_urdf(text, name)
    moved, weighed = map(set, differences(stated, mechanism))
    limited = moved.intersection(new_limits(stated, mechanism))  # Only a new zero moves a range.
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
        if joint.name in limited:
            cuts += _with_range(tag, joint)
    return xml.spliced(text, cuts)


def _with_range(tag: xml.Element, joint: Joint) -> list[xml.Cut]:
    ends = {
        "limit": {"lower": joint.lower, "upper": joint.upper},
        "safety_controller": {
            "soft_lower_limit": joint.soft_lower,
            "soft_upper_limit": joint.soft_upper,
        },
    }
    return [
        xml.retagged(part, {key: numbers_text(x) for key, x in values.items() if np.isfinite(x)})
        for name, values in ends.items()
        if (part := tag.find(name))
    ]
