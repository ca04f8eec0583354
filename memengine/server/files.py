"""Import and export over HTTP. The file is the body, and no route takes a path."""

import io
from typing import Annotated, BinaryIO, cast

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import StreamingResponse

from memengine.memory import Memory
from memengine.model.results import IngestResult, Progress
from memengine.server import limits
from memengine.server.rest import NAMESPACE, namespace_in_path
from memengine.server.service import Service, key_of
from memengine.server.streams import JSON_LINES, PROGRESS_RESPONSE, Download, Job, Upload
from memengine.text.dates import DateOrder

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_CHUNK_BYTES = 2**16


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post(
        f"{NAMESPACE}/ingest",
        response_model=IngestResult,
        responses=PROGRESS_RESPONSE,
        openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}},
    )
    async def ingest(
        request: Request,
        namespace: Annotated[str, namespace_in_path(writes=True)],
        name: Annotated[
            str,
            Query(
                min_length=1,
                max_length=limits.NAME_LENGTH,
                description="The file's name, which gives its type and names its session.",
            ),
        ] = "upload",
        date_order: DateOrder | None = None,
        dry_run: bool = False,
        include_forgotten: bool = False,
        flush: Annotated[bool, Query(description="Return only when all is summarised and embedded.")] = False,
    ) -> Response:
        """Add the body: a transcript, a document, or an archive of them. What is there already is skipped."""
        job, upload = Job(service, namespace, is_transfer=True), Upload(request, name)

        def run(memory: Memory, progress: Progress) -> IngestResult:
            result = memory.ingest(
                cast(BinaryIO, upload),
                progress=progress,
                date_order=date_order,
                dry_run=dry_run,
                include_forgotten=include_forgotten,
                other_namespaces=key_of(request).namespace is None,
            )
            if flush and not dry_run:
                memory.flush(progress=progress)
            return result

        return await job.respond(request, run, upload)

    @router.get(f"{NAMESPACE}/export", responses={200: {"content": {JSON_LINES: _BINARY}}})
    async def export(namespace: Annotated[str, namespace_in_path(writes=False)]) -> Response:
        """The namespace's messages at one moment, as JSON Lines that `ingest` restores."""
        download = Download()

        def run(memory: Memory) -> None:
            with io.BufferedWriter(download, _CHUNK_BYTES) as file:
                memory.export(file)

        body = download.body(Job(service, namespace, is_transfer=True).start(run))
        headers = {"Content-Disposition": 'attachment; filename="memengine-export.jsonl"'}
        return StreamingResponse(body, headers=headers, media_type=JSON_LINES)

    return router
