"""Where the full fit starts: the simplest account of the large errors, or the reason for none."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.identify.calibration.alignment import Alignment, RoughProblem, tool_move
from linkfit.identify.calibration.measurements import Measurements
from linkfit.identify.calibration.outliers import FEWEST_FOR_OUTLIERS
from linkfit.identify.calibration.placing import is_correction, seats, size_of
from linkfit.identify.calibration.wiring import Wiring, best_wiring
from linkfit.identify.calibration.zeros import FAR_OUT, as_good, far_out, faults, find_zeros
from linkfit.robot import frames
from linkfit.robot.robot import Robot

#: "base" is believed. None takes the base too, but asks if another frame fits far better.
Frame = Literal["base", "unknown"] | None

_SEARCHED_ROWS = 48  # Enough to outvote outliers, for at most 32 unknowns.
#: Misfits, as shares of half the reach. Beyond the first, the wiring is doubted, and beyond the
#: second the frame. Beyond the third, these are no measurements of this arm.
_ODD, _SUSPECT, _HOPELESS = 0.005, 0.03, 0.12
#: Among the many guesses of zeros this far out, one fits anything tolerably. They must do better.
_WILD, _HOPELESS_IF_WILD = np.radians(20), 0.05
_CLEARLY_BETTER = 4.0  # A free frame has six more unknowns, so it always fits somewhat better.
_BETTER_WIRING = 2.0  # Another wiring has no more unknowns, but it is the best of a hundred.
#: An arm may stand this far from its base frame, in half reaches and radians, by a poor mounting.
_MOUNTING_SHIFT, _MOUNTING_TILT = 0.3, np.radians(10)
_EXPLAINED = 3.0  # The last zero must leave no more than a third of the tool's distance.
_LEAST_ARC = 0.005  # Of half the reach. A tool may be this far off its place by manufacture alone.
_ROUND = np.radians(3)  # A zero this near to whole quarter turns is no coincidence.


@dataclass(frozen=True, eq=False)
class Tie:
    wiring: Wiring
    sentence: str


@dataclass(frozen=True, eq=False)
class Start:
    """The `zeros` (joints,) to add to the readings, and three poses (4, 4).

    `mounting` follows the first joint's placement, and `tool` the tool's. `plausible` (rows,) marks
    the rows that are no gross outliers. `hidden` says, for each joint whose zero cannot be seen,
    whether it is hidden by the "frame", the "tool" or other "joints". `tie` is another wiring that
    fits as well as these zeros do, to the precision of a drawing.
    """

    zeros: np.ndarray
    mounting: np.ndarray
    tool: np.ndarray
    T_base_instrument: np.ndarray
    plausible: np.ndarray
    hidden: dict[str, str]
    notes: list[str]
    tie: Tie | None


def find_start(robot: Robot, data: Measurements, frame: Frame, length: float) -> Start:
    """Or an error, if the measurements cannot be of this arm, as it is wired, in this frame."""
    problem = RoughProblem(robot, _some(data), frame == "unknown", length)
    found = find_zeros(problem)
    as_given, tie = problem, _check_wiring(problem, found)
    if data.kind == "poses" and found.misfit > _SUSPECT * length:
        # The orientations alone may be at fault, which `tool_move` then says.
        simpler = replace(problem, data=replace(problem.data, seen=problem.data.positions))
        if _clearly_better(other := find_zeros(simpler), found):
            problem, found = simpler, other
    # Some frame and tool fit any three positions.
    may_move = not problem.frame and data.kind != "points" and len(data) > 3
    if may_move and found.misfit > _SUSPECT * length:
        anywhere = replace(problem, frame=True)
        if _clearly_better(other := find_zeros(anywhere), found):
            _check_mounting(anywhere, other, found, frame)
            problem, found = anywhere, other
    if problem is not as_given:
        tie = _check_wiring(problem, found)
    _check_near(problem, found)

    every_row = replace(data, seen=data.positions) if problem.data.kind != data.kind else data
    found = replace(problem, data=every_row).solve(found.zeros[None], found.zeros[None] != 0)[0]
    zeros, T = found.zeros * far_out(problem, found), found.T_base_instrument
    poses = robot.forward_kinematics(data.q + found.zeros)
    tool, mounting = tool_move(poses, data.in_base(T), found.shift), np.eye(4)
    names, first = robot.joint_names, robot.chain.bodies[0].variable
    hidden, notes = dict(problem.hidden), []
    if problem.frame and frame != "unknown":
        (zeros[first], mounting), T = _mounting(problem, T), np.eye(4)
        hidden = {k: cause for k, cause in hidden.items() if cause != "frame"}
    last = robot.chain.bodies[robot.chain.depth - 1].variable
    if hidden.get(last) == "tool" and (turned := _last_zero(problem, tool, found.misfit)):
        zeros[last], tool = turned
        del hidden[last]
        notes.append(
            f"The measured frame is the stated tool, turned about {names[last]}. That is taken as "
            "the joint's zero. If it is the tool that is turned, state it so with `tool=`."
        )
    plausible = found.errors <= 10 * np.median(found.errors) + 1e-3
    plausible |= len(data) < FEWEST_FOR_OUTLIERS
    by_name = {names[k]: cause for k, cause in hidden.items()}
    return Start(zeros, mounting, tool, T, plausible, by_name, notes, tie)


def _some(data: Measurements) -> Measurements:
    """Rows from all over the table. Touches come several to a point, or they would show nothing."""
    if len(data) <= _SEARCHED_ROWS:
        return data
    rng = np.random.default_rng(0)
    if data.kind != "points":
        return data[np.sort(rng.permutation(len(data))[:_SEARCHED_ROWS])]
    labels = rng.permutation(np.unique(data.seen))
    each = max(2 * _SEARCHED_ROWS // len(labels), 6)
    rows = [rng.permutation(np.flatnonzero(data.seen == label))[:each] for label in labels]
    return data[np.concatenate(rows)[: 2 * _SEARCHED_ROWS]]


def _clearly_better(other: Alignment, own: Alignment) -> bool:
    return other.misfit < own.misfit / _CLEARLY_BETTER


def _mounting(problem: RoughProblem, T_base_instrument: np.ndarray) -> tuple[float, np.ndarray]:
    """The first joint's zero and the move of its placement that make that frame the base."""
    body = problem.robot.chain.bodies[0]
    move = frames.invert(T_base_instrument @ body.T_parent_body) @ body.T_parent_body
    zero = frames.joint_value(move, body.axis, body.prismatic)
    if abs(zero) <= FAR_OUT * problem.sizes[body.variable]:
        return 0.0, move
    return zero / body.multiplier, move @ frames.joint_motion(body.axis, body.prismatic, -zero)


def _check_mounting(problem: RoughProblem, free: Alignment, own: Alignment, frame: Frame) -> None:
    """Refuse data that want another frame, unless the base is stated and a mounting explains it."""
    shift, tilt = size_of(_mounting(problem, free.T_base_instrument)[1])
    could_be = shift < _MOUNTING_SHIFT * problem.length and tilt < _MOUNTING_TILT
    could_be &= seats(problem.robot)[0] is not None
    if frame == "base" and could_be:
        return
    if frame == "base":
        raise LinkfitError(
            f"With `frame='base'`, the arm would stand {shift:.3f} m and {np.degrees(tilt):.1f}° "
            "from where its file has it, which neither its zeros nor its mounting explain. Load it "
            "with the right `base=`, move it in its file, or give `frame='unknown'`."
        )
    away, angle = size_of(free.T_base_instrument)
    otherwise = " If they are, and the arm is mounted so, give `frame='base'`." if could_be else ""
    raise LinkfitError(
        f"The measurements are not in the base frame: whatever the joints' zeros, they miss by "
        f"{own.misfit * 1e3:.0f} mm there, but {free.misfit * 1e3:.1f} mm in a frame {away:.3f} m "
        f"away and turned {np.degrees(angle):.1f}°. Give `frame='unknown'` to fit the instrument's "
        f"frame, or load the robot with the right `base=`.{otherwise}"
    )


def _check_wiring(problem: RoughProblem, own: Alignment) -> Tie | None:
    """Refuse a wiring that another beats, and give any other that is as likely.

    Half a turn of the joints on each side of one reverses it, so such zeros are always in doubt.
    """
    length, names = problem.length, problem.robot.joint_names
    wild = ~problem.robot.prismatic & (np.abs(own.zeros) > _WILD)
    if len(problem.data) < FEWEST_FOR_OUTLIERS or (own.misfit < _ODD * length and not wild.any()):
        return None
    if not (rival := best_wiring(problem, own)):
        return None
    wiring, other = rival
    if other.misfit > _HOPELESS_IF_WILD * length or not as_good(other, own, length):
        return None
    if not as_good(own, other, length) and own.misfit > _BETTER_WIRING * other.misfit:
        _check_handedness(problem, other, wiring.faults)
        raise LinkfitError(
            f"It seems that {wiring.cause(names)}: the measurements then miss the arm by "
            f"{other.misfit * 1e3:.1f} mm, and otherwise by {own.misfit * 1e3:.1f} mm, whatever "
            f"the joints' zeros. {wiring.remedy}"
        )
    extra = round(wiring.faults + faults(problem, other) - faults(problem, own))
    at_stake = wild & (np.cos(own.zeros - other.zeros) < np.cos(_ROUND))
    if not at_stake.any():
        return None
    zeros = " and ".join(
        f"{names[k]} by {np.degrees(own.zeros[k]):.0f}°" for k in np.flatnonzero(at_stake)
    )
    quarter_turns = np.abs(np.sin(2 * own.zeros[wild])) < np.sin(2 * _ROUND)
    if extra < 0 or (extra == 0 and not quarter_turns.all()):
        raise LinkfitError(
            f"It seems that {wiring.cause(names)}. Otherwise zeros would have to be out, {zeros}, "
            f"which fits no better. {wiring.remedy} Only if the joints do turn as the model's, "
            "add those zeros to the readings instead, or to the origins in the robot's file."
        )
    with_zeros = " and some zeros differ" if (far_out(problem, other) & at_stake).any() else ""
    return Tie(
        wiring,
        f"The measurements fit as well if {wiring.cause(names)}{with_zeros}, in place of the "
        f"turn of {zeros}. Before you use the model, jog the joints and see that they turn as its "
        "do.",
    )


def _check_handedness(problem: RoughProblem, rewired: Alignment, changes: int) -> None:
    """A mirror reverses several joints at once, and is then the simpler explanation."""
    if problem.data.kind == "points" or changes < 2:
        return
    mirrored = replace(problem.data, seen=problem.data.positions * [1, 1, -1])
    found = find_zeros(replace(problem, data=mirrored, frame=True))
    if as_good(found, rewired, problem.length):
        raise LinkfitError(
            "The measurements are too far from the arm for calibration, but their mirror image is "
            f"within {found.misfit * 1e3:.1f} mm. Their frame seems left-handed: check the order "
            "and the signs of x, y and z."
        )


def _check_near(problem: RoughProblem, found: Alignment) -> None:
    wild = (np.abs(found.zeros) > _WILD * problem.sizes).any()
    if found.misfit > (_HOPELESS_IF_WILD if wild else _HOPELESS) * problem.length:
        touches = problem.data.kind == "points"
        last = "that rows with one label touch one point" if touches else "`frame=`"
        raise LinkfitError(
            f"The measurements miss the arm by {found.misfit * 1e3:.0f} mm wherever its zeros and "
            "its tool are put, which is too far for calibration. Check the robot, the units, the "
            f"joints' order and signs, and {last}."
        )


def _last_zero(
    problem: RoughProblem, tool: np.ndarray, misfit: float
) -> tuple[float, np.ndarray] | None:
    """The last joint's zero, and what is left of the `tool`'s move, if it explains nearly all.

    Any tool would hide that zero. But one that was stated is not so nearly right by chance.
    """
    robot, chain = problem.robot, problem.robot.chain
    body, stated = chain.bodies[chain.depth - 1], chain.T_last_tool
    if body.prismatic or sum(other.variable == body.variable for other in chain.bodies) > 1:
        return None
    measured, oriented = stated @ tool, not np.array_equal(tool[:3, :3], np.eye(3))
    if oriented:
        zero = frames.joint_value(measured @ frames.invert(stated), body.axis, False)
    else:
        old, new = (np.cross(body.axis, T[:3, 3]) for T in (stated, measured))
        zero = float(np.arctan2(np.cross(old, new) @ body.axis, old @ new))
    left = frames.invert(frames.joint_motion(body.axis, False, zero) @ stated) @ measured
    if problem.data.kind != "poses":
        left[:3, :3] = np.eye(3)
    if abs(zero) <= FAR_OUT or not is_correction(left, problem.length):
        return None
    if not oriented:
        before, after, least = size_of(tool)[0], size_of(left)[0], _LEAST_ARC * problem.length
        if before < max(_EXPLAINED * after, least) or after > _EXPLAINED * misfit + least:
            return None
        # A short arc is nearly straight, and a reflector often sits on one of the tip's axes.
        off_axis = np.linalg.norm(np.sort(np.abs(tool[:3, 3]))[:2])
        if off_axis < after and not robot.setup.T_tip_tool[:3, 3].any():
            return None
    return zero / body.multiplier, left
