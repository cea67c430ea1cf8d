"""Linear modes that explain a decay down to its noise, where the network of oscillators does not.

A tuned absorber shows why. Its two peaks run together like one that is skewed by friction, and its
damper acts at one place, so that the outputs do not swing in phase as real shapes do.
"""

from dataclasses import replace

import numpy as np
from scipy import fft

from linkfit.identify.engine import noise_of
from linkfit.identify.normal_modes import model, starts
from linkfit.identify.normal_modes.model import Trained
from linkfit.identify.normal_modes.network import NormalModes
from linkfit.identify.normal_modes.sweeps import sweeps_among
from linkfit.vibration.modes import Modes

EXACT = 1.15  # Times the noise.
_CHANCE, _MUCH = 3.0, 100.0  # Standard errors.
_AROUND = 3.0  # Half-widths, or lines.


def with_free_phases(network: NormalModes, poles: np.ndarray) -> Trained | None:
    """Linear modes with each output as a record of its own, if they leave only noise.

    Enough poles follow any one swing, and two follow a joint's fairly well. So two that never beat
    must leave no trace around their peak, where the `network` of oscillators leaves much.
    """
    swings = [*sweeps_among(network, poles)]
    if any(len(group) > 2 or _trace(network, poles[group]) < _MUCH for group in swings):
        return None
    records = [
        replace(record, outputs=weight * own[:, None])
        for record in network.records
        for weight, own in zip(network.weights, record.outputs.T, strict=True)
    ]
    apart = NormalModes(records, network.measured, [], np.ones(1))
    trained = Trained.of(apart.with_modes(starts.ringing(apart, poles)))
    has_trace = any(_trace(trained.network, poles[group]) > _CHANCE for group in swings)
    return None if has_trace or not model.above_noise(trained.network) < EXACT else trained


def _trace(network: NormalModes, poles: np.ndarray) -> float:
    """In standard errors: the most that it leaves above the noise, around the peak of `poles`."""
    found = []
    for record, left in zip(network.records, network.residuals, strict=True):
        turning = 2 * np.pi * fft.rfftfreq(len(left), np.ptp(record.time) / (len(left) - 1))
        reach = max(-_AROUND * poles.real.min(), _AROUND * turning[1])
        near = fft.rfft(left, axis=0, norm="ortho")[np.abs(turning - poles.imag.mean()) < reach]
        noises = np.array([noise_of(own) for own in left.T]) + 1e-150
        found += [*(np.mean(np.abs(near / noises) ** 2, axis=0) - 1) * np.sqrt(len(near))]
    return max(found)


def with_real_shapes(network: NormalModes, free: Trained, like: Modes) -> tuple[Trained, Modes]:
    """The poles of the `free` modes and their error bars, with the nearest real shapes."""
    poles, parameters = model.poles_of(free.network, like)
    blank = network.with_modes([])
    real = Trained.as_it_is(blank.with_modes(starts.ringing(blank, poles)))
    return real, replace(model.modes_of(real.network, like), parameters=parameters)
