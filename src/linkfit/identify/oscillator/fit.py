"""From records to an oscillator, with error bars and a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import signal

from linkfit.errors import LinkfitError, unknown_name, warn
from linkfit.identify import engine
from linkfit.identify.drift import DRIFT_CYCLES, DRIFT_NOTE, SETTLES, drifts
from linkfit.identify.engine import noise_of
from linkfit.identify.envelope import lasting_period
from linkfit.identify.hum import hum_in, in_words
from linkfit.identify.misfit import ONLY_LARGE, quiet_misfit, stays_large, tell_flat_crests
from linkfit.identify.oscillator import guess, selection
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.oscillator.choices import FRICTION, POLYNOMIAL, Request, choices_for
from linkfit.identify.oscillator.parameters import UNSEEN_SHARE, described, least_swing
from linkfit.identify.overload import mean_rate, unbent, widened
from linkfit.identify.result import Fit
from linkfit.identify.signals import Signals
from linkfit.vibration.oscillator import ABSENT, MEASURED, Measured, Oscillator

MIN_ROWS = 60  # Each of the twelve stretches that are trained on or held out then has five.
MAX_ROWS, MAX_RECORDS = 5_000_000, 100  # The Jacobian has two columns for each record.
FINAL_PHASE = 0.1  # The saved model's steps shift its frequency by under a millionth.
# Shares of the output's RMS. Noise may be large, but a pattern is motion that the model lacks.
_WORST_ERROR, _WORST_PATTERN = 0.85, 0.3
_GROWN = 1.2  # The spread of a record's last third over its first's.
_MEMORIES = 3  # Parts of a record. More follow random forces; fewer miss friction that no term has.
_NOT_LINEAR = {*FRICTION, *POLYNOMIAL, "sine"} - {"viscous"}
_FACTS = ("order", "terms", "measured", "hold", "input", "output", "input_unit", "output_unit")


@dataclass(frozen=True, kw_only=True)
class Labels:
    """The names and units that the model carries."""

    input: str | None
    output: str
    input_unit: str
    output_unit: str


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class OscillatorFit(Fit[Oscillator]):
    """The errors are the RMS of a free run, in the output's unit, of a model that never saw the
    `held_out` rows. `model` was then trained on all rows, and `simulated` is its free run.

    Those two have one array (rows,) for each of the `records`.
    """

    records: tuple[Signals, ...]
    simulated: tuple[np.ndarray, ...]
    held_out: tuple[np.ndarray, ...]

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        for name in _FACTS:
            summary[name] = getattr(self.model, name)
        if self.failure:
            summary["parameters"] = []
        rows = sum(len(record.time) for record in self.records)
        return summary | {"records": len(self.records), "rows": rows}


def fit_records(
    records: Sequence[Signals], measured: Measured, request: Request, labels: Labels
) -> OscillatorFit:
    """Choose the terms on held-out rows, and then train them on all."""
    _check_records(records)
    if measured not in MEASURED:
        raise unknown_name("kind of output", measured, MEASURED, option="measured")
    rig = Rig(records, measured, dict(request.fixed or {}), guess.scales(records, measured))
    choices = choices_for(rig, request)
    with np.errstate(over="ignore", invalid="ignore"):
        chosen, was_overloaded = selection.select(rig, choices), False
        for cleaned in (_without_hum, _without_overload, _without_drift):
            if quiet := cleaned(rig, chosen):
                was_overloaded |= cleaned is _without_overload
                records, rig = quiet, Rig(quiet, measured, rig.fixed, guess.scales(quiet, measured))
                chosen = selection.select(rig, choices)
        training_error = engine.rms(np.concatenate(rig.residuals(chosen, rig.training)))
        held_out_error = engine.rms(np.concatenate(rig.residuals(chosen, rig.held_out)))
        rig = replace(rig, phase=FINAL_PHASE, whitening=_whitening(rig, chosen))
        final, _ = rig.train(chosen, rig.usable)
        all_rows = [np.ones(len(record.time), bool) for record in records]
        runs = rig.runs(final, all_rows, rig.split(final), slopes=False)
        simulated = tuple(run[:, 0] for run in runs)
    model = Oscillator(
        order=final.order,
        weights={name: float(final.weights[name]) for name in ABSENT if name in final.weights},
        step=rig.interval / rig.split(final),
        measured=measured,
        hold=final.hold,
        input=labels.input if rig.forced else None,
        output=labels.output,
        input_unit=labels.input_unit,
        output_unit=labels.output_unit,
        amplitude=rig.motion[:2],
    )
    if all(np.isfinite(run).all() for run in simulated):
        blocks = rig.blocks(final, rig.free(final), rig.usable, rig.split(final))
        model = replace(model, parameters=described(rig, final, model, engine.uncertainty(blocks)))
        if not rig.forced:
            model = _with_doubts_of_decays(model, rig, simulated)
        if was_overloaded:
            model = replace(model, parameters=widened(model.parameters))
    failure = _failure(rig, final, held_out_error)
    share = 100 * held_out_error / rig.spread
    success = f"On held-out rows, the model's free run misses {share:.3g}% of the output's RMS."
    if not (failure or rig.forced) and final.order == 2 and stays_large(simulated):
        success += f" {ONLY_LARGE}"
    return OscillatorFit(
        model=model,
        failure=failure,
        verdict=f"The fit failed. {failure}" if failure else success,
        parameters={parameter.name: parameter for parameter in model.parameters},
        training_error=training_error,
        held_out_error=held_out_error,
        unit=labels.output_unit,
        records=tuple(records),
        simulated=simulated,
        held_out=tuple(rig.held_out),
    )


def _with_doubts_of_decays(model: Oscillator, rig: Rig, runs: Sequence[np.ndarray]) -> Oscillator:
    """The natural frequency and the damping ratio are at no swing, which a decay never shows."""
    own = {one.name: one for one in model.parameters}
    if "natural_frequency" not in own or _NOT_LINEAR.isdisjoint(model.terms):
        return model
    natural, rate, misfits = own["natural_frequency"].value, model.weights.get("viscous", 0) / 2, []
    for record, rows, run in zip(rig.records, rig.usable, runs, strict=True):
        left = np.where(rows, record.output - run, 0.0)
        tell_flat_crests(record.name, run, left)
        misfits.append(quiet_misfit(record.time, run, left, rate))
    doubt = max(float(np.median(misfits)), UNSEEN_SHARE * rate * stays_large(runs))
    doubts = {"damping_ratio": doubt / (2 * np.pi * natural)}
    if not set(POLYNOMIAL).isdisjoint(model.terms):
        (hertz,), _ = model.at_amplitude(max(least_swing(model, runs, rig.interval), 1e-300))
        doubts["natural_frequency"] = UNSEEN_SHARE * (natural - hertz)
    parameters = [
        replace(one, error=float(np.hypot(one.error, doubts.get(name, 0.0))))
        for name, one in own.items()
    ]
    return replace(model, parameters=tuple(parameters))


def _without_overload(rig: Rig, candidate: Candidate) -> list[Signals] | None:
    """Free decays with what their sensor lost; or None if it lost nothing."""
    if rig.forced or candidate.order != 2:
        return None
    records = []
    for record, rows in zip(rig.records, rig.usable, strict=True):
        period = lasting_period(record.output[rows]) * record.interval
        if not period:
            return None
        pole = -mean_rate(record) + 2j * np.pi / period
        records.append(unbent(record, np.array([pole])) or record)
    return None if records == list(rig.records) else records


def _without_drift(rig: Rig, candidate: Candidate) -> list[Signals] | None:
    """Free decays less their sensor's drift; or None if what a `candidate` leaves has none."""
    if rig.forced:
        return None
    records, costs = [], np.zeros(2)
    residuals = rig.residuals(candidate, rig.usable)
    for record, rows, left in zip(rig.records, rig.usable, residuals, strict=True):
        time, values = record.time[rows], record.output[rows]
        period = lasting_period(values) * record.interval
        if not (np.isfinite(left).all() and 0 < DRIFT_CYCLES * period < np.ptp(time)):
            return None
        if len(signal.find_peaks(values + left)[0]) < DRIFT_CYCLES:
            return None  # Beside a model that does not swing, a drift is its own error.
        slow = np.linalg.qr(np.c_[np.ones(len(time)), drifts(time, period)])[0]
        costs += left @ left, left @ left - np.sum((slow.T @ left) ** 2)
        output = record.output.copy()
        output[rows] += slow[:, 1:] @ (slow[:, 1:].T @ left)
        records.append(replace(record, output=output))
    if not costs[1] < SETTLES * costs[0]:
        return None
    warn(DRIFT_NOTE)
    return records


def _without_hum(rig: Rig, candidate: Candidate) -> list[Signals] | None:
    """The records less any hum in what a `candidate` leaves of them; or None if that has none."""
    records, found = [], []
    for record, rows, left in zip(
        rig.records, rig.usable, rig.residuals(candidate, rig.usable), strict=True
    ):
        if not np.isfinite(left).all():
            return None
        tones, hum = hum_in(record.time[rows], left)
        output = record.output.copy()
        output[rows] += hum
        records.append(replace(record, output=output))
        found += tones
    if not found:
        return None
    warn(in_words(found))
    return records


def _whitening(rig: Rig, candidate: Candidate) -> tuple[float, float] | None:
    """For a mass with no spring. Each force that is not measured moves it for good, so its errors
    wander, and plain least squares would bend the friction and the start to follow them.

    The filter takes the errors' growth, but over the longest times still their size.
    """
    if not rig.forced or rig.measured != "displacement" or {"spring", "sine"} & {*candidate.names}:
        return None
    residuals = max(rig.residuals(candidate, rig.usable), key=len)
    memory = len(residuals) / _MEMORIES
    lag = max(int(memory / 8), 1)
    wander = np.mean((residuals[lag:] - residuals[:-lag]) ** 2)
    noise = noise_of(residuals) ** 2
    # That is the Kalman filter of a random walk in white noise.
    gain = min(np.sqrt(max(wander - 2 * noise, 0.0) / lag / (noise + 1e-300)), 1.0)
    return (1 - 1 / memory, 1 - gain) if gain > 1 / memory else None


def record_flaw(record: Signals) -> str | None:
    """Why this record cannot be fitted, in words to follow its name or file."""
    rows = np.count_nonzero(np.isfinite(record.output))
    if rows < MIN_ROWS <= len(record.output):
        filled = (
            f"has a value in only {rows} rows, and a fit needs {MIN_ROWS}" if rows else "is empty"
        )
        return f"the output {filled}. Check the column and sensor."
    if rows < MIN_ROWS:
        return f"too short, at {rows} measured rows. A fit needs {MIN_ROWS}, so record for longer."
    if np.nanmax(record.output) == np.nanmin(record.output):
        return "the output is constant. Check the column and sensor."
    if record.time[-1] - record.time[0] > engine.MOST_STRETCH * len(record.time) * record.interval:
        row = np.diff(record.time).argmax() + 1
        return f"mostly gaps, and the longest is after row {row}. Split the record there."
    return None


def _check_records(records: Sequence[Signals]) -> None:
    if not 1 <= len(records) <= MAX_RECORDS or sum(len(r.time) for r in records) > MAX_ROWS:
        raise LinkfitError(f"A fit takes 1 to {MAX_RECORDS} records, of {MAX_ROWS:,} rows in all.")
    for record in records:
        if flaw := record_flaw(record):
            raise LinkfitError(f"{record.name}: {flaw}")
    inputs = [record.input for record in records if record.input is not None]
    if 0 < len(inputs) < len(records):
        raise LinkfitError("Some records have an input and some none. Give a free decay zeros.")
    if inputs and np.ptp(np.concatenate(inputs)) == 0:
        raise LinkfitError(
            "The input is constant, so its effect cannot be seen. Record from before it changed, "
            "or leave out `input=` to fit a free decay."
        )


def _grows(record: Signals) -> bool:
    first, *_, last = map(np.nanstd, np.array_split(record.output, 3))
    return bool(last > _GROWN * first)


def _failure(rig: Rig, candidate: Candidate, held_out_error: float) -> str | None:
    if not np.isfinite(held_out_error):
        return "No model was found whose free run stays finite."
    if not rig.forced and any(map(_grows, rig.records)):
        return "The swing grows, so something drives it. Give `input=`, or `start=` after it stops."
    residuals = rig.residuals(candidate, rig.usable)
    # The variance that an autoregression can predict is a pattern, and the rest is noise.
    patterned = [max(np.mean(r**2) - engine.autoregression(r)[1], 0.0) for r in residuals]
    pattern = np.sqrt(np.average(patterned, weights=[len(r) for r in residuals])) / rig.spread
    share = max(held_out_error, engine.rms(np.concatenate(residuals))) / rig.spread
    if share < _WORST_ERROR and pattern < _WORST_PATTERN:
        return None
    return (
        f"The model misses {share:.0%} of the output's RMS. The record may have several modes, an "
        f"input that was not measured, or another kind of output than {rig.measured}; or it may "
        "be chaotic, or mostly noise."
    )
