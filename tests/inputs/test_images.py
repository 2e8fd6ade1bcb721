import os
import shutil

import pytest
from PIL import Image

from holdwater import InputError
from holdwater.inputs.images import open_images, read_classes
from holdwater.perception.legend import ClassRow
from tests.perception.scenes import write_scene


def rows(source, masks=None):
    return [row for batch in open_images(source, masks).batches() for row in batch.to_pylist()]


def test_folders_globs_and_files_give_each_image_once(tmp_path):
    write_scene(tmp_path, "b")
    write_scene(tmp_path, "a.1", suffix=".JPG")
    for name in ("notes.txt", "._b.png"):
        (tmp_path / "images" / name).touch()
    found = rows([tmp_path / "images", str(tmp_path / "i*/**"), tmp_path / "images/b.png"], tmp_path / "masks")
    assert [(row["id"], row["mask"]) for row in found] == [(s, str(tmp_path / f"masks/{s}.png")) for s in ("a.1", "b")]


def test_a_name_that_is_not_utf8_is_a_reject(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.png")).touch()
    assert "not UTF-8" in rows(tmp_path)[0]["cause"]


def test_the_fingerprint_follows_content_and_not_place(tmp_path):
    def fingerprint(folder):
        return open_images(folder / "images", folder / "masks").fingerprint

    (tmp_path / "a").mkdir()
    write_scene(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert fingerprint(tmp_path / "a") == fingerprint(tmp_path / "b")
    write_scene(tmp_path / "b", mask=Image.new("L", (16, 8)))
    assert fingerprint(tmp_path / "a") != fingerprint(tmp_path / "b")


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ("nowhere", None, "no such file or folder"),
        (".", None, "has no file whose name ends in"),
        ("images", "nowhere", "is not a folder"),
        ("images", ".", "has no PNG with the stem of an image, such as a.png"),
    ],
)
def test_a_wrong_path_is_an_error(tmp_path, images, masks, message):
    write_scene(tmp_path)
    with pytest.raises(InputError, match=message):
        open_images(tmp_path / images, masks and tmp_path / masks)


def test_classes_read_as_spreadsheets_save_them(tmp_path):
    (tmp_path / "c.csv").write_bytes("\ufeffClasses\r\nID;Name;R;G;B\r\n0.0; Tür ;1;2;3\r\n\r\n7;Sky;;;\r\n".encode())
    assert read_classes(tmp_path / "c.csv") == (ClassRow(0, "Tür", (1, 2, 3)), ClassRow(7, "Sky"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\n", "has no rows"),
        ("id,label\n0,a\n", "needs the columns `id` and `name`"),
        ("id,name\n0,a\n0,b\n", "line 3 repeats the id 0"),
        ("id,name\n1.5,a\n", "line 2 has '1.5' as `id`"),
        ("id,name\n1,\n", "line 2 has no `name`"),
        ("id,name,r,g,b\n0,a,1,2,300\n", "line 2 has '300' as `b`"),
        ("id,name,r,g,b\n0,a,1,2,3\n1,b,1,2,3\n", "line 3 repeats the colour of the id 0"),
    ],
)
def test_a_bad_class_names_its_line(tmp_path, text, message):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_classes(tmp_path / "c.csv")
