import pytest

from linkfit import LinkfitError
from linkfit.files.channels import Channels

SEGMENT = """|
Channels|2||
Samples|3|3|
Y_Unit_Label|Newtons|g|
X_Dimension|Time|Time|
Delta_X|0,500000|0,500000|
***End_of_Header***|||
X_Value|F|tip|Comment
{0}|1,5|4,0|first
{1}|2,5|5,0
{2}|3,5|6,0
"""


def measurement(x_columns, *segments):
    head = f"LabVIEW Measurement|\nSeparator|Tab\nX_Columns|{x_columns}\n***End_of_Header***|\n"
    return (head + "".join(segments)).replace("|", "\t")


def test_channels_have_their_units_and_rows_their_lines(table):
    record = Channels(table(measurement("One", SEGMENT.format("0,0", "0,5", "1,0"))))
    assert record.matrix(["F", "tip"]).tolist() == [[1.5, 4], [2.5, 5], [3.5, 6]]
    assert (record.unit("F"), record.unit("tip")) == ("Newtons", "g")
    assert record.time().tolist() == [0, 0.5, 1] and record.table.lines.tolist() == [13, 14, 15]


def test_without_an_x_column_the_step_gives_the_time(table):
    record = Channels(table(measurement("No", SEGMENT.format("", "", ""))))
    with pytest.raises(LinkfitError, match="`rate=2`"):
        record.time(4)
    assert record.values("tip").tolist() == [4, 5, 6] and record.time().tolist() == [0, 0.5, 1]


def test_each_channel_may_have_its_own_time(table):
    rows = "X_Value|F|X_Value|tip\n0|1|0|4\n1|2|2|5\n"
    record = Channels(table(measurement("Multi", rows)))
    assert (record.time(like="F")[1], record.time(like="tip")[1]) == (1, 2)


def test_a_second_segment_is_refused_by_name(table):
    with pytest.raises(LinkfitError, match="line 22: a second segment"):
        table(measurement("One", *[SEGMENT.format(0, 1, 2)] * 2))
