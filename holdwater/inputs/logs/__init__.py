"""Knows other tools' output by its first row, and rewrites it as a row per reply."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice

from holdwater.engine.generation.reply_objects import as_dict
from holdwater.errors import InputError
from holdwater.inputs.cells import RawRows
from holdwater.inputs.columns import REPLY_NAMES, folded, unwrapped
from holdwater.inputs.logs import batches, chats, inspect_ai, lm_eval
from holdwater.inputs.logs.logged import Log
from holdwater.inputs.scratch import Shelf
from holdwater.inputs.tables import Table

log = logging.getLogger(__name__)

_FIRST_ROW_WITHIN = 100


@contextmanager
def open_logs(
    tables: list[Table], mapped: Mapping[str, str], per_file: bool
) -> Iterator[tuple[list[Table], list[str]]]:
    """Gives the tables that have rows, in the order to read them, and the tools' formats among them."""
    tables = [table.rewritten(lambda rows: unwrapped(rows, mapped)) for table in tables]
    found = _with_replies([(table, _recognised(table, mapped)) for table in tables])
    found.sort(key=lambda each: bool(each[1] and each[1].form == batches.REQUESTS))
    tasks = Counter(known.task for _, known in found if known and known.task)
    with closing(Shelf()) as shelf:
        batch, chat = batches.Batch(shelf, mapped.values()), chats.Chats(shelf)
        readers: dict[str, Callable[..., RawRows]] = {
            lm_eval.FORM: lm_eval.questions,
            inspect_ai.FORM: inspect_ai.questions,
            **dict.fromkeys(chats.FORMS, chat.questions),
            batches.FORM: batch.questions,
            batches.REQUESTS: batch.unanswered,
        }
        rewritten: list[Table] = []
        for table, known in found:
            if known is None:
                rewritten.append(table)
                continue
            if known.form == batches.REQUESTS:
                batch.take_requests(table.rows())
            # Each task numbers its own questions, and two logs of one task may be of two models.
            prefix = ""
            if known.task and tasks.total() > 1 and not per_file:
                prefix = f"{known.task if tasks[known.task] == 1 else table.name}:"
            read = partial(readers[known.form], log=replace(known, prefix=prefix, mapped=mapped))
            rewritten.append(table.rewritten(read))
        forms = dict.fromkeys(known.form for _, known in found if known)
        joined = f"{batches.FORM} with {batches.REQUESTS}" if batches.REQUESTS in forms else batches.FORM
        yield rewritten, [joined if form == batches.FORM else form for form in forms if form != batches.REQUESTS]


def _recognised(table: Table, mapped: Mapping[str, str]) -> Log | None:
    """A user who has or maps a column of replies wants the table read as it is."""
    chosen = {name: folded(theirs) for name, theirs in mapped.items() if name in REPLY_NAMES}
    if chosen and chosen != {"samples": "resps"}:  # taken as it is, that would be one reply with a step for each repeat
        return None
    first = next((row for _, row in islice(table.rows(), _FIRST_ROW_WITHIN) if isinstance(row, dict)), {})
    if chosen:
        return lm_eval.recognise(first, table.name)
    if known := inspect_ai.recognise(first, table.name):  # it has `samples` of its own
        return known
    # The Responses API has a setting named `text`.
    if any(folded(name) in REPLY_NAMES and "format" not in as_dict(first[name]) for name in first):
        return None
    return next(filter(None, (tool.recognise(first, table.name) for tool in (lm_eval, batches, chats))), None)


def _with_replies(found: list[tuple[Table, Log | None]]) -> list[tuple[Table, Log | None]]:
    """Tools write totals and indexes beside their replies."""
    has_output = any(known and known.form == batches.FORM for _, known in found)
    kept, causes = [], []
    for table, known in found:
        if known and known.form == batches.REQUESTS and not has_output:
            causes.append(f"{table.name} holds only a batch's requests; give the batch's output with it")
        elif known and known.no_replies:
            causes.append(f"{table.name} {known.no_replies}")
        else:
            kept.append((table, known))
    if causes and not kept:
        raise InputError(f"there is no reply to score: {causes[-1]}")
    for cause in causes:
        log.warning(f"Passed over: {cause.partition(';')[0]}.")
    return kept
