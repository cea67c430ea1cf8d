"""Training a whole arm, or only its payload, on a design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify import engine, inertia
from linkfit.identify.compensation import compensate
from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.predict import Predictor
from linkfit.identify.dynamics.regression import TERMS, Choice, Estimate, Motor, Regression
from linkfit.identify.dynamics.result import fitted_robot
from linkfit.identify.inertia import InertiaSpace
from linkfit.robot.drive import Drive
from linkfit.robot.robot import Robot

#: Coarse candidates: the sigmoid's half-way speed as a share of the top speed, and the presliding
#: as a share of the range. Later passes try these multiples of the best.
_SPEEDS, _TRAVELS = np.geomspace(0.15, 0.003, 6), np.geomspace(0.02, 4e-5, 6)
_FINER = [ratio ** np.arange(-2, 3) for ratio in (1.3, 1.06)] + [np.ones(1)]


@dataclass(frozen=True, eq=False)
class Plan:
    """All that was chosen. `shapes` holds a drive for each shape, and is empty for a payload."""

    regression: Regression
    choice: Choice
    shapes: Sequence[Drive]
    change: np.ndarray


def modelled(robot: Robot, design: Design) -> np.ndarray:
    """The robot's efforts at the design's rows. With no inertias it gives none."""
    predictor = Predictor(robot)
    return design.filtered(lambda m: predictor(m.q, m.v, m.a))


def _weighed(regression: Regression, choice: Choice, folds: Sequence[int]) -> Estimate:
    """Weigh each joint by its residuals' size and by how few of them are independent, and fit."""
    rows = np.isin(regression.fold, folds)
    noise = np.sqrt(np.mean(regression.measured[rows] ** 2, axis=0)) + 1e-9
    floor = 1e-4 * noise + 1e-6 * noise.max()
    regression.weigh(3 / noise)
    estimate = regression.estimate(replace(choice, strength=0.1), folds)
    misses = [residuals for residuals, _ in regression.blocks(choice, estimate, rows)]
    worth = np.median([engine.independent_rows([miss]) / len(miss) for miss in misses])
    regression.weigh(np.sqrt(worth) / np.maximum([engine.rms(miss) for miss in misses], floor))
    return estimate


def plan_arm(
    robot: Robot, design: Design, coupling: np.ndarray, fold: np.ndarray, folds: Sequence[int]
) -> Plan:
    """Choose terms and shapes on `folds`, in passes: loads and finer shapes need a first fit."""
    prior = inertia.priors(robot.chain)
    if not robot.has_inertias:
        prior *= (
            0.7 * engine.rms(design.measured) / (engine.rms(design.rigid @ prior.ravel()) + 1e-12)
        )
    space, idle = InertiaSpace.about(prior), Drive.idle(robot.joint_names, coupling)
    top = np.abs(design.picked("v") @ coupling.T).max(axis=0)
    top = np.maximum(top, 0.05 * top.max())
    span = np.maximum(np.ptp(design.picked("q") @ coupling.T, axis=0), 0.1 * top)
    grids = {"sharpness": 1 / np.outer(_SPEEDS, top), "presliding": np.outer(_TRAVELS, span)}
    ease = 0.01 * np.sqrt(np.mean(design.measured**2, axis=0)) + 1e-9
    shared = {**idle.weights, "creep": 0.01 * top, "ease": ease}
    choice, inertias = Choice((Motor(sharpness=3, presliding=3),) * len(top)), prior
    for finer in (*_FINER, None):
        shapes = [
            replace(idle, weights=shared | {"sharpness": sharpness, "presliding": presliding})
            for sharpness, presliding in zip(*grids.values(), strict=True)
        ]
        loads = [design.gravity(motion, inertias) for motion in design.motions]
        terms = np.array([design.drive_terms(shaped, loads) for shaped in shapes])
        regression = Regression(space, design.rigid, terms, coupling, design.measured, fold)
        choice = regression.choose(choice, folds, _weighed(regression, choice, folds).change)
        estimate = regression.estimate(choice, folds)
        if finer is not None:
            for name, grid in grids.items():
                places = regression.between_shapes(choice, name, folds, estimate.change)
                grids[name] = np.outer(finer, grid[0] * (grid[1] / grid[0]) ** places)
            middle, inertias = len(finer) // 2, estimate.inertias
            choice = replace(
                choice, motors=tuple(Motor(m.terms, middle, middle) for m in choice.motors)
            )
    return Plan(regression, choice, shapes, estimate.change)


def plan_payload(robot: Robot, design: Design, fold: np.ndarray, folds: Sequence[int]) -> Plan:
    """One more body, fixed to the last, to explain what the robot does not."""
    chain, last = robot.chain, robot.chain.depth - 1
    columns, size = (
        design.rigid[..., 10 * last :][..., :10],
        max(robot.reach / 15, 0.01) if np.isfinite(robot.reach) else 0.05,
    )
    unit = inertia.blob(1.0, chain.T_last_tool[:3, 3], size)
    loaded, added = robot, np.zeros(10)
    for _ in range(2):  # Friction that depends on load changes with the payload.
        leftover = design.measured - modelled(loaded, design) + columns @ added
        mass = max(np.sum(leftover * (columns @ unit)) / np.sum((columns @ unit) ** 2), 1e-3)
        space, none = (
            InertiaSpace.about(mass * unit[None]),
            np.empty((1, len(leftover), 0, len(TERMS))),
        )
        regression = Regression(
            space, columns, none, np.empty((0, leftover.shape[1])), leftover, fold
        )
        change = _weighed(regression, Choice(()), folds).change
        plan = Plan(regression, regression.choose(Choice(()), folds, change), (), change)
        loaded, estimate = realise(robot, design, plan, folds, 0)
        added = estimate.inertias[0]
    return plan


def realise(
    robot: Robot, design: Design, plan: Plan, folds: Sequence[int], seed: int
) -> tuple[Robot, Estimate]:
    """The robot that a plan gives on `folds`."""
    regression, motors = plan.regression, plan.choice.motors
    estimate = regression.estimate(plan.choice, folds)
    if not plan.shapes:
        inertias = np.array([body.inertia for body in robot.chain.bodies])
        inertias[robot.chain.depth - 1] += estimate.inertias[0]
        return fitted_robot(robot, inertias, None), estimate
    weights = dict(plan.shapes[0].weights) | dict(zip(TERMS, estimate.drive.T, strict=True))
    for name in ("sharpness", "presliding"):
        weights[name] = np.array(
            [plan.shapes[getattr(m, name)].weights[name][k] for k, m in enumerate(motors)]
        )
    drive = replace(plan.shapes[0], weights=weights)
    rows = np.isin(regression.fold, folds)
    leftover = design.measured - modelled(fitted_robot(robot, estimate.inertias, drive), design)
    x = np.column_stack([design.picked("q"), design.picked("v")])[rows]
    effect = np.broadcast_to(np.diag(regression.weights), (len(x), *drive.coupling.shape))
    nets = None
    # Nets fade away from what they saw, so the test is whether they help when the arm comes back.
    late = engine.held_out_rows(len(x), 24)
    for held_out in (late[::-1], late):  # One split may agree by chance.
        if not (nets := compensate(x, leftover[rows] * regression.weights, held_out, effect, seed)):
            break
    return fitted_robot(robot, estimate.inertias, replace(drive, compensation=nets)), estimate
