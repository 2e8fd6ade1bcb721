"""Checks which way a feature is said to move a probability, and how the labels are said to rank."""

from holdwater.perception.dialogue.clauses import Clause, nearest
from holdwater.perception.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, cue
from holdwater.perception.dialogue.facts import movement, percent
from holdwater.perception.dialogue.findings import Findings, probability_cell, without_cell
from holdwater.perception.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import WEAK_UP_TO, KnowledgeTable, Prediction

_SURE = r"(?:likely|probable|confident|certain|sure|plausible|convinced|like)"
_MOVE = cue(
    r"(?P<same>(?:stay|remain)\w* (?:\w+ ){0,2}?(?:same|unchanged|steady|put)|unchanged|unaffected|same probability"
    r"|(?:not|never|barely|hardly|scarcely) (?:\w+ )?(?:chang\w+|mov\w+|budg\w+|affect\w*|alter\w*|shift\w*)"
    r"|(?:no|little) (?:\w+ )?(?:change|difference)|nothing (?:\w+ )?(?:changes?|happens?)|changes? nothing)"
    r"|(?P<down>drop(?:s|ped|ping)?|falls?|falling|fell|decreas\w+|declines?|declining|reduc\w+|lower(?:s|ed|ing)?"
    r"|dips?"
    r"|plummet\w*|plung\w+|sinks?|collaps\w+|diminish\w*|weaken\w*|shrinks?|hurts?|cuts?|slips?|slides?|tumbl\w+"
    r"|crash\w*"
    rf"|undermin\w+|halve\w*|weaker|suffers?|los(?:e|es|ing)|down|less {_SURE}"
    r"|(?:count|work|argu|weigh|speak)\w* against|detracts? from)"
    r"|(?P<up>ris(?:e|es|ing)|rose|increas\w+|rais\w+|boost\w*|climb\w*|jump\w*|grow(?:s|ing)?|improv\w+|strengthen\w*"
    rf"|lift\w*|soar\w*|surg\w+|gains?|doubl\w+|higher|stronger|helps?|towards?|up|more {_SURE}|support(?:s|ed|ing)?"
    r"|favou?r(?:s|ing)?|reinforc\w+)"
)
_NO_MOVE_AFTER = cue(
    rf"^(?:{SCORE}|{FILLER}{ITEM}|for you|next|you|with|than|clues?|cues?|evidence|features?|influence|role"
    r"|distinguish|tell)"
)
_NO_MOVE_BEFORE = cue(
    r"(?:importances?|uncertainty|doubt|runners?|makes?|made|picks?|shows?|ends?|sums?|slow|gap) (?:would |will )?$"
)
_ACTS_ON = cue(rf"^(?:(?!{SCORE} )\S+ ){{0,4}}?(?:{LIKELIHOOD}|{LABEL}|it|PCT|PTS|case)")
_MAKES = cue(
    rf"(?:mak|push|pull|bring|driv|drag|hold|send)\w* (?:\S+ ){{0,3}}?(?:{LIKELIHOOD}|{LABEL}|it|model|me) "
    r"(?:\w+ ){0,2}$"
)
_CREDITS = cue(rf"(?:because of|due to|thanks to|owing to|supported by) (?:the presence of )?{FILLER}(?={ITEM})\S+")
_DOUBTS = cue(r"not|less|low\w*|only|uncertain\w*|unsure|unlikely|doubt|lack|PLACE|against|behind|differ\w*")
_SUPPOSES = cue(r"would|will|becomes?|makes?|gets?")
_SMALL_POINTS, _SMALL_SHARE = 0.035, 0.1

_OUTRANKS = cue(
    rf"(?:(?P<less>less {_SURE}|lower|behind|trails?|loses to)|more {_SURE}|likelier|higher|ahead of|beats?"
    r"|overtak\w+|surpass\w*)"
    rf"(?: (?:{LIKELIHOOD}|\( PCT \)|than|that of|for))* {FILLER}SCENE"
)
_TIMES = cue(rf"(?:twice|NUM times) (?:as|more) {_SURE} (?:as|than) {FILLER}SCENE")
_ORDER = r"(?P<order>second|third|fourth|next|least)"
_RANKED = cue(
    rf"(?:{_ORDER} )?(?:most (?:likely|probable)|likeliest"
    rf"|(?:top|best|first|main|leading) (?:prediction|guess|choice|pick|label|class)|highest {LIKELIHOOD})"
    r"|(?P<plain>second|third|fourth) (?:choice|guess|place|best|option)|(?P<runner>runner up)|(?P<lowest>least likely)"
    r"|(?P<switch>(?:switch|flip|chang|shift)\w* to(?= (?:an? |the )?SCENE)|wins?|takes? over|on top)"
)
_PREDICTS = cue(
    r"(?:we are (?:\w+ )?(?:in|at|on)|(?:it|this|scene|prediction|result|label|class) (?:is|was)(?: :)?|predicts"
    r"|predicted"
    r"|chose|picked|prediction :|(?:classifie[sd]|identifie[sd]|labell?ed) (?:\w+ ){0,2}as) "
    rf"(?:an? |the )?{LABEL}(?! to )"
)
_ASIDE = cue(r"else|other\w*|also|alternativ\w+|or|second|third|next|chance|possib\w+|PCT|not|why|than|evidence|less")


def check_effects(clauses: list[Clause], findings: Findings) -> None:
    for clause in clauses:
        if not _check_ranks(clause, findings):
            _check_moves(clause, findings)
        _check_credits(clause, findings)


def _check_moves(clause: Clause, findings: Findings) -> None:
    for first, last, found in clause.find(_MOVE):
        way, before, after = found.lastgroup, clause.before(first), clause.after(last)
        if clause.declines or _NO_MOVE_BEFORE.search(before) or (_NO_MOVE_AFTER.search(after) and way != "same"):
            continue
        subject = nearest(clause.items, first)
        leads = subject.places[0] < first if subject else bool(clause.inherited and not clause.removal)
        if (
            clause.removal != "clause"
            and leads
            and (subject or cue("which|they|these|^(?:, )?(?:and|but) $").search(before))
        ):
            # The feature itself is said to act, so its removal does the opposite.
            if not (_ACTS_ON.search(after) or _MAKES.search(before)) or (clause.removal and "PCT" in after):
                continue
            way = {"up": "down", "down": "up"}.get(way or "", way)
        elif not clause.removal or not _is_about_the_removal(clause, found[0]):
            continue
        if way != "same" and clause.negated(first):
            if cue("much|significantly|far|as|sharply|drastically|below|above|lot|than").search(after):
                continue
            way = f"not {way}"
        is_exact = way == "same" and not cue(
            r"barely|hardly|scarcely|little|much|about|almost|roughly|nearly|really"
            r"|significant\w*|essentially|virtually|largely|mostly"
        ).search(clause.text)
        if way == "same" and cue("prediction|label|top|still|outcome|result|decision").search(clause.text):
            way, is_exact = "holds", False  # the label may stay while its probability moves
        if found[0].startswith(("halve", "doubl")) and clause.removal and not clause.negated(first):
            way = "halves" if found[0].startswith("halve") else "doubles"
        for token in findings.features(clause.items_at(first)):
            _compare_move(clause, first, last, token, "exact" if is_exact else way or "", findings)


def _is_about_the_removal(clause: Clause, word: str) -> bool:
    is_adjective = word.startswith(
        ("more", "less", "higher", "lower", "weaker", "stronger", "support", "favo", "toward")
    )
    if word in ("up", "down") and not cue(
        r"(?:go|goes|going|went|push\w*|bring\w*|is|be|it|PCT|^,) (?:\S+ ){0,3}?(?:up|down)"
    ).search(clause.text):
        return False
    if word.startswith(("support", "reinforc", "toward")):
        return False
    return clause.removal != "earlier" or not is_adjective or bool(_SUPPOSES.search(clause.text))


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
    return f"without {spoken(feature)}, {spoken(prediction.label)} ({percent(prediction.probability)}) {movement(prediction, feature)}"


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
    """ "Because of the trees" is reversed where the trees count against the label."""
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


def _check_ranks(clause: Clause, findings: Findings) -> bool:
    """Whether the clause compares two labels, so that its "more likely" is no direction of effect."""
    if clause.declines:
        return False
    supposed = clause.removal in ("clause", "sentence") or (clause.removal and _SUPPOSES.search(clause.text))
    gone = [token.name for token in clause.items_at(0) if token.symbol == "FEAT"] if supposed else []
    if supposed and len(gone) != 1:
        return False
    chances = {
        each.label: each.probability_without[gone[0]] if gone else each.probability
        for each in findings.table.predictions
    }

    def judge(holds: bool, first: int, last: int, *labels: str) -> None:
        shown = findings.predictions(dict.fromkeys(labels))
        findings.checked(*(without_cell(each, gone[0]) if gone else probability_cell(each) for each in shown))
        if not holds:
            figures = " and ".join(f"{spoken(each.label)} has {percent(chances[each.label])}" for each in shown)
            message = f"without {spoken(gone[0])}, {figures}" if gone else figures
            findings.flag("wrong_comparison", message, clause.tokens[first], clause.tokens[last])

    compares = False
    for first, last, found in clause.find(_OUTRANKS):
        is_comparison = "than" in found[0] or not cue(r"more|less|higher|lower|likelier").search(found[0])
        if not is_comparison or (clause.items and not supposed and not cue(_SURE).search(found[0])):
            continue
        compares, other = True, clause.tokens[last].name
        ours = [name for name in clause.labels_at(first) if name in chances and name != other]
        if ours and not clause.negated(first):
            sign = -1 if found["less"] else 1
            judge(any(sign * (chances[name] - chances[other]) > 0 for name in ours), first, last, ours[0], other)
    for first, last, _ in clause.find(_TIMES):
        times, other = clause.tokens[first].value or 2, clause.tokens[last].name
        if ours := [name for name in clause.labels_at(first) if name in chances and name != other]:
            low, high = 0.75 * times * chances[other], 1.35 * times * chances[other]
            is_floor = clause.before(first).endswith(("than ", "over "))
            judge(
                any(low <= chances[name] and (is_floor or chances[name] <= high) for name in ours),
                first,
                last,
                ours[0],
                other,
            )
    order = sorted(chances, key=lambda name: -chances[name])
    for first, last, found in clause.find(_RANKED):
        group = nearest(clause.labels, last + 3 if found["switch"] else first)
        if not group or len(group.tokens) > 1 or group.tokens[0].name not in chances or clause.negated(first):
            continue
        name, word = group.tokens[0].name, found["order"] or found["plain"]
        if found["switch"] and not gone:
            continue
        is_aside = cue(r"alternatives?|other\w*|else|if it|after").search(clause.text) or (
            clause.conditional and not gone
        )
        rank = {"second": 1, "third": 2, "fourth": 3}.get(word or "", 1 if found["runner"] else 0)
        ranks = [-1] if word == "least" or found["lowest"] else range(1, len(order)) if word == "next" else [rank]
        ranks = [*ranks, rank + 1] if is_aside or (findings.asked.turn == "alternatives" and not rank) else ranks
        holders = [order[each] for each in ranks if each < len(order)]
        judge(any(chances[each] == chances[name] for each in holders), first, last, name, *holders[:1])
    if not (clause.conditional or clause.removal in ("clause", "sentence") or _ASIDE.search(clause.text)):
        for _, last, _ in clause.find(_PREDICTS):
            if (name := clause.tokens[last].name) not in chances:
                findings.invented(clause.tokens[last])
            elif findings.asked.turn != "alternatives" and not gone:
                judge(chances[name] == chances[order[0]], last, last, name, order[0])
    return compares
