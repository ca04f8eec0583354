"""The arguments of `Memory`'s calls as request models, made from its signatures and docstrings."""

import inspect
import json
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, create_model
from typing_extensions import TypedDict

from memengine.model.arguments import MAX_QUERY_LENGTH
from memengine.model.results import Model
from memengine.server import limits

T = TypeVar("T")

_PAGE = 100


class NewMessage(TypedDict, total=False):
    """An OpenAI-style message, or one in the shape of another SDK's. Other fields are kept."""

    __pydantic_config__ = ConfigDict(extra="allow", strict=True)  # type: ignore[misc]

    role: str
    content: str | list[Any] | None
    id: str | int | None
    name: str | None
    timestamp: str | float | None
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str | None
    metadata: dict[str, Any] | None


class Page(Model, Generic[T]):
    items: list[T]
    next: str | None
    """What to give as `after` for the next page. None on the last."""


Name = Annotated[str, Field(min_length=1)]
Question = Annotated[str, Field(min_length=1, max_length=MAX_QUERY_LENGTH)]
Time = Annotated[str, Field(examples=["2026-03-02T09:00:00Z"])]
Count = Annotated[int, Field(ge=1, le=limits.PAGE)]

# Where JSON differs from Python, or the server has a limit. By the argument's name.
_TYPES: dict[str, Any] = {
    "messages": Annotated[list[NewMessage | str], Field(max_length=limits.MESSAGES)] | NewMessage | str,
    "message": NewMessage,
    "message_ids": Annotated[list[Name], Field(max_length=limits.MESSAGES)] | None,
    "undone": Annotated[list[Name], Field(max_length=limits.MESSAGES)],
    "numbers": Annotated[list[Annotated[int, Field(ge=1)]], Field(max_length=limits.MESSAGES)] | None,
    "max_tokens": Annotated[int, Field(ge=1, le=limits.TOKENS)],
    "coverage_threshold": Annotated[float, Field(ge=0, le=1)] | None,
    "timeout": Annotated[float, Field(ge=0)] | None,
    "offset": Annotated[int, Field(ge=0)],
    "where": dict[str, Any] | None,
    **dict.fromkeys(("k", "limit"), Count),
    **dict.fromkeys(("query", "question"), Question),
}
_BY_TYPE: dict[Any, Any] = {str: Name, str | None: Name | None, datetime | str | None: Time | None}


def arguments_of(call: Callable[..., Any], *, in_query: bool, without: Collection[str] = ()) -> type[BaseModel]:
    """A query's values are text, and so are converted. A body's must have their type."""
    explained = {each.arg_name: each.description for each in docstring_parser.parse(call.__doc__ or "").params}
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(call).parameters.items():
        if name not in ("self", "progress", *without):
            kind = _TYPES.get(name) or _BY_TYPE.get(parameter.annotation, parameter.annotation)
            default = _PAGE if name == "limit" else ... if parameter.default is parameter.empty else parameter.default
            fields[name] = (
                kind,
                Field(
                    default, description=explained.get(name), json_schema_extra=None if in_query else _default_in_words
                ),
            )
    config = ConfigDict(extra="forbid", strict=not in_query, allow_inf_nan=False)
    return create_model(f"{title_of(call)}Arguments", __config__=config, **fields)


def _default_in_words(schema: dict[str, Any]) -> None:
    """Generators of TypeScript take a field with a `default` for one that must be given."""
    if (default := schema.pop("default", None)) is not None:
        schema["description"] = f"{schema.get('description', '')} Default: {json.dumps(default)}.".lstrip()


def title_of(call: Callable[..., Any]) -> str:
    return call.__name__.title().replace("_", "")


def description_of(call: Callable[..., Any]) -> str:
    return docstring_parser.parse(call.__doc__ or "").description or ""
