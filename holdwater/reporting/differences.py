"""What `compare` finds between the runs of a report, or between the groups of its one run."""

from holdwater.reporting.parts import Card, Finding, PageTable, Section, address
from holdwater.reporting.study import Study
from holdwater.reporting.wording import KINDS
from holdwater.runs.comparing import MOST_SIDES, compare_sides, groups_of, side_of

_MOST_CARDS = 3
_SHOWN = ("a", "b", "kind", "score", "questions", "mean_a", "mean_b", "difference", "low", "high", "p", "verdict")


def differences(study: Study) -> tuple[list[Card], list[Section]]:
    if 2 <= len(study.runs) <= MOST_SIDES:
        sides = {name: side_of(run) for name, run in study.runs.items()}
    elif len(study.runs) == 1 and 2 <= study.group_counts.get(next(iter(study.runs)), 0) <= MOST_SIDES:
        sides = groups_of(next(iter(study.runs.values())), study.by)
    else:
        return [], []
    found = compare_sides(sides)
    if not len(found.table):
        if len(study.runs) > 1:
            study.notices.append("The runs share no scored question, so no difference between them is tested.")
        return [], []
    for side in sides.values():
        study.labels |= side.labels
    cards = []
    for a, b, kind in dict.fromkeys((row["a"], row["b"], row["kind"]) for row in found.table.to_pylist()):
        shared, *sentences = found.findings[f"{b} against {a}, {kind}"]
        cards.append(Card(f"{b} against {a}: {KINDS[kind]}", shared, [_finding(each, kind) for each in sentences]))
    text = (
        "Each score is compared on the questions that both sides have, pair by pair. The difference is b minus a. "
        "Of twenty such tests, one will seem clear by chance."
    )
    table = PageTable("differences", "Differences", found.table, _SHOWN, folded=len(found.table) > 60)
    section = Section("differences", "What differs, question by question?", [text], tables=[table])
    return cards if len(cards) <= _MOST_CARDS else [], [section]


def _finding(sentence: str, kind: str) -> Finding:
    claim, colon, support = sentence.partition(": ")
    is_split = claim.startswith("Accuracy is")
    listing = address("unstable", kind=kind, sort="question", show="split" * is_split)
    return Finding(claim + colon.strip(), support, "differences", listing)
