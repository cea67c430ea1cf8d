"""Which modal fit some measurements need, and getting them ready for it."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from linkfit.api.fit_inputs import only_for
from linkfit.api.trimming import between, free_decays, refuse_if_caught, unclipped
from linkfit.errors import LinkfitError, unknown_name, warn
from linkfit.files.table.headers import name_key
from linkfit.files.units import response_size
from linkfit.identify.ambient import periodogram
from linkfit.identify.ambient.fit import fit_powers
from linkfit.identify.engine import noise_of, rms
from linkfit.identify.modes.fit import fit_responses
from linkfit.identify.modes.references import Pair
from linkfit.identify.modes.result import Excitation, ModesFit, listed
from linkfit.identify.modes.spectra import MIN_ROWS, record_flaw
from linkfit.identify.modes.steering import Steering, matched
from linkfit.identify.modes.window import rate_of
from linkfit.identify.normal_modes.exact import EXACT
from linkfit.identify.normal_modes.fit import Tests, fit_decays, with_oscillators
from linkfit.identify.normal_modes.lone import is_one_clear_swing
from linkfit.identify.onset import dies_away
from linkfit.identify.signals import Signals
from linkfit.progress import progress_if_slow
from linkfit.vibration.modes import KINDS, FrequencyResponse, Modes, PowerSpectrum

Advance = Callable[[float], None]
_FEW_LOST = 4
_SURE_DECAY, _NO_DECAY = 0.1, 0.35  # Held-out errors.
_WITH_NO_FORCE = ("decay", "ambient")


@dataclass(frozen=True)
class ModesJob:
    """The keywords of `linkfit.fit_modes` that hold for files and arrays alike."""

    steering: Steering
    driving_point: str | None
    excitation: Excitation | None
    start: float | None
    stop: float | None
    exponential_window: float | None
    from_files: bool

    def fit(
        self,
        measurements: Sequence[Signals | FrequencyResponse | PowerSpectrum],
        like: Modes,
        labels: Sequence[str] = (),
    ) -> ModesFit:
        """A model `like` this one, which has no modes. `labels` name the records in notes."""
        if like.kind not in KINDS:
            raise unknown_name("kind of response", like.kind, KINDS, option="kind")
        records = [one for one in measurements if isinstance(one, Signals)]
        responses = [one for one in measurements if isinstance(one, FrequencyResponse)]
        spectra = [one for one in measurements if isinstance(one, PowerSpectrum)]
        free = [one for one in records if one.input is None]
        if any(0 < len(part) < len(measurements) for part in (spectra, free)):
            raise LinkfitError(
                "Responses to a force, records with no force and spectra with no phase cannot be "
                "fitted together. Fit each kind alone."
            )
        if not records:
            only_for("records over time", start=self.start, stop=self.stop)
        if len(responses) < len(measurements):
            only_for("frequency responses", exponential_window=self.exponential_window)
        if not free:
            only_for("records with no force", excitation=self.excitation)
        if spectra or free:
            only_for("responses to a measured force", driving_point=self.driving_point)
            like = replace(like, input=None)
        with progress_if_slow("Fitting modes") as advance:
            if spectra:
                powers = periodogram.of_spectra(spectra, self.steering.band)
                fit = fit_powers(powers, like, self.steering, advance)
            elif free:
                fit = self._unforced(free, like, labels, advance)
            else:
                given = [
                    between([one], self.start, self.stop)[0] if isinstance(one, Signals) else one
                    for one in measurements
                    if not isinstance(one, PowerSpectrum)
                ]
                fit = self._forced(given, responses, like, advance)
        near, hertz = np.array(self.steering.near), fit.model.frequencies
        if len(missed := near[matched(self.steering.near, hertz, np.ones(len(hertz))) < 0]):
            warn(f"No mode was found near {listed(missed.tolist())} Hz, which `near=` names.")
        return fit

    def _forced(
        self,
        given: Sequence[Signals | FrequencyResponse],
        responses: Sequence[FrequencyResponse],
        like: Modes,
        advance: Advance,
    ) -> ModesFit:
        tests = None if responses else _tests([one for one in given if isinstance(one, Signals)])
        pairs = self._pairs(responses, like)
        rate = None if self.exponential_window is None else rate_of(self.exponential_window)
        fit, found = fit_responses(
            given,
            like,
            self.steering,
            pairs=pairs,
            may_shift=tests is None,
            window_rate=rate,
            advance=advance,
        )
        if tests:
            fit = with_oscillators(fit, found, tests, self.steering, pairs)
        shapes = fit.model.normalised_shapes
        if shapes is not None and (size := response_size(like.output_units, like.input_unit)):
            return replace(fit, model=replace(fit.model, normalised_shapes=shapes * size**0.5))
        return fit

    def _pairs(self, responses: Sequence[FrequencyResponse], like: Modes) -> dict[str, Pair]:
        """Each output's point and the force's, where they are known."""
        if self.driving_point is None:
            return {one.name: (one.point, one.reference) for one in responses if one.reference}
        wanted = name_key(self.driving_point)
        same = [one for one in like.outputs if wanted in map(name_key, (one, one.split(" [")[0]))]
        if len(same) != 1:
            raise unknown_name("response", self.driving_point, like.outputs, option="driving_point")
        return {name: (name, same[0]) for name in like.outputs}

    def _unforced(
        self, records: Sequence[Signals], like: Modes, labels: Sequence[str], advance: Advance
    ) -> ModesFit:
        if self.excitation not in (None, *_WITH_NO_FORCE):
            raise unknown_name(
                "excitation", str(self.excitation), _WITH_NO_FORCE, option="excitation"
            )
        if not (tests := _tests(records)):
            raise LinkfitError(
                "With no force measured, every record must have all the outputs, at the same times."
            )
        tests = [between(test, self.start, self.stop) for test in tests]
        labels = labels or [
            f"Record {k}" if tests[1:] else "The record" for k in range(1, len(tests) + 1)
        ]
        for test, label in zip(tests, labels, strict=True):
            for one in test:
                if flaw := record_flaw(one):
                    raise LinkfitError(f"{label}: {flaw}")
        if self.excitation == "ambient":
            return self._ambient(tests, like, advance)
        if not self.from_files:  # Their reader has looked for clipping.
            tests = [_unclipped(test, label) for test, label in zip(tests, labels, strict=True)]
        if self.excitation == "decay":
            return self._decays(tests, like, labels, advance)
        if np.mean([any(dies_away(one.output) for one in test) for test in tests]) < 0.5:
            return self._ambient_or_slow_decay(tests, like, labels, advance)
        warn(_TAKEN_AS["decay"])
        fit = self._decays(tests, like, labels, advance)
        # Bursts of a random force, as of traffic, die away too.
        is_poor = fit.held_out_error > _NO_DECAY and not _leaves_only_noise(fit)
        may_be_ambient = is_poor and not any(
            is_one_clear_swing(one.output) for test in tests for one in _filled(test)
        )
        if may_be_ambient and not (other := self._ambient(tests, like, advance)).failure:
            warn(
                f"Free decays miss {fit.held_out_error:.0%} of the motion, so it is taken as "
                "ambient after all. `excitation='decay'` overrules that."
            )
            return other
        return fit

    def _ambient_or_slow_decay(
        self, tests: Tests, like: Modes, labels: Sequence[str], advance: Advance
    ) -> ModesFit:
        """A light swing may lose too little in a record to be known by that."""
        fit = self._ambient(tests, like, advance)
        if fit.failure:
            with suppress(LinkfitError):
                other = self._decays(tests, like, labels, advance)
                fades = all(one.determined for one in other.parameters.values())
                if not other.failure and fades and other.held_out_error < _SURE_DECAY:
                    warn(_TAKEN_AS["decay"])
                    return other
        warn(_TAKEN_AS["ambient"])
        return fit

    def _ambient(self, tests: Tests, like: Modes, advance: Advance) -> ModesFit:
        powers = periodogram.of_records([*map(_filled, tests)], self.steering.band)
        return fit_powers(powers, like, self.steering, advance)

    def _decays(
        self, tests: Tests, like: Modes, labels: Sequence[str], advance: Advance
    ) -> ModesFit:
        decays = []
        for test, label in zip(tests, labels, strict=True):
            parts = [test] if self.start is not None else free_decays(test, label, MIN_ROWS)
            decays += [_after_clipping(part, label) for part in parts]
        fit = fit_decays(decays, like, self.steering, advance)
        if fit.held_out_error > _NO_DECAY and self.start is None:
            for test, label in zip(tests, labels, strict=True):
                refuse_if_caught(test, label)
        return fit


_TAKEN_AS = {
    "decay": "Taking the motion as a free decay, since it dies away. If something kept driving "
    "it, give `excitation='ambient'`.",
    "ambient": "Taking the motion as ambient, driven by random forces, since it does not die away. "
    "If it is a free decay, give `excitation='decay'`.",
}


def _tests(records: Sequence[Signals]) -> list[list[Signals]] | None:
    """The records that were measured together, if each test has every output. Else None."""
    names, seen = list(dict.fromkeys(one.name for one in records)), Counter[str]()
    tests: dict[int, dict[str, Signals]] = {}
    for one in records:
        tests.setdefault(seen[one.name], {})[one.name] = one
        seen[one.name] += 1
    if len(set(seen.values())) > 1:
        return None
    found = [[test[name] for name in names] for test in tests.values()]
    for first, *others in found:
        for one in others:
            same_force = first.input is None or np.array_equal(first.input, np.asarray(one.input))
            if not (same_force and np.array_equal(first.time, one.time)):
                return None
    return found


def _leaves_only_noise(fit: ModesFit) -> bool:
    """A faint decay does, though that noise is much of the record."""
    lefts = [one.output - run for one, run in zip(fit.records, fit.simulated, strict=True)]
    return bool(lefts) and all(rms(left) < EXACT * noise_of(left) for left in lefts)


def _unclipped(test: Sequence[Signals], label: str) -> list[Signals]:
    return [replace(unclipped(replace(one, name=label)), name=one.name) for one in test]


def _filled(test: Sequence[Signals]) -> list[Signals]:
    """With straight lines across any samples that are missing."""
    found = []
    for one in test:
        known = np.isfinite(one.output)
        found.append(replace(one, output=np.interp(one.time, one.time[known], one.output[known])))
    return found


def _after_clipping(test: Sequence[Signals], label: str) -> list[Signals]:
    """A decay from its last clipped sample on. A few that are missing later are bridged."""
    missing = np.flatnonzero(np.isnan([one.output for one in test]).any(axis=0))
    runs = missing[1:][np.diff(missing) == 1]
    if len(missing) > _FEW_LOST and missing[-1] < 0.6 * len(test[0].time):
        runs = missing  # Only the loud start lacks any, so they are crests that no line can bridge.
    if not len(runs):
        return _filled(test)
    first = int(missing[missing < runs[-1] * 1.5 + 2][-1]) + 1
    if len(test[0].time) - first < max(MIN_ROWS, first / 4):
        raise LinkfitError(
            f"{label} is clipped or has gaps until {test[0].time[first - 1]:.6g} s, which leaves "
            "too little. Trim it with `stop=`, or record again with a wider range."
        )
    warn(f"{label}: the decay is fitted from {test[0].time[first]:.6g} s, after what is left out.")
    return _filled([one.part(slice(first, None)) for one in test])
