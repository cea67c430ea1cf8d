"""What an answer must not touch, in each form in which the search asks."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from threading import local
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.collision.scene import Scene
from linkfit.robot.robot import Robot

if TYPE_CHECKING:
    from linkfit.collision.checker import Checker
    from linkfit.ik.coarse.cover import CoarseCover
    from linkfit.ik.contact_kernel import ContactKernel


class Guard:
    """The arm itself, and any scene. Whatever needs Numba is imported when it is first used."""

    def __init__(self, robot: Robot, scene: Scene | None, threads: int | None) -> None:
        self._robot, self.scene, self._threads = robot, scene, threads
        self._per_thread = local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._robot, self.scene, self._threads)

    @cached_property
    def checker(self) -> "Checker":
        return self._robot.checker(self.scene)

    def ports(self) -> np.ndarray:
        """The `guard` that the compiled loops take. Only the thread that asked may use it."""
        kernel = getattr(self._per_thread, "kernel", None)
        if kernel is None:
            kernel = self._per_thread.kernel = self.new_kernel()
        return kernel.ports

    def new_kernel(self) -> "ContactKernel":
        from linkfit.ik.contact_kernel import ContactKernel

        return ContactKernel(self.checker)

    def collides(self, q: np.ndarray) -> np.ndarray:
        return self.checker.collides(q, self._threads)

    @cached_property
    def gains_by_covers(self) -> bool:
        """The exact test is slow only on meshes. In a scene, the covers may refuse most answers."""
        shapes = (shape for part in self.checker.arm.parts for shape in part.shapes)
        return self.scene is None and any(len(shape.vertices) for shape in shapes)

    def covers_touch(self, q: np.ndarray) -> np.ndarray:
        """As `collides`, but quicker, and also true of some postures with little room."""
        return self._by_covers.collides(q, self._threads)

    @cached_property
    def _by_covers(self) -> "Checker":
        return replace(self.checker, world=self.checker.world._replace(refined=0.0))

    def coarse_cover(self) -> "CoarseCover | None":
        """The test for C and CUDA, which knows no scene."""
        from linkfit.ik.coarse.cover import coarse_cover

        return coarse_cover(self._robot.checker(None).arm)

    def commonest_contact(self, branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each target, a branch with the contact that blocks most of them, and its pair.

        `branches` (rows, count, joints) are padded with NaN, and the first of each row is not.
        """
        listed = np.isfinite(branches).all(axis=2)
        between = np.empty((*listed.shape, 2), object)
        between[listed] = self._between(branches[listed])
        chosen = np.zeros(len(branches), int)
        for row, (pairs, own) in enumerate(zip(between.tolist(), listed, strict=True)):
            counts = Counter(tuple(pair) for pair, real in zip(pairs, own, strict=True) if real)
            chosen[row] = pairs.index(list(counts.most_common(1)[0][0]))
        rows = np.arange(len(branches))
        return branches[rows, chosen], between[rows, chosen]

    def _between(self, q: np.ndarray) -> np.ndarray:
        return self.checker.clearance(q, self._threads).between

    def first_contact(self, q: np.ndarray) -> tuple[int, tuple[str, str]] | None:
        """The first of the rows `q` that straight motions cannot get to, and what touches."""
        from linkfit.collision.space import free_space

        # Span k leads to row k, so the first stands still.
        spans = np.zeros((len(q), 4, q.shape[1]))
        spans[:, 0] = np.concatenate([q[:1], q[:-1]])
        spans[:, 1] = q - spans[:, 0]
        contact = free_space(self.checker).first_contact(spans)
        return None if contact is None else (contact.span, contact.between)
