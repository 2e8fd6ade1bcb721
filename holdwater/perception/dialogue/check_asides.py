"""Finds facts about the world that an answer volunteers: "the truck is carrying timber".

A table says only how a classifier weighs its features. So a plain statement about a thing, in which no word speaks
of that, can't rest on one.
"""

from holdwater.perception.dialogue.clauses import Clause
from holdwater.perception.dialogue.cues import ADVICE, GENERAL_WORDS, NEGATION, PLAIN_WORDS, cue
from holdwater.perception.dialogue.findings import Findings
from holdwater.perception.dialogue.tokens import singular

_OPENING = r"(?:(?:[,;-]|and|but|so|as|since|because|though|although|while|also|however) )*"
# Other verbs, and "is the ...", are mostly figures of speech for importance: "the stove wins", "sand is the star".
_DESCRIBES = r"(?:is|are|was|were)(?! (?:\w+ly )?(?:the|an?|what|why|how|where) )|ha[sd]|have|came|looks?|belongs?"
_STATEMENT = cue(
    rf"{_OPENING}(?:(?P<picture>(?:(?:the|this) (?:photo\w*|picture|image|scene)|it|this) (?:was|is)"
    r"(?= (?:\w+ly )?(?:taken(?! (?:away|out|into|as))|shot|captured|filmed|located)))|(?P<which>which|whose)"
    rf"|(?:the |your |their )?FEAT(?: (?:and )?(?:the )?FEAT)?(?= (?:{_DESCRIBES}) )"
    r"|(?:the|your|their) (?P<noun>[a-z]+)(?!.* FEAT)) (?P<said>\S.*)"
)
_OF_THE_CLASSIFIER = cue(
    r"SCENE|PCT|PTS|NUM(?! [a-z]+s\b)|(?:un|in|ir)?(?:import|signific|relev|influen|probab|likel|confiden|certain"
    r"|predict|classif|identif|detect|recogni|deci|contribut|matter|count|weigh|scor|rank|rate|support|suggest|indicat"
    r"|point|help|hurt|affect|effect|impact|chang|differ|distinguish|remov|mask|ignor|rel[yi]|depend|explain|favou?r"
    r"|boost|lower|rais|increas|decreas|reduc|drop|push|pull|strong|weak|domina|follow|lead|essenti|critic|cruci"
    r"|negligi|margin|minim|moderat|modest|neutral|second|primar|trivial|useful|telling|register|consider|present"
    r"|visible|appear|tip|informat|persua|convinc|pivot|central|algorithm|network)\w*"
    r"|(?:feature|factor|clue|cue|reason|evidence|model|system|table|label|result|outcome|answer|case|call|guess|role"
    r"|verdict|chance|odds|part|sign|signal|driver|giveaway|rest|other|alternative|option|one|scene|image|picture)s?"
    r"|key|vital|minor|major|main|most|least|less|more|little|much|against|next|behind|noise|same|enough|bearing|sway"
    r"|the work|lifting|bottom|top|tied|it|me|my|both"
)


def check_asides(clauses: list[Clause], findings: Findings) -> None:
    if findings.asked.turn == "closing":
        return
    advising = {clause.sentence for clause in clauses if ADVICE.search(clause.text)}
    for earlier, clause in zip([None, *clauses], clauses, strict=False):
        found = _STATEMENT.match(clause.text)
        if not found or clause.declines or clause.sentence in advising:
            continue
        if clause.removal == "clause" or cue("if|would|could|might|may|when").search(clause.text):
            continue
        if found["which"] and not (earlier and earlier.symbols[-1] == "FEAT"):
            continue
        if found["noun"] and singular(found["noun"]) in PLAIN_WORDS:
            continue
        if found["picture"] or _is_about_the_world(clause, found["said"]):
            first, last = clause.tokens[clause.symbols[0] in ",;-"], clause.tokens[-1]
            if not any(problem.start < last.end and first.start < problem.end for problem in findings.problems):
                findings.flag("unknowable", "the table holds no such fact", first, last)


def _is_about_the_world(clause: Clause, said: str) -> bool:
    words = said.split()
    has_content = any(word.islower() and singular(word) not in GENERAL_WORDS for word in words)
    return len(words) > 1 and has_content and not (_OF_THE_CLASSIFIER.search(clause.text) or NEGATION.search(said))
