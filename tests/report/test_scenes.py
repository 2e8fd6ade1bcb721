import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import holdwater
from holdwater.reporting import figures
from holdwater.reporting.scenes import _card
from tests.report.conftest import HOSTILE
from tests.stand_ins import ContainsEntailment, SeededGenerator

ANSWERS = [
    ("a", "Why?", "Hello! It is a meadow because of the grass, in contrast to a beach.", "why"),
    ("b", "Why?", f"🙂🙂 It is a meadow with a probability of 3%. {HOSTILE}", "why"),
    ("b", "How do they differ?", "If both have sky, the effects differ in contrast.", "contrast"),
]


class Greenness:
    name, labels, size = "greenness", ("meadow", "beach", HOSTILE), (16, 16)

    def classify(self, images):
        meadow = 0.2 + 0.6 * images[..., 1].mean((1, 2)) / 255
        return np.stack([meadow, 0.6 * (1 - meadow), 0.4 * (1 - meadow)], 1)


class Colours:
    name, labels = "colours", ("sky", "grass")

    def segment(self, image):
        return (image[..., 1] > 128).astype(np.int64)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    (folder / "images").mkdir()
    for name, horizon in (("a", 4), ("b", 8), ("c", 2)):
        pixels = np.full((16, 16, 3), (0, 255, 0), np.uint8)
        pixels[:horizon] = (0, 0, 255)
        Image.fromarray(pixels).save(folder / f"images/{name}.png")
    scenes = holdwater.scene(
        folder / "images", folder / "seen", classifier=Greenness(), segmenter=Colours(), contrasts=2
    )
    rows = [dict(zip(("image", "question", "answer", "turn"), row, strict=True)) for row in ANSWERS]
    return scenes, holdwater.grade(rows, scenes, folder / "graded")


@pytest.fixture(scope="module")
def report(runs):
    return holdwater.report(runs)


def test_the_papers_figures_and_tables_are_there(report):
    for name in ("sentiment", "social-cues", "causal-terms", "contrastive-terms"):
        assert (report.path.parent / f"report/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert len(report.tables["selectiveness"]) == 3 and len(report.tables["simplicity"]) == 1
    assert (
        "Grass most often drives the prediction. It is the strongest feature in 3 of"
        in report.findings["seen: scenes"][1]
    )
    assert report.findings["graded: dialogue"][0].startswith("1 of 2 answers stick to the table. That leaves out 1")


def test_single_terms_add_up_to_the_graded_frequency(report):
    terms = [row for row in report.tables["terms"].to_pylist() if row["hits"]]
    assert {row["term"]: row["hits"] for row in terms} == {
        "because": 1,
        "if": 1,
        "effect": 1,
        "in contrast": 2,
        "both": 1,
    }
    for name in ("causal", "contrastive"):
        total = sum(row["per_word"] for row in terms if row["list"] == name)
        assert total == pytest.approx(report.tables["style"][f"{name}_terms"][0].as_py())


def test_the_gallery_marks_the_words_at_fault(runs, report, visit):
    page = visit(report.path, 360)
    assert page.locator(".tile .muted").all_inner_texts() == ["b", "a", "c"]
    page.get_by_role("searchbox").fill("differ")
    page.locator(".tile").click()
    assert page.locator("dialog img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True]
    assert HOSTILE in page.locator("dialog .chip").last.text_content()
    answer = runs[1].table("grades").to_pylist()[1]
    assert page.locator(".said").first.text_content() == answer["answer"]
    assert "3%" in page.locator("mark").first.text_content()
    assert page.locator("mark").all_text_contents() == [
        answer["answer"][p["start"] : p["end"]] for p in answer["problems"]
    ]


@pytest.mark.parametrize(("index", "tiles", "part"), [(0, 3, ".importance"), (1, 2, ".turn")])
def test_either_run_alone_gets_a_gallery(runs, tmp_path, monkeypatch, visit, index, tiles, part):
    monkeypatch.setattr(figures, "_chart", lambda *_: b"")
    page = visit(holdwater.report(runs[index], tmp_path).path)
    assert page.locator(".tile").count() == tiles
    page.locator(".tile").first.click()
    assert page.locator(part).first.is_visible()


def test_narrated_runs_are_compared_with_their_stability(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "_chart", lambda *_: b"")
    sampled = holdwater.narrate(runs[0], SeededGenerator(), samples=2, nli=ContainsEntailment())
    tables = holdwater.report([sampled, runs[1]], tmp_path).tables
    agreement = np.mean(sampled.table("stability")["temperature_agreement"].to_pylist())
    assert tables["stability"]["temperature_agreement"].to_pylist() == [pytest.approx(agreement)]
    assert tables["simplicity"]["run"].to_pylist() == ["run 1", "graded"]


def test_regions_are_tied_to_signed_bars(report, visit, width):
    page = visit(report.path, width)
    page.locator(".card li", has_text="most often drives").get_by_text("List them").click()
    assert page.get_by_role("status").inner_text() == "3 of 3"
    page.locator(".tile").first.click()
    page.reload()
    grass, canvas = page.locator(".importance tr", has_text="grass"), page.locator("canvas")
    assert grass.locator("td").all_text_contents() == ["1grass", "", "+30.0", "10"]
    page.locator("dialog .chip", has_text="beach").click()
    assert grass.locator("td").nth(2).inner_text() == "−18.0" and grass.locator(".against").bounding_box()["width"] > 20
    box = canvas.bounding_box()
    canvas.click(position={"x": 0.1 * box["width"], "y": 0.9 * box["height"]})
    assert grass.get_by_role("button").get_attribute("aria-pressed") == "true"
    veils = "c => c.getContext('2d').getImageData(4, 0, 1, c.height).data.filter((_, at) => at % 4 == 3).join()"
    top, *_, bottom = canvas.evaluate(veils).split(",")
    assert int(top) > 0 and int(bottom) == 0
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    page.locator(".importance").evaluate("table => (table.style.marginTop = '1500px')")
    grass.click()
    box = canvas.bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] < grass.bounding_box()["y"] + 720 * (width > 400)


def test_effects_within_noise_are_not_ranked(runs, tmp_path, undrawn, visit):
    class Indifferent(Greenness):
        def classify(self, images):
            return 0.99 / 3 + 0.01 * super().classify(images)

    run = holdwater.scene(runs[0].path.parent / "images", classifier=Indifferent(), segmenter=Colours())
    report = holdwater.report(run, tmp_path)
    said = " ".join(*report.findings.values())
    assert "No cause stands out in 3 images." in said and "drives" not in said and not len(report.tables["features"])
    page = visit(report.path)
    page.locator(".card li", has_text="stands out").get_by_text("List them").click()
    page.locator(".tile").last.click()
    assert page.get_by_text("No effect stands out from noise").is_visible()
    assert page.locator(".importance td:last-child").all_inner_texts() == ["noise", "noise"]
    assert page.locator(".signed i").evaluate_all("all => all.map(bar => bar.offsetWidth)") == [0, 0]


def test_a_tie_of_features_has_no_winner():
    features = pa.table({"feature": list("abcd"), "strongest_in": [1] * 4})
    labels = pa.table({"label": list("wxyz"), "images": [1] * 4})
    card = _card("run", pa.table({"probability": [0.5] * 4, "top_feature": list("abcd")}), labels, features)
    assert [each.claim for each in card.findings] == [
        "No class is seen more than all others.",
        "No one feature drives the prediction most often.",
    ]
