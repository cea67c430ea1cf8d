"""A trained candidate's weights, and the engineer's quantities that follow, with their errors."""

from collections.abc import Iterator, Mapping, Sequence

import casadi as ca
import numpy as np

from linkfit.identify import engine
from linkfit.identify.oscillator.candidate import Candidate, Rig
from linkfit.parameter import Parameter
from linkfit.vibration.oscillator import DYNAMIC, Oscillator

#: Of the change from a decay's least swing to none. Other terms that fit as well differ by this.
UNSEEN_SHARE = 0.4
_FORCES = {
    "spring": ("stiffness", "{u}/{x}"),
    "viscous": ("damping", "{u}·s/{x}"),
    "sigmoid": ("sigmoid_force", "{u}"),
    "dry": ("dry_force", "{u}"),
    "bias": ("bias_force", "{u}"),
}


def least_swing(model: Oscillator, runs: Sequence[np.ndarray], interval: float) -> float:
    """The amplitude of x at the end of the quietest of its free `runs`, whose rows are even."""
    (hertz,), _ = model.at_amplitude(model.amplitude[0])
    cycle = int(min(1 / (hertz * interval), max(map(len, runs)))) + 1
    return model.amplitude[0] * min(np.ptp(run[-cycle:]) for run in runs) / max(map(np.ptp, runs))


def _derived(
    order: int, w: Mapping[str, ca.SX], values: Mapping[str, float]
) -> Iterator[tuple[str, ca.SX, str]]:
    stiffness = w.get("spring", 0) + w.get("sine", 0)
    if values["spring"] + values["sine"] > 0:
        if order == 1:
            yield "time_constant", 1 / stiffness, "s"
        else:
            yield "natural_frequency", ca.sqrt(stiffness) / (2 * np.pi), "Hz"
            if "viscous" in w:
                yield "damping_ratio", w["viscous"] / (2 * ca.sqrt(stiffness)), ""
    if values["gain"] and order == 2:
        yield "mass", 1 / w["gain"], "{u}·s²/{x}"
        for term, (name, unit) in _FORCES.items():
            if term in w:
                yield name, w[term] / w["gain"], unit


def described(
    rig: Rig, candidate: Candidate, model: Oscillator, uncertainty: engine.Uncertainty
) -> tuple[Parameter, ...]:
    """The candidate's weights, then what they imply, in the units of `model`.

    The free weights come first in the `uncertainty`.
    """
    free = rig.free(candidate)
    time_unit = "s" if model.order == 1 else "s²"
    units = {"x": model.displacement_unit, "u": model.input_unit or "[input]", "t": time_unit}
    symbols = ca.SX.sym("free", len(uncertainty.sizes))
    at = np.r_[[candidate.weights[name] for name in free], np.zeros(symbols.numel() - len(free))]
    w = {n: symbols[free.index(n)] if n in free else ca.SX(rig.fixed[n]) for n in candidate.names}
    own_units = DYNAMIC | {"offset": model.output_unit or "[output]", "delay": "s"}
    x, v, a = rig.motion
    # A weight that is pinned near zero is determined: these sizes would have shown in the motion.
    small = 1e-2 * (v if model.order == 1 else a)
    scales = {
        "offset": rig.spread,
        "delay": rig.interval,
        "viscous": small / v,
        "drag": small / v**2,
    }
    scales |= {"quadratic": small / x**2, "cubic": small / x**3, "bias": small, "dry": small}
    scales |= {"signed_square": small / x**2, "asymmetry": small / v}
    weights = [(name, w[name], own_units[name]) for name in w]
    parameters = []
    for name, formula, unit in [*weights, *_derived(model.order, w, candidate.all_weights)]:
        value, slope = ca.Function("f", [symbols], [formula, ca.gradient(formula, symbols)])(at)
        unit, scale = unit.format(**units), scales.get(name, 0.0)
        gradient = slope.full().ravel()
        parameters.append(uncertainty.parameter(name, float(value), unit, gradient, scale))
    return tuple(parameters)
