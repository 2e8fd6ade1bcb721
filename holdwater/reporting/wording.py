"""The words that the page uses for our columns."""

KINDS = {"cot": "chains of thought", "tokens": "ranked words"}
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
    "q1": "lower quartile",
    "q3": "upper quartile",
    "no_claims": "with nothing to check",
}
TERMS = {
    "gold answer": "the right answer, as the input gives it",
    "agreement": "how alike the explanations of the original and its probes are, from 0 to 1",
    "weakest step": "the share of probes that support the original's least supported step",
    "fork": "the first step at which the original goes its own way",
}
PROBES = {"paraphrase_agreement": "paraphrases", "temperature_agreement": "samples"}
AGREEMENTS = tuple(PROBES)
STABILITY = {
    "temperature_agreement": "agreement with its samples",
    "token_rank": "features in their true place",
    "token_agreement": "true top features named",
    "samples_token_rank": "the samples' features in their true place",
    "samples_grounded": "samples that are grounded",
}
