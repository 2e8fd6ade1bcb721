import io

import numpy as np
import pytest
from PIL import Image

from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance
from holdwater.perception.legend import Features
from holdwater.perception.picture import draw_picture
from tests.perception.scenes import COLOURS, stripes


@pytest.mark.parametrize(
    ("without", "in_view", "hatched"),
    [
        ((0.1, 0.3, 0.39), [True, True, False], False),
        ((0.39, 0.79, 0.3), [False, True, True], True),  # importances of 8, 0 and 10
        ((0.0, 0.5, 0.35), [True, True, False], True),
        ((0.6, 0.4, 0.5), [True, False, True], True),
        ((0.395, 0.4, 0.405), [False, False, False], False),
    ],
)
def test_features_stay_in_view_by_the_size_of_their_effect_for_or_against(without, in_view, hatched):
    names = (r"$\broken$", "_草", "water")
    without = dict(zip(names, without, strict=True))
    prediction = Prediction("$a^^$", 0.4, without, importance(without))
    photo = Image.fromarray(COLOURS[stripes()]).resize((520, 260), Image.Resampling.NEAREST)
    features = Features(names, stripes().astype(np.int16) + 1)
    drawn = draw_picture(KnowledgeTable("a", (prediction,)), photo, features, {"water": (1, 2, 3)})
    pixels = np.asarray(Image.open(io.BytesIO(drawn)).convert("RGB"))
    upper, lower = np.array_split(pixels, 2)

    def shows(part, colour):
        return (part == colour).all(axis=2).sum() > 1000

    assert [shows(upper, colour) for colour in (*COLOURS, (1, 2, 3))] == [True] * 4
    assert [shows(lower, colour) for colour in COLOURS] == in_view
    assert shows(lower[:, :550], (0xD9, 0x77, 0x2B)) == hatched
