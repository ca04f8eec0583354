"""Settings: from keywords, then `MEMENGINE_*` variables, then a TOML recipe."""

import difflib
import logging
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from memengine.embed import DEFAULT_MODEL
from memengine.errors import SettingsError
from memengine.message import describe
from memengine.text.budget import TokenCounter, count_tokens

_PREFIX = "MEMENGINE_"
_log = logging.getLogger(__name__)


class Settings(BaseSettings):
    """Described in docs/settings.md."""

    model_config = SettingsConfigDict(frozen=True, extra="forbid", env_prefix=_PREFIX, env_ignore_empty=True)

    summary_ratio: float = Field(default=0.2, gt=0, le=1)
    summarizer: Any = "extractive"
    embedder: Any = DEFAULT_MODEL
    device: str = "auto"
    token_counter: TokenCounter = count_tokens
    coverage_threshold: float = Field(default=0.5, ge=0, le=1)
    exact_below: int = Field(default=25_000, ge=0)
    background: bool = True

    @field_validator("summarizer")
    @classmethod
    def _summarizer(cls, value: object) -> object:
        if value == "extractive" or hasattr(value, "summarize"):
            return value
        raise ValueError(f'is {value!r:.60}; give "extractive", or an object with a `summarize` method')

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
        if re.fullmatch(r"auto|cpu|cuda(:\d+)?", value):
            return value
        raise ValueError(f'is {value!r}; give "auto", "cpu", "cuda" or a card such as "cuda:1"')


def load_settings(config: str | os.PathLike[str] | None, keywords: dict[str, Any]) -> Settings:
    """A keyword of None counts as not given."""
    recipe = _read_recipe(Path(config).expanduser()) if config else {}
    known = list(Settings.model_fields)
    for name in (*recipe, *keywords):
        if name not in known:
            where = f" in {config}" if name in recipe else ""
            advice = _suggest(name, known) or f"The settings are {', '.join(known)}."
            raise SettingsError(f"{name!r}{where} is not a setting. {advice}")
    _check_variables([_PREFIX + name.upper() for name in (*known, "store", "namespace", "config")])
    given = {name: value for name, value in keywords.items() if value is not None}
    try:
        return Settings(**{**recipe, **EnvSettingsSource(Settings)(), **given})
    except ValidationError as error:
        raise SettingsError(f"The setting {describe(error)}") from None


def default_store() -> Path:
    return Path(os.environ.get(f"{_PREFIX}STORE") or user_data_path("memengine", appauthor=False))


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
