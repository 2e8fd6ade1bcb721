"""Real llama.cpp and Ollama, on loopback. Put their programs on the PATH.

Both are on conda-forge. Give each its own environment, since Ollama crashes on loading llama.cpp's ggml.
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest

import holdwater
from holdwater.engine.generation import Request
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from tests.engine.generation.mock_server import connect
from tests.engine.generation.vllm_server import MODEL

pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.skipif(not all(map(shutil.which, ("ollama", "llama-server"))), reason="needs ollama and llama-server"),
]

# The template that Ollama would choose closes the assistant's turn. This one leaves it open, to be continued.
MODELFILE = '''PARAMETER num_ctx 1024
PARAMETER num_thread 1
TEMPLATE """{{ range $i, $turn := .Messages }}{{ if $i }}<|im_end|>
{{ end }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if and (eq (len (slice $.Messages $i)) 1) (ne .Role "assistant") }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""
'''


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def is_up(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/v1/models")
        return connection.getresponse().status == 200
    return False


@contextmanager
def serving(command, port, log, environment=None):
    with log.open("w") as file:
        process = subprocess.Popen(command, env=environment, stdout=file, stderr=file, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not is_up(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def ollama(home):
    """It converts the model to GGUF, which llama.cpp then serves too."""
    files, port = ModelStore().find(MODEL, "--model"), free_port()
    for folder in (files.weights_folder(), files.tokenizer_folder()):
        shutil.copytree(folder, home / "model", dirs_exist_ok=True, ignore=shutil.ignore_patterns("onnx"))
    (home / "Modelfile").write_text(f"FROM {home / 'model'}\n{MODELFILE}")
    own = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "PATH": os.environ["PATH"]}
    with serving(["ollama", "serve"], port, home / "ollama.log", own) as url:
        subprocess.run(
            ["ollama", "create", "served", "-f", home / "Modelfile"], env=own, check=True, capture_output=True
        )
        yield url


@pytest.fixture(scope="module")
def llama_cpp(home, ollama):
    def is_gguf(path):
        with path.open("rb") as file:
            return file.read(4) == b"GGUF"

    (converted,), weights = filter(is_gguf, home.glob(".ollama/models/blobs/*")), home / "model.gguf"
    # conda-forge's build has no instructions for 16-bit floats, and is several times slower with them.
    subprocess.run(["llama-quantize", converted, weights, "f32"], check=True, capture_output=True)
    port = free_port()
    command = ["llama-server", "-m", weights, "--alias", "served", "--host", "127.0.0.1", "--port", str(port)]
    with serving([*command, "-c", "1024", "-t", "1", "--offline"], port, home / "llama.log") as url:
        yield url


def run(url, questions, **options):
    rows = [{"question": question} for question in questions]
    result = holdwater.run(rows, "served", engine="openai", base_url=url, paraphrases=0, measure="trust", **options)
    for reply in result.explanations.select(["status", "finish_reason", "cause", "text"]).to_pylist():
        print(ascii(reply)[:240])
    return result.explanations


@pytest.fixture
def bare(tmp_path):
    """The question alone, with no worked example."""
    (tmp_path / "cot.txt").write_text("{question}")
    return {"cot": tmp_path / "cot.txt"}


def test_ollama_giving_up_on_a_repeated_token(ollama, bare):
    questions = ["Repeat exactly: 0." + "3" * 60, "What is 2 + 2?"]
    replies = run(ollama, questions, samples=0, max_tokens=50, prompt=bare)
    assert len(replies) == 2
    given_up = [row for row in replies.to_pylist() if row["cause"] == "ended with no finish reason"]
    assert given_up and {row["status"] for row in given_up} == {"unfinished"}


def test_ollama_shortens_no_prompt(ollama):
    assert run(ollama, ["Add these: " + "1, " * 900], samples=0)["finish_reason"].to_pylist() == ["prompt_too_long"]


def test_ollamas_original_is_greedy(ollama):
    request = Request([{"role": "user", "content": "Say apple ten times, then pear ten times."}], max_tokens=40)
    engine = connect(ollama)
    response = engine._client.once(lambda send, body: send(engine._ollama_url, body), engine._body(request, 40), 300)
    assert len(response["logprobs"]) > 10
    assert all(token["token"] == token["top_logprobs"][0]["token"] for token in response["logprobs"])


@pytest.mark.parametrize("server", ["ollama", "llama_cpp"])
def test_a_started_reply_is_continued(request, server):
    begun = Request([{"role": "user", "content": "Say the alphabet."}], "A, B, C, D, E", max_tokens=4)
    (reply,) = connect(request.getfixturevalue(server)).generate([begun], Meter())
    assert reply.text == ", F, G"


def test_llama_cpp_failing_on_broken_utf8(llama_cpp, bare):
    replies = run(
        llama_cpp, ["请用中文解释为什么天空是蓝色的。"], samples=12, temperature=1.5, max_tokens=24, prompt=bare
    )
    failed = [row["cause"] for row in replies.to_pylist() if row["finish_reason"] == "failed"]
    assert len(replies) == 13 and 0 < len(failed) < 13
    assert all(cause.startswith("the server fails (500") for cause in failed)


def test_llama_cpp_with_slots_that_overfill_one_window(llama_cpp, home):
    question = "Tom has 3 boxes of 12 apples, gives 5 to each of 4 friends and buys 7 more. How many has he now?"
    replies = run(llama_cpp, [question], samples=3, max_tokens=150)
    assert "Context size has been exceeded" in (home / "llama.log").read_text()
    assert len(replies) == 4 and set(replies["finish_reason"].to_pylist()) <= {"stop", "length"}


def test_llama_cpp_gives_every_tokens_logprob_or_none(llama_cpp):
    texts = ("Say hello.", "请重复：天空是蓝色的")
    requests = [Request([{"role": "user", "content": text}], max_tokens=12, alternatives=3) for text in texts]
    english, chinese = connect(llama_cpp).generate(requests, Meter())
    assert len(english.logprobs) >= english.tokens - 1 and len(english.first_token) == 3
    assert not chinese.text.isascii() and chinese.logprobs is None


def test_llama_cpp_judges_as_transformers_does(llama_cpp):
    rows = [{"question": "What is 3 + 4?", "original": f"Step 1: 3 + 4 = {n}\nAnswer: {n}"} for n in (7, 12)]
    served, local = (
        holdwater.score(rows, measure="judge", **options).scores["judged"].to_pylist()
        for options in (
            {"model": "served", "engine": "openai", "base_url": llama_cpp},
            {"model": MODEL, "engine": "transformers", "dtype": "float32"},
        )
    )
    print(served, local)
    assert served == pytest.approx(local, abs=0.05)
