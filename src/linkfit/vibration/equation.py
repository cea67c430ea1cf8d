"""An oscillator's equation of motion as a network, which is small enough to draw."""

import casadi as ca

from linkfit.network import Network
from linkfit.vibration.oscillator import CONSTANTS, Oscillator, restoring, smooth_friction


def equation_network(oscillator: Oscillator) -> Network:
    """The highest derivative of x, from x, its rate `v` and the input `u`.

    It holds while the mass slides, and within the reach of the polynomial stiffness.
    """
    w = oscillator.all_weights | {"reach": CONSTANTS["reach"]}
    second = oscillator.order == 2

    def formula(x: ca.SX, v: ca.SX = 0, u: ca.SX = 0) -> dict[str, ca.SX]:
        friction = smooth_friction(v, w) + w["dry"] * ca.sign(v)
        rate = w["gain"] * u + w["bias"] - restoring(x, w) - friction
        return {"acceleration" if second else "v": rate}

    present = {"x": True, "v": second, "u": w["gain"] != 0}
    return Network("equation", formula, {name: () for name in present if present[name]})
