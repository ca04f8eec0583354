"""What a tagger says of a sentence, and the examples that it learns from. examples/README.md defines each label."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Odds = NDArray[np.float32]
"""A row for each sentence, and a column for each of `LABELS`. Within a head, a row's probabilities add up to 1."""

HEADS = {
    "kind": """none profile fact event preference instruction constraint goal decision rejected open done error fix
        request question history overview""".split(),
    "about": "self other world".split(),
    "change": "plain change end add past maybe".split(),
    "role": "new also first".split(),  # "first" is any line that follows no other
    "attribute": """name age home job pay education language partner family pet belief contact vehicle commute device
        provider professional colleague code whereabouts medication condition allergy diet body exercise habit meeting
        appointment trip deadline hours chore budget cost spending count food drink music film book travel style hobby
        sport reply conduct database library hosting tool setting process feature document other""".split(),
}
LABELS = [(head, name) for head, names in HEADS.items() for name in names]
_INDEXES = {label: index for index, label in enumerate(LABELS)}
COLUMNS = {head: slice(_INDEXES[head, names[0]], _INDEXES[head, names[-1]] + 1) for head, names in HEADS.items()}


class Example(NamedTuple):
    group: int
    role: str
    labels: dict[str, list[str]]
    text: str


def chance(odds: Odds, head: str, *names: str) -> Odds:
    """The probability that a head's label is one of these, for one sentence or for each."""
    return np.asarray(odds.take(_columns(head, names), axis=-1).sum(axis=-1))


def likeliest(odds: Odds, head: str) -> str:
    return HEADS[head][int(odds[COLUMNS[head]].argmax())]


def softmax(logits: Odds) -> Odds:
    """Within each head."""
    starts, sizes = [columns.start for columns in COLUMNS.values()], list(map(len, HEADS.values()))
    raised = np.exp(logits - np.repeat(np.maximum.reduceat(logits, starts, axis=1), sizes, axis=1))
    return np.asarray(raised / np.repeat(np.add.reduceat(raised, starts, axis=1), sizes, axis=1), dtype=np.float32)


def examples() -> list[Example]:
    found: list[Example] = []
    for file in sorted(files("memengine.tagging").joinpath("examples").iterdir(), key=lambda file: file.name):
        for line in filter(None, file.read_text(encoding="utf-8").splitlines()) if file.name.endswith(".tsv") else ():
            role, kind, about, attribute, change, text = line.split("\t")
            labels = {"kind": [kind], "about": [about], "change": [change], "attribute": attribute.split(",")}
            labels["role"] = [role if role in HEADS["role"] else "first"]
            found.append(Example(len(found) if role in ("old", "-") else found[-1].group, role, labels, text))
    return found


def targets(labelled: Sequence[Example]) -> Odds:
    odds = np.zeros((len(labelled), len(LABELS)), dtype=np.float32)
    for row, example in enumerate(labelled):
        for head, names in example.labels.items():
            odds[row, indexes(head, names)] = 1 / len(names)
    return odds


@cache
def _columns(head: str, names: tuple[str, ...]) -> NDArray[np.intp]:
    return np.array(indexes(head, names), dtype=np.intp)


def indexes(head: str, names: Iterable[str]) -> list[int]:
    return [_INDEXES[head, name] for name in names]
