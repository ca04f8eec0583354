"""The message with which a user corrects a fact. It says all that it ends, so it holds in an export too."""

from datetime import UTC, datetime, timedelta

from memengine.facts.known import Known
from memengine.index.candidates import REMEMBERED
from memengine.index.fact_segment import speaker_code
from memengine.index.fact_table import claim
from memengine.model.fields import fields_of
from memengine.model.message import Message

_MAX_CLAIMS = 32


def correcting(known: Known, message: Message, fact_id: str) -> Message:
    """It ends that fact, what has corrected it so far, and what it corrected in its turn."""
    table, (source, fact) = known.table, known.find(fact_id)
    own = claim(fact.text, speaker_code(fact.speaker))
    rivals = table.corrections.get(own, [])[::-1]
    later = [claim(table["text"][row], table["speaker"][row]) for row in rivals]
    earlier = [each for row in table.of_message(source) for each in table.corrects.get(row, "").split()]
    claims = " ".join(list(dict.fromkeys([own, *later, *earlier]))[:_MAX_CLAIMS])
    time = datetime.now(UTC)
    if fact.timestamp:  # another clock may have dated it in the future
        time = max(time, fact.timestamp + timedelta(microseconds=10))
    orders = {**fields_of(message.metadata[REMEMBERED]), "corrects": claims}
    return message.model_copy(update={"metadata": {REMEMBERED: orders}, "timestamp": time})
