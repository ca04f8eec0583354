"""Reading what a server returns, and finding the JSON in what a model wrote."""

import json
import re
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from memengine.llm.dialect import Json
from memengine.llm.errors import BadReplyError

# Some chat templates write the opening tag themselves, so that the reply holds only the closing one.
_THOUGHT = re.compile(r"(?is)\A\s*(?![{\[`\s]).*?</think(?:ing)?>|\A\s*<think(?:ing)?>.*")
_OPENING = re.compile(r"\{|\[(?=\s*\{)")
_MOST_OPENINGS = 20


class _Choice(BaseModel):
    message: Json
    finish_reason: str | None = None


class _Counts(BaseModel):
    prompt_tokens: int | None = Field(default=None, ge=0)
    completion_tokens: int | None = Field(default=None, ge=0)


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Counts | None = None

    @property
    def counts(self) -> _Counts:
        return self.usage or _Counts()

    @property
    def cut_short(self) -> bool:
        return self.choices[0].finish_reason == "length"

    @property
    def message(self) -> Json:
        """The assistant's message, fit to be sent back: servers refuse their own nulls and empty `tool_calls`."""
        given = self.choices[0].message
        kept = {key: value for key, value in given.items() if value is not None and (key != "tool_calls" or value)}
        return {"role": "assistant", "content": None, **kept}

    def data(self) -> Any:
        """The JSON of a finished reply, wherever it stands among thoughts, fences and remarks."""
        if self.message.get("refusal") or self.choices[0].finish_reason == "content_filter":
            raise BadReplyError("it was a refusal")
        if self.cut_short:
            raise BadReplyError("it ran into the length limit; write less")
        text = _THOUGHT.sub("", _text(self.message["content"]), count=1)
        if not text.strip():
            raise BadReplyError("it was blank")
        return _first_json(text)


def read_completion(text: str) -> Completion | None:
    """None if `text` is not a chat completion."""
    try:
        # Unlike pydantic's parser, this one takes half a surrogate pair.
        return Completion.model_validate(json.loads(text))
    except (ValidationError, ValueError, RecursionError):
        return None


def source_numbers(given: object, known: range) -> list[int]:
    """The numbers that a model cites, which it may write as 3, "3", "[3]" or a list of those."""
    written = json.dumps(given, ensure_ascii=False)  # the digits of an escape would be read as a number
    numbers = list(dict.fromkeys(int(digits) for digits in re.findall(r"-?\d{1,9}", written)))
    if not numbers:
        raise BadReplyError('"sources" is missing or empty; give the numbers of the messages that say it')
    for number in numbers:
        if number not in known:
            raise BadReplyError(f"it cites {number}, but the messages are numbered {known[0]} to {known[-1]}")
    return numbers


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _first_json(text: str) -> Any:
    decoder, position = json.JSONDecoder(strict=False), 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            return decoder.raw_decode(text, opening.start())[0]
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            break
    raise BadReplyError("it was not valid JSON")
