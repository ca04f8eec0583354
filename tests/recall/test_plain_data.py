"""Ranking, the check and packing, on tables made by hand: no store and no model."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pytest

from memengine import Hit
from memengine.index.matches import Matches, Posting, UncoveredTerms
from memengine.index.sparse import Sparse
from memengine.index.table import EntryTable
from memengine.recall import coverage
from memengine.recall.check import FittedCheck
from memengine.recall.evidence import Evidence
from memengine.recall.packing import Candidate, pack, render
from memengine.recall.ranking import rank
from memengine.store import LISTED
from memengine.tagging.question import read_question
from memengine.tagging.traits import traits
from memengine.text.terms import terms

NOW = datetime(2026, 3, 31, tzinfo=UTC)


class Said(NamedTuple):
    text: str
    speaker: str = "Ana"
    day: int = 1
    session: int | None = None
    """With none, it is alone in its session."""
    closeness: float = np.nan

    @property
    def time(self):
        return NOW.replace(day=self.day)


def table(said):
    rows = [
        {
            "key": key,
            "session": each.session or key,
            "message": key,
            "time": each.time.timestamp(),
            "speaker": each.speaker,
            "length": len(terms(each.text)),
            "traits": traits(each.text, "user"),
        }
        for key, each in enumerate(said, 1)
    ]
    listing = [tuple(row.get(name, np.nan) for name in LISTED) for row in rows]
    return EntryTable.empty().extended(np.array(listing, list(LISTED.items())))


def postings(question, table, texts):
    def rows(term):
        return [row for row, text in enumerate(texts) for each in terms(text) if each == term]

    return {term: Posting.of(table, np.array(rows(term), dtype=np.int64)) for term in question.lookups}


def matches(question, said):
    closeness = np.array([each.closeness for each in said])
    own, near = table(said), np.flatnonzero(np.isfinite(closeness))
    return Matches(own, postings(question, own, [each.text for each in said]), Sparse(near, closeness[near], np.nan))


def candidates(said):
    return [
        Candidate(
            Hit(
                text=each.text,
                speaker=each.speaker,
                role="user",
                session=str(each.session or row),
                message_ids=[str(row)],
                tier="archive",
                score=0,
                timestamp=each.time,
            ),
            row,
            row + 1,
        )
        for row, each in enumerate(said)
    ]


RANKINGS = {
    "more of the question": ("blue kettle", [Said("a blue door"), Said("a blue kettle"), Said("a ladder")], [1, 0]),
    "meaning alone": ("pet", [Said("a tabby", closeness=0.6), Said("a tax form", closeness=0.1)], [0]),
    "an identifier first": ("kettle order QX-7731", [Said("kettle order placed"), Said("QX-7731 shipped")], [1, 0]),
    "the named speaker": ("What does Bo play?", [Said("I play drums", "Bo"), Said("I play violin")], [0, 1]),
    "the newer value": ("rent", [Said("rent is 900", day=9), Said("rent is 800", day=2)], [0, 1]),
    "the named day": ("lunch on 2 March 2026", [Said("soup for lunch", day=2), Said("pie for lunch", day=20)], [0, 1]),
    "a reply": ("paint", [Said("Which paint?", session=1), Said("Dimity", "Bo", session=1), Said("Sage")], [0, 1]),
    "nothing": ("harpsichord", [Said("a blue door")], []),
}


@pytest.mark.parametrize(("asked", "said", "expected"), RANKINGS.values(), ids=RANKINGS)
def test_ranking(asked, said, expected):
    question = read_question(asked, NOW)
    assert rank(question, matches(question, said), 10)[0].tolist() == expected


KEY = "The key of the billing service is KX-4471."
CHECKS = {
    "all is shown": ("What is the key of the billing service?", [], [], None),
    "exact wording": ("Quote what I said of the billing key", [], [], "exact wording"),
    "another identifier": ("What is the key of SRV-9?", [], [], 'lack "SRV-9"'),
    "a newer message waits": ("What is the billing key?", [], ["The billing key is KX-9."], "not summarised yet"),
    "a newer one was dropped": ("What is the billing key?", ["The billing key is KX-9."], [], "newer message"),
    "another subject was dropped": ("What is the billing key?", ["Lunch was soup."], [], None),
}


@pytest.mark.parametrize(("asked", "dropped", "pending", "objection"), CHECKS.values(), ids=CHECKS)
def test_the_check(asked, dropped, pending, objection):
    question, texts = read_question(asked, NOW), [KEY, *dropped, *pending]
    items, said = [Said(KEY, closeness=0.8)], [Said(text, day=day) for day, text in enumerate(texts, 1)]
    uncovered = UncoveredTerms(
        own := table(said),
        postings(question, own, texts),
        postings(question, own, ["", *dropped]),
        np.array([text in pending for text in texts]),
        Sparse.of(),
    )
    summaries = matches(question, items)
    evidence = Evidence(question, summaries, candidates(items), uncovered)
    said_terms = {key: terms(text) for key, text in enumerate(texts, 1)}
    verdict = coverage.judge(evidence, lambda _: said_terms, lambda _: None, FittedCheck(), 0.8).coverage
    assert verdict.passed is (objection is None)
    assert (objection or "cover the question") in verdict.reason


RUN = "The oak door in the hall sticks"
PACKINGS = {
    "all fits": ([Said("one"), Said("two")], 100, [0, 1]),
    "the best first": ([Said("red " * 8), Said("green " * 8)], 18, [0]),
    "a long one gives way to a short one": ([Said("one"), Said("long " * 40), Said("three")], 30, [0, 2]),
    "of repeats, the newest": ([Said(RUN, day=1), Said(RUN, day=5)], 100, [1]),
    "a denial is no repeat": ([Said(RUN), Said("The oak door in the hall never sticks")], 100, [0, 1]),
    "another speaker is no repeat": ([Said(RUN), Said(RUN, "Bo")], 100, [0, 1]),
    "no room": ([Said("one")], 5, []),
}


@pytest.mark.parametrize(("said", "budget", "expected"), PACKINGS.values(), ids=PACKINGS)
def test_packing(said, budget, expected):
    def words(text):
        return len(text.split())

    chosen = pack(candidates(said), [], budget, words)
    assert [each.row for each in chosen] == expected
    assert words(render(chosen)) <= budget
