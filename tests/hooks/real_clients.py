"""The real coding agents against a scripted model. Use it only in a network namespace with nothing but loopback."""

import json
import os
import socket
import subprocess
from pathlib import Path

from tests.llm_server import Reply

PROGRAMS = {"claude-code": "claude", "codex": "codex", "gemini": "gemini"}
REPLY = "Noted."


def events(*sent):
    text = "".join(f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in sent)
    return Reply(raw=text, headers={"Content-Type": "text/event-stream"})


def model(request):
    """Answers in the protocol that it is asked in."""
    if "/messages" in request.path:
        usage = {"input_tokens": 10, "output_tokens": 2}
        message = {
            "id": f"msg_{os.urandom(4).hex()}",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "usage": usage,
        }
        if not request.body.get("stream"):
            return Reply(
                raw=json.dumps(
                    message | usage | {"content": [{"type": "text", "text": REPLY}], "stop_reason": "end_turn"}
                )
            )
        return events(
            {"type": "message_start", "message": message | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": REPLY}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        )
    if "/responses" in request.path:
        item = {
            "type": "message",
            "role": "assistant",
            "id": f"msg_{os.urandom(4).hex()}",
            "content": [{"type": "output_text", "text": REPLY}],
        }
        return events(
            {"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {"id": "r"}}
        )
    candidates = {"candidates": [{"content": {"role": "model", "parts": [{"text": REPLY}]}, "finishReason": "STOP"}]}
    if "stream" in request.path:
        return Reply(raw=f"data: {json.dumps(candidates)}\n\n", headers={"Content-Type": "text/event-stream"})
    return Reply(raw=json.dumps(candidates))


class Agent:
    def __init__(self, client, home: Path, url):
        assert [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)] == []
        self.client, root = client, url.removesuffix("/v1")
        self.env = {
            name: value for name, value in os.environ.items() if name == "PATH" or name.startswith(("HF_", "XDG_"))
        }
        self.env |= {
            "HOME": str(home),
            "ANTHROPIC_BASE_URL": root,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.env |= {"GOOGLE_GEMINI_BASE_URL": root, "GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        for folder in (".codex", ".gemini"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        provider = f'[model_providers.own]\nname = "own"\nbase_url = "{url}"\nwire_api = "responses"\n'
        (home / ".codex/config.toml").write_text(f'model_provider = "own"\n\n{provider}')
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        (home / ".gemini/settings.json").write_text(json.dumps(settings))

    def say(self, prompt, cwd, *, resume=False):
        command = {
            "claude-code": ["claude", *["--continue"] * resume, "--print", prompt],
            # In place of the review at /hooks, which needs a person. The hooks are the test's own.
            "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", *["resume", "--last"] * resume, prompt],
            "gemini": ["gemini", "--model", "gemini-2.5-flash", *["--resume", "latest"] * resume, "--prompt", prompt],
        }[self.client]
        return subprocess.run(
            command, cwd=cwd, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )


def _is_up(interface):
    """Some kernels put idle tunnel devices into every namespace."""
    return interface in subprocess.run(["ip", "-brief", "link", "show", "up"], capture_output=True, text=True).stdout
