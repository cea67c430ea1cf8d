"""Training a whole arm, or only its payload, on a design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.identify import engine, inertia
from linkfit.identify.compensation import compensate
from linkfit.identify.dynamics.conditions import Conditions
from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.evidence import joint_rms
from linkfit.identify.dynamics.predict import Predictor
from linkfit.identify.dynamics.regression import (
    LOAD_TERMS,
    TERMS,
    Choice,
    DynamicsEstimate,
    Motor,
    Regression,
)
from linkfit.identify.dynamics.result import fitted_robot
from linkfit.identify.inertia import FittedBodies
from linkfit.robot.description import Chain
from linkfit.robot.drive import SPRING, Drive
from linkfit.robot.robot import Robot

#: Coarse candidates: the sigmoid's half-way speed as a share of the top speed, and the presliding
#: as a share of the range. Later passes try these multiples of the best.
_SPEEDS, _TRAVELS = np.geomspace(0.15, 0.003, 6), np.geomspace(0.02, 4e-5, 6)
_FINER = [ratio ** np.arange(-2, 3) for ratio in (1.3, 1.06)] + [np.ones(1)]
_GAIN_STEPS = 3  # Each changes a gain by up to four times.
#: A load's centre may be so many of its usual radii from the tool, and a log is worth so many rows.
_LOAD_REACH, _LOAD_ROWS = 5.0, 60
_UNSEEN = 1e-6  # Of the largest singular value.
_RIGID_SHARE = 0.7  # Of the efforts, as a guess for an arm with no inertias. The rest is friction.


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """All that was chosen. `shapes` holds a drive for each shape, and is empty for a payload.

    `change` is the inertias' coordinates, about which choices are compared. The `regression` is
    on the design of the `conditions`.
    """

    bodies: FittedBodies
    regression: Regression
    choice: Choice
    shapes: Sequence[Drive]
    change: np.ndarray
    conditions: Conditions

    def errors(self, folds: Sequence[int], counted: np.ndarray | None = None) -> np.ndarray:
        """(joints,): the RMS that it leaves of the `folds` that it is trained on.

        What is not `counted` (rows, joints) is taken as zero, and has no say in the weights.
        """
        regression = self.regression
        estimate, rows = regression.estimate(self.choice, folds), np.isin(regression.fold, folds)
        blocks = list(regression.blocks(self.choice, estimate, rows))
        if counted is None or counted.all():
            return joint_rms(np.column_stack([r for r, _ in blocks]))
        weighted = zip(blocks, (regression.weights * counted[rows]).T, strict=True)
        r, J = engine.condensed(engine.gram((w * r, w[:, None] * J) for (r, J), w in weighted))
        step = np.linalg.lstsq(J, r, rcond=_UNSEEN)[0]
        return joint_rms(np.column_stack([r - J @ step for r, J in blocks]) * counted[rows])

    def refined(self, folds: Sequence[int]) -> "TrainingPlan":
        """With the conditions one step nearer to those that `folds` show."""
        old, design = self.regression, self.conditions.design
        estimate = old.estimate(self.choice, folds)
        totals, rows = self.bodies.totals(estimate.inertias), np.isin(old.fold, folds)
        conditions = self.conditions.refined(old, self.choice, estimate, totals, rows)
        new, known = conditions.design, self.bodies.known
        measured = old.measured + _unknown_part(new, known) - _unknown_part(design, known)
        rigid = new.rigid if self.shapes else new.rigid[..., self.bodies.columns]
        regression = old.with_data(rigid=rigid, measured=measured)
        return replace(self, regression=regression, change=estimate.change, conditions=conditions)


def modelled(robot: Robot, design: Design) -> np.ndarray:
    """The robot's efforts at the design's rows, with its load. With no inertias it gives none."""
    predictor, own = Predictor(robot), np.array([body.inertia for body in robot.chain.bodies])
    return design.filtered(lambda m: predictor(m.q, m.v, m.a, inertias=design.carrying(m, own)))


def _unknown_part(design: Design, known: np.ndarray) -> np.ndarray:
    """What the `known` inertias (bodies, 10) and the design's load leave of the efforts."""
    left = design.measured - design.rigid @ known.ravel()
    return left - design.load_columns @ design.load if design.loaded else left


def _weighed(regression: Regression, choice: Choice, folds: Sequence[int]) -> DynamicsEstimate:
    """Weigh each joint by its residuals' size and by how few of them are independent, and fit."""
    rows = np.isin(regression.fold, folds)
    efforts = joint_rms(regression.measured[rows]) + 1e-9
    regression.weigh(3 / efforts)  # At first, a third of each effort counts as noise.
    estimate = regression.estimate(replace(choice, strength=0.1), folds)
    residuals = [r for r, _ in regression.blocks(choice, estimate, rows)]
    independent = np.median([engine.independent_rows([r]) / len(r) for r in residuals])
    # An exact or unloaded joint must not get all the weight.
    noise = np.maximum([engine.rms(r) for r in residuals], 1e-4 * efforts + 1e-6 * efforts.max())
    regression.weigh(np.sqrt(independent) / noise)
    return estimate


def _guessed(chain: Chain, design: Design) -> np.ndarray:
    """Inertias of the efforts' size: the chain's own or a plain guess, whichever is more alike."""
    measured = _unknown_part(design, inertia.payloads(chain))
    massless = replace(chain, bodies=tuple(replace(b, inertia=b.payload) for b in chain.bodies))
    guesses = []
    for prior in map(inertia.priors, (chain, massless)):
        size = engine.rms(design.rigid @ prior.ravel()) + 1e-12
        guesses.append(prior * _RIGID_SHARE * engine.rms(measured) / size)
    return min(guesses, key=lambda prior: engine.rms(design.rigid @ prior.ravel() - measured))


def plan_arm(
    robot: Robot,
    fold: np.ndarray,
    conditions: Conditions,
    folds: Sequence[int],
    *,
    known_masses: bool,
    sprung: Sequence[int],
    carried: np.ndarray | float = 0.0,
) -> TrainingPlan:
    """Choose terms and shapes on `folds`, in passes: loads and finer shapes need a first fit.

    The `sprung` motors have a spring. The last link starts with `carried` (10,) added to it.
    """
    design, coupling, prior = conditions.design, conditions.coupling, inertia.priors(robot.chain)
    if not known_masses:
        prior = _guessed(robot.chain, design)
    prior[robot.chain.depth - 1] += carried
    bodies = FittedBodies.arm(robot.chain, prior)
    idle = replace(Drive.idle(robot.joint_names, coupling), centrifugal=True)
    # A motor that hardly moves borrows its scales from the others.
    top = np.abs(design.picked("v") @ coupling.T).max(axis=0)
    top = np.maximum(top, 0.05 * top.max())
    span = np.maximum(np.ptp(design.picked("q") @ coupling.T, axis=0), 0.1 * top)
    grids = {"sharpness": 1 / np.outer(_SPEEDS, top), "presliding": np.outer(_TRAVELS, span)}
    shared = {**idle.weights, "creep": 0.01 * top, "ease": 0.01 * joint_rms(design.measured) + 1e-9}
    choice, inertias = Choice((Motor(sharpness=3, presliding=3),) * len(top)), prior
    lags = bool(design.lag)
    for joint in sprung:
        shapes_of_spring = SPRING[:1] if robot.prismatic[joint] else SPRING
        choice = choice.moved([(term, 1) for term in shapes_of_spring], [joint])
    for finer in (*_FINER, None):
        shapes = [
            replace(idle, weights=shared | {"sharpness": sharpness, "presliding": presliding})
            for sharpness, presliding in zip(*grids.values(), strict=True)
        ]
        design, totals = conditions.design, bodies.totals(inertias)
        loads = design.loads(totals, idle.centrifugal)
        terms = np.array([design.drive_terms(shaped, loads) for shaped in shapes])
        measured = _unknown_part(design, bodies.known)
        regression = Regression(
            bodies.space, design.rigid, measured, fold=fold, terms=terms, gearing=coupling
        )
        change = _weighed(regression, choice, folds).change
        if design.loaded and finer is _FINER[0]:  # Gains start far off, and weigh the joints.
            for _ in range(_GAIN_STEPS):
                plan = TrainingPlan(bodies, regression, choice, shapes, change, conditions)
                plan = plan.refined(folds)
                regression, conditions = plan.regression, plan.conditions
                change = _weighed(regression, choice, folds).change
        choice = regression.choose(choice, folds, change)
        if finer is None and any(motor.terms & LOAD_TERMS for motor in choice.motors):
            still = [replace(shaped, centrifugal=False) for shaped in shapes]
            terms = np.array([design.drive_terms(still[0], design.loads(totals, False))])
            trials = [(regression, shapes), (regression.with_data(terms=terms), still)]
            regression, shapes = min(
                trials, key=lambda t: t[0].held_out_cost(choice, folds, change)
            )
        estimate = regression.estimate(choice, folds)
        if finer is not None:
            totals, rows = bodies.totals(estimate.inertias), np.isin(fold, folds)
            # Until friction's shapes are fine, they mimic a lag, and would draw a true one away.
            held = replace(conditions, free_lag=False) if lags and len(finer) > 1 else conditions
            stepped = held.refined(regression, choice, estimate, totals, rows)
            conditions = replace(stepped, free_lag=conditions.free_lag)
            for name, grid in grids.items():
                places = regression.between_shapes(choice, name, folds, estimate.change)
                grids[name] = np.outer(finer, grid[0] * (grid[1] / grid[0]) ** places)
            middle, inertias = len(finer) // 2, estimate.inertias
            motors = tuple(Motor(motor.terms, middle, middle) for motor in choice.motors)
            choice = replace(choice, motors=motors)
    return TrainingPlan(bodies, regression, choice, shapes, estimate.change, conditions)


def plan_payload(
    robot: Robot, fold: np.ndarray, conditions: Conditions, folds: Sequence[int]
) -> TrainingPlan:
    """One more body, fixed to the last, to explain what the robot does not."""
    design, chain, no_motors = conditions.design, robot.chain, Choice(())
    radius = max(robot.reach / 15, 0.01) if np.isfinite(robot.reach) else 0.05
    kilogram = inertia.blob(1.0, chain.T_last_tool[:3, 3], radius)
    rigid = design.rigid[..., FittedBodies.payload(chain, kilogram).columns]
    terms, gearing = np.empty((1, len(rigid), 0, len(TERMS))), np.empty((0, rigid.shape[1]))
    loaded, added = robot, np.zeros(10)
    for _ in range(2):  # Friction that depends on load changes with the payload.
        leftover = design.measured - modelled(loaded, design) + rigid @ added
        bodies = FittedBodies.payload(chain, _likely_load(rigid, leftover, kilogram, radius))
        regression = Regression(
            bodies.space, rigid, leftover, fold=fold, terms=terms, gearing=gearing
        )
        change = _weighed(regression, no_motors, folds).change
        choice = regression.choose(no_motors, folds, change)
        plan = TrainingPlan(bodies, regression, choice, (), change, conditions).refined(folds)
        loaded, estimate = realise(robot, plan, folds, 0)
        added, conditions, design = estimate.inertias[0], plan.conditions, plan.conditions.design
    return plan


def _likely_load(
    rigid: np.ndarray, efforts: np.ndarray, kilogram: np.ndarray, radius: float
) -> np.ndarray:
    """(10,): a round body where plain least squares puts the load, to be the prior's centre.

    Where the `efforts` are silent, it is like the `kilogram` at the tool.
    """
    table = np.concatenate([rigid, efforts[..., None]], axis=-1)
    mass = max(np.sum(efforts * (rigid @ kilogram)) / np.sum((rigid @ kilogram) ** 2), 1e-3)
    sizes = mass * np.repeat([1.0, _LOAD_REACH * radius, (_LOAD_REACH * radius) ** 2], [1, 3, 6])
    load = mass * kilogram
    for _ in range(3):  # Each joint counts by what is left of it.
        left = table[..., -1] - rigid @ load
        rows = (table / (joint_rms(left) + 1e-9)[:, None]).reshape(-1, 11)
        products = rows.T @ rows * _LOAD_ROWS / len(table)
        normal = products[:-1, :-1] + np.diag(sizes**-2.0)
        load = engine.solve_positive(normal, products[:-1, -1] + mass * kilogram / sizes**2)
    if not load[0] > mass / 4:
        return mass * kilogram
    centre = load[1:4] / load[0]
    away = float(np.linalg.norm(centre - kilogram[1:4]))
    return inertia.blob(load[0], centre, max(radius, away / 3))


def realise(
    robot: Robot, plan: TrainingPlan, folds: Sequence[int], seed: int
) -> tuple[Robot, DynamicsEstimate]:
    """The robot that a plan gives on `folds`."""
    regression, motors, design = plan.regression, plan.choice.motors, plan.conditions.design
    if plan.conditions.free_gravity:
        robot = replace(robot, setup=replace(robot.setup, gravity=design.chain.gravity))
    estimate = regression.estimate(plan.choice, folds)
    inertias = plan.bodies.totals(estimate.inertias)
    if not plan.shapes:
        return fitted_robot(robot, inertias, None), estimate
    weights = dict(plan.shapes[0].weights) | dict(zip(TERMS, estimate.drive.T, strict=True))
    for name in ("sharpness", "presliding"):
        chosen = [plan.shapes[getattr(motor, name)] for motor in motors]
        weights[name] = np.array([shaped.weights[name][m] for m, shaped in enumerate(chosen)])
    drive = replace(plan.shapes[0], weights=weights)
    rows = np.isin(regression.fold, folds)
    leftover = design.measured - modelled(fitted_robot(robot, inertias, drive), design)
    x = np.column_stack([design.picked("q"), design.picked("v")])[rows]
    effect = np.broadcast_to(np.diag(regression.weights), (len(x), *drive.coupling.shape))
    # Nets fade away from what they saw, so the test is whether they help when the arm comes back.
    late = engine.held_out_rows(len(x), 24)
    for held_out in (late[::-1], late):  # One split may agree by chance.
        nets = compensate(x, leftover[rows] * regression.weights, held_out, effect, seed)
        if nets is None:
            break
    return fitted_robot(robot, inertias, replace(drive, compensation=nets)), estimate
