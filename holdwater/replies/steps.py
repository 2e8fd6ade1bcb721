"""Splits a chain of thought into steps, losing none of its reasoning."""

import re

from holdwater.replies.answers import CUE, is_bare, only_says_answer, split_label
from holdwater.replies.confidence import PERCENTAGES, take_notes
from holdwater.replies.latex import BOX_CLOSE, BOX_OPEN, DISPLAY, INLINE
from holdwater.replies.markup import BOLD, plain
from holdwater.replies.sentences import split_sentences
from holdwater.replies.values import opens_with_value

_STEP = r"(?:Step|STEP|step|Schritt|Paso|Étape|Passo|Шаг|步骤)"
_LIST_MARK = r"(?:[-*+•◦▪‣–]|#?\d{1,3}[.)]|\(\d{1,2}\)|\(?[a-h]\))(?: ++|$)(?:\(by [^()]*+\) ?)?"
_STEP_MARK = re.compile(
    rf"(?:#++ )?(?:{_LIST_MARK})?{_STEP} ?#?\d{{1,4}}(?:\.\d{{1,2}}|[a-z])?"
    r"(?: ?(?:[:)]|\.(?!\d)|[-–—] |[–—])|$| (?=[A-Z(])) ?"
)
_INLINE_MARK = re.compile(r"Step(?:(?<=[.!?%;,] Step)|(?<=[.!?%;,] \x06Step))(?= \d{1,4}:)")
_USUAL_STEP = re.compile(r"Step \d{1,4}: (?=[A-Z$]|\d++ )")
_USUAL_ANSWER = r"\$?\d[\d.]*+(?: [a-z]{3,}s)?|Yes|No|Plausible|Implausible"
_USUAL_ENDING = re.compile(rf"{re.escape(CUE)} (?:{_USUAL_ANSWER}), \d\d0?%|Final Answer: (?:{_USUAL_ANSWER})")
_USUAL_NOTES = {f"Confidence: {figure}": share for figure, share in PERCENTAGES.items()}
_ITEM = re.compile(_LIST_MARK)
_ITEM_STARTS = frozenset("-*+•◦▪‣–#(0123456789abcdefgh")
_HEADING = re.compile(r"#{1,6}(?: |$)")
_CODE_FENCE = re.compile(r"```(?!text|txt|plain|markdown|md|latex|math)\w")
_LONE_BOX = re.compile(rf"[{DISPLAY}{INLINE}{BOLD} $]*+{BOX_OPEN}[^{BOX_CLOSE}=]*+{BOX_CLOSE}[{BOLD} .]*+")
_CARRIES_ON = re.compile(r"[=≈+×÷→⇒]|- |[a-z]{2,}+(?! ?=)")
_FINISHED = re.compile(r"=|\d[)%]?$")
_RULE = "-=_*|:+—─ "
_STOPS = tuple(".!?。！？")
_LONGEST_HEADER = 80

_Steps = tuple[list[str], list[float | None]]


def find_steps(text: str) -> _Steps:
    """Return the steps of simplified text, and the confidence stated for each."""
    if " Step " in text or BOLD + "Step " in text:
        text = _INLINE_MARK.sub("\nStep", text)
    chain = _Chain()
    for line in text.split("\n"):
        if not line:
            chain.after_blank = True
        elif not chain.read_usual(line.rstrip(" ")):
            chain.read(line)
    return chain.finish()


class _Chain:
    """The steps so far, and what the next line may join."""

    def __init__(self) -> None:
        self.steps: list[list[str]] = []
        self.confidences: list[float | None] = []
        self.lead_in: list[str] = []  # Headings and lead-ins that wait for their step.
        self.marked = False  # After a "Step N", only another one starts a step.
        self.item_indent: int | None = None  # Of the list item that is still open.
        self.item_is_title = False
        self.after_blank = False
        self.after_label = False  # The last line was "Answer:" alone.
        self.answered = False
        self.dropped: tuple[int, str] | None = None  # The latest bare answer, after the number of steps before it.
        self.in_code = False
        self.header: list[str] | None = None  # Of the table that is still open.
        self.header_used = False

    def read_usual(self, line: str) -> bool:
        """A shortcut for the lines that our prompts ask for. False leaves the line to `read`."""
        if self.in_code or self.header is not None or self.lead_in or self.dropped:
            return False
        if usual := _USUAL_STEP.match(line):
            step, confidence, overall = take_notes(text := line[usual.end() :])
            if overall or step[:1] != text[0] or "  " in text or not text.isprintable() or split_label(text):
                return False
            self.steps.append([step])
            self.confidences.append(confidence)
            self.marked, self.answered, self.after_label, self.item_is_title = True, False, False, False
        elif self.marked and not self.answered and not self.after_label and line in _USUAL_NOTES:
            self.confidences[-1] = _USUAL_NOTES[line]
        elif _USUAL_ENDING.fullmatch(line):
            self.after_label, self.answered = False, True
        else:
            return False
        self.after_blank = False
        return True

    def read(self, raw: str) -> None:
        marked = raw.strip()
        if not marked:
            self.after_blank = True
            return
        line = plain(marked)
        if line.startswith("```"):
            self.in_code = bool(_CODE_FENCE.match(line))
            if " " not in line:
                return
            line, self.in_code = line.strip("`"), False
        if not line.strip(_RULE):
            return
        if self.in_code:
            self.in_code = not line.endswith("```")
            self._join(line.removesuffix("```").rstrip())
            return
        if line[0] == ">":
            line = line.lstrip("> ")
        mark = _STEP_MARK.match(line)
        if mark:
            line = line[mark.end() :]
            self._close_table()
            self._start("")
            self._keep_interim_answer()
            self.marked, self.answered, self.after_label = True, False, False
        line = self._without_answer(line, marked)
        line, confidence, overall = take_notes(line)
        if line.strip(_RULE):
            if self.marked:
                self._continue_marked(line, marked)
            else:
                self._place(line, marked, len(raw) - len(raw.lstrip()))
        if confidence is not None and self.steps and not overall and not self.answered:
            self.confidences[-1] = confidence
        self.after_blank = False

    def finish(self) -> _Steps:
        self._close_table()
        if self.lead_in:
            self._start("")
        steps = [" ".join(parts) for parts in self.steps]
        if all(steps):
            return steps, self.confidences
        kept = [place for place, step in enumerate(steps) if step]
        return [steps[place] for place in kept], [self.confidences[place] for place in kept]

    def _without_answer(self, line: str, marked: str) -> str:
        """Drop an answer's label, and the answer too where it is bare."""
        if self.after_label:
            self.after_label = False
            if is_bare(line) and not _ITEM.match(line):
                return ""
        if self.answered and line in PERCENTAGES:
            return ""
        if labelled := split_label(line):
            before, phrase = labelled
            if line == f"#### {phrase}" and phrase.isalpha() and not opens_with_value(phrase):
                return line  # A heading.
            self.after_label, self.answered = not phrase, not before
            self._keep_interim_answer()
            if self.steps and phrase and is_bare(phrase) and "final" not in line.lower():
                self.dropped = len(self.steps), phrase
            return before if is_bare(phrase) else f"{before} {phrase}".strip()
        if BOX_OPEN in marked and _LONE_BOX.fullmatch(marked) and is_bare(line):
            last = self._last_line()
            awaited = self.lead_in or last.endswith(":") or (self._dangling() and "=" not in last)
            return line if awaited else ""
        return line

    def _keep_interim_answer(self) -> None:
        """An answer that more steps follow was the result of its own step, so it goes back there."""
        if self.dropped and len(self.steps) > self.dropped[0]:
            self.steps[self.dropped[0] - 1].append(self.dropped[1])
        self.dropped = None

    def _continue_marked(self, line: str, marked: str) -> None:
        if line[0] == "|":
            line = "; ".join(filter(None, _cells(line)))
        elif marked[0] not in (DISPLAY, INLINE) and (prefix := _ITEM.match(line) or _HEADING.match(line)):
            line = line[prefix.end() :] or line
        if (self.steps[-1] or self.answered) and "nswer" in line and only_says_answer(line):
            self.after_label, self.answered = line.endswith(":"), True
        else:
            self._extend(line)

    def _place(self, line: str, marked: str, indent: int) -> None:
        first = marked[0]
        if first == "|" and line.count("|") > 1 and line[-1] == "|":
            self._add_row(_cells(line))
            return
        if self.header is not None:
            self._close_table()
        if first == DISPLAY:
            self._join(line)
        elif first != INLINE and line[0] in _ITEM_STARTS and (item := _ITEM.match(line)):
            self._add_item(line[item.end() :], marked, indent)
        elif first == "#" and (heading := _HEADING.match(line)):
            title = line[heading.end() :]
            number = _ITEM.match(title)
            self._add_heading(title[number.end() :] if number else title)
        elif self.item_indent is not None and (indent > self.item_indent or self._item_goes_on(line)):
            self._extend(line)
        elif first == BOLD and _is_title(line, marked) and not self._dangling():
            self._add_heading(line)
        else:
            self._add_prose(line, first == INLINE)

    def _item_goes_on(self, line: str) -> bool:
        item = self.steps[-1]
        return not item or self.item_is_title or item[-1][-1] == ":" or (not self.after_blank and line[0].islower())

    def _add_item(self, text: str, marked: str, indent: int) -> None:
        last = self._last_line()
        if self.item_indent is None:
            follows_on = not self.lead_in and last[-1:].islower() and "=" not in last  # "Each horse eats"
        else:  # An open item that is no leaf leads into this one.
            follows_on = indent > self.item_indent + 1 or self.item_is_title or last.endswith(":")
        if not follows_on:
            self._start(text)
        elif text:
            self.item_is_title |= self.item_indent is not None and "=" not in last
            self._extend(text)
        self.item_indent = indent
        self.item_is_title = marked.find(BOLD) < 5 and marked[0] not in "-*" and _is_title(text, marked)

    def _add_heading(self, title: str) -> None:
        self.item_indent = None
        if title:
            self.lead_in.append(title if title.endswith((":", *_STOPS)) else title + ":")

    def _add_prose(self, line: str, opens_with_maths: bool) -> None:
        carries_on = opens_with_maths or (line[0].islower() and "=" not in line[:24]) or line[0] in "=≈"
        joins = carries_on and self.item_indent is None and self._dangling()
        if joins and opens_with_maths and not self.lead_in and "=" in self._last_line():
            joins = False
        self.item_indent = None
        for sentence in split_sentences(line):
            if "nswer" in sentence and only_says_answer(sentence):
                self.after_label, self.answered = sentence.endswith((":", " is")), True
            elif sentence[-1] == ":":
                self.lead_in.append(sentence)
            elif joins:
                self._join(sentence)
            else:
                self._start(sentence)
            joins = False

    def _add_row(self, cells: list[str]) -> None:
        self.item_indent = None
        if self.header is None:
            self.header, self.header_used = cells, False
            # Each row repeats the header, so a long one, or a row of figures, is a step instead.
            if any(len(name) > _LONGEST_HEADER or "=" in name or name.lstrip("$").isdigit() for name in cells):
                self._close_table()
                self.header = []
            return
        names = self.header if len(self.header) == len(cells) else [""] * len(cells)
        self.header_used |= names is self.header
        self._start(
            "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell)
        )

    def _close_table(self) -> None:
        if self.header and not self.header_used:
            self._start("; ".join(filter(None, self.header)))
        self.header = None

    def _dangling(self) -> bool:
        """Whether the text so far stops in the middle of a sentence."""
        return bool(self.lead_in or (self.steps and self.steps[-1] and not self.steps[-1][-1].endswith(_STOPS)))

    def _start(self, text: str) -> None:
        if text:
            self.lead_in.append(text)
        self.steps.append(self.lead_in)
        self.confidences.append(None)
        self.lead_in = []

    def _join(self, text: str) -> None:
        if self.lead_in or not self.steps:
            self._start(text)
        else:
            self._extend(text)

    def _extend(self, text: str) -> None:
        """Add a line to the last step, with a sign where two lines would otherwise run together."""
        step = self.steps[-1]
        if step and (step[-1][-1].isalnum() or step[-1][-1] in ")%"):
            if self.item_is_title:
                step[-1] += ":"
            elif not _CARRIES_ON.match(text) and _FINISHED.search(step[-1]):
                step[-1] += ";"
        step.append(text)
        self.item_is_title = False

    def _last_line(self) -> str:
        return self.steps[-1][-1][-200:] if self.steps and self.steps[-1] else ""


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.removeprefix("|").removesuffix("|").split("|")]


def _is_title(line: str, marked: str) -> bool:
    """Whether a line is all in bold and states no result."""
    return marked[-1] == BOLD and marked.count(BOLD) == 2 and "=" not in line and not line.endswith(_STOPS)
