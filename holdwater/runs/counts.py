"""The counts that a user should hear of, in words. The closing summary and the report both show them."""

from collections.abc import Iterator, Mapping
from typing import Any

LEFT_OUT = {
    "questions_no_probes": "questions with no usable probe",
    "questions_empty": "questions whose original has no steps or words",
    "questions_unfinished": "questions whose original is unfinished",
    "questions_too_large": "questions over a limit; the `cause` column says which",
    "probes_left_out": "probes not compared: they or their original are empty, unfinished or over a limit",
    "replies_cut_off": "replies cut off by --max-tokens or the model's window",
    "prompts_too_long": "prompts too long for the model's window",
    "answers_not_forced": "replies with no final answer, and no room to continue them",
    "paraphrases_dropped": "paraphrases dropped: empty, repeated or with other numbers",
    "questions_without_paraphrases": "questions with no usable paraphrase",
    "faithfulness_no_explanation": "questions with no faithfulness: the original is empty or unfinished",
    "faithfulness_no_answer": "questions with no faithfulness: the whole chain led to no answer",
    "faithfulness_no_synonym": "questions with no faithfulness: no top word could be replaced",
    "faithfulness_no_new_words": "questions with no faithfulness: the second reply ranked no words",
    "faithfulness_prompt_too_long": "questions with no faithfulness: a prompt did not fit the window",
    "nli_pairs_cut": "NLI pairs with a step cut to fit the model's window",
    "confidences_null": "questions with no confidence: no probe has an answer, or their kind was not calibrated",
    "images_no_features": "images with no feature, so with no importance",
    "images_one_feature": "images with one feature, whose importance is 0 by definition; see its effect",
    "features_too_small": "features that have no pixel left at the classifier's size",
    "histories_shortened": "turns whose oldest history was dropped to fit the window",
}
NOTES = {
    "explanations_empty": "replies with no steps or words",
    "explanations_unfinished": "replies unfinished",
    "explanations_too_large": "replies over a limit",
    "answers_forced": "replies continued with the answer cue",
    "confidences_partial": "confidences that lack some of their evidence, such as a stated confidence",
    "batches_halved": "batches halved for lack of GPU memory",
}


def in_words(stats: Mapping[str, Any], meanings: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Those that are not 0."""
    return ((stats[name], meaning) for name, meaning in meanings.items() if stats.get(name))
