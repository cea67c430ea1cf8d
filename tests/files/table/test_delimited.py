"""A file that is tidy already is parsed as it is, and must read as it would after tidying."""

import numpy as np
import pytest

from linkfit import LinkfitError
from linkfit.files.table import delimited
from linkfit.files.table.formats import read_table

ROWS = "".join(f"{k},0.5,é{k}\n" for k in range(400))
TIDY = {
    "plain": f"t,x,name\n{ROWS}",
    "titles": f'"Run 5, as measured\n# µm\n\nt,x,name\n[s],[mm],\n{ROWS}',
    "semicolons": f"t,x,name\n{ROWS}".replace(",", ";").replace(".", ","),
    "tabs and CRLF": f"\ufefft,x,name\n{ROWS}".replace(",", "\t").replace("\n", "\r\n"),
    "no last line end": f"t,x,name\n{ROWS}1,2,a",
    "gaps and words": f"t,x,name\n{ROWS}1,,\n2,n/a, b \nt,x,name\n",
}
UNTIDY = {
    f"{end!r}": TIDY["plain"] + end for end in ("\n", ",,\n", "//1,2,a\n", "1,2\n", "1,2,\0\n")
}
UNTIDY |= {"too wide": TIDY["plain"] + "1,2,a,b\n", "zlib": f"x^2,x,name\n{ROWS}"}


def contents(path):
    try:
        table = read_table(path)
    except LinkfitError as error:
        return str(error)
    texts = [table.text(column) for column in table.columns]
    return table.columns, table.numbers(table.columns[:2]), texts, table.lines, table.skipped


@pytest.mark.parametrize("name", TIDY | UNTIDY)
def test_tidying_changes_nothing(name, tmp_path, monkeypatch):
    path, taken, as_it_is = tmp_path / "table.csv", [], delimited._as_it_is
    path.write_bytes((TIDY | UNTIDY)[name].encode())
    direct = contents(path)
    monkeypatch.setattr(delimited, "_as_it_is", lambda *given: taken.append(as_it_is(*given)))
    np.testing.assert_equal(direct, contents(path))
    assert any(taken) == (name in TIDY)


@pytest.mark.parametrize("cell", ["100", "1.5", "-2e3"])
@pytest.mark.parametrize("separator", [", ", ",  ", " , ", ",\t", "; "])
def test_blanks_may_follow_the_separator_also_among_whole_numbers(table, separator, cell):
    rows = [["x [mm]", "y [mm]", "z [mm]", "k"], *[["400", "0", cell, "7"]] * 3]
    read = table("\n".join(map(separator.join, rows)))
    assert [column.name for column in read.columns] == ["x", "y", "z", "k"]
    assert read.numbers(read.columns).tolist() == [[400, 0, float(cell), 7]] * 3
