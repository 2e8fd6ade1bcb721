"""Finds the answer in a sentence: what it asserts, and what of that the question had not said."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from holdwater.replies.meaning import APART, GENERIC, REGIONS, TITLES, short_forms
from holdwater.replies.questions import Asked
from holdwater.replies.terms import FUNCTION_WORDS, NEGATIONS, stem, terms, words, written_words

_CAPITALISED = r"(?:[A-ZÀ-ÞĀ-ſА-Я]\.(?= ?[A-Z])|(?:St|Mt|Dr|Mrs?|Jr)\.|[A-ZÀ-ÞĀ-ſА-Я][\w'&+#-]*+)"
_NO_NAME = "|".join(sorted(map(str.title, FUNCTION_WORDS)))
_NAME = re.compile(
    rf"[\"“]([^\"“”]{{1,120}})[\"”]|\b(?=[a-z]++ [A-HJ-Z]\b(?![.' ]*+[A-Z']))(?!(?i:{_NO_NAME}|not?) )\w++ \w"
    rf"|\b(?=[^\W\da-z])(?!(?:{_NO_NAME})\b(?!\.)){_CAPITALISED}"
    rf"(?:(?: (?:of|the|de|da|del|van|von|der|la|&)){{0,2}} ?{_CAPITALISED}| \d{{1,3}}\b(?![.,-]\d)){{0,12}}"
)
_CLAUSE = re.compile(
    r",? (?=but |whereas |although |though |rather than |instead of |unlike )|; |, (?=not |however)| (?=and not )"
)
_CONCESSION = re.compile(r"(?:While|Although|Though|Unlike|Despite) [^,]++, ")
_SET_ASIDE = re.compile(r"(?:whereas|although|though|rather than|instead of|unlike|(?:and )?not) ")
_QUOTED = re.compile(r"[\"“][^\"“”]{1,120}[\"”]")
_NEGATED = re.compile(r"\b(?:not|never|neither|no)\b|n't\b")
COMMENT = re.compile(
    r",? (?:because|since)\b|, (?:which|who|whose|where|as|with|an?(?! \w++(?: \w++)?(?:,? or|, an?) )|also"
    r"|the(?= [a-z]++ of))\b(?! (?:\w++ ){0,2}(?:known|called|named|located|type of)\b)"
)
_GLOSS = re.compile(r", (?:also|better) known as [^,]++,(?= )| \((?!or |[IVX]++\))[^()]*+\)")
_OTHER_NAME = re.compile(r" \([A-Z]{2}\w*+\)|, also known as [^,.]++")
_BREAK = re.compile(r"[\"“”]|: |(?<= )'(?=[A-Z])|(?<=\w)'(?!\w)| (?=\d++-\d)")
_POSSESSIVE = re.compile(r"'s (?=\w)")
_MONTH = re.compile(r"(?:January|February|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber)\b")
_OPENER = re.compile(r"\w+(?:ly|ing|ed)|I|I'm|One|Many|Most|Some|No|Yes|Answer|Instead")
_ALTERNATIVE = re.compile(r",? or (?:maybe |perhaps |possibly |the )?")
_BETWEEN_ITEMS = re.compile(r"(,? (?:and|or) | ?/ ?)|, ")
_ITEM = re.compile(rf"(?:[Tt]he )?(?:(?!(?i:{_NO_NAME}|no|not)\b)[^\W\d][\w.'-]*+(?: of | |$)){{1,3}}")
_VERB = re.compile(
    r"is|was|are|were|has|have|had|will|would|can|could|should|must|might|means|seems|[a-z]{2,}[^\We]ed|died|used|wrote"
    r"|won|made|built|sang|led|took|gave|became|began|came|found|held|said|ran|got|gets|makes|needs|takes|stands|lies"
    r"|comes|uses|grew|equals|gives|fought|falls|indicates"
)
_ADJECTIVES = frozenset(words("large small long famous popular traditional distinct dramatic elaborate luxury simple"))
# A name that follows one of these is spoken of, and not given as the answer.
_DOUBTS = NEGATIONS | {"unlikely", "doubt", "rarely", "hardly", "fail", "failed", "lack", "anything", "mistaken"}
_RELATES = re.compile(
    r"\b(?:than|unlike|near|outside|resembles?|similar to|(?:north|south|east|west|son|daughter|wife|husband|father"
    r"|mother|brother|sister|rival|successor|opposite) of)(?= ?(?:the |an? )?$)"
)
_OR_BEFORE = re.compile(r"(\w++)(?: [,(])? or (?:the |an? |maybe )?$")
_OR_AFTER = re.compile(r"(?: [,(]|(?: \w++){0,2}?) or (?:the |an? |maybe )?(\w++)")
_SYNONYMS = re.compile(r"\b(?:called|known as) (?:an? |the )?[\w -]+? or |^[^,]++, or the ")
_ARTICLE = re.compile(r"[Aa]n?|[Tt]he")
_PRONOUN = re.compile(r"(?:It|He|She|They|We|There|That|This|I)(?:'\w+)? [a-z]")
_ADDS = re.compile(r"$| (?:by|for|from|in|,) \w++ [\w,]")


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
    return last >= first and bool(new_names(clauses[-1], asked) or re.match(r"but (?:it )?is an? ", clauses[-1]))


def is_sentence(phrase: str, asked: Asked) -> bool:
    """Whether a phrase says something of its answer, and is not the answer itself."""
    if len(said := phrase.split()) < 3 or (asked.wants_order and not phrase[0].isupper()):
        return False
    if any(_VERB.fullmatch(word.rstrip(",:")) for before, word in pairwise(said) if not _ARTICLE.fullmatch(before)):
        return True
    repeats = 0 if asked.wants_order or len(said) < 4 else len(asked.terms.intersection(terms(phrase)))
    return repeats > 2 or (repeats > 0 and phrase[-1] == "." and said[1].islower()) or bool(_PRONOUN.match(phrase))


def holds(phrase: str, names: Sequence[str], asked: Asked) -> bool:
    """Whether a phrase gives one of `names` as its answer: whole, as no part of a longer one, and with no rival."""
    claim = _claim(phrase, asked) + "".join(_OTHER_NAME.findall(phrase))
    written, said = written_words(claim), _stems(words(claim))
    wholes = {name: whole for name in names if not set(whole := _stems(words(name))).isdisjoint(said)}
    forms = {_stems(form): whole for name, whole in wholes.items() for form in short_forms(name, asked)}
    known = asked.terms.union(*forms)
    if not forms or len({any(set(terms(item)) & set(form) for form in forms) for item in _listed(claim, asked)}) > 1:
        return False
    for form, start in ((form, at) for form in forms for at in range(len(said)) if said[at : at + len(form)] == form):
        end = start + len(form)
        before, after = " ".join([*said[:start], ""]), " ".join(["", *said[end:]])
        rivals = [rival[1] for rival in (_OR_BEFORE.search(before), _OR_AFTER.match(after)) if rival]
        is_echo = asked.terms.issuperset(set(form) - FUNCTION_WORDS) and (
            after or not before.endswith((" is ", " in "))
        )
        is_other_place = "," in forms[form] and "," not in form and after.startswith(" ,")
        is_one_of_two = not known.issuperset(rivals) and not _SYNONYMS.search(claim)
        if is_echo or is_other_place or is_one_of_two or _is_distanced(before, asked):
            continue
        # Outside a sentence, only a name stands out: "Emma by Jane Austen", "Senator Charlie Wilson".
        stands_out = written[start][0].isupper() and (
            len(form) > 1 or (before in ("", "a ", "the ") and _ADDS.match(after))
        )
        # A surname may follow a given name, unless the name has another.
        is_person = asked.wants_person and (len(forms[form]) == 1 or len(form) > 1) and said[start - 1] not in APART
        breaks, owned = _places(_BREAK, claim), _places(_POSSESSIVE, claim)
        opens = is_person or start in breaks | owned or _is_edge(written, start, -1, asked, is_compound=len(form) > 1)
        closes = end in breaks or (
            _is_edge(written, end - 1, 1, asked) and (end not in owned or said[end] in asked.terms)
        )
        if opens and closes and (stands_out or is_sentence(phrase, asked)):
            return True
    return False


def _places(mark: re.Pattern[str], claim: str) -> set[int]:
    """The number of words before each of its marks."""
    return set(accumulate(len(written_words(piece)) for piece in mark.split(claim)[:-1]))


def _stems(said: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(stem, said))


def _is_distanced(before: str, asked: Asked) -> bool:
    """Whether the words before a name deny it, or relate something else to it, as the question did not."""
    said, relation = before.split(), _RELATES.search(before)
    if relation and (relation[0] == "than" or not asked.terms.issuperset(terms(relation[0]))):
        return True
    return bool(NEGATIONS.intersection(said[-3:]) or _DOUBTS.intersection(said) - asked.terms)


def _is_edge(written: tuple[str, ...], at: int, step: int, asked: Asked, is_compound: bool = False) -> bool:
    """Whether a phrase ends at this word, looking left or right: not "sea" before "lion", nor "Bank of" a name."""
    inside, outside, beyond, last = (
        written[n] if 0 <= n < len(written) else "," for n in range(at, at + 4 * step, step)
    )
    word, is_name = outside.casefold(), inside[0].isupper()
    if is_name and ((word == "of" and beyond[0].isupper()) or ((word, beyond) == ("and", "the") and last.istitle())):
        return stem(beyond.casefold()) in asked.terms or (step > 0 and asked.wants_person)
    if word in ",;()" or (word in FUNCTION_WORDS and (outside != "A" or step < 0)) or _VERB.fullmatch(outside):
        return True
    if step > 0 and outside in ("above", "below", "under", "between", "near", "after", "before"):
        return True
    if word in APART and (outside[0].isupper() or step < 0):
        return False
    if step < 0 and (
        word in TITLES or word in _ADJECTIVES or outside.endswith("ally") or (is_compound and outside.islower())
    ):
        return True
    is_set_off = outside.isalpha() and outside.islower() and (inside.isdigit() or (is_name and (at > 0 or step < 0)))
    return stem(word) in asked.terms or (step > 0 and word in GENERIC) or is_set_off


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


def _listed(claim: str, asked: Asked) -> list[str]:
    """The items of a claim that gives a list, and not an address such as "Turin, Italy" or a title."""
    main = COMMENT.split(claim, maxsplit=1)[0].rstrip(".")
    if len(names := new_names(main, asked)) > 1:
        main = main[names[0].start() : names[-1].end()]
    main = re.sub(r".* (?:is|be|was) (?:an? )?|(?<= )an? ", "", main)
    pieces = _BETWEEN_ITEMS.split(main)
    items = [item for item in dict.fromkeys(pieces[::2]) if not asked.terms.issuperset(terms(item))]
    is_one = len(items) == 2 and (re.search("(?: and|, or) the ", main) or (" and " in main and asked.wants_trade))
    if is_one or len(items) < 2 or not all(map(_ITEM.fullmatch, items)):
        return []
    is_region = ["".join(words(item)) in REGIONS for item in items]
    is_pair_in_prose = len(items) == 2 and (claim.count(" ") > 5 or f" in {items[0]}" in claim)
    return [] if (is_pair_in_prose or is_region[-1] > is_region[0]) and not any(pieces[1::2]) else items


def _claim(sentence: str, asked: Asked) -> str:
    """What a sentence asserts, less what it goes on to tell once it has named its answer."""
    claim = _GLOSS.sub("", asserted(sentence, asked))
    main = COMMENT.split(claim, maxsplit=1)[0]
    has_answer = new_names(main, asked) if asked.wants_name and new_names(claim, asked) else _new_words(main, asked)
    return side_taken(claim, asked) or (main if has_answer else claim)


def gist(sentence: str, asked: Asked) -> str:
    """The names that the sentence adds to the question, or else its words from the first new one to the last."""
    claim = _claim(sentence, asked)
    if asked.wants_name and not _NEGATED.search(_QUOTED.sub("", claim)) and (names := new_names(claim, asked)):
        between = claim[names[0].end() : names[1].start()] if len(names) > 1 else ""
        joint = " or " if _ALTERNATIVE.fullmatch(between) or "either " in claim else ", "
        relation = _RELATES.search(claim[: names[0].start()])
        lead = f"{relation[0]} " if relation and not asked.terms.issuperset(terms(relation[0])) else ""
        return lead + joint.join((name[1] or name[0]).rstrip(",") for name in names)
    subject = re.match(r".* (?:is|are|was|were) (?=\S)", claim)
    if subject and len(_new_words(subject[0], asked)) < 2 and len(terms(subject[0])) > 2:
        claim = claim[subject.end() :]
    said = claim.split()
    new = _new_words(claim, asked) or [0, len(said) - 1]
    return " ".join(said[new[0] : new[-1] + 1])


def new_names(sentence: str, asked: Asked) -> list[re.Match[str]]:
    sentence = re.sub(r"\([^()]*+\)", lambda aside: " " * len(aside[0]), sentence)
    return [name for name in _NAME.finditer(sentence) if _is_new(name, asked)]


def _is_new(name: re.Match[str], asked: Asked) -> bool:
    if _MONTH.match(name[0]) and re.search(r"\d", name.string[name.start() : name.end() + 3]):
        return False
    if name[0] in ("I", "I'm") or (name.start() == 0 and _OPENER.fullmatch(name[0])):
        return False
    said = terms(name[0])
    return sum(word not in asked.terms for word in said) > (len(said) > 2 and " of " in name[0])


def _new_words(sentence: str, asked: Asked) -> list[int]:
    """Their places."""
    said = enumerate(sentence.lower().split())
    return [at for at, word in said if word not in FUNCTION_WORDS and not asked.terms.issuperset(terms(word))]
