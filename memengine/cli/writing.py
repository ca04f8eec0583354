"""`forget`, `purge` and `reindex`."""

import os
from typing import Annotated

from typer import Option

from memengine.cli import options as o
from memengine.cli.output import counted, print_json, progress_bars, say
from memengine.config import load_settings
from memengine.errors import InvalidInputError, NotFoundError


def forget(
    session: Annotated[str | None, Option(help="The session to remove, or to remove messages from.")] = None,
    message_ids: Annotated[
        list[str] | None,
        Option("--message-id", "--message-ids", help="A message to remove. May be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--everything", help="Remove the whole namespace.")] = False,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Remove a session, some of its messages, or a whole namespace. `purge` then takes them off the disk."""
    if everything == (session is not None) or (everything and message_ids):
        raise InvalidInputError(
            "Say what to forget: --session NAME, with --message-id ID if only some; or --everything."
        )
    with o.open_existing(store, namespace, config) as memory:
        if session is not None:
            held = {message.id for message in memory.messages(session)}
            if not held:
                raise NotFoundError(f"There is no session {session!r}. See `memengine sessions`.")
            if unknown := sorted(set(message_ids or []) - held):
                raise NotFoundError(f"The session has no message {unknown[0]!r}. See `memengine show {session!r}`.")
        o.warn_if_absent(memory)
        removed = memory.forget(session=session, message_ids=message_ids or None, everything=everything)
        with progress_bars() as progress:
            memory.flush(progress=progress)
    if json:
        print_json({"removed": removed})
    else:
        say(f"Forgot {counted(removed, 'message')}.")


def purge(
    timeout: Annotated[float, Option(help="How many seconds to wait for those who are reading the store.")] = 60,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Take what was forgotten, in any namespace, off the disk."""
    with o.open_existing(store, namespace, config) as memory, progress_bars() as progress:
        memory.purge(timeout=timeout, progress=progress)
    if json:
        print_json({"purged": str(memory.path)})
    else:
        say(f"Purged {memory.path}.")


def reindex(
    embedder: o.Embedder = None,
    device: o.Device = None,
    ray: o.Ray = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Embed the whole store again, with another model if one is named."""
    # The store is opened with its present model. One that a recipe or a variable names is the one to change to.
    settings = load_settings(config, {"embedder": embedder, "device": device, "ray": ray})
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    wanted = given.pop("embedder", None)
    os.environ.pop("MEMENGINE_EMBEDDER", None)
    with o.open_existing(store, "default", None, **given) as memory, progress_bars() as progress:
        memory.reindex(wanted, progress=progress)
        figures = memory.stats()
    if json:
        print_json(figures)
    else:
        say(f"{figures.store} is indexed with {figures.embedder}.")
