"""Workers on a Ray cluster. The store stays with the process that opened it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import cycle
from math import ceil, inf
from typing import Any, TypeVar

import numpy as np

from memengine.embed import Vectors
from memengine.errors import ClusterError, from_extra

R = TypeVar("R")
Embed = Callable[[Sequence[str]], Vectors]
Nodes = dict[str, dict[str, float]]
"""The resources of each."""

_CHECK_SECONDS = 2
_START_SECONDS = 60  # for a GPU's worker. It never starts while another job holds its GPU.
_PIECES_A_WORKER = 4  # so that none is left alone with the last of the work
_MIN_PIECE = 64  # texts
_TRIES = 4  # for a batch whose GPU workers die. Ray itself tries a core's task as often.

_log = logging.getLogger(__name__)

_loaded: dict[str, Embed] = {}
"""In a worker, the model that it used last."""


class Cluster:
    """A core's work is a task, whose process Ray keeps. A GPU has an actor, as a process cannot change its GPU."""

    def __init__(self, address: str, device: str) -> None:
        if address == "local":  # despite its name, on any system this keeps the instance to the loopback address
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        with from_extra("ray"):
            self._ray: Any = import_module("ray")
        self._address, self._device = address, device
        self._call = self._ray.remote(num_cpus=1)(_call)
        self._gpu_worker = self._ray.remote(num_cpus=0, num_gpus=1)(_GpuWorker)
        self._on_gpus: dict[Any, Any] = {}
        """The workers, each by the promise that it has started."""
        self._nodes: Nodes = {}
        self._checked_at = -inf
        self._lock = threading.Lock()
        self._has_connected = False

    @property
    def count(self) -> int:
        return max(1, self._available("CPU"))

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        self._connect()
        with self._blamed():
            promises, nodes = [self._call.remote(task)], self._nodes

        def result() -> R:
            nonlocal nodes
            with self._blamed():
                while not (done := self._ray.wait(promises, timeout=_CHECK_SECONDS)[0]):
                    if self._has_lost(nodes, "CPU"):
                        nodes = self._nodes
                        promises.append(self._call.remote(task))
                found: R = self._ray.get(done[0])
            return found

        return result

    def embed(self, model: str, load: Callable[[str], Embed], texts: Sequence[str]) -> Vectors:
        """`load` is called once in each worker for each `model`, with the worker's device."""
        gpus = 0 if self._device in ("cpu", "mps") else self._available("GPU")
        if self._device.startswith("cuda") and not gpus:
            raise ClusterError(f'The Ray cluster at {self._address!r} has no GPU. Use the device "auto" or "cpu".')
        size = max(_MIN_PIECE, ceil(len(texts) / (_PIECES_A_WORKER * (gpus or self.count))))
        tasks = [
            partial(_embed, model, load, "cuda" if gpus else "cpu", texts[start : start + size])
            for start in range(0, len(texts), size)
        ]
        return np.concatenate(self._run_on_gpus(tasks) if gpus else [wait() for wait in [*map(self.start, tasks)]])

    def close(self) -> None:
        self._on_gpus = {}
        if self._has_connected:
            self._ray.shutdown()

    def _run_on_gpus(self, tasks: Sequence[Callable[[], R]]) -> list[R]:
        with self._blamed():
            for _ in range(_TRIES):
                promises = [own.call.remote(task) for own, task in zip(cycle(self._started_on_gpus()), tasks)]
                nodes = self._nodes
                try:
                    while not self._has_lost(nodes, "GPU"):
                        if not self._ray.wait(promises, num_returns=len(promises), timeout=_CHECK_SECONDS)[1]:
                            return list(self._ray.get(promises))
                except self._ray.exceptions.RayActorError as error:
                    _log.warning("A GPU's worker has died, and its batch is done again. %s", error)
                self._leave_gpus()
            raise RuntimeError(f"the GPUs' workers died {_TRIES} times in one batch.")

    def _started_on_gpus(self) -> list[Any]:
        """One whose GPU comes free later joins in then."""
        patience = 0 if self._on_gpus else _START_SECONDS
        if not self._on_gpus:
            workers = (self._gpu_worker.remote() for _ in range(self._available("GPU")))
            self._on_gpus = {own.call.remote(os.getpid): own for own in workers}
        started, _ = self._ray.wait([*self._on_gpus], num_returns=len(self._on_gpus), timeout=patience)
        if not started:
            self._leave_gpus()
            raise ClusterError(
                f"No GPU of the Ray cluster at {self._address!r} came free in {_START_SECONDS} seconds. Nothing is "
                'lost. Flush again when the jobs that hold them have ended, or use the device "cpu".'
            )
        return [self._on_gpus[each] for each in started]

    def _leave_gpus(self) -> None:
        while self._on_gpus:
            self._ray.kill(self._on_gpus.popitem()[1])

    def _has_lost(self, nodes: Nodes, resource: str) -> bool:
        """Ray tries a task again only when its connection breaks, which takes minutes if a node just falls silent."""
        self._connect()
        if all(node in self._nodes for node, resources in nodes.items() if resource in resources):
            return False
        if not self._available(resource):
            raise RuntimeError(f"its last node with a {resource} is gone.")
        return True

    def _available(self, resource: str) -> int:
        self._connect()
        return int(sum(resources.get(resource, 0) for resources in self._nodes.values()))

    def _connect(self) -> None:
        """Unless the program has done so itself. Nodes come and go, so it also asks for them again."""
        with self._lock, self._blamed():
            if not self._ray.is_initialized():
                own = {"include_dashboard": False} if self._address == "local" else {}
                self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **own)
                self._has_connected = True
            if time.monotonic() > self._checked_at + _CHECK_SECONDS:
                self._checked_at = time.monotonic()
                self._nodes = {node["NodeID"]: node["Resources"] for node in self._ray.nodes() if node["Alive"]}

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            cause = str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
            raise ClusterError(
                f"Ray at {self._address!r} failed: {cause} Nothing is lost. Check the address, and that every node "
                "has this version of memengine and the model; or flush without `ray`."
            ) from error


def _call(task: Callable[[], R]) -> R:
    return task()


class _GpuWorker:
    def call(self, task: Callable[[], R]) -> R:
        return task()


def _embed(model: str, load: Callable[[str], Embed], device: str, texts: Sequence[str]) -> Vectors:
    if model not in _loaded:
        _loaded.clear()
        _loaded[model] = load(device)
    return _loaded[model](texts)
