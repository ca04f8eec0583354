"""Fetching: a question's candidates in each tier, and the evidence for its coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice, pairwise

import numpy as np

from memengine.config import Settings
from memengine.embed.loading import default_reranker, load_reranker
from memengine.facts.known import Known
from memengine.facts.resolver import Resolver
from memengine.facts.standing import Asked
from memengine.facts.work import Work
from memengine.index.matches import Matches
from memengine.index.search import Search
from memengine.index.table import Rows, Scores
from memengine.model.arguments import Filter
from memengine.model.results import Hit, Tier
from memengine.recall import overview, spending
from memengine.recall.current import Revised, Revision
from memengine.recall.evidence import Evidence
from memengine.recall.packing import WHOLE_TOKENS, Candidate, pack
from memengine.recall.ranking import Ranking, Signals, about, rank
from memengine.recall.reranking import Reranking, suits_the_default
from memengine.recall.signals import by_items, by_statements
from memengine.tagging.cues import PERSONAL
from memengine.tagging.parts import split
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait
from memengine.text.terms import terms

_FIRST_PAGE, _PAGE = 32, 12  # entries read from the store at a time
_SHORT_HIT = 10  # tokens
_SURE_PARTS = 4


@dataclass(frozen=True)
class RecallRequest:
    """A question, and the snapshot that is to answer it. All else in this folder works on plain data."""

    search: Search
    settings: Settings
    question: Question
    filters: Filter
    _matches: dict[Tier, Matches] = field(default_factory=dict, init=False)
    rankings: dict[Tier, Ranking] = field(default_factory=dict, init=False)
    """Those that were made."""

    def hits(self, tier: Tier, k: int) -> list[Hit]:
        best, count = islice(self.candidates(tier, self.ranking(tier, k)), k), self.settings.token_counter
        cut, known = [each.shortened(self.question.lookups, 2 * WHOLE_TOKENS, count) for each in best], self._known
        known.resolver.prepare(row for each in cut for row in known.table.of_message(each.message))
        return [known.marked(each.hit, each.message, lambda: self._asked.relevance) for each in cut]

    def excluding_itself(self) -> "RecallRequest":
        """An agent adds the user's question before it recalls. That is no evidence for its own answer."""
        requests = self.search.db.entries.open_requests(self.search.version.key, int(Trait.ASKS)).items()
        bare = (key for key, text in requests if self.question.is_all_of(text))
        return replace(self, filters=replace(self.filters, without=tuple(bare)))

    @property
    def is_of_an_empty_namespace(self) -> bool:
        return not self.search.db.archive.sessions(self.search.namespace, limit=1)

    def parts(self) -> list["RecallRequest"]:
        """One for each thing that is asked about. A list of things that were mostly never said is not the point."""
        if len(parts := split(self.question)) == 1:
            return [self]
        entries, namespace = self.search.db.entries, self.search.version.key
        said = [entries.is_said(namespace, part.subject.term) for part in parts if part.subject]
        return (
            [self] if sum(said) < min(len(said) / 2, _SURE_PARTS) else [replace(self, question=part) for part in parts]
        )

    def matches(self, tier: Tier) -> Matches:
        if tier not in self._matches:
            self._matches[tier] = self.search.matches(tier, self.filters, self.question.text, self.question.lookups)
        return self._matches[tier]

    def ranking(self, tier: Tier, wanted: int) -> Ranking:
        if tier not in self.rankings:
            matches, question = self.matches(tier), self.question
            opinion = self.reranking.of_entries(tier, partial(self._read, tier)) if self.reranking else None
            found = rank(question, matches, wanted, partial(self.keys, tier), opinion)
            self.rankings[tier] = about(question.subject, found, matches) if question.subject else found
        return self.rankings[tier]

    def keys(self, tier: Tier, messages: Rows) -> Signals:
        """What the items and the statements of some messages say for them, beside the nearest entry of a tier."""
        facts, matches = self._known.table, self.matches(tier)
        rival = float(matches.similarity.values.max(initial=-1))
        rows = facts.of_messages(messages)
        stated = np.isin(messages, facts["message"][rows[facts["is_users"][rows]]])
        return {
            "item": by_items(self.matches("summaries"), messages, rival),
            "statement": by_statements(messages, facts["message"][rows], self._asked.cosines(rows), rival),
            "own_fact": (stated & self.question.is_about_the_user).astype(np.float64),
        }

    def evidence(self, budget: int) -> Evidence:
        """The summary items that are worth their tokens, and what they leave out."""
        shown = self.best("summaries", budget)
        sources = [each.message for each in shown]
        uncovered = self.search.uncovered(self.filters, self.question.text, self.question.lookups, sources)
        return Evidence(self.question, self.matches("summaries"), shown, uncovered, partial(self.keys, "summaries"))

    def opinion(self, shown: Sequence[Candidate]) -> float | None:
        return self.reranking.of_text(shown) if self.reranking else None

    def likely_terms(self, evidence: Evidence) -> dict[int, list[str]]:
        """The terms of the messages that most likely hold the answer, by their entries."""
        return self.search.db.entries.terms_of(evidence.likely_keys)

    def open_work(self, archive: Matches) -> list[Candidate]:
        """The tasks in scope, newest first. With a topic: those that name it, then the others of its sessions."""
        scope, topic, db = archive.table, self.question.work_topic, self.search.db
        on_topic = set(scope["session"]).intersection(*(scope["session"][archive.postings[t].rows] for t in topic))
        named, others = [], []
        for index, hit in enumerate(Work(self._known, self.search.namespace, self.filters.session).open()):
            session = db.archive.find_session(self.search.namespace, hit.session)
            source = session and db.archive.find_message(session, hit.message_ids[-1])
            if session and source and scope.rows([source.key], "message")[0] >= 0:
                if not topic.isdisjoint(terms(hit.text)):
                    named.append(Candidate(hit, index, source.key))
                elif session.key in on_topic:
                    others.append(Candidate(hit, index, source.key))
        return named + others

    def up_to_date(self, tier: Tier, chosen: Sequence[Candidate], budget: int) -> Revised:
        """Packed hits with what is known of their facts."""
        if not len(self._known.table):
            return Revised(list(chosen), True, False)
        count, table = self.settings.token_counter, self.matches(tier).table
        revision = Revision(self._known, self._asked, tier, table, count, is_part=self.question.subject is not None)
        revised = revision.of(chosen, budget)
        packed = revised if revised == chosen else pack(revised, self.question.lookups, budget, count)
        return Revised(packed, revision.is_whole(packed), revision.bears and bool(packed))

    def best(
        self,
        tier: Tier,
        budget: int,
        first: Sequence[Candidate] = (),
        rivals: Rows | None = None,
        *,
        fill: bool = False,
    ) -> list[Candidate]:
        """The hits that pay for their tokens, packed. With `fill`, whole hits until the budget is full."""
        worth, ranking = self.worth(tier, budget, rivals, fill=fill), self.rankings[tier]
        lengths = self.matches(tier).table["length"][ranking.rows]
        order = spending.by_value(ranking.scores, lengths) if ranking.signals else np.arange(len(worth))
        candidates, count = self.candidates(tier, ranking, order[worth[order] > 0], worth), self.settings.token_counter
        if self.question.answer_type == "overview" and not fill:
            candidates = overview.gists(candidates, self._best_items, count)
        chosen = pack(chain(first, candidates), self.question.lookups, budget, count)
        return sorted(chosen, key=lambda each: -each.hit.score) if ranking.signals and not first else chosen

    def worth(self, tier: Tier, budget: int, rivals: Rows | None = None, *, fill: bool) -> Scores:
        """The tokens that each ranked entry may take. `rivals` are messages that may overrule the best."""
        ranking, table = self.ranking(tier, budget // _SHORT_HIT), self.matches(tier).table
        if fill or self.question.subject:
            return np.full(len(ranking.rows), np.inf)
        chances = spending.wanted(ranking, self.matches(tier), tier, rivals)
        tokens = spending.worth(self.question, tier, chances, table["length"][ranking.rows], budget)
        if self.question.answer_type == "overview" and tier == "archive":
            tokens[~overview.telling(table, list(self._best_items))[ranking.rows]] = 0
        return tokens

    def candidates(
        self, tier: Tier, ranking: Ranking, places: Rows | None = None, worth: Scores | None = None
    ) -> Iterator[Candidate]:
        """Those at some places of a ranking, or all: read as they are needed, without copies in forked sessions."""
        places = np.arange(len(ranking.rows)) if places is None else places
        worth = np.full(len(ranking.rows), np.inf) if worth is None else worth
        matches = self.matches(tier)
        messages = matches.table["message"]
        seen: dict[object, str] = {}
        for start, end in pairwise([0, *range(_FIRST_PAGE, len(places), _PAGE), len(places)]):
            rows, page = ranking.rows[places[start:end]], places[start:end]
            read = self.search.read(matches, rows, ranking.scores[page])
            for row, tokens, (hit, nearest) in zip(rows.tolist(), worth[page].tolist(), read, strict=True):
                candidate = Candidate(hit, row, int(messages[row]), nearest, tokens)
                if seen.setdefault(candidate.event, hit.session) == hit.session:
                    yield candidate

    def _read(self, tier: Tier, rows: Rows) -> list[Candidate]:
        read = self.search.read(self.matches(tier), rows, np.zeros(len(rows)))
        return [Candidate(hit, 0, 0, nearest) for hit, nearest in read]

    @cached_property
    def _best_items(self) -> dict[int, Candidate]:
        return overview.best_items(self.candidates("summaries", self.rankings["summaries"]))

    @cached_property
    def _known(self) -> Known:
        return Known(self.search.db, self.search.version.key, Resolver(*self.search.facts(self.filters)))

    @cached_property
    def _asked(self) -> Asked:
        text, names = self.question.text, self.search.speaker_terms(self.filters) - set(terms("user assistant tool"))
        is_named = any(
            word.text[0].isupper() and word.term in names for word in self.question.words
        ) and not PERSONAL.search(text)
        return Asked(text, *self.search.tagged(text), self._known.resolver, is_named, self.question.is_only_a_period)

    @cached_property
    def reranking(self) -> Reranking | None:
        question, settings = self.question, self.settings
        if settings.reranker == "none" or question.subject or not question.terms:
            return None
        if settings.reranker != "auto":
            return Reranking(question, load_reranker(settings.reranker, settings.device, settings.precision).log_odds)
        is_suited = suits_the_default(question) and self.search.is_english() and not self._asked.is_request
        model = default_reranker(settings.device, settings.precision) if is_suited else None
        return Reranking(question, model.log_odds) if model else None
