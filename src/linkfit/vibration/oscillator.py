"""One degree of freedom, with every term that a fit may choose from.

    x'' = gain u(t - delay) + bias - restoring(x) - friction(x')

A first-order system has x' on the left, and no friction. The record holds x, x' or x'', plus an
offset. All weights are per unit mass, and a term that is absent has a weight of zero.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkfit.network import Network, Weight
from linkfit.network.algebra import choose, runge_kutta, sigmoid
from linkfit.parameter import Parameter

Measured = Literal["displacement", "velocity", "acceleration"]
#: How the input runs between its samples: constant, straight, or band-limited.
Hold = Literal["held", "linear", "smooth"]
MEASURED: tuple[Measured, ...] = ("displacement", "velocity", "acceleration")
HOLDS: tuple[Hold, ...] = ("smooth", "held", "linear")
DEGREE = 7  # Of the polynomial that stands for the input within one step.

#: The weights that shape the motion, with their units in terms of the displacement x and input u.
DYNAMIC = {
    "gain": "{x}/{t}/{u}",
    "bias": "{x}/{t}",
    "spring": "1/{t}",
    "quadratic": "1/{x}/{t}",
    "signed_square": "1/{x}/{t}",
    "cubic": "1/{x}²/{t}",
    "sine": "1/{t}",
    "viscous": "1/s",
    "sigmoid": "{x}/{t}",
    "sharpness": "s/{x}",
    "dry": "{x}/{t}",
    "drag": "1/{x}",
    "asymmetry": "1/s",
}
#: `radian` is the angle of one unit of x. Past `reach`, the polynomial stiffness stops changing.
CONSTANTS = {"radian": 1.0, "reach": np.inf}
ABSENT = dict.fromkeys([*DYNAMIC, "offset", "delay"], 0.0) | CONSTANTS
_PHASES = 200  # Over half a cycle. They sum even dry friction's step to a few in 100,000.
_PER_SECOND_SQUARED = ("/s²", "/s2", "/s^2")


def restoring(x: Any, w: Mapping[str, Any]) -> Any:
    inside = ca.fmin(ca.fmax(x, -w["reach"]), w["reach"])
    stiffness = w["spring"] + inside * (w["quadratic"] + inside * w["cubic"])
    stiffness += w["signed_square"] * ca.fabs(inside)
    return stiffness * x + w["sine"] / w["radian"] * ca.sin(w["radian"] * x)


def smooth_friction(v: Any, w: Mapping[str, Any]) -> Any:
    """All friction but the dry kind."""
    by_speed = w["viscous"] * v + (w["drag"] * v + w["asymmetry"]) * ca.fabs(v)
    return by_speed + w["sigmoid"] * sigmoid(w["sharpness"] * v)


def natural_rate(weights: Mapping[str, float]) -> float:
    """In rad/s: that of a second-order oscillator's smallest swings, with no friction."""
    return float(np.sqrt(abs(weights.get("spring", 0.0) + weights.get("sine", 0.0))))


def sliding_friction(v: ArrayLike, w: Mapping[str, float]) -> np.ndarray:
    """All friction, as numbers."""
    speeds = np.ravel(v)
    return smooth_friction(ca.DM(speeds), w).full().ravel() + w["dry"] * np.sign(speeds)


def _push(x: ca.SX, v: ca.SX, u: ca.SX, w: Mapping[str, ca.SX]) -> ca.SX:
    return w["gain"] * u + w["bias"] - restoring(x, w) - smooth_friction(v, w)


def _holding(push: ca.SX, w: Mapping[str, ca.SX]) -> ca.SX:
    """Dry friction at rest: all that is needed to stay there, up to its limit."""
    return choose(ca.fabs(push) < w["dry"], push, ca.sign(push) * w["dry"])


def _weights() -> dict[str, Weight]:
    units = {name: unit.format(x="m", u="N", t="s²") for name, unit in DYNAMIC.items()}
    return {name: Weight(ABSENT[name], units.get(name, "")) for name in (*DYNAMIC, *CONSTANTS)}


@cache
def step_network(order: int) -> Network:
    """One Runge-Kutta step of `h` seconds from the state (x, v).

    `u` holds the input over the step, as the coefficients of a polynomial in time, lowest first.
    """

    def formula(state: ca.SX, u: ca.SX, h: ca.SX, **w: ca.SX) -> dict[str, ca.SX]:
        sliding = ca.sign(state[1]) * w["dry"]

        def rate(at: ca.SX, time: ca.SX) -> ca.SX:
            force = ca.polyval(u[::-1], time)
            if order == 1:
                return ca.vertcat(_push(at[0], 0, force, w), 0)
            return ca.vertcat(at[1], _push(at[0], at[1], force, w) - sliding)

        end = runge_kutta(rate, state, h)
        if order == 1:
            return {"next_state": end}
        # Dry friction was held at its first value. If the motion stopped or turned within the
        # step, put right what it did for the rest of the step. That keeps sticking exact.
        change = end[1] - state[1]
        turned = ca.logic_and(state[1] * end[1] <= 0, change != 0)
        rest = choose(turned, h * end[1] / choose(turned, change, 1), 0)
        excess = sliding - _holding(change / choose(h != 0, h, 1) + sliding, w)
        return {"next_state": end + excess * ca.vertcat(rest**2 / 2, rest)}

    return Network("oscillator", formula, {"state": (2,), "u": (DEGREE + 1,), "h": ()}, _weights())


@cache
def sensor_network(order: int, measured: Measured) -> Network:
    """What the sensor reads, `h` seconds after a state."""
    step = step_network(order)

    def formula(state: ca.SX, u: ca.SX, h: ca.SX, **w: ca.SX) -> dict[str, ca.SX]:
        x, v = ca.vertsplit(step.apply(state=state, u=u, h=h, **w)["next_state"])
        push = _push(x, v if order == 2 else 0, ca.polyval(u[::-1], h), w)
        still = ca.fabs(v) < 1e-12 * w["dry"]
        acceleration = push - choose(still, _holding(push, w), ca.sign(v) * w["dry"])
        readings = (x, v, acceleration) if order == 2 else (x, push)
        return {"reading": readings[MEASURED.index(measured)]}

    return Network("sensor", formula, step.inputs, step.weights)


@dataclass(frozen=True, eq=False)
class Oscillator:
    """A fitted oscillator.

    `weights` holds the terms that it has, and `parameters` the same with errors, followed by what
    they imply. `input` and `output` are the record's columns; a free decay has no input. `step` is
    the longest step, in seconds, that integrates it well, and `amplitude` the largest |x| and |v|
    that it was fitted on. A free decay showed swings of x down to the `smallest`.
    """

    order: int
    weights: Mapping[str, float]
    step: float
    measured: Measured = "displacement"
    hold: Hold = "smooth"
    input: str | None = None
    output: str = "output"
    input_unit: str = ""
    output_unit: str = ""
    amplitude: tuple[float, float] = (1.0, 1.0)
    parameters: tuple[Parameter, ...] = field(default=(), repr=False)
    smallest: float = 0.0

    @property
    def terms(self) -> list[str]:
        return [name for name in self.weights if name not in ("gain", "sharpness", *CONSTANTS)]

    @property
    def all_weights(self) -> dict[str, float]:
        return ABSENT | dict(self.weights)

    @property
    def displacement_unit(self) -> str:
        """The output's unit, integrated over time until it is that of x."""
        unit = self.output_unit or "[output]"
        if self.measured == "velocity":
            return unit.removesuffix("/s") if unit.endswith("/s") else f"({unit}·s)"
        if self.measured == "acceleration":
            return unit.rpartition("/")[0] if unit.endswith(_PER_SECOND_SQUARED) else f"({unit}·s²)"
        return unit

    def network(self) -> Network:
        """One step of this oscillator, with only its own terms left as weights."""
        step = step_network(self.order)
        own = {k: Weight(v, step.weights[k].unit) for k, v in self.weights.items() if k in DYNAMIC}
        others = {k: v for k, v in self.all_weights.items() if k in step.weights and k not in own}
        return Network(step.name, lambda **given: step.apply(**given, **others), step.inputs, own)

    def restoring(self, x: ArrayLike) -> np.ndarray:
        """The spring's force for each unit of mass, at displacements `x` from the offset."""
        return restoring(ca.DM(np.ravel(x)), self.all_weights).full().ravel()

    def at_amplitude(self, amplitudes: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The frequency (Hz) and damping ratio of free swings of these `amplitudes` of x.

        They are those of the linear oscillator that does the same work over a cycle.
        """
        sizes, wave = np.ravel(amplitudes), np.cos(np.pi * (np.arange(_PHASES) + 0.5) / _PHASES)

        def first_harmonic(
            force: Callable[[np.ndarray], np.ndarray], peaks: np.ndarray
        ) -> np.ndarray:
            return force(np.outer(peaks, wave)).reshape(-1, _PHASES) @ wave * 2 / _PHASES / peaks

        turning = np.sqrt(first_harmonic(self.restoring, sizes).clip(1e-300))
        return turning / (2 * np.pi), first_harmonic(self.friction, sizes * turning) / (2 * turning)

    def friction(self, v: ArrayLike) -> np.ndarray:
        """The friction force for each unit of mass, while sliding at speeds `v`."""
        return sliding_friction(v, self.all_weights)
