"""Adding the hooks and the MCP server to a client's settings, or taking them out, and leaving all else as it is."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, MutableMapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from memengine.errors import HookError
from memengine.hooks.clients import DEADLINES, Client

Settings = MutableMapping[str, Any]

_PROGRAM = ["-P", "-m", "memengine"]  # -P: a project's own modules must not be imported in the place of ours
_OUR_HOOK = re.compile(r"""memengine(?:\.exe)?["']? hook\b""")
_SPARE_SECONDS = 4  # a client's own timeout comes after our deadline
_LONGEST_END = 3  # seconds that Codex allows at a session's end


@dataclass
class Plan:
    client: Client
    flags: Sequence[str] | None
    """For `hook` and `mcp`. None takes them out."""
    before: dict[Path, str] = field(default_factory=dict)
    after: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Nothing is written until every file has been understood."""
        self._edit(self.client.folder / self.client.hooks_file, self._with_hooks)
        self._edit(self.client.mcp_file, self._with_server)

    @property
    def changed(self) -> list[Path]:
        return [path for path, text in self.after.items() if text != self.before[path]]

    def carry_out(self) -> None:
        """No file is replaced until all are written. One may be a link into a repository of dotfiles."""
        targets = {path: Path(os.path.realpath(path)) for path in self.changed}
        drafts = {path: target.with_name(f"{target.name}.memengine") for path, target in targets.items()}
        try:
            for path, draft in drafts.items():
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.touch(mode=0o600)
                draft.write_bytes(self.after[path].encode(errors="backslashreplace"))  # half an emoji, as JSON had it
                if path.exists():
                    shutil.copymode(path, draft)
            for path, draft in drafts.items():
                draft.replace(targets[path])
        except OSError as error:
            for draft in filter(os.path.isfile, drafts.values()):
                draft.unlink()
            raise HookError(f"Cannot write {path}: {error.strerror}. --dry-run shows what to add.") from error

    def _edit(self, path: Path, change: Callable[[Settings], None]) -> None:
        is_toml = path.suffix == ".toml"
        try:
            self.before.setdefault(path, path.read_bytes().decode("utf-8-sig") if path.exists() else "")
            text = self.after.get(path, self.before[path])
            was = tomllib.loads(text) if is_toml else json.loads(text.strip() or "{}")
            change(wanted := deepcopy(was))
            self.after[path] = text if wanted == was else _toml(text, wanted) if is_toml else _json(text, wanted)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise HookError(
                f"{path} is not settings in plain {'TOML' if is_toml else 'JSON'} ({error}), and nothing was changed. "
                "Mend it, or take its comments out, and try again."
            ) from error

    def _with_hooks(self, settings: Settings) -> None:
        hooks = settings.setdefault("hooks", {})
        for event in self.client.events:
            own, listed = self._hook(event), hooks.get(event, [])
            others = [kept for entry in listed if (kept := _without_ours(entry))]
            is_in_place = own in listed and [entry for entry in listed if entry != own] == others
            _put(hooks, event, listed if is_in_place else [*others, *filter(None, [own])])
        _put(settings, "hooks", hooks)
        if self.client.name == "cursor" and hooks:
            settings.setdefault("version", 1)
        if self.flags is not None and settings.get("disableAllHooks"):
            self.notes.append("Hooks are turned off in these settings. Take out disableAllHooks.")

    def _hook(self, event: str) -> dict[str, Any] | None:
        if self.flags is None:
            return None
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        command, moment = (
            join([sys.executable, *_PROGRAM, "hook", self.client.name, *self.flags]),
            self.client.events[event],
        )
        seconds = _LONGEST_END if moment == "end" else round(DEADLINES[moment] + _SPARE_SECONDS)
        if self.client.name == "cursor":
            return {"command": command, "timeout": seconds}
        timeout = 1_000 * seconds if self.client.name == "gemini" else seconds
        return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}

    def _with_server(self, settings: Settings) -> None:
        name = "mcp_servers" if self.client.name == "codex" else "mcpServers"
        held = settings.get(name, {}).get("memengine")
        if held and held.get("args", [])[: len(_PROGRAM)] != _PROGRAM:
            self.notes.append(f"Your own MCP server `memengine` in {self.client.mcp_file} stays as it is.")
        elif self.flags is not None:
            project = "${workspaceFolder}" if self.client.name == "cursor" else "."
            own = {"command": sys.executable, "args": [*_PROGRAM, "mcp", "--project", project, *self.flags]}
            settings.setdefault(name, {}).setdefault("memengine", {}).update(own)
        elif held:
            del settings[name]["memengine"]
            if not settings[name]:
                del settings[name]
        features = settings.get("features", {}) if self.client.name == "codex" else {}
        if self.flags is not None and not features.get("hooks", features.get("codex_hooks", True)):
            self.notes.append(f"Hooks are turned off in {self.client.mcp_file}. Set hooks = true under [features].")


def _json(text: str, wanted: Settings) -> str:
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    return json.dumps(wanted, indent=indent, ensure_ascii=False) + "\n"


def _toml(text: str, wanted: Settings) -> str:
    """Only our own table is written anew, and at the end, where it cannot take in a key that follows it."""
    document = tomlkit.parse(text)
    if "memengine" in (servers := document.get("mcp_servers", {})):
        del servers["memengine"]
        text = tomlkit.dumps(document).rstrip() + "\n"
    if own := wanted.get("mcp_servers", {}).get("memengine"):
        text = f"{text.rstrip()}\n\n{tomlkit.dumps({'mcp_servers': {'memengine': own}})}".lstrip()
    if {"mcp_servers": {}, **tomllib.loads(text)} != {"mcp_servers": {}, **wanted}:
        raise ValueError("its MCP servers are written in a way that cannot be edited safely")
    return text


def _without_ours(entry: dict[str, Any]) -> dict[str, Any] | None:
    """An entry is one hook, or a group of them."""
    if not entry.get("hooks"):
        return None if _OUR_HOOK.search(entry.get("command", "")) else entry
    kept = list(filter(_without_ours, entry["hooks"]))
    return entry | {"hooks": kept} if kept else None


def _put(settings: Settings, name: str, value: object) -> None:
    if value:
        settings[name] = value
    else:
        settings.pop(name, None)
