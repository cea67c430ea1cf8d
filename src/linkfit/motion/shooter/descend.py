"""The thesis's steepest descent, with the shooter as its machine."""

import numpy as np

from linkfit.motion.descent import Descent, steepest_descent
from linkfit.motion.shooter.freedom import freedom
from linkfit.motion.shooter.model import Shooter


def descend(
    shooter: Shooter,
    free: str = "timing",
    *,
    weight: float = 1e-4,
    gains: bool = False,
    max_trials: int = 5000,
) -> tuple[Shooter, Descent]:
    """Lower miss² + `weight` · effort from the shooter's own throw, to the nearest minimum.

    As in the thesis, the friction that rolling needs is not bounded. The descent's parameters are
    shares of their ranges. A ball that stays below the hoop counts by `Rollouts.distance`.
    """
    space = freedom(shooter, free, gains)

    def trial(point: np.ndarray) -> tuple[float, float]:
        end = shooter.rollouts(
            tolerance=1e-8, give_up=(np.inf,) * 2, threads=1, **space.weights(point)
        )
        return float(end.distance), float(end.effort)

    descent = steepest_descent(
        trial, space.start(), weight, lower=0, upper=1, epsilon=1e-5, max_trials=max_trials
    )
    return space.at(descent.parameters), descent
