"""Named sections in a safetensors container, with no pickle and no code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from linkfit.errors import LinkfitError
from linkfit.files.model.format1 import is_as_written
from linkfit.storage import PathLike, write_atomically

#: Each format so far only adds to the one before it, so older files need no migration.
FORMAT_VERSION = 2
SUFFIX = ".linkfit"
MAX_BYTES = 256 * 2**20  # Far beyond any model. A file is read whole, so a wrong one is refused.
DAMAGED = "this is damaged or is not a linkfit model. Restore it, or make it again."


@dataclass(frozen=True, eq=False)
class Section:
    """Facts that JSON can hold, and named arrays of numbers."""

    facts: Mapping[str, Any]
    arrays: Mapping[str, Any] = field(default_factory=dict)


def _checksum(facts: str, arrays: Mapping[str, np.ndarray], version: int = FORMAT_VERSION) -> str:
    digest = hashlib.sha256(facts.encode())
    for name, array in sorted(arrays.items()):
        label = name if version == 1 else f"{name} {array.dtype} {list(array.shape)}"
        digest.update(label.encode() + array.tobytes())
    return digest.hexdigest()


def write_sections(path: PathLike, sections: Mapping[str, Section]) -> None:
    # safetensors writes an array's memory as it lies, which scrambles any that is not row-major.
    arrays = {
        f"{name}/{key}": np.asarray(array, order="C")
        for name, section in sections.items()
        for key, array in section.arrays.items()
    }
    facts = json.dumps({name: dict(section.facts) for name, section in sections.items()})
    header = {"linkfit": str(FORMAT_VERSION), "facts": facts, "sha256": _checksum(facts, arrays)}
    data = save(arrays, header)
    if len(data) > MAX_BYTES:
        raise LinkfitError(
            f"it would be larger than a model may be ({MAX_BYTES >> 20} MiB). "
            "Give the robot simpler meshes.",
            file=path,
        )
    write_atomically(path, data)


def section_names(path: PathLike) -> set[str]:
    """By the header alone. A file that is damaged or no model has none."""
    try:
        with safe_open(path, "numpy") as file:
            return set(json.loads(file.metadata()["facts"]))
    except (OSError, SafetensorError, KeyError, ValueError, TypeError):
        return set()


def read_sections(path: PathLike) -> dict[str, Section]:
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise LinkfitError(f"this is larger than any model ({MAX_BYTES >> 20} MiB).", file=path)
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            version = int(header["linkfit"])
            if version > FORMAT_VERSION:
                raise LinkfitError(
                    f"this has format {version}, and this linkfit reads up to {FORMAT_VERSION}. "
                    "Upgrade linkfit.",
                    file=path,
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _checksum(header["facts"], arrays, version):
            raise LinkfitError(DAMAGED, file=path)
        facts = json.loads(header["facts"])
        if version == 1 and not is_as_written(facts, arrays):
            raise LinkfitError(DAMAGED, file=path)
    except OSError as error:
        raise LinkfitError(f"cannot read it: {error.strerror or error}.", file=path) from error
    except (SafetensorError, AttributeError, KeyError, ValueError, TypeError) as error:
        raise LinkfitError(DAMAGED, file=path) from error

    def arrays_of(name: str) -> dict[str, np.ndarray]:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)}

    return {name: Section(facts[name], arrays_of(name)) for name in facts}
