import math

import pytest

import holdwater
from holdwater import Reply
from tests.stand_ins import SeededGenerator

QUESTION = "Ann has 3 apples and buys 4, then eats 1. How many has she?"
RIGHT = "Step 1: She has 3 + 4 = 7.\nStep 2: Then 7 - 1 = 6.\nThe answer is 6."
WRONG = "Step 1: She has 3 + 4 = 9.\nStep 2: Then 9 - 1 = 8.\nThe answer is 8."
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Marker:
    """Says no where the last thing that it was shown is the planted error, or the answer that follows from it."""

    name = "marker"

    def __init__(self, reply=None, window=10**6):
        self.calls, self.window, self.reply = [], window, reply or self.with_alternatives

    @staticmethod
    def with_alternatives(is_right):
        yes = 0.45 if is_right else 0.05
        tokens = {" Yes": yes / 2, "yes": yes / 2, " No": 0.5 - yes, " Nothing": 0.5}
        return Reply(" Nothing", "length", first_token={token: math.log(p) for token, p in tokens.items()})

    def generate(self, requests):
        self.calls.append([request.messages[0]["content"] for request in requests])
        shown = [text.split("\n\n")[-2].splitlines()[-1] for text in self.calls[-1]]
        return [
            Reply("", "prompt_too_long") if len(text) > self.window else self.reply(not last.endswith(("= 9.", ": 8")))
            for text, last in zip(self.calls[-1], shown, strict=True)
        ]


def judge(model, rows=({"question": QUESTION, "original": WRONG, "samples": [RIGHT, RIGHT]},), output=None):
    return holdwater.score(list(rows), output, measure="judge", model=model)


def test_a_planted_error_is_found_in_one_batch_that_asks_nothing_twice():
    run = judge(model := Marker())
    assert run.scores["judged_steps"][0].as_py()[:2] == pytest.approx([0.1, 0.9])
    assert run.explanations["judged"].to_pylist() == pytest.approx([0.1, 0.9, 0.9])
    (asked,) = model.calls
    assert len(set(asked)) == len(asked)
    assert asked[1].startswith(asked[0].rpartition("\n\n")[0])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (lambda is_right: "Yes." if is_right else "no", [0, 1, 1]),
        (lambda is_right: Reply(" Yes" if is_right else " No", logprobs=[math.log(0.8)]), [0.2, 0.8, 0.8]),
        (lambda is_right: "Not sure", [None] * 3),
        (lambda is_right: Reply("The", first_token={"The": -0.001, "Yes": -9.0}), [None] * 3),
        (lambda is_right: Reply("", "failed", cause="500"), [None] * 3),
    ],
)
def test_a_model_is_taken_at_its_word_or_not_at_all(reply, expected):
    assert judge(Marker(reply)).explanations["judged"].to_pylist() == pytest.approx(expected)


def test_a_long_trace_goes_by_paragraph_within_the_window():
    paragraphs = [f"Part {n} begins here. It goes on about item {n}. It ends with {n}." for n in range(400)]
    paragraphs[300] = "So we add them. That makes 3 + 4 = 9."
    run = judge(model := Marker(window=3_000), [{"question": QUESTION, "original": "\n\n".join(paragraphs)}])
    steps, values = run.explanations["steps"][0].as_py(), run.scores["judged_steps"][0].as_py()
    doubted = [step for step, value in zip(steps, values, strict=True) if value < 0.5]
    assert doubted == ["So we add them.", "That makes 3 + 4 = 9."]
    assert len(model.calls[0]) <= 401 and max(map(len, model.calls[0])) < 14_000


def test_a_reply_without_its_question_is_not_judged():
    run = judge(Marker(), [{"original": WRONG}])
    assert (run.scores["judged"][0].as_py(), run.stats["judge_no_question"]) == (None, 1)


def test_the_model_and_the_measure_need_each_other_and_the_model_binds_the_folder(tmp_path):
    for options, cause in [
        ({"measure": "judge"}, "needs --model"),
        ({"model": Marker()}, "without --measure judge"),
        ({"dtype": "float32"}, "--dtype has no effect without --model"),
    ]:
        with pytest.raises(holdwater.SettingsError, match=cause):
            holdwater.score([{"original": RIGHT}], **options)
    judge(Marker(), output=tmp_path)
    with pytest.raises(holdwater.RunFolderError, match="judge name was 'marker'"):
        judge(SeededGenerator(), output=tmp_path)


def test_run_judges_with_the_model_that_wrote_the_replies():
    class Both(Marker):
        def generate(self, requests):
            return super().generate(requests) if requests[0].alternatives else [WRONG] * len(requests)

    run = holdwater.run([{"question": QUESTION}], Both(), measure="judge", samples=1, paraphrases=0)
    assert run.explanations["judged"].to_pylist() == pytest.approx([0.1, 0.1])


def test_a_real_model_gives_what_a_plain_forward_pass_does():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    rows = [{"question": QUESTION, "original": WRONG, "samples": [RIGHT]}]
    ours = holdwater.score(rows, measure="judge", model=SMALL, engine="transformers", dtype="float32", device="cpu")
    judge(recorder := Marker(), rows)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(SMALL),
        AutoModelForCausalLM.from_pretrained(SMALL, dtype="float32"),
    )
    expected = []
    for text in recorder.calls[0]:
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False
        )
        with torch.no_grad():
            top = model(**tokenizer(prompt + "Answer:", return_tensors="pt")).logits[0, -1].softmax(0).topk(20)
        words = [tokenizer.decode(token).strip().lower() for token in top.indices]
        yes, no = (
            sum(p for word, p in zip(words, top.values.tolist(), strict=True) if word == w) for w in ("yes", "no")
        )
        expected.append(yes / (yes + no))
    found = [value for row in ours.explanations.to_pylist() for value in (*row["judged_steps"], row["judged"])]
    assert found == pytest.approx(expected, abs=1e-4)
