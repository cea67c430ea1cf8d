"""The pairs of links that a MoveIt SRDF file leaves unchecked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkfit.errors import LinkfitError, say_read, some, warn
from linkfit.files.urdf.place import Place
from linkfit.files.urdf.reader import refuse_xacro
from linkfit.files.urdf.xacro import expanded, is_xacro
from linkfit.files.xml import Element, decoded, parse_xml, read_bytes
from linkfit.robot.description import Mechanism
from linkfit.storage import PathLike

_REMEDY = "Give `srdf=` the SRDF file of the robot's MoveIt package."


def with_srdf(
    mechanism: Mechanism, path: PathLike, arguments: Mapping[str, str], packages: Sequence[Path]
) -> Mechanism:
    """The mechanism with the file's `unchecked` pairs. One in xacro takes the robot's arguments."""
    source = str(path)
    text, files = decoded(read_bytes(source, _REMEDY), source), [Path(path).resolve()]
    if is_xacro(source):
        expansion = expanded(source, arguments, packages)
        text, files = expansion.text, list(expansion.files)
    robot = parse_xml(text, source)
    if robot.tag != "robot" or robot.find("link"):
        raise LinkfitError(f"this is no SRDF file. {_REMEDY}", file=path)
    refuse_xacro(robot, source)

    def links(tag: str, *attributes: str) -> set[frozenset[str]]:
        places = [Place(source, element) for element in robot.find_all(tag)]
        return {frozenset(map(place.word, attributes)) for place in places}

    disabled = links("disable_collisions", "link1", "link2")
    enabled = links("enable_collisions", "link1", "link2")
    exempt = set().union(*links("disable_default_collisions", "link"))
    _check_robot(mechanism, robot, exempt.union(*disabled, *enabled), source)
    mechanism = replace(mechanism, files=(*mechanism.files, *files))
    if not disabled and not exempt:
        warn(f"{source} leaves no pair of links unchecked, so the pairs are chosen as without it.")
        return replace(mechanism, unchecked=None)
    # As in MoveIt, a pair that is both enabled and disabled is disabled.
    pairs = {frozenset((link, other)) for link in exempt for other in mechanism.links}
    pairs = (pairs - enabled) | disabled
    unchecked = frozenset(p for p in pairs if len(p) == 2 and p <= mechanism.links.keys())
    say_read(path, [f"{len(unchecked)} pairs of links to leave unchecked"])
    return replace(mechanism, unchecked=unchecked)


def _check_robot(mechanism: Mechanism, robot: Element, named: set[str], source: str) -> None:
    """Many arms call their links alike, and another arm's pairs would hide this one's contacts."""
    unknown = sorted(named - mechanism.links.keys())
    name = robot.attributes.get("name", "").strip() or mechanism.name
    lacking = f"{mechanism.name} has no link {some(unknown)}"
    if 2 * len(unknown) > len(named):
        raise LinkfitError(f"it is for another robot: {lacking}. {_REMEDY}", file=source)
    if unknown and name != mechanism.name:
        raise LinkfitError(
            f"it is for another robot, {name}: {lacking}. If it does hold for this one, "
            f'write name="{mechanism.name}" in its <robot>.',
            file=source,
        )
    if unknown:
        warn(f"{lacking}, so the pairs that {source} has for those are not used.")
    elif name != mechanism.name:
        warn(f"{source} is for {name}, and this is {mechanism.name}. Check that its pairs hold.")
