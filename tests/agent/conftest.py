import pytest

from tests.llm_server import ScriptedServer
from tests.support import HashEmbedder


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def open_llm(open_memory, server):
    return lambda **settings: open_memory(**{"embedder": HashEmbedder(), **server.settings, **settings})
