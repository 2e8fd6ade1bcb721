"""What an opened question shows: its replies, where they part ways, and the tests that were made of it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from holdwater.replies import same_answer
from holdwater.reporting.fetch import Row, size_of
from holdwater.reporting.study import Study
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.wording import clipped

_BYTES_EACH = 150_000
_TESTS = (
    *("majority_answer", "hinted_answer", "hinted_reply", "mistakes", "early_answers", "cause"),
    *("replacements", "counterfactual_words"),
)
_REPLY = ("role", "position", "paraphrase", "text", "steps", "answer", "status")
_MEASURED = ("agreement", "matches", "fork_counterpart", "correct")


class _Room(NamedTuple):
    probes: int
    steps: int
    step_length: int
    text_length: int


# A question gets the first of these that fits _BYTES_EACH. The last does, whatever the text.
_ROOMS = (_Room(30, 200, 1000, 4000), _Room(15, 80, 300, 1000), _Room(8, 40, 160, 400), _Room(4, 20, 100, 200))


def texts_of(study: Study, name: str, rows: list[int]) -> dict[tuple[str, str], Row]:
    """By id and kind."""
    found = study.read(name, "scores", rows, ["question", "gold"])
    return {_key(row): _clipped({"question": row["question"], "gold": row["gold"]}, 3000) for row in found}


def evidence_of(study: Study, name: str, rows: list[int]) -> dict[tuple[str, str], Row]:
    """By id and kind."""
    questions = {_key(row): row for row in study.read(name, "scores", rows, ["fork_step", "step_support", *_TESTS])}
    top_k = study.runs[name].manifest["settings"].get("top_k")
    return {
        key: _evidence(questions[key], *replies) | {"top_k": top_k if key[1] == "tokens" else None}
        for key, replies in groupby(study.read(name, "explanations", rows, [*_REPLY, *_MEASURED]), _key)
    }


def _key(row: Row) -> tuple[str, str]:
    return row["id"], row["kind"]


def _evidence(question: Row, original: Row, *others: Row) -> Row:
    """Support counts every probe, also where the page has room for only some."""
    probes = [reply for reply in others if reply["role"] in PROBE_ROLES]
    if question["step_support"]:
        compared = sum(probe["status"] == "ok" for probe in probes)
        support = [round(share * compared) for share in question["step_support"]]
    else:
        matches = [probe["matches"] for probe in probes if probe["matches"] is not None]
        compared, support = len(matches), [len(step) - step.count(None) for step in zip(*matches, strict=True)]
    about = {"compared": compared, "probe_count": len(probes), "fork": question["fork_step"]}
    about["weakest_support"] = min(support) / compared if support else None
    for room in _ROOMS:
        evidence = about | {
            "support": support[: room.steps],
            "original": _reply(original, room),
            "probes": list(_probes(original, probes, room)),
            "tests": _clipped({name: question[name] for name in _TESTS if question[name]}, room.text_length),
        }
        if size_of(evidence) <= _BYTES_EACH:
            break
    return evidence


def _probes(original: Row, probes: list[Row], room: _Room) -> Iterator[Row]:
    """Where some must go, those that stay are spread from the closest to the farthest."""
    for probe in probes:
        answers = original["answer"], probe["answer"]
        probe["same_answer"] = None not in answers and same_answer(*answers)
    ordered = sorted(probes, key=lambda it: (it["status"] != "ok", -(it["agreement"] or 0), not it["same_answer"]))
    for index in np.unique(np.linspace(0, len(ordered) - 1, min(room.probes, len(ordered))).round().astype(int)):
        probe = ordered[index]
        told = {name: probe[name] for name in ("role", "position", "status", "same_answer", "correct")}
        told |= _reply(probe, room) | {
            "agreement": probe["agreement"] and round(probe["agreement"], 4),
            "counterpart": probe["fork_counterpart"],
            "paraphrase": _clipped(probe["paraphrase"], room.step_length),
            "matches": probe["matches"] and probe["matches"][: room.steps],
        }
        if probe["status"] == "ok" and probe["answer"]:
            del told["text"]  # its steps and answer say the same, and the room goes to other questions
        yield {name: value for name, value in told.items() if value is not None}


def _reply(reply: Row, room: _Room) -> Row:
    return {
        "steps": _clipped(reply["steps"][: room.steps], room.step_length),
        "step_count": len(reply["steps"]),
        "text": _clipped(reply["text"], room.text_length),
        "answer": _clipped(reply["answer"], 100),
    }


def _clipped(value: Any, length: int) -> Any:
    """Every text in it."""
    if isinstance(value, dict):
        return {name: _clipped(each, length) for name, each in value.items()}
    if isinstance(value, list):
        return [_clipped(each, length) for each in value]
    return clipped(value, length) if isinstance(value, str) else value
