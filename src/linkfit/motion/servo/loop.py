"""The driver of a servo's step: it calls the networks, and proves what they propose.

Its arguments are handed over once, since Numba would take longer to type them than a step takes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from linkfit.collision import proof
from linkfit.collision.measure import measured
from linkfit.collision.space import FreeSpace
from linkfit.collision.world import CULPRIT, LABOUR, LAST_LABOUR, Work, World
from linkfit.motion.servo.records import KEPT, LEAST_MARGIN
from linkfit.network import Network
from linkfit.network.backends.simd.batches import ports_of
from linkfit.network.backends.simd.held import call, entry, fetch, held
from linkfit.network.backends.simd.loops import helper, inner, run

#: For one proof, in steps of a walk: about a tenth of a millisecond. Past it, the arm brakes.
_MOST_LABOUR = 3000
_ANYWHERE = 1e3  # Metres.
#: In a proposal's row.
_ALLOWED, _TRUSTING, _WAYS = range(3)
_TO_STOP, _PROBE, _PROBE_END = range(3)


def kernel_call(network: Network, arrays: Sequence[np.ndarray]) -> np.ndarray:
    """A kernel's address, and then its ports for one row. The `arrays` must outlive it."""
    return np.r_[network.kernel(lanes=1).address, ports_of([array[None] for array in arrays])]


def driver(propose: np.ndarray, prover: "Prover | None", advance: np.ndarray) -> np.ndarray:
    """What `step` takes, from two of `kernel_call`."""
    return np.r_[prover.call if prover else [0, 0], 3 + len(propose), propose, advance]


@inner
def step(calls: np.ndarray) -> None:
    run(calls[3], calls[4:], 1)
    if calls[0]:
        call(calls[0], (calls[1], 0))
    run(calls[calls[2]], calls[calls[2] + 1 :], 1)


class Prover:
    """Sets `free` (1,) for a `proposal`. `call` has that function's address and argument."""

    def __init__(self, space: FreeSpace, proposal: np.ndarray, free: np.ndarray) -> None:
        world, pairs = space.world, space.world.pairs.copy()
        walls = pairs["in_scene"] & (pairs["most_margin"] == 0)
        pairs["most_margin"][walls] = LEAST_MARGIN
        whole = world._replace(margin=max(world.margin, LEAST_MARGIN), pairs=pairs)
        self._checker, self._world = space.checker, whole
        self._work = work = space.checker.arm.new_work(whole)
        spans = np.zeros((1, 4, work.joints), np.float32)
        self._arguments = whole, space.narrowed(KEPT).world, work, spans, proposal, free
        self._memory, kind = held(self._arguments)
        self.call = np.array([entry(_prove, types.int64, kind), self._memory.ctypes.data])

    def culprit(self, q: np.ndarray) -> tuple[str, str]:
        """Of the pair that last stood in the way, the two that are nearest at `q`."""
        pair = self._work.counters[CULPRIT]
        one = self._world._replace(pairs=self._world.pairs[pair : pair + 1])
        names = measured(self._checker.arm, one, q[None], _ANYWHERE)[1]
        names[0, 0] = pair
        return tuple(self._checker.named(names)[0])


@helper
def _keeps(world: World, work: Work, spans: np.ndarray, proposal: np.ndarray, way: int) -> bool:
    joints = work.joints
    for j in range(joints):
        spans[0, 0, j] = proposal[_WAYS + 2 * way * joints + j]
        spans[0, 1, j] = proposal[_WAYS + (2 * way + 1) * joints + j]
    work.counters[LAST_LABOUR] = work.counters[LABOUR] + _MOST_LABOUR
    return proof.contact(world, work, spans, proof.TIGHT) == proof.FREE


@inner
def _prove(address: int, kind: Any) -> None:
    whole, kept, work, spans, proposal, free = fetch(address, kind)
    if not proposal[_ALLOWED]:
        return
    free[0] = (proposal[_TRUSTING] and _keeps(whole, work, spans, proposal, _TO_STOP)) or (
        _keeps(whole, work, spans, proposal, _PROBE_END)
        and _keeps(kept, work, spans, proposal, _PROBE)
    )
