"""Every way to run the model against stock transformers, on small random weights."""

from collections import Counter

import numpy as np
import onnx
import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from holdwater.engine.devices import cpu_features, cpu_has_bf16
from holdwater.engine.entailment.deberta import LeanDeberta, is_lean_deberta
from holdwater.engine.entailment.loading import assemble, torch_networks, write_graph
from holdwater.engine.entailment.model import NetworkEntailment
from holdwater.engine.entailment.networks import FusedNetwork, OnnxNetwork, PackedNetwork
from holdwater.engine.entailment.runtime import Runtime
from holdwater.engine.entailment.tokens import PairTemplate, SortedPairs, TokenisedSteps
from holdwater.engine.onnx_session import OnnxSession, onnx_has_cuda
from holdwater.engine.tuning import Tuning
from holdwater.errors import ModelError
from holdwater.meter import Meter

TEMPLATE = PairTemplate([1], [2], [2], [0, 0, 0, 1, 1], window=48, pad_id=0)
SIZES = {"vocab_size": 50, "hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 256, "num_labels": 3}
V3 = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "position_buckets": 16,
    "max_position_embeddings": 48,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pooler_hidden_size": 128,
}
VARIANTS = {
    "v3": {},
    "v2": {"conv_kernel_size": 3, "conv_act": "gelu"},
    "own position weights": {"share_att_key": False, "position_buckets": -1},
    "absolute positions": {"position_biased_input": True},
}
STEPS = TokenisedSteps(np.random.default_rng(0).integers(3, 50, 97, np.int32), np.cumsum([0, 0, 1, 5, 9, 22, 60]))
PREMISES, HYPOTHESES = np.array([[0, 1], [1, 2], [5, 4], [3, 2], [4, 4], [2, 3], [0, 0]]).T


def stock_model(variant="v3"):
    torch.manual_seed(0)
    shape = SIZES | {"num_hidden_layers": 2, "initializer_range": 0.08}
    if variant == "bert":
        config = transformers.BertConfig(**shape)
    else:
        config = transformers.DebertaV2Config(**shape | V3 | VARIANTS[variant])
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(std=0.1)
    return model


def one_at_a_time(stock):
    results = []
    for pair in zip(PREMISES[:, None], HYPOTHESES[:, None], strict=True):
        inputs = SortedPairs(STEPS, *pair, TEMPLATE).batch(0, 1, pads=True).padded()
        results.append(stock(**{name: torch.tensor(value) for name, value in inputs.items()}).logits.softmax(-1)[0, 1])
    assert np.ptp(results) > 0.04  # or any constant would pass
    return np.array(results)


def probabilities(network, budget=100):
    model = NetworkEntailment(network, TEMPLATE, [1], "test")
    model.tokens_per_batch = budget
    assert model.is_asynchronous == (network.device.type == "cuda")
    return model.probabilities(STEPS, PREMISES, HYPOTHESES, Meter())


@pytest.mark.gpu
@pytest.mark.parametrize("variant", [*VARIANTS, "bert"])
def test_torch_equals_stock(device, monkeypatch, variant):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # or v2's convolution has 10 bits
    stock = stock_model(variant)
    expected = one_at_a_time(stock)
    (network,) = torch_networks(stock, TEMPLATE, Runtime("torch", "fp32", device))
    assert isinstance(network, PackedNetwork) == (variant in ("v3", "own position weights") and device == "cpu")
    assert is_lean_deberta(stock.config.to_dict()) == (variant not in ("bert", "absolute positions"))
    np.testing.assert_allclose(probabilities(network), expected, atol=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize(("fuses_gelu", "dtype", "tolerance"), [(False, torch.half, 1e-2), (True, torch.float, 1e-5)])
def test_the_fused_network_equals_stock(device, fuses_gelu, dtype, tolerance):
    pytest.importorskip("triton")
    stock = stock_model()
    expected, tuning = one_at_a_time(stock), Tuning(attention=("whole 32", "whole 64"), fuses_gelu=fuses_gelu)
    fused = FusedNetwork(LeanDeberta(stock, TEMPLATE.window).to(device, dtype), device, tuning)
    # A card's Triton multiplies fp32 as TF32.
    np.testing.assert_allclose(probabilities(fused), expected, atol=tolerance if device == "cpu" else 1e-2)


@pytest.mark.parametrize(("fuses_gelu", "launches"), [(False, 8), (True, 7)])
def test_a_layer_launches_at_most_eight_kernels(monkeypatch, fuses_gelu, launches):
    pytest.importorskip("triton")
    from holdwater.kernels import disentangled_attention_triton, encoder_triton

    launched = Counter()

    class Kernel:
        def __getitem__(self, grid):
            return lambda *_, **__: launched.update(["triton"])

    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if not func.is_view and "empty" not in func.__name__:
                launched[func.__name__] += 1
            return func(*args, **kwargs or {})

    for module in (disentangled_attention_triton, encoder_triton):
        for name in (name for name in vars(module) if name.endswith("_kernel")):
            monkeypatch.setattr(module, name, Kernel())
    lean, batch = LeanDeberta(stock_model(), 48), SortedPairs(STEPS, PREMISES, HYPOTHESES, TEMPLATE).batch(0, 99, False)
    monkeypatch.setattr(lean, "classify", lambda hidden: hidden)
    for layers, expected in ((2, 1 + launches + 8), (1, 1 + 8)):  # the embedding is one launch, the last layer eight
        lean.layers = lean.layers[-layers:]
        launched.clear()
        with Operations():
            FusedNetwork(lean, "cpu", Tuning(fuses_gelu=fuses_gelu))(batch)
        assert launched.total() == expected, launched


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("variant", "precision", "tolerance"), [("v2", "fp32", 1e-5), ("v3", "fp16", 1e-2), ("bert", "fp32", 1e-5)]
)
def test_onnx_equals_stock(device, tmp_path, variant, precision, tolerance):
    stock = stock_model(variant)
    expected = one_at_a_time(stock)
    path = write_graph(stock, TEMPLATE, precision, tmp_path)
    network = OnnxNetwork(path, 3, device if onnx_has_cuda() else "cpu")
    for budget in (1, 1000):
        np.testing.assert_allclose(probabilities(network, budget), expected, atol=tolerance)
    if variant != "bert":
        assert_lean(onnx.load(path).graph, layers=2)


def assert_lean(graph, layers):
    operators = [node.op_type for node in graph.node]
    assert not {"GatherElements", "GatherND", "Softmax"} & set(operators)
    tensors = {value.name: value.type.tensor_type for value in graph.value_info}
    shapes = {name: [dim.dim_param or dim.dim_value for dim in each.shape.dim] for name, each in tensors.items()}
    for name, tensor in tensors.items():
        if tensor.elem_type not in (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16):
            assert str(shapes[name]).count("length") <= 1
    attentions = [node.input for node in graph.node if node.op_type == "MultiHeadAttention"]
    assert len(attentions) == layers
    for q, k, v, projection_bias, padding_mask, bias in attentions:
        assert projection_bias == padding_mask == ""  # with a padding mask, CUDA would take the unfused kernel
        assert shapes[bias] == ["batch", 2, shapes[q][1], "length"]
        assert len({tensors[name].elem_type for name in (q, k, v, bias)}) == 1


@pytest.mark.parametrize(("variant", "precision"), [("v3", "bf16"), ("v3", "int8"), ("v2", "bf16")])
def test_coarse_cpu_precisions_are_close_and_come_with_fp32(variant, precision):
    if not (cpu_has_bf16() if precision == "bf16" else "avx512vnni" in cpu_features()):
        pytest.skip(f"this CPU has no {precision}")
    stock = stock_model(variant)
    expected = one_at_a_time(stock)
    coarse, precise = torch_networks(stock, TEMPLATE, Runtime("torch", precision, "cpu"))
    assert 1e-5 < np.abs(probabilities(coarse) - expected).max() < 0.02
    np.testing.assert_allclose(probabilities(precise), expected, atol=1e-5)


class Scripted:
    """A network whose probability for a pair follows from its length."""

    device, pads = torch.device("cpu"), False

    def __init__(self, by_length=lambda length: length / 50, most_tokens=1000):
        self.by_length, self.most_tokens = by_length, most_tokens

    def __call__(self, batch):
        if len(batch.ids) > self.most_tokens:
            raise torch.OutOfMemoryError
        p = torch.tensor([self.by_length(length) for length in np.diff(batch.offsets)], dtype=torch.float32)
        return torch.stack([1 - p, p], 1).log()


def test_running_out_of_memory_halves_the_batch():
    meter = Meter()
    model = NetworkEntailment(Scripted(most_tokens=50), TEMPLATE, [1], "test")
    result = model.probabilities(STEPS, PREMISES, HYPOTHESES, meter)
    np.testing.assert_allclose(result * 50, [4, 9, 48, 17, 47, 17, 3], rtol=1e-5)
    assert (meter.counts["nli_pairs"], meter.counts["nli_pairs_cut"]) == (7, 1)
    assert meter.counts["batches_halved"] > 0
    with pytest.raises(ModelError, match="even one NLI pair"):
        probabilities(Scripted(most_tokens=10))


def test_a_halved_budget_recovers():
    network = Scripted(most_tokens=50)
    model = NetworkEntailment(network, TEMPLATE, [1], "test")
    model.probabilities(STEPS, PREMISES, HYPOTHESES, Meter())
    assert model._share * model.tokens_per_batch < 60
    network.most_tokens = model.tokens_per_batch
    model.probabilities(STEPS, np.tile(PREMISES, 400), np.tile(HYPOTHESES, 400), Meter())
    assert model._share == 1


@pytest.mark.parametrize(
    ("length", "window", "shape"), [(37, 512, (819, 40)), (512, 512, (16, 512)), (99, 99, (330, 99))]
)
def test_a_gpu_batch_is_aligned_and_budgeted_by_its_squared_length(length, window, shape):
    steps = TokenisedSteps(np.ones(length - 3, np.int32), np.array([0, 0, length - 3]))
    pairs = SortedPairs(steps, np.zeros(1000, int), np.ones(1000, int), TEMPLATE._replace(window=window))
    mask = pairs.batch(0, 32_768, pads=True, on_gpu=True).padded()["attention_mask"]
    assert mask.shape == shape
    assert set(mask.sum(axis=1)) == {length}


def test_an_overflow_is_an_error():
    with pytest.raises(ModelError, match="--precision fp32"):
        probabilities(Scripted(lambda length: float("nan")))


def test_only_close_calls_are_asked_again():
    model = assemble([Scripted(), Scripted(lambda _: 0.7)], TEMPLATE, [1], Runtime("torch", "int8", "cpu"))
    meter = Meter()
    result = model.probabilities(STEPS, PREMISES, HYPOTHESES, meter)
    np.testing.assert_allclose(result, [0.08, 0.18, 0.96, 0.7, 0.94, 0.7, 0.06], rtol=1e-5)
    assert (meter.counts["nli_pairs"], meter.counts["nli_pairs_rechecked"]) == (7, 2)


def test_labels_are_not_asked_again_and_a_missing_one_is_nan():
    model = assemble([Scripted(), Scripted(lambda _: 0.7)], TEMPLATE, [1], Runtime("torch", "int8", "cpu"))
    entailed, contradicted = model.labels(STEPS, PREMISES, HYPOTHESES, Meter()).T
    np.testing.assert_allclose(entailed, [0.08, 0.18, 0.96, 0.34, 0.94, 0.34, 0.06], rtol=1e-5)
    assert np.isnan(contradicted).all()
    assert model.labels(STEPS, PREMISES[:0], HYPOTHESES[:0], Meter()).shape == (0, 2)


def test_a_session_that_falls_back_to_the_cpu_is_an_error(monkeypatch):
    from types import SimpleNamespace

    import onnxruntime

    asked = {}

    def session(path, options, providers, enable_fallback):
        asked.update(providers[0][1], enable_fallback=enable_fallback)
        return SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: SimpleNamespace(cuda_stream=77))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1000, 8000))
    with pytest.raises(ModelError, match=r"would have run on the CPU.*--backend torch"):
        OnnxSession("model.onnx", "cuda:1")
    assert (asked["device_id"], asked["user_compute_stream"], asked["gpu_mem_limit"]) == ("1", "77", "800")
    assert asked["enable_fallback"] is False
    assert asked["enable_skip_layer_norm_strict_mode"] == "1"
    assert int(asked["sdpa_kernel"]) & (2 | 8) == 2  # the kernel that takes a bias, and not cuDNN's
