"""`memengine hook`: one event from standard input. Whatever happens, it exits with 0 by its deadline."""

import argparse
import gc
import json
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from memengine.errors import HookError
from memengine.hooks import place as notes
from memengine.hooks import worker
from memengine.hooks.clients import CLIENTS, DEADLINES, Client, Moment
from memengine.hooks.opening import open_memory
from memengine.hooks.place import Place
from memengine.ingest import projects
from memengine.locations import default_store

_QUICK_START = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
_INPUT_SECONDS = 4
_QUERY_CHARACTERS = 1_000
_GIVEN = re.compile(r"(?s)\A\s*<hook_context>.*?</hook_context>")  # Gemini CLI puts the briefing before the prompt
_NEEDS_NO_MEMORY = re.compile(
    r"(?is)\s*(?:/[\w:-]+\s*|!.*|<(?:task-notification|bash-).*|(?:(?:y|yes|yep|no|ok|okay|sure|go|on|ahead|do|it|that"
    r"|continue|proceed|thanks|thank|you|please|great|good|looks|lgtm|next|again|try)\b[\s,.!]*)*)"
)


class _Arguments(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Its own exit status, 2, would block the user's prompt. The message could quote a key."""
        cause = re.sub(r"memk_\w+", "KEY", message)
        raise HookError(f"Its command is wrong ({cause}). `memengine connect` writes it anew.")


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Arguments("memengine hook", description="Handle one event of a coding agent, from standard input.")
    parser.add_argument("client", choices=CLIENTS)
    for name, meaning in {
        "store": "The store's folder.",
        "namespace": "In place of the project's own.",
        "config": "A TOML file of settings.",
        "url": "Use the `memengine serve` at this address.",
        "key": "That server's key.",
    }.items():
        parser.add_argument(f"--{name}", default=os.environ.get(f"MEMENGINE_{name.upper()}") or None, help=meaning)
    parser.add_argument("--key-file", help="A file that holds the key.")
    return parser.parse_args(arguments)


class _Hook:
    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self._began = arguments, time.monotonic()
        self.deadline = self._began + _INPUT_SECONDS
        self.has_event, self.has_job, self.is_done = threading.Event(), False, threading.Event()
        self.what, self.reply = "The hook", ""
        named = re.search(r"--store[=\0]([^\0]+)", "\0".join(arguments))  # also of a command that is wrong otherwise
        self.store = str(Path(named[1] if named else default_store()).expanduser().absolute())

    def run(self) -> None:
        try:
            self._handle()
        except SystemExit:  # after --help
            pass
        except BaseException as error:  # noqa: BLE001 - noted for `doctor`; the client must go on
            self.fail(error)
        finally:
            self.has_event.set()
            self.is_done.set()

    def fail(self, error: BaseException) -> None:
        try:
            notes.note_failure(self.store, self.what, error)
        except OSError as unwritable:
            print(
                f"memengine: a hook failed, and {self.store} cannot be written to ({unwritable.strerror}).",
                file=sys.stderr,
            )

    def _handle(self) -> None:
        options = _options(self._arguments)
        client, event = CLIENTS[options.client], _event()
        name = str(event.get("hook_event_name"))
        if (moment := client.events.get(name)) is None or ("cursor_version" in event and client.name != "cursor"):
            return  # Cursor also runs Claude Code's hooks
        self.what, self.deadline = f"{client.name} {name}", self._began + DEADLINES[moment]
        self.has_event.set()
        key = Path(options.key_file).read_text(encoding="utf-8-sig").strip() if options.key_file else options.key
        config = options.config and str(Path(options.config).expanduser().absolute())
        place = Place(
            self.store, options.namespace or projects.namespace_of(_folder(client, event)), config, options.url, key
        )
        if context := self._respond(moment, place, event, client):
            self.reply = json.dumps(client.reply(name, context))

    def _respond(self, moment: Moment, place: Place, event: dict[str, Any], client: Client) -> str:
        session = str(event.get("conversation_id") or event.get("session_id") or "unknown")
        if moment == "compaction" and client.name == "gemini" and event.get("trigger") == "auto":
            return ""  # it comes before every request, whether or not anything is compressed
        if moment == "prompt":
            return _recalled(place, session, str(event.get("prompt") or ""))
        is_compacted = moment == "compaction" or event.get("source") == "compact"
        transcript = str(Path(path).expanduser().absolute()) if (path := event.get("transcript_path")) else None
        if must_read := transcript and (moment != "start" or is_compacted):
            worker.leave(place, transcript, finish=moment != "turn's end")
            self.has_job = True
        if not must_read and not (moment == "start" and _has_memory(place)):
            return ""
        from memengine.hooks.capturing import capture
        from memengine.hooks.context import Context

        memory = open_memory(place, workers=1)  # other processes would hold the client's pipes
        context = Context(memory, place, session)
        try:
            if transcript and must_read:
                capture(memory, place, Path(transcript))
        except HookError as error:  # the rest of it was read
            self.fail(error)
        if is_compacted:
            context.compacted()
        return context.briefing() if moment == "start" else ""


def main(arguments: Sequence[str]) -> NoReturn:
    """The work is on a thread, so that it can be given up wherever it is. What it has committed is safe."""
    try:
        gc.disable()
        environment = dict(os.environ)
        os.environ.update(_QUICK_START)
        wire, sys.stdout = os.dup(1), sys.stdout if {"-h", "--help"} & {*arguments} else sys.stderr
        hook = _Hook(arguments)
        threading.Thread(target=hook.run, daemon=True).start()
        hook.has_event.wait(_INPUT_SECONDS)
        if hook.is_done.wait(hook.deadline - time.monotonic()):
            os.write(wire, hook.reply.encode())
        elif not hook.has_job:
            hook.fail(HookError("It ran out of time, and the client went on without memory."))
        if hook.has_job:
            worker.start(hook.store, environment)
        sys.stdout.flush()
    except BaseException as error:  # noqa: BLE001 - the client must go on, and shows this in its own log
        print(f"memengine: a hook failed ({type(error).__name__}).", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


def _event() -> dict[str, Any]:
    try:
        event = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict) or "hook_event_name" not in event:
        raise HookError("Its standard input is not a client's event: a JSON object with a hook_event_name.")
    return event


def _folder(client: Client, event: dict[str, Any]) -> str:
    """Where the session began. Claude Code's `cwd` follows the agent's own `cd`."""
    began = os.environ.get("CLAUDE_PROJECT_DIR") if client.name == "claude-code" else None
    return str(began or next(iter(event.get("workspace_roots") or []), None) or event.get("cwd") or Path.cwd())


def _has_memory(place: Place) -> bool:
    return bool(place.url) or Path(place.store, "memory.sqlite3").exists()


def _recalled(place: Place, session: str, prompt: str) -> str:
    prompt = _GIVEN.sub("", prompt).strip()
    if len(prompt) > _QUERY_CHARACTERS:  # what is asked tends to stand before or after what is pasted
        prompt = f"{prompt[: _QUERY_CHARACTERS // 2]}\n{prompt[-_QUERY_CHARACTERS // 2 :]}"
    if _NEEDS_NO_MEMORY.fullmatch(prompt) or not _has_memory(place):
        return ""
    from memengine.hooks.context import Context

    # With `background`, a recall does not wait for all that is pending. Each model takes a while to load.
    return Context(
        open_memory(place, background=True, reranker="none", device="cpu", workers=1), place, session
    ).recall(prompt)
