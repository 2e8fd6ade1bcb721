"""Real TRL takes the reward and the exports. HOLDWATER_TRL_PYTHON names a Python that has it, or one is made."""

import json
import math
import os
import site
import subprocess
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.acceptance

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """It sees this environment's packages, so only TRL and what that lacks are installed."""
    if given := os.environ.get("HOLDWATER_TRL_PYTHON"):
        return given
    folder = tmp_path_factory.mktemp("trl")
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "outer.pth").write_text("\n".join(site.getsitepackages()))
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", "trl"], check=True)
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
