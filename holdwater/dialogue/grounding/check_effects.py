"""Checks which way a feature is said to move a probability."""

from holdwater.dialogue.cues import DIMINISHES, FILLER, INTENSIFIES, ITEM, LIKELIHOOD, SCORE, SURE, cue
from holdwater.dialogue.facts import is_small, leader, size
from holdwater.dialogue.grounding.clauses import Clause, Match, nearest
from holdwater.dialogue.grounding.findings import Findings
from holdwater.dialogue.tokens import Token
from holdwater.perception.knowledge import Prediction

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
