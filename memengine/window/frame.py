"""What a window is made of at one moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from memengine.store import archive
from memengine.store.database import Connection
from memengine.store.rows import Session
from memengine.store.windows import WindowState
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.exchanges import Exchange, Turn, exchanges


@dataclass(frozen=True)
class Frame:
    prompt: list[Chat]
    """The system message, if there is one."""
    exchanges: Sequence[Exchange]

    @property
    def request(self) -> int | None:
        """The key of the user's last message."""
        sources = (turn.source for exchange in reversed(self.exchanges) for turn in reversed(exchange.turns))
        return next((source.key for source in sources if source and source.message.role == "user"), None)

    def kept(self, start: int, request: int | None) -> Iterator[Turn]:
        for exchange in self.exchanges:
            for turn in exchange.turns:
                if exchange.start >= start or (turn.source and turn.source.key == request):
                    yield turn

    def render(self, state: WindowState) -> list[Chat]:
        turns = (turn.shown(state.excerpts) for turn in self.kept(state.start, state.request))
        return self.prompt + chat.alternating(turns, state.preamble)


def read_frame(db: Connection, session: Session, state: WindowState) -> Frame:
    """It reads nothing that has left the window, so it costs the same however long the session is."""
    leading = list(takewhile(lambda stored: stored.message.role in chat.INSTRUCTING, archive.messages(db, session)))
    prompt = [stored.message for stored in leading]
    run = list(archive.between(db, session.key, state.request, state.request)) if state.request else []
    run += archive.between(db, session.key, state.start, archive.END)
    return Frame(chat.system_prompt(prompt), exchanges(run, prompt))
