"""Asks a model that the user serves, through OpenAI's chat API, or through Ollama's own where it finds that."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal

from holdwater.engine.generation.protocol import Reply, Request, whole_characters
from holdwater.engine.generation.reply_objects import (
    THINKING_FIELDS,
    as_dict,
    dicts_in,
    is_logprob,
    read_reply,
    replies_in,
)
from holdwater.engine.generation.server_client import MOST_FAILURES_IN_A_ROW, RequestFailed, Send, ServerClient
from holdwater.engine.generation.settings import EngineSettings
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter

log = logging.getLogger(__name__)

_LISTING_SECONDS, _REPLY_SECONDS = 30, 600
# A server would otherwise apply the model's own defaults. vLLM and llama.cpp name the last one differently.
_WHOLE_VOCABULARY = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0, "repeat_penalty": 1.0}
_OPTIONAL = ("temperature", "seed", "frequency_penalty", "presence_penalty", "stop", "logprobs", *_WHOLE_VOCABULARY)
_NO_ROOM = re.compile(
    r"context (length|size|window)|model[ _]len|max_tokens (must be at least|is too large)|`inputs` (tokens|must have)",
    re.IGNORECASE,
)
_COUNTS = ("prompt_tokens", "completion_tokens")

_OPEN, _CLOSE = "<think>", "</think>"
_COUNT = Request([{"role": "user", "content": "Count from 1 to 20."}], max_tokens=4)
_GREET = Request([{"role": "user", "content": "Say hello."}], max_tokens=2048)
_THOUGHT = f"{_OPEN}\n" + " ".join(["I start at one, and add one each time."] * 3) + f"\n{_CLOSE}\n\n"
_BEGUN, _GOES_ON = "1, 2, 3, 4, 5, 6", ", 7"


class ServerEngine:
    may_trim_prefill = True
    """The server puts a started reply through the chat template, and Llama 3's drops a newline at its end."""

    def __init__(self, settings: EngineSettings) -> None:
        if find_spec("httpx2") is None:
            raise ModelError("--engine openai: its client is not installed; install holdwater[openai]")
        assert settings.base_url and isinstance(settings.model, str | os.PathLike)
        self.name, self._thinking = os.fspath(settings.model), settings.thinking
        self._client = ServerClient(settings.base_url, settings.concurrency)
        self._limit_name, self._left_out = "max_tokens", set[str]()
        self._options: dict[str, Any] = {}
        self._has_warned = False
        self._owner = self._find_model()
        self._ollama_url = self._find_ollama() if self._owner not in ("vllm", "sglang", "llamacpp") else None
        if self._thinking is not None:
            self._switch_thinking()

    @property
    def can_continue(self) -> bool:
        return self._continuation is not None

    @cached_property
    def can_continue_thinking(self) -> bool:
        """Qwen3's template puts an empty block before an open one, so that the prompt is longer than with it closed."""
        if not self.can_continue or self._thinking is False:
            return False
        starts = (_THOUGHT.partition(_CLOSE)[0] + _BEGUN, _THOUGHT + _BEGUN)
        left_open, closed = (self._try(replace(_COUNT, prefill=start)) for start in starts)
        return bool(left_open and closed and 0 <= closed.prompt_tokens - left_open.prompt_tokens < len(_CLOSE))

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]:
        with meter.stage("generate"):
            begun = any(request.prefill for request in requests)
            if begun and not self.can_continue:
                raise self._client.fault("does not continue a started reply")
            replies = self._ask(requests, meter, echoes=begun and self._continuation == "echoed")
            replies = self._with_opening_tags(requests, replies)
        without = f", without {', '.join(sorted(self._left_out))}" if self._left_out else ""
        meter.runtimes["model"] = f"{'Ollama' if self._ollama_url else 'openai'} server{without}"
        if failed := [reply.cause for reply in replies if reply.finish_reason == "failed"]:
            meter.count("requests_failed", len(failed))
            if not self._has_warned:
                log.warning(f"A request failed, and the run goes on without its reply: {failed[0]}.")
            self._has_warned = True
        return replies

    def close(self) -> None:
        """The server is the user's, and no connection outlives a call."""

    def _ask(self, requests: Sequence[Request], meter: Meter, echoes: bool) -> list[Reply]:
        """A failure is the request's own only if it comes twice, and the server answers another after each."""

        async def complete(send: Send, at: int) -> Reply:
            reply = await self._complete(send, requests[at], echoes)
            meter.count("prompt_tokens", reply.prompt_tokens)
            meter.count("generated_tokens", reply.tokens)
            if reply.text and not reply.logprobs:
                meter.count("replies_without_logprobs")
            return reply

        patience = max([_REPLY_SECONDS, *(request.max_tokens for request in requests)])  # a second for each token
        replies: dict[int, Reply] = {}
        failed_once, any_answered = set[int](), False
        while waiting := [at for at in range(len(requests)) if at not in replies]:
            outcomes = dict(zip(waiting, self._client.map(complete, waiting, patience), strict=True))
            answered = {at: each for at, each in outcomes.items() if isinstance(each, Reply)}
            failures = {at: each for at, each in outcomes.items() if isinstance(each, RequestFailed)}
            replies, any_answered = replies | answered, any_answered or bool(answered)
            if not failures or self._needed_other_fields(requests[min(failures)], patience):
                continue
            for at in failures.keys() & failed_once:
                replies[at] = Reply("", "failed", cause=f"the server {failures[at]}")
            failed_once.update(failures)
            if not any_answered and len({str(requests[at].messages) for at in replies}) >= MOST_FAILURES_IN_A_ROW:
                raise self._client.fault(failures[min(failures)])
        return [replies[at] for at in range(len(requests))]

    def _needed_other_fields(self, failed: Request, patience: float) -> bool:
        """Raises if the server can't answer the plainest request. Leaves out each optional field that it refuses."""
        plain = replace(_COUNT, stop=failed.stop or ("21",), alternatives=failed.alternatives)

        def refusal(left_out: set[str]) -> RequestFailed | None:
            self._left_out = left_out
            try:
                self._client.once(self._complete, plain, patience)
            except RequestFailed as failure:
                if not failure.is_refusal:
                    raise self._client.fault(failure) from None
                return failure
            return None

        if not (first := refusal(self._left_out)):
            return False
        before, refused = set(self._left_out), {*_OPTIONAL, "top_logprobs"}
        if refusal(refused):
            self._limit_name = "max_completion_tokens"
            if refusal(refused):
                raise self._client.fault(first)
        for name in (*_OPTIONAL, "top_logprobs"):
            if name not in before and not refusal(refused - {name}):
                refused.remove(name)
        if "top_k" in refused - before:  # SGLang's way to say that there is none
            self._options["top_k"] = -1
            refused -= set() if refusal(refused - {"top_k"}) else {"top_k"}
        self._left_out = refused
        if refused - before:
            log.warning(f"The server refuses {', '.join(sorted(refused - before))}, so its own defaults apply.")
        return True

    def _try(self, request: Request) -> Reply | None:
        """A question of our own, to learn how the server behaves."""
        (reply,) = self._ask([request], Meter(), echoes=False)
        return None if reply.is_missing else reply

    @cached_property
    def _continuation(self) -> Literal["added", "echoed"] | None:
        """What comes back for a started reply: only the rest, or all of it, as from llama.cpp.

        It is found by trying, as it depends on the server, its version and the chat template. A new turn would not
        start with a comma, nor count so far in four tokens. A template that drops thinking leaves a short prompt.
        """
        thought = "" if self._thinking is False else _THOUGHT
        plain, begun = self._try(_COUNT), self._try(replace(_COUNT, prefill=thought + _BEGUN))
        if plain and begun and begun.prompt_tokens - plain.prompt_tokens >= len(thought.split()):
            if begun.text.startswith(_GOES_ON):
                return "added"
            if _BEGUN + _GOES_ON in begun.text:
                return "echoed"
        log.warning("The server does not continue a started reply, so no answer is forced and none is asked for early.")
        return None

    def _with_opening_tags(self, requests: Sequence[Request], replies: list[Reply]) -> list[Reply]:
        """R1's template opens the thinking in the prompt. A reply cut off within it would look like any other."""
        bare = [
            at
            for at, (request, reply) in enumerate(zip(requests, replies, strict=True))
            if reply.text and not request.prefill and not reply.text.lstrip().startswith(_OPEN)
        ]
        shows_none = any(replies[at].finish_reason == "stop" and _CLOSE not in replies[at].text for at in bare)
        is_in_doubt = not shows_none or any(_CLOSE in replies[at].text for at in bare)
        if bare and is_in_doubt and self._opens_thinking:
            for at in bare:
                replies[at] = replace(replies[at], text=f"{_OPEN}\n{replies[at].text}")
        return replies

    @cached_property
    def _opens_thinking(self) -> bool:
        return self._thinks_without_a_tag()

    def _thinks_without_a_tag(self) -> bool:
        """A greeting that never ends is taken for thinking too, as that gives no answer rather than a wrong one."""
        reply = self._try(_GREET)
        return bool(reply and _OPEN not in reply.text and (_CLOSE in reply.text or reply.finish_reason != "stop"))

    def _get(self, url: str) -> Any:
        return self._client.once(lambda send, url: send(url), url, _LISTING_SECONDS)

    def _find_model(self) -> object:
        """Its owner names the server. llama.cpp answers to any name, so another model could continue a folder."""
        try:
            listing = as_dict(self._get(f"{self._client.url}/models"))
        except RequestFailed as failure:
            raise self._client.fault(failure) from None
        if "data" not in listing:
            raise self._client.fault("lists no models. Check --base-url, which mostly ends in /v1.")
        served = {str(model.get("id")): model.get("owned_by") for model in dicts_in(listing["data"])}
        for name in (self.name, f"{self.name}:latest", f"models/{self.name}"):  # as Ollama and Gemini list it
            if name in served:
                return served[name]
        raise self._client.fault(f"has no --model {self.name}; it serves {', '.join([*served][:10]) or 'none'}")

    def _find_ollama(self) -> str | None:
        """Its OpenAI route applies a repeat penalty and a top-k whatever is asked, and shortens a long prompt."""
        root = self._client.url.removesuffix("/v1")
        with suppress(RequestFailed):
            if self._owner and as_dict(self._get(f"{root}/api/version")).keys() == {"version"}:
                return f"{root}/api/chat"
        if self._owner == "library":
            log.warning("Ollama's /api/chat can't be reached beside --base-url, so its sampling defaults apply.")
        return None

    def _switch_thinking(self) -> None:
        """A server ignores a switch that it doesn't know, so the reply must show that one worked."""
        in_template = {"chat_template_kwargs": {"enable_thinking": self._thinking, "thinking": self._thinking}}
        by_effort = in_template | {"reasoning_effort": "medium" if self._thinking else "none"}
        switches: list[Any] = [{"think": self._thinking}] if self._ollama_url else [in_template, by_effort]
        for options in switches:
            self._options |= options
            reply = self._try(replace(_COUNT, max_tokens=8))
            self._opens_thinking = bool(reply and _OPEN not in reply.text and self._thinks_without_a_tag())
            if reply and (self._opens_thinking or _OPEN in reply.text) == self._thinking:
                return
        raise SettingsError(f"--thinking: the server at {self._client.url} shows no such switch; leave it out")

    async def _complete(self, send: Send, request: Request, echoes: bool = False) -> Reply:
        url = self._ollama_url or f"{self._client.url}/chat/completions"
        # Some servers refuse a reply that might outgrow the window. Given no limit, they write until it is full.
        for limit in (request.max_tokens, None):
            try:
                return self._reply(request, await send(url, self._body(request, limit)), echoes)
            except RequestFailed as failure:
                if not (failure.is_refusal and _NO_ROOM.search(str(failure))):
                    raise
        return Reply("", "prompt_too_long")

    def _body(self, request: Request, limit: int | None) -> dict[str, Any]:
        messages = [dict(turn) for turn in request.messages]
        sampling = _WHOLE_VOCABULARY | {
            "temperature": request.temperature,
            "seed": request.seed % 2**31,  # llama.cpp has 32 bits, and takes the largest to mean a random seed
            "frequency_penalty": request.frequency_penalty,
            "presence_penalty": request.presence_penalty,
            "stop": list(request.stop) or None,
        }
        body: dict[str, Any] = {"model": self.name, "messages": messages, "logprobs": True}
        body["top_logprobs"] = max(request.alternatives, 1)  # with 0, llama.cpp sends none at all
        if request.prefill:
            messages.append({"role": "assistant", "content": request.prefill})
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if self._ollama_url:
            del sampling["repetition_penalty"]
            options = {name: value for name, value in (sampling | {"num_predict": limit}).items() if value is not None}
            body |= {"options": options, "stream": False, "truncate": False, "shift": False}
        else:
            body |= sampling | {self._limit_name: limit}
        body |= self._options
        return {name: value for name, value in body.items() if value is not None and name not in self._left_out}

    def _reply(self, request: Request, response: Any, echoes: bool) -> Reply:
        if not (choices := replies_in(response)):
            raise RequestFailed(f"sent no chat completion, but {self._client.quote(response)}", 200)
        choice, usage = choices[0], as_dict(choices[0].get("usage"))
        prompt_tokens, written = (count if type(count := usage.get(name)) is int else 0 for name in _COUNTS)
        # Where only Ollama's OpenAI route is open, a prompt of fewer tokens than words was shortened.
        if self._owner == "library" and not self._ollama_url and 0 < prompt_tokens < _words(request):
            return Reply("", "prompt_too_long")
        given = read_reply(choice, stops=request.stop)
        text, reason, cause = given.get("text", ""), given.get("finish_reason"), given.get("cause")
        if reason is None:
            reason, cause = "length", "ended with no finish reason"
        listed = choice.get("logprobs")
        tokens = dicts_in(as_dict(listed).get("content", listed))
        message = as_dict(choice.get("message"))
        if request.prefill and not message.get("content"):  # a parser that waits for </think> files it all as thinking
            text = whole_characters(str(next(filter(None, map(message.get, THINKING_FIELDS)), "")))
        if echoes and request.prefill:  # where the echo comes back tidied, the tokens still tell what is new
            added = whole_characters("".join(str(token.get("token")) for token in tokens))
            text = text.removeprefix(request.prefill) if text.startswith(request.prefill) else added
        if "stop" in self._left_out and (ends := [text.index(stop) for stop in request.stop if stop in text]):
            text, reason, cause = text[: min(ends)], "stop", None
        likeliest = dicts_in(tokens[0].get("top_logprobs")) if tokens and request.alternatives else []
        known = (each for each in reversed(likeliest) if is_logprob(each.get("logprob")))
        first_token = {str(each.get("token")): min(each["logprob"], 0.0) for each in known} or None
        # SGLang reports a sample's probabilities after temperature, and the model's own can't be had from those.
        logprobs = None if self._owner == "sglang" and request.temperature not in (0, 1) else given.get("logprobs")
        return Reply(text, reason, prompt_tokens, written, logprobs, first_token, cause and self._client.quote(cause))


def _words(request: Request) -> int:
    return sum(len(turn["content"].split()) for turn in request.messages)
