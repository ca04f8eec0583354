"""How many of a question's true nearest vectors the two approximate searches find: Chroma's graph, and the sketch."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.chat_corpus import ChatCorpus
from benchmarks.common import parser, percent, report
from benchmarks.speed import ingest
from memengine.embed import DEFAULT_MODEL
from memengine.embed.loading import load_embedder
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.search import NEAREST
from memengine.index.sketch import Sketch
from memengine.store import Store


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, default=30_000)
    arguments = options.parse_args()
    corpus = ChatCorpus(arguments.data)
    questions = load_embedder(DEFAULT_MODEL).embed(corpus.questions[:200], query=True)
    with tempfile.TemporaryDirectory() as scratch:
        ingest(corpus, arguments.turns, folder := (arguments.store or Path(scratch)) / str(arguments.turns))
        with closing(Store(folder / "store")) as store, closing(ChromaMirror(store, None, lambda: None)) as chroma:
            with store.read() as db:
                keys = db.chunks.owners(db.archive.namespace_key("default"), "archive", 0, 0)["key"]
                vectors, sketch = db.chunks.read(keys), Sketch.of(db, keys, None)
            found = {
                "Chroma": [list(chroma.nearest("archive", each, NEAREST, None) or ()) for each in questions],
                "the sketch": [keys[sketch.shortlist(np.arange(len(keys)), each)].tolist() for each in questions],
            }
    true = keys[np.argsort(-questions @ vectors.T)]
    report(
        {
            f"{way}, % of the nearest {count}": percent(
                [float(np.isin(best[:count], own).mean()) for best, own in zip(true, answers, strict=True)]
            )
            for way, answers in found.items()
            for count in (10, NEAREST)
        }
        | {"vectors": len(keys)}
    )


if __name__ == "__main__":
    main()
