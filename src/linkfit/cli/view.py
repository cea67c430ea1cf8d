"""`linkfit view`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from linkfit.api.loading import is_model_file
from linkfit.api.trajectories import Layout, read_rows
from linkfit.cli import motion_options as motion, options, scene_options
from linkfit.cli.outcome import Outcome
from linkfit.errors import LinkfitError
from linkfit.files.packages import package_roots


def view(
    robot: options.Source,
    trajectory: Path | None = None,
    /,
    *,
    start: options.Numbers = None,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**16))] = 0,
    clear: scene_options.MarginOptions = scene_options.USUAL_MARGIN,
    limits: motion.LimitOptions = motion.ROBOT_LIMITS,
    setup: options.RobotOptions = options.WHOLE_ROBOT,
    table: options.TrajectoryOptions = options.PLAIN_TRAJECTORY,
) -> Outcome:
    """Show an arm and its scene in the browser. Drag a target, plan to it, or play a trajectory.

    It prints an address that only this machine can open, and runs until Ctrl-C.

    Parameters
    ----------
    trajectory:
        A trajectory to play, in any form that linkfit check reads.
    start:
        Q1,Q2,... where plans begin. By default the trajectory's first row, or a free posture.
    port:
        The port to listen on; any that is free by default.
    """
    from linkfit.viewer.server import HOST, serving  # First, since it may lack its extra.

    if table != options.PLAIN_TRAJECTORY and not trajectory:
        raise LinkfitError("The options for an input table describe a TRAJECTORY. Name one.")
    arm = setup.load(robot)
    with serving(port, arm.name) as server:
        from linkfit.report.drawing import Drawing
        from linkfit.viewer.app import Viewer
        from linkfit.viewer.looks import visual_shapes
        from linkfit.viewer.session import Session

        first = None if start is None else motion.posture(arm, start, "start")
        rows = read_rows(arm, trajectory, Layout(**table.keywords())) if trajectory else None
        margin = None if clear.margin is None else clear.metres(0.0)
        session = Session(arm, clear.load(), limits.on(arm), margin, clear.collisions)
        file = None if is_model_file(robot) else Path(robot).resolve()
        looks = visual_shapes(arm, file, package_roots(setup.packages))
        viewer = Viewer(server, session, Drawing(arm, session.scene, looks), rows, first)
        print(f"Open http://{HOST}:{server.get_port()} in a browser. Ctrl-C ends it.", flush=True)
        with suppress(KeyboardInterrupt):
            viewer.prepare()
            print("Ready.", file=sys.stderr)
            viewer.run()
    return Outcome(["The view is closed."], {})
