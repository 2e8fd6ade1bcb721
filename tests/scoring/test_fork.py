import json
from pathlib import Path

import pytest

import holdwater
from tests.cli.command import MODEL_LIBRARIES
from tests.cli.command import holdwater as command
from tests.stand_ins import ContainsEntailment

CASES = Path(__file__).with_name("forks.jsonl")
COLUMNS = ["fork_step", "step_support"]
OMAR = "Omar won 14 tickets, lost 2 and spent 9. How many are left?"
RIGHT = ["He won 14 tickets.", "He lost 2, so 14 - 2 = 12.", "He spent 9, so 12 - 9 = 3.", "The answer is 3."]
WRONG = [*RIGHT[:2], "He spent 9, so 12 + 9 = 21.", "The answer is 21."]
WHALES = ["Whales live in the sea.", "Whales are large fish.", "So the answer is yes."]
MAMMALS = ["Whales are large mammals.", "Whales live in the sea.", "So the answer is no."]


class Agreeable:
    name = "agreeable"

    def entail(self, premises, hypotheses):
        return [1.0] * len(premises)


class Contrary:
    name = "contrary"

    def entail(self, premises, hypotheses):
        return [float(hypothesis.startswith("It is not true that")) for hypothesis in hypotheses]


def scored(original, *samples, question=OMAR, nli=None, **options):
    row = {"question": question, "original": original, "samples": list(samples)}
    run = holdwater.score([row], **({"nli": nli} if nli else {"measure": "fork"}), **options)
    return run.scores.to_pylist()[0] | {"counterparts": run.explanations["fork_counterpart"].to_pylist()}


def test_the_cases_need_no_model(tmp_path):
    result = command("score", CASES, "-o", tmp_path, "--measure", "fork", without=(*MODEL_LIBRARIES, "numba"))
    assert result.returncode == 0, result.stderr
    assert "forks in 1 of the chains" in result.stdout
    scores = holdwater.open_run(tmp_path).scores
    assert scores["fork_step"].to_pylist() == scores["expected_fork_step"].to_pylist() == [None, 2, None]


@pytest.mark.parametrize(
    ("original", "probe", "fork"),
    [
        (WRONG, RIGHT, 2),
        (WRONG, ["He lost 2 of them, which leaves 12.", "After spending 9 he has 3."], 2),
        (WRONG, ["He lost 2, which leaves twelve.", "After spending 9 he has 3."], 2),
        (WRONG, ["In all, 14 - 2 - 9 = 3.", "The answer is 3."], 2),
        ([f"Step {n}: {step}" for n, step in enumerate(WRONG, 5)], RIGHT, 2),
        ([f"{n}. {step}" for n, step in enumerate(WRONG, 5)], RIGHT, 2),
        (["He parts with 2 + 9 = 11.", "So 14 - 11 = 4 are left."], RIGHT, 1),
        (["He has 14 - 2 = 12.", "The answer is 12."], RIGHT, 0),
        (["Left = won + lost", "That is 14 + 2 = 16."], RIGHT, 0),
        (["Lost = 2", "That is 14 + 2 = 16."], RIGHT, 1),
        (["He parts with 2 + 9 = 11.", "So 14 - 11 = 3 are left."], RIGHT, None),
        (["He has 14 - 2 = 13.", "The answer is 3."], RIGHT, 0),
    ],
)
def test_the_fork_of_a_calculation(original, probe, fork):
    assert scored(original, probe, probe)["fork_step"] == fork


def test_an_answer_that_ties_the_vote_has_no_fork():
    row = scored(WRONG, RIGHT, WRONG)
    assert (row["fork_step"], row["counterparts"]) == (None, [None] * 3)
    assert row["step_support"] == [1, 1, 0.5, 0.5]


def test_each_usable_probe_has_its_counterpart():
    assert scored(WRONG, RIGHT, RIGHT[1:], [], ["The answer is 3."])["counterparts"] == [None, 2, 1, None, None]


def test_each_probe_says_which_steps_it_supports():
    run = holdwater.score([{"question": OMAR, "original": WRONG, "samples": [RIGHT, [], WRONG]}], measure="fork")
    assert run.explanations["supports"].to_pylist() == [None, [True, True, False, False], None, [True] * 4]


def test_a_false_sum_is_a_fork_even_where_the_probes_share_it():
    slip = ["He has 14 - 2 = 13.", "Then 13 - 9 = 4."]
    assert scored(slip, slip, slip)["fork_step"] == 0


def test_a_rate_as_a_decimal_is_no_new_number():
    original = ["The rate is 0.2.", "So he pays 50 + 20 = 70."]
    row = scored(original, ["He pays 50 + 10 = 60."], question="What is 50 with a 20% tip?")
    assert row["fork_step"] == 1


def test_words_fork_only_where_the_model_ran_and_found_a_contradiction():
    row = scored(WHALES, MAMMALS, MAMMALS, question="Do whales have gills?", nli=Contrary())
    assert (row["fork_step"], row["counterparts"]) == (1, [None, 0, 0])
    for options in ({}, {"nli": ContainsEntailment()}, {"nli": Agreeable()}, {"nli": Contrary(), "max_pairs": 1}):
        assert scored(WHALES, MAMMALS, MAMMALS, question="Do whales have gills?", **options)["fork_step"] is None


def test_the_real_model_tells_a_contradiction_from_a_rewording():
    claims = [
        ("Whales are fish.", "Whales are mammals.", 1),
        ("Whales can breathe under water.", "Whales can't breathe under water.", 1),
        ("Whales are huge animals.", "Whales are enormous animals.", None),
        ("Check whether whales are fish.", "Check whether whales are mammals.", None),
    ]
    rows = [
        {"original": [WHALES[0], own, WHALES[2]], "samples": [[WHALES[0], theirs, MAMMALS[2]]] * 2}
        for own, theirs, _ in claims
    ]
    assert holdwater.score(rows).scores["fork_step"].to_pylist() == [fork for *_, fork in claims]


def test_a_long_argument_adds_few_pairs():
    original, probe = ([f"Whales eat {food} {'z' * n}." for n in range(60)] for food in ("fish", "krill"))
    rows = [{"original": [*original, WHALES[2]], "samples": [[*probe, MAMMALS[2]]] * 3}]
    default, alone = (holdwater.score(rows, nli=ContainsEntailment(), measure=each) for each in (None, "agreement"))
    added = {name: default.stats[name] - alone.stats[name] for name in ("nli_pairs", "every_cell_pairs")}
    assert added == dict.fromkeys(added, 8)


def test_another_number_in_a_claim_needs_no_model():
    probe = ["Ada was born in 1815.", "So the answer is no."]
    assert scored(["Ada wrote.", "Ada was born in 1915.", WHALES[2]], probe, probe, question="Alive?")["fork_step"] == 1


def test_a_match_supports_words_but_no_number():
    original = ["Start from his winnings.", *WRONG[1:]]
    assert scored(original, RIGHT)["step_support"] == [0, 1, 0, 0]
    assert scored(original, RIGHT, nli=Agreeable())["step_support"] == [1, 1, 0, 0]


def test_a_result_depends_on_neither_the_shard_nor_the_gold():
    rows = [json.loads(line) for line in CASES.read_text().splitlines()]
    rows += [
        {"id": "alone", "original": WRONG},
        {"id": "words", "kind": "tokens", "original": ["a", "b"], "samples": [["b"]]},
        {"id": "empty", "original": [], "samples": [RIGHT]},
        {"id": "many pairs", "original": RIGHT[:1] * 50 + WRONG, "samples": [RIGHT]},
        {"id": "whales", "original": WHALES, "samples": [MAMMALS, [], MAMMALS]},
    ]
    options = {"nli": Contrary(), "max_pairs": 100}
    together = holdwater.score(rows, **options).scores.select(COLUMNS).to_pylist()
    rows[1]["gold"] = "16"
    assert together == holdwater.score(rows, shard_size=1, **options).scores.select(COLUMNS).to_pylist()
    assert together[3:6] == [dict.fromkeys(COLUMNS)] * 3
    assert [row["fork_step"] for row in together[6:]] == [52, 1]


def test_a_probe_that_is_surely_wrong_has_no_vote():
    slip = ["He has 14 - 2 = 13.", "Then 13 - 9 = 4."]
    assert scored(RIGHT, slip, slip)["fork_step"] is None
