"""InverseKinematics: the calls that users make."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkfit.collision.scene import Scene
from linkfit.errors import LinkfitError, needs_collisions, warn
from linkfit.ik import path
from linkfit.ik.brief import BriefDriver, BriefGuard
from linkfit.ik.drivers.batch import BatchDriver
from linkfit.ik.engine import Engine
from linkfit.ik.explanations import (
    explain_break,
    explain_steps,
    warn_of_leaps_along,
    warn_of_rounded_leaps,
)
from linkfit.ik.guard import Guard
from linkfit.ik.problem import TURN, Arm, IKProblem, Task
from linkfit.ik.proposer import Encoding, Proposer
from linkfit.ik.rates import rates_network
from linkfit.ik.results import (
    Answers,
    Branches,
    JointPath,
    Proposals,
    Solution,
    Solved,
    SolvedBranches,
)
from linkfit.ik.schedule import MERGE, NEAR
from linkfit.ik.status import Status
from linkfit.ik.targets import Targets, paired, read_targets
from linkfit.network import Network
from linkfit.network.arrays import as_floats, batch_axes, common_batch
from linkfit.network.backends import cuda
from linkfit.robot.plausible import odd_joint_values
from linkfit.robot.robot import Robot

NO_SCENE_ON_GPU = "`scene=` is checked only on the CPU. Leave out `device=`."
#: A cell has a few scenes, as its tool picks and places. A camera makes one after another.
_SCENES_KEPT = 4
_FEW_ROWS = 8
_ONE_TARGET = {(4, 4): Task.POSE, (3,): Task.POSITION}


def check_scene(robot: Robot, scene: Scene, collisions: bool) -> None:
    """Refuse a scene that could not be kept clear of."""
    if not collisions:
        raise needs_collisions("scene")
    if not robot.has_shapes:
        raise LinkfitError(
            f"The scene cannot be checked. {robot.why_no_shapes} "
            "Or leave out the scene, and give `collisions=False`."
        )
    robot.checker(scene)  # It refuses what is no scene, and names that the arm lacks.


class InverseKinematics:
    """A solver for one robot. Make one with `linkfit.learn_ik`.

    `targets` are poses (..., 4, 4) or a SciPy RigidTransform, tool in base; or positions (..., 3),
    with `direction` (..., 3) if the tool's z axis matters. An answer is called solved only after
    forward kinematics has checked it, within the limits, against the tolerances.

    If `collisions` is true, as it is by default where the arm's shapes are known, an answer also
    touches neither the arm itself nor any `scene`.
    """

    def __init__(
        self,
        robot: Robot,
        encoding: Encoding,
        proposer: Proposer | None,
        tolerance: tuple[float, float],
        threads: int | None,
        collisions: bool,
        brief: bool = False,
    ) -> None:
        self.robot, self.encoding, self.proposer = robot, encoding, proposer
        self.position_tolerance, self.rotation_tolerance = tolerance
        self._arm = encoding.arm if encoding.arm.chain is robot.chain else Arm(robot.chain)
        self._names = robot.chain.joint_names
        self.collisions = collisions and robot.has_shapes
        self._asked_for_collisions, self._threads, self._brief = collisions, threads, brief
        self._drivers, self._rates = {}, dict[int, Network]()
        self._guarded: dict[Scene | None, dict[Task, BatchDriver]] = {}
        self._for_shape: dict[tuple[int, ...], BatchDriver] = {}
        narrowed = (robot.soft_limits != [robot.lower, robot.upper]).any()
        soft = robot.soft_limits if narrowed else None
        for task in Task:
            engine = Engine(IKProblem(self._arm, task), tolerance, threads, soft_limits=soft)
            if proposer and encoding.serves(task):
                engine = replace(engine, encoding=encoding, proposer=proposer)
            self._drivers[task] = (BriefDriver if brief else BatchDriver)(engine)

    def for_brief_job(self) -> "InverseKinematics":
        # Only for one call on a batch of a few targets.
        tolerance = self.position_tolerance, self.rotation_tolerance
        how = tolerance, self._threads, self._asked_for_collisions
        return InverseKinematics(self.robot, self.encoding, self.proposer, *how, brief=True)

    def __repr__(self) -> str:
        return f"InverseKinematics({self.robot!r}, {'learned' if self.proposer else 'not learned'})"

    @property
    def task(self) -> Task:
        """The simplest kind of target that the net proposes for. Simpler ones need no net."""
        return self.encoding.problem.task

    def engine(self, task: Task) -> Engine:
        return self._drivers[task].engine

    def _driver(self, task: Task, scene: Scene | None) -> BatchDriver:
        if scene is None and not self.collisions:
            return self._drivers[task]
        if scene is not None:
            check_scene(self.robot, scene, self._asked_for_collisions)
        drivers = self._guarded.get(scene)
        if drivers is None:
            kind = BriefGuard if self._brief and scene is None else Guard
            guard = kind(self.robot, scene, self._threads)
            drivers = {task: driver.guarded(guard) for task, driver in self._drivers.items()}
            # Replaced whole, so that threads need no lock.
            self._guarded = dict([*self._guarded.items(), (scene, drivers)][-_SCENES_KEPT:])
        return drivers[task]

    def _driver_for_one(self, shape: tuple[int, ...], scene: Scene | None) -> BatchDriver | None:
        if shape not in _ONE_TARGET:
            return None
        if scene is None and shape in self._for_shape:
            return self._for_shape[shape]
        driver = self._driver(_ONE_TARGET[shape], scene)
        if scene is None:
            self._for_shape[shape] = driver
        return driver

    def solve(
        self,
        targets: Any,
        near: ArrayLike | None = None,
        direction: ArrayLike | None = None,
        device: str = "cpu",
        *,
        scene: Scene | None = None,
        max_step: float | None = None,
    ) -> Solution:
        """One answer for each target.

        Given `near` (..., joints), it polishes from there and accepts an answer within 0.5 rad in
        every joint. Otherwise it takes the nearest of all free branches, counting whole turns.
        With `max_step`, an answer that moves any joint further from `near` is `too_far` instead.
        """
        if max_step is not None:
            return self._solve_within(targets, near, direction, device, scene, max_step)
        if device != "cpu" and cuda.is_cuda(device):
            return self._on_gpu(targets, near, direction, scene, every=False)
        if type(targets) is np.ndarray and direction is None:
            driver = self._for_shape.get(targets.shape) if scene is None else None
            if driver := driver or self._driver_for_one(targets.shape, scene):
                found = (
                    driver.first_of_one(targets) if near is None else driver.near_one(targets, near)
                )
                if found and found[1].item(0) >= 0:
                    return Solved(driver.engine.problem, found)
        asked = read_targets(targets, direction)
        anchors = None
        if near is not None:
            asked, anchors = self._with_near(asked, near)
        driver = self._driver(asked.task, scene)
        found = driver.solve(asked.rows, anchors)
        if anchors is not None and (rows := found.unpolished) is not None:
            warn_of_rounded_leaps(driver, asked.rows[rows], anchors[rows], found.q[rows])
        return _result(driver, asked, found)

    def _with_near(self, asked: Targets, near: ArrayLike) -> tuple[Targets, np.ndarray]:
        asked, anchors = paired(asked, "near", near, self._names)
        self._doubt_unit(anchors)
        return asked, anchors

    def _doubt_unit(self, near: np.ndarray) -> None:
        """A few rows tell. An endless joint may have wound up, and tells nothing."""
        first = near[:_FEW_ROWS]
        if np.abs(first).max(initial=0) > TURN:
            odd = odd_joint_values(self.robot, first).any(axis=0) & (self._arm.span < np.inf)
            if odd.any():
                warn(
                    f"`near=` is far past the limits of {self._names[odd.argmax()]}, as if in "
                    "degrees or millimetres. It is taken in radians and metres."
                )

    def _solve_within(
        self,
        targets: Any,
        near: ArrayLike | None,
        direction: ArrayLike | None,
        device: str,
        scene: Scene | None,
        max_step: float,
    ) -> Solution:
        _check_step(max_step)
        if near is None:
            raise LinkfitError("`max_step=` is measured from `near=`. Give both.")
        if cuda.is_cuda(device):
            raise LinkfitError("`max_step=` is applied only on the CPU. Leave out `device=`.")
        asked, anchors = self._with_near(read_targets(targets, direction), near)
        driver = self._driver(asked.task, scene)
        found = driver.solve(asked.rows, anchors)
        far = (np.abs(found.q - anchors) > max_step * self._arm.units).any(axis=1)
        if not far.any():
            return _result(driver, asked, found)
        found.codes[far] = Status.TOO_FAR.code
        failed = ~found.solved
        found.failures = int(np.count_nonzero(failed))
        why = Answers(found.q[failed], found.errors[failed], found.codes[failed], found.failures)
        found.q[far] = np.nan
        explain = partial(explain_steps, driver, asked.rows[failed], anchors[failed], max_step, why)
        return Solution(driver.engine.problem, asked.batch, found, explain, driver.engine.threads)

    def solve_all(
        self,
        targets: Any,
        direction: ArrayLike | None = None,
        device: str = "cpu",
        *,
        scene: Scene | None = None,
    ) -> Branches:
        """Every free branch within the limits, distinct modulo 2π and merged only within 1e-4 rad.

        Where the answers are a continuum, as for a redundant arm, it gives a well-spread set.
        """
        if device != "cpu" and cuda.is_cuda(device):
            return self._on_gpu(targets, None, direction, scene, every=True)
        if type(targets) is np.ndarray and direction is None:
            driver = self._driver_for_one(targets.shape, scene)
            if driver and (every := driver.every_of_one(targets)) and every[1].item(0) >= 0:
                return SolvedBranches(driver.engine.problem, every)
        asked = read_targets(targets, direction)
        driver = self._driver(asked.task, scene)
        return _result(driver, asked, *driver.solve_all(asked.rows))

    def branches_near(
        self, target: Any, near: ArrayLike, *, scene: Scene | None = None
    ) -> np.ndarray:
        """One target's free answers (count, joints), on the turns nearest `near`, nearest first."""
        asked, anchor = self._with_near(read_targets(target), near)
        if asked.batch:
            raise LinkfitError("branches_near takes one target, and one `near=`.")
        driver = self._driver(asked.task, scene)
        nearest = driver.solve(asked.rows, anchor)
        every, count = driver.every(asked.rows, anchor)
        q = every.q[0, : count[0]]
        if not nearest.failures:  # It may have slid, or come from the retry.
            others = q[np.abs(q - nearest.q).max(axis=1) > MERGE]
            q = np.concatenate([nearest.q, others])
        return q[np.linalg.norm((q - anchor) / self._arm.units, axis=1).argsort(kind="stable")]

    def _on_gpu(
        self, targets: Any, near: Any, direction: Any, scene: Scene | None, every: bool
    ) -> Any:
        from linkfit.ik.drivers.cuda import DeviceSolution, on_host, solve

        if scene is not None:
            raise LinkfitError(NO_SCENE_ON_GPU)
        gpu = cuda.Gpu.for_values([targets, near, direction])
        asked = read_targets(targets, direction, gpu)
        if near is not None:
            asked, near = paired(asked, "near", near, self._names, gpu)
        driver = self._driver(asked.task, None)
        q, errors, codes, counts = solve(gpu, driver, asked.rows, near, every)

        def fetch(q: Any, rows: Any, counts: Any) -> Solution:
            found, count = on_host(gpu, q, errors, codes), gpu.to_host(counts) if every else None
            return _result(driver, replace(asked, rows=gpu.to_host(rows)), found, count)

        if not gpu.library:
            return fetch(q, asked.rows, counts)
        # The caller holds these three, and may write to them before a field is fetched.
        later = partial(fetch, q.copy(), asked.rows.copy(), counts.copy() if every else None)
        resident = {"q": q, "solved": codes == Status.SOLVED.code}
        if every:
            resident["count"] = counts
        shaped = {name: x.reshape(asked.batch + x.shape[1:]) for name, x in resident.items()}
        return DeviceSolution(later, {name: gpu.to_caller(x) for name, x in shaped.items()})

    def solve_path(
        self,
        targets: Any,
        near: ArrayLike | None = None,
        direction: ArrayLike | None = None,
        max_step: float = NEAR,
        *,
        scene: Scene | None = None,
    ) -> JointPath:
        """A continuous path through targets (..., rows, 4, 4) or (..., rows, 3).

        Of the branches that can follow the whole path with no joint moving more than `max_step`
        between rows, it takes the one that starts nearest to `near` (..., joints). It warns if that
        start is far from `near`, or if one step is far larger than the rest. With
        `collisions`, the straight motion of the joints from each row to the next is proved free.
        """
        asked = read_targets(targets, direction)
        if not asked.batch:
            raise LinkfitError("A path needs a sequence of targets. For one target, use solve.")
        _check_step(max_step)
        driver, n = self._driver(asked.task, scene), self._arm.joints
        *paths, length = asked.batch
        starts = None if near is None else self._path_starts(near, tuple(paths))
        rows = asked.rows.reshape(*asked.batch, asked.task.width)
        q = np.full((*asked.batch, n), np.nan)
        contacts = {}  # The paths that a contact ends, by the place of that row among all rows.
        for number, k in enumerate(np.ndindex(*paths)):
            start = None if starts is None else starts[k]
            followed = path.follow(driver, rows[k], start, max_step)
            q[k][: len(followed.q)] = followed.q
            if len(followed.q):
                warn_of_leaps_along(driver, rows[k], start, followed.q, max_step)
            if followed.between:
                contacts[number * length + len(followed.q)] = followed
        found = driver.verified(q.reshape(-1, n), asked.rows, near=q.reshape(-1, n))
        unbroken = np.minimum.accumulate(found.solved.reshape(asked.batch), axis=-1)
        broken = ~unbroken.ravel()
        found.q[broken], found.codes[broken] = np.nan, Status.PATH_BREAK.code
        explain = None
        if broken.any():
            ended = [contacts.get(row) for row in np.flatnonzero(broken).tolist()]
            before = np.full(q.shape, np.nan)  # Only the row that breaks has an answer before it.
            before[..., 1:, :] = found.q.reshape(q.shape)[..., :-1, :]
            before = before.reshape(-1, n)[broken]
            explain = partial(explain_break, driver, asked.rows[broken], ended, before, max_step)
        result = JointPath(
            driver.engine.problem, asked.batch, found, explain, driver.engine.threads
        )
        ends = np.count_nonzero(unbroken, axis=-1)
        result.first_break = np.where(ends < length, np.asarray(ends, object), np.array(None))[()]
        steps = np.abs(np.diff(result.q, axis=-2))
        result.largest_step = np.fmax.reduce(steps, axis=(-2, -1), initial=0.0)
        return result

    def _path_starts(self, near: ArrayLike, paths: tuple[int, ...]) -> np.ndarray:
        starts, n = as_floats("near", near, self._names), self._arm.joints
        given = batch_axes("near", starts, (n,))
        if common_batch({"paths": paths, "near": given}) != paths or not np.isfinite(starts).all():
            raise LinkfitError("`near=` must be one finite configuration for each path.")
        self._doubt_unit(starts.reshape(-1, n))
        return np.broadcast_to(starts, (*paths, n)).copy()

    def rates(self, q: ArrayLike, twist: ArrayLike, damping: float = 0.05) -> np.ndarray:
        """Joint velocities (..., joints) for a tool velocity in base axes: (..., 6) or (..., 3).

        They are exact, and the smallest that are, while `singularity` is above `damping`. Below it
        the weak direction fades out, so they stay bounded. Joint limits are not applied.
        """
        q, velocity = as_floats("q", q, self._names), as_floats("twist", twist)
        rows = 3 if velocity.shape[-1:] == (3,) else 6
        if not damping > 0:
            raise LinkfitError(f"`damping=` must be positive, not {damping}.")
        if rows not in self._rates:
            self._rates[rows] = rates_network(self._arm, rows)
        given = {"q": q, "twist": velocity, "damping": np.array(damping, float)}
        return self._rates[rows](**given, threads=self._threads)["rates"]

    def errors(
        self, q: ArrayLike, targets: Any, direction: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far the tool is from its targets at `q`: (...,) in metres, and in radians."""
        asked, rows = paired(read_targets(targets, direction), "q", q, self._names)
        errors = self.engine(asked.task).errors(rows, asked.rows)
        return errors[:, 0].reshape(asked.batch)[()], errors[:, 1].reshape(asked.batch)[()]

    def propose(self, targets: Any, direction: ArrayLike | None = None) -> Proposals:
        """The net's raw proposals, before any polish."""
        asked = read_targets(targets, direction)
        engine = self.engine(asked.task)
        if self.proposer is None:
            raise LinkfitError("This solver has no net. Make it with `learn=True`.")
        if engine.proposer is None:
            raise LinkfitError(
                f"This solver's net proposes for {self.task} targets, not for {asked.task} targets."
            )
        q, score = engine.proposals(asked.rows)
        distance, angle = np.moveaxis(engine.errors(q, asked.rows[:, None]), -1, 0)
        arrays = (q, score, distance, angle)
        return Proposals(*(array.reshape(asked.batch + array.shape[1:]) for array in arrays))


def _result(
    driver: BatchDriver, asked: Targets, found: Answers, count: np.ndarray | None = None
) -> Any:
    """A Solution, or Branches if there is a `count`."""
    explain = None
    if found.failures:
        explain = partial(driver.explained, asked.rows[~found.solved], found.codes[~found.solved])
    if count is None:
        return Solution(driver.engine.problem, asked.batch, found, explain, driver.engine.threads)
    result = Branches(driver.engine.problem, asked.batch, found, explain, driver.engine.threads)
    result.count = count.reshape(asked.batch)[()]
    return result


def _check_step(max_step: float) -> None:
    if not max_step > 0:
        raise LinkfitError(f"`max_step=` must be positive, not {max_step}.")
