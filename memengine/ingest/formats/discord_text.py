"""A channel that DiscordChatExporter wrote as text: `[time] name`, with the message below it."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from memengine.ingest import limits
from memengine.ingest.conversation import Conversation, Found
from memengine.ingest.formats import local_times, turns
from memengine.ingest.records import Record
from memengine.ingest.text_file import TextFile
from memengine.model.dialects import blocks
from memengine.model.fields import Fields

NAME = "Discord text"

_HEADING = re.compile(r"\s*={20,} *\n\s*Guild: (.*)\n\s*Channel: (.*)\n(?s:.{0,5000}?)={20,} *$", re.MULTILINE)
_FOOTER = re.compile(r"(?m)^={20,} *\n\s*+Exported .{1,20} message\(s\)\s*+={20,}\s*+\Z")
_POST = re.compile(
    r"(?m)(?<=\n\n)\[(?=[^\]\n]{0,30}\d[:.]\d\d)(\d{1,4}[-/.] ?\w{1,4}[-/.] ?\d[^\]\n]{5,30})\] (.{1,60})$"
)
_PART = re.compile(r"(?m)^\{(Attachments|Embed|Stickers|Reactions|Components|Forwarded Message)\}$")
_NOTICE = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group|Changed the channel (?:icon|name)"
    r"|(?:Added|Removed) (?:a recipient|.{1,40} (?:to|from) the group)|Started a call that lasted [\d,]+ minutes)\."
    r"|Changed the channel name: .*"
)


def recognises(file: TextFile) -> bool:
    return bool(_HEADING.match(file.head))


def read(file: TextFile) -> Iterator[Found]:
    """Times are written in the exporter's locale, so the order of day and month may be in doubt."""
    heading = _HEADING.match(file.head)
    title = heading and f"{heading[1].strip()} / {heading[2].strip()}"
    _, *parts = _POST.split(_FOOTER.sub("", file.whole))
    limits.check_messages(len(parts) // 3, "it")
    records: list[Record] = []
    for number, (time, name, text) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True), start=1):
        messages = _messages(name.strip().removesuffix(" (pinned)"), text)
        records += turns.placed(f"message {number}", messages, local_times.standard(time), title=title)
    yield Conversation(None, records)


def _messages(name: str, text: str) -> list[Fields]:
    said, *marked = map(str.strip, _PART.split(text))
    if _NOTICE.fullmatch(said):
        return [turns.notice(f"{name}: {said}")]
    own, others = [said], []
    for kind, part in zip(marked[::2], marked[1::2], strict=True):
        if kind == "Attachments":
            names = (re.split(r"[/\\]", line.partition("?")[0])[-1] for line in part.split("\n"))
            own += [blocks.attachment(unquote(each)) for each in names]
        elif kind == "Stickers":
            own.append("[sticker]")
        elif kind == "Forwarded Message":
            others.append(turns.output("forwarded message", part))
        elif kind != "Reactions" and not said:  # a bot's card. Below a text, it is the preview of a link
            others.append(turns.output(name, part))
    return turns.post(name, own) + others
