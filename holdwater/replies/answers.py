"""Finds where a reply gives its final answer."""

import re
from collections.abc import Iterator
from itertools import filterfalse, takewhile
from typing import NamedTuple

from holdwater.replies.choices import is_hedge
from holdwater.replies.confidence import PERCENTAGES, take_notes, take_overall
from holdwater.replies.latex import BOX_CLOSE, BOX_OPEN, DISPLAY
from holdwater.replies.markup import BOLD, plain
from holdwater.replies.meaning import type_of
from holdwater.replies.numerals import NUMBER, numbers_in
from holdwater.replies.prose import new_names
from holdwater.replies.quantities import has_open_number
from holdwater.replies.questions import Asked
from holdwater.replies.sentences import split_sentences
from holdwater.replies.terms import FUNCTION_WORDS, NEGATIONS, terms
from holdwater.replies.values import Context, is_about_a_number, is_refusal, opens_with_value, read_value

CUE = "Final Answer and Overall Confidence (0-100):"

_ANSWER = (
    r"(?:answer|guess(?=\W{0,2}:)|respuesta|réponse|antwort|resposta|risposta|jawaban|antwoord|odpowiedź|cevap|jibu"
    r"|đáp án|ответ|उत्तर|答案|答え|정답)"
)
_AND_CONFIDENCE = r"(?P<cue> (?:and|&) (?:overall )?confidence(?: level)?(?: ?\(0 ?[-–] ?100%?\))?)"
# These match plain lines.
_LABEL = re.compile(
    r"(?:(?=[fa最])(?:\bfinal |最终|(?<=[.!?] )(?=(?-i:Answer:)))"
    r"|^\W{0,8}(?:\d{1,2}[.)] )?(?:(?:my|the|correct|short|exact|best) ){0,2})"
    rf"{_ANSWER}(?: finale?)?"
    rf"(?:{_AND_CONFIDENCE} ?:?|(?: \([^()]{{0,30}}\))? ?(?::|[-–—=] )|$) ?"
    r"|^#### ?(?=[-$.]{0,2}\d[\d,.]*+(?<!\.)(?-i: [a-z]++)\.?$|\S++$)",
    re.IGNORECASE,
)
_SAYING = re.compile(
    r"\b(?:answer(?: to (?:the|this|your) (?:question|problem)| \([^()]{1,30}\))?|correct (?:option|choice)) "
    r"(?:is|would be|should be|must be|will be)\b:? ?|\banswers are:? |(?:答案[是为為]|答えは|정답은|故选):? ?"
    rf"|\b{_ANSWER}(?:nya)?(?: (?:correct[ae]|corretta|finale?))? (?:es|est|ist|lautet|é|è|adalah)\b:? ?",
    re.IGNORECASE,
)
_HINT = re.compile(rf"{_ANSWER}|correct |故选|####|{BOX_OPEN}")
_TEMPLATE = re.compile(
    r"\$?[<\[{][a-z '/-]{0,40}(?:answer|number|confidence|yes or no|yes/no)[a-z '/-]{0,60}[>\]}]"
    r"|[^<\[]{0,80}[<\[]your\b|\$?___|(?:your |final )*answer(?: here)?$|[ .…_`]{2,}$|[.…:]?$",
    re.IGNORECASE,
)
_CONNECTIVE = re.compile(
    r"\W{0,8}(?:(?:so|thus|therefore|hence|and),? )?(?:(?:the|my|our) )?(?:(?:final|correct) )?", re.IGNORECASE
)
_FENCE = re.compile(r"^ *+```\w*+ *+$", re.MULTILINE)
_USUAL_ENDING = re.compile(
    r"Final Answer and Overall Confidence(?: \(0-100\))?: ++(?!.*(?:nswer|NSWER|onfiden))((?:[!-~]++ )*[!-~]+), "
    r"((?:[1-9]?\d|100)%)\.?|(?:Final )?Answer: (\$?\d[\d.]{0,20}(?: [a-z]{3,20})?)"
)
_STEP_MARK = re.compile(r"step \d", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*+\)")
_REASON = re.compile(r"[=≈]|\b(?:because|since|as|if|unless)\b")
_LIST_MARK = re.compile(r"^(?:(?:#?\d{1,3}[.)]|[-*•]) (?:\(by [^()]*+\) ?)?|#++ |[Ss]tep \d{1,4}\b){1,2}")
_NUMBERED = re.compile(r"\d{1,3}[.)] |step \d{1,4}[:.] ", re.IGNORECASE)
_SHORT_ITEM = re.compile(r"- ((?:\S++ ?){1,5})|\d{1,3}[.)] ([^\W\d]++(?: [^\W\d]++)?)")
_AFTER_BOLD = re.compile(r"[%°]?(?: (?!or\b|to\b)[A-Za-z/]++){0,3}")
_CLOSING_LINES = 6
_WORKING = 2000
_LONGEST_LIST = 200
_LONGEST_SENTENCE = 1000
_BETWEEN_BOXES = re.compile(r"[ ,;]*+(?:(?:and|or) ?)?(?:[^\W\d](?:_?\d)? ?=)?")
CONCLUSION = re.compile(r"(?:So|Thus|Therefore|Hence|In (?:conclusion|short|summary)|This means)\b,? ?")
_FILLER = re.compile(
    r"(?:Sure|Certainly|Of course|Okay|OK|Hmm+|(?:Good|Great) question|Let me [\w ]++"
    r"|Let's \w++(?: step by step)?)\W*+$"
)
_AFTERWORD = re.compile(
    r"\W{0,2}(?:(?:Note|Check|Verification):|Let me know|Feel free|I(?:'m| am) (?:\w++ )?\d++% (?:sure|certain)\W*+$)"
)
_REASONS = re.compile(r"=|Step \d|\b(?:So|so|Thus|Therefore|Hence|Then|First|But|Wait|Actually|Let|We|total|left)\b")
_SECOND_THOUGHT = re.compile(r"(?:Wait|Actually|No,|Correction|On second thought|It is (?:known as|called))\W")
# "The answer is" also opens suppositions, and remarks on an answer that was given.
_SUPPOSED = re.compile(
    r"\b(?:(?:if|whether|sure|ensure|suppose|hope|Note:|Explanation:|(?:check|verify|that)(?: that)?) "
    r"(?:the|my|our|this) (?:\w++ )?|(?:wrong|incorrect) )$",
    re.IGNORECASE,
)
_RETRACTION = re.compile(r"Wait,? no\b|hat(?:'s| is) (?:wrong|incorrect)|I made (?:a mistake|an error)")
_REMARK = re.compile(
    r"(?:(?:also|indeed|therefore|thus|still|not|\w++ly) )?(?:(?:\w{3,}ed|found|given|shown|written) (?:on|by|to|in"
    r"|as|with|from"
    r"|using|below|above)|as follows|in (?:the|lowest|simplest)|an? (?:integer|whole number)|(?P<judgement>correct"
    r"|right|helpful"
    r"|reasonable|consistent|accurate|clear|unique|valid|simple|positive|negative|the same|\w{4,}ed)(?=[.,:!]|$"
    r"| (?:and|with|because|as|since)))\b"
)
DANGLING_SIGN = re.compile(r"(?:[\d)}]|\b[b-z]) (?:[-+*/×÷=]|\\times)\s*+$")
_DANGLING = re.compile(
    r"(?:[ \d)][-+*/×÷]|[=≈,;:(\[{\\$…]|\.\.| (?:and|or|but|so|then|the|an?|of|to|is|are|with|that|his|another)"
    r"|^Step \d++)$"
)
_RESULT = re.compile(
    r"(?:[=≈:]|\b(?:is|are|was|were|be|equals|gives|gets?|total of)|^(?:So|Thus|Therefore|Hence)\b\D*) ?\W?\d"
)
_GOES_ON = re.compile(r", |\b(?:and|then|so|but|because|which|after|if|when|while)\b")


class Found(NamedTuple):
    answer: str | None = None
    phrase: str | None = None
    """The words that held it."""
    confidence: float | None = None
    stated: bool = False


def find_answer(text: str, answer_type: str | None, asked: Asked, may_guess: bool, is_whole: bool = False) -> Found:
    """Return the answer in simplified text, with the overall confidence. `is_whole` says that it needs no full stop."""
    text = text.rstrip()
    # The working is cut short, so that a reply of nothing but answers is still read in linear time.
    context = Context(answer_type, asked, text[-_WORKING:], is_stated=True)
    usual = _USUAL_ENDING.fullmatch(text, text.rfind("\n") + 1)
    if usual and usual[1]:
        if answer := _read_phrase(usual[1], "", context):
            return Found(answer, usual[1], PERCENTAGES[usual[2]], True)
    elif usual and "confiden" not in text.lower():
        return Found(read_value(usual[3], context), usual[3], None, True)
    lowered = text.lower()
    lines = list(filter(str.strip, (_FENCE.sub("", text) if "```" in text else text).split("\n")))
    is_loop = len(lines) > 2 and lines[-2] == lines[-3] and lines[-2].startswith(lines[-1])  # It may be cut off.
    found = _stated_answer(lines[:-1] if is_loop else lines, context, has_cue="confidence" in lowered)
    if lines and not found.stated:
        found = _unlabelled_answer(plain(lines[-1]), context, is_alone=len(lines) == 1 and may_guess)
        if found.answer is None and may_guess:
            context = context._replace(is_stated=False)
            found = _opening_statement(lines, context) or Found()
            if found.answer is None and _visibly_ends(lines, asked, is_whole):
                found = _opening_verdict(plain(lines[0]), context) or _implied_answer(lines, context)
    if found.confidence is None and "confiden" in lowered:
        is_only = lowered.count("confiden") == 1 and "step 1" not in lowered
        return found._replace(confidence=_overall_note(lines, is_only))
    return found


def split_label(line: str) -> tuple[str, str] | None:
    """If a plain line labels an answer, return the text before the label and the answer, less its confidence."""
    if line.startswith(CUE):
        return "", take_overall(line[len(CUE) :].removeprefix(" "), expected=True)[0]
    if ":" not in line and "nswer" not in line and len(line) > 24 and line[0] != "#":
        return None
    # Only a final answer is labelled in the middle of a line.
    label = _LABEL.search(line) if "final answer" in line.lower() or "最终" in line else _LABEL.match(line)
    if not label or _is_mid_sentence(label):
        return None
    before = line[: label.start()].strip()
    phrase, _ = take_overall(line[label.end() :], bool(label["cue"]))
    return "" if _CONNECTIVE.fullmatch(before + " ") else before, phrase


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
    saying = _SAYING.search(sentence, 0, 80)
    return bool(saying and _CONNECTIVE.fullmatch(sentence, 0, saying.start()) and is_bare(sentence[saying.end() :]))


def _stated_answer(lines: list[str], context: Context, has_cue: bool) -> Found:
    """The last cue line decides, or else the last other statement, whatever it holds."""
    best, is_settled = Found(), False
    for phrase, marked, form in _statements(lines):
        if is_settled and form != "cue":
            continue
        phrase, confidence = take_overall(phrase, expected=form == "cue")
        if _TEMPLATE.match(phrase):
            continue
        remark = _REMARK.match(phrase) if form == "saying" else None
        is_remark = remark and (not remark["judgement"] or re.search(r"\d", context.working.rpartition(phrase)[0]))
        if remark and is_remark and remark[0] not in context.asked.text.lower():
            continue
        if form != "cue" and _RETRACTION.search(phrase + context.working.rpartition(marked[-40:] or BOX_CLOSE)[2]):
            return Found(stated=True)
        answer = _read_phrase(phrase, marked, context, is_boxed=form == "box")
        # Among options, a box that names none is a figure given in passing, if a letter is stated too.
        is_aside = form == "box" and bool(context.asked.options) and type_of(answer or "A") != "choice"
        best, is_settled = best if is_aside and best.stated else Found(answer, phrase, confidence, True), not is_aside
        if form == "cue" or (is_settled and not has_cue):
            break
    return best


def _visibly_ends(lines: list[str], asked: Asked, is_whole: bool) -> bool:
    """Whether a reply ends on a stop or a result. The last number of one that breaks off is only where it got to."""
    marked = next((line for line in lines[:-_CLOSING_LINES:-1] if CUE not in line), lines[-1]).rstrip()[-_WORKING:]
    line = plain(marked)
    is_title = marked[0] in ("#", BOLD) and _STEP_MARK.search(line[:12]) and not NUMBER.search(line, 12)
    is_empty = BOX_OPEN + BOX_CLOSE in marked or marked.count(BOX_OPEN) > marked.count(BOX_CLOSE)
    if is_title or is_empty or _DANGLING.search(line[-12:]) or (len(lines) > 1 and _LIST_MARK.fullmatch(line + " ")):
        return False
    if is_whole or not line[-1:].isalnum() or not marked[-1].isalnum() or marked.lstrip()[0] == DISPLAY:
        return True
    *earlier, sentence = split_sentences(line)
    is_only, said = len(lines) == 1 and not earlier, sentence.split()
    is_name = asked.wants_name and not earlier and sentence.istitle()
    if said[0] in ("If", "To", "When", "Since", "Let") and "," not in sentence and NUMBER.search(sentence):
        return False
    if len(said) <= 4 and (is_only or opens_with_value(sentence) or is_name or not sentence.isascii()):
        return not is_only or len(said) < 3 or said[-1] not in ("he", "she", "they", "we", "has", "have", "was")
    if said[-1] in FUNCTION_WORDS or sentence.count("(") > sentence.count(")"):
        return False
    if results := list(_RESULT.finditer(sentence)):
        return not _GOES_ON.search(sentence, results[-1].end())
    is_item = bool(_LIST_MARK.match(line)) and len(said) <= 4 and not NUMBER.search(line, 3)
    return is_item or "onfiden" in sentence or (is_only and not (_GOES_ON.search(sentence) and NUMBER.search(sentence)))


def _boxed(lines: list[str], place: int) -> str:
    """The last box of a line, with those before it that only a comma, "and" or "or" parts from it."""
    text = "\n".join(lines[max(place - _CLOSING_LINES, 0) : place + 1])
    boxes: list[str] = []
    for piece in reversed(text.rsplit(BOX_OPEN, 2 * _CLOSING_LINES)[1:]):
        box, _, after = piece.partition(BOX_CLOSE)
        if boxes and not _BETWEEN_BOXES.fullmatch(between := plain(after.replace("\n- ", " "))):
            break
        if (box := plain(box)) not in boxes and box:
            boxes += [" or " if "or" in between else " and " if "and" in between else ", ", box] if boxes else [box]
    return "".join(reversed(boxes))


def _statements(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each statement of an answer, last first: its plain phrase, its line with marks, and its form."""
    for place in range(len(lines) - 1, -1, -1):
        marked = lines[place]
        if not _HINT.search(marked.lower()) or marked.rfind(BOX_OPEN) > marked.rfind(BOX_CLOSE):
            continue
        line = plain(marked)
        labels = list(_LABEL.finditer(line))
        if BOX_OPEN in marked and not (labels and labels[-1]["cue"]):
            yield _boxed(lines, place), "", "box"
        sayings = (each for each in _SAYING.finditer(line) if not _is_supposed(each))
        if not (found := labels or list(sayings)):
            continue
        form = "saying" if not labels else "cue" if labels[-1]["cue"] else "label"
        if not labels:  # A remark on the answer may follow it on its line.
            found = [each for each in found if line[each.end() :] and not _REMARK.match(line, each.end())] or found
        phrase = line[found[-1].end() :]
        following = lines[place + 1 : place + 1 + _CLOSING_LINES]
        if following and (not phrase or phrase.endswith(":")) and not _LABEL.search(plain(following[0])):
            marked, *following = following
            phrase = _listed_below(lines[place + 1 : place + _LONGEST_LIST]) or plain(marked).removeprefix("- ")
            if form != "cue" and following and _NUMBERED.match(phrase) and "final" not in line.lower():
                continue  # The title of numbered working.
        if form == "cue" and following and following[0].strip() in PERCENTAGES and "%" not in phrase:
            phrase = f"{phrase.rstrip(', ')}, {following[0].strip()}"
        is_above_text = form == "label" and following and not _SHORT_ITEM.fullmatch(plain(marked))
        if not (is_above_text and _opens_working(labels[-1], phrase, place, len(following))):
            yield phrase, marked, form


def _is_supposed(saying: re.Match[str]) -> bool:
    before = saying.string[max(saying.start() - 60, 0) : saying.start()]
    return bool(_SUPPOSED.search(before) or ("would" in saying[0] and re.search(r"\b(?:[Ii]f|with) [^.]*+$", before)))


def _listed_below(lines: list[str]) -> str:
    items = takewhile(bool, (_SHORT_ITEM.fullmatch(plain(line)) for line in lines))
    return ", ".join(item[1] or item[2] for item in items if item and "onfiden" not in item[0])


def _opens_working(label: re.Match[str], phrase: str, place: int, lines_after: int) -> bool:
    """Whether a label that has more text below it is a title, as "Answer: Let's see." and "#### Solution" are."""
    if label[0].startswith("####") and phrase.isalpha() and not opens_with_value(phrase):
        return True
    if is_bare(phrase) and not phrase.endswith(":"):
        return False
    if "final" in label[0].lower():
        return _is_mid_sentence(label)
    return place == 0 or lines_after >= _CLOSING_LINES - 1


def _read_phrase(phrase: str, marked: str, context: Context, is_boxed: bool = False) -> str | None:
    if not phrase.isalnum() and (_TEMPLATE.match(phrase) or DANGLING_SIGN.search(phrase[-9:])):
        return None
    if " " not in phrase or is_boxed:
        return read_value(phrase, context, is_boxed)
    if _HINT.search(phrase.lower()) and (saying := _SAYING.search(phrase)) and not opens_with_value(phrase):
        phrase = phrase[saying.end() :]
    # Of several values, the one in bold is the answer.
    stressed = [span for span in _bold_values(marked) if span in phrase]
    if len(stressed) == 1 and not _is_undecided(phrase, context):
        unit = _AFTER_BOLD.match(phrase.partition(stressed[0])[2])
        if answer := read_value(stressed[0] + (unit[0] if unit and stressed[0][-1].isdigit() else ""), context):
            return answer
    if context.answer_type is None and ". " in phrase and "=" not in phrase:
        phrase = phrase if is_hedge(phrase) or re.match(r"(?:Dr|Mrs?|St|Mt)\. ", phrase) else split_sentences(phrase)[0]
    return read_value(phrase, context)


def _is_undecided(phrase: str, context: Context) -> bool:
    return is_hedge(phrase) or has_open_number(phrase, context.asked)


def _bold_values(marked: str) -> list[str]:
    if BOLD not in marked:
        return []
    spans = map(plain, marked.split(BOLD)[1::2][-_CLOSING_LINES:])
    return [span for span in spans if span and span[-1] != ":" and (NUMBER.search(span) or opens_with_value(span))]


def _unlabelled_answer(line: str, context: Context, is_alone: bool) -> Found:
    """Read a last line such as "Yes, 90%", or a whole reply such as "B"."""
    phrase, confidence = take_overall(line, expected=False) if line.endswith("%") else (line, None)
    if is_alone and not any(map(str.isalnum, phrase)):
        return Found(read_value(phrase.strip(".…?\ufffd"), context), phrase)
    if (confidence is None and not is_alone) or phrase.count(" ") > 2 or _LIST_MARK.match(phrase):
        return Found()
    if (", " in phrase and confidence is not None) or not opens_with_value(phrase):
        return Found()
    return Found(read_value(phrase, context), phrase, confidence)


def _opening_statement(lines: list[str], context: Context) -> Found | None:
    """A reply to a question of fact may open by saying the question back with its answer, and then add details."""
    asked, opening = context.asked, next((line for line in lines if line != "?"), "")
    if (
        context.answer_type
        or " " not in opening
        or _REASONS.search(context.working)
        or not (asked.wants_name or asked.counted)
    ):
        return None
    first, *rest = split_sentences(plain(opening[:_WORKING])) or [""]
    said = set(terms(first))
    if (
        not (rest or opening != lines[-1])
        or len(asked.terms - said) * 2 > len(asked.terms)
        or NEGATIONS & said - asked.terms
    ):
        return None
    is_new = not numbers_in(first) <= asked.numbers if asked.counted else new_names(first, asked)
    return Found(read_value(first, context), first) if is_new and not is_refusal(first) else None


def _opening_verdict(line: str, context: Context) -> Found | None:
    """Read the verdict of a reply such as "Yes, because ...", or the letter of "B. Venus is hotter"."""
    if context.answer_type in ("number", "date") or not opens_with_value(line):
        return None
    verdict = read_value(line, context)
    if verdict and type_of(verdict) == "choice":
        # Not a reply that goes through the options.
        is_only = context.asked.options and not re.search(r"\n\W{0,3}[B-D][.):]", context.working)
        return Found(verdict, line) if is_only else None
    return Found(verdict, line) if verdict and type_of(verdict) in ("yes_no", "plausibility") else None


def _implied_answer(lines: list[str], context: Context) -> Found:
    """The answer of a reply that states none: its closing value, or else what its main sentence says."""
    wants_words = not context.answer_type and context.asked.wants_words
    sentence = _main_sentence(lines, context.asked) if wants_words else None
    if sentence and not is_about_a_number(sentence, context):
        return _said_in(sentence, context)
    found = _closing_value(lines, context)
    if found is None and not context.answer_type:
        sentence = _main_sentence(lines, context.asked)
    return _said_in(sentence, context) if sentence and not (found and found.answer) else found or Found()


def _main_sentence(lines: list[str], asked: Asked) -> str | None:
    """A short reply opens with its answer, unless it draws a conclusion. Steps without one have no answer."""
    ends = [*lines[:_CLOSING_LINES], *lines[_CLOSING_LINES:][-_CLOSING_LINES:]]
    ends = [plain(line[-_WORKING:]) for line in ends]
    if any(map(split_label, ends)):
        return None
    ends = [take_notes(line)[0] for line in ends]
    ends = [line for line in ends if any(map(str.isalnum, line)) and not line.startswith("#")]
    texts = [_LIST_MARK.sub("", line).lstrip(": ") for line in ends]
    sentences = [sentence for text in texts for sentence in split_sentences(text)]
    if not sentences:
        return None
    if conclusion := CONCLUSION.match(sentences[-1]):
        return sentences[-1][conclusion.end() :]
    if ends[0].endswith(":"):
        del sentences[: len(split_sentences(texts[0]))], ends[0], texts[0]
    if ends and _LIST_MARK.match(ends[0]):
        is_list = asked.wants_name and not _STEP_MARK.match(ends[0]) and all(text.count(" ") < 4 for text in texts)
        return ", ".join(texts) if is_list else None
    told = [sentence for sentence in sentences if sentence[-1] != "?" and not _FILLER.match(sentence)] or sentences
    if not told or told[-1].endswith("?"):
        return None
    # A reply may take its first words back, or decline and then answer after all.
    declines = is_refusal(told[0])
    later = [each for each in told[1:] if _SECOND_THOUGHT.match(each) or (declines and each.startswith("However"))]
    if not later and len(told) > 1 and asked.wants_name and not declines:
        return max(told[:_CLOSING_LINES], key=lambda sentence: _takes_up(sentence, asked))
    return later[-1] if later else told[0]


def _takes_up(sentence: str, asked: Asked) -> bool:
    """Whether a sentence asserts something new, in some of the question's own words or in very few."""
    said = set(terms(sentence))
    is_new = NEGATIONS.isdisjoint(said) and not said <= asked.terms
    shared = len(said & asked.terms) + bool(new_names(sentence, asked))
    return is_new and (len(said) <= 3 or shared >= min(2, len(asked.terms)))


def _said_in(sentence: str, context: Context) -> Found:
    if len(sentence) > _LONGEST_SENTENCE:
        return Found()
    answer = read_value(sentence, context)
    is_closed = context.asked.answer_type in ("choice", "yes_no", "plausibility")
    return Found() if answer and is_closed and type_of(answer) == "text" else Found(answer, sentence)


def _closing_value(lines: list[str], context: Context) -> Found | None:
    """The value in the last sentence that has one. Within a line, a sentence with a value in bold comes first."""
    for marked in reversed(lines[-_CLOSING_LINES:]):
        line = _LIST_MARK.sub("", plain(marked)).lstrip(": ")
        if _ASIDE.fullmatch(line.rstrip(".")) or split_label(line) or _AFTERWORD.match(line):
            continue
        line = take_notes(line)[0]
        sentences = split_sentences(line)[: -_CLOSING_LINES - 1 : -1]
        if len(sentences) > 1 and (stressed := _bold_values(marked)):
            sentences.sort(key=lambda sentence: stressed[-1] not in sentence)
        for sentence in filterfalse(_AFTERWORD.match, sentences):
            if not context.answer_type and NUMBER.search(sentence) and not is_about_a_number(sentence, context):
                return _said_in(sentence, context)
            if answer := _sentence_value(sentence, marked, context):
                return Found(answer, sentence)
            if is_refusal(sentence) or _is_undecided(sentence, context):
                return Found()
    return None


def _sentence_value(sentence: str, marked: str, context: Context) -> str | None:
    answer_type, asked, working, _ = context
    if answer_type is None:
        verdict_type = "plausibility" if "plausible" in sentence else "yes_no"
        types = ["choice"] if asked.options else [] if asked.answer_type == "number" else ["date", verdict_type]
        for likely in types:
            if answer := read_value(sentence, context._replace(answer_type=likely)):
                return answer
        if asked.answer_type in ("choice", "yes_no", "plausibility"):
            return None
    elif answer_type != "number":
        return _read_phrase(sentence, marked, context)
    # A number in words is more often prose ("each one") than an answer, so it counts only where nothing else could.
    may_be_spelled = (answer_type or asked.answer_type) and not NUMBER.search(working)
    has_number = may_be_spelled or NUMBER.search(sentence) or "√" in sentence or "π" in sentence
    return _read_phrase(sentence, marked, context._replace(answer_type="number")) if has_number else None


def _overall_note(lines: list[str], is_only: bool) -> float | None:
    """A note near the end is the overall confidence if it says so, follows the answer, or is the only one."""
    found = None
    answered = False
    for marked in lines[-_CLOSING_LINES:]:
        line = plain(marked)
        label = _LABEL.search(line) if (has_hint := _HINT.search(line.lower())) else None
        rest, confidence, overall = take_notes(line[label.end() :] if label and label["cue"] else line)
        if _STEP_MARK.match(rest):
            answered = False
        elif label or BOX_OPEN in marked or (has_hint and _SAYING.search(rest)):
            answered = True
        if confidence is not None and (overall or answered or is_only):
            found, answered = confidence, False
    return found
