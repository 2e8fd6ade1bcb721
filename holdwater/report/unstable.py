"""The least stable questions, each with the evidence that shows where its explanations part ways."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdwater.report.fetch import Row, rows_with, size_of, within
from holdwater.report.parts import Section, Table
from holdwater.report.study import Study
from holdwater.report.wording import KINDS, clipped
from holdwater.scoring.replies import same_answer
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.statistics.groups import numbers

MOST_QUESTIONS = 400
_BYTES_EACH = 150_000
_REPLY = ["id", "kind", "role", "position", "paraphrase", "text", "steps", "answer", "agreement", "matches", "status"]
_LISTED = {
    **dict.fromkeys(("run", "id", "kind", "group", "question", "gold", "answer"), pa.string()),
    "correct": pa.bool_(),
    **dict.fromkeys(("agreement", "answer_agreement", "weakest_support", "confidence"), pa.float64()),
}


class _Room(NamedTuple):
    probes: int
    steps: int
    step_length: int
    text_length: int


# A question gets the first of these that fits _BYTES_EACH. The last does, whatever the text.
_ROOMS = (_Room(30, 200, 1000, 4000), _Room(15, 80, 300, 1000), _Room(8, 40, 160, 400), _Room(4, 20, 100, 200))


def unstable(study: Study, budget: int) -> Section:
    section = Section("unstable", "The least stable questions", ["No question has a usable probe."])
    rankings = [_ranked(name, table, kind) for name, table in study.scores.items() for kind in study.kinds]
    # In turns, as chains and words are scored on different scales, and one run must not crowd out another.
    chosen = [row for turn in zip_longest(*rankings) for row in turn if row][:MOST_QUESTIONS]
    if not chosen:
        return section
    for name in study.runs:
        _add_evidence(study, name, {(row["id"], row["kind"]): row for row in chosen if row["run"] == name})
    listed = pa.Table.from_pylist(chosen, pa.schema(_LISTED))
    shown = within(budget, (row | {"id": clipped(row["id"], 200)} for row in chosen))
    compared = sum(int(np.count_nonzero(_probes_used(table))) for table in study.scores.values())
    several = " of each run and kind in turn" if sum(map(bool, rankings)) > 1 else ""
    extent = f"All {compared:,} questions that have probes, the least stable first."
    if len(shown) < compared:
        extent = f"{len(shown):,} of the {compared:,} questions that have probes: the least stable{several}."
    section.text = [
        f"{extent} A probe is the same question asked again, or in other words. Open a question to see which steps "
        "its probes support, and where the reasoning forks."
    ]
    section.browser = {"questions": shown, "kinds": KINDS}
    section.tables = [Table("least-stable", "The least stable questions", listed)]
    return section


def _probes_used(scores: pa.Table) -> np.ndarray:
    return numbers(scores, "paraphrases_used") + numbers(scores, "samples_used")


def _ranked(run: str, scores: pa.Table, kind: str) -> list[Row]:
    """By the mean agreement over all probes, then by answer agreement."""
    used = _probes_used(scores)
    sums = sum(
        np.nan_to_num(numbers(scores, f"{probing}_agreement")) * numbers(scores, f"{count}_used")
        for probing, count in (("paraphrase", "paraphrases"), ("temperature", "samples"))
    )
    agreement = sums / np.maximum(used, 1)
    rows = np.flatnonzero((used > 0) & pc.equal(scores["kind"], kind).to_numpy())
    answers = np.nan_to_num(numbers(scores, "answer_agreement"))
    rows = rows[np.lexsort((answers[rows], agreement[rows]))[:MOST_QUESTIONS]]
    listed = scores.select([name for name in _LISTED if name in scores.column_names]).take(rows).to_pylist()
    return [row | {"run": run, "agreement": float(mean)} for row, mean in zip(listed, agreement[rows], strict=True)]


def _add_evidence(study: Study, name: str, questions: dict[tuple[str, str], Row]) -> None:
    run, ids = study.runs[name], {key for key, _ in questions}
    for row in rows_with(run, "scores", "id", ids, ["id", "kind", "question", "gold", "answer"]):
        if question := questions.get((row["id"], row["kind"])):
            question |= {key: row[key] and clipped(row[key], 3000) for key in ("question", "gold", "answer")}
    replies = rows_with(run, "explanations", "id", ids, _REPLY)
    for key, own in groupby(replies, lambda reply: (reply["id"], reply["kind"])):
        if key in questions:
            top_k = run.manifest["settings"]["top_k"] if key[1] == "tokens" else None
            questions[key] |= _evidence(*own) | {"top_k": top_k}


def _evidence(original: Row, *others: Row) -> Row:
    """Support counts every probe, also where the page has room for only some."""
    probes = [reply for reply in others if reply["role"] in PROBE_ROLES]
    compared = [probe["matches"] for probe in probes if probe["matches"] is not None]
    support = [len(step) - step.count(None) for step in zip(*compared, strict=True)]
    about = {"compared": len(compared), "probe_count": len(probes), "weakest_support": min(support) / len(compared)}
    for room in _ROOMS:
        evidence = about | {
            "support": support[: room.steps],
            "original": _reply(original, room),
            "probes": list(_probes(original, probes, room)),
        }
        if size_of(evidence) <= _BYTES_EACH:
            break
    return evidence


def _probes(original: Row, probes: list[Row], room: _Room) -> Iterator[Row]:
    """Where some must go, those that stay are spread from the closest to the farthest."""
    ordered = sorted(probes, key=lambda probe: (probe["agreement"] is None, -(probe["agreement"] or 0)))
    for index in np.unique(np.linspace(0, len(ordered) - 1, room.probes).round().astype(int)):
        probe = ordered[index]
        answers = original["answer"], probe["answer"]
        yield _reply(probe, room) | {
            **{name: probe[name] for name in ("role", "position", "agreement", "status")},
            "paraphrase": probe["paraphrase"] and clipped(probe["paraphrase"], room.step_length),
            "matches": probe["matches"] and probe["matches"][: room.steps],
            "same_answer": None not in answers and same_answer(*answers),
        }


def _reply(reply: Row, room: _Room) -> Row:
    return {
        "steps": [clipped(step, room.step_length) for step in reply["steps"][: room.steps]],
        "step_count": len(reply["steps"]),
        "text": reply["text"] and clipped(reply["text"], room.text_length),
        "answer": reply["answer"] and clipped(reply["answer"], 100),
    }
