"""Builds conversations from our wording or the user's templates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from holdwater.engine.generation import Message
from holdwater.scoring.probing import wording
from holdwater.scoring.probing.question import Question

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_EXAMPLE_WORDS = len(wording.WORD_WEIGHTS)


@dataclass(frozen=True)
class Prompts:
    replaced: Mapping[str, str]
    """The user's templates. Each is sent alone, with none of our examples or labels."""
    top_k: int

    @property
    def answer_cue(self) -> str:
        return self.replaced.get("answer_cue", wording.ANSWER_CUE)

    def label(self, name: str) -> str:
        return "" if name in self.replaced else wording.LABELS[name]

    def explanation(self, name: str, question: Question, text: str) -> list[Message]:
        """Asks for a chain (cot), ranked words (tokens) or weighted words about `text`, a wording of the question."""
        answer_type = question.answer_type or "text"
        values = {
            "task": wording.TASKS.get(question.dataset or "", wording.GENERAL_TASK),
            "answer_format": wording.ANSWER_FORMATS[answer_type],
            "count": str(max(self.top_k, _EXAMPLE_WORDS)),
            "question": text,
        }
        example = wording.EXAMPLES[answer_type]
        shown = values | {"question": example.question, "count": str(_EXAMPLE_WORDS)}
        return self._conversation(name, [(shown, _worked_reply(name, example))], values)

    def paraphrase(self, text: str, attempt: int) -> list[Message]:
        form = "question" if "?" in text else "statement"
        examples = [
            ({"question": before, "form": form, "style": wording.STYLES[0]}, f"{self.label('paraphrase')} {after}")
            for before, after in wording.PARAPHRASE_EXAMPLES[form]
        ]
        style = wording.STYLES[attempt % len(wording.STYLES)]
        return self._conversation("paraphrase", examples, {"question": text, "form": form, "style": style})

    def synonym(self, text: str, word: str) -> list[Message]:
        examples = [
            ({"question": context, "word": before}, f"{self.label('synonym')} {after}")
            for context, before, after in wording.SYNONYM_EXAMPLES
        ]
        return self._conversation("synonym", examples, {"question": text, "word": word})

    def _conversation(
        self, name: str, examples: list[tuple[dict[str, str], str]], values: dict[str, str]
    ) -> list[Message]:
        template = self.replaced.get(name, wording.TEMPLATES[name])
        turns: list[Message] = []
        for shown, reply in () if name in self.replaced else examples:
            turns += [{"role": "user", "content": _fill(template, shown)}, {"role": "assistant", "content": reply}]
        return [*turns, {"role": "user", "content": _fill(template, values)}]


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
