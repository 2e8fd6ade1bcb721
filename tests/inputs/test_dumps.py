"""What trainers, APIs and scripts save, read as it is."""

import json
from pathlib import Path

import pandas as pd
import pytest

import holdwater
from holdwater.errors import InputError
from holdwater.inputs import open_questions
from tests.inputs.reading import column, read, replies, write

FILES = Path(__file__).parent / "files"
ASKED = "What is 3 + 4?"
THOUGHT = "<think>\nAdd.\n</think>\n\n7"


def scores(name, *names, **mapped):
    table = holdwater.score(FILES / name, measure="trust", column=mapped).scores
    return [tuple(row.values()) for row in table.select(names).to_pylist()]


@pytest.mark.parametrize(
    ("name", "mapped", "correct"),
    [
        ("trl_completions.jsonl", {}, None),
        ("trl_completions.jsonl", {"gold": "answer"}, True),
        ("trl_completions.jsonl", {"original": "completion", "question": "prompt"}, None),
        ("responses_rollouts.jsonl", {"gold": "expected_answer"}, True),
        ("responses_rollouts.jsonl", {"gold": "expected_answer", "original": "response"}, True),
        ("gemini_batch.jsonl", {}, None),
    ],
)
def test_two_questions(name, mapped, correct):
    assert scores(name, "answer", "correct", **mapped) == [("42", correct), ("15", correct)]


@pytest.mark.parametrize("mapped", [{}, {"text": "message"}, {"original": "message.content"}])
def test_ollamas_chat_replies(mapped):
    assert scores("ollama_chat.jsonl", "status", "answer", **mapped) == [("empty", "42"), ("unfinished", None)]


@pytest.mark.parametrize(
    ("name", "names", "expected"),
    [
        ("european_golds.csv", ["correct"], [(True,)] * 4),
        ("decimal_gold.csv", ["correct"], [(True,)]),
        ("sorted_words.jsonl", ["correct", "answer_agreement"], [(False, 0)]),
        ("loop.jsonl", ["answer", "majority_answer"], [(None, "45")]),
        ("cut_off.jsonl", ["status", "answer"], [("unfinished", None)]),
        ("lone_reply.jsonl", ["status"], [("no_probes",), ("ok",)]),
    ],
)
def test_files_that_are_easily_misread(name, names, expected):
    assert scores(name, *names) == expected


def test_ollamas_tokens_are_no_context():
    (row,) = read(
        [{"model": "m", "response": "7", "thinking": "Add.", "done": True, "done_reason": "stop", "context": [1]}]
    )
    assert replies(row) == [("original", THOUGHT)] and "context" not in row


def test_summed_logprobs_break_a_tie():
    assert scores("summed_logprobs.jsonl", "majority_answer", "logprob", "mean_logprob") == [("2", -30, None)]


@pytest.mark.parametrize("reply", ["original", "samples"])
@pytest.mark.parametrize("path", ["outputs.*.", "outputs[*].", "outputs."])
def test_rows_under_a_key(reply, path):
    mapped = {reply: path + "prediction", "gold": path + "target"}
    assert scores("wrapped_rows.json", "answer", "correct", **mapped) == [("15", False), ("42", False)]


def test_other_ways_to_rows_under_a_key(tmp_path):
    assert scores("wrapped_rows.json", "gold", original="prediction", gold="target") == [("42",), ("15",)]
    assert scores("wrapped_rows.json", "answer", samples="outputs.*.prediction") == [("15",), ("42",)]
    rows = [{"question": text, "original": "7"} for text in "ab"]
    for wrapped in ({"samples": rows}, {"seeds": [1], "details": dict(enumerate(rows))}):
        path = write(tmp_path / "a.json", json.dumps(wrapped, indent=1))
        assert column(read(path), "question") == column(read(path, open_questions), "question") == ["a", "b"]


def test_one_questions_replies_are_not_taken_for_rows():
    outputs = [{"id": number, "prompt": ASKED, "text": text} for number, text in enumerate("78")]
    (row,) = read([{"outputs": outputs}], column={"samples": "outputs.*.text"})
    assert replies(row) == [("original", "7"), ("sample", "8")]


@pytest.mark.parametrize(
    ("mapped", "cause"),
    [
        ({"id": "model", "text": "reply"}, "id=model makes the whole input one question"),
        ({"id": "model", "original": "reply"}, "id=model makes the whole input one question"),
        ({"original": "error"}, "original=error, no row has a reply with text"),
        ({"samples": "outputs"}, "samples=outputs, no row has a reply with text: the input, row 1 has no original"),
    ],
)
def test_a_mapping_that_leaves_nothing_to_score(mapped, cause):
    rows = [{"model": "m", "prompt": text, "reply": "7", "error": "", "outputs": [{"said": "7"}]} for text in "ab"]
    with pytest.raises(InputError, match=cause):
        read(rows, column=mapped)


def test_verls_rollouts_are_grouped_within_a_step():
    prompt = f"system\nBe brief.\nuser\n{ASKED}\nassistant\n"
    rollouts = [(1, "7"), (1, "8"), (2, "7")]
    first, second = read([{"input": prompt, "output": said, "gts": "7", "score": 1, "step": n} for n, said in rollouts])
    assert (first["question"], first["gold"], second["step"]) == (ASKED, "7", 2)
    assert replies(first) == [("original", "7"), ("sample", "8")]


def test_verls_generations():
    row = {"prompt": [{"role": "user", "content": ASKED}], "responses": ["7", "8"], "reward_model": {"ground_truth": 7}}
    (row,) = read([row])
    assert (row["question"], row["gold"], len(row["replies"])) == (ASKED, "7", 2)


def test_anthropics_batch(tmp_path):
    content = [{"type": "thinking", "thinking": "Add."}, {"type": "text", "text": "7"}]
    message = {"type": "message", "role": "assistant", "model": "m", "content": content, "stop_reason": "max_tokens"}
    results = {
        "a": {"type": "succeeded", "message": message},
        "b": {"type": "errored", "error": {"type": "error", "error": {"message": "Overloaded"}}},
        "c": {"type": "expired"},
    }
    params = {"system": "Be brief.", "messages": [{"role": "user", "content": ASKED}]}
    write(tmp_path / "in.jsonl", [{"custom_id": key, "params": params} for key in results])
    write(tmp_path / "out.jsonl", [{"custom_id": key, "result": result} for key, result in results.items()])
    a, b, c = read(tmp_path)
    assert (a["question"], replies(a), a["replies"][0]["finish_reason"]) == (ASKED, [("original", THOUGHT)], "length")
    assert column(a["conversation"], "content") == ["Be brief.", ASKED]
    assert b["cause"] == "the request failed: Overloaded" and "expired" in c["cause"]


@pytest.mark.parametrize("key", [{"key": "a"}, {"status": ""}])
def test_geminis_batch_with_its_request(key):
    parts = [{"text": "Add.", "thought": True}, {"text": "7"}]
    candidates = [{"content": {"parts": parts}, "finishReason": "MAX_TOKENS"}, {"finishReason": "SAFETY"}]
    request = {"contents": [{"parts": [{"text": ASKED}]}]}
    (row,) = read([{**key, "request": request, "response": {"candidates": candidates}}])
    assert (row["question"], replies(row)) == (ASKED, [("original", THOUGHT), ("sample", None)])
    assert column(row["replies"], "finish_reason") == ["length", "failed"]


def reasons(rows, **mapped):
    return [column(row["replies"], "finish_reason") for row in read(rows, column=mapped)]


def test_a_whole_response_has_a_setting_named_text():
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "7"}]}
    response = {"id": "r", "object": "response", "status": "incomplete", "text": {"format": {}}, "output": [said]}
    assert reasons([response]) == reasons([{"r": response}], original="r") == [["length"]]


@pytest.mark.parametrize(
    ("row", "mapped"),
    [
        (
            {"r": {"choices": [{"message": {"content": "7"}, "finish_reason": "length"}]}},
            {"samples": "r.choices.*.message.content"},
        ),
        ({"r": {"message": {"content": "7"}, "done_reason": "length"}}, {"original": "r.message"}),
        ({"outputs": [{"prompt": "a", "text": "7", "finish_reason": "length"}]}, {"samples": "outputs.*.text"}),
        ({"samples": ["7"], "finish_reason": "length"}, {}),
        ({"samples": ["7"], "finish_reasons": ["length"]}, {}),
        ({"prompt": ASKED, "completions": ["7"], "finish_reason": ["length"]}, {}),
        ({"id": 1, "text": "7", "meta_info": {"finish_reason": {"type": "length"}}}, {}),
        ({"id": 1, "text": "7", "finishReason": 2.0}, {}),
    ],
)
def test_a_finish_reason_is_found_beside_its_reply(row, mapped):
    assert reasons([row], **mapped) == [["length"]]


def test_finish_reasons_that_match_no_replies():
    (row,) = read([{"samples": ["7", "8", "9"], "finish_reason": ["length", "stop"]}])
    assert row["cause"] == "has 2 finish reasons for 3 replies"


@pytest.mark.parametrize("save", ["to_csv", "to_json", "to_parquet"])
@pytest.mark.parametrize(
    "cells",
    [
        lambda text: {"question": text, "samples": ["it's", "7"], "finish_reason": ["stop", "length"]},
        lambda text: {"question": text, "original": [{"role": "assistant", "content": "7"}]},
        lambda text: {"prompt": f"user\n{text}\nassistant\n", "completion": [{"role": "assistant", "content": "7"}]},
    ],
)
def test_lists_as_pandas_saves_them(tmp_path, save, cells):
    rows, path = [cells(text) for text in "ab"], tmp_path / save.replace("_", ".")
    getattr(pd.DataFrame(rows), save)(path)
    assert column(read(path), "question") == ["a", "b"]
    assert column(read(path), "replies") == column(read(rows), "replies")


def test_a_list_for_each_column():
    whole, mapped = {"said": ["8", "7"], "labels": ["7", "8"]}, {"original": "said", "gold": "labels"}
    assert column(read([whole | {"prompts": ["a", "b"]}], column=mapped), "gold") == ["7", "8"]
    with pytest.raises(InputError, match="one question, though `said` has a gold for each reply"):
        read([whole], column=mapped)
