"""LoCoMo: evidence recall with its baselines, answer retention, the coverage check, and `not_found`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.common import parser, percent, report, scratch_memory
from benchmarks.rankings import each_ranking
from benchmarks.typed_chat import retyped
from memengine import Memory
from memengine.experiments import locomo
from memengine.experiments.locomo import Conversation

Filled = Sequence[tuple[Conversation, Memory]]


class Gated(NamedTuple):
    """One question, asked in every mode."""

    retained: bool
    score: float
    skipped: bool
    by_auto: bool
    by_summaries: bool
    by_archive: bool


def evidence_recall(filled: Filled, budget: int, *, baselines: bool, ablate: bool) -> dict[str, Any]:
    scores: dict[str, list[float]] = defaultdict(list)
    for conversation, memory in filled:
        for question in conversation.questions:
            for ranking in each_ranking(baselines=baselines, ablate=ablate):
                text = memory.recall(question.text, max_tokens=budget, mode="archive").text
                scores[ranking].append(question.evidence_recall(text))
            scores[f"memengine, {question.kind}"].append(scores["memengine"][-1])
    return {"questions": len(scores["memengine"])} | {name: percent(values) for name, values in scores.items()}


def gate(filled: Filled, budget: int) -> dict[str, Any]:
    asked = []
    for conversation, memory in filled:
        summaries = memory.summaries()
        for question in filter(lambda question: question.literal, conversation.questions):
            auto = memory.recall(question.text, max_tokens=budget)
            forced = [memory.recall(question.text, max_tokens=budget, mode=mode) for mode in ("summaries", "archive")]
            answered = [question.answered_by(result.text) for result in (auto, *forced)]
            asked.append(Gated(question.retained_by(summaries), auto.coverage.score, not auto.fallback, *answered))
    bins = [(low, [each for each in asked if low < each.score <= low + 0.2]) for low in (0, 0.2, 0.4, 0.6, 0.8)]
    return {
        "questions": len(asked),
        "answer retention": percent([each.retained for each in asked]),
        "skip rate": percent([each.skipped for each in asked]),
        "answer recall, auto": percent([each.by_auto for each in asked]),
        "answer recall, archive": percent([each.by_archive for each in asked]),
        "answer recall, summaries": percent([each.by_summaries for each in asked]),
        "falsely covered": percent([not each.by_auto for each in asked if each.skipped]),
        "reliability": {"vetoed": _reliability([each for each in asked if each.score == 0])}
        | {f"{low:.1f} to {low + 0.2:.1f}": _reliability(held) for low, held in bins if held},
        "by threshold": {str(at): _cut(asked, at) for at in (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)},
    }


def not_found(filled: Filled, everyone: Sequence[Conversation]) -> dict[str, Any]:
    """Each conversation is also asked every fourth question of each of the others."""
    fired: dict[str, list[bool]] = defaultdict(list)
    for conversation, memory in filled:
        foreign = [(other, q.text) for other in everyone if other != conversation for q in other.questions[::4]]
        kinds = {
            "answerable": [question.text for question in conversation.questions],
            "wrong conversation": [question for _, question in foreign],
            "names swapped in": [other.renamed(question, conversation) for other, question in foreign],
        }
        for kind, questions in kinds.items():
            fired[kind] += [memory.recall(question).status == "not_found" for question in questions]
    return {kind: {"percent": percent(values), "questions": len(values)} for kind, values in fired.items()}


def _reliability(held: list[Gated]) -> dict[str, Any]:
    scores, answered = [each.score for each in held], [each.by_summaries for each in held]
    return {"questions": len(held), "mean score": percent(scores), "summaries answer": percent(answered)}


def _cut(asked: list[Gated], threshold: float) -> dict[str, Any]:
    answered = [each.by_summaries if each.score >= threshold else each.by_archive for each in asked]
    return {"fallback rate": percent([each.score < threshold for each in asked]), "answer recall": percent(answered)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--max-tokens", type=int, default=1000)
    options.add_argument("--ablate", action="store_true", help="also leave out each ranking signal in turn")
    options.add_argument("--typed", action="store_true", help="evidence recall on the simulation of typed chat")
    options.add_argument("--reranker", help="evidence recall with this cross-encoder")
    options.add_argument("--evidence-only", action="store_true", help="leave out the coverage check and `not_found`")
    arguments = options.parse_args()
    conversations = locomo.load(arguments.data, arguments.part)
    with scratch_memory(arguments.store, reranker=arguments.reranker) as memory:
        filled = [
            (each, each.remember(memory))
            for each in (map(retyped, conversations) if arguments.typed else conversations)
        ]
        figures: dict[str, Any] = {"conversations": [each.name for each, _ in filled]}
        figures["evidence recall"] = evidence_recall(
            filled, arguments.max_tokens, baselines=not arguments.reranker, ablate=arguments.ablate
        )
        if not (arguments.evidence_only or arguments.typed or arguments.reranker):
            figures["gate"] = gate(filled, arguments.max_tokens)
            figures["not_found"] = not_found(filled, locomo.load(arguments.data))
    report(figures)


if __name__ == "__main__":
    main()
