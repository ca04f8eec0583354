"""Telegram Desktop's `result.json`: one chat, or all of an account's."""

from collections.abc import Iterable, Iterator

from memengine.ingest.conversation import Conversation, Found, each_alone
from memengine.ingest.formats import turns
from memengine.ingest.records import Record
from memengine.model.dialects import blocks
from memengine.model.fields import Fields, fields_of, first, objects

NAME = "Telegram"

_LISTS = ("chats", "left_chats")


def recognises(value: object) -> bool:
    posts = (post for chat in _chats(fields_of(value)) for post in turns.entries(chat.get("messages"))[:10])
    return any(post.get("type") in ("message", "service") and "date" in post and "text" in post for post in posts)


def read(records: Iterable[Record]) -> Iterator[Found]:
    chats = (
        Record(f"{record.place}, chat {number}", chat)
        for record in records
        for number, chat in enumerate(_chats(fields_of(record.value)), start=1)
    )
    return each_alone(chats, _conversation)


def _chats(fields: Fields) -> list[Fields]:
    return [chat for key in _LISTS for chat in turns.entries(turns.nested(fields, key, "list"))] or [fields]


def _conversation(record: Record) -> Conversation:
    """`date` is in the exporter's zone, which older files do not give."""
    chat, key = record.value, first(record.value, ["id"])
    bot = f"user{key}" if chat.get("type") == "bot_chat" else None
    records: list[Record] = []
    for number, post in enumerate(objects(chat.get("messages"), f'{record.place}, "messages"'), start=1):
        edited = turns.edit_time(post.get("edited_unixtime")) if post.get("edited_unixtime") != "0" else None
        about = {"title": chat.get("name"), "edited": edited, "reply_to": first(post, ["reply_to_message_id"])}
        time = post.get("date_unixtime") or post.get("date")
        records += turns.placed(f"{record.place}, message {number}", _messages(post, bot), time, **about)
    return turns.log(key and f"telegram-{key}", records, record.place)


def _messages(post: Fields, bot: str | None) -> list[Fields]:
    key = first(post, ["id"])
    if post.get("type") == "service":
        action = str(post.get("action")).replace("_", " ")
        details = first(post, ["title", "new_title"]) or blocks.text_of(post.get("members"))
        return [turns.notice(": ".join(filter(None, [first(post, ["actor"]), action, details])), key)]
    sender = first(post, ["from", "from_id"]) or "unknown speaker"
    parts = [_text(post.get("text")), *_media(post)]
    if "forwarded_from" in post:  # the words are their author's
        author = first(post, ["forwarded_from"]) or "unknown speaker"
        return [each | {"metadata": {"forwarded_by": sender}} for each in turns.post(author, parts, key)]
    return turns.post(sender, parts, key, is_bot=bot is not None and post.get("from_id") == bot)


def _text(text: object) -> str:
    """Plain text, or a list of plain and formatted pieces."""
    pieces = [
        piece if isinstance(piece, dict) else {"text": piece} for piece in (text if isinstance(text, list) else [text])
    ]
    return "".join(
        turns.string(each.get("text")) + (f" ({each['href']})" if each.get("href") else "") for each in pieces
    )


def _media(post: Fields) -> Iterator[str]:
    if "photo" in post:
        yield "[image]"
    elif post.get("media_type") == "sticker":
        yield turns.string(post.get("sticker_emoji")) or "[sticker]"
    elif kind := first(post, ["media_type"]):
        yield f"[{kind.replace('_', ' ')}]"
    elif file := first(post, ["file_name", "file"]):
        yield blocks.attachment(None if file.startswith("(File") else file.rpartition("/")[2])
    if poll := fields_of(post.get("poll")):
        answers = ", ".join(_text(answer.get("text")) for answer in turns.entries(poll.get("answers")))
        yield f"[poll: {_text(poll.get('question'))} {answers}]"
    for kind in ("contact", "location"):
        if given := fields_of(post.get(f"{kind}_information")):
            yield f"[{kind}: {' '.join(str(value) for value in given.values() if value)}]"
