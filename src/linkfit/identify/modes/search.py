"""Which poles there are: add them where the error looks most like peaks, and drop the needless."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from linkfit.identify.modes.lines import Lines
from linkfit.identify.modes.peaks import Peaks
from linkfit.identify.modes.poles import PoleFit, Poles, refine

_FALSE_ALARM = 1e-5  # For each line: a pole can be tried at many widths, and between lines.
_LINES_A_POLE = 8  # These leave most of the data over to judge the noise by.
_ROUNDS, _AT_ONCE = 14, 6
#: Evaluations that rank a trial, and the share of the cost that ends them.
_BRIEF, _SETTLED = 6, 0.02
_SPIKE, _SHARP = 3.0, 0.03  # Times the cost of the lines near it; and its first width, in lines.
_OVERLAP = 3.0  # Sums of half-widths. Poles that are further apart cannot stand in for each other.
_SKIRT = 12  # Lines on each side of a pole, by which the noise there is judged.


@dataclass(frozen=True, eq=False)
class Search:
    """On `lines`, trusted to a share `floor` of their size. New poles have this `spread`."""

    lines: Lines
    floor: float
    spread: complex

    @cached_property
    def weights(self) -> np.ndarray:
        return trusting(self.lines, self.floor)

    @cached_property
    def chance(self) -> float:
        """The gain in cost that noise alone all but never gives one more pole."""
        freedom = (3 if self.spread else 2) * self.lines.outputs + 2
        return float(special.chdtri(freedom, _FALSE_ALARM / len(self.lines)))

    @cached_property
    def peaks(self) -> Peaks:
        return Peaks.of(self.lines, self.weights)

    def fitted(self, poles: Poles, evaluations: int = _BRIEF) -> PoleFit:
        """`refined`, with the poles in order of frequency."""
        return self.refined(_in_order(poles), evaluations)

    def refined(self, poles: Poles, evaluations: int) -> PoleFit:
        if poles.held.all() and len(poles):
            return PoleFit.of(self.lines, self.weights, poles, slopes=False)
        start = PoleFit.of(self.lines, self.weights, poles)
        return refine(start, evaluations, self.chance / 20, _SETTLED)

    def gain(self, old: PoleFit, new: PoleFit) -> float:
        """In cost, on the scale of what is left if that is more than the noise."""
        count = 2 * np.count_nonzero(self.weights)
        if new.cost <= count:
            return old.cost - new.cost
        return count * float(np.log(old.cost / new.cost))

    def grown(self, fit: PoleFit) -> PoleFit:
        room = len(self.lines) // _LINES_A_POLE
        for _ in range(_ROUNDS):
            most = min(_AT_ONCE, room - len(fit.poles))
            more = self.peaks.best(fit, most, self.chance / 6, self.spread)
            if not len(more):
                break
            trial = self._better(fit, more)
            if trial is None and _misses_most(fit) and len(fit.poles) + 2 <= room:
                # The skirts of two close modes of opposite sign cancel, so neither fits alone.
                trial = self._better(fit, _split(more[np.array([0, 0])]))
            if trial is None:
                break
            fit = trial
        return fit

    def _better(self, fit: PoleFit, more: Poles) -> PoleFit | None:
        """With those of the `more` poles that it needs, if any."""
        trial = self.fitted(fit.poles + more)
        if self.gain(fit, trial) < self.chance:
            return None
        trial = self.without_weak(trial)
        is_same = len(trial.poles) <= len(fit.poles) and self.gain(fit, trial) < self.chance
        return None if is_same else trial

    def spikes(self, fit: PoleFit) -> np.ndarray:
        """(2, any): the cost and the frequency of lone lines that a fit misses."""
        costs = np.sum(np.abs(fit.errors) ** 2, axis=0)
        around = ndimage.maximum_filter(costs, footprint=[1, 1, 0, 0, 0, 1, 1], mode="mirror")
        lone = (costs > _SPIKE * around) & (costs > self.chance)
        lone &= costs == ndimage.maximum_filter1d(costs, 3)
        return np.array([costs, self.lines.centres])[:, lone]

    def with_sharp(self, fit: PoleFit) -> PoleFit:
        """With a pole at each spike whose skirts show too. It is narrower than any trial peak."""
        for cost, hertz in self.spikes(fit).T[:_AT_ONCE]:
            width = _SHARP * self.lines.line_width(np.array([2j * np.pi * hertz]))
            starts = (2j * np.pi * hertz + width * (side - 1) for side in (1j, -1j))
            added = (Poles.at(one, self.lines.outputs) for one in starts)
            trial = min((self.fitted(fit.poles + one, 12) for one in added), key=lambda f: f.cost)
            if trial.cost < fit.cost - cost - self.chance / 2:
                fit = trial
        return fit

    def needed(self, fit: PoleFit) -> np.ndarray:
        """(poles,): the evidence that each must have, given the errors around it."""
        places = np.searchsorted(self.lines.centres, fit.poles.hertz)
        powers = np.sum(np.abs(fit.errors) ** 2, axis=0) / (2 * len(self.weights))
        around = (places[:, None] + np.arange(-_SKIRT, _SKIRT)).clip(0, len(powers) - 1)
        return self.chance * np.median(powers[around], axis=1).clip(1)

    def without_weak(self, fit: PoleFit) -> PoleFit:
        """Without the poles that add too little, even if no other moves into their place."""
        while (weak := np.flatnonzero(fit.evidence < self.needed(fit))).size:
            near, dropped = overlaps(fit.poles), list[int]()
            for k in weak[np.argsort(fit.evidence[weak])]:
                if not near[k, dropped].any():  # Of two that share a peak, each seems needless.
                    dropped.append(k)
            kept = np.delete(np.arange(len(fit.poles)), dropped)
            fit = self.fitted(fit.poles[kept], 2)
        return fit


def trusting(lines: Lines, floor: float) -> np.ndarray:
    """Weights for the noise, and for errors of a share `floor` of the response."""
    return lines.used * np.sqrt(2 / (lines.at_most.clip(1) + (floor * lines.envelope()) ** 2))


def overlaps(poles: Poles, within: float = _OVERLAP) -> np.ndarray:
    """(n, n): which peaks are `within` so many sums of their half-widths of which others."""
    reach = within * poles.decay + poles.spread.imag * poles.values.imag
    near = np.abs(poles.values.imag - poles.values.imag[:, None]) < reach + reach[:, None]
    return near & ~np.eye(len(poles), dtype=bool)


def _misses_most(fit: PoleFit) -> bool:
    output, used = fit.lines.output, fit.lines.used
    return bool(np.linalg.norm((fit.linear.fitted - output)[used]) > np.linalg.norm(output) / 2)


def _split(twice: Poles) -> Poles:
    """One pole, given `twice`, moved by half of its decay rate to each side."""
    return replace(twice, values=twice.values + 0.5j * twice.decay * np.array([-1, 1]))


def _in_order(poles: Poles) -> Poles:
    """By frequency, and so in each output: a shift does not carry one mode past a like one."""
    poles = poles[np.argsort(poles.values.imag)]
    own, decay = poles.values + poles.shifts, poles.decay
    alike = np.abs(np.log(decay[1:] / decay[:-1])) < 1.5
    for k in np.flatnonzero(alike & (np.diff(own.imag) < 0).any(axis=0)):
        own.imag[:, k : k + 2].sort(axis=1)
        values = poles.values.copy()
        values.imag[k : k + 2] = own.imag[:, k : k + 2].mean(axis=0)
        poles = replace(poles, values=values, shifts=own - values)
    return poles
