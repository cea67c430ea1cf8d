"""Giving links the solids that a file describes, and naming those that cannot be right.

Nothing is read until a link is asked for its shapes, so jobs that need none do not wait for them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.errors import LinkfitError, say_read, some, warn
from linkfit.files.meshes import MAX_TRIANGLES, SUFFIXES
from linkfit.robot.description import Link, Mechanism
from linkfit.robot.tree import MOVING, steps_from

#: A solid is in millimetres if it is this many times as long as the whole skeleton, and as 1 m.
#: One that stands still may be the floor of a hall.
_TOO_LONG_MOVING, _TOO_LONG_STILL = 4, 20
#: A mesh was scaled from millimetres once too often if the skeleton is this many times as long.
_TOO_SHORT = 400
#: In metres. No link is longer than the first; a longer travel than the second stands for none.
_LONGEST_LINK, _LONGEST_RAIL = 4.0, 50.0
#: Below this unit, in metres, only a tiny part would fit the arm both with and without it.
_SMALL_UNIT = 0.05
#: In metres. Collisions are checked in single precision, whose steps are a millimetre here.
FARTHEST = 1e4


class Solid(NamedTuple):
    """A link's shape, or else what is wrong with it; and what messages call it.

    `unit` is the one that its mesh file states, in metres, and has been applied.
    """

    link: str
    found: Shape | str
    label: str = ""
    unit: float = 1.0


def with_solids(
    mechanism: Mechanism, links: Iterable[str], read: Callable[[], Iterable[Solid]]
) -> Mechanism:
    """The mechanism in which these `links` have the solids that `read` will give them."""
    reading = _Reading(mechanism, read)
    shaped = {
        name: replace(
            mechanism.links[name],
            shapes=_Lazy(partial(reading.of, name, Shape)),
            shape_faults=_Lazy(partial(reading.of, name, str)),
        )
        for name in links
    }
    return replace(mechanism, links={**mechanism.links, **shaped})


def shifted(link: Link, T_new_old: np.ndarray) -> Link:
    """The link with its shapes described in another frame."""
    return replace(link, shapes=_Lazy(partial(_moved, link.shapes, T_new_old)))


def is_in_range(shape: Shape) -> bool:
    """Whether all of its lengths are finite, and small enough to compute with."""
    lengths = shape.pose[:3, 3], shape.size, shape.vertices, shape.padding
    return all(np.abs(part).max(initial=0) <= FARTHEST for part in lengths)


def _moved(shapes: Sequence[Shape], T_new_old: np.ndarray) -> list[Shape]:
    return [shape.moved(T_new_old) for shape in shapes]


@dataclass(frozen=True, eq=False)
class _Reading:
    mechanism: Mechanism
    read: Callable[[], Iterable[Solid]]

    def of(self, link: str, kind: type) -> list:
        return [item for item in self.results.get(link, ()) if isinstance(item, kind)]

    @cached_property
    def results(self) -> dict[str, list[Shape | str]]:
        """Each link's shapes, and a sentence for each of its faults."""
        span, moving = _skeleton(self.mechanism)
        results: dict[str, list[Shape | str]] = defaultdict(list)
        count = triangles = 0
        try:
            for link, found, label, unit in self.read():
                if isinstance(found, Shape):
                    found = _wrong_size(found, label, unit, span, link in moving) or found
                if isinstance(found, str):
                    results[link].append(f"Link {link!r}: {found}")
                    continue
                results[link].append(found)
                count, triangles = count + 1, triangles + len(found.faces)
                if triangles > MAX_TRIANGLES:
                    raise LinkfitError(
                        f"The meshes of {self.mechanism.name} have more than {MAX_TRIANGLES:,} "
                        "triangles, the most for a robot. Give its links simpler ones."
                    )
        except LinkfitError as error:
            return {link: [str(error)] for link in self.mechanism.links}
        self._pass_over_visual_faults(results)
        files = self.mechanism.files
        if folders := dict.fromkeys(str(f.parent) for f in files if f.suffix.lower() in SUFFIXES):
            say_read(files[0], [f"{count} shapes", f"{triangles:,} triangles from {some(folders)}"])
        return results

    def _pass_over_visual_faults(self, results: dict[str, list[Shape | str]]) -> None:
        """A file that says what collides is whole without the meshes that it only shows."""
        visual = [name for name in results if self.mechanism.links[name].shapes_are_visual]
        faults = {
            name: found for name in visual for found in results[name] if isinstance(found, str)
        }
        if not faults or len(visual) == len(results):
            return
        for name in faults:
            results[name] = [found for found in results[name] if isinstance(found, Shape)]
        warn(f"The <visual> of {some(faults)} is passed over. {next(iter(faults.values()))}")


def _skeleton(mechanism: Mechanism) -> tuple[float, set[str]]:
    """The longest path from a joint that moves, with slides' travel; and the links that move."""
    along: dict[str, float] = {}
    for link, step in steps_from(mechanism, mechanism.root).items():
        joint = step.joint
        if step.start in along:
            along[link] = along[step.start] + float(np.linalg.norm(joint.T_parent_child[:3, 3]))
        elif joint.kind in MOVING:
            along[link] = 0.0
        if joint.kind == "prismatic" and joint.upper - joint.lower < _LONGEST_RAIL:
            along[link] += joint.upper - joint.lower
    return max(along.values(), default=0.0), set(along)


def _wrong_size(shape: Shape, label: str, unit: float, span: float, moves: bool) -> str | None:
    is_mesh = shape.kind == "mesh"
    if not is_in_range(shape):
        return f"{label} reaches beyond {FARTHEST:,.0f} m. Give it in metres, or crop it."
    if not is_mesh and not moves:
        return None  # A floor is often drawn far larger than the arm.
    extents = np.ptp(shape.vertices, axis=0) if is_mesh else shape.size
    length = extents.max() + 2 * shape.padding
    if length > max(span, 1.0) * (_TOO_LONG_MOVING if moves else _TOO_LONG_STILL):
        remedy = 'Give it scale="0.001 0.001 0.001".' if is_mesh else "Give it in metres."
        return f"{label} is {length:.4g} m long, so it is evidently in millimetres. {remedy}"
    if 0 < unit < _SMALL_UNIT and length / unit < min(span, _LONGEST_LINK):
        return (
            f"{label} is {1000 * length:.2g} mm long in the <unit> that it states, and "
            f"{length / unit:.2g} m long for MoveIt, which ignores that. Make its unit the metre, "
            "and give it the right scale."
        )
    if is_mesh and length < min(span / _TOO_SHORT, _LONGEST_LINK / 1000):
        return (
            f"{label} is only {1000 * length:.2g} mm long, so it is evidently a thousand "
            "times too small. Correct its scale."
        )
    return None


@dataclass(frozen=True, eq=False)
class _Lazy(Sequence):
    """What `make` returns, once it is needed."""

    make: Callable[[], Iterable]

    @cached_property
    def _items(self) -> tuple:
        return tuple(self.make())

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __eq__(self, other: object) -> bool:
        return self._items == other

    def __repr__(self) -> str:
        return repr(self._items)
