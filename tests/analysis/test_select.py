import json

import pyarrow.parquet as pq
import pytest

import holdwater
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
@pytest.mark.parametrize("names_its_input", [True, False])
def test_the_input_is_never_replaced(tmp_path, row, names_its_input):
    (given := tmp_path / "given.jsonl").write_text(json.dumps(row))
    run = holdwater.score(given, measure="trust")
    if not names_its_input:
        run.manifest.pop("input_files", None)
    with pytest.raises(holdwater.SettingsError, match="the run's input"):
        holdwater.select(run, given, overwrite=True)
    assert json.loads(given.read_text()) == row
    for _ in range(2):
        holdwater.select(run, tmp_path / "kept.parquet", overwrite=True)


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
