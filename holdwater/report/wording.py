"""The words that the page uses for our columns."""

from collections.abc import Sequence

KINDS = {"cot": "chains of thought", "tokens": "ranked words"}
SCORES = {
    "confidence": "calibrated confidence",
    "answer_agreement": "answer agreement",
    "paraphrase_agreement": "paraphrase agreement",
    "temperature_agreement": "sample agreement",
    "paraphrase_overlap": "paraphrase overlap",
    "temperature_overlap": "sample overlap",
    "verbalized_confidence": "stated confidence",
    "verbalized_steps": "stated step confidence",
    "faithfulness": "faithfulness",
}
HEADINGS = {
    "auroc": "AUROC",
    "low": "95% from",
    "high": "to",
    "std": "deviation",
    "share_high": "at 90% or more",
    "mean_correct": "mean if correct",
    "mean_wrong": "mean if wrong",
    "mean_against": "mean faithfulness",
    "pearson": "Pearson r",
    "pearson_p": "p",
    "spearman": "Spearman ρ",
    "spearman_p": "p",
    "no_claims": "with nothing to check",
}
AGREEMENTS = ("paraphrase_agreement", "temperature_agreement")


def series(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
