"""`ingest` and `export`."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Exit, Option

from memengine.cli import options as o
from memengine.cli.output import counted, fail, print_json, print_table, progress_bars, say
from memengine.errors import FormatError, InvalidInputError
from memengine.ingest.formats import document
from memengine.ingest.sources import STANDARD_STREAM
from memengine.memory import Memory
from memengine.model.results import PASSED_OVER, IngestResult, Problem
from memengine.text.dates import DateOrder


def ingest(
    paths: Annotated[
        list[Path],
        Argument(help="Transcript files, archives or folders of them; - for standard input.", readable=False),
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Show what was detected, and add nothing.")] = False,
    date_order: Annotated[DateOrder | None, Option(help="Whether 03/04/2025 has the day or the month first.")] = None,
    summary_ratio: Annotated[float | None, Option(help="The share of a session that its summaries may take.")] = None,
    store: o.Store = None,
    namespace: Annotated[
        str | None,
        Option(
            envvar="MEMENGINE_NAMESPACE",
            help="Whose memory to use.",
            show_default="default, or in a folder each coding session's project",
        ),
    ] = None,
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
    ray: o.Ray = None,
    workers: o.Workers = None,
    json: o.Json = False,
    redact: Annotated[bool | None, Option(help="Replace credentials with placeholders.", show_default="redact")] = None,
    include_forgotten: Annotated[bool, Option("--include-forgotten", help="Add forgotten messages again.")] = False,
) -> None:
    """Add transcripts, summarise them and index them. Exits with 1 if anything could not be read."""
    if absent := [str(path) for path in paths if path != STANDARD_STREAM and not os.path.exists(path)]:  # noqa: PTH110
        raise FormatError(f"There is no file or folder {', '.join(absent)}. Check the path; nothing was added.")
    settings = {"embedder": embedder, "device": device, "ray": ray, "workers": workers, "summary_ratio": summary_ratio}
    with (
        nullcontext() if dry_run else _resumable(),
        _folder(store, dry_run) as folder,
        o.open_memory(
            folder,
            "default" if namespace is None else namespace,
            config,
            redact=redact,
            **({} if dry_run else settings),
        ) as memory,
        progress_bars() as progress,
    ):
        read = partial(
            memory.ingest,
            progress=progress,
            date_order=date_order,
            dry_run=dry_run,
            include_forgotten=include_forgotten,
            embed_ahead=True,
        )
        result = _together(
            [_ingest_one(partial(read, by_project=namespace is None and path.is_dir()), path) for path in paths]
        )
        for problem in result.problems:
            fail(str(problem))
        if not dry_run:
            memory.flush(progress=progress)
    if json:
        print_json(result)
    elif dry_run:
        _print_plan(result)
    else:
        _print_outcome(result)
    if not json and set(result.namespaces) - {memory.namespace}:
        say(f"Each project or user has a namespace: {', '.join(result.namespaces)}. Give --namespace to ask one.")
    raise Exit(1 if result.problems else 0)


def export(
    path: Annotated[
        Path, Argument(help="The file to write, packed if it ends in .gz; - for standard output.", readable=False)
    ] = STANDARD_STREAM,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file even if it is not an export.")] = False,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Write a namespace's messages as JSON Lines that `ingest` restores."""
    with o.open_existing(store, namespace, config) as memory:
        if not memory.sessions():
            raise InvalidInputError(f"Namespace {namespace!r} holds no messages. Check --namespace and --store.")
        exported = memory.export(path, overwrite=overwrite)
    if path == STANDARD_STREAM:
        return
    if json:
        print_json({"exported": exported})
    else:
        say(f"Exported {counted(exported, 'message')} to {path}.")


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        fail("Interrupted. What was added is kept; run the same command to finish.")
        raise


@contextmanager
def _folder(store: Path | None, dry_run: bool) -> Iterator[Path | None]:
    """A dry run makes no store."""
    if dry_run and not Memory.exists(store):
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
    else:
        yield store


def _ingest_one(read: Callable[[Path], IngestResult], path: Path) -> IngestResult:
    """One bad file does not stop the others."""
    try:
        return read(path)
    except FormatError as error:
        problem = Problem(path=str(path), message=str(error).removeprefix(f"{path}: "))
        return IngestResult(sessions=[], added=0, skipped=0, problems=[problem])


def _together(results: Sequence[IngestResult]) -> IngestResult:
    return IngestResult(
        sessions=list(dict.fromkeys(name for each in results for name in each.sessions)),
        added=sum(each.added for each in results),
        skipped=sum(each.skipped for each in results),
        problems=[problem for each in results for problem in each.problems],
        files=[file for each in results for file in each.files],
        redacted=sum(each.redacted for each in results),
        forgotten=sum(each.forgotten for each in results),
        corrected=sum(each.corrected for each in results),
        outdated=sum(each.outdated for each in results),
        namespaces=list(dict.fromkeys(name for each in results for name in each.namespaces)),
    )


def _amount(result: IngestResult) -> str:
    return f"{counted(result.added, 'message')} to {counted(len(result.sessions), 'session')}"


def _print_plan(result: IngestResult) -> None:
    if result.files:
        rows = [(f.path, f.format or "unknown", len(f.sessions), f.added, f.skipped) for f in result.files]
        print_table(["File", "Format", "Sessions", "New", "There already"], rows)
        say(f"Would add {_amount(result)}. Nothing was written.")
    _print_withheld(result, "Would redact", "Would leave out", "Would take out")


def _print_withheld(result: IngestResult, redacted: str, left_out: str, took_out: str) -> None:
    if result.redacted:
        say(f"{redacted} {counted(result.redacted, 'credential')}. --no-redact keeps them.")
    if result.forgotten:
        say(f"{left_out} {counted(result.forgotten, 'forgotten message')}. --include-forgotten adds them again.")
    if result.corrected:
        say(f"{took_out} {counted(result.corrected, 'undone or misread message')} of an earlier import.")


def _print_outcome(result: IngestResult) -> None:
    if result.sessions:
        held = result.skipped - result.forgotten
        say(f"Added {_amount(result)}; {held} {'was' if held == 1 else 'were'} there already.")
    _print_withheld(result, "Redacted", "Left out", "Took out")
    if result.outdated:
        say(f"Marked {counted(result.outdated, 'section')} of earlier versions as outdated.")
    formats = Counter(file.format for file in result.files)
    for file in result.files:
        if file.format == document.NAME and file.added:
            say(f"{file.path} is not a transcript, and was added as a document.")
    if formats[PASSED_OVER]:
        say(f"Passed over {formats[PASSED_OVER]} pictures and account files. --dry-run lists them.")
