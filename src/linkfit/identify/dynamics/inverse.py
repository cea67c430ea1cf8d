"""Training an arm on the error of its efforts: the method for logs that give accelerations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from linkfit.errors import warn
from linkfit.identify import engine, regions
from linkfit.identify.dynamics import training
from linkfit.identify.dynamics.assumptions import Assumptions
from linkfit.identify.dynamics.bandwidth import usable_cutoff
from linkfit.identify.dynamics.conditions import WORTH_A_LAG, Conditions
from linkfit.identify.dynamics.design import ROWS_PER_CYCLE, Design
from linkfit.identify.dynamics.evidence import BaseParameters, DriveWeight, Evidence, joint_rms
from linkfit.identify.dynamics.motion import Stretch, low_pass, motion_cutoff, smoothed
from linkfit.identify.dynamics.noise import Leftover, Noise, acceleration_noise, effort_noise
from linkfit.identify.dynamics.payload import centre_in_tool_frame
from linkfit.identify.dynamics.predict import HEADROOM, Predictor, delayed
from linkfit.identify.dynamics.regression import TERMS, DynamicsEstimate
from linkfit.identify.dynamics.result import DynamicsFit, Trace, judged, refused
from linkfit.identify.dynamics.task import DynamicsTask, log_error
from linkfit.identify.dynamics.traces import traces_of, with_own_lag
from linkfit.identify.log import Log
from linkfit.robot.dynamics import bodies_network, regressor_network
from linkfit.robot.robot import Robot

_FEWEST_ROWS = 60  # After thinning: a dozen for each fold.
_FEWEST_CYCLES = 3  # Of the cutoff in a stretch, of which the filter's edges take two.
_LEAST_TESTED = 0.33  # Of the widest cutoff. Below it, the test of rivals would miss harmonics.
_WORTH_A_LOAD = 0.9  # Of the joints' typical error. Choices of friction differ by less.
_WORTH_SINGLING_OUT = 0.98  # The same, of all joints.
_NO_GAIN = (
    "The fit failed: the load shows no joint's gain. Check that only the `loaded=` logs have it, "
    "or record a heavier one, in postures that reach further out."
)
_Planner = Callable[[Conditions, Sequence[int]], training.TrainingPlan]


def fit_by_inverse_dynamics(task: DynamicsTask, cutoff: float | None) -> DynamicsFit:
    """`cutoff` (Hz) is the filter's, or None to choose it from the logs."""
    robot, parts = task.robot, task.stretches(task.logs, with_effort=True)
    unit = "N·m or N" if robot.prismatic.any() else "N·m"
    widest = _filled(_blank(robot, cutoff or motion_cutoff(parts)), parts, task.logs[0])
    usable = cutoff or usable_cutoff(widest, task.coupling)
    assumptions = _tested(task, widest, parts, usable)
    if failure := assumptions.failure:
        return refused(robot, failure, sum(assumptions.explanations, []), unit)

    conditions = assumptions.conditions(widest)
    if not cutoff and (conditions.design.lag or conditions.free_gravity):
        usable = usable_cutoff(conditions.design, task.coupling)
    design = replace(conditions.design, cutoff=usable)
    if usable < widest.cutoff:
        design = _filled(design, parts, task.logs[0])
    if task.loaded:
        loaded = _filled(design, task.stretches(task.loaded, with_effort=True), task.loaded[0])
        motions = [*design.motions, *loaded.motions]
        design = replace(design, motions=motions, loaded=frozenset(loaded.motions))
    fit, design = _fit(task, assumptions, replace(conditions, design=design), parts, unit)
    if fit.failure or task.payload:
        return fit
    return replace(fit, model=_with_best_cutoff(fit.model, parts, design))


def assumptions_of(task: DynamicsTask, parts: Sequence[Stretch]) -> Assumptions | None:
    """For another method, which fits no tilt. None if the logs' `parts` give no usable efforts."""
    design = _with_motions(_blank(task.robot, motion_cutoff(parts)), parts)
    if _is_too_short(design) or _is_constant(design):
        return None
    return _tested(task, design, parts, usable_cutoff(design, task.coupling), fits_tilt=False)


def _blank(robot: Robot, cutoff: float) -> Design:
    return Design(
        robot.chain, regressor_network(robot.chain), bodies_network(robot.chain), [], cutoff
    )


def _tested(
    task: DynamicsTask,
    widest: Design,
    parts: Sequence[Stretch],
    usable: float,
    fits_tilt: bool = True,
) -> Assumptions:
    design = replace(widest, cutoff=max(usable, _LEAST_TESTED * widest.cutoff))
    noise = Noise(effort_noise(parts, design.cutoff), acceleration_noise(parts, design.cutoff))
    return Assumptions.tested(task, design, noise, fits_tilt)


def _fit(
    task: DynamicsTask,
    assumptions: Assumptions,
    conditions: Conditions,
    parts: Sequence[Stretch],
    unit: str,
) -> tuple[DynamicsFit, Design]:
    """The judged fit, and the design with the conditions that it found."""
    robot, design = task.robot, conditions.design
    # A joint that hardly moves must not have its noise scaled up to the others' motion.
    state = [x / (x.std(axis=0) + 0.1 * x.std(axis=0).max()) for x in map(design.picked, "qv")]
    fold = regions.folds(np.column_stack(state), regions.FOLDS, np.random.default_rng(task.seed))
    every = np.unique(fold).tolist()
    seen = every if task.tests else every[1:]
    if task.payload:
        planner: _Planner = partial(training.plan_payload, robot, fold)
        plan = planner(conditions, seen)
    else:
        planner, plan = _arm_planner(task, assumptions, conditions, fold, seen)
        plan = _with_simplest_lag(planner, plan, seen)
    fitted, estimate = training.realise(robot, plan, seen, task.seed)
    design = plan.conditions.design
    traces = [*traces_of(robot, fitted, design, ~np.isin(fold, seen))]
    if task.tests:
        tests = task.stretches(task.tests, with_effort=True)
        unseen = with_own_lag(fitted, _filled(design, tests, task.tests[0]))
        tested = [*traces_of(robot, fitted, unseen, np.ones(len(unseen.measured), bool))]
        leftover, traces = _leftover(fitted, unseen, tests, tested), traces + tested
    else:  # Now that it has been judged, the model may learn from all rows, its shapes too.
        leftover = _leftover(fitted, design, parts, traces)
        plan = planner(replace(plan.conditions, free_lag=bool(design.lag)), every)
        fitted, estimate = training.realise(robot, plan, every, task.seed)
    conditions, design = plan.conditions, plan.conditions.design
    evidence = _evidence(design, plan, estimate)
    found = [*conditions.gravity(robot.gravity), *conditions.gain_parameters(task.wiring.gain)]
    found += [conditions.lag] if conditions.lag else []
    found += centre_in_tool_frame(evidence) if task.payload else []
    fit = judged(task, fitted, traces, evidence, unit, leftover=leftover, further=found)
    if design.lag:
        fit = replace(fit, lag_joints=tuple(robot.joint_names[j] for j in design.late))
    if misread := assumptions.scale_of_payload(design):
        return fit.failed(robot, *misread), design
    if task.loaded and not any(gain.determined for gain in fit.gain):
        return fit.failed(robot, _NO_GAIN), design
    if misweighed := assumptions.misweighed_load(conditions):
        return fit.failed(robot, *misweighed), design
    masses = assumptions.implausible_masses(design, plan.bodies.totals(estimate.inertias))
    if masses := masses or assumptions.impossible_masses(design, fit.training):
        findings = [*assumptions.suspected, masses]
        return fit.failed(robot, assumptions.doubt(masses), findings), design
    if failure := assumptions.unexplained(fit):
        return fit.failed(robot, failure), design
    return replace(fit, unchecked=tuple(assumptions.wording.unchecked(assumptions.rivals))), design


def _arm_planner(
    task: DynamicsTask,
    assumptions: Assumptions,
    conditions: Conditions,
    fold: np.ndarray,
    seen: Sequence[int],
) -> tuple[_Planner, training.TrainingPlan]:
    """How to plan, and the plan on the `seen` folds.

    It starts from the file's masses, or with a load that nobody has stated if that does clearly
    better.
    """
    bare = partial(
        training.plan_arm, task.robot, fold, known_masses=task.known_masses, sprung=task.sprung
    )
    plan = bare(conditions, seen)
    errors = plan.errors(seen)
    if (load := assumptions.missed_payload(plan.conditions.design, errors)) is None:
        return bare, plan
    laden = partial(bare, carried=load)
    other = laden(conditions, seen)
    if _error_ratio(other, plan, seen) > _WORTH_A_LOAD:
        return bare, plan
    if task.known_masses:
        warn(
            f"The tool seems to carry a load of roughly {load[0]:.1g} kg that the robot's file "
            "lacks. It is fitted as a part of the last link."
        )
    return laden, other


def _with_simplest_lag(
    planner: _Planner, plan: training.TrainingPlan, seen: Sequence[int]
) -> training.TrainingPlan:
    """No lag, or else one of all joints, unless that of a few does clearly better.

    Friction's memory and a lag mimic each other, so each rival gets the shapes that suit it.
    """

    def under(lag: float, free: bool) -> training.TrainingPlan:
        design = plan.conditions.design.under(lag=lag, late=())
        return planner(replace(plan.conditions, design=design, free_lag=free), seen)

    design = plan.conditions.design
    if design.late and (design.lag or plan.conditions.sticks):
        shared = under(design.lag, free=True)
        if not design.lag or _error_ratio(plan, shared, seen) > _WORTH_SINGLING_OUT:
            plan = shared
    design = plan.conditions.design
    if not design.lag:
        return plan
    prompt = under(0.0, free=False)
    return plan if _error_ratio(plan, prompt, seen, design.is_late) < WORTH_A_LAG else prompt


def _error_ratio(
    new: training.TrainingPlan,
    old: training.TrainingPlan,
    seen: Sequence[int],
    joints: np.ndarray | slice = slice(None),
) -> float:
    """The typical one over these `joints`, in the rows that both plans trust."""
    counted = new.conditions.trusted_rows & old.conditions.trusted_rows
    ours, theirs = (plan.errors(seen, counted)[joints] + 1e-12 for plan in (new, old))
    return float(stats.gmean(ours / theirs))


def _with_motions(design: Design, parts: Sequence[Stretch]) -> Design:
    """A `design` with the motions of these `parts` in place of its own."""
    long = [part for part in parts if np.ptp(part.time) * design.cutoff > _FEWEST_CYCLES]
    return replace(design, motions=[smoothed(part, HEADROOM * design.cutoff) for part in long])


def _is_too_short(design: Design) -> bool:
    return not design.motions or sum(map(len, design.picks)) < _FEWEST_ROWS


def _is_constant(design: Design) -> bool:
    return bool(np.ptp(design.measured, axis=0).max() < 1e-12)


def _filled(design: Design, parts: Sequence[Stretch], first: Log) -> Design:
    """`_with_motions`, if they are enough for a fit. An error names the `first` log."""
    design, cutoff = _with_motions(design, parts), design.cutoff
    if _is_too_short(design):
        seconds = (_FEWEST_ROWS / ROWS_PER_CYCLE + 2) / cutoff
        raise log_error(
            first,
            f"is too short: at a cutoff of {cutoff:.3g} Hz, a fit needs about {seconds:.2g} s of "
            "motion with no gap. Record for longer.",
        )
    if _is_constant(design):
        raise log_error(first, "cannot be fitted: its efforts are constant. Check their columns.")
    return design


def _leftover(
    fitted: Robot, design: Design, parts: Sequence[Stretch], traces: Sequence[Trace]
) -> Leftover:
    """The noise is that of the efforts, and what the encoders' adds to the model's."""
    variance, q = effort_noise(parts, design.cutoff) ** 2, design.picked("q")
    if design.gain is not None:
        variance = design.gain**2 @ variance
    few, predictor = q[:: 1 + len(q) // 100], Predictor(fitted)
    rest = np.zeros_like(few)
    for push in np.diag(acceleration_noise(parts, design.cutoff)):
        variance += joint_rms(predictor(few, rest, rest + push) - predictor(few, rest, rest)) ** 2
    residuals = np.concatenate([trace.after - trace.measured for trace in traces])
    return Leftover.of(fitted.joint_names, np.sqrt(variance), residuals, q=q, v=design.picked("v"))


def _evidence(design: Design, plan: training.TrainingPlan, estimate: DynamicsEstimate) -> Evidence:
    regression, efforts = plan.regression, joint_rms(design.measured)
    speed, acceleration = (design.picked(name).std(axis=0).mean() for name in "va")
    base = BaseParameters.of(design.chain, design.regressor, plan.bodies, speed, acceleration)
    weights = []
    for m, k in np.argwhere(plan.choice.mask):
        size = engine.rms(regression.terms[plan.choice.motors[m].shape_of(TERMS[k]), :, m, k])
        weights.append(DriveWeight(TERMS[k], m, estimate.drive[m, k], efforts[m] / (size + 1e-300)))
    used = np.r_[base.leads, estimate.inertias.size + np.arange(len(weights))]
    blocks = regression.blocks(plan.choice, estimate, np.ones(len(design.measured), bool))
    weighted = zip(blocks, regression.weights, strict=True)
    return Evidence(
        base=base,
        inertias=estimate.inertias,
        weights=weights,
        uncertainty=engine.uncertainty((w * r, w * J[:, used]) for (r, J), w in weighted),
        efforts=efforts,
        velocities=design.picked("v"),
    )


def _with_best_cutoff(robot: Robot, parts: Sequence[Stretch], design: Design) -> Robot:
    """Too low a cutoff loses real accelerations, and too high a one lets the encoders' noise in."""
    assert robot.drive
    predictor, part = Predictor(robot), max(parts, key=lambda part: len(part.time))
    minute = slice(int(60 * part.rate))
    time, cutoff = part.time[minute], design.cutoff
    effort = delayed(time, part.effort[minute], -design.lag, design.is_late)
    part = Stretch(time, part.q[minute], effort if design.gain is None else effort @ design.gain.T)

    def mean_square_error(trial: float) -> float:
        m = smoothed(part, HEADROOM * cutoff, trial)
        efforts = [np.interp(part.time, m.time, y) for y in predictor(m.q, m.v, m.a).T]
        residuals = low_pass(np.column_stack(efforts) - part.effort, 2 * cutoff, part.rate)
        edge = len(residuals) // 20
        return float(np.mean(residuals[edge : len(residuals) - edge] ** 2))

    best = min((cutoff * np.geomspace(0.6, HEADROOM, 5)).tolist(), key=mean_square_error)
    return replace(robot, fitted_drive=replace(robot.drive, cutoffs=(HEADROOM * cutoff, best)))
