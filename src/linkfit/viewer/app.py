"""The view's behaviour: what each control does.

viser's threads only queue what the user did. One loop acts on it, so nothing needs a lock, and
Ctrl-C reaches whatever is running.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np

from linkfit.api.motion import trajectory_columns
from linkfit.api.trajectories import rows_of
from linkfit.errors import LinkfitError, LinkfitWarning
from linkfit.files.table.writing import table_chunks
from linkfit.ik.learning import can_solve
from linkfit.motion.check import Fault
from linkfit.motion.constraints.position import resting_posture
from linkfit.motion.trajectory import Trajectory
from linkfit.motion.written import Rows
from linkfit.report.drawing import Drawing
from linkfit.report.flags import flag
from linkfit.robot import frames
from linkfit.robot.shapes import shape_notes
from linkfit.viewer.panel import NO_BRANCH, Panel, as_typed, code, paragraphs, say, three_numbers
from linkfit.viewer.playback import Playback
from linkfit.viewer.player import Player
from linkfit.viewer.session import POSE_JOINTS, Branch, Session
from linkfit.viewer.stage import AMBER, RED, Stage, colour_of, quaternions

if TYPE_CHECKING:
    from viser import ViserServer

_FRAME = 1 / 30  # Seconds.
_ON_THE_ARM = 1e-3  # rad or m. A branch so near the arm would only flicker on it.
_FIRST_USE = "The first time, this compiles kernels, which may take a minute."


class Viewer:
    """`rows` are a trajectory to play. Plans begin at `start`, or else at its first row."""

    def __init__(
        self,
        server: "ViserServer",
        session: Session,
        drawing: Drawing,
        rows: Rows | None = None,
        start: np.ndarray | None = None,
    ) -> None:
        """It draws the arm at once. All that may be slow is left to `prepare`."""
        self.session, robot = session, session.robot
        self._given = Playback(rows) if rows else None
        self._given_account = ""
        self._fault: Fault | None = None  # The given trajectory's first.
        if start is None and rows:
            start = rows.position.values[0]
        self._needs_home = start is None
        self.start = resting_posture(robot) if start is None else start
        self.target = np.eye(4)
        self.branches: list[Branch] = []
        self.chosen: Branch | None = None
        self.planned: Trajectory | None = None

        self.stage, self.panel = Stage(server, drawing, self.start), Panel(server.gui)
        self.player = Player(session, self.stage, self.panel, self.start)
        self.handle = server.scene.add_transform_controls(
            "/target", 0.25 * self.stage.size, depth_test=False, visible=False
        )
        self.panel.checked_shapes.visible = robot.has_shapes
        self.panel.has_target.visible = can_solve(robot)
        self.panel.has_target.value = can_solve(robot) and not rows
        self.panel.is_pose.value = len(self.start) >= POSE_JOINTS
        self.panel.angles.visible = self.panel.is_pose.value
        self._events: SimpleQueue[tuple[Callable, Any]] = SimpleQueue()
        self._connect()

    def _connect(self) -> None:
        panel, player = self.panel, self.player
        actions: dict[Callable, Callable[[Any], None]] = {
            self.handle.on_update: lambda _: self._dragged(),
            panel.position.on_update: lambda _: self._typed(),
            panel.angles.on_update: lambda _: self._typed(),
            panel.is_pose.on_update: lambda _: self._orientation_ticked(),
            panel.has_target.on_update: lambda _: self.show_target(),
            panel.every_branch.on_update: lambda _: self._draw_branches(),
            panel.checked_shapes.on_update: lambda _: self._show_checked_shapes(),
            panel.branch.on_update: lambda _: self._picked(),
            panel.plan.on_click: lambda _: self.plan(),
            panel.restart.on_click: lambda _: self.restart(),
            panel.moment.on_update: lambda _: player.scrub(panel.moment.value),
            panel.play.on_click: lambda _: player.play_or_pause(),
            panel.to_fault.on_click: lambda _: self.go_to_fault(),
            panel.save.on_click: self.save,
        }
        for register, action in actions.items():

            async def queue(event: Any, action: Callable = action) -> None:
                if event.client is not None:  # viser also reports what this side sets.
                    self._events.put((action, event.client))

            register(queue)

    def prepare(self) -> None:
        session = self.session
        if session.why_unchecked:
            say(self.panel.notice, session.why_unchecked, colour=AMBER)
        else:
            notes = shape_notes(session.robot.mechanism, session.robot.setup, session.scene)
            say(self.panel.notice, *notes, colour=AMBER)
            with self._waiting("Preparing the collision checks.", _FIRST_USE):
                self.player.stand(self.start)
        if self._given:
            with self._waiting("Checking the trajectory."):
                self.player.load(self._given)
                self._judge(self._given)
        if self.panel.has_target.value:
            self.show_target()

    def run(self) -> None:
        """Serve until Ctrl-C."""
        while True:
            self.step()

    def step(self) -> None:
        """Act on what the user has done, or wait for a frame's time."""
        events = []
        with suppress(Empty):
            events.append(self._events.get(timeout=_FRAME))
            while True:
                events.append(self._events.get_nowait())
        for event, following in zip(events, [*events[1:], None], strict=False):
            action, client = event
            if event != following:  # Of a drag, only the latest place matters.
                action(client)
        self.player.advance()

    @contextmanager
    def _waiting(self, *lines: str) -> Iterator[None]:
        print(*lines, file=sys.stderr)
        say(self.panel.status, *lines, colour=AMBER)
        try:
            yield
        finally:
            say(self.panel.status)

    def _show_checked_shapes(self) -> None:
        self.stage.show_checked_shapes(self.panel.checked_shapes.value)
        self.player.stand(self.player.q)

    def _judge(self, given: Playback) -> None:
        try:
            found = self.session.check(given.rows)
        except LinkfitError as error:  # It can still be looked at.
            self._given_account = paragraphs([f"It cannot be checked. {error}"], RED)
        else:
            faults = [f"Fault: {fault.message}" for fault in found.faults]
            verdict = "It is proved free of collision, and keeps the limits that are known."
            if not found.collisions_checked:
                verdict = "It keeps its limits, but nothing is proved of collisions."
            self._given_account = paragraphs(faults, RED) or paragraphs([verdict])
            self._given_account += paragraphs(found.unchecked)
            self._fault = found.fault
        self._show_given()

    def _show_given(self) -> None:
        self.panel.account.content = self._given_account
        self.panel.to_fault.visible, self.panel.save.visible = self._fault is not None, False

    def go_to_fault(self) -> None:
        if (fault := self._fault) and not self.planned:
            self.player.pause()
            self.player.go_to(fault.row + 1.0 if fault.time is None else fault.time)
            # At the moment that it begins, the posture itself may still be a hair clear.
            self.stage.show_arm(self.player.q, fault.between is not None)
            say(self.panel.nearest, fault.message, colour=RED)

    def show_target(self) -> None:
        """Put the target on the tool at the start, or take it away."""
        panel = self.panel
        shown = panel.has_target.value
        if shown:
            with self._waiting("Preparing inverse kinematics.", _FIRST_USE):
                if self._needs_home:
                    self.start, self._needs_home = self.session.home(), False
                self.target, self.chosen = self.session.robot.forward_kinematics(self.start), None
                self._place_handle()
                self._fill_fields()
                self._solve()
        else:
            self._forget_plan()
            self._draw_branches()
        self.handle.visible = panel.target_folder.visible = panel.branch_folder.visible = shown

    def _place_handle(self) -> None:
        self.handle.wxyz, self.handle.position = quaternions(self.target), self.target[:3, 3]

    def _fill_fields(self) -> None:
        angles = np.degrees(frames.rpy_from_rotation(self.target[:3, :3]))
        self.panel.position.value = as_typed(self.target[:3, 3], 4)
        self.panel.angles.value = as_typed(angles, 2)

    def _dragged(self) -> None:
        w, x, y, z = self.handle.wxyz
        self.target = frames.pose_from_xyz_quaternion(self.handle.position, np.array([x, y, z, w]))
        self._fill_fields()
        self._solve()

    def _typed(self) -> None:
        position, angles = self._fields()
        if position is not None and angles is not None:
            self.target = frames.pose_from_xyz_rpy(position, np.radians(angles))
            self._place_handle()
        self._solve()

    def _fields(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        return three_numbers(self.panel.position.value), three_numbers(self.panel.angles.value)

    def _orientation_ticked(self) -> None:
        self.panel.angles.visible = self.panel.is_pose.value
        self._fill_fields()
        with self._waiting("Solving."):
            self._solve()

    def _solve(self) -> None:
        panel, is_whole = self.panel, all(values is not None for values in self._fields())
        target = self.target if panel.is_pose.value else self.target[:3, 3]
        self.branches = self.session.branches(target, self.start) if is_whole else []
        labels = [f"{k}: {one.remark}" for k, one in enumerate(self.branches, 1)]
        panel.branch.options = labels or [NO_BRANCH]
        panel.branch.value = panel.branch.options[0]
        panel.branches.content = "".join(
            paragraphs([label], colour_of(one))
            for label, one in zip(labels, self.branches, strict=True)
        )
        if not is_whole:
            say(panel.joints, "Type three numbers, with commas between them.", colour=RED)
        elif not labels:
            why = self.session.why_no_branch(target, self.start)
            say(panel.joints, f"No branch: {why}", colour=RED)
        self._picked()

    def _picked(self) -> None:
        """The menu says which branch is chosen. A pick from an older menu falls to the first."""
        menu = self.panel.branch
        if menu.value not in menu.options:
            menu.value = menu.options[0]
        self.chosen = self.branches[menu.options.index(menu.value)] if self.branches else None
        if self.chosen:
            say(self.panel.joints, as_typed(self.chosen.q, 5))
        is_usable = self.chosen is not None and not self.chosen.contact
        self.panel.plan.disabled = self.panel.restart.disabled = not is_usable
        self._forget_plan()
        self._draw_branches()

    def _draw_branches(self) -> None:
        shown = self.branches if self.panel.has_target.value else []
        if self.planned:
            shown = []  # They would hide the motion.
        elif not self.panel.every_branch.value:
            shown = [one for one in shown if one is self.chosen]
        shown = [one for one in shown if np.abs(one.q - self.start).max() > _ON_THE_ARM]
        self.stage.show_branches(shown, self.chosen)

    def _forget_plan(self) -> None:
        """So that no motion can be saved which leads to another place than is shown."""
        if self.planned:
            self.planned = None
            self.player.load(self._given)
        self._show_given()
        if self.panel.has_target.value:
            self.player.pause()
            self.player.stand(self.start)

    def restart(self) -> None:
        if self.chosen:
            self.start = self.chosen.q
            self._solve()

    def plan(self) -> None:
        if self.chosen is None:
            return
        self._forget_plan()
        try:
            with (
                self._waiting("Planning.", _FIRST_USE),
                warnings.catch_warnings(record=True) as notes,
            ):
                warnings.simplefilter("always", LinkfitWarning)
                self.planned = self.session.plan(self.start, self.chosen.q)
        except LinkfitError as error:
            say(self.panel.account, f"No motion. {error}", colour=RED)
            return
        told = [f"Note: {note.message}" for note in notes]
        if self.chosen.is_below_base:
            told.append("Note: this branch is below the base, where a table or a floor may be.")
        self.panel.account.content = _account(self.planned, self.target) + paragraphs(told, AMBER)
        self.panel.to_fault.visible, self.panel.save.visible = False, True
        self._draw_branches()
        self.player.load(Playback(rows_of(self.session.robot, self.planned, None, None, None)))
        self.player.play_or_pause()

    def save(self, client: Any) -> None:
        """As the browser's download, so that the server itself never writes a file."""
        if self.planned:
            table = b"".join(table_chunks(trajectory_columns(self.planned)))
            client.send_file_download("motion.csv", table, save_immediately=True)


def _account(motion: Trajectory, target: np.ndarray) -> str:
    """HTML."""
    start, goal = (",".join(f"{x + 0.0:.9g}" for x in q.round(9)) for q in motion.position[[0, -1]])
    verdict = "Collisions are not checked."
    if least := motion.clearance:
        verdict = "It is proved free of collision."
        if least.between:
            names = " and ".join(least.between)
            verdict += f" The least clearance is {1e3 * least.distance:.1f} mm, between {names}."
    told = [
        f"Planned {motion.duration:.3f} s in {len(motion.time):,} rows, to the position "
        f"{as_typed(target[:3, 3], 6)}. {verdict}",
        "The arm must be at this start before it runs. linkfit plan takes the same ends:",
    ]
    return paragraphs(told) + code([f"{flag('start')}={start}", f"{flag('goal')}={goal}"])
