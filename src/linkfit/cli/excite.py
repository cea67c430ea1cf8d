"""`linkfit excite`."""

from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome
from linkfit.cli.outputs import check_outputs
from linkfit.motion.limits import MARGIN


def excite(
    robot: options.Source,
    /,
    *,
    start: options.Numbers = None,
    duration: float = 20.0,
    rate: float = motion.DEFAULT_RATE,
    output: options.TrajectoryOutput = None,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    seed: motion.SearchSeed = 0,
    report: options.Report = None,
    json: options.Json = False,
) -> Outcome:
    """Design the motion to record for 'fit dynamics', in the room that --box or --scene leaves.

    It keeps to half of the speed limits unless given --max-velocity.

    Parameters
    ----------
    start:
        Q1,Q2,... in rad and m, where the motion starts and ends. By default zero, or mid-range for
        a joint that has no room about zero; or a clear posture near that, if it is not clear.
    duration:
        In seconds.
    rate:
        Rows a second.
    """
    from linkfit.motion.excite import excite as designed

    check_outputs([robot], trajectory=output, report=report)
    arm = setup.load(robot)
    first = None if start is None else motion.posture(arm, start, "start")
    scene = clear.load()
    found = designed(
        arm,
        limits.on(arm),
        duration=duration,
        start=first,
        scene=scene,
        margin=clear.metres(MARGIN),
        collisions=clear.collisions,
        rate=rate,
        seed=seed,
    )
    text = [
        f"Designed {found.duration:.6g} s of motion in {len(found.time):,} rows. Run it, log the "
        "measured positions and efforts, and give that log to 'linkfit fit dynamics'."
    ]
    if limits.max_velocity is None:
        text.append("The velocity limits here are half of the robot's.")
    return motion.delivered(arm, found, text, {}, output=output, report=report, scene=scene)
