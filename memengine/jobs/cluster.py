"""Workers on a Ray cluster. The store stays with the process that opened it."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import cycle
from math import ceil
from typing import Any, TypeVar

import numpy as np

from memengine.embed import Vectors
from memengine.errors import ClusterError, from_extra

R = TypeVar("R")
Embed = Callable[[Sequence[str]], Vectors]

_PIECES_A_WORKER = 4  # so that none is left alone with the last of the work
_MIN_PIECE = 64  # texts
_TRIES = 4  # for a batch whose GPU workers die. Ray itself tries a core's task as often.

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
        self._on_gpus: list[Any] = []
        self._resources: dict[str, float] | None = None
        self._lock = threading.Lock()
        self._has_connected = False

    @property
    def count(self) -> int:
        return max(1, self._available("CPU"))

    def start(self, task: Callable[[], R]) -> Callable[[], R]:
        self._connect()
        with self._blamed():
            promise = self._call.remote(task)

        def result() -> R:
            with self._blamed():
                found: R = self._ray.get(promise)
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
        self._on_gpus = []
        if self._has_connected:
            self._ray.shutdown()

    def _run_on_gpus(self, tasks: Sequence[Callable[[], R]], tries: int = _TRIES) -> list[R]:
        actor, gpus = self._ray.remote(num_cpus=0, num_gpus=1)(_GpuWorker), self._available("GPU")
        with self._blamed():
            if not gpus:
                raise RuntimeError("its last GPU is gone.")
            try:
                self._on_gpus = self._on_gpus or [actor.remote() for _ in range(gpus)]
                return list(self._ray.get([own.call.remote(task) for own, task in zip(cycle(self._on_gpus), tasks)]))
            except self._ray.exceptions.RayActorError:
                self._on_gpus, self._resources = [], None
                if tries == 1:
                    raise
        return self._run_on_gpus(tasks, tries - 1)

    def _available(self, resource: str) -> int:
        return int(self._connect().get(resource, 0))

    def _connect(self) -> dict[str, float]:
        """Unless the program has done so itself. Returns the cluster's resources."""
        with self._lock, self._blamed():
            if not self._ray.is_initialized():
                own = {"include_dashboard": False} if self._address == "local" else {}
                self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False, **own)
                self._has_connected = True
            self._resources = self._resources or dict(self._ray.cluster_resources())
            return self._resources

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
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
