"""Users' arrays, with any leading batch axes, as the rows that kernels read."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from math import prod
from types import ModuleType
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError, some, unknown_name

Shape = tuple[int, ...]
XYZ = ("x", "y", "z")
_DOUBLE = np.dtype(np.float64)
#: How linkfit's own columns end, as in "elbow/position", and the arguments that take each quantity.
_QUANTITIES = {
    "/position": ("position", "q", "q0", "near", "start", "goal", "reference"),
    "/velocity": ("velocity", "v", "v0", "reference_velocity"),
    "/acceleration": ("acceleration", "a"),
    "/effort": ("effort", "efforts", "tau"),
}
_LISTS = {list, tuple}
_PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.float32, np.int64}


def check_names(
    network: str, given: Collection[str], inputs: Collection[str], weights: Collection[str] = ()
) -> None:
    """A call must name all of a network's inputs, and may name its weights."""
    for key in given:
        if key not in inputs and key not in weights:
            kind = "input or weight" if weights else "input"
            raise unknown_name(f"{kind} of {network} called", key, [*inputs, *weights])
    if missing := [key for key in inputs if key not in given]:
        raise LinkfitError(f"{network} needs a value for {', '.join(missing)}.")


def as_floats(name: str, value: Any, labels: Sequence[str] = ()) -> np.ndarray:
    """`value` in double precision, with NaN where it is masked, or an error that names it.

    `labels` name the entries of the last axis. Where `value` has names of its own, as a DataFrame
    or a dict has, they must be these, in any order. Nothing that it says of itself is dropped.
    """
    if type(value) is np.ndarray and value.dtype is _DOUBLE:
        return value
    try:
        return _converted(name, value, labels)
    except (TypeError, ValueError) as error:
        raise LinkfitError(f"{name} must be an array of numbers: {error}") from None


def _converted(name: str, value: Any, labels: Sequence[str]) -> np.ndarray:
    if type(value) in _LISTS:
        if not _holds_plain_numbers(value):
            return np.array([as_floats(name, item, labels) for item in value])
    elif (parts := _named_parts(value)) is not None:
        order = label_order(name, [str(key) for key, _ in parts], labels)
        return np.stack(np.broadcast_arrays(*(as_floats(name, parts[k][1]) for k in order)), -1)
    elif (unit := _unit_of(value)) is not None:
        raise LinkfitError(
            f"{name} carries a unit ({unit}). Convert it to SI, with angles in radians, "
            "and pass the bare numbers."
        )
    array = np.asarray(value)
    if array.dtype.kind in "mM":
        raise LinkfitError(f"{name} holds dates or durations. Convert them to seconds.")
    if array.dtype.kind == "c" or value is None:
        raise LinkfitError(f"{name} must be an array of real numbers.")
    if hasattr(value, "filled"):  # A masked array.
        return np.where(value.mask, np.nan, array.astype(_DOUBLE))
    return array.astype(_DOUBLE, copy=False)


def _holds_plain_numbers(items: Sequence[Any]) -> bool:
    """Whether nested lists have nothing with a mask, a unit or names, which NumPy would drop."""
    while (kinds := set(map(type, items))) and kinds <= _LISTS:
        items = list(chain.from_iterable(items))
    return kinds <= _PLAIN_NUMBERS


def _unit_of(value: Any) -> Any:
    """The unit of a quantity of Astropy, Pint or unyt, or of a pandas column of them."""
    if hasattr(getattr(value, "dtype", None), "units"):
        return value.dtype.units
    return getattr(value, "unit", getattr(value, "units", None))


def _named_parts(value: Any) -> list[tuple[Any, Any]] | None:
    """The name and the values of each entry of the last axis, if they have names."""
    dtype = getattr(value, "dtype", None)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=True))
    if fields := getattr(dtype, "names", None):  # A structured array.
        return [(key, value[key]) for key in fields]
    if getattr(dtype, "fields", None):  # A Polars Series of structs.
        value = value.struct.unnest()
    # A table of Arrow, pandas or Polars. A matrix of CasADi has a method of that name.
    if hasattr(value, "columns") and not callable(value.columns):
        return [(key, value[key]) for key in getattr(value, "column_names", value.columns)]
    if hasattr(value, "iloc") and _is_text(value.index):  # A Series of pandas.
        return list(value.items())
    if hasattr(value, "indexes") and value.ndim:  # An array of xarray.
        index = value.indexes.get(value.dims[-1])
        if _is_text(index):
            return [(key, value[..., k]) for k, key in enumerate(index)]
    return None


def _is_text(index: Any) -> bool:
    """Whether an index of pandas holds names. One of numbers or times only counts rows."""
    return getattr(index, "inferred_type", None) in ("string", "categorical", "mixed")


def names_of(value: Any) -> list[str]:
    """The names of the entries of the last axis, or none."""
    return [str(key) for key, _ in _named_parts(value) or ()]


def label_order(name: str, names: list[str], labels: Sequence[str]) -> Sequence[int]:
    """Where each of `labels` is in `names`: a `range` if the names say nothing."""
    _check_quantity(name, names)
    if names and sorted(names) == sorted(labels):
        return [names.index(label) for label in labels]
    bare = _without_quantity(names)
    given, wanted = ([text.casefold() for text in texts] for texts in (bare, labels))
    if names and sorted(given) == sorted(set(wanted)):
        return [given.index(label) for label in wanted]
    lone = len(names) == 1 and len(labels) <= 1
    if lone or (_only_count(bare) and not set(given) & set(wanted)):
        return range(len(names))
    if labels:
        raise LinkfitError(
            f"{name} has the names {some(names)}, but needs just these, in any order: "
            f"{some(labels)}. Select or rename them, or pass a plain array in that order."
        )
    raise LinkfitError(
        f"{name} has names ({some(names)}) that cannot be matched here. "
        "Put them in the right order, and pass a plain array, as `to_numpy()` gives."
    )


def _check_quantity(name: str, names: list[str]) -> None:
    """Refuse columns that say they hold another quantity than the argument `name` takes."""
    for ending, arguments in _QUANTITIES.items():
        others = tuple(_QUANTITIES.keys() - {ending})
        if name.strip("`=") in arguments and any(one.endswith(others) for one in names):
            raise LinkfitError(f"{name} needs each joint's {ending[1:]}, not {some(names)}.")


def _without_quantity(names: list[str]) -> list[str]:
    """The joints of columns that linkfit names, as "elbow/position", if all hold one quantity."""
    for ending in _QUANTITIES:
        if all(name.endswith(ending) for name in names):
            return [name.removesuffix(ending) for name in names]
    return names


def _only_count(names: list[str]) -> bool:
    """Whether names only number their places from 0 or 1, as q1, q2, q3 or column_0, column_1."""
    stem = names[0][:-1] if names else ""
    return any(names == [f"{stem}{k + first}" for k in range(len(names))] for first in (0, 1))


def batch_axes(name: str, array: np.ndarray, shape: Shape) -> Shape:
    """The axes of `array` that stand before `shape`."""
    leading = array.ndim - len(shape)
    if leading < 0 or tuple(array.shape[leading:]) != shape:
        wanted = ", ".join(["...", *map(str, shape)])
        raise LinkfitError(f"{name} must have shape ({wanted}), but has shape {array.shape}.")
    return tuple(array.shape[:leading])


def common_batch(batches: Mapping[str, Shape]) -> Shape:
    """The shape that several arrays' batch axes broadcast to."""
    distinct = set(batches.values()) - {()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{name} {batch}" for name, batch in batches.items() if batch)
        raise LinkfitError(f"The batch axes do not match: {listed}.") from None


def as_rows(array: np.ndarray, batch: Shape, shape: Shape, xp: ModuleType = np) -> np.ndarray:
    """`array` as (rows, size) with each row contiguous. One row shared by all is not copied."""
    rows, size = prod(batch), prod(shape)
    if array.size == size and rows != 1:
        return xp.broadcast_to(xp.ascontiguousarray(array).reshape(1, size), (rows, size))
    if array.size != rows * size:
        array = xp.broadcast_to(array, batch + shape)
    return xp.ascontiguousarray(array).reshape(rows, size)
