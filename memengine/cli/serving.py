"""`serve` and `keys`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from memengine.cli import options as o
from memengine.cli.output import print_json, print_table, say
from memengine.errors import InvalidInputError, from_extra
from memengine.locations import default_store
from memengine.model import arguments
from memengine.server.keys import Keys

PORT, REQUEST_TOKENS, RECALL_TOKENS = 8765, 32_000, 1_000
Port = Annotated[int, Option(min=0, max=65_535, help="0 takes any that is free.")]

keys = Typer(help="Make, list and revoke the keys of `memengine serve`.", no_args_is_help=True)


def serve(
    host: Annotated[str, Option(help="The address to listen on. 0.0.0.0 opens it to other machines.")] = "127.0.0.1",
    port: Port = PORT,
    allow_host: Annotated[list[str] | None, Option(help="A name that clients reach it by. May be repeated.")] = None,
    allow_origin: Annotated[list[str] | None, Option(help="A site whose pages may call it. May be repeated.")] = None,
    max_tokens: Annotated[int, Option(min=1, help="The proxy's budget for a request.")] = REQUEST_TOKENS,
    recall_tokens: Annotated[
        int | None, Option(min=0, help="How much of that may be recalled text.", show_default="1000, or a quarter")
    ] = None,
    verbose: Annotated[bool, Option("--verbose", help="Log each request's route, status and time.")] = False,
    store: o.Store = None,
    namespace: Annotated[
        str, Option(envvar="MEMENGINE_NAMESPACE", help="For MCP and the proxy, if nothing names one.")
    ] = "default",
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
) -> None:
    """Serve the store over HTTP: REST, MCP, an OpenAI proxy and an inspector."""
    with from_extra("serve"):
        from memengine.server import running
        from memengine.server.guard import Sites
        from memengine.server.metrics import MeteredMemory
        from memengine.server.proxy.prompt import Budgets
    recall_tokens = min(RECALL_TOKENS, max_tokens // 4) if recall_tokens is None else recall_tokens
    if recall_tokens > max_tokens // 2:
        raise InvalidInputError("--recall-tokens is over half of --max-tokens. Lower it, or raise --max-tokens.")
    if unusable := [each for each in allow_origin or [] if not each.startswith(("http://", "https://"))]:
        raise InvalidInputError(f"--allow-origin is {unusable[0]!r}. Give one site, as in https://app.example.com.")
    logging.getLogger("memengine.server").setLevel(logging.INFO if verbose else logging.WARNING)
    sites = Sites(host, allow_host or [], allow_origin or [])
    settings: dict[str, Any] = {"namespace": namespace, "config": config, "embedder": embedder, "device": device}
    with running.listen(host, port) as listener, MeteredMemory(store, **settings) as memory:
        running.serve(memory, listener, sites, Budgets(max_tokens, recall_tokens), _announce)


def _announce(address: str, secret: str | None) -> None:
    say(f"Serving at {address}")
    if secret:
        say(f"The first key, which is shown only now: {secret}")
        say(f"Sign in to the inspector: {address}/#key={secret}")
    else:
        say("Sign in there with a key. `memengine keys create` makes one.")


@keys.command()
def create(
    namespace: Annotated[str | None, Option(help="The only namespace that it reaches.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="It changes nothing.")] = False,
    name: Annotated[str | None, Option(help="What it is for.")] = None,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Make a key, and print it this once."""
    secret, key = _keys_of(store).create(name=name, namespace=namespace, read_only=read_only)
    if json:
        print_json({"key": secret, **dict(key)})
    else:
        say(secret)


@keys.command("list")
def listing(store: o.Store = None, json: o.Json = False) -> None:
    """List the keys, without their secrets."""
    found = _keys_of(store).listing()
    if json:
        print_json(found)
        return
    rows = (
        [
            key.id,
            key.name or "",
            key.namespace or "(all)",
            "read" if key.read_only else "read, write",
            key.created.date(),
        ]
        for key in found
    )
    print_table(["Id", "Name", "Namespace", "May", "Made"], rows)


@keys.command()
def revoke(
    key: Annotated[str, Argument(help="Its id, or the key itself.")], store: o.Store = None, json: o.Json = False
) -> None:
    """Revoke a key. A running server refuses it at once."""
    revoked = _keys_of(store).revoke(key)
    if json:
        print_json(revoked)
    else:
        say(f"Revoked {revoked.id}.")


def _keys_of(store: Path | None) -> Keys:
    return Keys(arguments.path("--store", store or default_store()))
