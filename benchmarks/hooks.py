"""Hooks: the prompt hook beside loading the plain stack, capture beside a transcript's size, and what is injected."""

import json
import subprocess
import sys
import tempfile
import uuid
from functools import partial
from itertools import cycle, product
from pathlib import Path
from statistics import median
from typing import Any

import memengine
from benchmarks.chat_corpus import ChatCorpus
from benchmarks.common import parser, percent, report, timed
from benchmarks.speed import PLAIN, ingest, run
from memengine import Memory
from memengine.hooks.capturing import capture
from memengine.hooks.context import RECALL_TOKENS
from memengine.hooks.place import Place, failures

_RUNS, _TURNS = 7, 15


def prompt_hook(corpus: ChatCorpus, store: Path, scratch: Path) -> dict[str, float]:
    """Whole processes, in turn."""
    with Memory(store, background=False) as memory:
        memory.flush()
    command = [
        sys.executable,
        "-m",
        "memengine",
        "hook",
        "claude-code",
        "--store",
        str(store),
        "--namespace",
        "default",
    ]
    ours, plain = [], []
    for question in corpus.questions[:_RUNS]:
        event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": str(uuid.uuid4()), "prompt": question})
        ours.append(timed(partial(subprocess.run, command, input=event, text=True, stdout=subprocess.DEVNULL)))
        plain.append(run("-c", PLAIN, scratch / "plain")[0])
    assert not failures(store)
    return {
        "prompt hook, s": median(ours),
        "plain import and load, s": median(plain),
        "times as fast": median(plain) / median(ours),
    }


def capturing(corpus: ChatCorpus, scratch: Path) -> dict[str, float]:
    """One more turn of a Claude Code log with a tool's result of 10 KB in each. The two logs take turns."""
    said = (turn["content"] for each in corpus.sessions(100_000) for turn in each)
    parents: dict[Path, str | None] = {}

    def add_turn(log: Path) -> None:
        call = {"type": "tool_use", "id": str(uuid.uuid4()), "name": "Read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": f"{next(said)}\n".ljust(200, "=") * 50}
        with log.open("a") as file:
            for role, content in zip(
                ["user", "assistant"] * 2, [next(said), [call], [result], next(said)], strict=True
            ):
                place = {"parentUuid": parents.get(log), "uuid": str(uuid.uuid4()), "sessionId": log.stem}
                print(json.dumps({"type": role, "message": {"role": role, "content": content}, **place}), file=file)
                parents[log] = place["uuid"]

    with Memory(scratch / "captured", background=False) as memory:
        seconds: dict[Path, list[float]] = {scratch / f"{size}.jsonl": [] for size in (20_000, 20_000_000)}
        for log in seconds:
            while not log.exists() or log.stat().st_size < int(log.stem):
                add_turn(log)
        for _ in range(1 + _TURNS):
            for log, own in seconds.items():
                add_turn(log)
                own.append(timed(partial(capture, memory, Place(str(memory.path), "default"), log)))
    return {f"a turn after {int(log.stem):,} bytes, ms": 1000 * median(own[1:]) for log, own in seconds.items()}


def injections(corpus: ChatCorpus, sessions: Path, store: Path) -> dict[str, Any]:
    """Each real log is a memory, with the model-written statements of prompts.tsv added to it.

    A prompt of that file should bring its statement. A question of LoCoMo's should bring nothing there, and nor
    should a log's own prompt in a memory of the statements alone.
    """
    pairs = [line.split("\t") for line in Path(__file__).with_name("prompts.tsv").read_text().splitlines()[1:]]
    with Memory(store, background=False, reranker="none") as memory:
        logs = {memory.scoped(log.name): log for log in sorted(sessions.rglob("*.jsonl*"))}
        turns = [each for own, log in logs.items() for name in own.ingest(log).sessions for each in own.messages(name)]
        typed = {(each.content or "")[:1_000].strip() for each in turns if each.role == "user" and not each.name} - {""}
        for own, (number, (said, _)) in product([memory, *logs], enumerate(pairs)):
            own.add([{"role": "user", "content": said, "id": "said"}], session=f"earlier {number}")
        memory.flush()
        unrelated = {
            "LoCoMo's questions": list(zip(cycle(logs), corpus.questions[:120])),
            "real prompts": [(memory, prompt) for prompt in sorted(typed)],
        }
        found: dict[str, Any] = {}
        for way, unasked in (("a plain recall", False), ("unasked", True)):
            ask = partial(Memory.recall, max_tokens=RECALL_TOKENS, unasked=unasked)
            brought = [said in ask(own, prompt).text for own in logs for said, prompt in pairs]
            found[way] = {f"statements brought, % of {len(brought)}": percent(brought)}
            for name, asked in unrelated.items():
                found[way][f"{name} that bring something, % of {len(asked)}"] = percent(
                    [bool(ask(*each).hits) for each in asked]
                )
    return found


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("sessions", type=Path, help="a folder of coding agents' logs")
    options.add_argument("--only", choices=["prompt", "capture", "injections"], nargs="+")
    arguments = options.parse_args()
    corpus, wanted = ChatCorpus(arguments.data), arguments.only or ["prompt", "capture", "injections"]
    figures: dict[str, float] = {}
    run("-m", "compileall", "-q", Path(memengine.__file__).parent)  # as pip does, and has done for the plain stack
    with tempfile.TemporaryDirectory() as folder:
        kept = arguments.store or Path(folder)
        if "prompt" in wanted:
            ingest(corpus, 100_000, kept / "100000")
            figures |= prompt_hook(corpus, kept / "100000/store", Path(folder))
        if "capture" in wanted:
            figures |= capturing(corpus, Path(folder))
        rounded = {name: round(value, 2) for name, value in figures.items()}
        report(rounded | (injections(corpus, arguments.sessions, kept / "projects") if "injections" in wanted else {}))


if __name__ == "__main__":
    main()
