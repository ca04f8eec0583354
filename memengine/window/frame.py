"""What a window is made of at one moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from memengine.message import INSTRUCTING
from memengine.store import archive
from memengine.store.database import Connection
from memengine.store.rows import Session, Stored
from memengine.store.windows import WindowState
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.exchanges import Exchange, Turn, exchanges


@dataclass(frozen=True)
class Frame:
    instructions: Sequence[Stored]
    """The leading system and developer messages."""
    exchanges: Sequence[Exchange]

    @property
    def prompt(self) -> list[Chat]:
        """The system message, if there is one."""
        return chat.system_prompt([stored.message for stored in self.instructions])

    @property
    def request(self) -> int | None:
        """The key of the user's last message."""
        sources = (turn.source for exchange in reversed(self.exchanges) for turn in reversed(exchange.turns))
        return next((source.key for source in sources if source and _by_user(source)), None)

    def kept(self, start: int, request: int | None) -> Iterator[Turn]:
        for exchange in self.exchanges:
            for turn in exchange.turns:
                if exchange.start >= start or (turn.source and turn.source.key == request):
                    yield turn

    def render(self, state: WindowState) -> list[Chat]:
        turns = (turn.shown(state.excerpts) for turn in self.kept(state.start, state.request))
        return self.prompt + chat.alternating(turns, state.preamble)


def read_frame(db: Connection, session: Session, state: WindowState, budget: int) -> Frame:
    """It reads no further back than the budget could reach, so it costs the same however long the session is."""
    leading = list(takewhile(lambda stored: stored.message.role in INSTRUCTING, archive.messages(db, session)))
    recent = archive.backwards(db, session, state.start, archive.END)
    reach = budget // chat.OVERHEAD + 1  # so many messages overflow the budget, even if all are empty
    newest_first = _without_repeats(recent, {each.message.content for each in leading}, reach)
    run = list(islice(newest_first, reach))
    if not any(map(_by_user, run)):
        run += islice(filter(_by_user, newest_first), 1)
    if state.request:
        run += archive.between(db, session.key, state.request, state.request)
    return Frame(leading, exchanges(reversed(run)))


def _without_repeats(newest_first: Iterator[Stored], prompt: set[str | None], reach: int) -> Iterator[Stored]:
    """A repeat of the system prompt says nothing, unless another instruction came before it."""
    near = list(islice(newest_first, reach))
    others = (each for each in near if each.message.role in INSTRUCTING and each.message.content not in prompt)
    changed_at = min((each.key for each in others), default=archive.END)
    for stored in chain(near, newest_first):
        if stored.message.role not in INSTRUCTING or stored.message.content not in prompt or stored.key > changed_at:
            yield stored


def _by_user(stored: Stored) -> bool:
    return stored.message.role == "user"
