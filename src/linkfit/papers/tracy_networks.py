"""Tracy's thesis up to the shooter: error surfaces, digitisation, two masses, and the product."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

from linkfit.identify.recursive import train
from linkfit.network import Network
from linkfit.network.layered import layered
from linkfit.papers.findings import Chapter, Finding, FindingTable
from linkfit.report.diagram import network_figure
from linkfit.report.page import new_figure
from linkfit.vibration.normal_modes import from_matrices
from linkfit.vibration.recursive import Recursive
from linkfit.vibration.single import second_order, sigmoid_damped

_START = (0.0, 1.0)
_DECAY, _FREQUENCY = 0.5, 1.0
_FRICTION, _SHARPNESS = 1.0, 0.5
_STEPS = 1000
_APART = "Spread of the minima reached from the four corners"
_BIASED = "Forward differences shift the best weights a little from the true ones."


def network_parts(seed: int) -> list[Chapter]:
    return [linear_surface(), digitisation(), sigmoid_surface(), two_masses(), product_net(seed)]


def _period(steps: int) -> np.ndarray:
    return 2 * np.pi * np.arange(1, steps + 1) / steps


def _decaying(t: np.ndarray) -> np.ndarray:
    """The exact position and velocity from `_START`, (steps, 2)."""
    sine, cosine = np.sin(_FREQUENCY * t) / _FREQUENCY, np.cos(_FREQUENCY * t)
    return np.exp(-_DECAY * t)[:, None] * np.column_stack([sine, cosine - _DECAY * sine])


def _surface(
    net: Recursive, target: np.ndarray, spans: dict[str, tuple[float, float]], labels: list[str]
) -> tuple[np.ndarray, float, float, Figure]:
    """The best weights, their E, how far apart descents from the corners end, and the picture."""
    corners = [dict(zip(spans, corner, strict=True)) for corner in product(*spans.values())]
    fits = [train(net.with_weights(**corner), _START, target, free=[*spans]) for corner in corners]
    ends = np.array([[fit.net.values[name] for name in spans] for fit in fits])
    # The frequency only enters squared, so its sign means nothing.
    ends[:, 1] = np.abs(ends[:, 1])
    best = int(np.argmin([fit.error for fit in fits]))
    grid = np.meshgrid(*(np.linspace(*span, 61) for span in spans.values()))
    errors = net.error(_START, target, None, 1.0, **dict(zip(spans, grid, strict=True)))
    figure = new_figure(3.8)
    solid, flat = figure.add_subplot(121, projection="3d"), figure.add_subplot(122)
    solid.plot_surface(*grid, errors, cmap="viridis")  # type: ignore[attr-defined]
    solid.set(xlabel=labels[0], ylabel=labels[1], zlabel="E")
    solid.locator_params(nbins=4)
    solid.xaxis.labelpad = solid.yaxis.labelpad = 10
    solid.set_box_aspect(None, zoom=0.85)  # type: ignore[call-arg]
    figure.colorbar(flat.contourf(*grid, np.log10(errors), 20), label="log₁₀ E")
    flat.plot(*ends[best], "w+", markersize=12)
    flat.set(xlabel=labels[0], ylabel=labels[1])
    return ends[best], fits[best].error, float(np.ptp(ends, axis=0).max()), figure


def linear_surface() -> Chapter:
    t = _period(_STEPS)
    net, target = second_order(_DECAY, _FREQUENCY, t[0]), _decaying(t)
    spans = {"a": (0.2, 1.0), "b": (0.5, 1.5)}
    best, least, apart, figure = _surface(net, target, spans, ["Decay α", "Frequency ω"])
    findings = [
        Finding("linear_error", "E at α = 0.5, ω = 1", net.error(_START, target), "0.0055"),
        Finding(
            "linear_least_error",
            "Least E",
            least,
            "0.0055",
            "The thesis's minimum is the error at the true weights. Training finds a lower one.",
        ),
        Finding("linear_best_weights", "α and ω at the least E", best, "0.5, 1", _BIASED),
        Finding("linear_descents_apart", _APART, apart, "The minimum is unique"),
    ]
    text = (
        "The second-order net runs from (0, 1) for one period in 1000 steps. E sums its squared "
        "errors in position and velocity against exp(−t / 2) sin t. The signs that are misprinted "
        "in the thesis's equations 8, 15 and 16 are put right."
    )
    caption = "The thesis's Figure 3. The cross is the minimum."
    return Chapter("Tracy: the linear error surface", text, findings, [], [(figure, caption)])


def digitisation() -> Chapter:
    rows: list[list[Any]] = []
    figure = new_figure(3.2)
    for steps in (_STEPS, 100, 20):
        t = _period(steps)
        target = _decaying(t)
        plain = second_order(_DECAY, _FREQUENCY, t[0])
        tuned = train(plain, _START, target)
        # The start is wrong on purpose, so that training has to find the correction.
        exact = train(second_order(0.2, 1.3, t[0], corrected=True), _START, target)
        weights = [exact.net.values[name] for name in ("a", "b", "c21")]
        at = [tuned.net.values[name] for name in ("a", "b")]
        rows.append([steps, plain.error(_START, target), tuned.error, at, weights, exact.error])
    for axes, column, label in zip(
        figure.subplots(1, 2), (0, 1), ("Position", "Velocity"), strict=True
    ):
        fine = np.linspace(0, t[-1], 200)
        axes.plot(fine, _decaying(fine)[:, column], color="0.3", label="Exact")
        shown = {"True weights": plain, "Trained": tuned.net, "Trained and corrected": exact.net}
        for (name, net), marker in zip(shown.items(), "x+o", strict=True):
            axes.plot(t, net.run(_START, steps)[:, column], marker, fillstyle="none", label=name)
        axes.set(xlabel="Time (s)", ylabel=label)
    axes.legend()
    pole = exact.net.poles[0]
    findings = [
        Finding(
            "corrected_error",
            "E with the sub-network, the largest of three step sizes",
            max(row[-1] for row in rows),
            "0",
            "Rounding. The sub-network must be trained together with α and ω; the form in the "
            "thesis's appendix raises the error.",
        ),
        Finding(
            "corrected_poles",
            "Decay and frequency of the corrected net, at 20 steps a period",
            [-pole.real, pole.imag],
            "0.5, 1",
        ),
    ]
    columns = ["Steps a period", "E, true weights", "Least E", "At a, b"]
    table = FindingTable(
        "digitisation",
        "Without and with the correcting sub-network.",
        [*columns, "Corrected a, b, c21", "Corrected E"],
        rows,
    )
    text = "A finite step shifts amplitude and phase. One more layer, in Figure 4, undoes that."
    return Chapter(
        "Tracy: the digitisation correction",
        text,
        findings,
        [table],
        [(figure, "Twenty steps a period.")],
    )


def sigmoid_surface() -> Chapter:
    def rate(_: float, x: np.ndarray) -> list[float]:
        return [x[1], -(_FREQUENCY**2) * x[0] - _FRICTION * np.tanh(_SHARPNESS * x[1] / 2)]

    t = _period(_STEPS)
    target = solve_ivp(rate, (0, t[-1]), _START, "DOP853", t, rtol=1e-12, atol=1e-12).y.T
    net = sigmoid_damped(_FRICTION, _FREQUENCY, t[0], _SHARPNESS)
    spans = {"friction": (0.2, 2.0), "frequency": (0.6, 1.4)}
    best, least, apart, figure = _surface(net, target, spans, ["Friction ζ", "Frequency ω"])
    findings = [
        Finding("sigmoid_error", "E at ζ = 1, ω = 1", net.error(_START, target)),
        Finding("sigmoid_least_error", "Least E", least),
        Finding("sigmoid_best_weights", "ζ and ω at the least E", best, "ζ = 1", _BIASED),
        Finding("sigmoid_descents_apart", _APART, apart, "The minimum is unique"),
    ]
    text = (
        "Sigmoid damping with a = 0.5, against a close integration of the equation with ζ = 1 and "
        "ω = 1. The thesis's appendix feeds its sigmoid the loop counter; ours is fed the velocity."
    )
    caption = "The thesis's Figure 6. The cross is the minimum."
    return Chapter("Tracy: the sigmoid error surface", text, findings, [], [(figure, caption)])


def two_masses() -> Chapter:
    stiffness, start, step = np.array([[2.0, -1], [-1, 2]]), np.array([[1, 0.5], [2, 0]]), 0.01
    t = step * np.arange(1, 2001)
    squares, shapes = np.linalg.eigh(stiffness)
    (position, velocity), phase = start @ shapes, np.sqrt(squares) * t[:, None]
    exact = (position * np.cos(phase) + velocity * np.sin(phase) / np.sqrt(squares)) @ shapes.T
    corrected = from_matrices(
        np.eye(2), stiffness, step, partial(second_order, 0.0, corrected=True)
    )
    nets = {"Plain": from_matrices(np.eye(2), stiffness, step), "Corrected": corrected}
    runs = {name: net.run(start, len(t))[:, 0] for name, net in nets.items()}
    figure = new_figure(3.2)
    for mass, axes in enumerate(figure.subplots(1, 2)):
        axes.plot(t, exact[:, mass], color="0.75", linewidth=4, label="Exact")
        for name, run in runs.items():
            axes.plot(t, run[:, mass], linewidth=1, label=name)
        axes.set(xlabel="Time (s)", ylabel=f"Mass {mass + 1}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    findings = [
        Finding("frequencies", "Frequencies (rad/s)", corrected.poles.imag[::2], "1, √3"),
        Finding(
            "mode_shapes", "Mode shapes", corrected.values["shapes"].T, "(1, 1) / √2, (1, −1) / √2"
        ),
        Finding(
            "two_mass_error",
            "Largest position error, plain network",
            np.abs(runs["Plain"] - exact).max(),
            "Small",
            "Forward differences feed an undamped mode, so the error grows with time and step.",
        ),
        Finding(
            "two_mass_corrected_error",
            "Largest position error, corrected",
            np.abs(runs["Corrected"] - exact).max(),
            "0",
            "Rounding.",
        ),
    ]
    text = (
        "Two unit masses and three unit springs, from positions (1, 0.5) and velocities (2, 0), "
        "for 20 s in steps of 0.01 s."
    )
    return Chapter("Tracy: two masses", text, findings, [], [(figure, "The thesis's Figure 9.")])


def product_net(seed: int) -> Chapter:
    form = layered(Network("product", lambda z1, z2: {"product": z1 * z2}, {"z1": (), "z2": ()}))
    z1, z2 = np.random.default_rng(seed).uniform(-10, 10, (2, 10_000))
    findings = [
        Finding("product_squares", "Squaring nodes", form.activations["square"], "2"),
        Finding(
            "product_weights",
            "Output weights",
            sorted(form.layers[-1].weights.data, reverse=True),
            "1/4, −1/4",
        ),
        Finding(
            "product_error",
            "Largest error on 10,000 pairs within ±10",
            np.abs(form(z1=z1, z2=z2)["product"] - z1 * z2).max(),
            "0",
            "Rounding.",
        ),
    ]
    figure = network_figure(form)
    text = "linkfit's layered form turns each product in a network into two squares."
    pictures = [(figure, "The thesis's Figure 10.")] if figure else []
    return Chapter("Tracy: the product sub-network", text, findings, [], pictures)
