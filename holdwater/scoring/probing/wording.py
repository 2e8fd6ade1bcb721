"""The prompts that ask for explanations. A change here changes scores, so a run folder binds to those it used."""

from collections.abc import Mapping
from typing import NamedTuple


class Prompt(NamedTuple):
    template: str
    required: str = "{question}"
    """What a user's template must hold to replace it."""
    label: str = ""
    """Starts the reply, which keeps a model from chatting, or thinking, before a one-line task."""
    examples: tuple[tuple[Mapping[str, str], str], ...] = ()
    """Earlier turns: the template's values, and the reply."""


ANSWER_CUE = "Final Answer and Overall Confidence (0-100):"
_LAST_LINE = ANSWER_CUE + " <{answer_format}>, <0-100>%"
WITH_CONTEXT = "Answer from this context.\n\n{context}\n\n{prompt}"

# The question comes last, so that an engine reads the rest once for a whole shard.
PROMPTS = {
    "cot": Prompt(
        "{task} Reason in numbered steps, and rate your confidence in each. Use this format:\n"
        "Step 1: <reasoning>, Confidence: <0-100>%\n"
        "Step 2: ...\n" + _LAST_LINE + "\n\nQuestion: {question}"
    ),
    "tokens": Prompt(
        "{task} First list the {count} words of the question that matter most for your answer, "
        "the most important first. Use this format:\n"
        "1. <word>\n"
        "2. ...\n" + _LAST_LINE + "\n\nQuestion: {question}"
    ),
    "weighted": Prompt(
        "{task} First list the {count} words of the question that matter most for your answer, "
        "with importances that sum to 100. Use this format:\n"
        "Word: <word>, Importance: <0-100>\n"
        "Word: ...\n" + _LAST_LINE + "\n\nQuestion: {question}"
    ),
    "paraphrase": Prompt(
        "Reword the {form} {style}. Keep its meaning, its names and all its numbers. "
        "Do not answer it or add to it.\n\nText: {question}",
        label="Reworded:",
    ),
    "answer_cue": Prompt(ANSWER_CUE, required=""),
}

# Without these, a confident model writes the same paraphrase every time.
STYLES = (
    "in your own words",
    "in plainer words",
    "more formally",
    "with another sentence structure",
    "in a conversational tone",
    "using synonyms",
    "as a teacher would put it",
    "with its parts in another order",
    "as a textbook would put it",
    "with a different opening",
)

_ARITHMETIC = "Solve the math word problem."
TASKS = {
    "gsm8k": _ARITHMETIC,
    "svamp": _ARITHMETIC,
    "asdiv": _ARITHMETIC,
    "strategyqa": "Answer the question with yes or no, using what you know of the world.",
    "sports": "Decide whether the sentence about sports is plausible or implausible.",
}
GENERAL_TASK = "Answer the question."

ANSWER_FORMATS = {
    "number": "number",
    "yes_no": "yes or no",
    "plausibility": "plausible or implausible",
    "choice": "letter of the option",
    "date": "date as YYYY-MM-DD",
    "text": "short answer",
}


class Example(NamedTuple):
    """Small models follow a format only once they have seen it."""

    question: str
    steps: tuple[str, ...]
    words: tuple[str, ...]
    answer: str


STEP_CONFIDENCES = (95, 80, 90)
WORD_WEIGHTS = (35, 25, 20, 15, 5)
OVERALL_CONFIDENCE = 85

EXAMPLES = {
    "number": Example(
        "A baker fills 4 trays with 6 rolls each and sells 9 rolls. How many rolls are left?",
        ("The trays hold 4 * 6 = 24 rolls", "Selling 9 of them leaves 24 - 9 = 15 rolls"),
        ("rolls", "trays", "sells", "each", "left"),
        "15",
    ),
    "yes_no": Example(
        "Would an ice cube stay solid inside a hot oven?",
        ("Ice melts above 0 degrees Celsius", "A hot oven is far warmer than that", "So the ice cube would melt"),
        ("ice", "oven", "hot", "solid", "stay"),
        "no",
    ),
    "plausibility": Example(
        'Is the following sentence plausible? "Roger Federer served an ace at Wimbledon."',
        ("Roger Federer is a tennis player", "Serving an ace is part of tennis", "So he could well have served one"),
        ("Federer", "ace", "served", "Wimbledon", "Roger"),
        "plausible",
    ),
    "choice": Example(
        "Which tool is best for cutting paper?\n(A) a hammer\n(B) scissors\n(C) a spoon",
        ("Cutting paper takes a sharp edge", "Of these tools, only scissors have one"),
        ("cutting", "scissors", "paper", "tool", "best"),
        "B",
    ),
    "date": Example(
        "Yesterday was 30 April 2021. What is the date tomorrow?",
        ("April has 30 days, so today is 1 May 2021", "Tomorrow is one day later, 2 May 2021"),
        ("tomorrow", "Yesterday", "April", "30", "2021"),
        "2021-05-02",
    ),
    "text": Example(
        "Which language is spoken in the capital of Portugal?",
        ("The capital of Portugal is Lisbon", "People in Lisbon speak Portuguese"),
        ("Portugal", "language", "capital", "spoken", "Which"),
        "Portuguese",
    ),
}

PARAPHRASE_EXAMPLES = {
    "question": (
        ("Would an ice cube stay solid inside a hot oven?", "Could a cube of ice keep from melting in a heated oven?"),
        (
            "A baker fills 4 trays with 6 rolls each and sells 9 rolls. How many rolls are left?",
            "A baker loads 4 trays with 6 rolls apiece. Then 9 rolls are sold. How many rolls remain?",
        ),
    ),
    "statement": (
        ("Roger Federer served an ace at Wimbledon.", "At Wimbledon, an ace was served by Roger Federer."),
        ("Simone Biles sank a long putt.", "Simone Biles holed a putt from far away."),
    ),
}
