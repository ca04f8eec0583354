"""`ask`, and the flags that name an LLM."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from memengine.cli import options as o
from memengine.cli.asking import Query
from memengine.cli.output import print_hits, print_json, say
from memengine.config import load_settings
from memengine.errors import SettingsError
from memengine.llm.endpoint import find_endpoint

Model = Annotated[str | None, Option(help="The LLM's name (the setting llm_model).")]
BaseUrl = Annotated[str | None, Option(help="An OpenAI-compatible server (the setting llm_base_url).")]


def ask(
    question: Query,
    max_tokens: Annotated[int, Option(help="The most that the recalled text may take.")] = 1000,
    model: Model = None,
    base_url: BaseUrl = None,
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
    """Have an LLM answer from memory, with its sources."""
    settings = llm_settings(config, model, base_url)
    with o.open_existing(store, namespace, config, embedder=embedder, device=device, **settings) as memory:
        answer = memory.ask(
            " ".join(question),
            max_tokens=max_tokens,
            session=session,
            since=since,
            until=until,
            where=o.parse_where(where),
            now=now,
        )
        if not answer.known:
            o.warn_if_absent(memory, session)
    if json:
        print_json(answer)
    else:
        say(answer.text)
        print_hits(answer.citations, scores=False)


def llm_settings(config: Path | None, model: str | None, base_url: str | None) -> dict[str, Any]:
    """Checked before the store is opened, so that a missing flag leaves no new store behind."""
    settings = {"llm_model": model, "llm_base_url": base_url}
    if find_endpoint(load_settings(config, settings)) is None:
        raise SettingsError(
            "No LLM is named. Give --model (or set MEMENGINE_LLM_MODEL), with OPENAI_API_KEY for OpenAI "
            "or --base-url for another server."
        )
    return settings
