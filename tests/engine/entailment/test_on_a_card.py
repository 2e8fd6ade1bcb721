"""What the NLI model does on CUDA, with a stand-in for the card, and on the real one where there is one."""

import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models

from holdwater.engine.devices import cpu_has_bf16
from holdwater.engine.entailment import loading, model, runtime
from holdwater.engine.entailment.loading import assemble, torch_networks
from holdwater.engine.entailment.networks import FusedNetwork, PaddedNetwork
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.entailment.tokens import StepTokenizer, TokenisedSteps
from holdwater.engine.tuning import Tuning
from holdwater.errors import ModelError
from holdwater.meter import Meter
from tests.engine.cuda_builds import pretend_cuda_builds
from tests.engine.entailment.small import Letters, break_attention, interpreted_networks, small_checkpoint
from tests.engine.entailment.test_networks import (
    HYPOTHESES,
    PREMISES,
    STEPS,
    TEMPLATE,
    Scripted,
    one_at_a_time,
    stock_model,
)

FP16 = Runtime("onnx", "fp16", "cuda:0")


class Stream:
    """Counts the batches queued on it, and those that the host has waited for."""

    current = None

    def __init__(self, device=None, priority=0):
        self.priority = priority
        self.queued = self.finished = 0

    def wait_stream(self, other):
        pass

    def record_event(self):
        reached = self.queued
        return SimpleNamespace(synchronize=lambda: setattr(self, "finished", max(self.finished, reached)))


class Queued(torch.Tensor):
    """Logits that may be joined and copied at once, but read only when their stream has got to them."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        source = args[0][-1] if func is torch.cat else args[0]
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs or {})
        if func is torch.cat or (kwargs or {}).get("non_blocking"):
            return cls.on(source.stream, source.place, result)
        if source.stream.finished < source.place:  # an assert would print the tensor, and so come here again
            raise AssertionError(f"{func.__name__} read a batch that was still queued")
        return result

    @classmethod
    def on(cls, stream, place, values):
        queued = cls(values.tolist()) if type(values) is not cls else values
        queued.stream, queued.place = stream, place
        return queued


class OnCard(Scripted):
    device = torch.device("cuda:0")

    def __call__(self, batch):
        self.stream = Stream.current
        self.stream.queued += 1
        return Queued.on(self.stream, self.stream.queued, super().__call__(batch))


@pytest.fixture
def card(monkeypatch):
    """Returns the stream that callers work on."""

    @contextmanager
    def on_stream(stream):
        before, Stream.current = Stream.current, stream
        yield
        Stream.current = before

    monkeypatch.setattr(Stream, "current", Stream())
    monkeypatch.setattr(torch.cuda, "Stream", Stream)
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: Stream.current)
    monkeypatch.setattr(model, "send", lambda values, device: torch.from_numpy(values))
    return Stream.current


def test_a_shard_queues_its_pairs_while_another_waits_for_its_own(card, monkeypatch):
    coarse, precise = OnCard(lambda length: 0.49 if length == 17 else length / 50), OnCard(lambda _: 0.7)
    nli, meters = assemble([coarse, precise], TEMPLATE, [1], FP16), [Meter(), Meter()]
    record, second = Stream.record_event, []

    def record_first(stream):
        monkeypatch.setattr(Stream, "record_event", record)
        event = record(stream)

        def wait():
            assert (stream.queued, stream.finished) == (1, 0)
            assert not nli._queueing.locked()
            second.extend(nli.probabilities(STEPS, PREMISES[3::-1], HYPOTHESES[3::-1], meters[1]))
            event.synchronize()

        return SimpleNamespace(synchronize=wait)

    monkeypatch.setattr(Stream, "record_event", record_first)
    first = nli.probabilities(STEPS, PREMISES, HYPOTHESES, meters[0])
    np.testing.assert_allclose(first, [0.08, 0.18, 0.96, 0.7, 0.94, 0.7, 0.06], rtol=1e-5)
    np.testing.assert_allclose(second, [0.7, 0.96, 0.18, 0.08], rtol=1e-5)
    assert (coarse.stream.queued, precise.stream.queued, card.queued) == (2, 2, 0)
    assert precise.stream.priority < coarse.stream.priority
    assert [meter.counts["nli_pairs_rechecked"] for meter in meters] == [2, 1]


def test_an_overflow_is_an_error(card):
    with pytest.raises(ModelError, match="--precision fp32"):
        assemble([OnCard(lambda _: np.nan)], TEMPLATE, [1], FP16).probabilities(STEPS, PREMISES, HYPOTHESES, Meter())


@pytest.mark.parametrize("overflows", [False, True])
def test_close_calls_that_come_while_a_recheck_runs_share_the_next_batch(overflows):
    batches, release = [], threading.Event()

    class Slow(Scripted):
        def __call__(self, batch):
            batches.append(len(batch.offsets) - 1)
            assert release.wait(60)
            return super().__call__(batch) * (np.nan if overflows else 1)

    recheck = assemble([Scripted(), Slow()], TEMPLATE, [1], Runtime("torch", "int8", "cpu")).recheck
    other = TokenisedSteps(np.ones(17, np.int32), np.array([0, 2, 17]))
    with ThreadPoolExecutor(3) as threads:
        asked = [threads.submit(recheck.ask, STEPS, PREMISES[:1], HYPOTHESES[:1])]
        while not batches:
            time.sleep(0.01)
        asked += [threads.submit(recheck.ask, other, np.array([0, 1]), np.array([1, 1]))]
        asked += [threads.submit(recheck.ask, STEPS, PREMISES[3:], HYPOTHESES[3:])]
        while len(recheck._waiting) < 2:
            time.sleep(0.01)
        release.set()
    assert batches == [1, 6]
    if overflows:
        assert all(isinstance(each.exception(), ModelError) for each in asked)
    else:
        assert [np.rint(each.result() * 50).tolist() for each in asked] == [[4], [20, 33], [17, 47, 17, 3]]


@pytest.mark.parametrize(
    ("asked", "wrong", "ran"),
    [
        ({}, [], "onnx fp16 on cuda"),
        ({}, ["onnx"], "torch fp16 on cuda"),
        ({"backend": "torch"}, ["fused"], "torch fp16 on cuda"),
        ({"backend": "torch"}, ["fused", "plain"], "torch fp32 on cuda"),
        ({"backend": "onnx", "precision": "fp32"}, ["onnx"], "torch fp32 on cuda"),
    ],
)
def test_a_path_that_is_wrong_at_one_length_gives_way_to_a_plainer_one(card, monkeypatch, caplog, asked, wrong, ran):
    def networks(self, chosen):
        if chosen[:2] == ("torch", "fp32"):
            return [OnCard(lambda _: 0.999)]
        path = "onnx" if chosen.backend == "onnx" else "plain" if chosen.tuning.plain else "fused"
        return [OnCard(lambda length: 0.99 if length == 47 and path in wrong else 0.999), OnCard(lambda _: 0.999)]

    pretend_cuda_builds(monkeypatch, "13.0")
    monkeypatch.setattr(loading.Checkpoint, "networks", networks)
    monkeypatch.setattr(loading, "export_tokenizer", lambda *_: Letters())
    monkeypatch.setattr(loading, "try_obvious_pairs", lambda *_: None)
    monkeypatch.setattr(loading, "resolve_device", lambda device: "cuda:0")
    monkeypatch.setattr(loading, "read_record", lambda *_: {})
    monkeypatch.setattr(loading, "is_packed", lambda chosen, config: not chosen.tuning.plain)
    files = SimpleNamespace(name="model", config=lambda: {"id2label": {0: "neutral", 1: "entailment"}})
    nli, meter = loading.load_nli(files, NliSettings(**asked)), Meter()
    np.testing.assert_allclose(nli.probabilities(STEPS, PREMISES, HYPOTHESES, meter), 0.999, rtol=1e-5)
    assert meter.runtimes == {"nli": ran}
    assert caplog.text.count("failed its trial") == len(wrong)


def test_on_a_card_plain_fp32_stands_behind_onnx(monkeypatch):
    checkpoint, to = small_checkpoint(), torch.nn.Module.to
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, device, dtype: to(module, dtype))
    monkeypatch.setattr(loading, "OnnxNetwork", lambda graph, labels, device: graph)
    checkpoint.graph = "{} graph".format
    fast, precise = checkpoint.networks(FP16)
    assert (fast, type(precise)) == ("fp16 graph", PaddedNetwork)
    assert precise.module.classifier.weight.dtype == torch.float32


@pytest.mark.gpu
@pytest.mark.parametrize("is_broken", [False, True])
def test_the_first_job_catches_a_triton_kernel_that_is_wrong_on_purpose(device, monkeypatch, caplog, is_broken):
    pytest.importorskip("triton")
    if device == "cpu":  # the interpreter takes the card's place, on fewer pairs
        monkeypatch.setattr(loading, "_TRIAL_LENGTHS", [9, 33])
        monkeypatch.setitem(loading.RECHECK_MARGINS, "cpu", loading.RECHECK_MARGINS["cuda"])
        monkeypatch.setattr(loading, "torch_networks", interpreted_networks)
    if is_broken:
        break_attention(monkeypatch, "tiled 32")
    fused = Runtime("torch", "fp16", device, Tuning(attention=("whole 32", *["tiled 32"] * 4)))
    nli, chosen = loading.load_verified(small_checkpoint(), fused)
    assert type(nli.network) is (PaddedNetwork if is_broken else FusedNetwork)
    assert (chosen.precision, chosen.tuning.plain, "failed its trial" in caplog.text) == ("fp16", is_broken, is_broken)


@pytest.mark.parametrize(
    ("precision", "capability", "triton", "expected"),
    [
        ("fp16", (9, 0), True, [FusedNetwork, PaddedNetwork]),
        ("bf16", (8, 0), True, [FusedNetwork, PaddedNetwork]),
        ("fp16", (7, 5), True, [PaddedNetwork, PaddedNetwork]),
        ("fp16", (9, 0), False, [PaddedNetwork, PaddedNetwork]),
        ("fp32", (9, 0), True, [PaddedNetwork]),
    ],
)
def test_the_fused_network_runs_only_where_it_builds_for_tensor_cores(
    monkeypatch, precision, capability, triton, expected
):
    pytest.importorskip("triton")
    to = torch.nn.Module.to
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, device, dtype: to(module, dtype))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(runtime, "find_spec", lambda name: triton or None)
    stock = stock_model()
    networks = torch_networks(stock, TEMPLATE, Runtime("torch", precision, "cuda:0"))
    assert [type(network) for network in networks] == expected
    assert torch.equal(networks[-1].module.classifier.weight, stock_model().classifier.weight)  # never rounded


@pytest.mark.gpu
def test_submissions_in_flight_with_every_pair_rechecked_equal_stock(device):
    stock = stock_model()
    expected = one_at_a_time(stock)
    if device == "cpu" and not cpu_has_bf16():
        pytest.skip("this CPU has no bf16")
    chosen = Runtime("torch", "bf16" if device == "cpu" else "fp16", device)
    nli = assemble(torch_networks(stock, TEMPLATE, chosen), TEMPLATE, [1], chosen)
    nli.recheck.margin = 1
    orders = [np.random.default_rng(seed).permutation(len(PREMISES)) for seed in range(3)]
    with ThreadPoolExecutor(len(orders)) as threads:
        results = threads.map(
            lambda order: nli.probabilities(STEPS, PREMISES[order], HYPOTHESES[order], Meter()), orders
        )
    for order, result in zip(orders, results, strict=True):
        np.testing.assert_allclose(result, expected[order], atol=1e-5)


def test_a_tokenizer_works_where_its_file_is_not(tmp_path):
    path = tmp_path / "tokenizer.json"
    Tokenizer(models.WordLevel({"?": 0, "eggs": 1}, "?")).save(str(path))
    sent = pickle.dumps(StepTokenizer(path))
    path.unlink()
    assert pickle.loads(sent)(["eggs", "ham"]).ids.tolist() == [1, 0]
