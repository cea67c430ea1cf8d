"""How far each mode stands out: against the strongest, and against what lies on each side of it."""

import numpy as np
from scipy import ndimage

from linkfit.identify.modes.lines import Lines
from linkfit.identify.modes.poles import PoleFit

#: A peak is a mode, however small, if it is so many times the response this many half-widths away.
_STANDS_OUT, _BESIDE = 2.5, 5.0
_CLEAR_OF_DRIFT = 16  # Cycles. Below this, what is left of a drift can still make a peak,
_RINGS = 0.05  # but none with less damping than this.
_MOST_CANCELLED = 3.0  # Times the measured response. A higher peak is mostly undone by another.
_SHARPEST_FILTER = 0.005  # A damping ratio.
_SIDES = (1.08, 1.3)  # Times a frequency, and over it: the stretches on each side.
#: Ratios of the two sides. A filter's edge makes the first of the response, and the second of
#: noise.
_CLIFF, _NOISE_CLIFF = 30.0, 6.0


def heights(fit: PoleFit) -> np.ndarray:
    """(outputs, poles): the size of each pole's own peak, as mobility, as the lines can show it."""
    return np.abs(fit.linear.residues * fit.poles.values) / _widths(fit)


def _widths(fit: PoleFit) -> np.ndarray:
    return np.hypot(fit.poles.decay, 0.8 * fit.lines.line_width(fit.poles.values))


def _sizes(lines: Lines) -> np.ndarray:
    """(spectra, lines): of the measured mobility."""
    return np.abs(lines.output) / np.where(lines.used, np.abs(lines.force) + 1e-300, np.inf)


def cancelled(fit: PoleFit) -> np.ndarray:
    """(poles,): how many times as high as the measured response each pole's own peak is."""
    lines, own = fit.lines, heights(fit)[fit.lines.owner]
    sizes = ndimage.maximum_filter1d(np.linalg.norm(_sizes(lines), axis=0), 3)
    return np.linalg.norm(own, axis=0) / (np.interp(fit.poles.hertz, lines.centres, sizes) + 1e-300)


def faint_ones(fit: PoleFit, listed: np.ndarray, faint: float) -> np.ndarray:
    """A mask of the `listed` poles that are below a share `faint` of the strongest, and do not
    stand out from the response around them.
    """
    if not listed.any():
        return listed
    lines, poles, own = fit.lines, fit.poles, heights(fit)
    scale = own[:, listed].max(axis=1, keepdims=True) + 1e-300
    height = np.linalg.norm(own / scale, axis=0)
    sizes = np.linalg.norm(_sizes(lines) / scale[lines.owner], axis=0)
    sizes /= np.sqrt(len(lines.owner) / lines.outputs)
    apart = np.abs(2 * np.pi * lines.centres - poles.values.imag[:, None]) / _widths(fit)[:, None]
    beside = np.argsort(np.abs(np.log(apart / _BESIDE + 1e-9)), axis=1)[:, :8]
    around = np.median(sizes[beside], axis=1)
    # What is left of a drift stands out too, and double integration would make it the strongest.
    slow = np.abs(poles.values) < _CLEAR_OF_DRIFT * lines.line_width(poles.values)
    # Which mode is the strongest depends on whether displacement or acceleration is measured.
    views = height * poles.hertz ** np.arange(-1.0, 2)[:, None]
    shown = views / (cancelled(fit) / _MOST_CANCELLED).clip(1)
    shares = views / shown[:, listed].max(axis=1, keepdims=True)
    share = np.where(slow, shares[lines.order], shares.max(axis=0))
    stands_out = (height > _STANDS_OUT * around) & (~slow | (poles.damping < _RINGS))
    return listed & (share < faint) & ~stands_out


def at_band_edge(fit: PoleFit, faint: np.ndarray) -> np.ndarray:
    """A mask of the poles at which a filter ends the response, or for `faint` ones the noise."""
    lines, found = fit.lines, np.zeros(len(faint), bool)
    scale = _sizes(lines).mean(axis=1, keepdims=True) + 1e-300
    sizes, noise = _sizes(lines) / scale, lines.noise / lines.excess.clip(1)
    sizes, noise = (np.linalg.norm(x, axis=0) + 1e-300 for x in (sizes, noise / noise.max()))
    own = np.linalg.norm(heights(fit)[lines.owner] / scale, axis=0)
    for k in np.flatnonzero(fit.poles.listed & (fit.poles.damping > _SHARPEST_FILTER)):
        ratio = lines.centres / fit.poles.hertz[k]
        sides = [(_SIDES[0] < x) & (x < _SIDES[1]) for x in (ratio, 1 / ratio)]
        if min(map(np.count_nonzero, sides)) >= 3:
            (low, high), (quiet, loud) = (
                sorted(np.median(x[side]) for side in sides) for x in (sizes, noise)
            )
            is_cliff = high > _CLIFF * low and own[k] < _STANDS_OUT * high
            found[k] = is_cliff or (faint[k] and loud > _NOISE_CLIFF * quiet)
    return found
