"""A call of linkfit's, and the same job by its fastest peer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Timed:
    """A call that does so many `rows`, or so many whole jobs."""

    call: Callable[[], Any]
    rows: int = 1


@dataclass(frozen=True)
class Case:
    """`name` is a public one. Ours is to be at `least` so many times as fast as all `peers`."""

    name: str
    size: str
    ours: Timed
    peers: Mapping[str, Timed] = field(default_factory=dict)
    least: float = 1.0


def job(name: str, size: str, ours: Callable[[], Any], **peers: Callable[[], Any]) -> Case:
    return Case(name, size, Timed(ours), {peer: Timed(call) for peer, call in peers.items()})
