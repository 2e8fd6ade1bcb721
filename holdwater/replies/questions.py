"""What a question tells about its answer. The gold never helps to read a reply, since most runs have none."""

import re
from functools import cached_property, lru_cache
from itertools import takewhile

from holdwater.replies.markup import plain, simplify
from holdwater.replies.numerals import NUMBER_WORDS, digit_values
from holdwater.replies.terms import FUNCTION_WORDS, stem, terms

_OPTION = re.compile(r"(?:(?<=\s)|^)(?:\(([A-Za-z])\)[.:]?|([A-Z])[.):]|([a-z])\)) ?(?=\S)")
_SECOND_OPTION = re.compile(r"B[.):*}]")
_EARLIER = re.compile(r"(?s:.*)(?:\n(?=.)|[.?!] (?<=[a-z\d)\"]{2}..))")  # All up to a last sentence.
_AMOUNT = re.compile(
    r"\bhow (?:many|much|old|far|fast|tall|high|heavy)\b"
    r"|\b(?:what|find|calculate|compute)(?: is| was|'s| will be)? (?:the |[a-z]++'s |his |her |their )?"
    r"(?:(?:m\w+mum )?age|height|total|sum|product(?= of)|average|value|cost|price|probability|percent(?:age)?"
    r"|fraction|number)\b(?! one|-)",
    re.IGNORECASE,
)
_POLAR = re.compile(
    r"\W?(?:[^,]{1,80}, )?(?:is|are|was|were|do|does|did|can|could|would|will|should|has|have|had)\b", re.IGNORECASE
)
_OPEN = re.compile(r"\b(?:or|who|whom|whose|what|which|where|when|why|how|you)\b", re.IGNORECASE)
_NAMING = re.compile(r"\b(?:who|whom|whose|where|which|what|name)\b", re.IGNORECASE)
SEVERAL = re.compile(
    r"\b(?:(?:find|list|enter|give|name|select|are) (?:all|both)|roots|solutions|zeros|any order)\b", re.I
)
_PERSON = re.compile(
    r"\bwho(?:m|se)?\b|what (?:.* (?:real|maiden) )?name\b|\b(?:which|what(?:(?: is| was) the name of the)?"
    r"|name the)(?: \S++){0,4}? (?:\w{3,}(?:ist|ian)"
    r"|\w*(?:wo)?man|actor|actress"
    r"|author|poet|playwright|president|minister|king|queen|monarch|emperor|general|inventor|director|person|athlete"
    r"|star|chef"
    r"|(?:writ|sing|compos|paint|play|lead|explor|philosoph|box|golf|football|cricket|design|driv|manag)er)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"`|\w\w\(|\w\([\[{'\"\d]|\b(?:Python|code|program)\b")
_COUNTED = re.compile(r"\b(?:[Hh]ow many|number of) ((?:[\w-]++ ?){1,3})")
_COUNTED_IN = re.compile(
    r"(?:(?:ow many|umber of) (?:\w+ )?|(?:\b[Ii]n |\()(?:[A-Z$€£]{1,3} ?)?)(dozen|hundred|thousand|[mb]illion"
    r"|tenths)s?\b"
)
_LONGEST = 8000


def _says(pattern: str, part: str = "ask") -> cached_property[bool]:
    search = re.compile(pattern).search
    return cached_property(lambda asked: bool(search(getattr(asked, part).lower())))


class Asked:
    """Each property is worked out only if a reply needs it."""

    wants_year = _says(r"\b(?:what|which) year\b(?!-)")
    wants_share = _says(r"probability|chance|fraction|proportion")
    wants_limit = _says(r"\b(?:least|most|m..im|fewest|\w+est (?:num|pos)|need|requir|must|should|can|could|ha\w+ to)")
    wants_measure = _says(r"\bhow (?:long|big|large|deep|wide|far|heavy)\b|^when|what (?:date|day|time|age)\b|the date")
    wants_trade = _says(r"profession|occupation")
    wants_code = _says(r"\b(?:bits?|binary|code|string)\b", "text")
    _describes = _says(
        r"(?:^|but )(?:why|how)\b|\b(?:what|which) (?:\w++ )?(?:profession|occupation|job|colou?r|animal|kind|type|sort"
        r"|genre|sport|disease|instrument|element|gas|metal|fruit|food|organ|shape)s?\b"
    )
    _names_several = _says(
        r"\b(?:(?:name|list|which|what)(?: are| were)?(?: the)?(?: top)? (?:two|three|four|five|six|seven|[2-9]) "
        r"|(?:what|which|who) (?:are|were) the |^(?:list|name) the \w++ ?\w*s\b|which [a-z]++(?<=[^su]s) )"
    )
    _orders = _says(
        r"\b(?:sort(?:ed|ing)?(?! of)|(?<!any )order(?:ed|ing)?(?! to\b)|(?:re)?arrang(?:ed?|ing)|rank\w*+|revers\w++"
        r"|sequence|alphabeti\w++|chronolog\w++|respectively|(?:first|next|last) (?:two|three|four|five|[2-9]))\b"
        r"|est to \w+est\b",
        "request",
    )
    _spells = _says(
        r"spell|letters|concatenat|anagram|plural|singular|translate\b|conjugat|tense\b|\bstring", "request"
    )

    def __init__(self, question: str) -> None:
        self.text = question[-_LONGEST:]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @cached_property
    def numbers(self) -> frozenset[str]:
        spelled = map(NUMBER_WORDS.__getitem__, NUMBER_WORDS.keys() & self.text.lower().split())
        return frozenset(f"{value:.15g}" for value in (*digit_values(self.text), *spelled))

    @cached_property
    def options(self) -> dict[str, str]:
        """The text of each listed option, by its capital letter. Of several lists the last counts."""
        if "b)" not in self.text and not _SECOND_OPTION.search(self.text):
            return {}
        marks: list[re.Match[str]] = []
        text = simplify(self.text).replace("\x06", "").replace("\x02", "")
        run: list[re.Match[str]] = []
        for mark in _OPTION.finditer(text):
            place = ord(mark[mark.lastindex or 0].upper()) - ord("A")
            if place == 0 or place == len(run):
                run = [*run[:place], mark]
                marks = run if len(run) > 1 else marks
        # Lower-case letters as often mark the parts of an exercise, which are questions or orders.
        ends = [*(mark.start() for mark in marks[1:]), len(text)][: len(marks)]
        texts = [plain(text[mark.end() : end].partition("\n")[0]) for mark, end in zip(marks, ends, strict=True)]
        if any(each.endswith("?") for each in texts[:-1]):
            return {}
        return {chr(ord("A") + place): each.rstrip(",;?").removesuffix(" or") for place, each in enumerate(texts)}

    @cached_property
    def ask(self) -> str:
        """The last sentence that is a question."""
        text = self.text[-600:]
        if (end := text.rfind("?")) < 0:
            return text.strip()
        return text[earlier.end() if (earlier := _EARLIER.match(text, 0, end)) else 0 : end + 1].strip()

    @cached_property
    def request(self) -> str:
        """That sentence, and any that follow it, such as "Answer in km"."""
        return self.text[self.text.rfind(self.ask) :]

    @cached_property
    def answer_type(self) -> str | None:
        """The type, where the question's form leaves little doubt."""
        if self.options:
            return "choice"
        if "plausible?" in self.text:
            return "plausibility"
        if _AMOUNT.search(self.ask) or self.wants_year:
            return "number"
        return "yes_no" if self.ask.endswith("?") and _POLAR.match(self.ask) and not _OPEN.search(self.ask) else None

    @cached_property
    def counted(self) -> frozenset[str]:
        """The words for what is counted, as in "How many more weeks?"."""
        said = counted[1].lower().replace("-", " ").split() if (counted := _COUNTED.search(self.ask)) else ()
        return frozenset(map(stem, takewhile(lambda word: word not in FUNCTION_WORDS, said)))

    @cached_property
    def counted_in(self) -> str | None:
        """The multiple that is the answer's unit, as in "How many dozen?"."""
        is_named = any(map(self.text.__contains__, ("dozen", "hundred", "thousand", "illion", "tenths")))
        return unit[1] if is_named and (unit := _COUNTED_IN.search(self.request)) else None

    @cached_property
    def wants_several(self) -> bool:
        """Whether it asks for a set, in which order does not matter."""
        return bool(SEVERAL.search(self.text)) and not self.wants_order

    @cached_property
    def wants_names(self) -> bool:
        return self.wants_several or (self._names_several and not self.wants_order)

    @cached_property
    def wants_order(self) -> bool:
        return self._orders and self.answer_type != "number"

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether every letter may count, as in a task about words. The rules for names know only English."""
        is_english = not self.text or not FUNCTION_WORDS.isdisjoint(self.text.lower().split())
        return self._spells or not is_english

    @cached_property
    def wants_person(self) -> bool:
        first = _NAMING.search(self.ask)
        return bool(first and _PERSON.match(self.ask, first.start()))

    @cached_property
    def wants_literal(self) -> bool:
        """Whether it asks what some code gives, so that every character counts."""
        text = self.text
        has_result = "return" in text or "output" in text or "print" in text or "evaluate" in text
        return has_result and bool(_CODE.search(text)) and not self.options

    @cached_property
    def wants_words(self) -> bool:
        """Whether a number in the reply is more likely an aside than the answer."""
        return not self.answer_type and not self.wants_measure and bool(self._describes or _NAMING.search(self.ask))

    @cached_property
    def wants_name(self) -> bool:
        return self.wants_words and not self._describes


@lru_cache(maxsize=1024)
def asked_in(question: str | None) -> Asked:
    return Asked(question or "")


def type_asked(question: str | None) -> str | None:
    """The type of answer that a question's form asks for, if it is clear."""
    return asked_in(question).answer_type
