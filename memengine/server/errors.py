"""Errors as the server reports them, each with its type and its status."""

import logging
from collections.abc import Mapping
from typing import ClassVar, Literal, cast, get_args

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from memengine import errors
from memengine.model.message import fix_surrogates
from memengine.model.results import Model
from memengine.text.credentials import redacted

ErrorType = Literal[
    "InvalidInputError",
    "FormatError",
    "ConflictError",
    "BudgetTooSmallError",
    "NotFoundError",
    "StoreError",
    "EmbedderError",
    "SummaryError",
    "LLMError",
    "ClusterError",
    "FlushTimeoutError",
    "UnauthorizedError",
    "ForbiddenError",
    "TooLargeError",
    "BusyError",
    "UpstreamError",
    "InternalError",
]
_STATUSES: dict[type[BaseException], int] = {
    errors.ConflictError: 409,
    errors.InvalidInputError: 422,
    errors.NotFoundError: 404,
    errors.NoLLMError: 501,
    errors.LLMError: 502,
    errors.FlushTimeoutError: 504,
    errors.MemengineError: 503,
}
_MAX_FINDINGS = 3
_log = logging.getLogger(__name__)


class Failure(Model):
    type: ErrorType
    message: str


class ErrorBody(Model):
    """In the shape that OpenAI's clients read."""

    error: Failure


class Refusal(HTTPException):
    """The server's own. FastAPI lets only an `HTTPException` through while it reads a body."""

    status: ClassVar[int]
    usual_headers: ClassVar[Mapping[str, str]] = {}

    def __init__(self, message: str) -> None:
        super().__init__(self.status, message, self.usual_headers)


class UnauthorizedError(Refusal):
    status = 401
    usual_headers: ClassVar = {"WWW-Authenticate": "Bearer"}


class ForbiddenError(Refusal):
    status = 403


class TooLargeError(Refusal):
    status = 413


class BusyError(Refusal):
    status = 429
    usual_headers: ClassVar = {"Retry-After": "1"}


class UpstreamError(Refusal):
    status = 502


def described(error: Exception) -> tuple[int, ErrorBody]:
    """Its status and its body. A failure of the server's is logged too."""
    if isinstance(error, RequestValidationError):
        error = errors.InvalidInputError(_findings(error))
    kind = next(
        (each.__name__ for each in type(error).__mro__ if each.__name__ in get_args(ErrorType)), "InternalError"
    )
    if isinstance(error, errors.MemengineError):
        status, message = next(status for each, status in _STATUSES.items() if isinstance(error, each)), str(error)
    elif isinstance(error, Refusal):
        status, message = error.status, error.detail
    elif isinstance(error, HTTPException):  # of routing, or of parsing a body
        kind = "NotFoundError" if error.status_code == 404 else "InvalidInputError"
        status, message = error.status_code, f"{error.detail}. /openapi.json describes the routes."
    else:
        status, message = 500, "The server failed. Its log says where."
    if status >= 500:
        log_failure("A request failed", error)
    return status, ErrorBody(error=Failure(type=cast(ErrorType, kind), message=redacted(fix_surrogates(message))))


def error_response(error: Exception) -> Response:
    status, body = described(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    return Response(body.model_dump_json(), status, headers, "application/json")


def log_failure(what: str, error: Exception) -> None:
    is_foreseen = isinstance(error, errors.MemengineError | Refusal | TimeoutError)
    _log.warning("%s: %s", what, error, exc_info=None if is_foreseen else error)


def _findings(error: RequestValidationError) -> str:
    if isinstance(error.body, bytes):
        return "The body is not marked as JSON. Send it with Content-Type: application/json."
    findings = []
    for found in error.errors()[:_MAX_FINDINGS]:
        where = ".".join(str(part)[:40] for part in found["loc"][1:]) or "The body"
        is_syntax = found["type"] == "json_invalid"
        findings.append(f"The body is not JSON at character {where}" if is_syntax else f"{where}: {found['msg']}")
    return "; ".join(findings) + ". /openapi.json describes the arguments."
