"""Misspelt tags and attributes, which would pass for another program's and leave a default."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from linkfit.files.urdf.place import Place
from linkfit.files.xml import Element

#: What is read of each tag. The reader refuses every unknown attribute of an <origin>.
_CHILDREN = {
    "robot": "link joint",
    "link": "inertial",
    "inertial": "origin mass inertia",
    "joint": "parent child origin axis limit mimic safety_controller dynamics",
    "collision": "origin geometry",
    "visual": "origin geometry",
    "geometry": "mesh",
}
_OF_FIXED_JOINTS = "parent child origin"
_ATTRIBUTES = {
    "axis": "xyz",
    "limit": "lower upper velocity effort acceleration deceleration jerk",
    "mimic": "joint multiplier offset",
    "safety_controller": "soft_lower_limit soft_upper_limit",
    "dynamics": "damping friction",
    "mesh": "filename scale",
    "mass": "value",
    "inertia": "ixx ixy ixz iyy iyz izz",
}
_OTHER_PROGRAMS = {"frictionloss"}  # Alike, but meant.
_ALIKE = 0.8  # One letter in five may differ. "stiction" and "friction" share less.


def check_spelling(place: Place) -> None:
    """Refuse a near miss of a name that is read, in this element or below it."""
    element = place.element
    attributes = _ATTRIBUTES.get(element.tag, "").split()
    absent = [name for name in attributes if name not in element.attributes]
    for name in element.attributes:
        if name not in attributes and (meant := meant_name(name, absent, or_part=True)):
            raise place.error(f"<{element.tag}> has no attribute {name!r}. Did you mean {meant!r}?")
    tags = _tags_read(element)
    # Beside the right tag, one such as <origin2> is a spare. Links and joints come many times.
    absent = [tag for tag in tags if element.tag == "robot" or not place.has(tag)]
    for child in element.children:
        named = element.tag == "robot" and child.tag in tags and "name" in child.attributes
        inner = Place(place.source, child, child if named else place.owner)
        if child.tag in tags:
            check_spelling(inner)
        elif meant := meant_name(child.tag, absent, or_part=False):
            raise inner.error(f"<{element.tag}> has no tag <{child.tag}>. Did you mean <{meant}>?")


def _tags_read(element: Element) -> Sequence[str]:
    if element.tag == "joint" and element.attributes.get("type") == "fixed":
        return _OF_FIXED_JOINTS.split()
    return _CHILDREN.get(element.tag, "").split()


def meant_name(written: str, names: Collection[str], or_part: bool = False) -> str | None:
    """The name that `written` nearly is. With `or_part`, "vel" and "velocity_limit" count too."""
    word = written.lower()
    if ":" in word or word in _OTHER_PROGRAMS:
        return None

    def likeness(name: str) -> float:
        return SequenceMatcher(None, word, name).ratio()

    def is_near(name: str) -> bool:
        shortened = len(word) > 2 and name.startswith(word)  # Franka's D and K are its own.
        if or_part and (shortened or word.startswith(name)):
            return True
        if len(word) == len(name):
            wrong = sum(a != b for a, b in zip(word, name, strict=True))
            if wrong <= 1 or sorted(word) == sorted(name):
                return True
        return likeness(name) >= _ALIKE

    return max(filter(is_near, names), key=likeness, default=None)
