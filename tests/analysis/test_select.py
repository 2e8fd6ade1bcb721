import json

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import holdwater
from holdwater.cli.main import app
from holdwater.scoring.settings import MAX_PROBES
from tests.labelled import labelled_rows
from tests.stand_ins import ContainsEntailment


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return holdwater.score(labelled_rows(2), tmp_path_factory.mktemp("run"), measure="trust")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 75}, "trust runs from 0 to 1"),
        ({"score": "trsut"}, "one of .*trust.*, not 'trsut'"),
        ({"score": "answer"}, "one of .*, not 'answer'"),
        ({"output": "scores/000000000000.parquet"}, "the run's own files"),
        ({"output": "scores/kept.parquet"}, "the run's own files"),
        ({"pairs": True, "keep": "all"}, "contradicts --keep all"),
        ({"pairs": True, "margin": 0}, "--margin"),
    ],
)
def test_a_mistake_is_named(run, options, cause):
    output = run.path / options.pop("output", "kept.parquet")
    with pytest.raises(holdwater.SettingsError, match=cause):
        holdwater.select(run, output, overwrite=True, **options)


def test_ranking_by_a_score_that_replies_lack_is_said(run, tmp_path, caplog):
    holdwater.select(run, tmp_path / "by_trust.parquet")
    assert not caplog.text
    holdwater.select(run, tmp_path / "by_logprob.parquet", score="logprob")
    assert "No logprob for 14 replies" in caplog.text


def asked(question, *answers, **more):
    original, *samples = (f"Step 1: I count {n} times.\nAnswer: {answer}" for n, answer in enumerate(answers))
    return {"id": question, "question": question, "original": original, "samples": samples, **more}


def exported(rows, path, **options):
    holdwater.select(holdwater.score(rows, measure="trust"), path, **options)
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_another_runs_files_are_never_written(run, tmp_path):
    other = holdwater.score(labelled_rows(1), tmp_path / "other", measure="trust")
    (tmp_path / "link").symlink_to(other.path / "explanations")
    for output in ("other/scores/000000000000.parquet", "other/rejects/new.jsonl", "link/new.parquet"):
        with pytest.raises(holdwater.SettingsError, match="the run's own files"):
            holdwater.select(run, tmp_path / output, overwrite=True)
    assert holdwater.open_run(other.path).scores.equals(other.scores)


CHAT = [{"role": "user", "content": "How many?"}, {"role": "assistant", "content": "Answer: 2"}]


@pytest.mark.parametrize("row", [asked("q", 1, 1), {"messages": CHAT}])
@pytest.mark.parametrize("known", ["by name", "not at all", "by a name from before a move"])
def test_the_input_is_never_replaced(tmp_path, row, known):
    (given := tmp_path / "given.jsonl").write_text("\n" + json.dumps(row))
    run = holdwater.score(given, measure="trust")
    if known == "not at all":
        del run.manifest["input_files"]
    elif known != "by name":
        given = given.rename(tmp_path / "moved.jsonl")
    with pytest.raises(holdwater.SettingsError, match="the run's input"):
        holdwater.select(run, given, overwrite=True)
    assert json.loads(given.read_text()) == row
    for _ in range(2):
        holdwater.select(run, tmp_path / "kept.parquet", overwrite=True)


def test_a_rescored_runs_first_input_is_never_replaced(tmp_path):
    (given := tmp_path / "given.jsonl").write_text(json.dumps(asked("q", 1, 1)))
    again = holdwater.score(holdwater.score(given, measure="answers"), measure="trust")
    with pytest.raises(holdwater.SettingsError, match="the run's input"):
        holdwater.select(again, given, overwrite=True)
    (other := tmp_path / "other.jsonl").write_text("no table")
    assert holdwater.select(again, other, overwrite=True).replies == 1


@pytest.mark.parametrize("keep", ["best", "all", "original"])
def test_an_answer_that_no_other_reply_shares_is_kept_only_on_request(tmp_path, keep):
    rows = [asked("split", 1, 2, 3), asked("agreed", 1, 1, 2), asked("alone", 1)]
    kept = exported(rows, tmp_path / "a.parquet", keep=keep)
    assert {(row["id"], row["answer"]) for row in kept} == {("agreed", "1"), ("alone", "1")}
    kept = exported(rows, tmp_path / "b.parquet", keep=keep, threshold=0)
    assert "split" in {row["id"] for row in kept}


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_pairs_differ_clearly_and_share_their_prompt(tmp_path, suffix):
    rows = [asked("clear", 2, 1, 1, 1, 1), asked("tied", 1, 1, 2, 2), asked("one voice", 1, 1, 1)]
    (pair,) = exported(rows, tmp_path / f"pairs{suffix}", pairs=True)
    assert pair == {
        "prompt": [{"role": "user", "content": "clear"}],
        "chosen": [{"role": "assistant", "content": rows[0]["samples"][0]}],
        "rejected": [{"role": "assistant", "content": rows[0]["original"]}],
    }
    assert exported(rows, tmp_path / f"strict{suffix}", pairs=True, margin=1.1) == []
    *same, other = chats()
    other["messages"] = other["messages"][1:]
    assert exported([*same, other], tmp_path / f"unlike{suffix}", pairs=True) == []


TURNS = [
    {"role": "system", "content": "Use only the price list: apple 2, pear 5."},
    {"role": "user", "content": "I want 3 apples."},
    {"role": "assistant", "content": "Anything else?"},
    {"role": "user", "content": "And a pear. Total?"},
]


def chats(**more):
    said = [{"role": "assistant", "content": f"Answer: {n}", "reasoning_content": "Hm."} for n in (11, 11, 11, 11, 5)]
    return [{"id": "a", "messages": [*TURNS, reply], **more} for reply in said]


def test_every_export_has_the_whole_conversation(tmp_path):
    reply = {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nAnswer: 11"}
    assert exported(chats(), tmp_path / "a.jsonl") == [{"messages": [*TURNS, reply]}]
    assert exported(chats(), tmp_path / "a.parquet")[0]["conversation"] == TURNS
    (pair,) = exported(chats(), tmp_path / "b.jsonl", pairs=True, thinking=False)
    assert pair["prompt"] == TURNS
    assert (pair["chosen"][0]["content"], pair["rejected"][0]["content"]) == ("Answer: 11", "Answer: 5")


def test_every_export_has_the_context_once(tmp_path):
    rows = chats(context=["Pears are on offer.", "apple 2, pear 5"])
    last = {"role": "user", "content": "Pears are on offer.\n\nAnd a pear. Total?"}
    assert exported(rows, tmp_path / "a.jsonl")[0]["messages"][:-1] == [*TURNS[:-1], last]
    assert exported(rows, tmp_path / "b.jsonl", pairs=True)[0]["prompt"] == [*TURNS[:-1], last]
    assert exported(rows, tmp_path / "a.parquet")[0]["context"] == rows[0]["context"]


def test_grounding_selects_prose_with_no_probes_and_no_answer(tmp_path):
    context = "The crate is blue. It is old."
    rows = [{"question": "Describe it.", "context": context, "original": f"The crate is {w}."} for w in ("blue", "red")]
    run = holdwater.score(rows, measure="grounding", nli=ContainsEntailment())
    kept = holdwater.select(run, tmp_path / "kept.parquet", score="grounding", threshold=0.5)
    assert pq.read_table(kept.path)["text"].to_pylist() == ["The crate is blue."]


def test_a_reply_that_stops_mid_formula_is_never_kept(tmp_path):
    cut = "Step 1: There are 6 * 7 = 42 jars.\nStep 2: So there are 42 - 2 ="
    samples = [cut, {"text": "Answer: 2", "finish_reason": "length"}]
    rows = [{"question": "How many?", "original": cut, "samples": samples}]
    assert exported(rows, tmp_path / "kept.jsonl", keep="all", threshold=0) == []


def likely(answer, logprob):
    return {"text": f"Step 1: I add them.\nAnswer: {answer}", "logprobs": [logprob]}


CUT_OFF = {"text": "Step 1: Let me think about", "finish_reason": "length", "logprobs": [-0.5]}


@pytest.mark.parametrize(
    "others", [[], [CUT_OFF] * 4, [likely(2, -0.5)] * (MAX_PROBES + 1)], ids=["none", "cut", "over"]
)
def test_a_reply_with_no_other_voter_has_no_trust_and_no_vote(tmp_path, others):
    lone = {"id": "lone", "original": likely(1, -0.5), "samples": others}
    agreed = {"id": "four of five", "original": likely(2, -0.5), "samples": [likely(n, -0.5) for n in (2, 2, 2, 3)]}
    run = holdwater.score([lone, agreed], measure="trust")
    assert set(run.scores.select(["trust", "majority_answer", "majority_share"]).to_pylist()[0].values()) == {None}
    kept = holdwater.select(run, tmp_path / "kept.parquet", threshold=0.5)
    assert pq.read_table(kept.path)["id"].to_pylist() == ["four of five"] * 4


@pytest.fixture
def mixed(tmp_path):
    rows = [
        {
            "id": "outvoted",
            "question": "How many?",
            "original": likely(8, -1),
            "samples": [likely(7, -9), likely(7, -3)],
        },
        asked("split", 7, 8, 9),
        {"id": "unanswered", "question": "How few?", "original": "I don't know.", "samples": ["I don't know."]},
        asked("alone", 8) | {"samples": [CUT_OFF] * 2},
    ]
    return holdwater.score([row | {"gold": "7"} for row in rows], tmp_path / "run", measure="trust", shard_size=2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("outvoted", "sample", 1), ("alone", "original", 0)]),
        ({"threshold": 0.45}, [("outvoted", "sample", 0), ("outvoted", "sample", 1)]),
        ({"threshold": 0.45, "keep": "best"}, [("outvoted", "sample", 1)]),
        ({"threshold": 0.3, "keep": "original"}, [("outvoted", "original", 0)]),
        ({"threshold": 0.6, "score": "majority_share"}, [("outvoted", "original", 0)]),
        ({"kind": "tokens"}, []),
    ],
)
def test_what_is_kept(mixed, tmp_path, options, expected):
    kept = holdwater.select(mixed, tmp_path / "kept.parquet", **options)
    assert [(each["id"], each["role"], each["position"]) for each in pq.read_table(kept.path).to_pylist()] == expected
    assert kept.replies == len(expected)


def test_the_command_says_how_accurate_its_messages_are_and_replaces_nothing(mixed, tmp_path):
    path = tmp_path / "kept.jsonl"
    printed = CliRunner().invoke(app, ["select", str(mixed.path), "-o", str(path)]).output
    assert "Kept 2 replies, to 2 of 4 questions.\n50.0% of them are correct, against 25.0%" in printed
    with pytest.raises(holdwater.SettingsError, match="--overwrite"):
        holdwater.select(mixed, path)
    with pytest.raises(holdwater.InputError, match="need the questions' text"):
        holdwater.select(holdwater.score([asked(None, 7, 7)], measure="trust"), path, overwrite=True)
    with pytest.raises(holdwater.InputError, match="--measure trust"):
        holdwater.select(holdwater.score([asked("q", 7)], measure="answers"), path, overwrite=True)
    assert len(path.read_text().splitlines()) == 2
