"""Your own sessions, with your questions or with probes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from memengine import arguments, transcript
from memengine.errors import FormatError
from memengine.experiments.files import Location, ingested
from memengine.experiments.history import History
from memengine.experiments.measures import Question, folded, stems
from memengine.experiments.probes import make_probes
from memengine.experiments.question_table import read_questions
from memengine.message import Message, mend
from memengine.text.times import DateOrder

_log = logging.getLogger(__name__)


def load_sessions(
    path: Location,
    questions: Location | None = None,
    *,
    probes: int = 100,
    seed: int = 0,
    date_order: DateOrder | None = None,
) -> list[History]:
    """One history of all that `Memory.ingest` finds at `path`.

    `questions` is a CSV with the columns question and answer, and optionally evidence and kind. Without it,
    up to `probes` fill-in probes are made from the messages.
    """
    probes = arguments.positive("probes", probes)
    given = None if questions is None else read_questions(questions)
    sessions = ingested(path, date_order)
    messages = [message for own in sessions.values() for message in own]
    asked = _checked(given, messages, str(questions)) if given else make_probes(messages, probes, seed)
    if not asked:
        raise FormatError(
            f"{path} has no sentence with a rare word of its own to make a probe of. Give a CSV as `questions`."
        )
    return [History(mend(arguments.path("The path", path).resolve().name), sessions, asked)]


def _checked(questions: Sequence[Question], messages: Sequence[Message], file: str) -> list[Question]:
    """No setting could recall what was never said, so scoring it would only lower every curve."""
    said = "\n".join(f"{transcript.speaker(each)}: {folded(transcript.body(each))}" for each in messages)
    terms = stems(said)
    checked = []
    for question in questions:
        for line, quote in question.evidence.items():
            if quote not in said:
                raise FormatError(
                    f"{file}: {line} has the evidence {quote!r:.80}, which is in no message. "
                    "Quote one message word for word, or leave the cell empty."
                )
        checked.append(question if question.answer_is_among(terms) else replace(question, quotable=False))
    if unscored := [question.text for question in checked if question.answer and not question.literal]:
        _log.warning(
            "%d of %d answers do not count for answer recall, as their words are in the question, or not in the "
            "messages or the evidence. The first is to %r.",
            *(len(unscored), len(checked), unscored[0]),
        )
    return checked
