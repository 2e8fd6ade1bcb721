"""Checks how the labels are said to rank, as they are or without a feature."""

from dataclasses import dataclass

from holdwater.perception.dialogue.clauses import Clause, nearest
from holdwater.perception.dialogue.cues import FILLER, LABEL, LIKELIHOOD, SUPPOSES, SURE, cue
from holdwater.perception.dialogue.facts import percent
from holdwater.perception.dialogue.figures import is_bound
from holdwater.perception.dialogue.findings import Findings, probability_cell, without_cell
from holdwater.perception.dialogue.tokens import spoken

_OUTRANKS = cue(
    rf"(?:(?P<less>less {SURE}|lower|behind|trails?|loses to)|more {SURE}|likelier|higher|ahead of|beats?|overtak\w+"
    rf"|surpass\w*)(?: (?:{LIKELIHOOD}|\( PCT \)|than|that of|for))* {FILLER}SCENE"
)
_TIMES = cue(rf"(?:twice|NUM times) (?:as|more) {SURE} (?:as|than) {FILLER}SCENE")
_ORDER = r"(?P<order>second|third|fourth|next|least)"
_RANKED = cue(
    rf"(?:{_ORDER} )?(?:most (?:likely|probable)|likeliest|(?:top|best|first|main|leading) "
    rf"(?:prediction|guess|choice|pick|label|class)|highest {LIKELIHOOD})"
    r"|(?P<plain>second|third|fourth) (?:choice|guess|place|best|option)|(?P<lowest>least likely)"
    r"|(?P<runner>runner up|(?:top|main|best|closest|nearest|strongest) (?:alternative|rival|competitor))"
    r"|(?P<switch>(?:switch|flip|chang|shift)\w* to(?= (?:an? |the )?SCENE)|wins?|takes? (?:over|the lead)|on top"
    r"|(?:still )?leads?(?! to))"
)
_PREDICTS = cue(
    r"(?:we are (?:\w+ )?(?:in|at|on)|(?:it|this|scene|prediction|result|label|class) (?:is|was)(?: :)?|predicts"
    r"|predicted|chose|picked|prediction :|(?:classifie[sd]|identifie[sd]|labell?ed) (?:\w+ ){0,2}as) "
    rf"(?:an? |the )?{LABEL}(?! to )"
)
_ASIDE = cue(r"else|other\w*|also|alternativ\w+|or|second|third|next|chance|possib\w+|PCT|not|why|than|evidence|less")
_BECOMES = cue(
    r"(?:it|this|scene|prediction|model) (?:would |will |still |then )*(?:be|is|becomes?|says?|picks?|predicts?|choose)"
    r"(?: (?:classified|seen|labell?ed) as)? (?:an? |the )?SCENE(?! (?:at|with))"
)
_SETS_TOP_ASIDE = cue(r"alternatives?|other\w*|else|if it|after")
_IS_THE_RIVAL = cue(r"(?:above|ahead of|than|over|behind|below|beats?) the $")
_PLACES = {"second": 1, "third": 2, "fourth": 3, "least": -1}


@dataclass
class _Ranking:
    clause: Clause
    findings: Findings
    gone: str | None

    def __post_init__(self) -> None:
        self.chances = {
            each.label: each.probability_without[self.gone] if self.gone else each.probability
            for each in self.findings.table.predictions
        }
        self.order = sorted(self.chances, key=lambda name: -self.chances[name])

    def subjects(self, place: int, rival: str) -> list[str]:
        return [name for name in self.clause.labels_at(place) if name in self.chances and name != rival]

    def judge(self, holds: bool, first: int, last: int, *labels: str) -> None:
        shown = self.findings.predictions(dict.fromkeys(labels))
        self.findings.checked(
            *(without_cell(each, self.gone) if self.gone else probability_cell(each) for each in shown)
        )
        if not holds:
            figures = " and ".join(f"{spoken(each.label)} has {percent(self.chances[each.label])}" for each in shown)
            message = f"without {spoken(self.gone)}, {figures}" if self.gone else figures
            self.findings.flag("wrong_comparison", message, self.clause.tokens[first], self.clause.tokens[last])


def check_ranks(clauses: list[Clause], findings: Findings) -> None:
    for clause in (clause for clause in clauses if not clause.declines):
        supposed = clause.removal in ("clause", "sentence") or (
            clause.removal and (clause.conditional or SUPPOSES.search(clause.text))
        )
        gone = [token.name for token in clause.items_at(0) if token.symbol == "FEAT"] if supposed else []
        if supposed and len(gone) != 1:
            continue
        ranking = _Ranking(clause, findings, gone[0] if gone else None)
        _check_pairs(clause, ranking)
        _check_places(clause, ranking)
        _check_prediction(clause, ranking)


def compares_labels(clause: Clause) -> bool:
    """If so, its "more likely" is no direction of effect."""
    return any(_is_comparison(found[0]) for found in _OUTRANKS.finditer(clause.text))


def _is_comparison(words: str) -> bool:
    return "than" in words or not cue(r"more|less|higher|lower|likelier").search(words)


def _check_pairs(clause: Clause, ranking: _Ranking) -> None:
    chances = ranking.chances
    for first, last, found in clause.find(_OUTRANKS):
        rival, sign = clause.tokens[last].name, -1 if found["less"] else 1
        of_features = clause.items and not ranking.gone and not cue(SURE).search(found[0])
        ours = ranking.subjects(first, rival)
        if ours and _is_comparison(found[0]) and not of_features and not clause.negated(first):
            ranking.judge(
                any(sign * (chances[name] - chances[rival]) > 0 for name in ours), first, last, ours[0], rival
            )
    for first, last, _ in clause.find(_TIMES):
        rival = clause.tokens[last].name
        expected = (clause.tokens[first].value or 2) * chances[rival]
        highest = 1 if is_bound(clause.before(first)) else 1.35 * expected
        if ours := ranking.subjects(first, rival):
            ranking.judge(
                any(0.75 * expected <= chances[name] <= highest for name in ours), first, last, ours[0], rival
            )


def _check_places(clause: Clause, ranking: _Ranking) -> None:
    chances, order = ranking.chances, ranking.order
    for first, last, found in clause.find(_RANKED):
        group = nearest(clause.labels, last + 3 if found[0].endswith(" to") else first)
        if not group or len(group.tokens) > 1 or group.tokens[0].name not in chances or clause.negated(first):
            continue
        if (found["switch"] and not ranking.gone) or _IS_THE_RIVAL.search(clause.before(first)):
            continue
        word = "least" if found["lowest"] else "second" if found["runner"] else found["order"] or found["plain"]
        place = _PLACES.get(word, 0)
        holders = order[1:] if word == "next" else order[place:][:1]
        is_among_others = _SETS_TOP_ASIDE.search(clause.text) or (clause.conditional and not ranking.gone)
        if place >= 0 and (is_among_others or (ranking.findings.asked.turn == "alternatives" and not place)):
            holders += order[place + 1 : place + 2]
        name = group.tokens[0].name
        ranking.judge(any(chances[each] == chances[name] for each in holders), first, last, name, *holders[:1])


def _check_prediction(clause: Clause, ranking: _Ranking) -> None:
    if _ASIDE.search(clause.text) or (clause.conditional and not ranking.gone):
        return
    if not ranking.gone and ranking.findings.asked.turn == "alternatives":
        return
    best = ranking.order[0]
    for _, last, _ in clause.find(_BECOMES if ranking.gone else _PREDICTS):
        if (name := clause.tokens[last].name) in ranking.chances:
            ranking.judge(ranking.chances[name] == ranking.chances[best], last, last, name, best)
        else:
            ranking.findings.invented(clause.tokens[last])
