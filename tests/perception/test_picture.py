import io

import numpy as np
from PIL import Image

from holdwater.perception.knowledge import KnowledgeTable, Prediction
from holdwater.perception.legend import Features
from holdwater.perception.picture import draw_picture
from tests.perception.scenes import COLOURS, stripes


def test_only_features_above_importance_5_keep_their_colour():
    names = (r"$\broken$", "_草", "water")
    prediction = Prediction("$a^^$", 0.5, dict.fromkeys(names, 0.1), dict(zip(names, (10, 6, 5), strict=True)))
    photo, features = Image.fromarray(COLOURS[stripes()]), Features(names, stripes().astype(np.int16) + 1)
    drawn = draw_picture(KnowledgeTable("a", (prediction,)), photo, features, {"water": (1, 2, 3)})
    pixels = np.asarray(Image.open(io.BytesIO(drawn)).convert("RGB"))
    upper, lower = np.array_split(pixels, 2)

    def shows(half, colour):
        return (half == colour).all(axis=2).sum() > 1000

    assert [shows(upper, colour) for colour in (*COLOURS, (1, 2, 3))] == [True] * 4
    assert [shows(lower, colour) for colour in COLOURS] == [True, True, False]
