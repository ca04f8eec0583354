"""The GPU is simulated: torch is made to count one, and what is sent to it fails or runs on the CPU."""

import pytest
import torch

from memengine import EmbedderError, Memory
from memengine.embed import DEFAULT_MODEL
from memengine.embed.device import resolve_device
from memengine.embed.loading import load_embedder, load_reranker

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def unusable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.fixture
def working_gpu(unusable_gpu, monkeypatch):
    ones = torch.ones
    monkeypatch.setattr(torch, "ones", lambda *size, device=None, **options: ones(*size, **options))


@pytest.fixture
def full_gpu(working_gpu, monkeypatch):
    to = torch.nn.Module.to

    def cramped(module, *arguments, **options):
        if "cuda" in str((arguments, options)):
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return to(module, *arguments, **options)

    monkeypatch.setattr(torch.nn.Module, "to", cramped)


def test_auto_takes_the_cpu_quietly_when_there_is_no_gpu(caplog):
    assert resolve_device("auto") == "cpu" and not caplog.text


def test_auto_takes_a_gpu_that_works(working_gpu):
    assert resolve_device("auto") == "cuda"


def test_a_memory_works_on_the_cpu_when_torch_sees_a_gpu_that_it_cannot_use(unusable_gpu, open_memory, caplog):
    memory = open_memory()
    memory.add(["The car needs new tyres.", "We had dumplings for dinner."], session="s")
    memory.flush()
    assert memory.search("automobile wheels")[0].text == "The car needs new tyres."
    assert "Using the CPU" in caplog.text


def test_auto_passes_over_a_gpu_that_takes_tensors_but_runs_no_kernel(working_gpu, monkeypatch, caplog):
    def fail(*tensors):
        raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")

    monkeypatch.setattr(torch.Tensor, "__matmul__", fail)
    assert resolve_device("auto") == "cpu"
    assert f"({NO_KERNEL})" in caplog.text


def test_auto_passes_over_a_gpu_with_no_room_for_the_model(full_gpu, caplog):
    assert load_embedder(DEFAULT_MODEL, "auto", "full").embed(["tea"], query=True).shape == (1, 384)
    reranker = load_reranker("cross-encoder/ms-marco-MiniLM-L6-v2", "auto")
    assert reranker.log_odds("What do we drink?", ["The car is red.", "We drink tea."]).argmax() == 1
    assert caplog.text.count("CUDA out of memory") == 2


def test_an_unusable_gpu_that_was_asked_for_is_refused_before_anything_is_written(unusable_gpu, tmp_path):
    with pytest.raises(EmbedderError, match=r'cannot use it.*"cpu"'):
        Memory(tmp_path / "store", device="cuda")
    assert not (tmp_path / "store").exists()


def test_a_full_gpu_that_was_asked_for_is_an_error(full_gpu):
    with pytest.raises(EmbedderError, match=r"out of memory.*free memory"):
        load_embedder(DEFAULT_MODEL, "cuda")


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="there is an Apple GPU")
def test_mps_is_refused_where_there_is_none(tmp_path):
    with pytest.raises(EmbedderError, match="no Apple GPU"):
        Memory(tmp_path / "store", device="mps")
    assert not (tmp_path / "store").exists()
