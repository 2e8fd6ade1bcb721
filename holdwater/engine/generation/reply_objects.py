"""The one reader of a reply, whether a server sent it or a file holds it, in any API's form."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, filterfalse
from typing import Any, TypedDict
from unicodedata import normalize

from holdwater.engine.generation.protocol import whole_characters

THINKING_FIELDS = ("reasoning", "reasoning_content", "thinking")
_TEXT_PARTS = ("text", "output_text", "input_text", "reasoning_text", "summary_text")
_THINK_TAG = re.compile(r"</?think>")
_END_TOKEN = re.compile(r"<[^<>]+>|")
REASON_FIELDS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stopReason")
_WHOLE = {"stop", "stop_sequence", "end_turn", "eos", "eos_token", "end", "complete", "completed", "finished"}
_LIMITS = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "incomplete"}
_NOT_REPORTED = {"", "unknown", "none", "null", "nan", "na", "n/a", "0", "1"}  # 1 is STOP in Gemini's enum
_UNKNOWN_LOGPROB = -9999  # OpenAI's stand-in, and vLLM's floor
ROUNDING = 1e-3


class GivenReply(TypedDict, total=False):
    """One that can't be read has neither text nor steps. A dict pickles fast, and Arrow reads it."""

    role: str
    text: str
    steps: list[str]
    finish_reason: str
    cause: str
    logprobs: list[float]
    summed_logprob: float
    logprobs_fault: str
    """Why the log-probabilities that it came with are left out."""
    conversation: list[dict[str, str]]
    carried: dict[str, Any]


def as_dict(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def dicts_in(value: object) -> list[dict[Any, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def is_turns(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(turn, dict) and "role" in turn for turn in value)


def role_of(turn: dict[str, Any]) -> str:
    """Gemini calls the assistant `model`, and may leave the user's role out."""
    role = normalize("NFKC", whole_characters(str(turn.get("role") or "user"))).strip(" .").lower()
    return {"model": "assistant", "human": "user"}.get(role, role)


def is_readable(reply: GivenReply) -> bool:
    return "text" in reply or "steps" in reply


def message_of(error: object) -> str:
    inner = as_dict(error).get("error") or error
    return str(as_dict(inner).get("message") or as_dict(inner).get("code") or inner)


def text_of(content: Any) -> str | None:
    """A message's content is text, or a list of typed parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    if not all(isinstance(part, dict) and "type" in part for part in content):
        return None
    texts = (part.get("text") for part in content if part["type"] in _TEXT_PARTS)
    return "\n".join(text for text in texts if isinstance(text, str))


def content_of(message: dict[str, Any]) -> Any:
    """Gemini's parts have no type, and run on without a break."""
    parts = dicts_in(message.get("parts") or as_dict(message.get("content")).get("parts"))
    if not parts:
        return None if isinstance(message.get("content"), dict) else message.get("content")
    texts = [part for part in parts if isinstance(part.get("text"), str)]
    thinking = "".join(part["text"] for part in texts if part.get("thought"))
    said = "".join(part["text"] for part in texts if not part.get("thought"))
    return [{"type": "thinking", "text": thinking}, {"type": "text", "text": said}]


def replies_in(response: Any) -> list[dict[str, Any]]:
    """The reply objects in a whole response of OpenAI's, Anthropic's, Google's or Ollama's. Nothing else has any."""
    response = as_dict(response)
    choices = dicts_in(response.get("choices") or response.get("candidates"))
    if choices and choices[0].keys() & {"message", "text", "content", "finishReason"}:
        usage = response.get("usage")
        choices = [_with_reason(each) if usage else each for each in choices]
        choices = [choices[0] | {"usage": usage}] if len(choices) == 1 else choices
        return sorted(choices, key=lambda choice: index if isinstance(index := choice.get("index"), int) else 0)
    if "status" in response and isinstance(response.get("output"), list):
        reason = as_dict(response.get("incomplete_details")).get("reason") or response["status"]
        return [_from_items(dicts_in(response["output"])) | {"finish_reason": reason}]
    if isinstance(response.get("done"), bool) and response.keys() & {"done_reason", "created_at"}:
        unfinished = {} if response["done"] else {"done_reason": "no finish reason"}
        usage = {"prompt_tokens": response.get("prompt_eval_count"), "completion_tokens": response.get("eval_count")}
        return [{"text": response.get("response"), **response, **unfinished, "usage": usage}]
    return [response] if response.get("type") == "message" and "stop_reason" in response else []


def _with_reason(choice: dict[str, Any]) -> dict[str, Any]:
    """A server that sends a null has given up on the reply, as Ollama does when a token repeats."""
    is_null = "finish_reason" in choice and not _reason_in(choice)
    return choice | {"finish_reason": "no finish reason"} if is_null else choice


def _from_items(items: list[dict[str, Any]]) -> dict[str, Any]:
    """The Responses API's one reply, from its items of reasoning and its messages."""
    messages = [item for item in items if item.get("type") == "message"]
    messages = [item for item in messages if item.get("phase") != "commentary"] or messages
    parts = [part for item in messages for part in dicts_in(item.get("content"))]
    return {
        "content": [*(item for item in items if item.get("type") == "reasoning"), *parts],
        "finish_reason": messages[-1].get("status") if messages else None,
        "tool_calls": bool(items) and items[-1].get("type") == "function_call",
        "logprobs": [token for part in parts for token in dicts_in(part.get("logprobs"))],
    }


def read_reply(value: Any, role: str = "original", stops: Sequence[str] = ()) -> GivenReply:
    """`value` is text, steps, typed parts, turns that end in the reply, a reply object, or a response with one."""
    if isinstance(value, str):
        return {"role": role, "text": whole_characters(value)}
    if is_texts(value):
        return {"role": role, "steps": list(map(whole_characters, value))}
    if isinstance(value, list):
        value = with_fields(value, {})
    elif isinstance(value, dict) and not isinstance(value.get("text"), str) and len(inner := replies_in(value)) == 1:
        value = value | inner[0]
    return _from_object(value, role, stops) if isinstance(value, dict) else {"role": role}


def with_fields(value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """A reply object, from a reply in any form and the fields that were saved beside it. Its own fields win."""
    if is_turns(value):
        value = value[-1] if role_of(value[-1]) == "assistant" else None
    elif any(item.get("type") == "message" for item in dicts_in(value)):
        value = _from_items(dicts_in(value))
    own = value if isinstance(value, dict) else {"text": value}
    return fields | {name: each for name, each in own.items() if each is not None or name not in fields}


def _from_object(given: dict[str, Any], role: str, stops: Sequence[str]) -> GivenReply:
    given = given | as_dict(given.get("meta_info")) | as_dict(given.get("message"))  # SGLang's, and a chat's
    reply: GivenReply = {"role": role}
    reason, cause = _finish("tool_calls" if given.get("tool_calls") else _reason_in(given))
    content = given["text"] if isinstance(given.get("text"), str | list) else content_of(given)
    if is_texts(content) and content:
        reply["steps"] = list(map(whole_characters, content))
    elif (text := _with_thinking(given, content, is_cut_off=reason == "length")) is not None:
        reply["text"] = whole_characters(text)
    refusals = [each["refusal"] for each in (given, *dicts_in(content)) if isinstance(each.get("refusal"), str)]
    if any(refusals) and not text_of(content):
        return {"role": role, "finish_reason": "failed", "cause": f"the model refused: {_brief(''.join(refusals))}"}
    if cause and not (reply.get("text") or reply.get("steps")):
        return {"role": role, "finish_reason": "failed", "cause": cause}
    if reason == "length" and not is_readable(reply):  # its hidden thinking used up the tokens
        reply["text"] = ""
    if reason:
        reply["finish_reason"] = reason
    if cause:
        reply["cause"] = cause
    try:
        _add_logprobs(reply, given, stops)
    except ValueError as fault:
        reply["logprobs_fault"] = str(fault)
    return reply


def _with_thinking(given: dict[str, Any], content: Any, is_cut_off: bool) -> str | None:
    """Thinking that was taken out of the reply goes back into it."""
    text = text_of(content)
    thoughts = [given.get(name) for name in THINKING_FIELDS]
    if isinstance(content, list):
        thoughts.append("\n\n".join(filter(None, map(_thinking_in, dicts_in(content)))))
    thinking = next((each for each in thoughts if isinstance(each, str) and each.strip()), "")
    if not thinking or (text or "").lstrip().startswith("<think>"):
        return text
    if text and is_cut_off and thinking.strip().startswith(text.strip()):  # a parser that saw no tag filed it twice
        text = None
    opened = "<think>\n" + _THINK_TAG.sub("", thinking).strip("\n")
    return opened if is_cut_off and not text else f"{opened}\n</think>\n\n" + (text or "").lstrip("\n")


def _thinking_in(part: dict[str, Any]) -> str | None:
    if part.get("type") not in ("reasoning", "thinking"):
        return None
    # Where a provider hides the reasoning, the field holds ciphertext, and at most a summary can be read.
    names = ("summary",) if part.get("redacted") else ("reasoning", "thinking", "text", "content", "summary")
    return next(filter(None, (text_of(part.get(name)) for name in names)), None)


def _reason_in(given: dict[str, Any]) -> str:
    for name in REASON_FIELDS:
        value = given.get(name)
        value = value.get("type") if isinstance(value, dict) else value  # SGLang's
        # vLLM's `stop_reason` is the token or string at which it stopped.
        if (type(value) in (str, int, float) and value and value == value) and (
            name != "stop_reason" or str(value).isidentifier()
        ):
            return str(value).removesuffix(".0")
    return ""


@lru_cache(256)
def _finish(said: str) -> tuple[str | None, str | None]:
    """Our finish reason, and its cause. A word that we don't know is not taken for a whole reply."""
    word = re.sub(r"[- ]", "_", normalize("NFKC", _brief(said)).strip(" .").rpartition(".")[2].lower())
    if word in _NOT_REPORTED:
        return None, None
    if word in _WHOLE or _END_TOKEN.fullmatch(said):
        return "stop", None
    return "length", None if word in _LIMITS else f"ended with {_brief(said)}"


def _brief(text: str) -> str:
    return " ".join(whole_characters(text[:300]).split())


def _add_logprobs(reply: GivenReply, given: dict[str, Any], stops: Sequence[str]) -> None:
    """All of them or none, since a sum that lacks some tokens would make the reply look likelier."""
    listed: Any = given.get("cumulative_logprob") or given.get("logprobs")  # vLLM's own outputs have both
    if isinstance(listed, str) and any(map(str.isdigit, listed)):
        try:
            listed = json.loads(listed)
        except (ValueError, RecursionError):
            raise ValueError(f"{listed[:40]!a} is neither a number nor a list in JSON") from None
    if isinstance(listed, dict):
        if listed and not listed.keys() & {"content", "token_logprobs"}:
            raise ValueError("they must be a list, or an object with `content` or `token_logprobs`")
        listed = listed.get("content") or listed.get("token_logprobs")
    # A request's setting, from 0 to 20, may have been saved under this name. NaN is a table's null.
    if type(listed) in (int, float) and listed == listed and (listed not in range(21) or repr(listed) == "0.0"):
        if listed == _UNKNOWN_LOGPROB or not -(2**53) < listed < ROUNDING:
            raise ValueError(f"their sum is {listed}")
        reply["summed_logprob"] = min(float(listed), 0.0)
    elif isinstance(listed, list) and listed:
        if all(isinstance(as_dict(token).get("token"), str) for token in listed):
            listed = _of_text(listed, reply, as_dict(given.get("usage")), stops)
        values: list[Any] = [token.get("logprob") if isinstance(token, dict) else token for token in listed]
        if listed and listed[0] is None:  # of an echoed prompt, where nothing came before it
            del values[0]
        for value in filterfalse(is_logprob, values):
            raise ValueError(f"a token has {ascii(value)[:40]}")
        if values:
            reply["logprobs"] = [min(value, 0.0) for value in values] if max(values) > 0 else values


def is_logprob(value: Any) -> bool:
    return type(value) in (float, int) and _UNKNOWN_LOGPROB < value < ROUNDING


def _of_text(tokens: list[Any], reply: GivenReply, usage: dict[str, Any], stops: Sequence[str]) -> list[Any]:
    """Without the stop string or the end token, which some servers list and others don't."""
    pieces = [token["token"] for token in tokens]
    written, text, is_whole = "".join(pieces), reply.get("text", ""), reply.get("finish_reason") == "stop"
    is_special = _END_TOKEN.fullmatch(pieces[-1]) and not (pieces[-1] and text.endswith(pieces[-1]))
    has_end = bool(is_whole and is_special and (pieces[-1] or not tokens[-1].get("bytes")))
    # llama.cpp lists a character once, however many tokens it took. Marks that end or frame the text may go unlisted.
    unlisted = (is_whole and not has_end) + 4 * text.startswith("<think>")
    unlisted += max(map(len, stops), default=0) if is_whole and not has_end else 0
    if type(count := usage.get("completion_tokens")) is int and count > len(tokens) + unlisted:
        raise ValueError(f"only {len(tokens)} of {count} tokens have one")
    if is_whole and (ends := [written.index(stop) for stop in stops if stop in written]):
        starts = accumulate(map(len, pieces), initial=0)
        return [token for token, start in zip(tokens, starts, strict=False) if start < min(ends)]
    return tokens[:-1] if has_end else tokens
