"""The peaks of a decay that are only multiples, sums or differences of its strongest modes."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from linkfit.identify.misfit import analytic
from linkfit.identify.normal_modes import starts
from linkfit.identify.normal_modes.network import Mode, NormalModes

DISTORTED = 3  # More harmonics than this show a strong distortion.
_IN_TUNE = 0.012  # Of its frequency.
_FADES = 0.65  # A harmonic fades nearly as fast as the product that makes it.
_HIGHEST = 7
_OFF_STEP, _OFF_DRIFT = 0.01, 0.3  # Of its squares, if the stronger mode is linear, and if not.


class _Test(NamedTuple):
    """A harmonic has less than a `share` of the size of each of so many `parents`, and lies within
    so many of its own `half_widths` of a mix of up to this `order`. More mixes would meet some
    modes by chance.
    """

    parents: int
    order: int
    share: float
    half_widths: float


_STEADY, _DRIFTING = _Test(2, 3, 0.2, 0.15), _Test(2, 3, 0.2, 2.0)
_STRONG = _Test(3, 5, 0.5, 0.3)


def sizes_of(network: NormalModes, poles: np.ndarray) -> np.ndarray:
    """(poles,): how large each starts, over all records and outputs."""
    each = [starts.amplitudes(one, one.outputs, poles) * network.weights for one in network.records]
    return np.linalg.norm(np.hstack(each), axis=1)


def harmonics_among(network: NormalModes, poles: np.ndarray, bent: bool) -> np.ndarray:
    """A mask of the `poles`. Unless a peak is `bent`, no frequency drifts, and mixes are exact."""
    sizes = sizes_of(network, poles)
    found = _mixes(poles, sizes, _DRIFTING if bent else _STEADY)
    return found | _mixes(poles, sizes, _STRONG) if found.sum() > DISTORTED else found


def locked_modes(network: NormalModes) -> list[Mode]:
    """The weak modes of a decay that keep in step with a multiple of a stronger one's phase."""

    def follows(mode: Mode, parent: Mode) -> bool:
        order = round(mode.hertz / parent.hertz)
        is_weak = network.energy(mode) < _STEADY.share**2 * network.energy(parent)
        if mode.rig.forced or not (is_weak and 2 <= order <= _HIGHEST):
            return False
        run, columns = np.concatenate(mode.runs), _overtone(parent, order)
        missed = np.concatenate(network.residuals) @ network.lens(mode)
        both = np.c_[run, run + missed]
        of_mode, of_record = np.sum((both - columns @ np.linalg.lstsq(columns, both)[0]) ** 2, 0)
        in_step = of_mode < (_OFF_STEP if parent.is_linear else _OFF_DRIFT) * (run @ run)
        # A linear mode follows only part of an overtone that drifts, which explains more than it.
        return bool(in_step or (not parent.is_linear and of_record < missed @ missed))

    return [mode for mode in network.modes if any(follows(mode, one) for one in network.modes)]


def less_overtones(network: NormalModes) -> list[np.ndarray]:
    """Its residuals, without what keeps in step with a multiple of its first mode's phase."""
    columns = np.hstack([_overtone(network.modes[0], order) for order in range(2, _HIGHEST + 1)])
    left = np.concatenate(network.residuals)
    left = left - columns @ np.linalg.lstsq(columns, left)[0]
    return np.split(left, np.cumsum([len(one) for one in network.residuals[:-1]], dtype=int))


def _overtone(parent: Mode, order: int) -> np.ndarray:
    """(rows of all records, any): columns that make it. A kink's fades no faster than the swing."""
    wave = np.concatenate([*map(analytic, parent.runs)])[:, None]
    sizes = (np.abs(wave) / np.abs(wave).max()) ** np.unique([1, 2, order])
    return (sizes * np.exp(1j * order * np.angle(wave))).view(float)


def is_named(hertz: float, harmonics: Sequence[float]) -> bool:
    """Whether a peak lies at one of these `harmonics`. One that drifts may have made two poles."""
    return any(abs(hertz / other - 1) < _IN_TUNE for other in harmonics)


def _mixes(poles: np.ndarray, sizes: np.ndarray, test: _Test) -> np.ndarray:
    found = np.zeros(len(poles), bool)
    for k in np.argsort(-sizes):
        able = np.flatnonzero((sizes[k] < test.share * sizes) & ~found)
        strong = poles[able[np.argsort(-sizes[able])[: test.parents]]]
        mixed = [order * pole for pole in strong for order in range(2, _HIGHEST + 1)]
        for count in range(2, test.order + 1):
            mixed += map(sum, combinations_with_replacement([*strong, *strong.conj()], count))
        made = np.array(mixed, complex)
        slack = min(_IN_TUNE * poles[k].imag, -poles[k].real * test.half_widths)
        in_tune = np.abs(np.abs(made.imag) - poles[k].imag) < slack
        found[k] = np.any(
            in_tune & (poles[k].real < _FADES * made.real.clip(2 * strong.real.min(initial=0)))
        )
    return found
