"""A language model reads each step in turn, and then the answer, and says whether it is right."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

import pyarrow as pa

from holdwater.engine.generation import Engine, Reply, Request
from holdwater.meter import Meter
from holdwater.scoring.measure import LANGUAGE_MODEL, Column, Measure
from holdwater.scoring.probing.prompts import digest
from holdwater.scoring.shard import ParsedQuestion, ParsedShard

# What differs between a chain's requests comes last, so that an engine reads the rest once.
_PROMPT = "Check this solution.\n\n{context}Question: {question}\n\nSolution:\n{steps}\n\n{asked} Answer Yes or No."
_ABOUT_A_STEP = "Is the last step right, given the question and the steps before it?"
_ABOUT_THE_ANSWER = "Final answer: {answer}\n\nIs the final answer right?"
_LABEL = "Answer:"  # keeps a model from chatting, or thinking, first

_ALTERNATIVES = 20  # the most that servers allow
_LEAST_MASS = 0.01
_MOST_SINGLE_STEPS = 20
_PARAGRAPH_CHARACTERS = 1_500
_HISTORY_CHARACTERS = 12_000
_REQUESTS_AT_ONCE = 4_096


class _Asked(NamedTuple):
    question: ParsedQuestion
    shown: list[str]
    asked: str
    values: list[Any]
    places: range
    """The verdict goes to these places of `values`."""

    def request(self, prefill: str) -> Request:
        context = "".join(f"{passage}\n\n" for passage in self.question.context or ())
        steps = "\n".join(self.shown)
        text = _PROMPT.format(context=context, question=self.question.text, steps=steps, asked=self.asked)
        return Request([{"role": "user", "content": text}], prefill, max_tokens=1, alternatives=_ALTERNATIVES)


class Judge(Measure):
    name = "judge"
    needs = (LANGUAGE_MODEL,)
    settings = MappingProxyType({"wording": digest([_PROMPT, _ABOUT_A_STEP, _ABOUT_THE_ANSWER, _LABEL])[-8:]})
    columns = (
        Column(
            "judged",
            pa.float64(),
            "judged",
            "the judging model's probability that the answer is right",
            ("scores", "explanations"),
        ),
        Column(
            "judged_steps",
            pa.list_(pa.float64()),
            "judged",
            "the judging model's probability that each step is right",
            ("scores", "explanations"),
            on_steps="scores",
        ),
    )
    counts = MappingProxyType(
        {
            "judge_no_question": "replies not judged: their question's text is missing",
            "judge_no_verdict": "steps and answers not judged: the model gave neither yes nor no",
        }
    )

    def requests(self, kind: str, steps: int, replies: int) -> tuple[int, int]:
        return replies * (steps + 1) * (kind == "cot"), 0

    def compute(self, shard: ParsedShard) -> Mapping[str, Any]:
        answers: list[float | None] = [None] * len(shard.question_of_reply)
        steps: list[Any] = [None] * len(answers)
        waiting = _asked(shard, answers, steps)
        while batch := list(islice(waiting, _REQUESTS_AT_ONCE)):
            assert shard.engine
            _settle(batch, shard.engine(shard.meter), shard.meter)
        return {"judged": answers, "judged_steps": steps}


def _asked(shard: ParsedShard, answers: list[Any], steps: list[Any]) -> Iterator[_Asked]:
    replies = ((question, reply) for question in shard.questions for reply in question.replies)
    for at, (question, reply) in enumerate(replies):
        if question.kind != "cot" or reply.status == "too_large":
            continue
        if not question.text:
            shard.meter.count("judge_no_question")
            continue
        steps[at], shown = [None] * len(reply.steps), list[str]()
        for places in _passages(reply.steps, reply.text or ""):
            shown = [*_recent(shown), f"Step {places[0] + 1}: {' '.join(reply.steps[places.start : places.stop])}"]
            yield _Asked(question, shown, _ABOUT_A_STEP, steps[at], places)
        if reply.answer is not None:
            yield _Asked(question, shown, _ABOUT_THE_ANSWER.format(answer=reply.answer), answers, range(at, at + 1))


def _passages(steps: list[str], text: str) -> Iterator[range]:
    """The steps that are judged together: each alone, or in a long trace those of a paragraph."""
    first = size = last_found = 0
    for at, step in enumerate(steps):
        # A step that cleaning has changed is not found, and stays with the one before.
        found = max(text.find(step[:30], last_found + 1, last_found + _HISTORY_CHARACTERS), last_found)
        is_apart = len(steps) <= _MOST_SINGLE_STEPS or "\n\n" in text[last_found:found]
        if at and (is_apart or size + len(step) > _PARAGRAPH_CHARACTERS):
            yield range(first, at)
            first, size = at, 0
        size, last_found = size + len(step), found if at else 0
    if steps:
        yield range(first, len(steps))


def _recent(shown: list[str]) -> list[str]:
    """Half goes at once, so that the requests that follow share their start again."""
    return shown if sum(map(len, shown)) <= _HISTORY_CHARACTERS else shown[(len(shown) + 1) // 2 :]


def _settle(batch: list[_Asked], engine: Engine, meter: Meter) -> None:
    """Fills in the verdicts. A prompt that is too long loses its oldest steps."""
    prefill = _LABEL if getattr(engine, "can_continue", True) else ""
    while batch:
        requests = [each.request(prefill) for each in batch]
        distinct = {request.messages[0]["content"]: request for request in requests}
        replies = dict(zip(distinct, engine.generate(list(distinct.values()), meter), strict=True))
        asked, batch = batch, []
        for each, request in zip(asked, requests, strict=True):
            reply = replies[request.messages[0]["content"]]
            if reply.finish_reason == "prompt_too_long" and len(each.shown) > 1:
                batch.append(each._replace(shown=each.shown[len(each.shown) // 2 :]))
            else:
                verdict = _probability_of_yes(reply)
                each.values[each.places.start : each.places.stop] = [verdict] * len(each.places)
                meter.count("judge_no_verdict", verdict is None)


def _probability_of_yes(reply: Reply) -> float | None:
    """Among yes and no. A model that gives no alternatives is taken at its word, as surely as it says it."""
    if reply.first_token is None:
        sure = math.exp(reply.logprobs[0]) if reply.logprobs else 1.0
        return {"yes": sure, "no": 1 - sure}.get(_first_word(reply.text))
    yes, no = (
        sum(math.exp(logprob) for token, logprob in reply.first_token.items() if _first_word(token) == word)
        for word in ("yes", "no")
    )
    return yes / (yes + no) if yes + no >= _LEAST_MASS else None


def _first_word(text: str) -> str:
    found = re.search(r"[a-z]+", text.casefold())
    return found[0] if found else ""
