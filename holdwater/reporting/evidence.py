"""What an opened question shows: its replies, where they part ways, and the tests that were made of it."""

import math
from collections import defaultdict
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import numpy as np

from holdwater.analysis.columns import holds_numbers
from holdwater.replies import same_answer
from holdwater.reporting.parts import Row, finite, size_of, within
from holdwater.reporting.study import PROBE_AGREEMENT, VOTE, ScoredRun, holds_quotes
from holdwater.scoring.measure import Column
from holdwater.scoring.schema import PROBE_ROLES
from holdwater.scoring.vote import group_answers
from holdwater.wording import clipped

_BYTES_EACH = 150_000
_GIVEN_LENGTH = 400  # of a context, which many questions may share; the sentences that matter are quoted at the steps
_GIVEN = ("conversation", "context")
_REPLY = ("role", "position", "paraphrase", "text", "steps", "answer", "status", "cause", "correct")
_NAMES = {"sample": "Sample", "paraphrased": "Paraphrase"}
_Described = dict[str, Column]


class _Room(NamedTuple):
    probes: int
    steps: int
    step_length: int
    text_length: int


# A question gets the first of these that fits _BYTES_EACH. The last does, whatever the text.
_ROOMS = (_Room(30, 200, 1000, 4000), _Room(15, 80, 300, 1000), _Room(8, 40, 160, 400), _Room(4, 20, 100, 200))


def texts_of(run: ScoredRun, rows: list[int]) -> dict[tuple[str, str], Row]:
    """By id and kind."""
    found = run.read("scores", rows, ["question", "gold"])
    return {_key(row): _clipped({"question": row["question"], "gold": row["gold"]}, 3000) for row in found}


def evidence_of(run: ScoredRun, rows: list[int]) -> dict[tuple[str, str], Row]:
    """By id and kind."""
    described, found = run.described, {}
    # An original's single numbers are in the list already.
    asked = ["question", *_GIVEN, *(key for key, it in described.items() if it.on_steps or not holds_numbers(it.type))]
    of_question = {
        _key(row): row | {key: _clipped(row[key], _GIVEN_LENGTH) for key in _GIVEN}
        for row in run.read("scores", rows, [*asked, "cause"])
    }
    top_k = run.stored.manifest["settings"].get("top_k")
    for key, own in groupby(run.read("explanations", rows, [*dict.fromkeys([*_REPLY, *described])]), _key):
        original, *others = own
        original = {column: original.get(column) for column in (*_REPLY, *asked)}
        original |= {column: value for column, value in of_question[key].items() if original.get(column) is None}
        found[key] = _evidence([original, *others], described) | {"top_k": top_k if key[1] == "tokens" else None}
    return found


def _key(row: Row) -> tuple[str, str]:
    return row["id"], row["kind"]


def _evidence(replies: list[Row], described: _Described) -> Row:
    """A step's count covers every probe, also where the page has room for only some."""
    original, probes = replies[0], [reply for reply in replies if reply["role"] in PROBE_ROLES]
    names = ["Original", *(f"{_NAMES.get(each['role'], 'Reply')} {each['position'] + 1}" for each in replies[1:])]
    for reply, name in zip(replies, names, strict=True):
        answers = original["answer"], reply["answer"]
        reply |= {"name": name, "same_answer": None not in answers and same_answer(*answers)}
    # What a probe says of each step of the original is shown on the original.
    tallied = [key for key, each in described.items() if each.on_steps == "evidence" and not holds_quotes(each)]
    verdicts = {key: [probe.pop(key) for probe in probes] for key in tallied}
    about = {"probe_count": len(probes), "vote": _vote(original, probes)} | {key: original[key] for key in _GIVEN}
    for room in _ROOMS:
        shown = _spread(probes, room.probes)
        tallies = {key: _tally(own, shown) for key, own in verdicts.items()}
        evidence = about | {
            "original": _reply(original | tallies | {VOTE: None}, described, room, names),
            "probes": [_reply(probes[at], described, room, names) for at in shown],
        }
        if size_of(evidence) <= _BYTES_EACH:
            break
    return evidence


def _vote(original: Row, probes: list[Row]) -> Row | None:
    """The answers with the most votes. Of several, the stored one only won a tie-break."""
    answers = [reply["answer"] for reply in (original, *probes) if reply["status"] == "ok" or reply["answer"]]
    if not original.get(VOTE) or len(answers) < 2 or not any(answers):
        return None
    groups = sorted(group_answers(answers, original["question"]), key=len, reverse=True)
    leading = [answers[group[0]] for group in takewhile(lambda group: len(group) == len(groups[0]), groups)]
    return {"answers": _clipped(leading, 100), "votes": len(groups[0]), "of": len(answers)}


def _spread(probes: list[Row], most: int) -> list[int]:
    """Where some must go, those that stay are spread from the closest to the farthest."""
    distances = [(it["status"] != "ok", -(it.get(PROBE_AGREEMENT) or 0), not it["same_answer"]) for it in probes]
    ordered = sorted(range(len(probes)), key=distances.__getitem__)
    return [ordered[at] for at in np.linspace(0, len(probes) - 1, min(most, len(probes))).round().astype(int)]


def _tally(verdicts: list[list | None], shown: list[int]) -> list[Row]:
    """For each step, how many probes bear it out. `by` has a probe's own step, yes or no, or null if not compared."""
    compared, steps = [own for own in verdicts if own is not None], []
    for at, said in enumerate(zip(*compared, strict=False)):
        by = [own and (False if own[at] is None else own[at]) for own in map(verdicts.__getitem__, shown)]
        count = sum(each is not None and each is not False for each in said)
        steps.append({"value": count / len(compared), "count": count, "of": len(compared), "by": by})
    return steps


def _reply(reply: Row, described: _Described, room: _Room, names: list[str]) -> Row:
    """Each step carries what the measures say of it. Those that they point to are the last to lose their room."""
    texts, told = reply["steps"] or [], {}
    steps: defaultdict[Any, Row] = defaultdict(lambda: defaultdict(dict))
    for key, column in described.items():
        if (value := reply.get(key)) is None:
            continue
        if column.on_steps == "mark":
            steps[value].setdefault("marks", []).append(key)
        elif column.on_steps == "notes":
            for note in value[: room.steps]:
                steps[note["step"]].setdefault("notes", []).append(_clipped(note["note"], room.step_length))
        elif column.on_steps:
            for at, found in ((at, found) for at, found in enumerate(value) if _is_known(found)):
                judged = steps[at]["judged"].setdefault(column.explains or key, {})
                judged |= {"value": finite(found)} if column.on_steps == "scores" else _grounds(found, room, names)
        else:
            told[key] = _clipped(value, room.text_length)
    notes = steps.pop(None, {}).get("notes")  # on the reply as a whole
    pointed = sorted((at for at in steps if 0 <= at < len(texts)), key=lambda at: _urgency(at, steps[at]))
    kept = list(dict.fromkeys([*pointed[: room.steps // 4], *range(len(texts))]))[: room.steps]
    shown = {key: reply[key] for key in ("name", "status", "same_answer", "correct")} | {
        **{key: _clipped(reply[key], room.step_length) for key in ("answer", "paraphrase", "cause")},
        "steps": [{"at": at, "text": clipped(texts[at], room.step_length), **steps[at]} for at in sorted(kept)],
        "step_count": len(texts),
        "notes": notes,
        "told": told,
    }
    # A whole probe's steps and answer say the same as its text, and the room goes to other questions.
    if reply["role"] == "original" or reply["status"] != "ok" or not reply["answer"]:
        shown["text"] = _clipped(reply["text"], room.text_length)
    return {key: value for key, value in shown.items() if value is not None}


def _is_known(value: Any) -> bool:
    return value is not None and (not isinstance(value, float) or math.isfinite(value))


def _urgency(at: int, step: Row) -> tuple:
    lowest = min((each.get("value") or 0 for each in step.get("judged", {}).values()), default=1)
    return "marks" not in step, "notes" not in step, lowest, at


def _grounds(found: Row, room: _Room, names: list[str]) -> Row:
    if "quotes" not in found:
        return found
    quotes = [
        {"name": "Context" if each.get("reply") is None else names[each["reply"]], "verdict": each.get("verdict")}
        | {"text": _clipped(each["text"], room.step_length)}
        for each in (found["quotes"] or [])[: room.probes]
    ]
    return {"verdict": found["verdict"], "quotes": quotes}


def _clipped(value: Any, length: int) -> Any:
    """As JSON, with every text and list cut to about that length."""
    if isinstance(value, dict):
        return {name: _clipped(each, length) for name, each in value.items()}
    if isinstance(value, list | tuple):
        kept = within(2 * length, (_clipped(each, length) for each in value)) or [
            _clipped(each, length) for each in value[:1]
        ]
        return kept + [f"… and {len(value) - len(kept):,} more"] * (len(kept) < len(value))
    if isinstance(value, float):
        return finite(value)
    return value if isinstance(value, int | None) else clipped(str(value), length)
