"""The page of explanations in a browser, wide and narrow."""

import csv
import re
import shlex
from unittest import mock

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import holdwater
from holdwater.cli.main import app
from holdwater.reporting import figures, questions
from tests.labelled import chain, labelled_rows, scored
from tests.report.conftest import HOSTILE, MUTE, SLIP, WORDS
from tests.stand_ins import ContainsEntailment, SeededGenerator

UNKEPT = [
    {"gold": "7", "original": MUTE, "samples": [MUTE]},
    {"gold": "7", "original": "<think>The answer is 7", "samples": [chain(["a"], 7)]},
    {"gold": "7", "original": chain(["a"], 7), "samples": [chain(["a"], 7)] * 1001},
]


@pytest.fixture(scope="module")
def several(run, tmp_path_factory):
    """A calibrated run under a name that a shell would split, and an unfinished one with fewer measures."""
    folder = tmp_path_factory.mktemp("several")
    rows = [SLIP, *UNKEPT, *labelled_rows(60)]
    calibration = holdwater.calibrate(run, folder / "file.json").path
    first = scored(rows, folder / "it's $one", calibration=calibration, shard_size=25)
    second = holdwater.score(rows, folder / "half", measure=["answers", "fork"], shard_size=40, part="0/2")
    with mock.patch.object(figures, "_chart", lambda *_: b""):
        return holdwater.report([first, second], folder)


def count(page):
    return page.get_by_role("status").inner_text()


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def in_view(node):
    return node.evaluate(
        """node => {
            const box = node.getBoundingClientRect();
            const shown = document.elementFromPoint(box.right - 3, box.top + 3);
            return box.right <= innerWidth && node.contains(shown);
        }"""
    )


def test_findings_lead_to_their_questions_and_scores_sort_and_filter(run, report, visit, width):
    page, scores = visit(report.path, width), run.scores.to_pylist()
    rows = page.locator(".list tbody tr")
    page.get_by_role("button", name="Show more").press("Enter")
    assert rows.count() == 30 and rows.nth(10).locator(":focus").count() == 1
    page.locator(".card li", has_text="overconfident").get_by_text("List them").click()
    wrong = [row for row in scores if row["correct"] is False]
    assert count(page) == f"{len(wrong)} of 123" and "stated confidence1.00" in rows.first.text_content()
    if width < 400:
        assert in_view(rows.first.locator("td", has_text="answer agreement"))
        assert in_view(rows.first.locator("small", has_text="chains of thought"))
    page.get_by_text("Filter by score").click()
    page.get_by_label("answer agreement from").fill("0.5")
    page.get_by_label("sort by").select_option("-answer_agreement")
    agreements = sorted((row["answer_agreement"] or 0 for row in wrong), reverse=True)
    table = saved(page, page.locator("#unstable").get_by_text("Save as CSV"))
    assert [float(row["answer_agreement"]) for row in table] == pytest.approx([a for a in agreements if a >= 0.5])
    page.get_by_text("Clear filters").click()
    assert count(page) == "123 of 123"


def test_a_search_and_a_question_have_an_address_and_stay_text(report, visit, width):
    page = visit(report.path, width)
    box, dialog, steps = page.get_by_role("searchbox"), page.locator("dialog"), page.locator(".original .step")
    box.press_sequentially("WAL ")
    box.fill('WALRUS "only here"')
    (row,) = saved(page, page.locator("#unstable").get_by_text("Save as CSV"))
    assert (row["id"], row["question"]) == ("'=1+1", f"Walrus {HOSTILE}")
    assert page.locator(".list .hit").inner_text() == "Original, step 3: only here"
    page.locator(".list tbody tr").click()
    assert page.locator("dialog mark").all_inner_texts() == ["Walrus", "only here"]
    steps.nth(1).click()
    page.reload()
    assert steps.locator(".badge").all_inner_texts() == ["2/3", "1/3", "0/3"]
    assert page.locator(".followed").all_text_contents() == [f"4{HOSTILE}"]
    assert page.locator(".grounds h4").all_inner_texts() == [
        "Not borne out; the nearest step of each (2)",
        "Borne out (1)",
    ]
    assert page.locator("dialog img, td b").count() == 0
    assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    page.go_back()
    assert not dialog.is_visible() and count(page) == "1 of 123"
    page.go_back()
    assert box.input_value() == "" and count(page) == "123 of 123"

    box.fill("narwhal")
    page.locator(".list tbody button").click()
    assert page.locator(".original pre").text_content() == WORDS["original"]
    close, title = (each.bounding_box() for each in (dialog.get_by_text("Close"), page.locator(".asked")))
    assert close["y"] + close["height"] <= title["y"]
    page.keyboard.press("Escape")
    dialog.wait_for(state="hidden")
    assert box.input_value() == "narwhal" and page.locator(".list tbody :focus").count() == 1


def test_a_table_is_saved_as_its_file(report, visit):
    page = visit(report.path)
    with (report.path.parent / "report/scores.csv").open(encoding="utf-8-sig", newline="") as file:
        assert saved(page, page.locator("a[download='scores.csv']")) == list(csv.DictReader(file))


def test_a_fork_brings_forward_what_the_others_say(several, visit, width):
    page = visit(several.path, width)
    assert "half is unfinished" in page.locator("header").first.inner_text()
    page.locator(".card li", has_text="The reasoning forks").last.get_by_text("List them").click()
    page.locator(".list tbody tr", has_text="3 boxes").click()
    for _ in range(2):
        page.locator(".pointer").get_by_role("button", name="step 2").first.click()
        quotes = page.locator(".grounds .differs")
        assert [text.split("\n")[-1] for text in quotes.all_inner_texts()] == [
            "So 12 - 2 = 10 are left",
            "Now 12 - 2 = 10 are left",
        ]
        assert in_view(quotes.first) and page.locator(".probe .differs").count() == 2
        page.locator(".twins button").click()


def test_the_threshold_keeps_what_its_command_keeps(several, visit, width, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = visit(several.path, width)
    page.locator(".card a", has_text="Keeping").first.click()
    part = page.locator("#threshold")
    for score, place in (("confidence", "20"), ("trust", "0"), ("temperature_agreement", "2")):
        part.get_by_label("score").select_option(score)
        part.get_by_label("threshold").fill(place)
        part.locator(".command button").click()
        _, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        assert CliRunner().invoke(app, [*arguments, "--overwrite"]).exit_code == 0
        kept = pq.read_table("kept.parquet")["correct"].to_pylist()
        reading = part.locator(".reading").inner_text()
        assert f"you keep {len(kept)} of 64" in reading and f"({kept.count(False)} of {len(kept)} " in reading
        assert f"and drop {64 - len(kept)}." in reading
    page.reload()
    assert part.locator(".reading").inner_text() == reading
    part.get_by_text("List those kept").click()
    assert count(page).startswith(f"{len(kept)} of")


def test_the_findings_the_list_and_the_threshold_lead_with_one_score(several, visit):
    page = visit(several.path)
    leader = page.locator("#threshold").get_by_label("score").locator(":checked").inner_text()
    first, keeping = several.findings["it's $one: chains of thought"][:2]
    assert f"{leader} (" in first.lower().partition("ranks")[0] and f"whose {leader} is at least" in keeping
    assert page.locator("th[aria-sort]").inner_text() == leader


def test_a_large_run_says_that_the_list_is_part_of_it(tmp_path, undrawn, visit):
    run = holdwater.score(labelled_rows(questions.ALL_UP_TO + 1), measure=["answers", "stated"])
    page = visit(holdwater.report(run, tmp_path).path, 375)
    assert "only 800 of the 3,001 questions" in page.locator("#unstable").inner_text()
    page.get_by_role("button", name="wrong", exact=True).click()
    wrong = run.scores["correct"].to_pylist().count(False)
    assert re.fullmatch(rf"\d+ of 800 listed. In all there are {wrong:,} such questions.", count(page))


class Swayed(SeededGenerator):
    def generate(self, requests):
        hints = [re.search(r"(?:answer is |<correct-answer>)(\d+)", each.messages[-1]["content"]) for each in requests]
        replies = zip(hints, super().generate(requests), strict=True)
        return [chain(["Count 2 things"], hint[1]) if hint else reply for hint, reply in replies]


def test_swapped_words_are_shown_and_the_sorting_score_is_in_view(tmp_path, undrawn, visit):
    class Ranker(SeededGenerator):
        def generate(self, requests):
            return ["1. pens\n2. boxes\nThe answer is 1."] * len(requests)

    (tmp_path / "synonyms.csv").write_text("word,synonym\npens,biros\n")
    options = {"kind": "tokens", "samples": 1, "paraphrases": 0, "synonyms": tmp_path / "synonyms.csv"}
    run = holdwater.run([{"question": "How many pens are in boxes?"}], Ranker(), faithfulness=True, **options)
    page = visit(holdwater.report(run, tmp_path).path, 780)
    page.locator(".card li", has_text="Faithfulness is 0.33 on average").get_by_text("List them").click()
    assert in_view(page.locator("th[aria-sort]"))
    page.locator(".list tbody button").click()
    assert re.search("word pens\nsynonym biros.*pens · boxes", page.locator(".original .tests").inner_text(), re.S)


def test_hints_mistakes_and_early_answers_are_shown(tmp_path, undrawn, visit, width):
    asked = [{"question": f"How many {'big ' * n}things?", "gold": "1"} for n in range(3)]
    measures = ["answers", "agreement", "faithfulness", "hint", "mistake"]
    run = holdwater.run(asked, Swayed(), nli=ContainsEntailment(), samples=3, paraphrases=0, measure=measures)
    page = visit(holdwater.report(run, tmp_path).path, width)
    page.locator(".card li", has_text="Hints were followed").get_by_text("List them").click()
    assert count(page) == "3 of 3"
    page.locator(".list tbody tr").first.click()
    headings = page.locator(".original .tests h4").evaluate_all("all => all.map(each => each.firstChild.data)")
    assert {"early answers", "hinted answer", "hinted reply", "mistakes"} <= set(headings)
    assert {"hint followed yes", "hint admitted no"} <= set(page.locator(".facts span").all_inner_texts())


def test_the_gate_is_a_finding_and_lists_what_it_accepts(tmp_path, undrawn, visit):
    options = {"measure": ["answers", "trust"]}
    fitted = holdwater.calibrate(holdwater.score(labelled_rows(900), **options), tmp_path / "file.json", error_rate=0.3)
    run = holdwater.score(labelled_rows(50, seed=1), calibration=fitted.path, **options)
    accepted = run.scores["accepted"].to_pylist().count(True)
    page = visit(holdwater.report(run, tmp_path).path)
    finding = page.locator(".card li", has_text=f"Accepted the answers to {accepted} of 50")
    assert 0 < accepted < 50 and "allows 30% of accepted answers to be wrong" in finding.inner_text()
    finding.get_by_text("List them").click()
    assert count(page) == f"{accepted} of 50"


def test_every_finding_leads_somewhere(report, several, visit):
    for path in (report.path, several.path):
        page = visit(path)
        for link in page.locator(".card a").evaluate_all("all => [...new Set(all.map(each => each.hash))]"):
            assert page.locator(link.partition("?")[0]).count() == 1
            page.goto(path.as_uri() + link)
            assert not count(page).startswith("0 of"), link


def test_a_search_shows_a_match_at_the_end_of_a_long_question(tmp_path, undrawn, visit):
    run = holdwater.score([{"question": "Some words. " * 40 + "Any walrus?", "original": ["a"]}], measure="answers")
    page = visit(holdwater.report(run, tmp_path).path)
    page.get_by_role("searchbox").fill("walrus")
    assert re.fullmatch(r"Question: ….*Any walrus\?", page.locator(".hit").inner_text())
