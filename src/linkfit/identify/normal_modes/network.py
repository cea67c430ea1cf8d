"""The normal-mode network along some records: its runs, what it leaves, and training it whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linkfit.identify import engine
from linkfit.identify.drift import drifts
from linkfit.identify.hum import steady_tones
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.signals import Signals
from linkfit.vibration.free_run import COLUMNS, linear_decay
from linkfit.vibration.oscillator import Measured, natural_rate

_MERGED = 8.0  # Sums of half-widths. Further apart, no drifting frequency has made two peaks.
_ROWS_A_CYCLE = 16  # A decay's terms are chosen on no fewer, which show its third harmonic well.


@dataclass(frozen=True, eq=False)
class Record:
    """The `outputs` (rows, outputs) and any `force` of one test.

    `nuisances` (rows, any) are orthonormal: a sensor's offset and drift, and hum.
    """

    name: str
    time: np.ndarray
    outputs: np.ndarray
    force: np.ndarray | None
    nuisances: np.ndarray

    @classmethod
    def of(
        cls,
        name: str,
        time: np.ndarray,
        outputs: np.ndarray,
        force: np.ndarray | None,
        tones: Sequence[float],
        degree: int,
    ) -> "Record":
        """With steady `tones` (Hz), and a drift of this `degree`."""
        along = np.linspace(-1, 1, len(time))[:, None]
        columns = np.c_[along ** np.arange(degree + 1), steady_tones(time, tones)]
        return cls(name, time, outputs, force, np.linalg.qr(columns)[0])

    def settling(self, period: float) -> "Record":
        """With a sensor that may also drift, beside a swing of this `period` (s)."""
        columns = np.c_[self.nuisances, drifts(self.time, period)]
        return replace(self, nuisances=np.linalg.qr(columns)[0])

    def cleaned(self, values: np.ndarray) -> np.ndarray:
        """`values` (rows, any), less all that the nuisances can explain of them."""
        return values - self.nuisances @ (self.nuisances.T @ values)


@dataclass(frozen=True, eq=False)
class Mode:
    """An oscillator, its `shape` (outputs,), and its reading along each record.

    Its `rig` has the records' times and forces.
    """

    rig: Rig
    candidate: Candidate
    shape: np.ndarray

    @cached_property
    def runs(self) -> list[np.ndarray]:
        return [run[:, 0] for run in self.each_run(self.rig.split(self.candidate), slopes=False)]

    def each_run(self, split: int, slopes: bool) -> Iterator[np.ndarray]:
        """As `Rig.runs`, on all rows. Only the slopes by the mode's own weights count."""
        rig, weights = self.rig, self.candidate.all_weights
        if self.is_linear and not rig.forced and weights["viscous"] ** 2 < weights["spring"]:
            pairs = zip(rig.records, self.candidate.starts, strict=True)
            return (linear_decay(rig.measured, weights, one.time, x, slopes) for one, x in pairs)
        every = [np.ones(len(record.time), bool) for record in rig.records]
        return rig.runs(self.candidate, every, split, slopes)

    def is_beside(self, other: "Mode", share: float) -> bool:
        """Whether the two are within this `share` of a frequency, and their peaks run together."""
        widths = (self.half_width + other.half_width) * _MERGED
        return abs(self.hertz - other.hertz) < min(share * other.hertz, widths)

    @cached_property
    def half_width(self) -> float:
        """In Hz, of its peak in the liveliest record: the decay rate that gives it its duration."""
        k = int(np.argmax([run @ run for run in self.runs]))
        power = self.runs[k] ** 2
        return float(
            power.max() / (8 * np.pi * power.sum() * self.rig.records[k].interval + 1e-300)
        )

    @property
    def hertz(self) -> float:
        return natural_rate(self.candidate.weights) / (2 * np.pi)

    @property
    def is_linear(self) -> bool:
        return set(self.candidate.names) <= {"gain", "delay", "spring", "viscous"}

    @property
    def is_dead(self) -> bool:
        """Whether it is free and linear, and does not ring, as when trained on a misfit."""
        weights = self.candidate.all_weights
        return (
            self.is_linear and not self.rig.forced and weights["viscous"] ** 2 > weights["spring"]
        )


@dataclass(frozen=True, eq=False)
class NormalModes:
    """`modes` along `records`. Each output's errors count by its `weights` (outputs,)."""

    records: Sequence[Record]
    measured: Measured
    modes: Sequence[Mode]
    weights: np.ndarray

    def simulated(self, k: int) -> np.ndarray:
        """(rows, outputs): what the modes make of record `k`."""
        nothing = np.zeros_like(self.records[k].outputs)
        return sum((np.outer(mode.runs[k], mode.shape) for mode in self.modes), nothing)

    @cached_property
    def residuals(self) -> list[np.ndarray]:
        """For each record, (rows, outputs): what neither the modes nor the nuisances explain."""
        return [one.cleaned(one.outputs - self.simulated(k)) for k, one in enumerate(self.records)]

    @property
    def cost(self) -> float:
        cost = sum(float(np.sum((left * self.weights) ** 2)) for left in self.residuals)
        return cost if np.isfinite(cost) else np.inf

    def energy(self, mode: Mode) -> float:
        return sum(float(run @ run) for run in mode.runs) * np.sum((mode.shape * self.weights) ** 2)

    def with_modes(self, modes: Sequence[Mode]) -> "NormalModes":
        return replace(self, modes=modes)

    def reweighed(self) -> "NormalModes":
        """With each output weighed by what is left of it."""
        left, whole = (
            np.concatenate(self.residuals),
            np.concatenate([r.outputs for r in self.records]),
        )
        return replace(self, weights=1 / (left.std(axis=0) + 1e-4 * whole.std(axis=0)))

    def lens(self, mode: Mode) -> np.ndarray:
        """(outputs,): the mix of the outputs that reads this mode best."""
        weighed = mode.shape * self.weights**2
        return weighed / (weighed @ mode.shape)

    def rig_for(self, mode: Mode, which: Sequence[int]) -> Rig:
        """The records `which` as one of the modes sees them: its run, and its part of what is left.

        A decay is thinned, with what is left averaged so that no faster mode folds on to it.
        """
        lens, found = self.lens(mode), []
        for k in which:
            record, left = self.records[k], self.residuals[k] @ lens
            step = 1
            if record.force is None:
                per_cycle = 1 / (mode.hertz * (record.time[1] - record.time[0]))
                step = max(min(int(per_cycle / _ROWS_A_CYCLE), len(left) // 240), 1)
                left = np.convolve(
                    np.pad(left, step, "reflect"), np.bartlett(2 * step + 1) / step, "valid"
                )
            target = (mode.runs[k] + left)[::step]
            found.append(Signals(record.time[::step], target, record.force, record.name))
        return Rig(found, self.measured, {}, mode.rig.motion)

    def blocks(self, rows: Sequence[np.ndarray], splits: Sequence[int]) -> Iterator[engine.Block]:
        """The Jacobian's columns are as in `values`."""
        count, outputs = len(self.records), len(self.weights)
        runs = [mode.each_run(n, slopes=True) for mode, n in zip(self.modes, splits, strict=True)]
        ends = np.cumsum([len(m.candidate.names) + 2 * count + outputs for m in self.modes])
        for k, (record, own) in enumerate(zip(self.records, zip(*runs, strict=True), strict=True)):
            for j, weight in enumerate(self.weights):
                table = np.zeros((len(record.time), ends[-1] + 1))
                table[:, -1] = -record.outputs[:, j]
                for mode, run, first in zip(self.modes, own, np.r_[0, ends], strict=False):
                    names = [1 + COLUMNS.index(name) for name in mode.candidate.names]
                    start = first + len(names) + 2 * k
                    table[:, first : first + len(names)] = mode.shape[j] * run[:, names]
                    table[:, start : start + 2] = mode.shape[j] * run[:, 1:3]
                    if j != np.abs(mode.shape).argmax():  # That entry sets the scale of x.
                        table[:, first + len(names) + 2 * count + j] = run[:, 0]
                    table[:, -1] += mode.shape[j] * run[:, 0]
                table = weight * record.cleaned(table)[rows[k]]
                yield table[:, -1], table[:, :-1]

    @property
    def splits(self) -> list[int]:
        return [mode.rig.split(mode.candidate) for mode in self.modes]

    def trained(self, rows: Sequence[np.ndarray], evaluations: int) -> "NormalModes":
        """With all weights, start states and shapes fitted together to these `rows`."""
        splits, parts = self.splits, []
        for mode, split in zip(self.modes, splits, strict=True):
            one, rig = mode.candidate, mode.rig
            own = [(one.weights[name], *rig.bounds(one, name, split), np.inf) for name in one.names]
            strides = np.r_[np.tile(rig.motion[:2], len(self.records)), np.ones(len(mode.shape))]
            rest = np.r_[one.starts.ravel(), mode.shape]
            parts.append(
                np.r_[own, np.c_[rest, np.full((len(rest), 2), [-np.inf, np.inf]), strides]]
            )
        start, lower, upper, strides = np.concatenate(parts).T

        def placed(x: np.ndarray) -> NormalModes:
            modes = []
            for mode, own in zip(
                self.modes, np.split(x, np.cumsum([*map(len, parts)])), strict=False
            ):
                names = mode.candidate.names
                values, starts, shape = np.split(own, [len(names), len(own) - len(mode.shape)])
                changed = mode.candidate.changed(**dict(zip(names, values.tolist(), strict=True)))
                modes.append(Mode(mode.rig, replace(changed, starts=starts.reshape(-1, 2)), shape))
            return self.with_modes(modes)

        tolerance = max(0.02 / sum(own.sum() for own in rows), 1e-4)
        found = engine.minimise(
            lambda x: placed(x).blocks(rows, splits),
            start,
            lower,
            upper,
            evaluations,
            tolerance,
            strides,
        )
        return placed(found.x)
