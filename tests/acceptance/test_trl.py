"""Real TRL takes the reward and the exports. HOLDWATER_TRL_PYTHON names a Python that has it, or one is made."""

import json
import math
import os
import subprocess
import tomllib
import venv
from importlib.metadata import version
from pathlib import Path

import pytest

pytestmark = pytest.mark.acceptance

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if given := os.environ.get("HOLDWATER_TRL_PYTHON"):
        return given
    folder = tmp_path_factory.mktemp("trl")
    venv.create(folder, symlinks=True, with_pip=True)
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # Torch comes first, in this environment's version. Left to choose, pip takes a build of several gigabytes.
    for packages in ([f"torch=={version('torch').partition('+')[0]}"], ["trl", *ours]):
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", "--no-compile", *packages], check=True)
    return folder / "bin/python"


def test_trl_trains_on_the_reward_and_on_both_exports(python, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([python, "scripts/trl_check.py", tmp_path], cwd=ROOT, env=environment, check=True, timeout=1200)
    steps = json.loads((tmp_path / "steps.json").read_text())
    assert {name: len(each) for name, each in steps.items()} == {"grpo": 2, "sft": 1, "dpo": 1}
    assert all(math.isfinite(step["loss"]) for each in steps.values() for step in each)
    for name in ("holdwater", "holdwater_solution"):
        assert all(0 < step[f"rewards/{name}/mean"] <= 1 for step in steps["grpo"])
    assert any(step["grad_norm"] > 0 for step in steps["grpo"])
