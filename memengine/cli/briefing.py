"""`briefing`."""

from typing import Annotated

from typer import Option

from memengine.cli import options as o
from memengine.cli.output import print_json, say
from memengine.errors import NotFoundError


def briefing(
    max_tokens: Annotated[int, Option(help="The most that the briefing may take.")] = 1000,
    session: o.Session = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Where were we? Show the goal, the open work, the decisions and the constraints."""
    with o.open_existing(store, namespace, config) as memory:
        if session is not None and session not in memory.sessions():
            raise NotFoundError(f"Namespace {namespace!r} has no session {session!r}. See `memengine sessions`.")
        result = memory.briefing(max_tokens=max_tokens, session=session)
        if not result.text:
            o.warn_if_absent(memory)
    if json:
        print_json(result)
    elif result.text:
        say(result.text)
    elif result.truncated:
        say(f"Nothing fits in {max_tokens} tokens. Raise --max-tokens.")
    else:
        say("No goal, open work, decision or constraint is on record.")
