"""Every public function and command, on small inputs and large, beside its fastest peer.

It ends with those that are slower than their peer, the worst first, and any that it does not time.
"""

import inspect
import io
import os
import warnings
from contextlib import redirect_stderr
from tempfile import TemporaryDirectory

from cases import commands, jobs, rows
from cases.case import Case
from common import Table, best_times, options, seconds, use_one_thread

import linkfit
from linkfit.cli.app import COMMANDS

PARTS = {"rows": rows.cases, "jobs": jobs.cases, "commands": commands.cases}
_PATIENCE, _MOST_REPEATS = 3.0, 7  # Seconds for one case's repeats.
#: Methods that only hand out what other calls time.
_NO_JOBS = {"checker", "compiled", "network", "mean_gravity_load", "engine", "for_brief_job"}


def public_names() -> set[str]:
    holders = linkfit.Robot, linkfit.InverseKinematics, linkfit.Servo
    members = [(name, getattr(linkfit, name)) for name in linkfit.__all__]
    members += [member for holder in holders for member in vars(holder).items()]
    functions = {name for name, one in members if inspect.isfunction(one) and name[0] != "_"}
    return functions - _NO_JOBS | {f"linkfit {name}" for name in COMMANDS}


def times_of(case: Case) -> dict[str, float]:
    """Seconds a row. The first run fills the caches, and counts only if it is very long."""
    timed = {"": case.ours, **case.peers}
    times = {name: seconds(one.call) for name, one in timed.items()}
    if (spent := sum(times.values())) < 20 * _PATIENCE:
        repeats = min(1 + int(_PATIENCE / spent), _MOST_REPEATS)
        times = best_times({name: one.call for name, one in timed.items()}, repeats)
    return {name: times[name] / one.rows for name, one in timed.items()}


def in_words(time: float) -> str:
    unit, size = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if time >= s
    )
    return f"{time / (size or 1e-9):.3g} {unit}"


def main() -> None:
    args, table = options(__doc__, 1_000_000, PARTS).parse_args(), Table()
    warnings.simplefilter("ignore", linkfit.LinkfitWarning)
    slower, timed = [], set()
    with TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        os.chdir(folder)
        jobs.write_inputs(args.size)
        for title, cases in (part for name in args.arms for part in PARTS[name](args.size)):
            table.heading(title)
            for case in cases:
                times = times_of(case)
                own = times.pop("")
                what = ", ".join(filter(None, [case.name, case.size])) + f": {in_words(own)}"
                timed |= {case.name, " ".join(case.name.split()[:2])}
                if not times:
                    table.note(what, "no peer")
                    continue
                peer = min(times, key=times.__getitem__)
                table.at_least(f"{what}; {peer}", times[peer] / own, round(case.least, 3), "×")
                if times[peer] < own and case.least >= 1:
                    slower.append((times[peer] / own, f"{title}: {what}; {peer}"))
    table.heading("Slower than a peer")
    for ratio, what in sorted(slower):
        table.note(what, f"{ratio:.2g}×")
    if set(args.arms) == set(PARTS):
        untimed = sorted(public_names() - timed)
        table.at_most(f"Not timed: {', '.join(untimed) or 'nothing'}", len(untimed), 0, "", 0)
    table.finish()


if __name__ == "__main__":
    use_one_thread()
    main()
