"""The tables of the coarse test."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.distance import cdist

from linkfit.collision.arm import CoveredArm
from linkfit.collision.ball_tree import ball_tree
from linkfit.collision.cover import Cover
from linkfit.collision.fitting import covers_of
from linkfit.collision.measure import measured
from linkfit.collision.shapes import Shape
from linkfit.collision.world import TOUCH
from linkfit.ik.coarse import graphs
from linkfit.network import Network
from linkfit.robot.sweeps import hull_points

#: Random postures that show where links pass close, and how many of the close ones each pair uses.
_POSTURES, _CLOSE_POSTURES = 10_000, 300
_CLOSE = 0.02  # Metres. Two covers together stand off their shapes by less.


@dataclass(frozen=True, eq=False)
class CoarseCover:
    """Trees in their bodies' frames, and the formulas that place and compare them.

    A node has a row of `balls`: its centre, its radius, and the padding around its hull. Its row of
    `below` has the index of its first child or `corners`, and how many of each it has. A node
    with no corners is its ball. A row of `pairs` has the number of a pose and a root, twice.
    """

    balls: np.ndarray
    below: np.ndarray
    corners: np.ndarray
    pairs: np.ndarray
    networks: tuple[Network, ...]

    @property
    def most_waiting(self) -> int:
        """How many pairs of nodes a depth-first walk may have to hold."""
        waiting = np.zeros(len(self.balls), int)
        for k, (first, children, _) in enumerate(self.below):  # Parents come first.
            waiting[first : first + children] = waiting[k] + children - 1
        return 2 * int(waiting.max()) + 1


@dataclass(eq=False)
class _Node:
    centre: np.ndarray
    radius: float
    children: list["_Node"] = field(default_factory=list)
    corners: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    padding: float = 0.0


def coarse_cover(arm: CoveredArm) -> CoarseCover | None:
    """None if no two of the arm's parts can touch."""
    if not len(arm.self_pairs):
        return None
    shapes = [shape for part in arm.parts for shape in part.shapes]
    sides = [
        (tuple(arm.members[slice(*pair["members"])].tolist()), tuple(range(*pair["solids"])))
        for pair in arm.self_pairs
    ]
    poses = graphs.body_poses(arm)
    trees = {k: _primitive(shape) for k, shape in enumerate(shapes) if not len(shape.vertices)}
    if len(trees) < len(shapes):
        covers = covers_of(shapes)
        close = _passing_close(arm, poses, covers, sides)
        trees |= {k: _tree(covers[k], close[k]) for k in range(len(shapes)) if k not in trees}
    groups = list(dict.fromkeys(group for both in sides for group in both))
    pairs = [
        [pair["body"] + 1, groups.index(own), pair["other"] + 1, groups.index(other)]
        for pair, (own, other) in zip(arm.self_pairs, sides, strict=True)
    ]
    tables = _tables([_joined([trees[k] for k in group]) for group in groups])
    return CoarseCover(*tables, np.array(pairs), (poses, graphs.relative_pose(), graphs.gjk_step()))


def _primitive(shape: Shape) -> _Node:
    corners, centre = np.unique(hull_points([shape]), axis=0), shape.pose[:3, 3]
    radius = np.linalg.norm(corners - centre, axis=1).max() + shape.padding
    return _Node(centre, radius, corners=corners, padding=shape.padding)


def _tree(cover: Cover, close: np.ndarray) -> _Node:
    """The leaves that pass `close` are the hulls of the patches that their balls hold."""
    order = np.argsort(cover.owners, kind="stable")
    patches = np.split(cover.marks[order], np.flatnonzero(np.diff(cover.owners[order])) + 1)
    # Each ball goes in as a solid of its own, so that its leaf says which it is.
    singles = [
        Cover(ball[None], marks, np.zeros(len(marks), int))
        for ball, marks in zip(cover.balls, patches, strict=True)
    ]
    rows = ball_tree(singles, range(len(singles)), 0)
    nodes = [_Node(row["centre"], row["radius"]) for row in rows]
    for node, row in zip(nodes, rows, strict=True):
        node.children = nodes[row["first"] : row["first"] + row["count"]]
        if not node.children and close[row["solid"]]:
            marks = patches[row["solid"]]
            node.corners, node.padding = marks[:, :3], marks[:, 3].max()
            with suppress(QhullError):  # A flat patch keeps all its corners.
                node.corners = node.corners[
                    ConvexHull(node.corners, qhull_options="C-1e-6").vertices
                ]
    return nodes[0]


def _joined(roots: list[_Node]) -> _Node:
    if len(roots) == 1:
        return roots[0]
    centre = np.mean([root.centre for root in roots], axis=0)
    radius = max(float(np.linalg.norm(root.centre - centre)) + root.radius for root in roots)
    return _Node(centre, radius, roots)


def _tables(roots: list[_Node]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`balls`, `below` and `corners`. The roots come first."""
    nodes, balls, below, corners = list(roots), [], [], [np.zeros(3)]  # C has no empty tables.
    for node in nodes:
        padding = node.padding if len(node.corners) else node.radius
        # Each side takes the distance at which the exact test sees a contact, which leaves as much
        # again for rounding.
        balls.append([*node.centre, node.radius + TOUCH, padding + TOUCH])
        first = len(nodes) if node.children else len(corners)
        below.append([first, len(node.children), len(node.corners)])
        nodes += node.children
        corners += list(node.corners)
    return np.array(balls), np.array(below), np.array(corners)


def _passing_close(
    arm: CoveredArm,
    poses: Network,
    covers: Sequence[Cover],
    sides: Sequence[tuple[tuple[int, ...], tuple[int, ...]]],
) -> list[np.ndarray]:
    """For each solid, which of its balls meet another link's in some free postures."""
    lower, upper = arm.linkage.lower, arm.linkage.upper
    q = np.random.default_rng(0).uniform(lower, upper, (_POSTURES, len(lower)))
    q = q[measured(arm, arm.world(arm.self_pairs), q, TOUCH)[0] > 0]
    placed = poses(q=q)
    T = placed["poses"].reshape(len(q), -1, graphs.POSE)
    balls = np.vstack([cover.balls for cover in covers])
    solid_of = np.repeat(np.arange(len(covers)), [len(cover.balls) for cover in covers])
    close, relative = np.zeros(len(balls), bool), graphs.relative_pose()
    for k, pair in enumerate(arm.self_pairs):
        rows = np.flatnonzero(placed["apart"][:, k] == 0)
        gaps = measured(arm, arm.world(arm.self_pairs[k : k + 1]), q[rows], _CLOSE)[0]
        rows = rows[gaps < _CLOSE][:_CLOSE_POSTURES]
        own, other = (np.flatnonzero(np.isin(solid_of, group)) for group in sides[k])
        first, second = T[rows, pair["body"] + 1], T[rows, pair["other"] + 1]
        for pose in relative(first=first, second=second)["pose"]:
            centres = balls[own, :3] @ pose[:9].reshape(3, 3).T + pose[9:]
            meet = cdist(centres, balls[other, :3]) < balls[own, 3, None] + balls[other, 3]
            close[own[meet.any(axis=1)]] = close[other[meet.any(axis=0)]] = True
    return [close[solid_of == k] for k in range(len(covers))]
