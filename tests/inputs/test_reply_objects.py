import json
import math

import pytest

from holdwater.inputs import open_questions
from tests.inputs.reading import column, read, write

TOKENS = [{"token": "a", "logprob": -0.5, "top_logprobs": []}, {"token": "b", "logprob": 0}]
THOUGHT = "<think>\nHm.\n</think>\n\n7"


def first_replies(given):
    """The same reply as a row of its own, as an original and as a sample."""
    rows = ({"id": "a", **given}, {"id": "a", "text": given}, {"original": given}, {"samples": [given]})
    return [read([row])[0]["replies"][0] for row in rows]


@pytest.mark.parametrize(
    "given", [[-0.5, 0], TOKENS, {"content": TOKENS}, {"token_logprobs": [-0.5, 0.0]}, json.dumps([-0.5, 0])]
)
def test_forms_of_logprobs(given):
    assert column(first_replies({"text": "7", "logprobs": given}), "logprobs") == [[-0.5, 0.0]] * 4


@pytest.mark.parametrize(
    "bad",
    [[math.nan], [-1, 0.2], [-1, None], [-1, -9999.0], ["-1"], [False], [-math.inf], {"a": 1}, "[-1 -2]", "-3,5", 3.5],
)
def test_wrong_logprobs_are_left_out_with_a_warning(bad, caplog):
    assert {(each["text"], each["logprobs"]) for each in first_replies({"text": "7", "logprobs": bad})} == {("7", None)}
    assert caplog.text.count("The log-probabilities of 1 reply are left out. In the input, row 1,") == 4


@pytest.mark.parametrize("given", [[-0.5, 1.2e-7], [None, -0.5, 0]])
def test_a_rounding_and_a_null_first_token(given):
    assert column(first_replies({"text": "7", "logprobs": given}), "logprobs") == [[-0.5, 0.0]] * 4


def test_a_single_logprob_is_a_sum(tmp_path):
    (row,) = read(write(tmp_path / "a.csv", "id,text,logprobs\nq,1,-30\nq,2,-0.25\nq,3,5\nq,4,true\n"))
    assert column(row["replies"], "summed_logprob") == [-30, -0.25, None, None]
    assert column(first_replies({"text": "7", "cumulative_logprob": -3.5})[1:], "summed_logprob") == [-3.5] * 3


@pytest.mark.parametrize(
    ("given", "reason", "cause"),
    [
        ({"finish_reason": "eos_token"}, "stop", None),
        ({"finish_reason": "FinishReason.STOP"}, "stop", None),
        ({"finish_reason": {"type": "stop", "matched": 2}}, "stop", None),
        ({"finish_reason": "stop", "stop_reason": "Question"}, "stop", None),
        ({"finish_reason": "unknown"}, None, None),
        ({"finish_reason": {"type": "length"}}, "length", None),
        ({"finish_reason": "FinishReason.MAX_TOKENS"}, "length", None),
        ({"done_reason": "length"}, "length", None),
        ({"stop_reason": "max_tokens"}, "length", None),
        ({"finish_reason": "repetition"}, "length", "ended with repetition"),
        ({"finish_reason": "error"}, "length", "ended with error"),
        ({"finish_reason": "a new word"}, "length", "ended with a new word"),
        ({"finish_reason": "content_filter", "text": ""}, "failed", "ended with content_filter"),
    ],
)
def test_finish_reasons(given, reason, cause):
    given = {"text": "7"} | given
    for rows in ([{"original": "o", "samples": [given]}], [{"id": 1, "text": "o"}, {"id": 1, **given}]):
        reply = read(rows)[0]["replies"][1]
        assert (reply["finish_reason"], reply["cause"]) == (reason, cause)


@pytest.mark.parametrize(
    "refusal", [{"content": None, "refusal": "I can't do 2."}, [{"type": "refusal", "refusal": "I can't do 2."}]]
)
def test_a_refusal_is_no_answer(refusal):
    reply = read([{"original": "7", "samples": [refusal]}])[0]["replies"][1]
    assert (reply["text"], reply["finish_reason"]) == (None, "failed")
    assert reply["cause"] == "the model refused: I can't do 2."


@pytest.mark.parametrize(
    ("given", "text", "reason"),
    [
        ({"content": "7", "reasoning_content": "Hm.", "finish_reason": "stop"}, THOUGHT, "stop"),
        ({"text": "7", "reasoning": "<think>Hm.</think>", "finish_reason": "MAX_TOKENS"}, THOUGHT, "length"),
        ({"text": THOUGHT, "reasoning": "Hm."}, THOUGHT, None),
        ({"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "7"}]}, THOUGHT, None),
        ({"content": None, "reasoning": "Hm.", "finish_reason": "length"}, "<think>\nHm.", "length"),
        ({"content": "Hm.", "reasoning": "Hm.", "finish_reason": "length"}, "<think>\nHm.", "length"),
        ({"content": None, "finish_reason": " Length."}, "", "length"),
        ({"text": "7", "reasoning": True, "logprobs": -3.5, "finish_reason": 1}, "7", None),
    ],
)
def test_parts_of_a_reply(given, text, reason):
    assert {(reply["text"], reply["finish_reason"]) for reply in first_replies(given)} == {(text, reason)}


def test_the_items_of_a_response_without_the_response():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    said = {"type": "message", "role": "assistant", "status": "incomplete", "content": [{"type": "text", "text": "7"}]}
    (reply,) = read([{"original": [thought, said]}])[0]["replies"]
    assert (reply["text"], reply["finish_reason"]) == (THOUGHT, "length")


def test_columns_beside_an_original():
    row = {"original": "7", "samples": ["8"], "reasoning": "Hm.", "finish_reason": "length"}
    (plain,), (mapped,) = read([row]), read([row], column={"reasoning": "reasoning"})
    assert [(reply["text"], reply["finish_reason"]) for reply in plain["replies"]] == [("7", "length"), ("8", None)]
    assert plain["reasoning"] == "Hm." and "input_finish_reason" not in plain
    assert mapped["replies"][0]["text"] == THOUGHT


def test_a_list_of_golds_is_a_json_array():
    rows = [{"question": "q", "original": "o", "gold": gold} for gold in (["Zoë", 4.0, None], [], ["a"])]
    for opened in (read(rows), read(rows, open_questions)):
        assert column(opened, "gold") == ['["Zoë", "4"]', None, '["a"]']


def test_a_missing_gold_in_csv(tmp_path):
    path = write(tmp_path / "a.csv", "question;original;gold\nq;o;NA\nq;o;N/A\nq;o;#N/A\nq;o;2,5\nq;o;Na\n")
    for opened in (read(path), read(path, open_questions)):
        assert column(opened, "gold") == [None, None, None, "2,5", "Na"]
    assert read([{"original": "o", "gold": "NA"}])[0]["gold"] == "NA"


@pytest.mark.parametrize(
    ("written", "golds"),
    [
        ("1250,5;2,125;12.000;7;#DIV/0!", ["1250,5", "2.125", "12000", "7", None]),
        ("2,125;12.000;n/a;NaN", ["2,125", "12.000", None, None]),
        ("1,2;2,125;0.125", ["1,2", "2,125", "0.125"]),
        ("1,2;2,125;x", ["1,2", "2,125", "x"]),
    ],
)
def test_the_whole_column_shows_a_decimal_comma(tmp_path, written, golds):
    path = write(tmp_path / "a.csv", "question;original;gold" + "".join(f"\nq;o;{gold}" for gold in written.split(";")))
    assert column(read(path), "gold") == column(read(path, open_questions), "gold") == golds
