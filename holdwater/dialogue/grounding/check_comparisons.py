"""Checks how features or labels are said to compare: more or less, close or far apart, by a ratio, or by rank."""

from collections.abc import Iterable
from itertools import groupby, pairwise, product

from holdwater.dialogue.cues import COUNTS, FILLER, LABEL, LIKELIHOOD, NEGATION, WEIGHT, WEIGHTY, cue
from holdwater.dialogue.facts import chances, leader, weights
from holdwater.dialogue.grounding.check_importance import sense_of
from holdwater.dialogue.grounding.clauses import Clause, Match, nearest
from holdwater.dialogue.grounding.findings import Findings
from holdwater.perception.knowledge import ORDINALS, Prediction

_RATIOS = {"twice": 2, "double": 2, "triple": 3, "half": 1 / 2, "a third": 1 / 3, "a quarter": 1 / 4, "a tenth": 1 / 10}
_LEEWAY = 1.28  # of a ratio, each way
_RELATION = cue(rf"""(?:(?P<floor>more than|over|at least) |(?P<ceiling>less than|under) )?(?P<ratio>{"|".join(_RATIOS)}
    |NUM (?:times|x|fold))(?: as| more| (?P<inverse>less|lower|smaller)|(?=(?: of| the)+(?! of| the| probability$)| that
    | what| \w+er ))|(?P<level>tight|equal\w*(?: important)?|same(?= {WEIGHT})|as \w+(?= as (?:the )?(?:FEAT|SCENE))
    |(?<=ly )as likely$|tie[sd]?|neck|on a par|level|toss up|narrow\w*|slim|close(?! to(?! SCENE)| PCT)|(?:right
    |slightly|barely)(?= behind| ahead)|(?:similar|same|identical)(?= probabilit\w+| chance))|(?P<far>landslide|distant
    |comfortabl\w+|(?:far|well|way)(?= ahead| behind)|(?:wide|clear|large|big|huge) (?:lead|margin|gap))
    |(?P<less>less(?: important)?|lower|weaker|smaller|behind|below|trails?|loses to|after)
    |(?:matters? )?more(?: important| likely than an? SCENE)?|(?:high|great|bigg|larg|strong|heavi|furth|likeli)er|ahead
    |above|beats?|past|edges out|out(?:weigh|rank|score)s?|overtak\w+|surpass\w*""")
_OF_CHANCE = cue(r"\w+ likely|probable|likelier|(?:high|low|strong|weak)er (?:probability|chance|candidate)|ahead$")
_OF_WEIGHT = cue(f"{WEIGHTY}|{WEIGHT}|{COUNTS}")
_NTH = rf"(?<!a )(?P<nth>{'|'.join(ORDINALS[1:])})(?! of| as)"
_LEADER = rf"""(?:most (?:likely|probable)|likeliest|(?:top|best|first|main|leading) (?:prediction|guess|choice|pick
    |label|class|place|spot)|highest {LIKELIHOOD})"""
_LABEL_PLACE = cue(rf"""{_NTH}(?: {_LEADER})?|(?P<lowest>least (?:likely|probable)|(?:is|comes|ranks) last|the bottom
    |weakest (?:alternative|option|label))|(?P<runner>runner up|next {_LEADER}|(?:top|main|best|closest|nearest
    |strongest) (?:alternative|rival|competitor|challenger|contender))|{_LEADER}|(?P<switch>(?:switch|flip|chang|shift
    |go)\w* to(?= {FILLER}SCENE)|wins?|winner|takes? over|on top|in front|out ahead|overtakes?(?! {FILLER}SCENE)
    |first$|comes? first|(?:tak|keep|hold|in)\w* \w+ lead|leads?(?! to)(?<!the lead))""")
_FEATURE_PLACE = cue(rf"(?:{_NTH}|(?:in|among|of) the top NUM)(?! (?:\w+ )?(?:likely|probable|guess|choice|{LABEL}))")
_PREDICTS = cue(rf"""(?:we are (?:\w+ )?(?:in|at|on)|(?:it|this|scene|prediction|result|label|class) (?:is|was)(?: :)?
    |predicts|predicted|chose|picked|prediction :|(?:classifie[sd]|identifie[sd]
    |labell?ed) (?:\w+ ){{0,2}}as) (?:an? |the )?{LABEL}(?! to )""")
_ASIDE = cue(r"else|other\w*|also|alternativ\w+|or|second|third|next|chance|possib\w+|PCT|not|why|than|evidence|less")
_BECOMES = cue(r"""(?:it|this|you|scene|prediction|model) (?:would |will |still |then )*(?:be|is|becomes?|says?|picks?
    |predicts?|choose)(?: (?:classified|seen|labell?ed) as)? (?:an? |the )?SCENE(?! (?:at|with))""")
_FLIPS = cue(r"flip\w*(?! to)|its mind|chang\w+ the (?:\w+ )?label|label (?:\w+ ){0,3}?(?:chang\w+(?! to)|same)")
_KEEPS = cue(r"still|stay\w*|remain\w*|keep\w*")
_IS_THE_RIVAL = cue(r"(?:above|ahead of|than|over|behind|below|beats?) the $")
_IS_SURE = cue(r"(?:very|highly|almost|extremely|virtually|quite) (?:confident|certain|sure)|high confidence")
_IN_ORDER = cue(r"in (?:that|this|descending) order|(?:most|highest|strongest) to (?:least|lowest|weakest)")


def check_comparisons(clauses: list[Clause], findings: Findings) -> None:
    for clause in (clause for clause in clauses if clause.items or not clause.declines):
        is_of_two = any(group.against for group in clause.items) or len(findings.asked.features) > 1
        for match in clause.find(_RELATION):
            is_of_weight = _OF_WEIGHT.search(" ".join(clause.symbols[max(match.first - 3, 0) : match.last + 4]))
            if clause.negated(match.first) and not match.found[0].startswith("as "):
                continue  # "not more important" may mean equal
            if clause.items_at(match.first) and (is_of_weight or (is_of_two and not clause.removal)):
                _of_features(clause, match, findings)
            elif clause.gone or not (clause.items or clause.removal):
                _of_labels(clause, match, findings)


def _of_labels(clause: Clause, match: Match, findings: Findings) -> None:
    values, (first, last, found, words) = chances(findings.table, clause.gone), match
    named = [(x.name, group.against or group.places[0] > last) for group in clause.labels for x in group.tokens]
    rivals = [name for name, follows in named if follows and (clause.before(first) or found["ratio"])][:1]
    ours = [name for name in (*clause.labels_at(first), *clause.scope) if name in values and name not in rivals]
    ours, asked = ours[:1] if clause.labels_at(first) is not clause.scope else ours, findings.asked.labels
    if found["level"] or found["far"] or (found["ratio"] and not clause.gone):  # the rival may go without saying
        beside = [name for name, _ in named if name not in ours[:1]]
        unsaid = [*findings.mentioned, *asked, max(values, key=lambda x: values[x] * (x not in ours[:1]))]
        rivals = rivals or beside or ([*asked] if asked[1:] and set(ours[:1]) <= set(asked) else unsaid)
    elif not any(group.against for group in clause.labels):
        is_choice = len(asked) == 2 and len(named) == 1 and not clause.inherited and _OF_CHANCE.search(clause.text)
        rivals = list(asked) if is_choice and set(ours) <= set(asked) else []
    if pairs := [(x, y) for x, y in product(ours, sorted(rivals)) if x != y and y in values]:
        right = [(x, y) for x, y in pairs if _holds(clause, match, values[x], values[y], max(0.1, values[y] / 3))]
        findings.rank(bool(right), clause.gone, list((right or pairs)[0]), words)


def _of_features(clause: Clause, match: Match, findings: Findings) -> None:
    (first, last, found, words), asked = match, findings.asked
    against = [token for group in (*clause.items, *clause.labels) if group.against for token in group.tokens]
    subjects, ours = findings.features(clause.items_at(first)), findings.predictions(clause.labels_of(first, last))
    names, rivals = [token.name for token in subjects], [token.name for token in findings.features(against)]
    if not (against or "both" in clause.symbols):  # the rival stands beside it, or in the question
        rivals = names[1:] if found["level"] and names[1:] else [x for x in asked.features if x not in names]
        rivals = rivals * bool(found["level"] or (len(asked.features) == 2 and (clause.items or not found["ratio"])))
    in_play = [token.name for token in against] or sorted({*findings.mentioned, *asked.labels}) * bool(clause.labels)
    others = findings.predictions(in_play) or list(findings.table.predictions[:2]) * ("both" in clause.symbols)
    pairs = [(x, x) for x in ours] if rivals else [(x, y) for x, y in product(ours, others) if x is not y]
    sense = "either" if found["level"] and rivals else sense_of(clause, clause.text, findings)
    senses = {sense, "score"} if sense != "effect" and (found["ratio"] or found["level"] or not rivals) else {sense}
    weaker = names if found["less"] or clause.negated(first) else rivals * (not found["level"])
    findings.discounted |= {token.start for token in (*subjects, *against) if token.name in weaker and rivals}
    for one, other in product(names, rivals or [""]) if pairs and clause.removal != "sentence" else ():
        sides = ((weights(x, by)[one], weights(y, by)[other or one], by) for (x, y), by in product(pairs, senses))
        holds = any(_holds(clause, match, x, y, 1 if by == "score" else 0.051) for x, y, by in sides)
        findings.weigh(holds, "wrong_comparison", ours[0], [*dict.fromkeys((one, other or one))], words)


def _holds(clause: Clause, match: Match, ours: float, theirs: float, slack: float) -> bool:
    first, _, found, words = match
    if found["ratio"]:
        ratio = sum(token.value for token in words) or _RATIOS.get(found["ratio"], 1)
        ours, claimed = abs(ours), abs(theirs) / ratio if found["inverse"] else abs(theirs) * ratio
        return bool((found["ceiling"] or claimed <= ours * _LEEWAY) and (found["floor"] or claimed >= ours / _LEEWAY))
    if found["far"]:
        return abs(ours - theirs) > slack or max(ours, theirs) >= 1.5 * min(ours, theirs)
    if found["level"] and not clause.negated(first):
        return abs(ours - theirs) <= slack
    return ours < theirs if found["less"] or found["level"] else ours > theirs


def check_ranks(clauses: list[Clause], findings: Findings) -> None:
    for clause in (clause for clause in clauses if not clause.declines):
        if clause.gone or not clause.removal:
            _check_labels(clause, findings)
        for _, last, found, words in clause.find(_FLIPS) if clause.removal and not clause.labels else ():
            top, names = findings.table.predictions[0], [x.name for x in clause.items_at(0) if x.symbol == "FEAT"]
            flips = [name for name in names or findings.table.features if leader(findings.table, name) is not top]
            is_denied = found[0].endswith("same") != bool(NEGATION.search(clause.before(last)))
            findings.rank(is_denied != bool(flips), next(iter(flips), clause.gone), [top.label], words)
        for first, _, found, words in () if clause.removal else clause.find(_FEATURE_PLACE):
            names = [x.name for x in clause.items_at(first) if x.symbol == "FEAT" and not clause.negated(first)]
            places = [ORDINALS.index(found["nth"])] if found["nth"] else range(min(int(words[-1].value), 99))
            of = findings.predictions(clause.labels_at(first))
            if of and len(names) == 1 and (clause.items or not clause.labels):
                holds = any(_is_at(each, names[0], places) for each in _scales(clause, of, findings))
                findings.weigh(holds, "wrong_comparison", of[0], names, words)
    for _, sentence in groupby((x for x in clauses if not (x.removal or x.conditional)), lambda x: x.sentence):
        _check_order(list(sentence), findings)


def _scales(clause: Clause, of: list[Prediction], findings: Findings) -> list[dict[str, float]]:
    sense = "opposition" if findings.asked.turn == "against" else sense_of(clause, "", findings)
    return [weights(each, by) for each in of for by in ("score", "effect", "support", sense)]


def _is_at(values: dict[str, float], name: str, places: Iterable[int]) -> bool:
    return any([values[name]] == sorted(values.values(), reverse=True)[place:][:1] for place in places)


def _check_labels(clause: Clause, findings: Findings) -> None:
    gone, values = clause.gone, chances(findings.table, clause.gone)
    order, is_open = sorted(values, key=lambda x: -values[x]), findings.asked.turn == "alternatives"
    is_meant = _KEEPS.search(clause.text) if gone else findings.asked.labels and "it is" in clause.text
    for first, last, found, words in clause.find(_LABEL_PLACE):
        group = nearest(clause.labels, last + 3 if found[0].endswith(" to") else first)
        names = [token.name for token in group.tokens] if group else clause.scope[: bool(is_meant)]
        is_idle = (not gone and (found["switch"] or clause.items)) or _IS_THE_RIVAL.search(clause.before(first))
        if len(names) == 1 and names[0] in values and not (is_idle or clause.negated(first)):
            place = -1 if found["lowest"] else ORDINALS.index(found["nth"]) if found["nth"] else bool(found["runner"])
            skips_top = not place and (is_open or cue(r"alternatives?|other\w*|else|after").search(clause.text))
            holds = _is_at(values, names[0], [place, place + bool(skips_top)])
            findings.rank(holds, gone, names + order[place:][:1], words)
    for first, _, _, words in clause.find(_IS_SURE):
        if (names := [name for name in clause.labels_at(first) if name in values]) and not clause.negated(first):
            findings.rank(any(values[name] >= 0.5 for name in names), gone, names[:1], words)
    is_idle = _ASIDE.search(clause.text) or ((is_open or clause.conditional) and not gone)
    for token in [] if is_idle else [match.words[-1] for match in clause.find(_BECOMES if gone else _PREDICTS)]:
        if token.symbol == "SCENE":
            findings.rank(_is_at(values, token.name, [0]), gone, [token.name, order[0]], [token])
        else:
            findings.invented(token)


def _check_order(sentence: list[Clause], findings: Findings) -> None:
    """Each two names of a sort in a list that is "in that order", or with "then" between them."""
    tokens, of = [token for clause in sentence for token in clause.tokens], findings.predictions(sentence[0].scope)
    is_ranking, values = any(_IN_ORDER.search(clause.text) for clause in sentence), chances(findings.table)
    for (start, one), (end, other) in pairwise((at, x) for at, x in enumerate(tokens) if x.symbol in ("FEAT", "SCENE")):
        is_next = is_ranking or (end - start < 10 and {"then", "followed"} & {x.symbol for x in tokens[start:end][-4:]})
        if is_next and one.symbol == other.symbol == "SCENE":
            findings.rank(values[one.name] >= values[other.name], None, [one.name, other.name], [one, other])
        elif is_next and one.symbol == other.symbol and of:
            holds = any(each[one.name] >= each[other.name] for each in _scales(sentence[0], of, findings))
            findings.weigh(holds, "wrong_comparison", of[0], [one.name, other.name], [one, other])
