"""The basketball shooter of Tracy's thesis: Table 4, Table 3's throw, and the optimised throws."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from linkfit.motion.descent import Descent
from linkfit.motion.shooter import BestThrow, Shooter, descend, optimise
from linkfit.motion.shooter.freedom import freedom
from linkfit.papers.findings import Chapter, Finding, FindingTable
from linkfit.report.page import new_figure
from linkfit.report.shooter import arm_points

# Each pose (three angles, and the ball's place), the thesis's eigenvalues, and why ours differ.
_TABLE_4 = {
    "start": (
        (3.152194, 0.868538, 0.225934, 0.1),
        "-6.57 ± 16.90i, -13.40 ± 22.14i, -26.09, -596.39",
        "The thesis's program has wrong signs in its mass matrix, and omits the ball's inertia.",
    ),
    "end": (
        (1.731887, 1.731717, 1.731717, 0.442187),
        "-1.5 ± 8.53i, -26.02, -39.99, -66.69, -637.48",
        "",
    ),
}
_WEIGHT = 1e-3  # Of the effort, beside the squared miss.
_CANDIDATES, _NEAR = 20_000, 0.2  # Random throws, and the metres within which a start must land.
# How far above the hoop each start is to peak, in m.
_PEAKS = {"flat": 0.25, "lofted": 2.5}


def shooter_parts(seed: int, threads: int | None, trials: int, search: bool) -> list[Chapter]:
    descents = {
        name: (start, *descend(start, weight=_WEIGHT, max_trials=trials))
        for name, start in flat_and_lofted(seed, threads).items()
    }
    parts = [table_4(), table_3(), descended(descents)]
    if search:
        best = {free: optimise(free=free, seed=seed, threads=threads) for free in ("timing", "all")}
        parts.append(_searched(best))
    return parts


def table_4() -> Chapter:
    findings = []
    for name, (pose, paper, reason) in _TABLE_4.items():
        roots = [root for root in Shooter().eigenvalues(pose) if root.imag >= 0]
        what = f"At the {name} of the path, {pose}"
        findings.append(Finding(f"eigenvalues_{name}", what, roots, paper, reason))
    text = (
        "Eigenvalues in 1/s of the arm and ball under gains of 500 and 20, without two zeros. "
        "A pose is three angles in rad, and the ball's place along the hand in m."
    )
    return Chapter("Tracy: Table 4", text, findings)


def table_3() -> Chapter:
    shooter = Shooter()
    throw = shooter.throw()
    findings = [
        Finding("table_3_release_time", f"The ball {throw.way} at (s)", throw.release_time),
        Finding(
            "table_3_velocity",
            "Its velocity (m/s)",
            throw.velocity,
            "6.6 upward, by the appendix's program",
            "That program takes the velocity with a wrong sign, and the diameter for the radius.",
        ),
        Finding(
            "table_3_miss",
            f"Miss (m), {'short' if throw.offset > 0 else 'long'}",
            throw.miss,
            "0.057, the root of Table 5's error",
            "The thesis's basket comes from its program's faults. It resets the state to the "
            "desired path at each step, has no Coriolis terms, and leaves acceleration out of the "
            "normal force.",
        ),
        Finding(
            "table_3_effort",
            "Effort, ∫Στ² dt (N²·m²·s)",
            throw.effort,
            "A power of 148600000",
            "The thesis's power sums absolute angles, with no time step. The two do not compare.",
        ),
        Finding("table_3_friction", "Friction coefficient that rolling needs", throw.friction),
    ]
    text = "The thesis's best parameters, thrown with the full Lagrange equations."
    picture = (
        _throws({"Table 3": shooter}),
        "The ball's path, and the links' angles until release.",
    )
    return Chapter("Tracy: Table 3's throw", text, findings, [], [picture])


def flat_and_lofted(seed: int, threads: int | None) -> dict[str, Shooter]:
    """Of random throws that land near the hoop, those that best match `_PEAKS`."""
    space = freedom(Shooter(), "timing")
    points = np.random.default_rng(seed).random((_CANDIDATES, space.size))
    ends = space.shooter.rollouts(tolerance=1e-6, threads=threads, **space.weights(points))
    near = (ends.miss < _NEAR) & (ends.friction <= space.shooter.friction_limit)
    return {
        name: space.at(points[near][np.abs(ends.clearance[near] - peak).argmin()])
        for name, peak in _PEAKS.items()
    }


def _row(name: str, shooter: Shooter) -> list[object]:
    throw = shooter.throw()
    angle = np.degrees(np.arctan2(throw.velocity[1], -throw.velocity[0]))
    settings = [shooter.midpoints, shooter.end_angles, shooter.slopes]
    return [name, *settings, throw.release_time, angle, throw.miss, throw.effort, throw.friction]


_COLUMNS = (
    *("Throw", "Midpoints (s)", "End angles (rad)", "Slopes (1/s)", "Release (s)"),
    *("Elevation (°)", "Miss (m)", "Effort", "Friction needed"),
)


def descended(descents: Mapping[str, tuple[Shooter, Shooter, Descent]]) -> Chapter:
    """Each of `descents` is the start, the end, and the way between them."""
    theirs = {"flat": ("680", "0.4697 to 0.1519"), "lofted": ("720", "0.2093 to 0.1519")}
    findings: list[Finding] = []
    shown: dict[str, Shooter] = {}
    for name, (start, end, descent) in descents.items():
        shown |= {f"{name.title()} start": start, f"{name.title()}, after descent": end}
        ending = "" if descent.converged else ", when its trials ran out"
        findings += [
            Finding(
                f"{name}_steps",
                f"Steps from the {name} start{ending}",
                descent.steps,
                theirs[name][0],
                "The start and the physics differ. Our stride adapts, and the thesis's is fixed.",
            ),
            Finding(f"{name}_trials", f"Throws tried from the {name} start", descent.trials),
            Finding(
                f"{name}_cost",
                f"Cost before and after, from the {name} start",
                descent.costs[[0, -1]],
                theirs[name][1],
                "The thesis's effort is another quantity, with another weight.",
            ),
        ]
    flat, lofted = (descent.parameters for _, _, descent in descents.values())
    findings.append(
        Finding(
            "descents_apart",
            "Largest difference between the two ends, as a share of a parameter's range",
            np.abs(flat - lofted).max(),
            "0: the solution is unique",
            "With correct physics the cost has cliffs and many minima, and descent stops at the "
            "nearest, or stalls in a narrow valley.",
        )
    )
    text = (
        f"The thesis's steepest descent on miss² + {_WEIGHT:g} × effort, over the three midpoints "
        "and one end angle. The thesis does not list its two starts. Ours are picked from "
        f"{_CANDIDATES} random throws: they land within {_NEAR:g} m, and peak about "
        f"{_PEAKS['flat']:g} m and {_PEAKS['lofted']:g} m above the hoop. As in the thesis, the "
        "descent does not bound the friction that rolling needs, and its cost lets a throw fall "
        "a little short to save effort."
    )
    rows = [_row(*item) for item in shown.items()]
    table = FindingTable("descents", "Before and after.", _COLUMNS, rows)
    figure = new_figure(3.0)
    axes = figure.subplots()
    for k, (name, (_, _, descent)) in enumerate(descents.items()):
        # The colour of the throw that it ends in, in the picture above.
        axes.plot(descent.costs, color=f"C{2 * k + 1}", label=f"From the {name} start")
    axes.set(xlabel="Step", ylabel="Cost")
    axes.legend()
    pictures = [(_throws(shown), "As the thesis's Figures 14 to 20."), (figure, "The descents.")]
    return Chapter(
        "Tracy: descent from a flat and a lofted start", text, findings, [table], pictures
    )


def _searched(best: Mapping[str, BestThrow]) -> Chapter:
    names = {"timing": "Four parameters free", "all": "Nine parameters free"}
    findings = []
    for free, found in best.items():
        outcome = "" if found.met else " (no basket was found)"
        findings += [
            Finding(f"best_{free}_effort", f"{names[free]}: effort{outcome}", found.throw.effort),
            Finding(f"best_{free}_rollouts", f"{names[free]}: throws tried", found.rollouts),
        ]
    shown = {names[free]: found.shooter for free, found in best.items()}
    rows = [_row(*item) for item in shown.items()]
    table = FindingTable("best_throws", "The throws.", _COLUMNS, rows)
    text = (
        "What linkfit throw finds from no special start, by a global search and exact derivatives. "
        f"It must score, with a friction coefficient of {Shooter().friction_limit:g} at most."
    )
    picture = (_throws(shown), "The baskets of least effort.")
    return Chapter("Tracy: beside today's optimiser", text, findings, [table], [picture])


def _throws(shooters: Mapping[str, Shooter]) -> Figure:
    figure = new_figure(4.0)
    court, angles = figure.subplots(1, 2, width_ratios=(1.4, 1))
    for index, (name, shooter) in enumerate(shooters.items()):
        throw, colour = shooter.throw(), f"C{index}"
        arm = arm_points(shooter, throw, throw.trace.time[-1])
        court.plot(*arm, ".-", color=colour, linewidth=2)
        court.plot(*throw.path.T, color=colour, linewidth=1.2, label=name)
        for link, style in enumerate(("-", "--", ":")):
            angles.plot(throw.trace.time, throw.trace.angles[:, link], style, color=colour)
    court.plot(*shooter.weights["hoop"], "k_", markersize=22, markeredgewidth=2, label="Hoop")
    court.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    angles.set(xlabel="Time (s)", ylabel="Angle from +x (rad)")
    angles.legend(angles.lines[:3], ["Upper arm", "Forearm", "Hand"], fontsize=8)
    figure.legend(*court.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure
