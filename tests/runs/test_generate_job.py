import pytest

import holdwater
from tests.runs.test_resume import Failing
from tests.stand_ins import ContainsEntailment, HashedEntailment, SeededGenerator

QUESTIONS = [
    {
        "id": f"q{n}",
        "question": f"What is {n} and{' then' * n} one?",
        "gold": "1",
        "paraphrases": [f"Add one to {n}."],
        "set": "a",
    }
    for n in range(4)
]


class Steady(SeededGenerator):
    """After the answer cue, it gives the answer of the question's original."""

    def generate(self, requests):
        self.answers = getattr(self, "answers", {})
        replies = super().generate(requests)
        for at, request in enumerate(requests):
            answer = self.answers.setdefault(request.messages[-1]["content"], request.seed % 2)
            replies[at] = f" {answer}" if request.prefill else replies[at]
        return replies


def run(folder, model=None, rows=QUESTIONS, **options):
    defaults = {"nli": HashedEntailment(), "samples": 3, "paraphrases": 1, "faithfulness": True}
    return holdwater.run(rows, model or Steady(), folder, **defaults | options)


def test_generated_text_is_saved_before_it_is_scored(tmp_path):
    first, second = Steady(), Steady()
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "run", first, nli=Failing("Add 0 more"))
    expected = run(None)
    assert holdwater.score(tmp_path / "run", nli=HashedEntailment()).scores == expected.scores

    resumed = run(tmp_path / "run", second)
    assert first.requests
    assert not second.requests
    assert resumed.scores == expected.scores
    assert resumed.stats["seconds"]["generate"] > 0
    assert not (tmp_path / "run" / "generated").exists()


def test_a_run_is_scored_again_with_other_settings(tmp_path):
    first = run(tmp_path / "run", shard_size=3)
    same = holdwater.score(tmp_path / "run", tmp_path / "same", nli=HashedEntailment())
    assert (same.scores, same.explanations) == (first.scores, first.explanations)

    other = holdwater.score(tmp_path / "run", nli=ContainsEntailment(), entailment="forward")
    assert other.scores == run(None, nli=ContainsEntailment(), entailment="forward").scores != first.scores
    assert first.scores["faithfulness"].null_count == 0
    assert (
        holdwater.score(tmp_path / "run", nli=HashedEntailment(), score_text="thinking")
        .scores["faithfulness"]
        .null_count
        == 4
    )
    with pytest.raises(holdwater.SettingsError, match="another folder"):
        holdwater.score(tmp_path / "run", tmp_path / "run", overwrite=True)


def test_steps_given_as_lists_survive_scoring_again(tmp_path):
    rows = [{"original": ["One. Two.", " x "], "samples": ["One. Two.", [], None]}]
    first = holdwater.score(rows, tmp_path, nli=HashedEntailment())
    assert holdwater.score(tmp_path, nli=HashedEntailment()).explanations == first.explanations


def test_replies_depend_on_the_seed_and_the_id_but_not_the_position():
    def texts(rows, **options):
        return {
            (row["id"], row["role"], row["position"]): row["text"]
            for row in run(None, rows=rows, **options).explanations.to_pylist()
        }

    assert texts(QUESTIONS) == texts(QUESTIONS[::-1], shard_size=1) != texts(QUESTIONS, seed=1)


def test_a_failed_reply_marks_only_its_own_row():
    class Troubled(Steady):
        def generate(self, requests):
            replies = super().generate(requests)
            for at, request in enumerate(requests):
                if "What is 1 " in request.messages[-1]["content"]:
                    replies[at] = holdwater.Reply("", "prompt_too_long")
                elif "What is 2 " in request.messages[-1]["content"]:
                    replies[at] = holdwater.Reply(replies[at], "length")
            return replies

    result = run(None, Troubled(), [*QUESTIONS[:3], QUESTIONS[3] | {"paraphrases": ["", "Add one to 77."]}])
    assert result.scores["status"].to_pylist() == ["ok", "too_large", "unfinished", "ok"]
    assert result.scores["paraphrases_used"].to_pylist() == [1, 0, 0, 0]
    assert result.scores.slice(0, 1) == run(None).scores.slice(0, 1)
    counted = ("prompts_too_long", "replies_cut_off", "questions_without_paraphrases", "paraphrases_dropped")
    assert [result.stats[name] for name in counted] == [4, 4, 1, 2]


def test_a_shard_of_rejects_alone_is_harmless():
    result = run(None, rows=[{"question": ""}, QUESTIONS[0]], shard_size=1)
    assert (result.stats["rejects"], len(result.scores)) == (1, 1)


def test_a_context_is_in_every_prompt_and_stays_with_its_row():
    model, passages = SeededGenerator(), ["The lamp weighs {3} kg.", "It is red."]
    rows = [QUESTIONS[0] | {"context": passages}, QUESTIONS[1]]
    result = run(None, model, rows, faithfulness=False, measure=["answers", "grounding"])
    prompts = [request.messages[-1]["content"] for request in model.requests]
    assert ["The lamp weighs {3} kg.\n\nIt is red." in prompt for prompt in prompts] == [True] * 5 + [False] * 5
    assert result.scores["context"].to_pylist() == [passages, None]
    assert result.scores["grounding"].is_valid().to_pylist() == [True, False]


def test_a_request_that_fails_costs_its_reply_and_keeps_its_cause():
    class Filtered(SeededGenerator):
        def generate(self, requests):
            return [*super().generate(requests)[:-1], holdwater.Reply("", "failed", cause="the server answered 500")]

    result = run(None, Filtered(), faithfulness=False)
    last = result.explanations.to_pylist()[-1]
    assert (last["status"], last["answer"], last["trust"]) == ("failed", None, None)
    assert "answered 500" in last["cause"]
    assert result.scores["status"].to_pylist() == ["ok"] * 4
    assert result.scores["samples_used"].to_pylist() == [3, 3, 3, 2]
