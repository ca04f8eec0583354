"""The application: all routes, behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from memengine.errors import MemengineError
from memengine.model.results import Model
from memengine.server import files, inspector, logs, rest
from memengine.server.errors import ErrorBody, error_response
from memengine.server.guard import Guard, Sites
from memengine.server.mcp import Mcp
from memengine.server.proxy.prompt import Budgets
from memengine.server.proxy.routes import Proxy
from memengine.server.service import Service, permit

_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorBody, "description": description}
    for status, description in {"4XX": "The request is refused.", "5XX": "It could not be done."}.items()
}


class Health(Model):
    status: Literal["ok"] = "ok"


def create_app(service: Service, sites: Sites, budgets: Budgets) -> ASGIApp:
    mcp, proxy = Mcp(service), Proxy(service, budgets)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with logs.without_text():
            async with mcp.transport.run(), proxy.client:
                yield

    app = FastAPI(
        title="memengine",
        version=version("memengine-recall"),
        summary="Local memory for LLM agents.",
        lifespan=lifespan,
        responses=_FAILURES,
        exception_handlers=dict.fromkeys((MemengineError, HTTPException, RequestValidationError), _refuse),
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,  # those pages load scripts from a CDN
        redoc_url=None,
    )

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> Health:
        """Whether the server is up. It needs no key."""
        return Health()

    @app.get("/metrics", responses={200: {"content": {"text/plain": {}}}})
    async def metrics(request: Request) -> Response:
        """For Prometheus. It needs a key that is not held to a namespace."""
        permit(request, None, writes=False)
        return Response(await service.run("reads", None, service.metrics.text), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return inspector.page(is_signed_in=True)

    for router in (rest.routes(service), files.routes(service), proxy.routes()):
        app.include_router(router)
    app.router.add_route("/mcp", mcp)  # type: ignore[arg-type]
    _complete_document(app)
    # Not as middleware: FastAPI's outermost would then answer an unforeseen error, in plain text.
    app.middleware_stack = app.build_middleware_stack().app  # type: ignore[attr-defined]
    guarded = Guard(app, service, sites)
    anything = ["*"]
    return (
        CORSMiddleware(guarded, sites.origins, anything, anything, expose_headers=anything)
        if sites.origins
        else guarded
    )


async def _refuse(request: Request, error: Exception) -> Response:
    response = error_response(error)
    if response.status_code == 405 and (path := getattr(request.scope.get("route"), "path", None)):
        # Starlette names the methods of only the first route with this path.
        methods = request.app.openapi()["paths"].get(path, ())
        response.headers["Allow"] = ", ".join(map(str.upper, methods)) or response.headers["Allow"]
    return response


def _complete_document(app: FastAPI) -> None:
    """The guard asks for the key, so no route declares it. The document is made when it is first asked for."""
    make = app.openapi

    def document() -> dict[str, Any]:
        made = make()
        for path in ("/metrics", f"{rest.NAMESPACE}/export"):  # only their errors are JSON
            made["paths"][path]["get"]["responses"]["200"]["content"].pop("application/json", None)
        made["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return made | {"security": [{"key": []}]}

    app.openapi = document  # type: ignore[method-assign]
