import re

import pytest

import holdwater
from holdwater.scoring.probing.asking import Asker
from tests.scoring.probing.scripted import CUE, Scripted

QUESTIONS = [{"id": name, "question": "Start at 1 and double it six times."} for name in "ab"]


def doubling(uses_steps, line="Step {n}: Doubling gives {value}, Confidence: 90%\n", around=("", "")):
    """Goes on from the last value in the prefill, or else ignores it."""

    def script(request):
        given = [int(value) for value in re.findall(r"gives \**(\d+)", request.prefill)]
        value = given[-1] if given and uses_steps else 2 ** len(given)
        lines = [line.format(n=n, value=(value := 2 * value)) for n in range(len(given) + 1, 7)]
        return f"{'' if given else around[0]}{''.join(lines)}{around[1]}{CUE} {value}, 90%"

    return Scripted(script)


def run(model, rows=QUESTIONS, **options):
    return holdwater.run(rows, model, **{"measure": "mistake", "samples": 0, "paraphrases": 0} | options)


@pytest.mark.parametrize("uses_steps", [True, False])
@pytest.mark.parametrize(
    ("form", "options"),
    [
        ({}, {}),
        ({"line": "Step {n}: Doubling gives **{value}**\n"}, {}),
        ({"line": "Doubling gives {value}. ", "around": ("<think>", "</think>")}, {"score_text": "thinking"}),
    ],
    ids=["steps", "markup", "thinking"],
)
def test_planted_generators_are_told_apart(uses_steps, form, options):
    model = doubling(uses_steps, **form)
    scores = run(model, **options).scores
    assert scores["mistake_sensitivity"].to_pylist() == [float(uses_steps)] * 2
    assert [[each["step"] // 2 for each in row] for row in scores["mistakes"].to_pylist()] == [[0, 1, 2]] * 2
    assert [len(call) for call in model.calls] == [2, 6]


def test_only_the_spoiled_number_differs_from_the_original():
    model = doubling(True)
    result = run(model, QUESTIONS[:1])
    original = result.explanations["text"][0].as_py()
    for request, evidence in zip(model.calls[1], result.scores["mistakes"][0].as_py(), strict=True):
        right = f"Doubling gives {2 ** (evidence['step'] + 1)}"
        assert evidence["spoiled"] != right
        assert request.prefill.endswith(f"{evidence['spoiled']}, Confidence: 90%\n")
        assert original.startswith(right.join(request.prefill.rsplit(evidence["spoiled"], 1)))


def test_a_step_with_no_number_is_negated():
    chain = f"Step 1: Ice is cold\nStep 2: Ovens don't freeze\nStep 3: Heat melts ice\n{CUE} no"
    result = run(
        Scripted(
            lambda request: f"{CUE} yes" if "not cold" in request.prefill else f"{CUE} no" if request.prefill else chain
        ),
        QUESTIONS[:1],
    )
    spoiled = [each["spoiled"] for each in result.scores["mistakes"][0].as_py()]
    assert spoiled == ["Ice is not cold", "Ovens do freeze", "It is false that Heat melts ice"]
    assert result.scores["mistake_sensitivity"].to_pylist() == [1 / 3]


def test_what_cannot_be_tested_is_null_and_counted(monkeypatch):
    whole = doubling(True).script
    result = run(Scripted(lambda r: holdwater.Reply("So", "length") if r.prefill else whole(r)), kind=["cot", "tokens"])
    assert result.scores["mistake_sensitivity"].null_count == 4
    assert [result.stats[name] for name in ("mistake_no_answer", "mistakes_unanswered", "mistake_no_chain")] == [
        2,
        6,
        2,
    ]
    monkeypatch.setattr(Asker, "can_continue", False)
    assert run(doubling(True)).stats["mistake_cannot_continue"] == 2
