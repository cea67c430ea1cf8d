"""Calibration from start to finish."""

from dataclasses import replace
from math import inf

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.identify.calibration.candidates import ValidatedModel, best_model, least_noise, visible
from linkfit.identify.calibration.estimate import CalibrationProblem, Distances
from linkfit.identify.calibration.geometry import ARM, Geometry
from linkfit.identify.calibration.measurements import Measurements, position_errors
from linkfit.identify.calibration.placing import (
    is_correction,
    is_tip,
    seats,
    size_of,
    with_moves,
)
from linkfit.identify.calibration.rezeroing import limit_notes, with_safe_limits, with_zeros
from linkfit.identify.calibration.slips import check_steady
from linkfit.identify.calibration.start import Frame, Start, find_start
from linkfit.identify.calibration.verdict import CalibrationFit, Comparison, Rivals, improves
from linkfit.identify.calibration.wiring import Wiring, last_reversed
from linkfit.parameter import Parameter
from linkfit.robot import frames, workspace
from linkfit.robot.deflection import Deflection
from linkfit.robot.records import CalibrationRecord
from linkfit.robot.robot import Robot

MAX_POINTS, MAX_JOINTS = 50, 20  # Each adds columns to a dense Jacobian.
_UPDATE_FIRMNESS = 5.0  # Wear is expected to be this much smaller than a drawing's errors.
_DETERMINED = 0.7  # Of the prior's standard deviation. Then the data weigh more than the prior.
_MOST_GROWTH = 0.03  # Of half the reach: more than manufacturing changes the links in all.
#: A zero is named if it is out by more radians, and more standard errors, than these. A slide's
#: counts in half reaches. No factory leaves so much.
_LARGE_OFFSET, _SURE = np.radians(1), 3.0
#: Another wiring wins if it leaves so much less noise, among enough rows that this is no chance.
_LESS_NOISE, _FEWEST_TO_REWIRE = 1.6, 20
_NOTABLE_SHIFT = 1e-3  # m, of a tip. A flange is seldom out by as much.
_NEAR_AXIS = 0.03  # Of half the reach. A point that is further off shows the sign in a rough fit.


def fit_calibration(
    robot: Robot,
    data: Measurements,
    test: Measurements | None,
    *,
    frame: Frame,
    distances: Distances,
    seed: int,
) -> CalibrationFit:
    """Fit `robot` to `data`, and judge it on `test` or else by cross-validation."""
    notes: list[str] = []
    data = _without_lone_touches(data, notes)
    _check(robot, data, frame == "unknown", distances)
    if test is not None:
        test = _without_lone_touches(test, notes)
        _check_test(data, test)

    # The zeros, the instrument and the tool may be anywhere, so they are found roughly first.
    geometry = _geometry(robot)
    start = find_start(robot, data, frame, geometry.length)
    _check_distances(robot, data, start, distances)
    geometry = _started(geometry, start)
    problem, x, unseen = _problem(robot, geometry, data, start, distances, frame == "unknown")
    best, folds = best_model(problem, problem.start(x, start.plausible), seed)
    notes += check_steady(best.problem, best.estimate)
    doubt = _check_close_wirings(robot, data, start, best, frame)

    instrument, *moves = geometry.moves(best.estimate.x)
    moves[-1] = frames.pose(start.tool[:3, :3]) @ moves[-1]
    T_base_instrument = None
    if frame == "unknown":
        T_base_instrument = frames.invert(instrument) @ start.T_base_instrument
    parameters, reached = _parameters(best, start), data.q[folds >= 0]
    large = _large_offsets(geometry, parameters)
    model = with_zeros(_calibrated(robot, best, moves, parameters), start.zeros)
    model = with_safe_limits(model, large, reached)

    rivals, fitted = Rivals(robot, model, data, folds, T_base_instrument), data[folds >= 0]
    training = rivals.compare(fitted)
    _check_size(best, training, fitted)
    if test is None:
        held_out = Comparison(rivals.start_held_out(), best.held_out, training.positions)
        test_outliers: dict[str, float] = {}
    else:
        held_out, test_outliers = rivals.tested(test)
    better = improves(held_out.before, held_out.after, geometry.length)
    verdict = _verdict(held_out, better, "held-out rows" if test is None else "the test")
    if better:
        verdict = f"{verdict} {doubt}".strip()
        notes += [*start.notes, *limit_notes(robot, model)]
        notes += _frame_notes(robot, model, moves, geometry.length)
    if data.kind == "points" and not distances:
        notes.append("With no `distances=`, the arm's overall size cannot be seen, and is kept.")
    return CalibrationFit(
        model=model if better else robot,
        failure=None if better else verdict,
        verdict=verdict,
        parameters={parameter.name: parameter for parameter in parameters},
        training_error=float(position_errors(training.after).mean()),
        held_out_error=float(position_errors(held_out.after).mean()),
        unit="m",
        kind=data.kind,
        tested=test is not None,
        held_out=held_out,
        training=training,
        large_offsets=large,
        hidden_offsets=start.hidden,
        unseen=[geometry.changes[k].name for k in unseen],
        blunders=rivals.outliers() | test_outliers,
        needs_motion=_needs_motion(robot, fitted.q),
        noise=float(best.estimate.noise[0]),
        spread=_spread(best),
        compliant=bool((best.problem.free >= geometry.compliance).any()),
        compensation_nets=len(best.nets.scales) if best.nets else 0,
        T_base_instrument=T_base_instrument,
        notes=notes,
    )


def _started(geometry: Geometry, start: Start) -> Geometry:
    """With the tool turned as it was found, and with the zeros that were far out marked."""
    chain, turn = geometry.chain, frames.pose(start.tool[:3, :3])
    rough = frozenset(np.array(chain.joint_names)[start.zeros != 0].tolist())
    return replace(
        geometry, chain=replace(chain, T_last_tool=chain.T_last_tool @ turn), rough=rough
    )


def _problem(
    robot: Robot,
    geometry: Geometry,
    data: Measurements,
    start: Start,
    distances: Distances,
    frame: bool,
) -> tuple[CalibrationProblem, np.ndarray, np.ndarray]:
    """The full fit, the changes that it starts from, and those that it cannot see.

    The `geometry` is that of this `start`.
    """
    x = np.zeros(len(geometry.changes))
    x[ARM : ARM + 6] = geometry.six_of(1, start.mounting)
    x[geometry.tool : geometry.tool + 3] = start.tool[:3, 3] @ start.tool[:3, :3]
    # With its readings put right, the arm is fitted like any other.
    in_base = replace(data.in_base(start.T_base_instrument), q=data.q + start.zeros)

    order = geometry.by_rank()
    if not seats(robot)[0]:  # No origin lies between the base and the first joint.
        order = order[~np.isin(order, ARM + np.arange(6))]
    firmness = _UPDATE_FIRMNESS if robot.calibration else 1.0
    problem = CalibrationProblem(geometry, in_base, order, distances, firmness)
    free, unseen = visible(problem, x, frame)
    if not len(free):
        raise LinkfitError("The joints never move between the rows. Measure in different poses.")
    # A zero slips far more easily than a link bends. If the two look alike, their priors decide.
    zeros = [
        geometry.offset(k)
        for k, body in enumerate(robot.chain.bodies[: robot.chain.depth])
        if body.joint in robot.joint_names and body.joint not in start.hidden
    ]
    doubtful = np.setdiff1d(np.intersect1d(zeros, order), free)
    free, unseen = np.r_[free, doubtful], np.setdiff1d(unseen, doubtful)
    x[unseen] = 0
    return replace(problem, free=free), x, unseen


def _check_close_wirings(
    robot: Robot, data: Measurements, start: Start, best: ValidatedModel, frame: Frame
) -> str:
    """Refuse a wiring that another beats in the full fit, and say if a tie is still one.

    A point near the last axis, or the way that the arm sags, shows only below a drawing's errors.
    """
    kept, geometry = best.estimate.kept, _geometry(robot)
    if kept.sum() < _FEWEST_TO_REWIRE:
        return start.tie.sentence if start.tie else ""

    def noise_with(q: np.ndarray, rough: Start) -> float:
        own, distances = replace(data, q=q), best.problem.distances
        started = best.problem.geometry if rough is start else _started(geometry, rough)
        problem, x, _ = _problem(robot, started, own, rough, distances, frame == "unknown")
        return least_noise(problem, problem.start(x, kept))

    def noise_if(wiring: Wiring, rough: Start | None) -> float:
        q = wiring(data.q)
        try:
            return noise_with(q, rough or find_start(robot, replace(data, q=q), frame, length))
        except LinkfitError:
            return inf

    length, last = geometry.length, robot.chain.bodies[robot.chain.depth - 1]
    lever = np.linalg.norm(np.cross(last.axis, (robot.chain.T_last_tool @ start.tool)[:3, 3]))
    others: list[tuple[Wiring, Start | None]] = [(start.tie.wiring, None)] if start.tie else []
    if data.kind != "poses" and not last.prismatic and lever < _NEAR_AXIS * length:
        others.append((last_reversed(robot), start))
    if not others:
        return ""
    own, noises = noise_with(data.q, start), [noise_if(*other) for other in others]
    if _LESS_NOISE * min(noises) < own:
        wiring = others[int(np.argmin(noises))][0]
        raise LinkfitError(
            f"It seems that {wiring.cause(robot.joint_names)}: the measurements then scatter by "
            f"{min(noises) * 1e3:.2g} mm, and otherwise by {own * 1e3:.2g} mm. {wiring.remedy}"
        )
    tied = [noise < _LESS_NOISE * own for noise in noises]
    if start.tie and tied[0]:
        return start.tie.sentence
    if others[-1][1] is start and tied[-1]:
        return f"The direction of {last.joint} is not checked: the point lies on its axis."
    return ""


def _without_lone_touches(data: Measurements, notes: list[str]) -> Measurements:
    if data.kind != "points":
        return data
    labels, counts = np.unique(data.seen, return_counts=True)
    if len(lone := labels[counts == 1]):
        notes.append(f"A point touched once shows nothing, so {', '.join(lone[:10])} was left out.")
    return data[~np.isin(data.seen, lone)]


def _check(robot: Robot, data: Measurements, frame: bool, distances: Distances) -> None:
    points = data.kind == "points"
    labels = np.unique(data.seen).tolist() if points else []
    least = 6 if frame or points else 3
    if (count := len(np.unique(data.q.round(2), axis=0))) < least:
        raise LinkfitError(
            f"Calibration from {data.kind} needs at least {least} different poses of the arm, and "
            f"there are {count}. A first calibration wants 30 or more."
        )
    if robot.chain.depth > MAX_JOINTS or len(labels) > MAX_POINTS:
        raise LinkfitError(
            f"Calibration takes at most {MAX_JOINTS} joints and {MAX_POINTS} points."
        )
    if points and frame:
        raise LinkfitError("Touches have no instrument's frame. Leave out `frame='unknown'`.")
    if distances and not points:
        raise LinkfitError(f"`distances=` is for labelled points, and these are {data.kind}.")
    for label in (label for pair in distances for label in pair):
        if label not in labels:
            raise unknown_name("point", label, labels, option="distances")


def _check_distances(robot: Robot, data: Measurements, start: Start, distances: Distances) -> None:
    """Generous, since the arm is known only roughly. It has to catch a wrong unit."""
    points = (robot.forward_kinematics(data.q + start.zeros) @ start.tool)[:, :3, 3]
    for pair, metres in distances.items():
        p, q = (np.median(points[data.seen == label], axis=0) for label in pair)
        apart = float(np.linalg.norm(p - q))
        if pair[0] == pair[1] or not 0 < metres <= 2 * apart + 0.2:
            raise LinkfitError(
                f"`distances=` has {metres:g} from {pair[0]} to {pair[1]}, which the arm puts "
                f"about {apart:.3f} m apart. Name two different points, and give metres."
            )


def _check_test(data: Measurements, test: Measurements) -> None:
    if not len(test):
        raise LinkfitError("`test=` has no usable rows. Each point needs two or more.")
    trained = {row.tobytes() for row in data.q.round(6)}
    repeats = [row for row in test.q.round(6) if row.tobytes() in trained]
    if len(repeats) > len(test) / 2:
        raise LinkfitError(
            "The test repeats the poses that are fitted, so it would prove nothing. "
            "Measure other poses, or leave out `test=`."
        )


def _check_size(best: ValidatedModel, training: Comparison, data: Measurements) -> None:
    """A wrong distance would enlarge the whole arm, and the touches would fit as well as ever."""
    geometry = best.problem.geometry
    link_shifts = best.estimate.x[ARM + 6 : geometry.tool].reshape(-1, 6)[:, :3]
    grown = np.linalg.norm(link_shifts) > _MOST_GROWTH * geometry.length
    tolerance = 2 * position_errors(training.after).mean() + 1e-4
    for pair, metres in best.problem.distances.items():
        p, q = (training.positions[data.seen == label].mean(axis=0) for label in pair)
        if grown or not abs(np.linalg.norm(p - q) - metres) < tolerance:
            raise LinkfitError(
                f"{metres:g} m from {pair[0]} to {pair[1]} would make the arm a different size, by "
                "more than calibration explains. Check `distances=`, and which points it joins."
            )


def _geometry(robot: Robot) -> Geometry:
    chain = replace(robot.chain, deflection=None)
    if robot.deflection is None:
        return Geometry(robot.chain, Deflection(chain, robot.base, np.zeros(len(chain.lower))))
    old = robot.deflection.carrying(chain)
    if (old.loaded.joint_names, old.base) != (chain.joint_names, robot.base):
        raise LinkfitError(
            f"This model was calibrated from {old.base} with the joints "
            f"{', '.join(old.loaded.joint_names)}. Update it with the same ones."
        )
    if old.compliance.any():  # It holds only with the masses that it was fitted with.
        chain = replace(old.loaded, gravity=robot.gravity)
    return Geometry(robot.chain, replace(old, loaded=chain))


def _parameters(best: ValidatedModel, start: Start) -> tuple[Parameter, ...]:
    """The changes of the arm, from base to tool."""
    estimate, free, geometry = best.estimate, best.problem.free, best.problem.geometry
    errors = np.sqrt(np.diag(estimate.covariance))[: len(free)]
    errors[~(errors < _DETERMINED * estimate.prior)] = inf
    changes, values = geometry.changes, estimate.x.copy()
    for k, body in enumerate(geometry.chain.bodies[: geometry.chain.depth]):
        values[geometry.offset(k)] += body.multiplier * start.zeros[body.variable]
    return tuple(
        Parameter(changes[k].name, float(values[k]), float(error), changes[k].unit)
        for k, error in sorted(zip(free, errors, strict=True))
        if k >= ARM
    )


def _large_offsets(geometry: Geometry, parameters: tuple[Parameter, ...]) -> dict[str, float]:
    found, by_name = {}, {parameter.name: parameter for parameter in parameters}
    for k, body in enumerate(geometry.chain.bodies[: geometry.chain.depth]):
        if offset := by_name.get(geometry.changes[geometry.offset(k)].name):
            least = _LARGE_OFFSET * (geometry.length if body.prismatic else 1)
            if body.joint in geometry.rough or abs(offset.value) > max(least, _SURE * offset.error):
                found[body.joint] = offset.value
    return found


def _calibrated(
    robot: Robot, best: ValidatedModel, moves: list[np.ndarray], parameters: tuple[Parameter, ...]
) -> Robot:
    geometry, given, old = best.problem.geometry, robot.setup.T_tip_tool, robot.calibration
    # An error of a tool's offset is likelier the tool's than the flange's.
    corrects_tip = np.array_equal(given, np.eye(4)) and is_tip(robot, moves[-1], geometry.length)
    placed, folded = with_moves(robot, moves, corrects_tip=corrects_tip), robot.folded_tool
    tool, nominal_tool = placed.setup.T_tip_tool, folded @ given
    if old and old.tip == robot.tip and np.allclose(old.tool, given):
        nominal_tool = old.nominal_tool
    record = CalibrationRecord(robot.tip, parameters, tool, nominal_tool, folded)
    start, change = (
        geometry.deflection,
        best.estimate.x[geometry.compliance : len(geometry.changes)],
    )
    deflection = replace(
        start, compliance=start.compliance + change, compensation=best.nets or start.compensation
    )
    if deflection.compliance.any() or deflection.compensation:
        placed = replace(placed, deflection=deflection)
    return replace(placed, calibration=record)


def _verdict(held_out: Comparison, better: bool, rows: str) -> str:
    before, after = (1e3 * position_errors(r).mean() for r in (held_out.before, held_out.after))
    change = f"on {rows}: the mean error went from {before:.3f} to {after:.3f} mm."
    if better:
        return f"The calibrated model is better {change}"
    return f"The fit is no better than the starting model {change} The old values are kept."


def _needs_motion(robot: Robot, q: np.ndarray) -> list[str]:
    """The joints that vary less than they would over a fifth of their range, or of a turn."""
    lower, upper = workspace.sampling_box(robot.chain)
    span = np.where(robot.prismatic, upper - lower, np.minimum(upper - lower, 2 * np.pi))
    varied = np.where(robot.prismatic, q.std(axis=0), np.hypot(np.cos(q).std(0), np.sin(q).std(0)))
    return np.array(robot.joint_names)[varied < span / 5 / np.sqrt(12)].tolist()


def _spread(best: ValidatedModel) -> float:
    geometry, free = best.problem.geometry, best.problem.free
    q, own = workspace.random_configurations(geometry.chain, 300, 1), np.flatnonzero(free >= ARM)
    jacobian = geometry.at(q, best.estimate.x)[1][:, :3, free[own]]
    covariance = best.estimate.covariance[np.ix_(own, own)]
    return float(np.sqrt(np.sum(jacobian @ covariance * jacobian) / len(q)))


def _frame_notes(robot: Robot, model: Robot, moves: list[np.ndarray], length: float) -> list[str]:
    """On a base or a tool that moved further than manufacture explains."""
    notes, first = [], robot.chain.bodies[0]
    zero = frames.joint_value(moves[0], first.axis, first.prismatic)
    mounting = moves[0] @ frames.joint_motion(first.axis, first.prismatic, -zero)
    if not is_correction(mounting, length):
        shift, angle = size_of(mounting)
        notes.append(
            f"The arm stands {shift * 1e3:.1f} mm and {np.degrees(angle):.1f}° from where its file "
            f"has it. {first.joint} was moved there, and the shapes of {robot.base} were not."
        )
    if not is_tip(robot, moves[-1], length):
        shift, angle = size_of(moves[-1])
        tool = model.folded_tool @ model.setup.T_tip_tool
        old = "its old tool" if robot.setup.T_tip_tool[:3, 3].any() else robot.tip
        notes.append(
            f"The measured frame is {shift * 1e3:.1f} mm and {np.degrees(angle):.1f}° from {old}, "
            f"and is now the model's tool: `tool={frames.tool_text(tool)}`. "
            f"Poses are those of that frame, until another `tool=` on {robot.tip} replaces it."
        )
    elif not model.setup.T_tip_tool[:3, 3].any() and size_of(moves[-1])[0] > _NOTABLE_SHIFT:
        notes.append(
            f"{robot.tip} itself was moved by {size_of(moves[-1])[0] * 1e3:.1f} mm, to the "
            "measured point. If that is a reflector's place, give its rough offset as `tool=`."
        )
    return notes
