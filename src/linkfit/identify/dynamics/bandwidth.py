"""How much of the logs' bandwidth a rigid model can use."""

from dataclasses import replace

import numpy as np

from linkfit.identify.dynamics.design import Design
from linkfit.identify.dynamics.motion import Motion

_SHARES = (0.19, 0.33, 0.58, 1.0)  # Of the highest cutoff.
_ENOUGH = 400  # Rows at the lowest, to tell the cutoffs apart.
_CYCLES = 600  # Of the highest cutoff: more data would not change the answer.


def _equations(design: Design, coupling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A plain model's (rows, joints, weights), and each row's fold."""

    def drive(m: Motion) -> np.ndarray:
        speed = m.v @ coupling.T
        terms = (
            m.a @ coupling.T,
            speed,
            np.tanh(speed / (0.1 * speed.std(axis=0) + 1e-9)),
            1 + 0 * speed,
        )
        return np.concatenate([coupling.T * term[:, None] for term in terms], axis=2)

    lengths = [np.ptp(m.time) for m in design.motions]
    clock = np.concatenate(
        [
            sum(lengths[:k]) + m.time[p] - m.time[0]
            for k, (m, p) in enumerate(zip(design.motions, design.picks, strict=True))
        ]
    )
    return np.concatenate([design.rigid, design.filtered(drive)], axis=2), (
        12 * clock / sum(lengths)
    ).astype(int) % 4


def usable_cutoff(design: Design, coupling: np.ndarray) -> float:
    """The highest cutoff, up to the design's, that does not spoil the fit of the slow motion.

    A wide band shows more of friction. But flexing parts and jittery time stamps put accelerations
    there that no torque caused, and those shrink the inertias.
    """
    each = int(_CYCLES / design.cutoff / min(len(design.motions), 8) * design.motions[0].rate)
    longest = sorted(design.motions, key=lambda m: -len(m.time))[:8]
    motions = [Motion(**{name: x[:each] for name, x in vars(m).items()}) for m in longest]
    designs = [replace(design, motions=motions, cutoff=design.cutoff * share) for share in _SHARES]
    if sum(map(len, designs[0].picks)) < _ENOUGH or not all(map(len, designs[0].picks)):
        return design.cutoff
    equations = [_equations(trial, coupling) for trial in designs]
    (slow, slow_fold), weights = equations[0], 1 / (design.measured.std(axis=0) + 1e-9)
    misses = np.zeros(len(designs))
    for k, (trial, (table, fold)) in enumerate(zip(designs, equations, strict=True)):
        for held in range(4):
            rows = (table[fold != held] * weights[:, None]).reshape(-1, table.shape[2])
            normal = rows.T @ rows
            normal += np.diag(1e-4 * np.diag(normal) + 1e-12 * normal.max())
            x = np.linalg.solve(normal, rows.T @ (trial.measured[fold != held] * weights).ravel())
            misses[k] += np.sum(
                ((slow @ x - designs[0].measured)[slow_fold == held] * weights) ** 2
            )
    return designs[np.flatnonzero(misses <= 1.1 * misses.min())[-1]].cutoff
