"""Other libraries' messages as OpenAI-style ones, for `add` and for files alike. None of those libraries is imported.

A dialect has a `NAME`, `recognises(fields)`, and `convert(fields)`, which gives any number of messages.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from memengine.errors import InvalidInputError
from memengine.model.dialects import anthropic, blocks, completion, langchain, responses
from memengine.model.fields import Fields
from memengine.model.identity import alike
from memengine.model.message import Message, to_message

DIALECTS = (langchain, completion, anthropic, responses)
"""The first that recognises a message converts it."""


@dataclass(frozen=True)
class Piece:
    """A checked message that may yet be joined to the one before it."""

    message: Message
    dialect: str | None = None
    place: str = ""
    """Where it stood in a log."""

    @property
    def is_bare_call(self) -> bool:
        return self.dialect is not None and bool(self.message.tool_calls) and not self.message.content


def pieces(given: object, place: str, *, keep_unknown: bool = False) -> list[Piece]:
    """The messages in a dict, a string or an SDK's object. `place` says where it stood, for the error.

    With `keep_unknown`, a part of an unknown type becomes a placeholder rather than an error.
    """
    fields = given.model_dump() if isinstance(given, BaseModel) and not isinstance(given, Message) else given
    if not isinstance(fields, Mapping):
        return [Piece(to_message(fields, place))]
    fields = dict(fields)
    try:
        fields |= {key: _plain(fields[key]) for key in ("content", "tool_calls") if key in fields}
        dialect = next((each for each in DIALECTS if each.recognises(fields)), None)
        converted = dialect.convert(fields) if dialect else [fields]
        converted = [_as_text(each) for each in converted] if keep_unknown else converted
    except RecursionError:
        raise InvalidInputError(f"{place} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        raise InvalidInputError(f"{place} is malformed: {str(error).removesuffix('.')}.") from None
    return [Piece(to_message(each, place), dialect.NAME if dialect else None) for each in converted]


def joined(parts: Sequence[Piece], held: Callable[[str], Message | None] = lambda _: None) -> list[Message]:
    """The messages, with calls that came one by one put back into the reply that made them.

    A log can be read in the middle of a reply. So a reply that `held` knows by its id keeps the calls that it was
    stored with, and later ones make a message of their own.
    """
    replies: list[list[Message]] = []
    for part in parts:
        if part.is_bare_call and replies and replies[-1][0].role == "assistant" and _has_room(replies[-1], held):
            replies[-1].append(part.message)
        else:
            replies.append([part.message])
    messages = [_as_one(reply) for reply in replies]
    if messages and (stored := held(messages[-1].id)) and _is_start_of(messages[-1], stored):
        messages[-1] = stored
    return messages


def _plain(value: object) -> object:
    """People put a reply's own blocks into a dict: {"role": "assistant", "content": reply.content}."""
    if isinstance(value, list | tuple):
        return [each.model_dump() if isinstance(each, BaseModel) else each for each in value]
    return value


def _as_text(fields: Fields) -> Fields:
    content = fields.get("content")
    return fields | {"content": "\n".join(map(blocks.block_text, content))} if isinstance(content, list) else fields


def _has_room(reply: Sequence[Message], held: Callable[[str], Message | None]) -> bool:
    stored = held(reply[0].id)
    return stored is None or sum(len(each.tool_calls) for each in reply) < len(stored.tool_calls)


def _as_one(reply: Sequence[Message]) -> Message:
    if len(reply) == 1:
        return reply[0]
    return reply[0].model_copy(update={"tool_calls": [call for each in reply for call in each.tool_calls]})


def _is_start_of(given: Message, stored: Message) -> bool:
    calls = given.tool_calls
    is_shorter = len(calls) < len(stored.tool_calls) and alike(stored.tool_calls[: len(calls)], calls)
    return is_shorter and alike(stored.content, given.content)
