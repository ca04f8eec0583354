"""Settings: from keywords, then `MEMENGINE_*` variables, then a TOML recipe."""

import difflib
import json
import logging
import os
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from memengine.embed import DEFAULT_MODEL
from memengine.embed.loading import Precision
from memengine.errors import SettingsError
from memengine.model.message import describe
from memengine.tagging import weights
from memengine.text.tokens import TokenCounter, count_tokens

SMALLEST_LLM_WINDOW = 1_000
"""Below this, the instructions and the reply leave no room for messages."""

_PREFIX = "MEMENGINE_"
_OWN_REQUEST_FIELDS = ("model", "messages", "tools", "response_format", "stream")
_log = logging.getLogger(__name__)


class Settings(BaseModel):
    """Described in docs/settings.md."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    summary_ratio: float = Field(default=0.2, gt=0, le=1)
    summarizer: Any = "extractive"
    embedder: Any = DEFAULT_MODEL
    reranker: str = Field(default="auto", min_length=1)
    device: str = "auto"
    precision: Precision = "auto"
    workers: int | None = Field(default=None, ge=1, le=1_024)
    ray: str | None = Field(default=None, min_length=1)
    chroma_url: str | None = Field(default=None, repr=False)
    token_counter: TokenCounter = count_tokens
    coverage_check: Any = None
    coverage_threshold: float = Field(default=weights.COVERAGE_THRESHOLD, ge=0, le=1)
    exact_below: int = Field(default=25_000, ge=0)
    cache_mb: int = Field(default=512, ge=0)
    background: bool = True
    redact: bool = True
    llm_model: str | None = Field(default=None, min_length=1)
    llm_base_url: str | None = Field(default=None, repr=False)
    llm_api_key: SecretStr | None = None
    llm_extra_body: dict[str, Any] | None = Field(default=None, repr=False)
    llm_timeout: float = Field(default=120, gt=0, le=86_400)
    llm_concurrency: int = Field(default=4, ge=1, le=256)
    llm_context_tokens: int = Field(default=8_192, ge=SMALLEST_LLM_WINDOW)
    llm_token_cap: int | None = Field(default=None, ge=0)

    @field_validator("summarizer", "embedder", "coverage_check")
    @classmethod
    def _no_class(cls, value: object) -> object:
        if isinstance(value, type):
            raise ValueError(f"is a class; give an object of it, as in {value.__name__}()")
        return value

    @field_validator("summarizer")
    @classmethod
    def _summarizer(cls, value: object) -> object:
        if value in ("extractive", "openai") or hasattr(value, "summarize"):
            return value
        raise ValueError(f'is {value!r:.60}; give "extractive", "openai", or an object with a `summarize` method')

    @field_validator("coverage_check")
    @classmethod
    def _coverage_check(cls, value: object) -> object:
        if value is None or hasattr(value, "score"):
            return value
        raise ValueError(f"is {value!r:.60}; give an object with a `score` method")

    @field_validator("embedder")
    @classmethod
    def _embedder(cls, value: object) -> object:
        if isinstance(value, str | Path) and str(value).strip():
            folder = Path(value).expanduser()
            return str(folder.resolve()) if folder.is_dir() else str(value)
        if hasattr(value, "embed") or hasattr(value, "encode_query"):
            return value
        raise ValueError(
            f"is {value!r:.60}; give a model's name or folder, a SentenceTransformer, "
            "or an object with an `embed` method"
        )

    @field_validator("device")
    @classmethod
    def _device(cls, value: str) -> str:
        if re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", value):
            return value
        raise ValueError(f'is {value!r}; give "auto", "cpu", "mps", "cuda" or a GPU such as "cuda:1"')

    @field_validator("chroma_url", mode="before")
    @classmethod
    def _chroma_url(cls, value: object) -> str | None:
        url = None if value is None else check_url(value, "http://localhost:8000")
        if url and "@" in urlsplit(url).netloc:
            raise ValueError("holds a password, which Chroma would not send; use its CHROMA_CLIENT_AUTH_* variables")
        return url

    # These run before pydantic's own checks, whose errors would quote the value.
    @field_validator("llm_base_url", mode="before")
    @classmethod
    def _llm_base_url(cls, value: object) -> str | None:
        return None if value is None else check_url(value)

    @field_validator("llm_api_key", mode="before")
    @classmethod
    def _llm_api_key(cls, value: object) -> str | None:
        return None if value is None else check_key(value.get_secret_value() if isinstance(value, SecretStr) else value)

    @field_validator("llm_extra_body", mode="before")
    @classmethod
    def _llm_extra_body(cls, value: object) -> dict[str, Any] | None:
        if value is None:
            return None
        advice = 'give request fields as a JSON object, such as {"reasoning_effort": "none"}'
        try:
            # The round trip makes a copy, and finds what could not be sent.
            text = json.dumps(json.loads(value) if isinstance(value, str) else value, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"is not JSON ({error}); {advice}") from None
        if not isinstance(fields := json.loads(text), dict):
            raise ValueError(f"is not an object; {advice}")
        if own := [name for name in _OWN_REQUEST_FIELDS if name in fields]:
            raise ValueError(f"holds {own[0]!r}, which memengine decides for each request; leave it out")
        return fields


def check_url(value: object, example: str = "http://localhost:11434/v1") -> str:
    """The error does not quote the value, which may hold a password."""
    advice = f'is not an HTTP address; give one such as "{example}"'
    try:
        parts = urlsplit(url := str(value).strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise ValueError(advice) from None
    if not usable or not url.isprintable() or " " in url:
        raise ValueError(advice)
    return url


def check_key(value: object) -> str:
    if isinstance(value, str) and value.isascii() and value.strip().isprintable():
        return value.strip()
    raise ValueError("cannot be sent as a key; give one line of ASCII text")


def load_settings(config: str | os.PathLike[str] | None, keywords: dict[str, Any]) -> Settings:
    """A keyword of None counts as not given."""
    recipe = _read_recipe(Path(config).expanduser()) if config else {}
    known = list(Settings.model_fields)
    for name in (*recipe, *keywords):
        if name not in known:
            where = f" in {config}" if name in recipe else ""
            advice = _suggest(name, known) or f"The settings are {', '.join(known)}."
            raise SettingsError(f"{name!r}{where} is not a setting. {advice}")
    _check_variables([_PREFIX + name.upper() for name in (*known, "store", "namespace", "config", "url", "key")])
    given = {name: value for name, value in keywords.items() if value is not None}
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    from_environment = {
        name: variables[_PREFIX + name.upper()] for name in known if _PREFIX + name.upper() in variables
    }
    try:
        return Settings(**{**recipe, **from_environment, **given})
    except ValidationError as error:
        raise SettingsError(f"The setting {describe(error)}") from None


def _read_recipe(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read the recipe {path}: {error}. Name a TOML file in UTF-8.") from error


def _check_variables(known: list[str]) -> None:
    """A misspelt variable is an error. Any other with our prefix may be another program's."""
    for name in os.environ:
        if name.startswith(_PREFIX) and name not in known:
            if advice := _suggest(name, known):
                raise SettingsError(f"The variable {name} is not a setting. {advice}")
            _log.warning("The variable %s is not a setting, and has no effect.", name)


def _suggest(name: str, known: list[str]) -> str:
    bare = {option.removeprefix(_PREFIX): option for option in known}
    close = difflib.get_close_matches(name.removeprefix(_PREFIX), bare, n=1, cutoff=0.75)
    return f"Did you mean {bare[close[0]]}?" if close else ""
