"""The work that a hook leaves behind. One process for a store does it, and ends when none is left."""

import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from memengine.errors import HookError
from memengine.hooks import place as notes
from memengine.hooks.opening import open_memory
from memengine.hooks.place import Place

_SETTLING_SECONDS = 1  # a client may write its last reply only after the hook for the turn's end
_JOB_SECONDS = 3_600
_STALE_SECONDS = 90 * 24 * 3600


def leave(place: Place, transcript: str | None, *, finish: bool) -> None:
    """With `finish`, the last turns are summarised though their block is not full."""
    job = {"place": asdict(place), "transcript": transcript, "finish": finish}
    notes.write(notes.folder(place.store, "jobs") / f"{time.time_ns()}-{os.getpid()}.json", job)


def start(store: str, environment: dict[str, str]) -> None:
    """Apart from the client, which would wait for it or kill it. -P keeps a project's own modules out of it."""
    nothing = subprocess.DEVNULL
    flags = getattr(subprocess, "DETACHED_PROCESS", 0)
    command = [sys.executable, "-P", "-m", __name__, store]
    subprocess.Popen(
        command,
        stdin=nothing,
        stdout=nothing,
        stderr=nothing,
        cwd=store,
        env=environment,
        start_new_session=True,
        creationflags=flags,
    )


def work(store: str) -> None:
    """Whoever holds the lock looks for jobs again after letting go of it, so none is left behind."""
    from filelock import FileLock, Timeout

    folder = notes.folder(store, "jobs")
    while any(folder.glob("*.json")):
        try:
            with FileLock(folder.with_name("worker.lock"), timeout=0, mode=0o600):
                time.sleep(_SETTLING_SECONDS)
                for file in sorted(folder.glob("*.json")):
                    _do(store, file)
        except Timeout:
            return
    for file in notes.folder(store, "notes").iterdir():
        if file.suffix == ".json" and file.stat().st_mtime < time.time() - _STALE_SECONDS:
            file.unlink(missing_ok=True)


def _do(store: str, file: Path) -> None:
    """A job that fails is dropped. Its work stays pending, for the job of the next turn."""
    from memengine.hooks.capturing import capture

    def give_up() -> None:
        notes.note_failure(store, "Indexing", HookError("It took over an hour, and goes on after the next turn."))
        os._exit(0)

    job, watchdog = notes.read(file), threading.Timer(_JOB_SECONDS, give_up)
    file.unlink()
    watchdog.start()
    try:
        with closing(open_memory(place := Place(**job["place"]))) as memory:
            try:
                if job["transcript"]:
                    capture(memory, place, Path(job["transcript"]))
            finally:
                memory.flush(finish=job["finish"])
    except Exception as error:  # noqa: BLE001 - noted for `doctor`, as nobody waits here
        notes.note_failure(store, "Indexing", error)
    finally:
        watchdog.cancel()


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    work(sys.argv[1])
