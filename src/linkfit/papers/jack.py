"""Jack, Lee, Buchal and ElMaraghy, Evaluations of Neural Networks for Robot Inverse Kinematics."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from linkfit.ik.compensated import CompensatedIK
from linkfit.ik.solver import InverseKinematics
from linkfit.papers import jack_arm as arm, jack_figures as figures
from linkfit.papers.findings import Chapter, Finding, FindingTable
from linkfit.papers.jack_arm import COMPENSATIONS, WIDTHS, Runs

_LOSSES = (0, 1, 2, 4, 8)
_DRAWS = 40


def jack_parts(runs: Runs, solver: InverseKinematics, seed: int) -> list[Chapter]:
    return [
        _accuracy(runs),
        _workspace(runs),
        _biases(runs),
        _damage(runs, seed),
        _today(runs.stacks[WIDTHS[-1]][0], solver),
    ]


def _mean_error(net: CompensatedIK) -> float:
    return float(np.abs(arm.joint_errors(net, arm.training_points())).mean())


def _accuracy(runs: Runs) -> Chapter:
    points, unseen, depths = arm.training_points(), arm.unseen_points(), range(COMPENSATIONS + 1)

    def measures(net: CompensatedIK) -> list[float]:
        errors, fresh = np.abs(arm.joint_errors(net, points)), np.abs(arm.joint_errors(net, unseen))
        return [errors.mean(), errors.std(ddof=1), fresh.mean(), np.degrees(net.scales[-1].mean())]

    # Axes: width, compensation nets, seed, measure.
    each = np.array(
        [[[measures(n.truncated(k)) for n in runs.stacks[w]] for k in depths] for w in WIDTHS]
    )
    means = each.mean(axis=2)
    error, deviation = means[..., 0], means[..., 1]
    gain = error[:, 0] - error[:, -1]
    findings = [
        Finding("points", "Training points", len(points), "889"),
        Finding("joint_errors", "Joint errors measured", points.size, "2667"),
        Finding(
            "error_saved_by_doubling",
            "Mean error saved from 10 to 20 neurons, and from 20 to 40 (%)",
            100 * (1 - error[1:] / error[:-1]).mean(axis=1),
            "About 25 for each doubling",
            "A rule of thumb: it moves with the seed, and wider nets are held back by the "
            "singularities and by the fixed learning rate, which more neurons do not cure.",
        ),
        Finding(
            "deviation_saved_by_doubling",
            "Deviation saved by the same doublings (%)",
            100 * (1 - deviation[1:] / deviation[:-1]).mean(axis=1),
            "Over 20",
            "The paper's formula is lost. Ours is the standard deviation of the absolute errors, "
            "which the few points at singularities dominate.",
        ),
        Finding(
            "saved_by_compensation",
            "Mean error saved by five compensation nets, with 10, 20 and 40 neurons (%)",
            100 * gain / error[:, 0],
            "Most with the fewest neurons",
        ),
        Finding(
            "share_of_first_three",
            "Share of that gain from the first three (%)",
            100 * (error[:, 0] - error[:, 3]) / gain,
            "Most of it",
        ),
    ]
    columns = ["Neurons", "Compensation nets", "Mean error", "Deviation", "Mean error, unseen"]
    table = FindingTable(
        "errors",
        "Joint errors in degrees, as in the paper's Table 3, whose values are lost from our copy.",
        [*columns, "Last net's output scale", "Mean error, best and worst seed"],
        [
            [w, k, *means[i, k], [each[i, k, :, 0].min(), each[i, k, :, 0].max()]]
            for i, w in enumerate(WIDTHS)
            for k in depths
        ],
    )
    text = (
        "A three-joint arm, elbow up, over a quarter of its workspace. The paper's link lengths "
        "are lost from our copy, so we use two of 0.5 m. Each net has one sigmoid layer and "
        f"sigmoid outputs, and trains for {runs.epochs} epochs by online back-propagation with "
        "rate 0.9 and momentum 0.8. The paper does not say when it stops; we keep the weights "
        "with the least training error. Each compensation net learns what is left, at a smaller "
        f"output scale. Figures are means over {each.shape[2]} seeds. Unseen points are the "
        "centres of the training grid's cells."
    )
    picture = figures.learning(each[..., 0], each[..., 1])
    caption = "Joint error against the number of compensation nets. Bands span the seeds."
    return Chapter(
        "Jack et al.: neurons and compensation", text, findings, [table], [(picture, caption)]
    )


def _by_region(nets: list[CompensatedIK]) -> list[float]:
    """The mean miss inside, near the axis, near full stretch, and the mean leap at the seams."""
    points = arm.unseen_points()
    misses = np.mean([arm.misses(net, points) for net in nets], axis=0)
    seams = np.mean([arm.seam_jumps(net) for net in nets])
    return [*(misses[mask].mean() for mask in arm.regions(points).values()), seams]


def _workspace(runs: Runs) -> Chapter:
    widest = runs.stacks[WIDTHS[-1]]
    inside, axis, stretch, seam = _by_region(widest)
    singular = "Close to 10"
    findings = [
        Finding(
            "miss_inside",
            "Miss well inside the quarter",
            inside,
            "Under 1",
            "It depends on the length of training, which the paper gives only as thousands of "
            "iterations. See the next row.",
        ),
        Finding(
            "miss_inside_longer",
            f"After {arm.LONGER * runs.epochs} epochs (three compensation nets, one seed)",
            _by_region([runs.longer])[0],
            "Under 1",
        ),
        Finding(
            "miss_near_axis",
            "Miss within 0.2 m of the waist's axis",
            axis,
            singular,
            "The paper does not say how near it went. Ours is a mean; the next row is the worst.",
        ),
        Finding(
            "worst_miss",
            "Worst miss anywhere",
            np.mean([arm.misses(net, arm.unseen_points()).max() for net in widest]),
            singular,
            "The waist's angle is undefined on the axis and the shoulder's at the origin, so the "
            "worst miss depends on how near to them the test points lie.",
        ),
        Finding(
            "miss_near_stretch",
            "Miss within 0.05 m of full stretch",
            stretch,
            singular,
            "The elbow's angle is hard to learn there, but an error in it barely alters the reach.",
        ),
        Finding("seam_jump", "Mean leap of the tool at a seam", seam, "A discontinuity"),
        Finding(
            "worst_seam_jump",
            "Largest leap at a seam",
            np.mean([arm.seam_jumps(net).max() for net in widest]),
            "A discontinuity",
        ),
    ]
    table = FindingTable(
        "regions",
        "Mean misses and leaps for each width, in percent of the radius.",
        ["Neurons", "Compensation nets", "Inside", "Near the axis", "Near full stretch", "Seams"],
        [
            [w, k, *_by_region([net.truncated(k) for net in runs.stacks[w]])]
            for w in WIDTHS
            for k in (0, COMPENSATIONS)
        ],
    )
    text = (
        "The tool's miss on unseen points, in percent of the workspace's radius, with 40 neurons "
        "and five compensation nets. Well inside is over 0.2 m from both sides of the quarter and "
        "within 0.85 m of the shoulder. Mirroring the quarter makes seams at x = 0 and y = 0."
    )
    pictures = [
        (
            figures.maps({w: nets[0] for w, nets in runs.stacks.items()}),
            "The paper's Figure 6: where the tool goes for even targets at z = 0, seen from above.",
        ),
        (
            figures.edges(widest[0]),
            "As the paper's Figure 7: the miss toward the singularities, and the mirrored quarter.",
        ),
    ]
    return Chapter("Jack et al.: maps, singularities and seams", text, findings, [table], pictures)


def _biases(runs: Runs) -> Chapter:
    both = [net.truncated(0) for net in runs.stacks[WIDTHS[1]]]
    cases = {
        "with_biases": ("With all biases", both, "Not given", ""),
        "no_hidden_bias": ("No hidden biases", runs.no_hidden_bias, "Slow, and worse", ""),
        "no_output_bias": (
            "No output biases",
            runs.no_output_bias,
            "No noticeable difference",
            "A hidden neuron that saturates can stand in for the bias. Set any difference against "
            "the spread between seeds in the first table.",
        ),
    }
    findings = [
        Finding(key, what, np.mean([_mean_error(net) for net in nets]), paper, reason)
        for key, (what, nets, paper, reason) in cases.items()
    ]
    text = (
        "Mean joint error in degrees of a main net of 20 neurons, with the same seeds and epochs."
    )
    return Chapter("Jack et al.: dropping the biases", text, findings)


def _damage(runs: Runs, seed: int) -> Chapter:
    rng, width = np.random.default_rng(seed), WIDTHS[-1]

    def after_losing(count: int, where: int) -> float:
        damaged = (
            net.damaged(rng.choice(width, count, replace=False), where)
            for net in runs.stacks[width]
            for _ in range(_DRAWS if count else 1)
        )
        return float(np.mean([_mean_error(net) for net in damaged]))

    rows = [[n, *(after_losing(n, where) for where in (0, 1, COMPENSATIONS))] for n in _LOSSES]
    finding = Finding(
        "growth_from_one_lost_neuron",
        "Factor by which the mean error grows when the main net loses one neuron",
        rows[1][1] / rows[0][1],
        "It does not fail, and may keep its accuracy",
        "The paper asserts this without a test. Nothing in its training makes a neuron "
        "redundant. A compensation net's loss costs less, because its output scale is small.",
    )
    columns = [
        "Neurons lost",
        "From the main net",
        "From the first compensation net",
        "From the fifth",
    ]
    table = FindingTable("lost_neurons", "Mean joint error in degrees.", columns, rows)
    text = (
        f"Hidden neurons are silenced at random, {_DRAWS} times for each seed and with no "
        "retraining, in the net of 40 neurons with five compensation nets."
    )
    return Chapter("Jack et al.: losing neurons", text, [finding], [table])


def _rate(solve: Callable[[np.ndarray], object], points: np.ndarray) -> float:
    seconds = []
    for _ in range(5):
        began = perf_counter()
        solve(points)
        seconds.append(perf_counter() - began)
    return len(points) / min(seconds)


def _today(net: CompensatedIK, solver: InverseKinematics) -> Chapter:
    points = arm.unseen_points()
    exact, estimate, every = arm.elbow_up(points), net.estimate(points), solver.solve_all(points)
    answers = solver.solve(points)
    misses = np.linalg.norm(
        net.robot.forward_kinematics(answers.closest)[:, :3, 3] - points, axis=1
    )
    apart = np.abs((every.q - exact[:, None] + np.pi) % (2 * np.pi) - np.pi).mean(axis=-1)
    nearest = np.where(np.isnan(apart), np.pi, apart).min(axis=1)
    batch = np.tile(points, (10, 1))
    rates = _rate(net.estimate, batch), _rate(solver.solve, batch)
    tolerance = solver.position_tolerance
    rows = [
        ["Mean miss (m)", estimate.position_error.mean(), misses.mean()],
        ["Worst miss (m)", estimate.position_error.max(), misses.max()],
        [
            "Points within 1 µm",
            int((estimate.position_error <= tolerance).sum()),
            int((misses <= tolerance).sum()),
        ],
        [
            "Mean joint error, elbow up (°)",
            np.abs(arm.joint_errors(net, points)).mean(),
            np.degrees(nearest.mean()),
        ],
        ["Branches for each point", 1, every.count.mean()],
        ["Answers a second, in a batch", *rates],
    ]
    findings = [
        Finding(
            "answers_a_second",
            "Answers a second from the largest network",
            rates[0],
            "150, or 5900 on an accelerator",
            "The paper ran on a Sparcstation 1. Ours is a batch on this computer.",
        ),
        Finding(
            "solved_today",
            f"Points of the {len(points)} that today's solver solves",
            int(answers.solved.sum()),
            "Proposed as future work",
        ),
    ]
    table = FindingTable(
        "today",
        "Both on the same unseen points.",
        ["", "40 neurons and five compensation nets", "linkfit.learn_ik"],
        rows,
    )
    text = (
        "The paper ends by proposing that a net give the first guess to an iterative method, and "
        "that forward kinematics check the answer. linkfit's solver does both, for every branch."
    )
    return Chapter("Jack et al.: beside today's solver", text, findings, [table])
