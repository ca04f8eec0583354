"""`recall` and `search`."""

from typing import Annotated

from typer import Argument, Option

from memengine.cli import options as o
from memengine.cli.output import counted, print_hits, print_json, print_recall, say
from memengine.models import Mode, Tier

Query = Annotated[list[str], Argument(metavar="QUESTION", help="What to look for.")]


def recall(
    question: Query,
    max_tokens: Annotated[int, Option(help="The most that the recalled text may take.")] = 1000,
    mode: Annotated[Mode, Option(help="Fall back to the archive when needed, never, or always.")] = "auto",
    explain: Annotated[bool, Option("--explain", help="Show the coverage check and the scores.")] = False,
    session: o.Session = None,
    since: o.Since = None,
    until: o.Until = None,
    where: o.Where = None,
    now: o.Now = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
    json: o.Json = False,
) -> None:
    """Answer from the summaries, or from the archive if they do not cover the question."""
    with o.open_existing(store, namespace, config, embedder=embedder, device=device) as memory:
        result = memory.recall(
            " ".join(question),
            max_tokens=max_tokens,
            mode=mode,
            session=session,
            since=since,
            until=until,
            where=o.parse_where(where),
            now=now,
        )
        if not result.hits:
            o.warn_if_absent(memory, session)
    if json:
        print_json(result)
    else:
        print_recall(result, explain=explain)


def search(
    question: Query,
    k: Annotated[int, Option("--k", "-k", help="How many hits.")] = 10,
    tier: Annotated[Tier, Option(help="What to search.")] = "archive",
    session: o.Session = None,
    since: o.Since = None,
    until: o.Until = None,
    where: o.Where = None,
    now: o.Now = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
    json: o.Json = False,
) -> None:
    """List the best hits of one tier, with no coverage check."""
    with o.open_existing(store, namespace, config, embedder=embedder, device=device) as memory:
        fields = o.parse_where(where)
        hits = memory.search(
            " ".join(question),
            k=k,
            tier=tier,
            session=session,
            since=since,
            until=until,
            where=fields,
            now=now,
        )
        if not hits:
            o.warn_if_absent(memory, session)
    if json:
        print_json(hits)
    else:
        say(f"{counted(len(hits), 'hit')} in the {tier}.")
        print_hits(hits, scores=True)
