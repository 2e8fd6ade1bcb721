"""The grounding check: compares what an answer states with the knowledge table. It has no model in it."""

from dataclasses import dataclass

from holdwater.perception.dialogue.check_asides import check_asides
from holdwater.perception.dialogue.check_effects import check_effects
from holdwater.perception.dialogue.check_importance import check_importance
from holdwater.perception.dialogue.check_inventions import check_inventions, note_mentions
from holdwater.perception.dialogue.check_numbers import check_numbers
from holdwater.perception.dialogue.check_ranks import check_ranks
from holdwater.perception.dialogue.clauses import Clause, read_clauses, sentences_of
from holdwater.perception.dialogue.cues import cue
from holdwater.perception.dialogue.findings import Cell, Findings, Problem
from holdwater.perception.dialogue.names import Names
from holdwater.perception.dialogue.questions import Asked, read_question
from holdwater.perception.dialogue.terms import Terms
from holdwater.perception.dialogue.tokens import Token
from holdwater.perception.dialogue.unlisted import mark_unlisted
from holdwater.perception.knowledge import KnowledgeTable

LONGEST_ANSWER = 20_000
_REFUSES = cue(
    r"sorry|afraid|unfortunately|apolog\w+|can not|no THING|not (?:\w+ ){0,3}THING|THING (?:is|are|was|were) not"
)


@dataclass(frozen=True)
class Verdict:
    problems: tuple[Problem, ...]
    cells: tuple[Cell, ...]
    quoted: frozenset[Cell]
    """The cells that it gives a right figure for."""
    claims: int
    causes: tuple[str, ...]
    """The features that it gives for the label in question, in its own order."""
    labels: tuple[str, ...]

    @property
    def grounded(self) -> bool:
        return not self.problems


class Checker:
    def __init__(self, table: KnowledgeTable, terms: Terms) -> None:
        self.table, self.terms = table, terms
        self._names = Names(table.features, [each.label for each in table.predictions], terms)

    def read_question(self, question: str, turn: str | None = None, earlier: Asked | None = None) -> Asked:
        return read_question(question[:LONGEST_ANSWER], self._names, turn, earlier)

    def subject(self, asked: Asked) -> str:
        """The label that a "why" question is about."""
        top = self.table.predictions[0].label
        return asked.labels[0] if len(asked.labels) == 1 else top

    def check(self, asked: Asked, answer: str) -> Verdict:
        tokens = self._names.read(answer) if len(answer) <= LONGEST_ANSWER else []
        if not any(token.symbol[0].isalnum() for token in tokens):
            fault = f"has over {LONGEST_ANSWER:,} characters" if len(answer) > LONGEST_ANSWER else "is empty"
            return Verdict((Problem("no_answer", f"the answer {fault}", 0, 0),), (), frozenset(), 0, (), ())
        sentences = [mark_unlisted(each) for each in sentences_of(tokens)]
        clauses = read_clauses(sentences, asked, self.table.predictions[0].label)
        findings = Findings(self.table, asked, {token.name for each in sentences for token in each if token.name})
        check_numbers(clauses, findings)
        check_effects(clauses, findings)
        check_ranks(clauses, findings)
        check_importance(clauses, findings)
        check_inventions(clauses, self.terms, findings)
        check_asides(clauses, findings)
        note_mentions(clauses, findings)
        if asked.turn == "out_of_scope" and not (asked.unfamiliar and _keeps_to_the_table(sentences, findings)):
            findings.checked()
            if not any(clause.declines or _REFUSES.search(clause.text) for clause in clauses):
                message = "the table can't answer this question, and the answer does not say so"
                findings.problems.append(Problem("unknowable", message, 0, len(answer)))
        labels = [token.name for each in sentences for token in each if token.symbol == "SCENE"]
        return Verdict(
            tuple(sorted(findings.problems, key=lambda problem: problem.start)),
            tuple(findings.cells),
            frozenset(findings.quoted),
            findings.claims,
            _causes(clauses, self.subject(asked), findings.discounted),
            tuple(dict.fromkeys(labels)),
        )


def _keeps_to_the_table(sentences: list[list[Token]], findings: Findings) -> bool:
    """It makes several claims, and each sentence longer than an interjection names something of the table's."""
    if findings.claims < 2 or sentences[0][0].symbol in ("yes", "no"):
        return False
    return all(len(each) < 3 or any(token.symbol in ("FEAT", "SCENE") for token in each) for each in sentences)


def _causes(clauses: list[Clause], label: str, discounted: set[int]) -> tuple[str, ...]:
    causes = [
        token.name
        for clause in clauses
        if not clause.declines
        for group in clause.items
        if not group.against and label in clause.labels_at(group.places[0])
        if not cue(r"lack of|absence of|despite|watch|mindful").search(clause.before(group.places[0]))
        for token in group.tokens
        if token.symbol == "FEAT" and token.start not in discounted
    ]
    return tuple(dict.fromkeys(causes))
