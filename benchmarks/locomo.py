"""Evidence recall, answer retention and the cost of the coverage check, on LoCoMo."""

from collections import defaultdict

from benchmarks import locomo_data
from benchmarks.common import parser, percent, report, scratch_memory


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--max-tokens", type=int, default=1000)
    arguments = options.parse_args()
    scores: dict[str, list[float]] = defaultdict(list)
    with scratch_memory(arguments.store) as memory:
        for conversation in locomo_data.load(arguments.data):
            view = conversation.remember(memory)
            summaries = view.summaries()
            for question in conversation.questions:
                archive = view.recall(question.text, max_tokens=arguments.max_tokens, mode="archive")
                scores["evidence_recall"].append(question.evidence_recall(archive.text))
                scores[f"evidence_recall_category_{question.category}"].append(scores["evidence_recall"][-1])
                scores["wrongly_not_found"].append(archive.status == "not_found")
                if question.literal:
                    auto = view.recall(question.text, max_tokens=arguments.max_tokens)
                    covering = (each.text for each in summaries if question.evidence.keys() & each.message_ids)
                    scores["answer_retention"].append(question.answered_by(" ".join(covering)))
                    scores["answer_recall_archive"].append(question.answered_by(archive.text))
                    scores["answer_recall_auto"].append(question.answered_by(auto.text))
                    scores["skip_rate"].append(not auto.fallback)
    report({name: {"percent": percent(values), "questions": len(values)} for name, values in sorted(scores.items())})


if __name__ == "__main__":
    main()
