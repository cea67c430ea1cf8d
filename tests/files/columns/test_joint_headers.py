"""Which of two sets of columns holds the joints' positions."""

import numpy as np
import pytest

from linkfit import LinkfitError
from linkfit.files.columns.joints import joint_columns
from linkfit.files.table.formats import read_table

JOINTS = ["pan", "lift", "elbow"]


def chosen(tmp_path, header, columns=None):
    path, width = tmp_path / "q.csv", header.splitlines()[-1].count(",") + 1
    row = ",".join(map(str, np.arange(width) / 8))
    path.write_text(f"{header}\n{row}\n{row}\n", encoding="utf-8")
    table = read_table(path)
    table = table.renamed(columns) if columns else table
    return [column.index for column in joint_columns(table, JOINTS)[0]]


@pytest.mark.parametrize(
    "header",
    [
        "pan,lift,elbow,actual_q_0,actual_q_1,actual_q_2",
        "pan,lift,elbow,pan_actual,lift_actual,elbow_actual",
        "Soll,,,Ist,,\npan,lift,elbow,q1,q2,q3",
        "Velocity,,,Position,,\npan,lift,elbow,q1,q2,q3",
        "Commanded,,,Actual\npan,lift,elbow,q1,q2,q3",
        "Commanded,,,Actual,,\npan,lift,elbow,pan,lift,elbow",
        "Commanded,,,Actual,,\nPosition,,,Position,,\npan,lift,elbow,q1,q2,q3",
        "target,target,target,actual,actual,actual\npan,lift,elbow,q1,q2,q3",
        "Target poses of the left cell,,,,,\na,b,c,pan,lift,elbow",
        "Joint positions,,,,,\ncur1,cur2,cur3,q1,q2,q3",
        "θ\u03071,θ\u03072,θ\u03073,θ1 [deg],θ2 [deg],θ3 [deg]",
    ],
)
def test_the_measured_positions_are_chosen(tmp_path, header):
    assert chosen(tmp_path, header) == [3, 4, 5]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("Velocity,,\nq1,q2,q3", "stand under 'Velocity'"),
        ("Left,,,Right,,\npan,lift,elbow,q1,q2,q3", "could both be the position"),
    ],
)
def test_a_heading_is_not_passed_over(tmp_path, header, message):
    with pytest.raises(LinkfitError, match=message):
        chosen(tmp_path, header)


def test_names_that_are_given_replace_a_heading(tmp_path):
    assert chosen(tmp_path, "Velocity,,\nq1,q2,q3", JOINTS) == [0, 1, 2]
