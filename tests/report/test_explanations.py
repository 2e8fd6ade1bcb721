import csv
import json
import re
import subprocess
import sys

import pyarrow as pa
import pytest
from pyarrow.dataset import dataset
from typer.testing import CliRunner

import holdwater
from holdwater import InputError, RunFolderError, SettingsError, statistics
from holdwater.cli.main import app
from holdwater.reporting import compose
from holdwater.reporting.files import as_csv
from tests.labelled import chain, labelled_rows, scored
from tests.report.conftest import MUTE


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
    assert "wrong answers about equally well" in chains and "Taken together, the replies are overconfident." in chains
    assert re.search(r"No better than chance: .*stated confidence \(0\.\d\d\)", chains)
    assert "Correct answers are explained more stably." in chains
    assert "is unknown. That takes a gold answer" in words


def test_the_least_stable_come_first(report):
    agreements = [row["agreement"] for row in report.tables["least-stable"].to_pylist() if row["kind"] == "cot"]
    assert agreements == sorted(agreements) and len(agreements) == 121


def test_a_cell_like_a_formula_stays_text(run, report):
    assert ",'=1+1," in (run.path / "report/least-stable.csv").read_text()
    table = pa.table({"=a": ["=1", " @x", "+1", "-1+1", "\tx", "-1.5", "a=b"], "n": [-1.0] * 7})
    rows = list(csv.reader(as_csv(table).decode("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["'=a", "'=1", "' @x", "'+1", "'-1+1", "'\tx", "-1.5", "a=b"]
    assert rows[1][1] == "-1.0"


def with_score(run, name, values):
    """The run as it would be had its measures given these values."""
    scores = run.scores.drop_columns([name] * (name in run.scores.column_names)).append_column(name, [values])
    manifest = run.manifest | {
        "columns": run.manifest["columns"] | {"scores": [*run.manifest["columns"]["scores"], name]}
    }
    return holdwater.Run(manifest, run.stats, lambda it: dataset(scores if it == "scores" else run.table(it)), run.path)


def test_runs_side_by_side_with_faithfulness(tmp_path):
    runs = []
    for top_k, slope in ((2, 1), (3, -1)):
        run = scored(labelled_rows(30), tmp_path / f"{top_k}/run", top_k=top_k)
        runs.append(
            with_score(run, "faithfulness", 0.5 + slope * (run.scores["temperature_agreement"].to_numpy() - 0.5))
        )
    report = holdwater.report(runs)
    assert report.findings["2/run: chains of thought"][-1].startswith("Stabler explanations are more faithful.")
    assert report.findings["3/run: chains of thought"][-1].startswith("Stabler explanations are less faithful.")
    assert report.tables["faithfulness"]["pearson"].to_pylist()[1::2] == pytest.approx([1, -1])
    assert report.tables["settings"].to_pylist()[0] == {"setting": "top_k", "run 2/run": "2", "run 3/run": "3"}
    assert (runs[0].path / "report/faithfulness-cot.png").exists()


def test_confidence_is_judged_on_the_same_rows_as_answer_agreement(run, tmp_path, undrawn):
    rows = [*labelled_rows(30), {"id": "mute", "gold": "7", "original": MUTE, "samples": [MUTE]}]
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
    questions = [row for row in listed(report) if "probes" in row]
    assert 2 <= len(questions) < 8 == len(report.tables["least-stable"]) and report.path.stat().st_size < 500_000
    assert len(listed(report)) == 8 and f"room for the replies of {len(questions)}." in report.path.read_text()
    first = questions[0]
    assert len(first["probes"]) < first["probe_count"] == 40 and first["original"]["steps"][0]["text"].endswith("…")
    assert [step["judged"]["matches"]["count"] for step in first["original"]["steps"][9:11]] == [40, 0]


def test_a_run_with_no_probes_or_labels_still_gets_a_page(tmp_path, undrawn, visit):
    report = holdwater.report(scored([{"original": chain(["a"], 1), "tag": None}]), tmp_path, by="tag")
    assert "1 question with no usable probe, so each reply is read alone" in report.path.read_text()
    page = visit(report.path)
    page.locator(".list tbody tr").click()
    assert page.locator(".step").all_inner_texts() == ["1\na"] and page.locator("figure img[alt*=probes]").count() == 0


def test_a_run_with_no_probes_has_no_vote_and_the_threshold_names_the_other(tmp_path, undrawn, visit):
    measure, rows = ["answers", "trust"], labelled_rows(30)
    alone = [row | {"samples": [], "paraphrased": []} for row in [*rows, {"gold": "7", "original": MUTE}]]
    runs = [holdwater.score(each, measure=measure) for each in (alone, rows)]
    report = holdwater.report(runs, tmp_path)
    assert {row["run"] for name in ("auroc", "scores") for row in report.tables[name].to_pylist()} == {"run 2"}
    votes = [[each for each in report.findings[f"run {n}: chains of thought"] if "A vote" in each] for n in (1, 2)]
    right = runs[1].scores["majority_correct"].to_pylist().count(True) / 30
    assert votes[0] == [] and f"right {right:.0%} of the time" in votes[1][0]
    assert visit(report.path).locator("#threshold").get_by_label("run").input_value() == "run 2"


def test_an_unfinished_run_is_marked(tmp_path, undrawn, caplog):
    run = scored(labelled_rows(4), tmp_path / "half", shard_size=2, part="0/2")
    assert "half is unfinished: this covers 2 of 4 rows." in holdwater.report(run).path.read_text()
    assert "half is unfinished" in caplog.text
    (run.path / "scores/000000000000.parquet").write_bytes(b"torn")
    with pytest.raises(RunFolderError, match="missing or damaged"):
        holdwater.report(run.path)
    (run.path / "shards/000000000000.json").unlink()
    with pytest.raises(InputError, match="nothing to report"):
        holdwater.report(run.path)


def test_the_command_replaces_an_earlier_report_and_nothing_else(run, tmp_path, undrawn):
    result = CliRunner().invoke(app, ["report", "--by", "topic", "level", str(run.path), "-o", str(tmp_path)])
    assert "spot wrong answers" in result.output and "a · 0" in (tmp_path / "report/scores.csv").read_text()
    (tmp_path / "report/mine.png").touch()
    assert (tmp_path / "report/across-cot.png").exists()
    holdwater.report(run, tmp_path)
    assert (tmp_path / "report/mine.png").exists() and not (tmp_path / "report/across-cot.png").exists()


def test_bad_requests_are_refused(run):
    for runs, options, message in [
        (run, {"by": "model"}, "the run first has no column 'model'; it has id"),
        (run, {"by": "step_support"}, "holds lists"),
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


def marked(correct, **row):
    return {"gold": "7", "original": chain(["a"], 7 if correct else 8)} | row


def test_a_tie_has_no_winner_and_replies_left_out_are_counted(tmp_path, undrawn):
    rows = [marked(n % 2, samples=[chain(["a" if n % 2 else "b"], 7)], model="xy"[n // 20]) for n in range(40)]
    report = holdwater.report(scored([*rows, {"gold": "7", "original": MUTE}]), tmp_path)
    said, html = " ".join(report.findings["Chains of thought"]), report.path.read_text()
    assert "about equally well" in said and "best" not in said and "The model" not in said
    assert "Both rates leave out 1 with" in said and "That leaves out 1 with no stated confidence" in said
    assert "1 with no answer counts as wrong" in html and "holds the replies of 2 models" in html


def test_a_fair_auroc_on_few_questions_is_too_few_to_tell():
    table = pa.table({"x": [2.5, *range(3, 12), *range(10)], "correct": [True] * 10 + [False] * 10})
    (row,) = statistics.auroc(table, "x").to_pylist()
    assert row["auroc"] > 0.68 and row["low"] < 0.5 and row["verdict"] == "too few to tell"


def test_means_that_differ_are_seen_to(tmp_path, undrawn):
    run = scored([marked(n % 2, samples=[["a"]]) for n in range(40)], tmp_path / "run")
    agreement = [0.401 + 0.003 * (n % 2) + 0.0001 * (n % 3 - 1) for n in range(40)]
    report = holdwater.report(with_score(run, "temperature_agreement", agreement))
    said = " ".join(report.findings["Chains of thought"])
    assert "only slightly more stably. They have sample agreement 0.404 against 0.401" in said


def test_the_suggested_threshold_keeps_more_than_half_where_that_is_better(tmp_path, undrawn):
    rows = [marked(True, original=chain(["a"], 7 if n >= 4 else 8, 50 + n)) for n in range(-2, 48)]
    said = " ".join(holdwater.report(scored(rows), tmp_path).findings["Chains of thought"])
    assert "Keeping 88% of the answers cuts the error rate from 12% to 0%." in said


def test_a_chart_with_nothing_to_see_is_only_a_file(tmp_path, undrawn):
    report = holdwater.report(scored([{"original": ["a"], "samples": [["a"]]}]), tmp_path)
    assert (tmp_path / "report/probes-cot-samples.png").exists() and "<figure>" not in report.path.read_text()


def test_groups_that_share_questions_are_compared(tmp_path, undrawn, visit, width):
    rows = [marked(model == "x" or n % 2, question=f"q{n}", model=model) for model in "xy" for n in range(30)]
    run = scored(rows)
    report, found = holdwater.report(run, tmp_path, by="model"), holdwater.compare(run, by="model")
    assert report.tables["differences"] == found.table
    assert report.findings["y against x: chains of thought"] == found.findings["y against x, cot"][1:]
    page = visit(report.path, width)
    page.locator(".card li", has_text="Accuracy is lower in y").get_by_text("List them").click()
    assert page.get_by_role("status").inner_text() == "30 of 60"


def test_the_screens_loss_is_no_headline_but_unread_golds_are(tmp_path, undrawn):
    run = scored([marked(True, samples=[chain(["a"], 7)])])
    run.stats |= {"screen_matched": 9, "screen_unmatched": 9, "screen_checked": 5, "golds": 9, "golds_unread": 9}
    report = holdwater.report(run, tmp_path)
    top, _, made = report.path.read_text().partition('<section id="made"')
    assert "--screen lost" in made and "--screen lost" not in top
    assert '<p class="notice">Most golds' in top


def test_unfinished_replies_lead_the_findings_of_a_run_with_no_probes(tmp_path, undrawn):
    rows = [marked(True), marked(True), marked(False), {"gold": "7", "original": "<think>Let me see"}]
    first, *_ = holdwater.report(scored(rows), tmp_path).findings["Chains of thought"]
    assert first.startswith("Unfinished: 1 of the 4 originals.") and "against 33% of the rest" in first


def test_a_score_that_reads_the_same_as_the_leader_is_not_called_weaker(tmp_path, undrawn):
    run = scored([marked(n < 30, samples=[chain(["a"], 7)]) for n in range(60)])
    nearly = [1.0] * 29 + [0.4, 0.5] + [0.0] * 29
    report = holdwater.report(with_score(run, "temperature_agreement", nearly), tmp_path)
    assert re.search(
        r"As good, within that range: .*sample agreement \(1.00\)", report.findings["Chains of thought"][0]
    )
