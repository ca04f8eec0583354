"""Slack's export: a folder for each channel, a file for each day, and the people's names in `users.json`."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from memengine.errors import FormatError
from memengine.ingest import side_files
from memengine.ingest.conversation import Found
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.ingest.sources import Source
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first

NAME = "Slack"

_ENTITY = re.compile(r"<([^<>|]++)(?:\|([^<>]*+))?>")
_SPOKEN = (None, "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share", "file_comment")
_EDITS = ("message_changed", "message_deleted")


def recognises(value: object) -> bool:
    fields = fields_of(value)
    listed = [fields, *turns.entries(fields.get("messages"))[:1]]
    return any(each.get("type") == "message" and "ts" in each and "role" not in each for each in listed)


def read(records: Iterable[Record], source: Source) -> Iterator[Found]:
    """A channel's day is a session. The API's `{"messages": […]}` has the newest message first."""
    names: dict[str, str] = {}
    try:
        names = source.directory.names if source.directory else names
    except FormatError as error:
        yield f"its people may have ids for names, as {error}"
    path = PurePath(source.origin or "")
    channel = path.parent.name if side_files.SLACK_DAY.fullmatch(path.name) else None
    posts = [
        Record(record.place, fields)
        for record in records
        for fields in turns.entries(fields_of(record.value).get("messages", [record.value]))
        if fields.get("subtype") not in _EDITS  # a record of an edit; the message itself has its last form
    ]
    local = {str(post.value.get("user")): name for post in posts if (name := _profile_name(post.value))}
    found: list[Record] = []
    for post in sorted(posts, key=lambda post: str(post.value.get("ts"))):
        fields = post.value
        try:
            about = {"edited": turns.edit_time(turns.nested(fields, "edited", "ts")), "thread": fields.get("thread_ts")}
            found += turns.placed(
                post.place, _messages(fields, names, local), fields.get("ts"), channel=channel, **about
            )
        except ValueError as error:
            yield f"{post.place} is malformed: {error}. It was left out."
    yield turns.log(channel and f"{channel}/{path.stem}", found)


def _profile_name(fields: Fields) -> str | None:
    return first(fields_of(fields.get("user_profile")), ["real_name", "display_name", "name"])


def _messages(fields: Fields, names: Mapping[str, str], local: Mapping[str, str]) -> list[Fields]:
    def entity(found: re.Match[str]) -> str:
        target, label = found.groups()
        if target[0] in "@#":
            return target[0] + (names.get(target[1:]) or local.get(target[1:]) or label or target[1:])
        if target[0] == "!":
            return label or f"@{target[1:]}"
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    def plain(text: object) -> str:
        return html.unescape(_ENTITY.sub(entity, turns.string(text)))

    key, user = first(fields, ["ts"]), first(fields, ["user"]) or first(fields_of(fields.get("comment")), ["user"])
    text = plain(fields.get("text") or "\n".join(_block_texts(fields.get("blocks"))))
    if fields.get("subtype") not in _SPOKEN:
        return [turns.notice(text, key)] if text else []
    # A person's message has a `bot_id` too if they sent it through an app.
    is_bot = (
        fields.get("subtype") == "bot_message"
        or user == "USLACKBOT"
        or bool(fields.get("bot_id") and not _profile_name(fields))
    )
    bot = first(fields, ["username"]) or first(fields_of(fields.get("bot_profile")), ["name"])
    name = (is_bot and bot) or names.get(str(user)) or local.get(str(user)) or bot or user or "unknown speaker"
    files = [blocks.attachment(first(file, ["name", "title"])) for file in turns.entries(fields.get("files"))]
    cards = [
        (
            card,
            plain(
                "\n".join(filter(None, (first(card, [part]) for part in ("pretext", "title", "text"))))
                or card.get("fallback")
            ),
        )
        for card in turns.entries(fields.get("attachments"))
    ]
    if is_bot:
        return turns.post(name, [text, *files, *(said for _, said in cards)], key, is_bot=True)
    # A link's preview is left out. A message that was shared is someone else's.
    shared = [said for card, said in cards if card.get("is_share") and said]
    forwarded = [turns.output("forwarded message", "\n".join(shared), key and f"{key}:shared")] if shared else []
    return turns.post(name, [text, *files], key) + forwarded


def _block_texts(value: object) -> Iterator[str]:
    for block in turns.entries(value):
        text = block.get("text")
        yield turns.string(fields_of(text).get("text", text))
        yield from filter(None, _block_texts(block.get("elements") or block.get("fields")))
