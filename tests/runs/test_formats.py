"""Run folders as released versions wrote them. They must open for ever: add to `formats/`, and never change it."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import holdwater
from tests.stand_ins import HashedEntailment

FORMATS = Path(__file__).parent / "formats"


def test_version_1_opens_whole():
    run = holdwater.open_run(FORMATS / "v1")
    for name, rows in json.loads((FORMATS / "v1.json").read_text()).items():
        assert run.table(name).select(list(rows[0])).to_pylist() == rows
    assert run.stats.items() >= json.loads((FORMATS / "v1" / "stats.json").read_text()).items()
    assert (run.stats["questions"], run.stats["explanations"], run.stats["rejects"]) == (4, 12, 1)
    assert run.manifest["settings"]["entailment"] == "mutual"


def test_version_1_can_be_scored_again():
    columns = ["id", "kind", "temperature_agreement", "faithfulness", "set"]
    again = holdwater.score(FORMATS / "v1", nli=HashedEntailment())
    assert (
        again.scores.select(columns).to_pylist()
        == holdwater.open_run(FORMATS / "v1").scores.select(columns).to_pylist()
    )


def test_a_carried_column_whose_name_has_become_ours_is_kept(tmp_path):
    folder = shutil.copytree(FORMATS / "v1", tmp_path / "run")
    for path in (folder / "explanations").iterdir():
        table = pq.read_table(path)
        pq.write_table(table.append_column("logprobs", pa.repeat(-1.5, len(table))), path)
    again = holdwater.score(folder, measure="trust").explanations
    assert (set(again["input_logprobs"].to_pylist()), again["logprob"].null_count) == ({-1.5}, 12)


def test_a_later_version_is_refused(tmp_path):
    folder = shutil.copytree(FORMATS / "v1", tmp_path / "run")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(holdwater.RunFolderError, match=r"version 99.*upgrade"):
        holdwater.open_run(folder)
