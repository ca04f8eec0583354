"""The default summariser: it keeps the statements that carry the most new state for their size."""

import heapq
from collections.abc import Sequence
from functools import cache

from memengine import transcript
from memengine.compress.blocks import Block
from memengine.compress.salience import term_values, weight
from memengine.compress.statements import Statement, statements
from memengine.compress.validate import exact_values, invented
from memengine.models import Item
from memengine.text.terms import terms

_LABEL_TOKENS = 3
_STATE = 1.5  # a goal or a decision matters even in the commonest words
_REPEATED = 0.2  # what a term is still worth once the summary holds it
_WORTH_KEEPING = 0.012  # the least value a token
_STANDING, _STANDING_TOKENS = 0.1, 32  # the most for a system prompt, which an agent keeps in its window anyway
_A_FACT = 0.55  # the least value of a whole statement: what is below it would only fill a gap
_MISFITS = 30
_ROUNDING = 2  # tokens that joining two texts may save


class ExtractiveSummarizer:
    name = "extractive"

    def summarize(self, block: Block) -> Sequence[Item]:
        found = statements(block.messages)
        speakers = {term for message in block.messages for term in terms(transcript.speaker(message))}
        values = [term_values(statement.text, speakers) for statement in found]
        per_token = [weight(each) / (block.count_tokens(each.text) + _LABEL_TOKENS) for each in found]
        messages = {message.id: message for message in block.messages}
        sources = cache(lambda source: exact_values(messages[source]))
        held: set[str] = set()

        def worth(place: int) -> float:
            fresh = sum(value * (_REPEATED if term in held else 1) for term, value in values[place].items())
            return (fresh + _STATE * (found[place].kind != "fact" and fresh > 0)) * per_token[place]

        # Worth only falls as the summary grows, so a statement is valued again only when it is on top.
        # Of equals, the later one wins: it is the newer state.
        telling = (
            place for place, each in enumerate(found) if each.kind != "fact" or sum(values[place].values()) >= _A_FACT
        )
        queue = [(-worth(place), -place) for place in telling]
        heapq.heapify(queue)
        chosen: dict[int, Item] = {}
        misfits = standing = used = 0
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
            if _repeats(item, chosen) or invented(item.text, [sources(source) for source in item.message_ids]):
                continue
            if found[place].message.role in ("system", "developer"):
                standing += block.count_tokens(item.text)
                if standing > max(_STANDING * block.max_tokens, _STANDING_TOKENS):
                    continue
            hopeless = used + block.count_tokens(item.text) > block.max_tokens + _ROUNDING
            if hopeless or (size := block.size(_in_order({**chosen, place: item}))) > block.max_tokens:
                misfits += 1
                continue
            chosen[place], used = item, size
            held.update(values[place])
        return _in_order(chosen)


def _item(statement: Statement) -> Item:
    cited = [message.id for message in (statement.answers, statement.message) if message]
    who, when = transcript.speaker(statement.message), statement.message.timestamp
    return Item(kind=statement.kind, text=statement.text, message_ids=cited, speaker=who, timestamp=when)


def _repeats(item: Item, chosen: dict[int, Item]) -> bool:
    return any(item.text == other.text for other in chosen.values())


def _in_order(chosen: dict[int, Item]) -> list[Item]:
    return [chosen[place] for place in sorted(chosen)]
