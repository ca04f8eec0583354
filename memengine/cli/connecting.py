"""`connect`, and the line for `hook` in the help."""

import difflib
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, confirm

from memengine.cli import importing
from memengine.cli import options as o
from memengine.cli.output import counted, fail, say
from memengine.errors import HookError
from memengine.hooks import place as notes
from memengine.hooks.clients import CLIENTS
from memengine.hooks.opening import open_memory
from memengine.hooks.place import Place
from memengine.ingest import projects
from memengine.locations import default_store
from memengine.model import arguments
from memengine.text.credentials import redacted


def connect(
    client: Annotated[Literal["claude-code", "codex", "gemini", "cursor"], Argument(help="The coding agent.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Show the changes, and make none.")] = False,
    remove: Annotated[bool, Option("--remove", help="Take the hooks and the MCP server out again.")] = False,
    history: Annotated[
        bool | None, Option("--import/--no-import", help="Import its past transcripts.", show_default="ask")
    ] = None,
    url: o.Url = None,
    key: o.Key = None,
    store: o.Store = None,
    namespace: Annotated[str | None, Option(help="One for all projects, in place of each one's own.")] = None,
    config: o.Config = None,
) -> None:
    """Give a coding agent memory: add the hooks and the MCP server to its settings."""
    from memengine.hooks.connecting import Plan
    from memengine.hooks.remote import RemoteMemory

    agent, folder = CLIENTS[client], arguments.path("--store", store or default_store()).absolute()
    recipe = str(arguments.path("--config", config).absolute()) if config else None
    place = Place(str(folder), namespace or projects.DEFAULT, recipe, url, key)
    # The key stays out of the client's settings, which people share, and out of the list of processes.
    key_file = folder / "hooks" / f"{client}.key"
    named = {
        "--store": folder,
        "--namespace": namespace,
        "--config": recipe,
        "--url": url,
        "--key-file": url and key_file,
    }
    plan = Plan(agent, None if remove else [str(part) for pair in named.items() if pair[1] for part in pair])
    if dry_run:
        for path in plan.changed:
            before, after = (redacted(text[path]).splitlines() for text in (plan.before, plan.after))
            say("\n".join(difflib.unified_diff(before, after, str(path), str(path), n=0, lineterm="")))
        say("Nothing was changed." if plan.changed else "There is nothing to change.")
        return
    if remove:
        key_file.unlink(missing_ok=True)
    elif url:
        say(f"The server takes the key {RemoteMemory(place).rights['id']}.")
        notes.folder(folder)
        key_file.touch(mode=0o600)
        key_file.write_text(key or "", encoding="utf-8")
    else:
        open_memory(place).close()  # a wrong store or recipe shows now, and not in a hook
    plan.carry_out()
    say("\n".join(f"Changed {path}." for path in plan.changed) or "The settings were right already.")
    for note in filter(None, [*plan.notes, "Your memory stays in the store." if remove else agent.note]):
        say(note)
    if not remove and history is not False:
        _offer_history(sorted(agent.folder.glob(agent.history)), client, place, namespace, is_wanted=history)


def _offer_history(
    folders: list[Path], client: str, place: Place, namespace: str | None, is_wanted: bool | None
) -> None:
    if not (logs := [log for folder in folders for log in sorted(folder.rglob("*.json*")) if log.is_file()]):
        return
    found = f"{counted(len(logs), 'file')} of past sessions"
    if not (is_wanted or (sys.stdin.isatty() and confirm(f"Import {found} now?", default=True))):
        say(f"To import {found}, run `memengine connect {client}` again, with --import.")
    elif place.url:
        _send(logs, place, namespace)
    else:
        config = Path(place.config) if place.config else None
        importing.ingest(folders, store=Path(place.store), namespace=namespace, config=config)


def _send(logs: list[Path], place: Place, namespace: str | None) -> None:
    from memengine.hooks.capturing import capture
    from memengine.ingest.tail import read_tail

    for log in logs:
        said = (message for part in read_tail(log, None).parts for message in part.messages)
        if (project := projects.of_session(said)) is not None:
            try:
                with closing(open_memory(own := replace(place, namespace=namespace or project))) as memory:
                    capture(memory, own, log)
            except HookError as error:
                fail(str(error))
    say("Sent the past sessions. The server indexes them in the background.")


def hook(context: Context) -> None:
    """Handle one event of a coding agent. `memengine connect` sets that up."""
    from memengine.hooks.handling import main

    main(context.args)
