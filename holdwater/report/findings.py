"""What the statistics of one run and kind say, in words. docs/report.md lists the rules."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import pyarrow.compute as pc

from holdwater.report.parts import Card, Finding
from holdwater.report.study import ALL, Study, grouped, where
from holdwater.report.wording import AGREEMENTS, KINDS, SCORES, counted, sentence_case, series
from holdwater.scoring.statistics.labelled import BETTER, CHANCE, FEWEST_OF_A_CLASS, TOO_FEW, WORSE

Rows = Callable[..., list[dict[str, Any]]]
_SIGNIFICANT = 0.05
_OVERCONFIDENT_BY = 0.1
_FEWEST_TO_JUDGE = 20


def cards(study: Study) -> Iterator[Card]:
    for kind, (name, scores) in product(study.kinds, study.scores.items()):
        if questions := pc.sum(pc.equal(scores["kind"], kind)).as_py():
            rows = partial(where, run=name, kind=kind, group=ALL)
            subtitle = counted(questions, "question")
            for accuracy in rows(study.accuracy):
                subtitle += f", {accuracy['mean']:.0%} of {accuracy['questions']:,} labelled answers correct"
            in_groups = where(grouped(study.auroc), run=name, kind=kind)
            found = [
                *_stability(study, rows),
                *_spotting(study, rows, in_groups),
                *_correct_and_wrong(study, rows),
                *_stated(study, rows),
                *_faithfulness(study, rows),
            ]
            title = f"{name}: {KINDS[kind]}" if len(study.runs) > 1 else sentence_case(KINDS[kind])
            yield Card(title, subtitle, found)


def _stability(study: Study, rows: Rows) -> Iterator[Finding]:
    means = rows(study.spread, score=AGREEMENTS)
    if not means:
        yield Finding(
            "Stability is unknown.", "No question has a usable probe to compare its explanation with.", "made"
        )
        return
    mean = sum(row["mean"] for row in means) / len(means)
    level = "mostly holds" if mean >= 2 / 3 else "partly holds" if mean >= 1 / 3 else "mostly changes"
    probes = {"paraphrase_agreement": "paraphrases", "temperature_agreement": "samples"}
    support = "It agrees " + series([f"{row['mean']:.2f} with {probes[row['score']]}" for row in means])
    support += ", from 0 to 1."
    for row in rows(study.spread, score="answer_agreement"):
        support += f" The answer stays the same in {row['mean']:.0%} of probes."
    yield Finding(f"Asked again, the explanation {level}.", support, "unstable")


def _spotting(study: Study, rows: Rows, in_groups: list[dict[str, Any]]) -> Iterator[Finding]:
    def named(row: dict[str, Any]) -> str:
        return f"{SCORES[row['score']]} ({row['auroc']:.2f})"

    judged = sorted((row for row in rows(study.auroc) if row["verdict"] != TOO_FEW), key=lambda row: -row["auroc"])
    if not judged:
        cause = f"That takes at least {FEWEST_OF_A_CLASS} correct and {FEWEST_OF_A_CLASS} wrong answers with a score."
        cause = cause if rows(study.accuracy) else "That takes a gold answer for some of the questions."
        yield Finding("Whether the scores spot wrong answers is unknown.", cause, "spotting")
        return
    better, chance, worse = ([row for row in judged if row["verdict"] == each] for each in (BETTER, CHANCE, WORSE))
    if better:
        best, *others = better
        support = f"Its AUROC is {best['auroc']:.2f} ({best['low']:.2f} to {best['high']:.2f}), where 0.5 is chance."
        curve = rows(study.risk_coverage, score=best["score"])
        half = min(curve, key=lambda point: abs(point["coverage"] - 0.5))
        if half["risk"] < curve[-1]["risk"]:
            support += (
                f" Keeping the top {half['coverage']:.0%} cuts the error rate from {curve[-1]['risk']:.0%}"
                f" to {half['risk']:.0%}."
            )
        if others:
            support += f" Also above chance: {series([named(row) for row in others])}."
        yield Finding(f"{sentence_case(SCORES[best['score']])} spots wrong answers best.", support, "spotting")
    for verdict, scores in ((CHANCE, chance), (WORSE, worse)):
        if scores:
            yield Finding(f"{sentence_case(verdict)}:", f"{series([named(row) for row in scores])}.", "spotting")
    tallies = []
    for score in ("confidence", "answer_agreement", *AGREEMENTS):
        if verdicts := [row["verdict"] for row in in_groups if row["score"] == score and row["verdict"] != TOO_FEW]:
            tallies.append(f"{SCORES[score]} in {verdicts.count(BETTER)} of {len(verdicts)}")
    if tallies:
        yield Finding("Group by group,", f"these beat chance: {series(tallies)}.", "spotting")


def _correct_and_wrong(study: Study, rows: Rows) -> Iterator[Finding]:
    tests = rows(study.t_test, score=AGREEMENTS)
    tests = [row for row in tests if row["t"] is not None and min(row["correct"], row["wrong"]) >= FEWEST_OF_A_CLASS]
    if tests:
        way = _direction([(row["t"], row["p"]) for row in tests])
        claim = f"Correct answers are {f'explained {way}' if way else 'not clearly explained more'} stably."
        gaps = [f"{SCORES[row['score']]} {row['mean_correct']:.2f} against {row['mean_wrong']:.2f}" for row in tests]
        yield Finding(claim, f"They have {series(gaps)}.", "correct")


def _direction(tests: list[tuple[float, float]]) -> str | None:
    """From each test's statistic and p: the way that the significant ones point, if there is just one."""
    ways = {"more" if statistic > 0 else "less" for statistic, p in tests if p < _SIGNIFICANT}
    return ways.pop() if len(ways) == 1 else None


def _stated(study: Study, rows: Rows) -> Iterator[Finding]:
    for stated in rows(study.spread, score="verbalized_confidence"):
        claim = f"The model claims {stated['mean']:.0%} confidence on average."
        support = f"It says 90% or more in {stated['share_high']:.0%} of the answers that state one."
        for test in rows(study.t_test, score="verbalized_confidence"):
            labelled = test["correct"] + test["wrong"]
            claimed = sum(test[side] * (test[f"mean_{side}"] or 0) for side in ("correct", "wrong")) / labelled
            accuracy = test["correct"] / labelled
            if labelled >= _FEWEST_TO_JUDGE and claimed - accuracy >= _OVERCONFIDENT_BY:
                claim = "The model is overconfident."
                support = f"It claims {claimed:.0%} on average, and {accuracy:.0%} of those answers are right."
        yield Finding(claim, support, "stated")


def _faithfulness(study: Study, rows: Rows) -> Iterator[Finding]:
    tested = [row for row in rows(study.correlation) if row["pearson"] is not None]
    if not tested:
        return
    way = _direction([(row["pearson"], row["pearson_p"]) for row in tested])
    claim = f"Stabler explanations are {way} faithful." if way else "Stability shows no clear link with faithfulness."
    figures = [f"{row['pearson']:.2f} for {SCORES[row['score']]} ({row['questions']:,} questions)" for row in tested]
    yield Finding(claim, f"Pearson's r is {series(figures)}.", "faithful")
