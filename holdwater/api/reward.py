"""`Reward`: scores as a reward function for a training loop. docs/decisions.md gives the formula."""

import json
import logging
import pickle
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.analysis.columns import numbers
from holdwater.analysis.select import selectable
from holdwater.api.explanations import Scorer
from holdwater.engine.generation.reply_objects import is_turns
from holdwater.errors import InputError, SettingsError, require_choice
from holdwater.replies import split_thinking
from holdwater.replies.terms import terms
from holdwater.scoring.measure import Measure
from holdwater.scoring.measures import MEASURES
from holdwater.scoring.measures.support.claims import claims_of
from holdwater.scoring.settings import MAX_PROBES

log = logging.getLogger(__name__)

_READ = ("gold", "context", "answer_type")
_PICTURES = ("image", "images")  # TRL keeps these beside the prompt that they belong to
_WRONG = 0.1  # above an unreadable completion, and below any right one
_UNKNOWN = 0.5
_STRAY = 0.9  # of the soundness, for each claim that has nothing to do with the question


class Reward:
    """A reward from 0 to 1 for each completion, called as TRL's GRPO calls it."""

    def __init__(
        self,
        *,
        gold: str | None = None,
        score: str | None = None,
        measure: str | Measure | Sequence[str | Measure] = (),
        column: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        """`gold` names the data set's column of right answers. `score` names a score that is the whole reward.

        `measure` adds your own, to supply that score. The other keywords are a `Scorer`'s.
        """
        self._score, self._named = score, dict(column or {}) | ({} if gold is None else {"gold": gold})
        # Trainers log a reward under its name, so two in one job need two.
        self.__name__ = "_".join(filter(None, ["holdwater", score, self._named.get("gold")]))
        for name in self._named:
            require_choice("column", name, _READ)
        if score and "gold" in self._named:
            raise SettingsError(f"score={score!r} is the whole reward, so a gold would have no effect")
        own = list(measure) if isinstance(measure, list | tuple) else [measure]
        if score is None and any(each not in ("answers", "trust", "audit") for each in own):
            log.warning("A further measure counts in the reward only if `score` names its column.")
        makers = [each.name for each in MEASURES if any(made.name == score for made in each.columns)]
        self._scorer = Scorer(measure=["trust", "audit", *makers, *own], **options)

    def __call__(self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float]:
        """Completions with the same prompt are judged together. Columns that it does not read are ignored."""
        rows, places = self._questions(prompts, completions, columns)
        if not rows:
            return []
        rewards = np.empty(len(places))
        rewards[places] = self._named_score(rows, self._score) if self._score else self._usual_reward(rows)
        return list(rewards.tolist())

    def _questions(self, prompts: Any, completions: Any, columns: Mapping[str, Any]) -> tuple[list[Any], list[int]]:
        """A row for each distinct prompt, and the places of their completions in the call."""
        for theirs in set(self._named.values()) - columns.keys():
            raise InputError(f"the call has no column {theirs!r}; it has {', '.join(columns) or 'none'}")
        names = {name: name for name in (*_READ, *_PICTURES) if name in columns} | self._named
        about = {"question": prompts} | {name: columns[theirs] for name, theirs in names.items()}
        for name, values in {"completions": completions, "prompts": prompts, **about}.items():
            if not isinstance(values, list | tuple) or len(values) != len(completions):
                raise InputError(f"{names.get(name, name)} must be a list with one item for each completion")
        groups: dict[str, list[int]] = {}
        for at, (prompt, completion) in enumerate(zip(prompts, completions, strict=True)):
            for name, value in (("prompts", prompt), ("completions", "" if completion in (None, []) else completion)):
                if not isinstance(value, str) and not is_turns(value):
                    raise InputError(f"{name}[{at}] must be text or a list of chat turns, not {value!r:.60}")
            key = json.dumps([values[at] for values in about.values()], sort_keys=True, default=_content)
            groups.setdefault(key, []).append(at)
        rows = []
        for places in groups.values():
            if len(places) > MAX_PROBES + 1:
                raise InputError(f"a prompt has {len(places):,} completions; the limit is {MAX_PROBES + 1:,}")
            row = {name: values[places[0]] for name, values in about.items() if name not in _PICTURES}
            rows.append(row | {"id": places[0], "samples": [completions[at] or "" for at in places]})
        return rows, [at for places in groups.values() for at in places]

    def _scored(self, rows: list[Any]) -> pa.Table:
        run = self._scorer.score(rows)
        for reject in run.rejects.to_pylist():
            raise InputError(f"prompts[{reject['id']}] or its completions can't be read: {reject['cause']}")
        return run.explanations

    def _named_score(self, rows: list[Any], score: str) -> np.ndarray:
        replies = self._scored(rows)
        values = np.nan_to_num(numbers(replies, score))
        if values.min() < 0 or values.max() > 1:
            raise SettingsError(f"a reward runs from 0 to 1, and {score} does not")
        return values * selectable(replies, score)

    def _usual_reward(self, rows: list[Any]) -> np.ndarray:
        replies = weighed = self._scored(rows)
        given = replies.select(["text", "answer", "soundness"]).to_pylist()
        texts = list(map(_with_working, given))
        if texts != [each["text"] or "" for each in given]:
            ordered = iter(texts)
            weighed = self._scored([row | {"samples": list(islice(ordered, len(row["samples"])))} for row in rows])
        trust, soundness = (np.nan_to_num(numbers(weighed, name), nan=_UNKNOWN) for name in ("trust", "soundness"))
        questions = (row["question"] for row in rows for _ in row["samples"])
        soundness *= _STRAY ** np.fromiter(map(_strays, questions, weighed["steps"].to_pylist()), float)
        correct = numbers(replies, "correct")
        values = np.select([correct == 1, correct == 0], [1, _WRONG], trust) * (1 + soundness) / 2
        return values * selectable(replies, "trust")


def _with_working(reply: dict[str, Any]) -> str:
    """Where no working follows the thinking, as in `<think>…</think><answer>…`, the thinking is the working."""
    text = str(reply["text"] or "")
    if reply["answer"] and reply["soundness"] is None and (thoughts := split_thinking(text)[0]):
        return f"{thoughts}\n\nFinal answer: {reply['answer']}"
    return text


def _strays(prompt: Any, steps: list[str]) -> int:
    """How many claims beside a calculation share no keyword with it, nor with the prompt."""
    prose = [step for step in steps if not any(map(str.isdigit, step))]
    if len(prose) in (0, len(steps)):
        return 0
    working = set(steps).difference(prose)
    topic = set(terms(" ".join([str(prompt), *working])))
    return sum(topic.isdisjoint(terms(claim.whole)) for claim in claims_of(prose) if claim)


def _content(value: object) -> int:
    """Of what is no JSON, such as a picture."""
    return hash(pickle.dumps(value))
