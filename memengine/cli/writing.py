"""`ingest`, `forget` and `reindex`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from memengine.cli import options as o
from memengine.cli.output import fail, print_json, progress_bars, say
from memengine.errors import FormatError, InvalidInputError, NotFoundError
from memengine.memory import Memory
from memengine.models import IngestResult, Problem, Progress


def ingest(
    paths: Annotated[list[Path], Argument(help="Transcript files, or folders of them.", readable=False)],
    summary_ratio: Annotated[float | None, Option(help="The share of a session that its summaries may take.")] = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
    json: o.Json = False,
) -> None:
    """Add transcripts, summarise them and index them. Exits with 1 if anything could not be read."""
    if absent := [str(path) for path in paths if not os.path.exists(path)]:  # noqa: PTH110 - it never raises
        raise FormatError(f"There is no file or folder {', '.join(absent)}. Check the path; nothing was added.")
    settings = {"embedder": embedder, "device": device, "summary_ratio": summary_ratio}
    with o.open_memory(store, namespace, config, **settings) as memory, progress_bars() as progress:
        results = [_ingest_one(memory, path, progress) for path in paths]
        result = IngestResult(
            sessions=list(dict.fromkeys(name for each in results for name in each.sessions)),
            added=sum(each.added for each in results),
            skipped=sum(each.skipped for each in results),
            problems=[problem for each in results for problem in each.problems],
        )
        for problem in result.problems:
            fail(str(problem))
        memory.flush(progress=progress)
    if json:
        print_json(result)
    elif result.sessions:
        say(f"Added {result.added} messages to {len(result.sessions)} sessions; {result.skipped} were there already.")
    raise Exit(1 if result.problems else 0)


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
    """Remove a session, some of its messages, or a whole namespace."""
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
        removed = memory.forget(session=session, message_ids=message_ids or None, everything=everything)
        with progress_bars() as progress:
            memory.flush(progress=progress)
    if json:
        print_json({"removed": removed})
    else:
        say(f"Forgot {removed} messages.")


def reindex(embedder: o.Embedder = None, device: o.Device = None, store: o.Store = None, json: o.Json = False) -> None:
    """Embed the whole store again, with another model if one is named."""
    with o.open_existing(store, "default", None, device=device) as memory, progress_bars() as progress:
        memory.reindex(embedder, progress=progress)
        figures = memory.stats()
    if json:
        print_json(figures)
    else:
        say(f"{figures.store} is indexed with {figures.embedder}.")


def _ingest_one(memory: Memory, path: Path, progress: Progress) -> IngestResult:
    """One bad file does not stop the others."""
    try:
        return memory.ingest(path, progress=progress)
    except FormatError as error:
        problem = Problem(path=str(path), message=str(error).removeprefix(f"{path}: "))
        return IngestResult(sessions=[], added=0, skipped=0, problems=[problem])
