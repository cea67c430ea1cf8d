"""The section `shapes` of a model file, and shapes for a model that was saved without them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from linkfit.collision.shapes import Shape
from linkfit.files.builtin import BUILTIN_NAMES, builtin_mechanism
from linkfit.files.link_shapes import Solid, is_in_range, shifted, with_solids
from linkfit.files.model.container import Section
from linkfit.files.packages import Packages
from linkfit.files.urdf.collision import with_urdf_shapes
from linkfit.robot.changes import frame_shifts
from linkfit.robot.description import Link, Mechanism
from linkfit.robot.robot import Robot

_KINDS = get_args(get_type_hints(Shape)["kind"])
#: Placements and poses that differ by less are the same but for rounding.
_ROUNDING = 1e-9


def shapes_section(robot: Robot) -> Section | None:
    """None for an arm of which nothing is known that bears on collisions."""
    mechanism, links = robot.mechanism, robot.mechanism.links.values()
    placed = [(link.name, shape) for link in links for shape in link.shapes]
    # Shapes that differ only in their pose, as a gripper's fingers do, share their arrays.
    distinct = {shape.digest: shape for _, shape in placed if len(shape.vertices)}
    numbers = {digest: k for k, digest in enumerate(distinct)}
    facts = {
        "shapes": [
            {"link": link, "kind": shape.kind, "mesh": numbers.get(shape.digest)}
            for link, shape in placed
        ],
        "faults": {link.name: list(link.shape_faults) for link in links if link.shape_faults},
        "visual": [link.name for link in links if link.shapes_are_visual],
        "unchecked": None if mechanism.unchecked is None else _listed(mechanism.unchecked),
        "excluded": _listed(mechanism.excluded),
        "link_radius": robot.setup.link_radius,
    }
    if not any(facts.values()) and mechanism.unchecked is None:
        return None
    arrays = {
        "pose": np.array([shape.pose for _, shape in placed], float).reshape(-1, 4, 4),
        "size": np.array([shape.size for _, shape in placed], float).reshape(-1, 3),
        "padding": np.array([shape.padding for _, shape in placed], float),
    }
    for k, shape in enumerate(distinct.values()):
        arrays[f"{k}.vertices"] = np.asarray(shape.vertices, float)
        arrays[f"{k}.faces"] = np.asarray(shape.faces, np.int32)
    return Section(facts, arrays)


def _listed(pairs: frozenset[frozenset[str]]) -> list[list[str]]:
    return sorted(map(sorted, pairs))


def with_saved_shapes(robot: Robot, section: Section) -> Robot:
    """Raises KeyError, TypeError or ValueError for a section that linkfit cannot have written."""
    facts, arrays, links = section.facts, section.arrays, dict(robot.mechanism.links)
    rows = zip(facts["shapes"], arrays["pose"], arrays["size"], arrays["padding"], strict=True)
    for row, pose, size, padding in rows:
        shape = Shape(row["kind"], pose, size, float(padding))
        if (k := row["mesh"]) is not None:
            shape = replace(shape, vertices=arrays[f"{k}.vertices"], faces=arrays[f"{k}.faces"])
        if not _is_sound(shape):
            raise ValueError("A shape is no solid.")
        link = links[row["link"]]
        links[link.name] = replace(link, shapes=(*link.shapes, shape))
    for name, faults in dict(facts["faults"]).items():
        links[name] = replace(links[name], shape_faults=tuple(map(str, faults)))
    for name in facts["visual"]:
        links[name] = replace(links[name], shapes_are_visual=True)
    radius = facts["link_radius"]
    if radius is not None and not 0 < radius < np.inf:
        raise ValueError("The link radius is no length.")
    mechanism = replace(
        robot.mechanism,
        links=links,
        unchecked=None if facts["unchecked"] is None else _pairs(facts["unchecked"], links),
        excluded=_pairs(facts["excluded"], links),
    )
    return replace(robot, mechanism=mechanism, setup=replace(robot.setup, link_radius=radius))


def _pairs(listed: Any, links: Mapping[str, Link]) -> frozenset[frozenset[str]]:
    return frozenset(frozenset((links[a].name, links[b].name)) for a, b in listed)


def _is_sound(shape: Shape) -> bool:
    """Compiled loops index these arrays unchecked."""
    pose, vertices, faces = shape.pose, shape.vertices, shape.faces
    layout = (pose.shape, shape.size.shape, vertices.shape[1:], faces.shape[1:])
    if shape.kind not in _KINDS or layout != ((4, 4), (3,), (3,), (3,)) or faces.dtype != np.int32:
        return False
    if not all(x.dtype == float and np.isfinite(x).all() for x in (pose, shape.size, vertices)):
        return False
    rotation = pose[:3, :3]
    return bool(
        np.allclose(rotation.T @ rotation, np.eye(3), rtol=0, atol=_ROUNDING)
        and np.allclose(pose[3], [0, 0, 0, 1], rtol=0, atol=_ROUNDING)
        and is_in_range(shape)
        and (shape.size >= 0).all()
        and shape.padding >= 0
        and (shape.kind == "mesh") == (len(faces) > 0)
        and (shape.kind in ("mesh", "points")) == (len(vertices) > 0)
        and ((faces >= 0) & (faces < len(vertices))).all()
    )


def with_stated_shapes(robot: Robot, links: Collection[str], roots: Sequence[Path]) -> Robot:
    """The model in which these `links` have the shapes that its own text gives them.

    Meshes are sought in `roots` and where ROS has them, and never beside the model's file, where
    they could as well be another robot's.
    """
    mechanism = robot.mechanism
    if mjcf := mechanism.mjcf:
        folders = [*roots, *filter(None, [mjcf.folder])]
        stated = with_solids(mechanism, links, partial(_mjcf_solids, mjcf.text, folders))
    else:
        builtin = _builtin_twin(robot.nominal or mechanism)
        stated = builtin or with_urdf_shapes(mechanism, Packages(None, roots))
    shifts, shaped = frame_shifts(robot), dict(mechanism.links)
    for name in links:
        link = shifted(stated.links[name], shifts[name]) if name in shifts else stated.links[name]
        shaped[name] = replace(link, inertia=mechanism.links[name].inertia)
    files = tuple(dict.fromkeys([*mechanism.files, *stated.files]))
    return replace(robot, mechanism=replace(mechanism, links=shaped, files=files))


def _mjcf_solids(text: str, folders: Sequence[Path]) -> Iterable[Solid]:
    from linkfit.files.mjcf.reader import mjcf_solids  # It needs the extra.

    return mjcf_solids(text, folders)


def _builtin_twin(nominal: Mechanism) -> Mechanism | None:
    """The built-in arm of this name, if it has just these links and joints, placed just so."""
    if nominal.name not in BUILTIN_NAMES or "<geometry" in nominal.source_urdf:
        return None
    builtin = builtin_mechanism(nominal.name)
    if builtin.joints.keys() != nominal.joints.keys():
        return None
    for name, joint in builtin.joints.items():
        own = nominal.joints[name]
        if (own.kind, own.parent, own.child) != (joint.kind, joint.parent, joint.child):
            return None
        turned, moved = own.axis - joint.axis, own.T_parent_child - joint.T_parent_child
        if max(np.abs(turned).max(), np.abs(moved).max()) > _ROUNDING:
            return None
    return builtin
