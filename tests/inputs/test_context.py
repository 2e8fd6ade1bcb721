"""The optional columns: `context` and `conversation`."""

import pyarrow as pa
import pytest

import holdwater
from holdwater.inputs import cells, open_questions
from tests.inputs.reading import column, read, replies, write

TURNS = [
    {"role": "system", "content": "An apple costs 2, and a pear 5."},
    {"role": "user", "content": "Three apples."},
    {"role": "assistant", "content": "Anything else?"},
    {"role": "user", "content": "A pear. Total?"},
]


def said(text):
    return [{"role": "assistant", "content": text}]


@pytest.mark.parametrize(
    ("given", "passages"),
    [
        ("One.", ["One."]),
        (["One.", None, " ", "Two."], ["One.", "Two."]),
        ([{"page_content": "One.", "metadata": {}}, {"id": 2, "text": "Two."}], ["One.", "Two."]),
        ([["Rome", ["One.", " Two."]]], ["Rome One. Two."]),
        ({"title": ["Rome"], "sentences": [["One.", "Two."]]}, ["One. Two."]),
        ({"Rome": "One.", "Oslo": "Two."}, ["Rome: One.", "Oslo: Two."]),
        (None, None),
    ],
)
def test_forms_of_a_context(given, passages):
    row = {"id": 1, "question": "Q", "Context": given}
    for rows in (read([row | {"original": "o"}]), read([row | {"text": "o"}] * 2), read([row], open_questions)):
        assert column(rows, "context") == [passages]


def test_a_context_in_csv(tmp_path):
    path = write(tmp_path / "a.csv", 'original,context\no,"[""One."", ""Two.""]"\no,[1] says so.\no,\n')
    assert column(read(path), "context") == [["One.", "Two."], ["[1] says so."], None]


def test_a_context_that_is_too_long_or_differs_is_a_reject():
    rows = read([{"original": "o", "context": "x" * (cells.LONGEST_CONTEXT + more)} for more in (0, 1)])
    assert column(rows, "cause") == [None, "its `context` has 2,000,001 characters; the limit is 2,000,000"]
    assert "two different `context`" in read([{"id": 1, "text": "o", "context": text} for text in "ab"])[0]["cause"]


def test_an_input_without_them_gains_no_column():
    for row in ({"original": "o"}, {"messages": [TURNS[-1], *said("11")]}):
        assert not read([row])[0].keys() & {"context", "conversation"}
    assert "context" not in read([{"question": "Q"}], open_questions)[0]
    assert read([{"original": "o", "conversation": "c7"}])[0]["input_conversation"] == "c7"


@pytest.mark.parametrize(
    "rows",
    [
        [{"id": 1, "messages": TURNS + said(text)} for text in ("11", "12")],
        [{"prompt": TURNS, "completion": said(text)} for text in ("11", "12")],
        [{"prompt": TURNS[:2], "completions": [TURNS[2:] + said(text) for text in ("11", "12")], "question": None}],
        [{"question": TURNS, "samples": [said("11"), said("12")]}],
    ],
)
def test_they_reach_the_scores_and_survive_rescoring(tmp_path, rows):
    holdwater.score([row | {"context": "Prices."} for row in rows], tmp_path, measure="trust")
    again = holdwater.score(tmp_path, measure="trust")
    assert again.scores.select(["context", "conversation"]).to_pylist() == [
        {"context": ["Prices."], "conversation": TURNS}
    ]
    assert again.explanations["text"].to_pylist() == ["11", "12"]


def test_a_reply_keeps_turns_that_are_its_own():
    (row,) = read([{"id": 1, "messages": turns + said("11")} for turns in (TURNS, TURNS[1:], TURNS)])
    assert (row["conversation"], column(row["replies"], "conversation")) == (TURNS, [None, TURNS[1:], None])


@pytest.mark.parametrize("wrap", [str, said])
def test_completions_are_grouped_by_their_prompt(wrap):
    pairs = [("A?", wrap("1")), ("B?", wrap("2")), ("A?", None), ("A?", wrap("3"))]
    prompts = {text: text if wrap is str else [{"role": "User ", "content": text}] for text in ("A?", "B?")}
    rows = [{"prompt": prompts[asked], "completion": reply} for asked, reply in pairs]
    for source in (rows, pa.Table.from_pylist(rows)):
        a, b = read(source)
        assert (a["question"], replies(a)) == ("A?", [("original", "1"), ("sample", None), ("sample", "3")])
        assert (b["question"], replies(b)) == ("B?", [("original", "2")])


def test_a_runs_context_reaches_its_scores():
    class Model:
        name = "canned"

        def generate(self, requests):
            return ["Step 1: It says so.\nFinal Answer: 2"] * len(requests)

    run = holdwater.run([{"question": "How many?", "context": "Two."}], Model(), measure="trust", paraphrases=0)
    assert run.scores["context"].to_pylist() == [["Two."]]
