"""Linear modes that explain a decay down to its noise, where the network of oscillators does not.

A tuned absorber shows why. Its two peaks run together like one that is skewed by friction, and its
damper acts at one place, so that the outputs do not swing in phase as real shapes do.
"""

from dataclasses import replace

import numpy as np

from linkfit.identify.normal_modes import model, starts
from linkfit.identify.normal_modes.model import Trained
from linkfit.identify.normal_modes.network import NormalModes
from linkfit.vibration.modes import Modes

_EXACT = 1.15  # Times the noise.
_EVEN, _BROADER = 0.5, 1.5  # Of such poles' distance from a mode, and times its own width.


def with_free_phases(network: NormalModes, poles: np.ndarray) -> Trained | None:
    """Linear modes with each output as a record of its own, if they leave only noise."""
    if _only_shape_a_size(poles):
        return None
    records = [
        replace(record, outputs=weight * own[:, None])
        for record in network.records
        for weight, own in zip(network.weights, record.outputs.T, strict=True)
    ]
    apart = NormalModes(records, network.measured, [], np.ones(1))
    trained = Trained.of(apart.with_modes(starts.ringing(apart, poles)))
    return trained if model.above_noise(trained.network) < _EXACT else None


def _only_shape_a_size(poles: np.ndarray) -> bool:
    """One swing that fades unevenly has a broad pole on each side, as far away and as wide."""
    poles = poles[np.argsort(poles.imag)]
    low, own, high = poles[:-2], poles[1:-1], poles[2:]
    apart, width = (high - low).imag / 2, -(low + high).real / 2
    skew = np.hypot((high - low).real / 2, (low + high).imag / 2 - own.imag)
    return bool(
        np.any((skew < _EVEN * apart) & (width > np.maximum(-_BROADER * own.real, apart / 2)))
    )


def with_real_shapes(network: NormalModes, free: Trained, like: Modes) -> tuple[Trained, Modes]:
    """The poles of the `free` modes and their error bars, with the nearest real shapes."""
    poles, parameters = model.poles_of(free.network, like)
    blank = network.with_modes([])
    real = Trained.as_it_is(blank.with_modes(starts.ringing(blank, poles)))
    return real, replace(model.modes_of(real.network, like), parameters=parameters)
