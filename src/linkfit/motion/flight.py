"""The room that a thrown ball has on its way, and a proof that it keeps clear.

It starts in the gripper and may end on an obstacle, so what it must keep from those shrinks there.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from linkfit.collision import shapes
from linkfit.collision.checker import Checker
from linkfit.collision.fitting import covers_of
from linkfit.collision.scene import Obstacle, Scene
from linkfit.collision.world import BODY_ROWS, POSITION, ROTATION
from linkfit.motion.cubics import Cubics
from linkfit.robot.description import Joint, Link, Mechanism, Setup
from linkfit.robot.robot import Robot

BALL = "the thrown object"
#: Seconds for which the ball may stay as near to the arm as it was held: a fall of 0.2 m.
LETTING_GO = 0.2
_PARTING = 1.0  # m/s. After that time, the room that it needs grows this fast.
_APPROACH = 0.25  # It comes in at 15° or more to what it lands on. Any flatter, it would skim.
_GIVE = 5e-3  # Metres by which it may come nearer than at an end: the height of a cover's bumps.
_SLACK_SLOPE = 0.1  # Slack is asked for gradually, by this share of the way from an end.
# A gripper has a mouth if this share of so many straight ways out of it are open, at these metres.
_OPEN_SHARE, _WAYS, _WAY_OUT = 0.25, 100, np.linspace(0, 0.15, 31)
_BURIED = 0.01  # Metres. A tool point on a surface is less deep in its cover.
_WIDEST_GRIPPER = 0.1  # Metres. No point is deeper than this inside one.
_LEAST_ROOM = 5e-4  # Metres. With less, a proof is given up.
_FIRST_INTERVALS, _SPLIT = 32, 4
_POINT = 1e-3  # Metres: the radius of the probe that measures the scene.
_BIN_SIDES = 48
_UPRIGHT = 0.7  # The cosine of 45°. A bin that leans further is lying down.


class _Cover(NamedTuple):
    """A part's `balls` (count, 4), on the `body` that carries it, within the ball `bound` (4,)."""

    name: str
    body: int
    balls: np.ndarray
    bound: np.ndarray


class ArmDistances:
    """From points to the covers of each part of an arm, with what it holds."""

    def __init__(self, checker: Checker) -> None:
        self._linkage = checker.arm.linkage
        self.covers = []
        for part in checker.arm.parts:
            covers = [covers_of([shape])[0] for shape in part.shapes]
            balls = np.vstack([cover.balls[:, :4] for cover in covers]).astype(float)
            centre = balls[:, :3].mean(axis=0)
            radius = (np.linalg.norm(balls[:, :3] - centre, axis=1) + balls[:, 3]).max()
            self.covers.append(_Cover(part.name, part.body, balls, np.r_[centre, radius]))
        levers = [self._linkage.levers(own.body, own.balls, -1) for own in self.covers]
        self._levers = np.max(levers, axis=0)

    def __call__(self, q: np.ndarray, points: np.ndarray, within: float) -> np.ndarray:
        """(..., parts), for postures (..., joints) and as many points. Negative inside."""
        rows, bodies = points.reshape(-1, 3), len(self._linkage.mounts)
        still = np.pad(q.reshape(-1, q.shape[-1]), ((0, 0), (0, 2 * q.shape[-1])))
        frames = self._linkage.frames(interval=still)["frames"][:, : bodies * BODY_ROWS]
        frames = frames.reshape(len(rows), bodies, BODY_ROWS)
        distances = np.full((len(rows), len(self.covers)), float(within))
        for k, (_, body, balls, bound) in enumerate(self.covers):
            local = rows
            if body >= 0:
                R = frames[:, body, ROTATION : ROTATION + 9].reshape(-1, 3, 3)
                local = np.einsum("kij,ki->kj", R, rows - frames[:, body, POSITION : POSITION + 3])
            near = np.linalg.norm(local - bound[:3], axis=1) < bound[3] + within
            gaps = cdist(local[near], balls[:, :3]) - balls[:, 3]
            distances[near, k] = gaps.min(axis=1, initial=within)
        return distances.reshape(*points.shape[:-1], len(self.covers))

    def top_speed(self, joint_speeds: np.ndarray) -> float:
        """A bound on the speed of any cover, for bounds (joints,) on the joints'."""
        return float(self._levers @ (joint_speeds + self._linkage.slope * joint_speeds.sum()))


class Flight:
    """A ball of `radius` that flies from the tool to `target`, keeping `margin` from all else.

    `obstacles` are in the base frame. The ball stays above `floor`, or above a lower target.
    """

    def __init__(
        self,
        robot: Robot,
        arm: ArmDistances,
        obstacles: Sequence[Obstacle],
        target: np.ndarray,
        *,
        radius: float,
        margin: float,
        floor: float,
    ) -> None:
        self._robot, self._arm, self._target = robot, arm, target
        self._needed = radius + margin
        self._lowest = min(floor + radius, target[2])
        self._in_gripper = np.array([own.body == robot.chain.depth - 1 for own in arm.covers])
        self._has_mouth = self._gripper_has_mouth()
        # Only what it touches at the target may be neared, so those are measured apart.
        self._probes: list[Checker] = []
        if obstacles:
            self._probes = _probes(obstacles, target, -robot.gravity, self._needed + _GIVE)
        self._at_target = self._to_scene(target, self._needed + _GIVE)

    def place(self, q: np.ndarray, flight: np.ndarray, time: np.ndarray) -> np.ndarray:
        """(..., 3): the ball, `time` after it leaves the posture `q` on a `flight` so long."""
        origin, flight, time = self._tool(q), flight[..., None], time[..., None]
        straight = origin + (self._target - origin) * time / flight
        return straight + self._robot.gravity * time * (time - flight) / 2

    def scene_room(self, place: np.ndarray, slack: float, within: float) -> np.ndarray:
        """(..., columns): the metres to spare from the floor, and from each group of obstacles."""
        to_go = np.linalg.norm(place - self._target, axis=-1, keepdims=True)
        needed = np.minimum(self._needed, self._at_target - _GIVE + _APPROACH * to_go)
        room = self._to_scene(place, self._needed + slack + within) - needed
        height = (place[..., 2:] - self._lowest + _GIVE).clip(max=slack + within)
        return np.concatenate([height, room], axis=-1) - np.minimum(slack, _SLACK_SLOPE * to_go)

    def arm_room(
        self,
        release: np.ndarray,
        q: np.ndarray,
        place: np.ndarray,
        time: np.ndarray,
        slack: float,
        within: float,
    ) -> np.ndarray:
        """(..., parts): the metres to spare from the arm at `q`, `time` after the `release`."""
        held = self._arm(release, self._tool(release), self._needed + _GIVE)
        # An open gripper may brush the ball, but the ball's centre cannot pass through it.
        deepest = held.clip(max=0) if self._has_mouth else -_WIDEST_GRIPPER
        held = np.where(self._in_gripper, deepest, held)
        parted = _PARTING * (time[..., None] - LETTING_GO).clip(min=0)
        needed = np.minimum(self._needed, held - _GIVE + parted)
        away = np.linalg.norm(place - self._tool(q), axis=-1, keepdims=True)
        room = self._arm(q, place, self._needed + slack + within) - needed
        return room - np.minimum(slack, _SLACK_SLOPE * away)

    def first_hit(self, braking: Cubics, flight: float) -> str | None:
        """None if the whole flight is proved clear, or else what it may hit.

        No room closes faster than a known speed, so enough of it in the middle of an interval
        proves that interval. The others are split.
        """
        release, seconds = braking.spans[0, 0], np.array(flight)
        mean = (self._target - self._tool(release)) / flight
        ends = mean + np.outer([-1, 1], self._robot.gravity * flight / 2)
        speed = np.linalg.norm(ends, axis=1).max()
        slopes = np.einsum("k,pkj->pj", np.arange(4), np.abs(braking.spans))
        joint_speeds = (slopes / braking.widths[:, None]).max(axis=0)
        closing = (1 + _APPROACH) * speed + self._arm.top_speed(joint_speeds) + _PARTING

        half = flight / _FIRST_INTERVALS / 2
        time = np.arange(1, 2 * _FIRST_INTERVALS, 2) * half
        while len(time):
            place, within = self.place(release, seconds, time), 2 * closing * half + _LEAST_ROOM
            q = braking.at(time.clip(max=braking.duration))[0]
            by_arm = self.arm_room(release, q, place, time, 0.0, within)
            room = np.hstack([self.scene_room(place, 0.0, within), by_arm])
            rows, columns = np.nonzero(~(room > _LEAST_ROOM))
            if len(rows):
                return self._name(int(columns[0]), place[rows[0]])
            unproved = time[room.min(axis=1) <= closing * half]
            half /= _SPLIT
            time = (unproved[:, None] + np.arange(1 - _SPLIT, _SPLIT, 2) * half).ravel()
        return None

    def _gripper_has_mouth(self) -> bool:
        """Whether the tool point has ample ways out, and is not buried in the hand."""
        ways = np.random.default_rng(0).normal(size=(_WAYS, 3))
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        q = np.zeros((len(_WAY_OUT), _WAYS, len(self._robot.joint_names)))
        places = self._tool(q) + _WAY_OUT[:, None, None] * ways
        depth = self._arm(q, places, 0.0)[..., self._in_gripper]
        opens = (depth >= depth[0] - _GIVE / 2).all(axis=(0, 2)) & (depth[-1] == 0).all(axis=1)
        return bool(depth.min(axis=2, initial=0)[0, 0] > -_BURIED and opens.mean() > _OPEN_SHARE)

    def _tool(self, q: np.ndarray) -> np.ndarray:
        return self._robot.forward_kinematics(q)[..., :3, 3]

    def _to_scene(self, place: np.ndarray, within: float) -> np.ndarray:
        """(..., groups): distances, up to `within`. They are negative inside a primitive."""
        found = [probe.distances(place, within) + _POINT for probe in self._probes]
        return np.concatenate([np.empty((*place.shape[:-1], 0)), *found], axis=-1)

    def _name(self, column: int, place: np.ndarray) -> str:
        if column == 0:
            return "the floor"
        if column <= len(self._probes):
            return str(self._probes[column - 1].clearance(place).between[1])
        return self._arm.covers[column - 1 - len(self._probes)].name


@cache
def _probe() -> Robot:
    """A tiny ball on three slides, so that its joint values are a point."""
    names = ["the probe's base", "the probe's x", "the probe's y", BALL]
    links = {name: Link(name) for name in names}
    links[BALL] = Link(BALL, shapes=(shapes.sphere(_POINT),))
    joints = {
        name: Joint(name, "prismatic", parent, child, np.eye(4), axis)
        for name, parent, child, axis in zip("xyz", names, names[1:], np.eye(3), strict=False)
    }
    return Robot(Mechanism(BALL, names[0], links, joints, ""), Setup(names[0], BALL))


def _probes(
    obstacles: Sequence[Obstacle], target: np.ndarray, up: np.ndarray, reach: float
) -> list[Checker]:
    """Checkers of a point: against the obstacles within `reach` of the target, and the rest."""
    rest = [replace(one, shape=_hollowed(one.shape, target, up, reach)) for one in obstacles]
    landing = []
    while rest:
        nearest = _probe().checker(Scene(tuple(rest))).clearance(target)
        if nearest.distance > reach:
            break
        landing += [one for one in rest if one.name in nearest.between]
        rest = [one for one in rest if one.name not in nearest.between]
    return [_probe().checker(Scene(tuple(group))) for group in (landing, rest) if group]


def _hollowed(
    shape: shapes.Shape, target: np.ndarray, up: np.ndarray, depth: float
) -> shapes.Shape:
    """The walls of a box or an upright cylinder that has the target over `depth` below its top.

    Nobody throws into a solid, so it stands for a bin. Any other shape is returned as it is.
    """
    if shape.kind not in ("box", "cylinder"):
        return shape
    R, half = shape.pose[:3, :3], shape.size / 2
    inside, lean = (target - shape.pose[:3, 3]) @ R, up @ R / np.linalg.norm(up)
    axis = int(np.abs(lean).argmax()) if shape.kind == "box" else 2
    across = [k for k in range(3) if k != axis]
    height = inside[axis] * np.sign(lean[axis])
    if shape.kind == "box":
        within = (np.abs(inside[across]) < half[across]).all()
        ring = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    else:
        within = np.hypot(*inside[across]) < half[0] and abs(lean[2]) > _UPRIGHT
        angles = np.linspace(0, 2 * np.pi, _BIN_SIDES, endpoint=False)
        ring = np.column_stack([np.cos(angles), np.sin(angles)])
    if not (within and -half[axis] - _GIVE <= height < half[axis] - depth):
        return shape
    sides = len(ring)
    vertices = np.empty((2, sides, 3))
    vertices[..., across], vertices[..., axis] = ring * half[across], [[-half[axis]], [half[axis]]]
    low, onward = np.arange(sides), np.roll(np.arange(sides), -1)
    faces = np.hstack([[low, onward, onward + sides], [low, onward + sides, low + sides]]).T
    # The padding makes up for the arc that each flat side cuts off.
    arc = 0.0 if shape.kind == "box" else half[0] * (1 - np.cos(np.pi / sides))
    return shapes.mesh(vertices.reshape(-1, 3), faces, shape.padding + arc).moved(shape.pose)
