"""Frequency responses and time records, brought to the one form that is fitted."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import fft, interpolate, ndimage

from linkfit.errors import LinkfitError, LinkfitWarning
from linkfit.identify.signals import Signals
from linkfit.vibration.modes import FrequencyResponse

MIN_LINES = 24
MIN_ROWS = 64
Band = tuple[float, float]
_USABLE = 1 / 2.56  # Of the sampling rate. Above it, analysers' filters let aliases through.
_RINGING = 32  # Samples kept on each side of a pulse, where such a filter rings.


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`output` = H × `force` + a transient + noise, each (lines,) at `frequencies` in Hz.

    A frequency response has a force of one and no `interval` between samples. A record has the
    transforms (lines, k) of the ways in which its sensor may `drift`. One that starts at rest has
    a `pulse`: each force sample's impulse, and the time from it to the record's end.
    """

    name: str
    frequencies: np.ndarray
    output: np.ndarray
    force: np.ndarray
    interval: float = 0.0
    drift: np.ndarray | None = None
    pulse: tuple[np.ndarray, np.ndarray] | None = None


def _within(name: str, frequencies: np.ndarray, band: Band) -> np.ndarray:
    inside = (frequencies > 0) & (frequencies >= band[0]) & (frequencies <= band[1])
    if inside.sum() < MIN_LINES:
        raise LinkfitError(
            f"{name} is too short: it has {inside.sum()} frequency lines in the band, and a fit "
            f"needs {MIN_LINES}. Measure more lines, or widen the band."
        )
    return inside


def response_spectrum(response: FrequencyResponse, band: Band) -> Spectrum:
    known = np.isfinite(response.values) & np.isfinite(response.frequencies)
    order = np.argsort(response.frequencies[known])
    frequencies, values = response.frequencies[known][order], response.values[known][order]
    if (twice := np.diff(frequencies) == 0).any():
        raise LinkfitError(
            f"{response.name} has two values at {frequencies[twice.argmax()]:g} Hz. "
            "Give each measurement its own columns or file."
        )
    inside = _within(response.name, frequencies, band)
    frequencies, values = frequencies[inside], values[inside]
    if (values == values[0]).all():
        raise LinkfitError(f"{response.name} is constant. Check the sensor, or leave it out.")
    if not values.imag.any():
        raise LinkfitError(f"{response.name} has no phase. A fit needs complex values.")
    return Spectrum(response.name, frequencies, values, np.ones(len(values)))


def impacts(force: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """A hammer's force less its offset and drift, and a mask of the hits; None for other forces."""
    if len(force) < MIN_ROWS:
        return None
    index, span = np.arange(len(force)), len(force) // 16 * 2 + 1
    level = force - ndimage.median_filter(force, span, mode="mirror")
    for _ in range(2):
        # A running median meets a drifting force exactly, so it says nothing of the noise.
        noise = max(np.median(np.abs(level)), np.median(np.abs(np.diff(force))))
        loud = np.abs(level) > max(10 * noise, 1e-4 * np.abs(level).max())
        quiet = ~ndimage.maximum_filter1d(loud, 2 * min(_RINGING, len(force) // 32) + 1)
        if quiet.mean() < 0.5:
            return None
        knots = np.quantile(index[quiet], np.linspace(0, 1, min(8, len(force) // 64) + 1))
        knots = np.r_[0, 0, 0, knots[1:-1], [len(force)] * 3]
        level = force - interpolate.make_lsq_spline(index[quiet], force[quiet], knots, 2)(index)
    # Over a long record the sensor's noise adds up to more than a hit, so compare peaks.
    stands_out = np.abs(level).max() > 20 * np.sqrt(np.mean(level[quiet] ** 2))
    return (level, ~quiet) if stands_out and not quiet.all() else None


def _even_interval(record: Signals) -> float:
    rows = len(record.time)
    interval = (record.time[-1] - record.time[0]) / (rows - 1)
    # Time stamps that were rounded stay near the even grid; a gap does not.
    off = np.abs(record.time - record.time[0] - interval * np.arange(rows))
    if off.max() > 0.45 * interval:
        raise LinkfitError(
            f"{record.name} is not evenly sampled near row {off.argmax() + 1}. Modes need even "
            "samples: split the record at its gaps, or give --rate if only the stamps are wrong."
        )
    return float(interval)


def check_record(record: Signals) -> np.ndarray:
    """Refuse a record that cannot show modes. Returns its force."""
    if record.input is None:
        raise LinkfitError(f"{record.name} has no force. Name its column with --input.")
    rows = len(record.time)
    if rows < MIN_ROWS:
        raise LinkfitError(f"{record.name} is too short: {rows} rows, and a fit needs {MIN_ROWS}.")
    if (missing := np.isnan(record.output)).any():
        raise LinkfitError(
            f"{record.name}: the response is missing in row {missing.argmax() + 1}. "
            "Fill it in, or split the record there."
        )
    for role, values in (("force", record.input), ("response", record.output)):
        if not np.ptp(values):
            raise LinkfitError(f"{record.name}: the {role} is constant. Check the column.")
    _even_interval(record)
    return record.input


def record_spectrum(record: Signals, band: Band) -> Spectrum:
    """The whole record's transform, with no window: the fit models the leakage instead."""
    force, interval = check_record(record), _even_interval(record)
    rows, pulse = len(force), None
    if hits := impacts(force):
        force = hits[0] * hits[1]
        # Soon after the start, a hit cannot be told from a start state. So take it to be rest.
        if np.abs(force).argmax() < rows / 10:
            pulse = force[hits[1]] * interval, (rows - np.flatnonzero(hits[1])) * interval
    frequencies = fft.rfftfreq(rows, interval)
    top = _USABLE / interval if band[1] == np.inf else min(band[1], 0.5 / interval)
    inside = _within(record.name, frequencies, (band[0], top))
    output, drive = fft.rfft(record.output), fft.rfft(force)[inside]
    if band[1] == np.inf and (above := _share_above(output, frequencies > top)) > 0.1:
        warnings.warn(
            f"{record.name}: {above:.0%} of the response (RMS) lies above {top:.4g} Hz, where it "
            f"may be aliased, and is not fitted. If it is not, give --band 0,{0.5 / interval:.4g}.",
            LinkfitWarning,
            stacklevel=2,
        )
    slow = np.polynomial.legendre.legvander(np.linspace(-1, 1, rows), min(1 + rows // 256, 6))
    drift = fft.rfft(slow[:, 1:], axis=0)[inside]
    return Spectrum(record.name, frequencies[inside], output[inside], drive, interval, drift, pulse)


def _share_above(output: np.ndarray, above: np.ndarray) -> float:
    """The RMS share of a transform on the lines `above`, beyond what flat noise puts there."""
    power = np.abs(output[1:]) ** 2
    excess = power[above[1:]].sum() - 3 * np.median(power) * above.sum()
    return float(np.sqrt(max(excess, 0.0) / power.sum()))


def averaged(spectrum: Spectrum, output: np.ndarray) -> np.ndarray:
    """`output` over the force: the H1 estimate, over five lines where the force is ragged."""
    power = np.abs(spectrum.force) ** 2
    cross = output * spectrum.force.conj()
    if np.median(np.abs(np.diff(power))) > 0.2 * np.median(power):
        cross, power = (np.convolve(values, np.ones(5), "same") for values in (cross, power))
    return cross / np.where(power > 0, power, np.nan)


def estimate_response(record: Signals) -> FrequencyResponse:
    """A record's frequency response, with no model. A hammer's offset and drift are removed."""
    spectrum = record_spectrum(record, (0.0, np.inf))
    return FrequencyResponse(spectrum.frequencies, averaged(spectrum, spectrum.output), record.name)
