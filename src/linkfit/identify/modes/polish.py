"""The last fit of a section: weighed by the noise that is left, and with error bars."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special, stats

from linkfit.identify.modes.lines import Lines
from linkfit.identify.modes.poles import PoleFit, Poles, flat, refine
from linkfit.identify.modes.prominence import cancelled
from linkfit.identify.modes.search import overlaps, trusting
from linkfit.identify.modes.spectra import Band

#: The shares of the response to try, for noise that grows with it.
_SHARES = np.r_[0.0, 0.002 * 3.0 ** np.arange(5)]
# Lines that a variance is averaged over. The fewest know it to a sixth, and the most to 7%.
_FEWEST_AVERAGED, _MOST_AVERAGED = 41, 201
_LAGS = 8  # Lines apart at which errors are compared. A window's leakage spans fewer.
_WHITE = 2.0  # Errors with less correlation than this are noise, and with more are misfit.
_MOST_GIVEN_UP = 1.15  # Weights that raise the plain error more than this excuse misfit as noise.
_FALSELY_COMPLEX = 1e-3  # The chance that noise makes real shapes pass for complex ones.
_SLIGHT = 0.003  # Of the response. The far modes, which a section lacks, turn it by as much.
_FALSELY_SHIFTED = 1e-3
_STRAYED = 1.5  # Of a peak's half-width and a line.
_TWINS = 5.0  # Times the measured response: the peaks of two poles that only shape one together.
_ALIKE = 2.0  # The outputs' worth with which all modes' shifts vouch for the size of each one's.
_ENOUGH, _SETTLED = 0.02, 1e-3  # Of a chi-square: a seventh of a standard error. And of its excess.


@dataclass(frozen=True, eq=False)
class Noise:
    """Each line's variance, and the factor by which the likeness of neighbours inflates a sum's."""

    variances: np.ndarray
    correlation: float

    @classmethod
    def of(cls, fit: PoleFit) -> "Noise":
        """The likeliest mix of noise that adds and that scales, on a slowly changing level."""
        lines = fit.lines
        errors = (lines.output - fit.linear.fitted) * lines.used
        # Noise scales with the model, but a wild model must not excuse its own error.
        sizes = np.minimum(np.abs(fit.linear.fitted), 2 * lines.envelope())
        shapes = 1 + (_SHARES[:, None, None] * sizes) ** 2
        powers = np.where(lines.used, np.abs(errors) ** 2 + 1e-6, 1.0)
        trials = _smooth(powers / shapes) * shapes
        best = np.sum(np.log(trials) + powers / trials, axis=2).argmin(axis=0)
        variances = trials[best, np.arange(len(best))]
        white = errors / np.sqrt(variances)
        lagged = np.array(
            [abs(np.vdot(white[:, k:], white[:, : len(lines) - k])) for k in range(_LAGS + 1)]
        )
        likeness = lagged[1:] / (lagged[0] + 1e-200)
        # White noise shows a likeness of 1 / √lines by chance, and 2.5 times that once in 500.
        beyond_chance = likeness > 2.5 / np.sqrt(lines.used.sum())
        return cls(variances, 1 + 2 * float(likeness[beyond_chance].sum()))

    def weights(self, lines: Lines) -> np.ndarray:
        return lines.used * np.sqrt(2 / (self.variances * self.correlation))


def _smooth(values: np.ndarray) -> np.ndarray:
    width = int(np.clip(values.shape[-1] // 16, _FEWEST_AVERAGED, _MOST_AVERAGED))
    # A running sum loses small values that follow large ones.
    smooth = ndimage.uniform_filter1d(values, width, mode="mirror")
    return np.maximum(smooth, 1e-12 * values.max(axis=-1, keepdims=True))


def even_weights(lines: Lines) -> np.ndarray:
    """Weights that do not dip at a peak, so that a misfit there is not excused as noise."""
    return lines.used * lines.excess


def _even_weights(fit: PoleFit, noise: Noise) -> np.ndarray:
    """`even_weights`, scaled so that a change in cost is about that of a chi-square."""
    even = even_weights(fit.lines)
    powers = np.abs(fit.linear.fitted * even) ** 2  # The lines that decide set the scale.
    level = np.sum(powers * noise.variances * even**2 / 2) / (powers.sum() + 1e-300)
    return even / np.sqrt(level * noise.correlation + 1e-300)


@dataclass(frozen=True, eq=False)
class Polished:
    """A `fit`, and the `covariance` of its poles' decay rates and then damped frequencies."""

    fit: PoleFit
    noise: Noise
    covariance: np.ndarray


def polished(lines: Lines, poles: Poles, floor: float, evaluations: int) -> Polished:
    """From `poles` that were found on lines that were trusted to a share `floor`."""
    near_modes = overlaps(poles, 1.0)[poles.listed].any(axis=0) & ~poles.listed
    poles = replace(poles, held=near_modes)  # These would stray on to the peaks again.
    fit = refine(PoleFit.of(lines, trusting(lines, floor), poles), evaluations, 1.0, _SETTLED)
    noise = Noise.of(fit)
    fit = _refined(PoleFit.of(lines, _even_weights(fit, noise), fit.poles), evaluations)
    is_noise = noise.correlation < _WHITE
    if is_noise:
        sharp = _refined(PoleFit.of(lines, noise.weights(lines), fit.poles), evaluations)
        is_noise = _plain_error(sharp) < _MOST_GIVEN_UP * _plain_error(fit)
        fit = sharp if is_noise else fit
    poles = _with_likeliest_spread(fit) if poles.spread.any() else fit.poles
    noise = Noise.of(fit)
    weights = noise.weights(lines) if is_noise else _even_weights(fit, noise)
    return with_errors(_refined(PoleFit.of(lines, weights, poles), evaluations))


def without_twins(found: Polished, floor: float, evaluations: int) -> Polished:
    """With one mode for two that all but cancel each other, if that fits nearly as well."""
    poles, excess = found.fit.poles, cancelled(found.fit)
    suspect = poles.listed & (excess > _TWINS)
    twins = np.flatnonzero(suspect & overlaps(poles, 1.0)[suspect].any(axis=0))
    if not len(twins):
        return found
    kept = np.delete(np.arange(len(poles)), twins[excess[twins].argmax()])
    fewer = polished(found.fit.lines, poles[kept], floor, evaluations)
    if _plain_error(fewer.fit) > _MOST_GIVEN_UP * _plain_error(found.fit):
        return found
    return without_twins(fewer, floor, evaluations)


def _plain_error(fit: PoleFit) -> float:
    return float(np.linalg.norm((fit.linear.fitted - fit.lines.output) * even_weights(fit.lines)))


def _refined(start: PoleFit, evaluations: int) -> PoleFit:
    """A weak mode may leave its peak to mend the misfit of a strong one. Then it is held."""
    fit, poles = refine(start, evaluations, _ENOUGH), start.poles
    reach = _STRAYED * (poles.decay + start.lines.line_width(poles.values))
    strayed = poles.listed & (np.abs(fit.poles.values - poles.values) > reach)
    if not strayed.any():
        return fit
    return _refined(replace(start, poles=replace(poles, held=poles.held | strayed)), evaluations)


def with_errors(fit: PoleFit) -> Polished:
    noise, poles = Noise.of(fit), fit.poles
    # A spread that few shifts show is known as poorly as Student's t says.
    freedom = max(poles.listed.sum() * (fit.lines.outputs - 1), 1)
    wider = replace(poles, spread=poles.spread * stats.t.ppf(0.975, freedom) / 1.96)
    variances = noise.variances * noise.correlation
    covariance = PoleFit.of(fit.lines, fit.weights, wider, variances=variances).covariance()
    return Polished(fit, noise, covariance)


def _with_likeliest_spread(fit: PoleFit) -> Poles:
    """Of the modes' shifts, by MacKay's rule; or with none, if noise explains them as well."""
    poles, outputs = fit.poles, fit.lines.outputs
    shifts, deviations = flat(poles.shifts), poles.deviations + 1e-100
    doubts = fit.shift_covariance().diagonal(axis1=1, axis2=2)
    seen = (1 - doubts / deviations**2).clip(0).sum(axis=0) * (outputs - 1) / outputs
    squares = np.sum((shifts / flat(poles.values)) ** 2, axis=0)
    surprise, spreads = np.sum(shifts**2 / (doubts + 1e-300), axis=0), []
    for part in np.split(np.arange(2 * len(poles)), 2):
        modes, spread = part[poles.listed], np.zeros(len(poles))
        freedom = seen[modes].sum()
        if freedom > 0.5 and surprise[modes].sum() > special.chdtri(freedom, _FALSELY_SHIFTED):
            usual = squares[modes].sum() / freedom
            spread = np.sqrt((squares[part] + _ALIKE * usual) / (seen[part] + _ALIKE))
        spreads.append(spread)
    by_decay, by_frequency = spreads
    kept = poles.shifts.real * (by_decay > 0) + 1j * poles.shifts.imag * (by_frequency > 0)
    return replace(poles, spread=by_decay + 1j * by_frequency, shifts=kept)


def with_real_shapes(found: Polished, evaluations: int, judged: Band) -> tuple[PoleFit, bool]:
    """The fit with real shapes, and whether it is as good as with complex ones but for chance.

    That is `judged` within a band (Hz).
    """
    fit, noise = found.fit, found.noise
    poles = replace(fit.poles, real=fit.poles.listed)
    real = _refined(PoleFit.of(fit.lines, fit.weights, poles), evaluations)
    chance = special.chdtri(max(poles.real.sum(), 1) * fit.lines.outputs, _FALSELY_COMPLEX)
    old, new = (np.abs(one.linear.fitted - fit.lines.output) ** 2 for one in (fit, real))
    counted = fit.lines.used & (judged[0] <= fit.lines.centres) & (fit.lines.centres < judged[1])
    loss = 2 * np.sum((new - old) * counted / noise.variances) / noise.correlation
    slight = _SLIGHT**2 * np.sum(np.abs(fit.lines.output) ** 2 * counted)
    return real, bool(loss < chance or np.sum((new - old) * counted) < slight)
