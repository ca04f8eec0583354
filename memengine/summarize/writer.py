"""Blocks to checked and analysed summaries. Nothing here touches the store, so it can run in another process."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Protocol

from memengine.errors import SummaryError
from memengine.index.analysis import SummaryAnalysis, analyse_summary
from memengine.model import rendering
from memengine.model.results import Item, Summary
from memengine.store import Stored
from memengine.summarize.blocks import Block, Summarizer, attributed, size, validate
from memengine.text.terms import terms
from memengine.text.tokens import TokenCounter

FLOOR_TOKENS = 64
"""What a session's summaries may take together, however short it is."""


class FirstChoice(Protocol):
    """A summariser that is tried before the usual one, and may give up."""

    name: str

    def wants(self, block: Block) -> bool: ...

    def summarize(self, block: Block, namespace: str) -> Sequence[Item] | None: ...


class Account(NamedTuple):
    """What a session's summaries may take, and have taken, in tokens."""

    share: float
    tokens: int

    def allowance(self, share: float) -> int:
        """A block's share, and some of what earlier blocks left unspent."""
        unspent = max(FLOOR_TOKENS, self.share + share) - self.tokens
        return max(0, int(min(unspent, max(FLOOR_TOKENS, 2 * share))))

    def after(self, share: float, tokens: int) -> "Account":
        return Account(self.share + share, self.tokens + tokens)

    def without_savings(self) -> "Account":
        """What it has overdrawn stays owed."""
        return SETTLED.after(0, max(0, ceil(self.tokens - self.share)))


SETTLED = Account(FLOOR_TOKENS, FLOOR_TOKENS)
"""It has used up the floor, and has neither savings nor debts."""


class Run(NamedTuple):
    """Consecutive blocks of one session."""

    namespace: str
    session: str
    blocks: list[list[Stored]]
    account: Account


Analysed = list[tuple[Summary, SummaryAnalysis]]
Written = tuple[Analysed, SummaryError | None]
"""The summaries of a run's first blocks, and why the next has none."""


@dataclass(frozen=True)
class Writer:
    summarizer: Summarizer
    ratio: float
    count: TokenCounter
    first_choice: FirstChoice | None = None

    def __call__(self, run: Run) -> Written:
        written: Analysed = []
        account = run.account
        for block in run.blocks:
            messages = [stored.message for stored in block]
            share = self.ratio * (source_tokens := size(messages, self.count))
            try:
                summary = self._summary(run, Block(messages, account.allowance(share), self.count), source_tokens)
            except SummaryError as error:
                return written, error
            written.append((summary, analyse_summary(summary.items, block, tag=True)))
            account = account.after(share, summary.tokens)
        return written, None

    def _summary(self, run: Run, block: Block, source_tokens: int) -> Summary:
        written, author = self._write(run, block)
        items, messages = attributed(block, written), block.messages
        text = rendering.summary_text(items)
        said = (term for message in messages for term in terms(rendering.body(message)))
        return Summary(
            stamp=stamp(run.namespace, run.session, messages[0].id, messages[-1].id, generation=1),
            session=run.session,
            generation=1,
            text=text,
            items=items,
            message_ids=[message.id for message in messages],
            dropped=sorted(set(said).difference(terms(text))),
            summarizer=author,
            tokens=block.size(items),
            source_tokens=source_tokens,
        )

    def _write(self, run: Run, block: Block) -> tuple[Sequence[Item], str]:
        """Checked items, and the name of the summariser that they come from."""
        first = self.first_choice
        name = str(getattr(self.summarizer, "name", type(self.summarizer).__qualname__))
        if first and first.wants(block):
            if (items := first.summarize(block, run.namespace)) is not None:
                with _blamed_on(first.name, run, block):
                    return validate(items, block), first.name
            name = f"{name} (fallback from {first.name})"
        with _blamed_on(name, run, block):
            return validate(self.summarizer.summarize(block), block) if block.max_tokens else [], name


def stamp(namespace: str, session: str, first_id: str, last_id: str, *, generation: int) -> str:
    boundaries = json.dumps([namespace, session, first_id, last_id, generation])
    return "s" + hashlib.sha256(boundaries.encode()).hexdigest()[:11]


@contextmanager
def _blamed_on(name: str, run: Run, block: Block) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"was rejected: {error}" if isinstance(error, SummaryError) else f"failed: {error!r}"
        raise SummaryError(
            f"The summary by {name!r} of messages {block.messages[0].id!r} to "
            f"{block.messages[-1].id!r} in session {run.session!r} {cause}. They stay in the archive; "
            "fix the summariser or use the default one, and flush again."
        ) from error
