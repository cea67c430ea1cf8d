"""In a decay, what does not fade is a steady tone, and what fades is no hum."""

from collections.abc import Sequence

import numpy as np

from linkfit.identify.engine import noise_of
from linkfit.identify.normal_modes import starts
from linkfit.identify.normal_modes.network import NormalModes, Record

_STEADY, _TONE_CYCLES = 0.01, 50  # A tone loses less than this share in so many cycles or more.
_FADED = 0.7  # A size in a record's second half, over that in its first.
_CLEAR = 50.0  # Times the noise on a size. A weaker tone could seem to fade by chance.


def steady(network: NormalModes, poles: np.ndarray) -> np.ndarray:
    """A mask of the poles that do not fade, unless none does."""
    longest = max(np.ptp(one.time) for one in network.records)
    found = (-poles.real * longest < _STEADY) & (poles.imag * longest > 2 * np.pi * _TONE_CYCLES)
    return found & ~found.all()


def hum_or_modes(
    blank: NormalModes, poles: np.ndarray, hum: Sequence[float]
) -> tuple[np.ndarray, tuple[float, ...]]:
    """The `poles` and the `hum` (Hz), once those of its tones that fade have become poles.

    A short record blurs a peak, so that a mode beside the mains is as narrow as hum.
    """
    record = max(blank.records, key=lambda one: np.ptp(one.outputs * blank.weights))
    half, outputs = len(record.time) // 2, record.outputs
    outputs = outputs / [noise_of(own) + 1e-150 for own in outputs.T]
    tones = np.array(hum)[np.diff(hum, prepend=-np.inf) > 1 / np.ptp(record.time)]

    def sizes(rows: slice) -> np.ndarray:
        part = Record.of(record.name, record.time[rows], outputs[rows], None, [], 0)
        found = starts.amplitudes(part, part.outputs, np.r_[poles, 2j * np.pi * tones])
        return np.linalg.norm(found[len(poles) :], axis=1) + 1e-150

    early, late = sizes(slice(half)), sizes(slice(half, 2 * half))
    fades = (early * np.sqrt(half / 2) > _CLEAR) & (late < _FADED * early)
    own = np.log(late / early) / (record.time[half] - record.time[0]) + 2j * np.pi * tones
    return np.r_[poles, own[fades]], tuple(tones[~fades].tolist())
