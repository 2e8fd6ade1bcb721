import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from holdwater.benchmarking import check as checking
from holdwater.benchmarking import kernel_trials
from holdwater.benchmarking.measure import Result
from holdwater.cli import bench as commands
from holdwater.engine import tuning
from holdwater.engine.entailment import loading, networks
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.model_files import ModelStore
from holdwater.errors import ModelError
from holdwater.kernels.trial import fault_of, require_close
from holdwater.scoring.nli import plan_nli
from tests.engine.cuda_builds import pretend_cuda_builds
from tests.engine.entailment.small import break_attention, small_checkpoint

SMALL = "cross-encoder/nli-deberta-v3-xsmall"


@pytest.fixture
def brief(monkeypatch, tmp_path):
    """A real model on a few pairs, in torch's fp32 alone, with a cache of its own."""
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path))
    monkeypatch.setattr(loading, "_TRIAL_LENGTHS", [9, 40] * checking._CPU_TAKES_EVERY)
    monkeypatch.setattr(checking, "_TIMED_SECONDS", 1e-9)
    monkeypatch.setattr(checking, "made_up_chains", lambda count: (["Six eggs.", "Eggs."], [(0, 1)]))
    monkeypatch.setattr(checking, "ceiling", lambda *_: Result("ceiling", "", per_second=100))
    monkeypatch.setattr(checking, "contenders", lambda *_: {"torch fp32": Runtime("torch", "fp32", "cpu")})


def test_later_jobs_use_what_check_kept(brief, tmp_path, monkeypatch):
    settings, store = NliSettings(SMALL, device="cpu"), ModelStore()
    assert tuning.measured_rate(settings, store) is None
    monkeypatch.setattr(checking.Race, "_rate", lambda self, model: (model.tokens_per_batch / 8, 42))
    commands.check(output=str(tmp_path / "check.json"), nli=SMALL, device="cpu")
    report = json.loads((tmp_path / "check.json").read_text())
    (timed,) = report["runtimes"]
    assert report["passed"] and 0 < timed["largest_error_in_log_odds"] < 1e-3
    assert timed["seconds_per_million"] == pytest.approx(6.9e6 / 192)

    model = plan_nli(settings, store).load()
    assert (model.runtime, model.tokens_per_batch) == ("torch fp32 on cpu", 1536)
    assert tuning.measured_rate(settings, store) == 192
    assert tuning.measured_rate(replace(settings, backend="onnx"), store) is None

    files = store.find(SMALL, "--nli")
    assert not tuning.read_record(replace(files, revision="another"), "cpu")
    for name, other in (("device_name", "another card"), ("library_versions", {"torch": "3"})):
        with monkeypatch.context() as patch:
            patch.setattr(tuning, name, lambda *_, other=other: other)
            assert not tuning.read_record(files, "cpu")
    next(tmp_path.glob("tuning-*")).write_text('{"torch fp32": {"tokens')
    assert not tuning.read_record(files, "cpu")


def test_a_runtime_that_is_wrong_on_purpose_fails_and_is_not_kept(brief, tmp_path, monkeypatch):
    kernel = networks.disentangled_attention
    monkeypatch.setattr(networks, "disentangled_attention", lambda *given: kernel(*given) * 1.02)
    with pytest.raises(ModelError, match="torch fp32 failed: it is off by"):
        commands.check(output=str(tmp_path / "check.json"), nli=SMALL, device="cpu")
    assert not json.loads((tmp_path / "check.json").read_text())["passed"]
    assert not tuning.read_record(ModelStore().find(SMALL, "--nli"), "cpu")


def test_a_check_that_a_kernel_brings_down_still_writes_its_report(brief, tmp_path, monkeypatch):
    def crash(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(checking, "cpu_trials", lambda: {"attention": crash})
    monkeypatch.setattr(loading.Checkpoint, "load", crash)
    with pytest.raises(ModelError, match="attention failed: CUDA error"):
        commands.check(output=str(tmp_path / "check.json"), nli=SMALL, device="cpu")
    report = json.loads((tmp_path / "check.json").read_text())
    assert (list(report["faults"]), report["record"]) == (["attention", "the rest of the check"], None)


@pytest.mark.parametrize("wrong", [None, *kernel_trials.FUSED_NEEDS])
def test_the_fused_network_is_not_entered_with_a_kernel_that_failed(monkeypatch, wrong):
    pytest.importorskip("triton")
    entered, names = [], kernel_trials.triton_trials("cuda:0", 2, is_fused=True)
    trials = {name: partial(require_close, torch.ones(1), int(name != wrong), 0) for name in names}
    race = SimpleNamespace(enter=lambda name, _: entered.append(name), record={})
    pretend_cuda_builds(monkeypatch, "13.0")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setattr(checking, "cpu_trials", dict)
    monkeypatch.setattr(checking, "triton_trials", lambda *_: trials)
    monkeypatch.setattr(checking, "time_attention", lambda *_: {"32": {"whole 32": 1}})
    monkeypatch.setattr(checking, "Race", lambda *_: race)
    monkeypatch.setattr(checking, "keep_record", lambda *_: "kept")
    checkpoint = SimpleNamespace(config=small_checkpoint().config, files=None)
    checking._verify_and_tune(checkpoint, "cuda:0", {"runtimes": [], "attention_tokens_per_second": {}}, False)
    assert "onnx fp16" in entered
    assert ("torch fp16, fused" in entered) == (wrong is None)


@pytest.mark.gpu
def test_a_triton_kernel_that_is_wrong_on_purpose_fails_and_is_not_chosen(device, monkeypatch):
    pytest.importorskip("triton")
    break_attention(monkeypatch, "whole 32")
    monkeypatch.setattr(kernel_trials, "AWKWARD", (5,))
    monkeypatch.setattr(checking, "BANDS", (32,))
    monkeypatch.setitem(checking.TOKENS_PER_BATCH, "cpu", 1)
    trials = kernel_trials.triton_trials(device, 1, is_fused=True)
    sound = [name for name in ("whole 32", "whole 64") if not fault_of(trials[name])]
    rates = checking.time_attention(device, 1, sound, launches=1)
    assert list(rates["32"]) == ["whole 64"]

    pretend_cuda_builds(monkeypatch, "12.8")
    found = checking.contenders(small_checkpoint(), "cuda:0", rates)
    assert list(found) == ["torch fp32", "torch fp16, plain", "torch fp16, fused", "torch fp16, fused with GELU"]
    assert found["torch fp16, fused"].tuning.attention == ("whole 64",)


@pytest.mark.parametrize(("built", "finding"), [("12.2", "CUDA 12, and torch for CUDA 13"), ("13.0", "works")])
def test_both_cuda_versions_are_compared(monkeypatch, built, finding):
    pretend_cuda_builds(monkeypatch, built)
    found = checking.find_software("cuda:0", "auto")
    assert finding in found["ONNX Runtime"]
    assert "driver 580" in found["Driver"]


def test_a_card_that_torch_misses_is_an_error_unless_the_cpu_is_asked_for(monkeypatch, tmp_path):
    (tmp_path / "nvidiactl").touch()
    monkeypatch.setattr(checking, "_NVIDIA_DEVICE", tmp_path / "nvidiactl")
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "Instruction sets" in checking.find_software("cpu", "cpu")
    with pytest.raises(ModelError, match="CPU build"):
        checking.find_software("cpu", "auto")
