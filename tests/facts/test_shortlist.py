"""Among very many facts, the rough first choice keeps those that matter."""

import itertools

import numpy as np
import pytest

from memengine.facts import resolver, shortlist, standing
from memengine.index import fact_segment
from memengine.index.fact_segment import FactSegment
from memengine.index.fact_table import FactTable
from memengine.tagging import labels, pairs
from tests.facts.test_resolver import CHANGES, marks, outdated, say
from tests.support import notes


@pytest.mark.parametrize("zone", [1, 4])
def test_no_zone_is_passed_over_that_holds_a_later_or_an_earlier_fact(monkeypatch, zone):
    monkeypatch.setattr(shortlist, "_ZONE", zone)
    dice, rows = np.random.default_rng(0), np.arange(200)
    columns = {name: dice.integers(0, most, 200) for name, most in (("entry", 9), ("session", 30), ("message", 150))}
    table = FactTable([FactSegment(columns | {"time": dice.choice([np.nan, *range(9)], 200)}, {})])
    for row, later in itertools.product(rows, [True, False]):
        wanted = (table.are_later(rows, row) == later) & (columns["message"] != columns["message"][row])
        first, mask = shortlist.may_follow(table, row, later=later)
        kept = np.isin(rows, first + np.flatnonzero(mask))
        assert kept[wanted].all() and (zone > 1 or kept.sum() <= wanted.sum() + 15)


def test_the_stored_bytes_give_the_agreement_that_the_pairs_were_fitted_on():
    odds = labels.softmax(3 * np.random.default_rng(0).normal(size=(50, len(labels.LABELS))).astype(np.float32))
    table = FactTable([FactSegment({"odds": (255 * np.sqrt(odds)).round().astype(np.uint8)}, {})])
    np.testing.assert_allclose(table.agreement(odds[0], np.arange(50)), pairs.agreement(odds[0], odds), atol=0.01)


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "newest first"])
def test_changes_and_standing_facts_are_found_among_many_in_any_segment(memory, monkeypatch, order):
    for module, name, value in [
        (resolver, "_PROMISING", 24),
        (standing, "_PROMISING", 24),
        (standing, "_MAX_WEIGHED", 12),
        (shortlist, "_ZONE", 16),
        (shortlist, "_MIN_SURPLUS", 1),
        (fact_segment, "_MIN_APART", 8),
        (fact_segment, "_MIN_RATIO", 1),
    ]:
        monkeypatch.setattr(module, name, value)
    steps = [
        ("01-05", [*(old for old, _, _ in CHANGES), "I'm allergic to peanuts."]),
        ("03-01", [new for _, new, _ in CHANGES]),
    ]
    for many, (day, texts) in zip([400, 200], steps[::order], strict=True):
        memory.add(notes(many, many, timestamp=f"2026-{day}"), session=f"notes {day}")
        for text in texts:
            say(memory, text, day)
        memory.flush()
        memory.recall("kettle")
    assert {old for old, _, _ in CHANGES} <= set(outdated(memory))
    for old, new, question in CHANGES:
        assert {old: True, new: False}.items() <= marks(memory.recall(question).hits).items()
    assert "peanuts" in memory.recall("Suggest a snack for the train").text
