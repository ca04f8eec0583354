import json
import sys
from dataclasses import dataclass

import pytest

from memengine.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(monkeypatch, capfd):
    """Runs the command line in this process, on the default store."""

    def run_one(*arguments):
        monkeypatch.setattr(sys, "argv", ["memengine", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code or 0, *capfd.readouterr())

    return run_one
