"""Finding why there is no path: a joint that cannot pass some value, whatever the others do."""

from collections import Counter

import numpy as np

from linkfit.collision.measure import measured
from linkfit.collision.scene import FACES, FLOOR
from linkfit.collision.space import FreeSpace
from linkfit.collision.world import TOUCH
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion

_VALUES, _FEW_POSTURES, _MANY_POSTURES = 64, 32, 4000
#: If no more joints than this move a pair, so many postures leave no room for a way through.
_MOST_JOINTS = 3


def barrier(space: FreeSpace, ends: np.ndarray, joint_range: np.ndarray) -> ImpossibleMotion | None:
    """The error to raise if the first of `ends` is cut off from every other."""
    checker, linkage = space.checker, space.checker.arm.linkage
    pairs = checker.world.pairs
    moved_by = checker.arm.moved_by(pairs).sum(axis=1)
    world = checker.world._replace(pairs=pairs[moved_by <= _MOST_JOINTS])
    lower = np.where(linkage.endless, linkage.lower, np.maximum(joint_range[0], linkage.lower))
    upper = np.where(linkage.endless, linkage.upper, np.minimum(joint_range[1], linkage.upper))
    postures = np.random.default_rng(0).uniform(lower, upper, (_MANY_POSTURES, len(lower)))

    def blocked(joint: int, value: float) -> tuple[str, str] | None:
        q = postures.copy()
        q[:, joint] = value
        for count in (_FEW_POSTURES, _MANY_POSTURES):
            if measured(checker.arm, world, q[:count], TOUCH)[0].any():
                return None
        _, names = measured(checker.arm, world, q[:_FEW_POSTURES], 2 * TOUCH)
        names[:, 0] = np.flatnonzero(moved_by <= _MOST_JOINTS)[names[:, 0]]
        return Counter(map(tuple, checker.named(names))).most_common(1)[0][0]

    errors = []
    for goal in ends[1:]:
        crossings = (
            (joint, value, between)
            for joint in range(len(goal))
            for value in np.linspace(ends[0, joint], goal[joint], _VALUES)
            if (between := blocked(joint, value))
        )
        if not (crossing := next(crossings, None)):
            return None
        joint, value, (one, other) = crossing
        name, start, end = checker.joint_names[joint], ends[0, joint], goal[joint]
        message = (
            f"No way leads from {start:.4g} to {end:.4g} for {name}: at {value:.3g}, {one} "
            f"meets {other} in each of {_MANY_POSTURES:,} postures of the other joints."
        )
        turned = end - np.copysign(2 * np.pi, end - start)
        if linkage.endless[joint] and joint_range[0, joint] <= turned <= joint_range[1, joint]:
            message += f" The value {turned:.6g} gives the same posture, the other way round."
        if other == FACES[FLOOR]:
            message += ABOUT_THE_FLOOR
        errors.append(ImpossibleMotion(message, joint=name))
    return errors[0]
