"""A window with the archived message behind each turn, for frameworks that have messages of their own."""

from dataclasses import dataclass

from memengine.compress.compressor import Compressor
from memengine.message import Message
from memengine.window import chat
from memengine.window.chat import Chat
from memengine.window.context import arrange
from memengine.window.exchanges import Turn


@dataclass(frozen=True)
class Shown:
    chat: Chat
    key: int
    """Its place in the archive. The stand-in of a result that never came takes that of the turn before it."""
    source: Message | None
    is_whole: bool
    """Whether its source may be sent as it first came: it is not cut, and not a result that has lost its call."""


@dataclass(frozen=True)
class Window:
    """It costs no more than `context` with the same budget. The caller puts the preamble in its place."""

    instructions: list[Shown]
    preamble: str
    turns: list[Shown]


def window(compressor: Compressor, namespace: str, name: str, budget: int) -> Window:
    frame, state = arrange(compressor, namespace, name, budget)
    instructions = [Shown(chat.from_message(each.message), each.key, each.message, True) for each in frame.instructions]
    turns: list[Shown] = []
    for turn in frame.kept(state.start, state.request):
        if turn.source:
            is_whole = turn.source.key not in state.excerpts and not _is_orphan(turn)
            turns.append(Shown(turn.shown(state.excerpts), turn.source.key, turn.source.message, is_whole))
        else:
            turns.append(Shown(turn.chat, turns[-1].key, None, False))
    return Window(instructions, state.preamble, turns)


def _is_orphan(turn: Turn) -> bool:
    return turn.source is not None and turn.source.message.role == "tool" and turn.chat["role"] != "tool"
