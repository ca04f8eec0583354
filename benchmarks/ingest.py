"""A whole ingest beside the plain recipe: its rate, its stages, its size on disk, and how busy it keeps a GPU."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.chat_corpus import ChatCorpus, as_text
from benchmarks.common import parser, report
from benchmarks.free_embedder import FreeEmbedder
from benchmarks.plain_stack import PlainStack
from memengine import Memory
from memengine.embed import DEFAULT_MODEL, Vectors
from memengine.embed.device import cores
from memengine.index.embedder import CheckedEmbedder

Figures = dict[str, Any]


@dataclass(frozen=True)
class Job:
    file: Path
    turns: int
    store: Path
    model: str | Path
    """A model's name or folder, or the free embedder's file."""
    device: str = "cpu"
    cores: int | None = None


def ours(job: Job) -> Figures:
    """A stage lasts from its first report to its last. Stages overlap. One of under a second is left out."""
    reports: dict[str, list[float]] = {}

    def note(stage: str, done: int, total: int) -> None:
        if stage != "Embedding":  # it begins before its first report, and reports while it waits for summaries
            reports.setdefault(stage, []).append(time.perf_counter())

    embedder = FreeEmbedder(job.model) if isinstance(job.model, Path) else job.model
    with Memory(job.store, embedder=embedder, device=job.device, reranker="none", background=False) as memory:
        memory.scoped("warm-up").add("The model is loaded before the clock starts.", session=str(job.turns))
        memory.flush()
        with _measured(job) as figures, _timing_the_model(figures):
            began = time.process_time()
            memory.ingest(job.file, embed_ahead=True, progress=note)
            memory.flush(progress=note)
            figures["the writer's processor time, ms a turn"] = round(
                1000 * (time.process_time() - began) / job.turns, 2
            )
    rates = {stage: round(job.turns / (own[-1] - own[0])) for stage, own in reports.items() if own[-1] > own[0] + 1}
    return figures | {"turns a second, by stage": rates}


def plain(job: Job) -> Figures:
    free = FreeEmbedder(job.model) if isinstance(job.model, Path) else None
    stack = PlainStack(job.store, DEFAULT_MODEL if free else str(job.model), job.device)
    with _measured(job) as figures, job.file.open() as lines:
        texts = [as_text(turn) for line in lines for turn in json.loads(line)["messages"]]
        stack.ingest(texts, free.embed(texts) if free else None)
    return figures


def alone(way: Callable[[Job], Figures], job: Job) -> Figures:
    """In a new process, on the job's cores."""
    with ProcessPoolExecutor(1, get_context("spawn"), _keep_to, (job.cores,)) as process:
        figures = process.submit(way, job).result()
    files = (each for each in job.store.rglob("*") if each.is_file())
    return figures | {"bytes a turn on disk": sum(each.stat().st_size for each in files) // job.turns}


def _keep_to(count: int | None) -> None:
    if count:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


@contextmanager
def _measured(job: Job) -> Iterator[Figures]:
    figures: Figures = {}
    with _watching_the_gpu(job.device, figures) if job.device.startswith("cuda") else nullcontext():
        start = time.perf_counter()
        yield figures
        figures["turns a second"] = round(job.turns / (time.perf_counter() - start))


@contextmanager
def _timing_the_model(figures: Figures) -> Iterator[None]:
    """With its tokenizer, and its waits for the interpreter."""
    calls, embed = [], CheckedEmbedder.passages

    def timed(embedder: CheckedEmbedder, texts: Sequence[str], *, bulk: bool = False) -> Vectors:
        start = time.perf_counter()
        vectors = embed(embedder, texts, bulk=bulk)
        calls.append((len(texts), time.perf_counter() - start))
        return vectors

    with patch.object(CheckedEmbedder, "passages", timed):
        yield
    texts, seconds = map(sum, zip(*calls, strict=True))
    figures["the model"] = {"texts": texts, "texts a second": round(texts / seconds)}


@contextmanager
def _watching_the_gpu(device: str, figures: Figures) -> Iterator[None]:
    import torch

    card = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"  # its number may be another outside torch
    command = ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", card, "-lms", "200"]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output) as watcher:
            try:
                yield
            finally:
                watcher.terminate()
        output.seek(0)
        said = output.read().splitlines()
    samples = [int(line) for line in said if line.isdecimal()]
    figures["GPU busy, %"] = round(mean(samples)) if samples else f"nvidia-smi gave {said[:1]}"


def write_turns(corpus: ChatCorpus, turns: int, file: Path, *, one_session: bool = False) -> Path:
    sessions = [[turn for each in corpus.sessions(turns) for turn in each]] if one_session else corpus.sessions(turns)
    with file.open("w") as lines:
        for number, messages in enumerate(sessions):
            print(json.dumps({"session": str(number), "messages": messages}), file=lines)
    return file


def compare(job: Job) -> Figures:
    found = {"memengine": alone(ours, job), "plain": alone(plain, replace(job, store=job.store.with_name("plain")))}
    shutil.rmtree(job.store.with_name("plain"))
    ratios = {
        f"{measure}, times plain": round(found["memengine"][measure] / found["plain"][measure], 2)
        for measure in ("turns a second", "bytes a turn on disk")
    }
    return found | ratios


def by_cores(job: Job) -> dict[int, int]:
    rates = {}
    for count in (2**power for power in range(min(cores(), 16).bit_length())):
        with tempfile.TemporaryDirectory() as store:
            rates[count] = alone(ours, replace(job, store=Path(store), cores=count))["turns a second"]
    return rates


def main() -> None:
    options = parser(__doc__, parts=False)
    options.add_argument("--turns", type=int, default=20_000)
    options.add_argument("--model", default="free", help="a name or a folder; `free` costs next to nothing")
    options.add_argument("--device", default="cpu")
    options.add_argument("--cores", action="store_true", help="measure on 1, 2, 4 … cores, and also one long session")
    arguments = options.parse_args()
    corpus, turns = ChatCorpus(arguments.data), arguments.turns
    with tempfile.TemporaryDirectory() as scratch:
        is_free = arguments.model == "free"
        model = FreeEmbedder.prepared(corpus, arguments.store or Path(scratch)) if is_free else arguments.model
        file, store = write_turns(corpus, turns, Path(scratch, "turns.jsonl")), Path(scratch, "store")
        job = Job(file, turns, store, model, arguments.device)
        if not arguments.cores:
            report(compare(job))
            return
        long = write_turns(corpus, turns, Path(scratch, "long.jsonl"), one_session=True)
        report({"turns a second, by cores": by_cores(job), "in one session": by_cores(replace(job, file=long))})


if __name__ == "__main__":
    main()
