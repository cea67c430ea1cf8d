"""Records of known oscillators, simulated by code that shares nothing with linkfit's."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from linkfit.identify.signals import Signals

FINE = 100  # Steps of the simulation in one sample.
NAMES = ("gain", "bias", "spring", "quadratic", "cubic", "sine")
NAMES += ("viscous", "sigmoid", "sharpness", "dry", "drag")


@njit(cache=True)
def _push(w, x, v, u):
    spring = x * (w[2] + x * (w[3] + x * w[4])) + w[5] * np.sin(x)
    return w[0] * u + w[1] - spring - v * (w[6] + w[10] * abs(v)) - w[7] * np.tanh(w[8] * v / 2)


@njit(cache=True)
def _simulate(w, order, force, h, x, v):
    """The midpoint rule on a fine grid. `force` is at the middle of each step."""
    states = np.empty((len(force), 3))
    for k, u in enumerate(force):
        push = _push(w, x, v * (order - 1), u)
        friction = w[9] * np.sign(v) if v else min(max(push, -w[9]), w[9])
        states[k] = x, v, push - friction
        if order == 1:
            x += h * _push(w, x + h / 2 * push, 0.0, u)
            continue
        middle = v + h / 2 * (push - friction)
        after = v + h * (_push(w, x + h / 2 * v, middle, u) - friction)
        x, v = x + h * middle, 0.0 if after * v < 0 and abs(push) < w[9] else after
    return states


@dataclass(frozen=True)
class Plant:
    weights: dict
    order: int = 2
    rate: float = 50.0
    band: float = 0.0  # Of the input, in Hz. Zero is a free decay.
    hold: str = "smooth"
    measured: str = "displacement"
    start: tuple = (0.0, 0.0)
    uneven: bool = False

    def record(self, rng, rows, noise, level=1.0):
        """`noise` is a share of the output's RMS, and `level` the input's RMS."""
        steps, h = rows * FINE, 1 / (self.rate * FINE)
        force, delay = np.zeros(steps), self.weights.get("delay", 0.0)
        picks = np.arange(rows) * FINE + self.uneven * rng.integers(0, FINE // 2, rows)
        samples = None
        if self.band:
            lines = np.fft.rfftfreq(steps, h)
            spectrum = (
                np.exp(2j * np.pi * rng.random(len(lines))) * (lines < self.band) * (lines > 0)
            )
            spectrum *= level / np.fft.irfft(spectrum).std()
            samples = np.fft.irfft(spectrum)[picks]
            force = np.fft.irfft(spectrum * np.exp(2j * np.pi * lines * (h / 2 - delay)))
            if self.hold == "held":
                before = np.searchsorted(picks, np.arange(steps) + 0.5 - delay / h) - 1
                force = samples[before.clip(0)]
        w = np.array([self.weights.get(name, 0.0) for name in NAMES])
        column = ("displacement", "velocity", "acceleration").index(self.measured)
        output = _simulate(w, self.order, force, h, *self.start)[picks, column]
        output += self.weights.get("offset", 0.0) + noise * output.std() * rng.normal(size=rows)
        return Signals(picks * h, output, samples)


def plants(rng):
    """One of each kind of model, with random weights."""

    def about(value):
        return value * rng.uniform(0.7, 1.4)

    k = about(2 * np.pi * 2) ** 2
    linear = {"spring": k, "viscous": about(1.0), "gain": about(100)}
    free = {"spring": k, "viscous": about(0.15)}
    swing, hanging = (about(1.0), about(2.0)), {"sine": about(30), "offset": np.pi}
    friction = {"sigmoid": about(1.0), "sharpness": about(0.8)}
    return {
        "first order": Plant({"spring": about(3), "gain": about(5)}, 1, band=5, hold="held"),
        "linear, 8 samples a cycle": Plant(linear, rate=8 * k**0.5 / (2 * np.pi), band=3.5),
        "held, delayed": Plant(
            linear | {"delay": 0.0002 * rng.integers(20, 80)}, band=6, hold="held"
        ),
        "Duffing": Plant(linear | {"cubic": about(5), "offset": about(0.5)}, band=5, start=swing),
        "lopsided spring": Plant(linear | {"quadratic": about(6), "cubic": about(3)}, band=5),
        "dry friction": Plant(linear | {"dry": about(15)}, band=5, uneven=True),
        "drag, velocity": Plant(linear | {"drag": about(0.1)}, band=5, measured="velocity"),
        "Duffing, acceleration": Plant(
            linear | {"cubic": about(4)}, band=5, measured="acceleration"
        ),
        "no spring": Plant(
            {"gain": about(10), "viscous": about(2), "dry": about(2), "bias": about(0.4)}, band=1.5
        ),
        "free decay": Plant(free | {"offset": about(0.2)}, start=swing),
        "sigmoid decay": Plant({"spring": k} | friction, start=swing),
        "pendulum": Plant(hanging | {"viscous": about(0.08), "drag": about(0.02)}, start=swing),
    }
