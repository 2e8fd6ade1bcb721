"""Whether two answers to a question are the same. They are different unless a rule here shows that they are not.

Each answer has one key, and the keys of its short forms. So answers are grouped by look-up, and never pair by pair.
"""

import re
from collections.abc import Hashable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from holdwater.replies.algebra import formula_key, unordered
from holdwater.replies.formulas import is_formula
from holdwater.replies.quantities import quantity_keys, split_unit
from holdwater.replies.questions import Asked, asked_in
from holdwater.replies.terms import FUNCTION_WORDS, NEGATIONS, stem, terms, unaccented, words

VERDICTS = {"yes": "yes", "true": "yes", "plausible": "yes", "no": "no", "false": "no", "implausible": "no"}
LETTERS = re.compile(r"[A-Z](?:, [A-Z])*+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(?:\.[0-9]{1,3999}|/[1-9][0-9]{0,3999})?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAMED = re.compile(r"[^\W\d](?:\(\w\))?=([^=,]++)")  # y = 2x, which 2x may stand for
_WITH_PERIOD = re.compile(r"(\d++(?::(?!00)\d\d)?)(?::00)? ?(bc|ad|[ap]\.?m)")
# Code, signs alone, and symbols in which case matters: Co and CO, Aa and AA.
AS_WRITTEN = re.compile(
    r"b?['\"].*['\"]|[\[({].*['\":].*[\])}]|[\W_]++|[A-Za-zα-ωΑ-Ω]|[A-Z][a-z]|[a-z][A-Z]|(?i:([a-z])\1)++|\S*[\^_=√]\S*"
)

# These make another name of a name, so no short form leaves them out.
_PLACED = "new old north south east west northern southern eastern western upper lower anti vice great little junior"
APART = NEGATIONS | frozenset(words(f"{_PLACED} senior saint united real over under before after above below ( ) , or"))
_TITLES = "sir dame lord lady king queen prince princess pope emperor president general doctor professor mr mrs captain"
TITLES = frozenset(words(f"{_TITLES} admiral hms rms uss"))
# Words that only say what kind of thing a name is: after any name, and before one where that kind is asked for.
_FIRMS = "company corporation inc ltd motor team club fc party"
GENERIC = frozenset(
    words(f"{_FIRMS} racecourse stadium park hotel museum airport award prize magazine dynasty republic")
)
_KINDS = frozenset(words("river lake mount isle island planet element city town state republic kingdom battle"))
_COMMON_SURNAMES = frozenset(words("adams bush roosevelt johnson harrison kennedy smith jones williams brown lee kim"))
_REGIONS = """afghanistan argentina australia austria belgium brazil canada chile china colombia czechrepublic denmark
egypt england finland france germany greece hungary india indonesia iran iraq ireland israel italy japan kenya mexico
morocco netherlands newzealand nigeria northernireland norway pakistan peru poland portugal russia scotland southafrica
southkorea spain sweden switzerland thailand turkey uk ukraine unitedkingdom unitedstates us usa vietnam wales alabama
alaska arizona california colorado dc florida georgia hawaii illinois louisiana massachusetts michigan missouri nevada
newjersey newyork ohio ontario oregon pennsylvania tennessee texas utah virginia washington"""
REGIONS = frozenset(_REGIONS.split())

_Words = tuple[str, ...]


def type_of(answer: str) -> str:
    """The type of a normalised answer. A formula, a list of numbers, or a number with its unit is text."""
    if answer in VERDICTS:
        return "plausibility" if answer.endswith("plausible") else "yes_no"
    if _NUMBER.fullmatch(answer):
        return "number"
    return "choice" if LETTERS.fullmatch(answer) else "date" if _ISO_DATE.fullmatch(answer) else "text"


def same_answer(a: str, b: str, question: str | None = None) -> bool:
    """Whether two answers, as `read_reply` gives them, mean the same. It is symmetric, and not transitive."""
    if a == b:
        return True
    left, right = answer_keys(a, question), answer_keys(b, question)
    return left[0] in right or right[0] in left


def answer_keys(answer: str, question: str | None) -> list[Hashable]:
    """An answer's own key, and then those of the shorter answers that may stand for it."""
    is_plain = len(answer) < 20 and answer.isascii() and answer.isdigit() and answer[0] != "0"
    return [int(answer)] if is_plain else _keys(answer, asked_in(question))


@lru_cache(maxsize=1 << 14)
def _keys(answer: str, asked: Asked) -> list[Hashable]:
    value, unit = split_unit(answer)
    if unit:
        return quantity_keys(_keys(value, asked)[0], unit, asked)
    if (kind := type_of(answer)) != "text":
        return [Fraction(answer) if kind == "number" else VERDICTS.get(answer, answer)]
    if period := _WITH_PERIOD.fullmatch(answer):
        return [(period[1], period[2].replace(".", "")), _key(words(period[1]))]
    if not any(map(str.isalnum, answer)) and "'" not in answer:
        return [answer.replace(" ", "").replace("<=", "≤").replace(">=", "≥")]
    if is_formula(answer):
        key = formula_key(answer)
        if isinstance(key, tuple) and key[0] == "," and not asked.wants_order:
            # A list may be given as a set by a reply that says so, as "x = 1 or x = 6" does.
            return [key, unordered(key[1])][asked.wants_several :]
        return [key, formula_key(named[1])] if (named := _NAMED.fullmatch(answer)) else [key]
    if AS_WRITTEN.fullmatch(answer):
        return [answer]
    if asked.wants_names and len(items := re.split(r",? (?:and|&) |[,;] ", answer)) > 1:
        return [unordered(_key(_without_echo(said, asked) or said) for said in (tuple(terms(item)) for item in items))]
    return [*map(_key, short_forms(answer, asked))]


def _key(said: _Words) -> Hashable:
    text = " ".join(word for word in said if word not in ",;")
    text = text.replace(" ", "") if re.fullmatch(r"[a-z](?: [a-z])++", text) else text  # Spelled out.
    return Fraction(text) if _NUMBER.fullmatch(text) else text.upper() if len(text) == 1 else ("text", text)


@lru_cache(maxsize=1 << 12)
def short_forms(text: str, asked: Asked) -> list[_Words]:
    """A text's words, and then what each rule leaves of them."""
    if asked.wants_order and asked.terms.issuperset(terms(text)):
        return [words(text)]
    forms = [*dict.fromkeys([tuple(word for word in words(text) if word != "the"), words(text)])]
    for rule in _RULES[: 1 if asked.is_verbatim else None]:
        forms += [short for form in forms if form and (short := rule(form, asked)) and short not in forms]
    return forms


def _without_gloss(said: _Words, _: Asked) -> _Words:
    """ "Mercury" for "Mercury (planet)" and "Alien" for "Alien (1979)", but not "iron" for "iron (III)"."""
    if "(" not in said or ")" not in said[said.index("(") :]:
        return ()
    gloss = said[(start := said.index("(")) + 1 : (end := said.index(")", start))]
    return said[:start] + said[end + 1 :] if len("".join(gloss)) > 2 and not {"or", "maybe", "not"} & set(gloss) else ()


def _without_region(said: _Words, _: Asked) -> _Words:
    """ "Turin" for "Turin, Piedmont, Italy", and not "France" for "France, Italy"."""
    first, *rest = "".join(said).split(",")
    is_address = 0 < len(rest) < 3 and rest[-1] in REGIONS and first not in REGIONS - {"newyork", "washington"}
    return said[: said.index(",")] if is_address and "," in said else ()


def _without_lead(said: _Words, asked: Asked) -> _Words:
    """ "Nile" for "in the River Nile" where a river is asked for, and "C" for "vitamin C" where a vitamin is."""
    start = 0
    for word, following in pairwise(said):
        is_given = stem(word) in asked.terms or (word == "mount" and "mountain" in asked.terms) or following == "of"
        is_kind = (word in _KINDS and is_given) or (word in TITLES and (is_given or asked.wants_person))
        is_marked = (
            len(said[-1]) == 1 or said[-1].isdigit() or word.title() in asked.text[1:] or f"{word} what" in asked.text
        )
        is_label = is_marked and stem(word) in asked.terms and word not in APART
        if not (
            is_kind
            or is_label
            or word in ("in", "at", "on", "by", "of", "hms", "rms", "uss")
            or (word == "from" and "to" in said)
        ):
            break
        start += 1
    return said[start:]


def _without_echo(said: _Words, asked: Asked) -> _Words:
    """ "Pacific" for "Pacific Ocean" where an ocean is asked for."""
    end, given = len(said), asked.terms | GENERIC
    while end and said[end - 1] not in APART and (stem(said[end - 1]) in given or said[end - 1] in FUNCTION_WORDS):
        end -= 1
    is_echo = end and end < len(said) and stem(said[-1]) in given and len(said[-1]) > 1
    return said[:end] if is_echo and not asked.terms.issuperset(map(stem, said[:end])) else ()


def _surname(said: _Words, asked: Asked) -> _Words:
    """ "Shakespeare" for "William Shakespeare" where a person is asked for, unless it is well known to be shared."""
    if not asked.wants_person or not 1 < len(said) < 5 or not all(map(str.isalpha, said)):
        return ()
    start = next((at for at, word in enumerate(said[1:-1], 1) if word in ("van", "von", "de", "da", "di", "du")), -1)
    is_name = APART.isdisjoint(said) and FUNCTION_WORDS.isdisjoint(word for word in said if len(word) > 1)
    return said[start:] if is_name and said[-1] not in _COMMON_SURNAMES and stem(said[-1]) not in asked.terms else ()


def _without_initial(said: _Words, asked: Asked) -> _Words:
    """ "Reginald Mitchell" for "Reginald J. Mitchell". A middle name is more often there to tell two people apart."""
    return (said[0], said[2]) if len(said) == 3 and len(said[1]) == 1 and _surname(said, asked) else ()


def _with_initial(said: _Words, asked: Asked) -> _Words:
    """ "W. Shakespeare" for "William Shakespeare"."""
    return (said[0][0], said[1]) if len(said) == 2 and _surname(said, asked) else ()


def _singular(said: _Words, asked: Asked) -> _Words:
    return () if asked.wants_person or not said[-1].isascii() else (*said[:-1], stem(said[-1]))


def _without_accents(said: _Words, _: Asked) -> _Words:
    """ "Bogota" for "Bogotá". Two words with different accents stay apart, and so do short ones."""
    return tuple(map(unaccented, said)) if sum(map(len, said)) > 4 or len(said) > 1 else ()


def _closed_up(said: _Words, _: Asked) -> _Words:
    """ "Seashells" for "sea shells"."""
    return (
        ("".join(said),) if len(said) == 2 and all(map(str.isalpha, said)) and FUNCTION_WORDS.isdisjoint(said) else ()
    )


_RULES = [_without_gloss, _without_region, _without_lead, _without_echo, _without_initial]
_RULES += [_with_initial, _surname, _singular, _without_accents, _closed_up]
