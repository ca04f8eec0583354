import pytest

from tests.hooks.support import repository, settle


@pytest.fixture(autouse=True)
def _no_clients_variables(monkeypatch):
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "shop")


@pytest.fixture
def store(tmp_path):
    yield tmp_path / "store"
    settle(tmp_path / "store")
