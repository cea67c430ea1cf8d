"""A sensor that gives way under a large swing, with no flat limit: it reads a bent function of it.

That flattens the first cycles, which would pass for less damping, and mixes the modes' tones, which
would pass for more modes. A structure that is itself not linear changes its frequency or damping
with the swing, and no such function mimics that.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import fft, optimize, signal

from linkfit.errors import warn
from linkfit.identify.engine import noise_of
from linkfit.identify.signals import Signals
from linkfit.parameter import Parameter

_DEGREE = 11  # It follows a tanh that is driven to three times its limit.
_MOST_ROWS, _MOST_POLES, _STEPS = 3000, 8, 25
#: Of the mean square that linear modes leave: what a cubic bend may leave, and what the whole bend
#: may leave above the noise.
_PROMISING, _EXPLAINED = 0.8, 0.1
_HINT = 0.05  # Of that mean square: what the swing's cube explains at first sight.
_PEAKS, _APART, _PADDING = 5, 10, 8  # Peaks, the least lines between them, and points to a line.
_WIDER = 2.5  # Error bars with a bend that is unknown, over those with none.
_LEAST_LOSS = 0.02  # Of the largest swing.


def unbent(decay: Signals, poles: np.ndarray) -> Signals | None:
    """The `decay` as a linear sensor would have read it, with a note; or None if its own did.

    The `poles` are near those of its modes, strongest first.
    """
    time, known = decay.time - decay.time[0], np.flatnonzero(np.isfinite(decay.output))
    # The loud rows come first, and say the most.
    rows = known[np.unique((np.linspace(0, 1, _MOST_ROWS) ** 2 * (len(known) - 1)).astype(int))]
    read, poles = decay.output[rows], poles[:_MOST_POLES]
    count = len(poles)

    def waves(x: np.ndarray, at: np.ndarray) -> np.ndarray:
        return np.exp(at[:, None] * (-np.abs(x[:count]) + 1j * x[count : 2 * count])).view(float)

    def bend_of(swing: np.ndarray, degree: int) -> Chebyshev:
        return Chebyshev.fit(swing, read, degree, full=True)[0]  # In full, it gives no warning.

    def missed(x: np.ndarray, degree: int) -> np.ndarray:
        swing = waves(x, time[rows]) @ x[2 * count :]
        return bend_of(swing, degree)(swing) - read

    def fitted(x: np.ndarray, degree: int) -> tuple[np.ndarray, float]:
        found = optimize.least_squares(missed, x, x_scale="jac", max_nfev=_STEPS, args=(degree,))
        return found.x, float(np.mean(found.fun**2))

    x = np.r_[-poles.real, poles.imag]
    sines = waves(x, time[rows])
    sizes = np.linalg.lstsq(sines, read - read.mean())[0]
    if not _shows_a_cube(read, sines, sines @ sizes, time[rows]):
        return None
    x, linear = fitted(np.r_[x, sizes], 1)
    x, cubic = fitted(x, 3)
    if not cubic < _PROMISING * linear:
        return None
    x, left = fitted(x, _DEGREE)
    swing = waves(x, time) @ x[2 * count :]
    bend = bend_of(swing[rows], _DEGREE)
    swing = swing.clip(*bend.domain)
    noise = noise_of((decay.output - bend(swing))[known]) ** 2
    straight = bend.deriv()(0.0) * swing
    lost, ends = bend(0.0) + straight - bend(swing), [swing.argmin(), swing.argmax()]
    share = np.max(lost[ends] / straight[ends])  # A sensor may give way on one side only.
    if not (left - noise < _EXPLAINED * (linear - noise) and _LEAST_LOSS < share < 1):
        return None
    warn(
        f"{decay.name}: the sensor seems overloaded, since it reads the largest swing {share:.0%} "
        "too small. That is made good, but a wider range is surer."
    )
    return replace(decay, output=decay.output + lost)


def widened(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    """Those of a fit to records that were `unbent`."""
    return tuple(replace(one, error=_WIDER * one.error) for one in parameters)


def highest_peaks(decay: Signals, rate: float) -> np.ndarray:
    """Poles with this decay `rate` (1/s) at the spectrum's highest peaks, even above the band."""
    sizes = np.abs(fft.rfft(decay.output - decay.output.mean(), _PADDING * len(decay.time)))
    peaks = signal.find_peaks(sizes, distance=_APART * _PADDING)[0]
    peaks = peaks[np.argsort(-sizes[peaks])[:_PEAKS]]
    return -rate + 2j * np.pi * peaks / (_PADDING * len(decay.time) * decay.interval)


def _shows_a_cube(read: np.ndarray, sines: np.ndarray, swing: np.ndarray, time: np.ndarray) -> bool:
    """A quick test, in which the `sines` may change their poles a little."""
    linear, both = np.c_[np.ones(len(time)), sines, time[:, None] * sines], np.c_[read, swing**3]
    left, cube = (both - linear @ np.linalg.lstsq(linear, both)[0]).T
    return bool(left @ cube < -np.sqrt(_HINT) * np.linalg.norm(left) * np.linalg.norm(cube))
