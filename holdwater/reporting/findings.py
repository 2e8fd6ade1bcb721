"""What the statistics of one run and kind say, in words. docs/report.md lists the rules."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from holdwater.analysis.columns import built_in_scores, numbers
from holdwater.reporting.fetch import Row
from holdwater.reporting.parts import Card, Finding, address
from holdwater.reporting.study import ALL, MAIN, Study, grouped, where
from holdwater.reporting.thresholds import Curve
from holdwater.reporting.wording import (
    AGREEMENTS,
    FAITHFULNESS,
    KINDS,
    PROBES,
    SAME_ANSWER,
    STATED,
    TRUST,
    VOTE_CORRECT,
)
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


class _Subject(NamedTuple):
    """What one card is about."""

    study: Study
    run: str
    kind: str

    def rows(self, table: pa.Table, **wanted: Any) -> list[Row]:
        return where(table, run=self.run, kind=self.kind, group=ALL, **wanted)

    def groups(self, table: pa.Table, **wanted: Any) -> list[Row]:
        return where(grouped(table), run=self.run, kind=self.kind, **wanted)

    def listing(self, **filters: Any) -> str:
        return address("unstable", run=self.run, kind=self.kind, **filters)

    def values(self, column: str) -> np.ndarray:
        return numbers(self.study.scores[self.run], column)[self.study.is_kind(self.run, self.kind)]

    def has(self, case: str) -> np.ndarray:
        return self.study.cases[self.run][case].has[self.study.is_kind(self.run, self.kind)]


def cards(study: Study, curves: list[Curve]) -> Iterator[Card]:
    told = set()
    for kind, name in product(study.kinds, study.runs):
        if study.is_kind(name, kind).any():
            it = _Subject(study, name, kind)
            spotting = list(_spotting(it, {curve.score: curve for curve in curves if curve[:2] == (name, kind)}))
            found = [*_of_cases(it, name not in told), *_stability(it), *_vote(it), *_correct_and_wrong(it)]
            found += [*_stated(it), *_means(it), *_faithfulness(it)]
            is_judged = any(row["low"] is not None for row in it.rows(study.auroc))
            found = [*spotting, *found] if is_judged else [*found, *spotting]
            told.add(name)
            title = f"{name}: {KINDS[kind]}" if len(study.runs) > 1 else sentence_case(KINDS[kind])
            yield Card(title, _subtitle(it), found)


def _subtitle(it: _Subject) -> str:
    said = counted(len(it.has("wrong")), "questions")
    if not np.nansum(it.values("samples_used") + it.values("paraphrases_used")):
        said += " with no usable probe, so each reply is read alone"
    for accuracy in it.rows(it.study.accuracy):
        said += f". Of the {accuracy['questions']:,} with a gold answer, {accuracy['mean']:.0%} are correct"
        if mute := np.count_nonzero(it.has("unanswered") & it.has("wrong")):
            said += f"; {mute:,} with no answer {'counts' if mute == 1 else 'count'} as wrong"
    pooled = it.study.pooled.get(it.run)
    return f"{said}. The run's {pooled} are taken together." if pooled else f"{said}."


def _stability(it: _Subject) -> Iterator[Finding]:
    """It gives no verdict on the explanation, as steps that say the same can fail to match."""
    claim = support = ""
    if means := it.rows(it.study.spread, score=AGREEMENTS):
        agrees = series([f"{row['mean']:.2f} with {PROBES[row['score']]}" for row in means])
        claim = f"The explanation agrees {agrees}, from 0 to 1."
        support = "That is strict: the same step in other words or symbols may not count." * (it.kind == "cot")
    for row in it.rows(it.study.spread, score=SAME_ANSWER):
        claim, support = f"Asked again, the answer stays the same in {row['mean']:.0%} of probes.", f"{claim} {support}"
    if claim:
        yield Finding(claim, support.strip(), "across", it.listing(sort="agreement" if means else SAME_ANSWER))


def _spotting(it: _Subject, curves: dict[str, Curve]) -> Iterator[Finding]:
    labels = it.study.labels

    def named(rows: list[Row]) -> str:
        return series([f"{labels[row['score']]} ({row['auroc']:.2f})" for row in rows])

    def misjudged(row: Row) -> str:
        return it.listing(show="wrong", sort=f"-{row['score']}")

    areas = {row["score"]: row for row in it.rows(it.study.auroc) if row["low"] is not None}
    judged = [areas[score] for score in it.study.ranked(it.run, it.kind) if score in areas]
    if not judged:
        cause = f"That takes at least {FEWEST_OF_A_CLASS} correct and {FEWEST_OF_A_CLASS} wrong answers with a score."
        cause = cause if it.rows(it.study.accuracy) else "That takes a gold answer for some of the questions."
        yield Finding("Whether the scores spot wrong answers is unknown.", cause, "spotting")
        return
    better = [row for row in judged if row["verdict"] == BETTER]
    best = judged[0]
    column = it.study.described[it.run][best["score"]]
    auroc = (
        f"{sentence_case(column.label)} ({column.meaning}) ranks a correct answer above a wrong one "
        f"{best['auroc']:.0%} of the time: "
        f"its AUROC is {best['auroc']:.2f} ({best['low']:.2f} to {best['high']:.2f}), where 0.5 is chance."
    )
    if better:
        close = [row for row in judged if row is not best and row["auroc"] >= best["low"] - 1e-9]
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
        if verdicts := [row["verdict"] for row in it.groups(it.study.auroc, score=score) if row["low"] is not None]:
            tallies.append(f"{labels[score]} in {verdicts.count(BETTER)} of {len(verdicts)}")
    if tallies and len({row["group"] for row in it.groups(it.study.auroc) if row["low"] is not None}) > 1:
        yield Finding("Group by group,", f"these beat chance: {series(tallies)}.", "spotting")


def _keeping(it: _Subject, curve: Curve) -> Iterator[Finding]:
    every, cut = curve.cuts[0], curve.cuts[curve.suggested]
    if not curve.suggested:
        return
    before, after = _apart(100 * every.wrong / every.labelled, 100 * cut.wrong / cut.labelled, 0)
    claim = f"Keeping {cut.kept / curve.questions:.0%} of the answers cuts the error rate from {before}% to {after}%."
    support = f"Those are the {cut.kept:,} whose {curve.label} is at least {cut.threshold:g}."
    support += f" That drops {every.kept - cut.kept:,}, with {every.wrong - cut.wrong:,} of the wrong ones."
    if every.kept < curve.questions:
        left_out = curve.questions - every.kept
        support += f" Both rates leave out {left_out:,} with no whole reply, no answer or no such score."
    chosen = address("threshold", of=it.run, of_kind=it.kind, score=curve.score)
    yield Finding(claim, support, chosen, it.listing(show=curve.case, **{f"min.{curve.score}": cut.threshold}))


def _vote(it: _Subject) -> Iterator[Finding]:
    if VOTE_CORRECT in it.study.columns[it.run]:
        vote, original = it.values(VOTE_CORRECT), it.values("correct")
        if (known := ~np.isnan(vote + original)).any():
            claim = f"A vote over each question's replies is right {vote[known].mean():.0%} of the time."
            support = f"It mends {np.sum(vote > original):,} of the originals, and spoils {np.sum(vote < original):,}."
            yield Finding(claim, support, *[it.listing(show="outvoted")] * 2)


def _apart(a: float, b: float, digits: int) -> tuple[str, str]:
    """With up to three more digits, so that numbers that differ are seen to."""
    digits = next((each for each in range(digits, digits + 4) if f"{a:.{each}f}" != f"{b:.{each}f}"), digits)
    return f"{a:.{digits}f}", f"{b:.{digits}f}"


def _correct_and_wrong(it: _Subject) -> Iterator[Finding]:
    tests = it.rows(it.study.t_test, score=AGREEMENTS)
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
        label = it.study.labels[row["score"]]
        gaps.append(f"no clear difference in {label}" if is_unclear else f"{label} {means} for wrong ones")
    yield Finding(claim, f"They have {series(gaps)}.", "correct", it.listing(show="wrong", sort="agreement"))


def _direction(tests: list[tuple[float, float]]) -> str | None:
    """From each test's statistic and p: the way that the significant ones point, if there is just one."""
    ways = {"more" if statistic > 0 else "less" for statistic, p in tests if p < _SIGNIFICANT}
    return ways.pop() if len(ways) == 1 else None


def _stated(it: _Subject) -> Iterator[Finding]:
    score, is_pooled = STATED[0], it.run in it.study.pooled
    for stated in it.rows(it.study.spread, score=score):
        who = "The replies claim" if is_pooled else "The model claims"
        claim = f"{who} {stated['mean']:.0%} confidence on average."
        support = f"Of the {stated['questions']:,} that state one, {stated['share_high']:.0%} say 90% or more."
        listing = it.listing(sort=f"-{score}")
        for labelled, claimed, accuracy in map(_claims, it.rows(it.study.t_test, score=score)):
            if labelled >= _FEWEST_TO_JUDGE and claimed - accuracy >= _OVERCONFIDENT_BY:
                claim = f"{'Taken together, the replies are' if is_pooled else 'The model is'} overconfident."
                support = f"The stated confidence is {claimed:.0%} on average, and {accuracy:.0%} of those are right."
                if silent := it.rows(it.study.accuracy)[0]["questions"] - labelled:
                    support += f" That leaves out {silent:,} with no stated confidence."
                listing = it.listing(show="wrong", sort=f"-{score}")
        groups = {row["group"]: _claims(row) for row in it.groups(it.study.t_test, score=score)}
        if 1 < len(groups) <= _MOST_GROUPS_NAMED:
            each = (f"{name} claims {claims:.0%} with {right:.0%} right" for name, (_, claims, right) in groups.items())
            support += f" By group: {'; '.join(each)}."
        yield Finding(claim, support, "stated", listing)


def _claims(test: Row) -> tuple[int, float, float]:
    """The labelled answers that state a confidence, its mean, and their accuracy."""
    labelled = test["correct"] + test["wrong"]
    claimed = sum(test[side] * (test[f"mean_{side}"] or 0) for side in ("correct", "wrong")) / labelled
    return labelled, claimed, test["correct"] / labelled


def said_by_measures(study: Study, name: str) -> Iterator[tuple[str, list[str]]]:
    """Each sentence of a run's measures, and the measure's cases. One with no case is about how the run was made."""
    run = study.runs[name]
    for measure in (each for each in MEASURES if each.name in run.manifest["measures"]):
        columns = {column.name for column in measure.columns}
        cases = [key for key, case in study.cases[name].items() if case.column in columns]
        yield from ((sentence, cases) for sentence in measure.findings(run.stats))


def _of_cases(it: _Subject, is_first: bool) -> Iterator[Finding]:
    """A measure's sentences are about the whole run, so only its first card has them."""
    cases, described, told = it.study.cases[it.run], it.study.described[it.run], set()
    for sentence, own in said_by_measures(it.study, it.run):
        if own and is_first:
            claim, stop, support = sentence.partition(". ")
            support += _how_wrong(it, own[0]) * (own[0] not in told)
            yield Finding(claim + stop.strip(), support.strip(), *[it.listing(show=own[0])] * 2)
        told |= set(own)
    for key, column in described.items():
        counts = {name: int(it.has(name).sum()) for name, case in cases.items() if case.column == key}
        if not any(counts.values()):
            continue
        among = counted(len(it.has("wrong")), "originals")
        if key not in cases:
            found = sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)
            kinds = series([f"{cases[name].label.rpartition(': ')[2]} in {counts[name]:,}" for name in found])
            claim = sentence_case(
                column.label if column.on_steps == "notes" else described.get(column.explains, column).label
            )
            yield Finding(f"{claim}:", f"{kinds} of the {among}.", *[it.listing(show=found[0])] * 2)
        elif key not in told:
            claim = f"{sentence_case(cases[key].label)}: {counts[key]:,} of the {among}."
            yield Finding(claim, _how_wrong(it, key).strip(), *[it.listing(show=key)] * 2)


def _how_wrong(it: _Subject, case: str) -> str:
    wrong, labelled = it.has("wrong"), it.has("wrong") | it.has("correct")
    such, rest = wrong[labelled & it.has(case)], wrong[labelled & ~it.has(case)]
    if not len(such) or not len(rest):
        return ""
    return (
        f" By the gold, {such.sum():,} of {len(such):,} such answers are wrong, against {rest.mean():.0%} of the rest."
    )


def _means(it: _Subject) -> Iterator[Finding]:
    """Of each measure's main score, and of every score of a user's measure."""
    for row in it.rows(it.study.spread):
        column = it.study.described[it.run][name := row["score"]]
        is_main = name in MAIN or name not in built_in_scores()
        if is_main and name not in (*_TOLD_OTHERWISE, *it.study.cases[it.run]):
            claim = f"{sentence_case(column.label)} is {row['mean']:.2f} on average."
            support = f"{sentence_case(column.meaning)} ({counted(row['questions'], 'questions')})."
            yield Finding(claim, support, "across", it.listing(sort=name))


def _faithfulness(it: _Subject) -> Iterator[Finding]:
    tested = [row for row in it.rows(it.study.correlation) if row["pearson"] is not None]
    if not tested:
        return
    way = _direction([(row["pearson"], row["pearson_p"]) for row in tested])
    claim = f"Stabler explanations are {way} faithful." if way else "Stability shows no clear link with faithfulness."
    figures = [f"{row['pearson']:.2f} for {it.study.labels[row['score']]}" for row in tested]
    support = f"The correlation is {series(figures)}."
    yield Finding(claim, support, "faithful", it.listing(sort=FAITHFULNESS))
