"""The server that the settings name, and one request to it. The only module that imports `openai`."""

import os
import re
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from memengine.concurrency import in_thread
from memengine.config import Settings, check_key, check_url
from memengine.errors import SettingsError, StoreError
from memengine.llm.errors import ServerTimeoutError, StatusError
from memengine.llm.reply import Json
from memengine.text.credentials import redacted

if TYPE_CHECKING:
    import openai

DEFAULT_MODEL = "gpt-4o-mini"
_OPENAI_URL = "https://api.openai.com/v1"
_SHORT_SECRET = 8  # characters; a shorter one, such as "x", also occurs inside ordinary words

_QUOTED = 300  # characters of a server's complaint
_ADVICE = {
    0: "Check that the server is running, and llm_base_url.",
    400: "If it names a request field, set that in llm_extra_body; null leaves it out.",
    401: "Check llm_api_key; OPENAI_API_KEY is not sent to a server named by llm_base_url.",
    403: "Check that llm_api_key may use this model.",
    404: "Check llm_model, and llm_base_url, which usually ends in /v1.",
    429: "Check the account's quota, or lower llm_concurrency.",
}
_FORMAT = re.compile(r"(?i)response_format|json_schema|json_object|grammar")
_UNSUPPORTED = re.compile(r"(?i)unsupported|not supported|unrecognized|unknown|unexpected|not permitted|instead")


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


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    from_environment: bool
    """Whether the `OPENAI_*` variables are meant for this server."""
    redact: bool = True
    """Whether credentials are taken out of what it is sent."""
    extra_body: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def base_url(self) -> str:
        """What comes before `/chat/completions`, which the address in Azure's portal includes."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/chat/completions')}"

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    @property
    def is_azure(self) -> bool:
        return "api-version" in self.query

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"{self.model!r} at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def scrub(self, text: str) -> str:
        return redacted(self.without_secrets(text))

    def without_secrets(self, text: str) -> str:
        """`text` without our secrets, which some servers quote in their errors."""
        parts = urlsplit(self.url)
        parameters = [each.partition("=") for each in parts.query.split("&")]
        in_url = [parts.password or "", *(value for name, _, value in parameters if name != "api-version")]
        for secret in sorted({self.key, *in_url, *map(unquote, in_url)} - {""}, key=len, reverse=True):
            pattern = re.escape(secret)
            text = re.sub(rf"(?<!\w){pattern}(?!\w)" if len(secret) < _SHORT_SECRET else pattern, "[key]", text)
        return text


def find_endpoint(settings: Settings) -> Endpoint | None:
    """None unless a setting of ours asks for an LLM: `OPENAI_*` variables alone are there for other programs."""
    if not settings.llm_model and settings.summarizer != "openai":
        return None
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
    if settings.llm_base_url:
        if not settings.llm_model:
            raise SettingsError("llm_base_url is set, but llm_model is not. Name a model that the server offers.")
        url = settings.llm_base_url
    else:
        url, key = _variable("OPENAI_BASE_URL"), key or _variable("OPENAI_API_KEY")
    if not url and not key:
        raise SettingsError(
            "An LLM is configured, but neither a key nor a server. Set OPENAI_API_KEY or llm_api_key "
            "for OpenAI, or llm_base_url for another server."
        )
    return Endpoint(
        settings.llm_model or DEFAULT_MODEL,
        url or _OPENAI_URL,
        key,
        from_environment=not settings.llm_base_url,
        redact=settings.redact,
        extra_body=settings.llm_extra_body,
    )


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    try:
        return value and (check_url if name.endswith("URL") else check_key)(value)
    except ValueError as error:
        raise SettingsError(f"The variable {name} {error}.") from None


class Server:
    """Safe to share between threads."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint = endpoint
        self.dialect = Dialect()
        """The one that it last accepted."""
        self._timeout = timeout
        self._lock = threading.Lock()
        self._client: openai.OpenAI | None = None
        self._closed: Future[Any] = Future()

    def post(self, body: Json) -> str:
        """The text of a successful response."""
        client = self._connect()
        # The HTTP library's timeout starts again with each byte, and `close` must not wait for a slow model.
        response = in_thread(lambda: self._post(client, body))
        wait([response, self._closed], self._timeout, FIRST_COMPLETED)
        self._require_open()
        if not response.done():
            raise self._timed_out()
        return response.result()

    def pause(self, seconds: float) -> None:
        wait([self._closed], seconds)
        self._require_open()

    def close(self) -> None:
        with self._lock:
            if not self._closed.done():
                self._closed.set_result(None)
            if self._client:
                self._client.close()

    def _connect(self) -> "openai.OpenAI":
        import openai

        with self._lock:
            self._require_open()
            # Given no key, the client would take OPENAI_API_KEY, whichever server this is.
            self._client = self._client or openai.OpenAI(
                base_url=self.endpoint.base_url,
                default_query=self.endpoint.query,
                api_key=self.endpoint.key or "none",
                timeout=self._timeout,
                max_retries=0,
                # A redirect to another host drops `Authorization`, but would keep Azure's `api-key`.
                http_client=openai.DefaultHttpxClient(follow_redirects=not self.endpoint.is_azure),
            )
            return self._client

    def _headers(self, client: "openai.OpenAI") -> dict[str, Any]:
        import openai

        headers = {"api-key": self.endpoint.key} if self.endpoint.is_azure and self.endpoint.key else {}
        if self.endpoint.from_environment:
            return headers
        # The client fills its default headers from `OPENAI_*` variables, which are meant for another server.
        headers |= {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": client.user_agent,
            "Authorization": f"Bearer {client.api_key}",
        }
        return {name: openai.Omit() for name in client.default_headers if name not in headers} | headers

    def _post(self, client: "openai.OpenAI", body: Json) -> str:
        import openai

        given = self.endpoint.extra_body or {}
        body = {field: value for field, value in body.items() if field not in given}
        added = {field: value for field, value in given.items() if value is not None}
        extras: Json = {"extra_headers": self._headers(client), "extra_body": added}
        try:
            create = client.chat.completions.with_raw_response.create
            return str(create(model=self.endpoint.model, **extras, **body).http_response.text)
        # The causes are left out of the traceback, as they can quote the key.
        except openai.APITimeoutError:
            raise self._timed_out() from None
        except openai.APIConnectionError as error:
            raise self._failed(0, str(error.__cause__ or error), None) from None
        except openai.APIStatusError as error:
            response = error.response
            raise self._failed(response.status_code, response.text, response.headers.get("retry-after")) from None

    def _failed(self, status: int, complaint: str, retry_after: str | None) -> StatusError:
        complaint, shown = " ".join(complaint.split()), " ".join(self.endpoint.scrub(complaint).split())[:_QUOTED]
        outcome = f"answered {status}" if status else "could not be reached"
        advice = _ADVICE.get(status, "See the server's log, and try again.")
        seconds = None
        with suppress(ValueError):  # it may be absent, or a date; our own back-off then applies
            seconds = float(retry_after or "")
        return StatusError(f"{self.endpoint} {outcome}: {shown}. {advice}", status, complaint, seconds)

    def _timed_out(self) -> ServerTimeoutError:
        return ServerTimeoutError(
            f"{self.endpoint} did not answer in {self._timeout:g} s. Raise llm_timeout, or lower llm_concurrency."
        )

    def _require_open(self) -> None:
        if self._closed.done():
            raise StoreError("The memory was closed before the LLM had answered. Open it again.")
