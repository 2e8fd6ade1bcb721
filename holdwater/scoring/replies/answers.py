"""Finds where a reply gives its final answer."""

import re
from collections.abc import Iterator

from holdwater.scoring.replies.confidence import take_notes, take_overall
from holdwater.scoring.replies.latex import BOX_CLOSE, BOX_OPEN
from holdwater.scoring.replies.markup import BOLD, plain, unmarked
from holdwater.scoring.replies.numerals import NUMBER
from holdwater.scoring.replies.sentences import split_sentences
from holdwater.scoring.replies.values import is_refusal, opening_value, read_value

CUE = "Final Answer and Overall Confidence (0-100):"

_ANSWER = r"(?:answer|respuesta|réponse|antwort|resposta|risposta|ответ|答案)"
_AND_CONFIDENCE = r"(?P<cue> (?:and|&) (?:overall )?confidence(?: level)?(?: ?\(0 ?[-–] ?100%?\))?)"
# These match plain lines.
_LABEL = re.compile(
    rf"(?:\bfinal |最终|^\W{{0,8}}(?:\d{{1,2}}[.)] )?(?:(?:my|the|correct|short) )?){_ANSWER}(?: finale?)?"
    rf"(?:{_AND_CONFIDENCE} ?:?|(?: \([^()]{{0,30}}\))? ?(?::|[-–—=] )|$) ?|^#### ?(?=[-$.]{{0,2}}\d(?!\d?[.)] \w)|\S++$)",
    re.IGNORECASE,
)
_SAYING = re.compile(
    r"\b(?:answer(?: to (?:the|this|your) (?:question|problem))?|correct (?:option|choice)) "
    r"(?:is|would be|should be|must be|will be)\b:? ?|答案[是为]:? ?",
    re.IGNORECASE,
)
_HINT = re.compile(rf"{_ANSWER}|correct |####|{BOX_OPEN}")
_TEMPLATE = re.compile(
    r"[<\[{(][^<\[{(]{0,40}(?:answer|number|confidence|yes or no|yes/no)[^<\[{(]{0,60}[>\]})]|[._…]{3}", re.IGNORECASE
)
_CONNECTIVE = re.compile(
    r"\W{0,8}(?:(?:so|thus|therefore|hence|and),? )?(?:(?:the|my|our) )?(?:(?:final|correct) )?", re.IGNORECASE
)
_ASIDE = re.compile(r"\([^()]*+\)")
_REASON = re.compile(r"=|\b(?:because|since|as)\b")
_LIST_MARK = re.compile(r"^(?:#?\d{1,3}[.)] (?:\(by [^()]*+\) ?)?)?(?:[Ss]tep \d{1,3}\b)?")
_CLOSING_LINES = 6

_Found = tuple[str | None, float | None, bool]


def find_answer(text: str, answer_type: str | None, is_chain: bool) -> _Found:
    """Return the answer in simplified text, the overall confidence, and whether the answer is stated as such."""
    text = text.rstrip()
    working, _, last_line = text.rpartition("\n")
    if last_line.startswith(CUE) and last_line.isprintable() and "nswer" not in last_line[len(CUE) :]:
        phrase, confidence = take_overall(plain(last_line[len(CUE) :]), expected=True)
        if confidence is not None and (answer := _read_phrase(phrase, "", answer_type, working)):
            return answer, confidence, True
    lines = [line for line in text.split("\n") if line and not line.isspace() and "```" not in line]
    answer, confidence, stated = _stated_answer(lines, text, answer_type)
    if not stated:
        answer = _closing_answer(lines, text, answer_type) if is_chain else None
    if confidence is None and ("onfiden" in text or "ONFIDEN" in text):
        confidence = _overall_note(lines, text)
    return answer, confidence, stated


def split_label(line: str) -> tuple[str, str] | None:
    """If a plain line labels an answer, return the text before the label and the answer, less its confidence."""
    if not _HINT.search(line.lower()) or not (label := _LABEL.search(line)):
        return None
    return line[: label.start()].strip(), take_overall(line[label.end() :], bool(label["cue"]))[0]


def is_bare(phrase: str) -> bool:
    """Whether an answer is just a value with its unit, and so holds no reasoning."""
    if _REASON.search(phrase):
        return False
    words = phrase.count(" ") + 1
    return words <= 3 or bool(_TEMPLATE.match(phrase) or (words <= 8 and ", " not in phrase and NUMBER.match(phrase)))


def only_says_answer(sentence: str) -> bool:
    """Whether a plain sentence is no more than "So the answer is 18." """
    saying = _SAYING.search(sentence)
    return bool(saying and _CONNECTIVE.fullmatch(sentence, 0, saying.start()) and is_bare(sentence[saying.end() :]))


def _stated_answer(lines: list[str], text: str, answer_type: str | None) -> _Found:
    """The last cue line decides. Without one, the last other statement that holds a value does."""
    has_cue = "d overall conf" in text.lower()
    best: _Found = None, None, False
    for phrase, marked, form in _statements(lines):
        phrase, confidence = take_overall(phrase, expected=form == "cue")
        if _TEMPLATE.match(phrase) or not any(map(str.isalnum, phrase)):
            continue
        # The working is cut short so that a reply of nothing but statements is still read in linear time.
        answer = _read_phrase(phrase, marked, answer_type, text[-2000:])
        if form == "cue":
            return answer, confidence, True
        if form == "saying" and not opening_value(phrase, answer_type) and (answer is None or phrase.count(" ") > 3):
            continue  # "The answer is based on ..."
        if best[0] is None and (answer is not None or not best[2]):
            best = answer, confidence, True
            if not has_cue and (answer is not None or is_refusal(phrase)):
                break
    return best


def _statements(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each statement of an answer, last first: its plain phrase, its text with marks, and its form."""
    for place in range(len(lines) - 1, -1, -1):
        marked = lines[place]
        if not _HINT.search(marked.lower()):
            continue
        line = plain(marked)
        labels = list(_LABEL.finditer(line))
        if BOX_OPEN in marked and not (labels and labels[-1]["cue"]):
            yield plain(marked.rpartition(BOX_OPEN)[2].partition(BOX_CLOSE)[0]), "", "box"
        if not (found := labels or list(_SAYING.finditer(line))):
            continue
        form = "saying" if not labels else "cue" if labels[-1]["cue"] else "label"
        phrase = line[found[-1].end() :]
        following = lines[place + 1 : place + 1 + _CLOSING_LINES]
        if following and (not phrase or phrase.endswith(":")) and not _LABEL.search(plain(following[0])):
            marked = following[0]
            phrase = plain(marked).removeprefix("- ")
            following = following[1:]
        if form != "cue" and following and "inal" not in found[-1][0] and not is_bare(phrase):
            # An "Answer:" or a "#### Heading" that opens the working does not end it.
            if place == 0 or len(following) >= _CLOSING_LINES - 1:
                continue
        if line.startswith("####") and following and phrase.isalpha():
            continue
        yield phrase, marked, form


def _read_phrase(phrase: str, marked: str, answer_type: str | None, working: str) -> str | None:
    if " " not in phrase:
        return None if _TEMPLATE.match(phrase) else read_value(phrase, answer_type)
    if _TEMPLATE.match(phrase):
        return None
    if saying := _SAYING.search(phrase):
        phrase = phrase[saying.end() :]
    if BOLD in marked and answer_type != "text":
        stressed = [text for span in marked.split(BOLD)[1::2][:_CLOSING_LINES] if (text := plain(span)) in phrase]
        # What is in bold is the answer, unless that is only a label or a name.
        values = [span for span in stressed if NUMBER.search(span) or opening_value(span, answer_type)]
        if values and (
            answer := read_value(values[0] if len(values) == 1 else "… " + "; ".join(values), answer_type, working)
        ):
            return answer
    if answer_type in (None, "text") and ". " in phrase:
        phrase = split_sentences(phrase)[0]
    return read_value(phrase, answer_type, working)


def _closing_answer(lines: list[str], text: str, answer_type: str | None) -> str | None:
    """The value that a reply ends on, or the verdict that it opens with."""
    if not lines:
        return None
    first = plain(lines[0])
    if len(lines) == 1 and first.count(" ") < 3 and opening_value(first, answer_type):
        return read_value(take_overall(first, expected=False)[0], answer_type)
    if answer_type == "text":
        return None
    if answer_type not in ("number", "date") and opening_value(first[:40], answer_type):
        if (verdict := read_value(first, answer_type)) in ("yes", "no", "plausible", "implausible"):
            return verdict
    for marked in reversed(lines[-_CLOSING_LINES:]):
        line = _LIST_MARK.sub("", take_notes(plain(marked))[0]).lstrip(":- ")
        if _ASIDE.fullmatch(line.rstrip(".")) or (_LABEL.search(line) and _TEMPLATE.search(line)):
            continue
        stressed = unmarked(" ".join(marked.split(BOLD)[1::2]))
        for sentence in reversed(split_sentences(line)[-_CLOSING_LINES:]):
            if (
                NUMBER.search(stressed)
                and NUMBER.search(sentence)
                and not any(s in sentence for s in stressed.split()[:8])
            ):
                continue
            if answer := _sentence_value(sentence, marked, answer_type, text):
                return answer
    return None


def _sentence_value(sentence: str, marked: str, answer_type: str | None, working: str) -> str | None:
    if answer_type is not None:
        if answer_type == "number" and not NUMBER.search(sentence) and marked not in working[-len(marked) :]:
            return None
        return _read_phrase("… " + sentence if answer_type == "number" else sentence, marked, answer_type, working)
    for guess in ("date", "plausibility" if "plausible" in sentence else "yes_no"):
        if answer := read_value(sentence, guess):
            return answer
    return _read_phrase("… " + sentence, marked, "number", working) if NUMBER.search(sentence) else None


def _overall_note(lines: list[str], text: str) -> float | None:
    """A confidence on a line of its own counts as overall if it says so, follows the answer, or is the only one."""
    previous = [""] + lines
    for place in range(len(lines) - 1, max(-1, len(lines) - 1 - _CLOSING_LINES), -1):
        line = plain(lines[place])
        rest, confidence, overall = take_notes(line)
        if confidence is None:
            continue
        before = plain(previous[place])
        answered = any(_LABEL.search(said) for said in (before, line)) or BOX_OPEN in previous[place]
        alone = text.lower().count("confiden") == 1 and "step 1" not in text.lower()
        if overall or answered or alone or (not rest and only_says_answer(before)):
            return confidence
    return None
