import pytest
import torch
import transformers

from holdwater.engine.model_files import ModelStore
from holdwater.engine.vision import loading, shared_resnet
from holdwater.engine.vision.models import Logits
from holdwater.engine.vision.plan import plan_classifier
from holdwater.engine.vision.resnet import resnet50
from holdwater.engine.vision.settings import VisionSettings
from holdwater.engine.vision.shared_resnet import SharedResNet


def small_resnet(**changes):
    config = transformers.ResNetConfig(**{"hidden_sizes": [256, 256], "depths": [2, 1], "num_labels": 5} | changes)
    return transformers.ResNetForImageClassification(config).eval()


def views():
    pixels = torch.randn(1, 3, 75, 90).repeat(4, 1, 1, 1)
    pixels[1, :, :40], pixels[2, :, 70:, 80:], pixels[3] = -2, -2, torch.randn(3, 75, 90)
    return pixels


@pytest.mark.parametrize(
    "changes",
    [None, {}, {"downsample_in_bottleneck": True}, {"layer_type": "basic", "downsample_in_first_stage": True}],
)
@torch.no_grad()
def test_it_equals_the_plain_module(changes):
    torch.manual_seed(0)
    module = Logits(resnet50(5) if changes is None else small_resnet(**changes)).eval()
    for norm in (part for part in module.modules() if isinstance(part, torch.nn.BatchNorm2d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values += torch.rand_like(values) - 0.5
    pixels = views()
    plain = module(pixels)
    torch.testing.assert_close(SharedResNet(module)(pixels), plain, rtol=0, atol=1e-5 * plain.abs().max().item())


def test_a_view_that_repeats_another_adds_no_work(monkeypatch):
    convolve, counts = shared_resnet.convolve, []

    def counting(table, windows, *rest, **options):
        counts[-1] += len(windows)
        return convolve(table, windows, *rest, **options)

    monkeypatch.setattr(shared_resnet, "convolve", counting)
    network = SharedResNet(Logits(small_resnet()))
    for chosen in ([0], [0, 0], [0, 2], [0, 3]):
        counts.append(0)
        network(views()[chosen])
    alone, repeated, with_small_mask, with_another_image = counts
    assert alone == repeated < with_small_mask < 1.2 * alone < 2 * alone == with_another_image


@pytest.mark.parametrize(
    ("changes", "backend", "features", "runtime"),
    [
        ({}, "auto", {"avx512f"}, "numba"),
        ({}, "auto", {"avx2"}, "onnx"),
        ({}, "torch", {"avx512f"}, "torch"),
        ({"hidden_act": "gelu"}, "auto", {"avx512f"}, "onnx"),
        ({"hidden_sizes": [128, 256]}, "auto", {"avx512f"}, "onnx"),
    ],
)
def test_auto_takes_it_only_where_it_fits(tmp_path, own_cache, monkeypatch, changes, backend, features, runtime):
    small_resnet(**changes).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_processor_type": "ConvNextImageProcessor", "size": 32}')
    monkeypatch.setattr(loading, "cpu_features", lambda: features)
    monkeypatch.setattr(loading, "_network", lambda *_: SharedResNet)  # an export takes seconds
    settings = VisionSettings(tmp_path, backend=backend, device="cpu")
    model = loading.load_classifier(plan_classifier(settings, ModelStore()), settings)
    assert model.runtime == f"{runtime} fp32 on cpu"
