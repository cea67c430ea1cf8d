"""Rows that a logger wrote more than once, and an instrument's marks for an overload."""

import numpy as np
import pytest

from linkfit import LinkfitError
from linkfit.api.records import read_records
from linkfit.files.channels.clock import read_clock
from linkfit.files.table.formats import read_table

K = np.arange(600)
ROWS = np.c_[K / 100, np.cos(K / 5), np.sin(K / 7)]


@pytest.fixture
def written(tmp_path):
    def write(rows, header="time [s],force,x"):
        path = tmp_path / "rig.csv"
        np.savetxt(path, rows, "%.9g", ",", header=header, comments="")
        return path

    return write


@pytest.mark.parametrize("times", [2, 5, 3 - K % 2, 1 + (K % 4 == 0)])
@pytest.mark.parametrize("numbered", [False, True])
def test_copied_rows_are_no_faster_sampling(written, times, numbered):
    rows = np.repeat(ROWS, times, axis=0)
    poll = np.arange(len(rows)) * numbered
    path = written(np.c_[rows, poll], "time [s],force,x,poll")
    with pytest.raises(LinkfitError, match="line 3.*repeats the time and the values.*Keep one"):
        read_records([path], "x", "force")
    of_a_log = read_clock(read_table(path), used=np.ones(len(rows), bool))
    assert of_a_log.seconds == pytest.approx(rows[:, 0])


@pytest.mark.parametrize("per_stamp", [2, 10])
@pytest.mark.parametrize("x", [ROWS[:, 2], ROWS[:, 2] * (K > 500), np.round(3 * ROWS[:, 2]), K])
def test_a_coarse_clock_is_read_with_rests_and_a_coarse_sensor(written, per_stamp, x):
    path = written(np.c_[K // per_stamp * per_stamp / 100, x], "time [s],x")
    assert read_records([path], "x").signals[0][0].time == pytest.approx(K / 100, abs=1e-3)


@pytest.mark.parametrize("mark", [9.9e37, -9.9e37, 9.91e37, 3.4028235e38, 1e30])
@pytest.mark.parametrize("column, name", [(1, "force"), (2, "x")])
def test_an_overload_is_refused_by_its_line(written, mark, column, name):
    rows = ROWS.copy()
    rows[100:103, column] = mark
    with pytest.raises(LinkfitError, match=f"line 102, column '{name}'.*overload.*102 to 104"):
        read_records([written(rows)], "x", "force", gaps=True)
