import numpy as np
import pytest
from hypothesis import given, strategies as st

from linkfit.errors import LinkfitError
from linkfit.files.table import Table, delimited
from linkfit.files.table.formats import FORMATS, read_table
from linkfit.files.table.headers import Column
from linkfit.files.table.tidy import MAX_LINE
from linkfit.files.table.writing import write_table

VALUES = [[0.5, -1.25, 3], [1234.5, 0.002, 4]]


def xyz(table):
    return table.numbers([table.column(name) for name in "xyz"])


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n0.5,-1.25,3\n1234.5,2e-3,4",
        "\ufeffX, Y, Z\r\n0.5, -1.25, 3\r\n\r\n1234.5, 0.002, 4\r\n,,\r\n",
        "x,y,z\r0.5,-1.25,3\r1234.5,0.002,4\r",
        "sep=;\nx;y;z;\n0,5;−1,25;3;\n1.234,5;0,002;4;\n",
        "x\ty\tz\n0,5\t-1,25\t3\n1\u00a0234,5\t0,002\t4\n",
        "x,y,z\n-,-,-\n0.5,-1.25,3\n1234.5,0.002,4\n",
        "x|y|z\n0.5|-1.25|3\n1234.5|0.002|4\n",
        "# x y z\n  0.5   -1.25  3\n# a pause\n1234.5  0.002  4\n",
        "x [m]  y [m]  z [m]\n0.5 -1.25 3\n1234.5 0.002 4\n",
        'Run 7, as measured\nRate,1000,\n\n"x","y","z"\n"0.5","-1.25","3"\n"1,234.5","0.002","4"\n',
        "Where,Where,Where\nx,y,z\nm,m,m\n0.5,-1.25,3\n1234.5,0.002,4\n",
        'z,y,x,note\n3,-1.25,0.5,"two\nlines; 1,2"\n4,0.002,1234.5\n',
        "label,x,y,z\n#1,0.5,-1.25,3\n#2,1234.5,0.002,4\n",
        "x,y,z\nm,m,m\n0.5,-1.25,3\n\nx,y,z\nm,m,m\n1234.5,0.002,4\n",
        "```csv\nx,y,z\n0.5,-1.25,3\n1234.5,0.002,4\n```\n",
    ],
)
def test_spellings_give_the_same_numbers(table, text):
    assert xyz(table(text)).tolist() == VALUES


@pytest.mark.parametrize("header", ["x [mm]", "x (mm)", "x_mm", "X/mm", "x in mm", "x\nmm"])
def test_units(table, header):
    assert table(f"{header}\n1.5\n2.5\n").column("x").unit == "mm"


def test_one_column_with_decimal_commas(table):
    read = table("force in N\n0,5\n1,5\n")
    assert read.numbers([read.column("force")]).tolist() == [[0.5], [1.5]]


def test_a_name_that_ends_like_a_unit_is_a_name(table):
    assert table("joint_s,joint_l\n1,2\n").column("joint_s").unit == ""


def test_gaps_are_nan_and_rows_keep_their_lines(table):
    read = table("title\nx,y,z,status\n,,,failed\n\n#N/A,n/a,3,ok\n1,2,3,ok\n")
    assert np.isnan(xyz(read)).sum(axis=1).tolist() == [3, 2, 0]
    assert read.lines.tolist() == [3, 5, 6]


def test_no_header_and_numeric_names(table):
    bare = table("1.5,2\n3,4\n")
    assert not bare.named and bare.numbers(bare.columns).tolist() == [[1.5, 2], [3, 4]]
    assert len(table("1,2\n3,4\n", expect=["1", "2"])) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("x,y,z\n", "no rows"),
        ("x,y,z\n1,2,3\n1,about 2,3\n", "line 3, column 'y': 'about 2' is not a number"),
        ("x,y,z\n1,2,3\n1,2\n1,2,3\n", "line 3: the row has 2 cells"),
        ("x,y,z\n1,2,3\n1,234.5,2,3\n1,2,3\n", "line 3: the row has 4 cells"),
        ("x,y,z\n0,5,1,5,2,5\n", "line 2: the row has 6 cells"),
        ("1,2\n1,2,3,4,5\n1,2,3,4,5\n", "line 1: the row has 2 cells"),
        ('x,y,z\n0.5,"1,234",3\n', "thousands"),
        ("x;y;z\n0,5;1.234;3,5\n", "thousands"),
        ('x,y,z\n1,2,3\n1,2,"3\n1,2,3\n', "line 3: the quotes"),
        ("x,y,z\n1,2,3\n1,1_000,3\n", "'1_000' is not a number"),
        ('x y z\n1 2 3\n1 2" 3\n', "is not a number"),
        ("x,x,y,z\n1,2,3,4\n", "could both be x"),
        ("a,y,z\n1,2,3\n", "no column 'x'"),
        ("x,y,z\n1,2,3\n".encode("utf-16-le"), "UTF-8"),
        pytest.param("1," * MAX_LINE, "longer than", id="long"),
        pytest.param("x,y,z\n" + "1,2,3\n" * 400 + "1," * MAX_LINE, "402: it is longer", id="late"),
        pytest.param("x,y,z\n" + "1,2,3\n" * 400 + "1,2\n1,2,3,4\n", "402: the row", id="ragged"),
    ],
)
def test_faults_name_their_cause(table, text, cause):
    with pytest.raises(LinkfitError, match=cause):
        xyz(table(text))


def test_a_quoted_cell_may_span_blocks(table, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE", 1001)
    read = table("x,note\n1,plain\n" + '2,"a\nb"\n' * 9000)
    assert len(read) == 9001 and read.lines[-1] == 18001
    assert set(read.text(read.column("note"))) == {"plain", "a b"}


@pytest.mark.parametrize("separator", [",", " "])
def test_plain_numbers_are_held_as_floats_and_keep_their_text(table, separator):
    names, row = [f"c{k}" for k in range(45)], [f"00{k}.50" for k in range(45)]
    read = table(f"{separator.join(names)}\n{separator.join(row)}\n")
    assert [column.tolist() for column in read.cells] == [[k + 0.5] for k in range(45)]
    assert [read.text(column)[0] for column in read.columns] == row


def test_quotes_in_comments_and_inch_marks_open_no_cell(table):
    read = table('x,note\n1,6" pipe\n# so,"to say\n2,a"\n3, "b ""c"""\n')
    assert read.text(read.column("note")).tolist() == ['6" pipe', 'a"', 'b "c"']
    assert read.lines.tolist() == [2, 4, 5]


def test_a_file_of_many_blocks_loses_no_row(table):
    read = table("x,y\n" + "".join(f"{k},0.5\n" for k in range(250_000)) + "# end")
    assert np.array_equal(read.numbers(read.columns)[:, 0], np.arange(250_000))
    assert read.skipped == {250_002: "# end\n"}


@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=20))
def test_numbers_come_back_exactly(tmp_path_factory, rows):
    path, values = tmp_path_factory.mktemp("table") / "out.csv", np.array(rows)
    write_table(path, {"row": np.arange(len(rows)), "a": values[:, 0], "b": values[:, 1]})
    read = read_table(path)
    np.testing.assert_array_equal(read.numbers(read.columns[1:]), values)


def test_text_is_no_formula_and_comes_back(tmp_path):
    labels = ["=1+1", "@cmd", "-2.5", "007", 'a "b", c', "# no comment"]
    write_table(tmp_path / "out.csv", {"=name": np.array(labels), "x": np.arange(6.0)})
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[:4] == ["'=name,x", "'=1+1,0.0", "'@cmd,1.0", "-2.5,2.0"]
    read = read_table(tmp_path / "out.csv")
    assert read.text(read.column("=name")).tolist() == labels


def test_an_error_carries_its_place(table):
    with pytest.raises(LinkfitError) as caught:
        xyz(table("title\nx,y [mm],z\n1,2,3\n\n1,two,3\n"))
    error = caught.value
    assert (error.file[-9:], error.line, error.column) == ("table.csv", 5, "y [mm]")


def test_titles_and_comments_are_kept(table):
    read = table("Run 7\nx,y,z\nm,m,m\n1,2,3\n# a pause\n4,5,6\n")
    assert read.skipped == {1: "Run 7\n", 5: "# a pause\n"}


def test_infinity_gaps_and_a_lone_column_are_written(tmp_path):
    values = [1.5, np.nan, -np.inf, 1e-7, 2.0, 3.0, 4.0]
    write_table(tmp_path / "out.csv", {"x": np.array(values)})
    read = read_table(tmp_path / "out.csv")
    np.testing.assert_array_equal(read.numbers(read.columns)[:, 0], values)


def test_a_format_is_one_function_and_one_line(monkeypatch):
    def read_made_up(path, _expect):
        return Table.of_arrays(path, [Column(0, "x [mm]", "x", "mm")], [np.arange(3)])

    monkeypatch.setattr(delimited, "read_made_up", read_made_up, raising=False)
    monkeypatch.setitem(FORMATS, ".made", f"{delimited.__name__}:read_made_up")
    read = read_table("poses.MADE")
    assert read.numbers([read.column("X")]).tolist() == [[0], [1], [2]]


def test_expected_names_may_be_numbers(tmp_path):
    (tmp_path / "q.csv").write_text("1,2,3\n0.1,0.2,0.3\n")
    assert [column.name for column in read_table(tmp_path / "q.csv", [*"123"]).columns] == [*"123"]


def test_a_renamed_column_keeps_its_whole_unit(table):
    read = table("x_in,v_mm_s,acc_mm_s2\n1,2,3\n", names=["x", "v", "a"])
    assert [column.unit for column in read.columns] == ["in", "mm/s", "mm/s²"]
