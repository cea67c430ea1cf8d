"""Both papers, recomputed into one report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from linkfit.api.learning import learn_ik
from linkfit.errors import LinkfitError
from linkfit.papers.findings import Chapter
from linkfit.papers.jack import jack_parts
from linkfit.papers.jack_arm import train_all
from linkfit.papers.tracy_claim import claim
from linkfit.papers.tracy_networks import network_parts
from linkfit.papers.tracy_shooter import shooter_parts
from linkfit.report.page import Page


@dataclass(frozen=True)
class Sizes:
    """How much work to do. The defaults are those of `linkfit reproduce`.

    Each of Jack et al.'s nets trains for `epochs`, from `repeats` seeds. Tracy's descent takes at
    most `descent_trials`. Without `learn`, today's solver starts from fixed guesses.
    Without `search`, the global search for the best throws is left out. The specialised and the
    dense network learn from logs of each of the `durations` (s). Without `tune`, the dense one
    keeps its first settings.
    """

    epochs: int = 5000
    repeats: int = 2
    descent_trials: int = 15_000
    learn: bool = True
    search: bool = True
    durations: tuple[float, ...] = (6, 20, 60)
    tune: bool = True

    def __post_init__(self) -> None:
        if min(self.epochs, self.repeats, self.descent_trials) < 1:
            raise LinkfitError("epochs, repeats and descent_trials must each be at least 1.")


@dataclass(frozen=True, eq=False)
class Reproduction:
    """The experiments of each paper."""

    seed: int
    tracy: Sequence[Chapter]
    jack: Sequence[Chapter]

    def summary(self) -> dict[str, Any]:
        """For each paper, every finding and table by its key."""
        papers = {"tracy": self.tracy, "jack": self.jack}
        return {"seed": self.seed} | {
            name: {key: item for part in parts for key, item in part.summary().items()}
            for name, parts in papers.items()
        }

    def page(self) -> Page:
        page = Page("Two papers, recomputed")
        page.paragraph(
            "W. C. Tracy, Neural Networks for the Dynamics of Multi-Link Systems (thesis, directed "
            "by L. Silverberg); and H. Jack, D. M. A. Lee, R. O. Buchal and W. H. ElMaraghy, "
            "Evaluations of Neural Networks for Robot Inverse Kinematics (1991)."
        )
        page.paragraph(
            f"Every figure of ours was computed in this run, with seed {self.seed}. We follow the "
            "papers' methods with correct physics, and do not copy their programs' faults."
        )
        for part in (*self.tracy, *self.jack):
            part.add_to(page)
        return page


def reproduce(
    seed: int = 0,
    threads: int | None = None,
    sizes: Sizes | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Reproduction:
    """Run every experiment. `progress` is told of each stage as it starts."""
    sizes = sizes or Sizes()
    progress("Tracy: the vibration networks")
    tracy = network_parts(seed)
    progress("Tracy: a specialised network against a dense one")
    tracy.append(claim(seed, sizes.durations, sizes.repeats, sizes.tune))
    progress("Tracy: the shooter")
    tracy += shooter_parts(seed, threads, sizes.descent_trials, sizes.search)
    progress("Jack et al.: training the networks")
    runs = train_all(sizes.epochs, sizes.repeats, seed, threads)
    progress("Jack et al.: today's solver, and the measurements")
    solver = learn_ik(runs.robot, seed=seed, learn=sizes.learn, collisions=False, threads=threads)
    return Reproduction(seed, tracy, jack_parts(runs, solver, seed))
