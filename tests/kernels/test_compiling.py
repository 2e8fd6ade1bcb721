"""Builds the Triton kernels for real GPUs, which needs none."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton")
SCRIPT = Path(__file__).parents[2] / "scripts" / "kernel_resources.py"
ONE_OF_EACH = ["whole 32", "tiled 16", "add and norm", "linear with GELU", "masking, one colour", "ragged maximum"]
SHARED_BYTES = 99 * 1024  # what a program may have on sm_86 and sm_89, which have least


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param([f"--only={name}" for name in ONE_OF_EACH], id="one of each"),
        pytest.param([], marks=pytest.mark.acceptance, id="fp16"),
        pytest.param(["--dtype=bfloat16"], marks=pytest.mark.acceptance, id="bf16"),
    ],
)
def test_kernels_compile_for_sm_80_and_sm_90(flags):
    printed = subprocess.check_output([sys.executable, SCRIPT, *flags], text=True)
    print(printed)
    kernels = [json.loads(line) for line in printed.splitlines()]
    assert {(each["kernel"], each["sm"]) for each in kernels} >= {(name, sm) for name in ONE_OF_EACH for sm in (80, 90)}
    for each in kernels:
        assert each["tensor_cores"] == each["kernel"].startswith(("whole", "tiled", "first", "linear"))
        assert each["shared_bytes"] <= SHARED_BYTES
        assert each["spilled_bytes"] <= 64 or each["kernel"].endswith("64")  # those run only where `check` chose them
