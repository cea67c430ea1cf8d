"""A UR5e that differs from its file, and logs of it made with Pinocchio and plain formulas."""

import numpy as np
import pinocchio as pin

import linkfit
from linkfit.identify.log import Log

SIZE = np.array([6.0, 8.0, 5.0, 1.5, 1.5, 1.0])  # Of each joint's friction, in N·m.
ROTOR = 0.15 * SIZE


def sines(rng, time, spells=False):
    """Positions (rows, 6). With `spells`, each joint stands still about half of the time."""
    clock = np.repeat(time[:, None], 6, axis=1)
    if spells:
        pace = np.sin(clock * rng.uniform(0.3, 0.7, 6) + rng.uniform(0, 7, 6)).clip(0) ** 2
        clock = np.cumsum(2 * pace * np.gradient(time)[:, None], axis=0)
    rates, phases = rng.uniform(0.3, 2.0, (2, 4, 6)) * [[[1]], [[4]]]
    return [0, -1.2, 1.0, -0.5, 0.5, 0] + (0.4 * np.sin(clock[:, None] * rates + phases)).sum(
        axis=1
    )


def efforts(time, q, payload=0.0, memory=False):
    """For positions on a fine, even grid. Masses are 15% up, with centres 1 cm off."""
    model = pin.buildModelFromXML(linkfit.load_robot("ur5e").mechanism.urdf)
    for k in range(1, 7):
        old = model.inertias[k]
        model.inertias[k] = pin.Inertia(1.15 * old.mass, old.lever + 0.01, 1.15 * old.inertia)
    model.inertias[6] += pin.Inertia(payload, np.array([0.02, 0, 0.08]), payload * 1e-3 * np.eye(3))
    v = np.gradient(q, time, axis=0)
    a = np.gradient(v, time, axis=0)
    rigid = pin.rneaInParallel(1, pin.ModelPool(model), q.T, v.T, a.T).T
    grip = np.tanh(v / 0.05)
    if memory:
        for k, travel in enumerate(np.diff(q, axis=0), 1):
            grip[k] = np.sign(travel) + (grip[k - 1] - np.sign(travel)) * np.exp(
                -abs(travel) / 2e-3
            )
    return rigid + ROTOR * a + SIZE * (grip + 0.8 * v + 0.05)


def worn_log(rng, seconds, rate=1000, uneven=False, spells=False, payload=0.0):
    """Noise is 2% of each joint's friction, and 10 µrad. Spells come with Dahl's friction."""
    time = np.arange(int(seconds * 1000)) / 1000
    q = sines(rng, time, spells)
    tau, stride = efforts(time, q, payload, spells), 1000 // rate
    rows = np.arange(2, len(time) - stride - 2, stride)
    rows += uneven * rng.integers(0, stride, len(rows))
    noise = rng.normal(size=(2, len(rows), 6))
    return Log(time[rows], q[rows] + 1e-5 * noise[0], tau[rows] + 0.02 * SIZE * noise[1])
