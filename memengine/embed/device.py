"""Choosing between the CPU and CUDA."""

import ctypes
import os
import sys
from functools import cache

from memengine.errors import EmbedderError


def resolve_device(device: str) -> str:
    """The torch device for a `device` setting."""
    if device == "cpu" or (device == "auto" and "torch" not in sys.modules and not _has_driver()):
        return "cpu"
    import torch

    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda" if cards else "cpu"
    if int(device.partition(":")[2] or 0) >= cards:
        cause = f"torch sees {cards} CUDA devices" if torch.version.cuda else "this torch is built without CUDA"
        raise EmbedderError(
            f'The device {device!r} was asked for, but {cause}. Use the device "auto" or "cpu", '
            "or check the driver and install a CUDA build of torch."
        )
    return device


def cores() -> int:
    """How many this process may keep busy. Ray and cluster schedulers say so in `OMP_NUM_THREADS`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(wanted) or allowed, allowed) if wanted.isdecimal() else allowed


@cache
def _has_driver() -> bool:
    """Without a card's driver, there is no need to spend seconds on importing torch to ask."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # noqa: PTH110 - AMD's cards, which torch also calls "cuda"
    return True
