"""Unwraps a reply: its thinking, end marks, JSON and tags, and any talk about other questions."""

import json
import re
from collections.abc import Iterator

from holdwater.replies.questions import Asked
from holdwater.replies.terms import terms

_IS_ANSWER = re.compile(
    r"(?:(?:final|exact|short|correct|best|my|predicted|selected)[_ -]?)?"
    r"(?:answers?|guess|choice|option|result|prediction|verdict)(?:[_ ]?(?:letter|choice))?",
    re.IGNORECASE,
)
_IS_CONFIDENCE = re.compile(
    r"(?:overall[_ ]?)?(?:confidence|probability|certainty)(?:[_ ]?(?:score|level))?", re.IGNORECASE
)
_OBJECT = re.compile(r"(?:```(?:json)?\s{0,9})?\{(?=\s{0,40}([\"'])[\w -]{1,40}\1 ?:)")
_JSON_TOKEN = re.compile(r"(\"(?:[^\"\\]|\\.)*+\"?|'(?:[^'\\]|\\.)*+'?|[\w.%/+-]++)(\s*+:)?|[{}\[\]]", re.DOTALL)
# Models seldom double the backslash of LaTeX, so `\frac` holds no form feed.
_ESCAPE = re.compile(r"\\(?:[\\\"/]|u[\da-fA-F]{4}|n(?!eq?\b)|t(?![a-z]))")
_CONFIDENCE_TAG = re.compile(r"<(confidence|probability)>\s*+([^<]{1,40})</\1>", re.IGNORECASE)
_ECHOED_TAGS = re.compile(r"<answer> ?(?:and|\.\.\.|answer here|your answer(?: here)?) ?</answer>")
_ANSWER_TAG = re.compile(r"[<\[](/?)(?:(?:final[_ ]?)?answer(?=>)|choice(?=>)|(?-i:ANSWER))[>\]]", re.IGNORECASE)
# Only after an answer. Anywhere else, a probability is part of the working.
_PROBABILITY = re.compile(
    r"((?:answer|guess)(?:\W{0,3}:| is)[\s*]{0,6}[^\s*][^\n]{0,200}?|^[^\n:=]{1,30}(?=\n[^\n]++\s*+$))"
    r"[\s,;(*]{1,9}(?:probability|certainty)\**+ ?:\**+ ?(?=[\d.])([\d.]++ ?%?)\)?",
    re.IGNORECASE,
)
_NEXT_QUESTION = re.compile(
    r"\n[#* \[]{0,6}(?:Q|Question|QUESTION|Problem|Instruction|Human|User)(?: ?\d{1,3})?(?:\*{0,2}[:\]]|\.(?= ))"
)
_OPEN_ANSWER = re.compile(r"<answer>(?=\s*+[^\s<][^<]{0,200}+$)(?! and | tag)")
_LISTED_ANSWER = re.compile(r"(?<=<answer>)(?:\s*+\w[^\s<:]*+(?: [^\s<:]++){0,2}(?= ?[\n<])){2,}+\s*+(?=</answer>)")
_NEXT_TAG = re.compile(r"(?<=<answer>)([^<]{1,200}+)</answer>\s*+<answer>(?!\1<)")
_EMPTY_TAG = re.compile(r"<answer>\s*+</answer>\s*+$")
_RUN_ON_TURN = re.compile(r"\. ?(?:Q|Human): |\nuser\n")
_CLOSING_A = re.compile(r"(?:\n|(?<=\.) )A: (?=\S++(?: \S++){0,2}\s*+$)")  # As GSM8K's first solutions end.
_STATED = re.compile(r"answer(?: is|\**+:| and overall)|####|\\boxed", re.IGNORECASE)
_SAME_QUESTION = 0.8
_TAG = re.compile(r"(?:<|◁|\[(?=/?(?-i:THINK)))(/?)(?:\w{2,8}:)?think(?:ing)?[>\]▷]", re.IGNORECASE)
_OPENS_THOUGHT = re.compile(
    r"<(?:\|begin_of_thought\|>|\|channel>thought|\|START_THINKING\|>|unused94>thought|thought>)"
)
_CLOSES_THOUGHT = re.compile(r"<(?:\|end_of_thought\||channel\||\|END_THINKING\||unused95|/thought)>")
_CHANNEL = re.compile(
    r"(?:<\|(?:end|call)\|>\s?)?(?:<\|start\|>[^<]{0,80})?<\|channel\|>(\w++)[^<]{0,80}(?:<\|constrain\|>\w++)?"
    r"<\|message\|>"
)
# What follows the end of a turn is padding, or a turn that the model made up.
_END_OF_TURN = re.compile(
    r"<[|｜](?![^<>]{0,30}(?:box|tool|search))[^<>]{0,30}(?i:end|eo[mst]|pad|user|return|call)[^<>]{0,30}[|｜]>"
    r"|<(?:end_of_turn|turn\||(?:seed:)?eos|pad|/s)>"
)
_START_OF_TURN = re.compile(
    r"(?:\s*+<(?:[|｜](?!begin_of_box)[^<>]{1,40}|/?s|[be]os|pad|start_of_turn)>(?:assistant|model(?=\n))?)++"
)
# What is left of gpt-oss's channels once a server has dropped the special tokens.
_BARE_ANALYSIS = re.compile(r"(?:assistant)?analysis(?=\s?[A-Z]|\d)")
_BARE_FINAL = "assistantfinal"


def usual_form(text: str, asked: Asked) -> str:
    if "<" in text or "ANSWER]" in text:
        text = _CONFIDENCE_TAG.sub(lambda tag: f"\nOverall confidence: {tag[2].strip()}\n", text)
        text = _OPEN_ANSWER.sub("\nFinal answer: ", _ECHOED_TAGS.sub("tags", _ANSWER_TAG.sub(r"<\1answer>", text)))
        text = _EMPTY_TAG.sub("\nFinal answer:", _NEXT_TAG.sub(r"\1, ", text))
        text = _LISTED_ANSWER.sub(lambda lines: lines[0].strip().replace("\n", ", "), text)
    if "Q: " in text or "Human: " in text or "\nuser\n" in text:
        text = _RUN_ON_TURN.sub(".\nQ: ", text)
    if _NEXT_QUESTION.search(text):
        text = _own_part(text, asked)
    if "A: " in text[-80:] and not asked.options:
        text = _CLOSING_A.sub("\nAnswer: ", text)
    if "{" in text and ('":' in text or "':" in text or '" :' in text):
        text = "".join(_without_json(text))
    if "robability" in text or "ertainty" in text:
        text = _PROBABILITY.sub(r"\1\nOverall confidence: \2", text)
    return text


def _own_part(text: str, asked: Asked) -> str:
    """A base model runs on into questions of its own. Other models go through the prompt's examples first."""
    text = "\n" + text
    marks = list(_NEXT_QUESTION.finditer(text))
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    opening = text[: marks[0].start()]
    parts = [(text[mark.start() : end], text[mark.end() : end]) for mark, end in zip(marks, ends, strict=True)]
    ours = next((at for at, (_, body) in enumerate(parts) if _repeats(body, asked)), None)
    if ours is not None and _STATED.search(parts[ours][1]):
        follows_answers = ours or _STATED.search(opening)
        return parts[ours][0] if follows_answers else opening + parts[ours][0]
    if _STATED.search(opening) and not opening.rstrip().endswith(":"):
        # An interim answer, where a model questions itself on the way to its final one.
        is_interim = "final answer" not in opening.lower() and "final answer" in parts[-1][1].lower()
        return text if is_interim and "answer is" not in opening.lower() else opening
    is_turn = opening.strip() and opening.endswith("\n") and not opening.rstrip().endswith(":")
    if is_turn and ours is None and (opening.count(" ") < 3 or re.search(r"\d\D{0,30}$", opening[-40:])):
        return text if "final answer" in parts[-1][1].lower() else opening
    return text


def _repeats(body: str, asked: Asked) -> bool:
    """Whether a part opens with the question that was asked, with all its numbers."""
    own = _NEXT_QUESTION.split("\n" + asked.text)[-1].strip().partition("\n")[0]
    wanted, said = set(terms(own)), set(terms(body[: len(own) * 3 // 2 + 10]))
    lacking = wanted - said
    return bool(wanted) and len(lacking) <= (1 - _SAME_QUESTION) * len(wanted) and not any(map(str.isdigit, lacking))


def _without_json(text: str) -> Iterator[str]:
    start = 0
    while found := _OBJECT.search(text, start):
        fields, end = _fields(text, found.end())
        lines = _lines(fields)
        yield text[start : found.start()] + "\n" + lines if lines else text[start:end]
        start = end
    yield text[start:]


def _fields(text: str, start: int) -> tuple[list[tuple[str, list[str]]], int]:
    """Each key at any depth with its plain values, and the object's end. It may be cut off, or be Python's."""
    fields: list[tuple[str, list[str]]] = [("", [])]
    depth = 1
    for token in _JSON_TOKEN.finditer(text, start):
        if not token[1]:
            depth += 1 if token[0] in "{[" else -1
            if not depth:
                return fields, token.end()
        elif token[2]:
            key = token[1].strip("\"'")
            if not (key == "value" and _IS_ANSWER.fullmatch(fields[-1][0]) and not fields[-1][1]):
                fields.append((key, []))
        elif token[1] not in ("null", "None"):
            value = token[1][1:].removesuffix(token[1][0]) if token[1][0] in "\"'" else token[1]
            fields[-1][1].append(_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), value))
    return fields, len(text)


def _lines(fields: list[tuple[str, list[str]]]) -> str | None:
    keys = [at for at, (key, _) in enumerate(fields) if _IS_ANSWER.fullmatch(key)]
    if not keys:
        return None
    answer = max(keys, key=lambda at: ("final" in fields[at][0].lower(), "answer" in fields[at][0].lower(), at))
    lines, closing = [], [f"Final answer: {' '.join(', '.join(fields[answer][1]).split()) or 'unknown'}"]
    for at, (key, values) in enumerate(fields):
        if _IS_CONFIDENCE.fullmatch(key):
            closing[1:] = [f"Overall confidence: {value}" for value in values[:1]]
        elif at != answer and key.lower() != "question":
            lines += [value for value in values if not value.isdigit()]
    return "\n".join([*lines, *closing, ""])


def split_thinking(text: str) -> tuple[str, str, bool]:
    """Return the thinking, the visible text, and whether a block was left open."""
    if "\x1b" in text:  # Colours, in text saved from a terminal, whose codes would be read as numbers.
        text = re.sub(r"\x1b\[[0-9;?]*+[A-Za-z]", "", text)
    if "Ġ" in text and " " not in text:  # Tokens that were joined, and not decoded.
        text = text.replace("Ġ", " ").replace("Ċ", "\n")
    if "<" in text:
        text = _CLOSES_THOUGHT.sub("</think>", _OPENS_THOUGHT.sub("<think>", text))
        if "<|channel|>" in text:
            text = _CHANNEL.sub(lambda channel: "</think>" if channel[1] == "final" else "<think>", text)
        text = _END_OF_TURN.split(text[start.end() :] if (start := _START_OF_TURN.match(text)) else text, maxsplit=1)[0]
    if _BARE_FINAL in text or _BARE_ANALYSIS.match(text):
        thoughts, final, said = text.partition(_BARE_FINAL)
        return thoughts.removeprefix("assistant").removeprefix("analysis").strip(), said.strip(), not final
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return "", text, False
    first, *rest = _TAG.split(text)
    if not rest:
        return "", text, False
    thinking: list[str] = []
    visible: list[str] = []
    # A closing tag that comes first ends a block which the prompt opened.
    (thinking if rest[0] else visible).append(first)
    for closes, piece in zip(rest[::2], rest[1::2], strict=True):
        (visible if closes else thinking).append(piece)
    return "\n".join(thinking).strip(), "\n".join(visible).strip(), not rest[-2]
