import numpy as np
import pytest
import torch

from holdwater.engine.vision.models import Halving, LoadedModel
from holdwater.engine.vision.preprocessing import Preprocessing
from holdwater.engine.vision.views import Maskable, classify_views
from holdwater.meter import Meter


class Flatten:
    """Returns its pixels, so that any mix-up of views shows."""

    dtype = torch.float32

    def __init__(self, device):
        self.device, self.sizes = torch.device(device), []

    def __call__(self, pixels):
        self.sizes.append(len(pixels))
        return pixels.movedim(1, 3).clone()


@pytest.mark.gpu
@pytest.mark.parametrize("pads", [False, True])
@pytest.mark.parametrize("batch", [1, 4, 7, 128])
def test_batches_have_one_size_and_equal_single_views(batch, pads, device):
    random, counts = np.random.default_rng(0), [0, 0, 0, 0, 0, 3, 30, 1, 0, 0, 0, 0, 0, 0, 0, 0, 2, 9]
    images = [
        Maskable(*random.integers(0, 256, (2, 5, 7, 3), np.uint8), random.integers(0, n + 1, (5, 7), np.int16), n)
        for n in counts
    ]
    network, meter = Flatten(device), Meter()
    model = LoadedModel((), Preprocessing(5, 7, (1 / 256,) * 3), network, "", batch, pads)
    results = list(classify_views(model, enumerate(images), meter))
    assert [tag for tag, _ in results] == list(range(len(images)))
    for (_, rows), (pixels, fill, features, count) in zip(results, images, strict=True):
        views = [pixels, *(np.where(features[..., None] == n + 1, fill, pixels) for n in range(count))]
        np.testing.assert_array_equal(rows * 256, np.reshape(views, (count + 1, -1)))
    full, rest = divmod(sum(counts) + len(counts), batch)
    assert network.sizes == [batch] * full + [batch if pads else rest] * bool(rest)
    assert meter.counts["views"] == sum(counts) + len(counts)


def test_running_out_of_memory_halves_the_batch(caplog):
    class Small(Flatten):
        room = 3

        def __call__(self, pixels):
            if len(pixels) > self.room:
                raise torch.OutOfMemoryError
            return super().__call__(pixels)

    pixels, small = torch.rand(8, 3, 2, 2), Small("cpu")
    network = Halving(small)
    assert torch.equal(network(pixels), pixels.movedim(1, 3))
    assert small.sizes == [2, 2, 2, 2]
    assert "2 images at a time" in caplog.text
    small.room = 0
    with pytest.raises(torch.OutOfMemoryError):
        network(pixels)
