"""The tables that `narrate` and `grade` write. docs/dialogue.md says what each column means."""

import pyarrow as pa

TURNS = ("why", "alternatives", "contrast", "what_if", "against", "largest_effect", "trust", "out_of_scope", "closing")
SELECTIVENESS = ("number_of_causes", "graded_selection", "sort_order")
LEVELS = ("fulfilled", "partial", "subpar", "unfulfilled")
WORD_LIMIT = 50

# The offending words are answer[start:end], counted in characters.
PROBLEM = pa.struct([("kind", pa.string()), ("message", pa.string()), ("start", pa.int32()), ("end", pa.int32())])
# `column` is probability, probability_without or importance, and `feature` is null for the first of these.
CELL = pa.struct([("label", pa.string()), ("feature", pa.string()), ("column", pa.string()), ("value", pa.float64())])

GRADES = pa.schema(
    [
        ("dialogue", pa.string()),  # the image's name for `narrate`; the row's own `dialogue`, or null, for `grade`
        ("image", pa.string()),  # names the knowledge table that the answer was checked against
        ("position", pa.int32()),  # within the dialogue, from 0
        *((name, pa.string()) for name in ("turn", "question", "answer")),
        ("finish_reason", pa.string()),  # null for `grade`
        ("grounded", pa.bool_()),
        ("problems", pa.list_(PROBLEM)),
        ("claims", pa.int32()),  # how many statements were checked; the summary counts an answer with none apart
        ("cells", pa.list_(CELL)),
        ("sentiment", pa.float64()),  # VADER's compound score
        *((f"sentiment_{name}", pa.float64()) for name in ("positive", "neutral", "negative")),
        ("phase", pa.string()),  # opening, clarification or closing
        ("social_cues", pa.float64()),  # this and the other frequencies are hits per word
        *((name, pa.float64()) for name in ("pronouns", "causal_terms", "contrastive_terms")),
        ("names_alternative", pa.bool_()),  # unasked; null except in a dialogue's first answer
        *((name, pa.string()) for name in SELECTIVENESS),  # one of LEVELS; null except on `why` turns
        ("jargon", pa.float64()),
        ("words", pa.int32()),
        ("over_limit", pa.bool_()),
        ("causes", pa.list_(pa.string())),  # the features given as causes, in the answer's order; `why` turns only
        ("causes_cited", pa.int32()),
    ]
)

# The table `stability` of `narrate --samples N`: a row per scene, about its `why` answer.
STABILITY = pa.schema(
    [
        ("image", pa.string()),
        ("status", pa.string()),  # as in `scores`
        ("temperature_agreement", pa.float64()),  # CoTA of the answer with its samples
        ("samples_used", pa.int32()),
        ("cited_features", pa.list_(pa.string())),
        ("true_features", pa.list_(pa.string())),  # the top k by importance
        *((name, pa.float64()) for name in ("token_rank", "token_agreement")),
        ("samples_token_rank", pa.float64()),  # the mean over the samples, each against the true order
        ("samples_grounded", pa.float64()),  # the share of the samples that pass the check
        ("samples", pa.list_(pa.string())),
    ]
)
