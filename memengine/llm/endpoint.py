"""Which server and model the settings name, and which key may go there."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from memengine.config import Settings, check_key, check_url
from memengine.errors import SettingsError
from memengine.text.credentials import redacted

DEFAULT_MODEL = "gpt-4o-mini"
_OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    from_environment: bool
    """Whether the `OPENAI_*` variables are meant for this server."""
    redact: bool = True
    """Whether credentials are taken out of what it is sent."""

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"{self.model!r} at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def scrub(self, text: str) -> str:
        """`text` without our secrets, which some servers quote in their errors."""
        for secret in filter(None, (self.key, urlsplit(self.url).password)):
            text = text.replace(secret, "[key]")
        return redacted(text)


def find_endpoint(settings: Settings) -> Endpoint | None:
    """None unless a setting of ours asks for an LLM: `OPENAI_*` variables alone are there for other programs."""
    if not settings.llm_model and settings.summarizer != "openai":
        return None
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
    if settings.llm_base_url:
        if not settings.llm_model:
            raise SettingsError("llm_base_url is set, but llm_model is not. Name a model that the server offers.")
        return Endpoint(settings.llm_model, settings.llm_base_url, key, from_environment=False, redact=settings.redact)
    url, key = _variable("OPENAI_BASE_URL"), key or _variable("OPENAI_API_KEY")
    if not url and not key:
        raise SettingsError(
            "An LLM is configured, but neither a key nor a server. Set OPENAI_API_KEY or llm_api_key "
            "for OpenAI, or llm_base_url for another server."
        )
    model = settings.llm_model or DEFAULT_MODEL
    return Endpoint(model, url or _OPENAI_URL, key, from_environment=True, redact=settings.redact)


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    try:
        return value and (check_url if name.endswith("URL") else check_key)(value)
    except ValueError as error:
        raise SettingsError(f"The variable {name} {error}.") from None
