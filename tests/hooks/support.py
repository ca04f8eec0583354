"""Projects, growing transcripts, and `memengine hook` as a client runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.server.support import eventually

CLIENTS = ["claude-code", "codex", "gemini", "cursor"]
SESSION = "5f0c2a9e-1111-4222-8333-444455556666"


def git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=cwd, check=True, capture_output=True)


def repository(folder):
    folder.mkdir(parents=True)
    git("init", cwd=folder)
    git("commit", "--allow-empty", "--message", "First", cwd=folder)
    return folder


def memengine(*arguments, stdin="", env=None, cwd=None):
    command = [sys.executable, "-m", "memengine", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=os.environ | (env or {}), cwd=cwd)


def settle(store):
    """Wait until no process of this store's is left."""
    eventually(lambda: subprocess.run(["pgrep", "-f", f"hooks.worker {store}"], capture_output=True).returncode, 180)


class Transcript:
    """In the shape that a client writes, with no ids where it has none."""

    def __init__(self, client, folder: Path, project, session=SESSION):
        self.client, self.project, self.session = client, str(project), session
        self.path = folder / f"{session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.count, self.parent, self.prompts = 0, None, []
        if client == "codex":
            self.write({"type": "session_meta", "payload": {"id": session, "cwd": self.project}})
        if client == "gemini":
            self.write({"sessionId": session, "projectHash": "0"})
            folders = f"<session_context>\n- **Workspace Directories:**\n  - {project}\n</session_context>"
            self.write({"id": "context", "type": "user", "content": [{"text": folders}]})

    def write(self, record):
        self.count += 1
        time = f"2026-03-02T{self.count // 3600:02}:{self.count // 60 % 60:02}:{self.count % 60:02}Z"
        with self.path.open("a") as file:
            print(json.dumps(record if self.client == "cursor" else record | {"timestamp": time}), file=file)

    def _claude(self, role, content):
        own, parent = f"{self.session[:24]}{self.count:012}", self.parent
        self.parent = own
        place = {"uuid": own, "parentUuid": parent, "sessionId": self.session, "cwd": self.project}
        self.write({"type": role, "message": {"role": role, "content": content}, **place})

    def say(self, role, text):
        if role == "user":
            self.prompts.append((self.parent, self.count, self.path.stat().st_size if self.path.exists() else 0))
        if self.client == "claude-code":
            self._claude(role, text)
        elif self.client == "codex":
            self.write(
                {
                    "type": "response_item",
                    "payload": {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]},
                }
            )
        elif self.client == "gemini":
            self.write({"id": f"m{self.count}", "type": "user" if role == "user" else "gemini", "content": text})
        else:
            self.write({"role": role, "message": {"content": [{"type": "text", "text": text}]}})

    def call(self, output):
        """Yields between the call and its result."""
        own = f"call{self.count}"
        use = {"type": "tool_use", "name": "shell", "input": {"command": "ls"}}
        if self.client == "claude-code":
            self._claude("assistant", [use | {"id": own}])
            yield
            self._claude("user", [{"type": "tool_result", "tool_use_id": own, "content": output}])
        elif self.client == "codex":
            self.write(
                {
                    "type": "response_item",
                    "payload": {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": own},
                }
            )
            yield
            self.write(
                {"type": "response_item", "payload": {"type": "function_call_output", "call_id": own, "output": output}}
            )
        elif self.client == "gemini":
            self.write({"id": own, "type": "gemini", "content": "Looking."})
            yield
            made = {"id": own, "name": "shell", "args": {}, "resultDisplay": output}
            self.write({"id": own, "type": "gemini", "content": "Looking.", "toolCalls": [made]})
        else:
            self.write({"role": "assistant", "message": {"content": [use]}})
            yield

    def turn(self, prompt, reply="Noted."):
        self.say("user", prompt)
        self.say("assistant", reply)
        return self

    def rewind(self, turns):
        self.parent, count, size = self.prompts[-turns]
        del self.prompts[-turns:]
        if self.client == "codex":
            self.write({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}})
        elif self.client == "gemini":
            self.write({"$rewindTo": f"m{count}"})
        elif self.client == "cursor":
            os.truncate(self.path, size)

    def event(self, name, **fields):
        if self.client == "cursor":
            own = {"conversation_id": self.session, "workspace_roots": [self.project], "cursor_version": "3"}
        else:
            own = {"session_id": self.session, "cwd": self.project}
        return json.dumps({"hook_event_name": name, "transcript_path": str(self.path), **own, **fields})
