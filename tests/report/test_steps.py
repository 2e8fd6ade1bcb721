"""What an opened question says of each step, in a browser."""

import json
import re
from collections import defaultdict
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pytest

import holdwater
from holdwater import Column, Reply
from holdwater.engine.entailment.protocol import UserEntailment
from tests.labelled import chain, labelled_rows, scored
from tests.released.jobs import RELEASES, furnish
from tests.report.conftest import HOSTILE, SLIP
from tests.scoring.test_judge import QUESTION, WRONG, Marker
from tests.stand_ins import ContainsEntailment, HashedEntailment, SeededGenerator

pytestmark = pytest.mark.usefixtures("undrawn")

EVERY_STEP = """ids => ids.map(id => {
    go("unstable", { open: id, step: 0 });
    const texts = (node, selector) => [...node.querySelectorAll(selector)].map(each => each.textContent);
    const steps = [...document.querySelectorAll(".original button.step")].map(step => {
        step.click();
        const groups = [...document.querySelectorAll(".grounds .group")];
        return {
            badge: texts(step, ".badge")[0],
            groups: groups.map(group => [texts(group, "h4")[0], texts(group, "blockquote b")]),
            quotes: [...document.querySelectorAll(".grounds blockquote")].map(each => each.lastChild.textContent),
            others: texts(document, ".instead summary"),
        };
    });
    return { pointer: texts(document, ".pointer")[0], steps };
})"""


def opened(visit, run, folder, key, width=1280):
    page = visit(holdwater.report(run, folder).path, width)
    page.goto(f"{page.url}#unstable?open={quote(key)}")
    return page


def llama_rows(data, count):
    with (data / "replies/llama31_8b_x5_long.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [row for row in rows if row["id"] in {f"temp_{number}" for number in range(count)}]


def assert_badges_and_panels_agree(run, page):
    """With each other, and with the stored tables."""
    probes = defaultdict(dict)
    for reply in run.table("explanations").to_pylist():
        if reply["supports"] is not None:
            probes[reply["id"]][f"Sample {reply['position'] + 1}"] = reply
    questions = [row for row in run.scores.to_pylist() if row["step_support"]]
    for question, shown in zip(questions, page.evaluate(EVERY_STEP, [row["id"] for row in questions]), strict=True):
        own = probes[question["id"]]
        assert re.search(r"step \d+|none is weak", shown["pointer"])
        assert len(shown["steps"]) == len(question["step_support"])
        for at, step in enumerate(shown["steps"]):
            backing = {name for name, probe in own.items() if probe["supports"][at]}
            assert step["badge"] == f"{round(question['step_support'][at] * len(own))}/{len(own)}"
            sides = {"Borne out": backing, "Not borne out; the nearest step of each": own.keys() - backing}
            expected = {f"{title} ({len(names)})": names for title, names in sides.items() if names}
            assert {title: set(names) for title, names in step["groups"]} == expected
            quoted = [name for _, names in step["groups"] for name in names]
            assert all(text in own[name]["steps"] for name, text in zip(quoted, step["quotes"], strict=True))
            matched = sum(probe["matches"][at] is not None for probe in own.values())
            assert step["others"] == [f"Another measure, match: {matched}/{len(own)}"]
    return sum(len(row["step_support"]) for row in questions)


def test_every_step_of_real_replies_has_one_judgement(data, tmp_path, visit):
    run = holdwater.score(llama_rows(data, 60), nli=HashedEntailment())
    assert assert_badges_and_panels_agree(run, visit(holdwater.report(run, tmp_path).path)) > 150


@pytest.mark.acceptance
def test_every_step_has_one_judgement_with_a_real_model(data, tmp_path, visit):
    run = holdwater.score(llama_rows(data, 60), nli="cross-encoder/nli-deberta-v3-xsmall")
    assert assert_badges_and_panels_agree(run, visit(holdwater.report(run, tmp_path).path)) > 150


@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_stored_opens_with_one_judgement_too(release, tmp_path, visit):
    furnish(tmp_path, release)
    page = visit(holdwater.report(sorted((tmp_path / "finished").iterdir()), tmp_path).path)
    keys = page.evaluate("dataOf('unstable').questions.map(row => [row.run, row.kind, row.id].join('/'))")
    steps = [step for shown in page.evaluate(EVERY_STEP, keys) for step in shown["steps"] if step["badge"]]
    assert len(steps) > 50
    for step in steps:
        sizes = {title.split()[0]: len(names) for title, names in step["groups"]}
        if "/" in step["badge"]:
            assert step["badge"] == f"{sizes.get('Borne', 0)}/{sum(sizes.values())}"
        else:  # only the share was stored, so the panel takes no side
            assert all(title.startswith("The nearest step") for title, _ in step["groups"])
    page.get_by_role("button", name="Close").click()
    page.locator(".tile").first.click()
    assert page.locator(".importance").is_visible()


def test_with_no_mark_the_weakest_step_is_named_or_that_there_is_none(tmp_path, visit):
    steps = ["Penguins are birds", "They swim in cold water"]
    rows = [
        {"id": "odd", "original": chain(steps, "no"), "samples": [chain([steps[0], "Nothing alike"], "no")]},
        {"id": "even", "original": chain(steps, "no"), "paraphrased": [chain(steps, "no")]},
    ]
    page = opened(visit, scored(rows), tmp_path, "odd")
    assert page.locator(".pointer").inner_text() == "Look at step 2, the weakest by support (0/1)."
    assert page.locator(".grounds .differs").inner_text().endswith("Nothing alike")
    page.goto(page.url.replace("odd", "even"))
    assert page.locator(".pointer").inner_text() == "No step is singled out, and none is weak by support or match."
    page.locator(".original .step").first.click()
    assert page.locator(".grounds b").all_inner_texts() == ["Paraphrase 1"]


def test_a_tie_is_no_vote(tmp_path, visit):
    rows = [SLIP, {"id": "tie", "original": chain(["a"], 965), "samples": [chain(["a"], n) for n in (1, 2)]}]
    page = opened(visit, holdwater.score(rows, measure="answers"), tmp_path, "tie")
    assert page.locator(".facts b").last.inner_text() == "the vote is a tie: 965 · 1 · 2"
    page.goto(page.url.replace("=tie", "=slip"))
    assert page.locator(".facts b").last.inner_text() == "the vote says 10 (2 of 3)"


def test_a_link_names_the_id_and_a_bad_one_says_so(tmp_path, visit):
    ids = ["a/b &c=#1", "x" * 300 + "1", "x" * 300 + "2"]
    rows = [{"id": each, "question": f"Number {n}?", "original": ["a"]} for n, each in enumerate(ids)]
    page = opened(visit, holdwater.score(rows, measure="answers"), tmp_path, "gone")
    assert "This page has no question “gone”" in page.locator("dialog").inner_text()
    links = []
    for number in range(3):
        page.get_by_role("button", name="Close").click()
        page.get_by_role("button", name=f"Number {number}?").click()
        page.locator("dialog header button").first.click()
        links.append(page.evaluate("navigator.clipboard.readText()"))
    assert links[0].endswith("open=a%2Fb+%26c%3D%231")
    holdwater.report(holdwater.score(rows[::-1], measure="answers"), tmp_path)
    page.reload()
    for number, link in enumerate(links):
        page.goto(link)
        assert page.locator(".asked").inner_text() == f"Number {number}?"


def test_notes_stand_on_the_steps_of_every_reply(tmp_path, visit, width):
    wrong = chain(["There are 3 * 4 = 12 pens", "Then 12 - 2 = 11 are left"], 11)
    run = holdwater.score([SLIP | {"original": wrong, "samples": [wrong, *SLIP["samples"]]}], measure="audit")
    page, original = opened(visit, run, tmp_path, "slip", width), run.scores.to_pylist()[0]
    (note,) = (each["note"] for each in original["audit_notes"] if each["step"] == 1)
    assert page.locator(".pointer").inner_text() == "Look at step 2, the faulty step."
    assert note in page.locator(".original .step").nth(1).inner_text()
    assert page.locator(".probe .faulty").count() == 1 and note in page.locator(".probe .faulty").inner_text()


def test_a_lone_long_trace_has_findings_and_keeps_its_faulty_step(tmp_path, visit):
    steps = [*(f"We think about part {'abcdefghij'[n % 10] * (n // 10 + 1)}" for n in range(250)), "So 3 * 4 = 13 pens"]
    run = holdwater.score([{"id": "long", "question": "3 boxes hold 4 pens each. How many?", "original": steps}])
    said = holdwater.report(run, tmp_path).findings["Chains of thought"]
    assert "surely wrong" in said[0] and any(each.startswith("Soundness is") for each in said)
    assert not any("Stability" in each for each in said)
    page = opened(visit, run, tmp_path, "long")
    page.get_by_role("button", name="step 251").click()
    box = page.locator(".step", has_text="3 * 4 = 13").bounding_box()
    assert 0 < box["y"] < 720 and "51 more steps" in page.locator(".tests").inner_text()


def denying(_, steps, premises, hypotheses, meter):
    """In place of a model with three labels. Sentences that differ only in a number contradict each other."""
    pairs = [[steps[at] for at in side] for side in (premises, hypotheses)]
    plain = np.array(ContainsEntailment().entail(*pairs))
    loose = ContainsEntailment().entail(*([re.sub(r"\d+", "", text) for text in side] for side in pairs))
    return np.stack([plain, loose - plain], 1)


def test_contradicted_is_apart_from_not_found_and_a_long_context_stays_out(tmp_path, visit, width, monkeypatch):
    monkeypatch.setattr(UserEntailment, "labels", denying)
    facts = ["The bridge opened in 1932.", f"Its arch is made of steel {HOSTILE}."]
    context = [" ".join(facts), "Filler about other things entirely. " * 20_000]
    claims = ["The bridge opened in 1950.", facts[1], "Pelicans nest under it."]
    rows = [{"id": "bridge", "original": claims, "samples": [facts]}, {"id": "sound", "original": facts}]
    rows = [row | {"context": context} for row in rows]
    run = holdwater.score(rows, nli=ContainsEntailment(), measure=["consistency", "grounding"])
    report = holdwater.report(run, tmp_path)
    assert report.path.stat().st_size < 150_000
    said = "Flagged by step grounding: 1 of the 2 originals. Contradicted in 1 and not found in 1."
    assert said in report.findings["Chains of thought"]
    page = visit(report.path, width)
    page.get_by_label("sort by").select_option("-lowest_step_grounding")
    assert page.locator(".list tbody button").all_inner_texts() == ["sound", "bridge"]
    page.get_by_role("button", name="step grounding: contradicted").click()
    page.locator(".list tbody tr").click()
    verdicts = ["contradicted 0.00", "supported 1.00", "not found 0.00"]
    assert page.locator(".badge").all_inner_texts() == verdicts
    beside = page.locator(".original .step span small").all_inner_texts()
    assert beside == [f"step consistency: {verdict}" for verdict in verdicts]
    assert page.locator(".grounds blockquote").first.inner_text() == f"Context contradicted\n{facts[0]}"
    page.get_by_text("Another measure, step consistency").click()
    assert page.locator(".instead details blockquote").all_inner_texts() == [f"Sample 1 contradicted\n{facts[0]}"]


class Shouting(holdwater.Measure):
    """All its columns are for each reply, and the report has never heard of them."""

    name = "shouting"
    columns = tuple(
        Column(name, kind, label, "how loud it is", ("explanations",), on_steps=on_steps)
        for name, kind, label, on_steps in [
            ("calm", pa.float64(), "calmness", ""),
            ("polite", pa.bool_(), "polite", ""),
            ("calm_steps", pa.list_(pa.float64()), "calm", "scores"),
            ("loud", pa.list_(pa.struct({"step": pa.int32(), "word": pa.string(), "raw": pa.binary()})), "loud", ""),
        ]
    )

    def compute(self, shard):
        replies = [reply for question in shard.questions for reply in question.replies]
        return {
            "calm": [float(reply.answer == "7") for reply in replies],
            "polite": [reply.answer == "7" for reply in replies],
            "calm_steps": [[0.25, float("nan")] for _ in replies],
            "loud": [[{"step": 0, "word": HOSTILE, "raw": b"\xff"}] for _ in replies],
        }


def test_a_users_columns_for_each_reply_are_ranked_listed_and_shown(tmp_path, visit):
    run = holdwater.score(labelled_rows(40), tmp_path / "run", measure=["answers", Shouting()])
    said = holdwater.report(run.path).findings["Chains of thought"]
    assert said[0].startswith("Calmness and polite spot wrong answers")
    page = visit(run.path / "report.html")
    assert page.locator("th[aria-sort]").inner_text() == "calmness"
    assert page.locator("#threshold").get_by_label("score").input_value() == "calm"
    page.get_by_role("button", name="polite: no").click()
    assert page.get_by_role("status").inner_text() == f"{run.scores['correct'].to_pylist().count(False)} of 40"
    page.locator(".list tbody tr").first.click()
    assert page.locator(".badge").all_inner_texts() == ["0.25"]
    assert re.search(r"calm: 0.25.*calmness \d\.00 · polite (yes|no)", page.locator(".probe").first.inner_text(), re.S)
    assert page.locator(".original .tests blockquote").inner_text().startswith(f"step 1\nword {HOSTILE}")


def test_a_conversation_is_shown(tmp_path, visit):
    turns = [("user", "Call me Ishmael."), ("assistant", "Hello."), ("user", "Who am I?"), ("assistant", "Ishmael")]
    rows = [{"id": "chat", "messages": [{"role": role, "content": content} for role, content in turns]}]
    page = opened(visit, holdwater.score(rows, measure="answers"), tmp_path, "chat")
    page.get_by_text("The conversation").click()
    assert "Call me Ishmael." in page.locator("#detail").inner_text()


def test_a_failed_reply_shows_its_cause(tmp_path, visit):
    class Failing(SeededGenerator):
        def generate(self, requests):
            failed = Reply("", "failed", cause="the server said 500")
            fails = [(request.temperature == 0) == ("first" in str(request.messages)) for request in requests]
            return [failed if it else reply for it, reply in zip(fails, super().generate(requests), strict=True)]

    asked = [{"id": name, "question": f"How many {name} things?"} for name in ("first", "second")]
    run = holdwater.run(asked, Failing(), samples=1, paraphrases=0, measure="answers")
    page = visit(holdwater.report(run, tmp_path).path)
    page.locator(".card li", has_text="Failed: 1 of the 2 originals.").get_by_text("List them").click()
    page.locator(".list tbody tr").click()
    assert page.locator("dialog .notice").inner_text() == "The original failed: the server said 500"
    page.goto(page.url.replace("open=first", "open=second"))
    assert "It failed: the server said 500" in page.locator(".probe").inner_text()


def test_judged_steps_have_badges_and_the_most_doubted_is_named(tmp_path, visit):
    run = holdwater.score([{"id": "ann", "question": QUESTION, "original": WRONG}], measure="judge", model=Marker())
    page = opened(visit, run, tmp_path, "ann")
    assert page.locator(".badge").all_inner_texts()[:2] == ["0.10", "0.90"]
    assert re.search(r"step 1, the weakest by .* \(0.10\)", page.locator(".pointer").inner_text())
    assert page.locator(".original button").count() == 0


def test_a_note_on_the_whole_reply_is_pointed_out(tmp_path, visit):
    run = holdwater.score([SLIP | {"original": chain(["There are 3 * 4 = 12 pens"], 12), "samples": []}])
    (note,) = run.scores["audit_notes"][0].as_py()
    page = opened(visit, run, tmp_path, "slip")
    assert note["step"] is None and page.locator(".pointer").inner_text() == f"No step is singled out. {note['note']}"
