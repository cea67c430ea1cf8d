"""A robot's solver, with a net from its model, from the user's cache, or from training."""

import hashlib
from contextlib import suppress
from numbers import Integral
from pathlib import Path

import numpy as np

from linkfit.errors import LinkfitError, warn
from linkfit.files.model.container import SUFFIX, read_sections, write_sections
from linkfit.files.model.robot import ik_net, ik_section
from linkfit.ik import learning
from linkfit.ik.proposer import Encoding
from linkfit.ik.solver import InverseKinematics
from linkfit.network.backends.simd.batches import thread_count
from linkfit.progress import progress_bar
from linkfit.robot.records import IkNet
from linkfit.robot.robot import Robot
from linkfit.storage import cache_folder

#: Answers are polished to this, so a tighter tolerance could not be met.
_TIGHTEST = 1e-9


def learn_ik(
    robot: Robot,
    *,
    seed: int | None = None,
    learn: bool = True,
    collisions: bool = True,
    progress: bool = True,
    threads: int | None = None,
    position_tolerance: float = learning.TOLERANCE[0],
    rotation_tolerance: float = learning.TOLERANCE[1],
) -> InverseKinematics:
    """A solver for `robot`. Its net is trained once, and then comes from the user's cache.

    A model's own net is used if it suits the arm, unless `seed` asks for another. `learn=False`
    gives the same solver with fixed starts and no net. `progress` shows training on standard
    error. The tolerances, in metres and radians, are what `solved` means.

    Answers are free of collision, unless `collisions=False` asks for geometry alone. If the arm's
    shapes are unknown, that is all there is, and a warning says so.
    """
    tolerance = position_tolerance, rotation_tolerance
    for kind, value in zip(("position", "rotation"), tolerance, strict=True):
        if not _TIGHTEST <= value < np.inf:
            raise LinkfitError(
                f"`{kind}_tolerance=` must be finite and at least 1e-9, not {value}."
            )
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise LinkfitError(f"`seed=` must be a whole number, 0 or more, not {seed!r}.")
    thread_count(threads)
    encoding, net = learning.encoding_of(robot), None
    if collisions and not robot.has_shapes:
        warn(
            f"Inverse kinematics does not check collisions. {robot.why_no_shapes} "
            "`collisions=False` accepts that without this note."
        )
    if learn:
        net = known_net(robot, encoding, seed) or _trained(
            robot, encoding, int(seed or 0), progress
        )
    return learning.make_solver(robot, encoding, net, tolerance, threads, collisions=collisions)


def known_net(robot: Robot, encoding: Encoding, seed: int | None = None) -> IkNet | None:
    """The model's own net if it suits, or else the cached one. It trains none."""
    net = robot.ik_net
    if net and learning.suits(net, encoding) and seed in (None, net.seed):
        return net
    with suppress(LinkfitError, KeyError):  # A damaged entry counts as absent.
        return ik_net(read_sections(_cache_path(robot, encoding, int(seed or 0)))["ik"])
    return None


def _cache_path(robot: Robot, encoding: Encoding, seed: int) -> Path:
    geometry = [array.tolist() for array in learning.geometry(encoding).values()]
    key = repr((learning.RECIPE, seed, robot.tip, geometry))
    return cache_folder() / "ik" / (hashlib.sha256(key.encode()).hexdigest()[:32] + SUFFIX)


def _trained(robot: Robot, encoding: Encoding, seed: int, progress: bool) -> IkNet:
    """A new net, which is also put in the cache."""
    net, path = _train(robot.name, encoding, seed, progress), _cache_path(robot, encoding, seed)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_sections(path, {"ik": ik_section(net)})
    except (OSError, LinkfitError) as error:
        warn(f"The net could not be cached ({error}). Set LINKFIT_CACHE to a writable folder.")
    return net


def _train(name: str, encoding: Encoding, seed: int, progress: bool) -> IkNet:
    from linkfit.ik import training

    title, steps = f"Learning {name}'s inverse kinematics", training.total_steps(encoding)
    with progress_bar(title, "about a minute", steps, shown=progress) as advance:
        proposer = training.train_proposer(encoding, seed, advance)
    return learning.as_net(proposer, encoding, seed)
