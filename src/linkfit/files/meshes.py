"""Mesh files to triangles. Only the named file is opened: never its textures or materials."""

import codecs
import hashlib
import io
import re
import warnings
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from safetensors.numpy import load, save

from linkfit.collision import shapes
from linkfit.errors import LinkfitError
from linkfit.files.ply import check_ply_is_whole
from linkfit.storage import PathLike
from linkfit.storage.cache import cache_folder, read_cached, write_cached

SUFFIXES = (".stl", ".obj", ".dae", ".ply")
#: Makers' finest meshes of a whole arm have a fifth of each.
MAX_BYTES, MAX_TRIANGLES = 200_000_000, 2_000_000
_MOST_CACHED = 1_000  # The meshes of some dozens of robots.
_NO_VERTEX = "a face names a vertex that is not there"
#: What a COLLADA file needs for its geometry. Faults in the rest must not cost any of that.
_COLLADA_PARTS = {"library_geometries", "library_nodes", "library_visual_scenes", "scene"}
_COLLADA_LOOKS = {"bind_material", "instance_camera", "instance_light", "asset", "extra"}
_COLLADA_UNREAD = {"instance_controller": "skinned meshes", "ph": "polygons with holes"}


def read_mesh(path: PathLike) -> shapes.Shape:
    """A file's triangles, in its own frame and unit; a COLLADA file's, in metres."""
    return read_mesh_and_unit(path)[0]


def read_mesh_and_unit(path: PathLike) -> tuple[shapes.Shape, float]:
    """As `read_mesh`, and the metres in the unit that the file states, or else 1.

    The result is kept in the user's cache, since trimesh takes longer to import than most jobs run.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise LinkfitError("a mesh is read from STL, OBJ, COLLADA or PLY. Convert it.", file=path)
    data = _bytes(path)
    # This module's own text is in the key, so that a mended reader reads each file anew.
    key = hashlib.sha256(Path(__file__).read_bytes() + suffix.encode() + data).hexdigest()
    kept = cache_folder() / "meshes" / f"{key}.mesh"
    if stored := read_cached(kept):
        arrays = load(stored)
        return shapes.mesh(arrays["vertices"], arrays["faces"]), float(arrays["unit"])
    triangles, unit = _triangles(data, suffix, path)
    mesh = merged(triangles)
    arrays = {"vertices": mesh.vertices, "faces": mesh.faces, "unit": np.array(unit)}
    write_cached(kept, save(arrays), _MOST_CACHED)
    return mesh, unit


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


def _triangles(data: bytes, suffix: str, path: PathLike) -> tuple[np.ndarray, float]:
    unit = 1.0
    try:
        with warnings.catch_warnings(action="ignore"):
            if suffix == ".dae":
                pieces, unit = _collada(data)
            elif suffix == ".obj":
                pieces = [_obj(data)]
            else:
                pieces = _by_trimesh(data, suffix)
    except Exception as error:  # The readers raise whatever a damaged file leads them to.
        cause = " ".join(str(error).split())[:100]
        raise LinkfitError(
            f"it cannot be read as {suffix[1:].upper()} ({cause}). Export it again.", file=path
        ) from error
    count = sum(map(len, pieces))
    if count == 0:
        raise LinkfitError("it holds no triangles, or is cut short. Export it again.", file=path)
    if count > MAX_TRIANGLES:
        raise LinkfitError(
            f"it has more than {MAX_TRIANGLES:,} triangles, the most for a mesh. Simplify it.",
            file=path,
        )
    triangles = np.concatenate(pieces, dtype=float)
    if not np.isfinite(triangles).all():
        raise LinkfitError("it has a vertex that is not finite. Export it again.", file=path)
    return triangles, unit


def _by_trimesh(data: bytes, suffix: str) -> list[np.ndarray]:
    import trimesh

    if suffix == ".ply":
        check_ply_is_whole(io.BytesIO(data))
    scene = trimesh.load_scene(io.BytesIO(data), suffix[1:], process=False, skip_materials=True)
    parts = [part for part in scene.geometry.values() if hasattr(part, "triangles")]
    if any((part.faces < 0).any() for part in parts):
        raise ValueError(_NO_VERTEX)
    pieces = [part.triangles for part in parts]
    is_text_stl = suffix == ".stl" and b"\0" not in data[:84]
    if is_text_stl and sum(map(len, pieces)) < data.lower().count(b"endfacet"):
        raise ValueError("it is cut short")
    return pieces


def _obj(data: bytes) -> np.ndarray:
    """trimesh would pass over indented lines, and count negative indices from the file's end."""
    vertices: list[list[bytes]] = []
    faces: list[tuple[int, int, int]] = []
    for line in re.sub(rb"\\\r?\n", b" ", data.removeprefix(codecs.BOM_UTF8)).splitlines():
        kind, *words = line.partition(b"#")[0].split() or [b""]
        if kind in (b"v", b"f") and len(words) < 3:
            raise ValueError("a vertex or a face is cut short")
        if kind == b"v":
            vertices.append(words[:3])
        elif kind == b"f":
            numbers = [int(word.partition(b"/")[0]) for word in words]
            first, *rest = [k + len(vertices) if k < 0 else k - 1 for k in numbers]
            faces += [(first, *edge) for edge in pairwise(rest)]
    indices = np.array(faces, int).reshape(-1, 3)
    if not ((indices >= 0) & (indices < len(vertices))).all():
        raise ValueError(_NO_VERTEX)
    return np.array(vertices, float).reshape(-1, 3)[indices]


def _collada(data: bytes) -> tuple[list[np.ndarray], float]:
    """Its triangles, placed by their nodes, and its unit. As in ROS, its up axis turns nothing.

    trimesh would pass over broken geometry in silence, so this goes to its reader directly.
    """
    import collada

    root = ElementTree.fromstring(data.lstrip())
    stated = root.find("{*}asset/{*}unit")
    unit = 1.0 if stated is None else float(stated.get("meter", 1))
    root[:] = [child for child in root if _tag(child) in _COLLADA_PARTS]
    for parent in list(root.iter()):
        if _tag(parent) in _COLLADA_UNREAD:
            raise ValueError(f"{_COLLADA_UNREAD[_tag(parent)]} are not read")
        parent[:] = [child for child in parent if _tag(child) not in _COLLADA_LOOKS]
    document = collada.Collada(io.BytesIO(ElementTree.tostring(root)))
    pieces, count = [], 0
    for geometry in (document.scene or document.scenes[0]).objects("geometry"):
        for primitive in geometry.primitives():
            faces = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
            if isinstance(faces, collada.triangleset.BoundTriangleSet) and len(faces):
                pieces.append(faces.vertex[faces.vertex_index].astype(float) * unit)
                count += len(faces)
        if count > MAX_TRIANGLES:  # A small file can place one mesh without end.
            break
    return pieces, unit


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
