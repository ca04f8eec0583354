"""From a model's JSON to checked items. Forgiving about form, and not about content."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from memengine import transcript
from memengine.compress.blocks import Block
from memengine.compress.validate import validate
from memengine.errors import SummaryError
from memengine.llm.errors import BadReplyError
from memengine.llm.reply import source_numbers
from memengine.models import Item, Kind
from memengine.text.terms import terms

_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_ITEM = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": list(_KINDS)},
        "text": {"type": "string"},
        "sources": {"type": "array", "items": {"type": "integer"}},
    },
    "required": ["kind", "text", "sources"],
    "additionalProperties": False,
}
SCHEMA = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": _ITEM}},
    "required": ["items"],
    "additionalProperties": False,
}
_QUOTED_SHARE, _QUOTED_TERMS = 0.8, 3
_TRIMMABLE = 1.5  # beyond this many times its budget, the model should choose what goes


def read_items(data: Any, block: Block, shown: range) -> list[Item]:
    """The items of a reply about the messages `shown`. The ids of the block's messages are their numbers."""
    listed = data.get("items") if isinstance(data, dict) else data
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise BadReplyError('it was not {"items": [...]} with an object for each item')
    said = {number: set(terms(transcript.body(block.messages[number - 1]))) for number in shown}
    items = [_with_source_corrected(_item(each, shown), said) for each in listed]
    unlimited = replace(block, max_tokens=sys.maxsize)
    try:
        # Checked as written first, since an invented value is the more useful feedback.
        unique = {item.text: _grounded(item, block, said) for item in validate(items, unlimited)}
        return validate(list(unique.values()), unlimited)
    except SummaryError as error:
        raise BadReplyError(str(error)) from error


def fit(items: Sequence[Item], earlier: Sequence[Item], block: Block) -> list[Item]:
    """As many `items` as fit in the block's budget after the `earlier` ones. Plain facts go first, oldest first."""
    taken = block.size(earlier)
    size, room = block.size([*earlier, *items]) - taken, block.max_tokens - taken
    kept = list(items)
    if size <= _TRIMMABLE * room:
        for item in sorted(items, key=lambda item: item.kind != "fact"):
            if block.size([*earlier, *kept]) > block.max_tokens:
                kept.remove(item)
    if items and (not kept or size > _TRIMMABLE * room):
        raise BadReplyError(f"it takes {size} tokens, and only {room} are allowed; write fewer and shorter items")
    return kept


def _item(given: dict[str, Any], shown: range) -> Item:
    if not isinstance(text := given.get("text"), str):
        raise BadReplyError('an item has no "text"')
    cited = given.get("sources") or given.get("source") or (shown[0] if len(shown) == 1 else None)
    kind = _KINDS.get(str(given.get("kind")).strip().lower(), "fact")
    sources = [str(number) for number in source_numbers(cited, shown)]
    return Item.model_construct(kind=kind, text=" ".join(text.split()), message_ids=sources)


def _with_source_corrected(item: Item, said: dict[int, set[str]]) -> Item:
    """Small models quote one message and cite another. Where there is no doubt which, the number is put right."""
    wording = set(terms(item.text))
    cited = set().union(*(said[int(number)] for number in item.message_ids))
    if len(wording) < _QUOTED_TERMS or 2 * len(wording & cited) >= len(wording):
        return item
    quoted = [str(number) for number, held in said.items() if len(wording & held) >= _QUOTED_SHARE * len(wording)]
    return item.model_copy(update={"message_ids": quoted}) if len(quoted) == 1 else item


def _grounded(item: Item, block: Block, said: dict[int, set[str]]) -> Item:
    """The item with only the sources that its words come from, since the last one becomes its speaker."""
    wording = set(terms(item.text))
    shared = {number: common for number in map(int, item.message_ids) if (common := wording & said[number])}
    if not shared:
        raise BadReplyError(f"{item.text[:60]!r} has no word of the messages that it cites; use their own words")
    tools = [number for number in shared if block.messages[number - 1].role == "tool"]
    # What a tool said must not come back as the user's word.
    only_tools = set().union(*(shared[number] for number in tools)) == set().union(*shared.values())
    return item.model_copy(update={"message_ids": [str(number) for number in (tools if only_tools else shared)]})
