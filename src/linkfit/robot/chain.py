"""A mechanism and the user's setup, reduced to the moving bodies that linkfit computes with."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, isfinite, pi
from typing import NamedTuple

import numpy as np

from linkfit.errors import LinkfitError, unknown_name
from linkfit.robot import frames
from linkfit.robot.description import Body, Chain, Joint, Mechanism, Mimic, Setup
from linkfit.robot.plausible import LARGEST_LIMIT, LONGEST_RAIL
from linkfit.robot.tree import MOVING, Step, drivers, path_to, steps_from

MAX_BODIES = 100  # The graph of the mass matrix grows with the square of this.
_SUSPECT_ANGLE = 8 * pi + 0.1  # A file's range beyond four turns is far likelier to be in degrees.
_CREDIBLE_STRETCH = 10  # A typed limit beyond so many times the file's is taken for mm.


class LinkFrame(NamedTuple):
    """The index of the body that carries a link, or -1 for the base, and the link's pose on it."""

    body: int
    T_body_link: np.ndarray


@dataclass(frozen=True, eq=False)
class _Skeleton:
    """The independent joints, and the bodies without their inertias."""

    variables: tuple[str, ...]
    bodies: list[Body]
    depth: int
    links: dict[str, LinkFrame]


def make_chain(mechanism: Mechanism, setup: Setup) -> Chain:
    """The chain from `setup.base`, which is taken to stand still, to `setup.tip`.

    Joints that the chain does not drive are held at their `lock` value or at 0, and the links
    beyond them add to the inertia of the body that carries them.
    """
    skeleton = _skeleton(mechanism, setup)
    _check_untied(mechanism, skeleton)
    own = {
        name: frames.parameters_from_inertia(link.inertia)
        for name, link in mechanism.links.items()
        if link.inertia
    }
    inertias, payloads = _lumped(own, skeleton), _lumped(setup.payload, skeleton)
    bodies = tuple(
        replace(body, inertia=inertia + payload, payload=payload)
        for body, inertia, payload in zip(skeleton.bodies, inertias, payloads, strict=True)
    )
    joints = [mechanism.joints[name] for name in skeleton.variables]
    lower, upper, velocity = np.array(
        [_driver_limits(mechanism, setup, skeleton, index) for index in range(len(joints))]
    ).T.copy()
    down = rest_rotation(mechanism, setup.lock, setup.base, mechanism.root) @ mechanism.gravity
    return Chain(
        bodies=bodies,
        depth=skeleton.depth,
        T_last_tool=frames.snap(skeleton.links[setup.tip].T_body_link @ setup.T_tip_tool),
        gravity=frames.snap(down if setup.gravity is None else setup.gravity),
        joint_names=skeleton.variables,
        prismatic=np.array([joint.kind == "prismatic" for joint in joints]),
        lower=lower,
        upper=upper,
        velocity_limit=velocity,
        effort_limit=np.array([joint.effort_limit for joint in joints]),
    )


def link_frames(mechanism: Mechanism, setup: Setup) -> dict[str, LinkFrame]:
    return _skeleton(mechanism, setup).links


def _skeleton(mechanism: Mechanism, setup: Setup) -> _Skeleton:
    steps = steps_from(mechanism, setup.base)
    if setup.tip not in mechanism.links:
        raise unknown_name("tip link", setup.tip, mechanism.links, option="tip")
    rules = drivers(mechanism)
    _check_limits(mechanism, setup)
    _check_locks(mechanism, setup, rules)
    path = path_to(steps, setup.tip)
    variables = _variables(mechanism, setup, path, rules)

    def moves(step: Step) -> bool:
        rule = rules[step.joint.name]
        return rule.joint in variables and rule.multiplier != 0

    if len([step for step in steps.values() if moves(step)]) > MAX_BODIES:
        raise LinkfitError(
            f"More than {MAX_BODIES} joints move with the chain from {setup.base!r} to "
            f"{setup.tip!r}. Choose a shorter chain with `base=` and `tip=`, or hold joints with "
            "`lock=`."
        )
    bodies: list[Body] = []
    links = {setup.base: LinkFrame(-1, np.eye(4))}
    # The path goes first, so that its bodies come first.
    for step in dict.fromkeys([*path, *steps.values()]):
        rule = rules[step.joint.name]
        before, axis, after = crossing(step)
        prismatic = step.joint.kind == "prismatic"
        carrier, T_carrier_start = links[step.start]
        if not moves(step):
            T_start_end = at_rest(step, rule, setup.lock)
            links[step.end] = LinkFrame(carrier, frames.snap(T_carrier_start @ T_start_end))
            continue
        links[step.end] = LinkFrame(len(bodies), frames.snap(after))
        body = Body(
            joint=step.joint.name,
            parent=carrier,
            T_parent_body=frames.snap(T_carrier_start @ before),
            axis=axis,
            prismatic=prismatic,
            variable=variables[rule.joint],
            multiplier=rule.multiplier,
            offset=rule.offset,
        )
        bodies.append(body)
    depth = len([step for step in path if moves(step)])
    return _Skeleton(tuple(variables), bodies, depth, links)


def rest_rotation(mechanism: Mechanism, lock: Mapping[str, float], a: str, b: str) -> np.ndarray:
    """`R_a_b` (3, 3) between two links, with each joint at its lock or at 0."""
    T_a_b, rules = np.eye(4), drivers(mechanism)
    for step in path_to(steps_from(mechanism, a), b):
        T_a_b = T_a_b @ at_rest(step, rules[step.joint.name], lock)
    return T_a_b[:3, :3]


def at_rest(step: Step, rule: Mimic, lock: Mapping[str, float]) -> np.ndarray:
    """`T_start_end`, with the joint's driver at its lock or at 0."""
    before, axis, after = crossing(step)
    value = rule.multiplier * lock.get(rule.joint, 0.0) + rule.offset
    return before @ frames.joint_motion(axis, step.joint.kind == "prismatic", value) @ after


def crossing(step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pose before the joint's motion, the axis of that motion, and the pose after it."""
    joint = step.joint
    if step.climbs:
        return np.eye(4), frames.snap(-joint.axis), frames.invert(joint.T_parent_child)
    return joint.T_parent_child, joint.axis, np.eye(4)


def _variables(
    mechanism: Mechanism, setup: Setup, path: list[Step], rules: Mapping[str, Mimic]
) -> dict[str, int]:
    """Each independent joint's index. A driver off the path stands at its first follower."""
    on_path = {step.joint.name for step in path}
    names: dict[str, int] = {}
    for step in path:
        joint, rule = step.joint, rules[step.joint.name]
        if joint.kind in ("floating", "planar"):
            raise LinkfitError(
                f"Joint {joint.name!r}, between {setup.base!r} and {setup.tip!r}, is {joint.kind}. "
                "A chain holds only revolute, continuous, prismatic and fixed joints. Start beyond "
                f"it with `base={step.end!r}`, or change its type.",
                joint=joint.name,
            )
        free = mechanism.joints[rule.joint].kind in MOVING and rule.joint not in setup.lock
        speaks_for_driver = rule.joint == joint.name or rule.joint not in on_path
        if free and rule.multiplier != 0 and speaks_for_driver:
            names.setdefault(rule.joint, len(names))
    if not names:
        choose = "Lock fewer joints, or choose" if setup.lock else "Choose"
        raise LinkfitError(
            f"No joint is free to move between {setup.base!r} and {setup.tip!r}. "
            f"{choose} another `base=` or `tip=`."
        )
    return names


def _check_untied(mechanism: Mechanism, skeleton: _Skeleton) -> None:
    tied = mechanism.mjcf.tied if mechanism.mjcf else {}
    for joint in (*skeleton.variables, *(body.joint for body in skeleton.bodies)):
        if joint in tied:
            raise LinkfitError(
                f"Joint {joint!r} is held by {tied[joint]}, and linkfit can follow only a linear "
                "equality of two joints. Choose a `tip=` before it, or remove that constraint.",
                joint=joint,
            )


def _lumped(parameters: Mapping[str, np.ndarray], skeleton: _Skeleton) -> np.ndarray:
    """The bodies' inertial parameters (bodies, 10), from those (10,) of some of the links."""
    total = np.zeros((len(skeleton.bodies), 10))
    for name, (body, T_body_link) in skeleton.links.items():
        if name in parameters and body >= 0:
            total[body] += frames.transform_parameters(T_body_link, parameters[name])
    # Noise is relative here: a miniature arm's true moments can be below any fixed threshold.
    largest = np.abs(total[:, 4:]).max(axis=1, keepdims=True)
    total[:, 4:][np.abs(total[:, 4:]) < frames.NOISE * largest] = 0.0
    total[:, 1:4][np.abs(total[:, 1:4]) < frames.NOISE * total[:, :1]] = 0.0
    return total


def joint_range(joint: Joint, setup: Setup) -> tuple[float, float]:
    """The lower and upper limit: the user's, or else the file's."""
    if joint.name in setup.limit:
        return setup.limit[joint.name]
    if joint.mimic and joint.lower == joint.upper == 0:
        return -inf, inf  # Nothing commands a passive joint, so files leave its range at zero.
    return joint.lower, joint.upper


def _driver_limits(
    mechanism: Mechanism, setup: Setup, skeleton: _Skeleton, variable: int
) -> tuple[float, float, float]:
    """The lower, upper and velocity limits that suit an independent joint and all its followers."""
    driver = mechanism.joints[skeleton.variables[variable]]
    (lower, upper), velocity = joint_range(driver, setup), driver.velocity_limit
    for body in skeleton.bodies:
        follower = mechanism.joints[body.joint]
        if body.variable != variable or follower is driver:
            continue
        # The values of the driver that keep the follower in range. Adding zero turns -0.0 into 0.0.
        ends = joint_range(follower, setup)
        low, high = sorted((end - body.offset) / body.multiplier + 0.0 for end in ends)
        if low > upper or high < lower or (lower < upper and (low == upper or high == lower)):
            raise LinkfitError(
                f"Joint {follower.name!r} mimics {driver.name!r}, but its limits need "
                f"{driver.name!r} within [{low:g}, {high:g}], which leaves it no room in "
                f"[{lower:g}, {upper:g}]. Correct the file, or give {follower.name!r} a `limit=`.",
                joint=follower.name,
            )
        lower, upper = max(lower, low), min(upper, high)
        velocity = min(velocity, follower.velocity_limit / abs(body.multiplier))
    return lower, upper, velocity


def _moving_joint(mechanism: Mechanism, name: str, action: str) -> Joint:
    joint = mechanism.joints.get(name)
    if joint is None:
        moving = [other.name for other in mechanism.joints.values() if other.kind in MOVING]
        raise unknown_name("joint", name, moving, option=action)
    if joint.kind not in MOVING:
        raise LinkfitError(
            f"{name!r} is {joint.kind}. Give `{action}=` a one-axis joint.", joint=name
        )
    return joint


def _unit(joint: Joint) -> str:
    return "metres" if joint.kind == "prismatic" else "radians"


def _check_limits(mechanism: Mechanism, setup: Setup) -> None:
    for name, (lower, upper) in setup.limit.items():
        joint = _moving_joint(mechanism, name, "limit")
        if not lower < upper:
            raise LinkfitError(
                f"`limit=` cannot set {name!r} to [{lower:g}, {upper:g}]: the lower limit must be "
                "a number below the upper one. To hold a joint still, use `lock=`.",
                joint=name,
            )
        # A limit is there for safety, and one typed in degrees or mm would remove it.
        own = max(abs(joint.lower), abs(joint.upper))
        slides = joint.kind == "prismatic"
        credible = _CREDIBLE_STRETCH * own if slides else max(own, LARGEST_LIMIT)
        if 0 < credible < _furthest(lower, upper):
            raise LinkfitError(
                f"`limit=` cannot set {name!r} to [{lower:g}, {upper:g}]: that is far outside "
                f"its own [{joint.lower:g}, {joint.upper:g}]. Give it in {_unit(joint)}.",
                joint=name,
            )


def _check_locks(mechanism: Mechanism, setup: Setup, rules: Mapping[str, Mimic]) -> None:
    for name, value in setup.lock.items():
        joint = _moving_joint(mechanism, name, "lock")
        if joint.mimic:
            raise LinkfitError(
                f"`lock=` cannot hold {name!r}: it mimics {rules[name].joint!r}. Lock that one.",
                joint=name,
            )
        lower, upper = joint_range(joint, setup)
        if not (isfinite(value) and lower <= value <= upper):
            raise LinkfitError(
                f"`lock=` cannot hold {name!r} at {value:g}. Give a finite value in "
                f"{_unit(joint)}, within its limits [{lower:g}, {upper:g}].",
                joint=name,
            )


def _furthest(lower: float, upper: float) -> float:
    return max((abs(end) for end in (lower, upper) if isfinite(end)), default=0.0)


def chain_notes(chain: Chain) -> list[str]:
    """What the user should know of a chain's limits and couplings, a sentence for each thing."""
    names = np.array(chain.joint_names)
    no_speed, no_effort = np.isinf(chain.velocity_limit), np.isinf(chain.effort_limit)
    unbounded = np.isinf(chain.lower) & np.isinf(chain.upper)
    furthest = np.array(list(map(_furthest, chain.lower, chain.upper)))
    suspect = furthest >= np.where(chain.prismatic, LONGEST_RAIL, _SUSPECT_ANGLE)
    timing = "; timing a motion needs velocity limits"
    findings = (
        (unbounded, "no limits on position, so an answer may take any value"),
        (chain.lower == chain.upper, "equal limits, so no room to move; `limit=` gives some"),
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
