"""`demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from memengine.cli import options as o
from memengine.cli import serving
from memengine.cli.output import plain, print_json, progress_bars, say
from memengine.memory import Memory

SAMPLE = Path(__file__).with_name("sample.json")
QUESTIONS = [
    "Which database did we choose for the bookings?",
    "What colour is the lid of the spare key box?",
    "When does the ferry to Gotland leave?",
]
_MAX_TOKENS = 150


def demo(
    serve: Annotated[bool, Option("--serve", help="Open the inspector on the sample instead.")] = False,
    port: serving.Port = serving.PORT,
    device: o.Device = None,
    json: o.Json = False,
) -> None:
    """Ingest a fictional sample into a scratch store, and ask it three questions."""
    with tempfile.TemporaryDirectory() as scratch:
        with Memory(scratch, device=device, background=False) as memory:
            with progress_bars() as progress:
                memory.ingest(SAMPLE, progress=progress)
                memory.flush(progress=progress)
            if not serve:
                _ask(memory, json)
        if serve:
            serving.serve(port=port, store=Path(scratch), device=device)


def _ask(memory: Memory, json: bool) -> None:
    figures = memory.stats()
    results = [memory.recall(question, max_tokens=_MAX_TOKENS) for question in QUESTIONS]
    if json:
        print_json([{"question": asked, **dict(result)} for asked, result in zip(QUESTIONS, results, strict=True)])
        return
    say(
        f"The sample has {figures.messages} messages in {figures.sessions} sessions. "
        f"Their {figures.summarized_tokens} tokens became {figures.summary_tokens} tokens of summaries."
    )
    for question, result in zip(QUESTIONS, results, strict=True):
        say(plain(f"\n> {question}", "bold"))
        say(plain(f"{result.status}:", "cyan"), result.reason)
        if result.text:
            say(result.text)
    say('\nNow with your own history: memengine ingest chat.json, then memengine recall "…"')
