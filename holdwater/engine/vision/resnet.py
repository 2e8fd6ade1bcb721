"""ResNet-50 under torchvision's parameter names, which is how Places365 publishes its weights."""

import pickle
from pathlib import Path

import torch
from torch import nn

from holdwater.errors import ModelError, first_line


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, stride, padding=1, bias=False), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)
        self.downsample: nn.Module = nn.Identity()
        if inputs != 4 * width:
            projection = nn.Conv2d(inputs, 4 * width, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(4 * width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return (self.bn3(self.conv3(y)) + self.downsample(x)).relu_()


def _stage(inputs: int, width: int, blocks: int, stride: int) -> nn.Sequential:
    rest = (Bottleneck(4 * width, width, 1) for _ in range(blocks - 1))
    return nn.Sequential(Bottleneck(inputs, width, stride), *rest)


class ResNet50(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, padding=3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2 = _stage(64, 64, 3, 1), _stage(256, 128, 4, 2)
        self.layer3, self.layer4 = _stage(512, 256, 6, 2), _stage(1024, 512, 3, 2)
        self.fc = nn.Linear(2048, labels)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(pixels)).relu_(), 3, 2, padding=1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean(dim=(2, 3)))


def load_resnet(path: Path, labels: int) -> nn.Module:
    """The file is a pickle, so nothing but tensors is taken from it."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"--classifier {path} is damaged or holds more than weights, so it is not loaded") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise ModelError(f"--classifier {path} can't be read as a torch checkpoint: {first_line(error)}") from error
    model = ResNet50(labels)
    try:
        weights = {name.removeprefix("module."): value for name, value in saved.get("state_dict", saved).items()}
        if len(weights["fc.bias"]) != labels:
            raise ModelError(f"--classifier {path} has {len(weights['fc.bias'])} outputs for {labels} labels")
        model.load_state_dict(weights)
    except (AttributeError, KeyError, RuntimeError) as error:
        raise ModelError(f"--classifier {path} is not the state dict of a torchvision ResNet-50") from error
    return model.eval().requires_grad_(False)
