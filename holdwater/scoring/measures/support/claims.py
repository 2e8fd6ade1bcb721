"""What each step claims when it is read alone: nothing, or its words with what "He" or "This" refers to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from holdwater.replies.terms import FUNCTION_WORDS

_SOURCE = (
    r"(?:the|these|this) (?:(?:provided|given|retrieved|above) )?"
    r"(?:context|passage|document|text|source|article|information)s?(?: provided| given| above)?"
)
_ATTRIBUTION = re.compile(
    rf"^(?:(?:according to|based on) {_SOURCE},|{_SOURCE} (?:says?|states?|mentions?) that) | ?\[\d+(?:, ?\d+)*\]",
    re.IGNORECASE,
)
_STALL = (
    r"(?:h+m+|o+h+|wait|ok|okay|alright|well|sure|certainly|of course|yes|no|great|(?:good|great) question|sorry"
    r"|i(?:'m| am) (?:sorry|afraid)|i apologi[sz]e|unfortunately|as an ai[a-z ]*|so|but|however|now|first|next|then)\b"
)
_WORK = (
    r"(?:\w+ly |now |first |then |also |re-?|double[- ])?(?:check|verify|confirm|find|figure|work|calculate|compute|"
    r"determine|solve|look|see|think|consider|analy[sz]e|review|read|explain|summari[sz]e|answer|break|start|begin|try)"
)
_KNOW = (
    r"(?:\w+ly )?(?:know|see|find|say|tell|answer|help|assist|provide|determine|confirm|verify|recall|remember|"
    r"be (?:sure|certain)|(?:have )?(?:\w+ ){0,3}(?:idea|information|knowledge|access|details|data))"
)
_TOLD = r"(?:say|state|mention|specif|contain|provid|includ|give|cover|address|answer|availab|found)"
# A step wrongly passed over is never checked, so in doubt it is a claim.
_NO_CLAIM = re.compile(
    rf"(?:{_STALL}\W*)*+(?:$|.*[:：？]$|(?:wh|how|is|are|was|were|do|did|can|could|would|should|any)[^.]*\?$"
    # A plan or a courtesy, unless it brings a figure or a statement with it.
    rf"|(?:let(?: me|'s| us)|(?:i|we)(?:'ll| will| need to| should) {_WORK}|(?:i )?hope (?:this|that) helps"
    r"|thanks(?! to)|thank you|feel free|here(?:'s| is| are) (?:\w+ ){0,3}(?:wh|how|summar|answer|expla|step|point))"
    r"(?!.*(?:\d|[:;=]|\b(?:because|since|which)\b|(?:\bthat|,) (?:\w+ ){1,5}(?:is|are|was|were|has|have|\w+ed)\b))"
    # A refusal, unless it goes on to answer.
    rf"|(?:i(?: do not| don't| cannot| can't| could not| couldn't| did not| didn't) {_KNOW}|i have no {_KNOW}"
    r"|(?:i(?: am|'m) )?(?:unable to|not able to|not sure|not certain|not aware|not familiar|no idea)"
    rf"|{_SOURCE} (?:do(?:es)?(?: not|n't) (?:\w+ly )?{_TOLD}|\w+ (?:nothing|no (?:\w+ )?(?:information|mention)))"
    rf"|.*(?:\bnot|n't) (?:\w+ly |be )?{_TOLD}\w* (?:in|by|from) {_SOURCE}"
    r"|(?:there (?:is|was) ?)?(?:no|not enough|n't enough|insufficient) (?:\w+ )?(?:information|mention))"
    r"(?!.*(?:;|\b(?:but|though|although)\b)))",
    re.IGNORECASE,
)

_LEAD_IN = r"(?:(?:In|On|At|By|After|Before|During|From|Since|As|Born) [^,]{1,60}, |(?:However|Later|Also|Then), )?"
_IT = r"it(?! (?:is|was|seems|follows) (?:\w+ )?(?:to|that)\b| takes| took)"  # not as in "It is clear that"
_PRONOUN = re.compile(rf"{_LEAD_IN}(?i:(?P<one>s?he|his|her)|(?P<many>they|their)|its|{_IT})(?= )")
_POINTS_BACK = re.compile(rf"(?i:this|that|these|those|they|their|its|{_IT})\b")
_NAME = r"[A-ZÀ-Þ][\w.'’-]*+(?: (?:(?:de|van|von|der|da|di|of|al|bin) )?[A-ZÀ-Þ][\w.'’-]*+){0,5}+"
_VERB = r"(?:is|are|was|were|has|have|had|can|will|does|did|won|wrote|became|began|made|took|led|[a-z]{2,}(?:ed|s))\b"
_SUBJECT = re.compile(
    rf"[\"“]?{_LEAD_IN}(?P<subject>(?:[Tt]he|[Aa]n?)(?: [\w'’-]+){{1,4}}?|(?P<name>{_NAME}))"
    rf"(?:(?:,[^,(]*)? \(|(?:, [^,]+,| also)? {_VERB})"
)
_NAMED_LATER = re.compile(rf"\b(?:by|is|was) (?=\w+ [A-Z])({_NAME})")
_NO_NAME = re.compile(r"\w+(?:s|ing)|Mr|Dr|Police|People|Children")  # what else opens a sentence with a capital


class Claim(NamedTuple):
    before: str
    """The claim before it, if it opens with a word that points back, such as "This"."""
    alone: str

    @property
    def whole(self) -> str:
        return " ".join(self).lstrip()


def claims_of(steps: Sequence[str]) -> Iterator[Claim | None]:
    """None for a step that claims nothing."""
    previous = ""
    for step in resolved([_ATTRIBUTION.sub("", step).replace("’", "'") for step in steps]):
        if _NO_CLAIM.match(step) or not any(map(str.isalnum, step)):
            yield None
            continue
        yield Claim(previous if _POINTS_BACK.match(step) else "", step)
        previous = step


def resolved(sentences: Sequence[str]) -> Iterator[str]:
    """Replaces an opening "he" or "she" by the last name, or else like "it" and "they" by the last subject.

    In doubt it stays.
    """
    person = subject = ""
    for sentence in sentences:
        if pronoun := _PRONOUN.match(sentence):
            fits = bool(pronoun["many"]) == subject.endswith("s")
            referent = subject * fits
            if pronoun["one"]:
                referent = person = person or referent
                subject = ""
            if referent:
                lead_in, space, word = pronoun[0].rpartition(" ")
                owns = word.lower() in ("his", "her", "its", "their")
                sentence = lead_in + space + referent + "'s" * owns + sentence[pronoun.end() :]
        else:
            found = _SUBJECT.match(sentence)
            subject, name = found.group("subject", "name") if found else ("", None)
            if name and name.split()[0].lower() in FUNCTION_WORDS - {"the"}:
                subject = ""
            elif name and name not in person:
                person = "" if _NO_NAME.fullmatch(name) else name
            elif not name and (later := _NAMED_LATER.search(sentence)):
                person = later[1].rstrip(".")
        yield sentence
