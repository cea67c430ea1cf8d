"""The search for a free path: ever longer tries, until one finds it or the time is up."""

import time

import numpy as np

from linkfit.collision import proof
from linkfit.collision.scene import FACES, FLOOR
from linkfit.collision.space import FreeSpace
from linkfit.collision.world import Work, World
from linkfit.errors import LinkfitError, warn
from linkfit.motion.barriers import barrier
from linkfit.motion.limits import ABOUT_THE_FLOOR, ImpossibleMotion
from linkfit.motion.trees import one_try

TIMEOUT = 10.0  # Seconds.
#: The samples of the first try. Each later one starts afresh, with more, up to the most.
_FIRST_SAMPLES, _MORE_SAMPLES, _MOST_SAMPLES = 10_000, 1.5, 200_000
_QUICK_TRIES = 4  # After so many, every other try lets the true geometry decide everywhere.
_TRIES_BEFORE_DOUBT = 2
_TICK = 1e-6  # Seconds. A coarse clock may not move during a try.


def shortest_path(
    space: FreeSpace,
    start: np.ndarray,
    goals: np.ndarray,
    joint_range: np.ndarray,
    seed: int = 0,
    timeout: float = TIMEOUT,
    tries: int | None = None,
) -> np.ndarray:
    """(points, joints) from a free `start` to one of the free `goals` (count, joints).

    It keeps to `joint_range` (2, joints), as far as its ends do. The result depends on the `seed`
    alone. It raises after `timeout` seconds, or after so many `tries`. One is mostly enough.
    """
    ends = np.concatenate([start[None], goals])
    work, samples, tried = space.work(), _FIRST_SAMPLES, 0
    deadline, widened = np.inf, False
    sample_seconds: dict[int, float] = {}
    while True:
        mode = proof.EXACT if tried >= _QUICK_TRIES and tried % 2 == 0 else proof.QUICK
        # A try cannot be stopped, so the last one draws only the samples that it has time for.
        began, drawn = time.monotonic(), samples
        if mode in sample_seconds:
            drawn = int(np.clip((deadline - began) / sample_seconds[mode], 1, samples))
        path = one_try(space.world, work, ends, joint_range, int(seed), tried, drawn, mode, True)
        if len(path):
            if widened and space.world.margin:
                warn(
                    "An end lies in a narrow place, so the margin is smaller for some way from it."
                )
            return path
        if not tried:  # The first try may have had to compile, which is no searching.
            deadline = time.monotonic() + timeout
        else:
            sample_seconds[mode] = max(time.monotonic() - began, _TICK) / drawn
        samples, tried = min(int(samples * _MORE_SAMPLES), _MOST_SAMPLES), tried + 1
        if tries is None:  # A search that may fail is not worth any of the margin.
            widened |= space.widen_ends(ends)
        if tried == _TRIES_BEFORE_DOUBT and (error := barrier(space, ends, joint_range)):
            raise error
        if tried == tries or time.monotonic() > deadline:
            raise _out_of_time(space, timeout)


def _out_of_time(space: FreeSpace, timeout: float) -> ImpossibleMotion:
    message = (
        f"The search ran out of time after {timeout:g} s. Both ends are free, but there may be no "
        "way between them. Give a longer `timeout=`, a smaller `margin=`, or a waypoint."
    )
    if space.world.margin and (space.world.ends[:, -2] < 1).any():
        message += (
            f" An end has less room than the margin of {1e3 * space.world.margin:g} mm, and its "
            "way out may be as narrow, so try `margin=` first, down to 0."
        )
    if FACES[FLOOR] in space.checker.obstacles:
        message += f" It kept above the floor.{ABOUT_THE_FLOOR}"
    return ImpossibleMotion(message)


def first_try(
    world: World, work: Work, ends: np.ndarray, joint_range: np.ndarray, seed: int
) -> np.ndarray:
    """That of `shortest_path`; or no points, also if an end is out of range or is cramped."""
    return one_try(world, work, ends, joint_range, int(seed), 0, _FIRST_SAMPLES, proof.QUICK, False)


def check_search(seed: int, timeout: float) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise LinkfitError(f"`seed=` must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
    if not timeout > 0:
        raise LinkfitError(f"`timeout=` must be a positive number of seconds, not {timeout}.")
