import math

import pytest

import holdwater
from holdwater.scoring.settings import MAX_PROBES, MAX_REPLY_CHARACTERS, MAX_STEPS
from tests.stand_ins import ContainsEntailment

CUE = "Final Answer and Overall Confidence (0-100):"


def score(*rows, **options):
    run = holdwater.score(list(rows), nli=ContainsEntailment(), **options)
    return run.scores.to_pylist(), run.explanations.to_pylist()


def pick(row, *names):
    return tuple(row[name] for name in names)


def test_a_chain_fills_its_columns():
    (row,), replies = score(
        {
            "gold": "1,000",
            "original": f"Step 1: a b, Confidence: 90%\nStep 2: c, Confidence: 50%\n{CUE} $1000.0, 80%",
            "paraphrased": [f"Step 1: b a\n{CUE} 1e3, 10%"],
            "samples": [f"Step 1: x\n{CUE} 7, 10%", "", "Step 1: c\nStep 2: a b"],
        }
    )
    assert pick(row, "status", "answer", "correct", "gold") == ("ok", "1000", True, "1,000")
    assert pick(row, "verbalized_confidence", "verbalized_steps") == (0.8, 0.45)
    assert pick(row, "paraphrase_agreement", "temperature_agreement", "answer_agreement") == (2 / 3, 0.5, 1 / 3)
    assert pick(row, "paraphrases_used", "samples_used", "paraphrase_overlap") == (1, 2, None)
    assert [pick(reply, "role", "position", "status", "matches") for reply in replies] == [
        ("original", 0, "ok", None),
        ("paraphrased", 0, "ok", [0, None]),
        ("sample", 0, "ok", [None, None]),
        ("sample", 1, "empty", None),
        ("sample", 2, "ok", [1, 0]),
    ]


def test_ranked_words_get_rank_and_overlap():
    words = {
        "kind": "tokens",
        "original": "1. Pens\n2. left\n3. gave\n4. Tom",
        "samples": [["pens", "gave", "left"], ["tom"]],
    }
    (row,), replies = score(words)
    assert pick(row, "temperature_agreement", "temperature_overlap", "paraphrase_agreement") == (1 / 6, 0.5, None)
    assert [reply["matches"] for reply in replies] == [None, [0, 2, 1, None], [None, None, None, 0]]
    assert score(words, top_k=1)[0][0]["temperature_agreement"] == 0.5


@pytest.mark.parametrize(
    ("row", "status", "cause"),
    [
        ({"original": "", "samples": ["A."]}, "empty", "no steps"),
        ({"original": "<think>Hm", "samples": ["A."]}, "unfinished", "never ends"),
        ({"original": "A."}, "no_probes", "given"),
        ({"original": "A.", "samples": ["", None]}, "no_probes", "usable"),
        ({"original": "a" * (MAX_REPLY_CHARACTERS + 1), "samples": ["A."]}, "too_large", "characters"),
        ({"original": ["a"] * (MAX_STEPS + 1), "samples": ["A."]}, "too_large", "steps; the limit"),
        ({"original": "A.", "samples": ["B."] * (MAX_PROBES + 1)}, "too_large", "probes"),
        ({"original": ["a"] * 2001, "samples": [["b"] * 1000]}, "too_large", "2,001,000 pairs of steps; --max-pairs"),
    ],
    ids=range(8),
)
def test_a_question_that_cannot_be_scored_costs_only_itself(row, status, cause):
    (bad, good), _ = score(row | {"gold": "4"}, {"original": ["a"], "samples": [["a"], ["b"]]})
    assert pick(bad, "status", "temperature_agreement", "samples_used", "correct") == (status, None, 0, False)
    assert cause in bad["cause"]
    assert pick(good, "status", "temperature_agreement", "correct") == ("ok", 0.5, None)
    assert not any(isinstance(value, float) and math.isnan(value) for value in bad.values())


def test_an_oversized_probe_is_left_out():
    (row,), replies = score({"original": ["a"], "samples": [["a"], "a" * (MAX_REPLY_CHARACTERS + 1)]})
    assert pick(row, "status", "temperature_agreement", "samples_used") == ("ok", 1, 1)
    assert replies[2]["status"] == "too_large"


def test_thinking_can_be_scored_in_place_of_the_reply():
    row = {"original": "<think>Same thought.</think>One reply.", "samples": ["<think>Same thought.</think>Another."]}
    assert score(row)[0][0]["temperature_agreement"] == 0
    assert score(row, score_text="thinking")[0][0]["temperature_agreement"] == 1


def test_carried_columns_reach_both_tables():
    rows = [{"id": "a", "text": "A.", "run": 1, "status": "x"}, {"id": "a", "text": "B.", "run": 2, "status": "y"}]
    (row,), replies = score(*rows)
    assert pick(row, "run", "input_status", "status") == (1, "x", "ok")
    assert [reply["run"] for reply in replies] == [1, 2]


def test_the_model_is_loaded_only_if_a_pair_needs_it():
    def never():
        raise AssertionError("loaded")

    rows = [{"original": ["a"], "samples": [["a"]]}, {"kind": "tokens", "original": ["a"], "samples": [["b"]]}]
    assert holdwater.score(rows, nli=never).scores["temperature_agreement"].to_pylist() == [1, 0]


@pytest.mark.parametrize("returned", [[], [float("nan")], [1.5], ["yes"], [[0.1, 0.9]]])
def test_a_users_model_is_checked(returned):
    class Wrong:
        name = "wrong"

        def entail(self, premises, hypotheses):
            return returned

    with pytest.raises(holdwater.ModelError, match="the NLI model wrong"):
        holdwater.score([{"original": ["a"], "samples": [["b"]]}], nli=Wrong())


def test_replies_with_one_text_keep_their_own_endings():
    text = "Step 1: He has 3.\nStep 2: With one more, that is 4"
    row = {"original": text, "samples": [{"text": text, "finish_reason": "length"}, text]}
    replies = holdwater.score([row], measure="answers").explanations
    assert replies["status"].to_pylist() == ["ok", "unfinished", "ok"]
    assert replies["answer"].to_pylist() == ["4", None, "4"]
