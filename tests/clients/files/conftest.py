import numpy as np
import pytest
from typer.testing import CliRunner

from natgrad_cli.main import app


class Commands:
    """The command line, run in this process and in a folder of its own."""

    def __call__(self, line):
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def refusal(self, line):
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 1, result.output
        return result.output

    def on(self, rows, line):
        """What a command such as `separate --causal` makes of these rows, and what it says."""
        np.save("in.npy", rows)
        said = self(f"{line} in.npy -o out.npy")
        return np.load("out.npy"), said


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()
