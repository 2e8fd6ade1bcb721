"""The grounding check: compares what an answer states with the knowledge table. It has no model in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from holdwater.dialogue.cues import SURE, cue
from holdwater.dialogue.facts import by_size, is_small, weights
from holdwater.dialogue.grounding.check_comparisons import check_comparisons, check_ranks
from holdwater.dialogue.grounding.check_importance import check_effects, check_importance, check_stances
from holdwater.dialogue.grounding.check_inventions import check_inventions, mark_unlisted, note_mentions
from holdwater.dialogue.grounding.check_numbers import check_counts, check_numbers
from holdwater.dialogue.grounding.clauses import Clause, read_clauses, sentences_of
from holdwater.dialogue.grounding.findings import Cell, Findings, Problem, effect_in_words
from holdwater.dialogue.names import Names
from holdwater.dialogue.questions import Asked, read_question
from holdwater.dialogue.terms import Terms
from holdwater.dialogue.tokens import Token
from holdwater.perception.knowledge import KnowledgeTable

LONGEST_ANSWER = 20_000
_REFUSES = cue(r"""sorry|afraid|unfortunately|apolog\w+|can not|no THING|not (?:\w+ ){0,3}THING|THING (?:is|are|was
    |were) not|(?:table|data|i) (?:\w+ )?(?:no|not|only)|(?:no|not|nothing|than) (?:\w+ ){0,4}(?:table|data|features?
    |labels?|class\w*)""")
_OF_TRUST = cue(rf"""{SURE}|yes|no|(?<!to )PCT|leads?|ahead|^not|would not|weak|low|so|only|\w*(?:trust|reli|stab
    |confiden|certain|caut|care|doubt|robust|fragil|shak|solid|depend|hing|sensitiv|risk|guess|salt|warn|wary
    |hesita|moderat|reasonabl|fairly|tentativ|provision|flip|skeptic|sceptic|plausib|margin|runner)\w*""")
_VERDICT = cue(r"""(?:(?P<yes>yes|absolutely|definitely|correct|that is right)|no|hardly|not (?:really|much|at all
    |in the \w+))(?= [.,:;-]|$)""")
_NAMES = cue(r"(?:that would be )?(?:(?:the|an?|your|and|,|FEAT) )*(?:FEAT|SCENE)(?= [.:;-]| , (?!.*FEAT)| , with|$)")
_IS_POLAR = cue(r"^(?:so|do|does|did|is|are|was|would) (?!there )(?P<claim>(?:(?!or |only )\w+ )+)\?$")
_ASKS_WHICH = cue(r"(?:^|, )(?:which|what) (?:(?:features?|ones?|labels?) )?(?P<claim>(?!if |about )(?:\w+ )+)[,?]")
_VOUCHES = cue(r"^(?:\S+ )?(?:it|the (?:prediction|model|label)) is (?:\w+ly |\w+ to be )?(?:\w*correct|right|wrong)$")


@dataclass(frozen=True)
class Verdict:
    problems: tuple[Problem, ...]
    cells: tuple[Cell, ...]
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
        self.names = Names(table.features, [each.label for each in table.predictions], terms)

    def read_question(self, question: str, turn: str | None = None, earlier: Asked | None = None) -> Asked:
        return read_question(question[:LONGEST_ANSWER], self.names, turn, earlier)

    def subject(self, asked: Asked) -> str:
        """The label that a "why" question is about."""
        return asked.labels[0] if len(asked.labels) == 1 else self.table.predictions[0].label

    def check(self, asked: Asked, answer: str) -> Verdict:
        tokens = self.names.read(answer) if len(answer) <= LONGEST_ANSWER else []
        if not any(token.symbol[0].isalnum() for token in tokens):
            fault = f"has over {LONGEST_ANSWER:,} characters" if len(answer) > LONGEST_ANSWER else "is empty"
            return Verdict((Problem("no_answer", f"the answer {fault}", 0, 0),), (), 0, (), ())
        sentences = [mark_unlisted(self.names.unmasked(each)) for each in sentences_of(tokens)]
        clauses = read_clauses(_spelled_out(asked, sentences), asked, self.table.predictions[0].label)
        findings = Findings(self.table, asked, {token.name for each in sentences for token in each if token.name})
        for check in (check_numbers, check_effects, check_ranks, check_comparisons, check_counts, check_importance):
            check(clauses, findings)
        check_inventions(clauses, self.terms, findings)
        if not findings.problems:
            check_stances(clauses, findings)
        note_mentions(clauses, findings)
        for kind, message in _whole_faults(sentences, clauses, findings):
            findings.problems[Problem(kind, message, 0, len(answer))] = None
        labels = [token.name for each in sentences for token in each if token.symbol == "SCENE"]
        problems = tuple(sorted(findings.problems, key=lambda problem: problem.start))
        causes = _causes(clauses, self.subject(asked), findings.discounted)
        return Verdict(problems, tuple(findings.cells), findings.claims, causes, tuple(dict.fromkeys(labels)))


def _spelled_out(asked: Asked, sentences: list[list[Token]]) -> list[list[Token]]:
    """A bare reply, such as "yes" or "the road", claims what was asked, unless a "but" follows."""
    text, first = " . ".join(" ".join(x.symbol for x in each) for each in sentences), sentences[0]
    question = " ".join(token.symbol for token in asked.words)
    verdict, named = _VERDICT.match(text), _NAMES.match(text)
    is_plain = verdict and asked.features and "but" not in text.split()
    found = (is_plain and _IS_POLAR.search(question)) or (named and _ASKS_WHICH.search(question))
    if not found or asked.turn == "out_of_scope":
        return sentences
    words = asked.words[question.count(" ", 0, found.start("claim")) :][: len(found["claim"].split())]
    words = (Token("neither", 0, 0), *words) if verdict and not verdict["yes"] else words
    claim = [replace(word, start=first[0].start, end=first[0].end) for word in words]
    return [[*first[: len(named[0].split()) if named else 0], *claim], *sentences]


def _whole_faults(sentences: list[list[Token]], clauses: list[Clause], findings: Findings) -> Iterator[tuple[str, str]]:
    """The kind and message of each way in which the answer fails its question."""
    asked, text = findings.asked, " . ".join(clause.text for clause in clauses)
    declines = any(clause.declines for clause in clauses) or _REFUSES.search(text)
    # Where it is only unclear what was asked, an answer may keep to the table instead.
    is_open = asked.topics & {"unclear", "world"} == {"unclear"} and (asked.features or clauses[0].text != "yes")
    is_of_table = all(len(each) < 5 or any(token.symbol.isupper() for token in each) for each in sentences)
    if asked.turn == "out_of_scope" and not (is_open and is_of_table and findings.claims):
        findings.checked()
        if not declines:
            yield "unknowable", "the table can't answer this question, and the answer does not say so"
    if any(_VOUCHES.search(clause.text) and not (clause.declines or clause.conditional) for clause in clauses):
        yield "unknowable", "the table does not hold the true label"
    if asked.turn == "trust" and not (declines or _OF_TRUST.search(text)):
        yield "no_answer", "the answer does not say how far the prediction can be trusted"
    if asked.turn in ("against", "largest_effect") and not (asked.place or asked.labels or "backs" in asked.topics):
        top = findings.table.predictions[0]
        scale = weights(top, "opposition" if asked.turn == "against" else "effect")
        bar = max(scale.values(), default=0) * (asked.turn != "against" or "most" in asked.topics)
        wanted = [name for name in by_size(top) if 0 < scale[name] >= bar]
        if wanted and not is_small(top, wanted[0]) and findings.mentioned.isdisjoint(wanted):
            yield "wrong_comparison", f"it leaves out that {effect_in_words(top, wanted[0])}"


def _causes(clauses: list[Clause], label: str, discounted: set[int]) -> tuple[str, ...]:
    causes = [
        token.name
        for clause in clauses
        for group in (() if clause.declines else clause.items)
        if not group.against and label in clause.labels_at(group.places[0])
        if not cue(r"lack of|absence of|despite|watch|mindful").search(clause.before(group.places[0]))
        for token in group.tokens
        if token.symbol == "FEAT" and token.start not in discounted
    ]
    return tuple(dict.fromkeys(causes))
