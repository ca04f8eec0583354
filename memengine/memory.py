"""The front door."""

import copy
import math
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from pydantic import BaseModel

from memengine.config import Settings, load_settings
from memengine.engine import Engine, EnginePerProcess
from memengine.errors import FlushTimeoutError, InvalidInputError, NotFoundError
from memengine.facts.briefing import Briefing, briefing
from memengine.facts.corrections import correcting
from memengine.facts.known import Known
from memengine.facts.listing import Selection, history, listing
from memengine.index.appending import append, draft
from memengine.index.candidates import REMEMBERED
from memengine.llm.client import Client
from memengine.locations import default_store
from memengine.maintenance.edit import compare, edit, follow, take_back
from memengine.maintenance.facts import forget_fact
from memengine.maintenance.forget import forget, purge
from memengine.maintenance.fork import fork
from memengine.model import arguments
from memengine.model.arguments import Time
from memengine.model.message import Message, to_message
from memengine.model.results import (
    AddResult,
    Answer,
    Diagnosis,
    Fact,
    Hit,
    IngestResult,
    Kind,
    Mode,
    Pending,
    Progress,
    Recall,
    SessionInfo,
    Stats,
    Summary,
    Tier,
    no_progress,
)
from memengine.recall import gate
from memengine.recall.ask import ask
from memengine.recall.fetch import RecallRequest
from memengine.store import END, Session, Snapshot, Span, Store, Stored, backup
from memengine.tagging.question import Question, read_question
from memengine.text.dates import DateOrder
from memengine.window.context import Window, context, window
from memengine.window.mailbox import Mailbox

# The file readers and the doctor are imported by the calls that need them, so that a recall starts sooner.

_REMEMBERED_SESSION = "remembered"
T = TypeVar("T")
MessageLike = str | Mapping[str, Any] | BaseModel


class Memory:
    """One namespace of a store. Safe to share between threads, and to inherit through a fork.

    Args:
        path: The store's folder, which is made if need be. The default is in the user's data folder.
        namespace: Whose memory this is. No call reads or writes another's, except those on the whole store
            and an `ingest` with `other_namespaces`.
        config: A TOML recipe of settings.
        **settings: Those of docs/settings.md.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        namespace: str = "default",
        config: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._namespace = arguments.name("namespace", namespace)
        folder = arguments.path("The store", default_store() if path is None else path).resolve()
        self._engines = EnginePerProcess(
            folder, load_settings(None if config is None else arguments.path("config", config), settings)
        )
        self._owner: Memory | None = None
        self._opened = {namespace: None}
        self._imported_into: dict[str, dict[str, None]] = {}  # by the namespace whose `ingest` wrote to them
        # Also runs at exit: a thread that is inside torch when the interpreter ends would abort it.
        weakref.finalize(self, self._engines.finalize)
        self._engine.changed(namespace)

    @property
    def _engine(self) -> Engine:
        return self._engines.get()

    @staticmethod
    def exists(path: str | os.PathLike[str] | None = None) -> bool:
        """Whether this folder, or the default one, holds a store. Opening it would make one."""
        return Store.exists(arguments.path("The store", default_store() if path is None else path))

    @property
    def settings(self) -> Settings:
        return self._engine.settings

    @property
    def path(self) -> Path:
        return self._engines.folder

    @property
    def namespace(self) -> str:
        return self._namespace

    def scoped(self, namespace: str) -> Self:
        """A view of another namespace that shares the model and connections. Closing it closes nothing."""
        view = copy.copy(self)
        view._namespace = arguments.name("namespace", namespace)
        view._owner = self._owner or self
        if namespace not in self._opened:
            self._opened[namespace] = None
            self._engine.changed(namespace)
        return view

    def namespaces(self) -> list[str]:
        """The names of the store's namespaces that hold messages, oldest first."""
        with self._engine.store.read() as db:
            return db.archive.namespaces()

    # Writing

    def add(self, messages: MessageLike | Iterable[MessageLike], *, session: str, dated: bool = True) -> AddResult:
        """Append to a session, all or nothing. When it returns, the messages are on disk and can be recalled.

        Args:
            messages: One or several: OpenAI-style dicts, `Message` objects, an SDK's objects, or strings of the user's.
            session: Its name. A new one is made if need be.
            dated: Whether a message with no `timestamp` is dated now. Give False for an old transcript.

        Raises:
            ConflictError: An id is taken in the session by other content.
        """
        session, checked = arguments.name("session", session), arguments.messages(messages)
        checked, redact = arguments.dated_now(checked) if dated else checked, self.settings.redact
        drafts = [draft(message, redact=redact) for message in checked]
        with self._changing() as db:
            return append(db, self._namespace, session, checked, redact=redact, drafts=drafts)

    def remember(self, text: str, *, replaces: str | None = None, pinned: bool = False) -> Fact:
        """State a fact of the user's, or correct one. It holds at once, and is a message of the session "remembered".

        Args:
            text: The fact, in words that stand alone.
            replaces: The id of a fact that is outdated by it.
            pinned: Show it in every briefing and for every request, until `replaces` names it or it is forgotten.

        Raises:
            NotFoundError: There is no fact with the id `replaces`.
        """
        orders = {"pinned": arguments.flag("pinned", pinned)}
        message = Message(role="user", content=arguments.statement(text), metadata={REMEMBERED: orders})
        if replaces is not None:
            message = self._facts(lambda known: correcting(known, message, arguments.name("replaces", replaces)))
        (message_id,) = self.add(message, session=_REMEMBERED_SESSION).ids
        return self._facts(
            lambda known: known.of_message(self._find(known.db, _REMEMBERED_SESSION, message_id)[1].key)[0]
        )

    def edit(self, message: MessageLike, *, session: str) -> None:
        """Rewrite a message where it stands, and in its copies. The old form is forgotten, as by `forget`.

        Args:
            message: The new form, with the `id` of the old one. It keeps the old time, and metadata if it has none.
            session: The session that holds it.

        Raises:
            NotFoundError: The session has no message with that id.
        """
        new = to_message(message, "The message")
        with self._engine.store.read() as db:
            found, _ = self._find(db, session, new.id)
        edit(self._engine.store, self._namespace, found, new, redact=self.settings.redact)
        self._engine.changed(self._namespace)

    def mirror(
        self, messages: Iterable[MessageLike], *, session: str, undone: Iterable[str] = (), hashed_ids: bool = False
    ) -> AddResult:
        """Keep a session in step with a conversation that the caller holds, and may edit.

        A message that has changed under its id is rewritten. Those after the last known one are added, unless they
        were forgotten.

        Args:
            messages: The whole conversation or its end, each with an `id`.
            session: Its name.
            undone: The ids of turns that the caller has taken back. They are removed, as by `rewind`.
            hashed_ids: The ids are made from the content, so what was forgotten in any session stays out.
        """
        session, held = arguments.name("session", session), arguments.messages(messages)
        names = [arguments.name("An id in undone", each) for each in arguments.list_of("ids", "undone", undone)]
        with self._engine.store.read() as db:
            found = db.archive.find_session(self._namespace, session)
            edited, new = compare(db, self._namespace, session, held, anywhere=arguments.flag("hashed_ids", hashed_ids))
            going = [each.key for name in names if (each := found and db.archive.find_message(found, name))]
        if found and going:
            take_back(self._engine.store, found, going)
        if found and edited:
            follow(self._engine.store, self._namespace, found, edited, redact=self.settings.redact)
        return self.add(new, session=session)

    def rewind(self, session: str, *, start: str) -> int:
        """Take back a session's last turns, as when a request is edited or a reply regenerated.

        Unlike forgotten turns, they may be added again, and their copies in forks stay.

        Args:
            session: Its name.
            start: The id of the first message to go.

        Returns:
            How many messages went.
        """
        with self._engine.store.read() as db:
            found, first = self._find(db, session, start)
            going = [stored.key for stored in db.archive.between(found.key, first.key, END)]
        take_back(self._engine.store, found, going)
        self._engine.changed(self._namespace)
        return len(going)

    def ingest(
        self,
        path: str | os.PathLike[str] | BinaryIO,
        *,
        progress: Progress | None = None,
        date_order: DateOrder | None = None,
        dry_run: bool = False,
        include_forgotten: bool = False,
        embed_ahead: bool = False,
        other_namespaces: bool = True,
        by_project: bool = False,
    ) -> IngestResult:
        """Add a transcript file, or every one in an archive or a folder. What is there already is skipped.

        Args:
            path: A file, an archive, a folder, "-" for standard input, or an open binary file.
            progress: Called with a stage's name, how much is done, and its total.
            date_order: "dmy" or "mdy", for dates such as 03/04/2025 where the file does not show which.
            dry_run: Report what would be added, and write nothing.
            include_forgotten: Add messages again that were forgotten.
            embed_ahead: Embed while reading, which shortens a `flush` that follows.
            other_namespaces: Whether a file may send records to other namespaces, as mem0's does by `user_id`.
                If False, those are left out and reported in `problems`.
            by_project: Put each coding agent's session into the namespace of its project, as the hooks do.

        Raises:
            FormatError: Nothing could be read. Lesser faults are in the result's `problems`.
        """
        from memengine.ingest.importer import Options, ingest

        engine, source = self._engine, arguments.path_or_file(path, "read")
        if date_order is not None:
            arguments.choice("date_order", date_order, DateOrder)
        arguments.flag("other_namespaces", other_namespaces)
        options = Options(date_order, dry_run, self.settings.redact, include_forgotten, other_namespaces, by_project)
        with engine.embedding_ahead(self._namespace) if embed_ahead and not dry_run else nullcontext():
            # Not on a cluster, which is given no text before it is redacted.
            result = ingest(engine.store, self._namespace, source, progress or no_progress, options, engine.processes)
        written = dict.fromkeys([self._namespace, *([] if dry_run else result.namespaces)])
        self._opened.update(written)
        self._imported_into.setdefault(self._namespace, {}).update(written)
        for namespace in written:
            engine.changed(namespace)
        return result

    def flush(self, *, timeout: float | None = None, finish: bool = True, progress: Progress | None = None) -> None:
        """Summarise and embed everything that is pending here, in this memory's views and where its imports wrote.

        Args:
            timeout: Seconds to wait. The default is no limit.
            finish: Whether to summarise a session's last turns before their block is full.
            progress: As for `ingest`.

        Raises:
            FlushTimeoutError: The time ran out. The work goes on.
        """
        timeout = arguments.seconds("timeout", timeout)
        own = self._imported_into.get(self._namespace, [self._namespace])
        job = self._engine.flush(
            list(own if self._owner else self._opened), progress or no_progress, arguments.flag("finish", finish)
        )
        if not wait([job], timeout).done:
            raise FlushTimeoutError(
                f"Work was still pending after {timeout} s. It goes on; flush again, with a longer timeout."
            )
        job.result()

    def fork(self, session: str, *, until: str, name: str | None = None) -> str:
        """Copy a session up to a message, with the summaries that still hold.

        Args:
            session: The original.
            until: The id of the last message to copy.
            name: The copy's name. The default is `SESSION-fork-N`.

        Returns:
            The copy's name.
        """
        session, until = arguments.name("session", session), arguments.name("until", until)
        name = None if name is None else arguments.name("name", name)
        with self._changing() as db:
            return fork(db, self._namespace, session, until, name)

    def forget(
        self,
        *,
        session: str | None = None,
        message_ids: Iterable[str] | None = None,
        everything: bool = False,
        fact: str | None = None,
    ) -> int:
        """Remove messages, with their copies and the recalled text that quotes them. The bytes go at the next `purge`.

        Args:
            session: The session to remove, or that holds `message_ids`.
            message_ids: Only these of its messages.
            everything: Remove this whole namespace.
            fact: The id of a fact, which is cut out of its messages. The rest of them stays.

        Returns:
            How many messages went, with the copies; or for a fact, how many it was cut out of.
        """
        if fact is not None and (session, message_ids, everything) == (None, None, False):
            line = self.history(fact)
            (text,) = (each.text for each in line if each.id == fact)
            removed = forget_fact(self._engine.store, self._namespace, [each for each in line if each.text == text])
            self._engine.changed(self._namespace)
            return removed
        if fact is not None or everything is not (session is None) or (everything and message_ids is not None):
            raise InvalidInputError(
                "Say what to forget: session=…, session=… with message_ids=[…], fact=… alone, or everything=True alone."
            )
        ids = None if message_ids is None else arguments.message_ids(message_ids)
        name = None if session is None else arguments.name("session", session)
        with self._changing() as db:
            return forget(db, self._namespace, name, ids)

    # Asking

    def recall(
        self,
        query: str,
        *,
        max_tokens: int = 1000,
        mode: Mode = "auto",
        session: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        where: Mapping[str, Any] | None = None,
        now: Time | None = None,
        exclude_session: str | None = None,
        exclude_from: str | None = None,
        unasked: bool = False,
        coverage_threshold: float | None = None,
        explain: bool = False,
    ) -> Recall:
        """Text that answers a question: from the summaries if they cover it, else from the archive.

        Args:
            query: A question, or words to look for.
            max_tokens: The most that the text may take. In the mode "auto", a clear answer takes far less.
            mode: "auto"; "summaries", which never searches the archive; or "archive", which always does.
            session: Only this session.
            since: Only what was said at this time or later. Undated messages fail a time filter.
            until: Only what was said before this time.
            where: Only messages whose metadata has these values.
            now: What "last week" is counted from. It ranks, and never filters.
            exclude_session: A session that the reader has in its context. It is not shown, but can outdate what is.
            exclude_from: The id of the first message of that session which the reader has. The default is all.
            unasked: The query is a prompt that may need no memory, so show only hits that are close to it.
            coverage_threshold: In place of the setting of that name.
            explain: Add `.explanation`: each candidate's signals, the check's features, and what was left out and why.
        """
        arguments.choice("mode", mode, Mode)
        threshold = self.settings.coverage_threshold if coverage_threshold is None else coverage_threshold
        run = partial(
            gate.recall,
            budget=arguments.positive("max_tokens", max_tokens),
            mode=mode,
            threshold=arguments.share("coverage_threshold", threshold),
            explain=arguments.flag("explain", explain),
            unasked=arguments.flag("unasked", unasked),
        )
        filters = arguments.filters(session, since, until, where)
        filters = replace(filters, in_context=arguments.in_context(exclude_session, exclude_from))
        return self._engine.search(self._namespace, _question(query, now), filters, run)

    def ask(
        self,
        question: str,
        *,
        max_tokens: int = 1000,
        session: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        where: Mapping[str, Any] | None = None,
        now: Time | None = None,
    ) -> Answer:
        """The configured LLM's answer from recalled text, with citations. The arguments are those of `recall`.

        Raises:
            LLMError: No LLM is configured, or it gave no usable answer.
        """

        def recall(mode: Mode) -> Recall:
            return self.recall(
                question,
                max_tokens=max_tokens,
                mode=mode,
                session=session,
                since=since,
                until=until,
                where=where,
                now=now,
            )

        return ask(self.llm(), arguments.query(question), recall, arguments.time("now", now))

    def search(
        self,
        query: str,
        *,
        k: int = 10,
        tier: Tier = "archive",
        session: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        where: Mapping[str, Any] | None = None,
        now: Time | None = None,
    ) -> list[Hit]:
        """The best hits of one tier, with no coverage check and no budget. Other arguments are those of `recall`.

        Args:
            k: How many.
            tier: "archive" or "summaries".
        """
        arguments.choice("tier", tier, Tier)
        run = partial(RecallRequest.hits, tier=tier, k=arguments.positive("k", k))
        return self._engine.search(
            self._namespace, _question(query, now), arguments.filters(session, since, until, where), run
        )

    def briefing(self, *, max_tokens: int = 1000, session: str | None = None) -> Briefing:
        """Where were we? The goal, the open work, what was decided and changed, and who the user is.

        Args:
            max_tokens: The most that the text may take.
            session: Only this session. The default is the whole namespace.
        """
        session = None if session is None else arguments.name("session", session)
        budget, count = arguments.positive("max_tokens", max_tokens), self.settings.token_counter
        return self._facts(lambda known: briefing(known, self._namespace, session, budget, count), session)

    def llm(self) -> Client:
        """The configured LLM, whose use counts towards this namespace.

        Raises:
            LLMError: None is configured.
        """
        return self._engine.llm(self._namespace)

    # A running session

    def context(self, session: str, *, max_tokens: int) -> list[dict[str, Any]]:
        """A session as OpenAI chat messages, in which summaries stand in for its older turns.

        Args:
            session: Its name.
            max_tokens: The most that the messages may take.

        Raises:
            BudgetTooSmallError: The system prompt and the current request do not fit.
        """
        session, max_tokens = arguments.name("session", session), arguments.positive("max_tokens", max_tokens)
        return context(self._engine.compressor, self._namespace, session, max_tokens, self._outdated)

    def window(self, session: str, *, max_tokens: int, held: Sequence[str] | None = None) -> Window:
        """As `context`, but each turn comes with its archived message, for a framework with messages of its own.

        Args:
            held: The ids of the messages that the framework still has. Turns that it has dropped are left out.
        """
        session, max_tokens = arguments.name("session", session), arguments.positive("max_tokens", max_tokens)
        return window(self._engine.compressor, self._namespace, session, max_tokens, self._outdated, held)

    def mailbox(self, session: str) -> Mailbox:
        """The tombstones of all that has left this session's windows."""
        return Mailbox(self._engine.store, self._namespace, arguments.name("session", session))

    # Reading back

    def sessions(self, *, after: str | None = None, limit: int | None = None, newest_first: bool = False) -> list[str]:
        """The sessions' names, in the order in which they were first added to.

        Args:
            after: The last name of the page before.
            limit: The most to return.
            newest_first: List from the end.
        """
        with self._engine.store.read() as db:
            start = None if after is None else self._session(db, after).key
            found = db.archive.sessions(self._namespace, start, arguments.limit(limit), newest_first=newest_first)
        return [each.name for each in found]

    def session(self, name: str) -> SessionInfo:
        """A session's size, times, title and source file.

        Raises:
            NotFoundError: There is no such session.
        """
        with self._engine.store.read() as db:
            found = self._session(db, name)
            count, first, last = db.archive.extent(found)
            title = next(db.archive.messages(found)).message.metadata.get("title")
            source = db.archive.source_of(found)
        return SessionInfo(name=name, messages=count, first=first, last=last, source=source, title=title and str(title))

    def messages(
        self,
        session: str,
        *,
        after: str | None = None,
        before: str | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[Message]:
        """A session word for word. One that does not exist is empty.

        Args:
            session: Its name.
            after: Only those after the message with this id.
            before: Only those before the message with this id.
            limit: The most to return.
            newest_first: Read from the end.
        """
        with self._engine.store.read() as db:
            first = 0 if after is None else self._find(db, session, after)[1].key + 1
            last = END if before is None else self._find(db, session, before)[1].key - 1
            if (found := db.archive.find_session(self._namespace, arguments.name("session", session))) is None:
                return []
            run = (
                db.archive.backwards(found, first, last) if newest_first else db.archive.between(found.key, first, last)
            )
            return [stored.message for stored in islice(run, arguments.limit(limit))]

    def message(self, message_id: str, *, session: str) -> Message:
        """The message with this id. An id is unique only in its session; `locate` finds that.

        Raises:
            NotFoundError: The session has none.
        """
        with self._engine.store.read() as db:
            return self._find(db, session, message_id)[1].message

    def locate(self, message_id: str) -> list[str]:
        """The names of the sessions that have a message with this id."""
        with self._engine.store.read() as db:
            found = db.archive.sessions_with_id(self._namespace, arguments.name("The id", message_id))
        return [session.name for session in found]

    def facts(
        self,
        *,
        session: str | None = None,
        kind: Kind | None = None,
        matching: str | None = None,
        outdated: bool = False,
        limit: int | None = 1000,
        after: str | None = None,
        newest_first: bool = False,
    ) -> list[Fact]:
        """What memory holds, in the order in which it was added.

        Args:
            session: Only this session's.
            kind: Only those of this kind.
            matching: Only those that have all of these words, in any form.
            outdated: Also those that no longer hold.
            limit: The most to return.
            after: The last id of the page before.
            newest_first: List from the end.
        """
        arguments.flag("outdated", outdated)
        if kind is not None:
            arguments.choice("kind", kind, Kind)
        name, most = None if session is None else arguments.name("session", session), arguments.limit(limit)
        words = None if matching is None else arguments.query(matching)
        selection = Selection(kind, words, arguments.flag("newest_first", newest_first))

        def page(known: Known) -> list[Fact]:
            if (found := name and known.db.archive.find_session(self._namespace, name)) is None and name:
                return []
            listed = listing(known, found or None, selection, None if after is None else arguments.name("after", after))
            return list(islice((fact for fact in listed if outdated or not fact.outdated), most))

        return self._facts(page)

    def history(self, fact: str) -> list[Fact]:
        """A fact among those that it replaced and those that replaced it, oldest first.

        Args:
            fact: Its id.

        Raises:
            NotFoundError: There is no such fact.
        """
        return self._facts(lambda known: history(known, arguments.name("The fact's id", fact)))

    def summaries(
        self, session: str | None = None, *, after: str | None = None, limit: int | None = None
    ) -> list[Summary]:
        """Summaries in order. A fold follows the first summary that it covers.

        Args:
            session: Only this session's.
            after: The last stamp of the page before.
            limit: The most to return.
        """
        session = None if session is None else arguments.name("session", session)
        with self._engine.store.read() as db:
            if after is not None:
                self._stamped(db, after)
            return db.summaries.listing(self._namespace, session, after, arguments.limit(limit))

    def summary(self, stamp: str) -> Summary:
        """The summary with this stamp.

        Raises:
            NotFoundError: This namespace has none.
        """
        with self._engine.store.read() as db:
            return db.summaries.load(*self._stamped(db, stamp))

    def expand(self, stamp: str) -> list[Message]:
        """The messages that the summary with this stamp stands for.

        Raises:
            NotFoundError: This namespace has none.
        """
        with self._engine.store.read() as db:
            session, span = self._stamped(db, stamp)
            return [stored.message for stored in db.archive.between(session.key, span.first, span.last)]

    def stats(self) -> Stats:
        """This namespace's counts, pending work and LLM usage."""
        engine = self._engine
        with engine.store.read() as db:
            key, sessions = db.archive.namespace_key(self._namespace), db.archive.sessions(self._namespace)
            ledger = db.summaries.ledger(sessions)
            return Stats(
                store=str(self.path),
                namespace=self._namespace,
                embedder=engine.embedder.active.name,
                summary_ratio=engine.compressor.ratio,
                sessions=len(sessions),
                messages=db.archive.count_messages(self._namespace),
                summaries=ledger.summaries,
                vectors=db.chunks.count(key),
                summarized_tokens=ledger.source_tokens,
                summary_tokens=ledger.tokens,
                pending_summary=sum(db.archive.unsummarized_counts(self._namespace).values()),
                pending_embedding=db.chunks.count_to_embed(key),
                llm_usage=db.meta.usage(self._namespace),
            )

    def export(self, path: str | os.PathLike[str] | BinaryIO, *, overwrite: bool = False) -> int:
        """Write this namespace's messages as JSON Lines that `ingest` restores. An empty one replaces no file.

        Args:
            path: The file, which is packed if it ends in .gz; "-" for standard output; or an open binary file.
            overwrite: Replace a file even if it is not an export.

        Returns:
            How many messages there were.
        """
        from memengine.ingest.export import export, export_to

        if isinstance(target := arguments.path_or_file(path, "write"), Path):
            return export(self._engine.store, self._namespace, target, overwrite=overwrite)
        return export_to(self._engine.store, self._namespace, target)

    # The whole store

    def pending(self) -> Pending:
        """The work that waits in all namespaces together."""
        with self._engine.store.read() as db:
            return Pending(summary=db.archive.count_unsummarized(), embedding=db.chunks.count_to_embed(None))

    def purge(self, *, timeout: float | None = 60, progress: Progress | None = None) -> None:
        """Rewrite the store's files without what was forgotten, in any namespace.

        Args:
            timeout: Seconds to wait for those who are still reading the store as it was.
            progress: As for `ingest`.
        """
        timeout = arguments.seconds("timeout", timeout)
        purge(self._engine, math.inf if timeout is None else timeout, progress or no_progress)

    def reindex(self, embedder: Any = None, *, progress: Progress | None = None) -> None:
        """Embed every namespace again. The old vectors serve meanwhile.

        Args:
            embedder: Another model, as for the setting. The default is the store's own.
            progress: As for `ingest`.
        """
        other = None if embedder is None else load_settings(None, {"embedder": embedder}).embedder
        self._engine.reindex(other, progress or no_progress).result()

    def doctor(self, *, repair: bool = False, progress: Progress | None = None) -> Diagnosis:
        """Check the whole store.

        Args:
            repair: Rebuild what is damaged or missing, and keep what is valid.
            progress: As for `ingest`.
        """
        from memengine.maintenance.doctor import doctor

        return doctor(self._engine, repair, progress or no_progress)

    def backup(self, path: str | os.PathLike[str]) -> Path:
        """Copy the whole store, as it is at one moment. It may be in use meanwhile.

        Args:
            path: A new or empty folder outside the store.
        """
        return backup(self._engine.store, arguments.path("The backup", path))

    def close(self) -> None:
        """Let go of the store. Work that is still pending is taken up by the next opener."""
        if self._owner is None:
            self._engines.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory({str(self.path)!r}, namespace={self._namespace!r})"

    @contextmanager
    def _changing(self) -> Iterator[Snapshot]:
        with self._engine.store.write() as db:
            yield db
        self._engine.changed(self._namespace)

    def _facts(self, run: Callable[[Known], T], session: str | None = None) -> T:
        return self._engine.facts(self._namespace, session, run)

    def _outdated(self, session: Session) -> list[str]:
        return self._facts(lambda known: known.outdated_in(session))

    def _session(self, db: Snapshot, name: str) -> Session:
        if found := db.archive.find_session(self._namespace, arguments.name("session", name)):
            return found
        raise NotFoundError(f"Namespace {self._namespace!r} has no session {name!r:.80}. `sessions()` lists them.")

    def _find(self, db: Snapshot, session: str, message_id: str) -> tuple[Session, Stored]:
        found = self._session(db, session)
        if stored := db.archive.find_message(found, arguments.name("The message's id", message_id)):
            return found, stored
        raise NotFoundError(
            f"Session {session!r:.80} has no message with the id {message_id!r:.80}. `messages()` lists them."
        )

    def _stamped(self, db: Snapshot, stamp: str) -> tuple[Session, Span]:
        if found := db.summaries.find(self._namespace, arguments.name("stamp", stamp)):
            return found
        raise NotFoundError(
            f"No summary in namespace {self._namespace!r} has the stamp {stamp!r}. `summaries()` lists them."
        )


def _question(query: str, now: Time | None) -> Question:
    return read_question(arguments.query(query), arguments.time("now", now))
