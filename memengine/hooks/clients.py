"""The coding agents: what they call their events, and where they keep their settings and their transcripts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

Moment = Literal["start", "prompt", "turn's end", "compaction", "end"]

DEADLINES: dict[Moment, float] = {"start": 6, "prompt": 6, "turn's end": 4, "compaction": 4, "end": 1.2}
"""In seconds. Claude Code allows 1.5 at a session's end."""


class Client(NamedTuple):
    name: str
    events: Mapping[str, Moment]
    folder_name: str
    hooks_file: str
    history: str
    """A pattern for the folders of its transcripts."""
    variable: str | None = None
    """One that names another folder for its settings."""
    note: str = ""
    """What the user must still do."""

    @property
    def folder(self) -> Path:
        if self.name == "gemini":  # its variable stands for the home folder
            return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), self.folder_name)
        return Path(os.environ.get(self.variable or "") or Path.home() / self.folder_name)

    @property
    def mcp_file(self) -> Path:
        if self.name == "claude-code":
            return Path(os.environ.get(self.variable or "") or Path.home(), ".claude.json")
        return self.folder / {"codex": "config.toml", "cursor": "mcp.json"}.get(self.name, self.hooks_file)

    def reply(self, event: str, context: str) -> dict[str, object]:
        if self.name == "cursor":
            return {"additional_context": context} | ({"continue": True} if self.events[event] == "prompt" else {})
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}


def _events(*names: str) -> dict[str, Moment]:
    return dict(zip(names, DEADLINES, strict=True))


_USUAL = _events("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
CLIENTS = {
    client.name: client
    for client in (
        Client("claude-code", _USUAL, ".claude", "settings.json", "projects", "CLAUDE_CONFIG_DIR"),
        Client(
            "codex",
            _USUAL,
            ".codex",
            "hooks.json",
            "sessions",
            "CODEX_HOME",
            note="Codex runs a new hook only after your review: start it, enter /hooks, and trust them.",
        ),
        Client(
            "gemini",
            _events("SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd"),
            ".gemini",
            "settings.json",
            "tmp/*/chats",
        ),
        Client(
            "cursor",
            _events("sessionStart", "beforeSubmitPrompt", "stop", "preCompact", "sessionEnd"),
            ".cursor",
            "hooks.json",
            "projects/*/agent-transcripts",
        ),
    )
}
