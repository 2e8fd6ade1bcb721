"""The sections about scenes: what drives a classifier over all images, and the gallery with its dialogues."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.dialogue.tokens import spoken
from holdwater.perception.knowledge import IMPORTANCE, REGIONS, SCENES, knowledge_tables, stands_out
from holdwater.reporting import figures
from holdwater.reporting.figures import Mark
from holdwater.reporting.parts import Card, Figure, Finding, Row, Section, address, in_turns, of_runs, within
from holdwater.reporting.study import rows_with
from holdwater.runs.result import Run
from holdwater.wording import clipped, counted, sentence_case, series

_FEATURES_DRAWN = 15
_NAMED = 3
MOST_TILES = 200
_MOST_TURNS = 60
_ANSWER_LENGTH = 3000
_TURN = ["dialogue", "image", "position", "turn", "question", "answer", "grounded", "problems", "claims"]


def drivers(runs: dict[str, Run]) -> tuple[list[Card], list[Section]]:
    scenes = {name: _driven(run) for name, run in runs.items()}
    features = {name: _features(run, scenes[name]) for name, run in runs.items()}
    labels = {name: _labels(table) for name, table in scenes.items()}
    section = Section(
        "drivers",
        "What drives the classifier?",
        [
            "Each image is classified once whole, and once without each of its features. A feature's effect is how "
            "far the prediction's probability falls without it. Importance scales that from 0 to 10 within an image, "
            "and so hides whether the effect is large, or even negative. Only effects that stand out from noise are "
            "ranked."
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


def _driven(run: Run) -> pa.Table:
    """Earlier releases named a top feature however slight its effect."""
    scenes = run.dataset("scenes").to_table(columns=["label", "probability", "top_feature", "top_effect"])
    is_felt = stands_out(scenes["top_effect"].to_numpy().clip(0), scenes["probability"].to_numpy())
    return scenes.set_column(2, "top_feature", pc.if_else(is_felt, scenes["top_feature"], None))


def _features(run: Run, scenes: pa.Table) -> pa.Table:
    """Those that stand out in some image. An effect within noise counts towards the mean, but has no importance."""
    names = ["feature", "effect", "importance", "probability"]
    rows = run.dataset("importance").to_table(columns=names, filter=pc.field("rank") == 1)
    is_felt = stands_out(rows["effect"].to_numpy(), rows["probability"].to_numpy())
    rows = rows.set_column(2, "importance", pc.if_else(is_felt, rows["importance"], None))
    means = rows.filter(pc.field("feature").isin(rows["feature"].filter(is_felt).unique())).group_by("feature")
    means = means.aggregate([([], "count_all"), ("effect", "mean"), ("importance", "mean")])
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
    claim = f"Predicted most often: {series(common)}." if common else "No class is seen more than all others."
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
        claim = f"{sentence_case(clipped(top['feature'], 60))} most often drives the prediction."
        findings.append(Finding(claim, support, "drivers", address("gallery", find=f'"driven by {top["feature"]}."')))
    if unexplained := scenes["top_feature"].null_count:
        claim = f"No cause stands out in {counted(unexplained, 'images')}."
        support = "Removing any one feature lowers the probability by no more than noise does."
        findings.append(Finding(claim, support, "drivers", address("gallery", find='"no cause stands out."')))
    return Card(f"{name}: scenes", counted(len(scenes), "images"), findings)


def gallery(seen: dict[str, Run], graded: dict[str, Run], budget: int) -> Section:
    """A tile for each dialogue, then one for each scene that has none. They are matched by the image's name."""
    talks, total = [], 0
    for name, run in graded.items():
        dialogues = _dialogues(run)
        total += len(dialogues)
        talks.append(_with_turns(name, run, dialogues.slice(0, MOST_TILES).to_pylist()))
    tiles = in_turns(talks)[:MOST_TILES]
    discussed = {tile["image"] for tile in tiles}
    scenes = {}
    for name, run in seen.items():
        first = run.dataset("scenes").head(MOST_TILES, columns=["image"])["image"].to_pylist()
        scenes[name] = _scenes(run, discussed | set(first))
    pictured = set()
    for tile in tiles:
        if name := next((name for name in scenes if tile["image"] in scenes[name]), ""):
            tile |= scenes[name][tile["image"]]
            pictured.add((name, tile["image"]))
    tiles += in_turns(
        [scene | {"run": name} for image, scene in own.items() if (name, image) not in pictured]
        for name, own in scenes.items()
    )
    shown = within(budget, tiles[:MOST_TILES])
    count = sum(run.stats["rows"] - run.stats["rejects"] for run in seen.values())
    of = " and ".join(counted(number, noun) for number, noun in ((count, "scenes"), (total, "dialogues")) if number)
    text = [f"Here are {len(shown):,}, from {of}." if len(shown) < len(tiles) or max(count, total) > len(shown) else ""]
    text += ["Open one to see what drives its prediction, and its contrasts." * bool(seen)]
    text += ["Dialogues with the most problems come first, and the words at fault are marked." * bool(graded)]
    text += ["Give the scene run's folder too, to see each one's picture and table." * (not seen)]
    browser = {"tiles": shown, "several": len(seen) > 1 or len(graded) > 1}
    return Section("gallery", "Scenes" if seen else "Dialogues", [" ".join(filter(None, text))], browser=browser)


def _scenes(run: Run, images: set[str]) -> dict[str, Row]:
    pictured = SCENES.append(REGIONS) if REGIONS.name in run.dataset("scenes").schema.names else SCENES
    scenes, importance = (
        pa.Table.from_pylist(list(rows_with(run, name, "image", images, schema.names)), schema)
        for name, schema in (("scenes", pictured), ("importance", IMPORTANCE))
    )
    found = {}
    for scene, table in zip(scenes.to_pylist(), knowledge_tables(scenes, importance), strict=True):
        first = table.predictions[0]
        effects = {feature: first.effect(feature) for feature in first.standouts}
        features = sorted(table.features, key=lambda feature: -effects.get(feature, 0))
        predictions = [
            {
                "label": each.label.partition(",")[0],  # ImageNet lists synonyms after it
                "probability": each.probability,
                "importance": [each.importance[feature] if feature in felt else None for feature in features],
                "without": [round(each.probability_without[feature], 5) for feature in features],
            }
            for each, felt in ((each, set(each.standouts)) for each in table.predictions)
        ]
        found[table.image] = {
            "image": table.image,
            **{name: scene.get(name) and base64.b64encode(scene[name]).decode() for name in ("thumbnail", "regions")},
            "shades": [scene["features"].index(feature) + 1 for feature in features],
            "top_feature": next((feature for feature, effect in effects.items() if effect > 0), None),
            "features": features,
            "predictions": predictions,
        }
    return found


def _dialogues(run: Run) -> pa.Table:
    """Those with the most ungrounded answers first."""
    flags = {"ungrounded": ~pc.field("grounded"), "unchecked": pc.field("grounded") & (pc.field("claims") == 0)}
    answers = run.dataset("grades").to_table(columns={key: pc.field(key) for key in ("dialogue", "image")} | flags)
    dialogues = answers.group_by(["dialogue", "image"], use_threads=False)
    named = dialogues.aggregate([*((flag, "sum") for flag in flags), ([], "count_all")])
    named = named.rename_columns({f"{flag}_sum": flag for flag in flags} | {"count_all": "answers"})
    return named.sort_by([("ungrounded", "descending"), ("image", "ascending")])


def _with_turns(name: str, run: Run, dialogues: list[Row]) -> list[Row]:
    """A long dialogue shows its ungrounded answers, and as many of the first grounded ones as there is room for."""
    kept: dict[tuple[str, str], defaultdict[bool, list[Row]]] = {
        (each["dialogue"], each["image"]): defaultdict(list) for each in dialogues
    }
    for row in rows_with(run, "grades", "image", {each["image"] for each in dialogues}, _TURN):
        own = kept.get((row["dialogue"], row["image"]))
        if own is not None and len(own[row["grounded"]]) < _MOST_TURNS:
            own[row["grounded"]].append(_turn(row))
    turns = ((own[False] + own[True])[:_MOST_TURNS] for own in kept.values())
    return [
        each | {"run": name, "turns": sorted(own, key=lambda turn: turn["position"])}
        for each, own in zip(dialogues, turns, strict=True)
    ]


def _turn(row: Row) -> Row:
    return {name: row[name] for name in ("position", "grounded", "claims")} | {
        "question": clipped(row["question"], 500),
        "pieces": list(_pieces(clipped(row["answer"] or "", _ANSWER_LENGTH), row["problems"])),
        "problems": [clipped(problem["message"], 300) for problem in row["problems"][:20]],
    }


def _pieces(answer: str, problems: list[Row]) -> Iterator[tuple[str, bool]]:
    """The answer in runs, each marked or not. It is cut here, as JavaScript would count its characters otherwise."""
    spans = [(each["start"], each["end"]) for each in problems if each["start"] is not None]
    cuts = sorted({0, len(answer), *(at for span in spans for at in span if at < len(answer))})
    for start, end in pairwise(cuts):
        yield answer[start:end], any(first <= start < last for first, last in spans)
