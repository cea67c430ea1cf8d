"""How bodies move, as far as collisions need to know."""

from dataclasses import dataclass

import numpy as np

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
        levers, shared = np.zeros(len(self.lower)), self.carriers(against)
        places, beyond = marks[:, :3], marks[:, 3]
        for carrier in self.carriers(body):
            if carrier in shared:
                break
            mount = self.mounts[carrier]
            off_axis = np.linalg.norm(np.cross(places, mount.axis), axis=1) + beyond
            levers[mount.joint] += mount.gain * (1.0 if mount.slides else off_axis.max())
            # Seen from the parent, all of it lies in a ball about some point of this axis.
            along = places @ mount.axis
            hub = mount.axis * ((along + beyond).max() + (along - beyond).min()) / 2
            radius = (np.linalg.norm(places - hub, axis=1) + beyond).max() + mount.travel
            places = (mount.T_parent_body[:3] @ np.r_[hub, 1])[None]
            beyond = np.array([radius])
        return levers
