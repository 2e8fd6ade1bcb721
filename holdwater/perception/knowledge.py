"""The knowledge table: what a classifier predicts for one image, and what becomes of that without each feature."""

import csv
import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from holdwater.errors import InputError, first_line
from holdwater.wording import counted

WEAK_UP_TO = 5
"""A feature of this importance or less is weak."""

# As a share of p (1 - p), this is the median that a crop by one pixel, or saving as a JPEG, moves a ResNet-50.
_NOISE_SHARE = 0.3
_LEAST_NOISE = 0.02 + 1e-9  # near 0 and 1, where that share vanishes; a CSV of whole percentages is off by half of it

SCENES = pa.schema(
    [
        ("image", pa.string()),
        ("file", pa.string()),
        ("status", pa.string()),  # ok, one_feature (Eq. 1 then gives 0) or no_features
        ("label", pa.string()),
        ("probability", pa.float64()),
        ("contrast_labels", pa.list_(pa.string())),
        ("contrast_probabilities", pa.list_(pa.float64())),
        ("features", pa.list_(pa.string())),
        ("top_feature", pa.string()),  # null where no removal lowers the probability by more than noise
        ("top_effect", pa.float64()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("thumbnail", pa.binary()),  # a JPEG
    ]
)

REGIONS = pa.field("regions", pa.binary())
"""Follows `SCENES`, except in folders that version 0.1.0 began. A grey PNG, whose value n is the nth of `features`."""

IMPORTANCE = pa.schema(
    [
        ("image", pa.string()),
        ("rank", pa.int32()),
        ("label", pa.string()),
        ("probability", pa.float64()),
        ("feature", pa.string()),
        ("probability_without", pa.float64()),
        ("effect", pa.float64()),
        ("importance", pa.int32()),
        ("pixel_share", pa.float64()),
    ]
)

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
MOST_CONTRASTS = len(ORDINALS)
_FEATURES = "Features"
_FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet would run a cell that starts like this, but not after an apostrophe


def stands_out(effect: Any, probability: Any) -> Any:
    """Whether an effect, of either sign, is more than noise. It takes numbers or NumPy arrays."""
    return (abs(effect) > _LEAST_NOISE) & (abs(effect) > _NOISE_SHARE * probability * (1 - probability))


@dataclass(frozen=True)
class Prediction:
    """Probabilities run from 0 to 1, and importance from 0 to 10."""

    label: str
    probability: float
    probability_without: Mapping[str, float]
    importance: Mapping[str, int]

    def effect(self, feature: str) -> float:
        """Above 0 where the feature supports this label."""
        return self.probability - self.probability_without[feature]

    @property
    def standouts(self) -> list[str]:
        """The features whose effect is more than noise, the largest first. No others should be ranked."""
        felt = [name for name in self.probability_without if stands_out(self.effect(name), self.probability)]
        return sorted(felt, key=lambda name: -round(abs(self.effect(name)), 9))


@dataclass(frozen=True)
class KnowledgeTable:
    image: str
    predictions: tuple[Prediction, ...]
    """The prediction, then its contrastive cases by rank. All have the same features."""

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.predictions[0].probability_without)


def importance(probabilities_without: Mapping[str, float]) -> dict[str, int]:
    """Eq. 1: 10 for the feature whose removal leaves the lowest probability, and 0 for the highest."""
    high, low = max(probabilities_without.values(), default=0), min(probabilities_without.values(), default=0)
    return {
        feature: rounded(10 * (high - probability) / (high - low)) if high > low else 0
        for feature, probability in probabilities_without.items()
    }


def rounded(value: float) -> int:
    """Halves go up, also where binary fractions land just below one."""
    return math.floor(round(value, 9) + 0.5)


def knowledge_tables(scenes: pa.Table, importance: pa.Table) -> list[KnowledgeTable]:
    """One for each row of a run's `scenes`, from those rows of its `importance`."""
    found: defaultdict[tuple[str, int], list[dict[str, Any]]] = defaultdict(list)
    for row in importance.select(["image", "rank", "feature", "probability_without", "importance"]).to_pylist():
        found[row["image"], row["rank"]].append(row)
    tables = []
    columns = ["image", "label", "probability", "contrast_labels", "contrast_probabilities"]
    for scene in scenes.select(columns).to_pylist():
        labels = [scene["label"], *scene["contrast_labels"]]
        probabilities = [scene["probability"], *scene["contrast_probabilities"]]
        predictions = []
        for rank, (label, probability) in enumerate(zip(labels, probabilities, strict=True), 1):
            rows = found[scene["image"], rank]
            without = {row["feature"]: row["probability_without"] for row in rows}
            scores = {row["feature"]: row["importance"] for row in rows}
            predictions.append(Prediction(label, probability, without, scores))
        tables.append(KnowledgeTable(scene["image"], tuple(predictions)))
    return tables


def _headings(rank: int) -> tuple[str, str, str, str]:
    """Of the rows for a label, its probability, the importances, and the probabilities without each feature."""
    removed = "Probability when the feature is removed"
    if not rank:
        return "Prediction", "Probability(%)", "Feature importance", f"{removed} (correspondingly)"
    case = f"{ORDINALS[rank - 1]} contrastive case"
    title = case.capitalize()
    return title, f"{title} probability(%)", f"Feature importance for the {case}", f"{removed} for the {case}"


_HEADINGS = [_headings(rank) for rank in range(1 + MOST_CONTRASTS)]


def knowledge_csv(table: KnowledgeTable) -> bytes:
    """In the layout of Tekkesinoglu and Kunze, which has whole percentages."""
    features = table.features
    rows: list[list[object]] = []
    for (label, probability, scores, without), prediction in zip(_HEADINGS, table.predictions, strict=False):
        rows += [
            [label, _as_text(prediction.label)],
            [probability, rounded(100 * prediction.probability)],
            [scores, *(prediction.importance[feature] for feature in features)],
            [without, *(rounded(100 * prediction.probability_without[feature]) for feature in features)],
        ]
    rows.insert(2, [_FEATURES, *map(_as_text, features)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (len(features) + 2 - len(row)) for row in rows)
    return text.getvalue().encode()


def _as_text(name: str) -> str:
    return "'" + name if re.match(_FORMULA, name) else name


def _from_text(cell: str) -> str:
    return cell[1:] if re.match("'" + _FORMULA, cell) else cell


def read_knowledge_csv(path: str | os.PathLike[str]) -> KnowledgeTable:
    """Reads the layout of `knowledge_csv`. The image is named after the file."""
    sheet = _Sheet(Path(path))
    features = [_from_text(cell) for cell in sheet.cells(_FEATURES)]
    if "" in features or len(set(features)) < len(features):
        raise sheet.error(_FEATURES, "needs another name in each cell")
    last = max(rank for rank, headings in enumerate(_HEADINGS) if rank == 0 or any(map(sheet.has, headings)))
    predictions = []
    for label_row, probability_row, scores_row, without_row in _HEADINGS[: last + 1]:
        (label,) = sheet.cells(label_row, 1)
        (percent,) = sheet.numbers(probability_row, 1, highest=100)
        scores = sheet.numbers(scores_row, len(features), highest=10)
        if not all(score.is_integer() for score in scores):
            raise sheet.error(scores_row, "needs whole numbers")
        shares = (value / 100 for value in sheet.numbers(without_row, len(features), highest=100))
        without, importance = dict(zip(features, shares, strict=True)), zip(features, map(int, scores), strict=True)
        predictions.append(Prediction(_from_text(label), percent / 100, without, dict(importance)))
    return KnowledgeTable(Path(path).stem, tuple(predictions))


def _key(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


class _Sheet:
    """A file's rows, by the heading in their first cell."""

    _KNOWN = frozenset(map(_key, [_FEATURES, *(heading for headings in _HEADINGS for heading in headings)]))

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, tuple[int, list[str]]] = {}
        try:
            text = path.read_text("utf-8-sig")
            rows = max((list(self._split(text, delimiter)) for delimiter in ",;\t|"), key=self._known_rows)
        except (OSError, ValueError, csv.Error) as error:
            raise InputError(f"can't read {path} as a CSV file in UTF-8: {first_line(error)}") from error
        for number, (heading, *cells) in rows:
            if _key(heading) in self._rows:
                raise InputError(f"{path}, row {number}: `{heading}` comes twice; a file holds one image's table")
            if _key(heading) in self._KNOWN:
                self._rows[_key(heading)] = number, cells
            elif self._rows and cells:  # a title above the table, or a note below it, does no harm
                raise InputError(f"{path}, row {number}: {heading!r:.60} is not a row of a knowledge table")

    @staticmethod
    def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        for number, row in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
            cells = [cell.strip() for cell in row]
            if filled := [index for index, cell in enumerate(cells) if cell]:
                yield number, cells[filled[0] : filled[-1] + 1]

    def _known_rows(self, rows: list[tuple[int, list[str]]]) -> int:
        return sum(_key(cells[0]) in self._KNOWN and len(cells) > 1 for _, cells in rows)

    def has(self, heading: str) -> bool:
        return _key(heading) in self._rows

    def cells(self, heading: str, count: int | None = None) -> list[str]:
        if not self.has(heading):
            raise InputError(f"{self._path} is not a whole knowledge table: it has no row `{heading}`")
        cells = self._rows[_key(heading)][1]
        if count is not None and len(cells) != count:
            raise self.error(heading, f"has {counted(len(cells), 'values')}, and needs {count}")
        return cells

    def numbers(self, heading: str, count: int, highest: int) -> list[float]:
        numbers = []
        for cell in self.cells(heading, count):
            # No value reaches a thousand, so a comma can only be a decimal one.
            found = re.fullmatch(r"\+?((?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*%?", cell)
            if not found or (number := float(found[1].replace(",", "."))) > highest:
                raise self.error(heading, f"has {cell!r:.40}, which is not a number from 0 to {highest}")
            numbers.append(number)
        return numbers

    def error(self, heading: str, problem: str) -> InputError:
        return InputError(f"{self._path}, row {self._rows[_key(heading)][0]}: `{heading}` {problem}")
