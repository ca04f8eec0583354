"""The flags that verbs share."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from memengine.errors import InvalidInputError, StoreError
from memengine.ingest import projects
from memengine.locations import default_store
from memengine.memory import Memory
from memengine.model import arguments
from memengine.tools import lookup

Store = Annotated[
    Path | None, Option(envvar="MEMENGINE_STORE", help="The store's folder.", show_default="your data folder")
]
Namespace = Annotated[
    str, Option(envvar="MEMENGINE_NAMESPACE", help="Whose memory to use; . is this folder's project.")
]
Config = Annotated[Path | None, Option(envvar="MEMENGINE_CONFIG", help="A TOML file of settings.")]
Url = Annotated[str | None, Option(envvar="MEMENGINE_URL", help="Use the `memengine serve` at this address.")]
Key = Annotated[str | None, Option(envvar="MEMENGINE_KEY", help="That server's key.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Embedder = Annotated[str | None, Option(help="A sentence-transformers model's name or folder.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda or cuda:N.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over a Ray cluster; `local` starts one.")]
Workers = Annotated[int | None, Option(help="How many processes summarise.")]
Session = Annotated[str | None, Option(help="Only this session.")]
Since = Annotated[str | None, Option(help="Only from this time on (ISO 8601).")]
Until = Annotated[str | None, Option(help="Only before this time (ISO 8601).")]
Where = Annotated[list[str] | None, Option(help="Only where metadata has KEY=VALUE. May be repeated.")]
Now = Annotated[str | None, Option(help='The time that "last week" is counted from.')]

_log = logging.getLogger(__name__)


def open_memory(store: Path | None, namespace: str, config: Path | None, **settings: Any) -> Memory:
    return Memory(store, namespace=namespace_named(namespace), config=config, **{"background": False, **settings})


def namespace_named(namespace: str) -> str:
    return projects.namespace_of(Path.cwd()) if namespace == "." else namespace


def open_existing(store: Path | None, namespace: str, config: Path | None, **settings: Any) -> Memory:
    """A mistyped folder is an error, not a new and empty memory."""
    folder = arguments.path("--store", store or default_store())
    if not Memory.exists(folder):
        raise StoreError(f"There is no store in {folder}. Make one with `memengine ingest`, or name one with --store.")
    return open_memory(folder, namespace, config, **settings)


def warn_if_absent(memory: Memory, session: str | None = None) -> None:
    """After an empty result. A mistyped name must not pass for a memory that knows nothing."""
    if not (sessions := memory.sessions()):
        _log.warning("%s Check --namespace and --store.", lookup.emptiness(memory, is_local=True))
    elif session is not None and session not in sessions:
        _log.warning("There is no session %r. See `memengine sessions`.", session)


def parse_where(pairs: list[str] | None) -> dict[str, Any]:
    """A value is JSON if it can be (`3`, `true`, `"3"`, `{"a": 1}` as a whole), and else text."""
    fields: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if isinstance(whole := _json_or_text(pair), dict):
            fields |= whole
        elif equals:
            fields[key] = _json_or_text(value)
        else:
            raise InvalidInputError(f"--where is {pair!r}. Write it as KEY=VALUE.")
    return fields


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
