"""Finds the answer in a sentence: what it asserts, and what of that the question had not said."""

import re

from holdwater.replies.questions import Asked
from holdwater.replies.terms import FUNCTION_WORDS, terms

_CAPITALISED = r"(?:[A-ZÀ-ÞĀ-ſА-Я]\.(?= ?[A-Z])|(?:St|Mt|Dr|Mrs?|Jr)\.|[A-ZÀ-ÞĀ-ſА-Я][\w'&-]*+)"
_NO_NAME = "|".join(sorted(map(str.title, FUNCTION_WORDS)))
_NAME = re.compile(
    rf"[\"“]([^\"“”]{{1,120}})[\"”]|\b(?=[^\W\da-z])(?!(?:{_NO_NAME})\b(?!\.)){_CAPITALISED}"
    rf"(?:(?: (?:of|the|de|da|del|van|von|der|la|&)){{0,2}} ?{_CAPITALISED}| \d{{1,3}}\b(?![.,]\d)){{0,12}}"
)
_CLAUSE = re.compile(
    r",? (?=but |whereas |although |though |rather than |instead of |unlike )|; |, (?=not |however)| (?=and not )"
)
_CONCESSION = re.compile(r"(?:While|Although|Though|Unlike|Despite) [^,]++, ")
_SET_ASIDE = re.compile(r"(?:whereas|although|though|rather than|instead of|unlike|(?:and )?not) ")
_QUOTED = re.compile(r"[\"“][^\"“”]{1,120}[\"”]")
_NEGATED = re.compile(r"\b(?:not|never|neither)\b|n't\b")
COMMENT = re.compile(r",? (?:because|since)\b|, (?:which|who|whose|where|as|with|an?|also)\b")
_ASIDE = re.compile(r", (?:which|who|an?) (?!(?:\w++ ){0,2}(?:known|called|named)\b)")
_ALIAS = re.compile(r", (?:also|better) known as [^,]++,(?= )")
_MONTH = re.compile(r"(?:January|February|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber)\b")
_OPENER = re.compile(r"\w+(?:ly|ing|ed)|I|I'm|One|Many|Most|Some|No|Yes|Answer")
_ALTERNATIVE = re.compile(r",? or (?:maybe |perhaps |possibly |the )?")
_BETWEEN_ITEMS = re.compile(r"(,? (?:and|or) | ?/ ?)|, ")
_ITEM = re.compile(rf"(?:[Tt]he )?(?:(?!(?i:{_NO_NAME}|no|not)\b)[^\W\d][\w.'-]*+(?: of | |$)){{1,3}}")
# An address of three parts ends on one of these more often than not.
_COUNTRY = re.compile(
    r"U\.?[SK]|United |England|Scotland|Wales|Ireland|Canada|Australia|India|China|Japan|Italy|France|Spain|Germany"
)
_LONGEST_WORDS = 60


def asserted(sentence: str, asked: Asked) -> str:
    """The sentence without the clauses that it denies or only concedes."""
    if concession := _CONCESSION.match(sentence):
        sentence = sentence[concession.end() :]
    clauses = [clause for clause in _CLAUSE.split(sentence) if not _SET_ASIDE.match(clause)] or [sentence]
    kept = [clause for clause in clauses if not _NEGATED.search(_QUOTED.sub("", clause))] or clauses[:1]
    if len(kept) > 1 and kept[-1].startswith(("but ", "however")) and _corrects(kept, asked):
        return kept[-1]
    return ", ".join(kept)


def _corrects(clauses: list[str], asked: Asked) -> bool:
    """As in "Sydney is the largest, but the capital is Canberra", where the last clause takes up the question."""
    first, last = (len(asked.terms.intersection(terms(clause))) for clause in (clauses[0], clauses[-1]))
    return last >= first and bool(new_names(clauses[-1], asked))


def side_taken(claim: str, asked: Asked) -> str | None:
    """To "Which is older, Rome or Athens?", the first of the two that a claim names."""
    sides = [name for name in _NAME.finditer(asked.ask) if _is_side(name)] if " or " in asked.ask else []
    if len(sides) != 2 or _NEGATED.search(claim) or re.search(r"\b(?:or|[Bb]oth|Neither)\b", claim):
        return None
    places = sorted((claim.index(name), name) for side in sides if (name := side[1] or side[0]) in claim)
    return places[0][1] if places else None


def _is_side(name: re.Match[str]) -> bool:
    before, after = name.string[: name.start()], name.string[name.end() :]
    return after.startswith((" or ", ", or ")) or (before.lower().endswith((" or ", " or the ")) and after == "?")


def without_aside(claim: str, asked: Asked) -> str:
    """A claim that has named its answer, less what it goes on to tell about it."""
    main = _ASIDE.split(claim, maxsplit=1)[0]
    return main if main != claim and asked.wants_name and new_names(main, asked) else claim


def listed(claim: str, asked: Asked) -> list[str]:
    """The items of a claim that gives a list, and not an address such as "Turin, Italy" or a title."""
    main = COMMENT.split(claim, maxsplit=1)[0].rstrip(".")
    if len(names := new_names(main, asked)) > 1:
        main = main[names[0].start() : names[-1].end()]
    pieces = _BETWEEN_ITEMS.split(main)
    items = [item for item in dict.fromkeys(pieces[::2]) if not asked.terms.issuperset(terms(item))]
    if len(items) < 2 or not all(map(_ITEM.fullmatch, items)) or (len(items) == 2 and " and the " in main):
        return []
    is_address = len(items) == 2 or (_COUNTRY.match(items[-1]) and not _COUNTRY.match(items[0]))
    return [] if is_address and not any(pieces[1::2]) else items


def gist(sentence: str, asked: Asked) -> str | None:
    """The names that the sentence adds to the question, or else its words from the first new one to the last."""
    claim = _ALIAS.sub("", asserted(sentence, asked))
    if side := side_taken(claim, asked):
        return side
    main = COMMENT.split(claim, maxsplit=1)[0]
    claim = main if new_names(main, asked) or (not asked.wants_name and _new_words(main, asked)) else claim
    if asked.wants_name and not _NEGATED.search(_QUOTED.sub("", claim)) and (names := new_names(claim, asked)):
        between = claim[names[0].end() : names[1].start()] if len(names) > 1 else ""
        return (" or " if _ALTERNATIVE.fullmatch(between) or "either " in claim else ", ").join(
            name[1] or name[0] for name in names
        )
    said = claim.split()
    new = _new_words(claim, asked) or [0, len(said) - 1]
    return " ".join(said[new[0] : new[-1] + 1]) if new[-1] - new[0] < _LONGEST_WORDS else None


def new_names(sentence: str, asked: Asked) -> list[re.Match[str]]:
    return [name for name in _NAME.finditer(sentence) if _is_new(name, asked)]


def _is_new(name: re.Match[str], asked: Asked) -> bool:
    if _MONTH.match(name[0]) and re.search(r"\d", name.string[name.start() : name.end() + 3]):
        return False
    if name[0] in ("I", "I'm") or (name.start() == 0 and _OPENER.fullmatch(name[0])):
        return False
    return not asked.terms.issuperset(terms(name[0]))


def _new_words(sentence: str, asked: Asked) -> list[int]:
    """Their places."""
    said = sentence.lower().split()
    return [
        at for at, word in enumerate(said) if word not in FUNCTION_WORDS and not asked.terms.issuperset(terms(word))
    ]
