"""Keeping a throw clear: the swing with the ball held, the braking, and the ball's flight."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mode

import numpy as np

from linkfit.collision import shapes
from linkfit.collision.scene import Obstacle, Scene
from linkfit.collision.space import FreeSpace
from linkfit.motion.clearance import SLACK, Gaps, KeepClear, free_path
from linkfit.motion.flight import BALL, LETTING_GO, ArmDistances, Flight
from linkfit.motion.layout import MotionLayout, by_node
from linkfit.robot import workspace
from linkfit.robot.robot import Robot

_FLIGHT_NODES = 80  # About a ball's width apart, on a flight of a few metres.
_BRAKING_NODES, _RESTING_NODES = 40, 15
_FADING = 5.0  # m/s, faster than an arm closes in. So fast does a ball that has landed recede.
_USUAL_POSTURES = 64
# A guess is tested at so many times of its flight, and at these seconds into its braking.
_GUESS_PHASES = np.linspace(0, 1, 60)
_GUESS_SECONDS = LETTING_GO * np.array([0.4, 0.8, 1.3, 2.0])


def holding_the_ball(robot: Robot, scene: Scene | None, radius: float) -> Scene:
    """The scene with the ball at the tool. It may touch the links that it is usually against."""
    arm, scene = ArmDistances(robot.checker(scene)), scene or Scene()
    q = workspace.random_configurations(robot.chain, _USUAL_POSTURES, 0)
    usual = np.median(arm(q, robot.forward_kinematics(q)[:, :3, 3], radius + SLACK), axis=0)
    against = {own.name for own, gap in zip(arm.covers, usual, strict=True) if gap <= radius}
    return replace(
        scene,
        obstacles=(*scene.obstacles, Obstacle(BALL, shapes.sphere(radius), attached=True)),
        allow=scene.allow | {frozenset((BALL, name)) for name in against},
    )


class ThrowClearance(KeepClear):
    """The arm swings in the space `held` and brakes in `emptied`. The last variable is the time of
    the `flight`."""

    def __init__(
        self, layout: MotionLayout, held: FreeSpace, emptied: FreeSpace, flight: Flight
    ) -> None:
        super().__init__(layout, [held, emptied])
        self._flight = flight

    def gaps(self, density: int) -> list[Gaps]:
        layout = self._layout
        release = layout.values(1, layout.basis.at(np.zeros(1)))
        braking_time, flight_time = (layout.variable(layout.variables - k) for k in (2, 1))
        flying = np.linspace(0, 1, density * _FLIGHT_NODES + 1)
        to_scene = by_node(len(flying), [], [release, flight_time])
        # From 1 to 2, the arm is at rest while the ball flies on.
        phases = np.r_[
            np.linspace(0, 1, density * _BRAKING_NODES, endpoint=False),
            np.linspace(1, 2, density * _RESTING_NODES),
        ]
        braking = layout.values(1, layout.basis.at(phases.clip(max=1)))
        to_arm = by_node(len(phases), [braking], [release, braking_time, flight_time])
        return [
            *super().gaps(density),
            Gaps(to_scene, flying, self._scene_room),
            Gaps(to_arm, phases, self._arm_room),
        ]

    def _scene_room(
        self, z: np.ndarray, phases: np.ndarray, within: np.ndarray | float
    ) -> np.ndarray:
        release, flight = z[..., :-1], z[..., -1]
        place = self._flight.place(release, flight, phases * flight)
        return self._flight.scene_room(place, SLACK, float(np.max(within)))

    def _arm_room(
        self, z: np.ndarray, phases: np.ndarray, within: np.ndarray | float
    ) -> np.ndarray:
        (q, release), braking, flight = np.split(z[..., :-2], 2, axis=-1), z[..., -2], z[..., -1]
        time = phases.clip(max=1) * braking
        time += (phases - 1).clip(min=0) * (flight - braking).clip(min=0)
        flown = np.minimum(time, flight)
        place = self._flight.place(release, flight, flown)
        room = self._flight.arm_room(release, q, place, flown, SLACK, float(np.max(within)))
        return room + _FADING * (time - flown)[..., None]

    def contact(self, x: np.ndarray) -> str | None:
        return super().contact(x) or self._hit(x)

    def usual_hit(self, guesses: Sequence[np.ndarray]) -> str | None:
        """The commonest contact among these variables. The flight's comes before the arm's."""
        return mode(self._hit(x) or self.contact(x) for x in guesses)

    def _hit(self, x: np.ndarray) -> str | None:
        hit = self._flight.first_hit(self._layout.unpack(x).leg_cubics(1), x[-1])
        return hit and f"{BALL} in flight with {hit}"

    def may_release(
        self, q: np.ndarray, v: np.ndarray, flight: np.ndarray, braking: np.ndarray
    ) -> np.ndarray:
        """(count,): whether releases seem clear, with an even run before them and braking after."""
        held, emptied = (space.checker for space in self.spaces)
        run = v * braking[:, None] / 2
        clear = ~held.collides(np.array([q, q - run / 2, q - run]), 1).any(axis=0)
        clear &= ~emptied.collides(np.array([q + run / 2, q + run]), 1).any(axis=0)

        rows = np.flatnonzero(clear)
        place = self._flight.place(q[rows], flight[rows], np.outer(_GUESS_PHASES, flight[rows]))
        clear[rows] = (self._flight.scene_room(place, 0.0, SLACK) > 0).all(axis=(0, 2))
        for seconds in _GUESS_SECONDS:
            rows = np.flatnonzero(clear)
            time = np.minimum(seconds, flight[rows])
            share = (time / braking[rows]).clip(max=1)[:, None]
            arm = q[rows] + run[rows] * share * (2 - share)
            place = self._flight.place(q[rows], flight[rows], time)
            room = self._flight.arm_room(q[rows], arm, place, time, 0.0, SLACK)
            clear[rows] = (room > 0).all(axis=1)
        return clear

    def path_to(self, q: np.ndarray, seed: int) -> np.ndarray | None:
        """The corners of a free path from the start, with the ball held; or None."""
        first = self._layout.stops[0]
        assert first is not None
        goal = q.clip(*self._layout.constraints.soft)
        return free_path(self._layout, self.spaces[0], first, goal, seed)
