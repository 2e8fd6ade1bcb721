"""Builds conversations from our wording or the user's templates."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from holdwater.engine.generation import Message
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.question import Question

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_EXAMPLE_WORDS = len(wording.WORD_WEIGHTS)


@dataclass(frozen=True)
class Prompts:
    built_in: Mapping[str, wording.Prompt]
    replaced: Mapping[str, str]
    """The user's templates. Each is sent alone, with none of our examples or labels."""
    top_k: int

    @property
    def answer_cue(self) -> str:
        return self.replaced.get("answer_cue", wording.ANSWER_CUE)

    def label(self, name: str) -> str:
        return "" if name in self.replaced else self.built_in[name].label

    def explanation(self, name: str, question: Question, text: str) -> list[Message]:
        """Asks for a chain (cot), ranked words (tokens) or weighted words about `text`, a wording of the question."""
        answer_type = question.type_wanted
        values = {
            "task": wording.TASKS.get(question.dataset or "", wording.GENERAL_TASK),
            "answer_format": wording.ANSWER_FORMATS[answer_type],
            "count": str(max(self.top_k, _EXAMPLE_WORDS)),
            "question": text,
        }
        example = wording.EXAMPLES[answer_type]
        shown = values | {"question": example.question, "count": str(_EXAMPLE_WORDS)}
        passages = "\n\n".join(question.context or ())
        *turns, last = self.conversation(name, values | {"context": passages}, [(shown, _worked_reply(name, example))])
        if passages and "{context}" not in self.replaced.get(name, ""):
            last = {
                "role": "user",
                "content": _fill(wording.WITH_CONTEXT, {"context": passages, "prompt": last["content"]}),
            }
        return [*turns, last]

    def paraphrase(self, text: str, attempt: int) -> list[Message]:
        form = "question" if "?" in text else "statement"
        examples = [
            ({"question": before, "form": form, "style": wording.STYLES[0]}, f"{self.label('paraphrase')} {after}")
            for before, after in wording.PARAPHRASE_EXAMPLES[form]
        ]
        style = wording.STYLES[attempt % len(wording.STYLES)]
        return self.conversation("paraphrase", {"question": text, "form": form, "style": style}, examples)

    def conversation(
        self, name: str, values: Mapping[str, str], examples: Sequence[tuple[Mapping[str, str], str]] = ()
    ) -> list[Message]:
        template = self.replaced.get(name, self.built_in[name].template)
        turns: list[Message] = []
        for shown, reply in () if name in self.replaced else examples or self.built_in[name].examples:
            turns += [{"role": "user", "content": _fill(template, shown)}, {"role": "assistant", "content": reply}]
        return [*turns, {"role": "user", "content": _fill(template, values)}]

    def digests(self, used: Sequence[str]) -> dict[str, str]:
        """A digest of each piece of our wording that these prompts can send. A later release may add pieces."""
        shown = wording.STEP_CONFIDENCES, wording.WORD_WEIGHTS, wording.OVERALL_CONFIDENCE
        pieces: dict[str, object] = {name: self.built_in[name] for name in used if name not in self.replaced}
        pieces |= {"rewording": (wording.STYLES, wording.PARAPHRASE_EXAMPLES)} if "paraphrase" in used else {}
        pieces |= {f"{name} task": task for name, task in {"general": wording.GENERAL_TASK, **wording.TASKS}.items()}
        pieces["context"] = wording.WITH_CONTEXT
        for name, form in wording.ANSWER_FORMATS.items():
            pieces[f"{name} example"] = form, wording.EXAMPLES[name], shown
        return {name: digest(piece)[-8:] for name, piece in pieces.items()}


def digest(content: object) -> str:
    return "sha256-" + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def _fill(template: str, values: Mapping[str, str]) -> str:
    """One pass over known names, so that any other brace, in the template or in a value, stays text."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def _worked_reply(name: str, example: wording.Example) -> str:
    if name == "cot":
        rated = enumerate(zip(example.steps, wording.STEP_CONFIDENCES, strict=False), start=1)
        lines = [f"Step {number}: {step}, Confidence: {confidence}%" for number, (step, confidence) in rated]
    elif name == "tokens":
        lines = [f"{number}. {word}" for number, word in enumerate(example.words, start=1)]
    else:
        weighted = zip(example.words, wording.WORD_WEIGHTS, strict=True)
        lines = [f"Word: {word}, Importance: {weight}" for word, weight in weighted]
    return "\n".join([*lines, f"{wording.ANSWER_CUE} {example.answer}, {wording.OVERALL_CONFIDENCE}%"])
