"""The server's process: its socket, its first key, and its orderly end."""

import logging
import signal
import socket
from collections.abc import Callable
from contextlib import closing

import uvicorn

from memengine.concurrency import in_thread
from memengine.errors import InvalidInputError, MemengineError
from memengine.memory import Memory
from memengine.server import limits
from memengine.server.app import create_app
from memengine.server.errors import log_failure
from memengine.server.guard import Sites, is_loopback
from memengine.server.metrics import MeteredMemory
from memengine.server.proxy.prompt import Budgets
from memengine.server.service import Service

_KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep an idle connection, so that they close it first
_log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInputError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
        ) from error


def serve(
    memory: MeteredMemory,
    listener: socket.socket,
    sites: Sites,
    budgets: Budgets,
    announce: Callable[[str, str | None], None],
) -> None:
    """Until SIGTERM or SIGINT. `announce` is given the address, and on a store's first start its new key."""
    host, port = listener.getsockname()[:2]
    if not is_loopback(host):
        _log.warning("Keys and text cross the network as they are. Put a TLS proxy in front; see docs/server.md.")
    with closing(Service(memory)) as service:
        config = uvicorn.Config(
            create_app(service, sites, budgets),
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
        )
        server = uvicorn.Server(config)
        for each in (
            signal.SIGTERM,
            signal.SIGINT,
        ):  # uvicorn raises it again at its end, and the store is yet to close
            signal.signal(each, lambda *_: setattr(server, "should_exit", True))
        service.keys.listing()  # a damaged file stops the start
        secret = None if service.keys.path.exists() else service.keys.create(name="first")[0]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        announce(f"http://{f'[{shown}]' if ':' in shown else shown}:{port}", secret)
        in_thread(lambda: _resume(memory))
        server.run([listener])


def _resume(memory: Memory) -> None:
    """Take up what each namespace has pending, and load the models before a client waits for them."""
    try:
        for view in [memory.scoped(name) for name in memory.namespaces()][:1]:
            view.search("What was said first?", k=1)
    except MemengineError as error:
        log_failure("The store could not be warmed up", error)
