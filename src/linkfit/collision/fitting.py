"""A covered arm from its parts, by way of the user's cache."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from linkfit.collision.arm import CoveredArm
from linkfit.collision.linkage import Linkage
from linkfit.collision.rules import PairRules
from linkfit.collision.shapes import Part, Shape
from linkfit.collision.solids import NODE, SOLID, Solids, make_solids
from linkfit.collision.world import BALL, PAIR
from linkfit.network.backends.simd.batches import thread_count
from linkfit.progress import progress_bar
from linkfit.storage.cache import cache_folder, read_cached, write_cached

if TYPE_CHECKING:
    from linkfit.collision.cover import Cover

_CACHED_COVERS, _CACHED_ARMS = 2000, 100
#: NumPy parses headers with `ast`, which two threads at once break in Python 3.11.
_PARSING = Lock()
_RECORDS = {"balls": BALL, "pairs": PAIR, "each": SOLID, "nodes": NODE}
_ARRAYS = ("balls", "marks", "members", "pairs", "levers")


@cache
def _recipe() -> bytes:
    """All that the arrays depend on, apart from the arm."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _kept(
    kind: str, key: bytes, most: int, make: Callable[[], Mapping[str, np.ndarray]]
) -> Mapping[str, np.ndarray]:
    path = cache_folder() / "covers" / f"{hashlib.sha256(_recipe() + key).hexdigest()}.{kind}"
    if stored := read_cached(path):
        with _PARSING:
            return dict(np.load(io.BytesIO(stored), allow_pickle=False))
    arrays, buffer = make(), io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    write_cached(path, buffer.getvalue(), most)
    return arrays


def covers_of(
    shapes: Sequence[Shape], advance: Callable[[int], None] | None = None
) -> list["Cover"]:
    """Each shape's cover, placed by its pose. `advance` is told of each one that is done."""
    from linkfit.collision.cover import Cover, fit_cover

    def fitted(shape: Shape) -> Cover:
        key = shape.digest.encode()
        arrays = _kept("cover", key, _CACHED_COVERS, lambda: fit_cover(shape)._asdict())
        if advance:
            advance(1)
        return Cover(**arrays)

    distinct = {shape.digest: shape for shape in shapes}
    with ThreadPoolExecutor(thread_count(None)) as pool:
        covers = dict(zip(distinct, pool.map(fitted, distinct.values()), strict=True))
    return [covers[shape.digest].moved(shape.pose) for shape in shapes]


def covered_arm(name: str, linkage: Linkage, parts: Sequence[Part], rules: PairRules) -> CoveredArm:
    """See `pairs.paired`. `name` is shown with the progress."""
    shapes = [shape for part in parts for shape in part.shapes]

    def make() -> dict[str, np.ndarray]:
        from linkfit.collision.pairs import paired

        steps = len({shape.digest for shape in shapes}) + 1
        takes = "a few seconds, or a minute if linkfit is newly installed"
        with progress_bar(f"Fitting covers to {name}'s shapes", takes, steps) as advance:
            covers = dict(enumerate(covers_of(shapes, advance)))
            bare = CoveredArm(linkage, tuple(parts), make_solids(shapes, filled=True))
            arm = paired(bare, covers, rules)
        left_out = json.dumps([[*names, reason] for names, reason in arm.left_out.items()])
        arrays = {key: getattr(arm, key) for key in _ARRAYS}
        return arrays | arm.solids._asdict() | {"left_out": np.array(left_out)}

    described = (
        linkage.frames.function.serialize(),
        [mount.travel for mount in linkage.mounts],
        [
            (part.name, part.body, [(s.digest, s.pose.tolist()) for s in part.shapes])
            for part in parts
        ],
        rules.described(),
    )
    arrays = _kept("arm", repr(described).encode(), _CACHED_ARMS, make)
    # Numba tells types by the very dtype, which a file does not keep.
    arrays = {**arrays, **{key: arrays[key].view(dtype) for key, dtype in _RECORDS.items()}}
    return CoveredArm(
        linkage,
        tuple(parts),
        Solids(*(arrays[key] for key in Solids._fields)),
        **{key: arrays[key] for key in _ARRAYS},
        left_out={(a, b): reason for a, b, reason in json.loads(str(arrays["left_out"]))},
    )
