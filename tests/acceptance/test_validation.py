"""The figures of docs/validation.md. Run with -s to see its tables.

It scores with no NLI model. HOLDWATER_PAPER_RUN names a run that has CoTA too, which takes over an hour on two cores.
"""

import os

import pyarrow.compute as pc
import pytest

import holdwater
from holdwater import statistics
from holdwater.analysis.calibration.fit import calibration_error

pytestmark = pytest.mark.acceptance

HEADINGS = {
    "verbalized_confidence": "Stated",
    "verbalized_steps": "Stated steps",
    "paraphrase_agreement": "Paraphrase",
    "temperature_agreement": "Sample",
    "paraphrase_overlap": "Paraphrase overlap",
    "temperature_overlap": "Sample overlap",
    "answer_agreement": "Answer",
    "trust": "Trust",
    "confidence": "Confidence",
}
SETS = ["dataset", "model"]
CASES = [("cot", "correct"), ("cot", "published_correct"), ("tokens", "correct")]


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = os.environ.get("HOLDWATER_PAPER_RUN")
    run = (
        holdwater.open_run(folder)
        if folder
        else holdwater.score(
            data / "paper/replies.parquet", tmp_path_factory.mktemp("paper"), measure=["stated", "trust", "fork"]
        )
    )
    assert run.stats["complete"] and run.stats["explanations"] == 31_696
    return run


@pytest.fixture(scope="module")
def fitted(run):
    return holdwater.calibrate(run)


@pytest.fixture(scope="module")
def held_out(run, fitted):
    """The rows that have a cross-validated confidence, so that every score is judged on the same ones."""
    scores = run.scores.select(
        ["id", "kind", "correct", "published_correct", *SETS, *(HEADINGS.keys() & run.scores.column_names)]
    )
    return scores.join(fitted.held_out, ["id", "kind"], join_type="inner").sort_by("id")


def show(*cells):
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|")


def mean_and_pooled(table, label, scores=None):
    """Prints the AUROC in each of the ten sets, and returns their mean and the AUROC of all rows together."""
    pooled = {row["score"]: row["auroc"] for row in statistics.auroc(table, scores, label=label).to_pylist()}
    names = [name for name in scores or HEADINGS if name in pooled]
    found = statistics.auroc(table, names, by=SETS, label=label)
    print()
    show("Data set", "Model", "Wrong", *(HEADINGS.get(name, name) for name in names))
    show(*["---"] * (3 + len(names)))
    for keys in found.group_by(SETS).aggregate([]).sort_by([(key, "ascending") for key in SETS]).to_pylist():
        own = {row["score"]: row for row in found.to_pylist() if keys.items() <= row.items()}
        wrong = f"{own[names[-1]]['wrong']} of {own[names[-1]]['wrong'] + own[names[-1]]['correct']}"
        show(*keys.values(), wrong, *(own[name]["auroc"] for name in names))
    means = {name: pc.mean(found.filter(pc.field("score") == name)["auroc"]).as_py() for name in names}
    show("mean of the ten", "", "", *means.values())
    show("pooled", "", "", *(pooled[name] for name in names))
    return means, pooled


@pytest.fixture(scope="module")
def aurocs(held_out):
    found = {}
    for kind, label in CASES:
        rows = held_out.filter(pc.field("kind") == kind)
        found[kind, label] = mean_and_pooled(rows, label)
        error = calibration_error(rows["confidence"].to_numpy(), rows[label].to_numpy())
        print(f"{kind}, {label}: {len(rows)} rows, calibration error {error:.3f}")
    return found


@pytest.mark.parametrize(("kind", "label"), CASES)
def test_the_confidence_is_no_worse_than_answer_agreement(aurocs, kind, label):
    _, pooled = aurocs[kind, label]
    assert pooled["confidence"] >= pooled["answer_agreement"]


def test_the_confidence_ranks_chains_and_is_calibrated(fitted):
    print(*fitted.validation.to_pylist(), *fitted.weights.to_pylist(), sep="\n")
    chains, _ = fitted.validation.to_pylist()
    assert chains["auroc"] >= 0.82
    assert chains["calibration_error"] < 0.05


def test_the_confidence_of_words_is_calibrated(fitted):
    """It is close, and depends on the seed of the folds."""
    _, words = fitted.validation.to_pylist()
    assert words["calibration_error"] < 0.05


def test_the_published_scores_average_what_the_paper_implies(run):
    chains = run.scores.filter(pc.field("kind") == "cot")
    means, _ = mean_and_pooled(chains, "published_correct", ["published_paraphrase", "published_temperature"])
    differing = pc.sum(pc.not_equal(chains["correct"], chains["published_correct"])).as_py()
    print(f"{differing} of {len(chains)} labels differ")
    assert [round(mean, 2) for mean in means.values()] == [0.57, 0.58]
