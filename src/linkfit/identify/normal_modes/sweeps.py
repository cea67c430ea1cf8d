"""One swing whose frequency or damping drifts, which a search for poles takes for several modes.

Its loud start gives a broad pole and its quiet end a narrow one. True modes so close would beat.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from linkfit.identify.engine import noise_of
from linkfit.identify.normal_modes import starts
from linkfit.identify.normal_modes.network import NormalModes, Record

_NEXT = 1.25  # The most that a pole's frequency is over that of the one before.
_MANY, _FAR = 4, 1.5  # Poles, and that ratio among so many, as a pendulum's wide swing gives.
_UNEQUAL, _UNEQUAL_PAIR = 1.8, 3.0  # The widest pole over the narrowest.
_OVERLAP = 2.0  # Sums of half-widths.
_ONE_SHAPE = 0.25  # The second singular value of the shapes, over the first.
#: A beat regains more than this share of its size, so many noises, and this share of its largest.
_REGAINS, _NOISES, _RIPPLE = 0.1, 4.0, 0.005


def sweeps_among(
    network: NormalModes, poles: np.ndarray, doubtful: bool = False
) -> Iterator[np.ndarray]:
    """For each such swing, the indices of its `poles`. `doubtful` ones need only overlap."""

    def is_one(group: np.ndarray) -> bool:
        widths = -poles[group].real
        least = (_UNEQUAL if len(group) > 2 else _UNEQUAL_PAIR) * abs(widths.min())
        each = (_is_one_swing(one, network.weights, poles, group) for one in network.records)
        overlap = doubtful and 0 < np.ptp(poles[group].imag) < _OVERLAP * widths.sum()
        return (overlap or widths.max() > least) and all(each)

    def split(order: np.ndarray, ratio: float) -> list[np.ndarray]:
        turning = poles.imag[order]
        return np.split(order, np.flatnonzero(turning[1:] > ratio * turning[:-1]) + 1)

    for wide in split(np.argsort(poles.imag), _FAR):
        is_whole = len(wide) >= _MANY and is_one(wide)
        yield from [wide] if is_whole else filter(is_one, split(wide, _NEXT))


def merged(network: NormalModes, poles: np.ndarray) -> np.ndarray:
    """With only the broadest pole of each such swing, which is the nearest to its start."""
    kept = np.ones(len(poles), bool)
    for group in sweeps_among(network, poles):
        kept[group] = group == group[poles[group].real.argmin()]
    return poles[kept]


def _is_one_swing(
    record: Record, weights: np.ndarray, poles: np.ndarray, group: np.ndarray
) -> bool:
    outputs = record.outputs * weights
    sizes = starts.amplitudes(record, outputs, poles)
    own = sizes[group] / np.linalg.norm(sizes[group], axis=1, keepdims=True).clip(1e-300)
    if (shape := main_shape(np.r_[own.real, own.imag])) is None:
        return False
    since, others = record.time - record.time[0], np.delete(np.arange(len(poles)), group)
    swing = (outputs - (np.exp(since[:, None] * poles[others]) @ sizes[others]).real) @ shape
    return never_beats(record.cleaned(swing), 2 * np.pi / poles[group].imag.min() / since[1])


def main_shape(rows: np.ndarray) -> np.ndarray | None:
    """The unit vector of which all `rows` are nearly multiples, if they are."""
    _, values, shapes = np.linalg.svd(rows, full_matrices=False)
    return None if values[1:].max(initial=0.0) > _ONE_SHAPE * values[0] else shapes[0]


def never_beats(swing: np.ndarray, period: float) -> bool:
    """With the longest `period` that it has, in rows."""
    cycle = int(period) + 1
    # The mean square over a cycle, since crests that fall between rows would ripple.
    size = np.sqrt(ndimage.convolve1d(swing**2, np.hanning(2 * cycle + 1) / cycle))[cycle:-cycle]
    allowed = _NOISES * noise_of(swing) / np.sqrt(cycle) + _RIPPLE * size.max(initial=0.0)
    return bool((size < (1 + _REGAINS) * np.minimum.accumulate(size) + allowed).all())
