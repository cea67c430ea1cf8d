"""From records to an oscillator, with error bars and a verdict."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify import engine
from linkfit.identify.oscillator import guess, selection
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.identify.oscillator.parameters import describe
from linkfit.identify.oscillator.selection import FRICTION, TERMS, Choices
from linkfit.identify.signals import Signals
from linkfit.parameter import Parameter
from linkfit.vibration.oscillator import HOLDS, MEASURED, Hold, Measured, Oscillator

MIN_ROWS, MAX_ROWS, MAX_RECORDS = 60, 5_000_000, 100
_SEARCH_ROWS = 6000  # The wide search runs on this many, and only its last moves on all.


@dataclass(frozen=True, eq=False)
class OscillatorFit:
    """The errors are the RMS of a free run, in the output's unit, of a model that never saw the
    `held_out` rows. `model` was then trained on all rows, and `simulated` is its free run.

    `failure` says why the model should not be trusted, and is None if it may be.
    """

    model: Oscillator
    training_error: float
    held_out_error: float
    failure: str | None
    records: tuple[Signals, ...]
    simulated: tuple[np.ndarray, ...]
    held_out: tuple[np.ndarray, ...]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.model.parameters}


def fit_oscillator(
    records: Signals | Sequence[Signals],
    *,
    measured: Measured = "displacement",
    terms: Collection[str] | None = None,
    without: Collection[str] = (),
    fixed: Mapping[str, float] | None = None,
    order: int | None = None,
    hold: Hold | None = None,
    input: str = "input",
    output: str = "output",
    input_unit: str = "",
    output_unit: str = "",
) -> OscillatorFit:
    """Train one oscillator on the free-run error of one or more records of the same rig.

    It picks its terms, its `order` and the input's `hold` on held-out data. `terms` fixes the terms
    instead, `without` rules some out, and `fixed` holds weights at given values. The names and
    units only label the model.
    """
    records = (records,) if isinstance(records, Signals) else tuple(records)
    _check_records(records)
    if measured not in MEASURED:
        raise unknown_name("kind of output", measured, MEASURED)
    rig = Rig(records, measured, dict(fixed or {}), guess.scales(records, measured))
    choices = _choices(rig, terms, without, order, hold)
    with np.errstate(over="ignore", invalid="ignore"):
        chosen = _search(rig, choices)
        errors = [
            engine.rms(np.concatenate(rig.residuals(chosen, rows)))
            for rows in (rig.training, rig.held_out)
        ]
        rig = replace(rig, phase=0.1)
        final, _ = rig.train(chosen, rig.usable)
        everything = [np.ones(len(record.time), bool) for record in records]
        simulated = tuple(run[:, 0] for run in rig.runs(final, everything, rig.split(final), False))
    model = Oscillator(
        final.order,
        {name: float(final.weights[name]) for name in final.all_weights if name in final.weights},
        rig.interval / rig.split(final),
        measured,
        final.hold,
        input if rig.forced else None,
        output,
        input_unit,
        output_unit,
        rig.motion[:2],
    )
    failure = _failure(rig, final, errors[1])
    if all(np.isfinite(run).all() for run in simulated):
        model = replace(model, parameters=describe(rig, final, model))
    return OscillatorFit(
        model, errors[0], errors[1], failure, records, simulated, tuple(rig.held_out)
    )


def _search(rig: Rig, choices: Choices) -> Candidate:
    longest = max(_SEARCH_ROWS // len(rig.records), 1000)
    # A slow motion needs its cycles, however finely it was sampled.
    lengths = [int(max(longest, 12 * guess.Sketch.of(record).period)) for record in rig.records]
    parts = [record.part(slice(n)) for record, n in zip(rig.records, lengths, strict=True)]
    lively = all(
        np.nanstd(p.output) > 0.5 * np.nanstd(r.output)
        for p, r in zip(parts, rig.records, strict=True)
    )
    if not lively or 2 * sum(lengths) > sum(len(record.time) for record in rig.records):
        return selection.search(rig, choices).candidate
    brief = replace(rig, records=parts)
    rough = selection.search(brief, choices)
    best = selection.improve(rig, choices, rough.candidate, swaps=False)
    if not best.held_out < rough.held_out + 1.5 and np.exp(best.held_out / 2) > 0.02 * rig.spread:
        # The rest of the record shows something that its start did not.
        again = selection.search(rig, choices)
        best = min(best, again, key=lambda scored: scored.held_out)
    elif set(best.candidate.names) - set(rough.candidate.names) & {*FRICTION, "cubic", "sine"}:
        best = selection.improve(rig, choices, best.candidate)
    return best.candidate


def _check_records(records: Sequence[Signals]) -> None:
    if not 1 <= len(records) <= MAX_RECORDS or sum(len(r.time) for r in records) > MAX_ROWS:
        raise LinkfitError(f"A fit takes 1 to {MAX_RECORDS} records, of {MAX_ROWS:,} rows in all.")
    for record in records:
        if (rows := np.count_nonzero(np.isfinite(record.output))) < MIN_ROWS:
            raise LinkfitError(
                f"{record.name} is too short: it has {rows} measured rows, and a fit needs "
                f"{MIN_ROWS}. Record for longer."
            )
        if np.nanmax(record.output) == np.nanmin(record.output):
            raise LinkfitError(
                f"{record.name}: the output is constant. Check the column and sensor."
            )
        if record.time[-1] - record.time[0] > 20 * len(record.time) * record.interval:
            raise LinkfitError(
                f"{record.name} is mostly gaps: the longest is after row "
                f"{np.diff(record.time).argmax() + 1}. Split it there into separate records."
            )
    inputs = [record.input for record in records if record.input is not None]
    if 0 < len(inputs) < len(records):
        raise LinkfitError("Some records have an input and some none. Give a free decay zeros.")
    if inputs and np.ptp(np.concatenate(inputs)) == 0:
        raise LinkfitError(
            f"{records[0].name}: the input is constant, so its effect cannot be seen. Record from "
            "before it changed, or leave the input out to fit a free decay."
        )


def _choices(
    rig: Rig,
    terms: Collection[str] | None,
    without: Collection[str],
    order: int | None,
    hold: Hold | None,
) -> Choices:
    possible = [name for name in TERMS if rig.forced or name != "delay"]
    for name in (*(terms or ()), *without):
        if name not in possible:
            raise unknown_name("term", name, possible)
    weights = [*possible, "sharpness", *["gain"] * rig.forced]
    for name, value in rig.fixed.items():
        if name not in weights:
            raise unknown_name("weight to fix", name, weights)
        if not np.isfinite(value):
            raise LinkfitError(f"{name} must be fixed at a finite value, not {value}.")
    if hold not in (None, *HOLDS):
        raise unknown_name("hold", str(hold), HOLDS)
    required = {"sigmoid" if name == "sharpness" else name for name in [*(terms or ()), *rig.fixed]}
    required -= {"gain"}
    if clash := required & set(without):
        raise LinkfitError(f"{', '.join(sorted(clash))} cannot be both kept and left out.")
    # A swing of a few degrees has no sine to see, and one of many turns must be in degrees.
    radian = 1.0 if rig.motion[0] < 2 * np.pi else np.pi / 180
    unseen = set() if 0.05 < rig.motion[0] * radian < 2 * np.pi else {"sine"}
    allowed = required | (set(possible) - set(without) - unseen if terms is None else set())
    second = required & {*FRICTION, "sine"} or rig.measured == "acceleration"
    orders = tuple(k for k in ((2,) if second else (2, 1)) if order in (None, k))
    if not orders:
        raise LinkfitError(
            "The order must be 1 or 2, and 2 for friction, a sine or an output of acceleration."
        )
    holds = (hold,) if hold else HOLDS if rig.forced else HOLDS[:1]
    return Choices(frozenset(allowed), frozenset(required), orders, holds, radian)


def _failure(rig: Rig, candidate: Candidate, held_out_error: float) -> str | None:
    share = held_out_error / rig.spread
    if not np.isfinite(share):
        return "No model was found whose free run stays finite."
    residuals = rig.residuals(candidate, rig.usable)
    unexplained = [max(np.mean(r**2) - engine.autoregression(r)[1], 0.0) for r in residuals]
    pattern = np.sqrt(np.average(unexplained, weights=[len(r) for r in residuals])) / rig.spread
    overall = engine.rms(np.concatenate(residuals)) / rig.spread
    if max(share, overall) < 0.85 and pattern < 0.3:
        return None
    return (
        f"The model misses {max(share, overall):.0%} of the output's RMS. The record may have "
        "several modes, an input that was not measured, or another kind of output than "
        f"{rig.measured}; or it may be chaotic, or mostly noise."
    )
