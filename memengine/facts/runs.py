"""A tool-using agent's run, read by its turns: what it was set to do, what the user settled, and how it ended.

An agent is instructed and reports in any wording, so here a text is known mostly by where it stands.
"""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, takewhile

from memengine.facts import plans
from memengine.model import recalled, rendering
from memengine.model.message import is_relayed
from memengine.model.results import Hit, Kind
from memengine.store import Session, Snapshot, Stored
from memengine.tagging import cues, progress, speech
from memengine.tagging.statements import changed_files, has_failed
from memengine.text.patterns import lazy_regex

_MAX_REPORTS, _MAX_FILES, _OPENING_MESSAGES = 4, 10, 8
_MIN_TERMS = 3  # with fewer, a request is a yes or a word of thanks
_REQUEST_LENGTH, _REPORT_LENGTH, _READ_LENGTH = 400, 260, 4_000  # characters
_SCRATCH = ("/tmp/", "/private/tmp/")

_WANTS_WORK = cues.any_of(r"(?:can|could|would|will|shall) (?:you|we)|please|let['’]?s|help")
_GO_AHEAD = cues.any_of(r"exactly|implement|proceed|continue|ahead|first|keep it simple")
_CHECKED = cues.any_of(r"^(?:\w+ ){0,4}(?:pass(?:es|ed|ing)?|fail(?:s|ed|ing)?)")
_POINTS_AWAY = cues.any_of(r"^(?:you|those|these)")
_OFFERS = cues.any_of(r"options|would you like|want me to")
_COMMAND = lazy_regex(r"/[\w:-]+")
_CODE = lazy_regex(r"(?s)```.*?(?:```|$)")
_SECTION = lazy_regex(r"(?m)^#+ +(.*)")
_NO_OUTCOME = cues.any_of(r"^\W*(?:the )?(?:problem|issue|options?|next|usage|how to|to run|before)")
_OPTION = lazy_regex(r"(?m)^\W{0,3}(?:[1-9A-H][.)]) \**([^*\n]{3,60})\*\*")


@dataclass(frozen=True)
class _Turn:
    request: Stored
    last: Stored
    """The assistant's last words after it, or else the request."""


@dataclass(frozen=True)
class Run:
    db: Snapshot
    session: Session

    @cached_property
    def goal(self) -> Stored | None:
        """The first request for work. Questions that were only answered may come before it."""
        opening = self.db.latest.opening(self.session, _OPENING_MESSAGES)
        if not opening or opening[0].message.role != "user":
            return None
        requests = [each for each in [*opening, *(turn.request for turn in self._turns[::-1])] if _is_request(each)]
        replies = {turn.request.key for turn, _ in self._replies}
        for_work = (each for each in requests if each.key not in replies and not _only_asks(each))
        return next(for_work, requests[0] if requests else None)

    def told(self, stored: Stored, kind: Kind) -> Hit:
        return hit_of(self.session, _joined(_prose(stored), _REQUEST_LENGTH), kind, stored)

    def decisions(self) -> Iterator[tuple[int, Hit]]:
        """What the user answered to the agent's questions and proposals, whole, with the key of each message."""
        for turn, before in self._replies:
            said = speech.said_in(turn.request.message, before.message)
            own = progress.topic(_GO_AHEAD.sub("", " ".join(_prose(turn.request))))
            is_yes = cues.ASSENT.match(turn.request.message.content or "") and not said[0].kind
            if len(own) >= _MIN_TERMS or (said[0].quotes and not is_yes):
                kind: Kind = "rejected" if said[0].kind == "rejected" else "decision"
                text = _joined((each.text for each in said if not each.logged), _REQUEST_LENGTH)
                yield turn.request.key, hit_of(self.session, text, kind, *[before] * said[0].quotes, turn.request)

    def ending(self) -> Iterator[Hit]:
        """How it ended, if not with a report: in a question, or in the middle of a request."""
        for turn in self._turns[:1]:
            # A short line that ends in a colon looks like a heading, and is no prose.
            said = [] if turn.last is turn.request else _prose(turn.last) or _words(turn.last).strip().splitlines()[-1:]
            if said and said[-1].endswith("?"):
                options = _OPTION.findall(turn.last.message.content or "") if said[-1].startswith("Which") else []
                yield hit_of(self.session, f"{said[-1]} {' / '.join(options)}".strip(), "open", turn.last)
            elif not said or turn.last.message.tool_calls or said[-1].endswith(":"):
                if _is_request(turn.request) and turn.request != self.goal:
                    yield self.told(turn.request, "open")
                if said:
                    step = _joined(said[-2:], _REPORT_LENGTH).rstrip(":")
                    yield hit_of(self.session, f"Stopped after: {step}", "open", turn.last)

    def changes(self) -> Iterator[Hit]:
        """The files that were edited, and the report of each turn that edited some."""
        if not (edits := self._edits()):
            return
        names = list(dict.fromkeys(posixpath.join(*path.replace("\\", "/").split("/")[-2:]) for path in edits))
        more = f" and {len(names) - _MAX_FILES} more" * (len(names) > _MAX_FILES)
        calls = [stored for own in edits.values() for stored in own]
        yield hit_of(self.session, f"Edited {', '.join(names[:_MAX_FILES])}{more}.", "file", calls[0])
        turns = (turn for turn in self._turns if any(turn.request.key < call.key < turn.last.key for call in calls))
        reports = (hit_of(self.session, text, "fact", turn.last) for turn in turns if (text := _outcome(turn.last)))
        yield from islice(reports, _MAX_REPORTS)

    @cached_property
    def _turns(self) -> list[_Turn]:
        """Newest first."""
        turns, last = [], None
        for stored in self.db.latest.speech(self.session):
            if stored.message.role == "assistant":
                last = last or stored
            elif not (is_relayed(stored.message) or _COMMAND.fullmatch(stored.message.content or "")):
                turns.append(_Turn(stored, last or stored))
                last = None
        return turns

    @cached_property
    def _replies(self) -> list[tuple[_Turn, Stored]]:
        """The turns that begin with an answer to the agent, each with what it answers."""
        answered = ((turn, before.last) for turn, before in pairwise(self._turns) if before.last is not before.request)
        return [(turn, before) for turn, before in answered if _answers(turn.request, before)]

    def _edits(self) -> dict[str, list[Stored]]:
        """The calls that changed each file. One that was refused or failed changed nothing."""
        found: dict[str, list[Stored]] = {}
        for stored in self.db.latest.calling(self.session, [""]):
            for call in reversed(stored.message.tool_calls):
                paths = [path for path in changed_files(call) if not path.startswith(_SCRATCH)]
                result = plans.result_of(self.db, self.session, stored, call) if paths else None
                for path in paths if result and not has_failed(result) else ():
                    found.setdefault(path, []).append(stored)
        return found


def hit_of(session: Session, text: str, kind: Kind, *sources: Stored) -> Hit:
    last = sources[-1].message
    return Hit(
        text=text,
        speaker=rendering.speaker(last),
        role=last.role,
        session=session.name,
        message_ids=list(dict.fromkeys(each.message.id for each in sources)),
        tier="archive",
        score=0,
        timestamp=last.timestamp,
        kind=kind,
    )


def _is_request(stored: Stored) -> bool:
    is_users = stored.message.role == "user" and not is_relayed(stored.message)
    return is_users and len(progress.topic(" ".join(_prose(stored)))) >= _MIN_TERMS


def _only_asks(request: Stored) -> bool:
    said = _prose(request)
    return said[-1].endswith("?") and not any(map(_WANTS_WORK.search, said))


def _answers(reply: Stored, before: Stored) -> bool:
    if not (said := speech.said_in(reply.message, before.message)):
        return False
    if any(each.quotes and each.kind for each in said):
        return True
    content = reply.message.content or ""
    is_brief = len(content) <= _REQUEST_LENGTH and "?" not in content and not any(each.logged for each in said)
    return is_brief and bool(cues.ASSENT.match(content) or "?" in (before.message.content or "")[-_REPORT_LENGTH:])


def _outcome(report: Stored) -> str:
    """Its title and first sentences, without its account of the problem and what it goes on to propose."""
    if report.message.tool_calls:
        return ""
    start, *sections = _SECTION.split(_CODE.sub("", _words(report)))
    titled = list(zip(sections[::2], sections[1::2], strict=True))
    title = [title.replace("**", "") for title, _ in titled[:1] if len(progress.topic(title)) >= _MIN_TERMS]
    body = "\n".join(text for title, text in titled if not _NO_OUTCOME.search(title))
    said = takewhile(lambda text: not _proposes(text), [*_sentences(start), *title, *_sentences(body)])
    return _joined(filter(_reports, (text.rstrip(":") for text in said)), _REPORT_LENGTH)


def _proposes(text: str) -> bool:
    return text.endswith("?") or (text.endswith(":") and _OFFERS.search(text) is not None)


def _reports(text: str) -> bool:
    says_enough = len(progress.topic(text)) >= _MIN_TERMS or bool(_CHECKED.search(text))
    return says_enough and not speech.is_narration(text) and not _POINTS_AWAY.search(text)


def _joined(texts: Iterable[str], most: int) -> str:
    whole = ""
    for text in texts:
        if whole and len(whole) + len(text) > most:
            break
        whole += (" " if whole.endswith((".", "!", "?", ":")) else "; ") * bool(whole) + text
    return whole


def _words(stored: Stored) -> str:
    return recalled.own_words(stored.message.content or "", stored.message.role)[:_READ_LENGTH]


def _sentences(text: str) -> list[str]:
    return [said.text for said in speech.lines_of(text) if not said.logged]


def _prose(stored: Stored) -> list[str]:
    return _sentences(_words(stored))
