"""A question's way through the tiers: summaries, the coverage check, and the archive for what fails it."""

from collections.abc import Sequence
from itertools import zip_longest

from memengine.index.table import Rows
from memengine.model import rendering
from memengine.model.results import Coverage, Mode, Recall, Status
from memengine.recall import coverage, presence
from memengine.recall.bearing import bearing_on
from memengine.recall.check import FittedCheck
from memengine.recall.coverage import Verdict, listed
from memengine.recall.explain import explained
from memengine.recall.fetch import RecallRequest
from memengine.recall.packing import Candidate, pack, render, text_order
from memengine.text.tokens import TokenCounter

_MIN_PART_TOKENS = 48  # tokens; with less, it is better to show some parts whole than all of them cut


def recall(
    request: RecallRequest, budget: int, mode: Mode, threshold: float, *, explain: bool = False, unasked: bool = False
) -> Recall:
    count = request.settings.token_counter
    asked = [request.excluding_itself()] if unasked else request.excluding_itself().parts()
    share = _share_of(budget, len(asked), count)
    checked = [_from_summaries(part, share, mode, threshold) for part in asked]
    found, verdicts = [shown for _, shown in checked], [own.coverage for own, _ in checked]
    scores = [verdict.score for verdict in verdicts]
    items = _merged(found, budget, count)
    if len(asked) > 1:
        verdicts = [_if_shown(verdict, own, items) for verdict, own in zip(verdicts, found, strict=True)]
    verdict = _combined(asked, verdicts).model_copy(update={"scores": scores})

    def result(status: Status, chosen: list[Candidate], outcome: str) -> Recall:
        if unasked and not (chosen := bearing_on(request.question, chosen, asked[0].matches)):
            outcome += " No hit is close enough to be shown unasked."
        is_a_story = request.question.answer_type == "overview"
        text = render(chosen, as_a_story=is_a_story)
        return Recall(
            text=text,
            status=status,
            fallback=status in ("recalled", "not_found"),
            reason=f"{verdict.reason} {outcome}",
            coverage=verdict,
            hits=[candidate.hit for candidate in chosen],
            order=text_order(chosen, as_a_story=is_a_story),
            tokens=count(text) if text else 0,
            explanation=explained(asked, [own for own, _ in checked], chosen, status, share, mode) if explain else None,
        )

    if verdict.passed and mode != "archive":
        return result("covered", items, "The archive was not searched.")
    if mode == "summaries":
        return result("uncovered", items, 'The mode "summaries" never searches the archive.')
    absent = []
    for index, (part, own) in enumerate(zip(asked, verdicts, strict=True)):
        if mode == "archive" or not own.passed:
            found[index], is_present = _from_archive(part, share, mode, own.passed, checked[index][0].rivals)
            absent += [] if is_present else [_name(part)]
    searched = 'The mode "archive" always searches the archive' if verdict.passed else "So the archive was searched"
    chosen = _merged(found, budget, count)
    if request.is_of_an_empty_namespace:
        return result("not_found", chosen, f"{searched}, but this namespace holds no messages.")
    if len(absent) == len(asked):
        return result("not_found", chosen, f"{searched}, and it holds nothing on this either.")
    searched += f", and it holds nothing on {listed(absent)}" if absent else ""
    return result("recalled", chosen, searched + ("." if chosen else f", but no hit fits in {budget} tokens."))


def _from_summaries(part: RecallRequest, budget: int, mode: Mode, threshold: float) -> tuple[Verdict, list[Candidate]]:
    """The verdict is on the few items of a covered answer, in any mode."""
    evidence, check = part.evidence(budget), part.settings.coverage_check or FittedCheck()
    verdict, shown = coverage.judge(evidence, part.likely_terms, part.opinion, check, threshold), evidence.shown
    if verdict.coverage.passed or verdict.coverage.score:
        shown, is_whole, _ = part.up_to_date("summaries", shown, budget)
        is_whole &= not any(each.hit.file and each.hit.outdated for each in shown)  # its summary may lack the new text
        if verdict.coverage.score and not is_whole:
            verdict = verdict._replace(coverage=coverage.lacking_a_fact(part.question))
    if mode == "summaries":
        shown = part.up_to_date("summaries", part.best("summaries", budget, fill=True), budget).hits
    return verdict, shown


def _from_archive(
    part: RecallRequest, budget: int, mode: Mode, is_covered: bool, rivals: Rows
) -> tuple[list[Candidate], bool]:
    """Its hits, and whether the archive holds anything on it."""
    archive, timed = part.matches("archive"), bool(part.filters.since or part.filters.until)
    tasks = part.open_work(archive) if part.question.answer_type == "open work" else []
    is_present = is_covered or bool(tasks) or presence.is_present(part.question, archive, timed=timed)
    is_present = is_present or part.up_to_date("archive", [], budget).bears
    if not is_present and mode != "archive":
        return [], False
    best = part.best("archive", budget, tasks, rivals, fill=mode == "archive")
    return part.up_to_date("archive", best, budget).hits, is_present


def _share_of(budget: int, parts: int, count: TokenCounter) -> int:
    """The budget of each part of a question."""
    frame = count(rendering.wrap([]))
    return min(budget, frame + max(_MIN_PART_TOKENS, (budget - frame) // parts))


def _merged(found: Sequence[list[Candidate]], budget: int, count: TokenCounter) -> list[Candidate]:
    """Every part's best hit, then every part's second best, while the budget lasts."""
    if len(found) == 1:
        return found[0]
    by_turns = (candidate for rank in zip_longest(*found) for candidate in rank if candidate)
    return pack({_identity(each): each for each in by_turns}.values(), [], budget, count)


def _identity(candidate: Candidate) -> tuple[int, str]:
    return candidate.message, candidate.hit.text


def _if_shown(verdict: Coverage, own: list[Candidate], shown: list[Candidate]) -> Coverage:
    """A part is not covered by an item that the other parts left no room for."""
    if verdict.passed and not any(_identity(own[0]) == _identity(each) or own[0].repeats(each) for each in shown):
        return verdict.model_copy(update={"passed": False, "score": 0})
    return verdict


def _combined(asked: Sequence[RecallRequest], verdicts: Sequence[Coverage]) -> Coverage:
    if len(asked) == 1:
        return verdicts[0]
    missing = [_name(part) for part, verdict in zip(asked, verdicts, strict=True) if not verdict.passed]
    reason = f"The summaries cover {len(asked) - len(missing)} of the question's {len(asked)} parts"
    reason += f", but not {listed(missing)}." if missing else "."
    return Coverage(passed=not missing, score=min(each.score for each in verdicts), missing=missing, reason=reason)


def _name(part: RecallRequest) -> str:
    return part.question.subject.text if part.question.subject else part.question.text
