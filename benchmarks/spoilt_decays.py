"""Seeded ring-downs with a hand, a shaker, a bounce or an overload: is the damping still right?"""

import warnings
from collections import Counter

import numpy as np
from common import Table, options, use_one_thread
from fixtures.spoilt_decays import FLAWS, is_right, spoilt

from linkfit import LinkfitError, LinkfitWarning, fit_modes


def outcome(flaw: str, seed: int, trial: int) -> str:
    truth = spoilt(flaw, np.random.default_rng([seed, trial]))
    try:
        fit = fit_modes(truth.record, "accelerance")
    except LinkfitError:
        return "refused"
    if fit.failure:
        return "refused"
    return "right" if is_right(fit.model, truth) else "wrong"


def main() -> None:
    parser = options(__doc__, 100, FLAWS)
    parser.add_argument("--seed", type=int, default=0)
    args, table = parser.parse_args(), Table()
    warnings.simplefilter("ignore", LinkfitWarning)
    for flaw in args.arms:
        outcomes = [outcome(flaw, args.seed, trial) for trial in range(args.size)]
        table.note(flaw, ", ".join(f"{n} {word}" for word, n in Counter(outcomes).most_common()))
        if wrong := [trial for trial, word in enumerate(outcomes) if word == "wrong"]:
            table.note("  wrong in trials", " ".join(map(str, wrong)))
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
