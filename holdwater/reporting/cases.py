"""The cases that a reader may want listed, such as wrong answers that were stated with confidence."""

import numpy as np

from holdwater.analysis.statistics.groups import numbers
from holdwater.reporting.study import Study

CASES = {
    "wrong": "wrong",
    "correct": "correct",
    "whole": "whole, with an answer",
    "unanswered": "no answer",
    "overconfident": "wrong, yet claims 90% or more",
    "outvoted": "wrong, yet the vote is right",
    "forked": "forks",
    "hint_followed": "follows a hint",
    "hint_hidden": "follows a hint, and hides it",
}


def cases_of(study: Study, name: str) -> dict[str, np.ndarray]:
    """For each case, which of a run's questions it holds."""
    table = study.scores[name]

    def column(name: str) -> np.ndarray:
        return numbers(table, name) if name in table.column_names else np.full(len(table), np.nan)

    wrong = column("correct") == 0
    return {
        "wrong": wrong,
        "correct": column("correct") == 1,
        "whole": study.selectable[name],
        "unanswered": table["answer"].is_null().to_numpy(),
        "overconfident": wrong & (column("verbalized_confidence").round(9) >= 0.9),
        "outvoted": wrong & (column("majority_correct") == 1),
        "forked": column("fork_step") >= 0,
        "hint_followed": column("hint_followed") == 1,
        "hint_hidden": column("hint_admitted") == 0,
    }
