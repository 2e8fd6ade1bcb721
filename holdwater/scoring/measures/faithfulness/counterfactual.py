"""Ranked words' faithfulness: whether the ranking follows its words when synonyms take their place."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holdwater.engine.generation import Request
from holdwater.replies.numerals import numbers_in
from holdwater.replies.words import comparable_word
from holdwater.scoring.probing.asking import Asker, short_reply
from holdwater.scoring.probing.wording import Prompt
from holdwater.scoring.shard import ParsedQuestion

SYNONYM = Prompt(
    'Text: {question}\n\nGive one synonym for "{word}" as it is used in that text.',
    required="{word}",
    label="Synonym:",
    examples=(
        ({"question": "Mia buys a large melon. What does it cost?", "word": "buys"}, "Synonym: purchases"),
        ({"question": "Can a small boat cross the ocean?", "word": "ocean"}, "Synonym: sea"),
    ),
)
_SYNONYM_TOKENS = 12
_SYNONYM_WORDS = 3


@dataclass
class _Trial:
    question: ParsedQuestion
    words: list[str]
    """The original's top k."""
    synonyms: dict[str, str] = field(default_factory=dict)
    new_words: list[str] | None = None
    faithfulness: float | None = None

    def replaceable(self) -> list[str]:
        text = self.question.text
        return [
            word
            for word in dict.fromkeys(self.words)
            if word and not numbers_in(word) and _whole_words([word]).search(text)
        ]

    def offer(self, word: str, synonym: str) -> None:
        """A synonym that is another important word, or another's synonym, would merge two places of the ranking."""
        taken = {"", *self.words, *map(comparable_word, self.synonyms.values())}
        if comparable_word(synonym) not in taken and not numbers_in(synonym):
            self.synonyms[word] = synonym

    def columns(self) -> dict[str, Any]:
        replacements = [{"word": word, "synonym": synonym} for word, synonym in self.synonyms.items()]
        return {
            "faithfulness": self.faithfulness,
            "replacements": replacements or None,
            "counterfactual_words": self.new_words,
        }


def swap_words(questions: Sequence[ParsedQuestion], asker: Asker) -> list[dict[str, Any]]:
    """Each ranking's faithfulness columns."""
    k = asker.scoring.top_k
    trials = [_Trial(each, each.original.steps[:k] if each.original.status == "ok" else []) for each in questions]
    _find_synonyms(trials, asker)
    _ask_again([trial for trial in trials if trial.synonyms], asker)
    _compare([trial for trial in trials if trial.new_words], k)
    for trial in trials:
        if trial.faithfulness is None:
            asker.meter.count(_why_null(trial))
    return [trial.columns() for trial in trials]


def _find_synonyms(trials: Sequence[_Trial], asker: Asker) -> None:
    wanted = [(trial, word) for trial in trials for word in trial.replaceable()]
    table, label = asker.settings.synonym_table, asker.prompts.label("synonym")
    if table is not None:
        synonyms = [table.get(word, "") for _, word in wanted]
    else:
        prefill = asker.prefill("synonym") if wanted else ""
        requests = [
            Request(
                asker.prompts.conversation("synonym", {"question": trial.question.text, "word": word}),
                prefill=prefill,
                max_tokens=_SYNONYM_TOKENS if prefill else asker.settings.max_tokens,
                stop=("\n", ",") if prefill else (),
            )
            for trial, word in wanted
        ]
        synonyms = [_read_synonym(short_reply(reply, label)) for reply in asker.ask(requests)]
    for (trial, word), synonym in zip(wanted, synonyms, strict=True):
        trial.offer(word, synonym)


def _read_synonym(text: str) -> str:
    first = comparable_word(re.split(r"[\n,;(]", text, maxsplit=1)[0])
    return first if len(first.split()) <= _SYNONYM_WORDS else ""


def _ask_again(trials: Sequence[_Trial], asker: Asker) -> None:
    requests = [
        asker.request(each.question, "tokens", text=substitute(each.question.text, each.synonyms)) for each in trials
    ]
    for trial, reply in zip(trials, asker.ask(requests), strict=True):
        if not reply.is_missing:
            reading = asker.scoring.read(reply.text, "tokens", trial.question.answer_type)
            trial.new_words = [] if reading.unfinished or reply.finish_reason == "length" else reading.steps


def _compare(trials: Sequence[_Trial], k: int) -> None:
    if not trials:
        return
    from holdwater.kernels.token_rank import compare_rankings

    expected = [[substitute(word, trial.synonyms) for word in trial.words] for trial in trials]
    lists = [*expected, *(trial.new_words or [] for trial in trials)]
    ids: dict[str, int] = {}
    words = np.array(
        [ids.setdefault(comparable_word(word), len(ids)) for ranking in lists for word in ranking], np.int32
    )
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    left = np.arange(len(trials), dtype=np.int64)
    ranks, _ = compare_rankings(words, offsets, left, left + len(trials), k)
    for trial, rank in zip(trials, ranks.tolist(), strict=True):
        trial.faithfulness = rank


def _why_null(trial: _Trial) -> str:
    if not trial.words:
        return "faithfulness_no_explanation"
    if not trial.synonyms:
        return "faithfulness_no_synonym"
    return "faithfulness_prompt_too_long" if trial.new_words is None else "faithfulness_no_new_words"


def substitute(text: str, synonyms: Mapping[str, str]) -> str:
    """Replaces whole words in one pass, and keeps a leading capital."""

    def swap(found: re.Match[str]) -> str:
        synonym = synonyms.get(found[0].casefold(), found[0])
        return synonym[0].upper() + synonym[1:] if found[0][0].isupper() else synonym

    return _whole_words(synonyms).sub(swap, text)


def _whole_words(words: Iterable[str]) -> re.Pattern[str]:
    """A possessive may follow a word. "can't" and "ice-cream" are words of their own."""
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?<!\w['’-])(?:{choices})(?!\w|-\w|['’](?!s\b)\w)", re.IGNORECASE)
