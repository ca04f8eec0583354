import pytest

from tests.support import quarter
from tests.window.support import NoEmbedder


@pytest.fixture
def agent(open_memory):
    """A memory that fails any test in which the window reaches for the embedding model."""
    return open_memory(embedder=NoEmbedder(), token_counter=quarter)
