"""A session's window: the last one with the new turns behind it, for as long as that fits."""

import logging

from memengine.compress.compressor import Compressor
from memengine.errors import SummaryError
from memengine.store import archive, windows
from memengine.store.rows import Session
from memengine.store.windows import WindowState
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.compression import Compression
from memengine.window.frame import Frame, read_frame

_log = logging.getLogger(__name__)


def context(compressor: Compressor, namespace: str, name: str, budget: int) -> list[Chat]:
    frame, state = arrange(compressor, namespace, name, budget)
    return frame.render(state)


def arrange(compressor: Compressor, namespace: str, name: str, budget: int) -> tuple[Frame, WindowState]:
    """A frame, and the state in which it fits the budget."""
    database, count = compressor.database, compressor.count
    with database.read() as db:
        if (session := archive.find_session(db, namespace, name)) is None:
            return Frame([], []), WindowState()
        state = windows.load(db, session, budget)
        frame = read_frame(db, session, state, budget)
    if chat.fit(frame.render(state), budget, count):
        return frame, state

    _catch_up(compressor, namespace, session)
    # Meanwhile another caller may have added, forgotten or compressed, so everything is read again.
    with database.write() as db:
        if (session := archive.find_session(db, namespace, name)) is None:
            return Frame([], []), WindowState()
        state = windows.load(db, session, budget)
        frame = read_frame(db, session, state, budget)
        if not chat.fit(frame.render(state), budget, count):
            state = Compression(db, namespace, session, frame, budget, count).after(state)
            windows.save(db, session, budget, state)
        return frame, state


def _catch_up(compressor: Compressor, namespace: str, session: Session) -> None:
    """Summarise the blocks that are full, as background work would have."""
    try:
        while compressor.compress_next(namespace, session, finish=False):
            pass
    except SummaryError as error:
        _log.warning("Some turns leave the window with no envelope. %s", error)
