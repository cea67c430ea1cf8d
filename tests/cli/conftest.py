from types import SimpleNamespace

import pytest

from linkfit.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. Arguments with blanks in them follow it."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert "Traceback" not in err and "Unexpected" not in err
        return SimpleNamespace(status=status, out=out, err=err)

    return run
