import csv
import json
import re
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import holdwater
from holdwater import InputError, RunFolderError, SettingsError, statistics
from holdwater.cli.main import app
from holdwater.report import compose, figures
from holdwater.report.files import as_csv
from tests.labelled import chain, labelled_rows, scored
from tests.report.conftest import HOSTILE

FORKED = {
    "id": "=1+1",
    "question": f"Walrus {HOSTILE}",
    "gold": "7",
    "topic": "<b>$^$",
    "original": ["shared start", HOSTILE, "only here"],
    "samples": [["shared start", "x", "y", "z"], ["x", "y", "shared start", HOSTILE, "z"], ["x", "y", "z"], ""],
}
WORDS = {"id": "narwhal", "kind": "tokens", "original": f"1. red\n2. blue\n\n{HOSTILE}", "samples": [["blue", "pink"]]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = [*labelled_rows(120), FORKED, WORDS, {"id": "alone", "original": ["a"]}, {"id": "q0", "original": ["b"]}]
    return scored(rows, tmp_path_factory.mktemp("runs") / "first", shard_size=50)


@pytest.fixture(scope="module")
def report(run):
    return holdwater.report(run.path, by="topic")


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr(figures, "_chart", lambda *_: b"")


def listed(report):
    return json.loads(re.search(r'application/json">(.*?)</script>', report.path.read_text())[1])["questions"]


def test_the_files_hold_what_the_statistics_give(run, report):
    assert report.path == run.path / "report.html"
    for figure in ("auroc-cot", "risk-coverage-cot-1", "stated-cot", "probes-cot-samples", "across-cot"):
        assert (run.path / f"report/{figure}.png").read_bytes().startswith(b"\x89PNG")
    with (run.path / "report/auroc.csv").open(encoding="utf-8-sig") as file:
        stored = {(row["group"], row["score"]): row for row in csv.DictReader(file) if row["kind"] == "cot"}
    for by in (None, "topic"):
        for row in statistics.auroc(run.scores, by=by).to_pylist():
            if row["low"]:
                found = stored[row.get("topic", "all"), row["score"]]
                assert (float(found["auroc"]), float(found["low"])) == (row["auroc"], row["low"])
    left_out = {row["what"]: row["count"] for row in report.tables["left-out"].to_pylist()}
    assert left_out["input rows that could not be read"] == left_out["questions with no usable probe"] == 1


def test_the_findings_say_what_works_and_what_does_not(report):
    chains, words = (" ".join(report.findings[title]) for title in ("Chains of thought", "Ranked words"))
    assert "spots wrong answers best" in chains and "The model is overconfident." in chains
    assert re.search(r"No better than chance: stated confidence \(0\.\d\d\)", chains)
    assert "Correct answers are explained more stably." in chains
    assert "is unknown. That takes a gold answer" in words


def test_the_least_stable_come_first(report):
    agreements = [row["agreement"] for row in listed(report) if row["kind"] == "cot"]
    assert agreements == sorted(agreements) and len(agreements) == 121


def test_a_cell_like_a_formula_stays_text(run, report):
    assert ",'=1+1," in (run.path / "report/least-stable.csv").read_text()
    table = pa.table({"=a": ["=1", " @x", "+1", "-1+1", "\tx", "-1.5", "a=b"], "n": [-1.0] * 7})
    rows = list(csv.reader(as_csv(table).decode("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["'=a", "'=1", "' @x", "'+1", "'-1+1", "'\tx", "-1.5", "a=b"]
    assert rows[1][1] == "-1.0"


def test_search_sort_and_drill_down_in_a_browser(report, visit):
    page = visit(report.path)
    rows = page.locator("#unstable tbody tr")
    assert rows.count() == 10
    page.get_by_role("button", name="Show more").click()
    assert rows.count() == 30
    page.get_by_role("button", name=re.compile("^agreement")).click()
    assert rows.first.locator("td").nth(2).inner_text() == "1.00"

    page.get_by_role("searchbox").fill("WALRUS only here")
    assert page.get_by_role("status").inner_text() == "1 of 122"
    rows.click()
    steps = page.locator(".original .step")
    assert steps.locator("small").all_inner_texts() == ["2/3", "1/3", "0/3"]
    assert steps.nth(1).locator("span").inner_text() == f"{HOSTILE}\nthe reasoning forks here"
    assert len(set(steps.evaluate_all("all => all.map(step => getComputedStyle(step).backgroundColor)"))) == 3
    steps.nth(1).click()
    assert page.locator(".followed").all_text_contents() == [f"2{HOSTILE}"]
    assert page.locator(".probe.faded").count() == 3 and "left out: empty" in page.locator(".probe").last.inner_text()
    assert page.locator("dialog img, td b").count() == 0
    page.keyboard.press("Escape")

    page.get_by_role("searchbox").fill("narwhal")
    rows.click()
    assert steps.locator("small").all_inner_texts()[:2] == ["0/1", "1/1"]
    assert page.locator(".original pre").text_content() == WORDS["original"]


def test_the_page_fits_a_phone(report, visit):
    page = visit(report.path)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#unstable tbody tr").first.click()
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")


def test_runs_side_by_side_with_faithfulness(tmp_path):
    runs = [scored(labelled_rows(30), tmp_path / f"{k}/run", top_k=k) for k in (2, 3)]
    for run, slope in zip(runs, (1, -1), strict=True):
        scores = run.scores
        faithfulness = pa.array(0.5 + slope * (scores["temperature_agreement"].to_numpy() - 0.5))
        scores = scores.set_column(scores.column_names.index("faithfulness"), "faithfulness", faithfulness)
        pq.write_table(scores, run.path / "scores/000000000000.parquet")
    report = holdwater.report(runs)
    assert report.findings["2/run: chains of thought"][-1].startswith("Stabler explanations are more faithful.")
    assert report.findings["3/run: chains of thought"][-1].startswith("Stabler explanations are less faithful.")
    assert report.tables["faithfulness"]["pearson"].to_pylist()[1::2] == pytest.approx([1, -1])
    assert report.tables["settings"].to_pylist()[0] == {"setting": "top_k", "run 2/run": "2", "run 3/run": "3"}
    assert (runs[0].path / "report/faithfulness-cot.png").exists()


def test_confidence_is_judged_on_the_same_rows_as_answer_agreement(run, tmp_path, undrawn):
    rows = [*labelled_rows(30), {"id": "mute", "gold": "7", "original": ["a"], "samples": [["a"]]}]
    calibrated = scored(rows, calibration=holdwater.calibrate(run, tmp_path / "file.json").path)
    judged = {row["score"]: row for row in holdwater.report(calibrated, tmp_path).tables["auroc"].to_pylist()}
    assert judged["confidence"]["wrong"] == judged["answer_agreement"]["wrong"]
    assert judged["temperature_agreement"]["wrong"] == judged["confidence"]["wrong"] + 1


def test_many_groups_are_pooled_and_the_page_says_so(run, tmp_path, undrawn):
    report = holdwater.report(run, tmp_path, by=["id", "level"])
    rows = [row for row in report.tables["scores"].to_pylist() if row["score"] == "temperature_agreement"]
    sizes = {row["group"]: row["questions"] for row in rows if row["kind"] == "cot"}
    assert len(sizes) == 26 and sizes["q0 · 0"] == 1 and sizes["(99 others)"] == sizes["all"] - 24
    assert "has 123 groups by id, level" in report.path.read_text()


def test_long_replies_are_shortened_within_the_budget(tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr(compose, "_LIST_BYTES", 400_000)
    steps = [f"{number} " + "<" * 1200 for number in range(25)]
    rows = [{"original": steps, "samples": [steps[:10]] * 40} for _ in range(8)]
    report = holdwater.report(scored(rows), tmp_path)
    questions = listed(report)
    assert 2 <= len(questions) < 8 == len(report.tables["least-stable"]) and report.path.stat().st_size < 500_000
    first = questions[0]
    assert len(first["probes"]) < first["probe_count"] == 40 and first["support"][9:11] == [40, 0]
    assert first["original"]["steps"][0].endswith("…")


def test_a_run_with_no_probes_or_labels_still_gets_a_page(tmp_path, undrawn, visit):
    report = holdwater.report(scored([{"original": chain(["a"], 1), "tag": None}]), tmp_path, by="tag")
    assert report.findings["Chains of thought"][0].startswith("Stability is unknown.")
    assert "No question has a usable probe." in visit(report.path).locator("#unstable").inner_text()


def test_an_unfinished_run_is_marked(tmp_path, undrawn):
    run = scored(labelled_rows(4), tmp_path / "half", shard_size=2, part="0/2")
    assert "half is unfinished: this covers 2 of 4 rows." in holdwater.report(run).path.read_text()
    (run.path / "scores/000000000000.parquet").write_bytes(b"torn")
    with pytest.raises(RunFolderError, match="can't be read"):
        holdwater.report(run.path)
    (run.path / "shards/000000000000.json").unlink()
    with pytest.raises(InputError, match="nothing to report"):
        holdwater.report(run.path)


def test_the_command_replaces_an_earlier_report_and_nothing_else(run, tmp_path, undrawn):
    result = CliRunner().invoke(app, ["report", "--by", "topic", "level", str(run.path), "-o", str(tmp_path)])
    assert "spots wrong answers best" in result.output and "a · 0" in (tmp_path / "report/scores.csv").read_text()
    (tmp_path / "report/mine.png").touch()
    assert (tmp_path / "report/across-cot.png").exists()
    holdwater.report(run, tmp_path)
    assert (tmp_path / "report/mine.png").exists() and not (tmp_path / "report/across-cot.png").exists()


def test_bad_requests_are_refused(run):
    for runs, options, message in [
        (run, {"by": "model"}, "the run first has no column 'model'; it has id"),
        (run, {"by": "early_answers"}, "holds lists"),
        (run, {"group": "topic"}, "unknown option 'group'"),
        (run, {"output": "page.html"}, "is the folder that report.html goes into"),
        ([run, run.path], {}, "given twice"),
        ([], {}, "needs a run"),
        (scored([{"original": ["a"]}]), {}, "needs an `output` folder"),
    ]:
        with pytest.raises(SettingsError, match=message):
            holdwater.report(runs, **options)


def test_importing_holdwater_loads_no_library_of_the_report():
    code = "import sys, holdwater.cli.main; print({'scipy', 'sklearn', 'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
