"""The checks that a summary passes before it is committed."""

from collections.abc import Iterable

from memengine import transcript
from memengine.compress.blocks import Block
from memengine.errors import SummaryError
from memengine.message import Message, mend
from memengine.models import Item
from memengine.text.terms import is_exact, token_terms, tokens


def validate(items: object, block: Block) -> list[Item]:
    """`items` if they have the right shape and size, and invent no number, identifier or path."""
    if not isinstance(items, list | tuple) or not all(isinstance(item, Item) for item in items):
        raise SummaryError(f"it is {items!r:.60}, not a list of Item")
    messages = {message.id: message for message in block.messages}
    values: dict[str, set[str]] = {}
    for item in items:
        if not item.text.strip() or not item.message_ids or mend(item.text) != item.text:
            raise SummaryError(f"the item {item.text!r:.60} needs valid text, and the id of a source message")
        for source in item.message_ids:
            if source not in messages:
                raise SummaryError(f"an item cites {source!r}, which is not a message of the block")
            if source not in values:
                values[source] = exact_values(messages[source])
        if made_up := invented(item.text, [values[source] for source in item.message_ids]):
            raise SummaryError(f"{made_up[0]!r} does not occur in the messages {item.message_ids} that it cites")
    if (size := block.size(items)) > block.max_tokens:
        raise SummaryError(f"it takes {size} tokens, and only {block.max_tokens} are allowed")
    return list(items)


def exact_values(message: Message) -> set[str]:
    """The numbers, identifiers and paths of a message, whole and in parts, and its date."""
    day = message.timestamp.date() if message.timestamp else ""
    said = tokens(f"{transcript.speaker(message)} {day} {transcript.body(message)}")
    return {term for token in said if is_exact(token) for term in token_terms(token)}


def invented(text: str, sources: Iterable[set[str]]) -> list[str]:
    """The exact values of `text` that no source holds."""
    sources = list(sources)
    wholes = {token: token_terms(token)[:1] for token in tokens(text) if is_exact(token)}
    return [token for token, whole in wholes.items() if whole and not any(whole[0] in source for source in sources)]
