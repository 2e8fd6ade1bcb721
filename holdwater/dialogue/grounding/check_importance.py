"""Checks which way a feature is said to move a probability, and words of weight such as "crucial" and "minor"."""

from functools import partial

from holdwater.dialogue import cues
from holdwater.dialogue.cues import (
    COUNTS,
    DIMINISHES,
    FILLER,
    INTENSIFIES,
    ITEM,
    LABEL,
    LIKELIHOOD,
    OPPOSITION,
    SCORE,
    SUPPORT,
    SURE,
    WEIGHT,
    WEIGHTY,
    cue,
)
from holdwater.dialogue.facts import by_size, is_large, is_small, leader, size, weights
from holdwater.dialogue.grounding.clauses import Clause, Group, Match, nearest
from holdwater.dialogue.grounding.findings import Findings
from holdwater.dialogue.tokens import Token
from holdwater.perception.knowledge import WEAK_UP_TO, Prediction

_MAINLY = r"(?:mainly|mostly|primarily|largely|chiefly|heavily|strongly|greatly|highly|significantly)"
_DEGREE = cue(rf"""(?<!most to )(?P<least>least {WEIGHTY}|(?:lowest|weakest|smallest|least) (?:\w+ )?{WEIGHT}|weakest
    |{COUNTS} (?:the )?least|(?<=FEAT )(?:comes|ranks|is) last)|(?P<most>most {WEIGHTY}|(?:highest|strongest|biggest|top
    |greatest|largest|most|best) (?:\w+ )?{WEIGHT}|(?:{COUNTS}|hurts?) (?:on )?(?:the )?(?:most|highest)|tops the \w+
    |strongest|top NUM(?= are)|(?:biggest|largest|greatest) (?:drop|fall|decrease|rise|increase|gain|jump|boost)
    |(?<=FEAT )(?:comes|ranks|is) (?:first|top$)|the (?:main|primary|dominant|deciding|leading) (?:reason|factor|clue
    |cue|driver|feature|cause))|(?P<weak>unimportant|insignificant|irrelevant|negligible|minor|marginal|trivial|ignores
    |weak|minimal|overlooks|(?:can|may) (?:\w+ ){{1,3}}(?:ignor|disregard)\w*|(?:low|little|small|slight|limited|tiny|no
    |zero) (?:feature |real )?(?:{SCORE}|impact|influence|effect|role|part|bearing|contribution|attention|use)|(?:barely
    |hardly|not) (?:really )?(?:matters?|counts?(?! against)|contributes?|registers?|influences?)|(?:little
    |nothing) to do with|{COUNTS} (?:very |only a |a )?little)|(?<!least )(?P<strong>(?:nearly|almost
    |just) as {WEIGHTY}(?! as)|{WEIGHTY}|key|central|domina\w+|indispensable|heavy lifting|anchor|clincher|hallmark
    |the reasons?(?! (?:is|are|being|why))|stands? out|defining|deciding|gives? it away|giveaways?|tip\w* the \w+
    |(?:high|strong|major|big|large|huge|great|main|primary|powerful|substantial|heavy|leading) (?:\w+ )?{WEIGHT}
    |^strong(?= :)|{COUNTS} (?:a lot|a great deal|{_MAINLY}|high)|{_MAINLY} (?:{COUNTS}|support\w*|suggest\w*|indicat\w+
    |points?)|(?P<ahead>{_MAINLY} (?:because of|due to|thanks to|based on|on|from|by)|driven by|followed by|(?:focus\w*
    |hinges|rel(?:y|ies)|depends?|rests?|leans?|draws) on(?! most))|(?:driv\w+|carry|carries|decides?) (?:the
    |this) {LIKELIHOOD})""")
_OF_SOMETHING_ELSE = cue(rf"""^(?:{LIKELIHOOD}|{LABEL}|drop|fall|increase|decrease|change|rise|reduction|differences?
    |distinctions?|alternatives?|gap|margin|lead|point|to (?:note|remember|be|stay|keep|remain|watch|know|consider|drive
    |pay|check|mention|understand)|that)""")
_NO_SUBJECT = cue(rf"""(?:(?:[,;(-]|and|but|so|yet|which|they|these|those|it|its|their|this|that|both|each|all|them|with
    |making|playing|having|being|be|{cues.VERB}|an?|the|not|no|yes|very|quite|really|by|far|of|one|among|as|indicated
    |NUM|features?|\w+ly|still|where|single|next|second) )*""")
_NOT_ALONE = cue(r"(?:one of|among|second|next|other|another|also|NUM|after|then|followed by) (?:\w+ ){0,2}$")
_SOFTENED = cue(r"(?:more|less|as|equally|moderately|somewhat|slightly|fairly|how|lacks?|absence|third|\w+[fnrx]th) $")
_NOT_AT_ALL = cue(r"irrelevant|negligible|ignores|no|zero|barely|hardly|nothing|not (?:really )?(?:matter|influence)s?")
_OF_SCORE = cue(r"importances?|scor\w+|rat(?:ing|ed)s?|rank\w*")
_OF_EFFECT = cue(r"impact\w*|effects?|(?:affect|chang|mov|shift|swing)\w*")
_REMOVAL_ACTS = cue(r"""(?:^(?:\W )?(?:(?:remov|mask|hid|tak|los)ing|(?:it|that) would) (?:\S+ )*?|\w+est )(?:(?P<up>
    help|boost|rise|increase|gain|jump)|hurt|drop|fall|decrease|loss)s?""")
_CREDITS = cue(r"because of|due to|thanks to|owing to|supported by")
_TAKES_NO_SIDE = cue(r"""detect\w*|listed|considered|present|visible|table|features (?:are|include|were)|lack\w*|despite
    |differ(?:s|ent\w*)?|uncertain\w*|unsure|unlikely|doubt|rest|other\w*|such as|watch|^no$|distinguish\w*|than""")
_MOVE = cue(rf"""(?P<same>(?:stay|remain)\w* (?:\w+ ){{0,2}}?(?:same|unchanged|steady|put)|unchanged|unaffected
    |same probability|(?:not|never|barely|hardly|scarcely) (?:\w+ )?(?:chang|mov|budg|affect|alter|shift)\w*|(?:no
    |little) (?:\w+ )?(?:change|difference)|nothing (?:\w+ )?(?:changes?|happens?)|changes? (?:nothing
    |(?:very )?little))|(?P<down>fell|falls?|(?<!is )(?<!are )drop(?:s|ped|ping)?|(?:decreas|reduc|plummet|plung|collaps
    |diminish|weaken|tumbl|crash|undermin|halve|slump|misle|confus|worse)\w*|falling|declin(?:es?|ing)|lower(?:s|ed
    |ing)?|(?:dip|sink|shrink|hurt|cut|slip|slide|cost|suffer|shed)s?|a hit|weaker|negative(?:ly| (?:effect|impact
    |influence))|in half|los(?:e|es|ing)|down|less {SURE}|(?:count|work|argu|weigh|speak)\w* against|(?:detracts?
    |away) from|h[eo]ld\w*(?= (?:\S+ ){{0,2}}back))|(?P<up>up|ris(?:e|es|ing)|rose|(?:increas|rais|boost|climb|jump
    |improv|strengthen|lift|soar|surg|doubl)\w*|gains?|benefits?|grow(?:s|ing)?(?! less)|adds?(?= (?:about )?(?:PTS
    |PCT))|higher|positive(?:ly| (?:effect|impact|influence))|towards?|help(?:s|ed)?|more {SURE}|support(?:s|ed|ing)?
    |favou?r(?:s|ing)?|reinforc\w+|back(?:s|ed)? (?:it|this|that) up)""")
_NO_MOVE_AFTER = cue(rf"""^(?:{SCORE}|{FILLER}{ITEM}|for you|next|you(?! PTS)|with|than(?! before
    | the (?:original |initial |current )?{LIKELIHOOD}(?! (?:of|for) (?!PCT)))|clues?|cues?|evidence|features?|influence
    |role|distinguish|tell)|[(:] PCT without""")
_NO_MOVE_BEFORE = cue(r"""(?:importances?|uncertainty|doubt|runners?|makes?|made|picks?|shows?|end\w*|winds?|sums?|slow
    |gap|expect\w* (?:an?|it to)) (?:would |will )?$""")
_STANDS_FOR_IT = cue(r"which|they|these|^both|^each|^(?:, )?(?:and|but) $")
_IT_ACTS = cue(r"it \w+ (?:against|(?:the )?(?:SCENE|model))")  # only a feature acts on the label
_NOT_SLIGHT = 0.2
_OF_THE_LABEL = cue(r"^(?!.*(?:probability|PCT)).*(?:prediction|label|top|still|outcome|result|decision)")
_ROUGHLY = cue(r"""barely|hardly|scarcely|little|much|about|almost|roughly|nearly|really|significant\w*|essentially
    |virtually|largely|mostly""")


def check_importance(clauses: list[Clause], findings: Findings) -> None:
    for clause, match in ((each, match) for each in clauses for match in each.find(_DEGREE)):
        # "Poles do not count" reads like a refusal, and is a claim. "I can't count the poles" is none.
        is_of_item = clause.items and clause.items[0].places[0] < match.first
        is_unable = clause.before(match.first).endswith(("can ", "could ", "i do ", "we do "))
        if not clause.declines or (match.found["weak"] and is_of_item and not is_unable):
            _check_degree(clause, match, findings)


def check_stances(clauses: list[Clause], findings: Findings) -> None:
    """A feature of which no known phrase is said is weighed by the words around it, or else by what was asked for."""
    rested_on = {cell.feature for cell in findings.cells}
    for clause in (x for x in clauses if not (x.declines or x.conditional or _TAKES_NO_SIDE.search(x.text))):
        unnamed = [Group(clause.inherited[:1], [0])] * (findings.asked.turn == "what_if" and not rested_on)
        for group in (x for x in clause.items or unnamed if not (x.against or x.tokens[4:] or clause.removal)):
            of = findings.predictions(clause.labels_at(group.places[0]))
            for token in (x for x in group.tokens if of and x.symbol == "FEAT" and x.start not in findings.weighed):
                if stance := _stance(clause, token.name in rested_on, findings):
                    kind = "reversed_effect" if weights(of[0], stance[1])[token.name] < 0 else "wrong_importance"
                    holds = any(_fits(each, token.name, *stance, set()) for each in of)
                    findings.weigh(holds, kind, of[0], [token.name], [token] if clause.items else clause.tokens)


def _stance(clause: Clause, has_claim: bool, findings: Findings) -> tuple[str, str] | None:
    asked, text, is_denied = findings.asked, clause.text, cues.NEGATION.search(clause.text)
    is_less, is_more = is_denied or cues.DIMINISHES.search(text), cues.INTENSIFIES.search(text)
    if sense := "opposition" if OPPOSITION.search(text) else "support" if SUPPORT.search(text) else None:
        return None if is_denied else ("some" if (is_more or _CREDITS.search(text)) and not is_less else "any", sense)
    if not has_claim and (is_less or is_more or cue("matters?").search(text)):
        return "weak" if is_less else "some", "either"
    is_open = has_claim or clause.sentence or not clause.items or asked.topics & {"inventory", "score", "least", "flip"}
    return None if is_open else {"why": ("some", "support"), "against": ("any", "opposition")}.get(asked.turn)


def sense_of(clause: Clause, words: str, findings: Findings) -> str:
    """What is weighed: the table's `score`, the size of the `effect`, its `support` or `opposition`, or `either`."""
    turn = findings.asked.turn
    if _OF_SCORE.search(words):
        return "score"
    if clause.removal and (undone := _REMOVAL_ACTS.search(clause.text)):
        return "opposition" if undone["up"] else "support"
    if OPPOSITION.search(clause.text):
        return "either" if turn == "why" else "opposition"
    if SUPPORT.search(clause.text):
        return "either" if turn == "against" else "support"
    if _OF_EFFECT.search(words) or (turn == "largest_effect" and "important" not in words):
        return "effect"
    return "support" if turn == "why" and "least" not in findings.asked.topics else "either"


def _subjects(clause: Clause, first: int, last: int, ahead: bool) -> list[Token]:
    before, after = clause.before(first), clause.after(last)
    if _SOFTENED.search(before.removesuffix("of ")) or (_OF_SOMETHING_ELSE.search(after) and not ahead):
        return []
    later = next((group for group in clause.items if group.places[0] > last and not group.against), None)
    if later and (ahead or later.places[0] == last + 1):
        return later.tokens
    is_about_items = nearest(clause.items, first) or _NO_SUBJECT.fullmatch(" ".join([*clause.symbols[:first], ""]))
    return clause.items_at(first) if is_about_items and not ahead else []


def _check_degree(clause: Clause, match: Match, findings: Findings) -> None:
    first, last, found, words = match
    subjects = _subjects(clause, first, last, bool(found["ahead"]))
    degree = next(name for name in ("least", "most", "weak", "strong") if found[name])
    predictions = findings.predictions(clause.labels_of(first, last))
    if not subjects or not predictions or (clause.removal == "sentence" and clause.items):
        return  # the table can't say what matters once a feature is gone
    if found[0] == "followed by" or (degree in ("most", "least") and _NOT_ALONE.search(clause.before(first))):
        degree = "weak" if degree == "least" else "next"
    elif subjects[1:]:
        degree = {"most": "leading", "least": "weak"}.get(degree, degree)
    if clause.negated(first):
        degree = {"strong": "weak", "weak": "some"}.get(degree, "")
    elif degree == "weak" and _NOT_AT_ALL.search(found[0]):
        degree = "none"
    findings.weighed |= {token.start for token in subjects}
    if degree in ("weak", "least", "none"):
        findings.discounted |= {token.start for token in subjects}
    features, sense = findings.features(subjects) if degree else [], sense_of(clause, found[0], findings)
    own_sense = "either" if sense == "support" and degree == "none" and not SUPPORT.search(clause.text) else sense
    fit = partial(_fits, degree=degree, sense=own_sense, named=findings.mentioned)
    if not (len(predictions) == 2 and cue(rf"(?:for|in|to) both|^both (?:\w+ )?(?:{LABEL}|on)").search(clause.text)):
        predictions = [max(predictions, key=lambda each: sum(fit(each, token.name) for token in features))]
    for token in features:
        wrong = next((each for each in predictions if not fit(each, token.name)), None)
        marked, by = [token] if token.start >= 0 else words, "score" if found[0].endswith("st important") else sense
        findings.weigh(not wrong, "wrong_importance", wrong or predictions[0], [token.name], marked, by)


def _fits(prediction: Prediction, name: str, degree: str, sense: str, named: set[str]) -> bool:
    """An effect that is neither small nor large may be called weak, and strong too if its importance is."""
    scale = weights(prediction, sense)
    scores, own, has_score = prediction.importance, scale[name], prediction.importance[name] > WEAK_UP_TO
    counts = has_score if sense == "score" else own > 0 and not is_small(prediction, name)
    is_heavy = has_score if sense == "score" else counts and is_large(prediction, name)
    is_strong = is_heavy or (counts and has_score)
    by_score = sense in ("either", "support")
    firsts = {x for x in scale if scale[x] == max(scale.values()) or (by_score and scores[x] == max(scores.values()))}
    is_last = own <= min([x for x in scale.values() if x > 0 or sense != "support"], default=0)
    heads = all(own >= scale[each] for each in scale.keys() - named)
    return {
        "most": name in firsts,
        "leading": name in firsts or (is_strong and not firsts.isdisjoint(named)) or (counts and heads),
        "next": is_strong or heads,
        "strong": is_strong,
        "some": counts,
        "any": own > 0,
        "weak": not is_heavy or (sense != "score" and own < min(0.07, max(scale.values()) / 2)),
        "none": not counts or (sense != "score" and own < prediction.probability / 7),
        "least": is_last or (by_score and size(prediction, name) == size(prediction, by_size(prediction)[-1])),
    }[degree]


def check_effects(clauses: list[Clause], findings: Findings) -> None:
    for clause in (clause for clause in clauses if not clause.declines):
        for match in clause.find(_MOVE):
            if way := _way_without(clause, match):
                for token in findings.features(clause.items_at(match.first)):
                    _compare_move(clause, match, token, way, findings)


def _way_without(clause: Clause, match: Match) -> str | None:
    """The key of `_moves` for what the removal of the feature is said to do; None if the word claims no such thing."""
    first, last, found, _ = match
    way, before, after = found.lastgroup or "", clause.before(first), clause.after(last)
    subject = nearest(clause.items, first)
    is_it = _IT_ACTS.search(f"{before}{found[0]} {after}") and ("against" in found[0] or not clause.removal)
    acts = subject.places[0] < first if subject else is_it or (not clause.removal and _STANDS_FOR_IT.search(before))
    if way == "same":  # "it does not affect the prediction" is said of the feature
        is_rough = _ROUGHLY.search(clause.text) or not clause.removal
        return ("same" if is_rough else "exact") if clause.removal or acts or not subject else None
    if _NO_MOVE_BEFORE.search(before) or _NO_MOVE_AFTER.search(after):
        return None
    if acts and clause.removal != "clause" and not (clause.removal and "PCT" in after):
        way = {"up": "down", "down": "up"}[way]  # its removal does the opposite
    elif not clause.removal or found[0].startswith(("support", "reinforc", "toward", "back")):
        return None
    if clause.negated(first):
        return None if cue("much|significantly|far|as|below|above|lot|than").search(after) else f"not {way}"
    return {"halv": "halves", "in h": "halves", "doub": "doubles"}.get(found[0][:4] * bool(clause.removal), way)


def _compare_move(clause: Clause, match: Match, token: Token, way: str, findings: Findings) -> None:
    name, top = token.name, findings.table.predictions[0]
    predictions = findings.predictions(clause.labels_of(match.first, match.last))
    if not clause.labels and cue(r"alternatives?|others?|runner").search(clause.text):
        predictions = list(findings.table.predictions[1:])
    is_of_label = way in ("same", "exact") and clause.removal and _OF_THE_LABEL.search(clause.text)
    right = [x for x in predictions if _moves(x, name, way) or (is_of_label and leader(findings.table, name) is x)]
    if clause.removal and way in ("up", "down") and "less" not in clause.symbols:  # and by how much
        right = [x for x in right if not (INTENSIFIES.search(clause.text) and is_small(x, name))]
        right = [x for x in right if not (DIMINISHES.search(clause.text) and size(x, name) >= _NOT_SLIGHT)]
    findings.weighed.add(token.start)
    for shown in [*right, *predictions][:1]:
        findings.discounted |= {token.start} if way not in ("down", "halves") and shown is top else set()
        findings.weigh(bool(right), "reversed_effect", shown, [name], match.words)


def _moves(prediction: Prediction, feature: str, way: str) -> bool:
    """Whether the removal of the feature moves the probability in this way."""
    effect, whole = prediction.effect(feature), prediction.probability
    return {
        "halves": 0.35 * whole <= effect <= 0.67 * whole,
        "doubles": -effect >= 0.6 * whole,
        "down": effect > 0,
        "up": effect < 0,
        "not down": effect < 0.005,
        "not up": effect > -0.005,
        "same": is_small(prediction, feature),
        "exact": abs(effect) < 0.0101,
    }[way]
