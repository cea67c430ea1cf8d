"""Linear modes that explain a decay down to its noise, where the network of oscillators does not.

A tuned absorber shows why. Its two peaks run together like one that is skewed by friction, and its
damper acts at one place, so that the outputs do not swing in phase as real shapes do.
"""

from dataclasses import replace

import numpy as np

from linkfit.identify.normal_modes import model, starts
from linkfit.identify.normal_modes.model import Trained
from linkfit.identify.normal_modes.network import NormalModes
from linkfit.identify.normal_modes.sweeps import sweeps_among
from linkfit.vibration.modes import Modes

EXACT = 1.15  # Times the noise.


def with_free_phases(network: NormalModes, poles: np.ndarray) -> Trained | None:
    """Linear modes with each output as a record of its own, if they leave only noise."""
    if any(len(group) > 2 for group in sweeps_among(network, poles)):
        return None  # Enough poles follow any swing.
    records = [
        replace(record, outputs=weight * own[:, None])
        for record in network.records
        for weight, own in zip(network.weights, record.outputs.T, strict=True)
    ]
    apart = NormalModes(records, network.measured, [], np.ones(1))
    trained = Trained.of(apart.with_modes(starts.ringing(apart, poles)))
    return trained if model.above_noise(trained.network) < EXACT else None


def with_real_shapes(network: NormalModes, free: Trained, like: Modes) -> tuple[Trained, Modes]:
    """The poles of the `free` modes and their error bars, with the nearest real shapes."""
    poles, parameters = model.poles_of(free.network, like)
    blank = network.with_modes([])
    real = Trained.as_it_is(blank.with_modes(starts.ringing(blank, poles)))
    return real, replace(model.modes_of(real.network, like), parameters=parameters)
