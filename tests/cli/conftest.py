from types import SimpleNamespace

import pytest

from linkfit.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert "Traceback" not in err and "Unexpected" not in err
        return SimpleNamespace(status=status, out=out, err=err)

    return run
