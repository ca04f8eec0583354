"""The request fields on which servers differ, and what to try when one refuses."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from memengine.llm.errors import StatusError

Json = dict[str, Any]

_FORMAT = re.compile(r"(?i)response_format|json_schema|json_object|grammar")
_UNSUPPORTED = re.compile(r"(?i)unsupported|not supported|unrecognized|unknown|unexpected|not permitted|instead")
_TOO_LONG = re.compile(r"(?i)context[ _](?:length|size|window)|(?:prompt|input) is too long|too many tokens")


@dataclass(frozen=True)
class Dialect:
    format: Literal["json_schema", "json_object", "plain"] = "json_schema"
    limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """Ollama ignores the second without a word, while OpenAI says when it wants it."""
    temperature: bool = True

    def fields(self, max_tokens: int | None, schema: Json | None) -> Json:
        fields: Json = {self.limit: max_tokens} if max_tokens else {}
        if schema and self.temperature:
            fields["temperature"] = 0
        if schema and self.format == "json_schema":
            described = {"name": "reply", "strict": True, "schema": schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": described}
        elif schema and self.format == "json_object":
            fields["response_format"] = {"type": "json_object"}
        return fields

    def after(self, error: StatusError, sent: Json) -> Self | None:
        """The dialect to try next, or None if the error is not about these fields."""
        invalid, complaint = error.status in (400, 422), error.complaint
        if invalid and "max_tokens" in sent and "max_tokens" in complaint and _UNSUPPORTED.search(complaint):
            return replace(self, limit="max_completion_tokens")
        if invalid and "temperature" in sent and "temperature" in complaint:
            return replace(self, temperature=False)
        # Some servers do not say which field they dislike, and some report it as their own fault.
        if "response_format" in sent and (invalid or _FORMAT.search(complaint)):
            return replace(self, format="json_object" if self.format == "json_schema" else "plain")
        return None


def is_too_long(error: StatusError) -> bool:
    return error.status == 413 or (error.status in (400, 422, 500) and _TOO_LONG.search(error.complaint) is not None)
