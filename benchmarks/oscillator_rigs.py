"""Oscillator fits on a real pendulum, on records like two public benchmarks, and against SciPy."""

import time
from dataclasses import replace

import numpy as np
from common import Table, best_times, options, shared, use_one_thread
from fixtures.planted import Plant
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.io import loadmat
from scipy.optimize import least_squares

from linkfit import fit_oscillator
from linkfit.identify.engine import rms
from linkfit.identify.oscillator.predict import predict_oscillator
from linkfit.identify.signals import Signals

# An electronic Duffing oscillator near 69 Hz, sampled nine times a cycle, in volts.
SILVERBOX = {"gain": 1.94e5, "spring": 1.85e5, "viscous": 42.0, "cubic": 7.3e5}
SILVERBOX |= {"quadratic": -4e3, "offset": -2e-3, "delay": 3e-4}
CIRCUIT = Plant(SILVERBOX, rate=610.35, band=200)
DUFFING = {"gain": 100.0, "spring": 158.0, "viscous": 1.0, "cubic": 5.0}


def miss(model, record: Signals) -> np.ndarray:
    return predict_oscillator(model, record) - record.output


def pendulum(table: Table) -> None:
    table.heading("Single pendulum of Kaheman et al.")
    data = loadmat(shared("data/multiarm_pendulum/SinglePendulumDataForParameterEstimation.mat"))
    training, validation = (
        [Signals(np.arange(cell.shape[1]) * 1e-3, cell[0]) for cell in data[name].ravel()]
        for name in ("Y_id", "Y_vad")
    )
    model = fit_oscillator(training).model
    table.note("terms", " ".join(model.terms))
    error = rms(np.concatenate([miss(model, record) for record in validation]))
    table.at_most("validation free run", 1e3 * error, 10, " mrad")


def circuit(table: Table, rows: int) -> None:
    table.heading("A simulated circuit like the Silverbox, with 0.25 mV of noise")
    rng, seconds = np.random.default_rng(0), {}
    fit_oscillator(CIRCUIT.record(rng, 500, 0.005, 0.022))  # Compile.
    for size in (rows, 4 * rows):
        record = CIRCUIT.record(rng, size, 0.0, 0.022)
        record = replace(record, output=record.output + 2.5e-4 * rng.normal(size=size))
        start = time.perf_counter()
        model = fit_oscillator(record).model
        seconds[size] = time.perf_counter() - start
        if size == rows:
            table.note("terms", " ".join(model.terms))
            table.at_most(f"{rows:,} samples, choice of terms included", seconds[rows], 20, " s", 1)
            for name, level in (("the same level", 0.022), ("1.5 times the level", 0.033)):
                test = CIRCUIT.record(rng, 20_000, 0.0, level)
                test = replace(test, output=test.output + 2.5e-4 * rng.normal(size=20_000))
                table.at_most(
                    f"a new record at {name}", 1e3 * rms(miss(model, test)[50:]), 0.3, " mV", 3
                )
    table.at_most("time for four times the samples", seconds[4 * rows] / seconds[rows], 4.4, "×")


def axis_record(rng: np.random.Generator, pulses: float) -> Signals:
    """A 95 kg slide under position control at 1 kHz, with friction that no term matches exactly."""
    rows, h = 24_841, 1e-4
    moves = np.repeat(
        np.tile([0.04, 0, 0.08, 0, 0.12, 0, -0.04, 0, -0.08, 0, -0.12, 0], 4),
        np.tile([700, 100, 850, 100, 1250, 105], 8),
    )
    wanted = np.cumsum(np.convolve(np.resize(moves, rows), np.ones(150) / 150)[:rows]) * 1e-3
    x = v = ripple = 0.0
    position, force = np.empty(rows), np.empty(rows)
    for k in range(rows):
        position[k] = round(x / 5e-8) * 5e-8
        speed = (position[k] - position[max(k - 1, 0)]) * 1e3
        force[k] = 8560 * (160 * (wanted[k] - position[k]) - speed) + pulses * (k % 1000 < 500)
        ripple += -0.02 * ripple + 0.1 * rng.normal()
        for _ in range(10):
            friction = (20.4 + 2 * np.exp(-abs(v) / 0.01)) * np.tanh(v / 2e-4) + 203.5 * v
            v += h * (force[k] - friction + 3.2 + ripple + 0.7 * np.sin(2500 * x)) / 95.1
            x += h * v
    return Signals(np.arange(rows) * 1e-3, position, force)


def axis_errors(table: Table, seed: int) -> tuple[float, float]:
    """Ours and the classical fit's on a new record, in mm."""
    rng = np.random.default_rng(seed)
    training, test = axis_record(rng, 0.0), axis_record(rng, 175.0)
    fit = fit_oscillator(training)
    table.note(" ".join(fit.model.terms), f"mass {fit.parameters['mass'].text}, truly 95.1")
    # The classical fit: least squares on the inverse dynamics.
    v = np.gradient(np.convolve(training.output, np.ones(11) / 11, "same"), 1e-3)
    columns = np.c_[np.gradient(v, 1e-3), v, np.sign(v), -np.ones(len(v))][50:-50]
    mass, *others = np.linalg.lstsq(columns, training.input[50:-50])[0]
    weights = dict(zip(("gain", "viscous", "dry", "bias"), np.r_[1, others] / mass, strict=True))
    classical = rms(miss(replace(fit.model, weights=weights, order=2), test))
    return 1e3 * rms(miss(fit.model, test)), 1e3 * classical


def axis(table: Table) -> None:
    table.heading("A simulated closed-loop axis like EMPS, against inverse-dynamics least squares")
    errors = np.array([axis_errors(table, seed) for seed in range(6)])
    table.at_most("a new record, seed 0", errors[0, 0], round(errors[0, 1], 2), " mm")
    ours, classical = np.sqrt(np.mean(errors**2, axis=0))
    table.at_most("RMS over six seeds", ours, round(classical, 2), " mm")


def duffing_record() -> Signals:
    return Plant(DUFFING, band=5).record(np.random.default_rng(0), 2000, 0.01)


def by_scipy(record: Signals) -> float:
    """The RMS error of its fit. It is given a start within 5% of the truth, and linkfit none."""
    force = CubicSpline(record.time, record.input)

    def residuals(p: np.ndarray) -> np.ndarray:
        def rate(t: float, s: np.ndarray) -> tuple[float, float]:
            return s[1], p[0] * force(t) - p[1] * s[0] - p[2] * s[1] - p[3] * s[0] ** 3

        span = record.time[[0, -1]]
        return solve_ivp(rate, span, p[4:], t_eval=record.time, rtol=1e-5).y[0] - record.output

    start = np.r_[np.array([*DUFFING.values()]) * [1.05, 0.98, 1.05, 0.95], 0, 0]
    return rms(least_squares(residuals, start, x_scale="jac", ftol=1e-5).fun)


def against_scipy(table: Table) -> None:
    table.heading("One fit with fixed terms, 2,000 samples")
    record = duffing_record()
    errors = {}

    def ours() -> None:
        fit = fit_oscillator(record, terms=["spring", "viscous", "cubic"], order=2, hold="smooth")
        errors["linkfit"] = rms(fit.simulated[0] - record.output)

    def scipy() -> None:
        errors["SciPy"] = by_scipy(record)

    times = best_times({"linkfit": ours}, 3) | best_times({"SciPy": scipy}, 1)
    for name, spent in times.items():
        table.note(name, f"{spent:.3f} s, error {errors[name]:.5f}")
    table.at_most("our error against SciPy's", errors["linkfit"] / errors["SciPy"], 1.01, "×", 3)
    table.at_least("against SciPy", times["SciPy"] / times["linkfit"], 50, "×", 0)


def main() -> None:
    args, table = options(__doc__, 65_000).parse_args(), Table()
    pendulum(table)
    circuit(table, args.size)
    axis(table)
    against_scipy(table)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
