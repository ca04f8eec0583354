"""How messages and summary items read as text, for the indexes and for a model."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import get_args

from memengine.message import Message, Role, ToolCall, mend
from memengine.models import Hit, Item, Kind, Recall
from memengine.text.periods import anchors

OPENING, CLOSING = "<recalled-memory>", "</recalled-memory>"
FORGOTTEN = "(this quoted something that has been forgotten)"
MEMORY_TOOLS = ("ask_recall", "state_query", "databus_query", "mailbox_read", "mailbox_status", "mailbox_markread")
MCP_TOOLS = ("remember", "recall", "search", "expand", "forget", "briefing")

# Each client joins the server's name to a tool's in its own way. A bare "search" may be anyone's.
_MCP_TOOL = re.compile(rf"(?i)memengine.*[-_.:/](?:{'|'.join(MCP_TOOLS)})$")

# The tags as they stand, or as JSON may escape them.
_OPENING = re.compile(r"(?:<|\\u003[cC])recalled-memory(?:>|\\u003[eE])")
_CLOSING = re.compile(r"(?:<|\\u003[cC])\\?/recalled-memory(?:>|\\u003[eE])")
_CUT_SHORT = re.compile(r"(?s)(?:\n|\\n)(?:.{0,400}?(?:\n|\\n))?\[(?:\d{4}-|undated)")  # headings, then a date
_WRAPPER_TAG = re.compile(r"(?:<|\\u003c)(?=\s*\\?/?\s*recalled-memory)", re.IGNORECASE)
_JSON_ESCAPES = re.compile(r"(?:\\(?:u[0-9a-fA-F]{4}|[nrt\"\\/]))+")
_STRING_END = re.compile(r'(?<!\\)(?:\\\\)*"')
_LONGEST_SPEAKER, _MOST_IDS = 64, 2


def speaker(message: Message) -> str:
    """The name, with the role where the name alone could mislead."""
    name = " ".join((message.name or "").split())
    if name and name != message.role and (message.role == "tool" or name.lower() in get_args(Role)):
        return f"{name} ({message.role})"
    return name or message.role


def body(message: Message) -> str:
    """What is indexed, summarised and recalled of a message: its content, then its tool calls."""
    return body_of(message.content, message.tool_calls)


def body_of(content: str | None, tool_calls: list[ToolCall]) -> str:
    calls = [f"{call['function']['name']}({_own(call['function']['arguments'])})" for call in own_calls(tool_calls)]
    return "\n".join(filter(None, [_own(content or ""), *calls]))


def own_calls(tool_calls: list[ToolCall]) -> list[ToolCall]:
    """All but those to memory itself: a look-up is not something to remember."""
    return [call for call in tool_calls if not _is_memory_tool(call["function"]["name"])]


def _is_memory_tool(name: str) -> bool:
    return name in MEMORY_TOOLS or _MCP_TOOL.search(name) is not None


def without_echo(text: str) -> str:
    """`text` without recalled text, which would otherwise be remembered again each time that it comes back."""
    head, *rest = _OPENING.split(text)
    parts = [head]
    for part in rest:
        _, *after = _CLOSING.split(part, maxsplit=1)
        parts += after or ([] if _CUT_SHORT.match(part) else [OPENING, part])
    return "".join(parts).strip()


def blank_echoes(text: str, is_quoted: Callable[[str], bool]) -> str:
    """`text` with a note in place of each recalled block that `is_quoted`. Its own words, and its JSON, stay whole."""
    head, *rest = _OPENING.split(text)
    tags = _OPENING.findall(text)
    return head + "".join(tag + _blanked(part, is_quoted) for tag, part in zip(tags, rest, strict=True))


def _blanked(part: str, is_quoted: Callable[[str], bool]) -> str:
    """`part` is what follows an opening tag."""
    escaped_break = re.match(r"\\+n", part)
    newline = escaped_break[0] if escaped_break else "\n" if part.startswith("\n") else ""
    if closing := _CLOSING.search(part):
        end, note = closing.start(), f"{newline}{FORGOTTEN}{newline}"
    elif _CUT_SHORT.match(part):
        quote = _STRING_END.search(part) if escaped_break else None
        end, note = quote.end() - 1 if quote else len(part), f"{newline}{dateline(None)} {FORGOTTEN}"
    else:
        return part
    block = part[:end]
    for _ in range(newline.count("\\").bit_length()):  # each time that it is put into JSON, its backslashes double
        block = _unescaped(block)
    return note + part[end:] if is_quoted(block) else part


def _own(text: str) -> str:
    return _readable(without_echo(text))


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
    return defused(f"{who}{kind_tag(kind)}: " + "\n  ".join(text.splitlines()))


def kind_tag(kind: Kind | None) -> str:
    return "" if kind in (None, "fact") else f" [{kind}]"


def anchored(text: str, said_at: datetime | None) -> str:
    """`text`, then the dates that its "yesterday" and "last week" refer to."""
    dates = "; ".join(f"{words} = {period}" for words, period in anchors(text, said_at).items()) if said_at else ""
    return f"{text} ({dates})" if dates else text


def hit_line(hit: Hit) -> str:
    return line(hit.speaker, anchored(hit.text, hit.timestamp), hit.kind)


def citation(timestamp: datetime | None, message_ids: Iterable[str], who: str) -> str:
    """A label that says when, in which messages and by whom."""
    return " ".join([dateline(timestamp), *(f"id={quoted(each)}" for each in message_ids), who[-_LONGEST_SPEAKER:]])


def citations(hits: Iterable[Hit]) -> Iterator[str]:
    """A label for each hit. An id is unique only in its session, which is named on a line above when it changes."""
    session = None
    for hit in hits:
        heading = "" if hit.session == session else f"session={quoted(hit.session)}\n"
        yield heading + citation(hit.timestamp, hit.message_ids[-_MOST_IDS:], hit.speaker)
        session = hit.session


def quoted(name: str) -> str:
    """A name on one line, as a tool's argument would spell it."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def oldest_first(recalled: Recall, hits: Iterable[Hit]) -> list[Hit]:
    """Some of a recall's hits as they were said. Its text has the newest day and session first."""
    places = [(hit, recalled.text.find(hit_line(hit))) for hit in hits]
    starts = {(hit.session, dateline(hit.timestamp)): at for hit, at in sorted(places, key=lambda pair: -pair[1])}
    places.sort(key=lambda pair: (-starts[pair[0].session, dateline(pair[0].timestamp)], pair[1]))
    return [hit for hit, _ in places]


def defused(text: str) -> str:
    """`text` with no tag that could open or close the wrapper."""
    return _WRAPPER_TAG.sub("&lt;", text)


def day_of(timestamp: datetime | None) -> str:
    """The day on the speaker's own clock."""
    return str(timestamp.date()) if timestamp else "undated"


def dateline(timestamp: datetime | None) -> str:
    return f"[{day_of(timestamp)}]"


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
        if voice == (item.speaker, item.kind):
            joint = " " if parts[-1].endswith((".", "!", "?", "…", "。")) else "; "
            parts += [joint, stated.removeprefix(line(item.speaker, "", item.kind))]
        else:
            parts += ["\n", stated]
        voice = (item.speaker, item.kind)
    return "".join(parts[1:])


def _readable(text: str) -> str:
    """JSON with its escapes resolved: in `"a\\nb"` or `"\\u56fe"` no search would find the words."""
    if "\\" not in text or parse_json(text) is None:
        return text
    return _unescaped(text)


def _unescaped(text: str) -> str:
    return mend(_JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))
