"""How the starting and the calibrated model compare, and what calibration returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from linkfit.identify.calibration.alignment import best_frame
from linkfit.identify.calibration.measurements import Measurements, position_errors
from linkfit.identify.result import Fit
from linkfit.robot.robot import Robot

_GAIN = 0.05  # Of the mean error: less is not worth a new model.
_NEGLIGIBLE = 1e-7  # m. No instrument would show such a gain.
_CONFIDENCE = 0.95  # The customary level, in a one-sided paired t-test.
_FINE_ENOUGH = 1e-5  # m. No arm repeats more closely, whatever the instrument's noise.
#: A test row is an outlier if the old and the new model both miss it by these multiples of their
#: medians, and by this many metres. One model alone might be wrong there itself.
_FAR_BEFORE, _FAR_AFTER, _FAR = 5, 10, 1e-4


def improves(before: np.ndarray, after: np.ndarray, length: float) -> bool:
    """Whether the same rows' residuals fell by enough, and by more than chance would do.

    A rotation counts as the arc that it makes at a third of `length`.
    """
    old, new = (
        np.hypot(position_errors(r), np.linalg.norm(r[:, 3:] * length / 3, axis=1))
        for r in (before, after)
    )
    gain = old - new
    if gain.mean() <= max(_GAIN * old.mean(), _NEGLIGIBLE):
        return False
    if len(gain) == 1:  # One row shows nothing of chance, so its error must halve.
        return bool(new[0] < old[0] / 2)
    chance = stats.t.ppf(_CONFIDENCE, len(gain) - 1) * gain.std(ddof=1) / np.sqrt(len(gain))
    return bool(gain.mean() > chance)


def held_out_residuals(
    refit: Callable[[np.ndarray], tuple[np.ndarray, Measurements]], folds: np.ndarray, width: int
) -> np.ndarray:
    """The residuals of the rows whose fold is not -1, each by a fit to the other folds.

    `refit` takes a mask of those rows, and gives all poses and measurements in one frame.
    """
    rows, found = folds >= 0, np.zeros((len(folds), width))
    for fold in np.unique(folds[rows]):
        held = folds == fold
        poses, data = refit(rows & ~held)
        found[held] = data[rows].residuals(poses[rows], ~held[rows])[held[rows]]
    return found[rows]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The two models' residuals (rows, 3 or 6), in m and rad, at tool `positions` (rows, 3)."""

    before: np.ndarray
    after: np.ndarray
    positions: np.ndarray

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"rows": len(self.before)}
        for when, residuals in (("before", self.before), ("after", self.after)):
            errors = position_errors(residuals)
            found[when] = {"mean": float(errors.mean()), "max": float(errors.max())}
            if residuals.shape[1] == 6:
                found[when]["rotation"] = float(np.linalg.norm(residuals[:, 3:], axis=1).mean())
        return found


@dataclass(frozen=True, eq=False)
class Rivals:
    """The `start` and the calibrated `model`, which saw the rows of `data` whose fold is not -1.

    `T_base_instrument` is the model's, or None if the measurements are in the base frame.
    """

    start: Robot
    model: Robot
    data: Measurements
    folds: np.ndarray
    T_base_instrument: np.ndarray | None

    def _for_start(self, data: Measurements, training: np.ndarray) -> Measurements:
        """In the frame that suits the starting model best, so that it is judged fairly."""
        if self.T_base_instrument is None:
            return data
        poses = self.start.forward_kinematics(self.data.q[training])
        return data.in_base(best_frame(poses[:, :3, 3], self.data[training]))

    def _for_model(self, data: Measurements) -> Measurements:
        return data if self.T_base_instrument is None else data.in_base(self.T_base_instrument)

    def compare(self, data: Measurements) -> Comparison:
        before, after = self.start.forward_kinematics(data.q), self.model.forward_kinematics(data.q)
        old = self._for_start(data, self.folds >= 0).residuals(before)
        return Comparison(old, self._for_model(data).residuals(after), after[:, :3, 3])

    def start_held_out(self) -> np.ndarray:
        """The starting model's residuals, in the same folds as the calibrated one's."""
        poses, data = self.start.forward_kinematics(self.data.q), self.data
        return held_out_residuals(
            lambda training: (poses, self._for_start(data, training)), self.folds, data.width
        )

    def outliers(self) -> dict[str, float]:
        """The error in m of each row that the fit left out, by its place."""
        poses, kept = self.model.forward_kinematics(self.data.q), self.folds >= 0
        errors = position_errors(self._for_model(self.data).residuals(poses, kept))
        return dict(zip(self.data.places[~kept].tolist(), errors[~kept].tolist(), strict=True))

    def tested(self, test: Measurements) -> tuple[Comparison, dict[str, float]]:
        """The comparison on `test` without its outliers, and their errors by place."""
        whole = self.compare(test)
        before, after = position_errors(whole.before), position_errors(whole.after)
        far = before > _FAR_BEFORE * np.median(before) + _FAR
        far &= after > _FAR_AFTER * np.median(after) + _FAR
        outliers = dict(zip(test.places[far].tolist(), after[far].tolist(), strict=True))
        return self.compare(test[~far]), outliers


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class CalibrationFit(Fit[Robot]):
    """`model` is the calibrated robot, or after a `failure` the start. Errors are mean distances.

    `parameters` are changes from the start, and `unseen` names those that stay as they were.
    `large_offsets` gives what is added to the reading (rad or m) of each joint whose zero is far
    out, and `hidden_offsets` what each zero that cannot be seen is hidden by: the "frame", the
    "tool" or other "joints".
    `blunders` gives the error (m) of each outlier, by its place. `spread` is the standard deviation
    (m) of the tool's position over the whole workspace that comes of the parameters' errors, and
    `noise` that of one measured coordinate. `tested` says that the `held_out` rows were given.
    """

    kind: str
    tested: bool
    held_out: Comparison
    training: Comparison
    unseen: list[str]
    large_offsets: dict[str, float]
    hidden_offsets: dict[str, str]
    blunders: dict[str, float]
    needs_motion: list[str]
    noise: float
    spread: float
    compliant: bool
    compensation_nets: int
    T_base_instrument: np.ndarray | None
    notes: list[str]

    @property
    def better(self) -> bool:
        return self.failure is None

    @property
    def excited(self) -> bool:
        """Whether the poses pin the arm down everywhere about as well as they were measured."""
        return not self.needs_motion and self.spread <= max(3 * self.noise, _FINE_ENOUGH)

    def summary(self) -> dict[str, Any]:
        names = ["better", "kind", "tested", "unseen", "blunders", "needs_motion", "excited"]
        names += ["noise", "spread", "compliant", "compensation_nets"]
        names += ["large_offsets", "hidden_offsets"]
        frame = self.T_base_instrument
        return {
            **super().summary(),
            **{name: getattr(self, name) for name in names},
            "held_out": self.held_out.summary(),
            "training": self.training.summary(),
            "T_tip_tool": self.model.setup.T_tip_tool.tolist(),
            "T_base_instrument": None if frame is None else frame.tolist(),
        }
