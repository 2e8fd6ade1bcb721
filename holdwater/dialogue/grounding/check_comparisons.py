"""Checks how two features or two labels are said to compare: more or less, close or far apart, or by a ratio."""

from itertools import product

from holdwater.dialogue.cues import COUNTS, WEIGHT, WEIGHTY, cue
from holdwater.dialogue.facts import chances, weights
from holdwater.dialogue.grounding.check_importance import sense_of
from holdwater.dialogue.grounding.clauses import Clause, Match
from holdwater.dialogue.grounding.findings import Findings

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
