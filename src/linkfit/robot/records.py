"""What a robot keeps of the jobs that were run on it, beside the physics that they fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linkfit.network.dense import Dense
from linkfit.parameter import Parameter


@dataclass(frozen=True, eq=False)
class CalibrationRecord:
    """The last calibration, of the chain that ended at `tip`.

    Each pose (4, 4) is a tool's offset from that tip. `tool` is the offset after the fit, and
    `nominal_tool` the one before any. `folded_tool` is the part of the latter that has become part
    of the tip's own placement.
    """

    tip: str
    parameters: tuple[Parameter, ...]
    tool: np.ndarray
    nominal_tool: np.ndarray
    folded_tool: np.ndarray


@dataclass(frozen=True, eq=False)
class DynamicsRecord:
    """The last dynamics fit. It saw friction at this `speed` and gravity `load` (joints,).

    Its logs had their efforts `lag` seconds after their positions: all, or the `lag_joints`'.
    `unknown_gains` names the joints whose gains were asked for, and not shown.
    """

    joint_names: tuple[str, ...]
    verdict: str
    speed: np.ndarray
    load: np.ndarray
    lag: float = 0.0
    lag_joints: tuple[str, ...] = ()
    unknown_gains: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class LogFormat:
    """How the first log of a fit was read, so that a later one like it is read in the same way.

    From `layout` to `effort_order`, the fields are the options that `read_log` was given. The rest
    describe that log: its `headers` for each quantity, whether its positions as logged lay
    `beyond_range`, and the RMS of its efforts, first as logged and then on the joints' side.
    """

    joint_names: tuple[str, ...]
    #: The options that say where a log's values are, such as `columns` and `rate`, by keyword.
    layout: Mapping[str, Any]
    angle_unit: str | None = None
    length_unit: str | None = None
    gain: np.ndarray | None = None
    transmission: np.ndarray | None = None
    zero: np.ndarray | None = None
    position_order: list[str] | None = None
    effort_order: list[str] | None = None
    headers: Mapping[str, list[str]] = field(default_factory=dict)
    beyond_range: bool = False
    effort_size: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class IkNet:
    """The nets that propose inverse kinematics' branches, and what they were trained for.

    `layout` is the task, and the numbers of proposed joints and of features. `effort` is how far
    below the best score a head is still tried, and the number of fixed starts. `geometry` has the
    arrays `placements`, `joints` and `limits` of the chain that gave the samples.
    """

    quick: Dense
    thorough: Dense
    seed: int
    layout: tuple[str, int, int]
    effort: tuple[float, int]
    geometry: Mapping[str, np.ndarray]
