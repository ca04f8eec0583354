"""Which facts bear on a question or a request, whether or not they share a word with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from memengine.embed import Vectors
from memengine.facts.resolver import Resolver
from memengine.facts.shortlist import Bytes, Sought, as_bonus, promising
from memengine.index.fact_table import FactTable
from memengine.index.table import Mask, Rows, Scores
from memengine.tagging import cues, labels, pairs
from memengine.tagging.labels import Odds

_STANDING = ("profile", "preference", "instruction", "constraint")
_HEALTH = ("allergy", "condition", "diet", "medication")
_OF_PLANS = "budget deadline cost setting process feature hosting library database tool document".split()
_PAST = cues.any_of(r"^(?:\w+ ){0,6}(?:did|was|were|had)")
_INTENTION = cues.any_of(
    r"^(?:i|we)(?: need| want| have| plan| would like|'d like|(?:'m|'re| am| are) (?:planning|about)) to"
    r"(?! (?:know|remember|recall)\b)"
)
_OF_THE_PAST = cues.any_of(
    r"^(?:who \w+[^e]ed|(?:wh\w+|how)(?! i\b| we\b)(?: \w+){0,2} (?:did|was|were))(?=[^.?!]*\??$)"
)
_LIST_MINE = cues.any_of(
    r"^(?:please )?(?:list|name)(?: all| of| the| every)* "
    r"(?:my|our|(?:\w+ ){1,3}(?:i|we)(?! (?:sh|c|w)ould| might| can))"
)
_PROMISING, _MAX_WEIGHED = 6_000, 1_500  # facts; of more, those whose attribute agrees best
_BY_TERMS = 0.3
MAX_EXAMINED = 200
MIN_PERSONAL = 0.6
"""The chance of its kind at which a fact is told as part of who the user is."""

_MIN_REQUEST, _MIN_TERSE_REQUEST, _MIN_OVERVIEW, _MIN_STANDING, _MIN_CHANGE = 0.15, 0.5, 0.5, 0.35, 0.4  # chances
_FOR_A_REQUEST, _FOR_A_TASK, _FOR_A_QUESTION, _AS_A_RULE = 0.3, 0.4, 0.45, 0.65  # the least relevance
_LIMIT_BONUS, _RULE_BONUS = 0.5, 0.4
_MIN_WORDS = 3  # fewer are keywords
_MAX_ANSWERS, _MAX_RULES, _MAX_NEWS = 5, 5, 3
_ANSWER_MARGIN, _CLEAR_ANSWER = 0.5, 0.95
_ON_THE_SUBJECT, _TIE_MARGIN = 0.55, 0.05  # relevance


@dataclass(frozen=True)
class Asked:
    """A question as the tagger reads it, against the facts in scope."""

    text: str
    odds: Odds
    vector: Vectors | None
    resolver: Resolver
    names_a_speaker: bool
    """Then it is about that person, and not a request of theirs."""
    is_only_a_period: bool = False
    """Then it asks for what was said in that time, and no fact of another time bears on it."""

    @property
    def is_of_the_present(self) -> bool:
        return not _PAST.search(self.text)

    @property
    def wants_overview(self) -> bool:
        is_personal = cues.PERSONAL.search(self.text) or "user" in self.text.lower()
        return bool(
            is_personal and not self.is_only_a_period and labels.chance(self.odds, "kind", "overview") >= _MIN_OVERVIEW
        )

    @cached_property
    def is_request(self) -> bool:
        if self.is_only_a_period or _OF_THE_PAST.search(self.text) or _LIST_MINE.search(self.text):
            return False
        if _INTENTION.search(self.text):
            return True
        least = _MIN_REQUEST if len(self.text.split()) >= _MIN_WORDS else _MIN_TERSE_REQUEST
        return " " in self.text and bool(labels.chance(self.odds, "kind", "request") >= least)

    @cached_property
    def relevance(self) -> Scores:
        """For each fact, its closeness and the agreement of its attribute."""
        table, scope = self.resolver.table, self.resolver.scope
        rules = table.once(_for_a_rule)
        rows = promising(table, Sought(self.text, _BY_TERMS, self.odds, rules), scope, _PROMISING)
        scores = _BY_TERMS * table.overlaps(self.text)
        if len(rows) > _MAX_WEIGHED:
            rough = scores[rows] + table.rough_agreement(self.odds, rows) + (rules[rows] > 0)
            rows = rows[np.argpartition(-rough, _MAX_WEIGHED)[:_MAX_WEIGHED]]
        scores[rows] += 0.6 * table.agreement(self.odds, rows)
        scores[rows] += self.cosines(rows)
        return scores if scope.all() else scores * scope

    def cosines(self, rows: Rows) -> Scores:
        """0 where there is no vector."""
        table = self.resolver.table
        if self.vector is None or table["vector"].shape[1] != len(self.vector):
            return np.zeros(len(rows))
        return np.asarray(np.nan_to_num(np.vecdot(table.vectors(rows), self.vector)), dtype=np.float64)

    def standing(self) -> Iterator[int]:
        """What the user has said that should shape the answer. Health limits and rules come first."""
        table = self.resolver.table
        among, rules = table["is_users"] & self.resolver.scope, table.chance("kind", "instruction")
        scores = self.relevance + _RULE_BONUS * rules
        if self.names_a_speaker or self.is_only_a_period:
            return iter(())
        if self.is_request:
            # The tagger may take "When I fly I want a window seat" for a passing wish, so the closest facts count too.
            closest = self.relevance >= max(_ON_THE_SUBJECT, (self.relevance * among).max(initial=0) - _TIE_MARGIN)
            is_standing = (table.chance("kind", *_STANDING) >= _MIN_STANDING) | (table.once(_limits) >= 1 / 2)
            among &= is_standing | closest | table["pinned"]
            return current(
                self.resolver,
                _best(scores + _LIMIT_BONUS * table.once(_limits) + table["pinned"], among, _FOR_A_REQUEST),
            )
        if len(self.text.split()) < _MIN_WORDS:
            return iter(())
        # A rule on how to answer holds for any task. A question of fact gets only one on its own subject.
        if self._is_of_fact:
            return current(self.resolver, _best(scores, among & (rules >= _MIN_STANDING), _AS_A_RULE)[:_MAX_RULES])
        among &= table.chance("kind", "instruction", "preference") >= _MIN_STANDING
        among |= table["pinned"] & self.resolver.scope
        return current(self.resolver, _best(scores + table["pinned"], among, _FOR_A_TASK)[:_MAX_RULES])

    @property
    def _is_of_fact(self) -> bool:
        looks_back = _OF_THE_PAST.search(self.text) or cues.ABOUT_ASSISTANT.search(self.text)
        looks_back = looks_back or _LIST_MINE.search(self.text)
        return bool(looks_back or labels.chance(self.odds, "kind", "question", "history") >= 1 / 2)

    @property
    def is_answered(self) -> bool:
        """The things of a list are seldom called by its name, so for one any likely answer will do."""
        least = _FOR_A_QUESTION if _LIST_MINE.search(self.text) else _CLEAR_ANSWER
        return any(self.relevance[row] >= least for row in self.answers())

    def answers(self) -> list[int]:
        """The user's statements on the attribute that they ask about."""
        is_about_the_user = cues.FIRST_PERSON.search(self.text) and not cues.ABOUT_ASSISTANT.search(self.text)
        if self.is_request or self.is_only_a_period or not is_about_the_user:
            return []
        least = max(_FOR_A_QUESTION, self.relevance.max(initial=0) - _ANSWER_MARGIN)
        return list(_best(self.relevance, self.resolver.table["is_users"], least)[:_MAX_ANSWERS].tolist())

    def changes_after(self, row: int, least: float) -> list[int]:
        """The changes that its speaker has told of since, and that are closest to the question."""
        table = self.resolver.table
        rows = _best(self.relevance, table.chance("change", "change", "end") >= _MIN_CHANGE, least)
        is_news = table.are_later(rows, row) & (table["speaker"][rows] == table["speaker"][row])
        return list(rows[is_news][:_MAX_NEWS].tolist())


def current(resolver: Resolver, rows: Rows) -> Iterator[int]:
    """Those of `rows` that still hold."""
    for start in range(0, min(len(rows), MAX_EXAMINED), 16):
        resolver.prepare(page := rows[start : start + 16].tolist())
        yield from (row for row in page if resolver.successor(row) is None)


def about_the_user(resolver: Resolver, among: Mask) -> Rows:
    """The newest of each attribute, then the next newest of each, so that a budget shows many sides of a person."""
    table = resolver.table
    rows = table.newest_first[(among & resolver.scope & table["is_users"])[table.newest_first]]
    attributes = table["odds"][rows][:, labels.COLUMNS["attribute"]].argmax(axis=1)
    weights = _importance(table)[rows]
    groups = sorted((attributes == each for each in np.unique(attributes)), key=lambda own: -weights[own].max())
    by_turns = zip_longest(*(rows[own][:MAX_EXAMINED].tolist() for own in groups))
    return np.array([row for turn in by_turns for row in turn if row is not None], dtype=np.int64)


def overview(resolver: Resolver) -> Iterator[int]:
    table = resolver.table
    is_personal = table.has_kind("profile", "preference", "instruction") | table["pinned"]
    is_personal |= table.once(_limits) >= 1 / 2
    is_personal |= table.has_kind("fact") & (table.chance("attribute", *pairs.ONE_AT_A_TIME) > 1 / 2)
    return current(resolver, about_the_user(resolver, is_personal))


def _limits(table: FactTable) -> Odds:
    """For each fact, the chance that it is a limit of health or safety."""
    lasting = table.chance("kind", "profile", "fact") * table.chance("attribute", "allergy", "condition")
    return lasting + table.chance("kind", "constraint") * (1 - table.chance("attribute", *_OF_PLANS))


def _for_a_rule(table: FactTable) -> Bytes:
    return as_bonus(table.has_kind("instruction"))


def _importance(table: FactTable) -> Scores:
    basics = table.chance("attribute", "name", "home", "job", "partner", "family", *_HEALTH)
    return np.asarray(2 * table["pinned"] + basics + table.chance("kind", *_STANDING) + table.chance("about", "self"))


def _best(scores: Scores, among: Mask, least: float) -> Rows:
    rows = np.flatnonzero(among & (scores >= least))
    return rows[np.argsort(-scores[rows], kind="stable")]
