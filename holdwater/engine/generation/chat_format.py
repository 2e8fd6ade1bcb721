"""Turns requests into token ids and token ids into replies, in the same way for both engines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.engine.generation.protocol import Message, Reply, Request
from holdwater.engine.generation.settings import EngineSettings
from holdwater.errors import ModelError, SettingsError, first_line

_OPEN, _CLOSE = "<think>", "</think>"
# A base model would go on to write the user's next turn.
_NEXT_TURN = "\nUser:"
# Some tokenizers drop the space before the first token that they decode, so a reply is decoded after a few of these.
_CONTEXT_TOKENS = 4


@dataclass(frozen=True)
class Prompt:
    request: Request
    ids: tuple[int, ...]
    max_tokens: int
    """What the request allows and the window has room for. Below 1, the prompt is too long."""
    stop: tuple[str, ...]
    opening: str
    """A think tag that the template put in the prompt. The reply gets it back, or a cut-off one would read as whole."""


class ChatFormat:
    def __init__(self, tokenizer: Any, thinking: bool | None = None) -> None:
        self.tokenizer = tokenizer
        self._thinking = thinking
        self._hidden = set(tokenizer.all_special_ids) | {
            index for index, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        self._hidden -= {tokenizer.get_added_vocab().get(tag) for tag in (_OPEN, _CLOSE)}
        if thinking is not None:
            greeting = [{"role": "user", "content": "Hello"}]
            on, off = self._render(greeting, True), self._render(greeting, False)
            if on == off and not on.rstrip().endswith(_OPEN):
                raise SettingsError("--thinking: this model's chat template has no such switch; leave it out")

    @classmethod
    def load(cls, folder: Path, settings: EngineSettings) -> "ChatFormat":
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=settings.trust_remote_code)
        return cls(tokenizer, settings.thinking)

    def encode(self, requests: Sequence[Request], window: int) -> list[Prompt]:
        if not requests:
            return []
        written = [self._write(request) for request in requests]
        distinct = list(dict.fromkeys(text for text, _ in written))
        templated = bool(self.tokenizer.chat_template)
        # A template writes its own BOS token.
        encoded = self.tokenizer(distinct, add_special_tokens=not templated, verbose=False)["input_ids"]
        ids = dict(zip(distinct, map(tuple, encoded), strict=True))
        stop = () if templated else (_NEXT_TURN,)
        return [
            Prompt(
                request, ids[text], min(request.max_tokens, window - len(ids[text])), (*request.stop, *stop), opening
            )
            for request, (text, opening) in zip(requests, written, strict=True)
        ]

    def reached_stop(self, prompt: Prompt, tokens: list[int]) -> bool:
        """Whether the latest token completes a stop string."""
        if not prompt.stop:
            return False
        reach = max(len(stop.encode()) for stop in prompt.stop)  # no token is shorter than a byte
        tail = self._continuation(
            (*prompt.ids[-_CONTEXT_TOKENS:], *tokens[:-reach][-_CONTEXT_TOKENS:]), tokens[-reach:]
        )
        return any(stop in tail for stop in prompt.stop)

    def reply(self, prompt: Prompt, tokens: Sequence[int], finish_reason: str, logprobs: Sequence[float] = ()) -> Reply:
        """Of the tokens' log-probabilities, it keeps those of its text: none for an end token or a stop string."""
        context = prompt.ids[-_CONTEXT_TOKENS:]
        text = self._continuation(context, tokens)
        end = min((text.index(stop) for stop in prompt.stop if stop in text), default=len(text))
        used = len(tokens)
        while end < len(text) and used and self._continuation(context, tokens[: used - 1]).startswith(text[:end]):
            used -= 1
        kept = [value for token, value in zip(tokens[:used], logprobs, strict=False) if token not in self._hidden]
        return Reply(prompt.opening + text[:end], finish_reason, len(prompt.ids), len(tokens), kept or None)

    def by_text(self, tokens: Sequence[int], logprobs: Sequence[float]) -> dict[str, float]:
        """Tokens that read the same are added up. One that is listed twice counts once."""
        found: dict[str, float] = {}
        for token, logprob in dict(zip(tokens, logprobs, strict=True)).items():
            text = self.tokenizer.decode([token])
            found[text] = float(np.logaddexp(found.get(text, -np.inf), logprob))
        return found

    def _continuation(self, context: Sequence[int], tokens: Sequence[int]) -> str:
        return self._decode([*context, *tokens])[len(self._decode(context)) :]

    def _decode(self, tokens: Sequence[int]) -> str:
        shown = [token for token in tokens if token not in self._hidden]
        return str(self.tokenizer.decode(shown, clean_up_tokenization_spaces=False))

    def _write(self, request: Request) -> tuple[str, str]:
        """The prompt's text, and the think tag that it leaves open."""
        text, prefill = self._render(request.messages, self._thinking), request.prefill
        if not self.tokenizer.chat_template:
            return text + (" " + prefill if prefill[:1].strip() else prefill), ""
        if not text.rstrip().endswith(_OPEN):
            return text + prefill, ""
        start = text.rindex(_OPEN)
        if prefill.startswith(_OPEN):
            return text[:start] + prefill, ""
        if prefill or self._thinking is False:
            return f"{text}\n{_CLOSE}\n\n{prefill}", ""
        return text, text[start:]

    def _render(self, messages: Sequence[Message], thinking: bool | None) -> str:
        if not self.tokenizer.chat_template:
            return "".join(f"{turn['role'].capitalize()}: {turn['content']}\n\n" for turn in messages) + "Assistant:"
        # Model families differ in what they call the switch.
        switch = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
        turns = [dict(turn) for turn in messages]
        try:
            return str(self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True, **switch))
        except Exception as error:  # a template can raise anything
            raise ModelError(f"--model: its chat template refuses the conversation ({first_line(error)})") from error


def too_long(prompt: Prompt) -> Reply:
    return Reply("", "prompt_too_long", len(prompt.ids))
