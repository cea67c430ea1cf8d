"""Seeded ring-downs with a hand, a shaker, a bounce or an overload: is the damping still right?"""

import warnings
from collections import Counter

import numpy as np
from common import Table, options, use_one_thread
from fixtures.joints import joint
from fixtures.spoilt_decays import FLAWS, is_right, spoilt

from linkfit import LinkfitError, LinkfitWarning, fit_modes

JOINTS = {"joint": None, "joint, touch": "comes", "joint, let go": "goes"}


def outcome(flaw: str, seed: int, trial: int) -> str:
    truth = spoilt(flaw, np.random.default_rng([seed, trial]))
    try:
        fit = fit_modes(truth.record, "accelerance")
    except LinkfitError:
        return "refused"
    if fit.failure:
        return "refused"
    return "right" if is_right(fit.model, truth) else "wrong"


def joint_outcome(flaw: str, seed: int, trial: int) -> str:
    """No term is a slider's, so one is right if it is within 10% or three of its errors."""
    record, damping, _ = joint(np.random.default_rng([seed, trial]), JOINTS[flaw])
    fit = fit_modes(record)
    if fit.failure:
        return "refused"
    found = fit.parameters["damping 1"]
    is_near = abs(found.value - damping) < max(0.1 * damping, 3 * found.error)
    is_whole = len(fit.records[0].time) > 0.95 * len(record.time) if fit.records else True
    return ("right" if is_near and fit.model.count == 1 else "wrong") + (
        "" if is_whole else " and cut"
    )


def main() -> None:
    parser = options(__doc__, 100, [*FLAWS, *JOINTS])
    parser.add_argument("--seed", type=int, default=0)
    args, table = parser.parse_args(), Table()
    warnings.simplefilter("ignore", LinkfitWarning)
    for flaw in args.arms:
        judge = joint_outcome if flaw in JOINTS else outcome
        outcomes = [judge(flaw, args.seed, trial) for trial in range(args.size)]
        table.note(flaw, ", ".join(f"{n} {word}" for word, n in Counter(outcomes).most_common()))
        if wrong := [trial for trial, word in enumerate(outcomes) if "wrong" in word]:
            table.note("  wrong in trials", " ".join(map(str, wrong)))
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
