"""What the grounding check gathers about one answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.perception.dialogue.questions import Asked
from holdwater.perception.dialogue.tokens import Token, spoken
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


def probability_cell(prediction: Prediction) -> Cell:
    return Cell(prediction.label, None, "probability", prediction.probability)


def without_cell(prediction: Prediction, feature: str) -> Cell:
    return Cell(prediction.label, feature, "probability_without", prediction.probability_without[feature])


def importance_cell(prediction: Prediction, feature: str) -> Cell:
    return Cell(prediction.label, feature, "importance", prediction.importance[feature])


@dataclass
class Findings:
    table: KnowledgeTable
    asked: Asked
    mentioned: set[str]
    """Every name in the answer."""
    problems: list[Problem] = field(default_factory=list)
    cells: dict[Cell, None] = field(default_factory=dict)
    """Those that the answer's claims were compared with, in order."""
    quoted: set[Cell] = field(default_factory=set)
    claims: int = 0
    discounted: set[int] = field(default_factory=set)
    """Where a feature is named as weak or as counting against, which is not to cite it as a cause."""

    def predictions(self, labels: Iterable[str]) -> list[Prediction]:
        return [each for label in labels for each in self.table.predictions if each.label == label]

    def features(self, tokens: Iterable[Token]) -> list[Token]:
        """Those of a claim's subjects that the table has. The others are invented."""
        for token in (tokens := list(tokens)):
            if token.symbol == "THING":
                self.invented(token)
        return [token for token in tokens if token.symbol == "FEAT"]

    def invented(self, token: Token) -> None:
        sort = "feature" if token.symbol == "THING" else "scene"
        self.flag(f"invented_{sort}", f"the table has no {sort} {spoken(token.name)!r}", token)

    def checked(self, *cells: Cell) -> None:
        self.claims += 1
        self.cells |= dict.fromkeys(cells)

    def flag(self, kind: str, message: str, first: Token, last: Token | None = None) -> None:
        problem = Problem(kind, message, first.start, (last or first).end)
        if problem not in self.problems:
            self.problems.append(problem)
