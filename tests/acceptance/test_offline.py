"""`fetch`, then jobs in a network namespace that has only loopback, with empty caches."""

import json
import os
import shutil
import subprocess

import pytest

import holdwater as library
from tests.cli.command import holdwater

pytestmark = pytest.mark.acceptance
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
NLI, MODEL = "cross-encoder/nli-deberta-v3-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
# Fails the job at its first attempt to look up a name or to connect, even one that a library would shrug off.
TRIPWIRE = """
import os, sys
def trip(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        print("network call", arguments, file=sys.stderr)
        os._exit(9)
sys.addaudithook(trip)
"""


def test_jobs_run_with_no_network(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("network namespaces are not available")
    fetched = holdwater("fetch", "--nli", NLI, "--model", MODEL, "--to", tmp_path / "fetched")
    assert fetched.returncode == 0, fetched.stderr
    models = shutil.move(tmp_path / "fetched", tmp_path / "moved")
    (tmp_path / "sitecustomize.py").write_text(TRIPWIRE)
    (tmp_path / "questions.txt").write_text("What is 2 plus 3?\n")
    (tmp_path / "replies.jsonl").write_text(
        json.dumps({"original": "Two dogs run.", "samples": ["Two dogs are running."]})
    )
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}

    def offline(arguments):
        return holdwater(*arguments.split(), "--models", models, prefix=ISOLATED, env=environment, cwd=tmp_path)

    for arguments in (
        "score replies.jsonl -o default",
        "score replies.jsonl -o onnx --backend onnx",
        f"run questions.txt --model {MODEL} --samples 2 --paraphrases 0 --max-tokens 64 -o generated",
    ):
        result = offline(f"{arguments} --nli {NLI}")
        assert result.returncode == 0, result.stderr
    for name in ("default", "onnx"):
        assert library.open_run(tmp_path / name).scores["temperature_agreement"].to_pylist() == [1]
    assert "load" in library.open_run(tmp_path / "onnx").stats["seconds"]
    assert len(list(models.glob("holdwater/nli-*/model.onnx"))) == 2
    assert library.open_run(tmp_path / "generated").stats["generated_tokens"] > 0

    missing = offline("score replies.jsonl -o missing")
    assert missing.returncode == 1
    assert "holdwater fetch --nli MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli" in missing.stderr
