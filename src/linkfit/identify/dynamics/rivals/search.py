"""The reading that explains a log best, found one fault at a time."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import filterfalse

import numpy as np

from linkfit.identify.dynamics.conditions import degrees_between
from linkfit.identify.dynamics.rivals.moves import Moves
from linkfit.identify.dynamics.rivals.plain import Explanation, PlainModel
from linkfit.identify.dynamics.rivals.reading import Assumption, Fault, Reading

#: What a fault must gain, as the logarithm of the odds against it. One more of the same kind needs
#: less, and so does a lag, which is fitted and troubles nobody.
FAULT, _FURTHER, _LAG = 14.0, 6.0, 5.0
_WEIGHTLESS = 5.0  # Efforts without gravity are common, and have no amount to fit by chance.
#: What is enough if nothing else is wrong. A link's centre mimics most of a zero's few degrees, and
#: its mass much of a gain or a ratio. Sound logs, real or simulated, seldom show as much.
_ALONE = {"zeros": 7.0, "scale": 9.0, "ratios": 9.0}
_AS_GOOD = 7.0  # A rival that costs no more than this above the best cannot be ruled out.
_OUT_OF_REACH = 14.0  # But one that costs this is, however much the model itself is off,
_NEARLY = 0.25  # unless that is less than this share of what the best one's fault gains.
_HONEST_SCALE = 0.3  # The standard deviation of the logarithm of all masses over the file's.
_PAST_LIMIT = 0.1  # rad, or a tenth of that in m. Files' limits are often a little cautious.
#: Less is not asked about: cross-talk, sag and a data sheet's gains give real arms as much.
_LEAST_ANGLE, _LEAST_SHIFT, _LEAST_GAIN, _LEVEL = np.radians(2), 0.02, 1.2, np.radians(0.8)
_LEAST_RATIO = 1.02  # Over a usual range, as much as the least angle.
_LEAST_SPRING = 0.05  # Of the most that any effort varies.
_FAR_LAG = 0.015  # s. Friction's shapes mimic less, and the fit finds less from a start of none.
_HINT_OF_LAG = 2.0  # Of the cost: two standard errors.
_ROUNDS, _STEPS, _SETTLED = 10, 8, 0.2
_POLISHED = (
    3  # Of the changes of order and sign in a round, whose other amounts may need to follow.
)
_SECOND_TRIES, _MOST_RIVALS, _SHUFFLES = 3, 12, 12
_WORTH_A_ROUND = 2.0


@dataclass(frozen=True, eq=False)
class Rivals:
    """What a search found: the `best` explanation, and `others` that are as good.

    Those that are `unseen` have one fault more, which the log does not speak against. The best of
    them is the `suspect`, if it gains a little but not enough. `timing` has the likeliest lag,
    even if that gains too little here, since the fit judges it again.
    """

    best: Explanation
    others: list[Explanation]
    suspect: Explanation | None
    unseen: list[Explanation]
    timing: Reading


class Search:
    """Gives up no assumption that is `trusted`.

    With `free_gains` each motor has its own at no cost. With `any_scale` so has their common one.
    """

    def __init__(
        self, model: PlainModel, trusted: Collection[Assumption], free_gains: bool, any_scale: bool
    ) -> None:
        self.model, self.trusted = model, trusted
        self.free_gains, self.any_scale = free_gains, any_scale
        self.joints = len(model.driven)
        self._usual = Reading.as_assumed(self.joints)
        self._moves = Moves(model, trusted, free_gains)

    def run(self) -> Rivals:
        start = self.model.explain(self._usual)
        if self.free_gains:
            start = self._with_gains()
        first = self._one_more(start)
        best, last = self._descended(start, first)
        # The best first step may lead astray, if it only mends a part of what is wrong.
        for other in first[1:_SECOND_TRIES]:
            if len(self.material(best)) > 1 and self.gain(start, other) > 0:
                here = self._pruned(other)
                trial, after = self._descended(here, self._one_more(here))
                if self.gain(best, trial) > 0:
                    best, last = trial, after
        if best.is_poor and "order" not in self.trusted:
            here = self._any_order(start)
            if self.gain(best, here) > 0:
                best, last = self._descended(here, self._one_more(here))
        count = len(self.material(best))
        further = [one for one in last if len(self.material(one)) > count]
        hints = [one for one in further if FAULT + self.gain(best, one) >= _AS_GOOD / 2]
        suspect = min(hints, key=self.cost, default=None)
        timing = self._likeliest_lag(best, last)
        if suspect and FAULT + self.gain(best, suspect) > self._enough_alone(suspect):
            return Rivals(suspect, self._as_good(suspect, hints), None, [], timing)
        unseen = [one for one in further if self.gain(one, best) < FAULT + _AS_GOOD]
        return Rivals(best, self._as_good(best, first), suspect, unseen, timing)

    def _likeliest_lag(self, best: Explanation, steps: list[Explanation]) -> Reading:
        """Friction's shapes mimic most of a lag in one joint, so a hint of one is passed on."""
        hints = [one for one in steps if one.lag_leaves_noise and not best.reading.lag]
        hint = min(hints, key=self.cost, default=best)
        is_worth_it = abs(hint.reading.lag) > _FAR_LAG and hint.cost < best.cost - _HINT_OF_LAG
        return hint.reading if is_worth_it else best.reading

    def _with_gains(self) -> Explanation:
        """With a gain for each motor. A wrong sign would drive one's size astray, so try both."""

        def scaled(reading: Reading) -> Explanation:
            sized = self._moves.each_scale(self.model.explain(reading))
            return self._polished(self.model.explain(sized))

        signed, best = self._usual, scaled(self._usual)
        if "signs" in self.trusted:
            return best
        for j in np.argsort(-best.unexplained)[: np.count_nonzero(best.unexplained > 0.1)].tolist():
            trial = scaled(flipped := signed.changed(j, effort_signs=-1))
            if self.cost(trial) < self.cost(best):
                signed, best = flipped, trial
        return best

    def _enough_alone(self, found: Explanation) -> float:
        first, *others = self.material(found)
        return np.inf if others else _ALONE.get(first.assumption, np.inf)

    def _descended(
        self, here: Explanation, steps: list[Explanation]
    ) -> tuple[Explanation, list[Explanation]]:
        """The end of the steepest way down, and the `steps` from there that were not taken.

        One of two faults leaves the other's structure, so a doubtful step is given one more.
        """
        end = here, steps
        for _ in range(_ROUNDS):
            step = max(steps[:_SECOND_TRIES], key=partial(self.gain, end[0]), default=here)
            is_sure = self.gain(end[0], step) > _WORTH_A_ROUND and self.gain(here, step) > 0
            is_slight = not (self.material(step) or _has_new_lag(step.reading, here.reading))
            if not is_sure and (
                is_slight or here is not end[0] or self.cost(here) - self.cost(step) < FAULT
            ):
                break
            here = self._pruned(step) if is_sure else step
            if is_slight:  # It gained the most, so no fault that matters is left.
                return here, steps
            steps = self._one_more(here)
            if is_sure:
                end = here, steps
        return end

    def _any_order(self, start: Explanation) -> Explanation:
        """The best order of whole joints, by swaps from shuffled ones. Far from the right order no
        swap gains enough to pay for itself.
        """

        @cache
        def explained(*order: int) -> Explanation:
            columns = np.array(order)
            return self.model.explain(replace(start.reading, positions=columns, efforts=columns))

        rng, best = np.random.default_rng(0), start
        for _ in range(_SHUFFLES):
            before, here = None, explained(*rng.permutation(self.joints))
            while here is not before:
                before = here
                swapped = [
                    explained(*here.reading.positions[swap]) for swap in self._moves.single_swaps()
                ]
                here = min([here, *swapped], key=lambda one: one.cost)
            best = min(best, here, key=self.cost)
            if not best.is_poor:
                break
        return best

    def _as_good(self, best: Explanation, first: list[Explanation]) -> list[Explanation]:
        """Explanations that have another fault in the place of one of the best's."""
        faults, others = self.material(best), []
        for fault in faults if len(faults) < 3 else []:
            rest = self._polished(self.model.explain(best.reading.without(fault)))
            reach = max(_OUT_OF_REACH, _NEARLY * (self.cost(rest) - self.cost(best)))
            alone = best.reading.faults == [fault]
            trials = first if alone else self._one_more(rest)
            others += [
                trial
                for trial in trials[:_MOST_RIVALS]
                if self.gain(trial, best) < _AS_GOOD
                and self.cost(trial) - self.cost(best) < reach
                and len(self.material(trial)) == len(faults)
                and _identity(trial.reading) != _identity(best.reading)
            ]
        return sorted({_identity(one.reading): one for one in others}.values(), key=self.cost)

    def _costly(self, reading: Reading) -> list[Fault]:
        faults = [fault for fault in reading.faults if fault.assumption != "timing"]
        if self.free_gains:  # A gain may be negative, too.
            flipped = reading.position_signs < 0
            faults = [
                Fault(kind, j)
                for kind, j in faults
                if kind != "scale" and (kind != "signs" or (j is not None and flipped[j]))
            ]
        return faults

    def material(self, found: Explanation) -> list[Fault]:
        """Its faults, but for those so slight that an honest arm has them."""
        reading, slides = found.reading, self.model.chain.prismatic

        def is_slight(kind: Assumption, j: int | None) -> bool:
            if kind == "zeros":
                return bool(abs(reading.zeros[j]) < (_LEAST_SHIFT if slides[j] else _LEAST_ANGLE))
            if kind == "ratios":
                return abs(reading.log_ratios[j]) < np.log(_LEAST_RATIO)
            if kind == "scale" and j is not None:
                return abs(reading.log_gains[j]) < np.log(_LEAST_GAIN)
            return kind == "gravity" and self.is_level(reading)

        return [fault for fault in self._costly(reading) if not is_slight(*fault)]

    def _tilt(self, reading: Reading) -> float:
        assumed = self.model.chain.gravity
        if reading.gravity is None:
            return 0.0
        if not (assumed.any() and reading.tilted):
            return np.inf
        return np.radians(degrees_between(reading.gravity, assumed))

    def is_level(self, reading: Reading) -> bool:
        return self._tilt(reading) < _LEVEL

    def is_slight_tilt(self, reading: Reading) -> bool:
        """Whether it is too slight to ask about, though it may be worth fitting."""
        return self._tilt(reading) < _LEAST_ANGLE

    def cost(self, found: Explanation) -> float:
        """Its own, and the odds against its faults."""
        reading, cost = found.reading, found.cost
        kinds = [fault.assumption for fault in self._costly(reading)]
        cost += _FURTHER * len(kinds) + (FAULT - _FURTHER) * len(set(kinds))
        if "order" in kinds:
            orders = {tuple(reading.positions), tuple(reading.efforts)}
            cost += _FURTHER * (sum(map(self._moves.swaps, orders)) - 1)
        cost += 2 * _FURTHER * len(reading.sprung)  # Its weights have no prior to pay.
        if reading.lag:
            cost += _LAG + len(reading.late) * np.log(self.joints)
        if reading.gravity is not None and not reading.tilted:
            cost += _WEIGHTLESS - FAULT
        if self.free_gains:
            cost += _FURTHER * len(set(reading.effort_signs * reading.position_signs))
        if not self.any_scale:
            dearest = _FURTHER if "scale" in kinds else FAULT
            cost += min((np.log(found.scale) / _HONEST_SCALE) ** 2 / 2, dearest)
        return cost + _FURTHER * self._beyond_limits(reading).sum()

    def gain(self, old: Explanation, new: Explanation) -> float:
        return self.cost(old) - self.cost(new) - new.overstated(old)

    def _beyond_limits(self, reading: Reading) -> np.ndarray:
        chain, q = self.model.chain, self.model.motion(reading)[0]
        room = np.where(chain.prismatic, _PAST_LIMIT / 10, _PAST_LIMIT)
        return (q.min(axis=0) < chain.lower - room) | (q.max(axis=0) > chain.upper + room)

    def _one_more(self, here: Explanation) -> list[Explanation]:
        """The best of each kind of change, best first."""
        explain = self.model.explain
        rewired = map(explain, self._moves.rewirings(here, not self.material(here)))
        found = sorted(filterfalse(self._has_weak_spring, rewired), key=self.cost)
        found[:_POLISHED] = map(self._polished, found[:_POLISHED])
        for starts in self._moves.amounts(here):
            # A far start may beat the near one, and still end worse.
            near, *far = map(explain, starts)
            tried = {near, min([near, *far], key=self.cost)}
            found.append(min(map(self._polished, tried), key=self.cost))
        return sorted(found, key=self.cost)

    def _has_weak_spring(self, found: Explanation) -> bool:
        """A cable's pull is no cause to ask, and must not hide another fault."""
        sprung = list(found.reading.sprung)
        return bool(sprung) and self.model.spring_shares(found)[sprung].min() < _LEAST_SPRING

    def _polished(self, found: Explanation) -> Explanation:
        """With its amounts fitted."""
        for _ in range(_STEPS):
            reading = self.model.step(found)[0]
            if reading is found.reading:
                break
            trial = self.model.explain(self._within_a_turn(reading))
            gain = self.cost(found) - self.cost(trial)
            if gain > 0:
                found = trial
            if not gain > _SETTLED:
                break
        return found

    def _within_a_turn(self, reading: Reading) -> Reading:
        """With the whole turns of each zero that keep its joint within the limits, if any do."""
        turning = (reading.zeros != 0) & ~self.model.chain.prismatic
        zeros = np.where(turning, (reading.zeros + np.pi) % (2 * np.pi) - np.pi, reading.zeros)
        other = np.where(turning, zeros - 2 * np.pi * np.sign(zeros), zeros)
        near, far = (self._beyond_limits(replace(reading, zeros=z)) for z in (zeros, other))
        return replace(reading, zeros=np.where(near & ~far, other, zeros))

    def _pruned(self, found: Explanation) -> Explanation:
        """Without the faults that later ones have made needless."""
        while len(faults := found.reading.faults) > 1:
            needless = [f for f in faults if not (self.free_gains and f.assumption == "scale")]
            rests = (self.model.explain(found.reading.without(fault)) for fault in needless)
            best = min(map(self._polished, rests), key=self.cost, default=found)
            if best is found or self.gain(best, found) > 0:
                break
            found = best
        return found


def _has_new_lag(new: Reading, old: Reading) -> bool:
    return bool(new.lag) and (not old.lag or new.late != old.late)


def _identity(reading: Reading) -> tuple[object, ...]:
    """What sets a reading apart, other than its amounts."""
    wiring = (reading.positions, reading.efforts, reading.position_signs, reading.effort_signs)
    faults = [fault for fault in reading.faults if fault.assumption != "timing"]
    return (
        *map(tuple, wiring),
        *faults,
        reading.tilted,
        reading.geared and reading.log_ratios.any(),
    )
