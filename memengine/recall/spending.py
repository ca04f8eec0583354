"""How many tokens each hit is worth. `max_tokens` is a ceiling, and says how dear a token is to the caller.

A hit is shown if its chance of holding the answer pays for its tokens. So a clear answer stands nearly alone, and a
doubtful one comes with its rivals. A long message that cannot pay for all of itself shows its best lines.
"""

import numpy as np

from memengine.index.matches import Matches
from memengine.index.sparse import Sparse
from memengine.index.table import Rows, Scores
from memengine.model.results import Tier
from memengine.recall.ranking import Ranking
from memengine.tagging.question import Question
from memengine.tagging.traits import Trait

FALLBACK_PRICE, COVERED_PRICE, MANY_ITEMS_PRICE = 8e-5, 2.5e-4, 4e-5
"""The chance that one token has to earn, at the usual budget."""

_USUAL_BUDGET, _ELASTICITY = 1000, 1.5
_EXCERPT, _ALWAYS_WHOLE = 40, 80  # tokens
_TOKENS_A_TERM, _TOKENS_A_LINE = 2.4, 6
_LEADING, _THRIFT = 3, 0.5
_NEGLIGIBLE = 1e-3
_OVERRULING, _AS_A_REPLY, _IF_NO_WORD_MATCHES = 0.05, 0.5, 0.04
_BRIEF_TERMS = 10


def wanted(ranking: Ranking, matches: Matches, tier: Tier, rivals: Rows | None) -> Scores:
    """The chance that each ranked entry is needed. `rivals` are messages that may overrule the best."""
    table, rows = matches.table, ranking.rows
    is_rival = np.isin(table["message"][rows], () if rivals is None else rivals)
    chances = np.maximum(ranking.chances, _OVERRULING * is_rival)
    if tier == "archive":
        # A question or bad news is half of an exchange, and "Sure, I will" matches nothing.
        opens = np.stack([is_rival | table.has(Trait.ASKS)[rows], is_rival])
        replies = Sparse.of(table.neighbours(rows, (1, 2))[opens], (_AS_A_REPLY * chances * opens)[opens])
        chances = np.maximum(chances, replies[rows] * (table["length"][rows] <= _BRIEF_TERMS))
    # The chances add up to 1 even if the answer is nowhere.
    is_said = not ranking.signals or any(len(posting.rows) for posting in matches.postings.values())
    return np.asarray(chances if is_said else _IF_NO_WORD_MATCHES * chances)


def by_value(scores: Scores, lengths: Rows) -> Rows:
    """The order in which ranked hits get their room. After the first few, a short one passes a slightly better one."""
    values = scores - _THRIFT * np.log(_sizes(lengths))
    values[:_LEADING] = np.inf
    return np.argsort(-values, kind="stable")


def worth(question: Question, tier: Tier, chances: Scores, lengths: Rows, budget: int) -> Scores:
    """A list or a count gets all the items that may belong to it, and of the archive all that fits."""
    if not question.wants_many:
        return allowances(chances, lengths, budget, COVERED_PRICE if tier == "summaries" else FALLBACK_PRICE)
    price = MANY_ITEMS_PRICE if tier == "summaries" else 0
    tokens = allowances(chances, lengths, budget, price)
    if _sizes(lengths)[chances >= _NEGLIGIBLE].sum() > budget:  # then more messages are worth more than more of each
        cut = tokens[0 if question.answer_type == "overview" else _LEADING :]
        cut[np.isfinite(cut) & (cut > _EXCERPT)] = _EXCERPT
    return tokens


def allowances(chances: Scores, lengths: Rows, budget: int, price: float) -> Scores:
    """For hits in order, with their lengths in terms: the most tokens that each may take, or 0 to leave it out."""
    sizes = _sizes(lengths)
    least = np.where(sizes > _ALWAYS_WHOLE, _EXCERPT, sizes)
    floor = price * (_USUAL_BUDGET / budget) ** _ELASTICITY
    is_worth_it = chances >= floor * least
    is_worth_it[:1] = True
    # Where more is worth showing than fits, the first hit that finds no room sets the price.
    crowded_out = np.flatnonzero(np.cumsum(least * is_worth_it) > budget)[:1]
    # An excerpt starts with the best lines, so each further token of it earns less.
    paid = np.sqrt(_EXCERPT * chances / max(floor, *chances[crowded_out] / _EXCERPT, 1e-12))
    return np.asarray(np.where(is_worth_it, np.where(sizes > _ALWAYS_WHOLE, np.maximum(paid, _EXCERPT), np.inf), 0))


def _sizes(lengths: Rows) -> Scores:
    return _TOKENS_A_LINE + _TOKENS_A_TERM * lengths.astype(np.float64)
