"""What is fitted beside the weights: the efforts' lag, gravity's direction, and motors' gains.

Each is a field of the `Design`, and takes steps of Gauss and Newton between the passes of
training, in which the weights are free to follow.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from linkfit.identify import engine, inertia
from linkfit.identify.dynamics.design import Design, across
from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.regression import TERMS, Choice, DynamicsEstimate, Regression
from linkfit.parameter import Parameter

#: A lag is kept if it is so many standard errors, and explains this share of the squares left.
_SIGNIFICANT, _LEAST_SHARE = 4.0, 0.1
WORTH_A_LAG = 0.9  # The typical error of the joints with it, over that of a fit without.
_DISAGREES = 3.0  # Standard errors.
_DAMPING = 0.1  # On the inertias' coordinates: it only holds what the logs do not show.
_LOAD_SIZE = 0.3  # m. A load's centre and extent are taken to be within a few times this.
_OFFSET = 0.03  # Of a joint's effort: the standard deviation of its offset.
_ALIKE = 1.0  # The standard deviation of the logarithm of a gain over its neighbour's.
_SAME = 1e-3  # The same, past the last gain that shows. The file's masses would only mislead there.
_MOST_STEP = 4.0  # A factor on a gain.
_SHOWN = 0.1  # The largest relative error at which a gain is better than a data sheet's.


@dataclass(frozen=True, eq=False)
class Conditions:
    """A `design`, and which of its conditions are free. `gains` (motors,) multiply the efforts
    of motors that have this `coupling`, or are None if they are known.

    After a step, each error is one standard error: in s, in rad, and as shares of the gains.
    """

    design: Design
    coupling: np.ndarray
    free_lag: bool
    free_gravity: bool
    gains: np.ndarray | None = None
    lag_error: float = np.inf
    gravity_covariance: np.ndarray | None = None
    gain_errors: np.ndarray | None = None
    sticks: bool = False

    @property
    def trusted_rows(self) -> np.ndarray:
        """(rows, joints): all, or only those far from a standstill if the arm `sticks` there."""
        return self.design.sliding if self.sticks else np.ones(self.design.measured.shape, bool)

    def with_gains(self, gains: np.ndarray) -> "Conditions":
        matrix = self.coupling.T * gains @ np.linalg.inv(self.coupling.T)
        return replace(self, gains=gains, design=self.design.under(gain=matrix))

    def carrying(self, mass: float) -> "Conditions":
        """With a first guess of the load: a small body at the tool."""
        load = inertia.blob(mass, self.design.chain.T_last_tool[:3, 3], _LOAD_SIZE / 10)
        return replace(self, design=self.design.under(load=load))

    def refined(
        self,
        regression: Regression,
        choice: Choice,
        estimate: DynamicsEstimate,
        totals: np.ndarray,
        rows: np.ndarray,
    ) -> "Conditions":
        """After one step on these `rows`. `totals` (bodies, 10) are the estimate's whole bodies."""
        if not (self.free_lag or self.free_gravity or self.gains is not None):
            return self
        blocks = list(regression.blocks(choice, estimate, rows))
        residuals = np.column_stack([r for r, _ in blocks])
        slopes = self._slopes(totals, rows, residuals)
        solved = partial(self._solved, regression, choice, estimate, blocks, slopes)
        design, found = self.design, self
        change, errors, share = solved(self.trusted_rows[rows])
        if self.free_lag:
            if not self.sticks:
                # While a joint sticks, its effort reverses first: like a lead, or hiding a lag.
                other = solved(design.sliding[rows])
                apart = abs(other[0]["lag"][0] - change["lag"][0])
                matters = _is_lag(design.lag, change, errors, share) or _is_lag(design.lag, *other)
                if matters and apart > _DISAGREES * np.sqrt(other[1]["lag"][0, 0]):
                    found, (change, errors, share) = replace(self, sticks=True), other
            lag, error = design.lag + change["lag"][0], np.sqrt(errors["lag"][0, 0])
            if not _is_lag(design.lag, change, errors, share):
                without = replace(found, free_lag=False)
                found = without.refined(regression, choice, estimate, totals, rows)
                return replace(found, free_lag=True, design=found.design.under(lag=0.0))
            design, found = design.under(lag=lag), replace(found, lag_error=error)
        if self.free_gravity:
            old = design.chain.gravity
            turns = across(old)
            new = old + change["gravity"] @ turns
            new *= np.linalg.norm(old) / np.linalg.norm(new)
            design = design.under(chain=replace(design.chain, gravity=new))
            found = replace(found, gravity_covariance=turns.T @ errors["gravity"] @ turns)
        if self.gains is None:
            return replace(found, design=design)
        design = design.under(load=design.load + np.r_[0, change["load"]])
        found = replace(found, design=design, gain_errors=np.sqrt(np.diag(errors["gains"])))
        return found.with_gains(self.gains / (1 + change["gains"]).clip(1 / _MOST_STEP, _MOST_STEP))

    def _slopes(
        self, totals: np.ndarray, rows: np.ndarray, residuals: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The derivatives (rows, joints, any) of the model less the measurement."""
        design, slopes = self.design, {}
        if self.free_lag:
            rates = design.efforts_after(design.lag, rows, slope=True)
            slopes["lag"] = -(rates if design.gain is None else rates @ design.gain.T)[..., None]
        if self.free_gravity:
            turns = across(design.chain.gravity)
            slopes["gravity"] = design.filtered(
                lambda m: np.stack([design.steady(m, totals, turn) for turn in turns], axis=-1)
            )[rows]
        if self.gains is not None:
            # The model's efforts, since the noise in measured ones would shrink the gains.
            motors = (design.measured[rows] + residuals) @ np.linalg.inv(self.coupling)
            slopes["gains"] = self.coupling.T * motors[:, None]
            slopes["load"] = design.load_columns[rows][..., 1:]
        return slopes

    def _solved(
        self,
        regression: Regression,
        choice: Choice,
        estimate: DynamicsEstimate,
        blocks: list[engine.Block],
        slopes: dict[str, np.ndarray],
        counted: np.ndarray,
    ) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], float]:
        """The change and the covariance of each condition, and the share of the squares that a
        second of lag would cause. Only what is `counted` (rows, joints) has a say.
        """
        ends = np.cumsum([slope.shape[2] for slope in slopes.values()])
        own = {
            name: slice(end - slope.shape[2], end)
            for (name, slope), end in zip(slopes.items(), ends, strict=True)
        }
        extra = np.concatenate([*slopes.values()], axis=2)
        moving = np.eye(choice.mask.sum())[:, estimate.drive[choice.mask] != 0]
        lift = linalg.block_diag(regression.space.at(estimate.change)[1], moving)
        weights = (regression.weights * counted).T
        blocks = [
            (weight * r, weight[:, None] * np.c_[extra[:, j], J @ lift])
            for j, ((r, J), weight) in enumerate(zip(blocks, weights, strict=True))
        ]
        products = engine.gram(blocks)
        normal, slope = products[:-1, :-1].copy(), products[:-1, -1].copy()
        damping = 1e-9 * np.diag(normal) + 1e-12
        damping[ends[-1] : ends[-1] + regression.space.size] += _DAMPING**2
        if self.gains is not None:
            sizes = self.design.load[0] * np.repeat([_LOAD_SIZE, _LOAD_SIZE**2], [3, 6])
            damping[own["load"]] += sizes**-2.0
        normal += np.diag(damping)
        # What each condition does that no other weight can.
        count = own["load"].start if "load" in own else ends[-1]
        apart = np.r_[
            np.eye(count), -engine.solve_positive(normal[count:, count:], normal[count:, :count])
        ]
        spread = engine.uncertainty((r, J @ apart) for r, J in blocks)
        known = np.isfinite([spread.error(unit) for unit in np.eye(count)])
        covariance = np.where(np.outer(known, known), spread.covariance, np.inf)
        share = apart[:, 0] @ normal @ apart[:, 0] / (products[-1, -1] + 1e-300)
        if self.gains is not None:  # A gain that the load cannot show follows its neighbours.
            unseen = ~(np.diag(covariance)[own["gains"]] < _SHOWN**2)
            is_tail = np.logical_and.accumulate(unseen[::-1])[::-1] & ~unseen.all()
            alike = np.where(is_tail[1:, None], _SAME, _ALIKE)
            steps = np.diff(np.eye(len(self.gains)), axis=0) / alike
            normal[own["gains"], own["gains"]] += steps.T @ steps
            slope[own["gains"]] -= steps.T @ steps @ np.log(np.abs(self.gains))
        if self.free_gravity:  # Where an offset would do as well, as on a slide, it is gravity.
            sizes = np.zeros(choice.mask.shape)
            sizes[:, TERMS.index("offset")] = 1 / (_OFFSET * joint_rms(self.design.measured) + 1e-9)
            sizes[choice.mask[:, TERMS.index("spring")]] = 0.0  # That one is a preload.
            prior = np.r_[np.zeros(len(slope) - moving.shape[1]), sizes[choice.mask] @ moving] ** 2
            normal += np.diag(prior)
            slope[-moving.shape[1] :] += prior[-moving.shape[1] :] * (
                estimate.drive[choice.mask] @ moving
            )
            # And where other masses would, the file's count, as they do in training.
            bodies = np.arange(ends[-1], ends[-1] + regression.space.size)
            normal[bodies, bodies] += choice.strength**2
            slope[bodies] += choice.strength**2 * estimate.change
        change = -engine.solve_positive(normal, slope)
        changes = {name: change[part] for name, part in own.items()}
        return changes, {name: covariance[part, part] for name, part in own.items()}, float(share)

    @property
    def lag(self) -> Parameter | None:
        if not self.design.lag:
            return None
        return Parameter("lag", float(self.design.lag), float(self.lag_error), "s")

    def gravity(self, assumed: np.ndarray) -> list[Parameter]:
        """Its tilt from the `assumed` direction and its components, if it was fitted."""
        if self.gravity_covariance is None:
            return []
        found, errors = self.design.chain.gravity, np.sqrt(np.diag(self.gravity_covariance))
        spread = np.degrees(np.linalg.norm(errors) / np.linalg.norm(found))
        tilt = Parameter("gravity/tilt", degrees_between(found, assumed), float(spread), "°")
        parts = zip("xyz", found.tolist(), errors.clip(1e-9).tolist(), strict=True)
        return [tilt, *(Parameter(f"gravity/{x}", g, error, "m/s²") for x, g, error in parts)]

    def gain_parameters(self, given: np.ndarray) -> list[Parameter]:
        """Each motor's effort for one logged unit, where the logs were read with `given` gains."""
        if self.gains is None or self.gain_errors is None:
            return []
        chain, values = self.design.chain, self.gains * given
        errors = np.where(self.gain_errors < _SHOWN, self.gain_errors * np.abs(values), np.inf)
        units = np.where(chain.prismatic, "N/unit", "N·m/unit").tolist()
        rows = zip(chain.joint_names, values.tolist(), errors.tolist(), units, strict=True)
        return [Parameter(f"{name}/gain", *row) for name, *row in rows]


def _is_lag(
    old: float, change: dict[str, np.ndarray], errors: dict[str, np.ndarray], share: float
) -> bool:
    lag, variance = old + change["lag"][0], errors["lag"][0, 0]
    return bool(lag**2 > _SIGNIFICANT**2 * variance and share * lag**2 > _LEAST_SHARE)


def degrees_between(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b)))
