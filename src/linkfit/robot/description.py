"""A mechanism as its file describes it, and the chain that linkfit computes with.

`T_a_b` is the 4 x 4 pose of frame b in frame a. Units are SI. An absent limit is infinite.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Literal

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.network import Network

STANDARD_GRAVITY = 9.81

JointKind = Literal["revolute", "continuous", "prismatic", "fixed", "floating", "planar"]


@dataclass(frozen=True, eq=False)
class Inertia:
    """Mass (kg), centre of mass (3,) and the tensor (3, 3) about it, in the link's axes."""

    mass: float
    centre: np.ndarray
    tensor: np.ndarray


@dataclass(frozen=True, eq=False)
class Link:
    """`shapes` are what it collides with. `shape_faults` has a sentence for each unreadable one.

    Looking into either may read mesh files, so a job that needs no shapes leaves them alone.
    """

    name: str
    inertia: Inertia | None = None
    shapes: Sequence[Shape] = ()
    shape_faults: Sequence[str] = ()
    #: Whether the file gives it no shapes to collide with, so that those that it shows are taken.
    shapes_are_visual: bool = False


@dataclass(frozen=True)
class Mimic:
    """A joint whose value is `multiplier` x the value of `joint` + `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """`T_parent_child` holds at joint value zero; `axis` is a unit vector in the child's frame.

    Only motions keep to the soft limits, and to those on acceleration and jerk. `damping` and
    `friction` are a URDF file's, which reach exports but not the dynamics.
    """

    name: str
    kind: JointKind
    parent: str
    child: str
    T_parent_child: np.ndarray
    axis: np.ndarray
    lower: float = -inf
    upper: float = inf
    velocity_limit: float = inf
    effort_limit: float = inf
    mimic: Mimic | None = None
    acceleration_limit: float = inf
    jerk_limit: float = inf
    soft_lower: float = -inf
    soft_upper: float = inf
    damping: float = 0.0
    friction: float = 0.0


@dataclass(frozen=True, eq=False)
class Mjcf:
    """An MJCF file's `text`, and what it says beyond links and joints.

    `drive` has each joint's armature, damping and friction loss (3,). `tied` says what holds each
    joint that is neither free nor a mimic. linkfit has no term for some forces: `unread` names
    those that the user lets the dynamics leave out, and `refused` has the others on each joint.
    The text's paths of assets start in `folder`, if it has any and that is known.
    """

    text: str
    drive: Mapping[str, np.ndarray]
    tied: Mapping[str, str]
    unread: tuple[str, ...]
    folder: Path | None = None
    refused: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A checked tree of links and joints. `gravity` (3,) is in the root's frame.

    `source_urdf` is the expanded text that the tree was read from. Fits change the links and joints
    alone, and their values go into that text only when it is saved or exported.
    """

    name: str
    root: str
    links: Mapping[str, Link]
    joints: Mapping[str, Joint]
    source_urdf: str
    gravity: np.ndarray = field(default_factory=lambda: np.array([0, 0, -STANDARD_GRAVITY]))
    mjcf: Mjcf | None = None
    #: For each joint, in words, what the file says of it and linkfit does not use.
    unused: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The files that it was read from, with all that they include. No output may replace one.
    files: tuple[Path, ...] = ()
    #: The `storage.checks.fingerprints` of the included ones, which a saved model remembers.
    included: frozenset[str] = frozenset()
    #: The pairs of links that an SRDF leaves unchecked, or None if there is no SRDF.
    unchecked: frozenset[frozenset[str]] | None = None
    #: The pairs that an MJCF file keeps from colliding. They are left out besides any others.
    excluded: frozenset[frozenset[str]] = frozenset()


@dataclass(frozen=True, eq=False)
class Setup:
    """The user's choices on top of a mechanism.

    `T_tip_tool` moves the frame that poses refer to. `gravity` (3,) is in the base frame, and
    None means the mechanism's own. `lock` holds joints at a value, and `limit` replaces a joint's
    (lower, upper). `payload` has the ten inertial parameters of what a link carries, in that link's
    frame, so that it stays where it is if the tip or the tool changes. `link_radius` is that of
    the capsules which stand in for shapes that are not known.
    """

    base: str
    tip: str
    T_tip_tool: np.ndarray = field(default_factory=lambda: np.eye(4))
    gravity: np.ndarray | None = None
    lock: Mapping[str, float] = field(default_factory=dict)
    limit: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    payload: Mapping[str, np.ndarray] = field(default_factory=dict)
    link_radius: float | None = None


@dataclass(frozen=True, eq=False)
class Body:
    """One moving joint, and all the links that are rigid with its moving side.

    The body's frame is `T_parent_body` followed by a turn about, or a slide along, `axis` by
    `multiplier * q[variable] + offset`. `parent` indexes an earlier body, or is -1 for the base.
    `inertia` (10,) is m, m cx, m cy, m cz, Ixx, Ixy, Iyy, Ixz, Iyz, Izz about the body's origin,
    and `payload` is the part of that which the body carries.
    """

    joint: str
    parent: int
    T_parent_body: np.ndarray
    axis: np.ndarray
    prismatic: bool
    variable: int
    multiplier: float
    offset: float
    inertia: np.ndarray = field(default_factory=lambda: np.zeros(10))
    payload: np.ndarray = field(default_factory=lambda: np.zeros(10))


@dataclass(frozen=True, eq=False)
class Chain:
    """The moving bodies of a mechanism under a setup.

    The first `depth` bodies run from base to tool. Any others are side branches that mimic one
    of the chain's joints. Arrays hold one value for each independent joint, base to tip.
    `deflection`, if calibration found one, takes the readings `q` to the values `deflected` that
    place the tool, and gives `d_deflected_d_q`.
    """

    bodies: tuple[Body, ...]
    depth: int
    T_last_tool: np.ndarray
    gravity: np.ndarray
    joint_names: tuple[str, ...]
    prismatic: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    velocity_limit: np.ndarray
    effort_limit: np.ndarray
    deflection: Network | None = None
