"""`forget`, `purge`, `reindex`, `fork`, `doctor` and `backup`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from memengine.cli import options as o
from memengine.cli.output import counted, plain, print_json, progress_bars, say
from memengine.config import load_settings
from memengine.errors import InvalidInputError, NotFoundError
from memengine.hooks.place import failures
from memengine.locations import default_store
from memengine.model import arguments

if TYPE_CHECKING:
    from memengine.model.results import Diagnosis


def forget(
    session: Annotated[str | None, Option(help="The session to remove, or to remove messages from.")] = None,
    message_ids: Annotated[
        list[str] | None,
        Option("--message-id", help="A message to remove. May be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--everything", help="Remove the whole namespace.")] = False,
    fact: Annotated[str | None, Option(help="The id of a fact to cut out of its messages.")] = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Remove a fact, a session, some of its messages, or a namespace. `purge` then takes them off the disk."""
    if everything + (session is not None) + (fact is not None) != 1 or (message_ids and session is None):
        raise InvalidInputError(
            "Say what to forget: --session NAME, with --message-id ID if only some; --fact ID; or --everything."
        )
    with o.open_existing(store, namespace, config) as memory:
        if session is not None:
            held = {message.id for message in memory.messages(session)}
            if not held:
                raise NotFoundError(f"There is no session {session!r}. See `memengine sessions`.")
            if unknown := sorted(set(message_ids or []) - held):
                raise NotFoundError(f"The session has no message {unknown[0]!r}. See `memengine show {session!r}`.")
        o.warn_if_absent(memory)
        removed = memory.forget(session=session, message_ids=message_ids or None, everything=everything, fact=fact)
        with progress_bars() as progress:
            memory.flush(progress=progress)
    if json:
        print_json({"removed": removed})
    else:
        say(f"Forgot {'a fact of ' * bool(fact)}{counted(removed, 'message')}.")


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


def fork(
    session: Annotated[str, Argument(help="The session to copy.")],
    until: Annotated[str, Option(help="The id of the last message to copy. `memengine show SESSION` lists ids.")],
    name: Annotated[str | None, Option(help="The copy's name.", show_default="SESSION-fork-N")] = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Copy a session without its later turns, and print the copy's name."""
    with o.open_existing(store, namespace, config) as memory:
        copy = memory.fork(session, until=until, name=name)
    if json:
        print_json({"session": copy})
    else:
        say(copy)


def doctor(
    repair: Annotated[bool, Option("--repair", help="Rebuild what is damaged, and do the pending work.")] = False,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Check every namespace of the store. The exit status is 1 if it is damaged; pending work is not damage."""
    hook_failures = failures(arguments.path("--store", store or default_store()))
    for each in hook_failures if not json else ():  # first, as hooks that use a server have no store here
        say(plain(f"{'hook':<8}", "yellow"), each)
    with o.open_existing(store, namespace, config) as memory, progress_bars() as progress:
        diagnosis = memory.doctor(repair=repair, progress=progress)
    if json:
        print_json(diagnosis.model_dump() | {"hook_failures": hook_failures})
    else:
        _print(diagnosis, repair)
    if not diagnosis.ok:
        raise Exit(1)


def backup(
    path: Annotated[Path, Argument(help="A new or empty folder.")],
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Copy every namespace of the store, which may be in use. The copy is a store."""
    with o.open_existing(store, namespace, config) as memory:
        copy = memory.backup(path)
    if json:
        print_json({"path": str(copy)})
    else:
        say(f"Copied {memory.path} to {copy}.")


def _print(diagnosis: "Diagnosis", repair: bool) -> None:
    for label, style, found in (
        ("repaired", "green", diagnosis.repaired),
        ("pending", "yellow", diagnosis.pending),
        ("damaged", "bold red", diagnosis.damage),
        ("failed", "bold red", diagnosis.failures),
    ):
        for each in found:
            say(plain(f"{label:<8}", style), str(each))
    if not diagnosis.damage:
        say("No damage.")
    elif not repair:
        say("Run `memengine doctor --repair`.")
    elif any(finding.part == "archive" for finding in diagnosis.damage):
        say("The archive cannot be rebuilt. Restore a backup, or save what can be read with `memengine export`.")
