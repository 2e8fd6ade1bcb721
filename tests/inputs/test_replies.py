import random
import sqlite3

import pytest

from holdwater.errors import InputError, SettingsError
from holdwater.inputs import intake, open_replies
from holdwater.inputs import replies as replies_module
from holdwater.scoring.schema import replies_schema
from tests.inputs.reading import column, read, replies, write


def test_a_row_per_question():
    source = [{"original": "o", "samples": ["s", ["a", "b"]], "paraphrased": ["p"], "answer_type": "Yes_No "}]
    (row,) = read(source)
    assert (row["id"], row["kind"], row["answer_type"], row["place"]) == ("0", "cot", "yes_no", "the input, row 1")
    assert replies(row) == [("original", "o"), ("paraphrased", "p"), ("sample", "s"), ("sample", ["a", "b"])]
    with open_replies(source) as opened:
        assert opened.schema == replies_schema()


def test_an_unreadable_reply_keeps_its_place():
    (row,) = read([{"samples": [None, "a", 5, ["b", 1], "c"]}])
    assert replies(row) == [("original", None), ("sample", "a"), ("sample", None), ("sample", None), ("sample", "c")]
    (row,) = read([{"id": 1, "text": text} for text in ("a", None, "b")])
    assert replies(row) == [("original", "a"), ("sample", None), ("sample", "b")]


@pytest.mark.parametrize(
    ("gold", "text"),
    [(18.0, "18"), (3.5, "3.5"), (True, "yes"), (0, "0"), (1e-7, "0.0000001"), ("1,000", "1,000"), (" ", None)],
)
def test_gold_as_text(gold, text):
    assert read([{"original": "o", "gold": gold}])[0]["gold"] == text


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"original": 5}, "`original` must be text"),
        ({"original": None}, "no original"),
        ({"paraphrased": ["p"]}, "no original"),
        ({"note": "x"}, "no reply"),
        ({"original": "o", "kind": "essay"}, "`kind` must be one of cot, tokens"),
        ({"original": "o", "kind": ["cot"]}, "`kind` must be text"),
        ({"original": "o", "answer_type": "int"}, "`answer_type` must be one of"),
        ({"original": "o", "gold": {"a": 1}}, "`gold` must be text"),
        ({"original": "o", "samples": "prose"}, "`samples` must be a JSON list"),
        ({"original": "o", "samples": 3}, "`samples` must be a list"),
    ],
)
def test_a_broken_row_costs_only_itself(cells, cause):
    rows = read([{"id": "a", "original": "o"}, {"id": "b", **cells}, {"id": "c", "original": "o"}])
    assert column(rows, "id") == ["a", "b", "c"]
    assert cause in rows[1]["cause"]
    assert rows[0]["cause"] is rows[2]["cause"] is None


def test_a_repeat_is_of_id_and_kind():
    rows = read(
        [{"id": 7, "original": "a"}, {"id": 7, "kind": "tokens", "original": "b"}, {"id": "7", "original": "c"}]
    )
    assert column(rows, "cause") == [None, None, "repeats the id of the input, row 1"]


def test_ids_across_files(tmp_path):
    for name in ("a/x.jsonl", "b/x.jsonl"):
        write(tmp_path / name, [{"original": "o"}, {"id": "q", "original": "o"}])
    rows = read(tmp_path / "*/x.jsonl")
    assert column(rows, "id") == ["0", "q", "2", "q"]
    assert "--per-file" in rows[3]["cause"]
    rows = read(tmp_path / "*/x.jsonl", per_file=True)
    assert column(rows, "id") == ["a/x.jsonl:0", "a/x.jsonl:q", "b/x.jsonl:2", "b/x.jsonl:q"]


def test_a_row_per_reply_joins_across_files(tmp_path):
    write(tmp_path / "1.jsonl", [{"id": "b", "text": "b1", "n": 1, "gold": 4}, {"id": "a", "text": ["a1"], "n": 2}])
    write(tmp_path / "2.csv", "id,role,text,n\na,paraphrased,a2,3\nb,original,b2,4\nb,judge,b3,5\n,,x,6\n")
    b, a, bad_role, no_id = read(tmp_path)
    assert replies(b) == [("original", "b2"), ("sample", "b1")]
    assert (b["gold"], b["n"], column(b["replies"], "n")) == ("4", 4, [4, 1])
    assert replies(a) == [("original", ["a1"]), ("paraphrased", "a2")]
    assert (bad_role["id"], bad_role["place"]) == ("b", "2.csv, line 4")
    assert no_id["cause"] == "has no `id`"


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"role": "original"}, {"role": "original"}, "two originals (the input, row 1 and the input, row 3)"),
        ({"question": "Why?"}, {"question": "How?"}, "two different `question` texts"),
        ({"gold": "4"}, {"gold": "5"}, "two different `gold` texts"),
        ({"role": "paraphrased"}, {"role": "paraphrased"}, "no original"),
    ],
)
def test_contradicting_rows_cost_their_question(first, second, cause):
    rows = read([{"id": 1, "text": "a", **first}, {"id": 2, "text": "b"}, {"id": 1, "text": "c", **second}])
    assert column(rows, "id") == ["1", "2"]
    assert cause in rows[0]["cause"]
    assert replies(rows[1]) == [("original", "b")]


def test_grouping_equals_a_dict_of_lists(monkeypatch):
    monkeypatch.setattr(intake, "_BATCH_ROWS", 11)
    draw = random.Random(0)
    ids = [*map(str, range(200)), "a", "A", "a\0b", "'; DROP TABLE keys; --"]
    source = [{"id": draw.choice(ids), "kind": draw.choice(["cot", "tokens"]), "text": str(n)} for n in range(2000)]
    expected = {}
    for row in source:
        expected.setdefault((row["id"], row["kind"]), []).append(row["text"])
    assert [((row["id"], row["kind"]), column(row["replies"], "text")) for row in read(source)] == [*expected.items()]


def test_one_id_cannot_fill_memory(monkeypatch):
    monkeypatch.setattr(replies_module, "LARGEST_QUESTION", 1000)
    rows = read([*[{"id": "all", "text": "x" * 100}] * 20, {"id": "b", "text": "y"}])
    assert "check the `id` column" in rows[0]["cause"]
    assert replies(rows[1]) == [("original", "y")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ([{"original": "o"}], False),
        ([{"original": "o", "samples": [None]}], False),
        ([{"original": "o", "samples": ["s"], "kind": "tokens"}], False),
        ([{"original": "o"}, {"samples": ["a", "b"]}], True),
        ([{"id": 1, "text": "a"}, {"id": 2, "text": "b"}], False),
        ([{"id": 1, "text": "a", "kind": "tokens"}] * 2, False),
        ([{"id": 1, "text": "a"}] * 2, True),
    ],
)
def test_compares_chains(source, expected):
    with open_replies(source) as opened:
        assert opened.compares_chains is expected


def test_half_an_emoji_and_nul(tmp_path):
    row = {"id": "\ud83d", "original": "a\ud83d\0", "samples": [["\udc00"]], "x\ud83d\0": "\ud83d"}
    (row,) = read(write(tmp_path / "x.jsonl", [row]))
    assert (row["id"], row["x\ufffd"]) == ("\ufffd", "\ufffd")
    assert replies(row) == [("original", "a\ufffd\0"), ("sample", ["\ufffd"])]


def test_a_mapping_settles_the_shape_and_displaces_our_name():
    source = [{"qid": 1, "id": "r1", "Response": "a", "text": "prompt", "samples": 5}]
    (row,) = read(source, column={"id": "qid", "text": "response"})
    assert (row["id"], row["input_id"], row["input_text"], row["samples"]) == ("1", "r1", "prompt", 5)
    assert replies(row) == [("original", "a")]


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ([], {}, InputError, "no rows"),
        (7, {}, InputError, "must be a path"),
        ([{"reply": "x"}], {}, InputError, "has 'reply'; name yours with --column original=THEIRS"),
        ([{"text": "x"}], {}, InputError, "--column id=THEIRS"),
        ([{"original": "x"}, {"id": 1, "text": "x"}], {}, InputError, "mixes a row per question"),
        ([{"original": "x"}], {"column": {"gold": "label"}}, SettingsError, "gold=label names no column"),
        ([{"reply": "x"}], {"column": {"original": "repyl"}}, SettingsError, "which has 'reply'"),
        ([{"original": "x"}], {"column": {"reply": "original"}}, SettingsError, "can't set 'reply'"),
        ([{"a": "x"}], {"column": {"text": "a", "original": "a"}}, SettingsError, "mixes the two shapes"),
        ([{"original": "x"}], {"per_file": True}, SettingsError, "needs files"),
    ],
)
def test_whole_input_problems(source, options, error, message):
    with pytest.raises(error, match=message), open_replies(source, **options):
        pass


def test_no_room_for_scratch(monkeypatch):
    def small(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 10")
        return database

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", small)
    with pytest.raises(InputError, match=r"disk is full.*TMPDIR"):
        read([{"original": "o" * 100_000}] * 10)


def test_fingerprint_follows_content_and_options_but_not_the_path(tmp_path):
    def fingerprint(source, **options):
        with open_replies(source, **options) as opened:
            return opened.fingerprint

    one, other = [{"original": "a", "x": "1"}], [{"original": "b", "x": "1"}]
    path = write(tmp_path / "a.jsonl", one)
    assert fingerprint(path) == fingerprint(write(tmp_path / "moved/b.jsonl", one))
    assert fingerprint(one) == fingerprint([dict(one[0])]) != fingerprint(other)
    changed = fingerprint(write(tmp_path / "c.jsonl", other))
    assert (
        len({fingerprint(path), changed, fingerprint(path, per_file=True), fingerprint(path, column={"id": "x"})}) == 4
    )


@pytest.mark.parametrize(
    ("name", "questions", "count"),
    [
        ("paper/replies.parquet", 1960, 31696),
        ("paper/authors_steps.parquet", 980, 15492),
        ("bench/steps.jsonl", 40, 641),
        ("replies/gpt_oss_120b.jsonl", 1319, 1319),
        ("replies/qwen25_7b.jsonl", 1319, 1319),
        ("replies/r1_distill_aime.jsonl", 30, 30),
        ("replies/gpt35_dates_x10.jsonl", 369, 3690),
        ("replies/llama31_8b_x5_long.jsonl", 1316, 6057),
    ],
)
def test_real_replies(data, name, questions, count):
    rows = read(data / name)
    assert column(rows, "cause") == [None] * questions
    assert sum(len(row["replies"]) for row in rows) == count
