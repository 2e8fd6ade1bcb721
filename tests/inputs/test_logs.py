import json
import sys

import pytest

from holdwater.errors import InputError
from holdwater.inputs import json_files, open_replies
from tests.inputs.reading import column, read, replies, write

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

ASKED = "What is 3 + 4?"
SAMPLES = "samples_{}_2026-01-21T03-44-18.458309.jsonl"
TOTALS = {"results": {}, "configs": {}, "versions": {}}


def formats(source):
    with open_replies(source) as opened:
        return opened.formats


def doc(number=0, prompt=f"Q: {ASKED}\nA:", **changes):
    return {
        "doc_id": number,
        "doc": {"question": ASKED, "answer": "3+4\n#### 7", "level": 2},
        "target": "3+4\n#### 7",
        "arguments": {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": []}}},
        "resps": [["7", "7.", "8"]],
        "filtered_resps": ["7"],
        "filter": "first",
        "doc_hash": "a",
        "exact_match": 1.0,
    } | changes


@pytest.mark.parametrize("mapped", [None, {"samples": "resps", "id": "doc_id"}])
def test_repeats_are_samples_and_filters_are_one_question(mapped):
    rows = read([doc(0), doc(1), doc(0, filter="maj@3", exact_match=0.0), doc(1, filter="maj@3")], column=mapped)
    assert [replies(row) for row in rows] == [[("original", "7"), ("sample", "7."), ("sample", "8")]] * 2
    assert [(row["id"], row["question"], row["gold"], row["doc_level"]) for row in rows] == [
        (number, ASKED, "7", 2) for number in "01"
    ]
    assert (column(rows, "exact_match_first"), column(rows, "exact_match_maj_3")) == ([1, 1], [0, 1])


@pytest.mark.parametrize(
    "prompt",
    [
        f"Why?\nA. no\nB. yes\nAnswer: B\n\n{ASKED}\nA. six\nB. seven\nAnswer:",
        f"<|im_start|>user\n{ASKED}\nA. six\nB. seven<|im_end|>\n<|im_start|>assistant\n",
        [json.dumps([{"role": "system", "content": "Hi"}, {"role": "user", "content": f"{ASKED}\nA. six\nB. seven"}])],
    ],
)
def test_options_stay_with_their_question(prompt):
    fields = {"question": ASKED, "choices": ["six", "seven"], "answer": 1}
    (row,) = read([doc(prompt=prompt, doc=fields, target="1")])
    assert (row["question"], row["gold"], row["answer_type"]) == (f"{ASKED}\nA. six\nB. seven", "B", None)


@pytest.mark.parametrize(
    ("target", "fields", "gold"),
    [
        ("['Al', \"O'Neil\"]", {}, '["Al", "O\'Neil"]'),
        ("[0, 1]", {}, "[0, 1]"),
        ("0", {"prompt": ASKED}, None),
        ("0", {"answer": "0"}, "0"),
        ("1", {"answer": 1, "choices": ["six", "seven"]}, "seven"),
        ("1", {"answer": "1", "choices": ["1", "2"]}, "1"),
    ],
)
def test_targets(target, fields, gold):
    assert read([doc(target=target, doc=fields)])[0]["gold"] == gold


def test_a_field_of_a_log_can_be_mapped():
    (row,) = read([doc()], column={"gold": "doc.level"})
    assert (row["gold"], len(row["replies"])) == ("2", 3)


def test_an_output_folder_of_several_tasks(tmp_path, caplog):
    likelihoods = doc(arguments={"gen_args_0": {"arg_0": "Q", "arg_1": " A"}}, resps=[[["-1", "False"]]] * 2)
    chosen = write(tmp_path / "model" / SAMPLES.format("arc"), [likelihoods])
    totals = write(tmp_path / "model/results.json", json.dumps(TOTALS, indent=2))
    write(tmp_path / "model" / SAMPLES.format("sums"), [doc()])
    assert column(read(tmp_path), "id") == ["0"]
    assert "results.json holds only" in caplog.text
    assert f"{chosen.name} is a log-likelihood task" in caplog.text
    write(tmp_path / "model" / SAMPLES.format("more"), [doc()])
    assert column(read(tmp_path), "id") == ["more:0", "sums:0"]
    assert formats(tmp_path) == ["lm-evaluation-harness samples"]
    write(tmp_path / "other" / SAMPLES.format("more"), [doc()])
    assert len({row["id"] for row in read(tmp_path) if not row["cause"]}) == 3
    for path, cause in ((chosen, "writes no reply"), (totals, "--log_samples")):
        with pytest.raises(InputError, match=cause):
            read(path)


def test_two_runs_in_one_file_are_not_merged():
    (row,) = read([doc(), doc(resps=[["9"]])])
    assert "two originals" in row["cause"]


def sample(number, epoch, content="7", **changes):
    output = {"choices": [{"message": {"role": "assistant", "content": content}, "stop_reason": "stop"}]}
    given = {"id": number, "epoch": epoch, "input": ASKED, "target": " 7", "output": output}
    return given | {"scores": {"match": {"value": "C"}}, "metadata": {"kind": "sums"}} | changes


def write_log(path, samples):
    header = {"version": 2, "status": "success", "eval": {"task": "sums", "model": "m"}, "plan": {}}
    if path.suffix == ".json":
        return write(path, json.dumps(header | {"samples": samples}, indent=2, sort_keys=path.stem == "sorted"))
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": json.dumps(each).encode() for each in samples[::-1]}
    members["_journal/start.json"] = json.dumps(header).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD if path.stem == "zstd" else zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["log.json", "sorted.json", "deflate.eval", "zstd.eval"])
def test_epochs_are_samples(tmp_path, name):
    hidden = {"type": "reasoning", "reasoning": "gAAAA", "redacted": True, "summary": "Add."}
    parts = [hidden, {"type": "text", "text": "attachment://k"}]
    cut = {"choices": [{"message": {"content": "3 +"}, "stop_reason": "max_tokens"}]}
    samples = [
        sample(2, 1, parts, attachments={"k": "Seven."}),
        sample(2, 2, output=cut),
        sample(10, 1, error={"message": "Timed\nout"}),
        sample(10, 2, "attachment://lost"),
        sample(10, 3, output=cut | {"completion": "Submitted."}),
    ]
    two, failed, lost, ten = read(write_log(tmp_path / name, samples))
    assert replies(two) == [("original", "<think>\nAdd.\n</think>\n\nSeven."), ("sample", "3 +")]
    assert column(two["replies"], "finish_reason") == ["stop", "length"]
    assert (two["question"], two["gold"], two["score_match"], two["metadata_kind"]) == (ASKED, "7", "C", "sums")
    assert (failed["id"], failed["cause"]) == ("10", "epoch 1 failed: Timed out")
    assert "attachment that the log lacks" in lost["cause"]
    assert replies(ten) == [("original", "Submitted.")]


def test_an_inspect_log_is_read_a_sample_at_a_time(tmp_path, monkeypatch):
    path = write_log(tmp_path / "log.json", [sample(number, 1) for number in range(50)])
    monkeypatch.setattr(json_files, "WINDOW", 50)
    monkeypatch.setattr(json_files, "LONGEST_VALUE", 2000)
    assert len(read(path)) == 50
    for end in (b"", b"},"):
        write(path, path.read_bytes().rpartition(b'},\n    {\n      "id"')[0] + end)
        with pytest.raises(InputError, match="not valid JSON"):
            read(path)


def test_inspects_choices(tmp_path):
    turns = [{"role": "system", "content": "Hi"}, {"role": "user", "content": [{"type": "text", "text": ASKED}]}]
    samples = [sample(1, 1, input=turns, choices=["7", "seven"], target=["A", "B"]), sample(2, 1, target=["7", "VII"])]
    both, either = read(write_log(tmp_path / "log.json", samples))
    assert (both["question"], both["gold"], either["gold"]) == (f"{ASKED}\nA) 7\nB) seven", "A, B", '["7", "VII"]')


def answered(key, body, status=200, error=None):
    return {"id": "batch_req", "custom_id": key, "response": {"status_code": status, "body": body}, "error": error}


def requested(key, **body):
    return {"custom_id": key, "method": "POST", "url": "/v1", "body": body, "gold": 7}


def test_a_batch_joins_its_requests(tmp_path, caplog):
    choices = [
        {"index": 1, "message": {"content": None, "reasoning_content": "Hm."}, "finish_reason": "length"},
        {"index": 0, "message": {"content": "7"}, "finish_reason": "stop", "logprobs": {"content": [{"logprob": -1}]}},
    ]
    items = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Add."}]},
        {"type": "message", "content": [{"type": "output_text", "text": "7"}]},
    ]
    output = [
        answered("responses", {"status": "incomplete", "output": items, "error": None}),
        answered("unasked", {"choices": [{"text": "7", "finish_reason": "stop"}]}, "200"),
        answered("chat", {"model": "m", "choices": choices}),
    ]
    errors = [
        answered("limited", {"error": {"message": "Slow down"}}, 429),
        answered("vllm", None, 400, "Too long"),
        {"custom_id": "expired", "response": None, "error": {"code": "batch_expired"}},
    ]
    turns = [{"role": "system", "content": "Hi"}, {"role": "user", "content": ASKED}]
    requests = [requested(key, messages=turns) for key in ("chat", "limited", "vllm", "expired", "lost")]
    asked = write(tmp_path / "a.jsonl", [*requests, requested("responses", input=ASKED)])
    write(tmp_path / "b.jsonl", output), write(tmp_path / "c.jsonl", errors)
    responses, unasked, chat, *failed = read(tmp_path)
    assert replies(chat) == [("original", "7"), ("sample", "<think>\nHm.")]
    assert (chat["question"], chat["gold"], chat["model"], chat["replies"][0]["logprobs"]) == (ASKED, "7", "m", [-1])
    assert replies(responses) == [("original", "<think>\nAdd.\n</think>\n\n7")]
    assert (responses["question"], responses["replies"][0]["finish_reason"]) == (ASKED, "length")
    assert (unasked["question"], replies(unasked)) == (None, [("original", "7")])
    assert "no request, and so no question, for 1 row of the batch" in caplog.text
    assert {row["id"]: row["cause"] for row in failed} == {
        "limited": "the request failed with status 429: Slow down",
        "vllm": "the request failed with status 400: Too long",
        "expired": "the request failed: batch_expired",
        "lost": "is a request that the batch's output does not answer",
    }
    assert formats(tmp_path) == ["batch output with its requests"]
    with pytest.raises(InputError, match="only a batch's requests"):
        read(asked)


def test_two_requests_with_one_id_are_not_guessed_between(tmp_path):
    write(tmp_path / "a.jsonl", [requested("q", prompt="One?"), requested("q", prompt="Two?")])
    write(tmp_path / "b.jsonl", [answered("q", {"choices": [{"text": "7"}]})])
    assert "two different requests" in read(tmp_path)[0]["cause"]


def test_requests_for_one_question_are_grouped_by_a_mapped_id(tmp_path):
    write(tmp_path / "a.jsonl", [requested(key, prompt=ASKED, metadata={"of": "q"}) for key in "12"])
    write(tmp_path / "b.jsonl", [answered(key, {"choices": [{"text": key}]}) for key in "12"])
    (row,) = read(tmp_path, column={"id": "body.metadata.of"})
    assert (row["id"], replies(row)) == ("q", [("original", "1"), ("sample", "2")])


def test_the_last_turn_of_a_chat_is_its_reply():
    turns = [("system", "Hi"), ("user", "1 + 1?"), ("assistant", "2"), ("user", ASKED), ("assistant", "7")]
    messages = [{"role": role, "content": text} for role, text in turns]
    rows = [{"ID": "a", "messages": messages, "gold": 7}] * 2 + [{"ID": "b", "messages": messages[:-1]}]
    whole, open_ended = read(rows)
    assert (whole["question"], whole["gold"], replies(whole)) == (ASKED, "7", [("original", "7"), ("sample", "7")])
    assert (open_ended["id"], "do not end with" in open_ended["cause"]) == ("b", True)
    assert column(read([{"messages": messages}] * 2), "id") == ["0", "1"]


def test_a_table_with_replies_of_its_own_is_no_log():
    for row in (doc(original="mine"), {"messages": [{"role": "assistant", "content": "7"}], "original": "mine"}):
        assert (replies(read([row])[0]), formats([row])) == ([("original", "mine")], [])


@pytest.mark.parametrize(
    ("pattern", "questions", "each"),
    [("batch_*", 60, 1), ("[sr]*2026*", 10, 1), ("inspect_arc_qwen.json", 3, 1), ("inspect_streaming.eval", 2, 2)],
)
def test_real_logs(data, pattern, questions, each):
    rows = read(str(data / "formats" / pattern))
    assert [len(row["replies"]) for row in rows] == [each] * questions
    assert all(column(rows, "question"))


@pytest.mark.parametrize("line", ["(A) Rome (B) Paris (C) A (or B)", "A. Rome B. Paris C. A (or B)"])
def test_options_on_one_line(line):
    (row,) = read([doc(prompt=f"Q: {ASKED}\n{line}\nA: Let's think step by step.", target="(B)")])
    assert [option.split(maxsplit=1)[1] for option in row["question"].splitlines()[1:]] == ["Rome", "Paris", "A (or B)"]


def test_drop():
    answer = dict.fromkeys(("number", "date", "spans", "worker_id", "hit_id"), "")
    fields = {"passage": "Al has 3.", "question": ASKED, "answer": answer, "answers": [["7"], ["Al", "Bo"]]}
    (row,) = read([doc(prompt=f"Al has 3. {ASKED}", doc=fields, target=",".join(answer))])
    assert (row["question"], row["context"]) == (f"Al has 3.\n\n{ASKED}", ["Al has 3."])
    assert row["gold"] == '["7", "Al, Bo"]'


def test_a_reply_that_stops_within_a_sentence_at_the_limit_is_cut_off():
    working = "We add 3 and 4 to get 7. " * 4
    texts = [working + "Then we take 2", working + "So it is 7.", working + "\n#### 7", "Then we take 2"]
    (row,) = read([doc(arguments=[[ASKED, {"max_gen_toks": 40}]], resps=[texts])])
    assert column(row["replies"], "finish_reason") == ["length", None, None, None]


def test_inspects_limits_and_scores(tmp_path):
    calling = {"message": {"content": "Let me look up 3.", "tool_calls": [{}]}, "stop_reason": "tool_calls"}
    samples = [
        sample(1, 1, output={"choices": [calling]}, limit={"type": "message"}, scores={"f": {"value": {"a": 1}}}),
        sample(1, 2, output={"choices": [calling], "completion": "7"}),
    ]
    (row,) = read(write_log(tmp_path / "log.json", samples))
    assert column(row["replies"], "finish_reason") == ["length", "stop"]
    assert (row["replies"][0]["cause"], row["score_f_a"]) == ("ended with Inspect's message limit", 1)


def test_a_reply_that_inspect_overwrote_on_unshuffling(tmp_path):
    event = {"event": "model", "output": sample(1, 1, "attachment://k")["output"]}
    shuffled = sample(1, 1, "ANSWER: A", choices=["7", "8"], events=[event], attachments={"k": "It is 7.\nANSWER: B"})
    (row,) = read(write_log(tmp_path / "log.json", [shuffled]))
    assert replies(row) == [("original", "It is 7.\nANSWER: A")]
