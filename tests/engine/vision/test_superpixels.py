import numpy as np
import pytest
from PIL import Image
from skimage import data

import holdwater
from holdwater.engine.vision.superpixels import PLACES, superpixel_places
from tests.perception.scenes import Colours


@pytest.mark.parametrize("photo", [data.coffee, data.astronaut])
def test_each_region_lies_where_its_name_says(photo):
    places = superpixel_places(Image.fromarray(photo()))
    assert len(np.unique(places)) == len(PLACES)
    for id_, name in enumerate(PLACES):
        at = np.argwhere(places == id_) * 3 / len(places)
        row, column = at.mean(axis=0) // 1
        assert np.mean(abs(at - (row + 0.5, column + 0.5)).max(axis=1) > 1) < 0.01  # half a cell beyond its own
        assert [word in name for word in ("top", "bottom", "left", "right")] == [
            *(row == 0, row == 2),
            *(column == 0, column == 2),
        ]


def test_regions_follow_an_edge_that_is_off_the_grid():
    pixels = np.full((192, 192, 3), 255, np.uint8)
    pixels[75:] = (0, 90, 0)
    places = superpixel_places(Image.fromarray(pixels))
    assert (places[:73] < 3).all() and (places[77:] >= 3).all()


def test_any_photo_is_explained_with_no_model_and_places_merge_like_classes(tmp_path):
    for width, height in ((1, 1), (3000, 2)):
        Image.new("RGB", (width, height), "red").save(tmp_path / f"{width}.png")
    options = {"rename": dict.fromkeys(PLACES[:3], "top"), "ignore": "centre", "models": tmp_path / "empty"}
    run = holdwater.scene(tmp_path, classifier=Colours(), segmenter="superpixels", contrasts=0, **options)
    assert run.scenes["features"].to_pylist() == [["top", "left side", *PLACES[5:]]] * 2
    assert run.importance["effect"].to_pylist() == pytest.approx(run.importance["pixel_share"].to_pylist())
