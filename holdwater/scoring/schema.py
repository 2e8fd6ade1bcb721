"""The tables that scoring reads, and the columns that it writes for any measures. See docs/reference.md."""

from collections.abc import Iterable

import pyarrow as pa

KINDS = ("cot", "tokens")
PROBE_ROLES = ("paraphrased", "sample")
# A `weighted` reply answers the weighted-words prompt. It is stored, and is no probe.
ROLES = ("original", *PROBE_ROLES, "weighted")

TEXTS = pa.list_(pa.string())

REPLY_FIELDS = [
    pa.field("role", pa.string()),
    pa.field("text", pa.string()),  # null where `steps` is given, or where no reply could be generated
    pa.field("steps", TEXTS),  # steps or ranked words to take just as they are; null where `text` is given
    pa.field("paraphrase", pa.string()),  # the wording that a `paraphrased` reply answers
    pa.field("finish_reason", pa.string()),  # stop, length, prompt_too_long or failed; null where it is not known
    pa.field("cause", pa.string()),  # why it failed, or what cut it off if that was not a limit on tokens
    pa.field("answer_forced", pa.bool_()),
    pa.field("logprobs", pa.list_(pa.float64())),  # for each token; null where they are not known
]

QUESTION_FIELDS = [
    pa.field("id", pa.string()),
    pa.field("kind", pa.string()),
    pa.field("question", pa.string()),
    pa.field("gold", pa.string()),
    pa.field("answer_type", pa.string()),  # null: each reply is read for whatever it holds
]

# Only an input that has these gains their columns, which then travel as its own columns do.
CONTEXT = pa.field("context", TEXTS)
# The turns before the reply. In `explanations`, it is null where the reply's are those of its question.
CONVERSATION = pa.field("conversation", pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})))
SUMMED_LOGPROB = pa.field("summed_logprob", pa.float64())  # of a reply that came with only the sum over its tokens
OPTIONAL_FIELDS = {field.name: field for field in (CONTEXT, CONVERSATION, SUMMED_LOGPROB)}

SCORES = pa.schema(
    [
        *QUESTION_FIELDS,
        ("status", pa.string()),
        ("cause", pa.string()),
        ("answer", pa.string()),
        ("correct", pa.bool_()),
        ("paraphrases_used", pa.int32()),
        ("samples_used", pa.int32()),
    ]
)

EXPLANATIONS = pa.schema(
    [
        ("id", pa.string()),
        ("kind", pa.string()),
        ("role", pa.string()),
        ("position", pa.int32()),
        ("paraphrase", pa.string()),
        ("text", pa.string()),
        ("finish_reason", pa.string()),
        ("cause", pa.string()),
        ("steps", TEXTS),
        ("step_confidences", pa.list_(pa.float64())),
        ("answer", pa.string()),
        ("correct", pa.bool_()),
        ("answer_forced", pa.bool_()),
        ("verbalized_confidence", pa.float64()),
        ("status", pa.string()),
        ("logprobs", pa.list_(pa.float64())),
    ]
)
CORE_SCHEMAS = {"scores": SCORES, "explanations": EXPLANATIONS}

# `confidence` comes with a calibration file, and `place` travels with input rows.
RESERVED_NAMES = frozenset({*SCORES.names, *EXPLANATIONS.names, *OPTIONAL_FIELDS, "replies", "confidence", "place"})


def replies_schema(carried: list[pa.Field] | None = None, carried_by_reply: list[pa.Field] | None = None) -> pa.Schema:
    """What scoring reads: a row per (id, kind), whose `replies` start with the original.

    Carried columns go to `scores`, and those of a reply to `explanations`.
    """
    reply = pa.struct([*REPLY_FIELDS, *(carried_by_reply or [])])
    return pa.schema([*QUESTION_FIELDS, pa.field("replies", pa.list_(reply)), *(carried or [])])


def questions_schema(carried: list[pa.Field] | None = None) -> pa.Schema:
    """What generation reads: a row per question. `dataset` names a recognised benchmark, and picks its wording."""
    asked = [field for field in QUESTION_FIELDS if field.name != "kind"]
    return pa.schema([*asked, ("dataset", pa.string()), ("paraphrases", TEXTS), *(carried or [])])


def renamed_apart(fields: Iterable[pa.Field], ours: Iterable[str]) -> list[pa.Field]:
    """The input's fields, with `input_` before a name that is ours or an earlier one's, in any case, as to DuckDB."""
    fields, taken = list(fields), {name.lower() for name in ours}
    theirs, renamed = {field.name.lower() for field in fields}, []
    for field in fields:
        name = field.name
        while name.lower() in taken or (name != field.name and name.lower() in theirs):
            name = "input_" + name
        taken.add(name.lower())
        renamed.append(field.with_name(name))
    return renamed
