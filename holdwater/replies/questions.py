"""What a question tells about its answer. The gold never helps to read a reply, since most runs have none."""

import re
from functools import cached_property, lru_cache

from holdwater.replies.markup import plain, simplify
from holdwater.replies.terms import terms

_OPTION = re.compile(r"(?:(?<=\s)|^)(?:\(([A-Za-z])\)[.:]?|([A-Z])[.):]|([a-z])\)) ?(?=\S)")
_SECOND_OPTION = re.compile(r"B[.):*}]|b\)")
_LAST_SENTENCE = re.compile(r"(?:^|(?<=[a-z\d)\"]{2}[.?!] )|(?<=\n))(?:[^.?!\n]|\.(?! )|(?<=\b[A-Z])\.)++\?")
_YEAR = re.compile(r"\b(?:what|which) year\b(?!-)", re.IGNORECASE)
_AMOUNT = re.compile(
    r"\bhow (?:many|much|old|far|fast|tall|high|heavy)\b"
    r"|\b(?:what|find|calculate|compute)(?: is| was|'s| will be)? (?:the |[a-z]++'s |his |her |their )?"
    r"(?:total|sum|product(?= of)|average|value|cost|price|probability|percent(?:age)?|fraction|number)\b(?! one|-)",
    re.IGNORECASE,
)
_MEASURE = re.compile(
    r"\b(?:how (?:long|big|large|deep|wide)|^when|what (?:date|day|time|age)|the date)\b", re.IGNORECASE
)
_POLAR = re.compile(
    r"\W?(?:[^,]{1,80}, )?(?:is|are|was|were|do|does|did|can|could|would|will|should|has|have|had)\b", re.IGNORECASE
)
_OPEN = re.compile(r"\b(?:or|who|whom|whose|what|which|where|when|why|how|you)\b", re.IGNORECASE)
_NAMING = re.compile(r"\b(?:who|whom|whose|where|which|what|name)\b", re.IGNORECASE)
_DESCRIBING = re.compile(
    r"^(?:why|how)\b|\b(?:what|which) (?:\w++ )?(?:profession|occupation|job|colou?r|animal|kind|type|sort|genre"
    r"|sport|disease|instrument|element|gas|metal|fruit|food|organ|shape)s?\b",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r"\b(?:(?:find|list|enter|give) (?:all|both)|roots|solutions|separated by)\b", re.IGNORECASE)
_LIMIT = re.compile(
    r"\b(?:least|most|m(?:in|ax)im|fewest|\w+est (?:num|pos)|need|requir|must|should|can|could|ha\w+ to)"
)
_COUNTED_IN = re.compile(r"(?:ow many|umber of|\b[Ii]n(?= \w+s\b)) (?:\w+ )?(dozen|hundred|thousand|[mb]illion|tenth)")
_LONGEST = 8000


class Asked:
    """Each property is worked out only if a reply needs it."""

    def __init__(self, question: str) -> None:
        self.text = question[-_LONGEST:]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.text))

    @cached_property
    def options(self) -> dict[str, str]:
        """The text of each listed option, by its capital letter. Of several lists the last counts."""
        if not _SECOND_OPTION.search(self.text):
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
        return (_LAST_SENTENCE.findall(text) or [text])[-1].strip()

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
    def wants_year(self) -> bool:
        return bool(_YEAR.search(self.ask))

    @cached_property
    def wants_limit(self) -> bool:
        return bool(_LIMIT.search(self.ask))

    @cached_property
    def counted_in(self) -> str | None:
        """The multiple that is the answer's unit, as in "How many dozen?"."""
        return unit[1] if (unit := _COUNTED_IN.search(self.ask)) else None

    @cached_property
    def wants_several(self) -> bool:
        return bool(_SEVERAL.search(self.text))

    @cached_property
    def wants_words(self) -> bool:
        """Whether a number in the reply is more likely an aside than the answer."""
        if self.answer_type or _MEASURE.search(self.ask):
            return False
        return bool(_NAMING.search(self.ask) or _DESCRIBING.search(self.ask))

    @cached_property
    def wants_name(self) -> bool:
        return self.wants_words and not _DESCRIBING.search(self.ask)


@lru_cache(maxsize=1024)
def asked_in(question: str | None) -> Asked:
    return Asked(question or "")


def type_asked(question: str | None) -> str | None:
    """The type of answer that a question's form asks for, if it is clear."""
    return asked_in(question).answer_type
