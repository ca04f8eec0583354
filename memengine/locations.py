"""Where the store is, unless it is named. A hook needs to know before it imports anything slow."""

import os
from pathlib import Path


def default_store() -> Path:
    from platformdirs import user_data_path

    return Path(os.environ.get("MEMENGINE_STORE") or user_data_path("memengine", appauthor=False))
