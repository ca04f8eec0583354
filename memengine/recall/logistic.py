"""The model behind the coverage check and `not_found`."""

from collections.abc import Mapping
from math import exp


def probability(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    odds = weights["bias"] + sum(features[name] * weight for name, weight in weights.items() if name != "bias")
    return 1 / (1 + exp(-odds))
