"""Giving links the solids that a file describes, and naming those that cannot be right."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.errors import LinkfitError
from linkfit.robot.description import Mechanism
from linkfit.robot.tree import MOVING

T = TypeVar("T")

#: A solid is in millimetres if it is this many times as long as the whole skeleton, and than 1 m.
#: One that stands still may be the floor of a hall.
_TOO_LONG_MOVING, _TOO_LONG_STILL = 4, 20
#: A mesh was scaled from millimetres twice if the skeleton is this many times as long.
_TOO_SHORT = 400


class Solid(NamedTuple):
    """What messages call a solid; and its shape, how to read that, or why there is none."""

    label: str
    source: Shape | Callable[[], Shape] | str


def with_solids(
    mechanism: Mechanism, solids: Mapping[str, Sequence[Solid]], visual: Collection[str] = ()
) -> Mechanism:
    """The mechanism whose links have these solids. None is read until a link is asked for them."""
    links, (span, moving) = dict(mechanism.links), _skeleton(mechanism)
    for name, own in solids.items():
        if own:
            reading = _Reading(name, own, span, name in moving)
            links[name] = replace(
                links[name],
                shapes=_Results(reading, Shape),
                shape_faults=_Results(reading, str),
                shapes_are_visual=name in visual,
            )
    return replace(mechanism, links=links)


def _skeleton(mechanism: Mechanism) -> tuple[float, set[str]]:
    """The length of the longest path from the root, and the links that any joint moves."""
    below: dict[str, list] = {name: [] for name in mechanism.links}
    for joint in mechanism.joints.values():
        below[joint.parent].append(joint)
    along, moving, waiting = {mechanism.root: 0.0}, set(), [mechanism.root]
    while waiting:
        for joint in below[waiting.pop()]:
            step = float(np.linalg.norm(joint.T_parent_child[:3, 3]))
            along[joint.child] = along[joint.parent] + step
            if joint.kind in MOVING or joint.parent in moving:
                moving.add(joint.child)
            waiting.append(joint.child)
    return max(along.values()), moving


@dataclass(frozen=True, eq=False)
class _Reading:
    link: str
    solids: Sequence[Solid]
    span: float
    moves: bool

    @cached_property
    def results(self) -> list[Shape | str]:
        """Each solid's shape, or else the sentence that says what is wrong with it."""
        results: list[Shape | str] = []
        for label, source in self.solids:
            try:
                found = source() if callable(source) else source
            except LinkfitError as error:
                found = str(error)
            if isinstance(found, Shape):
                found = self._wrong_size(label, found) or found
            results.append(f"Link {self.link!r}: {found}" if isinstance(found, str) else found)
        return results

    def _wrong_size(self, label: str, shape: Shape) -> str | None:
        is_mesh = shape.kind == "mesh"
        length = (np.ptp(shape.vertices, axis=0) if is_mesh else shape.size).max()
        length += 2 * shape.padding
        if length > max(self.span, 1.0) * (_TOO_LONG_MOVING if self.moves else _TOO_LONG_STILL):
            if not is_mesh and not self.moves:
                return None  # A floor, which is often drawn without end.
            remedy = 'Give it scale="0.001 0.001 0.001".' if is_mesh else "Give it in metres."
            return f"{label} is {length:.4g} m long, so it is evidently in millimetres. {remedy}"
        if is_mesh and length < self.span / _TOO_SHORT:
            return (
                f"{label} is only {1000 * length:.2g} mm long, so it is evidently a thousand "
                "times too small. Correct its scale."
            )
        return None


@dataclass(frozen=True, eq=False)
class _Results(Sequence[T], Generic[T]):
    """Those of a reading's results that are of one type."""

    reading: _Reading
    kind: type[T]

    @cached_property
    def _items(self) -> tuple[T, ...]:
        return tuple(item for item in self.reading.results if isinstance(item, self.kind))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __repr__(self) -> str:
        return repr(self._items)
