import numpy as np
import pytest

from linkfit.errors import LinkfitError, LinkfitWarning

FIXED = "x,y\n" + "0.1250,0.2500\n" * 12


@pytest.mark.parametrize("labels", [["A1", "#A2", "% fill", "//4"], ["#A", "#B"], ["#A", "B", "C"]])
@pytest.mark.parametrize("separator", ",;\t")
def test_labels_that_start_like_comments(table, labels, separator):
    rows = [["name", "x", "y"], *([label, str(k), "0.5"] for k, label in enumerate(labels))]
    with pytest.warns(LinkfitWarning, match="starts like a comment is read as a row"):
        read = table("".join(separator.join(row) + "\n" for row in rows) + "# end, at last, 2\n")
    assert read.text(read.column("name")).tolist() == labels
    assert read.numbers([read.column("x")])[:, 0].tolist() == list(range(len(labels)))


def test_the_first_label_without_a_header(table):
    with pytest.warns(LinkfitWarning, match="line 1"):
        assert len(table("#A,1,2\nB,3,4\n")) == 2


def test_numbers_left_out_are_told_by_line(table):
    with pytest.warns(LinkfitWarning, match=r"commented out are not read \(lines 2, 4\)"):
        assert len(table("x,y,z\n#9,9,9\n1,2,3\n# 4,5,6\n# run 2\n")) == 1
    with pytest.warns(LinkfitWarning, match=r"commented out are not read \(line 3\)"):
        assert len(table("name,x,y\nB,1,2\n# C,3,4\n")) == 1
    with pytest.warns(LinkfitWarning, match=r"above the header are not read \(line 2\)"):
        table("a,b,c\n1,2,3\n\nt,u,v,w,x,y,z\n" + "1,2,3,4,5,6,7\n" * 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x\nA,1\nTotal,1\n", "line 3: 'Total' looks like a summary"),
        ("name,x\nA,1\nB,2\nMEAN:,1.5\nMax,2\n", "line 4: 'MEAN:'"),
        ("x,name\n1,A\n1,Sum (2 rows)\n", "line 3: 'Sum"),
        ("x,y\n1,2\n3,4\nAverage,3\n", "line 4: 'Average'"),
        ("x,y\n1,2\n3,4\n\nroll,pitch\n5,6\n", "line 5: .* second table"),
        ("x,y\n1,2\n3,4\n\na,b,c\n5,6,7\n", "line 5: .* second table"),
        ("x,y\n1,2\n\nx,y,u,v,w\n1,2,3,4,5\n4,5,6,7,8\n", "line 4: .* second table"),
        ("x [mm],y [mm]\n1,2\nx [m],y [m]\n3,4\n", "line 3: .* second table"),
        ("name,x,y\nAll lengths in mm,,\nB,1,2\n", "line 2: this remark"),
        ('x,orientation\n1,"{x: 0, y: 1, z: 0, w: 0}"\n', "several numbers"),
        ('x,rpy\n1,"[180°, 0°, 90°]"\n', "several numbers"),
        (FIXED + "0.1250,0.2", "line 14: .* cut off"),
        (FIXED + "0.1250", "line 14: .* cut off"),
        ('x,q\n1,"[1, 2]"\n2,"[1, 2, 3]"\n', "line 3, column 'q': .* no list of 2"),
        ("name;q\n['a', 'b'];[1, 2]\n['b', 'a'];[1, 2]\n", "line 3, .* names changes"),
    ],
)
def test_rows_that_are_no_data(table, text, cause):
    with pytest.raises(LinkfitError, match=cause):
        table(text)


@pytest.mark.parametrize(
    "text", [FIXED + "0.1250,0.2500", FIXED + "0.1,0.2\n", "x,kind\n1,mean\n2,mean\n"]
)
def test_ordinary_last_rows(table, text):
    assert len(table(text)) == len(text.splitlines()) - 1


@pytest.mark.parametrize(
    "cell", ["[0.5, -1, 2e3]", "(0.5,-1,2000)", "[ 0.5 -1.  2000. ]", "p[0.5,-1,2e3]", "0.5 -1 2e3"]
)
def test_a_list_gives_columns(table, cell):
    read = table(f'id,q_mm,note\n007,"{cell}",a\n008,,b\n')
    assert [column.name for column in read.columns] == ["id", "q[1]", "q[2]", "q[3]", "note"]
    assert read.columns[1].unit == "mm" and read.text(read.columns[0]).tolist() == ["007", "008"]
    np.testing.assert_array_equal(read.numbers(read.columns[1:4]), [[0.5, -1, 2000], [np.nan] * 3])


def test_a_list_of_names_names_the_columns(table):
    read = table("""name,position\n"['lift', 'pan']","[1, 2]"\n""")
    assert read.numbers([read.column("pan/position")]).tolist() == [[2]]


@pytest.mark.parametrize("cell", ["pi/2", "-π", "45°30'"])
def test_an_angle_that_is_not_read_is_no_label(table, cell):
    read = table(f"x,rx\n1,{cell}\n")
    assert read.is_numeric(read.column("rx"))


def test_a_header_of_amounts(table):
    assert table("time,0°,45°\n0.5,1,2\n").column("45°").index == 2


def test_the_numbers_tell_a_summary_from_a_posture(table):
    rows = "name,q1,q2\nA,1,5\nB,2,4\nC,3,4.5\n"
    assert len(table(f"{rows}min,-3,-3\nmax,3.1,3.1\n")) == 5
    for summary in ("Min,1,4\nMax,3,5\n", "Maximum,3,5\n", "RMS,2.2,4.5\n"):
        with pytest.raises(LinkfitError, match="line 5: .* summary"):
            table(rows + summary)


def test_a_cut_exponent_is_refused_and_a_line_break_says_that_a_row_is_whole(table):
    rows = "x,y\n" + "1,2.5000e-05\n" * 12
    for last in ("1,2.5000e-0", "1,2.5000", "1,2"):
        with pytest.raises(LinkfitError, match="line 14: .* cut off.* line break"):
            table(rows + last)
        assert len(table(f"{rows}{last}\n")) == 13
    assert len(table(rows + "1,2.5000E+01")) == 13


def test_rounded_numbers_are_not_taken_for_a_cut_file(table):
    for values in np.random.default_rng(0).random((100, 80)).round(4):
        assert len(table("x\n" + "\n".join(map(str, values[:-1])) + "\n0.25")) == 80


def test_settings_above_the_header_are_no_rows(table):
    head = "Channels,2\nSamples,4,4\nUnits,mm,kN\nX0,0,0\nt,x,force\n"
    read = table(head + "0.5,1,2\n" * 4)
    assert read.numbers(read.columns).tolist() == [[0.5, 1, 2]] * 4
    assert read.unit_of(read.column("x"), "length") == "mm" and read.column("force").unit == "kN"
    assert len(table("id,x\nhome,1\nid,x\n2,2\n3,3\n")) == 3
