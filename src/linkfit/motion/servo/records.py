"""The servo's networks pass whole records as single ports, so that their drivers only call them."""

from dataclasses import dataclass
from types import SimpleNamespace

import casadi as ca

from linkfit.network.algebra import choose

#: The most steps over which the output is averaged, to keep a limit on jerk.
MOST_AVERAGED = 8
#: An arm that has stopped at its margin could prove no way out of it. So on its way to a place that
#: has the whole margin, it need keep only this share. For that, even a wall has some metres of it.
KEPT, LEAST_MARGIN = 0.5, 1e-3
#: What a step is asked for: a sum of these.
NOTHING, TARGET, TWIST = range(3)


@dataclass(frozen=True)
class Record:
    """Named runs of numbers in one row."""

    sizes: dict[str, int]

    @property
    def shape(self) -> tuple[int]:
        return (sum(self.sizes.values()),)

    def place(self, name: str) -> slice:
        before = list(self.sizes.values())[: list(self.sizes).index(name)]
        return slice(sum(before), sum(before) + self.sizes[name])

    def read(self, row: ca.SX) -> SimpleNamespace:
        return SimpleNamespace(**{name: row[self.place(name)] for name in self.sizes})

    def row(self, **values: ca.SX | float) -> ca.SX:
        """One number stands for a whole run."""
        return ca.vertcat(*(ca.SX.zeros(size) + values[name] for name, size in self.sizes.items()))


def settings(joints: int) -> Record:
    """`averaged` counts the steps whose mean is the output."""
    runs = ("lower", "upper", "velocity", "acceleration", "posture")
    return Record({"period": 1, "averaged": 1, "tool_speed": 1} | dict.fromkeys(runs, joints))


def state(joints: int) -> Record:
    """`q` is the last of the positions that are averaged, and `earlier` has those before it.

    `wary` falls from 1 after a contact was in the way, and `probe` chooses how far it then looks.
    """
    sizes = {"status": 1, "output": joints, "q": joints, "v": joints, "wary": 1, "probe": 1}
    return Record(sizes | {"earlier": (MOST_AVERAGED - 1) * joints})


#: What is known of the target's motion. It is the `goal` of a `task`, has stood still for `age`
#: steps, and before that for `interval`. It was the `sample` so many steps `since`. Its velocities,
#: and the shift that would `calm` its tremor, are in the base's axes.
STREAM = Record(
    dict.fromkeys(("task", "age", "interval", "since"), 1)
    | dict.fromkeys(("goal", "sample"), 12)
    | dict.fromkeys(("latest", "agreed", "smooth", "calm"), 6)
)


def proposal(joints: int) -> Record:
    """A velocity `v` for the next step, which is `allowed` by all but contacts.

    Three straight ways in the joints follow, each as a start and a change: that to the stop, a
    longer probe, and the probe's end. The step is free if it is `trusting` and the first keeps the
    margin; or if the probe keeps the share `KEPT` of it, and its end all.
    """
    ways = dict.fromkeys(("to_stop", "probe", "probe_end"), 2 * joints)
    return Record({"allowed": 1, "trusting": 1} | ways | {"status": 1, "v": joints})


def first_true(default: float, *cases: tuple[ca.SX, float]) -> ca.SX:
    """The value of the first case whose condition holds."""
    result = ca.SX(default)
    for condition, value in reversed(cases):
        result = choose(condition, value, result)
    return result
