"""What drives a classifier over all the images of scene runs."""

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.dialogue.tokens import spoken
from holdwater.reporting import figures
from holdwater.reporting.figures import Mark
from holdwater.reporting.parts import Card, Figure, Finding, Section, address, of_runs
from holdwater.runs.result import Run
from holdwater.wording import clipped, counted, series

_FEATURES_DRAWN = 15
_NAMED = 3


def drivers(runs: dict[str, Run]) -> tuple[list[Card], list[Section]]:
    columns = ["label", "probability", "top_feature"]
    scenes = {name: run.dataset("scenes").to_table(columns=columns) for name, run in runs.items()}
    features = {name: _features(run, scenes[name]) for name, run in runs.items()}
    labels = {name: _labels(table) for name, table in scenes.items()}
    section = Section(
        "drivers",
        "What drives the classifier?",
        [
            "Each image is classified once whole, and once without each of its features. A feature's effect is how "
            "far the prediction's probability falls without it. Importance scales that from 0 to 10 within an image, "
            "and so hides whether the effect is large, or even negative."
        ],
        tables=[of_runs("features", "Features", features), of_runs("predictions", "Predictions", labels)],
    )
    first = {name: table.slice(0, _FEATURES_DRAWN).to_pylist() for name, table in features.items()}
    is_cut = max(map(len, features.values())) > _FEATURES_DRAWN
    caption = f"The first {_FEATURES_DRAWN} of the table's features." * is_cut
    for column, title, label in (
        ("mean_effect", "Mean effect on the prediction", "fall in probability without the feature"),
        ("strongest_in", "Images in which a feature is the strongest", "images"),
    ):
        marks = [Mark(row["feature"], name * (len(runs) > 1), row[column]) for name in runs for row in first[name]]
        if marks:
            section.figures.append(Figure(column.replace("_", "-"), caption, figures.bars(title, marks, label)))
    return [_card(name, scenes[name], labels[name], features[name]) for name in runs], [section]


def _features(run: Run, scenes: pa.Table) -> pa.Table:
    rows = run.dataset("importance").to_table(columns=["feature", "effect", "importance"], filter=pc.field("rank") == 1)
    means = rows.group_by("feature").aggregate([([], "count_all"), ("effect", "mean"), ("importance", "mean")])
    strongest = {each["values"]: each["counts"] for each in scenes["top_feature"].value_counts().to_pylist()}
    columns = {
        "feature": means["feature"],
        "images": means["count_all"],
        "strongest_in": pa.array([strongest.get(name, 0) for name in means["feature"].to_pylist()], pa.int64()),
        "mean_effect": means["effect_mean"],
        "mean_importance": means["importance_mean"],
    }
    return pa.table(columns).sort_by([("strongest_in", "descending"), ("mean_effect", "descending")])


def _labels(scenes: pa.Table) -> pa.Table:
    counts = scenes.group_by("label").aggregate([([], "count_all"), ("probability", "mean")])
    named = counts.rename_columns({"count_all": "images", "probability_mean": "mean_probability"})
    return named.sort_by([("images", "descending"), ("label", "ascending")])


def _card(name: str, scenes: pa.Table, labels: pa.Table, features: pa.Table) -> Card:
    sure = f"The mean probability of the class that is picked is {pc.mean(scenes['probability']).as_py():.0%}."
    counts = labels["images"].to_pylist()
    beyond = counts[_NAMED] if len(counts) > _NAMED else 0
    common = [
        f"{clipped(spoken(row['label']), 60)} ({row['images']:,})"
        for row in labels.filter(pc.field("images") > beyond).to_pylist()
    ]
    claim = f"The commonest predictions: {series(common)}." if common else "No class is seen more than all others."
    findings = [Finding(claim, sure, "drivers", "gallery?")]
    most = pc.max(features["strongest_in"]).as_py() or 0
    tops = features.filter(pc.field("strongest_in") == most).to_pylist() if most else []
    if len(tops) > 1:
        names = [clipped(top["feature"], 60) for top in tops[:5]] + [f"{len(tops) - 5} more"] * (len(tops) > 5)
        support = f"These tie, each the strongest in {counted(most, 'images')}: {series(names)}."
        findings.append(Finding("No one feature drives the prediction most often.", support, "drivers", "gallery?"))
    elif tops:
        top, moves = tops[0], "falls" if tops[0]["mean_effect"] > 0 else "rises"
        support = (
            f"It is the strongest feature in {most:,} of the {counted(top['images'], 'images')} that "
            f"have it. Without it the probability {moves} by {abs(100 * top['mean_effect']):.1f} points on average."
        )
        claim = f"{clipped(top['feature'], 60)} most often drives the prediction."
        findings.append(Finding(claim, support, "drivers", address("gallery", find=f'"driven by {top["feature"]}."')))
    if unexplained := scenes["top_feature"].null_count:
        claim = f"No feature supports the prediction in {counted(unexplained, 'images')}."
        support = "Removing any one of them does not lower the probability."
        findings.append(Finding(claim, support, "drivers", address("gallery", find='"driven by no feature."')))
    return Card(f"{name}: scenes", counted(len(scenes), "images"), findings)
