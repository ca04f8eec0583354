"""Choosing between the CPU, CUDA and Apple's MPS, which is used only on request."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from memengine.errors import EmbedderError

T = TypeVar("T")

_log = logging.getLogger(__name__)


def resolve_device(device: str) -> str:
    """The torch device for a `device` setting. A GPU has to pass a small computation."""
    if device == "cpu" or (device == "auto" and "torch" not in sys.modules and not _has_driver()):
        return "cpu"
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto" and not gpus:
        return "cpu"
    if device == "mps":
        if not torch.backends.mps.is_available():
            raise EmbedderError(
                'The device "mps" was asked for, but torch finds no Apple GPU. Use the device "auto" or "cpu".'
            )
    elif int(device.partition(":")[2] or 0) >= gpus:
        cause = f"torch sees {gpus} CUDA devices" if torch.version.cuda else "this torch is built without CUDA"
        raise EmbedderError(
            f'The device {device!r} was asked for, but {cause}. Use the device "auto" or "cpu", '
            "or check the driver and install a CUDA build of torch."
        )
    gpu = "cuda" if device == "auto" else device
    try:
        # torch also counts a GPU that is busy, or too old or too new for its kernels, and one inherited through a fork.
        ones = torch.ones(2, 2, device=gpu)
        (ones @ ones).sum().item()
    except Exception as error:  # noqa: BLE001 - torch reports these with errors of several unrelated types
        return _cpu_instead(device, error)
    return gpu


def load_on(device: str, load: Callable[[str], T]) -> T:
    """Call `load` with the torch device for a `device` setting, and for "auto" again if the GPU has no room."""
    if (resolved := resolve_device(device)) == "cpu":
        return load("cpu")
    import torch

    try:
        return load(resolved)
    except torch.OutOfMemoryError as error:
        resolved = _cpu_instead(device, error)
    return load(resolved)


def _cpu_instead(device: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    if device != "auto":
        raise EmbedderError(
            f'The device {device!r} was asked for, but torch cannot use it: {cause}. Use the device "auto" or "cpu", '
            "or check that the GPU has free memory and that this build of torch supports it."
        ) from error
    _log.warning('Using the CPU: torch sees a GPU, but cannot use it (%s). Set device="cpu" to skip the GPU.', cause)
    return "cpu"


def cores() -> int:
    """How many this process may keep busy. Ray and cluster schedulers say so in `OMP_NUM_THREADS`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(wanted) or allowed, allowed) if wanted.isdecimal() else allowed


@cache
def _has_driver() -> bool:
    """Without a GPU's driver, there is no need to spend seconds on importing torch to ask."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # noqa: PTH110 - AMD's GPUs, which torch also calls "cuda"
    return True
