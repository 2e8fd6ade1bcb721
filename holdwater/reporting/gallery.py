"""The gallery: each scene's picture, importance and contrasts, and its dialogue with the grounding problems marked."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from holdwater.perception.knowledge import IMPORTANCE, REGIONS, SCENES, knowledge_tables
from holdwater.reporting.fetch import Row, in_turns, rows_with, within
from holdwater.reporting.parts import Section
from holdwater.runs.result import Run
from holdwater.wording import clipped, counted

MOST_TILES = 200
_MOST_TURNS = 60
_ANSWER_LENGTH = 3000
_TURN = ["dialogue", "image", "position", "turn", "question", "answer", "grounded", "problems", "claims"]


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
        features = sorted(table.features, key=lambda feature: table.predictions[0].probability_without[feature])
        predictions = [
            {
                "label": each.label.partition(",")[0],  # ImageNet lists synonyms after it
                "probability": each.probability,
                "importance": [each.importance[feature] for feature in features],
                "without": [round(each.probability_without[feature], 5) for feature in features],
            }
            for each in table.predictions
        ]
        found[table.image] = {
            "image": table.image,
            **{name: scene.get(name) and base64.b64encode(scene[name]).decode() for name in ("thumbnail", "regions")},
            "shades": [scene["features"].index(feature) + 1 for feature in features],
            "top_feature": scene["top_feature"],
            "features": features,
            "predictions": predictions,
        }
    return found


def _dialogues(run: Run) -> pa.Table:
    """Those with the most ungrounded answers first."""
    answers = run.dataset("grades").to_table(
        columns={"dialogue": pc.field("dialogue"), "image": pc.field("image"), "faults": ~pc.field("grounded")}
    )
    dialogues = answers.group_by(["dialogue", "image"], use_threads=False)
    named = dialogues.aggregate([("faults", "sum"), ([], "count_all")])
    named = named.rename_columns({"faults_sum": "ungrounded", "count_all": "answers"})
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
