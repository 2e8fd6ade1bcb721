"""Explains a shard of images: decode, segment, mask and classify, tabulate. Each step streams into the next."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from holdwater.engine.devices import usable_cores
from holdwater.engine.vision.models import LoadedModel, LoadedSegmenter
from holdwater.engine.vision.views import Maskable, classify_views
from holdwater.meter import Meter
from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance, knowledge_csv
from holdwater.perception.legend import Features, Legend, UnusableImage
from holdwater.perception.photos import fill_for, read_label_map, read_photo, region_map, scaled, scaled_size, thumbnail
from holdwater.perception.settings import SceneSettings

Row = dict[str, Any]

_MOST_DECODERS, _AHEAD_PER_DECODER = 8, 4
_PICTURE_SIDE = 520
_THUMBNAIL_SIDE = 320


@dataclass
class Scene:
    """What the later steps need of one image, so that the photo at its full size need not stay in memory."""

    row: Row
    size: tuple[int, int]
    pixels: np.ndarray
    fill: np.ndarray
    thumbnail: bytes
    preview: Image.Image | None
    for_segmenter: Any = None
    features: Features | None = None
    regions: bytes | None = None
    features_too_small: int = 0


@dataclass
class Explained:
    """The rows of each table, and files by their path in the run folder."""

    scenes: list[Row] = field(default_factory=list)
    importance: list[Row] = field(default_factory=list)
    rejects: list[Row] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Explainer:
    classifier: LoadedModel
    segmenter: LoadedSegmenter | None
    legend: Legend
    settings: SceneSettings

    def explain(self, rows: list[Row], meter: Meter) -> Explained:
        """Each row has an `id`, a `path` and, with no segmenter, the path of its `mask`."""
        explained = Explained()
        # Pillow warns of large images and odd EXIF tags. An image that can't be used becomes a reject instead.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            scenes = _read_ahead(self._read, rows, explained.rejects, meter)
            if self.segmenter:
                scenes = self._segmented(scenes, self.segmenter, meter)
            maskable = ((scene, _maskable(scene)) for scene in scenes)
            for scene, probabilities in classify_views(self.classifier, maskable, meter):
                self._record(scene, probabilities, explained, meter)
        return explained

    def _read(self, row: Row) -> Scene:
        photo, wanted = read_photo(row["path"]), self.classifier.preprocessing
        pixels = wanted.resize(photo)
        preview = scaled(photo, _PICTURE_SIDE) if self.settings.pictures else None
        small = thumbnail(photo, _THUMBNAIL_SIDE)
        scene = Scene(row, photo.size, pixels, fill_for(pixels, self.settings.fill), small, preview)
        if self.segmenter:
            scene.for_segmenter = self.segmenter.prepare(photo)
        else:
            ids, names = read_label_map(row["mask"], photo.size, (wanted.width, wanted.height), self.legend)
            scene.features_too_small = len(names) - len(self._set_features(scene, ids).names)
        return scene

    def _set_features(self, scene: Scene, ids: np.ndarray) -> Features:
        scene.features, scene.for_segmenter = self.legend.features(ids), None
        scene.regions = region_map(scene.features, scaled_size(scene.size, _THUMBNAIL_SIDE))
        return scene.features

    def _segmented(self, scenes: Iterator[Scene], segmenter: LoadedSegmenter, meter: Meter) -> Iterator[Scene]:
        size = self.classifier.preprocessing.height, self.classifier.preprocessing.width
        while batch := list(islice(scenes, segmenter.batch)):
            with meter.stage("segment"):
                maps = segmenter.segment([each.for_segmenter for each in batch], size)
                for scene, ids in zip(batch, maps, strict=True):
                    self._set_features(scene, ids)
                    if segmenter.first_background is not None:
                        meter.count("images_no_detection", int(ids.min() >= segmenter.first_background))
            yield from batch

    def _record(self, scene: Scene, probabilities: np.ndarray, explained: Explained, meter: Meter) -> None:
        assert scene.features
        image, names, labels = scene.row["id"], scene.features.names, self.classifier.labels
        with meter.stage("tabulate"):
            table = KnowledgeTable(image, rank_predictions(probabilities, labels, names, self.settings.contrasts))
            explained.scenes.append(_scene_row(scene, table))
            explained.importance += _importance_rows(table, scene.features.pixel_shares)
            if self.settings.tables:
                explained.files[f"tables/{image}.csv"] = knowledge_csv(table)
        if scene.preview:
            from holdwater.perception.picture import draw_picture  # Matplotlib takes a second to import

            with meter.stage("draw"):
                picture = draw_picture(table, scene.preview, scene.features, self.legend.colours)
            explained.files[f"pictures/{image}.png"] = picture
        meter.count("images")
        meter.count(f"images_{explained.scenes[-1]['status']}")
        meter.count("features_too_small", scene.features_too_small)


def _read_ahead(read: Callable[[Row], Scene], rows: list[Row], rejects: list[Row], meter: Meter) -> Iterator[Scene]:
    """Pillow and the model both release the GIL, so threads decode the next few images while the model runs."""
    decoders = min(usable_cores(), _MOST_DECODERS)
    pool = ThreadPoolExecutor(decoders, "decode")
    submitted: Iterator[Future[Scene]] = (pool.submit(read, row) for row in rows)
    try:
        ahead = deque(islice(submitted, decoders * _AHEAD_PER_DECODER))
        for row in rows:
            try:
                with meter.stage("decode"):
                    ahead.extend(islice(submitted, 1))
                    scene = ahead.popleft().result()
            except UnusableImage as error:
                rejects.append({"place": row["path"], "id": row["id"], "cause": str(error)})
            else:
                yield scene
    finally:
        pool.shutdown(cancel_futures=True)


def _maskable(scene: Scene) -> Maskable:
    assert scene.features
    return Maskable(scene.pixels, scene.fill, scene.features.numbers, len(scene.features.names))


def rank_predictions(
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
        "regions": scene.regions,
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
