"""A session's window: the last one with the new turns behind it, for as long as that fits."""

import logging

from memengine.compress.compressor import Compressor
from memengine.errors import SummaryError
from memengine.store import archive, windows
from memengine.store.rows import Session
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.compression import Compression
from memengine.window.frame import read_frame

_log = logging.getLogger(__name__)


def context(compressor: Compressor, namespace: str, name: str, budget: int) -> list[Chat]:
    database, count = compressor.database, compressor.count
    with database.read() as db:
        if (session := archive.find_session(db, namespace, name)) is None:
            return []
        state = windows.load(db, session, budget)
        window = read_frame(db, session, state, budget).render(state)
    if chat.fit(window, budget, count):
        return window

    _catch_up(compressor, namespace, session)
    # Meanwhile another caller may have added, forgotten or compressed, so everything is read again.
    with database.write() as db:
        if (session := archive.find_session(db, namespace, name)) is None:
            return []
        state = windows.load(db, session, budget)
        frame = read_frame(db, session, state, budget)
        if not chat.fit(frame.render(state), budget, count):
            state = Compression(db, namespace, session, frame, budget, count).after(state)
            windows.save(db, session, budget, state)
        return frame.render(state)


def _catch_up(compressor: Compressor, namespace: str, session: Session) -> None:
    """Summarise the blocks that are full, as background work would have."""
    try:
        while compressor.compress_next(namespace, session, finish=False):
            pass
    except SummaryError as error:
        _log.warning("Some turns leave the window with no envelope. %s", error)
