"""Where a round of blocks is summarised: in this thread, in several, or in other processes."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pickle import PicklingError

from memengine.compress.writing import Run, Writer, Written
from memengine.threads import in_thread

_log = logging.getLogger(__name__)


def _here(writer: Writer, runs: Sequence[Run]) -> Iterable[Written]:
    return map(writer, runs)


@dataclass(frozen=True)
class Spread:
    blocks: int = 1
    """The most in a round."""
    run_blocks: int = 1
    """The most in a run. A session's blocks are budgeted one after another, so only whole runs are shared out."""
    runs_a_session: int = 1
    """With more than one, each is budgeted as if those before it will spend all that they may."""
    least_messages: int = 0
    """A smaller backlog is not worth starting it for."""
    write: Callable[[Writer, Sequence[Run]], Iterable[Written]] = _here


ONE_BY_ONE = Spread()
QUICK = Spread(blocks=8, run_blocks=8)
"""For the extractive summariser, which takes less time for a block than a commit may."""


def threads(count: int) -> Spread:
    """For a summariser that waits for a server."""

    def write(writer: Writer, runs: Sequence[Run]) -> Iterable[Written]:
        started = [in_thread(partial(writer, run)) for run in runs]
        return (each.result() for each in started)

    return Spread(blocks=count, runs_a_session=count, write=write) if count > 1 else ONE_BY_ONE


def processes(count: int) -> Spread:
    """joblib's workers do not import the caller's script again, as those of `multiprocessing` would."""

    def write(writer: Writer, runs: Sequence[Run]) -> Iterable[Written]:
        from joblib import Parallel, delayed

        try:
            return list(Parallel(n_jobs=count, idle_worker_timeout=10)(delayed(writer)(run) for run in runs))
        except (PicklingError, RuntimeError, OSError) as error:
            _log.warning("Summarising goes on in one process, as the others failed: %r. Set workers=1.", error)
            return _here(writer, runs)

    return Spread(blocks=16 * count, run_blocks=8, least_messages=2_000, write=write)
