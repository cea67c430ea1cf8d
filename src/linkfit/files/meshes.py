"""Mesh files to triangles. Only the named file is opened: never its textures or materials."""

import hashlib
import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from linkfit.collision import shapes
from linkfit.errors import LinkfitError
from linkfit.storage import PathLike, write_atomically
from linkfit.storage.cache import cache_folder, ensure_private

SUFFIXES = (".stl", ".obj", ".dae", ".ply")
#: Of one file. Makers' finest meshes of a link have a tenth of each.
MAX_BYTES, MAX_TRIANGLES = 200_000_000, 2_000_000
#: What a COLLADA file needs for its geometry. Faults in the rest must not cost any of that.
_COLLADA_PARTS = {
    *("COLLADA", "asset", "unit", "scene", "instance_visual_scene"),
    *("library_geometries", "library_nodes", "library_visual_scenes", "library_controllers"),
}
_COLLADA_LOOKS = {"bind_material", "instance_camera", "instance_light", "extra"}


def read_mesh(path: PathLike) -> shapes.Shape:
    """A file's triangles, in its own frame and unit; a COLLADA file's, in metres.

    The result is kept in the user's cache, since trimesh takes longer to import than most jobs run.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise LinkfitError("a mesh is read from STL, OBJ, COLLADA or PLY. Convert it.", file=path)
    data = _bytes(path)
    key = hashlib.sha256(Path(__file__).read_bytes() + suffix.encode() + data).hexdigest()
    kept = cache_folder() / "meshes" / f"{key}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):
        ensure_private(kept.parent)
        arrays = load_file(kept)
        return shapes.mesh(arrays["vertices"], arrays["faces"])
    mesh = merged(_triangles(data, suffix, path))
    with suppress(OSError, LinkfitError):
        write_atomically(kept, save({"vertices": mesh.vertices, "faces": mesh.faces}))
    return mesh


def merged(triangles: np.ndarray) -> shapes.Shape:
    """The mesh of `triangles` (count, 3, 3), whose equal corners become one vertex."""
    corners = triangles.reshape(-1, 3) + 0.0  # Without -0, equal numbers have equal bytes.
    _, first, index = np.unique(corners.view("V24"), return_index=True, return_inverse=True)
    return shapes.mesh(corners[first], index.reshape(-1, 3))


def scaled(mesh: shapes.Shape, scale: np.ndarray) -> shapes.Shape:
    """The mesh stretched along its axes by `scale` (3,). A mirror image still faces outward."""
    faces = mesh.faces[:, ::-1] if np.prod(scale) < 0 else mesh.faces
    return shapes.mesh(mesh.vertices * scale, np.ascontiguousarray(faces))


def _bytes(path: PathLike) -> bytes:
    try:
        if not Path(path).is_file():
            raise LinkfitError("there is no such mesh file.", file=path)
        if Path(path).stat().st_size > MAX_BYTES:
            raise LinkfitError(
                f"this is larger than {MAX_BYTES // 10**6} MB, the most for a mesh. Simplify it.",
                file=path,
            )
        data = Path(path).read_bytes()
    except OSError as error:
        raise LinkfitError(f"cannot read it: {error.strerror}.", file=path) from error
    if data.startswith(b"version https://git-lfs"):
        raise LinkfitError("this only points to a mesh. Run: git lfs pull", file=path)
    if not data.strip():
        raise LinkfitError("it is empty. Restore it, or export it again.", file=path)
    return data


def _triangles(data: bytes, suffix: str, path: PathLike) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="ignore"):
            pieces = _collada(data) if suffix == ".dae" else _plain(data, suffix)
    except Exception as error:  # The readers raise whatever a damaged file leads them to.
        cause = " ".join(str(error).split())[:100]
        raise LinkfitError(
            f"it is damaged, or is not {suffix[1:].upper()} ({cause}). Export it again.", file=path
        ) from error
    count = sum(map(len, pieces))
    if count == 0:
        raise LinkfitError("it holds no triangles, or is cut short. Export it again.", file=path)
    if count > MAX_TRIANGLES:
        raise LinkfitError(
            f"it has {count:,} triangles, and {MAX_TRIANGLES:,} is the most. Simplify it.",
            file=path,
        )
    triangles = np.concatenate(pieces, dtype=float)
    if not np.isfinite(triangles).all():
        raise LinkfitError("it has a vertex that is not finite. Export it again.", file=path)
    return triangles


def _plain(data: bytes, suffix: str) -> list[np.ndarray]:
    import trimesh

    scene = trimesh.load_scene(io.BytesIO(data), suffix[1:], process=False, skip_materials=True)
    return [part.triangles for part in scene.geometry.values() if isinstance(part, trimesh.Trimesh)]


def _collada(data: bytes) -> list[np.ndarray]:
    """As ROS takes it: with its unit and its nodes' transforms, and whatever axis it calls up.

    trimesh would pass over broken geometry in silence, so this goes to its reader directly.
    """
    import collada

    root = ElementTree.fromstring(data.lstrip())
    for parent in list(root.iter()):
        only_parts = _tag(parent) in ("COLLADA", "asset")
        parent[:] = [
            child
            for child in parent
            if _tag(child) not in _COLLADA_LOOKS
            and (_tag(child) in _COLLADA_PARTS or not only_parts)
        ]
    document = collada.Collada(io.BytesIO(ElementTree.tostring(root)))
    unit = document.assetInfo.unitmeter or 1.0
    pieces = []
    for geometry in document.scene.objects("geometry"):
        for primitive in geometry.primitives():
            faces = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
            if isinstance(faces, collada.triangleset.BoundTriangleSet) and len(faces):
                pieces.append(faces.vertex[faces.vertex_index].astype(float) * unit)
    return pieces


def _tag(element: Any) -> str:
    return element.tag.rpartition("}")[2]
