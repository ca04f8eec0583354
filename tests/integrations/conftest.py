import re
from pathlib import Path

import pytest

from tests.llm_server import ScriptedServer

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def run_example(tmp_path, monkeypatch, capfd):
    """Runs the example under a heading of docs/integrations.md, and returns what it printed."""

    def run_one(heading):
        section = (ROOT / "docs/integrations.md").read_text().partition(f"\n## {heading}\n")[2]
        monkeypatch.chdir(tmp_path)
        exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {})
        return capfd.readouterr().out

    return run_one
