"""Calibration of simulated arms with wrong zeros, wrong wiring, outliers and unmodelled errors."""

import warnings
from dataclasses import replace
from itertools import cycle

import common
import numpy as np
from fixtures import measured
from fixtures.arms import random_urdf

import linkfit
from linkfit.files.urdf.reader import parse_urdf

TIPS = {
    "panda": "panda_link8",
    "iiwa14": "iiwa_link_ee",
    "abb_irb120": "tool0",
    "so101": "gripper_frame_link",
}
#: An outlier is clear if it is this many times as far off as the other rows are on average.
CLEAR = 15


def arms():
    found = [linkfit.load("ur5e"), linkfit.load("jack")]
    found += [linkfit.load(common.shared("robots", f"{k}.urdf"), tip=v) for k, v in TIPS.items()]
    sliding = parse_urdf(random_urdf(np.random.default_rng(1), "rprrr"), "sliding")
    return [*found, linkfit.load(sliding, "link0", "tool")]


def surveys(count, first_seed):
    """Each arm meets each kind of measurement, in 20 to 60 rows, with up to two outliers."""
    for seed, robot, kind in zip(
        range(first_seed, first_seed + count), cycle(arms()), cycle(measured.KINDS)
    ):
        rng = np.random.default_rng(seed)
        if kind == "touches" and len(robot.lower) < 5:  # It would touch a point in few ways.
            kind = "positions"
        reflector = [(0.03, -0.02, 0.12), (0, 0, 0.1)][rng.integers(2)]
        rows, outliers = rng.integers(20, 61), rng.integers(3)
        yield measured.survey(robot, kind, seed, rows, outliers, reflector), rng


def wrong_zeros(robot, rng):
    """A slide's zero is out by 0.2 m for each radian."""
    joints = len(robot.lower)
    signs = rng.choice([-1, 1], joints) * np.where(robot.prismatic, 0.2, 1)
    one = np.eye(joints)[rng.integers(joints)] * rng.choice([5, 10, 20, 45, 90, 135, 180])
    cases = {
        "one zero out by 5° to 180°": one,
        "all out by 5°": np.full(joints, 5),
        "several out by 90°": 90 * (rng.permutation(joints) < joints / 2),
    }
    return {name: np.radians(degrees) * signs for name, degrees in cases.items()}


def is_named(fit, robot, zeros):
    """Whether each zero is given to a degree, or is said to be hidden, and no other is named."""
    for name, zero in zip(robot.joint_names, zeros, strict=True):
        miss = np.angle(np.exp(1j * (fit.large_offsets.get(name, 0) - zero)))
        if name not in fit.hidden_offsets and abs(miss) > np.radians(1):
            return False
    return True


def zeros(table, count, first_seed):
    ratios, named, false = {}, {}, 0
    for survey, rng in surveys(count, first_seed):
        sound = survey.calibrate()
        false += bool(sound.large_offsets)
        for name, wrong in wrong_zeros(survey.robot, rng).items():
            try:
                fit = survey.calibrate(wrong)
                ratio = survey.error(fit.model, wrong) / survey.error(sound.model)
            except linkfit.LinkfitError:
                fit, ratio = None, np.inf
            ratios.setdefault(name, []).append(ratio)
            named.setdefault(name, []).append(bool(fit) and is_named(fit, survey.robot, wrong))
    table.heading(f"{count} surveys: the error with wrong zeros, over that with none")
    for name, values in ratios.items():
        table.at_most(f"{name}, mean", np.mean(values), 1.05, "x")
        table.note("  worst; rightly named", f"{max(values):.2f}x; {sum(named[name])} of {count}")
    table.at_most("sound arms with a zero named", false, 0, "", 0)


def wiring(table, count, first_seed):
    outcomes = []
    for survey, rng in surveys(count, first_seed):
        a, b = rng.choice(np.flatnonzero(~survey.robot.prismatic), 2, replace=False)
        reversed_, swapped = survey.angles.copy(), survey.angles.copy()
        reversed_[:, a] *= -1
        swapped[:, [a, b]] = swapped[:, [b, a]]
        for readings, word in ((reversed_, "reversed"), (swapped, "swapped")):
            try:
                fit = replace(survey, angles=readings).calibrate()
                said, outcome = fit.verdict, "fitted as well, and named in the verdict"
            except linkfit.LinkfitError as error:
                fit, said, outcome = None, str(error), "refused by name"
            if not (word in said and survey.robot.joint_names[a] in said):
                outcome = "refused for another cause" if fit is None else "absorbed"
                if fit and survey.robot.joint_names[a] in fit.hidden_offsets:
                    outcome = "not seen: the point is on that joint's axis"
            outcomes.append(outcome)
    table.heading(f"{len(outcomes)} tables with a reversed joint or two swapped columns")
    for outcome in sorted(set(outcomes) - {"absorbed"}):
        table.note(outcome, str(outcomes.count(outcome)))
    table.at_most("absorbed", outcomes.count("absorbed"), 0, "", 0)


def outliers(table, count, first_seed):
    """Half of the tables have two outliers. `measured.unmodelled` says what the arms also do."""
    robots = [linkfit.load("ur5e"), arms()[2]]
    for size, title in ((0.0, "noise alone"), (3e-4, "backlash, eccentric gears and sag")):
        good = dropped = clear = found = 0
        errors = []
        for seed in range(first_seed, first_seed + count):
            kind, planted = ("positions", "touches")[seed // 2 % 2], 2 * (seed // 4 % 2)
            survey = measured.survey(robots[seed % 2], kind, seed, 50, planted, lopsided=True)
            wrong = measured.unmodelled(survey, size, seed)
            fit = survey.calibrate(wrong)
            left_out = {int(place.split()[1]) - 1 for place in fit.blunders}
            plain = set(np.flatnonzero(survey.blunders > CLEAR * fit.training_error))
            good += len(survey.angles) - planted
            dropped += len(left_out - set(range(planted)))
            clear, found = clear + len(plain), found + len(plain & left_out)
            errors.append(survey.error(fit.model))
        table.heading(f"{count} surveys with {title}, each with a few rows far from the rest")
        table.at_most(f"good rows left out, of {good}", dropped, good // 500, "", 0)
        table.at_least(f"clear outliers found, of {clear}", found, clear, "", 0)
        table.note("mean error", f"{1e3 * np.mean(errors):.3f} mm")


def main():
    common.use_one_thread()
    parts = {"zeros": zeros, "wiring": wiring, "outliers": outliers}
    parser = common.options(__doc__, 21)
    parser.add_argument("--seed", type=int, default=0, help="the first survey's")
    parser.add_argument("--only", choices=parts)
    given, table = parser.parse_args(), common.Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in [given.only] if given.only else parts:
        parts[name](table, given.size, given.seed)
    table.finish()


if __name__ == "__main__":
    main()
