"""How messages and summary items read as text, for the indexes and for a model."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import cast, get_args

from memengine.model.message import Message, Role, ToolCall
from memengine.model.recalled import CLOSING, OPENING, own_words, unescaped
from memengine.model.results import Fact, Hit, Item, Kind, Recall
from memengine.text.dates import anchors
from memengine.text.patterns import lazy_re, lazy_regex

OUTDATED = " (outdated)"

MEMORY_TOOLS = ("ask_recall", "state_query", "databus_query", "mailbox_read", "mailbox_status", "mailbox_markread")
MCP_TOOLS = ("remember", "recall", "search", "expand", "forget", "briefing", "facts")

# Each client joins the server's name to a tool's in its own way. A bare "search" may be anyone's.
_MCP_TOOL = lazy_re(rf"(?i)memengine.*[-_.:/](?:{'|'.join(MCP_TOOLS)})$")

_WRAPPER_TAG = lazy_re(r"(?:<|\\u003c)(?=\s*\\?/?\s*recalled-memory)", re.IGNORECASE)
_INVISIBLE = lazy_regex(r"\p{Cf}")
# What could make a name read as a line's own label: a second speaker, a date, a kind, a role, a citation, a heading.
_LIKE_A_LABEL = lazy_re(
    rf"(?i)[:：][^\w:：]*+\w|\[(?:\d{{4}}-|(?:undated|{'|'.join(get_args(Kind))})\])|\((?:{'|'.join(get_args(Role))})\)"
    r"|\b(?:id|session|stamp)=|^#+ "
)
_LABEL_MARKS = str.maketrans(':：[]()="', ",,      ")
_MAX_SPEAKER_LENGTH, _MAX_IDS = 64, 2


def speaker(message: Message) -> str:
    """The name, with the role where the name alone could mislead."""
    name = " ".join((message.name or "").split())
    seen = name if name.isascii() else _INVISIBLE.sub("", name)
    if _LIKE_A_LABEL.search(seen) and (message.role != "tool" or " " in seen):
        return f'"{" ".join(seen.translate(_LABEL_MARKS).split())}" ({message.role})'
    if name and name != message.role and (message.role == "tool" or seen.lower() in get_args(Role)):
        return f"{name} ({message.role})"
    return name or message.role


def body(message: Message) -> str:
    """What is indexed, summarised and recalled of a message: its content, then its tool calls."""
    return body_of(message.role, message.content, message.tool_calls)


def body_of(role: Role, content: str | None, tool_calls: list[ToolCall]) -> str:
    functions = (call["function"] for call in own_calls(tool_calls))
    calls = [f"{each['name']}({_readable(own_words(each['arguments'], role))})" for each in functions]
    return "\n".join(filter(None, [_readable(own_words(content or "", role)), *calls]))


def own_calls(tool_calls: list[ToolCall]) -> list[ToolCall]:
    """All but those to memory itself: a look-up is not something to remember."""
    return [call for call in tool_calls if not _is_memory_tool(call["function"]["name"])]


def _is_memory_tool(name: str) -> bool:
    return name in MEMORY_TOOLS or _MCP_TOOL.search(name) is not None


def parse_json(text: str) -> object:
    """The object or array that `text` spells, with its numbers as written; else None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def line(who: str, text: str, kind: Kind | None = None) -> str:
    """One labelled statement. Its later lines are indented, so that none can pose as another speaker's."""
    return escape_tags(f"{who}{kind_tag(kind)}: " + "\n  ".join(text.splitlines()))


def kind_tag(kind: Kind | None) -> str:
    return "" if kind in (None, "fact", "profile", "preference") else f" [{kind}]"


def anchored(text: str, said_at: datetime | None) -> str:
    """`text`, then the dates that its "yesterday" and "last week" refer to."""
    dates = "; ".join(f"{words} = {period}" for words, period in anchors(text, said_at).items()) if said_at else ""
    return f"{text} ({dates})" if dates else text


def hit_line(hit: Hit) -> str:
    return line(hit.speaker, hit_text(hit), hit.kind)


def hit_text(hit: Hit) -> str:
    """With its place in a document, the dates that it refers to, and what of it no longer holds."""
    text = anchored(hit.text, hit.timestamp) + outdated_note(hit)
    return f"(in {quoted(place_of(hit))}{', outdated' * hit.outdated}) {text}" if hit.file else text


def place_of(hit: Hit) -> str:
    return " > ".join([hit.file or "", *hit.headings])


def outdated_note(hit: Hit) -> str:
    parts = "; ".join(f'"{part}"' for part in hit.outdated_parts)
    return f" (outdated: {parts})" if parts else OUTDATED * hit.outdated


def fact_parts(fact: Fact) -> tuple[str, str]:
    """Its label, which has its id, and its text."""
    marks = " (pinned)" * fact.pinned + f" (outdated by {fact.replaced_by})" * fact.outdated
    return f"{fact.id} {citation(fact.timestamp, [], fact.speaker)} [{fact.kind}]{marks}", fact.text


def citation(timestamp: datetime | None, message_ids: Iterable[str], who: str) -> str:
    """A label that says when, in which messages and by whom."""
    return " ".join([dateline(timestamp), *(f"id={quoted(each)}" for each in message_ids), who[-_MAX_SPEAKER_LENGTH:]])


def citations(hits: Iterable[Hit]) -> Iterator[str]:
    """A label for each hit. An id is unique only in its session, which is named on a line above when it changes."""
    session = None
    for hit in hits:
        heading = "" if hit.session == session else f"session={quoted(hit.session)}\n"
        yield heading + citation(hit.timestamp, hit.message_ids[-_MAX_IDS:], hit.speaker)
        session = hit.session


def quoted(name: str) -> str:
    """A name on one line, as a tool's argument would spell it."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def in_order(recalled: Recall, indexes: Container[int]) -> list[Hit]:
    """Some of a recall's hits, in the order of its text."""
    return [recalled.hits[index] for index in recalled.order if index in indexes]


def oldest_first(recalled: Recall, indexes: Container[int]) -> list[Hit]:
    """The same, as they were said. The text has the newest day and session first, unless it tells a story."""
    grouped = groupby(in_order(recalled, indexes), lambda hit: (hit.session, dateline(hit.timestamp)))
    days = [list(hits) for _, hits in grouped][::-1]
    if all(hits[-1].timestamp for hits in days):
        days.sort(key=lambda hits: cast(datetime, hits[-1].timestamp))
    return [hit for day in days for hit in day]


def escape_tags(text: str) -> str:
    """`text` with no tag that could open or close the wrapper."""
    return _WRAPPER_TAG.sub("&lt;", text)


def day_of(timestamp: datetime | None) -> str:
    """The day on the speaker's own clock."""
    return str(timestamp.date()) if timestamp else "undated"


def dateline(timestamp: datetime | None) -> str:
    return f"[{day_of(timestamp)}]"


def numbered(number: int, day: str, statement: str) -> str:
    return f"[{number}] {statement}" if day == dateline(None) else f"[{number}] {day} {statement}"


def wrap(lines: Iterable[str]) -> str:
    return "\n".join([OPENING, *lines, CLOSING])


def summary_text(items: Iterable[Item]) -> str:
    """Items in order, under their dates. A speaker's run of one kind shares a line."""
    parts: list[str] = []
    day, voice = dateline(None), None
    for item in items:
        if (own_day := dateline(item.timestamp)) != day:
            day, voice = own_day, None
            parts += ["\n", day]
        stated = line(item.speaker, item.text, item.kind)
        if voice == (item.speaker, kind_tag(item.kind)):
            joint = " " if parts[-1].endswith((".", "!", "?", "…", "。")) else "; "
            parts += [joint, stated.removeprefix(line(item.speaker, "", item.kind))]
        else:
            parts += ["\n", stated]
        voice = (item.speaker, kind_tag(item.kind))
    return "".join(parts[1:])


def _readable(text: str) -> str:
    """JSON with its escapes resolved: in `"a\\nb"` or `"\\u56fe"` no search would find the words."""
    if "\\" not in text or parse_json(text) is None:
        return text
    return unescaped(text)
