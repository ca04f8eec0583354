"""How many of a question's true nearest vectors the two approximate searches find: Chroma's graph, and the sketch."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.chat_corpus import ChatCorpus
from benchmarks.common import parser, percent, report
from benchmarks.free_embedder import FreeEmbedder
from benchmarks.scale import fill
from benchmarks.speed import ingest
from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.embed.loading import load_embedder
from memengine.index.chroma.mirror import ChromaMirror
from memengine.index.reading import unit
from memengine.index.search import NEAREST
from memengine.index.sketch import Sketch
from memengine.store import Store

_QUESTIONS, _STEP = 200, 10_000


def shares_found(folder: Path, questions: Vectors) -> dict[str, Any]:
    with closing(Store(folder)) as store, closing(ChromaMirror(store, None, lambda: None)) as chroma:
        with store.read() as db:
            keys = db.chunks.owners(db.archive.namespace_key("default"), "archive", 0, 0)["key"]
            parts = np.array_split(keys, len(keys) // _STEP + 1)
            cosines = np.hstack([questions @ db.chunks.read(part).T for part in parts])
            sketch = Sketch.of(db, keys, None)
        found = {
            "Chroma": [list(chroma.nearest("archive", each, NEAREST) or ()) for each in questions],
            "the sketch": [keys[sketch.shortlist(np.arange(len(keys)), each)].tolist() for each in questions],
        }
    true = [keys[np.argsort(-own)[:NEAREST]] for own in cosines]
    return {"vectors": len(keys)} | {
        f"{way}, % of the nearest {count}": percent(
            [float(np.isin(best[:count], own).mean()) for best, own in zip(true, answers, strict=True)]
        )
        for way, answers in found.items()
        for count in (10, NEAREST)
    }


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, nargs="+", default=[30_000])
    options.add_argument("--free", action="store_true", help="with the free embedder, and the stores of `scale`")
    arguments = options.parse_args()
    corpus, sizes = ChatCorpus(arguments.data), sorted(arguments.turns)
    asked = corpus.questions[:_QUESTIONS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.store or Path(scratch)
        if arguments.free:
            free, stores = FreeEmbedder.prepared(corpus, folder), {each: folder / f"free-{each}" for each in sizes}
            fill(corpus, stores, free)
            questions = unit(FreeEmbedder(free).embed(asked))
        else:
            stores = {each: folder / str(each) / "store" for each in sizes}
            for turns, store in stores.items():
                ingest(corpus, turns, store.parent)
            questions = load_embedder(DEFAULT_MODEL).embed(asked, query=True)
        report({f"{turns:,} turns": shares_found(store, questions) for turns, store in stores.items()})


if __name__ == "__main__":
    main()
