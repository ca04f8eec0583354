"""Taking files into the archive: each conversation whole or not at all, and many to a transaction."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from memengine.errors import FormatError, InvalidInputError
from memengine.index import appending
from memengine.ingest import correcting, former, misreads, placement, projects, reader, sources, unpacking, versions
from memengine.ingest.conversation import Checked
from memengine.ingest.correcting import Correction
from memengine.ingest.forgotten import Screening
from memengine.ingest.formats import document
from memengine.ingest.sources import Source
from memengine.model.message import Message, fix_surrogates
from memengine.model.results import PASSED_OVER, FileReport, IngestResult, Problem, Progress, no_progress
from memengine.store import Import, Snapshot, Store
from memengine.summarize.compressor import remove_messages
from memengine.text.credentials import redacted
from memengine.text.dates import DateOrder
from memengine.workers import HERE, MIN_MESSAGES, Workers

# A commit waits for the disk, and other writers wait for a transaction. A batch is a second or two of work.
_BATCH_MESSAGES = 2000
_BATCH_CHARACTERS = 2**20

_IN_DOUBT = (
    "it may be the forgotten session {name!r}, which an earlier release read differently, so it was left out. "
    "If it is another conversation, give --include-forgotten (`include_forgotten` in Python)."
)
_OTHER_NAMESPACE = (
    "it has records for the namespace {other!r:.80}, and this import may write only to {own!r:.80}, so they were left "
    "out. Import the file into that namespace, or with `other_namespaces=True`."
)


@dataclass(frozen=True)
class Options:
    date_order: DateOrder | None
    dry_run: bool
    redact: bool
    include_forgotten: bool
    other_namespaces: bool = True
    by_project: bool = False


@dataclass
class _File:
    """One file, and what has come of it so far."""

    source: Source
    digest: str = ""
    revisions: dict[str, int] = field(default_factory=dict)
    """Of each namespace that it goes to, from before it was written there."""
    format: str | None = None
    sessions: dict[str, None] = field(default_factory=dict)
    namespaces: dict[str, None] = field(default_factory=dict)
    added: int = 0
    skipped: int = 0
    redacted: int = 0
    forgotten: int = 0
    corrected: int = 0
    outdated: int = 0
    unchanged: bool = False
    problems: list[str] = field(default_factory=list)
    earlier: former.FormerReading = field(default_factory=former.FormerReading)

    @property
    def path(self) -> str:
        return self.source.origin or self.source.label

    def report(self) -> FileReport:
        return FileReport(
            path=self.source.label,
            format=self.format,
            sessions=list(self.sessions),
            added=self.added,
            skipped=self.skipped,
            unchanged=self.unchanged,
        )


class _Batch(NamedTuple):
    conversations: list[tuple[_File, int, Checked]]
    finished: list[_File]
    counts: list[int]
    """Of each conversation's drafts."""
    drafts: Callable[[], list[appending.Draft]]


def ingest(
    store: Store, namespace: str, path: Path | BinaryIO, progress: Progress, options: Options, workers: Workers = HERE
) -> IngestResult:
    found = sources.find(path, skip=store.folder) if isinstance(path, Path) else [sources.of_stream(path)]
    if not found:
        raise FormatError(f"{path} holds no files. Name a transcript, or a folder of them.")
    importer = _Importer(store, namespace, options, progress, workers)
    files: list[_File] = []
    for done, outer in enumerate(found):
        progress("Reading", done, len(found))
        files += map(importer.read, unpacking.unpack(outer))
    importer.commit()
    progress("Reading", len(found), len(found))
    result = _result(files)
    is_one_file = (
        not isinstance(path, Path) or path == sources.STANDARD_STREAM or found[0].label == fix_surrogates(str(path))
    )
    if is_one_file and not result.sessions and not result.forgotten:
        raise FormatError("\n".join(map(str, result.problems)) or f"{found[0].label} holds no transcript. Check it.")
    return result


def read_sessions(path: Path, options: Options) -> tuple[dict[str, list[Message]], list[Problem]]:
    """What `ingest` finds, with no store to keep it and no model set up."""
    with TemporaryDirectory() as scratch, closing(Store(Path(scratch))) as store:
        result = ingest(store, "scratch", path, no_progress, options)
        with store.read() as db:
            return {
                each.name if namespace == "scratch" else f"{namespace}/{each.name}": [
                    stored.message for stored in db.archive.messages(each)
                ]
                for namespace in result.namespaces
                for each in db.archive.sessions(namespace)
            }, result.problems


def _result(files: list[_File]) -> IngestResult:
    return IngestResult(
        sessions=list(dict.fromkeys(name for file in files for name in file.sessions)),
        added=sum(file.added for file in files),
        skipped=sum(file.skipped for file in files),
        problems=[
            Problem(path=file.source.label, message=redacted(fix_surrogates(text)))
            for file in files
            for text in file.problems
        ],
        files=[file.report() for file in files],
        redacted=sum(file.redacted for file in files),
        forgotten=sum(file.forgotten for file in files),
        corrected=sum(file.corrected for file in files),
        outdated=sum(file.outdated for file in files),
        namespaces=list(dict.fromkeys(name for file in files for name in file.namespaces)),
    )


class _Importer:
    """Files are read and checked outside any transaction, and written a batch at a time."""

    def __init__(self, store: Store, namespace: str, options: Options, progress: Progress, workers: Workers) -> None:
        self._store, self._progress, self._workers = store, progress, workers
        self._drafting: _Batch | None = None
        self._namespace = namespace
        self._options = options
        self._waiting: list[tuple[_File, int, Checked]] = []
        self._finished: list[_File] = []
        self._fill = 0.0
        self._namesakes: dict[str, placement.EarlierNamesakes] = {}
        self._misread: set[int] = set()  # a session's log and its sub-agents' logs share their saved results

    def read(self, source: Source) -> _File:
        """What is returned is complete after the next `commit`."""
        file = _File(source)
        if source.is_companion:
            file.format = PASSED_OVER
            return file
        try:
            file.digest = f"{reader.VERSION} {self._options.date_order} {source.name} {source.digest()}"
            file.digest += " by project" * self._options.by_project
        except FormatError as error:
            file.problems.append(str(error))
            return file
        self._look_up(file)
        if not file.unchanged:
            self._parse(file)
        return file

    def commit(self, *, is_last: bool = True) -> None:
        """With workers, a batch is drafted while the one before it is written and the next is read."""
        is_large = self._drafting or not is_last or sum(len(each.pieces) for *_, each in self._waiting) >= MIN_MESSAGES
        earlier, self._drafting = self._drafting, self._draft(self._workers if is_large else HERE)
        if earlier:
            self._write(earlier)
        if is_last or not self._workers.count:
            batch, self._drafting = self._drafting, None
            self._write(batch)

    def _draft(self, workers: Workers) -> _Batch:
        with self._store.read() as db:
            new = [[] if self._options.dry_run else self._likely_new(db, *each) for each in self._waiting]
        drafts = appending.drafting([each for own in new for each in own], workers, redact=self._options.redact)
        batch = _Batch(self._waiting, self._finished, list(map(len, new)), drafts)
        self._waiting, self._finished, self._fill = [], [], 0.0
        return batch

    def _write(self, batch: _Batch) -> None:
        if not batch.conversations and not batch.finished:
            return
        drafts = iter(batch.drafts())
        with self._store.read() if self._options.dry_run else self._store.write() as db:
            for (file, number, conversation), count in zip(batch.conversations, batch.counts, strict=True):
                own = list(islice(drafts, count))
                try:
                    with db.all_or_nothing():
                        self._append(db, file, number, conversation, own)
                except InvalidInputError as error:
                    file.problems.append(f"{error} None of that conversation was added.")
            for file in batch.finished:
                self._record(db, file)

    def _look_up(self, file: _File) -> None:
        """A file that was imported as it is now gets the report of that import."""
        with self._store.read() as db:
            among = (
                filter(projects.is_a_project, db.imports.namespaces_of(file.path)) if self._options.by_project else ()
            )
            for namespace in (*among, self._namespace):
                if not file.unchanged and (earlier := db.imports.find(namespace, file.path, file.digest)):
                    file.format, file.sessions = earlier.format, dict.fromkeys(earlier.sessions)
                    file.skipped, file.unchanged, file.namespaces = earlier.messages, True, {namespace: None}

    def _parse(self, file: _File) -> None:
        source = file.source
        if source.outputs and not self._options.include_forgotten:
            with self._store.read() as db:
                source = correcting.without_forgotten(db, self._namespace, source)
        if source.suffix in document.SUFFIXES:
            with self._store.read() as db:
                source = replace(source, is_document=versions.has_headings(db, self._namespace, source))
        gauge = sources.Gauge(source)
        reading, read, has_told = reader.Reader(gauge.source, self._options.date_order), 0, False
        for outcome in reading:
            if isinstance(outcome, str):
                file.problems.append(outcome)
                continue
            if self._options.by_project and reading.format in reader.CODING_LOGS:
                project = projects.of_session(piece.message for piece in outcome[1].pieces)
                outcome[1].namespace = None if project == projects.DEFAULT else project
            if (namespace := self._namespace_of(outcome[1])) != self._namespace and not self._options.other_namespaces:
                file.problems.append(_OTHER_NAMESPACE.format(other=namespace, own=self._namespace))
                continue
            if outcome[0] == 1 and reading.format in reader.ONCE_MISREAD:
                with self._store.read() as db:
                    file.earlier = former.find(db, self._namespace, source, outcome[1], self._options.date_order)
            if namespace not in file.revisions:
                with self._store.read() as db:
                    file.revisions[namespace] = db.meta.version(namespace).revision
            outcome[1].format = reading.format
            read += len(outcome[1].pieces)
            self._waiting.append((file, *outcome))
            self._fill += _share_of_batch(outcome[1])
            if self._fill >= 1:
                self.commit(is_last=False)
                if has_told := has_told or gauge.share < 1:
                    self._progress("Archiving", read, round(read / gauge.share))
        if has_told:
            self._progress("Archiving", read, read)
        file.format = reading.format
        if not file.problems and not self._options.dry_run:
            self._finished.append(file)

    def _namespace_of(self, conversation: Checked) -> str:
        return conversation.namespace or self._namespace

    def _likely_new(self, db: Snapshot, file: _File, number: int, conversation: Checked) -> list[Message]:
        """The messages that the session of this name lacks."""
        session = db.archive.find_session(self._namespace_of(conversation), _name(file, number, conversation))
        held = db.archive.keys_by_id(session) if session else {}
        return [message for message in placement.whole(conversation) if message.id not in held]

    def _append(
        self, db: Snapshot, file: _File, number: int, conversation: Checked, drafts: list[appending.Draft]
    ) -> None:
        namespace, origin = self._namespace_of(conversation), file.source.origin
        name = _name(file, number, conversation)
        if number == 1:
            self._remove_former_reading(db, file)
        sections = placement.whole(conversation) if conversation.format == document.NAME else []
        if older := versions.earlier(db, namespace, name, origin, sections) if sections else []:
            file.outdated += versions.follow(db, namespace, older, origin, sections, dry_run=self._options.dry_run)
            name = older[-1].name
        else:
            name = placement.session_for(db, namespace, name, origin, conversation, file.sessions, self._namesakes)
        offered = placement.messages_for(db, namespace, name, conversation)
        session, redact = db.archive.find_session(namespace, name), self._options.redact
        correction = correcting.plan(db, session, offered, conversation)
        messages = self._unforgotten(db, file, name, conversation, offered, correction)
        if older and not self._options.include_forgotten:
            messages = versions.without_forgotten_sentences(db, namespace, older[-1], messages)
        if session and conversation.may_change:
            messages = correcting.follow_edits(db, session, messages, correction)
        if self._options.dry_run:
            result = appending.dry_run(db, namespace, name, messages, redact=redact, without=correction.going)
        else:
            source = fix_surrogates(conversation.source or "") or origin
            result = correcting.append(db, namespace, name, messages, source, correction, redact=redact, drafts=drafts)
            placement.remember(db, namespace, name, conversation)
        if number == 1:
            self._remove_saved_results(db, file)
        if messages:
            file.sessions[name] = file.namespaces[namespace] = None
        file.added += result.added
        file.skipped += len(offered) - result.added
        file.redacted += result.redacted
        file.forgotten += len(offered) - len(messages)
        file.corrected += len(correction.going)

    def _remove_saved_results(self, db: Snapshot, file: _File) -> None:
        for session, keys in correcting.as_documents(db, self._namespace, file.source):
            file.corrected += len(set(keys) - self._misread)
            self._misread.update(keys)
            if keys and not self._options.dry_run:
                remove_messages(db, session, keys)
                db.archive.remove_if_empty(session)

    def _remove_former_reading(self, db: Snapshot, file: _File) -> None:
        for session, ids in file.earlier.stored.items():
            held = db.archive.keys_by_id(session)
            keys = [held[each] for each in ids if each in held]
            file.corrected += len(keys)
            if keys and not self._options.dry_run:
                remove_messages(db, session, keys)
                db.archive.remove_if_empty(session)

    def _unforgotten(
        self,
        db: Snapshot,
        file: _File,
        name: str,
        conversation: Checked,
        offered: list[Message],
        correction: Correction,
    ) -> list[Message]:
        screening = Screening(db, self._namespace_of(conversation), name, offered, any_name=conversation.may_rename)
        messages, known = screening.unforgotten(), correction.misread.known | correction.keys.keys()
        doubtful = screening.perhaps_forgotten(known) if misreads.are_possible(conversation.format, offered) else []
        is_its_session = len(messages) < len(offered) or any(message.id in known for message in offered)
        if not self._options.dry_run and (doubtful or is_its_session):
            screening.settle([] if self._options.include_forgotten else doubtful)
        if self._options.include_forgotten:
            return offered
        if doubtful and not is_its_session:
            file.problems.append(_IN_DOUBT.format(name=name))
        withheld = {message.id for message in doubtful}
        return file.earlier.unforgotten([message for message in messages if message.id not in withheld])

    def _record(self, db: Snapshot, file: _File) -> None:
        # A record of an import watches one namespace's sessions.
        if not file.format or file.problems or file.forgotten or len(file.revisions) != 1:
            return
        ((namespace, revision),) = file.revisions.items()
        if revision == db.meta.version(namespace).revision:  # else something was forgotten, perhaps from this file
            done = Import(file.format, list(file.sessions), file.added + file.skipped)
            db.imports.record(namespace, file.path, file.digest, done)


def _name(file: _File, number: int, conversation: Checked) -> str:
    return fix_surrogates(conversation.name or (file.source.stem if number == 1 else f"{file.source.stem}/{number}"))


def _share_of_batch(conversation: Checked) -> float:
    messages = [piece.message for piece in conversation.pieces]
    size = sum(len(message.content or "") for message in messages)
    size += sum(len(call["function"]["arguments"]) for message in messages for call in message.tool_calls)
    return max(len(messages) / _BATCH_MESSAGES, size / _BATCH_CHARACTERS)
