"""`linkfit throw` with no robot: the basketball throw of Tracy's thesis."""

from pathlib import Path

from linkfit.cli.options import check_outputs
from linkfit.cli.outcome import Outcome, aligned


def throw_ball(
    free: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    report: Path | None = None,
    gains: bool = False,
) -> Outcome:
    """Find the basket of least effort. `free` is `all` by default; `gains` frees the gains too."""
    check_outputs([report], [])

    from linkfit.motion.shooter import optimise
    from linkfit.report.shooter import setting_rows, shooter_page, throw_facts

    best = optimise(free=free or "all", gains=gains, seed=seed or 0, threads=threads)
    text = [*aligned(setting_rows(best.shooter)), "", *aligned(throw_facts(best))]
    if not best.met:
        text.append("No basket was found, and this is the nearest throw. Try another --seed.")
    if report is not None:
        shooter_page(best).write(report)
        text.append(f"Wrote {report}")
    return Outcome(text, best.summary(), best.met)
