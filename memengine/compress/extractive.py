"""The default summariser: it keeps the statements that carry the most new state for their size."""

import heapq
from collections.abc import Sequence
from functools import cache

from memengine import transcript
from memengine.compress.blocks import Block
from memengine.compress.salience import term_values, weight
from memengine.compress.selection import Selection
from memengine.compress.statements import Statement, statements
from memengine.compress.validate import exact_values, invented
from memengine.message import INSTRUCTING
from memengine.models import Item
from memengine.text.terms import terms

_LABEL_TOKENS = 3
_STATE = 1.5  # a goal or a decision matters even in the commonest words
_REPEATED = 0.2  # what a term is still worth once the summary holds it
_WORTH_KEEPING = 0.012  # the least value a token
_STANDING, _STANDING_TOKENS = 0.1, 32  # the most for a system prompt, which an agent keeps in its window anyway
_A_FACT = 0.55  # the least value of a whole statement: what is below it would only fill a gap
_MISFITS = 30


class ExtractiveSummarizer:
    name = "extractive"

    def summarize(self, block: Block) -> Sequence[Item]:
        found = statements(block.messages)
        speakers = {term for message in block.messages for term in terms(transcript.speaker(message))}
        values = [term_values(statement.text, speakers) for statement in found]
        sizes = {
            place: block.count_tokens(each.text)
            for place, each in enumerate(found)
            if each.kind != "fact" or sum(values[place].values()) >= _A_FACT
        }
        per_token = {place: weight(found[place]) / (size + _LABEL_TOKENS) for place, size in sizes.items()}
        messages = {message.id: message for message in block.messages}
        sources = cache(lambda source: exact_values(messages[source]))
        held: set[str] = set()

        def worth(place: int) -> float:
            fresh = sum(value * (_REPEATED if term in held else 1) for term, value in values[place].items())
            return (fresh + _STATE * (found[place].kind != "fact" and fresh > 0)) * per_token[place]

        # Worth only falls as the summary grows, so a statement is valued again only when it is on top.
        # Of equals, the later one wins: it is the newer state.
        queue = [(-worth(place), -place) for place in sizes]
        heapq.heapify(queue)
        selection, said = Selection(block.max_tokens, block.count_tokens), set[str]()
        misfits = standing = 0
        while queue and misfits < _MISFITS:
            place = -heapq.heappop(queue)[1]
            if queue and worth(place) < -queue[0][0]:
                heapq.heappush(queue, (-worth(place), -place))
                continue
            # A person's routine statements wait their turn. A machine's are noise.
            if worth(place) < _WORTH_KEEPING * (found[place].novelty if found[place].is_spoken else 1):
                continue
            item = _item(found[place])
            # A very long line is cut into statements, and a cut can fall inside an identifier.
            if item.text in said or invented(item.text, [sources(source) for source in item.message_ids]):
                continue
            if found[place].message.role in INSTRUCTING:
                standing += sizes[place]
                if standing > max(_STANDING * block.max_tokens, _STANDING_TOKENS):
                    continue
            if selection.add(place, item, sizes[place]):
                said.add(item.text)
                held.update(values[place])
            else:
                misfits += 1
        return selection.items()


def _item(statement: Statement) -> Item:
    cited = [message.id for message in (statement.answers, statement.message) if message]
    who, when = transcript.speaker(statement.message), statement.message.timestamp
    return Item(kind=statement.kind, text=statement.text, message_ids=cited, speaker=who, timestamp=when)
