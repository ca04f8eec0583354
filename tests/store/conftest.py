import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memengine.store.database import FILE_NAME
from tests.support import HashEmbedder

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def open_old(tmp_path, open_memory):
    """Opens a copy of the store that a release wrote, after a `change` in SQL."""

    def open_one(version, change=""):
        (tmp_path / "store").mkdir()
        file = shutil.copy(FIXTURES / f"format_{version}.sqlite3", tmp_path / "store" / FILE_NAME)
        with closing(sqlite3.connect(file)) as db:
            assert db.execute("PRAGMA user_version").fetchone() == (version,)
            db.executescript(change)
        return open_memory(embedder=HashEmbedder(width=16), exact_below=0)

    return open_one
