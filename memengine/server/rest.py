"""The REST routes: each is one call of `Memory`, under its own name and with its own arguments."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args, get_type_hints

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response
from pydantic import BaseModel, create_model

from memengine.memory import Memory
from memengine.model.comparison import Compared, compare
from memengine.model.results import MailboxStatus, SessionInfo, Stats, Tombstone
from memengine.server import limits, streams
from memengine.server.keys import Key
from memengine.server.schemas import Page, arguments_of, description_of, title_of
from memengine.server.service import Pool, Service, decoded_name, key_of, permit

NAMESPACE = "/v1/namespaces/{namespace}"


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    call: Callable[..., Any]
    """A method of `Memory`, or a function that takes one first."""
    _: KW_ONLY
    path: str | None = None
    """The default is the call's name."""
    writes: bool = False
    pool: Pool | None = None
    reports: bool = False
    """Whether it tells of its progress."""
    field: str | None = None
    """The name under which a result that is no object is returned."""
    cursor: str | None = None
    """For a list that is paged: the field of its items that `after` takes."""
    without: Collection[str] = ()

    @cached_property
    def result(self) -> type[BaseModel] | None:
        returned: Any = get_type_hints(self.call)["return"]
        if self.cursor:
            return Page.__class_getitem__(get_args(returned)[0])  # type: ignore[return-value]
        if self.field:
            fields: dict[str, Any] = {self.field: (returned, ...)}
            return create_model(f"{title_of(self.call)}Result", **fields)
        return None if returned is type(None) else returned

    def answer(self, memory: Memory, keywords: dict[str, Any]) -> BaseModel | None:
        # By its name, so that a subclass's own method is called.
        call = getattr(type(memory), self.call.__name__) if self.call in vars(Memory).values() else self.call
        if self.cursor:
            items = call(memory, **keywords | {"limit": keywords["limit"] + 1})
            page, is_last = items[: keywords["limit"]], len(items) <= keywords["limit"]
            return Page.model_construct(items=page, next=None if is_last else getattr(page[-1], self.cursor))
        found = call(memory, **keywords)
        return self.result.model_construct(**{self.field: found}) if self.field and self.result else found


def sessions(memory: Memory, *, after: str | None = None, limit: int, newest_first: bool = False) -> list[SessionInfo]:
    """The sessions, in the order in which they were first added to.

    Args:
        after: The last name of the page before.
        newest_first: List from the end.
    """
    return list(map(memory.session, memory.sessions(after=after, limit=limit, newest_first=newest_first)))


def stats(memory: Memory) -> Stats:
    """This namespace's counts, pending work and LLM usage."""
    return memory.stats().model_copy(update={"store": memory.path.name})


def comparison(memory: Memory, stamp: str) -> list[Compared]:
    """Each message behind a summary, with the items that it gave and the passages that were dropped."""
    summary = memory.summary(stamp)
    return [compare(message, summary) for message in memory.expand(stamp)]


def mailbox(memory: Memory, session: str, *, limit: int, offset: int = 0, unread_only: bool = False) -> list[Tombstone]:
    """The tombstones of all that has left a session's windows, oldest first."""
    return memory.mailbox(session).read(limit=limit, offset=offset, unread_only=unread_only)


def mailbox_status(memory: Memory, session: str) -> MailboxStatus:
    """How many tombstones a session has, and how many are unread."""
    return memory.mailbox(session).status()


def mark_read(memory: Memory, session: str, numbers: list[int] | None = None) -> int:
    """Mark these tombstones as read, or all."""
    return memory.mailbox(session).mark_read(numbers)


IN_A_NAMESPACE = (
    Route("POST", Memory.add, path="messages", writes=True),
    Route("POST", Memory.remember, writes=True),
    Route("POST", Memory.edit, writes=True),
    Route("POST", Memory.mirror, writes=True),
    Route("POST", Memory.rewind, writes=True, field="removed"),
    Route("POST", Memory.fork, writes=True, field="session"),
    Route("POST", Memory.forget, writes=True, field="forgotten"),
    Route("POST", Memory.flush, writes=True, pool="waits", reports=True),
    Route("POST", Memory.recall),
    Route("POST", Memory.search, field="hits"),
    Route("POST", Memory.ask, pool="waits"),
    Route("POST", Memory.context, writes=True, pool="waits", field="messages"),
    Route("GET", Memory.briefing),
    Route("GET", sessions, cursor="name"),
    Route("GET", Memory.session),
    Route("GET", Memory.messages, cursor="id"),
    Route("GET", Memory.message),
    Route("GET", Memory.locate, field="sessions"),
    Route("GET", Memory.facts, cursor="id"),
    Route("GET", Memory.history, field="facts"),
    Route("GET", Memory.summaries, cursor="stamp"),
    Route("GET", Memory.summary),
    Route("GET", Memory.expand, field="messages"),
    Route("GET", comparison, field="messages"),
    Route("GET", stats),
    Route("GET", mailbox, field="tombstones"),
    Route("GET", mailbox_status, path="mailbox/status"),
    Route("POST", mark_read, path="mailbox/read", writes=True, field="marked"),
)
ON_THE_STORE = (
    Route("POST", Memory.purge, writes=True, pool="waits", reports=True),
    Route("POST", Memory.reindex, writes=True, pool="waits", reports=True, without=["embedder"]),  # it may be a path
    Route("POST", Memory.doctor, writes=True, pool="waits", reports=True),
)


def namespace_in_path(*, writes: bool) -> Any:
    async def namespace(request: Request, namespace: Annotated[str, Path(description="Percent-encoded.")]) -> str:
        permit(request, name := decoded_name("The namespace", namespace), writes=writes)
        return name

    return Depends(namespace)


async def _whole_store(request: Request) -> None:
    permit(request, None, writes=True)


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    for route in IN_A_NAMESPACE:
        _add(router, service, route, NAMESPACE, namespace_in_path(writes=route.writes))
    for route in ON_THE_STORE:
        _add(router, service, route, "/v1", Depends(_whole_store))

    @router.get("/v1/namespaces")
    async def namespaces(
        request: Request, after: str | None = None, limit: Annotated[int, Query(ge=1, le=limits.PAGE)] = limits.PAGE
    ) -> Page[str]:
        """The namespaces that hold messages and that the key reaches, in the order of their names."""
        own, held = key_of(request).namespace, await service.run("reads", None, Memory.namespaces)
        names = sorted(name for name in held if own in (None, name) and name > (after or ""))
        return Page(items=names[:limit], next=names[limit - 1] if len(names) > limit else None)

    @router.get("/v1/key")
    async def key(request: Request) -> Key:
        """What the key of this request may do."""
        return key_of(request)

    return router


def _add(router: APIRouter, service: Service, route: Route, prefix: str, scope: Any) -> None:
    model = arguments_of(route.call, in_query=route.method == "GET", without=["memory", *route.without])
    pool = route.pool or ("writes" if route.writes else "reads")

    async def endpoint(request: Request, namespace: str | None, given: BaseModel | None = None) -> Response:
        keywords = dict(given or model())
        if not route.reports:
            return await service.run(pool, namespace, lambda memory: streams.reply(route.answer(memory, keywords)))
        job = streams.Job(service, namespace, is_transfer=namespace is None)
        return await job.respond(request, lambda memory, told: route.answer(memory, keywords | {"progress": told}))

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter("request", keyword, annotation=Request),
        inspect.Parameter("namespace", keyword, default=scope),
    ]
    if model.model_fields:
        is_optional = route.method == "POST" and not any(each.is_required() for each in model.model_fields.values())
        place = Annotated[model, Query() if route.method == "GET" else Body()]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                "given", keyword, annotation=place, default=None if is_optional else inspect.Parameter.empty
            )
        )
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    router.add_api_route(
        f"{prefix}/{route.path or route.call.__name__}",
        endpoint,
        methods=[route.method],
        name=route.call.__name__,
        description=description_of(route.call),
        response_model=route.result,
        status_code=200 if route.result else 204,
        responses=streams.PROGRESS_RESPONSE if route.reports else None,
    )
