"""A chat server on loopback, whose behaviour a test writes as a function."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, reason="stop", tokens=None, prompt_tokens=5, **message):
    """The log-probabilities are -1, -2 and so on."""
    tokens = re.findall(r"\s*\S+", content or "") if tokens is None else tokens
    listed = [{"token": token, "logprob": -number} for number, token in enumerate(tokens, 1)]
    choice = {"message": {"content": content, **message}, "finish_reason": reason, "logprobs": {"content": listed}}
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": len(tokens)}}


def failure(status, message):
    return status, {"error": {"message": message}}


class MockServer(ThreadingHTTPServer):
    """`script` takes a request's body. It gives JSON, a status with JSON, or None to drop the connection."""

    request_queue_size = 256

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.bodies, self.keys = script, [], set()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send({"data": [{"id": "served:latest"}]} if self.path == "/v1/models" else failure(404, "Not Found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        if (answer := self.server.script(body)) is not None:
            self._send(answer)

    def _send(self, answer):
        self.server.keys.add(self.headers["Authorization"])
        status, content = answer if isinstance(answer, tuple) else (200, answer)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *arguments):
        pass
