"""Checks words of importance: "crucial", "minor", "the strongest", and "more important than"."""

import re

from holdwater.perception.dialogue.check_effects import is_small
from holdwater.perception.dialogue.clauses import Clause, Group, nearest
from holdwater.perception.dialogue.cues import FILLER, ITEM, LABEL, LIKELIHOOD, SCORE, VERB, cue
from holdwater.perception.dialogue.findings import Findings, importance_cell
from holdwater.perception.dialogue.tokens import Token, spoken
from holdwater.perception.knowledge import WEAK_UP_TO, Prediction

_WEIGHTY = (
    r"(?:important|crucial|critical|vital|essential|significant|influential|decisive|relevant|pivotal|prominent"
    r"|telling|useful|impactful)"
)
_WEIGHT = (
    rf"(?:{SCORE}|impact|influence|effect|role|part|contributions?|contributors?|factors?|clues?|cues?|indicators?"
    r"|features?|reasons?|evidence|drivers?|signs?|signals?|causes?|ones?|giveaways?|hints?|predictors?|say|bearing)"
)
_COUNTS = (
    r"(?:matter\w*|count\w*|contribut\w+|weigh\w*|help\w*|influenc\w+|rel(?:y|ies|ied)|depend\w*|lean\w*|scor\w+"
    r"|rank\w*|affect\w*|adds?)"
)
_MAINLY = r"(?:mainly|mostly|primarily|largely|chiefly|heavily|strongly|greatly|highly|significantly)"
_DEGREE = cue(
    rf"(?P<least>least {_WEIGHTY}|(?:lowest|weakest|smallest|least) (?:\w+ )?{_WEIGHT}|{_COUNTS} (?:the )?least"
    r"|weakest)"
    rf"|(?P<most>most {_WEIGHTY}|(?:highest|strongest|biggest|greatest|largest|top|most|best) (?:\w+ )?{_WEIGHT}"
    rf"|{_COUNTS} (?:the )?(?:most|highest)|strongest|the (?:main|primary|dominant|deciding|leading) "
    r"(?:reason|factor|clue|cue|driver|feature|cause))"
    rf"|(?P<weak>unimportant|insignificant|irrelevant|negligible|minor|marginal|trivial|ignores|weak|minimal"
    rf"|(?:low|little|small|slight|limited|tiny|no|zero) (?:(?:feature|real) )?(?:{SCORE}|impact|influence|effect"
    r"|role|part|bearing|contribution)|(?:barely|hardly|not) (?:really )?(?:matters?|counts?|contributes?"
    rf"|registers?)|{_COUNTS} (?:very |only a |a )?little|(?:little|nothing) to do with)"
    rf"|(?P<strong>(?:nearly|almost|just) as {_WEIGHTY}(?! as)|{_WEIGHTY}|key|central|dominant|dominat\w+"
    r"|indispensable|heavy lifting|anchor|clincher|hallmark|the reasons?(?! (?:is|are|being|why))|stands? out"
    r"|defining|deciding|what "
    r"(?:really )?(?:matters|counts)|gives? (?:it|the game) away"
    r"|giveaways?|tip\w* the \w+|(?:high|strong|major|big|large|huge|great|main|primary|powerful|substantial|heavy"
    rf"|leading) (?:\w+ )?{_WEIGHT}|{_COUNTS} (?:a lot|a great deal|{_MAINLY}|high)|{_MAINLY} "
    rf"(?:{_COUNTS}|support\w*|suggest\w*|indicat\w+|points?)"
    rf"|(?P<ahead>{_MAINLY} (?:because of|due to|thanks to|based on|on|from|by)|driven by|followed by|focus\w* on"
    r"|hinges on"
    r"|(?:rel(?:y|ies)|depends|rests|leans|draws) on)|(?:driv(?:e|es|ing)|carry|carries|decides?|determines?) "
    rf"(?:the|this) {LIKELIHOOD}|(?:is|are) "
    r"(?:very |quite )?strong|^strong(?= :))"
)
_OF_SOMETHING_ELSE = cue(
    rf"^(?:{LIKELIHOOD}|{LABEL}|drop|fall|increase|decrease|change|rise|reduction|differences?|distinctions?"
    r"|alternatives?|gap|margin|lead|point|to (?:note|remember|be|stay|keep|remain|watch|know|consider|drive|pay"
    r"|check|mention|understand)|that)"
)
_LOOKS_AHEAD = re.compile(
    r"(?:(?!with |than |while )\S+ ){0,8}?(?:is|are|was|were|like|such as|includes?|including|:|being|namely|from"
    rf"|goes to) (?:presence |of |the |an? |its )*(?={ITEM})"
)
_LISTS_NEXT = cue(
    rf"^[,-] (?:(?:like|such as|namely|including|especially|notably|particularly) {FILLER}{ITEM})|^- {FILLER}{ITEM}"
)
_NO_SUBJECT = re.compile(
    r"(?:(?:[,;(-]|and|but|so|yet|which|they|these|those|it|its|their|this|that|both|each|all|them|with|making"
    rf"|playing|having|being|be|{VERB}|an?|the|not|no|yes|very|quite|really|by|far|of|one|among|as|indicated|NUM"
    r"|features?|\w+ly|still|where|single|next|second) )*"
)
_PRONOUN = cue(r"they|these|those|it|its|their|this|that|both|each|them")
_NOT_ALONE = cue(r"(?:one of|among|second|third|next|other|another|also|NUM|after|then|followed by) (?:\w+ ){0,2}$")
_OF_EFFECT = cue(r"impact\w*|effect|influen\w+|affect\w*")
_SOFTENED = cue(r"(?:more|less|as|equally|moderately|somewhat|slightly|mildly|fairly|how|lack of|absence of|lacks?) $")

_COMPARES = cue(
    r"(?:(?P<less>less|lower|weaker|smaller|lesser)|more|higher|greater|bigger|larger|stronger|heavier) "
    rf"(?:\w+ |(?:{ITEM} (?:, |and )*)+)?(?:{_WEIGHTY}|{_WEIGHT}|{_COUNTS})|{_COUNTS} "
    rf"(?:for )?(?:(?:much|far|a lot|even|slightly|a bit|on {FILLER}{ITEM}) )?(?:(?P<less_after>less|lower)|more"
    rf"|higher)(?! likely)|outweighs?|outranks?|(?P<equal>equally {_WEIGHTY}|{_COUNTS} (?:equally|as much as)"
    rf"|as {_WEIGHTY}(?= as)|(?:same|equal) {_WEIGHT})"
)


def check_importance(clauses: list[Clause], findings: Findings) -> None:
    _check_yes_or_no(clauses[0], findings)
    for index, clause in enumerate(clauses):
        if clause.declines and not clause.items:
            continue
        same_sentence = [each for each in clauses[index + 1 : index + 2] if each.sentence == clause.sentence]
        following = same_sentence[0] if same_sentence else None
        compared = set()
        for first, last, found in clause.find(_COMPARES):
            compared |= set(range(first, last + 1))
            _check_comparison(clause, following, (first, last, found), findings)
        for first, last, found in clause.find(_DEGREE):
            if first not in compared and not (clause.declines and not found["weak"]):
                starts_sentence = index == 0 or clauses[index - 1].sentence != clause.sentence
                subjects = _subjects(
                    clause, following, first, last, bool(found["ahead"]), starts_sentence and index > 0
                )
                _check_degree(clause, first, last, found, subjects, findings)


def _check_yes_or_no(opening: Clause, findings: Findings) -> None:
    degree = {"yes": "not weak", "no": "weak"}.get(opening.text)
    if degree and findings.asked.asks_if_it_matters:
        top, name = findings.table.predictions[0], findings.asked.features[0]
        findings.checked(importance_cell(top, name))
        if not _fits(top, name, degree, True, False, findings.mentioned):
            findings.flag("wrong_importance", _truth(top, name, degree, opening.text), opening.tokens[0])


def _subjects(
    clause: Clause, following: Clause | None, first: int, last: int, ahead: bool, needs_pronoun: bool
) -> list[Token]:
    before, after = clause.before(first), clause.after(last)
    if _SOFTENED.search(before) or (_OF_SOMETHING_ELSE.search(after) and not ahead):
        return []
    later = next((group for group in clause.items if group.places[0] > last and not group.against), None)
    is_predicate = cue(rf"{ITEM} (?:\( (?:\S+ )+\) )?(?:is|are) (?:\w+ ){{0,2}}$").search(before)
    if later and (ahead or (_LOOKS_AHEAD.match(after) and not is_predicate) or later.places[0] == last + 1):
        return later.tokens
    if ahead:
        return []
    if group := nearest(clause.items, first):
        own = [token for token, at in zip(group.tokens, group.places, strict=True) if at < first]
        is_bracketed = before.count("(") > before.count(")") and not cue("both|all|each").search(before)
        return own[-1:] if own and is_bracketed else group.tokens
    if following and following.items and _LISTS_NEXT.search(following.text):
        return following.items[0].tokens
    start = " ".join([*clause.symbols[:first], ""])
    if _NO_SUBJECT.fullmatch(start) and (_PRONOUN.search(start) or not needs_pronoun):
        looks_on = _LOOKS_AHEAD.match(after + " FEAT") and not _PRONOUN.search(start)
        return [] if looks_on else clause.inherited
    return []


def _labels(clause: Clause, first: int, last: int) -> list[str]:
    """The label that follows ("key for a motel"), or else the clause's."""
    later = next((group for group in clause.labels if group.places[0] > last and not group.against), None)
    if later and cue(rf"(?:for|in|to|of) (?:\w+ing )?{FILLER}$").search(clause.before(later.places[0])):
        return [token.name for token in later.tokens]
    return clause.labels_at(first)


def _check_degree(
    clause: Clause,
    first: int,
    last: int,
    found: re.Match[str],
    subjects: list[Token],
    findings: Findings,
) -> None:
    degree = next(name for name in ("least", "most", "weak", "strong") if found[name])
    predictions = findings.predictions(_labels(clause, first, last))
    if not subjects or not predictions or (clause.removal == "sentence" and clause.items):
        return  # the table can't say what matters once a feature is gone
    if degree in ("most", "least") and _NOT_ALONE.search(clause.before(first)):
        degree = "next" if degree == "most" else "weak"
    degree = "next" if found[0] == "followed by" else degree
    if clause.negated(first):
        if degree in ("most", "least", "next"):
            return
        degree = "weak" if degree == "strong" else "not weak"
    if degree in ("weak", "least"):
        findings.discounted |= {token.start for token in subjects}
        subjects = [token for token in subjects if token.symbol == "FEAT"]  # true enough of what isn't there
    of_effect = bool(_OF_EFFECT.search(found[0])) or clause.removal == "clause"
    is_one = len(subjects) == 1 and not cue(r"(?:features|factors|clues|cues|reasons|indicators) (?:\w+ )*$").search(
        clause.before(last + 2)
    )
    for_all = len(predictions) == 2 and cue(rf"(?:for|in|to) both|^both (?:\w+ )?{LABEL}").search(clause.text)
    features = findings.features(subjects)

    def fit(prediction: Prediction, token: Token) -> bool:
        return _fits(prediction, token.name, degree, is_one, of_effect, findings.mentioned)

    if not for_all:  # one label must hold for the whole list
        predictions = [max(predictions, key=lambda each: sum(fit(each, token) for token in features))]
    for token in features:
        fits = [fit(each, token) for each in predictions]
        holds = all(fits)
        shown = predictions[fits.index(holds)]
        findings.checked(importance_cell(shown, token.name))
        if not holds:
            place = (token,) if token.start >= 0 else (clause.tokens[first], clause.tokens[last])
            findings.flag("wrong_importance", _truth(shown, token.name, degree, found[0]), *place)


def _fits(prediction: Prediction, name: str, degree: str, is_one: bool, of_effect: bool, named: set[str]) -> bool:
    scores = prediction.importance
    is_strong, high, low = scores[name] > WEAK_UP_TO, max(scores.values()), min(scores.values())
    # Importance hides a feature whose removal raises the probability a lot, and that is a large effect too.
    size, sizes = abs(prediction.effect(name)), [abs(prediction.effect(each)) for each in scores]
    if degree == "most":
        has_top = any(scores[each] == high for each in named & scores.keys())
        return (scores[name] == high if is_one else is_strong and has_top) or (of_effect and size == max(sizes))
    if degree == "next":
        return is_strong or all(scores[name] >= scores[each] for each in scores.keys() - named)
    if degree == "least":
        return (scores[name] == low if is_one else not is_strong) or (size == min(sizes) and not is_strong)
    if degree == "weak":
        return not is_strong or (of_effect and is_small(prediction, name))
    if degree == "not weak":
        return is_strong or not is_small(prediction, name)
    return is_strong or (of_effect and size >= max(sizes) / 2 > 0)


def _truth(prediction: Prediction, name: str, degree: str, words: str) -> str:
    scores = prediction.importance
    truth = f"{spoken(name)} has importance {scores[name]} for {spoken(prediction.label)}"
    if degree in ("most", "least") and (scores[name] > WEAK_UP_TO) == (degree == "most"):
        holder = (max if degree == "most" else min)(scores, key=scores.__getitem__)
        return f"{truth}, and {spoken(holder)} has {scores[holder]}"
    return f"{truth}, which is {'not ' * (scores[name] > WEAK_UP_TO)}weak; the answer says {words!r}"


def _check_comparison(
    clause: Clause, following: Clause | None, match: tuple[int, int, re.Match[str]], findings: Findings
) -> None:
    first, last, found = match
    sign = 0 if found["equal"] else -1 if found["less"] or found["less_after"] else 1
    if clause.negated(first) and sign:
        return
    sign = -1 if clause.negated(first) else sign
    beside = [
        clause,
        *([following] if following and following.text.startswith((", compared", ", than", ", unlike")) else []),
    ]
    rivals = _against([group for each in beside for group in each.items])
    rival_labels = findings.predictions(
        token.name for token in _against([group for each in beside for group in each.labels])
    )
    subjects = findings.features(clause.items_at(first))
    ours = findings.predictions(_labels(clause, first, last))
    if not subjects or not ours or clause.removal == "sentence":
        return
    if sign < 0:
        findings.discounted |= {token.start for token in subjects if not rival_labels}
    if rivals or (not sign and len(subjects) > 1 and not rival_labels):
        others = findings.features(rivals) if rivals else subjects[:1]
        findings.discounted |= {token.start for token in others if sign > 0}
        claims = [[((each, one.name), (each, other.name)) for each in ours] for one in subjects for other in others]
    else:
        in_play = findings.predictions(sorted({*findings.mentioned, *findings.asked.labels}))
        if not sign and not clause.labels and "both" in clause.symbols:
            pair = in_play if len(in_play) > 1 else list(findings.table.predictions[:2])
            ours, rival_labels = pair[:1], pair[1:]
        if not rival_labels and not (clause.labels and len(in_play) > 1):
            return
        theirs = rival_labels or in_play
        claims = [
            [((each, one.name), (other, one.name)) for each in ours for other in theirs if other is not each]
            for one in subjects
        ]
    of_effect = bool(_OF_EFFECT.search(found[0])) or clause.removal == "clause"
    for readings in filter(None, claims):
        right = next((pair for pair in readings if _compares(*pair, sign, of_effect)), None)
        cells = [importance_cell(*side) for side in right or readings[0]]
        findings.checked(*cells)
        if not right:
            truth = " and ".join(
                f"{spoken(cell.feature or '')} has {cell.value:g} for {spoken(cell.label)}" for cell in cells
            )
            findings.flag("wrong_comparison", f"in importance, {truth}", clause.tokens[first], clause.tokens[last])


def _against(groups: list[Group]) -> list[Token]:
    return [token for group in groups if group.against for token in group.tokens]


def _compares(ours: tuple[Prediction, str], theirs: tuple[Prediction, str], sign: int, of_effect: bool) -> bool:
    (one, name), (other, rival) = ours, theirs
    lead = one.importance[name] - other.importance[rival]
    if not sign:
        return abs(lead) <= 1
    if of_effect and sign * (abs(one.effect(name)) - abs(other.effect(rival))) > 0:
        return True
    return sign * (lead or (one is other and one.effect(name) - other.effect(rival))) > 0
