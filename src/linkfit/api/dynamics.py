"""An arm's dynamics from files or arrays: what `fit dynamics` does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from linkfit.api.fit_inputs import are_files, listed, only_for
from linkfit.api.loading import as_robot
from linkfit.api.log_checks import in_si
from linkfit.api.logs import read_log
from linkfit.errors import LinkfitError
from linkfit.identify.dynamics.fit import Method, fit_task
from linkfit.identify.dynamics.result import DynamicsFit
from linkfit.identify.dynamics.task import DynamicsTask, is_driven, log_error
from linkfit.identify.log import Log
from linkfit.robot.robot import Robot
from linkfit.storage import PathLike

Paths = PathLike | Sequence[PathLike]


def fit_dynamics(
    robot: Robot | PathLike,
    logs: Paths | Log | Sequence[Log],
    *,
    test: Paths | Log | Sequence[Log] | None = None,
    coupling: ArrayLike | None = None,
    payload: bool = False,
    method: Method = "inverse",
    cutoff: float | None = None,
    seed: int = 0,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    angle_unit: str | None = None,
    length_unit: str | None = None,
    gain: ArrayLike | None = None,
    transmission: ArrayLike | PathLike | None = None,
    zero: ArrayLike | None = None,
    maker: str | None = None,
) -> DynamicsFit:
    """Train a robot's inertias, rotor inertias and friction on logs of its motion.

    The old and new models are compared on `test`, or else on regions of the logs that are held out.
    `coupling` (motors, joints) gives the motors' speeds where a wrist is coupled: by default a
    log's transmission does. `payload` fits only what was added to the tool; one that the robot was
    loaded with is known, and never fitted. `cutoff` (Hz) is the filter's, by default chosen from
    the logs. The method "simulation", which `Log`s with no efforts always take, trains on the error
    of short free runs instead.

    The keywords from `rate` on are `read_log`'s, and hold for all the files. The two units also
    serve `Log`s that were made from arrays.
    """
    reading: dict[str, Any] = {
        "rate": rate,
        "time": time,
        "columns": columns,
        "joints": joints,
        "topic": topic,
        "angle_unit": angle_unit,
        "length_unit": length_unit,
        "gain": gain,
        "transmission": transmission,
        "zero": zero,
        "maker": maker,
    }
    robot = as_robot(robot)
    given, tests = listed(logs), [] if test is None else listed(test)
    if are_files([*given, *tests], Log):
        given, tests = _read(robot, given, tests, method, reading)
    else:
        only_for("files", **reading | {"angle_unit": None, "length_unit": None})
        given = [in_si(robot, log, angle_unit, length_unit) for log in given]
        tests = [in_si(robot, log, angle_unit, length_unit) for log in tests]
    task = DynamicsTask(robot, given, tests, given_coupling=coupling, payload=payload, seed=seed)
    return fit_task(task, method, cutoff)


def fit_dynamics_logs(
    robot: Robot,
    logs: Paths,
    *,
    test: Paths | None = None,
    coupling: ArrayLike | None = None,
    payload: bool = False,
    method: Method = "inverse",
    cutoff: float | None = None,
    seed: int = 0,
    rate: float | None = None,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    joints: Sequence[str] | None = None,
    topic: str | None = None,
    angle_unit: str | None = None,
    length_unit: str | None = None,
    gain: ArrayLike | None = None,
    transmission: ArrayLike | PathLike | None = None,
    zero: ArrayLike | None = None,
    maker: str | None = None,
) -> DynamicsFit:
    """`fit_dynamics` for files."""
    return fit_dynamics(
        robot,
        logs,
        test=test,
        coupling=coupling,
        payload=payload,
        method=method,
        cutoff=cutoff,
        seed=seed,
        rate=rate,
        time=time,
        columns=columns,
        joints=joints,
        topic=topic,
        angle_unit=angle_unit,
        length_unit=length_unit,
        gain=gain,
        transmission=transmission,
        zero=zero,
        maker=maker,
    )


def _read(
    robot: Robot,
    paths: list[PathLike],
    test_paths: list[PathLike],
    method: Method,
    reading: dict[str, Any],
) -> tuple[list[Log], list[Log]]:
    """The logs to fit, and those to test on."""
    logs = [read_log(robot, path, **reading) for path in paths]
    tests = [read_log(robot, path, **reading) for path in test_paths]
    for path in test_paths:
        if any(Path(path).samefile(other) for other in paths):
            raise LinkfitError("it is both fitted and held out. Give another `test=`.", file=path)
    for log in (*logs, *tests):
        # Efforts that were lost or not recognised must not pass for a free swing.
        if method == "inverse" and not is_driven(log):
            raise log_error(
                log,
                "has no measured efforts, or only zeros. Head them "
                f"'{robot.joint_names[0]}/effort' and so on, or name them with `columns=`. For a "
                "free swing, give `method='simulation'`.",
            )
    return logs, tests
