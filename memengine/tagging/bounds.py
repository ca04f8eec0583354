"""The few cases in which the pair tagger is overruled, because their wording leaves no doubt."""

from difflib import SequenceMatcher
from typing import NamedTuple

from memengine.model.results import Kind
from memengine.tagging import cues, labels, pairs, progress
from memengine.tagging.labels import Odds
from memengine.text.patterns import lazy_regex
from memengine.text.terms import is_exact, is_opaque, terms, tokens

_OUTRIGHT, _DOUBTFUL = 0.95, 0.3
_MIN_EVENT, _MIN_CHANGE, _MIN_ATTRIBUTE = 0.25, 0.4, 0.6
_MIN_WEIGHED, _MIN_COSINE = 0.05, 0.05
_ONLY_ONE = 0.2  # there are seldom two homes, jobs or choices for a purpose, as there are two devices or vehicles
_SAME_TEMPLATE = 0.55  # the share of their words that two sentences have in the same order
_RETOLD = 0.33  # cosine
_RARE, _VERY_RARE = 0.4, 0.6
_SUPPOSED = cues.any_of(
    r"^(?:if|should|shall|what if)|could|might|maybe|perhaps|consider(?:ing)?|thinking (?:of|about)|tempted"
)
_REVISED = cues.any_of(r"now|instead|no longer|any ?more|changed?|moved|switched|pushed|updated?|new|actually")
_GOES_ON = cues.any_of(r"(?:not|never|\w+n't) (?:going to |gonna )?(?:giv(?:e|ing) up|quit(?:ting)?|stop(?:ping)?)")
_GIVES_UP = cues.any_of(
    r"(?:drop|ditch|abandon|replac|swap|switch|migrat|mov|upgrad|downgrad|revert|remov|retir|scrap)\w*|from|over|than|out"
)
_IDENTIFIER = lazy_regex(r"\p{L}.*\d.*")


class Side(NamedTuple):
    text: str
    kind: Kind
    is_event: bool
    tells_of_change: bool
    single_attribute: str | None
    """Its attribute, if that is sure and a person has one value of it at a time."""

    @classmethod
    def of(cls, text: str, kind: Kind, odds: Odds) -> "Side":
        attribute = labels.likeliest(odds, "attribute")
        is_single = attribute in pairs.ONE_AT_A_TIME and labels.chance(odds, "attribute", attribute) >= _MIN_ATTRIBUTE
        changes = labels.chance(odds, "change", "change", "end") >= _MIN_CHANGE
        return cls(
            text,
            kind,
            bool(labels.chance(odds, "kind", "event") >= _MIN_EVENT),
            bool(changes),
            attribute if is_single else None,
        )


def bounded(chance: float, old: Side, new: Side, *, cosine: float, is_next: bool) -> float:
    """The chance that `new` replaces `old`, from the tagger's. `is_next` says that no fact stands between them."""
    if (finished := _finishes(new, old)) is not None:
        return _OUTRIGHT * finished
    if is_next and _takes_back(new, old):
        return _OUTRIGHT
    chance = _weighed(chance, old, new, cosine)
    if chance > _DOUBTFUL and (_confirms(new, old, cosine) or _is_of_a_series(new.text, old.text)):
        chance = _DOUBTFUL
    chance = max(chance, _OUTRIGHT * (_restates(new, old) or _takes_up(new, old)))
    if chance < _MIN_WEIGHED or _is_about_another(old.text, new.text):
        return 0
    if new.kind == "rejected" and cues.REFUSAL.match(new.text):  # a "no" to a proposal changes nothing
        return 0
    return min(chance, _DOUBTFUL) if _SUPPOSED.search(new.text) else chance


def _weighed(chance: float, old: Side, new: Side, cosine: float) -> float:
    """People come back to a subject all the time, and tell of changes to other things. Neither undoes a fact."""
    lead = _ONLY_ONE * (chance >= _DOUBTFUL and new.tells_of_change)
    if new.single_attribute and new.single_attribute == old.single_attribute:
        return chance + lead * (new.single_attribute in ("home", "job"))
    shares_a_word = any(term.isalpha() for term in progress.topic(old.text) & progress.topic(new.text))
    if old.kind == new.kind == "decision" and shares_a_word:
        return chance + lead
    is_related = cosine >= _MIN_COSINE or shares_a_word or not _identifiers(old).isdisjoint(_identifiers(new))
    is_change = new.tells_of_change or old.kind == new.kind == "decision"
    return chance if is_related and is_change else min(chance, _DOUBTFUL)


def _confirms(new: Side, old: Side, cosine: float) -> bool:
    """Whether it names the same thing again, tells the same change again, or denies that anything changes."""
    was, now = pairs.words(old.text), pairs.words(new.text)
    if _GOES_ON.search(new.text):
        return True
    if old.tells_of_change and new.tells_of_change and cosine >= _RETOLD and was.denies == now.denies:
        return now.names <= was.topic.keys() and _values(new.text) <= _values(old.text)
    # The tagger hears a change in "I'm using Flask", so of a choice only the wording counts.
    is_revised = _GIVES_UP.search(new.text) if new.kind == "decision" else new.tells_of_change or new.kind == "rejected"
    is_revised = is_revised or now.denies or _REVISED.search(new.text)
    has_another_value = any(now.labels.get(word, value) != value for word, value in was.labels.items())
    return not (is_revised or has_another_value) and not was.names.isdisjoint(now.names)


def _is_of_a_series(new: str, old: str) -> bool:
    """Whether it says the same of "crate 12" that was said of "crate 7". That may be a change, but seldom is."""
    was, now = pairs.words(old), pairs.words(new)
    is_numbered = any(now.labels.get(word, label) != label for word, label in was.labels.items())
    is_alike = all(not term.isalpha() for term in was.topic.keys() ^ now.topic.keys())
    return is_numbered and is_alike and not _REVISED.search(new)


def _identifiers(side: Side) -> set[str]:
    return set(filter(_IDENTIFIER.fullmatch, pairs.words(side.text).numbers))


def corrects_the_last(text: str) -> bool:
    return bool(cues.TAKEN_BACK.search(text) or cues.MAKE_IT.search(text))


def _finishes(new: Side, old: Side) -> bool | None:
    if old.kind not in ("open", "goal"):
        return None
    if new.text.endswith("?") or _SUPPOSED.search(new.text):
        return False
    said = progress.finishes(new.text, old.text, wholly=old.kind == "goal")
    return False if said is None and new.kind == "open" else said


def _takes_back(new: Side, old: Side) -> bool:
    """As "Scratch that" and "Make it 10:30" do, which name nothing."""
    if cues.TAKEN_BACK.search(new.text):
        return new.kind == old.kind
    return bool(cues.MAKE_IT.search(new.text) and _values(old.text) and _values(new.text))


def _restates(new: Side, old: Side) -> bool:
    """Whether it says the same of the same thing, with another number or time."""
    was, now = _values(old.text), _values(new.text)
    if old.is_event or new.is_event or not (was - now and now - was):
        return False
    subject, said = (progress.topic(each.text) - set(terms(" ".join(was | now))) for each in (old, new))
    is_revised = _REVISED.search(new.text) is not None
    is_numbered = pairs.words(old.text).labels and not is_revised
    return bool(subject) and not is_numbered and subject == said - set(terms(" ".join(_REVISED.findall(new.text))))


def _takes_up(new: Side, old: Side) -> bool:
    """Whether it chooses what was ruled out."""
    names = pairs.words(old.text).names
    is_chosen = (old.kind, new.kind) == ("rejected", "decision") and not cues.NEGATION.search(new.text)
    return (
        is_chosen
        and bool(names)
        and names <= progress.topic(new.text)
        and len(progress.topic(new.text)) <= len(names) + 1
    )


def _values(text: str) -> frozenset[str]:
    found = pairs.words(text)
    return found.times | {number for number in found.numbers if number[0].isdigit()}


def _is_about_another(old: str, new: str) -> bool:
    """Whether they speak alike of two things, as two entries of a list do; or of one, and say the same."""
    one, other = tokens(old.casefold()), tokens(new.casefold())
    aligned = SequenceMatcher(None, one, other, autojunk=False)
    slots = [(one[a:b], other[c:d]) for how, a, b, c, d in aligned.get_opcodes() if how == "replace"]
    slots = [slot for slot in slots if all(terms(" ".join(side)) for side in slot)]
    if one == other or (aligned.ratio() >= _SAME_TEMPLATE and len(slots) > 1 and not all(map(_is_value, slots))):
        return True
    subjects = _subjects(one), _subjects(other)
    if all(subjects) and subjects[0].isdisjoint(other) and subjects[1].isdisjoint(one):
        return True
    first, second = pairs.words(old), pairs.words(new)
    is_apart = all(second.topic.get(term, 0) < _VERY_RARE for term in first.topic)
    has_codes = all(any(map(is_opaque, side)) for side in (one, other))
    is_numbered = any(second.labels.get(word, label) != label for word, label in first.labels.items())
    is_listed = (has_codes and is_apart) if _REVISED.search(new) else (has_codes or is_numbered)
    return is_listed and _has_own_word(first, second) and _has_own_word(second, first)


def _is_value(slot: tuple[list[str], list[str]]) -> bool:
    return all(any(word[0].isdigit() or cues.TIME.fullmatch(word) for word in side) for side in slot)


def _subjects(words: list[str]) -> set[str]:
    """Identifiers that something is said of: those that a word with content follows."""
    last = max((index for index, word in enumerate(words) if terms(word)), default=0)
    return {word for word in words[:last] if is_exact(word) and _IDENTIFIER.fullmatch(word)}


def _has_own_word(one: pairs.Words, other: pairs.Words) -> bool:
    parts = set(terms(" ".join(one.numbers)))
    return any(weight >= _RARE and term not in other.topic and term not in parts for term, weight in one.topic.items())
