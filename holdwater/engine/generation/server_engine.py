"""Asks a model that the user serves, through OpenAI's chat API as vLLM, llama.cpp and Ollama speak it."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from itertools import accumulate
from typing import Any, Literal

from holdwater.engine.generation.protocol import Reply, Request, whole_characters
from holdwater.engine.generation.server_client import Refused, Send, ServerClient
from holdwater.engine.generation.settings import EngineSettings
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter

log = logging.getLogger(__name__)

_LISTING_SECONDS, _REPLY_SECONDS = 30, 600
# A server would otherwise apply the model's own defaults. vLLM and llama.cpp name the last one differently.
_WHOLE_VOCABULARY = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "repeat_penalty": 1.0}
_NO_ROOM = re.compile(r"context (length|size|window)|model[ _]len|max_tokens must be at least", re.IGNORECASE)
_UNKNOWN_LOGPROB = -9999  # the API's stand-in

_COUNT = Request([{"role": "user", "content": "Count from 1 to 20."}], max_tokens=4)
_THOUGHT = "<think>\n" + " ".join(["I start at one, and add one each time."] * 3) + "\n</think>\n\n"
_BEGUN, _GOES_ON = "1, 2, 3, 4, 5, 6", ", 7"


class ServerEngine:
    def __init__(self, settings: EngineSettings) -> None:
        if find_spec("openai") is None:
            raise ModelError("--engine openai: its client is not installed; install holdwater[openai]")
        assert settings.base_url and isinstance(settings.model, str | os.PathLike)
        self.name, self._thinking = os.fspath(settings.model), settings.thinking
        self._client = ServerClient(settings.base_url)
        self._options: dict[str, Any] = {}
        self._check_name()
        if self._thinking is not None:
            self._switch_thinking()

    @property
    def can_continue(self) -> bool:
        return self._continuation is not None

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]:
        meter.runtimes["model"] = "openai server"
        with meter.stage("generate"):
            begun = any(request.prefill for request in requests)
            if begun and not self.can_continue:
                raise self._client.fault("does not continue a started reply")
            return self._ask(requests, meter, echoes=begun and self._continuation == "echoed") if requests else []

    def close(self) -> None:
        """The server is the user's, and no connection outlives a call."""

    def _ask(self, requests: Sequence[Request], meter: Meter, echoes: bool = False) -> list[Reply]:
        async def complete(send: Send, request: Request) -> Reply:
            reply = await self._complete(send, request, echoes)
            meter.count("prompt_tokens", reply.prompt_tokens)
            meter.count("generated_tokens", reply.tokens)
            if reply.text and not reply.logprobs:
                meter.count("replies_without_logprobs")
            return reply

        patience = max(_REPLY_SECONDS, *(request.max_tokens for request in requests))  # a second for each token
        return self._client.map(complete, requests, patience)

    def _try(self, request: Request) -> Reply:
        return self._ask([request], Meter())[0]

    @cached_property
    def _continuation(self) -> Literal["added", "echoed"] | None:
        """What comes back for a started reply: only the rest, or all of it, as from llama.cpp.

        It is found by trying, as it depends on the server, its version and the chat template. A new turn would not
        start with a comma, nor count so far in four tokens. A template that drops thinking leaves a short prompt.
        """
        thought = "" if self._thinking is False else _THOUGHT
        plain = self._try(_COUNT)
        with suppress(Refused):
            begun = self._try(replace(_COUNT, prefill=thought + _BEGUN))
            if begun.prompt_tokens - plain.prompt_tokens >= len(thought.split()):
                if begun.text.startswith(_GOES_ON):
                    return "added"
                if _BEGUN + _GOES_ON in begun.text:
                    return "echoed"
        log.warning("The server does not continue a started reply, so no answer is forced and none is asked for early.")
        return None

    def _check_name(self) -> None:
        """llama.cpp answers to any name, so a folder could otherwise be continued by another model."""
        (listing,) = self._client.map(lambda send, path: send(path), ["/models"], _LISTING_SECONDS)
        try:
            served = [str(model["id"]) for model in listing["data"] or ()]
        except (KeyError, TypeError):
            raise self._client.fault("lists no models. Check --base-url, which mostly ends in /v1.") from None
        if not {self.name, f"{self.name}:latest"} & set(served):  # Ollama's default tag
            raise self._client.fault(f"has no --model {self.name}; it serves {', '.join(served[:10]) or 'none'}")

    def _switch_thinking(self) -> None:
        """A server ignores a switch that it doesn't know, so the reply must show that one worked."""
        in_template = {"chat_template_kwargs": {"enable_thinking": self._thinking, "thinking": self._thinking}}
        for options in (in_template, in_template | {"reasoning_effort": "medium" if self._thinking else "none"}):
            self._options = options
            if self._try(replace(_COUNT, max_tokens=8)).text.lstrip().startswith("<think>") == self._thinking:
                return
        raise SettingsError(f"--thinking: the server at {self._client.url} shows no such switch; leave it out")

    async def _complete(self, send: Send, request: Request, echoes: bool) -> Reply:
        # Some servers refuse a reply that might outgrow the window. Given no limit, they write until it is full.
        for limit in ({"max_tokens": request.max_tokens}, {}):
            try:
                completion = await send("/chat/completions", self._body(request) | limit)
            except Refused as refusal:
                if not _NO_ROOM.search(str(refusal)):
                    raise
            else:
                try:
                    return self._reply(request, completion, echoes)
                except (AttributeError, LookupError, TypeError, ValueError):
                    raise self._client.fault(f"sent no chat completion, but {self._client.quote(completion)}") from None
        return Reply("", "prompt_too_long")

    def _body(self, request: Request) -> dict[str, Any]:
        messages = [dict(turn) for turn in request.messages]
        body = {
            "model": self.name,
            "messages": messages,
            "temperature": request.temperature,
            "seed": request.seed % 2**31,  # llama.cpp has 32 bits, and takes the largest to mean a random seed
            "frequency_penalty": request.frequency_penalty,
            "presence_penalty": request.presence_penalty,
            "logprobs": True,
            "top_logprobs": max(request.alternatives, 1),  # with 0, llama.cpp sends none at all
        }
        if request.stop:
            body["stop"] = list(request.stop)
        if request.prefill:
            messages.append({"role": "assistant", "content": request.prefill})
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        return body | _WHOLE_VOCABULARY | self._options

    def _reply(self, request: Request, completion: Any, echoes: bool) -> Reply:
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        reason = choice["finish_reason"]
        if reason not in ("stop", "length"):
            raise self._client.fault(f"gave up on a request ({self._client.quote(reason)})")
        text = _text(choice["message"], request, reason)
        tokens = (choice.get("logprobs") or {}).get("content") or []
        likeliest = tokens[0].get("top_logprobs") or [] if tokens and request.alternatives else []
        first_token = {each["token"]: min(each["logprob"], 0.0) for each in reversed(likeliest)} or None
        if reason == "stop":
            tokens = _of_text(tokens, text, request.stop)
        if echoes:  # where the echo comes back tidied, the tokens still tell what is new
            exact = text.startswith(request.prefill)
            text = text.removeprefix(request.prefill) if exact else "".join(token["token"] for token in tokens)
        counts = int(usage.get("prompt_tokens", 0)), int(usage.get("completion_tokens", 0))
        return Reply(whole_characters(text), reason, *counts, _logprobs(tokens), first_token)


def _text(message: dict[str, Any], request: Request, reason: str) -> str:
    """Thinking that the server took out of the reply goes back into it."""
    content, thought = message.get("content") or "", message.get("reasoning") or message.get("reasoning_content")
    if not thought:
        return content
    if request.prefill and not content:  # a parser that waits for </think> files a whole continuation as thinking
        return str(thought)
    opened = "<think>\n" + thought.strip("\n")
    return opened + "\n</think>\n\n" + content.lstrip("\n") if content or reason == "stop" else opened


def _of_text(tokens: list[Any], text: str, stops: Sequence[str]) -> list[Any]:
    """Without the stop string or the end token, which some servers list and others don't."""
    pieces = [token["token"] for token in tokens]
    written = "".join(pieces)
    if ends := [written.index(stop) for stop in stops if stop in written]:
        starts = accumulate(map(len, pieces), initial=0)
        return [token for token, start in zip(tokens, starts, strict=False) if start < min(ends)]
    shown = tokens and (pieces[-1] or tokens[-1].get("bytes")) and pieces[-1].strip().strip("\ufffd") in text
    return tokens if shown else tokens[:-1]


def _logprobs(tokens: list[Any]) -> list[float] | None:
    values = [token["logprob"] for token in tokens]
    known = values and all(isinstance(value, int | float) and _UNKNOWN_LOGPROB < value < 1e-3 for value in values)
    return [min(float(value), 0.0) for value in values] if known else None
