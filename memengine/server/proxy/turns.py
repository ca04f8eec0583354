"""The turns of a chat request, and what the archive notes of each to know it again."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

from memengine.model.fields import fields_of
from memengine.model.identity import digest
from memengine.model.message import INSTRUCTING, PART_TYPES, Message, part_text
from memengine.model.rendering import parse_json

Chat = dict[str, Any]

METADATA = "proxy"
"""Under this key an archived turn has its `fingerprint`, and the id of the turn that it came `after` in its request.

A reply that came through here has `replied`, and an opening the digest of its `instructions`.
"""
_THINKING = re.compile(r"(?s)\A\s*<(think|thinking)>.*?</\1>")
_SAMPLED = 2_000  # characters at each end of a picture's data


@dataclass(frozen=True)
class Turn:
    chat: Chat
    """As the client sent it."""
    index: int = 0
    """Among the request's messages."""

    @property
    def role(self) -> str:
        return str(self.chat.get("role"))

    @property
    def whole_text(self) -> str:
        content = self.chat.get("content") or self.chat.get("refusal") or ""
        return "\n".join(map(_part_text, content)) if isinstance(content, list) else str(content)

    @cached_property
    def text(self) -> str:
        """Without the reasoning that some models put first, and that clients take off."""
        thinking = _THINKING.match(self.whole_text) if self.role == "assistant" else None
        return self.whole_text[thinking.end() :].lstrip() if thinking else self.whole_text

    @property
    def calls(self) -> list[Any]:
        legacy = [{"function": self.chat["function_call"]}] if self.chat.get("function_call") else []
        return list(self.chat.get("tool_calls") or legacy)

    @property
    def media(self) -> list[Chat]:
        parts = content if isinstance(content := self.chat.get("content"), list) else []
        return [part for part in parts if isinstance(part, dict) and part.get("type") not in ("text", "refusal")]

    @cached_property
    def fingerprint(self) -> str:
        """Clients trim a reply, drop its unknown fields, spell a call's arguments anew, and clear old results."""
        if self.role == "tool" and self.chat.get("tool_call_id"):
            return digest(self.role, self.chat["tool_call_id"]).hex()[:16]
        if not self.calls and not self.media:  # as most are, and a request may have thousands
            return blake2b(f"{self.role} {self.text.strip()}".encode(errors="surrogatepass"), digest_size=8).hexdigest()
        calls = [fields_of(call.get("function") or call.get("custom")) for call in map(fields_of, self.calls)]
        spelt = [[call.get("name"), _canonical(call.get("arguments") or call.get("input") or "")] for call in calls]
        return digest(self.role, self.text.strip(), spelt, list(map(_sample, self.media))).hex()[:16]

    def archived(self, message_id: str, **notes: object) -> Chat:
        own = {"fingerprint": self.fingerprint} | {name: value for name, value in notes.items() if value}
        return {name: self.chat.get(name) for name in ("name", "tool_call_id")} | {
            "role": self.role,
            "content": self.text or (None if self.calls else ""),
            "tool_calls": self.calls,
            "id": message_id,
            "metadata": {METADATA: own},
        }


def turns_of(messages: Iterable[Chat]) -> list[Turn]:
    """Without system and developer messages. They are the application's, which may word them anew each time."""
    return [Turn(chat, index) for index, chat in enumerate(messages) if chat.get("role") not in INSTRUCTING]


def instructions_of(messages: Iterable[Chat]) -> str:
    return digest([chat.get("content") for chat in messages if chat.get("role") in INSTRUCTING]).hex()[:8]


def fingerprint_of(message: Message) -> str:
    """As it came, whatever was redacted or forgotten of it since. One that came another way is taken as it stands."""
    return str(notes_on(message).get("fingerprint") or Turn(dict(message)).fingerprint)


def notes_on(message: Message) -> dict[str, Any]:
    """Empty unless it came through here."""
    return fields_of(message.metadata.get(METADATA))


def is_own_reply(message: Message) -> bool:
    return bool(notes_on(message).get("replied"))


def is_tool_traffic(message: Message) -> bool:
    return message.role == "tool" or bool(message.tool_calls)


def _part_text(part: object) -> str:
    kind = fields_of(part).get("type")
    return part_text(part) if isinstance(part, str) or kind in PART_TYPES else f"[{kind}]"


def _canonical(arguments: object) -> str:
    parsed = parse_json(arguments if isinstance(arguments, str) else json.dumps(arguments))
    return str(arguments) if parsed is None else json.dumps(parsed, sort_keys=True)


def _sample(value: object) -> object:
    """Enough to tell two pictures apart. The query of an address may be signed anew for each request."""
    if isinstance(value, dict):
        return [_sample(inner) for name, inner in sorted(value.items()) if name not in ("detail", "cache_control")]
    text = str(value)
    return text.partition("?")[0] if text.startswith("http") else [len(text), text[:_SAMPLED], text[-_SAMPLED:]]
