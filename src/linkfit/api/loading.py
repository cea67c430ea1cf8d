"""Robots from any source, and all kinds of model to and from their files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from linkfit.errors import LinkfitError, warn
from linkfit.files import options
from linkfit.files.model import Model, read_model, write_model
from linkfit.files.model.container import SUFFIX
from linkfit.files.packages import package_roots
from linkfit.files.robots import read_mechanism
from linkfit.files.srdf import with_srdf
from linkfit.robot import frames
from linkfit.robot.chain import rest_rotation
from linkfit.robot.description import Mechanism, Setup
from linkfit.robot.payload import PayloadLike
from linkfit.robot.robot import Robot
from linkfit.robot.tips import evident_tip
from linkfit.storage import PathLike

#: A greater radius, in metres, is more likely one in other units.
_THICKEST_LINK = 1.0


def load(
    source: PathLike | Mechanism,
    base: str | None = None,
    tip: str | None = None,
    *,
    tool: ArrayLike | None = None,
    payload: PayloadLike | None = None,
    gravity: ArrayLike | None = None,
    lock: Mapping[str, options.Value] | None = None,
    limit: Mapping[str, tuple[options.Value, options.Value]] | None = None,
    arguments: Mapping[str, str] | None = None,
    packages: Sequence[PathLike] | PathLike = (),
    srdf: PathLike | None = None,
    link_radius: options.Value | None = None,
) -> Model:
    """A robot from a built-in name or a URDF, xacro, MJCF or DH file, or any `.linkfit` model.

    The options are a robot's. `base` defaults to the file's root, and `tip` to the evident tool
    frame. `tool` is an offset from the tip: a pose, or x, y, z, or x, y, z, roll, pitch, yaw.
    `payload` is what the tool carries: a mass in kg, or a `Payload` of mass, centre and inertia.
    `gravity` (3,) is in the base frame. `lock` holds joints at values, `limit` replaces their
    (lower, upper), and `arguments` go to xacro. Meshes are sought in the folders `packages`, and
    then around the file. `srdf` names the pairs of links that are not checked for collision.
    Capsules of `link_radius` stand in for shapes that are not known.

    A model remembers all of these; any that is given here takes the place of the model's, and
    `packages` gives it the shapes that it lacks. With another `base` its gravity is turned into
    that frame, and with another `tip` its tool is dropped.
    Values are in SI units, or state theirs, as '150mm' does.
    """
    roots = package_roots(packages)
    if isinstance(source, Mechanism):
        robot = _fresh(source, base, tip)
    elif not is_model_file(source):
        robot = _fresh(read_mechanism(source, arguments, roots), base, tip)
    elif arguments:
        raise LinkfitError("a model is no xacro file, so it takes no `arguments=`.", file=source)
    elif isinstance(model := read_model(source, roots), Robot):
        held = options.locks(lock or {}, model.mechanism)
        robot = _reframed(model, base or model.base, tip or model.tip, held)
    else:
        given: dict[str, object] = {
            "base": base,
            "tip": tip,
            "tool": tool,
            "payload": payload,
            "gravity": gravity,
        }
        given |= {"lock": lock or None, "limit": limit or None, "packages": roots or None}
        for name, value in (given | {"srdf": srdf, "link_radius": link_radius}).items():
            if value is not None:
                raise LinkfitError(f"a vibration model takes no `{name}=`.", file=source)
        return model

    if srdf is not None:
        robot = replace(robot, mechanism=with_srdf(robot.mechanism, srdf, arguments or {}, roots))
    setup = robot.setup
    if link_radius is not None:
        radius = options.positive(link_radius, "m", _THICKEST_LINK, "link_radius")
        if radius == np.inf:
            raise LinkfitError("`link_radius=` must be finite.")
        setup = replace(setup, link_radius=radius)
    setup = replace(setup, lock={**setup.lock, **options.locks(lock or {}, robot.mechanism)})
    setup = replace(setup, limit={**setup.limit, **options.limits(limit or {}, robot.mechanism)})
    if tool is not None:
        robot = _with_tool(robot, _tool_pose(tool))
        setup = replace(setup, T_tip_tool=robot.setup.T_tip_tool)
    elif tip and robot.calibration and setup.T_tip_tool[:3, 3].any():
        note = f"Poses are those of the model's tool on {tip}. For {tip} itself, give `tool=0,0,0`."
        robot = replace(robot, assumptions=(*robot.assumptions, note))
    if gravity is not None:
        setup = replace(setup, gravity=options.gravity(gravity))
    if payload is not None:
        payload = options.payload(payload, robot.mechanism)
        setup = replace(robot, setup=replace(setup, payload={})).carrying(payload).setup
    robot = replace(robot, setup=setup, base_is_default=not base)
    _ = robot.chain  # Making it checks the setup, whose faults belong here and not to a later job.
    if robot.deflection and (base or gravity is not None):
        # The joints yield under the same gravity, which the deflection holds in its own base.
        turn = rest_rotation(robot.mechanism, setup.lock, robot.deflection.base, robot.base)
        robot = replace(robot, deflection=robot.deflection.under(turn @ robot.gravity))
    return robot


def load_robot(
    source: PathLike | Mechanism,
    base: str | None = None,
    tip: str | None = None,
    *,
    tool: ArrayLike | None = None,
    payload: PayloadLike | None = None,
    gravity: ArrayLike | None = None,
    lock: Mapping[str, options.Value] | None = None,
    limit: Mapping[str, tuple[options.Value, options.Value]] | None = None,
    arguments: Mapping[str, str] | None = None,
    packages: Sequence[PathLike] | PathLike = (),
    srdf: PathLike | None = None,
    link_radius: options.Value | None = None,
) -> Robot:
    """As `load`, but a model that is no robot is refused."""
    model = load(
        source,
        base,
        tip,
        tool=tool,
        payload=payload,
        gravity=gravity,
        lock=lock,
        limit=limit,
        arguments=arguments,
        packages=packages,
        srdf=srdf,
        link_radius=link_radius,
    )
    return only_robot(model, str(source))


def only_robot(model: Model, source: PathLike) -> Robot:
    if not isinstance(model, Robot):
        raise LinkfitError(
            f"this holds no robot: it is a vibration model ({type(model).__name__}). "
            "Give a robot's file or name.",
            file=source,
        )
    return model


def as_robot(robot: Robot | PathLike) -> Robot:
    """For a job that takes a robot, or its file or name. What loading assumes becomes warnings."""
    if isinstance(robot, Robot):
        return robot
    loaded = load_robot(robot)
    for note in loaded.notes:
        warn(note)
    return loaded


def save(model: Model, path: PathLike) -> None:
    """Write all that is known of a machine to one `.linkfit` file."""
    check_model_name(path)
    write_model(path, model)


def is_model_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() == SUFFIX


def check_model_name(path: PathLike) -> None:
    if not is_model_file(path):
        raise LinkfitError(f"a model's name must end in {SUFFIX}.", file=path)


def _fresh(mechanism: Mechanism, base: str | None, tip: str | None) -> Robot:
    base = base or mechanism.root
    if tip:
        return Robot(mechanism, Setup(base, tip))
    tip = evident_tip(mechanism, base)
    assumed = f"Taking {tip} as the tip. Name another with `tip=`."
    return Robot(mechanism, Setup(base, tip), assumptions=(assumed,))


def _reframed(model: Robot, base: str, tip: str, lock: Mapping[str, float]) -> Robot:
    """A saved robot between other links. Gravity still pulls the same way on the machine."""
    setup, notes = replace(model.setup, base=base, tip=tip), []
    if base != model.base and setup.gravity is not None:
        R_new_old = rest_rotation(model.mechanism, {**setup.lock, **lock}, base, model.base)
        setup = replace(setup, gravity=frames.snap(R_new_old @ setup.gravity))
    if tip != model.tip and not np.array_equal(setup.T_tip_tool, np.eye(4)):
        setup = replace(setup, T_tip_tool=np.eye(4))
        notes.append(f"The model's tool is an offset from {model.tip}, and is not added to {tip}.")
    return replace(model, setup=setup, assumptions=tuple(notes))


def _with_tool(robot: Robot, tool: np.ndarray) -> Robot:
    """The same offset means the same tool, also after calibration has measured it."""
    record, notes = robot.calibration, robot.assumptions
    T_tip_tool = frames.snap(frames.invert(robot.folded_tool) @ tool)
    was_stated = record and record.tip == robot.tip and not np.allclose(T_tip_tool, np.eye(4))
    if record and was_stated and np.allclose(tool, record.nominal_tool, rtol=0):
        T_tip_tool = record.tool
        notes += (f"That tool was calibrated, and is at {frames.tool_text(T_tip_tool)}.",)
    return replace(robot, setup=replace(robot.setup, T_tip_tool=T_tip_tool), assumptions=notes)


def _tool_pose(tool: ArrayLike) -> np.ndarray:
    values = options.tool(tool)
    if not np.isfinite(values).all() or values.shape not in ((3,), (6,), (4, 4)):
        raise LinkfitError("`tool=` is x, y, z; or x, y, z, roll, pitch, yaw; or a 4 x 4 pose.")
    if values.ndim == 1:
        return frames.pose_from_xyz_rpy(*values.reshape(-1, 3))
    rotation = frames.nearest_rotations(values[:3, :3])
    if np.isnan(rotation).any() or not np.allclose(values[3], [0, 0, 0, 1]):
        raise LinkfitError("`tool=` is not a pose: it needs a rotation, and a last row 0, 0, 0, 1.")
    return frames.snap(frames.pose(rotation, values[:3, 3]))
