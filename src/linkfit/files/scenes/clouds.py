"""The points in a PLY or NPY file, or in a table such as an XYZ or CSV file."""

import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from linkfit.errors import LinkfitError, say_read, warn
from linkfit.files.ply import read_ply_header
from linkfit.files.scenes.entry import XYZ
from linkfit.files.table.formats import read_table

MAX_BYTES = 500_000_000
_UNREAD = (".pcd", ".las", ".laz", ".e57", ".stl", ".obj", ".dae")


def read_cloud(path: Path) -> tuple[np.ndarray, bool]:
    """The points (count, 3), and whether the file states their unit, which is then the metre."""
    ending, in_metres = path.suffix.lower(), False
    if ending in _UNREAD:
        raise LinkfitError(
            "points are read from PLY, XYZ, CSV or NPY. Save them as one of those, or give a "
            "surface shape: mesh.",
            file=path,
        )
    if ending in (".ply", ".npy"):
        points = _from_array(path)
    else:
        points, in_metres = _from_table(path)
    if points.ndim < 2 or points.shape[-1] != 3 or not points.size:
        raise LinkfitError(
            f"this holds an array of shape {points.shape}. Save rows of x, y, z.", file=path
        )
    points = points.reshape(-1, 3)
    say_read(path, [f"{len(points):,} points"])
    return points, in_metres


def _from_array(path: Path) -> np.ndarray:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LinkfitError(f"it has over {MAX_BYTES:,} bytes. Thin it out.", file=path)
        if path.suffix.lower() == ".npy":
            # Mapping it checks that the file is as large as its header says.
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            array = _from_ply(path)
        if array.dtype.names:
            array = np.stack([array[axis] for axis in XYZ], axis=-1)
        return np.asarray(array).astype(float, casting="same_kind")
    except LinkfitError:
        raise
    except OSError as error:
        raise LinkfitError(f"cannot read it: {error.strerror}.", file=path) from error
    except Exception as error:  # The libraries raise all kinds.
        message = f"it is damaged, or holds no points ({error}). Export it again."
        raise LinkfitError(message, file=path) from error


def _from_ply(path: Path) -> np.ndarray:
    with path.open("rb") as stream:
        header = read_ply_header(stream)
        count = header.counts["vertex"]
        if header.is_text and next(iter(header.counts)) == "vertex":
            columns = [header.properties["vertex"].index(axis) for axis in XYZ]
            with warnings.catch_warnings(action="ignore"):  # NumPy is five times as fast.
                points = np.loadtxt(islice(stream, count), usecols=columns, ndmin=2)
        else:
            from trimesh.exchange.ply import load_ply

            stream.seek(0)
            points = load_ply(stream, skip_materials=True, fix_texture=False)["vertices"]
    if len(points) != count:
        raise ValueError(f"it should have {count:,} vertices")
    if header.counts.get("face"):
        warn(f"{path}: only its vertices are obstacles. For its faces, give shape: mesh.")
    return np.asarray(points)


def _from_table(path: Path) -> tuple[np.ndarray, bool]:
    if path.suffix.lower() == ".xyz":
        # Most hold nothing but numbers and blanks, which NumPy reads in a third of the time.
        with suppress(OSError, ValueError, UserWarning), warnings.catch_warnings(action="error"):
            if path.stat().st_size <= MAX_BYTES:
                return np.loadtxt(path, comments=None, usecols=range(3), ndmin=2), False
    table = read_table(path)
    if table.named:
        columns = [table.column(axis) for axis in XYZ]
    elif len(table.columns) == 3 or (len(table.columns) > 3 and path.suffix.lower() == ".xyz"):
        columns = list(table.columns[:3])  # In an XYZ file, normals or colours follow.
    else:
        raise table.error(
            f"there are {len(table.columns)} columns and no header. Add one that names x, y and z."
        )
    sizes = table.unit_size(columns, "length", None)
    points = table.numbers(columns)
    return (points, False) if sizes is None else (points * sizes, True)
