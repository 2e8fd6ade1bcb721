"""Carries requests to the user's server: many at once, with bounded retries and waits, and no secret in an error."""

import asyncio
import base64
import json
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, cast
from urllib.parse import unquote, urlsplit

from holdwater.engine.generation.reply_objects import as_dict, message_of
from holdwater.errors import ModelError, SettingsError, first_line

Item = TypeVar("Item")
Result = TypeVar("Result")
Send = Callable[..., Awaitable[Any]]
"""Takes a URL and, for a POST, a body. Gives the server's JSON."""

KEY = "OPENAI_API_KEY"
AT_ONCE = 128
MOST_FAILURES_IN_A_ROW = 16
RESUMES = "Finished shards are kept, and the same command continues."
_RETRIES = 4
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60
_CONNECT_SECONDS = 10


class RequestFailed(ModelError):
    """One request did. Whether others would is not known. `status` is 0 where no answer came."""

    def __init__(self, what: str, status: int = 0, wait: float | None = None) -> None:
        super().__init__(what)
        self.status, self.wait = status, wait

    @property
    def is_refusal(self) -> bool:
        return self.status in (400, 413, 422)

    @property
    def is_crowding(self) -> bool:
        """llama.cpp's slots share one window, and all fail when together they overfill it."""
        return self.status in (408, 429, 503, 504) or (self.status == 500 and "context size" in str(self).lower())


def check_url(url: object) -> None:
    """The error doesn't repeat the URL, which may hold a password."""
    try:
        parts = urlsplit(url if isinstance(url, str) and url.isprintable() and " " not in url else "")
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        plain = not (parts.query or parts.fragment or "@" in parts.path)
    except ValueError:
        whole = plain = False
    if not (whole and plain):
        raise SettingsError(
            "--base-url must look like http://localhost:8000/v1, with no query; percent-encode a password in it"
        )


class ServerClient:
    def __init__(self, url: str, at_once: int = AT_ONCE) -> None:
        parts, key = urlsplit(url), os.environ.get(KEY, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{KEY} holds a character that no key can have")
        # Libraries log the URL that they are given, so its credentials travel as a header.
        credentials, _, host = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=host).geturl().rstrip("/")
        user, _, password = map(unquote, credentials.partition(":"))
        basic = base64.b64encode(f"{user}:{password}".encode()).decode() if credentials else ""
        self._headers = {"Authorization": f"Basic {basic}" if basic else f"Bearer {key}"} if basic or key else {}
        self._most, self.at_once = at_once, float(at_once)
        self._secrets = [secret for secret in (basic, key, password or user) if secret]

    def fault(self, what: str | RequestFailed) -> ModelError:
        """For a failure of the server as a whole."""
        if isinstance(what, RequestFailed) and what.status in (401, 403):
            what = f"denies access ({what.status}); its key is read from {KEY}"
        elif isinstance(what, RequestFailed) and not what.is_refusal:
            may_pass = not what.status or what.status >= 500 or what.is_crowding
            what = f"{what}. {RESUMES if may_pass else 'Check --base-url, which mostly ends in /v1.'}"
        return ModelError(f"the server at {self.url} {what}")

    def quote(self, said: object) -> str:
        """A server's own words, which may repeat what it was sent."""
        text = str(said)
        for secret in self._secrets:  # as a whole word, since a local server's key may be as short as "x"
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return " ".join(text.split())[:300]

    def map(
        self, work: Callable[[Send, Item], Awaitable[Result]], items: Sequence[Item], patience: float, retries: int = 1
    ) -> list[Result | RequestFailed | None]:
        """None is for an item that was not begun, since many in a row had failed.

        Those under way fail when nothing finishes for `patience` seconds. One may wait longer, in the server's queue.
        """
        from anyio.from_thread import start_blocking_portal

        # The loop gets a thread of its own, since a notebook's thread already runs one.
        with start_blocking_portal() as portal:
            return portal.call(self._map, work, items, patience, retries)

    def once(self, work: Callable[[Send, Item], Awaitable[Result]], item: Item, patience: float) -> Result:
        (outcome,) = self.map(work, [item], patience, _RETRIES)
        if isinstance(outcome, RequestFailed):
            raise outcome
        return cast(Result, outcome)

    async def _map(
        self, work: Callable[[Send, Item], Awaitable[Result]], items: Sequence[Item], patience: float, retries: int
    ) -> list[Result | RequestFailed | None]:
        outcomes: list[Result | RequestFailed | None] = [None] * len(items)
        waiting, failures, running, room = enumerate(items), 0, 0, asyncio.Condition()

        def has_room() -> bool:
            return running < int(self.at_once)

        async def send(url: str, body: dict[str, Any] | None = None) -> Any:
            nonlocal running
            tries = 0
            while True:
                async with room:
                    await room.wait_for(has_room)
                running, together = running + 1, min(int(self.at_once), len(items))
                try:
                    answer = await self._exchange(client, url, body)
                    self.at_once = min(self.at_once + 0.1, self._most)
                    return answer
                except RequestFailed as failure:
                    if failure.is_crowding and together > 1:  # no fault of this request's
                        self.at_once = min(self.at_once, together // 2)
                    else:
                        tries += 1
                    is_lasting = 0 < failure.status < 500 and not failure.is_crowding
                    if is_lasting or tries > (_RETRIES if failure.is_crowding else retries):
                        raise
                    wait = _FIRST_WAIT * 2 ** max(tries - 1, 0) if failure.wait is None else failure.wait
                finally:
                    running -= 1
                    async with room:
                        room.notify(max(int(self.at_once) - running, 0))
                await asyncio.sleep(wait)

        async def take_turns() -> None:
            nonlocal failures
            while failures < MOST_FAILURES_IN_A_ROW and (taken := next(waiting, None)):
                place, item = taken
                outcomes[place] = RequestFailed(f"finished no request in {patience:g} seconds")
                try:
                    outcomes[place], failures = await work(send, item), 0
                except RequestFailed as failure:
                    outcomes[place], failures = failure, failures + 1
                if not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + patience)

        with suppress(TimeoutError):
            async with self._connect() as client, asyncio.timeout(patience) as deadline, asyncio.TaskGroup() as tasks:
                for _ in range(min(self._most, len(items))):
                    tasks.create_task(take_turns())
        return outcomes

    @cached_property
    def _trusted(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _connect(self) -> Any:
        import httpx2

        # Neither a proxy nor a redirect may take the prompts to an address that the user didn't name.
        return httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self._most),
            trust_env=False,
            follow_redirects=False,
            verify=self._trusted,
        )

    async def _exchange(self, client: Any, url: str, body: dict[str, Any] | None) -> Any:
        import httpx2

        try:
            response = await (client.post(url, json=body) if body else client.get(url))
        except httpx2.RequestError as error:
            raise RequestFailed(f"does not answer ({self.quote(first_line(error))})") from None
        status = response.status_code
        try:
            answer = json.loads(response.text)
        except (ValueError, RecursionError):
            if status == 200:
                raise RequestFailed("sent broken JSON", status) from None
            answer = response.text
        if status == 200 and not as_dict(answer).get("error"):
            return answer
        asked = response.headers.get("Retry-After", "")
        wait = min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else None
        verb = "refuses a request" if 400 <= status < 500 else "fails"
        said = self.quote(message_of(answer or "no reason given"))
        raise RequestFailed(f"{verb} ({status}: {said})", status, wait)
