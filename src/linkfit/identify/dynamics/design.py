"""The rows of the regression, with the same filter on both sides of the equation."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import casadi as ca
import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline

from linkfit.identify.dynamics.motion import Motion, low_pass
from linkfit.identify.dynamics.predict import memory_along
from linkfit.identify.dynamics.regression import LOAD_TERMS
from linkfit.network import Network
from linkfit.robot import drive
from linkfit.robot.description import Chain
from linkfit.robot.drive import LINEAR, Drive

_IDLE = 0.5  # Seconds after which an arm that stands wholly still teaches nothing, or has braked.
_MOVING = 0.01  # Of the top speed. The encoders' noise gives a still arm less.
ROWS_PER_CYCLE = 4  # Of the cutoff: twice what the filtered signal needs.
_ROWS_AT_A_TIME = 20_000  # Their regressor takes 60 MB for six joints.

#: A share of a joint's top speed, and of a step in friction that the filter may leave in a row.
_SLOW, _UNSMEARED = 0.03, 0.03


@cache
def _terms_network() -> Network:
    def formula(
        position: ca.SX, speed: ca.SX, push: ca.SX, memory: ca.SX, load: ca.SX, **w: ca.SX
    ) -> dict[str, ca.SX]:
        return drive.terms(
            w, position=position, speed=speed, acceleration=push, memory=memory, load=load
        )

    inputs = ("position", "speed", "push", "memory", "load", "sharpness", "creep", "ease")
    return Network("drive_terms", formula, dict.fromkeys(inputs, ()))


def lossless_terms(position: np.ndarray, acceleration: np.ndarray) -> dict[str, np.ndarray]:
    """What a rotor's and a spring's weights multiply, for motors (..., motors) that move so."""
    values = _terms_network()(
        position=position,
        push=acceleration,
        speed=0,
        memory=0,
        load=0,
        sharpness=1,
        creep=1,
        ease=1,
    )
    return {name: values[name] for name in ("rotor", *drive.SPRING)}


def across(gravity: np.ndarray) -> np.ndarray:
    """(2, 3): how gravity changes as it turns by a radian, in two ways at right angles."""
    return linalg.null_space(gravity[None]).T * np.linalg.norm(gravity)


@dataclass(frozen=True, eq=False)
class Design:
    """Motions of one chain, filtered at `cutoff` Hz and thinned to what that leaves.

    Their efforts come `lag` seconds late (all, or any joints' that are `late`), and become the
    joints' by the matrix `gain`, if there is one.

    In those that are `loaded`, the tool's body carries `load` (10,) too. Rows within
    `margin` seconds of a motion's ends do not count, so that the lag does not reach past them.
    """

    chain: Chain
    regressor: Network
    bodies: Network
    motions: Sequence[Motion]
    cutoff: float
    _: KW_ONLY
    lag: float = 0.0
    late: tuple[int, ...] = ()
    margin: float = 0.0
    gain: np.ndarray | None = None
    loaded: frozenset[Motion] = frozenset()
    load: np.ndarray = field(default_factory=lambda: np.zeros(10))

    def under(self, **conditions: Any) -> "Design":
        """With other values of these fields, and all that they do not change already worked out."""
        design = replace(self, **conditions)
        kept = ["picks", "_curve", "sliding"]
        if np.array_equal(design.chain.gravity, self.chain.gravity):
            kept.append("rigid")
        vars(design).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return design

    @cached_property
    def picks(self) -> list[np.ndarray]:
        """For each motion, the rows that count: not the filter's edges, and not idle."""
        top = max(np.abs(motion.v).max() for motion in self.motions)
        picks = []
        for motion in self.motions:
            edge, rows = int(motion.rate * (1 / self.cutoff + self.margin)), len(motion.time)
            chosen = np.arange(
                edge, rows - edge, max(1, int(motion.rate / self.cutoff / ROWS_PER_CYCLE))
            )
            moves = np.r_[0, np.cumsum(np.abs(motion.v).max(axis=1) > _MOVING * top)]
            reach = int(_IDLE * motion.rate)
            moves_nearby = moves[(chosen + reach).clip(max=rows)] > moves[(chosen - reach).clip(0)]
            picks.append(chosen[moves_nearby])
        return picks

    def picked(self, name: str) -> np.ndarray:
        """A motion's field at the rows that count."""
        return np.concatenate(
            [getattr(m, name)[p] for m, p in zip(self.motions, self.picks, strict=True)]
        )

    def filtered(self, signal: Callable[[Motion], np.ndarray]) -> np.ndarray:
        """Any signal along the motions, filtered, at the rows that count."""
        parts = zip(self.motions, self.picks, strict=True)
        return np.concatenate([low_pass(signal(m), self.cutoff, m.rate)[p] for m, p in parts])

    def smooth(self, name: str) -> np.ndarray:
        """A motion's field, filtered, at the rows that count."""
        return self.filtered(lambda motion: getattr(motion, name))

    @cached_property
    def sliding(self) -> np.ndarray:
        """(rows, joints): whether a joint is clear of any rest or reversal, where it may stick."""
        slow = _SLOW * np.abs(self.picked("v")).max(axis=0)
        ways = self.filtered(lambda m: np.sign(m.v) * (np.abs(m.v) > slow))
        return np.abs(np.abs(ways) - 1) < _UNSMEARED

    @cached_property
    def measured(self) -> np.ndarray:
        """(rows, joints)."""
        efforts = self.efforts_after(self.lag)
        return efforts if self.gain is None else efforts @ self.gain.T

    @cached_property
    def _curve(self) -> tuple[CubicSpline, np.ndarray]:
        """The filtered efforts of all motions, end to end. With it, (3, rows): each row's time
        there, and the first and last of its motion.
        """
        times, values, places, start = [], [], [], 0.0
        for m, picks in zip(self.motions, self.picks, strict=True):
            time = m.time - m.time[0] + start
            times.append(time)
            values.append(low_pass(m.effort, self.cutoff, m.rate))
            places.append(np.broadcast_arrays(time[picks], time[0], time[-1]))
            start = time[-1] + 1 / self.cutoff
        return CubicSpline(np.concatenate(times), np.concatenate(values)), np.hstack(places)

    def efforts_after(
        self, lag: float, rows: np.ndarray | slice = slice(None), slope: bool = False
    ) -> np.ndarray:
        """The efforts as they were logged `lag` seconds after each row, or their `slope`."""
        curve, places = self._curve
        time, first, last = places[:, rows]
        efforts = curve(np.clip(time + lag, first, last), int(slope))
        if not self.late:
            return efforts
        return np.where(self.is_late, efforts, 0.0 if slope else curve(time))

    @property
    def is_late(self) -> np.ndarray:
        """(joints,): whose efforts have the lag."""
        return np.array(
            [not self.late or j in self.late for j in range(len(self.chain.joint_names))]
        )

    @property
    def load_columns(self) -> np.ndarray:
        """(rows, joints, 10): the regressor of the load."""
        carries = np.repeat([m in self.loaded for m in self.motions], [*map(len, self.picks)])
        return self.tool_columns * carries[:, None, None]

    @property
    def tool_columns(self) -> np.ndarray:
        """(rows, joints, 10): the regressor of the tool's body."""
        last = 10 * self.chain.depth
        return self.rigid[..., last - 10 : last]

    def bodies_of(self, chain: Chain) -> np.ndarray:
        """(rows, joints): the efforts that a chain's own inertias need."""
        return self.rigid @ np.ravel([body.inertia for body in chain.bodies])

    def carrying(self, motion: Motion, inertias: np.ndarray) -> np.ndarray:
        """The `inertias` (bodies, 10), with the load if this motion has it."""
        if motion in self.loaded:
            inertias = inertias.copy()
            inertias[self.chain.depth - 1] += self.load
        return inertias

    @cached_property
    def rigid(self) -> np.ndarray:
        """(rows, joints, 10 bodies), a piece at a time to bound the memory."""
        pieces = []
        for m, picks in zip(self.motions, self.picks, strict=True):
            margin = int(8 * m.rate / self.cutoff)  # The filter forgets an edge within this.
            for first in range(0, len(m.time), _ROWS_AT_A_TIME):
                rows = slice(max(first - margin, 0), first + _ROWS_AT_A_TIME + margin)
                q, v, a = m.q[rows], m.v[rows], m.a[rows]
                columns = self.regressor(q=q, v=v, a=a, gravity=self.chain.gravity)["regressor"]
                inside = picks[(first <= picks) & (picks < first + _ROWS_AT_A_TIME)]
                pieces.append(low_pass(columns, self.cutoff, m.rate)[inside - rows.start])
        return np.concatenate(pieces)

    def steady(
        self, motion: Motion, inertias: np.ndarray, gravity: np.ndarray, moving: bool = False
    ) -> np.ndarray:
        """(rows, joints): the efforts that hold these bodies still, or keep them `moving`."""
        rest, inertias = np.zeros(motion.q.shape[1]), self.carrying(motion, inertias)
        return self.bodies(
            q=motion.q, v=motion.v if moving else rest, a=rest, inertias=inertias, gravity=gravity
        )["tau"]

    def loads(self, inertias: np.ndarray, centrifugal: bool) -> list[np.ndarray]:
        """For each motion, the efforts with which friction may grow, as a `Drive` means them."""
        gravity = self.chain.gravity
        return [self.steady(m, inertias, gravity, centrifugal) for m in self.motions]

    def drive_terms(self, shaped: Drive, loads: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, motors, LINEAR) for a drive's shapes, given each motion's `loads`."""
        gearing, w = shaped.gearing.T, shaped.weights
        load_of = dict(zip(self.motions, loads, strict=True))
        # A load that hardly varies cannot be told from plain friction.
        loaded = np.abs(np.concatenate(loads) @ shaped.loading.T).std(axis=0) > 3 * w["ease"]

        def signal(m: Motion) -> np.ndarray:
            values = _terms_network()(
                position=m.q @ gearing,
                speed=m.v @ gearing,
                push=m.a @ gearing,
                memory=memory_along(m.q @ gearing, w["presliding"]),
                load=load_of[m] @ shaped.loading.T,
                sharpness=w["sharpness"],
                creep=w["creep"],
                ease=w["ease"],
            )
            for name in LOAD_TERMS:
                values[name][:, ~loaded] = 0
            return np.stack([values[name] for name in LINEAR], axis=-1)

        return self.filtered(signal)
