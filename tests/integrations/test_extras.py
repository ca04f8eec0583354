import subprocess
import sys
from importlib import import_module

import pytest

from memengine import MemengineError


@pytest.mark.parametrize(
    ("module", "library", "extra"),
    [
        ("mcp", "mcp.server", "mcp"),
        ("openai_agents", "agents", "openai-agents"),
        ("langchain", "langchain.agents.middleware", "langchain"),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"memengine.integrations.{module}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'") as raised:
        import_module(f"memengine.integrations.{module}")
    assert isinstance(raised.value, MemengineError)


def test_the_command_line_runs_without_the_extras_and_says_which_one_mcp_needs():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['mcp', 'mcp_types', 'agents', 'langchain', 'langchain_core']));"
        "from memengine.cli import main; main()"
    )
    ended = subprocess.run([sys.executable, "-c", script, "mcp"], capture_output=True, text=True, input="")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.startswith("error: This needs the extra 'mcp'")


def test_the_asyncio_example_runs(run_example):
    assert "48213" in run_example("asyncio")
