"""Shapes as arrays for compiled loops: trees of oriented boxes around their true geometry."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.network.backends.simd import LANES

#: A box is the parent of two, holds a few triangles or points, or is a solid itself.
BRANCH, TRIANGLES, POINTS, BOX, CYLINDER = range(5)
#: The rows of `axes` are the box's. `size` is half its diagonal. `first` and `count` give its
#: children, or its rows of `corners`. `seeded` says whether it holds a seed.
NODE = np.dtype(
    [
        ("centre", "f4", 3),
        ("axes", "f4", (3, 3)),
        ("half", "f4", 3),
        ("size", "f4"),
        ("first", "u4"),
        ("count", "u2"),
        ("kind", "i1"),
        ("seeded", "?"),
    ],
    align=True,
)
#: `smallest` is less than half the diagonal of any box that holds one of its connected pieces.
SOLID = np.dtype(
    [("root", "u4"), ("padding", "f4"), ("smallest", "f4"), ("filled", "?")], align=True
)
#: Of a coordinate: a few roundings in single precision. Each shape is padded by as much.
_ROUNDING = 5e-7
#: For each solid: its root's centre, axes and half lengths, and its padding.
BOUND_ROWS = 16


class Solids(NamedTuple):
    """`corners` (count, 3, 3) are triangles, or points given thrice.

    `seeds` (count,) marks one triangle of each connected piece. Unless surfaces meet, a piece lies
    inside another solid just if its seed does. `bounds` has the roots again, `LANES` at a time.
    """

    each: np.ndarray
    nodes: np.ndarray
    corners: np.ndarray
    seeds: np.ndarray
    bounds: np.ndarray


def make_solids(shapes: Sequence[Shape], filled: bool) -> Solids:
    """The shapes' trees, in order. Meshes are mere surfaces, unless they are `filled`.

    A filled mesh is one object, so its largest piece speaks for the rest.
    """
    each = np.zeros(len(shapes), SOLID)
    trees = []
    for k, shape in enumerate(shapes):
        if shape.kind in ("box", "cylinder"):
            trees.append(_primitive(shape))
            each["smallest"][k], each["filled"][k] = shape.size.max() / 2, True
            continue
        seeds = np.ones(len(shape.vertices), bool)
        if shape.kind == "mesh":
            seeds, each["smallest"][k] = _pieces(shape, largest_only=filled)
            each["filled"][k] = filled
        trees.append(_tree(shape, seeds))
    each["padding"] = [shape.padding for shape in shapes]
    solids = _joined(each, trees, np.arange(len(shapes)))
    roots = solids.nodes[each["root"]]
    each["padding"] += _ROUNDING * (np.abs(roots["centre"]).sum(axis=1) + roots["size"])
    return solids._replace(bounds=_bounds(each, solids.nodes))


def joined(first: Solids, second: Solids) -> Solids:
    """The solids of both, in order."""
    each = np.concatenate([first.each, second.each]).view(SOLID)
    trees = [(solids.nodes, solids.corners, solids.seeds) for solids in (first, second)]
    solids = _joined(each, trees, np.repeat([0, 1], [len(first.each), len(second.each)]))
    return solids._replace(bounds=_bounds(each, solids.nodes))


def corner_marks(solids: Solids, which: Sequence[int]) -> np.ndarray:
    """(count, 4): balls at the corners of these solids' roots, whose hull holds them."""
    each = solids.each[list(which)]
    roots, signs = solids.nodes[each["root"]], np.array(list(product((-1, 1), repeat=3)))
    corners = roots["centre"][:, None] + signs * roots["half"][:, None] @ roots["axes"]
    return np.column_stack([corners.reshape(-1, 3), each["padding"].repeat(len(signs))])


_Tree = tuple[np.ndarray, np.ndarray, np.ndarray]
_NO_CORNERS, _NO_SEEDS = np.empty((0, 3, 3), np.float32), np.empty(0, bool)


def _joined(each: np.ndarray, trees: list[_Tree], tree_of: np.ndarray) -> Solids:
    all_nodes, all_corners, all_seeds = zip(
        (np.empty(0, NODE), _NO_CORNERS, _NO_SEEDS), *trees, strict=True
    )
    # Joining records as bytes spares NumPy a slow comparison of their fields.
    nodes = np.concatenate([own.view(np.uint8) for own in all_nodes]).view(NODE)
    counts = [len(own) for own in all_nodes]
    node_starts = np.cumsum(counts)[:-1]
    corner_starts = np.cumsum([len(own) for own in all_corners])[:-1]
    shifts = np.repeat([node_starts, corner_starts], counts[1:], axis=1)
    nodes["first"] += np.where(nodes["kind"] == BRANCH, *shifts).astype(np.uint32)
    each["root"] += node_starts[tree_of].astype(np.uint32)
    return Solids(each, nodes, np.concatenate(all_corners), np.concatenate(all_seeds), _NO_CORNERS)


def _bounds(each: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    roots = nodes[each["root"]]
    fields = [roots["centre"], roots["axes"].reshape(-1, 9), roots["half"], each["padding"]]
    table = np.zeros((-(-len(each) // LANES) * LANES, BOUND_ROWS), np.float32)
    table[: len(each)] = np.column_stack(fields)
    return table.reshape(-1, LANES, BOUND_ROWS).transpose(0, 2, 1).ravel()


def _primitive(shape: Shape) -> _Tree:
    half, kind = shape.size / 2, BOX if shape.kind == "box" else CYLINDER
    node = (shape.pose[:3, 3], shape.pose[:3, :3].T, half, np.sqrt(half @ half), 0, 0, kind, True)
    return np.array([node], NODE), _NO_CORNERS, _NO_SEEDS


def _tree(shape: Shape, seeds: np.ndarray) -> _Tree:
    from linkfit.collision.box_tree import box_tree

    vertices = (shape.vertices @ shape.pose[:3, :3].T + shape.pose[:3, 3]).astype(np.float32)
    if shape.kind == "mesh":
        return box_tree(vertices[shape.faces], seeds, NODE, (BRANCH, TRIANGLES))
    nodes, corners, seeds = box_tree(vertices[:, None], seeds, NODE, (BRANCH, POINTS))
    return nodes, corners.repeat(3, axis=1), seeds


def _pieces(shape: Shape, largest_only: bool) -> tuple[np.ndarray, float]:
    """One face of each connected piece as a mask, and half the least of their greatest extents."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    faces, count = shape.faces, len(shape.vertices)
    edges = faces[:, [0, 0]].ravel(), faces[:, 1:].ravel()
    graph = sparse.coo_array((np.ones(faces[:, 1:].size, bool), edges), (count, count))
    pieces, piece_of = connected_components(graph, directed=False)
    used, first_faces = np.unique(piece_of[faces[:, 0]], return_index=True)
    low, high = np.full((pieces, 3), np.inf), np.full((pieces, 3), -np.inf)
    np.minimum.at(low, piece_of, shape.vertices)
    np.maximum.at(high, piece_of, shape.vertices)
    extents = (high - low)[used].max(axis=1)
    kept = [extents.argmax()] if largest_only else slice(None)
    seeds = np.zeros(len(faces), bool)
    seeds[first_faces[kept]] = True
    return seeds, float(extents[kept].min() / 2)
