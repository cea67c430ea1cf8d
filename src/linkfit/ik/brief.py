"""The search for a job so brief that compiling its loops, or fitting covers, would not repay."""

import ctypes
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.guard import Guard

if TYPE_CHECKING:
    from linkfit.collision.bare import BareArm


class BriefDriver(BatchDriver):
    """It interprets the loops. They only move numbers between kernels, so the answers are alike."""

    def _loop(self, name: str) -> Callable[..., int]:
        from linkfit.network.backends.simd.interpreted import interpreted

        return interpreted(super()._loop(name))


class BriefGuard(Guard):
    """The arm itself, by its true geometry alone. Only a `BriefDriver` can take its ports."""

    @cached_property
    def _arm(self) -> "BareArm":
        from linkfit.robot.checkers import bare_arm

        return bare_arm(self._robot.mechanism, self._robot.setup, self._robot.chain)

    def ports(self) -> Any:
        return self._test, 0

    def collides(self, q: np.ndarray) -> np.ndarray:
        return self._between(q)[:, 0].astype(bool)

    def _between(self, q: np.ndarray) -> np.ndarray:
        return self._arm.touching(q)

    def _test(self, ports: int, _index: int, count: int) -> None:
        """What a `ContactKernel` does."""
        q_at, q_stride, out_at, out_stride = (ctypes.c_int64 * 4).from_address(ports)
        row = ctypes.c_double * len(self._robot.joint_names)
        q = np.array([row.from_address(q_at + k * q_stride) for k in range(count)])
        touching = ~np.isfinite(q).all(axis=1)
        touching[~touching] = self.collides(q[~touching])
        for k, touches in enumerate(touching.tolist()):
            ctypes.c_double.from_address(out_at + k * out_stride).value = touches
