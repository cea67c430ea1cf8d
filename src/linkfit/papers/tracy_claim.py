"""The thesis's central claim, which it does not measure: specialised networks beat general ones."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from linkfit.api.loading import load_robot
from linkfit.identify.log import Log
from linkfit.papers import contest
from linkfit.papers.contest import CLASSICAL, DENSE, SPECIALISED, Contest, Score
from linkfit.papers.findings import Chapter, Finding, FindingTable
from linkfit.report.page import new_figure
from linkfit.robot.changes import with_inertias
from linkfit.robot.payload import Payload
from linkfit.robot.robot import Robot

LIKE, UNLIKE = "like the training", "unlike the training"
_RATE, _CUTOFF, _TEST_SECONDS = 100, 10.0, 30.0
_HOME, _ELSEWHERE = [0, -1.2, 1.0, -0.5, 0.5, 0], [1.5, -2.0, -0.8, 0.8, -1.0, 1.0]
_FASTER = 1.5
_FRICTION = np.array([6.0, 8.0, 5.0, 1.5, 1.5, 1.0])  # N·m, about that of a real UR5e.
_CLAIM = "Orders of magnitude fewer"


def _log(arm: Robot, rng: np.random.Generator, seconds: float, centre: list, pace: float) -> Log:
    """Sums of sines. Stribeck's dip and the gears' ripple are no terms of the specialised net."""
    time = np.arange(round(seconds * _RATE) + 1) / _RATE
    rates = pace * rng.uniform(0.3, 2.5, (6, 6))
    phases = time[:, None, None] * rates + rng.uniform(0, 2 * np.pi, (6, 6))
    q = centre + 0.3 * np.sin(phases).sum(axis=1)
    v = 0.3 * (rates * np.cos(phases)).sum(axis=1)
    a = -0.3 * (rates**2 * np.sin(phases)).sum(axis=1)
    grip = np.tanh(v / 0.05) * (1 + 0.2 * np.exp(-((v / 0.2) ** 2)))
    drive = _FRICTION * (0.15 * a + grip + 0.8 * v + 0.03 * np.sin(20 * q))
    noise = rng.normal(size=(2, *q.shape))
    efforts = arm.inverse_dynamics(q, v, a) + drive + 0.05 * _FRICTION * noise[0]
    return Log(time, q + 1e-5 * noise[1], efforts)


def simulated(seed: int, seconds: float, repeats: int, choices: Mapping[str, Sequence]) -> Contest:
    """A UR5e whose links weigh up to a quarter more or less than its file says, with a load."""
    rng, robot = np.random.default_rng(seed), load_robot("ur5e")
    inertias = np.array([body.inertia for body in robot.chain.bodies])
    arm = with_inertias(robot, inertias * rng.uniform(0.75, 1.25, (6, 1)))
    arm = arm.carrying(Payload(1.5, np.array([0.02, 0, 0.08])))
    tests = {
        LIKE: _log(arm, rng, _TEST_SECONDS, _HOME, 1),
        UNLIKE: _log(arm, rng, _TEST_SECONDS, _ELSEWHERE, _FASTER),
    }
    training, seeds = _log(arm, rng, seconds, _HOME, 1), range(seed, seed + repeats)
    return Contest(robot, training, tests, _CUTOFF, seeds, choices)


def claim(seed: int, durations: Sequence[float], repeats: int, tune: bool) -> Chapter:
    longest = max(durations)
    choices = contest.CHOICES if tune else {}
    scores = contest.medians(simulated(seed, longest, repeats, choices).scores(durations))
    best = {one.learner: one for one in scores if one.seconds == longest}
    three = [best[learner] for learner in (SPECIALISED, DENSE, CLASSICAL)]
    bar, rival = best[DENSE].errors[LIKE], best[DENSE]
    needed = [contest.seconds_needed(scores, one.learner, LIKE, bar) for one in three]
    order = "specialised, dense, classical"
    findings = [
        Finding("claim_weights", f"Weights: {order}", [one.weights for one in three], _CLAIM),
        Finding(
            "claim_data",
            f"Shortest log tried (s) that matches the dense net's best: {order}",
            needed,
        ),
        Finding(
            "claim_time", f"Processor seconds of training: {order}", [one.training for one in three]
        ),
        Finding("claim_tuning", "The same of tuning the dense net, besides", rival.tuning),
        *(
            Finding(key, f"Error on motion {test} (N·m): {order}", [s.errors[test] for s in three])
            for key, test in (("claim_like", LIKE), ("claim_unlike", UNLIKE))
        ),
    ]
    columns = ["Learner", "Seconds of log", "Weights", "Training (s)", "Like", "Unlike"]
    rows = [
        [one.learner, one.seconds, one.weights, one.training, *one.errors.values()]
        for one in sorted(scores, key=lambda one: (one.learner, one.seconds))
    ]
    assert rival.settings is not None
    text = (
        f"A simulated UR5e logs {longest:g} s of sines at {_RATE} Hz, with noise. Its masses "
        "differ from its file's, it carries a load, and its gears have a ripple and a Stribeck "
        "friction that no learner has a term for. The specialised network is that of fit dynamics: "
        "it knows the geometry, and starts from the file's masses. The classical fit knows the "
        "geometry. The dense net knows neither. Its settings were chosen on held-out stretches of "
        f"the same log ({contest.in_words(rival.settings)}), and its figures are medians of "
        f"{repeats} seeds. The unlike motion is about another posture, and {_FASTER} times as fast."
    )
    return Chapter(
        "Tracy: a specialised network against a dense one",
        text,
        findings,
        [FindingTable("claim_scores", "RMS errors of the efforts, in N·m.", columns, rows)],
        [(_figure(scores), "The error on new motion, by the length of the training log.")],
    )


def _figure(scores: Sequence[Score]) -> Figure:
    figure = new_figure(3.4)
    durations = sorted({one.seconds for one in scores})
    for axes, test in zip(figure.subplots(1, 2, sharey=True), (LIKE, UNLIKE), strict=True):
        for learner in (SPECIALISED, DENSE, CLASSICAL):
            own = [(one.seconds, one.errors[test]) for one in scores if one.learner == learner]
            axes.loglog(*np.transpose(own), "o-", label=learner if test == LIKE else None)
        axes.set(title=f"Motion {test}", xlabel="seconds of log")
        axes.set_xticks(durations, [f"{seconds:g}" for seconds in durations])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("RMS error (N·m)")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
