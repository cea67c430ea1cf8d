"""Close modes beat. Their sum then swells and shrinks as if a hand or a shaker acted on it."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import optimize

_PENCIL = 16  # Columns.
#: Three poles can mimic a hand, unless two are so many sums of half-widths apart, and the phase
#: wobbles by so many radians.
_RESOLVED, _WOBBLE = 1.3, 0.05
_NOISES, _LEAK = 4.5, 0.002  # What is as good as nothing: of the noise, and of the largest size.
_BRIEFER = 4.0  # Times the decay rate of the whole. Modes that die faster can mimic an early turn.
_MOST_FITTED, _STEPS = 500, 20


def as_beats(phasors: np.ndarray) -> Iterator[np.ndarray]:
    """What two close modes make of them, and then any three distinct ones."""
    along, (two, three) = np.arange(len(phasors)), _poles(phasors)
    yield _fitted(phasors, along, two)
    phase = np.unwrap(np.angle(phasors / _turn(phasors) ** along))
    shares = np.abs(phasors) / np.linalg.norm(phasors)
    wobble = shares * (phase - np.polyval(np.polyfit(along, phase, 1, w=shares), along))
    widths = np.abs(three.real[1:]) + np.abs(three.real[:-1])
    if np.linalg.norm(wobble) > _WOBBLE and (np.diff(three.imag) > _RESOLVED * widths).any():
        yield _fitted(phasors, along, three)


def are_only_beats(phasors: np.ndarray, noise: float) -> bool:
    """Whether three lasting modes leave nothing of them but their `noise`, which no mimic does."""
    along = np.arange(0, len(phasors), 1 + len(phasors) // _MOST_FITTED)
    some = phasors[along] / np.abs(phasors).max()

    def missed(poles: np.ndarray) -> np.ndarray:
        return (_fitted(some, along, poles.view(complex)) - some).view(float)

    rate = 1 / (2 * np.average(along + 1, weights=np.abs(some) ** 2))  # As of one decay.
    bounds = np.tile([[-_BRIEFER * rate, -np.inf], [0, np.inf]], 3)
    start = _poles(phasors)[1].view(float).clip(*bounds)
    left = optimize.least_squares(missed, start, bounds=bounds, x_scale=rate, max_nfev=_STEPS).fun
    return bool(np.abs(left.view(complex)).max() < _NOISES * noise / np.abs(phasors).max() + _LEAK)


def _turn(phasors: np.ndarray) -> complex:
    """The mean one, from each to the next."""
    return np.exp(1j * np.angle(np.vdot(phasors[:-1], phasors[1:])))


def _poles(phasors: np.ndarray) -> list[np.ndarray]:
    """The best two and the best three, for each step, by the matrix pencil."""
    lag, turn, found = len(phasors) // (4 * _PENCIL) + 1, _turn(phasors), []
    hankel = sliding_window_view(phasors, lag * _PENCIL)[:, ::lag]
    bases = np.linalg.svd(hankel, full_matrices=False)[2].T
    for basis in (bases[:, :2], bases[:, :3]):
        # The mean turn is taken out, so that the roots over a lag have no whole turns to lose.
        roots = np.linalg.eigvals(np.linalg.lstsq(basis[:-1], basis[1:])[0]) / turn**lag
        found.append(np.log(roots[np.argsort(np.angle(roots))] + 1e-300) / lag + np.log(turn))
    return found


def _fitted(phasors: np.ndarray, along: np.ndarray, poles: np.ndarray) -> np.ndarray:
    waves = np.exp(along[:, None] * (poles.real.clip(max=0) + 1j * poles.imag))
    return waves @ np.linalg.lstsq(waves, phasors)[0]
