"""`mcp`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from memengine.cli import options as o
from memengine.hooks.place import Place
from memengine.ingest import projects
from memengine.memory import Memory
from memengine.model import arguments


def mcp(
    session: Annotated[str, Option(help="Where `remember` files its notes.")] = "notes",
    read_only: Annotated[bool, Option("--read-only", help="Offer neither `remember` nor `forget`.")] = False,
    project: Annotated[Path | None, Option(help="Use the namespace of the project in this folder.")] = None,
    url: o.Url = None,
    key: o.Key = None,
    key_file: Annotated[Path | None, Option(exists=True, help="A file that holds the key.")] = None,
    store: o.Store = None,
    namespace: Annotated[
        str | None, Option(envvar="MEMENGINE_NAMESPACE", help="Whose memory to use.", show_default="this repository's")
    ] = None,
    config: o.Config = None,
    embedder: o.Embedder = None,
    device: o.Device = None,
) -> None:
    """Serve this memory to an MCP client, on standard input and output."""
    from memengine.integrations.mcp import relay, serve  # the SDK is an extra

    session, own = arguments.name("--session", session), projects.namespace_of(project or Path.cwd())
    name = own if namespace is None else o.namespace_named(arguments.name("--namespace", namespace))
    # A desktop client starts its servers in some folder of its own, which is no project unless hooks have run there.
    is_guess = namespace is None and project is None and projects.repository(Path.cwd()) is None

    def open_memory() -> Memory:
        settings = {"embedder": embedder, "device": device}
        opening = o.open_existing if read_only else o.open_memory
        memory = opening(store, name, config, background=not read_only, **settings)
        if is_guess and name not in memory.namespaces():
            memory.close()
            return opening(store, projects.DEFAULT, config, background=not read_only, **settings)
        return memory

    if url:
        from memengine.hooks.remote import RemoteMemory

        secret = key_file.read_text(encoding="utf-8-sig").strip() if key_file else key
        remote = RemoteMemory(Place("", projects.DEFAULT if is_guess else name, url=url, key=secret))
        relay(remote.call_tool, read_only=read_only)
    serve(open_memory, session=session, read_only=read_only)
