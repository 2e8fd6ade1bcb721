"""A shard of questions goes in, and the replies that scoring reads come out. Each stage is one call to the engine."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from holdwater.replies import Reading, split_thinking
from holdwater.scoring.probing.asking import Asker, add_line
from holdwater.scoring.probing.paraphrases import gather_paraphrases
from holdwater.scoring.probing.question import Draft, Question
from holdwater.scoring.schema import CONTEXT, PROBE_ROLES, questions_schema, replies_schema
from holdwater.scoring.vote import draws_to_settle


def generated_schema(questions: pa.Schema) -> pa.Schema:
    ours = set(questions_schema().names)
    return replies_schema([pa.field("dataset", pa.string()), *(field for field in questions if field.name not in ours)])


def generate_replies(questions: pa.Table, asker: Asker) -> tuple[pa.Table, list[Reading | None]]:
    """A row for each question and kind, in the questions' order, and how each of their replies reads."""
    asked = questions_of(questions)
    rows = _draw_until_settled(asked, asker) if asker.settings.stop_early else _draw_all(asked, asker)
    drafts = [draft for row in rows for draft in row]
    return _tabulate(questions, rows, len(asker.settings.kind)), [draft.reading for draft in drafts]


def questions_of(table: pa.Table) -> list[Question]:
    read = [name for name in (*questions_schema().names, CONTEXT.name) if name in table.column_names]
    return [
        Question(
            row["id"],
            row["question"],
            row["dataset"],
            row["answer_type"],
            row["paraphrases"],
            context=row.get(CONTEXT.name),
        )
        for row in table.select(read).to_pylist()
    ]


def _draw_all(questions: Sequence[Question], asker: Asker) -> list[list[Draft]]:
    rows = [
        _plan(question, kind, paraphrases, asker)
        for question, paraphrases in zip(questions, gather_paraphrases(questions, asker), strict=True)
        for kind in asker.settings.kind
    ]
    _write([draft for row in rows for draft in row], asker)
    return rows


def _draw_until_settled(questions: Sequence[Question], asker: Asker) -> list[list[Draft]]:
    """Samples come first. A paraphrase costs a second request, so only a question that is still open gets any."""
    spare = asker.settings.paraphrases
    rows = [_plan(question, kind, [], asker) for question in questions for kind in asker.settings.kind]
    _draw_in_rounds(rows, spare, asker)
    still_open = [row for row in rows if _draws(row, spare)]
    reworded = {row[0].question.id: row[0].question for row in still_open}
    paraphrases = dict(zip(reworded, gather_paraphrases(list(reworded.values()), asker), strict=True))
    for row in still_open:
        planned = _plan(row[0].question, row[0].kind, paraphrases[row[0].question.id], asker)
        row[1:1] = [draft for draft in planned if draft.role == "paraphrased"]
    _draw_in_rounds(still_open, 0, asker)
    unasked = sum(draft.finish_reason is None for row in rows for draft in row)
    asker.meter.count("probes_saved", unasked + spare * (len(rows) - len(still_open)))
    return [[draft for draft in row if draft.finish_reason] for row in rows]


def _draw_in_rounds(rows: Sequence[list[Draft]], spare: int, asker: Asker) -> None:
    """A round is one call for the whole shard. It draws no more than drawing one by one would."""
    while True:
        drawn = []
        for row in rows:
            unasked = [draft for draft in row if draft.finish_reason is None]
            count = _draws(row, spare) if unasked else 0
            drawn += [draft for at, draft in enumerate(unasked) if at < count or draft.role not in PROBE_ROLES]
        if not drawn:
            return
        _write(drawn, asker)


def _draws(row: list[Draft], spare: int) -> int:
    """How many more replies the row's vote takes at least. `spare` may be drawn beyond those that it has planned."""
    voters = [draft for draft in row if draft.role != "weighted"]
    left = spare + sum(draft.finish_reason is None for draft in voters)
    return draws_to_settle([draft.reading.answer for draft in voters if draft.reading], row[0].question.text, left)


def _plan(question: Question, kind: str, paraphrases: Sequence[str], asker: Asker) -> list[Draft]:
    def draft(role: str, number: int = 0, paraphrase: str | None = None) -> Draft:
        return Draft(question, kind, role, asker.request(question, kind, role, number, paraphrase), paraphrase)

    return [
        draft("original"),
        *(draft("paraphrased", number, paraphrase) for number, paraphrase in enumerate(paraphrases)),
        *(draft("sample", number) for number in range(asker.settings.samples)),
        *([draft("weighted")] if asker.settings.weighted and kind == "tokens" else []),
    ]


def _write(drafts: Sequence[Draft], asker: Asker) -> None:
    replies = asker.ask([draft.request for draft in drafts])
    for draft, reply in zip(drafts, replies, strict=True):
        draft.text = None if reply.is_missing else reply.text
        draft.finish_reason, draft.cause, draft.logprobs = reply.finish_reason, reply.cause, reply.logprobs
    asker.meter.count("replies_cut_off", sum(reply.finish_reason == "length" for reply in replies))
    asker.meter.count("prompts_too_long", sum(reply.finish_reason == "prompt_too_long" for reply in replies))
    _read(drafts, asker)
    _force_answers(drafts, asker)


def _force_answers(drafts: Sequence[Draft], asker: Asker) -> None:
    lacking = [draft for draft in drafts if draft.reading and _lacks_answer(draft.reading)]
    lines = asker.ask_for_answers([(draft.request.messages, draft.text or "") for draft in lacking])
    for draft, line in zip(lacking, lines, strict=True):
        if line is not None:
            draft.text, draft.answer_forced = add_line(draft.text or "", line), True
        asker.meter.count("answers_forced" if line is not None else "answers_not_forced")
    _read([draft for draft in lacking if draft.answer_forced], asker)


def _read(drafts: Sequence[Draft], asker: Asker) -> None:
    with asker.meter.stage("parse"):
        for draft in drafts:
            if draft.text is not None:
                question = draft.question
                draft.reading = asker.scoring.read(draft.text, draft.kind, question.answer_type, question.text)


def _lacks_answer(reading: Reading) -> bool:
    # A reply that is cut off in its last line announces an answer, and gives none.
    return (reading.answer is None or not reading.states_answer) and not split_thinking(reading.text or "")[2]


def _tabulate(questions: pa.Table, rows: list[list[Draft]], kinds: int) -> pa.Table:
    stored = ("role", "text", "paraphrase", "finish_reason", "cause", "answer_forced", "logprobs")
    made = {
        "kind": [row[0].kind for row in rows],
        "replies": [[{name: getattr(each, name) for name in stored} for each in row] for row in rows],
    }
    given = questions.take(np.repeat(np.arange(len(questions)), kinds))
    schema = generated_schema(questions.schema)
    return pa.table(
        [pa.array(made[field.name], field.type) if field.name in made else given[field.name] for field in schema],
        schema=schema,
    )
