"""The pairs of links that a MoveIt SRDF file leaves unchecked."""

from dataclasses import replace
from pathlib import Path

from linkfit.errors import LinkfitError, say_read, some, warn
from linkfit.files.urdf.place import Place
from linkfit.files.xml import decoded, parse_xml, read_bytes
from linkfit.robot.description import Mechanism
from linkfit.storage import PathLike


def with_srdf(mechanism: Mechanism, path: PathLike) -> Mechanism:
    source = str(path)
    data = read_bytes(source, "Name an SRDF file with `srdf=`.")
    robot = parse_xml(decoded(data, source), source)

    def links(tag: str, *attributes: str) -> list[frozenset[str]]:
        places = [Place(source, element) for element in robot.find_all(tag)]
        return [frozenset(map(place.word, attributes)) for place in places]

    disabled = set(links("disable_collisions", "link1", "link2"))
    enabled = set(links("enable_collisions", "link1", "link2"))
    alone = set().union(*links("disable_default_collisions", "link"))
    named = alone.union(*disabled, *enabled)
    unknown = sorted(named - mechanism.links.keys())
    if 2 * len(unknown) > len(named):
        raise LinkfitError(f"it is for another robot: there is no {some(unknown)}.", file=path)
    if unknown:
        warn(f"{source} names links that {mechanism.name} does not have: {some(unknown)}.")
    pairs = {frozenset((link, other)) for link in alone for other in mechanism.links}
    pairs = (pairs - enabled) | disabled
    unchecked = frozenset(p for p in pairs if len(p) == 2 and p <= mechanism.links.keys())
    say_read(path, [f"{len(unchecked)} pairs of links that are not checked"])
    return replace(mechanism, unchecked=unchecked, files=(*mechanism.files, Path(path).resolve()))
