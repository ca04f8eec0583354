"""A channel that DiscordChatExporter wrote as JSON."""

import re
from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, objects

NAME = "Discord"

_NOTICE = re.compile(r"Recipient\w+|Call|Channel\w+|Guild\w+|ThreadCreated|PollResult|(?!(?:0|19|20|21|23)\Z)\d+")
"""The types of Discord's own messages. One that the exporter has no name for is a number."""
_MENTION = re.compile(r"<@!?(\d+)>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def recognises(value: object) -> bool:
    return fields_of(value).keys() >= {"guild", "channel", "messages"}


def read(records: Iterable[Record]) -> Iterator[Found]:
    return each_alone(records, _conversation)


def _conversation(record: Record) -> Conversation:
    """A channel that was exported in parts is one session."""
    fields = fields_of(record.value)
    channel = fields_of(fields.get("channel"))
    title = " / ".join(filter(None, [first(fields_of(fields.get("guild")), ["name"]), first(channel, ["name"])]))
    records: list[Record] = []
    for number, post in enumerate(objects(fields.get("messages"), f'{record.place}, "messages"'), start=1):
        about = {
            "title": title,
            "edited": turns.edit_time(post.get("timestampEdited")),
            "reply_to": turns.nested(post, "reference", "messageId"),
        }
        records += turns.placed(f"{record.place}, message {number}", _messages(post), post.get("timestamp"), **about)
    key = first(channel, ["id"])
    return turns.log(key and f"discord-{key}", records, record.place)


def _messages(post: Fields) -> list[Fields]:
    key, author = first(post, ["id"]), fields_of(post.get("author"))
    name, is_bot = _name(author), bool(author.get("isBot"))
    if _NOTICE.fullmatch(str(post.get("type"))):
        return [turns.notice(f"{name}: {post.get('content') or post.get('type')}", key)]
    forwarded = "\n".join(_parts(fields_of(post.get("forwardedMessage")), with_embeds=True)).strip()
    said = turns.post(name, _parts(post, with_embeds=is_bot), key, is_bot=is_bot)
    return said + ([turns.output("forwarded message", forwarded, key and f"{key}:shared")] if forwarded else [])


def _name(person: Fields) -> str:
    return first(person, ["nickname", "name", "id"]) or "unknown speaker"


def _parts(post: Fields, *, with_embeds: bool) -> Iterator[str]:
    """A person's embed is the preview of a link."""
    names = {str(person.get("id")): _name(person) for person in turns.entries(post.get("mentions"))}
    text = _EMOJI.sub(r"\1", turns.string(post.get("content")))
    yield _MENTION.sub(lambda found: f"@{names.get(found[1], found[1])}", text)
    yield from (blocks.attachment(file.get("fileName")) for file in turns.entries(post.get("attachments")))
    yield from (f"[sticker: {sticker.get('name')}]" for sticker in turns.entries(post.get("stickers")))
    for embed in turns.entries(post.get("embeds")) if with_embeds else ():
        yield from (turns.string(embed.get(part)) for part in ("title", "description"))
        yield from (f"{field.get('name')}: {field.get('value')}" for field in turns.entries(embed.get("fields")))
