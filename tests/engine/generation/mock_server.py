"""A chat server on loopback, whose behaviour a test writes as a function."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from holdwater.engine.generation import EngineSettings, Request, plan_generator, server_client
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter


def completion(content, reason="stop", tokens=None, prompt_tokens=5, **message):
    """The log-probabilities are -1, -2 and so on."""
    tokens = re.findall(r"\s*\S+", content or "") if tokens is None else tokens
    listed = [{"token": token, "logprob": -number} for number, token in enumerate(tokens, 1)]
    choice = {"message": {"content": content, **message}, "finish_reason": reason, "logprobs": {"content": listed}}
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": len(tokens)}}


def failure(status, message):
    return status, {"error": {"message": message}}


HI, HELLO = Request([{"role": "user", "content": "Hi"}]), completion("Hello.")


@pytest.fixture
def serve(monkeypatch):
    def start(*arguments):
        servers.append(MockServer(*arguments))
        return servers[-1]

    servers = []
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(server_client, "_FIRST_WAIT", 0.001)
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def connect(url, model="served", **settings):
    return plan_generator(EngineSettings(model, "openai", url, **settings), ModelStore()).load()


def ask(server, request=HI):
    return connect(server.url).generate([request], Meter())[0]


def last(body):
    return body["messages"][-1]["content"]


class MockServer(ThreadingHTTPServer):
    """`script` takes a request's body. It gives JSON, a status with JSON, or None to drop the connection."""

    request_queue_size = 256

    def __init__(self, script, owner=None, pages=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.bodies, self.keys, self.headers = script, [], set(), []
        self.pages = {"/v1/models": {"data": [{"id": "served:latest", "owned_by": owner}]}, **dict(pages)}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self.server.pages.get(self.path, failure(404, "Not Found")))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        if (answer := self.server.script(body)) is not None:
            self._send(answer)

    def _send(self, answer):
        self.server.keys.add(self.headers["Authorization"])
        self.server.headers.append(str(self.headers))
        status, content = answer if isinstance(answer, tuple) else (200, answer)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
