"""Sample messages, and small stand-ins for where a test is not about the model."""

import math
import zlib

import numpy as np

from memengine import Item
from memengine.text.terms import terms

SMALL_TALK = [
    "Hi there, how are you doing today?",
    "Oh, pretty good, thanks! Hope you are well too.",
    "That is really great to hear, I am so glad.",
    "Yeah, totally. Anyway, let me know if there is anything else.",
    "Sure thing, sounds good. Talk to you soon!",
]


def quarter(text):
    return math.ceil(len(text) / 4)


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(call_id, name, arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return assistant(None, tool_calls=[{"id": call_id, "type": "function", "function": function}])


def result(call_id, content, **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **fields}


def chatter(count, **fields):
    return [(user, assistant)[n % 2](SMALL_TALK[n % len(SMALL_TALK)], **fields) for n in range(count)]


def notes(count, start=0, **fields):
    """Messages that each hold a fact of their own."""
    things = ["ladder", "kettle", "projector", "bicycle", "telescope", "compressor", "hammock"]
    places = ["attic", "cellar", "garage", "workshop", "greenhouse"]
    return [
        user(f"We put {things[n % 7]} number {n} in the {places[n % 5]} after the move.", **fields)
        for n in range(start, start + count)
    ]


class HashEmbedder:
    """Words hashed into a vector: quick, and the same in every process."""

    def __init__(self, name="hash", width=64):
        self.name, self.width = name, width
        self.seen = []

    def embed(self, texts, *, query):
        self.seen += texts
        vectors = np.zeros((len(texts), self.width), dtype=np.float32)
        for row, text in enumerate(texts):
            for term in terms(text):
                vectors[row] += np.random.default_rng(zlib.crc32(f"{self.name}{term}".encode())).normal(size=self.width)
        return vectors


class Keeping:
    """Keeps the messages that are marked, so that a test decides what a summary drops."""

    def summarize(self, block):
        marked = (message for message in block.messages if message.metadata.get("keep"))
        return [Item(text=message.content, message_ids=[message.id]) for message in marked]


def kept(text, **fields):
    return user(text, metadata={"keep": True}, **fields)
