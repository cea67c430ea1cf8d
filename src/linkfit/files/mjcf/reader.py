"""MJCF to a Mechanism. MuJoCo compiles the file, and this module reads the compiled model.

Each body and named site is a link, and the root is `world`. A joint's value is MuJoCo's `qpos`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files.link_shapes import Solid, with_solids
from linkfit.files.mjcf import forces, geoms
from linkfit.files.mjcf.text import assets, fresh_name, self_contained
from linkfit.files.urdf.reader import parse_urdf
from linkfit.files.urdf.writer import urdf_text
from linkfit.files.xml import parse_xml, retagged, spliced
from linkfit.robot import frames
from linkfit.robot.description import Inertia, Joint, JointKind, Link, Mechanism, Mimic, Mjcf
from linkfit.storage.checks import fingerprints

_JOINT, _EQUALITY = mujoco.mjtJoint, mujoco.mjtEq
_FROM_GEOMS = mujoco.mjtInertiaFromGeom


def read_mjcf(text: str, source: str, other_forces: str | None = None) -> Mechanism:
    """The mechanism, with all else that is kept of the file in its `mjcf`.

    `other_forces` is "ignore" if the dynamics may leave out those that they have no term for.
    """
    if other_forces not in (None, "ignore"):
        raise LinkfitError(f"forces:= takes only 'ignore', not {other_forces!r}.", file=source)
    path = Path(source)
    text, files, named = self_contained(text, path)
    model = compiled(text, source, path.parent)
    tree, (mimics, tied) = tree_of(model), _equalities(model)
    numbers = {_name(model, "joint", j): j for j in range(model.njnt)}
    drivers = {numbers[name]: (numbers[m.joint], m.multiplier) for name, m in mimics.items()}
    limits, unused = forces.effort_limits(model, drivers)
    efforts = {_name(model, "joint", j): float(limit) for j, limit in enumerate(limits)}
    joints = [
        replace(joint, mimic=mimics.get(joint.name), effort_limit=efforts.get(joint.name, inf))
        for joint in tree.joints
    ]
    root = parse_xml(text, source)
    name = root.attributes.get("model") or path.stem
    folder = path.parent.resolve() if any(assets(root)) else None
    motors = forces.drive_terms(model)
    drive = {_name(model, "joint", j): motors[dof] for j, dof in enumerate(model.jnt_dofadr)}
    tied = _tendon_ranges(model) | tied
    acting = {_name(model, "joint", j): kinds for j, kinds in forces.unmodelled(model).items()}
    if other_forces:
        unread = tuple(dict.fromkeys(kind for kinds in acting.values() for kind in kinds))
        mjcf = Mjcf(text, drive, tied, unread, folder)
    else:
        mjcf = Mjcf(text, drive, tied, (), folder, refused=acting)
    mechanism = replace(
        parse_urdf(urdf_text(name, tree.links, joints), source),
        gravity=np.zeros(3) if forces.disabled(model, "GRAVITY") else model.opt.gravity.copy(),
        mjcf=mjcf,
        unused=_unused(model, unused),
        files=tuple(dict.fromkeys([*files, *named])),
        included=fingerprints(files[1:]),
        excluded=geoms.excluded_pairs(model, _body_names(model)),
    )
    read = partial(mjcf_solids, text, [path.parent.resolve()])
    return with_solids(mechanism, _body_names(model), read)


def mjcf_solids(text: str, folders: Sequence[Path]) -> Iterator[Solid]:
    """The bodies' colliding geoms. Meshes come from the first of `folders` that has them all."""
    model = _with_meshes(text, folders)
    names = _body_names(model)
    for g, shape in geoms.geom_shapes(model, names):
        pose = pose_of(model.geom_pos[g], model.geom_quat[g])
        label = "its mesh" if shape.kind == "mesh" else "its geom"
        if model.geom_type[g] == int(mujoco.mjtGeom.mjGEOM_MESH):
            label += f" {model.mesh(model.geom_dataid[g]).name!r}"
        yield Solid(names[model.geom_bodyid[g]], shape.moved(pose), label)


def _with_meshes(text: str, folders: Sequence[Path]) -> Any:
    cause = "The model does not hold its meshes"
    tried: Sequence[Path | None] = folders or (None,)
    for folder in tried:
        try:
            spec = _spec(text, folder)
            paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
            solid = [g for g in spec.geoms if g.contype or g.conaffinity or g.name in paired]
            kept = [geom for geom in solid if geom.parent.name != "world"]
            _strip(spec, kept, massless=False)
            if folder or not any(asset.file for asset in [*spec.meshes, *spec.hfields]):
                return spec.compile()
        except (ValueError, mujoco.FatalError) as error:
            cause = f"MuJoCo cannot make its shapes: {_cause(error)}"
    raise LinkfitError(
        f"{cause}. Restore the meshes; or, for a saved model, give the folder of its MJCF file "
        "with `packages=`."
    )


def compiled(text: str, source: str, folder: Path | None = None) -> Any:
    """MuJoCo's model, without all that only shows or touches.

    A mesh is opened, from `folder`, only if a moving body's inertia comes from it. With no folder
    none is, and such a body's inertia means nothing.
    """
    try:
        spec = _spec(text, folder)
        kept = [geom for geom in spec.geoms if folder and geom.meshname and _weighs(spec, geom)]
        _strip(spec, kept, massless=folder is not None)
        return spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        cause = _cause(error)
        if "opening file" in cause:
            cause += ". A body with no <inertial> takes its inertia from its meshes"
        raise LinkfitError(f"MuJoCo refuses it: {cause}.", file=source) from None


def _cause(error: Exception) -> str:
    return " ".join(str(error).replace("Error: ", "").split())


def _spec(text: str, folder: Path | None) -> Any:
    attached = [
        retagged(part, {"file": str((folder / part.attributes["file"]).resolve())})
        for part in parse_xml(text, "MJCF").descendants()
        if folder and part.tag == "model" and "file" in part.attributes
    ]
    spec = mujoco.MjSpec.from_string(spliced(text, attached))
    spec.compiler.fusestatic = False
    if folder:
        spec.modelfiledir = f"{folder.resolve()}/"
    return spec


def _strip(spec: Any, kept: Sequence[Any], massless: bool) -> None:
    """Leave only the assets of the geoms `kept`. Small spheres stand in for the others."""
    for element in [*spec.sensors, *spec.tuples, *spec.skins, *spec.lights]:
        spec.delete(element)
    meshes, hfields = {geom.meshname for geom in kept}, {geom.hfieldname for geom in kept}
    for geom in spec.geoms:
        if (geom.meshname or geom.hfieldname) and geom not in kept:
            geom.meshname = geom.hfieldname = ""
            geom.type, geom.size = mujoco.mjtGeom.mjGEOM_SPHERE, [0.01] * 3
            if massless:  # The stand-in must not lend a body an inertia that it does not have.
                geom.mass = 0
    for element in [*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes]:
        element.material = ""
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in meshes]
    unused += [land for land in spec.hfields if (land.name or Path(land.file).stem) not in hfields]
    for asset in [*unused, *spec.materials, *spec.textures]:
        spec.delete(asset)


def _weighs(spec: Any, geom: Any) -> bool:
    """Whether a geom's shape goes into the inertia of a body that can move."""
    body, rule = geom.parent, geom.parent.compiler
    first, last = rule.inertiagrouprange
    counted = rule.inertiafromgeom == _FROM_GEOMS.mjINERTIAFROMGEOM_TRUE or (
        rule.inertiafromgeom == _FROM_GEOMS.mjINERTIAFROMGEOM_AUTO and not body.explicitinertial
    )
    massless = geom.mass == 0 or (np.isnan(geom.mass) and geom.density == 0)
    while body.name != "world" and not body.joints:
        body = body.parent
    matters = body.name != "world" or spec.compiler.settotalmass > 0
    return counted and matters and not massless and first <= geom.group <= last


@dataclass(frozen=True, eq=False)
class BodyTree:
    """A model's links and joints. `bodies` and `sites` give the link of each name in the file."""

    links: list[Link]
    joints: list[Joint]
    bodies: dict[str, str]
    sites: dict[str, str]


def tree_of(model: Any) -> BodyTree:
    names = _body_names(model)
    taken = set(names)
    taken_joints = {_name(model, "joint", j) for j in range(model.njnt)}
    tree = BodyTree([Link(names[0])], [], {model.body(b).name: n for b, n in enumerate(names)}, {})

    def weld(parent: str, link: Link, T: np.ndarray) -> None:
        name = fresh_name(f"{link.name}_weld", taken_joints)
        tree.links.append(link)
        tree.joints.append(Joint(name, "fixed", parent, link.name, T, np.array(frames.X)))

    for b in range(1, model.nbody):
        parent, T = names[model.body_parentid[b]], pose_of(model.body_pos[b], model.body_quat[b])
        body = Link(names[b], inertia_of(model, b))
        own = range(model.body_jntadr[b], model.body_jntadr[b] + model.body_jntnum[b])
        for j in own:
            # A URDF joint turns about its child's origin, so an anchor elsewhere needs a link.
            anchor = frames.pose(np.eye(3), model.jnt_pos[j])
            direct = j == own[-1] and not model.jnt_pos[j].any()
            link = body if direct else Link(fresh_name(f"{_name(model, 'joint', j)}_anchor", taken))
            tree.links.append(link)
            tree.joints.append(_joint(model, j, parent, link.name, T @ anchor))
            parent, T = link.name, frames.invert(anchor)
        if parent != body.name:
            weld(parent, body, T)
    for s in range(model.nsite):
        if name := model.site(s).name:
            tree.sites[name] = fresh_name(f"{name}_site" if name in taken else name.strip(), taken)
            T = pose_of(model.site_pos[s], model.site_quat[s])
            weld(names[model.site_bodyid[s]], Link(tree.sites[name]), T)
    return tree


def pose_of(position: np.ndarray, quaternion_wxyz: np.ndarray) -> np.ndarray:
    return frames.pose_from_xyz_quaternion(position, np.roll(quaternion_wxyz, -1))


def quaternion_of(rotation: np.ndarray) -> np.ndarray:
    """w, x, y, z."""
    quaternion = np.zeros(4)
    mujoco.mju_mat2Quat(quaternion, np.array(rotation).ravel())
    return frames.snap(quaternion)


def inertia_of(model: Any, b: int) -> Inertia | None:
    if not (model.body_mass[b] or model.body_inertia[b].any()):
        return None
    T = pose_of(model.body_ipos[b], model.body_iquat[b])
    tensor = T[:3, :3] @ np.diag(model.body_inertia[b]) @ T[:3, :3].T
    return Inertia(float(model.body_mass[b]), T[:3, 3], tensor)


def _name(model: Any, kind: str, index: int) -> str:
    return getattr(model, kind)(index).name.strip() or f"unnamed_{kind}{index}"


def _body_names(model: Any) -> list[str]:
    return [_name(model, "body", b) for b in range(model.nbody)]


def _joint(model: Any, j: int, parent: str, child: str, T: np.ndarray) -> Joint:
    name, axis = _name(model, "joint", j), model.jnt_axis[j].copy()
    slides = model.jnt_type[j] == int(_JOINT.mjJNT_SLIDE)
    if not slides and model.jnt_type[j] != int(_JOINT.mjJNT_HINGE):
        return Joint(name, "floating", parent, child, T, axis)
    lower, upper = model.jnt_range[j] if model.jnt_limited[j] else (-inf, inf)
    kind: JointKind = "revolute" if upper < inf else "continuous"
    if slides:
        kind = "prismatic"
    T = T @ frames.joint_motion(axis, slides, -model.qpos0[model.jnt_qposadr[j]])
    return Joint(name, kind, parent, child, T, axis, lower, upper)


def _unused(model: Any, of_efforts: dict[int, list[str]]) -> dict[str, tuple[str, ...]]:
    unused = {j: tuple(phrases) for j, phrases in of_efforts.items()}
    if forces.disabled(model, "LIMIT", "CONSTRAINT"):
        for j in np.flatnonzero(model.jnt_limited).tolist():
            unused[j] = (*unused.get(j, ()), "the <flag> that turns limits off; the range holds")
    return {_name(model, "joint", j): phrases for j, phrases in unused.items()}


def _tendon_ranges(model: Any) -> dict[str, str]:
    """The joints whose values a tendon's range ties together."""
    if forces.disabled(model, "LIMIT", "CONSTRAINT"):
        return {}
    tendons = np.flatnonzero(model.tendon_limited).tolist()
    joints = set().union(*(forces.pulled(model, tendon) for tendon in tendons))
    return {_name(model, "joint", j): "a tendon's range" for j in joints}


def _equalities(model: Any) -> tuple[dict[str, Mimic], dict[str, str]]:
    """The mimics, and for each joint that is tied in some other way, how."""
    mimics: dict[str, Mimic] = {}
    tied: dict[str, str] = {}
    if forces.disabled(model, "EQUALITY", "CONSTRAINT"):
        return mimics, tied
    for e in np.flatnonzero(model.eq_active0):
        kind, ends = _EQUALITY(model.eq_type[e]), [model.eq_obj1id[e], model.eq_obj2id[e]]
        joints, how = {int(j) for j in ends if j >= 0}, "a joint equality that is no plain mimic"
        if kind == _EQUALITY.mjEQ_JOINT and len(joints) == 2 and not model.eq_data[e, 2:5].any():
            follower, driver = (_name(model, "joint", j) for j in ends)
            shift, ratio = model.eq_data[e, :2]
            own_rest, driver_rest = model.qpos0[model.jnt_qposadr[ends]]
            if follower not in mimics:
                mimics[follower] = Mimic(driver, ratio, own_rest + shift - ratio * driver_rest)
                continue
        elif kind in (_EQUALITY.mjEQ_CONNECT, _EQUALITY.mjEQ_WELD):
            on_sites = model.eq_objtype[e] == int(mujoco.mjtObj.mjOBJ_SITE)
            bodies = model.site_bodyid[ends] if on_sites else np.array(ends)
            if (model.body_mocapid[bodies] >= 0).any():  # It is a handle to drag the arm by.
                continue
            joints, how = (
                forces.above(model, bodies[0]) ^ forces.above(model, bodies[1]),
                "a closed loop",
            )
        elif kind == _EQUALITY.mjEQ_TENDON:
            joints, how = (
                set().union(*(forces.pulled(model, t) for t in joints)),
                "a tendon equality",
            )
        elif kind != _EQUALITY.mjEQ_JOINT:
            continue
        tied |= {_name(model, "joint", j): how for j in joints}
    return mimics, tied
