"""A specialised network against a tuned dense one and classical least squares, on the same logs."""

import warnings

import arm_logs
from common import Table, options, use_one_thread

import linkfit
from linkfit.papers import contest
from linkfit.papers.contest import DENSE, SPECIALISED, Contest
from linkfit.papers.tracy_claim import LIKE, simulated

SEEDS = 3


def real(rig, cutoff):
    (log,) = rig.training
    tests = {"test": rig.tests[0]}
    arm = Contest(rig.load(), log, tests, cutoff, range(SEEDS), contest.CHOICES)
    return arm, [log.time[-1] - log.time[0]]


CASES = {
    "ur5e": lambda: (simulated(0, 60, SEEDS, contest.WIDER_CHOICES), [6, 20, 60]),
    "ur5e_long": lambda: (simulated(0, 600, SEEDS, contest.WIDER_CHOICES), [600]),
    "kuka": lambda: real(arm_logs.kuka(3, 1), 5),
    "panda": lambda: real(arm_logs.panda(), 5),
}


def main():
    use_one_thread()
    given, table = options(__doc__, 0, CASES).parse_args(), Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    for name in given.arms:
        arm, durations = CASES[name]()
        every = arm.scores(durations)
        scores = contest.medians(every)
        for seconds in durations:
            own = {one.learner: one for one in scores if one.seconds == seconds}
            table.heading(
                f"{name}, {seconds:.0f} s. Weights, training, N·m: {', '.join(arm.tests)}"
            )
            for learner, one in own.items():
                errors = ", ".join(f"{error:.3f}" for error in one.errors.values())
                table.note(learner, f"{one.weights}, {one.training:.1f} s, {errors}")
            rival = own[DENSE]
            table.note(f"tuned in {rival.tuning:.0f} s", contest.in_words(rival.settings))
            for test in arm.tests:
                seeds = [
                    s.errors[test] for s in every if (s.learner, s.seconds) == (DENSE, seconds)
                ]
                table.note(f"its seeds, {test}", f"{min(seeds):.3f} to {max(seeds):.3f}")
                ratio = rival.errors[test] / own[SPECIALISED].errors[test]
                table.at_least(f"dense over specialised, {test}", ratio, 1, "x", 1)
        if len(durations) > 1:
            needed = contest.seconds_needed(scores, SPECIALISED, LIKE, rival.errors[LIKE])
            table.note("shortest log that matches the dense net's best", f"{needed:g} s")
    table.finish()


if __name__ == "__main__":
    main()
