"""What the grounding check gathers about one answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.dialogue.facts import chances, movement, percent
from holdwater.dialogue.questions import Asked
from holdwater.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction


class Problem(NamedTuple):
    kind: str
    message: str
    start: int
    end: int


class Cell(NamedTuple):
    label: str
    feature: str | None
    column: str
    value: float


def chance_cell(prediction: Prediction, gone: str | None = None) -> Cell:
    if gone is None:
        return Cell(prediction.label, None, "probability", prediction.probability)
    return Cell(prediction.label, gone, "probability_without", prediction.probability_without[gone])


def importance_cell(prediction: Prediction, feature: str) -> Cell:
    return Cell(prediction.label, feature, "importance", prediction.importance[feature])


def effect_in_words(prediction: Prediction, feature: str) -> str:
    label = f"{spoken(prediction.label)} ({percent(prediction.probability)})"
    return f"without {spoken(feature)}, {label} {movement(prediction, feature)}"


@dataclass
class Findings:
    table: KnowledgeTable
    asked: Asked
    mentioned: set[str]
    """Every name in the answer."""
    problems: dict[Problem, None] = field(default_factory=dict)
    cells: dict[Cell, None] = field(default_factory=dict)
    """Those that the answer's claims were compared with, in order."""
    claims: int = 0
    weighed: set[int] = field(default_factory=set)
    """Where a feature is named of which a claim in words was read."""
    discounted: set[int] = field(default_factory=set)
    """Where a feature is named as weak or as counting against, which is not to cite it as a cause."""

    def predictions(self, labels: Iterable[str]) -> list[Prediction]:
        return [each for label in labels for each in self.table.predictions if each.label == label]

    def features(self, tokens: list[Token]) -> list[Token]:
        """Those of a claim's subjects that the table has. The others are invented."""
        for token in (token for token in tokens if token.symbol == "THING"):
            self.invented(token)
        return [token for token in tokens if token.symbol == "FEAT"]

    def invented(self, token: Token) -> None:
        sort = "feature" if token.symbol == "THING" else "scene"
        self.flag(f"invented_{sort}", f"the table has no {sort} {spoken(token.name)!r}", token)

    def checked(self, *cells: Cell) -> None:
        self.claims += 1
        self.cells |= dict.fromkeys(cells)

    def flag(self, kind: str, message: str, *words: Token) -> None:
        self.problems[Problem(kind, message, words[0].start, words[-1].end)] = None

    def weigh(self, holds: bool, kind: str, of: Prediction, names: list[str], words: list[Token], by: str = "") -> None:
        effects = [chance_cell(of, name) for name in (None, *names) if by != "score"]
        scores = [importance_cell(of, name) for name in names if by == "score" or kind == "wrong_comparison"]
        self.checked(*scores, *effects)
        if not holds:
            truths = (f"{effect_in_words(of, name)}, importance {of.importance[name]}" for name in names)
            self.flag(kind, "; ".join(truths), *words)

    def rank(self, holds: bool, gone: str | None, labels: list[str], words: list[Token]) -> None:
        shown = self.predictions(dict.fromkeys(labels))
        self.checked(*(chance_cell(each, gone) for each in shown))
        if not holds:
            truth = " and ".join(f"{spoken(x.label)} has {percent(chances(self.table, gone)[x.label])}" for x in shown)
            self.flag("wrong_comparison", f"without {spoken(gone)}, {truth}" if gone else truth, *words)
