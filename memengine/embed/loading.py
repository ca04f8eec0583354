"""Loading an embedder or a reranker by name, without touching the network when it is cached."""

import logging
import os
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeVar

from memengine.embed import DEFAULT_RERANKER, Embedder, Reranker
from memengine.embed.device import load_on
from memengine.embed.prepare import for_a_gpu, halve
from memengine.embed.sentence import SentenceEmbedder, SentenceReranker
from memengine.errors import EmbedderError

T = TypeVar("T")

Precision = Literal["auto", "full"]

_log = logging.getLogger(__name__)

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # else the hub's client calls home even for a cached model


def load_model(kind: Callable[..., T], name: str, device: str, *, setting: str) -> T:
    """From a folder, the local cache or a download, onto a torch device. `setting` is where the user named it."""
    import torch
    from transformers.utils import logging as reporting

    bars = reporting.is_progress_bar_enabled()
    try:
        try:
            reporting.disable_progress_bar()  # type: ignore[no-untyped-call]
            return kind(name, device=device, local_files_only=True)
        except (OSError, ValueError, TypeError):  # not in the cache, or only in part
            return kind(name, device=device)
    except torch.OutOfMemoryError:
        raise  # the device's fault, not the model's
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise EmbedderError(
            f"Cannot load the model {name!r}: {cause} Check the name, connect once so that it can be "
            f"downloaded, or set `{setting}` to a folder that holds the model."
        ) from error
    finally:
        if bars:
            reporting.enable_progress_bar()  # type: ignore[no-untyped-call]


def load_embedder(name: str, device: str = "auto", precision: Precision = "auto") -> Embedder:
    # Stores that are open together share a published model. A folder's may change, so it is read each time.
    load = _load if Path(name).is_dir() else _load_once
    return load_on(device, lambda resolved: load(name, resolved, precision))


def _load(name: str, device: str, precision: Precision) -> Embedder:
    if _takes_int8(device, precision):
        from memengine.embed.cache import fastest_embedder

        return fastest_embedder(name, partial(_in_torch, name, device))
    embedder = _in_torch(name, device)
    if precision == "auto" and embedder.on_gpu:
        halve(embedder := for_a_gpu(embedder))
    return embedder


_load_once = lru_cache(maxsize=2)(_load)


def _in_torch(name: str, device: str) -> SentenceEmbedder:
    from sentence_transformers import SentenceTransformer

    return SentenceEmbedder(load_model(SentenceTransformer, name, device, setting="embedder"))


def load_reranker(name: str, device: str = "auto", precision: Precision = "auto") -> Reranker:
    return load_on(device, lambda resolved: _load_reranker(name, resolved, precision))


@cache
def default_reranker(device: str, precision: Precision) -> Reranker | None:
    """Nobody asked for it, so a store that works offline goes on without it."""
    try:
        return load_reranker(DEFAULT_RERANKER, device, precision)
    except EmbedderError as error:
        _log.warning('Ranking without a cross-encoder. %s To do without it, set `reranker` to "none".', error)
        return None


@lru_cache(maxsize=1)
def _load_reranker(name: str, device: str, precision: Precision) -> Reranker:
    def in_torch() -> SentenceReranker:
        from sentence_transformers import CrossEncoder

        model = load_model(CrossEncoder, name, device, setting="reranker")
        if all(each.endswith(("Model", "MaskedLM")) for each in model.config.architectures or ["unknown"]):
            raise EmbedderError(f"{name!r} is no cross-encoder. Set `reranker` to one, such as {DEFAULT_RERANKER!r}.")
        return SentenceReranker(model)

    if _takes_int8(device, precision):
        from memengine.embed.cache import fastest_reranker

        return fastest_reranker(name, in_torch)
    return in_torch()


def _takes_int8(device: str, precision: Precision) -> bool:
    return precision == "auto" and device == "cpu" and all(map(find_spec, ("onnx", "onnxruntime", "platformdirs")))
