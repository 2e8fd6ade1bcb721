"""The words that the page uses for its statistics, and the few columns that it knows by name."""

# The paper's questions and the vote are about these. Of any other column, the report knows only its description.
PROBES = {"paraphrase_agreement": "paraphrases", "temperature_agreement": "samples"}
AGREEMENTS = tuple(PROBES)
STATED = ("verbalized_confidence", "verbalized_steps")
SAME_ANSWER, FAITHFULNESS, TRUST = "answer_agreement", "faithfulness", "trust"
VOTE, VOTE_CORRECT = "majority_answer", "majority_correct"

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
}
STABILITY = {
    "temperature_agreement": "agreement with its samples",
    "token_rank": "features in their true place",
    "token_agreement": "true top features named",
    "samples_token_rank": "the samples' features in their true place",
    "samples_grounded": "samples that are grounded",
}
