"""A sensor that gives way under a large swing, with no flat limit: it reads a bent function of it.

That flattens the first cycles, which would pass for less damping, and mixes the modes' tones, which
would pass for more modes. A structure that is itself not linear changes its frequency or damping
with the swing, and no such function mimics that.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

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
_PROMISING, _EXPLAINED = 0.8, 0.2
_ROUGH = 1.2  # A mean square that is so many times another is more than chance.
_FAR_ROUGH, _CLOSE = 3.0, 1.25  # Times the noise's mean square, and a ratio of frequencies.
_FAR, _SLOWER = 1.5, 1.04  # Ratios of frequencies: the most within one swing, and a clear drift.
_CYCLES, _POINTS, _FAINT = 200, 200, 0.1  # To judge that by: cycles, points in each, a least size.
_HINT = 0.05  # Of that mean square: what the swing's cube explains at first sight.
_PEAKS, _APART, _PADDING = 5, 10, 8  # Peaks, the least lines between them, and points to a line.
_BESIDE, _IN_TUNE = 0.1, 0.003  # Of the highest peak's frequency: its own ripple, and an overtone.
_WIDER = 2.5  # Error bars with a bend that is unknown, over those with none.
_LEAST_LOSS = 0.02  # Of the largest swing.
_SMALL, _GROWS = 0.25, 2.0  # Of the largest swing, which loses so many times this one's share.


@dataclass(frozen=True, eq=False)
class _Bent:
    """Damped sines, as a sensor with a polynomial bend of this `degree` `read` them at each `time`.

    `modes` (modes, 4) has each one's decay rate, its frequency, and its two sizes. Any `friction`
    (2,) is the dry friction and the drag of the first one, each over its viscous loss.
    """

    time: np.ndarray
    read: np.ndarray
    modes: np.ndarray
    friction: np.ndarray
    degree: int

    def swing(self, time: np.ndarray) -> np.ndarray:
        poles = -np.abs(self.modes[:, 0]) + 1j * self.modes[:, 1]
        sines = _sines(time, poles)
        if len(self.friction):
            (dry, drag), fall = self.friction, np.exp(poles[0].real * time[:, None])
            sines[:, :2] *= (1 - dry / (fall + 1e-9) * (1 - fall)) / (1 + drag * (1 - fall))
        return sines @ self.modes[:, 2:].ravel()

    @cached_property
    def bend(self) -> Chebyshev:
        # In full, it gives no warning.
        return Chebyshev.fit(self._swing, self.read, self.degree, full=True)[0]

    @property
    def missed(self) -> np.ndarray:
        return self.bend(self._swing) - self.read

    @property
    def left(self) -> float:
        return float(np.mean(self.missed**2))

    @cached_property
    def _swing(self) -> np.ndarray:
        return self.swing(self.time)

    def lost(self, swing: np.ndarray) -> np.ndarray:
        return self.bend(0.0) + self.bend.deriv()(0.0) * swing - self.bend(swing)

    def made_good(self, decay: Signals) -> np.ndarray:
        return decay.output + self.lost(self.within(decay))

    def within(self, decay: Signals) -> np.ndarray:
        """Its swing at all of a `decay`'s times, as far as the bend is known."""
        return self.swing(decay.time - decay.time[0]).clip(*self.bend.domain)

    def share(self, size: float) -> float:
        """That is lost of this `size` of the largest swing, on the side that gives way more."""
        ends = size * self.bend.domain
        return float(np.max(self.lost(ends) / (self.bend.deriv()(0.0) * ends)))

    def quickens(self) -> bool:
        """Whether its strongest modes make one swing that never beats, and speeds up as it dies."""
        turning = np.abs(self.modes[:, 1])
        main = turning[np.hypot(*self.modes[:, 2:].T).argmax()]
        near = self.modes.copy()
        near[(turning > _FAR * main) | (main > _FAR * turning), 2:] = 0
        points = min(_CYCLES, main * self.time[-1] / (2 * np.pi)) * _POINTS
        swing = replace(self, modes=near).swing(np.arange(points) * 2 * np.pi / (main * _POINTS))
        crossings = np.flatnonzero(np.diff(swing > 0))
        crests = np.maximum.reduceat(np.abs(swing), crossings)[:-1]
        loud = np.count_nonzero(crests > _FAINT * crests.max(initial=0.0))
        if loud < 4 or (np.diff(crests[:loud]) > 0).any():
            return False
        return bool(crossings[2] - crossings[0] > _SLOWER * (crossings[loud] - crossings[loud - 2]))

    def fitted(self, degree: int) -> "_Bent":
        def placed(x: np.ndarray) -> _Bent:
            modes, friction = np.split(x, [self.modes.size])
            return _Bent(self.time, self.read, modes.reshape(-1, 4), friction, degree)

        start = np.r_[self.modes.ravel(), self.friction]
        found = optimize.least_squares(
            lambda x: placed(x).missed, start, x_scale="jac", max_nfev=_STEPS
        )
        return placed(found.x)


def _sines(time: np.ndarray, poles: np.ndarray) -> np.ndarray:
    return np.exp(time[:, None] * poles).view(float)


def unbent(decay: Signals, poles: np.ndarray) -> Signals | None:
    """The `decay` as a linear sensor would have read it, with a note; or None if its own did.

    The `poles` are near those of its modes, strongest first.
    """
    if not (found := _overload_of(decay, poles)):
        return None
    warn(
        f"{decay.name}: the sensor seems overloaded, since it reads the largest swing "
        f"{found.share(1.0):.0%} too small. That is made good, but a wider range is surer."
    )
    return replace(decay, output=found.made_good(decay))


def less_any_bend(swing: np.ndarray) -> np.ndarray:
    """As `unbent`, for even rows whose modes are not known yet, and with no note."""
    decay = Signals(np.arange(len(swing)), swing)
    found = _overload_of(decay, highest_peaks(decay), quick=False)
    return found.made_good(decay) if found else swing


def _overload_of(decay: Signals, poles: np.ndarray, quick: bool = True) -> _Bent | None:
    if not len(poles):
        return None
    time, known = decay.time - decay.time[0], np.flatnonzero(np.isfinite(decay.output))
    # The loud rows come first, and say the most.
    rows = known[np.unique((np.linspace(0, 1, _MOST_ROWS) ** 2 * (len(known) - 1)).astype(int))]
    read, poles = decay.output[rows], poles[:_MOST_POLES]
    poles = -np.abs(poles.real) + 1j * poles.imag
    sines = _sines(time[rows], poles)
    sizes = np.linalg.lstsq(sines, read - read.mean())[0]
    if quick and not _shows_a_cube(read, sines, sines @ sizes, time[rows]):
        return None
    modes = np.c_[-poles.real, poles.imag, sizes.reshape(-1, 2)]
    whole, noise = _bend_in(decay, _Bent(time[rows], read, modes, np.zeros(0), 1))
    if not whole or whole.left > _ROUGH * noise:  # The bend would take up what friction does.
        rubbed = _bend_in(decay, _Bent(time[rows], read, modes, np.zeros(2), 1))[0]
        whole = rubbed if rubbed and (not whole or _ROUGH * rubbed.left < whole.left) else whole
    if not whole:
        return None
    # A crack bends a small swing as much as a large one.
    return whole if max(_LEAST_LOSS, _GROWS * whole.share(_SMALL)) < whole.share(1.0) < 1 else None


def _bend_in(decay: Signals, start: _Bent) -> tuple[_Bent | None, float]:
    """One that explains most of what a linear sensor leaves, if any; and the noise's square."""
    linear = start.fitted(1)
    if not (cubic := linear.fitted(3)).left < _PROMISING * linear.left:
        return None, 0.0
    whole = cubic.fitted(_DEGREE)
    left = decay.output - whole.bend(whole.within(decay))
    noise = noise_of(left[np.isfinite(left)]) ** 2
    turning = np.sort(np.abs(whole.modes[:, 1]))
    are_close = (turning[1:] < _CLOSE * turning[:-1]).any()
    if are_close and (whole.left > _FAR_ROUGH * noise or whole.quickens()):
        return None, noise  # Close poles can follow a pendulum, whose crests are flat too.
    # The poles may have found their way only now, which is no merit of the bend.
    straight = min(linear.left, whole.fitted(1).left)
    return (whole if whole.left - noise < _EXPLAINED * (straight - noise) else None), noise


def widened(parameters: Iterable[Parameter]) -> tuple[Parameter, ...]:
    """Those of a fit to records that were `unbent`."""
    return tuple(replace(one, error=_WIDER * one.error) for one in parameters)


def mean_rate(decay: Signals) -> float:
    """In 1/s: that at which it dies away, from its first third to its second."""
    first, second, _ = map(np.std, np.array_split(decay.output[np.isfinite(decay.output)], 3))
    return float(3 * np.log((first + 1e-150) / (second + 1e-150)) / np.ptp(decay.time))


def highest_peaks(decay: Signals) -> np.ndarray:
    """Poles at the spectrum's highest peaks, even above the band, but at no overtone."""
    sizes = np.abs(fft.rfft(decay.output - decay.output.mean(), _PADDING * len(decay.time)))
    peaks = signal.find_peaks(sizes, distance=max(_APART * _PADDING, _BESIDE * sizes.argmax()))[0]
    peaks = peaks[np.argsort(-sizes[peaks])]
    orders = peaks / peaks[:1]
    peaks = peaks[(orders < 1.5) | (np.abs(orders - orders.round()) > _IN_TUNE * orders)][:_PEAKS]
    return -mean_rate(decay) + 2j * np.pi * peaks / (_PADDING * len(decay.time) * decay.interval)


def _shows_a_cube(read: np.ndarray, sines: np.ndarray, swing: np.ndarray, time: np.ndarray) -> bool:
    """A quick test, in which the `sines` may change their poles a little, or have friction."""
    along, both = (time / time[-1])[:, None], np.c_[read, swing**3]
    linear = np.c_[np.ones(len(time)), sines, along * sines]
    for columns in (linear, np.c_[linear, along**2 * sines[:, :2], along**3 * sines[:, :2]]):
        left, cube = (both - columns @ np.linalg.lstsq(columns, both)[0]).T
        if left @ cube < -np.sqrt(_HINT) * np.linalg.norm(left) * np.linalg.norm(cube):
            return True
    return False
