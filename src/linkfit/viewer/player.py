"""The part of the view that moves the arm: along a trajectory, or to a posture."""

import time

import numpy as np

from linkfit.viewer.panel import Panel, say
from linkfit.viewer.playback import Playback
from linkfit.viewer.session import Session
from linkfit.viewer.stage import RED, Stage

#: Of the tool's path: enough to bend between few rows, and to keep the corners of a long cycle.
_PATH_POINTS = 1000, 20_000


class Player:
    """`q` (joints,) is the posture that is shown."""

    def __init__(self, session: Session, stage: Stage, panel: Panel, q: np.ndarray) -> None:
        self._session, self._stage, self._panel, self.q = session, stage, panel, q
        self.playback: Playback | None = None
        self.moment = 0.0
        self._clock: float | None = None  # When the moment was last advanced, while it plays.

    @property
    def is_playing(self) -> bool:
        return self._clock is not None

    def load(self, playback: Playback | None) -> None:
        self.pause()
        self.playback, self._panel.motion_folder.visible = playback, playback is not None
        if playback is None:
            self._stage.show_path(np.zeros((0, 3)))
            return
        slider = self._panel.moment
        slider.label = "Time (s)" if playback.rows.time else "Row"
        # A slider needs a length, even for one row.
        slider.min, slider.max = playback.first, max(playback.last, playback.first + slider.step)
        count = np.clip(len(playback.rows), *_PATH_POINTS)
        q = playback.at(np.linspace(playback.first, playback.last, count))
        self._stage.show_path(self._session.robot.forward_kinematics(q)[:, :3, 3])
        self.go_to(playback.first)

    def stand(self, q: np.ndarray) -> None:
        self.q = q
        is_touching, nearest = self._session.nearest(q)
        self._stage.show_arm(q, is_touching)
        say(self._panel.nearest, *nearest, colour=RED if is_touching else None)

    def go_to(self, moment: float, move_slider: bool = True) -> None:
        if self.playback is None:
            return
        self.moment = moment
        if move_slider:
            self._panel.moment.value = moment
        self.stand(self.playback.at(moment))

    def scrub(self, moment: float) -> None:
        self.pause()
        self.go_to(moment, move_slider=False)  # It would fight the hand that drags it.

    def play_or_pause(self) -> None:
        if self.is_playing:
            self.pause()
        elif self.playback:
            if self.moment >= self.playback.last:
                self.go_to(self.playback.first)
            self._clock, self._panel.play.label = time.monotonic(), "Pause"

    def pause(self) -> None:
        self._clock, self._panel.play.label = None, "Play"

    def advance(self) -> None:
        """Catch up with the clock, so that a slow frame does not slow the motion."""
        if self._clock is None or self.playback is None:
            return
        now = time.monotonic()
        moment = self.moment + (now - self._clock) * self.playback.pace
        self._clock = now
        self.go_to(min(moment, self.playback.last))
        if moment >= self.playback.last:
            self.pause()
