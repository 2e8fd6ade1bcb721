"""Tables as people store them, and what a run of the first release still finds in them."""

import json
import uuid

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from holdwater.errors import InputError, SettingsError
from holdwater.inputs import open_replies
from tests.inputs.reading import column, read, replies, write

ROWS = [{"id": "a", "original": "one"}, {"id": "b", "original": "two"}]
NESTED = {"meta": {"Key": "q", "golds": ["7"]}, "out": [{"text": "a"}, {"text": "b"}]}


def test_a_partitioned_folder(tmp_path):
    parts = {"kind": ["cot", "tokens"], "model": ["x/y z", None], "heat": [0.5, 1.5], "agent": ["007", "7"]}
    pq.write_to_dataset(pa.table({"original": ["a", "b"], **parts}), tmp_path, partition_cols=list(parts))
    for source in (tmp_path, f"{tmp_path}/**/*.parquet"):
        assert {name: column(read(source), name) for name in parts} == parts
    assert column(read(tmp_path / "kind=tokens"), "kind") == ["tokens"]
    with open_replies(tmp_path) as before:
        (tmp_path / "kind=cot").rename(tmp_path / "kind=other")
    with open_replies(tmp_path) as after:
        assert after.fingerprint != before.fingerprint


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.json.zst", "a.csv.zst"])
def test_zstd(tmp_path, name):
    lines = ["id,original\na,one", "b,two"] if "csv" in name else map(json.dumps, ROWS)
    frames = b"".join(pa.compress(f"{line}\n".encode(), "zstd", asbytes=True) for line in lines)
    assert column(read(write(tmp_path / name, frames)), "id") == ["a", "b"]
    with pytest.raises(InputError, match="can't read"):
        read(write(tmp_path / name, frames[:-3]))


def save_to_disk(folder, rows):
    write(folder / "state.json", json.dumps({"_data_files": [{"filename": "data-0.arrow"}]}))
    write(folder / "dataset_info.json", "{}")
    table = pa.Table.from_pylist(rows)
    for name in ("data-0.arrow", "cache-1.arrow"):
        with pa.ipc.new_stream(str(folder / name), table.schema) as stream:
            stream.write(table)


def test_a_hugging_face_folder(tmp_path, caplog):
    write(tmp_path / "dataset_dict.json", json.dumps({"splits": ["test", "train"]}))
    save_to_disk(tmp_path / "test", ROWS[:1]), save_to_disk(tmp_path / "train", ROWS[1:])
    assert column(read(tmp_path / "test"), "id") == ["a"]
    assert [(row["id"], row["split"]) for row in read(tmp_path)] == [("a", "test"), ("b", "train")]
    assert "cache-1.arrow" in caplog.text


def test_the_arrow_stream_interface(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    pl.DataFrame(ROWS).write_ipc(tmp_path / "a.arrow")
    assert column(read(tmp_path / "a.arrow"), "id") == ["a", "b"]
    assert read(pl.DataFrame(ROWS)) == read(table.to_reader()) == read(table)


def test_uuids(tmp_path):
    key = uuid.UUID(int=7)
    keys = pa.array([key.bytes], pa.uuid())
    pq.write_table(pa.table({"id": keys, "run": keys, "original": ["a"]}), tmp_path / "a.parquet")
    for source in (tmp_path, [{"id": key, "run": key, "original": "a"}]):
        assert [(row["id"], row["run"]) for row in read(source)] == [(str(key), str(key))]


def test_what_is_passed_over_is_named(tmp_path, caplog):
    for name in ("a.jsonl", "b.xlsx", "_c.jsonl", "old/d.jsonl", "_SUCCESS", ".crc", "out/e.jsonl"):
        write(tmp_path / name, ROWS)
    assert len(read(tmp_path, output=tmp_path / "out")) == 2
    assert caplog.messages == [f"Passed over {tmp_path}/_c.jsonl, {tmp_path}/b.xlsx, {tmp_path}/old/."]


@pytest.mark.parametrize("samples", ["out", "out.*.text", "out[*].text"])
def test_dotted_paths(tmp_path, samples):
    cells = ",".join('"' + json.dumps(value).replace('"', '""') + '"' for value in NESTED.values())
    for source in ([NESTED], pa.Table.from_pylist([NESTED]), write(tmp_path / "a.csv", f"meta,out\n{cells}\n")):
        (row,) = read(source, column={"id": "meta.key", "gold": "meta.golds.-1", "samples": samples})
        assert (row["id"], row["gold"], replies(row)) == ("q", "7", [("original", "a"), ("sample", "b")])


def test_a_path_that_finds_nothing():
    with pytest.raises(SettingsError, match=r"gold=meta\.gold names no column"):
        read([NESTED], column={"samples": "out", "gold": "meta.gold"})
    assert read([{"a.b": "whole", "a": {"b": "path"}}], column={"original": "a.b"})[0]["replies"][0]["text"] == "whole"


def test_arrays_within_objects():
    (row,) = read([{"samples": np.array([{"text": "a", "logprobs": np.array([-0.5], np.float32)}])}])
    assert row["replies"][0]["logprobs"] == [-0.5]
