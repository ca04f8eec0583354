"""Adding the new part of a transcript. It loads no model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from memengine.errors import HookError
from memengine.hooks import place as notes
from memengine.hooks.place import Place
from memengine.ingest.tail import Checkpoint, read_tail
from memengine.model.message import Message

if TYPE_CHECKING:
    from memengine.hooks.opening import AnyMemory

_BATCH_MESSAGES, _BATCH_CHARACTERS = 200, 2**20  # so that a hook which runs out of time has got somewhere


def capture(memory: "AnyMemory", place: Place, transcript: Path) -> None:
    """Two processes may do it at once: a message that is there already is skipped."""
    if not transcript.is_file():  # a client names it before its first turn
        return
    file, size = place.notes("transcript", str(transcript)), transcript.stat()
    noted = notes.read(file) or {}
    if noted.get("read") == (state := [size.st_size, size.st_mtime_ns]):
        return
    tail = read_tail(transcript, Checkpoint.model_validate(noted["checkpoint"]) if noted.get("checkpoint") else None)
    for part in tail.parts:
        for number, batch in enumerate(_batches(part.messages)):
            memory.mirror(batch, session=part.session, undone=[] if number else part.undone)
    notes.write(file, {"read": state, "checkpoint": tail.checkpoint and tail.checkpoint.model_dump(mode="json")})
    if tail.problems:
        raise HookError(f"Some of {transcript} could not be read. `memengine ingest --dry-run` on it says why.")


def _batches(messages: Sequence[Message]) -> Iterator[list[Message]]:
    """At least one."""
    batch: list[Message] = []
    size = 0
    for message in messages:
        if len(batch) == _BATCH_MESSAGES or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += len(message.content or "") + sum(len(call["function"]["arguments"]) for call in message.tool_calls)
    yield batch
