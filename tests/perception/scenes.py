"""A scene whose right answers can be worked out by hand, and the plain loop that fast paths are held to."""

import numpy as np
import torch
from PIL import Image

COLOURS = np.array([(200, 0, 0), (0, 100, 0), (0, 0, 50)], np.uint8)
CLASSES = "id,name,r,g,b\n0,roof,255,0,0\n1,grass,0,255,0\n2,water,0,0,255\n"


class Colours:
    """Each label's probability is the mean of its channel."""

    name, labels, size = "colours", ("red", "green", "blue"), (8, 16)

    def classify(self, images):
        return images.mean(axis=(1, 2)) / 255


def stripes():
    """The left half is class 0, and a quarter each is 1 and 2."""
    return np.tile(np.repeat(np.array([0, 0, 1, 2], np.uint8), 4), (8, 1))


def write_scene(folder, stem="a", photo=None, mask=None, suffix=".png", **saving):
    for name in ("images", "masks"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "classes.csv").write_text(CLASSES)
    (photo or Image.fromarray(COLOURS[stripes()])).save(folder / "images" / f"{stem}{suffix}", **saving)
    (mask or Image.fromarray(stripes())).save(folder / "masks" / f"{stem}.png")


def plain_loop(logits, photo, mask, size, mean, std, resample):
    """Probabilities for the whole image, and by id for each view without a class, one view at a time."""
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(size[::-1], resample))
    ids = np.asarray(Image.open(mask).resize(size[::-1], Image.Resampling.NEAREST))

    def classify(view):
        normalised = torch.from_numpy((view / 255 - mean) / std).float().permute(2, 0, 1)[None]
        with torch.no_grad():
            return logits(normalised.contiguous()).softmax(dim=1)[0].numpy()

    return classify(pixels), {int(id_): classify(pixels * (ids != id_)[..., None]) for id_ in np.unique(ids)}


def largest_difference(run, image, whole, without, id_of=lambda name: int(name.removeprefix("class "))):
    rows = [row for row in run.importance.to_pylist() if row["image"] == image]
    ranked = np.argsort(-whole, kind="stable")
    assert {id_of(row["feature"]) for row in rows} == set(without)
    return max(
        max(
            abs(row["probability"] - whole[ranked[row["rank"] - 1]]),
            abs(row["probability_without"] - without[id_of(row["feature"])][ranked[row["rank"] - 1]]),
        )
        for row in rows
    )
