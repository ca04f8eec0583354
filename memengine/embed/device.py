"""Choosing between the CPU and CUDA."""

from memengine.errors import EmbedderError


def resolve_device(device: str) -> str:
    """The torch device for a `device` setting."""
    if device == "cpu":
        return device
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
