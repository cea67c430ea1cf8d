"""Walking a mechanism from any of its links, as if that link were the root."""

from dataclasses import dataclass
from graphlib import TopologicalSorter

from linkfit.errors import unknown_name
from linkfit.robot.description import Joint, Mechanism, Mimic

MOVING = ("revolute", "continuous", "prismatic")


@dataclass(frozen=True, eq=False)
class Step:
    """A joint crossed from the link `start` to the link `end`."""

    joint: Joint
    start: str
    end: str

    @property
    def climbs(self) -> bool:
        """Whether the step runs against the file's direction, from child to parent."""
        return self.end == self.joint.parent


def steps_leaving(mechanism: Mechanism) -> dict[str, list[Step]]:
    """For each link, the steps to its parent and its children."""
    leaving: dict[str, list[Step]] = {name: [] for name in mechanism.links}
    for joint in mechanism.joints.values():
        leaving[joint.parent].append(Step(joint, joint.parent, joint.child))
        leaving[joint.child].append(Step(joint, joint.child, joint.parent))
    return leaving


def steps_from(mechanism: Mechanism, base: str) -> dict[str, Step]:
    """The step that reaches each link other than `base`. A step comes after those before it."""
    if base not in mechanism.links:
        raise unknown_name("base link", base, mechanism.links, option="base")
    leaving = steps_leaving(mechanism)
    steps: dict[str, Step] = {}
    reached = [base]
    for link in reached:
        for step in leaving[link]:
            if step.end != base and step.end not in steps:
                steps[step.end] = step
                reached.append(step.end)
    return steps


def path_to(steps: dict[str, Step], link: str) -> list[Step]:
    """The steps from the base to `link`."""
    path = []
    while link in steps:
        path.append(steps[link])
        link = steps[link].start
    return path[::-1]


def drivers(mechanism: Mechanism) -> dict[str, Mimic]:
    """Each joint's value in terms of a joint that mimics none, which may be the joint itself."""
    mimics = {name: joint.mimic for name, joint in mechanism.joints.items() if joint.mimic}
    rules = {name: Mimic(name) for name in mechanism.joints if name not in mimics}
    leaders = {name: [mimic.joint] for name, mimic in mimics.items()}
    for name in TopologicalSorter(leaders).static_order():
        if mimic := mimics.get(name):
            known = rules[mimic.joint]
            offset = mimic.multiplier * known.offset + mimic.offset
            rules[name] = Mimic(known.joint, mimic.multiplier * known.multiplier, offset)
    return rules
