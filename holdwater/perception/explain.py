"""Explains a shard of images: decode, segment, mask and classify, tabulate. Each step streams into the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from holdwater.engine.vision.models import LoadedModel, LoadedSegmenter
from holdwater.engine.vision.views import Maskable, classify_views
from holdwater.meter import Meter
from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance, knowledge_csv
from holdwater.perception.legend import Legend
from holdwater.perception.photos import Reader, Row, Scene, region_map
from holdwater.perception.settings import SceneSettings
from holdwater.perception.spreading import Spread

_READ_AT_ONCE, _TABULATED_AT_ONCE = 2, 4


@dataclass(frozen=True)
class Explainer:
    classifier: LoadedModel
    segmenter: LoadedSegmenter | None
    legend: Legend
    settings: SceneSettings

    def explain(self, rows: list[Row], spread: Spread, meter: Meter, files: dict[str, bytes]) -> dict[str, list[Row]]:
        """Each row has an `id`, a `path` and maybe a `mask`. Gives each table's rows, and adds the run's `files`."""
        tables: dict[str, list[Row]] = {"scenes": [], "importance": [], "rejects": []}
        prepare = self.segmenter.prepare if self.segmenter else None
        reader = Reader(self.classifier.preprocessing, prepare, self.legend, self.settings)
        scenes = _usable(spread.map(reader, rows, _READ_AT_ONCE), tables["rejects"], meter)
        if self.segmenter:
            scenes = self._segmented(scenes, self.segmenter, meter)
        classified = classify_views(self.classifier, ((scene, _maskable(scene)) for scene in scenes), meter)
        tabulate = partial(_tabulate, self.classifier.labels, self.legend, self.settings)
        with meter.stage("tabulate"):
            for row, importance_rows, written in spread.map(tabulate, classified, _TABULATED_AT_ONCE):
                tables["scenes"].append(row)
                tables["importance"] += importance_rows
                files |= written
                meter.count("images")
                meter.count(f"images_{row['status']}")
        return tables

    def _segmented(self, scenes: Iterator[Scene], segmenter: LoadedSegmenter, meter: Meter) -> Iterator[Scene]:
        size = self.classifier.preprocessing.height, self.classifier.preprocessing.width
        while batch := list(islice(scenes, segmenter.batch)):
            with meter.stage("segment"):
                maps = segmenter.segment([each.for_segmenter for each in batch], size)
                for scene, ids in zip(batch, maps, strict=True):
                    scene.features, scene.for_segmenter = self.legend.features(ids), None
                    if segmenter.first_place is not None:
                        meter.count("images_no_detection", int(ids.min() >= segmenter.first_place))
            yield from batch


def _tabulate(
    labels: tuple[str, ...], legend: Legend, settings: SceneSettings, classified: tuple[Scene, np.ndarray]
) -> tuple[Row, list[Row], dict[str, bytes]]:
    (scene, probabilities), files = classified, {}
    assert scene.features
    image, features = scene.row["id"], scene.features
    table = KnowledgeTable(image, _rank_predictions(probabilities, labels, features.names, settings.contrasts))
    if settings.tables:
        files[f"tables/{image}.csv"] = knowledge_csv(table)
    if scene.preview:
        from holdwater.perception.picture import draw_picture  # Matplotlib takes a second to import

        files[f"pictures/{image}.png"] = draw_picture(table, scene.preview, features, legend.colours)
    row = _scene_row(scene, table) | {"regions": region_map(features, scene.size)}
    return row, _importance_rows(table, features.pixel_shares), files


def _usable(read: Iterator[Scene | Row], rejects: list[Row], meter: Meter) -> Iterator[Scene]:
    while True:
        with meter.stage("decode"):
            scene = next(read, None)
        if isinstance(scene, Scene):
            meter.count("features_too_small", scene.features_too_small)
            yield scene
        elif scene:
            rejects.append(scene)
        else:
            return


def _maskable(scene: Scene) -> Maskable:
    assert scene.features
    return Maskable(scene.pixels, scene.fill, scene.features.numbers, len(scene.features.names))


def _rank_predictions(
    probabilities: np.ndarray, labels: tuple[str, ...], features: tuple[str, ...], contrasts: int
) -> tuple[Prediction, ...]:
    """The likeliest labels for the whole image, which is row 0. Each further row lacks one of `features`."""
    predictions = []
    for label in np.argsort(-probabilities[0], kind="stable")[: 1 + contrasts]:
        whole, *rest = probabilities[:, label].tolist()
        without = dict(zip(features, rest, strict=True))
        predictions.append(Prediction(labels[label], whole, without, importance(without)))
    return tuple(predictions)


def _scene_row(scene: Scene, table: KnowledgeTable) -> Row:
    first, *contrasts = table.predictions
    top = next((feature for feature in first.standouts if first.effect(feature) > 0), None)
    return {
        "image": table.image,
        "file": Path(scene.row["path"]).name,
        "status": {0: "no_features", 1: "one_feature"}.get(len(table.features), "ok"),
        "label": first.label,
        "probability": first.probability,
        "contrast_labels": [each.label for each in contrasts],
        "contrast_probabilities": [each.probability for each in contrasts],
        "features": table.features,
        "top_feature": top,
        "top_effect": None if top is None else first.effect(top),
        "width": scene.size[0],
        "height": scene.size[1],
        "thumbnail": scene.thumbnail,
    }


def _importance_rows(table: KnowledgeTable, pixel_shares: list[float]) -> list[Row]:
    return [
        {
            "image": table.image,
            "rank": rank,
            "label": prediction.label,
            "probability": prediction.probability,
            "feature": feature,
            "probability_without": prediction.probability_without[feature],
            "effect": prediction.effect(feature),
            "importance": prediction.importance[feature],
            "pixel_share": share,
        }
        for rank, prediction in enumerate(table.predictions, 1)
        for feature, share in zip(table.features, pixel_shares, strict=True)
    ]
