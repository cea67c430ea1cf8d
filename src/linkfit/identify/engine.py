"""The one fitting engine: least squares, error bars that allow for correlation, and held-out tests.

Residuals come as blocks. A block is (residuals (rows,), Jacobian (rows, parameters)) for one
channel of one record, in order of time, so that its correlation can be measured.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, optimize
from scipy.linalg import lapack

from linkfit.parameter import Parameter

Block = tuple[np.ndarray, np.ndarray]
Model = Callable[[np.ndarray], Iterable[Block]]

START_ROWS = 50  # A prediction takes its start state from this many measured outputs.
MOST_STRETCH = 20  # A record whose gaps, once filled, would lengthen it more than this is refused.
DIVERGED = 1e100  # Beyond this a run has left all physics, and its squares would soon overflow.
_UNSEEN = 1e-12  # Eigenvalues of the scaled normal matrix below this are rounding.
_UNSEEN_SHARE = 1e-4  # Of a gradient. Less than this along unseen directions is rounding too.


def gram(blocks: Iterable[Block]) -> np.ndarray:
    """[J r]ᵀ[J r] over all blocks: all that least squares needs, however many rows there are."""
    with np.errstate(over="ignore", invalid="ignore"):
        joined = (np.column_stack([jacobian, residuals]) for residuals, jacobian in blocks)
        return np.asarray(sum(block.T @ block for block in joined))


def column_sizes(products: np.ndarray) -> np.ndarray:
    """The lengths of A's columns, from AᵀA, to divide by: an empty column gets a one."""
    sizes = np.sqrt(np.diag(products))
    return np.where(sizes > 0, sizes, 1.0)


def condensed(products: np.ndarray) -> Block:
    """A square block with the given `gram`."""
    divisors = column_sizes(products)
    values, vectors = np.linalg.eigh(products / np.outer(divisors, divisors))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T * np.sqrt(np.diag(products))
    return root[:, -1], root[:, :-1]


def solve_positive(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a positive definite system. On small ones, SciPy's checks take longer than this."""
    _, solution, failed = lapack.dposv(matrix, right)
    return np.linalg.lstsq(matrix, right)[0] if failed else solution


@dataclass(frozen=True, eq=False)
class Minimum:
    """`cost` is the sum of squared residuals, and infinite if even the start gave none."""

    x: np.ndarray
    cost: float


def minimise(
    model: Model,
    start: ArrayLike,
    lower: ArrayLike = -np.inf,
    upper: ArrayLike = np.inf,
    evaluations: int = 50,
    tolerance: float = 1e-7,
    strides: ArrayLike = np.inf,
) -> Minimum:
    """Least squares from `start`, until a step gains less than `tolerance` of the cost.

    A trial whose residuals are not finite is simply a step too far. The first steps change no
    parameter by much more than its stride, however little it seems to do.
    """
    origin = np.clip(np.asarray(start, float), lower, upper)
    first = gram(model(origin))
    if not np.isfinite(first).all():
        return Minimum(origin, np.inf)
    if not len(origin) or first[-1, -1] == 0:
        return Minimum(origin, float(first[-1, -1]))
    # In these units a step of one moves the residuals by their own size, whatever the parameter.
    size, has_effect = np.sqrt(first[-1, -1]), np.diag(first)[:-1] > 0
    scale = np.where(has_effect, size / column_sizes(first)[:-1], np.abs(origin) + 1e-30)
    # Bounds must stay apart in those units, also for a parameter that does next to nothing.
    scale = np.minimum(np.minimum(scale, strides), 1e9 * np.subtract(upper, lower))
    factors = np.r_[scale, 1.0] / size

    @lru_cache(maxsize=1)  # SciPy asks for the residuals, and then for the Jacobian there.
    def block(*z: float) -> Block:
        step = np.subtract(z, 1)
        # SciPy nudges a start that lies on a bound, which must not be a step too far.
        products = gram(model(origin + step * scale)) if np.abs(step).max() > 1e-9 else first
        with np.errstate(over="ignore", invalid="ignore"):
            products = products * np.outer(factors, factors)
        if np.isfinite(products).all() and products.max() < DIVERGED:
            return condensed(products)
        failed = np.full(len(products), np.nan)
        return failed, failed

    if np.isnan(block(*np.ones(len(origin)))[0]).any():
        return Minimum(origin, np.inf)
    # SciPy sizes its first step by the start's length, so the start is all ones.
    result = optimize.least_squares(
        lambda z: block(*z)[0],
        np.ones(len(origin)),
        lambda z: block(*z)[1],
        ((lower - origin) / scale + 1, (upper - origin) / scale + 1),
        ftol=tolerance,
        xtol=1e-12,
        gtol=1e-10,
        max_nfev=evaluations,
    )
    x = np.clip(origin + (result.x - 1) * scale, lower, upper)
    return Minimum(x, float(2 * result.cost * size**2))


def autoregression(residuals: np.ndarray, max_order: int = 40) -> tuple[np.ndarray, float]:
    """The filter (1, a1, ...) that whitens a series, and the variance that is left (Burg, BIC)."""
    count = len(residuals)
    ahead, behind, taps = residuals[1:], residuals[:-1], np.ones(1)
    variance = float(residuals @ residuals) / max(count, 1)
    best, best_score = (taps, variance), 0.0
    whole = variance
    for order in range(1, min(max_order, count // 10) + 1):
        if variance <= 1e-14 * whole:
            break
        reflection = -2 * (ahead @ behind) / (ahead @ ahead + behind @ behind + 1e-300)
        ahead, behind = (ahead + reflection * behind)[1:], (behind + reflection * ahead)[:-1]
        taps = np.r_[taps, 0] + reflection * np.r_[taps, 0][::-1]
        variance *= max(1 - reflection**2, 1e-14)
        if (score := count * np.log(variance / whole) + order * np.log(count)) < best_score:
            best, best_score = (taps, variance), score
    return best


def _noise_through(residuals: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Jᵀ Σ J, with the covariance Σ of the residuals taken from their own spectrum."""
    taps, variance = autoregression(residuals)
    if len(taps) == 1:
        return variance * jacobian.T @ jacobian
    length = fft.next_fast_len(2 * len(residuals), real=True)
    power = 1 / np.maximum(np.abs(fft.rfft(taps, length)) ** 2, 1e-300)
    power[1 : (length + 1) // 2] *= 2  # The negative frequencies.
    # A sharp peak falls between the grid's lines, so scale the whole to the known variance.
    power *= np.mean(residuals**2) / power.sum()
    coloured = fft.rfft(jacobian, length, axis=0) * np.sqrt(power)[:, None]
    return (coloured.conj().T @ coloured).real


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The parameters' `covariance`, and the directions (parameters, k) that no residual sees.

    Those are in parameters scaled by `sizes`, the lengths of the Jacobian's columns.
    """

    covariance: np.ndarray
    unseen: np.ndarray
    sizes: np.ndarray

    def error(self, gradient: ArrayLike) -> float:
        """The standard error of a function of the parameters, given its gradient."""
        slope = np.asarray(gradient, float)
        scaled = slope / self.sizes
        if np.linalg.norm(scaled @ self.unseen) > _UNSEEN_SHARE * np.linalg.norm(scaled):
            return np.inf
        return float(np.sqrt(max(slope @ self.covariance @ slope, 0.0)))

    def parameter(
        self, name: str, value: float, unit: str, gradient: ArrayLike | int, scale: float = 0.0
    ) -> Parameter:
        """A parameter by its index, or a function of them by its gradient.

        It counts as not determined if its error exceeds both half its value and half of `scale`,
        the size that such a quantity might have had.
        """
        slope = np.eye(len(self.sizes))[gradient] if isinstance(gradient, int) else gradient
        error = self.error(slope)
        known = error <= 0.5 * max(abs(value), scale)
        return Parameter(name, float(value), float(error) if known else np.inf, unit)


def uncertainty(blocks: Iterable[Block], correlated: bool = True) -> Uncertainty:
    """Error bars at a minimum, by the sandwich formula. Each block has its own noise level.

    Leave any prior's rows out: these are the errors that the data alone support. `correlated` false
    is for rows that have no order, such as separate poses.
    """
    normal = noise = np.zeros(())
    rows = 0
    for residuals, jacobian in blocks:
        own = jacobian.T @ jacobian
        if correlated:
            noise = noise + _noise_through(residuals, jacobian)
        else:
            noise = noise + np.mean(residuals**2) * own
        normal = normal + own
        rows += len(residuals)
    if not np.isfinite(normal).all():  # A run that is all but unstable has no slopes to go by.
        return Uncertainty(np.zeros_like(normal), np.eye(len(normal)), np.ones(len(normal)))
    sizes = column_sizes(normal)
    values, vectors = np.linalg.eigh(normal / np.outer(sizes, sizes))
    seen = values > _UNSEEN * max(values.max(initial=0.0), 1.0)
    inverse = (vectors[:, seen] / values[seen]) @ vectors[:, seen].T / np.outer(sizes, sizes)
    spare = rows - np.count_nonzero(seen)
    if spare < 1:
        return Uncertainty(np.zeros_like(normal), vectors, sizes)
    return Uncertainty(inverse @ noise @ inverse * rows / spare, vectors[:, ~seen], sizes)


def held_out_rows(rows: int, stretches: int = 12) -> np.ndarray:
    """A mask of every fourth stretch of a record, the last among them.

    Neighbouring samples are nearly copies, so holding out single ones would test nothing.
    """
    return np.arange(rows) * stretches // max(rows, 1) % 4 == 3


def independent_rows(series: Sequence[np.ndarray]) -> float:
    """How many independent samples these residuals are worth, for comparing sums of squares."""
    total = 0.0
    for residuals in series:
        if residuals.any():
            length = fft.next_fast_len(2 * len(residuals), real=True)
            lagged = fft.irfft(np.abs(fft.rfft(residuals, length)) ** 2, length)
            correlation = lagged[1 : len(residuals) // 10] / lagged[0]
            # Each lag shows about 1/rows of squared correlation by chance.
            excess = max(np.sum(correlation**2 - 1 / len(residuals)), 0.0)
            total += len(residuals) / (1 + 2 * excess)
    return max(total, 1.0)


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def noise_of(values: np.ndarray) -> float:
    """The standard deviation of white noise on a smooth signal, or more if it is not smooth."""
    # Fourth differences of white noise have 70 times its variance.
    return float(np.median(np.abs(np.diff(values, 4))) / 0.6745 / np.sqrt(70))
