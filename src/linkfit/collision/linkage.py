"""How bodies move, as far as collisions need to know."""

from dataclasses import dataclass

import numpy as np

from linkfit.collision.world import BODY_ROWS
from linkfit.network import Network


@dataclass(frozen=True, eq=False)
class Mount:
    """A body turns about, or `slides` along, an `axis` through its origin, by `gain` times a joint.

    `T_parent_body` places it on the body `parent`, or -1, in the middle of a slide's `travel` to
    either side.
    """

    parent: int
    joint: int
    gain: float
    slides: bool
    axis: np.ndarray
    T_parent_body: np.ndarray
    travel: float


@dataclass(frozen=True, eq=False)
class Linkage:
    """`frames` gives the rows that `world.py` lists.

    Postures are sought from `lower` to `upper`, which is one turn for a joint that is `endless`:
    one whose whole turns change nothing, and whose range holds a turn.
    """

    frames: Network
    mounts: tuple[Mount, ...]
    lower: np.ndarray
    upper: np.ndarray
    endless: np.ndarray
    #: The most by which any joint deflects for a unit of any other.
    slope: float = 0.0

    def body_rows(self, q: np.ndarray) -> np.ndarray:
        """(rows, bodies, BODY_ROWS): what `frames` says of each body at rest in postures `q`."""
        rows = self.frames(interval=np.hstack([q, 0 * q, 0 * q]))["frames"]
        bodies = len(self.mounts)
        return rows[:, : bodies * BODY_ROWS].reshape(len(q), bodies, BODY_ROWS)

    def carriers(self, body: int) -> list[int]:
        """The body, and all those between it and the base."""
        found = []
        while body >= 0:
            found.append(body)
            body = self.mounts[body].parent
        return found

    def levers(self, body: int, marks: np.ndarray, against: int) -> np.ndarray:
        """(joints,): how far balls (count, 4) on a body can move for a unit of each joint.

        The joints that also carry the body `against` are left out.
        """
        between = self._between(body, against)
        return self._by_joint(between, self._arms(between, marks, outward=False))

    def pair_levers(
        self, body: int, marks: np.ndarray, other: int, other_marks: np.ndarray
    ) -> np.ndarray:
        """(2, joints): how far balls on two bodies can move against each other, and can close."""
        moving = self.levers(body, marks, other) + self.levers(other, other_marks, body)
        if self._between(other, body):
            return np.array([moving, moving])
        # Turning one side about an axis changes their distance as turning the other back does. So
        # a long arm closes on a slim base no faster than that base's own surface would move.
        between = self._between(body, other)
        own = self._arms(between, marks, outward=False)
        others = self._arms(between[::-1], other_marks, outward=True)[::-1]
        return np.array([moving, self._by_joint(between, np.minimum(own, others))])

    def _between(self, body: int, against: int) -> list[int]:
        """The carriers of `body`, from itself inward, that do not carry `against`."""
        shared = self.carriers(against)
        return [carrier for carrier in self.carriers(body) if carrier not in shared]

    def _by_joint(self, bodies: list[int], arms: np.ndarray) -> np.ndarray:
        levers = np.zeros(len(self.lower))
        for body, arm in zip(bodies, arms, strict=True):
            levers[self.mounts[body].joint] += self.mounts[body].gain * arm
        return levers

    def _arms(self, bodies: list[int], marks: np.ndarray, outward: bool) -> np.ndarray:
        """How far balls can lie from each body's axis in turn, or 1 for a slide.

        They are on the first body, or if the bodies run `outward`, on its parent.
        """
        arms, places, beyond = [], marks[:, :3], marks[:, 3]
        for body in bodies:
            mount = self.mounts[body]
            R, origin = mount.T_parent_body[:3, :3], mount.T_parent_body[:3, 3]
            if outward:
                places = (places - origin) @ R
            off_axis = np.linalg.norm(np.cross(places, mount.axis), axis=1) + beyond
            arms.append(1.0 if mount.slides else off_axis.max())
            # Seen from across the joint, all of it lies in a ball about some point of this axis.
            along = places @ mount.axis
            hub = mount.axis * ((along + beyond).max() + (along - beyond).min()) / 2
            radius = (np.linalg.norm(places - hub, axis=1) + beyond).max() + mount.travel
            places, beyond = (hub if outward else R @ hub + origin)[None], np.array([radius])
        return np.array(arms)
