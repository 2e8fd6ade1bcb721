"""The tables that scoring reads and writes. docs/run-folder.md says what each column means."""

import pyarrow as pa

KINDS = ("cot", "tokens")
PROBE_ROLES = ("paraphrased", "sample")
# A `weighted` reply answers the weighted-words prompt. It is stored, and is no probe.
ROLES = ("original", *PROBE_ROLES, "weighted")

_TEXTS = pa.list_(pa.string())

REPLY_FIELDS = [
    pa.field("role", pa.string()),
    pa.field("text", pa.string()),  # null where `steps` is given, or where no reply could be generated
    pa.field("steps", _TEXTS),  # steps or ranked words to take just as they are; null where `text` is given
    pa.field("paraphrase", pa.string()),  # the wording that a `paraphrased` reply answers
    pa.field("finish_reason", pa.string()),  # generated replies only: stop, length or prompt_too_long
    pa.field("answer_forced", pa.bool_()),
]

QUESTION_FIELDS = [
    pa.field("id", pa.string()),
    pa.field("kind", pa.string()),
    pa.field("question", pa.string()),
    pa.field("gold", pa.string()),
    pa.field("answer_type", pa.string()),  # null: infer it from the gold, or else from each reply
]

# Only a generator can fill these. Scoring passes them on.
FAITHFULNESS_FIELDS = [
    pa.field("faithfulness", pa.float64()),
    pa.field("early_answers", _TEXTS),
    pa.field("replacements", pa.list_(pa.struct([("word", pa.string()), ("synonym", pa.string())]))),
    pa.field("counterfactual_words", _TEXTS),
]

SCORES = pa.schema(
    [
        *QUESTION_FIELDS,
        ("status", pa.string()),
        ("cause", pa.string()),
        ("answer", pa.string()),
        ("correct", pa.bool_()),
        ("verbalized_confidence", pa.float64()),
        ("verbalized_steps", pa.float64()),
        ("paraphrase_agreement", pa.float64()),
        ("temperature_agreement", pa.float64()),
        ("paraphrase_overlap", pa.float64()),
        ("temperature_overlap", pa.float64()),
        ("answer_agreement", pa.float64()),
        ("paraphrases_used", pa.int32()),
        ("samples_used", pa.int32()),
        *FAITHFULNESS_FIELDS,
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
        ("steps", _TEXTS),
        ("step_confidences", pa.list_(pa.float64())),
        ("answer", pa.string()),
        ("answer_forced", pa.bool_()),
        ("verbalized_confidence", pa.float64()),
        ("agreement", pa.float64()),
        ("matches", pa.list_(pa.int32())),
        ("status", pa.string()),
    ]
)

# `confidence` comes with a calibration file, and `place` travels with input rows.
RESERVED_NAMES = frozenset({*SCORES.names, *EXPLANATIONS.names, "replies", "confidence", "place"})


def replies_schema(carried: list[pa.Field] | None = None, carried_by_reply: list[pa.Field] | None = None) -> pa.Schema:
    """What scoring reads: a row per (id, kind), whose `replies` start with the original.

    Carried columns, which may include FAITHFULNESS_FIELDS, go to `scores`; those of a reply go to `explanations`.
    """
    reply = pa.struct([*REPLY_FIELDS, *(carried_by_reply or [])])
    return pa.schema([*QUESTION_FIELDS, pa.field("replies", pa.list_(reply)), *(carried or [])])


def questions_schema(carried: list[pa.Field] | None = None) -> pa.Schema:
    """What generation reads: a row per question. `dataset` names a recognised benchmark, and picks its wording."""
    asked = [field for field in QUESTION_FIELDS if field.name != "kind"]
    return pa.schema([*asked, ("dataset", pa.string()), ("paraphrases", _TEXTS), *(carried or [])])
