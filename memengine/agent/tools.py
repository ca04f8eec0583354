"""The tools of one session: their schemas, and the dispatcher that guards them."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from memengine import arguments as checks
from memengine.agent import access, prompt
from memengine.agent.call import Call, Scope
from memengine.agent.databus import DatabusQuery
from memengine.agent.mail import MailboxMarkRead, MailboxRead, MailboxStatus
from memengine.agent.pages import Pages
from memengine.agent.prompt import TOOL_NAMES
from memengine.agent.recall import AskRecall
from memengine.agent.state import StateQuery
from memengine.errors import InvalidInputError, NotFoundError
from memengine.memory import Memory
from memengine.message import to_message
from memengine.text.credentials import redacted

LEAST_REPLY, DEFAULT_REPLY = 200, 2000
"""In tokens."""

_TOOLS: tuple[type[Call], ...] = (AskRecall, StateQuery, DatabusQuery, MailboxRead, MailboxStatus, MailboxMarkRead)
_REPLIES_A_WINDOW = 5  # a window cuts any result over a quarter of its space, and a page must not be cut again
_log = logging.getLogger(__name__)


class Tools:
    """The memory tools, bound to a memory's namespace and one session.

    Only the tools named in `allowed` run. No reply is over `max_tokens`.
    With `session_only`, no tool reads another session, so a rerun on a fork cannot find the original's later turns.
    """

    def __init__(
        self,
        memory: Memory,
        session: str,
        *,
        allowed: Iterable[str] = TOOL_NAMES,
        max_tokens: int = DEFAULT_REPLY,
        session_only: bool = False,
    ) -> None:
        pages = Pages(checks.at_least(LEAST_REPLY, "max_tokens", max_tokens), access.settings(memory).token_counter)
        self._scope = Scope(memory, checks.name("session", session), session_only, pages)
        names = allowlist(allowed)
        self._allowed = {tool.name: tool for tool in _TOOLS if tool.name in names}

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """The allowed tools, as a chat request's `tools`."""
        return [tool.openai_schema() for tool in self._allowed.values()]

    @property
    def system_prompt(self) -> str:
        """`SYSTEM_PROMPT`, less the tools that are not allowed."""
        return prompt.section(self._allowed)

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> str:
        """The reply to a call. A mistake of the model's is explained in it; a failure of the store is raised."""
        scope = self._scope
        if not isinstance(name, str) or name not in self._allowed:
            refusal = "The call of %.80r in session %r was refused: it is not an allowed tool."
            _log.warning(refusal, redacted(name), scope.session)
            advice = f"You may call {', '.join(self._allowed)}." if self._allowed else "Answer without tools."
            return scope.pages.note(f"Error: {name!r:.80} is not an allowed tool. {advice}")
        try:
            return self._allowed[name].read(dict(arguments) if isinstance(arguments, Mapping) else arguments).run(scope)
        except (InvalidInputError, NotFoundError) as error:
            return scope.pages.note(f"Error: {error}")

    def dispatch(self, tool_call: Mapping[str, Any] | BaseModel) -> dict[str, Any]:
        """The `tool` message that answers one of a reply's `tool_calls`, given as a dict or as the SDK's object."""
        (call,) = to_message({"role": "assistant", "tool_calls": [tool_call]}, "The tool call").tool_calls
        reply = self.call(call["function"]["name"], call["function"]["arguments"])
        return {"role": "tool", "tool_call_id": call["id"], "content": reply}


def reply_size(window: int) -> int:
    """The `max_tokens` for tools whose replies go into a window of this size."""
    return min(DEFAULT_REPLY, max(LEAST_REPLY, window // _REPLIES_A_WINDOW))


def allowlist(given: object) -> list[str]:
    """The tools among `given`. A name that is no tool's allows nothing."""
    names = checks.list_of("tool names, which may be empty", "allowed", given)
    for name in names:
        if name not in TOOL_NAMES:
            _log.warning("%.80r allows nothing: the tools are %s.", name, ", ".join(TOOL_NAMES))
    return [name for name in names if name in TOOL_NAMES]
