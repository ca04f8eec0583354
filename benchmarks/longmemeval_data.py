"""LongMemEval's questions, each with its own history, and its authors' labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.common import Part, load_json, part_of
from memengine import Memory


@dataclass(frozen=True)
class Question:
    """Sessions are named by their place, and turns lose `has_answer`: both would give the labels away."""

    sample: dict[str, Any]

    @property
    def text(self) -> str:
        return str(self.sample["question"])

    @property
    def now(self) -> str:
        return str(self.sample["question_date"])

    @property
    def answer_sessions(self) -> set[str]:
        names = enumerate(self.sample["haystack_session_ids"])
        return {str(place) for place, name in names if name in self.sample["answer_session_ids"]}

    @property
    def answer_turns(self) -> set[str]:
        sessions = enumerate(self.sample["haystack_sessions"])
        return {f"{place}:{n}" for place, turns in sessions for n, turn in enumerate(turns) if turn.get("has_answer")}

    def remember(self, memory: Memory) -> Memory:
        """Its own namespace of `memory`, filled."""
        view = memory.scoped(self.sample["question_id"])
        dated = zip(self.sample["haystack_dates"], self.sample["haystack_sessions"], strict=True)
        for place, (when, turns) in enumerate(dated):
            messages = (
                {"id": f"{place}:{n}", "role": turn["role"], "content": turn["content"], "timestamp": when}
                for n, turn in enumerate(turns)
            )
            view.add(messages, session=str(place))
        return view


def load(path: Path, part: Part = "all") -> list[Question]:
    """Without the `_abs` questions, which have no answer."""
    answerable = [Question(sample) for sample in load_json(path) if not sample["question_id"].endswith("_abs")]
    return part_of(answerable, part, training=40)
