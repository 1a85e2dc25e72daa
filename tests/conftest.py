import os
from dataclasses import dataclass

import pytest

from meteocli.cli.app import run

# The developer's own settings must not reach the tests.
for name in [name for name in os.environ if name.startswith("METEOCLI_") and name != "METEOCLI_DEBUG"]:
    del os.environ[name]
os.environ["METEOCLI_SETTINGS"] = "none"


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in a scratch folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        capsys.readouterr()
        result = Result(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert "failed unexpectedly" not in result.err, result.err
        assert result.status == status, result.err
        return result

    return invoke
