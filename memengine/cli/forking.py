"""`fork`."""

from typing import Annotated

from typer import Argument, Option

from memengine.cli import options as o
from memengine.cli.output import print_json, say


def fork(
    session: Annotated[str, Argument(help="The session to copy.")],
    until: Annotated[str, Option(help="The id of the last message to copy. `memengine show SESSION` lists ids.")],
    name: Annotated[str | None, Option(help="The copy's name.", show_default="SESSION-fork-N")] = None,
    store: o.Store = None,
    namespace: o.Namespace = "default",
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Copy a session without its later turns, and print the copy's name."""
    with o.open_existing(store, namespace, config) as memory:
        copy = memory.fork(session, until=until, name=name)
    if json:
        print_json({"session": copy})
    else:
        say(copy)
