"""What earlier releases left unsaid in their manifests and calibration files. Nothing here may change."""

import logging
from dataclasses import replace
from typing import Any

from holdwater.analysis.columns import CONFIDENCE_COUNTS
from holdwater.engine.entailment.settings import DEFAULT_NLI, NliSettings
from holdwater.paths import FilePath
from holdwater.scoring.measures.faithfulness import Faithfulness

log = logging.getLogger(__name__)

FORMER_DEFAULTS: dict[str, Any] = {"max_pairs": 20_000, "match_unrelated": True}
_FORMER_NLI = "cross-encoder/nli-deberta-v3-base"
_GENERATED = ["faithfulness", "early_answers", "replacements", "counterfactual_words"]
_SCORES = [
    *("id", "kind", "question", "gold", "answer_type", "status", "cause", "answer", "correct"),
    *("verbalized_confidence", "verbalized_steps", "paraphrase_agreement", "temperature_agreement"),
    *("paraphrase_overlap", "temperature_overlap", "answer_agreement", "paraphrases_used", "samples_used", *_GENERATED),
]
_EXPLANATIONS = [
    *("id", "kind", "role", "position", "paraphrase", "text", "finish_reason", "steps", "step_confidences", "answer"),
    *("answer_forced", "verbalized_confidence", "agreement", "matches", "status"),
]
# It had one digest for all its wording. These are the digests of that wording's pieces.
_ALL_WORDING = "sha256-2af95376281bfdca56b715bbad67bb64"
_WORDING = {
    **{"cot": "49587c04", "tokens": "6c8e3583", "answer_cue": "a8c8e49d"},
    **{"synonym": "28abd1ed", "weighted": "38624132", "paraphrase": "9544ed1d"},
    **{"rewording": "a16aa7b5", "general task": "6715bdfc", "gsm8k task": "a9caf741"},
    **{"svamp task": "a9caf741", "asdiv task": "a9caf741", "strategyqa task": "f7c824b8"},
    **{"sports task": "5672de62", "number example": "2f29bf29", "yes_no example": "34a439ae"},
    **{"plausibility example": "53c5f408", "choice example": "bc401029", "date example": "f1043f9a"},
    **{"text example": "9635aab6"},
}


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """With its `measures`, our `columns` by table, those that were `generated`, and the meanings of its `counts`."""
    if "explanations" not in manifest["tables"]:
        return manifest
    calibrated = ["confidence"] if manifest["settings"].get("calibration") else []
    tested = manifest["job"] == "score" or manifest["settings"].get("faithfulness")
    first = {
        "measures": ["answers", "agreement", "stated"],
        "columns": {"scores": _SCORES + calibrated, "explanations": _EXPLANATIONS},
        "generated": _GENERATED if tested else [],
        "counts": {**Faithfulness.counts, **CONFIDENCE_COUNTS},
    }
    return manifest | {key: value for key, value in first.items() if key not in manifest}


def with_their_nli(settings: NliSettings, models: dict[str, Any], path: FilePath) -> NliSettings:
    """A folder or file that rests on the former default keeps it, unless another model is named."""
    if settings.nli != DEFAULT_NLI or (models.get("nli") or {}).get("name") != _FORMER_NLI:
        return settings
    log.warning(f"The NLI model is {_FORMER_NLI}, with which {path} was made.")
    return replace(settings, nli=_FORMER_NLI)


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    if "entailment" in settings:
        settings = {"match_unrelated": True} | settings
    prompts = dict(settings.get("prompt") or {})
    if prompts.pop("built_in", None) != _ALL_WORDING:
        return settings
    return settings | {"prompt": prompts, "wording": _WORDING}
