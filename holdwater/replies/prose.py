"""Finds the answer in a sentence: what it asserts, and what of that the question had not said."""

import re
from itertools import pairwise

from holdwater.replies.meaning import APART, GENERIC, REGIONS, TITLES, short_forms
from holdwater.replies.questions import Asked
from holdwater.replies.terms import FUNCTION_WORDS, NEGATIONS, stem, terms, words, written_words

_CAPITALISED = r"(?:[A-ZÀ-ÞĀ-ſА-Я]\.(?= ?[A-Z])|(?:St|Mt|Dr|Mrs?|Jr)\.|[A-ZÀ-ÞĀ-ſА-Я][\w'&+#-]*+)"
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
_NEGATED = re.compile(r"\b(?:not|never|neither|no)\b|n't\b")
COMMENT = re.compile(
    r",? (?:because|since)\b|, (?:which|who|whose|where|as|with|an?(?! \w++(?: \w++)?(?:,? or|, an?) )|also"
    r"|the(?= [a-z]++ of))\b"
    r"(?! (?:\w++ ){0,2}(?:known|called|named)\b)"
)
_GLOSS = re.compile(r", (?:also|better) known as [^,]++,(?= )| \((?!or |[IVX]++\))[^()]*+\)")
_MONTH = re.compile(r"(?:January|February|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber)\b")
_OPENER = re.compile(r"\w+(?:ly|ing|ed)|I|I'm|One|Many|Most|Some|No|Yes|Answer")
_ALTERNATIVE = re.compile(r",? or (?:maybe |perhaps |possibly |the )?")
_BETWEEN_ITEMS = re.compile(r"(,? (?:and|or) | ?/ ?)|, ")
_ITEM = re.compile(rf"(?:[Tt]he )?(?:(?!(?i:{_NO_NAME}|no|not)\b)[^\W\d][\w.'-]*+(?: of | |$)){{1,3}}")
_VERB = re.compile(
    r"is|was|are|were|has|have|had|will|would|can|could|should|must|might|means|seems|[a-z]{2,}[^\We]ed|died|used"
    r"|wrote|won|made|built"
    r"|sang|led|took|gave|became|began|came|found|held|said|ran|got|gets|makes|needs|takes|stands|lies|comes|uses"
    r"|grew|equals|gives"
)
_ADJECTIVE = re.compile(r"[a-z]{3,}(?:al|ic|ous|ive|ly|ican|ian)")
_ARTICLE = re.compile(r"[Aa]n?|[Tt]he")
_PRONOUN = re.compile(r"(?:It|He|She|They|We|There|That|This|I)(?:'\w+)? [a-z]")
_ADDS = re.compile(r"$|(?:by|for|from|in|,) \w++ [\w,]")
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


def is_sentence(phrase: str, asked: Asked) -> bool:
    """Whether a phrase says something of its answer, and is not the answer itself."""
    if len(said := phrase.split()) < 3 or (asked.wants_order and not phrase[0].isupper()):
        return False
    if any(_VERB.fullmatch(word.rstrip(",:")) for before, word in pairwise(said) if not _ARTICLE.fullmatch(before)):
        return True
    repeats = 0 if asked.wants_order or len(said) < 4 else len(asked.terms.intersection(terms(phrase)))
    return repeats > 2 or (repeats > 0 and phrase[-1] == "." and said[1].islower()) or bool(_PRONOUN.match(phrase))


def holds(phrase: str, name: str, asked: Asked) -> bool:
    """Whether a phrase gives `name` as its answer: whole, as no part of a longer one, and as its only candidate."""
    claim = _claim(phrase, asked) if asked.wants_name else asserted(phrase, asked)
    claim += "".join(re.findall(r" \([A-Z]{2}\w*+\)", phrase))  # An abbreviation is the name again.
    written, said = written_words(claim), tuple(map(stem, words(claim)))
    forms = [tuple(map(stem, form)) for form in short_forms(name, asked)]
    if len({any(set(terms(item)) & set(form) for form in forms) for item in _listed(claim, asked)}) > 1:
        return False
    for form, start in ((form, at) for form in forms for at in range(len(said)) if said[at : at + len(form)] == form):
        end = start + len(form)
        is_echo = asked.terms.issuperset(set(form) - FUNCTION_WORDS) and said[start - 1 :] != ("is", *form)
        if is_echo or not NEGATIONS.isdisjoint(said[:start]) or "or" in said[:start][-2:] + said[end : end + 4]:
            continue
        # Outside a sentence, only a name stands out: "Emma by Jane Austen", "Senator Charlie Wilson".
        stands_out = written[start][0].isupper() and (
            len(form) > 1 or (not start and _ADDS.match(" ".join(said[end:])))
        )
        # A surname may follow a given name, unless `name` has another.
        is_person = asked.wants_person and (len(forms[0]) == 1 or len(form) > 1) and said[start - 1] not in APART
        opens = is_person or _is_edge(written, start, -1, asked, is_compound=len(form) > 1)
        if (stands_out or is_sentence(phrase, asked)) and opens and _is_edge(written, end - 1, 1, asked):
            return True
    return False


def _is_edge(written: tuple[str, ...], at: int, step: int, asked: Asked, is_compound: bool = False) -> bool:
    """Whether a phrase ends at this word, looking left or right: not "sea" before "lion", nor "Bank of" a name."""
    inside, outside, beyond = (written[n] if 0 <= n < len(written) else "," for n in (at, at + step, at + 2 * step))
    word, is_name = outside.casefold(), inside[0].isupper()
    if is_name and ((word == "of" and beyond[0].isupper()) or (word, beyond) == ("and", "the")):
        return stem(beyond.casefold()) in asked.terms or (step > 0 and asked.wants_person)
    if word in ",;()" or (word in FUNCTION_WORDS and outside != "A") or _VERB.fullmatch(outside):
        return True
    if word in APART and (outside[0].isupper() or step < 0):
        return False
    if step < 0 and (
        word in TITLES or (_ADJECTIVE.fullmatch(word) and not is_name) or (is_compound and outside.islower())
    ):
        return True
    is_set_off = outside.isalpha() and outside.islower() and (inside.isdigit() or (is_name and (at > 0 or step < 0)))
    return stem(word) in asked.terms or (step > 0 and word in GENERIC) or is_set_off


def _side_taken(claim: str, asked: Asked) -> str | None:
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
    if len(items) < 2 or not all(map(_ITEM.fullmatch, items)) or (len(items) == 2 and " and the " in main):
        return []
    is_region = ["".join(words(item)) in REGIONS for item in items]
    is_address = (is_region[-1] and not is_region[0]) or (
        len(items) == 2 and (claim.count(" ") > 5 or f" in {items[0]}" in claim)
    )
    return [] if is_address and not any(pieces[1::2]) else items


def _claim(sentence: str, asked: Asked) -> str:
    """What a sentence asserts, less what it goes on to tell once it has named its answer."""
    claim = _GLOSS.sub("", asserted(sentence, asked))
    main = COMMENT.split(claim, maxsplit=1)[0]
    has_answer = new_names(main, asked) or (not asked.wants_name and _new_words(main, asked))
    return _side_taken(claim, asked) or (main if has_answer else claim)


def gist(sentence: str, asked: Asked) -> str | None:
    """The names that the sentence adds to the question, or else its words from the first new one to the last."""
    claim = _claim(sentence, asked)
    if asked.wants_name and not _NEGATED.search(_QUOTED.sub("", claim)) and (names := new_names(claim, asked)):
        between = claim[names[0].end() : names[1].start()] if len(names) > 1 else ""
        return (" or " if _ALTERNATIVE.fullmatch(between) or "either " in claim else ", ").join(
            (name[1] or name[0]).rstrip(",") for name in names
        )
    said = re.sub(
        r".* (?:is|are|was|were) (?=\S)",
        lambda lead: "" if len(_new_words(lead[0], asked)) < 2 and len(terms(lead[0])) > 2 else lead[0],
        claim,
    ).split()
    claim = " ".join(said)
    new = _new_words(claim, asked) or [0, len(said) - 1]
    return " ".join(said[new[0] : new[-1] + 1]) if new[-1] - new[0] < _LONGEST_WORDS else None


def new_names(sentence: str, asked: Asked) -> list[re.Match[str]]:
    return [
        name
        for name in _NAME.finditer(re.sub(r"\([^()]*+\)", lambda aside: " " * len(aside[0]), sentence))
        if _is_new(name, asked)
    ]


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
