"""The least bend of a straight path that keeps the joints' origins and the tool inside a box.

It serves where collisions are not checked, so there is no free space to search.
"""

from dataclasses import replace

import numpy as np

from linkfit.motion.constraints import Constraints
from linkfit.motion.cubics import Cubics
from linkfit.motion.layout import MotionLayout
from linkfit.motion.optimise import optimise
from linkfit.motion.splines import Curve, SplineBasis, quintic_time, smooth_step

_PIECES = 16
_LEISURE = 10.0  # Times the straight path's duration, so that no rating shapes the bend.
_TRIES = 600  # Random bends, of which the smallest that fits is a second guess.
_WIDEST_BEND = 1.5  # Radians or metres.
_CHECK_RATE = 100.0  # Hertz.


def bent(constraints: Constraints, start: np.ndarray, goal: np.ndarray, seed: int) -> Cubics:
    """A path from rest to rest. It is timed only roughly."""
    basis = SplineBasis(np.linspace(0, 1, _PIECES + 1))
    phases = basis.phases(2)
    straight = basis.through(start + (goal - start) * smooth_step(phases[:, None]))
    bump = basis.through(64 * (phases * (1 - phases))[:, None] ** 3)
    sizes = np.linspace(0, _WIDEST_BEND, _TRIES)[:, None, None]
    bends = sizes * np.random.default_rng(seed).normal(size=(_TRIES, 1, len(start)))
    options = (straight + bump * bends).clip(*constraints.soft)
    outside = constraints.distance_outside(basis.at(phases) @ options).max(axis=1)

    seconds = quintic_time(np.abs(goal - start) + _WIDEST_BEND, constraints.bounds).max()
    duration = _LEISURE * seconds
    layout = MotionLayout([constraints.robot], constraints, basis, [start, goal], duration=duration)
    guess = Curve(basis, [straight], np.array([duration]))
    starts = [layout.pack(guess), layout.pack(replace(guess, points=[options[outside.argmin()]]))]
    x = optimise(layout, [layout.distance_from(straight)], starts, _CHECK_RATE)
    return layout.unpack(x).cubics().lasting(seconds)
