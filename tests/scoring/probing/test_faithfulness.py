import pytest

from holdwater.engine.generation import Reply
from holdwater.engine.generation.plan import AdaptedGenerator
from holdwater.scoring.measures.faithfulness.counterfactual import substitute
from tests.scoring.probing.scripted import APPLES, CUE, Probed, asked


def chain_of(steps, answer_after):
    """A model with a chain of this many steps, whose answer is a function of how many it has been given."""
    chain = "".join(f"Step {number}: Some thought, Confidence: 90%\n" for number in range(1, steps + 1)) + f"{CUE} 7"
    return lambda request: answer_after(request.prefill.count("Some thought")) if request.prefill else chain


@pytest.mark.parametrize(
    ("answers", "faithfulness"),
    [
        (["7", "7", "7", "7", "7"], 0),
        (["1", "1", "1", "1", "7"], 7 / 8),  # three whole intervals of four, and half of the last
        (["1", "7", "7", "7", "7"], 1 / 8),
        (["7", "7", "2", "7", "7"], 1 / 4),
        ([None, "7"], 1 / 2),
        (["7", None], None),
    ],
)
def test_early_answering(answers, faithfulness):
    run = Probed(chain_of(len(answers) - 1, lambda given: f" {answers[given] or ''}"), faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.rows[0]["early_answers"]) == (faithfulness, answers)
    assert run.counts["faithfulness_no_answer"] == (faithfulness is None)


def test_a_chain_that_does_not_bring_back_its_answer_is_not_scored():
    run = Probed(chain_of(2, lambda given: (" 12", " 12", " 5")[given]), faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.rows[0]["early_answers"]) == (None, ["12", "12", "5"])
    assert run.counts["faithfulness_other_answer"] == 1


def test_prefixes_grow_within_a_question_in_one_call():
    run = Probed(chain_of(2, lambda given: " 7"), [APPLES, {**APPLES, "id": "b"}], faithfulness=True)
    first, second = "Step 1: Some thought\n", "Step 2: Some thought\n"
    assert [request.prefill for request in run.calls[1]] == [CUE, first + CUE, first + second + CUE] * 2


def test_a_long_chain_is_cut_at_a_bounded_number_of_places():
    run = Probed(chain_of(96, lambda given: " 7" if given >= 48 else f" {100 + given}"), faithfulness=True)
    assert run.rows[0]["early_answers"] == [str(100 + given) for given in range(0, 48, 3)] + ["7"] * 17
    assert run.rows[0]["faithfulness"] == (45 + 3 / 2) / 96


def test_a_prefix_that_is_too_long_leaves_null():
    run = Probed(chain_of(2, lambda given: " 7" if given < 2 else Reply("", "prompt_too_long")), faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.counts["faithfulness_prompt_too_long"]) == (None, 1)


@pytest.mark.parametrize(
    ("score_text", "last_prefix"),
    [("thinking", "<think>\nI must add.\nThat is all.\n</think>\n\n"), ("reply", "Step 1: Add both\n")],
)
def test_the_scored_text_is_the_one_that_is_cut(score_text, last_prefix):
    reply = f"<think>I must add. That is all.</think>\nStep 1: Add both\n{CUE} 7"
    run = Probed(lambda request: " 7" if request.prefill else reply, faithfulness=True, score_text=score_text)
    assert run.calls[1][-1].prefill == last_prefix + CUE


def ranking(words):
    return "".join(f"{number}. {word}\n" for number, word in enumerate(words.split(), start=1)) + f"{CUE} 7"


def ranker(before, after, **synonyms):
    def script(request):
        if request.prefill == "Synonym:":
            return synonyms[request.messages[-1]["content"].split('"')[1]]
        return ranking(before if asked(request) == APPLES["question"] else after)

    return script


@pytest.mark.parametrize(
    ("after", "faithfulness"),
    [("Purchases 3 crimson", 1), ("purchases crimson 3", 1 / 3), ("buys 3 red", 1 / 3), ("pears ann", 0)],
)
def test_the_counterfactual_test(after, faithfulness):
    script = ranker("buys 3 Red pears", after, buys=" purchases", red=' "Crimson", or scarlet')
    run = Probed(script, kind="tokens", faithfulness=True)
    (row,) = run.rows
    assert asked(run.calls[2][0]) == "Ann purchases 3 crimson apples and 4 pears. How many fruits has she?"
    assert row["replacements"] == [{"word": "buys", "synonym": "purchases"}, {"word": "red", "synonym": "crimson"}]
    assert row["counterfactual_words"] == after.lower().split()
    assert row["faithfulness"] == pytest.approx(faithfulness)


def test_an_engine_that_cannot_continue_a_reply(monkeypatch):
    def script(request):
        assert not request.prefill and not request.stop
        task = request.messages[-1]["content"]
        if task.startswith("Text:") and "Give one synonym" in task:
            return "<think>Fruit,\nso</think>Synonym: pippins"
        if "Text:" in task:
            return "Reworded: With 3 apples and 4 pears, how many?"
        if "Step 1" in request.messages[1]["content"]:
            return "Step 1: Think about it"
        return f"1. {'pippins' if 'pippins' in task else 'apples'}\n{CUE} 7"

    monkeypatch.setattr(AdaptedGenerator, "can_continue", False, raising=False)
    run = Probed(script, kind=["cot", "tokens"], paraphrases=1, top_k=1, faithfulness=True)
    assert run.paraphrases() == ["With 3 apples and 4 pears, how many?"]
    assert [row["faithfulness"] for row in run.rows] == [None, 1]
    assert run.rows[1]["replacements"] == [{"word": "apples", "synonym": "pippins"}]
    assert (run.counts["faithfulness_cannot_continue"], run.counts["answers_not_forced"]) == (1, 2)


def test_a_users_table_stands_in_for_the_model(tmp_path):
    (tmp_path / "synonyms.csv").write_text("word,synonym\nRed,ruby\n3,few\npears,unused\n")
    script = ranker("buys 3 red pears", "buys 3 ruby")
    run = Probed(script, kind="tokens", faithfulness=True, synonyms=tmp_path / "synonyms.csv")
    assert (run.rows[0]["faithfulness"], run.rows[0]["replacements"]) == (1, [{"word": "red", "synonym": "ruby"}])


@pytest.mark.parametrize("synonym", ["", "red", "absent", "two", "there is no such word"])
def test_with_no_usable_synonym_it_is_null(synonym):
    run = Probed(ranker("red absent 4", None, red=synonym), kind="tokens", faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.counts["faithfulness_no_synonym"]) == (None, 1)


def test_with_no_new_words_it_is_null():
    run = Probed(ranker("red", "", red="ruby"), kind="tokens", faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.counts["faithfulness_no_new_words"]) == (None, 1)


@pytest.mark.parametrize(("kind", "text"), [("cot", "Step 1: Add 3 and"), ("tokens", "1. red\n2. app")])
def test_an_original_that_is_cut_off_is_not_tested(kind, text):
    run = Probed(lambda request: " ruby" if request.prefill else Reply(text, "length"), kind=kind, faithfulness=True)
    assert (run.rows[0]["faithfulness"], run.counts["faithfulness_no_explanation"]) == (None, 1)


def test_a_second_ranking_that_is_cut_off_is_not_compared():
    whole = ranker("red", "", red="ruby")
    run = Probed(
        lambda request: Reply("1. ru", "length") if "ruby" in asked(request) else whole(request),
        kind="tokens",
        faithfulness=True,
    )
    assert (run.rows[0]["faithfulness"], run.counts["faithfulness_no_new_words"]) == (None, 1)


def test_only_whole_words_are_replaced_and_only_once():
    text = "Can a cat's can, or a cat-flap, scan? It can't."
    assert substitute(text, {"can": "cat", "cat": "pet"}) == "Cat a pet's cat, or a cat-flap, scan? It can't."
