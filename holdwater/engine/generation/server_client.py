"""Carries requests to the user's server: many at once, with bounded retries and waits, and no secret in an error."""

import asyncio
import base64
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from holdwater.errors import ModelError, SettingsError, first_line

Item = TypeVar("Item")
Result = TypeVar("Result")
Send = Callable[..., Awaitable[Any]]
"""Takes a path and, for a POST, a body. Gives the server's JSON."""

KEY = "OPENAI_API_KEY"
_AT_ONCE = 128
_RETRIES = 4
_CONNECT_SECONDS = 10
_RESUMES = "Finished shards are kept, and the same command continues."


class Refused(ModelError):
    """The server will not take this request, though it may take others."""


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
    def __init__(self, url: str) -> None:
        parts, key = urlsplit(url), os.environ.get(KEY, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{KEY} holds a character that no key can have")
        # Libraries log the URL that they are given, so its credentials travel as a header.
        credentials, _, host = parts.netloc.rpartition("@")
        self.url = parts._replace(netloc=host).geturl()
        user, _, password = map(unquote, credentials.partition(":"))
        basic = base64.b64encode(f"{user}:{password}".encode()).decode() if credentials else ""
        self._key, self._headers = key, {"Authorization": f"Basic {basic}"} if basic else {}
        self._secrets = [secret for secret in (basic, key, password or user) if secret]

    def fault(self, what: str) -> ModelError:
        return ModelError(f"the server at {self.url} {what}")

    def quote(self, said: object) -> str:
        """A server's own words, which may repeat what it was sent."""
        text = str(said)
        for secret in self._secrets:  # as a whole word, since a local server's key may be as short as "x"
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return " ".join(text.split())[:300]

    def map(
        self, work: Callable[[Send, Item], Awaitable[Result]], items: Sequence[Item], patience: float
    ) -> list[Result]:
        """Gives up when nothing finishes for `patience` seconds. One request may wait longer, in the server's queue."""
        from anyio.from_thread import start_blocking_portal

        # The loop gets a thread of its own, since a notebook's thread already runs one.
        with start_blocking_portal() as portal:
            try:
                return portal.call(self._map, work, items, patience)
            except TimeoutError:
                raise self.fault(f"finished no request in {patience:g} seconds. {_RESUMES}") from None
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

    async def _map(
        self, work: Callable[[Send, Item], Awaitable[Result]], items: Sequence[Item], patience: float
    ) -> list[Result]:
        results: dict[int, Result] = {}
        waiting = enumerate(items)

        async def take_turns() -> None:
            for place, item in waiting:
                results[place] = await work(lambda *arguments: self._send(client, *arguments), item)
                if not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + patience)

        async with self._connect() as client, asyncio.timeout(patience) as deadline, asyncio.TaskGroup() as tasks:
            for _ in range(min(_AT_ONCE, len(items))):
                tasks.create_task(take_turns())
        return [results[place] for place in range(len(items))]

    def _connect(self) -> Any:
        import openai

        # Neither a proxy nor a redirect may take the prompts to an address that the user didn't name.
        trusted = ssl.create_default_context()
        return openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self._key or "none",  # the client insists on one
            default_headers=self._headers,
            max_retries=_RETRIES,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(trust_env=False, follow_redirects=False, verify=trusted),
        )

    async def _send(self, client: Any, path: str, body: dict[str, Any] | None = None) -> Any:
        import openai

        try:
            # As plain JSON: the client's typed objects cost more than the rest of a request, with one for each token.
            return await (client.post(path, body=body, cast_to=object) if body else client.get(path, cast_to=object))
        except openai.APIStatusError as error:
            status, said = error.status_code, error.body
            said = self.quote(said.get("message", said) if isinstance(said, dict) else said or "no reason given")
        except openai.APIConnectionError as error:
            cause = self.quote(first_line(error.__cause__ or error))
            raise self.fault(f"does not answer ({cause}). {_RESUMES}") from None
        except ValueError:
            raise self.fault("sent broken JSON") from None
        if status in (400, 413, 422):
            raise Refused(str(self.fault(f"refuses a request ({status}: {said})")))
        if status in (401, 403):
            raise self.fault(f"denies access ({status}); its key is read from {KEY}")
        advice = _RESUMES if status in (408, 429) or status >= 500 else "Check --base-url, which mostly ends in /v1."
        raise self.fault(f"fails ({status}: {said}). {advice}")
