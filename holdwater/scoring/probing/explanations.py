"""Asks for each question's original explanation and its probes, and for the answers that they leave out."""

from collections.abc import Sequence

from holdwater.engine.generation import Request
from holdwater.scoring.probing.asking import Asker, add_line
from holdwater.scoring.probing.question import Explanation, Question
from holdwater.scoring.replies import read_reply


def plan_explanations(question: Question, kind: str, paraphrases: Sequence[str], asker: Asker) -> list[Explanation]:
    """One row's requests, the original first. Only samples are drawn at a temperature."""
    settings, prompts = asker.settings, asker.prompts

    def planned(role: str, number: int = 0, paraphrase: str | None = None) -> Explanation:
        request = Request(
            prompts.explanation("weighted" if role == "weighted" else kind, question, paraphrase or question.text),
            temperature=settings.temperature if role == "sample" else 0.0,
            max_tokens=settings.max_tokens,
            seed=question.seed(settings.seed, kind, role, number),
        )
        return Explanation(question, kind, role, request, paraphrase)

    return [
        planned("original"),
        *(planned("paraphrased", number, paraphrase) for number, paraphrase in enumerate(paraphrases)),
        *(planned("sample", number) for number in range(settings.samples)),
        *([planned("weighted")] if settings.weighted and kind == "tokens" else []),
    ]


def write_explanations(explanations: Sequence[Explanation], asker: Asker) -> None:
    replies = asker.ask([explanation.request for explanation in explanations])
    for explanation, reply in zip(explanations, replies, strict=True):
        explanation.text = None if reply.finish_reason == "prompt_too_long" else reply.text
        explanation.finish_reason = reply.finish_reason
    asker.meter.count("replies_cut_off", sum(reply.finish_reason == "length" for reply in replies))
    asker.meter.count("prompts_too_long", sum(reply.finish_reason == "prompt_too_long" for reply in replies))


def force_answers(explanations: Sequence[Explanation], asker: Asker) -> None:
    with asker.meter.stage("parse"):
        lacking = [explanation for explanation in explanations if _lacks_answer(explanation)]
    lines = asker.ask_for_answers([(each.request.messages, each.text or "") for each in lacking])
    for explanation, line in zip(lacking, lines, strict=True):
        if line is not None:
            explanation.text, explanation.answer_forced = add_line(explanation.text or "", line), True
        asker.meter.count("answers_forced" if line is not None else "answers_not_forced")


def _lacks_answer(explanation: Explanation) -> bool:
    if explanation.text is None:
        return False
    reading = read_reply(explanation.text, explanation.kind, explanation.question.answer_type)
    # A reply that is cut off in its last line announces an answer, and gives none.
    return (reading.answer is None or not reading.states_answer) and not reading.unfinished
