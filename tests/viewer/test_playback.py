import numpy as np
import pytest

from linkfit.motion.written import Rows, Written
from linkfit.viewer.playback import Playback


def test_rows_with_velocities_are_joined_by_their_cubics():
    time = np.array([2.0, 3.0, 5.0])
    q, v = np.c_[time**3, -time], np.c_[3 * time**2, -np.ones(3)]
    playback = Playback(Rows(Written.of(q), Written.of_times(time), Written.of_rates(v)))
    between = np.array([2, 2.3, 4.1, 5])
    assert playback.at(between) == pytest.approx(np.c_[between**3, -between])
    assert playback.at(np.array([0, 9.0])) == pytest.approx(q[[0, -1]])
    assert (playback.first, playback.last, playback.pace) == (2, 5, 1)


def test_rows_with_no_times_are_counted_from_one_and_joined_by_lines():
    playback = Playback(Rows(Written.of(np.array([[0.0, 0], [1, 2], [1, 4]]))))
    assert playback.at(1.5) == pytest.approx([0.5, 1])
    assert (playback.last - playback.first) / playback.pace == pytest.approx(4)


def test_one_row_stands():
    playback = Playback(Rows(Written.of(np.array([[1.0, 2.0]]))))
    assert list(playback.at(1.001)) == [1, 2] and playback.pace == 0
