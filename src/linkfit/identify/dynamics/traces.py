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


def traces_of_tests(old: Robot, new: Robot, design: Design) -> list[Trace]:
    """Test logs need not have the lag of those that were fitted, which the `design` has."""
    efforts = training.modelled(new, design)

    def error(trial: Design) -> float:
        # A joint that sticks would pass for a lead.
        return float(stats.gmean(joint_rms((efforts - trial.measured) * design.sliding) + 1e-12))

    def shared(lag: float) -> Design:
        return design.under(lag=lag, late=())

    known = min(design, shared(0.0), key=error)
    near, step = min(_LAGS, key=lambda lag: error(shared(lag))), _LAGS[1] - _LAGS[0]
    best = optimize.minimize_scalar(
        lambda lag: error(shared(lag)), bounds=(near - step, near + step), options={"xatol": 1e-5}
    )
    if best.fun < WORTH_A_LAG * error(known):
        known = shared(best.x)
        warn(
            f"Unlike the training data, the test data has {lag_in_words(best.x, ())}. That is "
            "undone before the models are compared on it."
        )
    return [*traces_of(old, new, known, np.ones(len(efforts), bool))]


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
