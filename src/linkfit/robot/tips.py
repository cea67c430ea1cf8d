"""Which link the user most plainly means by the tool, when they do not say."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from linkfit.errors import LinkfitError
from linkfit.robot.description import Mechanism
from linkfit.robot.tree import MOVING, Step, path_to, steps_from

# Names of tool frames, the most telling first. They match whole words of a link's name.
_TOOL_NAMES = [
    re.compile(rf" (?:{words}) ")
    for words in (
        r"tcp|tool (?:cent\w+ point|frame|tip)|tooltip|grasp\w*|pinch|gripper frame|ee gripper",
        r"tool",
        r"ee|eef|end ?effector|effector|endpoint|tip",
        r"flange",
        r"gripper|hand|palm",
    )
]
_FINGER = re.compile(r"finger|thumb|knuckle| (?:jaws?|claws?|pads?) ")
_ACCESSORY = re.compile(
    r"camera|optical|sensor|wheel|caster"
    r"| (?:cam|imu|laser|lidar|depth|range|accelerometer|head|collision|visual|inertia) "
)
_FILLER = re.compile(r" (?:link|frame|\d+)(?= )")


@dataclass(eq=False)
class _Part:
    """Links that are rigid with each other, `depth` independent joints from the base."""

    depth: int
    entry: Step | None = None
    parent: "_Part | None" = None
    links: list[str] = field(default_factory=list)


def evident_tip(mechanism: Mechanism, base: str) -> str:
    """The tool frame of the one arm that starts at `base`. Raises if there is doubt."""
    steps = steps_from(mechanism, base)
    parts = _parts(steps, base)
    ends = _arm_ends(parts, steps)
    if not ends:
        raise LinkfitError(
            f"{mechanism.name}: no joint moves beyond {base!r}, so there is no evident tip. "
            "Choose another --base, or name a link with --tip."
        )
    candidates = [link for part in ends for link in _tool_frames(part, steps)]
    if len(candidates) > 1:
        listed = ", ".join(candidates[:20]) + (", ..." if len(candidates) > 20 else "")
        raise LinkfitError(
            f"{mechanism.name} has no one evident tool frame. Choose with --tip (tip= in Python) "
            f"from: {listed}."
        )
    return candidates[0]


def _words(name: str) -> str:
    """`leftTool0` as ` left tool 0 `."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)
    return f" {' '.join(words).lower()} "


def _parts(steps: dict[str, Step], base: str) -> list[_Part]:
    """The rigid parts, parents first, leaving out what lies above a joint that carries `base`."""
    parts = [_Part(0, links=[base])]
    part_of = {base: parts[0]}
    for link, step in steps.items():
        if step.start not in part_of or (step.climbs and step.joint.kind != "fixed"):
            continue
        part = part_of[step.start]
        if step.joint.kind != "fixed":
            independent = step.joint.kind in MOVING and step.joint.mimic is None
            part = _Part(part.depth + independent, step, part)
            parts.append(part)
        part.links.append(link)
        part_of[link] = part
    return parts


def _arm_ends(parts: list[_Part], steps: dict[str, Step]) -> list[_Part]:
    """The last part of each arm, once fingers, heads and short side branches are cut off."""
    children = defaultdict(list)
    for part in parts[1:]:
        children[part.parent].append(part)
    reach = {part: part.depth for part in parts}
    for part in reversed(parts):
        if part.parent:
            reach[part.parent] = max(reach[part.parent], reach[part])
    ends, pending = [], [parts[0]]
    while pending:
        part = pending.pop()
        onward = _arm_branches(part, children[part], reach)
        if not onward and part.entry:
            ends.append(part)
        pending.extend(reversed(onward))
    return ends


def _arm_branches(part: _Part, children: list[_Part], reach: dict[_Part, int]) -> list[_Part]:
    return (
        [max(children, key=reach.__getitem__)]
        if children and not any(_FINGER.search(_words(c.links[0])) for c in children)
        else []
    )


def _tool_frames(part: _Part, steps: dict[str, Step]) -> list[str]:
    for pattern in _TOOL_NAMES:
        if named := [link for link in part.links if pattern.search(_words(link))]:
            return named[-1:]
    return part.links[-1:]
