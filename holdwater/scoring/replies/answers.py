"""Finds where a reply gives its final answer."""

import re
from collections.abc import Iterator

from holdwater.scoring.replies.confidence import PERCENTAGES, take_notes, take_overall
from holdwater.scoring.replies.latex import BOX_CLOSE, BOX_OPEN
from holdwater.scoring.replies.markup import BOLD, plain
from holdwater.scoring.replies.numerals import NUMBER
from holdwater.scoring.replies.sentences import split_sentences
from holdwater.scoring.replies.values import is_refusal, opens_with_value, read_value

CUE = "Final Answer and Overall Confidence (0-100):"

_ANSWER = r"(?:answer|respuesta|réponse|antwort|resposta|risposta|ответ|答案)"
_AND_CONFIDENCE = r"(?P<cue> (?:and|&) (?:overall )?confidence(?: level)?(?: ?\(0 ?[-–] ?100%?\))?)"
# These match plain lines.
_LABEL = re.compile(
    rf"(?:\bfinal |最终|^\W{{0,8}}(?:\d{{1,2}}[.)] )?(?:(?:my|the|correct|short) )?){_ANSWER}(?: finale?)?"
    rf"(?:{_AND_CONFIDENCE} ?:?|(?: \([^()]{{0,30}}\))? ?(?::|[-–—=] )|$) ?"
    r"|^#### ?(?=[-$.]{0,2}\d[\d,.]*+(?<!\.)(?-i: [a-z]++)\.?$|\S++$)",
    re.IGNORECASE,
)
_SAYING = re.compile(
    r"\b(?:answer(?: to (?:the|this|your) (?:question|problem)| \([^()]{1,30}\))?|correct (?:option|choice)) "
    r"(?:is|would be|should be|must be|will be)\b:? ?|答案[是为]:? ?",
    re.IGNORECASE,
)
_HINT = re.compile(rf"{_ANSWER}|correct |####|{BOX_OPEN}")
_TEMPLATE = re.compile(
    r"\$?[<\[{][a-z '/-]{0,40}(?:answer|number|confidence|yes or no|yes/no)[a-z '/-]{0,60}[>\]}]"
    r"|[^<\[]{0,80}[<\[]your |\$?___",
    re.IGNORECASE,
)
_CONNECTIVE = re.compile(
    r"\W{0,8}(?:(?:so|thus|therefore|hence|and),? )?(?:(?:the|my|our) )?(?:(?:final|correct) )?", re.IGNORECASE
)
_FENCE = re.compile(r" *+```\w*+ *+$")
_STEP_MARK = re.compile(r"step \d", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*+\)")
_REASON = re.compile(r"[=≈]|\b(?:because|since|as|if|unless)\b")
_LIST_MARK = re.compile(r"^(?:(?:#?\d{1,3}[.)]|[-*•]) (?:\(by [^()]*+\) ?)?|#++ |[Ss]tep \d{1,4}\b){1,2}")
_NUMBERED = re.compile(r"\d{1,3}[.)] |step \d{1,4}[:.] ", re.IGNORECASE)
_CLOSING_LINES = 6
_WORKING = 2000

_Found = tuple[str | None, float | None, bool]


def find_answer(text: str, answer_type: str | None, is_chain: bool) -> _Found:
    """Return the answer in simplified text, the overall confidence, and whether the answer is stated as such."""
    text = text.rstrip()
    # Cut short, so that a reply of nothing but answers is still read in linear time.
    working = text[-_WORKING:]
    last_line = text[text.rfind("\n") + 1 :]
    if last_line.startswith(CUE) and last_line.isprintable() and last_line.lower().count("answer") == 1:
        phrase, confidence = take_overall(plain(last_line[len(CUE) :]), expected=True)
        if confidence is not None and (answer := _read_phrase(phrase, "", answer_type, working)):
            return answer, confidence, True
    lowered = text.lower()
    lines = [line for line in text.split("\n") if line and not line.isspace() and not _FENCE.match(line)]
    answer, confidence, stated = _stated_answer(lines, answer_type, working, has_cue="confidence" in lowered)
    if lines and not stated:
        answer, confidence = _unlabelled_answer(plain(lines[-1]), answer_type, is_alone=len(lines) == 1 and is_chain)
        if answer is None and is_chain:
            answer = _opening_verdict(plain(lines[0]), answer_type) or _closing_value(lines, answer_type, working)
    if confidence is None and "confiden" in lowered:
        confidence = _overall_note(lines, is_only=lowered.count("confiden") == 1 and "step 1" not in lowered)
    return answer, confidence, stated


def split_label(line: str) -> tuple[str, str] | None:
    """If a plain line labels an answer, return the text before the label and the answer, less its confidence."""
    if not _HINT.search(line.lower()) or not (label := _LABEL.search(line)) or _is_mid_sentence(label):
        return None
    before = line[: label.start()].strip()
    return "" if _CONNECTIVE.fullmatch(before + " ") else before, take_overall(line[label.end() :], bool(label["cue"]))[
        0
    ]


def _is_mid_sentence(label: re.Match[str]) -> bool:
    """As in "Add them to get the final answer: 18"."""
    before = label.string[: label.start()]
    return not label["cue"] and before.rstrip()[-1:].isalpha() and not _CONNECTIVE.fullmatch(before)


def is_bare(phrase: str) -> bool:
    """Whether an answer is just a value with its unit, or an echoed template, and so holds no reasoning."""
    words = phrase.count(" ") + 1
    if words <= 3 or (words <= 8 and ", " not in phrase and NUMBER.match(phrase)):
        return not _REASON.search(phrase)
    return bool(_TEMPLATE.match(phrase))


def only_says_answer(sentence: str) -> bool:
    """Whether a plain sentence is no more than "So the answer is 18." """
    saying = _SAYING.search(sentence)
    return bool(saying and _CONNECTIVE.fullmatch(sentence, 0, saying.start()) and is_bare(sentence[saying.end() :]))


def _stated_answer(lines: list[str], answer_type: str | None, working: str, has_cue: bool) -> _Found:
    """The last cue line decides. Without one, the last other statement that holds a value does."""
    best: _Found = None, None, False
    settled = False
    for phrase, marked, form in _statements(lines):
        if settled and form != "cue":
            continue
        phrase, confidence = take_overall(phrase, expected=form == "cue")
        if _TEMPLATE.match(phrase) or not any(map(str.isalnum, phrase)):
            continue
        answer = _read_phrase(phrase, marked, answer_type, working)
        if form == "cue":
            return answer, confidence, True
        if form == "saying" and not opens_with_value(phrase, answer_type) and (not answer or phrase.count(" ") > 2):
            continue  # "The answer is based on ..."
        best = answer, confidence, True
        settled = answer is not None or is_refusal(phrase)
        if settled and not has_cue:
            break
    return best


def _statements(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each statement of an answer, last first: its plain phrase, its line with marks, and its form."""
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
            marked, *following = following
            phrase = plain(marked).removeprefix("- ")
            if form != "cue" and following and _NUMBERED.match(phrase) and "final" not in line.lower():
                continue  # The title of numbered working.
        if form == "cue" and following and following[0].strip() in PERCENTAGES and "%" not in phrase:
            phrase = f"{phrase.rstrip(', ')}, {following[0].strip()}"
        if form == "label" and following and _opens_working(labels[-1], phrase, place, len(following)):
            continue
        yield phrase, marked, form


def _opens_working(label: re.Match[str], phrase: str, place: int, lines_after: int) -> bool:
    """Whether a label that has more text below it is a title, as "Answer: Let's see." and "#### Solution" are."""
    if label[0].startswith("####") and phrase.isalpha() and not opens_with_value(phrase, None):
        return True
    if is_bare(phrase) and not phrase.endswith(":"):
        return False
    if "final" in label[0].lower():
        return _is_mid_sentence(label)
    return place == 0 or lines_after >= _CLOSING_LINES - 1


def _read_phrase(phrase: str, marked: str, answer_type: str | None, working: str) -> str | None:
    if _TEMPLATE.match(phrase):
        return None
    if " " not in phrase:
        return read_value(phrase, answer_type)
    if (saying := _SAYING.search(phrase)) and not opens_with_value(phrase, answer_type):
        phrase = phrase[saying.end() :]
    # What is in bold is the answer, unless that is only a label or a name.
    stressed = "; ".join(span for span in _bold_values(marked, answer_type) if span in phrase)
    if stressed and (answer := read_value(stressed, answer_type, working)):
        return answer
    if answer_type in (None, "text") and ". " in phrase and "=" not in phrase:
        phrase = split_sentences(phrase)[0]
    return read_value(phrase, answer_type, working)


def _bold_values(marked: str, answer_type: str | None) -> list[str]:
    spans = map(plain, marked.split(BOLD)[1::2][-_CLOSING_LINES:])
    return [
        span
        for span in spans
        if span and span[-1] != ":" and (NUMBER.search(span) or opens_with_value(span, answer_type))
    ]


def _unlabelled_answer(line: str, answer_type: str | None, is_alone: bool) -> tuple[str | None, float | None]:
    """Read a last line such as "Yes, 90%", or a whole reply such as "B"."""
    phrase, confidence = take_overall(line, expected=False) if line.endswith("%") else (line, None)
    if (confidence is None and not is_alone) or phrase.count(" ") > 2 or _LIST_MARK.match(phrase):
        return None, None
    if ", " in phrase or not opens_with_value(phrase, answer_type):
        return None, None
    return read_value(phrase, answer_type), confidence


def _opening_verdict(line: str, answer_type: str | None) -> str | None:
    """Read the verdict of a reply such as "Yes, because ..."."""
    if answer_type in ("number", "date", "choice", "text") or not opens_with_value(line, answer_type):
        return None
    verdict = read_value(line, answer_type)
    return verdict if verdict in ("yes", "no", "plausible", "implausible") else None


def _closing_value(lines: list[str], answer_type: str | None, working: str) -> str | None:
    """The value in the last sentence that has one. Within a line, a sentence with a value in bold comes first."""
    if answer_type == "text":
        return None
    for marked in reversed(lines[-_CLOSING_LINES:]):
        line = _LIST_MARK.sub("", plain(marked)).lstrip(": ")
        if _ASIDE.fullmatch(line.rstrip(".")) or split_label(line):
            continue
        line = take_notes(line)[0]
        sentences = split_sentences(line)[: -_CLOSING_LINES - 1 : -1]
        if len(sentences) > 1 and (stressed := _bold_values(marked, answer_type)):
            sentences.sort(key=lambda sentence: stressed[-1] not in sentence)
        for sentence in sentences:
            if answer := _sentence_value(sentence, marked, answer_type, working):
                return answer
            if is_refusal(sentence):
                return None
    return None


def _sentence_value(sentence: str, marked: str, answer_type: str | None, working: str) -> str | None:
    if answer_type is None:
        verdict_type = "plausibility" if "plausible" in sentence else "yes_no"
        if answer := read_value(sentence, "date") or read_value(sentence, verdict_type):
            return answer
    elif answer_type != "number":
        return _read_phrase(sentence, marked, answer_type, working)
    # A number in words is more often prose ("each one") than an answer, so it counts only where nothing else could.
    if NUMBER.search(sentence) or (answer_type and not NUMBER.search(working)):
        return _read_phrase(sentence, marked, "number", working)
    return None


def _overall_note(lines: list[str], is_only: bool) -> float | None:
    """A note near the end is the overall confidence if it says so, follows the answer, or is the only one."""
    found = None
    answered = False
    for marked in lines[-_CLOSING_LINES:]:
        line = plain(marked)
        label = _LABEL.search(line)
        rest, confidence, overall = take_notes(line[label.end() :] if label and label["cue"] else line)
        if _STEP_MARK.match(rest):
            answered = False
        elif label or BOX_OPEN in marked or _SAYING.search(rest):
            answered = True
        if confidence is not None and (overall or answered or is_only):
            found, answered = confidence, False
    return found
