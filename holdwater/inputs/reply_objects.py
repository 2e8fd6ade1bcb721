"""One reply, given as text, as steps, or as an object in the manner of the chat APIs."""

import math
import re
from typing import Any, TypedDict
from unicodedata import normalize

from holdwater.inputs.cells import BrokenRow, RawRow, is_missing, is_texts, json_value, mended

_TEXT_PARTS = ("text", "output_text", "input_text", "reasoning_text", "summary_text", "refusal")
_THINK_TAG = re.compile(r"</?think>")
# The words of OpenAI, Anthropic, Google, vLLM and Inspect. A filter or an abort cuts a reply off as a limit does.
_CUT_OFF = ("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "incomplete")
_FINISH_REASONS = {
    **dict.fromkeys((*_CUT_OFF, "content_filter", "abort"), "length"),
    **dict.fromkeys(("end_turn", "stop_sequence", "eos", "eos_token", "completed"), "stop"),
    **dict.fromkeys(("", "unknown")),
}


class GivenReply(TypedDict, total=False):
    """One that can't be read has neither text nor steps."""

    role: str
    text: str
    steps: list[str]
    finish_reason: str
    logprobs: list[float]


def given_reply(role: str, value: Any) -> GivenReply:
    if isinstance(value, str):
        return {"role": role, "text": mended(value)}
    if is_texts(value):
        return {"role": role, "steps": list(map(mended, value))}
    if isinstance(value, list):
        value = {"content": value}
    return _from_object(role, value) if isinstance(value, dict) else {"role": role}


def is_readable(reply: GivenReply) -> bool:
    return "text" in reply or "steps" in reply


def text_of(content: Any) -> str | None:
    """A message's content is text, or a list of typed parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    if not all(isinstance(part, dict) and "type" in part for part in content):
        return None
    texts = (part.get("text") or part.get("refusal") for part in content if part["type"] in _TEXT_PARTS)
    return "\n".join(text for text in texts if isinstance(text, str))


def _thinking_in(part: Any) -> str | None:
    if not isinstance(part, dict) or part.get("type") not in ("reasoning", "thinking"):
        return None
    # Where a provider hides the reasoning, the field holds ciphertext, and at most a summary can be read.
    names = ("summary",) if part.get("redacted") else ("reasoning", "thinking", "text", "content", "summary")
    return next(filter(None, (text_of(part.get(name)) for name in names)), None)


def _from_object(role: str, given: RawRow) -> GivenReply:
    if isinstance(given.get("message"), dict):  # a choice of a chat completion
        given = given | given["message"]
    content = next((given[name] for name in ("text", "content", "refusal") if not is_missing(given.get(name))), None)
    reply: GivenReply = {"role": role}
    thoughts = [text for name in ("reasoning", "reasoning_content") if isinstance(text := given.get(name), str)]
    if is_texts(content) and content:
        reply["steps"] = list(map(mended, content))
    else:
        text = text_of(content)
        if text is None and content is not None:
            return reply
        if isinstance(content, list):
            thoughts.append("\n\n".join(filter(None, map(_thinking_in, content))))
        thinking = next(filter(str.strip, thoughts), "")
        if thinking and not (text or "").lstrip().startswith("<think>"):
            text = f"<think>\n{_THINK_TAG.sub('', thinking).strip()}\n</think>\n{text or ''}"
        if text is not None:
            reply["text"] = mended(text)
    if isinstance(reason := given.get("finish_reason") or given.get("stop_reason"), str):
        word = normalize("NFKC", mended(reason)).strip().strip(".").lower()
        if known := _FINISH_REASONS.get(word, word):
            reply["finish_reason"] = known
            if known == "length" and not is_readable(reply):  # its hidden thinking used up the tokens
                reply["text"] = ""
    if logprobs := _logprobs(given.get("logprobs")):
        reply["logprobs"] = logprobs
    return reply


def _logprobs(given: Any) -> list[float] | None:
    """A single value is no list of tokens: it is a sum, or a request's setting."""
    if isinstance(given, str) and given.lstrip().startswith(("[", "{")):
        given = json_value(given)
        if given is None:
            raise BrokenRow("`logprobs` must be a JSON list, such as [-0.1, -2.5]")
    if isinstance(given, dict):
        if given and not given.keys() & {"content", "token_logprobs"}:
            raise BrokenRow("`logprobs` must be a list, or an object with `content` or `token_logprobs`")
        given = given.get("content") or given.get("token_logprobs")
    if not isinstance(given, list):
        return None
    values: list[Any] = [token.get("logprob") if isinstance(token, dict) else token for token in given]
    for number, value in enumerate(values, 1):
        if not (-math.inf < value <= 0 if isinstance(value, float) else type(value) is int and -(2**53) < value <= 0):
            raise BrokenRow(f"`logprobs` must be finite and at most 0, and token {number} has {ascii(value)[:40]}")
    return values
