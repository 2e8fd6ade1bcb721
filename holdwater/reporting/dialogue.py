"""The sections about graded answers: grounding, and Figures 5 to 8 and Tables 2 and 3 of Tekkesinoglu and Kunze."""

from collections import Counter
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.dialogue import summary
from holdwater.dialogue.schema import LEVELS, TURNS, WORD_LIMIT
from holdwater.dialogue.settings import read_terms, terms_binding
from holdwater.dialogue.terms import load_terms, terms_pattern
from holdwater.reporting import figures
from holdwater.reporting.figures import Mark
from holdwater.reporting.parts import Card, Figure, Finding, PageTable, Section, of_rows, of_runs
from holdwater.runs.result import Run
from holdwater.wording import counted, series

_TONES = ("positive", "neutral", "negative")
_OUR_TERMS = terms_binding(read_terms(None))["terms"]
_ANSWERS_SEARCHED = 50_000
_GROUNDED = (
    "An answer is grounded if each number, feature and direction of effect in it agrees with the scene's table, and "
    "it declines what the table does not hold. One that claims nothing is counted apart."
)
_MANNER = (
    "The measures of Tekkesinoglu and Kunze. Frequencies are hits per word; they show how an answer sounds, not "
    "whether it is true. Selectiveness is graded on the answers to why."
)


def dialogue(runs: dict[str, Run]) -> tuple[list[Card], list[Section]]:
    columns = [*summary.SUMMARISED, *(f"sentiment_{tone}" for tone in _TONES)]
    grades = {name: run.dataset("grades").to_table(columns=columns) for name, run in runs.items()}

    def table(name: str, title: str, summarise: Callable[[pa.Table], pa.Table]) -> PageTable:
        return of_runs(name, title, {run: summarise(own) for run, own in grades.items()})

    grounding = [table("grounding", "Grounding by turn", summary.grounding), table("problems", "Problems", _problems)]
    if stable := {name: _stability(run) for name, run in runs.items() if "stability" in run.manifest["tables"]}:
        grounding.append(of_runs("stability", "The answer to why, against its samples and the table", stable))
    sentiment, style = table("sentiment", "Sentiment", _sentiment), table("style", "Style", summary.style)
    terms = of_runs("terms", "Terms", {name: _terms(run) for name, run in runs.items()})
    sections = [
        Section("grounding", "Do the answers stick to the table?", [_GROUNDED], tables=grounding),
        Section(
            "manner",
            "Are they social, causal, selective and contrastive?",
            [_MANNER],
            list(_figures(sentiment.rows, style.rows, terms.rows, len(runs) > 1)),
            [
                table("selectiveness", "Selectiveness (the paper's Table 2)", summary.selectiveness),
                table("simplicity", "Simplicity (the paper's Table 3)", summary.simplicity),
                *(each._replace(folded=True) for each in (sentiment, style, terms)),
            ],
        ),
    ]
    if custom := [name for name, run in runs.items() if run.manifest["settings"]["terms"] != _OUR_TERMS]:
        sections[-1].text.append(
            f"Other term lists were used to grade {series(custom)}. The figures and the table of single terms count "
            "the built-in ones."
        )
    return [_card(name, own) for name, own in grades.items()], sections


def _problems(grades: pa.Table) -> pa.Table:
    counts = summary.problem_counts(grades).sort_by([("problems", "descending")])
    return pa.table({"problem": pc.replace_substring(counts["kind"], "_", " "), "count": counts["problems"]})


def _stability(run: Run) -> pa.Table:
    rows = run.dataset("stability").to_table(columns=list(summary.STABILITY_LABELS))
    return pa.table({name: pa.array([pc.mean(rows[name]).as_py()], pa.float64()) for name in summary.STABILITY_LABELS})


def _sentiment(grades: pa.Table) -> pa.Table:
    sources = {"compound": "sentiment"} | {tone: f"sentiment_{tone}" for tone in _TONES}
    parts = {turn: grades.filter(pc.field("turn") == turn) for turn in TURNS} | {"all": grades}
    rows = [
        (turn, *(pc.mean(part[it]).as_py() for it in sources.values())) for turn, part in parts.items() if len(part)
    ]
    return of_rows(rows, {"turn": pa.string()} | dict.fromkeys(sources, pa.float64()))


def _terms(run: Run) -> pa.Table:
    """Each causal and contrastive term's hits per word. Those of one list add up to the list's frequency."""
    answers = run.dataset("grades").head(_ANSWERS_SEARCHED, columns=["answer", "words"])
    texts, words = answers["answer"].drop_null().to_pylist(), pc.sum(answers["words"]).as_py()
    rows = []
    for name in ("causal", "contrastive"):
        listed = getattr(load_terms(), name)
        hits = dict.fromkeys(listed, 0)
        for form, count in Counter(form for text in texts for form in terms_pattern(listed).findall(text)).items():
            hits[next(term for term in listed if terms_pattern((term,)).fullmatch(form))] += count
        rows += [(name, term, count, count / words if words else None) for term, count in hits.items()]
    return of_rows(rows, {"list": pa.string(), "term": pa.string(), "hits": pa.int64(), "per_word": pa.float64()})


def _figures(sentiment: pa.Table, style: pa.Table, terms: pa.Table, several: bool) -> Iterator[Figure]:
    def figure(name: str, title: str, caption: str, label: str, values: list[tuple[str, str, float]]) -> list[Figure]:
        marks = [Mark(row.replace("_", " "), run * several, value) for row, run, value in values if value is not None]
        return [Figure(name, caption, figures.bars(title, marks, label))] if marks else []

    tones = [(row["turn"], row["run"], row["compound"]) for row in sentiment.to_pylist()]
    yield from figure("sentiment", "Sentiment by turn", "After the paper's Figure 5.", "VADER, from −1 to 1", tones)
    cues = ("opening_cues", "clarification_cues", "closing_cues", "pronouns")
    social = [(cue, row["run"], row[cue]) for row in style.to_pylist() for cue in cues]
    yield from figure("social-cues", "Social cues", "After the paper's Figure 6.", "hits per word", social)
    for name, number in (("causal", 7), ("contrastive", 8)):
        used = [(row["term"], row["run"], row["per_word"]) for row in terms.to_pylist() if row["list"] == name]
        caption = f"After the paper's Figure {number}, from up to {_ANSWERS_SEARCHED:,} of a run's first answers."
        yield from figure(f"{name}-terms", f"{name.title()} terms", caption, "hits per word", used)


def _card(name: str, grades: pa.Table) -> Card:
    overall = summary.grounding(grades).to_pylist()[-1]
    checked = overall["answers"] - overall["no_claims"]
    support = f"That leaves out {overall['no_claims']:,} with nothing to check." * bool(overall["no_claims"])
    if problems := [f"{row['problem']} ({row['count']:,})" for row in _problems(grades).slice(0, 3).to_pylist()]:
        support += f" The commonest problems: {series(problems)}."
    claim = f"{overall['grounded']:,} of {counted(checked, 'answers')} stick to the table."
    claim = claim if checked else "No answer claims anything that can be checked."
    findings = [Finding(claim, support.strip(), "grounding", "gallery?")]
    number, selection, order = summary.selectiveness(grades).to_pylist()
    if asked := sum(number[level] for level in LEVELS):
        claim = f"Asked why, {number['fulfilled']:,} of {counted(asked, 'answers')} named just the strong causes."
        support = f"{selection['fulfilled']:,} picked the strongest, and {order['fulfilled']:,} put them in order."
        findings.append(Finding(claim, support, "manner"))
    (simple,) = summary.simplicity(grades).to_pylist()
    support = f"{simple['over_limit'] / len(grades):.0%} are over the limit of {WORD_LIMIT}."
    findings.append(Finding(f"The median answer has {simple['median_words']:g} words.", support, "manner"))
    about = f"{counted(len(grades), 'answers')}, checked against the scene's table of features and their effects."
    return Card(f"{name}: dialogue", about, findings)
