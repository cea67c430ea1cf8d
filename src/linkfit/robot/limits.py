"""The limits that only motions keep to, and what the user should know of the file's other ones."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from linkfit.robot.description import Chain, Mechanism


def least_rating(mechanism: Mechanism, chain: Chain, name: str) -> np.ndarray:
    """(joints,): the `name` of `Joint` that suits each independent joint and all its followers."""
    ratings = np.full(len(chain.joint_names), np.inf)
    for body in chain.bodies:
        own = getattr(mechanism.joints[body.joint], name) / abs(body.multiplier)
        ratings[body.variable] = min(ratings[body.variable], own)
    return ratings


def soft_range(mechanism: Mechanism, chain: Chain) -> np.ndarray:
    """(2, joints): the chain's range, narrowed by each soft limit that leaves room in it."""
    lower, upper = chain.lower.copy(), chain.upper.copy()
    for body in chain.bodies:
        joint, k = mechanism.joints[body.joint], body.variable
        ends = (joint.soft_lower, joint.soft_upper)
        low, high = sorted((end - body.offset) / body.multiplier for end in ends)
        if max(low, lower[k]) < min(high, upper[k]):
            lower[k], upper[k] = max(low, lower[k]), min(high, upper[k])
    return np.array([lower, upper])


def unused_notes(mechanism: Mechanism, chain: Chain, fitted: Collection[str]) -> list[str]:
    """A sentence for each field that is not used. The joints `fitted` have their own friction."""
    joints_of, rubbing = defaultdict(list), []
    for body in chain.bodies:
        joint = mechanism.joints[body.joint]
        for phrase in dict.fromkeys(mechanism.unused.get(joint.name, ())):
            joints_of[phrase].append(joint.name)
        if (joint.damping or joint.friction) and chain.joint_names[body.variable] not in fitted:
            rubbing.append(joint.name)
    notes = [f"Not used for {', '.join(names)}: {phrase}." for phrase, names in joints_of.items()]
    if rubbing:
        notes.append(
            f"Array calls, motions and predictions leave out the damping and friction in the "
            f"<dynamics> of {', '.join(rubbing)}. Fit the dynamics to include friction."
        )
    narrowed = (soft_range(mechanism, chain) != [chain.lower, chain.upper]).any(axis=0)
    if narrowed.any():
        notes.append(
            f"Motions keep to the soft limits of {', '.join(np.array(chain.joint_names)[narrowed])}"
            ", and inverse kinematics prefers them. Their k_position and k_velocity are not used."
        )
    return notes
