"""Taking files into the archive: a conversation at a time, each whole or not at all."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from memengine.errors import FormatError, InvalidInputError
from memengine.formats.files import walk
from memengine.formats.reader import read_file
from memengine.message import Message, mend
from memengine.models import AddResult, IngestResult, Problem, Progress
from memengine.store import archive
from memengine.store.database import Connection, Database


def ingest(database: Database, namespace: str, path: Path, progress: Progress) -> IngestResult:
    files = list(walk(path, skip=database.folder))
    sessions: dict[str, None] = {}
    added = skipped = 0
    problems = []
    for done, file in enumerate(files):
        progress("Reading", done, len(files))
        for outcome in _ingest_file(database, namespace, file):
            if isinstance(outcome, str):
                problems.append(Problem(path=mend(str(file)), message=mend(outcome)))
            else:
                sessions[outcome[0]] = None
                added, skipped = added + outcome[1].added, skipped + outcome[1].skipped
    progress("Reading", len(files), len(files))
    if not files:
        raise FormatError(f"{path} holds no files. Name a transcript, or a folder of them.")
    if not sessions and files == [path]:
        raise FormatError("\n".join(map(str, problems)))
    return IngestResult(sessions=list(sessions), added=added, skipped=skipped, problems=problems)


def _ingest_file(database: Database, namespace: str, file: Path) -> Iterator[tuple[str, AddResult] | str]:
    """Each session that was written to, and each problem."""
    try:
        conversations, problems = read_file(file)
    except FormatError as error:
        conversations, problems = [], [str(error)]
    yield from problems
    stem = mend(Path(file.name.removesuffix(".gz")).stem)
    for number, conversation in enumerate(conversations, start=1):
        source = mend(str(file.resolve()))
        try:
            messages = conversation.messages()
            with database.write() as db:
                name = mend(conversation.name or (stem if number == 1 else f"{stem}/{number}"))
                if conversation.may_rename:
                    name = _session_for(db, namespace, name, source, messages)
                result = archive.append(db, namespace, name, messages, source)
            yield name, result
        except InvalidInputError as error:
            yield f"{error} None of that conversation was added."


def _session_for(db: Connection, namespace: str, name: str, source: str, messages: Sequence[Message]) -> str:
    """`name`, or `name (2)` and so on if another conversation has taken it."""
    given = {(message.id, message.content) for message in messages}
    for number in count(1):
        candidate = name if number == 1 else f"{name} ({number})"
        if (session := archive.find_session(db, namespace, candidate)) is None:
            break
        stored = [each.message for each in archive.messages(db, session)]
        held = {(message.id, message.content) for message in stored}
        if held <= given or given <= held:
            break  # the same conversation, grown or cut short
        turns = {(message.id, message.content) for message in stored if message.role not in ("system", "developer")}
        if archive.source_of(db, session) == source and len(turns & given) > 1:
            break  # the same file, changed
    return candidate
