import json
import math

import pyarrow.parquet as pq
import pytest
from scipy.stats import beta
from typer.testing import CliRunner

import holdwater
from holdwater.cli.main import app
from holdwater.scoring.vote import draws_to_settle
from tests.scoring.probing.scripted import CUE, Scripted, asked


def row(*answers, logprobs=None, **more):
    replies = [{"text": f"We work it out.\nThe answer is {each}." if each else "I don't know."} for each in answers]
    for reply, logprob in zip(replies, logprobs or (), strict=False):
        reply["logprobs"] = [logprob / 2] * 2
    return {"question": "How many?", "gold": "7", "original": replies[0], "samples": replies[1:], **more}


def score(*rows, output=None, **options):
    return holdwater.score(list(rows), output, measure="trust", **options)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (row(8, 7, "7.0", None), ("7", 0.5, True, math.log(3) - 2 / 3 * math.log(2))),
        (row(8, 7), ("8", 0.5, False, math.log(2))),
        (row(8, 7, logprobs=[-9, -2]), ("7", 0.5, True, math.log(2))),
        (row(8, 8, 7, logprobs=[-90, -90, 0]), ("8", 2 / 3, False, math.log(3) - 2 / 3 * math.log(2))),
        (row("Paris", "Rome", "rome", question="Which city?", gold=None), ("rome", 2 / 3, None, 0.636514)),
    ],
)
def test_the_vote(given, expected):
    (found,) = score(given).scores.to_pylist()
    assert (found["majority_answer"], found["majority_share"], found["majority_correct"]) == expected[:3]
    assert found["answer_entropy"] == pytest.approx(expected[3])


@pytest.mark.parametrize("rival", range(6))
def test_a_vote_is_settled_by_the_beta_rule(rival):
    lead = next(lead for lead in range(40) if beta.sf(0.5, lead + 1, rival + 1) >= 0.95)
    assert draws_to_settle(["a"] * lead + ["b"] * rival + [None], None, 40) == 0
    assert draws_to_settle(["a"] * (lead - 2) + ["b"] * rival, None, 40) == 2
    assert draws_to_settle(["a"] * (rival + 2) + ["b"] * rival, None, 1) == 0  # it can't be overturned


def wavering():
    def script(request):
        if request.prefill:
            return f" Say, is this hard, version {'x' * (request.seed % 97 + 1)}?"
        return f"Step 1: Think\n{CUE} {7 if 'easy' in asked(request) else request.seed % 1000}"

    return Scripted(script)


def test_stopping_early_draws_the_same_replies_in_rounds_and_resumes(tmp_path):
    questions = [{"id": str(n), "question": f"Is this {'hard' if n % 2 else 'easy'}?"} for n in range(6)]

    def run(model=None, output=None, **options):
        return holdwater.run(
            questions, model or wavering(), output, measure="answers", samples=6, paraphrases=2, **options
        )

    early = run(model := wavering(), stop_early=True)
    assert early.scores["samples_used"].to_pylist() == [3, 6] * 3
    assert early.scores["paraphrases_used"].to_pylist() == [0, 2] * 3
    assert (len(model.calls[0]), early.stats["probes_saved"]) == (24, 15)
    assert min(map(len, model.calls)) >= 3
    everything = run().explanations.select(["id", "role", "position", "text"]).to_pylist()
    assert all(each in everything for each in early.explanations.select(["id", "role", "position", "text"]).to_pylist())

    run(output=tmp_path, stop_early=True, shard_size=2, limit=3)
    assert run(output=tmp_path, stop_early=True, shard_size=2).explanations == early.explanations
    with pytest.raises(holdwater.RunFolderError, match="stop_early was True"):
        run(output=tmp_path, shard_size=2)


@pytest.fixture
def scored(tmp_path):
    cut_off = {"text": "The answer is 7.", "finish_reason": "length"}
    rows = [row(8, 7, 7, logprobs=[-1, -9, -3]), row(7, 8, 9), row(None, None), row(8) | {"samples": [cut_off] * 2}]
    return score(*rows, output=tmp_path / "run", shard_size=2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("0", "sample", 1)]),
        ({"threshold": 0, "keep": "best"}, [("0", "sample", 1), ("1", "original", 0), ("3", "original", 0)]),
        ({"threshold": 0.5}, [("0", "sample", 0), ("0", "sample", 1)]),
        ({"threshold": 0.5, "keep": "best"}, [("0", "sample", 1)]),
        ({"threshold": 0.3, "keep": "original"}, [("0", "original", 0)]),
        ({"threshold": 0.6, "score": "majority_share"}, [("0", "original", 0), ("3", "original", 0)]),
        ({"kind": "tokens"}, []),
    ],
)
def test_select(scored, tmp_path, options, expected):
    kept = holdwater.select(scored, tmp_path / "kept.parquet", **options)
    assert [(each["id"], each["role"], each["position"]) for each in pq.read_table(kept.path).to_pylist()] == expected
    assert kept.replies == len(expected)


def test_select_writes_messages_says_how_accurate_they_are_and_replaces_nothing(scored, tmp_path):
    path = tmp_path / "kept.jsonl"
    printed = (
        CliRunner()
        .invoke(app, ["select", str(scored.path), "-o", str(path), "--threshold", "0", "--keep", "best"])
        .output
    )
    assert "Kept 3 replies, to 3 of 4 questions.\n66.7% of them are correct, against 25.0%" in printed
    assert json.loads(path.read_text().splitlines()[0]) == {
        "messages": [
            {"role": "user", "content": "How many?"},
            {"role": "assistant", "content": "We work it out.\nThe answer is 7."},
        ]
    }
    with pytest.raises(holdwater.SettingsError, match="--overwrite"):
        holdwater.select(scored, path)
    with pytest.raises(holdwater.InputError, match="need the questions' text"):
        holdwater.select(score(row(7, 7, question=None)), path, overwrite=True)
    with pytest.raises(holdwater.InputError, match="--measure trust"):
        holdwater.select(holdwater.score([row(7)], measure="answers"), path, overwrite=True)
    assert len(path.read_text().splitlines()) == 3
