"""Where a hook's memory is, and the folder in which hooks keep their own notes."""

import json
import os
import time
import traceback
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from memengine import errors

_KEPT_FAILURES = 20
_KEPT_SECONDS = 7 * 24 * 3600
_QUOTE_NO_TEXT = (errors.StoreError, errors.EmbedderError, errors.SettingsError, errors.HookError, OSError)


@dataclass(frozen=True)
class Place:
    store: str
    """With a `url`, only the hooks' own notes are kept there."""
    namespace: str
    config: str | None = None
    url: str | None = None
    key: str | None = None

    def notes(self, *subject: str) -> Path:
        """The file for something of this memory's."""
        name = sha256(json.dumps([self.url, self.namespace, *subject]).encode()).hexdigest()[:24]
        return folder(self.store, "notes") / f"{name}.json"


def folder(store: str | Path, name: str = "") -> Path:
    for each in (Path(store), Path(store, "hooks"), made := Path(store, "hooks", name)):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    return made


def read(file: Path) -> Any:
    """None if it is absent, or empty after a power cut. Notes only save work."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def write(file: Path, value: object) -> None:
    draft = file.with_suffix(f".{os.getpid()}")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(value), encoding="utf-8")
    draft.replace(file)


def note_failure(store: str | Path, what: str, error: BaseException) -> None:
    """An error's message may quote a prompt, so most are noted by their type and place alone."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    cause = str(error) if isinstance(error, _QUOTE_NO_TEXT) else f"{type(error).__name__}{where}."
    write(folder(store) / "failures.json", [*_recent(store), [time.time(), f"{what}: {cause}"]][-_KEPT_FAILURES:])


def failures(store: str | Path) -> list[str]:
    """The last week's, oldest first."""
    return [f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(at))} {text}" for at, text in _recent(store)]


def _recent(store: str | Path) -> list[Any]:
    noted = read(file) if (file := Path(store, "hooks", "failures.json")).is_file() else None
    return [each for each in noted or [] if each[0] > time.time() - _KEPT_SECONDS]
