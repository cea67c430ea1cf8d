"""What each motor may add to its joint's effort in the plain model: friction, a rotor, a spring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.identify.dynamics.design import Design, lossless_terms
from linkfit.identify.dynamics.motion import Motion
from linkfit.identify.dynamics.predict import memory_along
from linkfit.identify.dynamics.rivals.reading import Reading
from linkfit.robot.drive import SPRING

_SPEEDS, _TRAVELS = (0.1, 0.03, 0.008), (0.008, 0.001)  # Shares of top speed, and of the range.


@dataclass(frozen=True, eq=False)
class Motors:
    """For each column of positions, orthonormal bases (motors, rows, shapes) and its `direction`.

    `springs` holds what a spring adds to `friction`. The `sprung` joints are known to have one.
    """

    friction: np.ndarray
    springs: np.ndarray
    direction: np.ndarray
    sprung: Sequence[int]

    @classmethod
    def of(
        cls, design: Design, rows: np.ndarray, coupling: np.ndarray, sprung: Sequence[int]
    ) -> "Motors":
        positions, speeds = (design.smooth(name)[rows] @ coupling.T for name in "qv")
        top = np.abs(speeds).max(axis=0)
        top = np.maximum(top, 0.05 * top.max())
        span = np.maximum(np.ptp(positions, axis=0), 0.1 * top)

        def shapes(m: Motion) -> np.ndarray:
            speed = m.v @ coupling.T / top
            columns = [np.tanh(speed / share) for share in _SPEEDS]
            columns += [memory_along(m.q @ coupling.T, share * span) for share in _TRAVELS]
            columns += [speed, speed / (speed**2 + 1e-4) ** 0.25, m.a @ coupling.T / top]
            return np.stack(columns, axis=-1)

        columns = design.filtered(shapes)[rows].transpose(1, 0, 2)
        friction, sizes, _ = np.linalg.svd(columns, full_matrices=False)
        friction *= (sizes > 1e-4 * sizes.max())[:, None]
        terms = lossless_terms(positions, np.zeros_like(positions))
        lines = np.stack([np.ones_like(positions), *(terms[name] for name in SPRING)], axis=-1)
        lines = lines.transpose(1, 0, 2)
        springs = np.linalg.qr(lines - friction @ (friction.mT @ lines))[0]
        return cls(friction, springs, columns[..., 1], sprung)

    def left_of(self, table: np.ndarray, reading: Reading) -> np.ndarray:
        """Columns (motors, rows, any), less all that the motors can explain of them."""
        basis = self.friction[reading.positions]
        table = table - basis @ (basis.mT @ table)
        for j in (*self.sprung, *reading.sprung):
            spring = self.springs[reading.positions[j]]
            table[j] -= spring @ (spring.T @ table[j])
        return table

    def spring_part(self, efforts: np.ndarray, reading: Reading) -> np.ndarray:
        """(motors,): the RMS of what a spring would explain of `efforts` (motors, rows)."""
        parts = efforts[:, None] @ self.springs[reading.positions]
        return np.linalg.norm(parts[:, 0], axis=1) / np.sqrt(efforts.shape[1])
