import pytest

from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelStore
from holdwater.errors import ModelError


def test_an_export_is_made_once_for_each_key(tmp_path):
    built = []

    def build(folder):
        built.append(folder)
        (folder / "graph").write_text(str(len(built)))

    keys = [["revision", "fp32"], ["revision", "fp16"], ["revision", "fp32"]]
    folders = [cached_folder(ModelStore(tmp_path), "nli", key, build) for key in keys]
    assert [(folder / "graph").read_text() for folder in folders] == ["1", "2", "1"]


def test_a_broken_export_leaves_nothing_to_be_used(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise OSError(28, "No space left on device")

    with pytest.raises(ModelError, match="No space left"):
        cached_folder(ModelStore(tmp_path), "nli", [1], fail)
    folder = cached_folder(ModelStore(tmp_path), "nli", [1], lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text('{"model_type": "bert"}')
    store = ModelStore.for_job("~/store")
    assert store.folder == tmp_path / "store"
    assert store.find("~/model", "--nli").config() == {"model_type": "bert"}
