import hashlib
import json
import os
import shutil

import pytest

from holdwater import ModelError
from holdwater.engine import model_files
from holdwater.engine.export_cache import cached_folder
from holdwater.engine.model_files import ModelStore, earlier_revision


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(model_files, "_SETTLED_SECONDS", -1)
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    with (folder / "model.safetensors").open("wb") as weights:
        weights.truncate(32 << 20)
    return folder


def revision(folder):
    return ModelStore().find(folder, "--nli").revision


def change_the_last_byte(path):
    """Keeps the file's size, inode and modification time."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        with path.open("rb+") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"\1")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_last_byte_changes_the_revision_and_the_export(model):
    def export():
        return cached_folder(ModelStore(), "nli", [revision(model)], lambda folder: None)

    before, exported = revision(model), export()
    change_the_last_byte(model / "model.safetensors")
    assert revision(model) != before
    assert export() != exported


def test_a_revision_names_the_digest_that_stored_runs_have(model):
    assert earlier_revision(revision(model)) == "sha256-1f1ef176b4f153b042e3fc40bee545d9" != revision(model)
    assert earlier_revision("6c749ce3425cd33b46d187e45b92bbf96ee12ec7") == "6c749ce3425cd33b46d187e45b92bbf96ee12ec7"


def test_a_copy_has_the_same_revision(model, tmp_path):
    assert revision(shutil.copytree(model, tmp_path / "copy")) == revision(model)


@pytest.fixture
def read(monkeypatch):
    names, file_digest = [], hashlib.file_digest

    def spy(file, kind):
        names.append(os.path.split(file.name)[1])
        return file_digest(file, kind)

    monkeypatch.setattr(hashlib, "file_digest", spy)
    return names


def test_large_files_are_read_once_unless_their_note_is_torn(model, tmp_path, read):
    first = revision(model)
    assert revision(model) == first
    assert read.count("model.safetensors") == 1
    (note,) = (tmp_path / "cache/digests").iterdir()
    note.write_bytes(note.read_bytes()[:7])
    assert revision(model) == first


def test_a_file_that_has_just_been_written_is_not_remembered(model, monkeypatch, read):
    monkeypatch.setattr(model_files, "_SETTLED_SECONDS", 3600)
    assert revision(model) == revision(model)
    assert read.count("model.safetensors") == 2


def test_a_subfolder_counts_only_if_the_model_loads_from_it(model):
    for name in ("shards", "results"):
        (model / name).mkdir()
        (model / name / "part").write_bytes(b"\0")
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"bias": "shards/part"}}))
    before = revision(model)
    change_the_last_byte(model / "results/part")
    assert revision(model) == before
    change_the_last_byte(model / "shards/part")
    assert revision(model) != before


COMMIT = "a" * 40
FILES = {"config.json": b"{}", **{f"model-0000{n}-of-00002.safetensors": bytes([n]) for n in (1, 2)}}


def hub_folder(store, names):
    """As the hub's client leaves it: links to blobs that are named by their digest."""
    root = store / "hub/models--some--model"
    for part in ("blobs", "refs", f"snapshots/{COMMIT}"):
        (root / part).mkdir(parents=True)
    (root / "refs/main").write_text(COMMIT)
    for name in names:
        digest = hashlib.sha1(b"blob 2\0{}") if name == "config.json" else hashlib.sha256(FILES[name])
        (root / "blobs" / digest.hexdigest()).write_bytes(FILES[name])
        (root / "snapshots" / COMMIT / name).symlink_to(f"../../blobs/{digest.hexdigest()}")
    return root / "snapshots" / COMMIT


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_model_whose_fetch_was_cut_short_is_named_as_incomplete(tmp_path, count):
    hub_folder(tmp_path, list(FILES)[:count])
    with pytest.raises(ModelError, match=r"some/model is incomplete in .*holdwater fetch --nli some/model"):
        ModelStore.for_job(tmp_path).find("some/model", "--nli")


@pytest.mark.parametrize("name", FILES)
def test_a_download_is_compared_with_the_hubs_checksum(tmp_path, monkeypatch, name):
    folder = hub_folder(tmp_path, FILES)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *arguments, **options: folder)
    files = model_files.ModelFiles("some/model", COMMIT, "--nli", ModelStore(tmp_path))
    assert files.weights_folder() == folder
    (folder / name).write_bytes(b"?" * len(FILES[name]))
    with pytest.raises(ModelError, match=f"{name} differs from the hub's checksum"):
        files.weights_folder()
