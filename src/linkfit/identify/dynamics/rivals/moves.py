"""The readings that lie one fault away from another."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from linkfit.identify.dynamics.design import across
from linkfit.identify.dynamics.rivals.plain import Explanation, PlainModel
from linkfit.identify.dynamics.rivals.reading import Assumption, Reading
from linkfit.robot.description import STANDARD_GRAVITY

_LAGS = (0.002, 0.025, 0.06, 0.12, 0.25, 0.5)  # s, either way.
_RATIOS = (0.35, 0.7)  # Logarithms, either way.
_SLIGHT = 1e-3  # A start that is as good as no change, but marks an amount as one to be fitted.
#: A motor of whose effort less than this is left has it beside its own motion, and about in time.
_EXPLAINED = 0.1


class Moves:
    """None gives up what is `trusted`. With `free_gains`, each motor has its own scale already."""

    def __init__(
        self, model: PlainModel, trusted: Collection[Assumption], free_gains: bool
    ) -> None:
        self.model, self.trusted, self.free_gains = model, trusted, free_gains
        self.joints = len(model.driven)
        self._usual = Reading.as_assumed(self.joints)
        self._driven = np.flatnonzero(model.driven).tolist()

    def usual_orders(self) -> list[np.ndarray]:
        alphabetical, usual = np.argsort(self.model.chain.joint_names), self._usual.positions
        rolled = [np.roll(usual, 1), np.roll(usual, -1)]
        return [alphabetical, np.argsort(alphabetical), usual[::-1], *rolled]

    def single_swaps(self) -> Iterator[list[int]]:
        for j, k in combinations(self._driven, 2):
            swap = list(range(self.joints))
            swap[j], swap[k] = k, j
            yield swap

    def swaps(self, order: tuple[int, ...]) -> int:
        """How many make an order. One that programs make by themselves counts as one."""
        if order != tuple(range(self.joints)) and order in map(tuple, self.usual_orders()):
            return 1
        left, count = list(order), 0
        for j in range(len(left)):
            if left[j] != j:
                left[left.index(j)], count = left[j], count + 1
        return count

    def rewirings(self, here: Explanation, first: bool) -> Iterator[Reading]:
        """The changes that have no amount. The `first` fault may be several signs at once."""
        reading, doubtful = here.reading, here.unexplained > _EXPLAINED
        if "order" not in self.trusted:
            orders = {*map(tuple, self.usual_orders()), *map(tuple, self.single_swaps())}
            for order in sorted(orders - {tuple(range(self.joints))}):
                positions, efforts = reading.positions[[*order]], reading.efforts[[*order]]
                yield replace(reading, positions=positions, efforts=efforts)
                if doubtful[order != self._usual.positions].sum() > 1:
                    yield replace(reading, positions=positions)
                    yield replace(reading, efforts=efforts)
        if "signs" not in self.trusted:
            for j in range(self.joints):
                position, effort = reading.position_signs[j], reading.effort_signs[j]
                yield reading.changed(j, position_signs=-position)
                if j in self._driven:
                    yield reading.changed(j, effort_signs=-effort)
                    yield reading.changed(j, position_signs=-position, effort_signs=-effort)
            yield replace(reading, effort_signs=-reading.effort_signs)
            if doubtful.sum() > 1 and first:  # Conventions differ in several.
                for count in (2, 3):
                    for joints in combinations(range(self.joints), count):
                        flips = np.where(np.isin(self._usual.positions, joints), -1, 1)
                        signs = flips * reading.position_signs, flips * reading.effort_signs
                        yield replace(reading, position_signs=signs[0], effort_signs=signs[1])
        if "gravity" not in self.trusted and self.model.chain.gravity.any():
            yield replace(reading, gravity=np.zeros(3))
        if "springs" not in self.trusted:
            for j in set(self._driven) - {*self.model.motors.sprung, *reading.sprung}:
                yield replace(reading, sprung=(*reading.sprung, j))
        rated = np.isfinite(self.model.chain.effort_limit).all() and not self.free_gains
        if rated and "scale" not in self.trusted:
            yield replace(reading, rated=True, log_gains=self._usual.log_gains)

    def amounts(self, here: Explanation) -> Iterator[list[Reading]]:
        """For each fault that has an amount, the places to start from, the nearest first."""
        reading, chain = here.reading, self.model.chain
        if "zeros" not in self.trusted:
            for j, slides in enumerate(chain.prismatic):
                turns = np.array([0] if slides else [0, -1, 1, 2]) * np.pi / 2
                yield [reading.changed(j, zeros=turn + _SLIGHT) for turn in turns]
        is_far = here.unexplained.max() > _EXPLAINED
        if "ratios" not in self.trusted:
            starts = [_SLIGHT, *(way * ratio for ratio in _RATIOS for way in (-1, 1) if is_far)]
            kinds = (
                [reading.geared] if reading.log_ratios.any() or self.free_gains else [False, True]
            )
            for j, geared in product(range(self.joints), kinds):
                yield [replace(reading, geared=geared).changed(j, log_ratios=x) for x in starts]
        if "scale" not in self.trusted and not self.free_gains:
            each = self.each_scale(here)
            # Any gain suits a silent motor, and a large one would only excuse it from the fit.
            for j in np.flatnonzero(self.model.driven & ~here.silent).tolist():
                others = np.delete(each.log_gains, j)
                guess = each.log_gains[j] - (np.median(others) if len(others) else 0)
                yield [reading.changed(j, log_gains=start) for start in (_SLIGHT, guess)]
            yield [replace(each, log_gains=np.where(here.silent, 0.0, each.log_gains))]
        if "gravity" not in self.trusted:
            down = chain.gravity if chain.gravity.any() else np.array([0, 0, -STANDARD_GRAVITY])
            ways = np.r_[[down], across(down)]
            yield [replace(reading, gravity=way) for way in (*ways, *-ways)]
        if "timing" not in self.trusted:
            lags = _LAGS if is_far else _LAGS[:1]
            yield [replace(reading, lag=way * lag, late=()) for lag in lags for way in (-1, 1)]
            for j in self._driven:
                if j not in reading.late and len(reading.late) + 1 < len(self._driven):
                    late = tuple(sorted([*reading.late, j]))
                    yield [replace(reading, lag=reading.lag or _LAGS[0], late=late)]

    def each_scale(self, here: Explanation) -> Reading:
        """With a gain for each motor, as a start from the sizes of its efforts and the model's."""
        reading, usual, logged = here.reading, here.table[..., 0], here.table[..., -2]
        sizes = np.linalg.norm(usual, axis=1)
        sizes += 0.1 * sizes.max() * np.exp(reading.log_gains.min() - reading.log_gains)
        gains = reading.log_gains + np.log(sizes / (np.linalg.norm(logged, axis=1) + 1e-300))
        gains += _SLIGHT - np.median(gains[self._driven])
        return replace(reading, log_gains=np.where(self.model.driven, gains, 0.0))
