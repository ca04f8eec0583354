import os

import pytest

from tests.llm_server import ScriptedServer
from tests.support import HashEmbedder


@pytest.fixture(autouse=True)
def _no_openai_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def open_llm(open_memory, server):
    """Opens memories that summarise through the scripted server."""
    return lambda **settings: open_memory(
        **{"embedder": HashEmbedder(), "summarizer": "openai", **server.settings, **settings}
    )
