import pytest

from holdwater.benchmarking.scenes import write_made_up_scenes


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """The folders of one image and its label map."""
    return write_made_up_scenes(tmp_path_factory.mktemp("scenes"), 1)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path / "cache"))
