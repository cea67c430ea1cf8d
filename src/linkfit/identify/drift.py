"""A sensor that drifts, or settles after a blow, while a decay is recorded."""

import numpy as np

DRIFT_NOTE = "The sensors drift or settle. That is left out of the model."
#: A decay of so many cycles may drift, if allowing for that leaves less than this of the cost.
DRIFT_CYCLES, SETTLES = 12, 0.7


def drifts(time: np.ndarray, period: float) -> np.ndarray:
    """(rows, any): a slope, and settlings that are too slow for a swing of this `period` (s)."""
    since, quickest = time - time[0], 2 * period
    times = np.geomspace(quickest, 3 * since[-1], int(1.5 * np.log(3 * since[-1] / quickest)) + 2)
    return np.c_[since / since[-1], np.exp(-since[:, None] / times)]
