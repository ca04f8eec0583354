from contextlib import ExitStack

import pytest

from tests.llm_server import ScriptedServer, says
from tests.server.support import running
from tests.support import HashEmbedder


@pytest.fixture
def start(tmp_path):
    """Starts servers on one store, with no model to load unless told otherwise."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(
            running(tmp_path / "store", **{"embedder": HashEmbedder(), "background": False, **options})
        )


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def upstream():
    with ScriptedServer(says("ok")) as scripted:
        yield scripted


@pytest.fixture
def proxy(start, upstream):
    return start(llm_base_url=upstream.url, llm_api_key="the-upstream-key")
