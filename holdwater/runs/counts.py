"""The counts that a user should hear of, in words. The closing summary and the report both show them."""

from collections.abc import Iterator, Mapping
from typing import Any

from holdwater.runs.calibration import gate_findings
from holdwater.runs.result import Run
from holdwater.scoring.measures import MEASURES

LEFT_OUT = {
    "questions_no_probes": "questions with no usable probe",
    "questions_empty": "questions whose original has no steps or words",
    "questions_unfinished": "questions whose original is unfinished",
    "questions_failed": "questions whose original's request failed",
    "questions_too_large": "questions over a limit; the `cause` column says which",
    "probes_left_out": "probes not compared: the probe or its original is empty, unfinished or over a limit",
    "replies_cut_off": "replies cut off by --max-tokens or the model's window",
    "requests_failed": "requests that failed; the `cause` column of explanations says why",
    "prompts_too_long": "prompts too long for the model's window",
    "answers_not_forced": "replies with no final answer that can't be continued: no room, or the server can't",
    "paraphrases_dropped": "paraphrases dropped: empty, repeated or with other numbers",
    "questions_without_paraphrases": "questions with no usable paraphrase",
    "nli_pairs_cut": "NLI pairs with a step cut to fit the model's window",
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
    "replies_without_logprobs": "replies for which the server sent no log-probabilities",
    "probes_saved": "probes that --stop-early did not draw",
    "batches_halved": "batches halved for lack of GPU memory",
}


def left_out(manifest: dict[str, Any]) -> dict[str, str]:
    """With what the run's measures count."""
    wants_probes = not {"answers", "agreement", "fork", "consistency"}.isdisjoint(manifest.get("measures", ()))
    ours = {name: words for name, words in LEFT_OUT.items() if wants_probes or name != "questions_no_probes"}
    return ours | manifest.get("counts", {})


def findings(run: Run) -> list[str]:
    ran = run.manifest.get("measures", ())
    found = [finding for measure in MEASURES if measure.name in ran for finding in measure.findings(run.stats)]
    return [*found, *gate_findings(run)]


def in_words(stats: Mapping[str, Any], meanings: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Those that are not 0."""
    return ((stats[name], meaning) for name, meaning in meanings.items() if stats.get(name))
