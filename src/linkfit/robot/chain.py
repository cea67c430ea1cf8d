"""A mechanism and the user's setup, reduced to the moving bodies that linkfit computes with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, isfinite, pi

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.robot import frames
from linkfit.robot.description import Body, Chain, Joint, Mechanism, Mimic, Setup
from linkfit.robot.tree import MOVING, Step, drivers, path_to, steps_from

STANDARD_GRAVITY = 9.81
MAX_BODIES = 100
# A range that ends this far out is far likelier to be in degrees, or mm, than in SI units.
_SUSPECT_ANGLE, _SUSPECT_TRAVEL = 8 * pi + 0.1, 100.0

LinkFrames = dict[str, tuple[int, np.ndarray]]


@dataclass(frozen=True, eq=False)
class _Layout:
    """Bodies without their inertias. `rules` gives every joint's value from its driver's."""

    variables: tuple[str, ...]
    rules: Mapping[str, Mimic]
    bodies: list[Body]
    depth: int
    links: LinkFrames
    R_base_root: np.ndarray


def make_chain(mechanism: Mechanism, setup: Setup) -> Chain:
    """The chain from `setup.base`, which is taken to stand still, to `setup.tip`.

    Joints that the chain does not drive are held at their `lock` value or at 0, and the links
    beyond them add to the inertia of the body that carries them.
    """
    layout = _lay_out(mechanism, setup)
    inertias = _lumped_inertias(mechanism, layout)
    joints = [mechanism.joints[name] for name in layout.variables]
    lower, upper, velocity = np.array(
        [_driver_limits(mechanism, setup, layout, index) for index in range(len(joints))]
    ).T.copy()
    down = layout.R_base_root @ [0.0, 0.0, -STANDARD_GRAVITY]
    return Chain(
        bodies=tuple(replace(b, inertia=i) for b, i in zip(layout.bodies, inertias, strict=True)),
        depth=layout.depth,
        T_last_tool=frames.snap(layout.links[setup.tip][1] @ setup.T_tip_tool),
        gravity=frames.snap(down if setup.gravity is None else setup.gravity),
        joint_names=layout.variables,
        prismatic=np.array([joint.kind == "prismatic" for joint in joints]),
        lower=lower,
        upper=upper,
        velocity_limit=velocity,
        effort_limit=np.array([joint.effort_limit for joint in joints]),
    )


def link_frames(mechanism: Mechanism, setup: Setup) -> LinkFrames:
    """For each link, the index of the body that carries it (-1: the base) and `T_body_link`."""
    return _lay_out(mechanism, setup).links


def _lay_out(mechanism: Mechanism, setup: Setup) -> _Layout:
    steps = steps_from(mechanism, setup.base)
    if setup.tip not in mechanism.links:
        raise unknown_name("tip link", setup.tip, mechanism.links)
    rules = drivers(mechanism)
    _check_limits(mechanism, setup)
    _check_locks(mechanism, setup, rules)
    path = path_to(steps, setup.tip)
    variables = _variables(mechanism, setup, path, rules)

    def moves(step: Step) -> bool:
        rule = rules[step.joint.name]
        return rule.joint in variables and rule.multiplier != 0

    if sum(map(moves, steps.values())) > MAX_BODIES:
        raise _too_many_joints(setup)
    bodies: list[Body] = []
    links: LinkFrames = {setup.base: (-1, np.eye(4))}
    rest = {setup.base: np.eye(4)}
    # The path goes first, so that its bodies come first.
    for step in dict.fromkeys([*path, *steps.values()]):
        rule = rules[step.joint.name]
        before, axis, after = _crossing(step)
        prismatic = step.joint.kind == "prismatic"
        value = rule.multiplier * setup.lock.get(rule.joint, 0.0) + rule.offset
        T_start_end = before @ frames.joint_motion(axis, prismatic, value) @ after
        rest[step.end] = rest[step.start] @ T_start_end
        carrier, T_carrier_start = links[step.start]
        if not moves(step):
            links[step.end] = (carrier, frames.snap(T_carrier_start @ T_start_end))
            continue
        links[step.end] = (len(bodies), frames.snap(after))
        origin = frames.snap(T_carrier_start @ before)
        coupling = (variables.index(rule.joint), rule.multiplier, rule.offset)
        bodies.append(
            Body(step.joint.name, carrier, origin, axis, prismatic, *coupling, np.zeros(10))
        )
    depth = sum(map(moves, path))
    return _Layout(variables, rules, bodies, depth, links, rest[mechanism.root][:3, :3])


def _crossing(step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pose before the joint's motion, the axis of that motion, and the pose after it."""
    joint = step.joint
    if step.climbs:
        return np.eye(4), frames.snap(-joint.axis), frames.invert(joint.T_parent_child)
    return joint.T_parent_child, joint.axis, np.eye(4)


def _variables(
    mechanism: Mechanism, setup: Setup, path: list[Step], rules: Mapping[str, Mimic]
) -> tuple[str, ...]:
    """The independent joints. A driver off the path stands where its first follower does."""
    on_path = {step.joint.name for step in path}
    names: dict[str, None] = {}
    for step in path:
        joint, rule = step.joint, rules[step.joint.name]
        if joint.kind in ("floating", "planar"):
            raise LinkfitError(
                f"Joint {joint.name!r}, between {setup.base!r} and {setup.tip!r}, is {joint.kind}. "
                "A chain holds only revolute, continuous, prismatic and fixed joints. Start beyond "
                f"it with --base {step.end}, or change its type."
            )
        free = mechanism.joints[rule.joint].kind in MOVING and rule.joint not in setup.lock
        if (
            free
            and rule.multiplier != 0
            and (rule.joint == joint.name or rule.joint not in on_path)
        ):
            names[rule.joint] = None
    if len(names) > MAX_BODIES:
        raise _too_many_joints(setup)
    if not names:
        raise LinkfitError(
            f"No joint is free to move between {setup.base!r} and {setup.tip!r}. "
            + ("Lock fewer joints, or choose" if setup.lock else "Choose")
            + " another --base or --tip."
        )
    return tuple(names)


def _too_many_joints(setup: Setup) -> LinkfitError:
    return LinkfitError(
        f"More than {MAX_BODIES} joints move with the chain from {setup.base!r} to {setup.tip!r}. "
        "Choose a shorter chain with --base and --tip, or --lock some joints."
    )


def _lumped_inertias(mechanism: Mechanism, layout: _Layout) -> np.ndarray:
    total = np.zeros((len(layout.bodies), 10))
    for name, (body, T_body_link) in layout.links.items():
        inertia = mechanism.links[name].inertia
        if inertia is not None and body >= 0:
            parameters = frames.parameters_from_inertia(inertia)
            total[body] += frames.transform_parameters(T_body_link, parameters)
    # Noise is relative here: a miniature arm's true moments can be below any fixed threshold.
    largest = np.abs(total[:, 4:]).max(axis=1, keepdims=True)
    total[:, 4:][np.abs(total[:, 4:]) < frames.NOISE * largest] = 0.0
    total[:, 1:4][np.abs(total[:, 1:4]) < frames.NOISE * total[:, :1]] = 0.0
    return total


def _range(joint: Joint, setup: Setup) -> tuple[float, float]:
    if joint.name in setup.limit:
        return setup.limit[joint.name]
    if joint.mimic and joint.lower == joint.upper == 0:
        return -inf, inf  # Nothing commands a passive joint, so files leave its range at zero.
    return joint.lower, joint.upper


def _driver_range(joint: Joint, setup: Setup, rule: Mimic) -> tuple[float, float]:
    """The values of the driver that keep `joint` within its own range."""
    first, second = ((end - rule.offset) / rule.multiplier for end in _range(joint, setup))
    return min(first, second) + 0.0, max(first, second) + 0.0


def _driver_limits(
    mechanism: Mechanism, setup: Setup, layout: _Layout, variable: int
) -> tuple[float, float, float]:
    """The lower, upper and velocity limits that suit an independent joint and all its followers."""
    driver = mechanism.joints[layout.variables[variable]]
    (lower, upper), velocity = _range(driver, setup), driver.velocity_limit
    for body in layout.bodies:
        follower, rule = mechanism.joints[body.joint], layout.rules[body.joint]
        if body.variable != variable or follower is driver:
            continue
        low, high = _driver_range(follower, setup, rule)
        if low > upper or high < lower or (lower < upper and (low == upper or high == lower)):
            raise LinkfitError(
                f"Joint {follower.name!r} mimics {driver.name!r}, but its limits need "
                f"{driver.name!r} within [{low:g}, {high:g}], which leaves it no room in "
                f"[{lower:g}, {upper:g}]. Correct the file, or give {follower.name!r} a --limit."
            )
        lower, upper = max(lower, low), min(upper, high)
        velocity = min(velocity, follower.velocity_limit / abs(rule.multiplier))
    return lower, upper, velocity


def _moving_joint(mechanism: Mechanism, name: str, action: str) -> Joint:
    joint = mechanism.joints.get(name)
    if joint is None:
        moving = [other.name for other in mechanism.joints.values() if other.kind in MOVING]
        raise unknown_name("joint", name, moving, f"Cannot {action} {name!r}")
    if joint.kind not in MOVING:
        raise LinkfitError(f"Cannot {action} {name!r}: it is {joint.kind}. Name a one-axis joint.")
    return joint


def _unit(joint: Joint) -> str:
    return "metres" if joint.kind == "prismatic" else "radians"


def _check_limits(mechanism: Mechanism, setup: Setup) -> None:
    for name, (lower, upper) in setup.limit.items():
        joint = _moving_joint(mechanism, name, "limit")
        if not lower < upper:
            raise LinkfitError(
                f"Cannot limit {name!r} to [{lower:g}, {upper:g}]: the lower limit must be a "
                "number below the upper one. To hold a joint still, --lock it."
            )
        # A limit is there for safety, and one typed in degrees or mm would remove it.
        own = max(abs(joint.lower), abs(joint.upper))
        credible = 10 * own if joint.kind == "prismatic" else max(own, 4 * pi + 0.1)
        if 0 < credible < _furthest(lower, upper):
            raise LinkfitError(
                f"Cannot limit {name!r} to [{lower:g}, {upper:g}]: that is far outside its own "
                f"[{joint.lower:g}, {joint.upper:g}]. Give the limits in {_unit(joint)}."
            )


def _check_locks(mechanism: Mechanism, setup: Setup, rules: Mapping[str, Mimic]) -> None:
    for name, value in setup.lock.items():
        joint = _moving_joint(mechanism, name, "lock")
        if joint.mimic:
            raise LinkfitError(
                f"Cannot lock {name!r}: it mimics {rules[name].joint!r}. Lock that joint instead."
            )
        lower, upper = _range(joint, setup)
        if not (isfinite(value) and lower <= value <= upper):
            raise LinkfitError(
                f"Cannot lock {name!r} at {value:g}. Give a finite value in {_unit(joint)}, "
                f"within its limits [{lower:g}, {upper:g}]."
            )


def _furthest(lower: float, upper: float) -> float:
    return max((abs(end) for end in (lower, upper) if isfinite(end)), default=0.0)


def chain_notes(chain: Chain) -> list[str]:
    """What the user should know of a chain's limits and couplings, a sentence for each thing."""
    names = np.array(chain.joint_names)
    no_speed, no_effort = np.isinf(chain.velocity_limit), np.isinf(chain.effort_limit)
    unbounded = np.isinf(chain.lower) & np.isinf(chain.upper)
    furthest = np.array(list(map(_furthest, chain.lower, chain.upper)))
    suspect = furthest >= np.where(chain.prismatic, _SUSPECT_TRAVEL, _SUSPECT_ANGLE)
    timing = "; timing a motion needs velocity limits"
    findings = (
        (unbounded, "no limits on position, so an answer may take any value"),
        (chain.lower == chain.upper, "equal limits, so no room to move; --limit gives some"),
        (suspect, "limits so wide that they may be in degrees or mm; they are read as rad and m"),
        (no_speed & no_effort, f"no effort or velocity limit{timing}"),
        (no_speed & ~no_effort, f"no velocity limit{timing}"),
        (no_effort & ~no_speed, "no effort limit"),
    )
    notes = [
        f"{', '.join(names[which])} {'has' if which.sum() == 1 else 'have'} {finding}."
        for which, finding in findings
        if which.any()
    ]
    for body in chain.bodies:
        driver = chain.joint_names[body.variable]
        if body.joint != driver:
            notes.append(f"{body.joint} mimics {driver}, and the limits of both apply.")
    return notes
