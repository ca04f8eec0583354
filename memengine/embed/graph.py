"""A BERT encoder and its pooling, written out as an ONNX graph with int8 weights.

The graph takes a sequence of matrices, each of texts of one length, so nothing is padded. The range of every input is
fixed beforehand, so a text's vector does not depend on its batch.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from memengine.embed import Vectors

if TYPE_CHECKING:
    from torch.nn import LayerNorm, Linear, Module

ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
POOLINGS = ("mean", "cls")

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's fused operators
_LARGEST_WEIGHT = 63  # seven bits: without VNNI, x86 sums pairs of products in 16 bits, which eight would overflow
_SMOOTHING = 0.7  # how much of an input channel's range moves into its weights (Xiao et al. 2023, SmoothQuant)
_HEADROOM = 1.15  # for inputs beyond those of the samples

Ranges = Mapping["Module", tuple[Vectors, Vectors]]
"""For each linear layer, the least and the greatest value that each of its inputs took on some sample texts."""


def build(encoder: Any, pooling: str, ranges: Ranges) -> bytes:
    graph = _Graph(ranges)
    states = _embeddings(graph, encoder)
    for layer in encoder.encoder.layer:
        own = layer.attention.self
        parts = graph.add_many("Split", [graph.linear(states, own.query, own.key, own.value)], 3, axis=2)
        attended = graph.add("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=own.num_attention_heads)
        states = graph.norm(states, graph.linear(attended, layer.attention.output.dense), layer.attention.output)
        inner = graph.add("Gelu", graph.linear(states, layer.intermediate.dense), domain=_RUNTIME)
        states = graph.norm(states, graph.linear(inner, layer.output.dense), layer.output)
    if pooling == "mean":
        return graph.for_each_matrix(graph.add("ReduceMean", states, axes=[1], keepdims=0))
    return graph.for_each_matrix(graph.add("Gather", states, np.array(0), axis=1))


def _embeddings(graph: "_Graph", encoder: Any) -> str:
    tables = encoder.embeddings
    words = graph.add("Gather", _array(tables.word_embeddings.weight).astype(np.float16), "ids")
    first = 0 if encoder.config.model_type == "bert" else tables.padding_idx + 1
    places = _array(tables.position_embeddings.weight[first:] + tables.token_type_embeddings.weight[0])
    used = graph.add("Slice", places, np.array([0]), graph.add("Shape", "ids", start=1))
    return graph.norm(graph.add("Cast", words, to=TensorProto.FLOAT), used, tables)


class _Graph:
    """The operations on "ids", one matrix of token ids. A value is a name, or an array that is a constant."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_many(operator, inputs, 1, **attributes)[0]

    def add_many(self, operator: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[str]:
        names = [f"{operator}{len(self._nodes)}.{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(operator, [self._name(each) for each in inputs], names, **attributes))
        return names

    def linear(self, states: str, *layers: "Linear") -> str:
        """Layers that read the same input, as one product. A few outsized inputs would take all of int8's range."""
        weights = np.concatenate([_array(layer.weight) for layer in layers]).T
        lows, highs = self._ranges[layers[0]]
        peaks = np.maximum(highs, -lows)
        peaks = _positive(np.maximum(peaks, np.median(peaks)))
        moved = peaks**_SMOOTHING / _positive(np.abs(weights).max(axis=1)) ** (1 - _SMOOTHING)
        low, high = _HEADROOM * (lows / moved).min(initial=0), _HEADROOM * (highs / moved).max(initial=0)
        step = _positive(high - low) / np.float32(255)
        zero = np.asarray(np.round(-low / step), dtype=np.uint8)
        inputs = self.add("QuantizeLinear", self.add("Mul", states, 1 / moved), step, zero)
        weights = weights * moved[:, None]
        steps = _positive(np.abs(weights).max(axis=0)) / _LARGEST_WEIGHT
        rounded = np.round(weights / steps).astype(np.int8)
        bias = np.concatenate([_array(layer.bias) for layer in layers])
        return self.add("MatMulIntegerToFloat", inputs, rounded, step, steps, zero, "", bias, domain=_RUNTIME)

    def norm(self, first: str, second: str, owner: Any) -> str:
        """The sum of two values, through the `LayerNorm` of `owner`."""
        norm: LayerNorm = owner.LayerNorm
        total = self.add("Add", first, second)
        return self.add("LayerNormalization", total, _array(norm.weight), _array(norm.bias), epsilon=norm.eps)

    def for_each_matrix(self, vector: str) -> bytes:
        ids, pooled = (TensorProto.INT64, ["texts", "tokens"]), (TensorProto.FLOAT, ["texts", "width"])
        tensor, sequence = helper.make_tensor_value_info, helper.make_tensor_sequence_value_info
        body = helper.make_graph(self._nodes, "one", [tensor("ids", *ids)], [tensor(vector, *pooled)], self._constants)
        each = helper.make_node("SequenceMap", ["texts"], ["vectors"], body=body)
        whole = helper.make_graph([each], "texts", [sequence("texts", *ids)], [sequence("vectors", *pooled)])
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString())

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self._constants)}"))
        return self._constants[-1].name


def _array(tensor: Any) -> Vectors:
    return np.asarray(tensor.detach().float())


def _positive(sizes: Vectors) -> Vectors:
    return np.asarray(np.maximum(sizes, 1e-6), dtype=np.float32)
