"""What the statistics of one run and kind say, in words. docs/report.md lists the rules."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from holdwater.analysis.columns import ACCEPTED, built_in_scores
from holdwater.reporting.parts import KINDS, Card, Finding, Row, address
from holdwater.reporting.study import (
    AGREEMENTS,
    FAITHFULNESS,
    MAIN,
    NOT_WHOLE,
    PROBES,
    SAME_ANSWER,
    STATED,
    TRUST,
    VOTE_CORRECT,
    ScoredRun,
    Study,
    Subject,
)
from holdwater.reporting.thresholds import Curve
from holdwater.runs.calibration import gate_findings
from holdwater.scoring.measures import MEASURES
from holdwater.statistics import BETTER, CHANCE, FEWEST_OF_A_CLASS, TOO_FEW, WORSE
from holdwater.wording import counted, sentence_case, series

_SIGNIFICANT = 0.05
_OVERCONFIDENT_BY = 0.1
_FEWEST_TO_JUDGE = 20
_SLIGHT = 0.02
_MOST_GROUPS_NAMED = 4
# These have findings of their own, or need a gold answer to say anything.
_TOLD_OTHERWISE = (SAME_ANSWER, *AGREEMENTS, *STATED, TRUST)


def card(study: Study, it: Subject, curves: list[Curve]) -> Card:
    """It leads with what tells correct answers from wrong ones, where that is known."""
    spotting = list(_spotting(study, it, {curve.score: curve for curve in curves}))
    is_first = it is next(each for each in study.subjects if each.run is it.run)
    found = [*_not_whole(it), *_of_cases(it, is_first), *_vote(it)]
    for tell in (_stability, _correct_and_wrong, _stated, _means, _faithfulness):
        found += tell(study, it)
    is_judged = any(row["low"] is not None for row in it.rows(study.auroc))
    title = f"{it.run.name}: {KINDS[it.kind]}" if len(study.runs) > 1 else sentence_case(KINDS[it.kind])
    return Card(title, _subtitle(study, it), [*spotting, *found] if is_judged else [*found, *spotting])


def _listing(it: Subject, **filters: Any) -> str:
    return address("unstable", run=it.run.name, kind=it.kind, **filters)


def _of_case(it: Subject, case: str, claim: str, support: str = "") -> Finding:
    """It leads to the case's questions, and says how often those are wrong."""
    has, wrong, labelled = it.has(case), it.has("wrong"), it.has("wrong") | it.has("correct")
    such, rest = wrong[labelled & has], wrong[labelled & ~has]
    if len(such) and len(rest):
        against = f"{such.sum():,} of {len(such):,} such answers are wrong, against {rest.mean():.0%} of the rest"
        support += f" By the gold, {against}."
    listing = _listing(it, show=case) if has.any() else ""
    return Finding(claim, support.strip(), listing or "unstable", listing)


def _subtitle(study: Study, it: Subject) -> str:
    said = counted(it.own.sum(), "questions")
    if not np.nansum(it.values("samples_used") + it.values("paraphrases_used")):
        said += " with no usable probe, so each reply is read alone"
    for accuracy in it.rows(study.accuracy):
        said += f". Of the {accuracy['questions']:,} with a gold answer, {accuracy['mean']:.0%} are correct"
        if mute := np.count_nonzero(it.has("unanswered") & it.has("wrong")):
            said += f"; {mute:,} with no answer {'counts' if mute == 1 else 'count'} as wrong"
    pooled = it.run.pooled
    return f"{said}. The run's {pooled} are taken together." if pooled else f"{said}."


def _stability(study: Study, it: Subject) -> Iterator[Finding]:
    """It gives no verdict on the explanation, as steps that say the same can fail to match."""
    claim = support = ""
    if means := it.rows(study.spread, score=AGREEMENTS):
        agrees = series([f"{row['mean']:.2f} with {PROBES[row['score']]}" for row in means])
        claim = f"The explanation agrees {agrees}, from 0 to 1."
        support = "That is strict: the same step in other words or symbols may not count." * (it.kind == "cot")
    for row in it.rows(study.spread, score=SAME_ANSWER):
        claim, support = f"Asked again, the answer stays the same in {row['mean']:.0%} of probes.", f"{claim} {support}"
    if claim:
        yield Finding(claim, support.strip(), "across", _listing(it, sort=means[0]["score"] if means else SAME_ANSWER))


def _spotting(study: Study, it: Subject, curves: dict[str, Curve]) -> Iterator[Finding]:
    labels = study.labels

    def named(rows: list[Row]) -> str:
        return series([f"{labels[row['score']]} ({row['auroc']:.2f})" for row in rows])

    def misjudged(row: Row) -> str:
        return _listing(it, show="wrong", sort=f"-{row['score']}")

    areas = {row["score"]: row for row in it.rows(study.auroc) if row["low"] is not None}
    judged = [areas[score] for score in it.ranked if score in areas]
    if not judged:
        cause = f"That takes at least {FEWEST_OF_A_CLASS} correct and {FEWEST_OF_A_CLASS} wrong answers with a score."
        cause = cause if it.rows(study.accuracy) else "That takes a gold answer for some of the questions."
        yield Finding(
            "Whether the scores spot wrong answers is unknown.", cause, "spotting" if len(study.auroc) else "unknown"
        )
        return
    better = [row for row in judged if row["verdict"] == BETTER]
    best = judged[0]
    column = it.run.described[best["score"]]
    auroc = (
        f"{sentence_case(column.label)} ({column.meaning}) ranks a correct answer above a wrong one "
        f"{best['auroc']:.0%} of the time: "
        f"its AUROC is {best['auroc']:.2f} ({best['low']:.2f} to {best['high']:.2f}), where 0.5 is chance."
    )
    if better:
        close = [row for row in judged if row is not best and round(row["auroc"], 2) >= round(best["low"], 2)]
        tied, rest = ([row for row in better[1:] if (row in close) == is_close] for is_close in (True, False))
        names = sentence_case(series([labels[row["score"]] for row in (best, *tied)]))
        names = names if len(tied) < 3 else f"{len(tied) + 1} scores"
        does = "spot wrong answers about equally well" if tied else "spots wrong answers"
        support = auroc + (f" As good, within that range: {named(tied)}." if tied else "")
        support += f" Weaker, but above chance: {named(rest)}." if rest else ""
        claim = f"{names} {does}{' best' if len(judged) > 1 and not close else ''}."
        yield Finding(claim, support, "spotting", misjudged(best))
        if best["score"] in curves:
            yield from _keeping(it, curves[best["score"]])
    else:
        yield Finding("No score is shown to spot wrong answers.", auroc, "spotting", misjudged(best))
    for verdict, claim in ((TOO_FEW, "Too few answers to tell"), (CHANCE, CHANCE), (WORSE, "Higher for wrong answers")):
        if rows := [row for row in judged if row["verdict"] == verdict]:
            yield Finding(f"{sentence_case(claim)}:", f"{named(rows)}.", "spotting", misjudged(rows[0]))
    tallies = []
    for score in dict.fromkeys(MAIN):
        if verdicts := [row["verdict"] for row in it.groups(study.auroc, score=score) if row["low"] is not None]:
            tallies.append(f"{labels[score]} in {verdicts.count(BETTER)} of {len(verdicts)}")
    if tallies and len({row["group"] for row in it.groups(study.auroc) if row["low"] is not None}) > 1:
        yield Finding("Group by group,", f"these beat chance: {series(tallies)}.", "spotting")


def _keeping(it: Subject, curve: Curve) -> Iterator[Finding]:
    every, cut = curve.cuts[0], curve.cuts[curve.suggested]
    if not curve.suggested:
        return
    before, after = _apart(100 * every.wrong / every.labelled, 100 * cut.wrong / cut.labelled, 0)
    claim = f"Keeping {cut.kept / curve.questions:.0%} of the answers cuts the error rate from {before}% to {after}%."
    support = f"Those are the {cut.kept:,} whose {curve.label} is at least {cut.threshold:g}."
    support += f" That drops {curve.questions - cut.kept:,}."
    if every.kept < curve.questions:
        left_out = curve.questions - every.kept
        support += f" Both rates leave out {left_out:,} with no whole reply, no answer or no such score."
    chosen = address("threshold", of=it.run.name, of_kind=it.kind, score=curve.score)
    yield Finding(claim, support, chosen, _listing(it, show=curve.case, **{f"min.{curve.score}": cut.threshold}))


def _vote(it: Subject) -> Iterator[Finding]:
    vote, original = it.values(VOTE_CORRECT), it.values("correct")
    if (known := ~np.isnan(vote + original)).any():
        claim = f"A vote over each question's replies is right {vote[known].mean():.0%} of the time."
        support = f"It mends {np.sum(vote > original):,} of the originals, and spoils {np.sum(vote < original):,}."
        listing = _listing(it, show="outvoted") if it.has("outvoted").any() else ""
        yield Finding(claim, support, listing or "unstable", listing)


def _apart(a: float, b: float, digits: int) -> tuple[str, str]:
    """With up to three more digits, so that numbers that differ are seen to."""
    digits = next((each for each in range(digits, digits + 4) if f"{a:.{each}f}" != f"{b:.{each}f}"), digits)
    return f"{a:.{digits}f}", f"{b:.{digits}f}"


def _correct_and_wrong(study: Study, it: Subject) -> Iterator[Finding]:
    tests = it.rows(study.t_test, score=AGREEMENTS)
    tests = [row for row in tests if row["t"] is not None and min(row["correct"], row["wrong"]) >= FEWEST_OF_A_CLASS]
    if not tests:
        return
    claim, gaps = "Correct answers are not clearly explained more stably.", []
    if way := _direction([(row["t"], row["p"]) for row in tests]):
        gap = max(abs(row["mean_correct"] - row["mean_wrong"]) for row in tests if row["p"] < _SIGNIFICANT)
        claim = f"Correct answers are explained {'only slightly ' * (gap < _SLIGHT)}{way} stably."
    for row in tests:
        means = " against ".join(_apart(row["mean_correct"], row["mean_wrong"], 2))
        is_unclear = way and row["p"] >= _SIGNIFICANT
        label = study.labels[row["score"]]
        gaps.append(f"no clear difference in {label}" if is_unclear else f"{label} {means} for wrong ones")
    yield Finding(claim, f"They have {series(gaps)}.", "correct", _listing(it, show="wrong", sort=tests[0]["score"]))


def _direction(tests: list[tuple[float, float]]) -> str | None:
    """From each test's statistic and p: the way that the significant ones point, if there is just one."""
    ways = {"more" if statistic > 0 else "less" for statistic, p in tests if p < _SIGNIFICANT}
    return ways.pop() if len(ways) == 1 else None


def _stated(study: Study, it: Subject) -> Iterator[Finding]:
    score, is_pooled = STATED[0], bool(it.run.pooled)
    for stated in it.rows(study.spread, score=score):
        who = "The replies claim" if is_pooled else "The model claims"
        claim = f"{who} {stated['mean']:.0%} confidence on average."
        support = f"Of the {stated['questions']:,} that state one, {stated['share_high']:.0%} say 90% or more."
        listing = _listing(it, sort=f"-{score}")
        for labelled, claimed, accuracy in map(_claims, it.rows(study.t_test, score=score)):
            if labelled >= _FEWEST_TO_JUDGE and claimed - accuracy >= _OVERCONFIDENT_BY:
                claim = f"{'Taken together, the replies are' if is_pooled else 'The model is'} overconfident."
                support = f"The stated confidence is {claimed:.0%} on average, and {accuracy:.0%} of those are right."
                if silent := it.rows(study.accuracy)[0]["questions"] - labelled:
                    support += f" That leaves out {silent:,} with no stated confidence."
                listing = _listing(it, show="wrong", sort=f"-{score}")
        groups = {row["group"]: _claims(row) for row in it.groups(study.t_test, score=score)}
        if 1 < len(groups) <= _MOST_GROUPS_NAMED:
            each = (f"{name} claims {claims:.0%} with {right:.0%} right" for name, (_, claims, right) in groups.items())
            support += f" By group: {'; '.join(each)}."
        yield Finding(claim, support, "stated", listing)


def _claims(test: Row) -> tuple[int, float, float]:
    """The labelled answers that state a confidence, its mean, and their accuracy."""
    labelled = test["correct"] + test["wrong"]
    claimed = sum(test[side] * (test[f"mean_{side}"] or 0) for side in ("correct", "wrong")) / labelled
    return labelled, claimed, test["correct"] / labelled


def _not_whole(it: Subject) -> Iterator[Finding]:
    for status in NOT_WHOLE:
        if count := it.has(status).sum():
            claim = f"{sentence_case(status)}: {count:,} of the {counted(it.own.sum(), 'originals')}."
            yield _of_case(it, status, claim, "Those are not checked, and can't be kept.")


def said_by_measures(run: ScoredRun) -> Iterator[tuple[list[str], list[str]]]:
    """The sentences of each measure that has some, and of the gate, with the columns that they are about."""
    for measure in (each for each in MEASURES if each.name in run.stored.manifest["measures"]):
        if sentences := list(measure.findings(run.stored.stats)):
            yield sentences, [column.name for column in measure.columns]
    if sentences := list(gate_findings(run.stored)):
        yield sentences, [ACCEPTED.name]


def _of_cases(it: Subject, is_first: bool) -> Iterator[Finding]:
    """A measure's sentences are about the whole run, so only its first card has them."""
    cases, told, among = it.run.cases, set(), counted(it.own.sum(), "originals")
    for (first, *others), columns in said_by_measures(it.run):
        if key := next(filter(cases.__contains__, columns), ""):
            told.add(key)
            if is_first:
                claim, stop, more = first.partition(". ")
                found = _of_case(it, key, claim + stop.strip())
                yield found._replace(support=" ".join(filter(None, [found.support, more, *others])))
    for key in (key for key in it.run.described if key in cases and key not in told and it.has(key).any()):
        kinds = Counter({case.label: it.has(name).sum() for name, case in cases.items() if name.startswith(f"{key}.")})
        counts = [f"{label.rpartition(': ')[2]} in {count:,}" for label, count in kinds.most_common() if count]
        claim = f"{sentence_case(cases[key].label)}: {it.has(key).sum():,} of the {among}."
        yield _of_case(it, key, claim, f"{sentence_case(series(counts))}." if counts else "")


def _means(study: Study, it: Subject) -> Iterator[Finding]:
    """Of each measure's main score, and of every score of a user's measure."""
    for row in it.rows(study.spread):
        column = it.run.described[name := row["score"]]
        is_main = name in MAIN or name not in built_in_scores()
        if is_main and name not in (*_TOLD_OTHERWISE, *it.run.cases):
            claim = f"{sentence_case(column.label)} is {row['mean']:.2f} on average."
            support = f"{sentence_case(column.meaning)} ({counted(row['questions'], 'questions')})."
            yield Finding(claim, support, "across", _listing(it, sort=name))


def _faithfulness(study: Study, it: Subject) -> Iterator[Finding]:
    tested = [row for row in it.rows(study.correlation) if row["pearson"] is not None]
    if not tested:
        return
    way = _direction([(row["pearson"], row["pearson_p"]) for row in tested])
    claim = f"Stabler explanations are {way} faithful." if way else "Stability shows no clear link with faithfulness."
    figures = [f"{row['pearson']:.2f} for {study.labels[row['score']]}" for row in tested]
    support = f"The correlation is {series(figures)}."
    yield Finding(claim, support, "faithful", _listing(it, sort=FAITHFULNESS))
