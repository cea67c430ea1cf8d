"""Seeded logs with one wrong assumption or none, tilted bases, and gains from a known load."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from arms import arm_named
from common import Table, options, use_one_thread
from fixtures import misread
from fixtures.misread import DOWN, TrueArm, columns

import linkfit
from linkfit.identify.dynamics.predict import Predictor
from linkfit.identify.engine import rms

ARMS = ("ur5e", "three", "panda", "scara", "xarm6", "two", "iiwa14", "so101", "three, no inertias")
KINDS = ("tilt", "weightless", "order", "sign", "zero", "scale", "lag")
SECONDS = 13
UNITS = {"angle_unit": "rad", "length_unit": "m"}  # A joint out of its range looks like degrees.
#: A model is wrong if, on a new motion, it misses by more than the log's noise, and by this many
#: times what a fit of the same log without its fault does.
WRONG = 2.0


@cache
def robot_named(name: str) -> linkfit.Robot:
    own = {"three": misread.THREE, "two": misread.TWO, "scara": misread.SCARA}
    return misread.loaded(own[name]) if name in own else arm_named(name).load()


@dataclass
class Case:
    """`log` is `sound` with the fault, which is in these `joints` and is called `cause`."""

    robot: linkfit.Robot
    arm: TrueArm
    sound: linkfit.Log
    log: linkfit.Log
    what: str = "sound"
    cause: str = ""
    joints: list[int] = field(default_factory=list)
    gravity: np.ndarray = field(default_factory=DOWN.copy)


def case(seed: int, number: int, kind: str | None) -> Case:
    rng, name = np.random.default_rng([seed, number, kind is None]), ARMS[number % len(ARMS)]
    arm = TrueArm(robot := robot_named(name.split(",")[0]), rng)
    if "no inertias" in name:
        robot = misread.without_inertias(robot)
    n, rate = len(robot.joint_names), int(rng.choice([100, 125, 250]))
    gravity = DOWN
    if kind == "tilt":
        degrees = rng.choice([rng.uniform(5, 90), 90, 180], p=[0.7, 0.15, 0.15])
        gravity = misread.tilted(degrees, rng.uniform(0, 7))
    run = arm.run(SECONDS, gravity, weightless=kind == "weightless")
    sound = arm.log(run, rate)
    made = Case(robot, arm, sound, sound, gravity=gravity)
    j, side = int(rng.integers(n)), rng.choice(["positions", "efforts", "both"])
    one = np.arange(n) == j
    if kind == "tilt":
        made.what, made.cause = f"tilted by {degrees:.0f}°", "gravity"
    elif kind == "weightless":
        made.what, made.cause, made.gravity = "no gravity", "gravity", np.zeros(3)
    elif kind == "order":
        order, k = np.arange(n), (j + rng.integers(1, n)) % n
        order[[j, k]] = k, j
        if rng.random() < 0.3 and robot.joint_names != sorted(robot.joint_names):
            order = np.argsort(robot.joint_names)
        orders = {"order": order if side != "efforts" else None}
        made.log = columns(sound, **orders, effort_order=order if side != "positions" else None)
        made.what, made.cause = f"{side} in the order {order + 1}", "order"
    elif kind == "sign":
        sign = np.where(one, -1.0, 1.0)
        made.log = columns(
            sound, sign=1 if side == "efforts" else sign, factor=1 if side == "positions" else sign
        )
        made.what, made.cause, made.joints = f"{side} of joint {j + 1} reversed", "signs", [j]
    elif kind == "zero":
        # No effort depends on the zero of a first joint that is vertical, or of a vertical slide.
        # That of a last joint only turns its link's centre, which any payload does too.
        j = {"two": 0, "scara": 1}.get(name, int(rng.integers(1, max(n - 1, 2))))
        degrees = rng.choice([rng.uniform(4, 15), rng.uniform(15, 90), 90, 180]) * rng.choice(
            [-1, 1]
        )
        made.log = columns(sound, shift=np.radians(degrees) * (np.arange(n) == j))
        made.what, made.cause, made.joints = f"zero {j + 1} off by {degrees:.0f}°", "zeros", [j]
    elif kind == "scale":
        factor = rng.choice([0.1, 1 / 3, 0.5, 2, 3, 10, 1000])
        made.what, made.cause = f"efforts times {factor:.3g}", "scale"
        if side == "efforts" or not robot.has_inertias:  # A common scale then shows in nothing.
            factor, made.joints = np.where(one, factor, 1), [j]
            made.what += f", of joint {j + 1}"
        elif rng.random() < 0.3:
            factor, made.what = 100 / robot.effort_limit, "efforts in percent"
        made.log = columns(sound, factor=factor)
    elif kind == "ratio":
        ratio = rng.choice([0.5, 0.8, 0.9, 1.1, 1.25, 2.0])
        factor = np.where(one & (side != "positions"), 1 / ratio, 1.0)
        made.log = columns(sound, sign=np.where(one, ratio, 1.0), factor=factor)
        made.cause, made.joints = "ratios", [j]
        made.what = f"positions of joint {j + 1} times {ratio}, efforts times {factor[j]:.3g}"
    elif kind == "one lag":
        lag = rng.uniform(0.02, 0.1)
        late = np.where(one, arm.log(run, rate, lag).effort, sound.effort)
        made.log, made.cause, made.joints = replace(sound, effort=late), "timing", [j]
        made.what = f"efforts of joint {j + 1} {1000 * lag:.0f} ms late"
    elif kind == "lag":
        lag = 10 ** rng.uniform(-2.5, -1) * rng.choice([-1, 1])
        made.log, made.cause = arm.log(run, rate, lag), "timing"
        made.what = f"efforts {1000 * lag:.1f} ms late"
    made.what = f"{number}, {name}: {made.what}"
    return made


def miss(model: linkfit.Robot, run: misread.Run) -> float:
    return rms((Predictor(model)(run.q, run.v, run.a) - run.effort)[200:])


def told(made: Case) -> linkfit.DynamicsFit:
    robot = replace(made.robot, setup=replace(made.robot.setup, gravity=made.gravity))
    return linkfit.fit_dynamics(robot, made.sound, **UNITS)


def outcome(made: Case) -> tuple[str, linkfit.DynamicsFit]:
    fit = linkfit.fit_dynamics(made.robot, made.log, **UNITS)
    names = [made.robot.joint_names[j] for j in made.joints]
    if fit.failure:
        named = [one for one in fit.findings if one.cause == made.cause]
        right = any(set(names) <= set(one.joints) for one in named)
        return "named" if right else "refused for another cause", fit
    fitted = {"gravity": fit.gravity is not None, "timing": fit.lag is not None}.get(made.cause)
    new = made.arm.run(6, made.gravity)
    error = miss(fit.model, new)
    if error <= rms(made.arm.noise) or error <= WRONG * miss(told(made).model, new):
        return "fitted" if fitted else "unseen, and the model is right", fit
    unchecked = any(
        set(names) <= set(one.joints) for one in fit.unchecked if one.cause == made.cause
    )
    return "wrong, but said to be unchecked" if unchecked else "accepted with a wrong model", fit


def faulty(table: Table, seed: int, size: int) -> None:
    table.heading(f"{size} logs with one wrong assumption")
    _try_faults(table, seed, size, KINDS)


def single(table: Table, seed: int, size: int) -> None:
    table.heading(f"{size // 2} logs in which one joint has a wrong gear ratio, or a lag")
    _try_faults(table, seed, size // 2, ("ratio", "one lag"))


def _try_faults(table: Table, seed: int, size: int, kinds: tuple[str, ...]) -> None:
    counts: Counter[str] = Counter()
    for number in range(size):
        made = case(seed, number, kinds[number % len(kinds)])
        result, fit = outcome(made)
        counts[result] += 1
        if result not in ("named", "fitted"):
            print(f"    {made.what}: {result}. {(fit.failure or '')[:110]}", flush=True)
    for result, count in counts.most_common():
        table.note(result, str(count))
    table.at_least("fitted or named", 100 * (counts["named"] + counts["fitted"]) / size, 95, "%", 1)
    wrong = sum(count for result, count in counts.items() if "wrong" in result)
    table.at_most("accepted with a wrong model", wrong, 0, "", 0)


def sound(table: Table, seed: int, size: int) -> None:
    table.heading(f"{size} sound logs")
    alarms = 0
    for number in range(size):
        made = case(seed, number, None)
        fit = linkfit.fit_dynamics(made.robot, made.log, **UNITS)
        if fit.failure or fit.gravity is not None or fit.lag is not None:
            alarms += 1
            print(f"    {made.what}: {fit.verdict[:160]}", flush=True)
    table.at_most("false alarms, or a tilt or lag fitted", 100 * alarms / size, 1, "%", 1)


def tilts(table: Table, seed: int, size: int) -> None:
    table.heading("Bases tilted by 5° to 90°")
    angles, ratios = [], []
    for number, degrees in enumerate(np.geomspace(5, 90, max(size // 16, 2))):
        rng, robot = np.random.default_rng([seed, number]), robot_named(ARMS[number % 5])
        arm, gravity = TrueArm(robot, rng), misread.tilted(degrees, rng.uniform(0, 7))
        log, new = arm.log(arm.run(SECONDS, gravity)), arm.run(6, gravity)
        model = linkfit.fit_dynamics(robot, log).model
        cosine = model.gravity @ gravity / np.linalg.norm(model.gravity) / np.linalg.norm(gravity)
        angles.append(np.degrees(np.arccos(min(cosine, 1))))
        ratios.append(
            miss(model, new) / miss(told(Case(robot, arm, log, log, gravity=gravity)).model, new)
        )
    table.at_most(f"gravity's direction, worst of {len(angles)}", max(angles), 1, "°")
    table.at_most("error against a fit that was told, worst", max(ratios), 1.5, "×")


def gains(table: Table, seed: int, size: int) -> None:
    table.heading("Gains from a 2 kg load: 30 s bare and 30 s loaded, with 3% of noise")
    errors, shown = [], Counter[int]()
    trials = max(size // 20, 2)
    for number in range(trials):
        rng, robot = np.random.default_rng([seed, number]), robot_named(ARMS[2 * (number % 2)])
        arm, n = TrueArm(robot, rng, payload=False, noise=0.03), len(robot.joint_names)
        load, gain = arm.body(2.0, rng.normal([0, 0, 0.06], 0.03)), rng.uniform(8, 15, n)
        bare, loaded = (
            columns(arm.log(arm.run(31, load=body), 125), factor=1 / gain) for body in (None, load)
        )
        fit = linkfit.fit_dynamics(robot, bare, loaded=loaded, load_mass=2)
        for j, found in enumerate(fit.gain):
            if found.determined:
                errors.append(abs(found.value / gain[j] - 1))
                shown[j + 1] += 1
    table.note(f"times shown in {trials}, by joint", str(dict(sorted(shown.items()))))
    table.note("median error", f"{100 * np.median(errors):.2f}%")
    table.at_most("worst error of those shown", 100 * max(errors), 3, "%")


PARTS = {"faulty": faulty, "single": single, "sound": sound, "tilts": tilts, "gains": gains}


def main() -> None:
    parser = options(__doc__, 200, PARTS)
    parser.add_argument("--seed", type=int, default=0)
    args, table = parser.parse_args(), Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in args.arms:
        PARTS[name](table, args.seed, args.size)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
