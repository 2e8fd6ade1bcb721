import json
import shutil

import pyarrow.parquet as pq
import pytest
from PIL import Image

import holdwater
from holdwater.reporting.files import write_report
from holdwater.reporting.parts import Page
from tests.perception.scenes import Colours, write_scene
from tests.runs.test_generate_job import run as generate
from tests.runs.test_resume import Failing, assert_same, score
from tests.stand_ins import SeededGenerator

SECOND = "000000000005"
HARMS = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-3]),
}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".work" not in path.parts}


def drop_sizes(folder):
    """As the first release wrote its records."""
    for path in folder.glob("shards/*"):
        path.write_text(
            json.dumps(
                {key: value for key, value in json.loads(path.read_text()).items() if key not in ("sizes", "checksums")}
            )
        )


@pytest.mark.parametrize("has_sizes", [True, False])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_table_is_said_once_and_only_its_shard_is_done_again(tmp_path, caplog, harm, has_sizes):
    score(tmp_path)
    for table in ("scores", "explanations", "rejects"):
        if not has_sizes:
            drop_sizes(tmp_path)
        HARMS[harm](tmp_path / table / f"{SECOND}.parquet")
        damaged = holdwater.open_run(tmp_path)
        assert not damaged.stats["complete"]
        with pytest.raises(holdwater.RunFolderError, match="repairs it"):
            damaged.table(table)
        caplog.clear()
        healed = score(tmp_path, nli=Failing("a 2"))
        assert caplog.text.count(f"{table}/{SECOND}.parquet is missing or damaged") == 1
        assert_same(healed, score(None))
        assert healed.rejects.num_rows == 0


def test_a_table_emptied_of_its_rows_is_damage_and_the_others_still_open(tmp_path):
    expected, path = score(tmp_path).scores, tmp_path / "explanations" / f"{SECOND}.parquet"
    pq.write_table(pq.read_table(path).slice(0, 0), path)
    assert holdwater.open_run(tmp_path).scores == expected
    assert_same(score(tmp_path), score(None))


@pytest.mark.parametrize("content", ["", '{"start": 5, "st', "{}", "[]", "\0\0\0"])
def test_a_damaged_record(tmp_path, content):
    score(tmp_path)
    for options in ({"nli": Failing("a 2")}, {"overwrite": True}):
        (tmp_path / "shards" / f"{SECOND}.json").write_text(content)
        assert not holdwater.open_run(tmp_path).stats["complete"]
        assert_same(score(tmp_path, **options), score(None))


def test_stats_are_not_complete_until_the_part_that_owns_the_damage_has_run(tmp_path):
    score(tmp_path)
    (tmp_path / "explanations" / f"{SECOND}.parquet").unlink()
    score(tmp_path, part="0/2")
    assert not json.loads((tmp_path / "stats.json").read_text())["complete"]
    assert_same(score(tmp_path, part="1/2"), score(None))


def test_a_refused_command_leaves_the_damage_as_it_is(tmp_path):
    score(tmp_path)
    for path in tmp_path.glob("shards/*"):
        path.write_text("")
    before = files_in(tmp_path)
    with pytest.raises(holdwater.RunFolderError, match="holds another run"):
        score(tmp_path, entailment="soft")
    assert files_in(tmp_path) == before


def test_two_pieces_done_again_as_one_leave_no_row_twice(tmp_path):
    score(tmp_path, limit=3)
    score(tmp_path)
    shutil.rmtree(tmp_path / "explanations")
    assert score(tmp_path).stats["complete"]
    assert pq.read_table(tmp_path / "scores").num_rows == 10


def test_a_picture_or_a_csv(tmp_path):
    write_scene(tmp_path)
    write_scene(tmp_path, "b", mask=Image.new("L", (16, 8), 1))
    options = {"masks": tmp_path / "masks", "classifier": Colours(), "pictures": True, "tables": True, "shard_size": 1}
    holdwater.scene(tmp_path / "images", tmp_path / "run", **options)
    picture, table = tmp_path / "run/pictures/a.png", tmp_path / "run/tables/b.csv"
    written = picture.read_bytes(), table.read_bytes()
    HARMS["truncated"](picture)
    table.write_text(table.read_text().splitlines(keepends=True)[0])
    assert holdwater.scene(tmp_path / "images", tmp_path / "run", **options).stats["complete"]
    assert (picture.read_bytes(), table.read_bytes()) == written


@pytest.mark.parametrize("lost", ["rejects", "shards"])
def test_text_in_whole_tables_is_not_generated_again(tmp_path, lost):
    first, model = generate(tmp_path, shard_size=3), SeededGenerator()
    expected = first.scores, first.explanations
    shutil.rmtree(tmp_path / lost)
    healed = generate(tmp_path, model, shard_size=3)
    assert not model.requests
    assert (healed.scores, healed.explanations) == expected
    assert healed.stats["complete"]
    if lost == "rejects":
        assert healed.stats | {"seconds": None} == first.stats | {"seconds": None}


def test_text_that_must_be_generated_again_is_set_aside(tmp_path):
    expected = generate(tmp_path).explanations
    shutil.rmtree(tmp_path / "scores")
    assert generate(tmp_path).explanations == expected == pq.read_table(tmp_path / "superseded")


def test_damaged_generated_text_is_generated_again(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path, nli=Failing("Add 0 more"))
    HARMS["truncated"](next(tmp_path.glob("generated/*")))
    assert generate(tmp_path).scores == generate(None).scores
    assert caplog.text.count("generated again") == 1


@pytest.mark.parametrize("harm", HARMS)
def test_only_overwrite_gets_past_a_lost_manifest(tmp_path, harm):
    score(tmp_path)
    (tmp_path / "notes.txt").write_text("keep")
    HARMS[harm](tmp_path / "manifest.json")
    with pytest.raises(holdwater.RunFolderError, match="--overwrite"):
        score(tmp_path)
    assert_same(score(tmp_path, overwrite=True, shard_size=4), score(None))
    assert pq.read_table(tmp_path / "scores").num_rows == 10
    assert (tmp_path / "notes.txt").read_text() == "keep"


@pytest.mark.parametrize("content", ["", '{"name": "my app", ', '// mine\n{"format_version": 1}'])
def test_a_users_own_broken_manifest_is_left_alone(tmp_path, content):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(holdwater.RunFolderError, match=r"manifest\.json"):
        score(tmp_path, overwrite=True)
    assert files_in(tmp_path) == {tmp_path / "manifest.json": content.encode()}


def test_a_report_replaces_only_its_own_files(tmp_path):
    run, folder = score(None), tmp_path / "page"
    page = holdwater.report(run, folder).path
    write_report(Page("Another"), folder)
    assert "Another" in page.read_text()
    for mine in (folder / "report/scores.csv", page):
        mine.write_text("mine")
        before = files_in(folder)
        with pytest.raises(holdwater.RunFolderError, match=f"{mine.name} was not written by holdwater"):
            holdwater.report(run, folder)
        assert files_in(folder) == before


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[40] ^= 1
    path.write_bytes(content)


def test_changed_bytes_are_found_wherever_a_shard_is_used_again(tmp_path):
    score(tmp_path)
    flip_a_byte(tmp_path / "explanations" / f"{SECOND}.parquet")
    for use in (
        lambda: holdwater.open_run(tmp_path).explanations,
        lambda: holdwater.score(tmp_path, measure="answers"),
    ):
        with pytest.raises(holdwater.RunFolderError, match="damaged"):
            use()
    assert_same(score(tmp_path, nli=Failing("a 2")), score(None))


def test_changed_bytes_of_generated_text_are_found(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path, nli=Failing("Add 0 more"))
    path = next(tmp_path.glob("generated/*"))
    content, page = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(0).column(0)
    content[page.data_page_offset - 1] ^= 1
    path.write_bytes(content)
    assert generate(tmp_path).scores == generate(None).scores
    assert "generated again" in caplog.text


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["0-500.parquet", "000000000000-000000000500.parquet"])
def test_a_users_folder_that_looks_like_a_run_is_left_alone(tmp_path, name, overwrite):
    (tmp_path / "generated").mkdir()
    pq.write_table(score(None).scores.replace_schema_metadata(), tmp_path / "generated" / name)
    (tmp_path / "stats.json").write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(holdwater.RunFolderError, match="is no run folder"):
        score(tmp_path, overwrite=overwrite)
    assert files_in(tmp_path) == before
    assert not (tmp_path / ".work").exists()
