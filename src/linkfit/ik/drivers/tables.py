"""An engine as the compiled loops read it, and the room that they work in."""

from functools import cached_property
from threading import local
from typing import NamedTuple

import numpy as np

from linkfit.ik import decisions, schedule, steps
from linkfit.ik.engine import Engine, Search
from linkfit.ik.problem import MAX_JOINTS
from linkfit.network import Network
from linkfit.network.backends.simd import dense

BLOCK, _JOBS = 256, 4096  # Targets and jobs at a time, so that they stay in the cache.

#: The addresses of an engine's kernels, its sizes and its tables.
_PLAN = np.dtype(
    [(kernel, "i8") for kernel in ("screen", "polish", "judge", "separation", "twin")]
    + [(kernel, "i8") for kernel in ("rough", "soft_rough")]
    + [(size, "i8") for size in ("joints", "aim", "features", "room")]
    + [(for_nets, "i8") for for_nets in ("dense", "decode", "proposed", "widest")]
    + [(per_net, "i8", 2) for per_net in ("order", "weights", "layers", "heads")]
    + [("widths", "i8", (2, 8)), ("risk_by_count", "i8", schedule.ROOM + 1)]
    + [("tolerance", "f8", 2), ("home", "f8", MAX_JOINTS), ("nothing", "f8", MAX_JOINTS)]
)
_STAGE = np.dtype(
    [(name, "i8") for name in schedule.Stage._fields[:-1]] + [("rule", "f8", steps.RULE)]
)

#: A search's plan, its stages and its fixed starts.
Table = tuple[np.ndarray, np.ndarray, np.ndarray]


class Work(NamedTuple):
    """A rough job is state, aim, done, head. A fine job is state, target, near, done, verdict.

    Once a fine job is judged, whether it touches anything takes the place of `done`.
    """

    seen: np.ndarray
    rough: np.ndarray
    fine: np.ndarray
    buffers: np.ndarray
    found: np.ndarray
    gaps: np.ndarray
    jobs: np.ndarray
    rows: np.ndarray
    ports: np.ndarray


class Tables:
    """With kernels of so many `lanes`, or of a whole register. It keeps them alive."""

    def __init__(self, engine: Engine, lanes: int | None = None) -> None:
        self._engine, self._lanes = engine, lanes
        self._alive: list[object] = []
        self._per_thread = local()

    @cached_property
    def plan(self) -> np.ndarray:
        """All that a polish needs."""
        engine, arm, plan = self._engine, self._engine.problem.arm, np.zeros(1, _PLAN)
        for name in ("screen", "polish", "judge"):
            plan[name] = self._address(getattr(engine, name))
        plan["joints"], plan["aim"] = arm.joints, steps.aim_width(engine.problem)
        plan["features"] = engine.screen.outputs["row"][0] - len(decisions.HEADER) - plan["aim"]
        plan["tolerance"], plan["home"][0, : arm.joints] = engine.tolerance, arm.home
        plan["nothing"] = np.nan
        return plan

    @cached_property
    def for_one(self) -> Table:
        return self._of(self._engine.for_one)

    @cached_property
    def for_all(self) -> Table:
        return self._of(self._engine.for_all)

    @cached_property
    def in_clutter(self) -> Table:
        plan, stages, _ = self._of(Search(schedule.stages_in_clutter(self._engine.tolerance), {}))
        return plan, stages, self._engine.problem.arm.spread_starts(schedule.CLUTTER_STARTS)

    def work(self, plan: np.ndarray) -> Work:
        """This thread's room for one of these plans."""
        rooms = vars(self._per_thread)
        if (key := f"plan {id(plan)}") not in rooms:
            rooms[key] = plan, self.new_work(plan, BLOCK)
        return rooms[key][1]

    def new_work(self, plans: np.ndarray, rows: int) -> Work:
        plan, width = plans[0], self._engine.problem.task.width
        n, jobs = plan["joints"], min(schedule.MAX_STARTS * rows, _JOBS)
        state = n + len(steps.STATE)
        return Work(
            seen=np.empty((rows, len(decisions.HEADER) + plan["aim"] + plan["features"])),
            rough=np.empty((jobs, n + 2 + plan["aim"] + 1 + 2 * plan["proposed"] + 1), np.float32),
            fine=np.empty((jobs, state + width + n + 1 + len(decisions.VERDICT))),
            buffers=np.empty((2, (rows + dense.ROWS) * plan["widest"]), np.float32),
            found=np.empty((rows * plan["room"], state)),
            gaps=np.empty((max(schedule.MAX_STARTS, schedule.ROOM), 1)),
            jobs=np.empty((3, jobs), np.int64),
            rows=np.empty((5, rows), np.int64),
            ports=np.empty(12, np.int64),
        )

    def _address(self, network: Network, bits: int = 64) -> int:
        self._alive.append(network)
        return network.kernel(bits, self._lanes).address

    def _of(self, search: Search) -> Table:
        engine, plan = self._engine, self.plan.copy()
        plan["rough"], plan["room"] = self._address(engine.rough, 32), 1
        if engine.soft_rough:
            plan["soft_rough"] = self._address(engine.soft_rough, 32)
        plan["risk_by_count"] = schedule.risk_by_count(engine.problem.paired)
        if search.separation:
            plan["separation"], plan["room"] = self._address(search.separation), schedule.ROOM
        if search.twin:
            plan["twin"] = self._address(search.twin)
        for source, order in search.orders.items():
            assert engine.encoding
            net = engine.nets[source]
            weights, widths = net.packed
            self._alive += [weights, kernel := dense.kernel()]
            plan["dense"], plan["proposed"] = kernel.address, engine.encoding.joints
            plan["decode"] = self._address(engine.encoding.decoder, 32)
            plan["widest"] = max(plan["widest"][0], widths.max())
            plan["order"][0, source] = self._address(order, 32)
            plan["heads"][0, source] = engine.encoding.heads(net)
            plan["weights"][0, source] = weights.ctypes.data
            plan["layers"][0, source] = len(net.layers)
            plan["widths"][0, source, : len(widths)] = widths
        return plan, np.array(search.stages, _STAGE), engine.starts
