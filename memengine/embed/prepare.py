"""Making a faster form of a model, and keeping it only if it gives the reference's vectors."""

import logging
import time
from typing import Any

import numpy as np

from memengine.embed import Embedder, Vectors
from memengine.embed.fast import FastEmbedder, Prepared
from memengine.embed.samples import CALIBRATION, CHECK
from memengine.embed.sentence import SentenceEmbedder

LEAST_MEAN_COSINE, LEAST_COSINE = 0.99, 0.98
_MOST_SLOWER = 1.5  # starting without torch is worth a little
_log = logging.getLogger(__name__)


class UnsuitableError(Exception):
    """The fast path does not suit this model or this processor."""


def cosines(first: Vectors, second: Vectors) -> Vectors:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.asarray(np.nan_to_num((first * second).sum(axis=1) / lengths))


def prepare_int8(reference: SentenceEmbedder) -> Prepared:
    from memengine.embed import graph

    model: Any = reference.model
    if [type(part).__name__ for part in model if type(part).__name__ != "Normalize"] != ["Transformer", "Pooling"]:
        raise UnsuitableError("it is not a transformer followed by pooling")
    encoder, settings = model[0].auto_model, model[1].get_config_dict()
    pooling = settings.get("pooling_mode") or model[1].get_pooling_mode_str()
    if encoder.config.model_type not in graph.ARCHITECTURES or pooling not in graph.POOLINGS:
        raise UnsuitableError(f"it is {encoder.config.model_type} with {pooling} pooling")
    if not hasattr(model.tokenizer, "backend_tokenizer"):
        raise UnsuitableError("its tokenizer is written in Python")
    prepared = Prepared(
        graph.build(encoder, pooling, _ranges(reference, encoder)),
        model.tokenizer.backend_tokenizer.to_str(),
        reference.prompts,
        reference.room,
        model.max_seq_length,
    )
    (expected, slow), (found, fast) = _timed(reference), _timed(FastEmbedder(prepared))
    if not _agree(expected, found):
        raise UnsuitableError("its vectors are not close enough in int8")
    if fast > _MOST_SLOWER * slow:
        raise UnsuitableError("this processor runs it faster in torch")
    return prepared


def halve(embedder: SentenceEmbedder) -> None:
    """Put a model on a card into half precision, unless that changes its vectors."""
    expected = embedder.embed(CHECK, query=False)
    weights = {name: tensor.cpu().clone() for name, tensor in embedder.model.state_dict().items()}
    precision = next(embedder.model.parameters()).dtype
    embedder.model.half()
    if not _agree(expected, embedder.embed(CHECK, query=False)):
        _log.info("The model stays in its own precision: its vectors are not close enough in float16.")
        embedder.model.to(precision).load_state_dict(weights)


def _agree(expected: Vectors, found: Vectors) -> bool:
    """Some models put all texts close together, so the error must also be small beside the gaps between them."""
    if expected.shape != found.shape:
        return False
    same, others = cosines(expected, found), cosines(expected, np.roll(expected, 1, axis=0))
    close = same.mean() >= LEAST_MEAN_COSINE and same.min() >= LEAST_COSINE
    return bool(close and 1 - same.mean() <= 0.02 * (1 - others.mean()))


def _ranges(reference: SentenceEmbedder, encoder: Any) -> dict[Any, tuple[Vectors, Vectors]]:
    import torch

    ranges: dict[Any, tuple[Vectors, Vectors]] = {}

    def note(layer: Any, inputs: Any) -> None:
        seen = np.vstack([np.asarray(inputs[0].flatten(end_dim=-2).float()), *ranges.get(layer, ())])
        ranges[layer] = seen.min(axis=0), seen.max(axis=0)

    hooks = [each.register_forward_pre_hook(note) for each in encoder.modules() if isinstance(each, torch.nn.Linear)]
    try:
        for text in CALIBRATION:  # one by one, so that no padding is measured
            reference.embed([text], query=False)
    finally:
        for hook in hooks:
            hook.remove()
    return ranges


def _timed(embedder: Embedder) -> tuple[Vectors, float]:
    """Processor time, the best of three, so that a busy machine does not decide the matter."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        vectors = embedder.embed(CHECK, query=False)
        seconds.append(time.process_time() - start)
    return vectors, min(seconds)
