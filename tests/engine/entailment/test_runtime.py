import pytest

from holdwater.engine import devices, onnx_session
from holdwater.engine.entailment import runtime
from holdwater.engine.entailment.runtime import choose_runtime
from holdwater.engine.tuning import Tuning
from holdwater.errors import ModelError
from tests.engine.cuda_builds import pretend_cuda_builds
from tests.engine.entailment.test_networks import SIZES, V3

DEBERTA, OTHER = {"model_type": "deberta-v2", **SIZES, **V3}, {"model_type": "bert"}
VNNI, BF16, AMX = "avx512vnni", "avx512bf16", "amx-bf16"


@pytest.fixture
def machine(monkeypatch):
    def pretend(*features, onnx_cuda="13.0", starts=True):
        for module in (devices, runtime):
            monkeypatch.setattr(module, "cpu_features", lambda: frozenset(features))
        pretend_cuda_builds(monkeypatch, onnx_cuda, starts)

    return pretend


@pytest.mark.parametrize(
    ("features", "device", "config", "backend", "precision", "expected"),
    [
        ([], "cuda:0", DEBERTA, "auto", "auto", "onnx fp16 on cuda"),
        ([], "cuda:0", DEBERTA, "auto", "bf16", "torch bf16 on cuda"),
        ([], "cpu", DEBERTA, "auto", "auto", "onnx fp32 on cpu"),
        ([], "cpu", DEBERTA, "torch", "auto", "torch fp32 on cpu"),
        ([BF16], "cpu", DEBERTA, "auto", "auto", "torch bf16 on cpu"),
        ([VNNI, BF16], "cpu", DEBERTA, "auto", "auto", "torch int8 on cpu"),
        ([VNNI, BF16], "cpu", OTHER, "auto", "auto", "torch bf16 on cpu"),
        ([VNNI, BF16, AMX], "cpu", DEBERTA, "auto", "auto", "torch bf16 on cpu"),
        ([VNNI, BF16], "cpu", DEBERTA, "onnx", "auto", "onnx fp32 on cpu"),
        (["avx512f"], "cpu", DEBERTA, "auto", "fp32", "torch fp32 on cpu"),
        (["avx512f"], "cpu", OTHER, "auto", "fp32", "onnx fp32 on cpu"),
    ],
)
def test_auto_follows_its_table(machine, features, device, config, backend, precision, expected):
    machine(*features)
    assert str(choose_runtime(backend, precision, device, config)) == expected


def test_a_cpu_build_of_onnx_runtime_on_a_gpu(machine, caplog):
    machine(onnx_cuda=None)
    assert str(choose_runtime("auto", "auto", "cuda:0", DEBERTA)) == "torch fp16 on cuda"
    assert "CPU build" in caplog.text
    with pytest.raises(ModelError, match="install onnxruntime-gpu"):
        choose_runtime("onnx", "auto", "cuda:0", DEBERTA)


def test_onnx_runtime_for_another_cuda_than_torch(machine, caplog):
    machine(onnx_cuda="12.8")
    assert str(choose_runtime("auto", "auto", "cuda:0", DEBERTA)) == "torch fp16 on cuda"
    assert "built for CUDA 12, and torch for CUDA 13" in caplog.text
    assert choose_runtime("onnx", "auto", "cuda:0", DEBERTA).backend == "onnx"


@pytest.mark.parametrize(("built", "cause"), [("12.8", "built for CUDA 12"), ("13.0", "libcudnn")])
def test_onnx_runtime_that_cannot_start_cuda_is_known_before_any_export(machine, built, cause):
    machine(onnx_cuda=built, starts=False)
    assert choose_runtime("auto", "auto", "cuda:0", DEBERTA).backend == "torch"
    with pytest.raises(ModelError, match=cause):
        choose_runtime("onnx", "auto", "cuda:0", DEBERTA)


@pytest.mark.gpu
def test_the_example_graph_runs(device):
    onnx_session._run_an_example(device if onnx_session.onnx_has_cuda() else "cpu")


@pytest.mark.parametrize(
    ("backend", "precision", "expected"),
    [
        ("auto", "auto", "torch fp16"),
        ("onnx", "auto", "onnx fp16"),
        ("auto", "fp32", "torch fp32"),
        ("auto", "bf16", "torch bf16"),
    ],
)
def test_auto_takes_the_fastest_that_the_record_has(machine, backend, precision, expected):
    machine()
    rates = {("onnx", "fp16"): 30, ("torch", "fp16"): 60, ("torch", "fp32"): 4}
    record = {kind: Tuning(tokens_per_batch=rate, pairs_per_second=rate) for kind, rate in rates.items()}
    chosen = choose_runtime(backend, precision, "cuda:0", DEBERTA, record)
    assert (str(chosen), chosen.tuning) == (f"{expected} on cuda", record.get(chosen[:2], Tuning()))


@pytest.mark.parametrize(
    ("features", "device", "config", "precision", "message"),
    [
        ([], "cpu", DEBERTA, "int8", "VNNI"),
        ([VNNI], "cpu", OTHER, "int8", "DeBERTa-v3"),
        ([VNNI], "cuda:0", DEBERTA, "int8", "for CPUs"),
        ([], "cpu", DEBERTA, "bf16", "BF16"),
        ([], "cpu", DEBERTA, "fp16", "for GPUs"),
    ],
)
def test_a_precision_that_the_device_lacks_is_refused(machine, features, device, config, precision, message):
    machine(*features)
    with pytest.raises(ModelError, match=message):
        choose_runtime("auto", precision, device, config)
