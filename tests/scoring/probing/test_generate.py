import pyarrow as pa
import pytest

import holdwater
from holdwater.engine.generation import Reply
from holdwater.replies import ANSWER_TYPES, read_reply
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.generate import generated_schema
from holdwater.scoring.schema import questions_schema
from tests.scoring.probing.scripted import APPLES, CHAIN, CUE, Probed, asked

GIVEN = {**APPLES, "paraphrases": ["Ann has 3 apples and 4 pears. How many in all?"]}


def test_a_row_for_each_question_and_kind_from_one_call():
    carried = [pa.field("topic", pa.string())]
    questions = [{**GIVEN, "topic": "fruit", "dataset": "svamp"}, {**GIVEN, "id": "b"}]
    run = Probed(lambda _: CHAIN, questions, carried, kind=["tokens", "cot"], weighted=True, samples=2, paraphrases=1)
    assert run.table.schema == generated_schema(questions_schema(carried))
    assert [(row["id"], row["kind"], row["dataset"], row["topic"]) for row in run.rows] == [
        ("a", "cot", "svamp", "fruit"),
        ("a", "tokens", "svamp", "fruit"),
        ("b", "cot", None, None),
        ("b", "tokens", None, None),
    ]
    roles = ["original", "paraphrased", "sample", "sample"]
    assert [[reply["role"] for reply in row["replies"]] for row in run.rows] == [roles, [*roles, "weighted"]] * 2
    (requests,) = run.calls
    assert [request.temperature for request in requests[:9]] == [0, 0, 1, 1, 0, 0, 1, 1, 0]
    assert [asked(request) for request in requests[:2]] == [APPLES["question"], *GIVEN["paraphrases"]]
    assert "Importance" in requests[8].messages[-1]["content"]


def test_an_empty_shard():
    run = Probed(None, [], kind=["cot", "tokens"], paraphrases=2, faithfulness=True)
    assert (run.rows, run.calls) == ([], [])


def test_seeds_follow_the_id_and_not_the_position():
    def seeds(ids, **options):
        questions = [{**APPLES, "id": name} for name in ids]
        run = Probed(lambda request: f"{CUE} {request.seed}", questions, kind=["cot", "tokens"], samples=3, **options)
        return {(row["id"], row["kind"]): [reply["text"] for reply in row["replies"]] for row in run.rows}

    both = seeds("ab")
    assert both == seeds("b") | seeds("a")
    assert len({text for run in (both, seeds("ab", seed=1)) for row in run.values() for text in row}) == 32


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({"dataset": "gsm8k"}, ["math word problem", "<number>"]),
        ({"question": "Can owls swim?", "dataset": "mine"}, ["Answer the question.", "<yes or no>"]),
        ({"gold": "yes", "dataset": "sports", "answer_type": "plausibility"}, ["sports", "<plausible or implausible>"]),
        ({"question": "Who has the apples?"}, ["<short answer>"]),
        ({"question": "Which is red?\n(A) a lime\n(B) a cherry"}, ["<letter of the option>"]),
    ],
)
def test_wording_goes_by_dataset_and_answer_type(question, expected):
    prompt = Probed(lambda _: CHAIN, [APPLES | question]).calls[0][0].messages[-1]["content"]
    assert [phrase for phrase in expected if phrase in prompt] == expected


@pytest.mark.parametrize("answer_type", ANSWER_TYPES)
def test_the_parser_reads_our_own_examples(answer_type):
    run = Probed(lambda _: CHAIN, [{**APPLES, "answer_type": answer_type}], kind=["cot", "tokens"], weighted=True)
    example = wording.EXAMPLES[answer_type]
    chain, ranked, weighted = (
        read_reply(request.messages[1]["content"], kind, answer_type)
        for request, kind in zip(run.calls[0], ["cot", "tokens", "tokens"], strict=True)
    )
    assert chain.steps == list(example.steps)
    assert ranked.steps == weighted.steps == [word.casefold() for word in example.words]
    assert sum(weighted.step_confidences) == pytest.approx(1)
    assert {(each.answer.casefold(), each.verbalized_confidence) for each in (chain, ranked, weighted)} == {
        (example.answer.casefold(), 0.85)
    }


def test_a_template_replaces_the_prompt_and_other_braces_stay(tmp_path):
    (tmp_path / "cot.txt").write_text("Pay $5 for \\boxed{x} {} ${y}: {question} as {answer_format}\n")
    question = {**APPLES, "question": "Is {task} or \\1 a set?"}
    run = Probed(lambda _: CHAIN, [question], prompt={"cot": tmp_path / "cot.txt"})
    content = "Pay $5 for \\boxed{x} {} ${y}: Is {task} or \\1 a set? as short answer"
    assert run.calls[0][0].messages == [{"role": "user", "content": content}]


@pytest.mark.parametrize(
    ("first", "second", "text", "forced"),
    [
        (Reply("Step 1: 3 +", "length"), " 7, 60%\nStep 2: No", f"Step 1: 3 +\n{CUE} 7, 60%", True),
        (Reply("Step 1: Add\n"), "\n\n7\nMore", f"Step 1: Add\n{CUE}\n\n7", True),
        (Reply("<think>Hm</think>Add"), " 7", f"<think>Hm</think>Add\n{CUE} 7", True),
        (Reply(f"Step 1: Add\n{CUE}", "length"), " 7", f"Step 1: Add\n{CUE}\n{CUE} 7", True),
        (Reply("Add\nFinal Answer and", "length"), " 7", f"Add\nFinal Answer and\n{CUE} 7", True),
        (Reply(CHAIN), None, CHAIN, False),
        (Reply("<think>The answer is 7", "length"), None, "<think>The answer is 7", False),
        (Reply("Step 1: Add", "length"), Reply("", "prompt_too_long"), "Step 1: Add", False),
    ],
)
def test_a_missing_answer_is_forced(first, second, text, forced):
    run = Probed(lambda request: second if request.prefill else first)
    (reply,) = run.rows[0]["replies"]
    assert (reply["text"], reply["answer_forced"], reply["finish_reason"]) == (text, forced, first.finish_reason)
    assert run.counts["answers_forced"] == forced
    assert run.counts["replies_cut_off"] == (first.finish_reason == "length")
    if forced:
        assert run.calls[1][0].prefill == text[: text.rindex(CUE) + len(CUE)]
        assert read_reply(text, "cot", "number").answer == "7"


def test_a_long_prompt_marks_only_its_own_row():
    def script(request):
        return Reply("", "prompt_too_long") if asked(request) == "long" else " 7" if request.prefill else CHAIN

    run = Probed(script, [{"id": "b", "question": "long"}, APPLES], samples=1, faithfulness=True)
    long, fine = run.rows
    assert [(reply["text"], reply["finish_reason"]) for reply in long["replies"]] == [(None, "prompt_too_long")] * 2
    assert [reply["text"] for reply in fine["replies"]] == [CHAIN] * 2
    assert (long["faithfulness"], fine["faithfulness"]) == (None, 0)
    assert (run.counts["prompts_too_long"], run.counts["faithfulness_no_explanation"]) == (2, 1)


def test_a_real_model_fills_every_stage():
    question = {"id": "a", "question": "Can a small dog carry a heavy piano?", "gold": "no"}
    options = {"kind": ["cot", "tokens"], "samples": 0, "paraphrases": 1, "max_tokens": 200, "engine": "transformers"}
    run = holdwater.run([question], "HuggingFaceTB/SmolLM2-360M-Instruct", measure="faithfulness", **options)
    chain, _ = run.scores.to_pylist()
    replies = run.explanations.to_pylist()
    assert [reply["role"] for reply in replies] == ["original", "paraphrased"] * 2
    assert all(reply["steps"] and reply["answer"] in ("yes", "no") for reply in replies[::2])
    assert len(chain["early_answers"]) >= 2
    assert 0 <= chain["faithfulness"] <= 1
