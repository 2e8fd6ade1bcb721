"""Each kind of image and label map gives the right result, or a reject that names the cause."""

import numpy as np
import pytest
from PIL import Image

import holdwater
from holdwater.perception import photos
from tests.perception.scenes import COLOURS, Colours, stripes, write_scene

LEGEND = np.array([(255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
SHARES = {"roof": 0.5, "grass": 0.25, "water": 0.25}


def explain(folder, **options):
    options = {"masks": folder / "masks", "classes": folder / "classes.csv", "classifier": Colours()} | options
    return holdwater.scene(folder / "images", **options)


def by_feature(run, column):
    return {row["feature"]: row[column] for row in run.importance.to_pylist() if row["rank"] == 1}


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def with_corner(pixels, value):
    pixels[0, 0] = value
    return Image.fromarray(pixels)


MASKS = {
    "grey": Image.fromarray(stripes()),
    "16 bits": Image.fromarray(stripes().astype(np.uint16)),
    "grey as RGB": Image.fromarray(stripes()).convert("RGB"),
    "grey with alpha": Image.fromarray(stripes()).convert("LA"),
    "grey as a palette": Image.fromarray(stripes()).convert("P"),
    "colour": Image.fromarray(LEGEND[stripes()]),
    "colour with alpha": Image.fromarray(LEGEND[stripes()]).convert("RGBA"),
    "palette": paletted(stripes(), LEGEND),
    "palette of other colours": paletted(stripes(), [(9, 8, 7), (255, 0, 0), (1, 2, 3)]),
    "renumbered palette": paletted(2 - stripes(), LEGEND[::-1]),
    "larger": Image.fromarray(stripes().repeat(3, 0).repeat(3, 1)),
    "smaller": Image.fromarray(stripes()[::2, ::2]),
}


@pytest.mark.parametrize("kind", MASKS)
def test_every_kind_of_label_map_gives_the_same_features(tmp_path, kind):
    write_scene(tmp_path, mask=MASKS[kind])
    run = explain(tmp_path)
    assert by_feature(run, "pixel_share") == SHARES
    assert by_feature(run, "effect") == pytest.approx({"roof": 100 / 255, "grass": 0, "water": 0})


BAD_MASKS = [
    (with_corner(LEGEND[stripes()], (1, 2, 3)), "1 colour that --classes lacks, such as 1,2,3 on 1 pixel"),
    (paletted(2 - stripes(), [(1, 2, 3), *LEGEND[1::-1]]), "such as 1,2,3 on 32 pixel"),
    (with_corner(stripes(), 255), "the id 255, which --classes lacks; add it, or pass --ignore 255"),
    (with_corner(stripes().astype(np.uint16), 258), "the id 258"),
    (Image.new("L", (16, 16)), "16 by 16 and the image 16 by 8, which is another shape"),
    (Image.new("L", (8, 16)), "as its EXIF tag turns it"),
]


@pytest.mark.parametrize(("mask", "cause"), BAD_MASKS)
def test_a_bad_label_map_costs_only_its_image(tmp_path, mask, cause):
    write_scene(tmp_path, "bad", mask=mask)
    write_scene(tmp_path, "good")
    run = explain(tmp_path)
    assert run.scenes["image"].to_pylist() == ["good"]
    (reject,) = run.rejects.to_pylist()
    assert reject["id"] == "bad" and cause in reject["cause"]


def test_a_colour_map_needs_colours_in_the_classes(tmp_path):
    write_scene(tmp_path, mask=MASKS["colour"])
    assert "needs the columns r, g and b" in explain(tmp_path, classes=None).rejects["cause"][0].as_py()


def test_a_depth_map_is_no_label_map(tmp_path):
    write_scene(tmp_path, mask=Image.fromarray(np.arange(2048, dtype=np.uint16).reshape(32, 64)))
    assert "2,048 classes, and the limit is 1,000" in explain(tmp_path, classes=None).rejects["cause"][0].as_py()


def test_transparent_pixels_and_a_void_id_are_in_no_feature(tmp_path):
    write_scene(tmp_path, "a", mask=with_corner(np.array(MASKS["colour with alpha"]), (9, 9, 9, 0)))
    write_scene(tmp_path, "b", mask=with_corner(stripes(), 255))
    rows = explain(tmp_path, ignore=255, contrasts=0).importance
    assert rows["pixel_share"].to_pylist() == [63 / 128, 0.25, 0.25] * 2


def test_a_one_bit_map_has_the_ids_0_and_1(tmp_path):
    write_scene(tmp_path, mask=Image.fromarray(stripes() == 2))
    assert by_feature(explain(tmp_path), "pixel_share") == {"roof": 0.75, "grass": 0.25}


def test_a_rotated_jpeg_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(np.rot90(COLOURS[stripes()]))
    write_scene(tmp_path, photo=sideways, suffix=".jpg", exif=exif, quality=100, subsampling=0)
    run = explain(tmp_path)
    assert by_feature(run, "effect") == pytest.approx({"roof": 100 / 255, "grass": 0, "water": 0}, abs=0.005)
    assert run.scenes.select(["width", "height"]).to_pylist() == [{"width": 16, "height": 8}]


@pytest.mark.parametrize(
    ("photo", "suffix", "level"),
    [
        (Image.new("L", (16, 8), 100), ".png", 100),
        (Image.fromarray(np.full((8, 16), 100 * 257, np.uint16)), ".png", 100),
        (Image.fromarray(np.full((8, 16), 100 * 257, ">u2")), ".tif", 100),
        (Image.new("RGBA", (16, 8), (100, 0, 0, 255)), ".png", 100),
        (Image.new("RGBA", (16, 8), (0, 0, 0, 51)), ".png", 204),
        (Image.new("LA", (16, 8), (0, 0)), ".png", 255),
        (Image.new("CMYK", (16, 8), (155, 255, 255, 0)), ".tif", 100),
        (paletted(np.zeros((8, 16)), [(100, 0, 0)]), ".gif", 100),
    ],
)
def test_every_kind_of_image_keeps_its_brightness(tmp_path, photo, suffix, level):
    write_scene(tmp_path, photo=photo, suffix=suffix)
    assert explain(tmp_path).scenes["probability"].to_pylist() == pytest.approx([level / 255])


def test_a_bad_image_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MOST_PIXELS", 1000)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2000)
    for stem in ("cut", "good", "no_mask", "text", "torn_mask"):
        write_scene(tmp_path, stem)
    write_scene(tmp_path, "good", suffix=".tif")
    write_scene(tmp_path, "floats", Image.new("F", (16, 8)), suffix=".tif")
    write_scene(tmp_path, "large", Image.new("L", (80, 40)))
    write_scene(tmp_path, "vast", Image.new("L", (800, 400)))
    (tmp_path / "images/cut.png").write_bytes((tmp_path / "images/good.png").read_bytes()[:50])
    (tmp_path / "images/text.png").write_text("hello")
    (tmp_path / "masks/torn_mask.png").write_bytes(b"")
    (tmp_path / "masks/no_mask.png").unlink()
    run = explain(tmp_path)
    assert run.scenes["file"].to_pylist() == ["good.png"]
    causes = {row["id"]: row["cause"] for row in run.rejects.to_pylist()}
    expected = {
        "cut": "the image can't be read",
        "floats": "32-bit",
        "good": "the same stem",
        "large": "more than 1,000 pixels",
        "vast": "more than 1,000 pixels",
        "no_mask": "no_mask.png is not in --masks",
        "text": "the image is damaged",
        "torn_mask": "its label map is damaged",
    }
    assert causes.keys() == expected.keys()
    assert all(expected[stem] in causes[stem] for stem in expected), causes


def test_one_class_has_an_effect_and_no_class_has_a_prediction(tmp_path):
    write_scene(tmp_path, "none", mask=Image.new("L", (16, 8), 255))
    write_scene(tmp_path, "one", mask=Image.new("L", (16, 8), 1))
    run = explain(tmp_path, output=tmp_path / "run", ignore=[255], tables=True, pictures=True)
    assert run.scenes.select(["status", "label", "contrast_labels", "top_feature"]).to_pylist() == [
        {"status": "no_features", "label": "red", "contrast_labels": ["green", "blue"], "top_feature": None},
        {"status": "one_feature", "label": "red", "contrast_labels": ["green", "blue"], "top_feature": "grass"},
    ]
    assert by_feature(run, "importance") == {"grass": 0}
    assert by_feature(run, "effect") == pytest.approx({"grass": 100 / 255})
    assert sorted(path.name for path in run.path.glob("pictures/*")) == ["none.png", "one.png"]


def test_a_class_that_vanishes_at_the_classifiers_size_is_counted(tmp_path):
    write_scene(tmp_path, mask=with_corner(np.zeros((80, 160), np.uint8), 2))
    run = explain(tmp_path)
    assert (run.scenes["features"].to_pylist(), run.stats["features_too_small"]) == ([["roof"]], 1)
