"""A read-only install and a read-only home, as in a container."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import holdwater
from holdwater.engine import model_files
from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelStore
from holdwater.kernels import caches

JOB = """
import os, pathlib
from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelStore
from holdwater.kernels import masking

print(masking.masked_views.stats.cache_path)
print(cached_folder(ModelStore(), "graph", [], lambda folder: None))
print(os.environ["TRITON_CACHE_DIR"], os.environ["MPLCONFIGDIR"])
"""


@pytest.fixture
def spare(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    caches._spare_folder.cache_clear()
    yield tmp_path / f"holdwater-cache-{os.getuid()}"
    caches._spare_folder.cache_clear()


def test_every_cache_moves_to_the_temporary_folder(spare, tmp_path):
    # Root may write anywhere, but no one can make a folder where a file is.
    install = shutil.copytree(Path(holdwater.__file__).parent, tmp_path / "install/holdwater")
    shutil.rmtree(install / "kernels/__pycache__", ignore_errors=True)
    for path in (install / "kernels/__pycache__", tmp_path / "home"):
        path.touch()
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    job = subprocess.run(
        [sys.executable, "-c", JOB], cwd=install.parent, env=environment, capture_output=True, text=True
    )
    assert (job.returncode, job.stderr) == (0, "")
    assert [Path(path).is_relative_to(spare) for path in job.stdout.split()] == [True] * 4


def test_a_read_only_store_serves_what_it_has(spare, tmp_path, monkeypatch):
    store = ModelStore(tmp_path / "store", download=False)
    fetched = cached_folder(store, "graph", [1], lambda folder: None)
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path / "mine"))
    monkeypatch.setattr(model_files, "can_write", lambda folder: False)
    assert cached_folder(store, "graph", [1], None) == fetched
    assert cached_folder(store, "graph", [2], lambda folder: None).parent == tmp_path / "mine"


def test_a_read_only_hub_cache_serves_what_it_has(spare, tmp_path, monkeypatch):
    (tmp_path / "home/hub/models--owner--baked").mkdir(parents=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "home/hub"))
    for module in (model_files, caches):
        monkeypatch.setattr(module, "can_write", lambda folder: False)
    assert ModelStore()._hub_cache("owner/baked") == (tmp_path / "home/hub", False)
    assert ModelStore()._hub_cache("owner/other") == (spare / "hub", True)


def test_a_folder_that_others_can_write_is_not_used(spare):
    spare.mkdir()
    spare.chmod(0o777)
    used = caches._spare_folder()
    assert used != spare
    assert used.stat().st_mode & 0o777 == 0o700
