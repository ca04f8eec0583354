"""LongMemEval: how often every answer session is among the first five sessions that a search returns."""

from collections import defaultdict

from rich.console import Console
from rich.progress import track

from benchmarks import longmemeval_data
from benchmarks.common import parser, percent, report, scratch_memory
from benchmarks.rankings import each_ranking


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--ablate", action="store_true", help="also leave out each ranking signal in turn")
    arguments = options.parse_args()
    found: dict[str, list[bool]] = defaultdict(list)
    with scratch_memory(arguments.store) as memory:
        for question in track(longmemeval_data.load(arguments.data, arguments.part), console=Console(stderr=True)):
            view = question.remember(memory)
            for ranking in each_ranking(ablate=arguments.ablate):
                sessions = dict.fromkeys(hit.session for hit in view.search(question.text, k=100, now=question.now))
                found[ranking].append(question.answer_sessions <= set(list(sessions)[:5]))
            found[f"memengine, {question.sample['question_type']}"].append(found["memengine"][-1])
    report(
        {"questions": len(found["memengine"]), "recall_all@5": {name: percent(each) for name, each in found.items()}}
    )


if __name__ == "__main__":
    main()
