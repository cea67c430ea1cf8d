"""The measured efforts beside the old and the new model's, along the logs of a fit."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, stats

from linkfit.errors import warn
from linkfit.identify.dynamics import training
from linkfit.identify.dynamics.conditions import WORTH_A_LAG
from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.predict import lag_in_words
from linkfit.identify.dynamics.regression import TERMS
from linkfit.identify.dynamics.result import Trace
from linkfit.robot.drive import SPRING
from linkfit.robot.robot import Robot

_LAGS = np.linspace(-0.5, 0.5, 41)  # s
_PLAINLY_LATE = 0.6  # Of one joint's error, with the lag that suits it alone.


def with_own_lag(model: Robot, design: Design) -> Design:
    """The `design` of test logs, which need not have the lag of those that were fitted."""
    efforts = training.modelled(model, design)

    def errors(trial: Design) -> np.ndarray:
        # A joint that sticks would pass for a lead.
        return joint_rms((efforts - trial.measured) * design.sliding) + 1e-12

    def error(lag: float, late: tuple[int, ...]) -> float:
        return float(stats.gmean(errors(design.under(lag=lag, late=late))))

    def best_for(late: tuple[int, ...]) -> Design:
        near, step = min(_LAGS, key=lambda lag: error(lag, late)), _LAGS[1] - _LAGS[0]
        bounds, options = (near - step, near + step), {"xatol": 1e-5}
        found = optimize.minimize_scalar(error, args=(late,), bounds=bounds, options=options)
        return design.under(lag=float(found.x), late=late)

    def ratio(new: Design, old: Design) -> float:
        return float(stats.gmean((errors(new) / errors(old))[new.is_late]))

    prompt = design.under(lag=0.0, late=())
    known = min(design, prompt, key=lambda one: stats.gmean(errors(one)))
    least = np.min([errors(prompt.under(lag=lag)) for lag in _LAGS], axis=0)
    trials = [best_for(())]
    if 0 < len(late := np.flatnonzero(least < _PLAINLY_LATE * errors(prompt))) < len(least):
        trials.append(best_for(tuple(late.tolist())))
    best = min(trials, key=lambda one: stats.gmean(errors(one)))
    if not ratio(best, known) < WORTH_A_LAG:
        return known
    names = [model.joint_names[j] for j in best.late]
    warn(
        "The training and test data differ in timing, and either may be off. By the model, the "
        f"test data has {lag_in_words(best.lag, names)}. That is undone before they are compared."
    )
    return best


def traces_of(old: Robot, new: Robot, design: Design, held_out: np.ndarray) -> Iterator[Trace]:
    rigid = design.bodies_of(new.chain)
    rigid += design.load_columns @ design.load
    if drive := new.drive:
        rotors = drive.gearing.T @ np.diag(drive.weights["rotor"]) @ drive.gearing
        rigid = rigid + design.filtered(lambda motion: motion.a @ rotors)
        if drive.weights["spring"].any():
            terms = design.drive_terms(drive, [0 * motion.q for motion in design.motions])
            springs = sum(terms[..., TERMS.index(name)] * drive.weights[name] for name in SPRING)
            rigid += springs @ drive.gearing
    before, after = (training.modelled(robot, design) for robot in (old, new))
    ends = np.cumsum([len(picks) for picks in design.picks])
    for motion, picks, end in zip(design.motions, design.picks, ends, strict=True):
        rows = slice(end - len(picks), end)
        if len(picks):
            yield Trace(
                time=motion.time[picks],
                measured=design.measured[rows],
                before=before[rows],
                after=after[rows],
                held_out=held_out[rows],
                velocity=motion.v[picks],
                friction=design.measured[rows] - rigid[rows],
            )
