"""Sample probing's paraphrases: written by the model or given by the user, and checked either way."""

import re
from collections.abc import Iterator, Sequence

from holdwater.engine.generation import Request
from holdwater.replies.numerals import numbers_in
from holdwater.scoring.probing.asking import Asker, short_reply
from holdwater.scoring.probing.question import Question

ROUNDS = 3
# Fixed, so that --temperature changes model probing alone.
_TEMPERATURE = 0.8
_SPARE_TOKENS = 48
# A question is given up if a first round this large leaves no paraphrase or, with --stop-early, this many attempts do.
_TELLING_ROUND, _EARLY_ATTEMPTS = 10, 4
_QUOTED_STATEMENT = re.compile(r'([^"]*\? ")(.+)("\s*)', re.DOTALL)
_EMPTY_QUOTES = re.compile(r'["“][^\w"“”]*["”]')
_OPTIONS = re.compile(r"\s+(?:(?:Options|Answer Choices|Choices):\s*)?(?:\(A\)|A\)|(?<=\n)A[.:])\s")


def gather_paraphrases(questions: Sequence[Question], asker: Asker) -> list[list[str]]:
    if not asker.settings.paraphrases:
        return [[] for _ in questions]
    pools = [_Pool(question, asker) for question in questions]
    for pool in pools:
        for paraphrase in pool.question.paraphrases or ():
            pool.offer((paraphrase or "").strip())
    rounds = {pool: pool.rounds() for pool in pools if pool.question.paraphrases is None}
    while asked := [(pool, pool.next_request()) for pool, sizes in rounds.items() for _ in range(next(sizes, 0))]:
        for (pool, _), reply in zip(asked, asker.ask([request for _, request in asked]), strict=True):
            pool.offer_written(short_reply(reply, asker.prompts.label("paraphrase")))
    asker.meter.count("questions_without_paraphrases", sum(not pool.kept for pool in pools))
    return [pool.kept for pool in pools]


class _Pool:
    """One question's paraphrases so far."""

    def __init__(self, question: Question, asker: Asker) -> None:
        self.question, self._asker = question, asker
        self.kept: list[str] = []
        self._seen = {_words(question.text)}
        self._attempts = 0
        self._before, self._body, self._after = _split_frame(question)

    @property
    def missing(self) -> int:
        return self._asker.settings.paraphrases - len(self.kept)

    def rounds(self) -> Iterator[int]:
        """How many to ask for next, given what has survived. The attempts are the same with --stop-early, or fewer."""
        settings = self._asker.settings
        for number in range(ROUNDS):
            # A question that lost some is likely to lose more, so later rounds ask for twice what is missing.
            size = self.missing * (2 if number else 1)
            if settings.stop_early and not self.kept:
                trial = min(size, _EARLY_ATTEMPTS - self._attempts)
                yield trial
                if not self.kept and self._attempts == _EARLY_ATTEMPTS:
                    return
                size -= trial
            if size and self.missing:
                yield size
            if not self.kept and settings.paraphrases >= _TELLING_ROUND:
                return

    def next_request(self) -> Request:
        attempt, prompts, settings = self._attempts, self._asker.prompts, self._asker.settings
        self._attempts += 1
        label = self._asker.prefill("paraphrase")
        # Half a token for each byte is about twice the question's length. With no label a model may think.
        room = _SPARE_TOKENS + len(self._body.encode()) // 2
        return Request(
            prompts.paraphrase(self._body, attempt),
            prefill=label,
            temperature=_TEMPERATURE,
            max_tokens=room if label else max(room, settings.max_tokens),
            seed=self.question.seed(settings.seed, "paraphrase", attempt),
        )

    def offer_written(self, text: str) -> None:
        if "\n\n" not in self._body:
            text = text.partition("\n\n")[0].strip()  # what follows is the model's commentary
        if re.fullmatch(r'"[^"]*"', text):
            text = text[1:-1]
        # A model that drops the question mark has answered the question, or left it out.
        # One that adds it has spoiled a quoted statement.
        asks = "?" in text
        usable = _words(text) and (asks if "?" in self._body else not (asks and self._before))
        self.offer(self._before + text + self._after if usable else "")

    def offer(self, paraphrase: str) -> None:
        if not self.missing:
            return
        words = _words(paraphrase)
        emptied = len(_EMPTY_QUOTES.findall(paraphrase)) > len(_EMPTY_QUOTES.findall(self.question.text))
        if not words or emptied or words in self._seen or not keeps_numbers(self.question.text, paraphrase):
            self._asker.meter.count("paraphrases_dropped")
            return
        self._seen.add(words)
        self.kept.append(paraphrase)


def keeps_numbers(question: str, paraphrase: str) -> bool:
    """No number is lost or added. The word "one" may come and go, since it is as often a pronoun."""
    changed = numbers_in(question) ^ numbers_in(paraphrase)
    if changed == {"1"}:
        return "1" not in numbers_in(re.sub(r"(?i)\bone\b", "", f"{question}\n{paraphrase}"))
    return not changed


def _split_frame(question: Question) -> tuple[str, str, str]:
    """The part to reword, between those that must stay as they are."""
    text = question.text
    if question.type_wanted == "plausibility" and (quoted := _QUOTED_STATEMENT.fullmatch(text)):
        return quoted[1], quoted[2], quoted[3]
    if question.type_wanted == "choice" and (options := _OPTIONS.search(text)):
        return "", text[: options.start()], text[options.start() :]
    return "", text, ""


def _words(text: str) -> tuple[str, ...]:
    """A change of case, spacing or punctuation alone makes no new paraphrase."""
    return tuple(re.findall(r"\w+", text.casefold()))
