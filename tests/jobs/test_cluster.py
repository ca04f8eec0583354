import json
import os
from importlib import import_module

import pytest

from memengine import ClusterError, Memory
from memengine.index.embedder import PROBE
from tests.faults.support import python
from tests.support import HashEmbedder, notes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ray():
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # read on import
    return import_module("ray")


@pytest.fixture
def address(ray, request):
    """An instance with as many GPUs as the parameter says. Ray only counts them."""
    gpus = getattr(request, "param", 0)
    ray.init("local", num_cpus=2, num_gpus=gpus, include_dashboard=False, object_store_memory=2**28)
    yield ray.get_runtime_context().gcs_address
    ray.shutdown()


def filled(memory):
    for session in range(3):
        said = [{**note, "id": str(n)} for n, note in enumerate(notes(140, 140 * session))]
        memory.add(said, session=str(session), dated=False)
    memory.flush()
    return memory


def test_ray_gives_the_results_of_one_process(open_memory, address):
    here, spread = filled(open_memory("here")), filled(open_memory("spread", ray=address))
    assert address.startswith("127.0.0.1:")
    assert spread.summaries() == here.summaries()
    assert spread.stats().pending_embedding == 0
    for tier in ("archive", "summaries"):
        expected, found = (memory.search("something for looking at stars", tier=tier) for memory in (here, spread))
        assert [hit.text for hit in found] == [hit.text for hit in expected]
        assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=0.01)


def test_work_that_fails_on_the_cluster_stays_pending(open_memory, address):
    driver = os.getpid()

    class OnlyHere(HashEmbedder):
        def embed(self, texts, *, query):
            if os.getpid() != driver:
                raise OSError("no model on this node")
            return super().embed(texts, query=query)

    memory = open_memory(embedder=OnlyHere(), ray=address)
    memory.add(notes(20), session="s")
    with pytest.raises(ClusterError, match=r"no model on this node.*Nothing is lost"):
        memory.flush()
    alone = open_memory(embedder=OnlyHere())
    assert alone.stats().pending_embedding >= 20
    alone.flush()
    assert alone.stats().pending_embedding == 0


def test_cuda_on_a_cluster_with_no_card_is_refused(open_memory, address):
    memory = open_memory(embedder=HashEmbedder(), ray=address, device="cuda")
    memory.add("kiln", session="s")
    with pytest.raises(ClusterError, match="has no GPU"):
        memory.reindex()


def test_the_command_line_starts_an_instance_of_its_own(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(notes(30)))
    python("-m", "memengine", "ingest", tmp_path / "chat.json", "--store", tmp_path / "store", "--ray", "local")
    with Memory(tmp_path / "store", background=False) as memory:
        stats = memory.stats()
        assert (stats.messages, stats.pending_summary, stats.pending_embedding) == (30, 0, 0)
        assert "telescope" in memory.search("something for looking at stars")[0].text


def test_a_worker_loads_the_model_once_for_many_batches(open_memory, address, tmp_path):
    driver, loads = os.getpid(), tmp_path / "loads"

    class Noting(HashEmbedder):
        def embed(self, texts, *, query):
            if texts == [PROBE] and os.getpid() != driver:
                with loads.open("a") as file:
                    print(os.getpid(), file=file)
            return super().embed(texts, query=query)

    memory = open_memory(embedder=Noting(), ray=address, device="cpu")
    for batch in range(6):
        memory.add(notes(200, 200 * batch), session="s")
        memory.flush()
    workers = loads.read_text().split()
    assert len(workers) == len(set(workers)) < 6


@pytest.mark.parametrize("address", [2], indirect=True)
def test_the_batch_of_a_gpu_s_worker_that_dies_is_done_again(open_memory, address, tmp_path):
    driver, died = os.getpid(), tmp_path / "died"

    class Mortal(HashEmbedder):
        def embed(self, texts, *, query):
            if os.getpid() != driver and os.environ["CUDA_VISIBLE_DEVICES"] == "1" and not died.exists():
                died.touch()
                os._exit(1)
            return super().embed(texts, query=query)

    memory = open_memory(embedder=Mortal(), ray=address)
    memory.add(notes(400), session="s")
    memory.flush()
    assert died.exists() and memory.stats().pending_embedding == 0


@pytest.mark.parametrize("address", [2], indirect=True)
def test_gpus_that_other_jobs_hold_are_not_waited_for(open_memory, ray, address, monkeypatch):
    @ray.remote(num_cpus=0, num_gpus=1)
    class OtherJob:
        def run(self):
            return True

    others = [OtherJob.remote(), OtherJob.remote()]
    assert all(ray.get([each.run.remote() for each in others]))
    memory = open_memory(embedder=HashEmbedder(), ray=address)
    memory.add(notes(400), session="s")
    monkeypatch.setattr("memengine.jobs.cluster._START_SECONDS", 1)
    with pytest.raises(ClusterError, match=r"No GPU .* came free"):
        memory.flush()
    ray.kill(others[0])
    monkeypatch.setattr("memengine.jobs.cluster._START_SECONDS", 20)
    memory.flush()
    assert memory.stats().pending_embedding == 0
