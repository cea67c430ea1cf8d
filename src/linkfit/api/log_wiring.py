"""Which of a log's columns belongs to which joint, and by what factor, where the user says so."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.files.columns.logs import Logged
from linkfit.identify.log import Log, Wiring
from linkfit.robot.records import LogFormat


def checked_order(keyword: str, options: Mapping[str, Any], names: list[str]) -> list[str] | None:
    if (given := options[keyword]) is None:
        return None
    if isinstance(given, str) or sorted(map(str, given)) != sorted(names):
        raise LinkfitError(
            f"`{keyword}=` must name each joint once, in the order in which the log really has "
            f"them: {', '.join(names)}."
        )
    return list(map(str, given))


def wiring_of(given: LogFormat) -> Wiring:
    """Apart from any unit that a file states."""
    names = given.joint_names
    arrays = {key: getattr(given, key) for key in ("gain", "transmission", "zero")}
    for key in ("position_order", "effort_order"):
        order = getattr(given, key) or names
        arrays[key] = np.array([order.index(name) for name in names])
    stated = {key: value for key, value in arrays.items() if value is not None}
    return replace(Wiring.direct(len(names)), **stated)


def reordered(logged: Mapping[str, Logged], wiring: Wiring) -> dict[str, Logged]:
    """With each column at the joint whose values it really holds."""
    result = {}
    for quantity, one in logged.items():
        order = wiring.effort_order if quantity == "effort" else wiring.position_order
        group = replace(one.group, columns=tuple(one.group.columns[k] for k in order))
        result[quantity] = replace(
            one, group=group, values=one.values[:, order], sizes=one.sizes[order]
        )
    return result


def rewired(log: Log, wiring: Wiring) -> Log:
    """A log that was made from arrays, in SI units, on the joints' side."""
    N, values = wiring.transmission, {}
    for quantity, logged in log.quantities().items():
        if quantity == "effort":
            values[quantity] = mixed(logged[:, wiring.effort_order] * wiring.gain, N)
        else:
            values[quantity] = mixed(logged[:, wiring.position_order], np.linalg.inv(N).T)
    values["position"] += wiring.zero
    direct = np.array_equal(N, np.eye(len(N)))
    coupling = log.coupling if direct else N / np.diag(N)[:, None]
    return replace(log, **values, coupling=coupling, wiring=wiring)  # type: ignore[arg-type]


def mixed(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`values @ matrix`, in which a gap spoils only the joints that depend on it."""
    result = np.nan_to_num(values) @ matrix
    result[np.isnan(values) @ (np.abs(matrix) > 1e-12 * np.abs(matrix).max())] = np.nan
    return result
