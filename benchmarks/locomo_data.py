"""LoCoMo's conversations and questions, with its authors' evidence labels."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import Stemmer

from benchmarks.common import Part, folded, load_json, part_of
from memengine import Memory
from memengine.text.stopwords import STOP_WORDS

_stemmer = Stemmer.Stemmer("english")


def stems(text: str) -> set[str]:
    return set(_stemmer.stemWords([word for word in re.findall(r"\w+", text.lower()) if word not in STOP_WORDS]))


@dataclass(frozen=True)
class Question:
    text: str
    category: int
    answer: set[str]
    """The answer's stems that are not in the question."""
    evidence: dict[str, str]
    """The text of each evidence turn, by its id."""

    def evidence_recall(self, text: str) -> float:
        text = folded(text)
        return sum(folded(turn) in text for turn in self.evidence.values()) / len(self.evidence)

    def answered_by(self, text: str) -> bool:
        return bool(self.answer) and len(self.answer & stems(text)) >= 0.8 * len(self.answer)

    @property
    def literal(self) -> bool:
        """Whether it counts for answer recall: its answer stands in its evidence."""
        return self.category in (1, 4) and self.answered_by(" ".join(self.evidence.values()))


@dataclass(frozen=True)
class Conversation:
    name: str
    sample: dict[str, Any]
    questions: list[Question]

    def renamed(self, question: str, other: "Conversation") -> str:
        """One of its questions, with the other conversation's speakers in place of its own."""
        swap = {
            self.sample["conversation"][key]: other.sample["conversation"][key] for key in ("speaker_a", "speaker_b")
        }
        return re.sub(rf"\b(?:{'|'.join(swap)})\b", lambda name: swap[name[0]], question)

    def remember(self, memory: Memory) -> Memory:
        """Its own namespace of `memory`, filled and flushed."""
        view = memory.scoped(self.name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "conversation.json")
            path.write_text(json.dumps({"sample_id": self.name, "conversation": self.sample["conversation"]}))
            if problems := view.ingest(path).problems:
                raise SystemExit(str(problems[0]))
        view.flush()
        return view


def load(path: Path, part: Part = "all") -> list[Conversation]:
    samples = part_of(load_json(path), part, training=3)
    return [Conversation(sample["sample_id"], sample, _questions(sample)) for sample in samples]


def _questions(sample: dict[str, Any]) -> list[Question]:
    sessions = (turns for turns in sample["conversation"].values() if isinstance(turns, list))
    texts = {turn["dia_id"]: turn["text"] for turns in sessions for turn in turns}
    questions = []
    for asked in sample["qa"]:
        evidence = {key: texts[key] for key in re.findall(r"D\d+:\d+", str(asked["evidence"])) if key in texts}
        if asked["category"] <= 4 and evidence:
            answer = stems(str(asked["answer"])) - stems(asked["question"])
            questions.append(Question(asked["question"], asked["category"], answer, evidence))
    return questions
