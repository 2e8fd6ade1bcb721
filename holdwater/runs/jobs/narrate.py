"""`narrate`: knowledge tables in; a scripted dialogue for each, and its grades, out."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from holdwater.dialogue.grading import grade_answer
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.schema import GRADES, STABILITY
from holdwater.dialogue.script import hold_dialogues, script
from holdwater.dialogue.settings import PromptSettings, SampleSettings, terms_binding
from holdwater.dialogue.terms import Terms
from holdwater.engine.generation import GeneratorPlan
from holdwater.meter import Meter
from holdwater.perception.knowledge import Prediction
from holdwater.replies import split_sentences
from holdwater.runs.job import Job, OnDemand, Work
from holdwater.runs.jobs.scene_source import decode
from holdwater.runs.jobs.score import ScoreJob
from holdwater.scoring.schema import replies_schema

Spoken = list[dict[str, Any]]


class NarrateJob(Job):
    name = "narrate"

    def __init__(
        self,
        generator: GeneratorPlan,
        prompt: PromptSettings,
        terms: Terms,
        sampling: SampleSettings,
        scorer: ScoreJob | None,
    ) -> None:
        self.schemas = {"grades": GRADES}
        self.settings = generator.binding() | prompt.binding() | terms_binding(terms) | {"samples": sampling.samples}
        self.models = {"model": generator.identity}
        if scorer:
            self.schemas["stability"] = STABILITY
            self.settings |= scorer.settings | asdict(sampling)
            self.models |= scorer.models
        self._engine, self._scorer = OnDemand(generator.load), scorer
        self._prompt, self._terms, self._sampling = prompt, terms, sampling

    def process(self, work: Work) -> dict[str, pa.Table]:
        tables = [decode(text) for text in work.rows["table"].to_pylist()]

        def talk() -> pa.Table:
            if self._scorer:
                self._scorer.load_nli(work.meter)
            engine = self._engine.get(work.meter)
            return hold_dialogues(tables, engine, self._prompt, self._sampling, work.meter)

        by_scene = [list(rows) for _, rows in groupby(work.keep(talk).to_pylist(), key=lambda row: row["scene"])]
        with work.meter.stage("grade"):
            scenes = [(Checker(table, self._terms), spoken) for table, spoken in zip(tables, by_scene, strict=True)]
            grades = [row for checker, spoken in scenes for row in _grades(checker, spoken, work.meter)]
        work.meter.count("dialogues", len(scenes))
        work.meter.count("answers", len(grades))
        results = {"grades": pa.Table.from_pylist(grades, GRADES)}
        return results | ({"stability": self._stability(self._scorer, scenes, work.meter)} if self._scorer else {})

    def close(self) -> None:
        self._engine.close()

    def _stability(self, scorer: ScoreJob, scenes: list[tuple[Checker, Spoken]], meter: Meter) -> pa.Table:
        rows, chains = [], []
        with meter.stage("grade"):
            for checker, spoken in scenes:
                first = [each for each in spoken if each["position"] == 0]
                answer, *samples = (None if each["finish_reason"] == "failed" else each["answer"] for each in first)
                rows.append(_against_truth(checker, answer, samples, self._sampling.top_k))
                chains.append(_as_chains(checker.table.image, first))
        scores = scorer.score(pa.Table.from_pylist(chains, replies_schema()), meter)["scores"]
        agreements = scores.select(["status", "temperature_agreement", "samples_used"]).to_pylist()
        return pa.Table.from_pylist([row | more for row, more in zip(rows, agreements, strict=True)], STABILITY)


def _grades(checker: Checker, spoken: Spoken, meter: Meter) -> list[dict[str, Any]]:
    grades, last = [], None
    answers, (*questions, closing) = [each for each in spoken if not each["is_sample"]], script(checker.table)
    # Text that was stored under a shorter script has this one's first turns, and its last.
    for (question, asked), said in zip([*questions[: len(answers) - 1], closing], answers, strict=True):
        if said["finish_reason"] == "failed":  # the server's fault, so it is no answer of the model's
            meter.count("answers_missing")
            continue
        meter.count("replies_cut_off", said["finish_reason"] == "length")
        meter.count("prompts_too_long", said["finish_reason"] == "prompt_too_long")
        grade = grade_answer(checker, asked, said["answer"], said["position"], last)
        last = asked, said["answer"]
        grades.append(said | grade | {"dialogue": checker.table.image, "question": question})
    return grades


def _as_chains(image: str, answers: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A row for CoTA, whose steps are the sentences of the answer and of its samples."""
    replies = [
        {"role": "sample" if each["is_sample"] else "original", "finish_reason": each["finish_reason"]}
        | {"steps": split_sentences(each["answer"])}
        for each in answers
    ]
    return {"id": image, "kind": "cot", "replies": replies}


def _against_truth(checker: Checker, answer: str | None, samples: list[str | None], k: int) -> dict[str, Any]:
    """None stands for a request that failed."""
    top, (_, asked) = checker.table.predictions[0], script(checker.table)[0]
    texts = [text for text in samples if text is not None]
    row: dict[str, Any] = {"image": checker.table.image, "samples": texts}
    if answer is not None:
        causes = checker.check(asked, answer).causes
        row |= {"cited_features": list(causes), "true_features": _true_order(top, causes)[:k]}
        if top.importance:
            row["token_rank"], row["token_agreement"] = _compare(top, causes, k)
    if others := [checker.check(asked, text) for text in texts]:
        row["samples_grounded"] = fmean(each.grounded for each in others)
        if top.importance:
            row["samples_token_rank"] = fmean(_compare(top, each.causes, k)[0] for each in others)
    return row


def _true_order(prediction: Prediction, cited: Sequence[str]) -> list[str]:
    """Features of equal importance may be cited in either order."""
    places = {name: place for place, name in enumerate(cited)}
    scores = prediction.importance
    return sorted(scores, key=lambda name: (-scores[name], places.get(name, len(places)), -prediction.effect(name)))


def _compare(prediction: Prediction, cited: Sequence[str], k: int) -> tuple[float, float]:
    from holdwater.kernels.token_rank import compare_rankings  # it imports Numba, which `import holdwater` must not

    truth = _true_order(prediction, cited)
    words = np.array([*range(len(truth)), *map(truth.index, cited)], np.int32)
    rank, overlap = compare_rankings(words, np.array([0, len(truth), len(words)]), np.array([0]), np.array([1]), k)
    return float(rank[0]), float(overlap[0])
