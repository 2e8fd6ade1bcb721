"""The installed package, outside the checkout. Its dependencies are borrowed from this environment."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import holdwater

pytestmark = pytest.mark.acceptance
PROJECT = Path(__file__).parents[2]


def call(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_main_job(tmp_path, origin):
    package = f"git+{PROJECT.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    programs = tmp_path / "env" / "bin"
    venv.create(programs.parent, with_pip=True)
    call(programs / "pip", "install", "--quiet", "--no-deps", package, cwd=tmp_path)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert call(programs / "python", "-c", "import holdwater; print(holdwater.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )

    (tmp_path / "questions.txt").write_text("What is 2 plus 3?\n")
    flags = "--model HuggingFaceTB/SmolLM2-360M-Instruct --samples 2 --paraphrases 0 --max-tokens 128 -o out"
    call(programs / "holdwater", "run", "questions.txt", *flags.split(), cwd=tmp_path)
    assert holdwater.open_run(tmp_path / "out").stats["nli_pairs"] > 0
    call(programs / "holdwater", "report", "out", cwd=tmp_path)
    assert (tmp_path / "out" / "report.html").exists()
