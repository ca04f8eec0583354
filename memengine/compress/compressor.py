"""Taking a session's next block through budget, summariser, validation and commit."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from memengine import transcript
from memengine.compress import blocks
from memengine.compress.blocks import Block, Summarizer
from memengine.compress.validate import validate
from memengine.errors import SummaryError
from memengine.models import Item, Summary
from memengine.store import archive, summaries
from memengine.store.database import Connection, Database
from memengine.store.rows import Session
from memengine.text.budget import TokenCounter
from memengine.text.terms import terms

FLOOR_TOKENS = 64
"""What a session's summaries may take together, however short it is."""


@dataclass(frozen=True)
class Compressor:
    database: Database
    summarizer: Summarizer
    ratio: float
    count: TokenCounter

    def compress_next(self, namespace: str, session: Session, *, finish: bool) -> int:
        """Summarise one block. Returns how many messages it held, or 0 if no block is ready."""
        with self.database.lock("compress"):
            with self.database.read() as db:
                run, fenced = archive.first_unsummarized_run(db, session)
                stored = blocks.next_block(run, self.count, finish=finish, fenced=fenced)
                ledger = summaries.ledger(db, [session])
            if not stored:
                return 0
            messages = [each.message for each in stored]
            source_tokens = blocks.size(messages, self.count)
            share = self.ratio * source_tokens
            block = Block(messages, _allowance(ledger, share), self.count)
            items = block._attributed(self._summarize(block, session))
            text = transcript.summary_text(items)
            said = (term for message in messages for term in terms(transcript.body(message)))
            summary = Summary(
                stamp=stamp(namespace, session.name, messages[0].id, messages[-1].id, generation=1),
                session=session.name,
                generation=1,
                text=text,
                items=items,
                message_ids=[message.id for message in messages],
                dropped=sorted(set(said).difference(terms(text))),
                summarizer=self._name,
                tokens=block.size(items),
                source_tokens=source_tokens,
            )
            with self.database.write() as db:
                summaries.commit(db, session, stored, summary, share)
            return len(stored)

    @property
    def _name(self) -> str:
        return str(getattr(self.summarizer, "name", type(self.summarizer).__qualname__))

    def _summarize(self, block: Block, session: Session) -> Sequence[Item]:
        try:
            return validate(self.summarizer.summarize(block), block) if block.max_tokens else []
        except Exception as error:
            cause = f"was rejected: {error}" if isinstance(error, SummaryError) else f"failed: {error!r}"
            raise SummaryError(
                f"The summary by {self._name!r} of messages {block.messages[0].id!r} to "
                f"{block.messages[-1].id!r} in session {session.name!r} {cause}. They stay in the archive; "
                "mend the summariser or use the default one, and flush again."
            ) from error


def stamp(namespace: str, session: str, first_id: str, last_id: str, *, generation: int) -> str:
    boundaries = json.dumps([namespace, session, first_id, last_id, generation])
    return "s" + hashlib.sha256(boundaries.encode()).hexdigest()[:11]


def restore_ratio(db: Connection, session: Session) -> None:
    """After messages were removed, take back the summaries that had spent those messages' share."""
    while (ledger := summaries.ledger(db, [session])).tokens > max(FLOOR_TOKENS, ledger.share):
        summaries.remove_most_overdrawn(db, session)


def _allowance(ledger: summaries.Ledger, share: float) -> int:
    """A block's share, and some of what earlier blocks of its session left unspent."""
    unspent = max(FLOOR_TOKENS, ledger.share + share) - ledger.tokens
    return max(0, int(min(unspent, max(FLOOR_TOKENS, 2 * share))))
