"""`linkfit throw`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome, aligned
from linkfit.cli.outputs import check_outputs
from linkfit.errors import LinkfitError, needs_collisions, warn
from linkfit.files import options as quantities
from linkfit.motion.limits import BALL_RADIUS, LARGEST_RADIUS, MARGIN
from linkfit.report.flags import flag

_DEFAULT_MASS = 0.1
_FARTHEST = 100.0  # Metres. Drag, which the flight leaves out, rules long before.


def throw(
    robot: options.Source | None = None,
    /,
    *,
    free: Annotated[Literal["timing", "all"] | None, Parameter(group="With no robot")] = None,
    gains: Annotated[bool, Parameter(group="With no robot")] = False,
    threads: Annotated[options.Threads, Parameter(group="With no robot")] = None,
    target: options.Numbers = None,
    mass: str | None = None,
    radius: str | None = None,
    start: options.Numbers = None,
    rate: float | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    seed: motion.SearchSeed = 0,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Find the throw that takes the least effort: a robot's, or else a basketball player's.

    Parameters
    ----------
    free:
        What the search may change: the timing alone, or all of the desired motion (the default).
    gains:
        Optimise the controller's gains too.
    target:
        X,Y,Z in the base frame, in m, that the robot's throw comes down on.
    mass:
        What is thrown, in kg; 0.1 by default.
    radius:
        That of a ball that holds what is thrown, in m or with a unit; 35mm by default.
    start:
        Q1,Q2,... in rad and m. By default zero, or mid-range for a joint with no room there;
        or a clear posture near that, if it is not clear.
    rate:
        Rows a second; 1000 by default.
    output:
        The CSV file to write the robot's trajectory to, or a .yaml file for ROS 2.
    """
    own: dict[str, Any]
    if robot is None:
        own = {"target": target, "mass": mass, "start": start, "rate": rate, "output": output}
        own |= asdict(clear) | {"radius": radius, "no_collisions": clear.no_collisions or None}
        _refuse(own | asdict(limits) | asdict(setup), "needs a robot: linkfit throw ROBOT ...")
        return throw_ball(free or "all", seed=seed, threads=threads, report=report, gains=gains)
    own = {"free": free, "gains": gains or None, "threads": threads}
    _refuse(own, "is for the basketball throw. Leave out either it or the robot.")
    point = _target(target)
    check_outputs([robot], trajectory=output, report=report)
    arm = setup.load(robot)
    if mass is None:
        warn(f"The thrown mass was taken as {_DEFAULT_MASS} kg. Give it with --mass.")
    kilograms = quantities.mass(_DEFAULT_MASS if mass is None else mass, arm.mechanism, "mass")
    metres, scene = _radius(radius, clear.collisions), clear.load()

    from linkfit.motion.throw import throw as planned

    thrown = planned(
        arm,
        point,
        kilograms,
        start=None if start is None else motion.posture(arm, start, "start"),
        radius=metres,
        scene=scene,
        margin=clear.metres(MARGIN),
        collisions=clear.collisions,
        limits=limits.on(arm),
        rate=motion.DEFAULT_RATE if rate is None else rate,
        seed=seed,
    )
    judged = "Replayed" if arm.has_inertias else "If the arm follows it exactly"
    text = [
        f"Release {kilograms:g} kg at {thrown.release_time:.6g} s, moving at "
        f"{np.linalg.norm(thrown.release_velocity):.3g} m/s. It flies for "
        f"{thrown.flight_time:.3g} s, with no drag, and the arm is at rest at "
        f"{thrown.trajectory.duration:.6g} s.",
        f"{judged}, it misses by {thrown.miss * 1e3:.3f} mm. Each millisecond of error in the "
        f"release moves that by {thrown.miss_per_millisecond * 1e3:.3g} mm.",
    ]
    if clear.collisions:
        text.append(f"Its flight is clear for a ball with a radius of {metres * 1e3:g} mm.")
    summary = {name: value for name, value in vars(thrown).items() if name != "trajectory"}
    summary["mass"] = kilograms
    return motion.delivered(
        arm,
        thrown.trajectory,
        text,
        summary,
        output=output,
        report=report,
        thrown=thrown,
        scene=scene,
    )


def throw_ball(
    free: str, *, gains: bool, seed: int, threads: int | None, report: Path | None
) -> Outcome:
    """The basketball throw of Tracy's thesis."""
    check_outputs([], report=report)

    from linkfit.motion.shooter import optimise
    from linkfit.report.shooter import setting_rows, shooter_page, throw_facts

    best = optimise(free=free, gains=gains, seed=seed, threads=threads)
    text = [*aligned(setting_rows(best.shooter)), "", *aligned(throw_facts(best))]
    if not best.met:
        text.append("No basket was found, and this is the nearest throw. Try another --seed.")
    if report is not None:
        shooter_page(best).write(report)
    return Outcome(text, best.summary(), best.met, files={"report": report})


def _refuse(values: dict[str, Any], reason: str) -> None:
    for name, value in values.items():
        if value is not None:
            raise LinkfitError(f"{flag(name)} {reason}")


def _radius(text: str | None, collisions: bool) -> float:
    given = options.values(text, "radius")
    if given is None:
        return BALL_RADIUS
    if not collisions:
        raise needs_collisions("radius")
    if len(given) != 1:
        raise LinkfitError(f"`radius=` takes one length, not {text!r}.")
    return float(quantities.bounded(given, "m", LARGEST_RADIUS, "radius")[0])


def _target(text: str | None) -> list[float]:
    point = options.values(text, "target")
    if point is None or len(point) != 3:
        raise LinkfitError("Give the point to hit: `target=` X,Y,Z in the base frame, in metres.")
    return quantities.bounded(point, "m", _FARTHEST, "target").tolist()
