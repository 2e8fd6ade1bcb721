"""Checks which way a feature is said to move a probability."""

import re

from holdwater.perception.dialogue.check_ranks import compares_labels
from holdwater.perception.dialogue.clauses import Clause, nearest
from holdwater.perception.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, SUPPOSES, SURE, cue
from holdwater.perception.dialogue.facts import movement, percent
from holdwater.perception.dialogue.findings import Findings, probability_cell, without_cell
from holdwater.perception.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import WEAK_UP_TO, KnowledgeTable, Prediction

_MOVE = cue(
    r"(?P<same>(?:stay|remain)\w* (?:\w+ ){0,2}?(?:same|unchanged|steady|put)|unchanged|unaffected|same probability"
    r"|(?:not|never|barely|hardly|scarcely) (?:\w+ )?(?:chang\w+|mov\w+|budg\w+|affect\w*|alter\w*|shift\w*)"
    r"|(?:no|little) (?:\w+ )?(?:change|difference)|nothing (?:\w+ )?(?:changes?|happens?)|changes? nothing)"
    r"|(?P<down>drop(?:s|ped|ping)?|falls?|falling|fell|decreas\w+|declines?|declining|reduc\w+|lower(?:s|ed|ing)?"
    r"|dips?|plummet\w*|plung\w+|sinks?|collaps\w+|diminish\w*|weaken\w*|shrinks?|hurts?|cuts?|slips?|slides?"
    r"|tumbl\w+|crash\w*|undermin\w+|halve\w*|weaker|worse\w*|negative(?:ly| (?:effect|impact|influence))|in half"
    rf"|suffers?|sheds?|slump\w*|los(?:e|es|ing)|down|less {SURE}"
    r"|(?:count|work|argu|weigh|speak)\w* against|detracts? from)"
    r"|(?P<up>ris(?:e|es|ing)|rose|increas\w+|rais\w+|boost\w*|climb\w*|jump\w*|grow(?:s|ing)?(?! less)|improv\w+"
    r"|strengthen\w*|lift\w*|soar\w*|adds?(?= (?:about )?(?:PTS|PCT))|surg\w+|gains?|doubl\w+|higher|stronger"
    rf"|positive(?:ly| (?:effect|impact|influence))|helps?|towards?|up|more {SURE}"
    r"|support(?:s|ed|ing)?|favou?r(?:s|ing)?|reinforc\w+|back(?:s|ed)? (?:it|this|that) up)"
)
_NO_MOVE_AFTER = cue(
    rf"^(?:{SCORE}|{FILLER}{ITEM}|for you|next|you|with|than|clues?|cues?|evidence|features?|influence|role"
    r"|distinguish|tell)"
)
_NO_MOVE_BEFORE = cue(
    r"(?:importances?|uncertainty|doubt|runners?|makes?|made|picks?|shows?|end\w*|winds?|sums?|slow|gap"
    r"|expect\w* (?:an?|it to)) (?:would |will )?$"
)
_ACTS_ON = cue(rf"^(?:(?!{SCORE} )\S+ ){{0,4}}?(?:{LIKELIHOOD}|{LABEL}|it|PCT|PTS|case)")
_MAKES = cue(
    rf"(?:mak|push|pull|bring|driv|drag|hold|send|prop)\w* (?:\S+ ){{0,3}}?(?:{LIKELIHOOD}|{LABEL}|it|model|me) "
    r"(?:\w+ ){0,2}$"
)
_CREDITS = cue(rf"(?:because of|due to|thanks to|owing to|supported by) (?:the presence of )?{FILLER}(?={ITEM})\S+")
_DOUBTS = cue(r"not|less|low\w*|only|uncertain\w*|unsure|unlikely|doubt|lack|PLACE|against|behind|differ\w*")
_IN_PART = cue(r"part\w*|slight\w*|bit|little|small\w*|somewhat|minor|lesser|weak\w*")
_AGAINST_THE_START = cue(
    r"which is (?:(?:\w+ly|much|far) )?(?:(?P<up>higher|more)|lower|less) than "
    rf"(?:before|the (?:(?:original|initial|current) )?{LIKELIHOOD}(?! (?:of|for) (?!PCT)))"
)
_STANDS_FOR_IT = cue(r"which|they|these|^(?:, )?(?:and|but) $")
_CARRIES = cue(
    r"(?:go|goes|going|went|push\w*|bring\w*|is|be|it|SCENE|probability|confidence|PCT|^,) (?:\w+ly |way )?$"
)
_OF_DEGREE = cue(r"much|significantly|far|as|sharply|drastically|below|above|lot|than")
_OF_THE_LABEL = cue(r"prediction|label|top|still|outcome|result|decision")
_ROUGHLY = cue(
    r"barely|hardly|scarcely|little|much|about|almost|roughly|nearly|really|significant\w*|essentially|virtually"
    r"|largely|mostly"
)
_SMALL_POINTS, _SMALL_SHARE = 0.035, 0.1


def check_effects(clauses: list[Clause], findings: Findings) -> None:
    for clause in clauses:
        if _AGAINST_THE_START.search(clause.text):
            _check_against_the_start(clause, findings)
        elif not compares_labels(clause):
            _check_moves(clause, findings)
        _check_credits(clause, findings)


def _check_moves(clause: Clause, findings: Findings) -> None:
    for first, last, found in clause.find(_MOVE):
        if way := _way_without(clause, first, last, found):
            for token in findings.features(clause.items_at(first)):
                _compare_move(clause, first, last, token, way, findings)


def _way_without(clause: Clause, first: int, last: int, found: re.Match[str]) -> str | None:
    """The key of `_moves` for what the removal of the feature is said to do; None if the word claims no such thing."""
    way, before, after = found.lastgroup or "", clause.before(first), clause.after(last)
    if clause.declines or (way != "same" and (_NO_MOVE_BEFORE.search(before) or _NO_MOVE_AFTER.search(after))):
        return None
    subject = nearest(clause.items, first)
    acts = subject.places[0] < first if subject else not clause.removal and _STANDS_FOR_IT.search(before)
    if not subject and after.startswith(("to ", "from ")):  # "and falls to 2%" is said of the probability
        acts = False
    if acts and clause.removal != "clause":
        needs_object = not found[0].startswith(("positive", "negative", "back"))
        if (needs_object and not (_ACTS_ON.search(after) or _MAKES.search(before))) or (
            clause.removal and "PCT" in after
        ):
            return None
        way = {"up": "down", "down": "up"}.get(way, way)  # its removal does the opposite
    elif not clause.removal or not _is_about_the_removal(clause, found[0], before, after):
        return None
    if way == "same":
        if _OF_THE_LABEL.search(clause.text) and not cue("probability|PCT").search(clause.text):
            return "holds"
        return "same" if _ROUGHLY.search(clause.text) else "exact"
    if clause.negated(first):
        return None if _OF_DEGREE.search(after) else f"not {way}"
    if clause.removal and found[0].startswith(("halve", "in half", "doubl")):
        return "doubles" if found[0].startswith("doubl") else "halves"
    return way


def _is_about_the_removal(clause: Clause, word: str, before: str, after: str) -> bool:
    if word.startswith(("support", "reinforc", "toward", "back")):
        return False
    if word in ("up", "down"):
        return bool(_CARRIES.search(before) or after.startswith(("to ", "by ", "from ")))
    is_adjective = word.startswith(("more", "less", "higher", "lower", "weaker", "stronger", "favo"))
    return clause.removal != "earlier" or not is_adjective or bool(SUPPOSES.search(clause.text))


def _compare_move(clause: Clause, first: int, last: int, token: Token, way: str, findings: Findings) -> None:
    following = next((group for group in clause.labels if group.places[0] > last and not group.against), None)
    is_object = following and cue(rf"^(?:(?:{LIKELIHOOD}|the|an?|of|for|to|be|it|is|that|being|in|s) )*{LABEL}").search(
        clause.after(last)
    )
    labels = [each.name for each in following.tokens] if following and is_object else clause.labels_at(first)
    if not clause.labels and cue(r"alternatives?|others?|runner").search(clause.text):
        labels = [each.label for each in findings.table.predictions[1:]]
    predictions = findings.predictions(labels)
    if not predictions:
        return
    right = next((each for each in predictions if _moves(each, token.name, way, findings.table)), None)
    shown = right or predictions[0]
    findings.checked(probability_cell(shown), without_cell(shown, token.name))
    if way not in ("down", "halves") and shown is findings.table.predictions[0]:
        findings.discounted.add(token.start)
    if not right:
        findings.flag("reversed_effect", _truth(shown, token.name), clause.tokens[first], clause.tokens[last])


def _truth(prediction: Prediction, feature: str) -> str:
    label = f"{spoken(prediction.label)} ({percent(prediction.probability)})"
    return f"without {spoken(feature)}, {label} {movement(prediction, feature)}"


def is_small(prediction: Prediction, feature: str) -> bool:
    return abs(prediction.effect(feature)) <= max(_SMALL_POINTS, _SMALL_SHARE * prediction.probability)


def _moves(prediction: Prediction, feature: str, way: str, table: KnowledgeTable) -> bool:
    """Whether the removal of the feature moves the probability in this way."""
    effect = prediction.effect(feature)
    is_flat = percent(prediction.probability) == percent(prediction.probability_without[feature])
    whole, left = prediction.probability, prediction.probability_without[feature]
    stays_first = left >= max(each.probability_without[feature] for each in table.predictions)
    return {
        "halves": 0.25 * whole <= left <= 0.65 * whole,
        "doubles": left >= 1.6 * whole,
        "holds": stays_first or is_small(prediction, feature),
        "down": effect > 0,
        "up": effect < 0,
        "not down": effect <= 0 or is_flat,
        "not up": effect >= 0 or is_flat,
        "same": is_small(prediction, feature),
        "exact": abs(effect) < 0.0101,
    }[way]


def _check_credits(clause: Clause, findings: Findings) -> None:
    """To give the trees as the reason is to reverse their effect, where they count against the label."""
    if clause.removal == "clause" or clause.declines or _DOUBTS.search(clause.text):
        return
    for _, last, _ in clause.find(_CREDITS):
        predictions = findings.predictions(clause.labels_at(last))
        for token in findings.features(clause.items_at(last)) if predictions else ():
            name = token.name
            right = next(
                (each for each in predictions if each.effect(name) >= 0 or each.importance[name] > WEAK_UP_TO), None
            )
            shown = right or predictions[0]
            findings.checked(probability_cell(shown), without_cell(shown, name))
            if not right:
                findings.flag("reversed_effect", _truth(shown, name), token)
            elif all(_is_idle(each, name) for each in predictions) and not _IN_PART.search(clause.text):
                truth = f"{spoken(name)} has importance {shown.importance[name]}, and {_truth(shown, name)}"
                findings.flag("wrong_importance", f"{truth}, so it is no reason", token)


def _is_idle(prediction: Prediction, feature: str) -> bool:
    is_weak = prediction.importance[feature] <= WEAK_UP_TO
    return is_weak and (is_small(prediction, feature) or prediction.effect(feature) < 0)


def _check_against_the_start(clause: Clause, findings: Findings) -> None:
    """As in "without cars it is 12%, which is higher than before"."""
    for first, last, found in clause.find(_AGAINST_THE_START):
        for token in findings.features(clause.items_at(first)) if clause.removal else ():
            _compare_move(clause, first, last, token, "up" if found["up"] else "down", findings)
