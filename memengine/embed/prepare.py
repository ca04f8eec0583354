"""Making a faster form of a model, and keeping it only if it gives the reference's vectors."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from memengine.embed import Embedder, Vectors
from memengine.embed.gpu import GpuEmbedder
from memengine.embed.onnx_embedder import FastEmbedder, FastReranker, Prepared
from memengine.embed.prompts import Prompts
from memengine.embed.sentence import SentenceEmbedder, SentenceReranker

CALIBRATION = [
    "ok",
    "No.",
    "Great, see you then!",
    "Why not?",
    "Sorry, my mistake.",
    "42",
    "Priya: Morning! Did the glaze samples come back from the kiln, or are we still waiting on Tomas?",
    "We decided to keep Postgres 16 and drop the Redis cache, because invalidation kept breaking on deploys.",
    "Traceback (most recent call last):\n  File \"app/jobs.py\", line 88, in run\nKeyError: 'tenant_id'",
    '{"order": "A-20931", "items": [{"sku": "LMP-4", "qty": 2}], "total": 118.5, "paid": true}',
    "lol yeah i cant make it tmrw, my sister's flight lands at 7 and someone has to pick her up",
    "What did the landlord say about the boiler last winter?",
    "Simmer the lentils for twenty minutes, then stir in the spinach. Season with lemon, not salt: the stock has "
    "enough. It keeps for three days in the fridge, and is better on the second, when the cumin has come through.",
    "Die Besprechung wurde auf Donnerstag verschoben. La réunion est reportée. 会议改到星期四下午。",
    "## Next steps\n1. Renew the certificate before 2031-05-04\n2. Run `make release`\n3. Email support@example.org",
]

CHECK = [
    "Thanks, that worked.",
    "Where did we park the car?",
    "Noor: I signed up for a beginners' sailing course in June, although I have never liked deep water.",
    "The invoice for £4,250 was sent twice, so accounts will refund one payment by the end of the month.",
    "def total(rows):\n    return sum(row.amount for row in rows if not row.void)",
    "npm ERR! code ERESOLVE unable to resolve dependency tree, found react@19.0.0",
    "My daughter is allergic to cashews, so please leave them out of every recipe that you suggest.",
    "Glaciers move because ice deforms under its own weight. Where meltwater reaches the bed, they also slide, "
    "sometimes by several metres in a day, and the rock that they drag along carves the valley into a trough.",
    "¿A qué hora sale el último tren a Valencia?",
    "ticket 5512 reopened: customer still sees the old address on the label",
    "Actually, make it half past ten.",
    "I can move your reservation to the 14th. The fare difference is $62. Shall I go ahead?",
]

_QUESTIONS = ["What must stay out of the recipes?", "How much was the invoice?", "Who moved the meeting?"]

_MAX_SCORE_ERROR = 0.08  # of the scores' spread
MIN_MEAN_COSINE, MIN_COSINE = 0.99, 0.98
_SAME = 0.9999
_MAX_SLOWER = 1.5  # starting without torch is worth a little
_log = logging.getLogger(__name__)


class UnsuitableError(Exception):
    """The fast path does not suit this model or this processor."""


def cosines(first: Vectors, second: Vectors) -> Vectors:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.asarray(np.nan_to_num((first * second).sum(axis=1) / lengths))


def prepare_int8(reference: SentenceEmbedder) -> Prepared:
    from memengine.embed import onnx_graph

    model: Any = reference.model
    if [type(part).__name__ for part in model if type(part).__name__ != "Normalize"] != ["Transformer", "Pooling"]:
        raise UnsuitableError("it is not a transformer followed by pooling")
    encoder, settings = model[0].auto_model, model[1].get_config_dict()
    pooling = settings.get("pooling_mode") or model[1].get_pooling_mode_str()
    if encoder.config.model_type not in onnx_graph.ARCHITECTURES or pooling not in onnx_graph.POOLINGS:
        raise UnsuitableError(f"it is {encoder.config.model_type} with {pooling} pooling")
    if not hasattr(model.tokenizer, "backend_tokenizer"):
        raise UnsuitableError("its tokenizer is written in Python")
    prepared = Prepared(
        onnx_graph.build(encoder, pooling, _ranges(encoder, lambda text: reference.embed([text], query=False))),
        model.tokenizer.backend_tokenizer.to_str(),
        reference.prompts,
        reference.room,
        model.max_seq_length,
    )
    (expected, slow), (found, fast) = _timed(reference), _timed(FastEmbedder(prepared))
    if not _agree(expected, found):
        raise UnsuitableError("its vectors are not close enough in int8")
    if fast > _MAX_SLOWER * slow:
        raise UnsuitableError("this processor runs it faster in torch")
    return prepared


def prepare_int8_reranker(reference: SentenceReranker) -> Prepared:
    from memengine.embed import onnx_graph

    model: Any = reference.model.model
    tokenizer: Any = reference.model.tokenizer
    if model.config.model_type not in onnx_graph.ARCHITECTURES or not hasattr(tokenizer, "backend_tokenizer"):
        raise UnsuitableError(f"it is {model.config.model_type}, or its tokenizer is written in Python")

    def run(text: str) -> None:  # with a question that it answers, and with one that it does not
        for question in (" ".join(text.split()[:8]), _QUESTIONS[-1]):
            reference.log_odds(question, [text])

    graph = onnx_graph.build_classifier(model, _ranges(model.base_model, run))
    longest = min(tokenizer.model_max_length, model.config.max_position_embeddings - 2)
    prepared = Prepared(graph, tokenizer.backend_tokenizer.to_str(), Prompts("", ""), longest, longest)
    expected, found = (
        np.concatenate([each.log_odds(question, CHECK) for question in _QUESTIONS])
        for each in (reference, FastReranker(prepared))
    )
    if not np.abs(expected - found).mean() <= _MAX_SCORE_ERROR * expected.std():
        raise UnsuitableError("its scores are not close enough in int8")
    return prepared


def for_a_gpu(reference: SentenceEmbedder) -> SentenceEmbedder:
    """The model as a `GpuEmbedder`, unless that changes its vectors."""
    cause = "it does more than tokenise"
    if GpuEmbedder.suits(reference.model):
        fed = GpuEmbedder(reference.model)
        pairs = ((reference.embed(CHECK, query=each), fed.embed(CHECK, query=each)) for each in (True, False))
        try:
            if all(one.shape == other.shape and cosines(one, other).min() > _SAME for one, other in pairs):
                return fed
        except (KeyError, TypeError, ValueError) as error:  # it needs further inputs
            cause = repr(error)
    _log.info("The model is run by sentence-transformers' `encode`: %s.", cause)
    return reference


def halve(embedder: SentenceEmbedder) -> None:
    """Put a model on a GPU into half precision, unless that changes its vectors."""
    expected = embedder.embed(CHECK, query=False)
    before = [tensor.detach().cpu().clone() for tensor in _tensors(embedder.model)]
    embedder.model.half()
    if not _agree(expected, embedder.embed(CHECK, query=False)):
        _log.info("The model stays in its own precision: its vectors are not close enough in float16.")
        for tensor, whole in zip(_tensors(embedder.model), before, strict=True):
            tensor.data = whole.to(tensor.device)


def _tensors(model: Any) -> list[Any]:
    """Its `state_dict` would lack some buffers, such as the frequencies of rotary embeddings."""
    buffers = (buffer for _, buffer in model.named_buffers(remove_duplicate=False))
    return [*model.parameters(), *buffers]


def _agree(expected: Vectors, found: Vectors) -> bool:
    """Some models put all texts close together, so the error must also be small beside the gaps between them."""
    if expected.shape != found.shape:
        return False
    same, others = cosines(expected, found), cosines(expected, np.roll(expected, 1, axis=0))
    close = same.mean() >= MIN_MEAN_COSINE and same.min() >= MIN_COSINE
    return bool(close and 1 - same.mean() <= 0.02 * (1 - others.mean()))


def _ranges(encoder: Any, run: Callable[[str], object]) -> dict[Any, tuple[Vectors, Vectors]]:
    import torch

    ranges: dict[Any, tuple[Vectors, Vectors]] = {}

    def note(layer: Any, inputs: Any) -> None:
        seen = np.vstack([np.asarray(inputs[0].flatten(end_dim=-2).float()), *ranges.get(layer, ())])
        ranges[layer] = seen.min(axis=0), seen.max(axis=0)

    hooks = [each.register_forward_pre_hook(note) for each in encoder.modules() if isinstance(each, torch.nn.Linear)]
    try:
        for text in CALIBRATION:  # one by one, so that no padding is measured
            run(text)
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
