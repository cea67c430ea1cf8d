"""Shapes that hold a link wherever its side joints may be, such as a finger over its travel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from math import ceil, pi, sqrt, tau

import numpy as np

from linkfit.collision import shapes
from linkfit.collision.shapes import Shape
from linkfit.robot import frames
from linkfit.robot.chain import at_rest, crossing, joint_range
from linkfit.robot.description import Mechanism, Mimic, Setup
from linkfit.robot.tree import MOVING, Step, drivers, steps_from

_SAGITTA = 2e-4  # m. Poses are sampled until an arc leaves its chords by no more.
_MOST_CHORDS = 64
_MOST_CORNERS = 256  # A hull with more is replaced by a simpler one, up to 2% larger.
_MOST_SHAPES = 4  # A link with more is swept as one, since each shape takes time to cover.
_MOST_JOINTS = 8  # Behind more, a link can be nearly anywhere in a ball, and is taken to be.
_THINNEST = 1e-4  # m. A hull needs some volume.
_SIDES = 48  # Of the prism around a cylinder.


@dataclass(frozen=True, eq=False)
class SideJoint:
    """A joint that the chain does not place. Its `rule`'s driver lies from `lower` to `upper`.

    `before` (4, 4) leads to its motion, from that of the side joint before or from the anchor.
    """

    name: str
    before: np.ndarray
    axis: np.ndarray
    prismatic: bool
    rule: Mimic
    lower: float
    upper: float

    def pose(self, driver: float) -> np.ndarray:
        value = self.rule.multiplier * driver + self.rule.offset
        return self.before @ frames.joint_motion(self.axis, self.prismatic, value)

    @property
    def travel(self) -> float:
        return abs(self.rule.multiplier) * (self.upper - self.lower)

    @property
    def slide(self) -> float:
        """The farthest that it slides from zero."""
        rule, ends = self.rule, (self.lower, self.upper)
        return (
            max(abs(rule.multiplier * end + rule.offset) for end in ends) if self.prismatic else 0
        )


@dataclass(frozen=True, eq=False)
class Branch:
    """The way to a link from its `anchor`, the last link before it that the chain places."""

    anchor: str
    joints: tuple[SideJoint, ...]
    T_last_link: np.ndarray

    def ball(self, own: Sequence[Shape]) -> tuple[np.ndarray, float]:
        """The centre (3,) in the anchor's frame and the radius of a ball that the link stays in."""
        corners = hull_points([shape.moved(self.T_last_link) for shape in own])
        radius = _reach(self.joints, corners) + max(shape.padding for shape in own)
        return self.joints[0].before[:3, 3], radius

    def swept(self, own: Sequence[Shape]) -> list[Shape]:
        """Shapes in the anchor's frame that hold the link's `own`, wherever the joints are."""
        if len(self.joints) > _MOST_JOINTS:
            centre, radius = self.ball(own)
            return [shapes.sphere(radius).moved(frames.pose(np.eye(3), centre))]
        placed = [shape.moved(self.T_last_link) for shape in own]
        found = []
        for group in [placed] if len(own) > _MOST_SHAPES else [[shape] for shape in placed]:
            hull, padding = _hull(hull_points(group)), max(shape.padding for shape in group)
            for run in reversed(_runs(self.joints)):
                corners, sagitta = _sampled(run, hull.vertices)
                hull, padding = _hull(corners), padding + sagitta
            found.append(replace(hull, padding=padding))
        return found


def side_branches(mechanism: Mechanism, setup: Setup, placed: set[str]) -> dict[str, Branch]:
    """The links beyond a joint that is neither locked nor `placed` by the chain."""
    rules, branches = drivers(mechanism), dict[str, Branch]()
    for link, step in steps_from(mechanism, setup.base).items():
        rule, above = rules[step.joint.name], branches.get(step.start)
        driver = mechanism.joints[rule.joint]
        free = driver.kind in MOVING and driver.name not in setup.lock and rule.multiplier != 0
        if free and (above or step.joint.name not in placed):
            above = above or Branch(step.start, (), np.eye(4))
            branches[link] = _beyond(above, step, rule, joint_range(driver, setup))
        elif above:
            T_last_link = above.T_last_link @ at_rest(step, rule, setup.lock)
            branches[link] = replace(above, T_last_link=T_last_link)
    return branches


def _beyond(above: Branch, step: Step, rule: Mimic, ends: tuple[float, float]) -> Branch:
    before, axis, after = crossing(step)
    slides = step.joint.kind == "prismatic"
    joint = SideJoint(step.joint.name, above.T_last_link @ before, axis, slides, rule, *ends)
    return Branch(above.anchor, (*above.joints, joint), after)


def _runs(joints: Sequence[SideJoint]) -> list[list[SideJoint]]:
    """The joints in runs that follow one driver. One that turns right round is taken alone."""
    runs = []
    for _, following in groupby(joints, key=lambda joint: joint.rule.joint):
        run = list(following)
        if not any(map(_turns_round, run)):
            runs.append(run)
            continue
        for joint in run:
            whole_turn = replace(joint, rule=Mimic(joint.name), lower=-pi, upper=pi)
            runs.append([whole_turn if _turns_round(joint) else joint])
    return runs


def _turns_round(joint: SideJoint) -> bool:
    return not joint.prismatic and joint.travel > tau


def _reach(joints: Sequence[SideJoint], corners: np.ndarray) -> float:
    """A bound on the distance of `corners`, beyond the last joint, from any joint's origin."""
    gaps = sum(float(np.linalg.norm(joint.before[:3, 3])) for joint in joints[1:])
    return gaps + sum(joint.slide for joint in joints) + np.linalg.norm(corners, axis=1).max()


def _sampled(run: Sequence[SideJoint], corners: np.ndarray) -> tuple[np.ndarray, float]:
    """`corners` at poses along the run's travel, and how far their paths leave the chords.

    A path whose second derivative is at most a stays within a h² / 8 of a chord of span h.
    """
    turn = sum(joint.travel for joint in run if not joint.prismatic)
    slide = sum(joint.travel for joint in run if joint.prismatic)
    bend = (turn**2 * _reach(run, corners) + 2 * turn * slide) / 8
    chords = min(max(ceil(sqrt(bend / _SAGITTA)), 1), _MOST_CHORDS)
    placed = []
    for value in np.linspace(run[0].lower, run[0].upper, chords + 1):
        T = np.linalg.multi_dot([np.eye(4), *(joint.pose(value) for joint in run)])
        placed.append(_moved(T, corners))
    return np.vstack(placed), bend / chords**2


def _moved(T: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ T[:3, :3].T + T[:3, 3]


def hull_points(group: Sequence[Shape]) -> np.ndarray:
    """Points (count, 3) whose hull holds the shapes, but for their padding."""
    found = []
    for shape in group:
        if shape.kind == "box":
            corners = np.array(list(product((-0.5, 0.5), repeat=3))) * shape.size
        elif shape.kind == "cylinder":
            angles = np.arange(_SIDES) * tau / _SIDES
            ring = np.c_[np.cos(angles), np.sin(angles)] / np.cos(pi / _SIDES)
            corners = np.array([(x, y, z) for x, y in ring for z in (-1, 1)]) * shape.size / 2
        else:
            corners = shape.vertices
        found.append(_moved(shape.pose, corners))
    return np.vstack(found)


def _hull(points: np.ndarray) -> Shape:
    """A convex mesh that holds `points` (count, 3), with at most `_MOST_CORNERS` vertices."""
    from scipy.spatial import ConvexHull

    _, axes = np.linalg.eigh(np.cov(points.T, bias=True))
    for axis in axes.T:
        if np.ptp(points @ axis) < _THINNEST:
            points = np.vstack([points - _THINNEST * axis, points + _THINNEST * axis])
    hull = ConvexHull(points)
    if len(hull.vertices) > _MOST_CORNERS:
        points = points[hull.vertices]
        # Spreading the directions over the points' own proportions keeps a thin hull thin.
        directions = _directions() / np.ptp(points @ axes, axis=0) @ axes.T
        hull = ConvexHull(points[np.unique((directions @ points.T).argmax(axis=1))])
        centre, normals = hull.points.mean(axis=0), hull.equations[:, :3]
        depths = -(normals @ centre + hull.equations[:, 3])
        growth = ((normals @ (points - centre).T).max(axis=1) / depths).max()
        points = centre + growth * (hull.points - centre)
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) >= 0
    faces = np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1])
    used, faces = np.unique(faces, return_inverse=True)
    return shapes.mesh(points[used], faces.reshape(-1, 3))


def _directions() -> np.ndarray:
    """(`_MOST_CORNERS`, 3): a Fibonacci spiral over the unit sphere."""
    k = np.arange(_MOST_CORNERS) + 0.5
    z, angle = 1 - 2 * k / _MOST_CORNERS, pi * (3 - sqrt(5)) * k
    return np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]
