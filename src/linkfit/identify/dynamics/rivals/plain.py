"""A plain model of an arm, which says in a millisecond how well a reading explains a log.

It is linear: inertias with a Gaussian prior about the file's, and a free mix of friction's shapes
for each motor. Its cost is the negative logarithm of the evidence, with each motor's noise unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import linalg

from linkfit.identify import engine
from linkfit.identify.dynamics.design import Design, across
from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.masses import MassPrior
from linkfit.identify.dynamics.noise import Noise
from linkfit.identify.dynamics.rivals.motors import Motors
from linkfit.identify.dynamics.rivals.reading import Reading
from linkfit.identify.dynamics.rivals.residuals import FAR_ABOVE_NOISE, FLOOR, ResidualLevels
from linkfit.identify.log import Wiring

_ROWS = 240  # Several for each weight of a motor. More would only repeat the model's own errors.
#: What a motor's rows are worth in independent samples, and the share of that if what is left is
#: far above the noise. That is smooth and repeats, so any rival explains a little of it by chance.
_WORTH, _LEAST_WORTH = 60, 0.15
_OFFSET, _LOAD_FRICTION = 0.1, 0.15  # Standard deviations: of a motor's effort, and of its load.
_SENSOR_OFFSET = 0.02  # Of the largest effort. A wrist's sensor may be off by more than its load.
_TURNS = 3  # Of estimating the weights, and then the noise.
_NEGLIGIBLE = 4e-3  # Of a joint's effort. A change of the inertias that does less is left out.
#: The prior widens where the file's masses are poor, as Student's t with so many degrees of
#: freedom does when about this many sums of them show.
_FREEDOM, _SHOWN = 6, 12
_TAKEN_OFF = 0.2  # Of a payload's standard deviation. A negative one is a small tool taken off.
_GUESSED = 3.0  # How many times wider the prior is, if the masses are only a guess.
#: Standard deviations, which bound what the log does not show: rad or m, s, and logarithms.
_ZERO, _TILT, _LAG, _GAIN, _RATIO = 2.0, 1.0, 0.5, 1.5, 0.5
_AMOUNTS = {"zeros": _ZERO, "log_ratios": _RATIO, "log_gains": _GAIN}
_POOR = 0.25  # Of the efforts. A plain model misses a tenth of a real arm's.
_HEARD = 2.0  # Times the noise.
_NUDGE = 1e-5  # For derivatives by an amount.


@dataclass(frozen=True, eq=False)
class Explanation:
    """How well a `reading` does. `misfits` (motors,) are the residuals' parts of the `cost`.

    The efforts are `scale` times those of the file's masses, apart from any payload, and
    `unexplained` (motors,) is the share of each that is left, of whose variance `noise_share` is
    noise. The rest is the solution, for `PlainModel.step`: `table` has each motor's columns, and
    then its efforts and residuals.
    """

    reading: Reading
    cost: float
    misfits: np.ndarray
    scale: float
    unexplained: np.ndarray
    noise_share: np.ndarray
    inertias: np.ndarray
    precision: np.ndarray
    weights: np.ndarray
    table: np.ndarray

    @property
    def is_poor(self) -> bool:
        """Whether it misses, beyond their noise, much of what friction leaves of all the efforts,
        or of most motors' own. One large effort can be matched by wrong masses.
        """
        efforts, residuals = self.table[..., -2:].var(axis=1).T
        beyond_noise = (1 - self.noise_share).clip(0)
        usual = np.median(self.unexplained * np.sqrt(beyond_noise))
        return bool(residuals @ beyond_noise > _POOR**2 * efforts.sum() or usual > _POOR / 2)

    @property
    def silent(self) -> np.ndarray:
        """(motors,): whether noise hides both what friction leaves, and what the bodies need."""
        usual, efforts, residuals = np.mean(self.table[..., [0, -2, -1]] ** 2, axis=1).T
        noise = self.noise_share * residuals
        return np.maximum(usual * self.scale**2, efforts) < _HEARD**2 * noise

    @property
    def worth(self) -> np.ndarray:
        """(motors,): the share of its gain that counts, since only noise is new in each row."""
        return self.noise_share.clip(_LEAST_WORTH, 1)

    @property
    def lag_leaves_noise(self) -> bool:
        """Whether it has a lag, and leaves little but noise of the efforts that have that."""
        shares = self.noise_share[list(self.reading.late) or slice(None)]
        return bool(self.reading.lag and shares.min() > FAR_ABOVE_NOISE**-2)

    def overstated(self, other: "Explanation") -> float:
        """How much of its gain over another is void, since what it leaves is not noise.

        A motor that it explains worse counts in full: the true reading harms none.
        """
        theirs = other.misfits[np.argsort(other.reading.efforts)][self.reading.efforts]
        return float((theirs - self.misfits).clip(0) @ (1 - self.worth))


class PlainModel:
    """For the logs of a `design`, which were read by a `wiring` and have this `noise`.

    Without `known_masses`, the chain's are only a guess. The `sprung` joints have a spring.
    """

    def __init__(
        self,
        design: Design,
        wiring: Wiring,
        noise: Noise,
        *,
        coupling: np.ndarray,
        known_masses: bool,
        sprung: Sequence[int],
    ) -> None:
        self.design, self.wiring, self.chain = design, wiring, design.chain
        total = sum(map(len, design.picks))
        self._rows = rows = np.unique(np.linspace(0, total - 1, _ROWS).astype(int))
        self._to_motors = np.linalg.inv(coupling.T)
        self._from_motors = np.linalg.inv(wiring.transmission)
        self._motion = [design.smooth(name)[rows] for name in "qva"]
        self._worth = min(_WORTH, total / 4)
        self.motors = Motors.of(design, rows, coupling, sprung)
        self._efforts = efforts = design.efforts_after(0.0, rows) @ self._to_motors.T
        self.sizes = joint_rms(efforts)
        #: The motors whose efforts vary. A joint with no motor has a column of zeros.
        self.driven = efforts.std(axis=0) > 1e-9 * self.sizes.max()
        self.sizes[~self.driven] = np.median(self.sizes[self.driven])
        own_noise = np.sqrt(self._to_motors**2 @ noise.effort**2)
        self._levels = ResidualLevels.of(own_noise, self.sizes, self._largest(self.sizes))
        prior = MassPrior.of(self.chain)
        changes = np.c_[prior.links, prior.payload] * (1.0 if known_masses else _GUESSED)
        shown = self._shown(prior.usual, changes)
        self._inertias = np.c_[prior.usual, changes @ shown]
        self._payload = shown[len(prior.links)] * (1.0 if known_masses else 0.0)
        middle, jitter = np.median(self._motion[0], axis=0), np.diag(noise.acceleration)
        shaken = design.regressor(q=middle, v=0 * middle, a=jitter, gravity=np.zeros(3))
        #: (joints, motors, weights): the efforts that each encoder's noise seems to need.
        self._shaken = self._to_motors @ shaken["regressor"] @ self._inertias

    def _largest(self, sizes: np.ndarray) -> np.ndarray:
        """For each motor, the largest of the `sizes` that have the same unit."""
        slides = self.chain.prismatic
        return np.array([sizes[slides == kind].max() for kind in slides])

    def _shown(self, usual: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """The few mixes (changes, few) of `changes` that could show in some reading of the log."""
        rng = np.random.default_rng(0)
        q, v, a = (rng.permuted(x) for x in self._motion)
        gravity = rng.normal(size=(len(q), 3)) * 6  # Of about the Earth's strength, any way.
        regressor = self.design.regressor(
            q=q + rng.normal(size=q.shape) * ~self.chain.prismatic, v=v, a=a, gravity=gravity
        )["regressor"]
        efforts = joint_rms(regressor @ usual)
        regressor /= (efforts + 1e-3 * efforts.max())[:, None]
        table = regressor.reshape(q.size, -1) @ changes
        squares, directions = np.linalg.eigh(table.T @ table / len(q))
        return directions[:, squares > _NEGLIGIBLE**2]

    def motion(self, reading: Reading) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The joints' positions, velocities and accelerations (rows, joints) by a reading."""
        N, zero = self.wiring.transmission, self.wiring.zero
        ratios = reading.position_signs * np.exp(reading.log_ratios)
        mixing = (self._from_motors * ratios @ N[reading.positions]).T
        q, v, a = self._motion
        return (q - zero) @ mixing + zero + reading.zeros, v @ mixing, a @ mixing

    def gains(self, reading: Reading) -> np.ndarray:
        """(motors,): by what each one's gain must be multiplied, apart from a common scale."""
        by_gears = reading.log_ratios if reading.geared else 0.0
        gains = reading.effort_signs * np.exp(reading.log_gains - by_gears)
        if reading.rated:
            ratings = self.chain.effort_limit / np.abs(self.units)
            gains *= ratings / ratings.max()
        return gains

    @property
    def units(self) -> np.ndarray:
        """Each motor's effort, on its joint's side, for one logged unit."""
        return np.diag(self.wiring.transmission) * self.wiring.gain

    def _logged_for_one(self, reading: Reading) -> np.ndarray:
        """(motors,): what each one's column holds for a unit of its effort."""
        return self.units[reading.efforts] / self.units / self.gains(reading)

    def gravity(self, reading: Reading) -> np.ndarray:
        return self.chain.gravity if reading.gravity is None else reading.gravity

    def explain(self, reading: Reading) -> Explanation:
        q, v, a = self.motion(reading)
        regressor = self.design.regressor(q=q, v=v, a=a, gravity=self.gravity(reading))
        factors, sizes = self._logged_for_one(reading), self.sizes[reading.efforts]
        rigid = regressor["regressor"].transpose(1, 0, 2) @ self._inertias
        rigid = np.tensordot(factors[:, None] * self._to_motors, rigid, 1)
        (motors, rows, shown), efforts = rigid.shape, self._logged(reading)
        direction = self.motors.direction[reading.positions]
        # A motor's own weights are an offset and friction that grows with load. Its load follows.
        own = np.stack([np.ones_like(efforts), np.zeros_like(efforts), efforts], axis=-1)
        table = np.concatenate([rigid, own], axis=-1)
        # Friction takes energy out. So much as it seems to put in is not explained.
        forward = direction * np.sign(factors * reading.position_signs)[:, None]
        forward /= np.linalg.norm(forward, axis=1, keepdims=True) + 1e-300
        along = (forward[:, None] @ table)[:, 0]
        table = self.motors.left_of(table, reading)
        products = table.mT @ table

        # The first weight is the scale, and the others that all motors share change the inertias.
        guess = np.linalg.norm(sizes) / (np.linalg.norm(rigid[..., 0]) / np.sqrt(rows) + 1e-300)
        scale, width, variances = guess, 1.0, (0.1 * sizes) ** 2
        offsets = _OFFSET * sizes + _SENSOR_OFFSET * np.abs(factors) * np.max(
            sizes / np.abs(factors)
        )
        for turn in range(_TURNS):
            weights = self._worth / rows * self._levels.misfits(variances, reading.efforts)[1]
            used = width
            changes = np.full(shown - 1, scale * np.sqrt(width))
            deviations = np.concatenate([[10 * guess], changes, offsets, [_LOAD_FRICTION] * motors])
            normal = _assembled(products * weights[:, None, None])
            precision = normal[:-1, :-1] + np.diag(deviations**-2.0)
            x, held = engine.solve_positive(precision, normal[:-1, -1]), np.zeros(shown - 1)
            if self._payload @ x[1:shown] < -_TAKEN_OFF * scale:
                held = self._payload / (_TAKEN_OFF * changes)
                precision[1:shown, 1:shown] += np.outer(held, held)
                x = engine.solve_positive(precision, normal[:-1, -1])
            if x[0] < 0:  # No arm has negative masses.
                precision[0, 0] *= 1e9
                x = engine.solve_positive(precision, normal[:-1, -1])
            each = np.full((motors, shown + 3), -1.0)
            each[:, :shown], each[:, shown:-1] = x[:shown], x[shown:].reshape(2, -1).T
            residuals = -(table @ each[..., None])
            squares = np.sum(residuals**2, axis=(1, 2)) + np.sum(along * each, axis=1).clip(0) ** 2
            variances = squares / rows + (FLOOR * sizes) ** 2
            scale = max(x[0], 1e-2 * guess)
            moved = np.sum(x[1:shown] ** 2) / scale**2
            width = max((_FREEDOM + moved) / (_FREEDOM + _SHOWN), 1.0)
            if not turn:
                loaded = np.abs(rigid @ x[:shown, None]) * direction[..., None]
                table[..., -2:-1] = self.motors.left_of(loaded, reading)
                products[:, -2] = products[..., -2] = (table[..., -2:-1].mT @ table)[:, 0]
        misfits = self._worth / 2 * self._levels.misfits(variances, reading.efforts)[0]
        shaking = np.sum((self._shaken @ x[:shown] * factors) ** 2, axis=0)
        volume = np.linalg.slogdet((precision * np.outer(deviations, deviations))[1:, 1:])[1]
        prior = np.sum((x / deviations)[1:] ** 2) + _FREEDOM * (np.log(used) + 1 / used - 1)
        prior += np.sum((reading.log_gains / _GAIN) ** 2) + (held @ x[1:shown]) ** 2
        prior += np.sum((reading.log_ratios / _RATIO) ** 2)
        return Explanation(
            reading=reading,
            cost=float(misfits.sum() + (prior + volume) / 2),
            misfits=misfits,
            scale=float(scale),
            unexplained=np.sqrt(squares / rows) / np.maximum(efforts.std(axis=1), 0.05 * sizes),
            noise_share=(self._levels.noise[reading.efforts] + shaking) / variances,
            inertias=self._inertias @ x[:shown],
            precision=precision,
            weights=weights,
            table=np.concatenate([table, residuals], axis=-1),
        )

    def _logged(self, reading: Reading, slope: bool = False) -> np.ndarray:
        """(motors, rows): the efforts that belong to the rows, or their rates."""
        efforts = self._efforts
        if reading.lag or slope:
            design = self.design.under(late=reading.late)
            efforts = design.efforts_after(reading.lag, self._rows, slope) @ self._to_motors.T
        return efforts.T[reading.efforts]

    def spring_shares(self, found: Explanation) -> np.ndarray:
        """(motors,): what a spring would give at each, over the most that any effort varies."""
        reading = found.reading
        left = self._logged(reading) - self._rigid_efforts([reading], found.inertias)[0]
        largest = self._largest(self._efforts.std(axis=0))[reading.efforts]
        return self.motors.spring_part(left, reading) / (largest + 1e-300)

    def step(self, found: Explanation) -> tuple[Reading, np.ndarray]:
        """A step of Gauss and Newton in each amount that the reading has changed.

        With it come their standard errors: of `_AMOUNTS`, then gravity's direction and the lag.
        """
        reading, gravity = found.reading, self.gravity(found.reading)
        values = {name: getattr(reading, name) for name in _AMOUNTS}
        free = [(name, j) for name in _AMOUNTS for j in np.flatnonzero(values[name]).tolist()]
        turns = across(gravity) if reading.tilted else np.empty((0, 3))
        nudged = [reading.changed(j, **{name: values[name][j] + _NUDGE}) for name, j in free]
        nudged += [replace(reading, gravity=gravity + _NUDGE * turn) for turn in turns]
        deviations = [_AMOUNTS[name] for name, _ in free] + [_TILT] * len(turns)
        slopes = []
        if nudged:
            own, *others = self._rigid_efforts([reading, *nudged], found.inertias)
            slopes = [(other - own) / _NUDGE for other in others]
        if reading.lag:
            slopes.append(-self._logged(reading, slope=True))
            deviations.append(_LAG)
        if not slopes:
            return reading, np.empty(0)

        extra = self.motors.left_of(np.stack(slopes, axis=-1), reading)
        weighted = extra * found.weights[:, None, None]
        crossed = found.table.mT @ weighted
        shared = np.r_[crossed[:, :-4].sum(axis=0), crossed[:, -4], crossed[:, -3]]
        normal = np.sum(extra.mT @ weighted, axis=0)
        normal -= shared.T @ engine.solve_positive(found.precision, shared)
        covariance = linalg.pinvh(normal + np.diag(np.power(deviations, -2.0)))
        slope = crossed[:, -1].sum(axis=0)
        for k, (name, j) in enumerate(free):
            if name != "zeros":  # Any zero is as likely as another.
                slope[k] -= values[name][j] / _AMOUNTS[name] ** 2
        change = covariance @ slope
        change /= max(np.abs(change).max(), 1.0)
        by_amounts, by_turns, by_lag = np.split(change, np.cumsum([len(free), len(turns)]))
        for (name, j), by in zip(free, by_amounts, strict=True):
            reading = reading.changed(j, **{name: values[name][j] + by})
        reading = replace(reading, lag=reading.lag + float(by_lag.sum()))
        if len(turns):
            turned = gravity + by_turns @ turns
            turned *= np.linalg.norm(gravity) / np.linalg.norm(turned)
            reading = replace(reading, gravity=turned)
        return reading, np.sqrt(np.diag(covariance).clip(0))

    def _rigid_efforts(self, readings: list[Reading], inertias: np.ndarray) -> np.ndarray:
        """(readings, motors, rows): what the columns would hold if there were only these bodies."""
        q, v, a = np.stack([self.motion(reading) for reading in readings], axis=1)
        gravity = np.array([self.gravity(reading) for reading in readings])[:, None]
        efforts = self.design.bodies(
            q=q, v=v, a=a, inertias=inertias.reshape(-1, 10), gravity=gravity
        )
        factors = np.array([self._logged_for_one(reading) for reading in readings])
        return (efforts["tau"] @ self._to_motors.T * factors[:, None]).mT


def _assembled(products: np.ndarray) -> np.ndarray:
    """One matrix from the motors', whose last three columns are two of their own and the effort."""
    motors, shared = len(products), products.shape[1] - 3
    size = shared + 2 * motors + 1
    return np.bincount(_places(motors, shared), products.ravel(), size**2).reshape(size, size)


@cache
def _places(motors: int, shared: int) -> np.ndarray:
    size = shared + 2 * motors + 1
    own = np.array(
        [[*range(shared), shared + m, shared + motors + m, size - 1] for m in range(motors)]
    )
    return (size * own[:, :, None] + own[:, None]).ravel()
