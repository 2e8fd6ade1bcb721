"""A real `vllm serve` on loopback. It is slow to start, so the tests share one."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

from holdwater.engine.generation.watchdog import watching_new_children

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 128
SHARE = 0.2  # the CPU build holds it against the machine's free memory
CPU_BUILD = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1"}


def vllm_environment():
    return {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"} | CPU_BUILD


class VllmServer:
    def __init__(self, folder):
        self._folder, self._process = folder, None

    def start(self):
        """On a new port each time."""
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        # What `vllm serve` runs. That command fails in the CPU build, whose package has another name.
        command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry"]
        command += ["--model", self._folder, "--enforce-eager"]
        command += ["--served-model-name", MODEL, "--host", "127.0.0.1", "--port", port, "--dtype", "float32"]
        command += ["--max-model-len", WINDOW, "--gpu-memory-utilization", SHARE]
        # One process fewer, and each takes long to import vLLM.
        environment = vllm_environment() | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
        with watching_new_children() as self._stop_watching:
            self._process = subprocess.Popen(list(map(str, command)), env=environment, start_new_session=True)
        self.url, deadline = f"http://127.0.0.1:{port}/v1", time.monotonic() + 600
        while not _is_healthy(port):
            assert self._process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)

    def kill(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._stop_watching()


def _is_healthy(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
