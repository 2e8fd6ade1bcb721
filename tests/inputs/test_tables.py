import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from holdwater.errors import InputError
from holdwater.inputs import json_files
from tests.inputs.reading import column, read, replies, write

ROWS = [
    {"id": "007", "gold": "1,000", "original": 'Say "é",\nthen; stop', "samples": ["a", "b"], "heat": 0.5},
    {"id": "8", "gold": None, "original": "[1] is no list", "samples": None, "heat": None},
]


def as_csv(delimiter=",", newline="\r\n"):
    file = io.StringIO()
    cells = [[json.dumps(value) if isinstance(value, list) else value for value in row.values()] for row in ROWS]
    csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows([ROWS[0], *cells])
    return file.getvalue()


def as_parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


FILES = {
    "x.parquet": as_parquet(pa.Table.from_pylist(ROWS)),
    "x.jsonl": ROWS,
    "marks.jsonl": "".join(f"\ufeff{json.dumps(row)}\r\n\r\n" for row in ROWS),
    "array.jsonl": json.dumps(ROWS, indent=1),
    "x.json": "\ufeff" + json.dumps(ROWS, ensure_ascii=False),
    "lines.json": ROWS,
    "objects.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "X.CSV": as_csv(),
    "x.tsv": as_csv("\t", "\n"),
    "excel.csv": "\ufeffsep=;\r\n" + as_csv(";") + ";;;;\r\n",
    "title.csv": 'Samples\nof "June, 2026\n,,\n\n' + as_csv() + "\n\n",
    "header.csv": as_csv().replace("id,gold,original", " ID , Gold,ORIGINAL "),
}


def assert_is_the_sample(rows):
    assert [(row["id"], row["gold"], row["heat"]) for row in rows] == [("007", "1,000", 0.5), ("8", None, None)]
    assert replies(rows[0]) == [("original", ROWS[0]["original"]), ("sample", "a"), ("sample", "b")]
    assert replies(rows[1]) == [("original", "[1] is no list")]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(tmp_path, name):
    path = write(tmp_path / name, FILES[name])
    assert_is_the_sample(read(path))
    assert_is_the_sample(read(write(tmp_path / f"{name}.gz", gzip.compress(path.read_bytes()))))


def test_tables_in_memory():
    table = pa.Table.from_pylist(ROWS)
    for source in (ROWS, table, table.to_pandas(), pd.DataFrame(ROWS).convert_dtypes().set_index("id")):
        assert_is_the_sample(read(source))


def test_numpy_values_and_a_mixed_frame():
    (row,) = read([{"id": np.int64(3), "samples": (np.array(["a", "b"]), "c"), "gold": np.float32("nan")}])
    assert (row["id"], row["gold"], replies(row)) == ("3", None, [("original", ["a", "b"]), ("sample", "c")])
    rows = read(pd.DataFrame({"original": ["a", 5, ["b"]]}))
    assert [row["cause"] is None for row in rows] == [True, False, True]


def test_pandas_missing_values_in_a_list_of_dicts():
    (row,) = read([{"original": "a", "gold": pd.NA, "samples": pd.NA, "when": pd.NaT}])
    assert (row["cause"], row["gold"], row["when"]) == (None, None, None)


def test_a_float32_gold_reads_as_it_is_written():
    frame = pd.DataFrame({"original": ["a", "b"], "gold": np.array([0.1, np.nan], np.float32)})
    dicts = [{"original": "a", "gold": gold} for gold in frame["gold"].to_numpy()]
    for source in (frame, frame.astype({"gold": "Float32"}), pa.table(frame), dicts):
        assert column(read(source), "gold") == ["0.1", None]
    assert frame["gold"].dtype == np.float32


def test_a_json_array_across_windows(tmp_path, monkeypatch):
    source = [{"original": "é]," * n} for n in range(1, 40)]
    path = write(tmp_path / "x.json", json.dumps([*source, 1234567890123], indent=1))
    monkeypatch.setattr(json_files, "WINDOW", 7)
    *rows, number = read(path)
    assert [replies(row) for row in rows] == [[("original", row["original"])] for row in source]
    assert number["cause"] == "must be a JSON object, not int"


@pytest.mark.parametrize(
    ("name", "broken", "cause"),
    [
        ("x.jsonl", b'{"original": "cut', "not valid JSON"),
        ("x.jsonl", b'{"original": "a"} {"original": "b"}', "more follows"),
        ("x.jsonl", b"[" * 100_000, "not valid JSON"),
        ("x.jsonl", b"null", "must be a JSON object"),
        ("x.jsonl", b'{"original": "caf\xe9"}', "not UTF-8"),
        ("x.json", b"null,", "must be a JSON object"),
        ("x.csv", b'b,"never closed', "check its quotes"),
        ("x.csv", b"b,one, two", "has 3 cell"),
        ("x.csv", b"b", "has 1 cell"),
        ("x.csv", b"b,['one' 'two']", "an unreadable list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_line_costs_only_itself(tmp_path, name, broken, cause):
    around, place = {
        "x.jsonl": (b'{"original": "1"}\n%s\n{"original": "3"}', "line 2"),
        "x.json": (b'[{"original": "1"},%s{"original": "3"}]', "row 2"),
        "x.csv": (b"id,original\na,1\n%s\nc,3", "line 3"),
    }[name]
    first, reject, last = read(write(tmp_path / name, around % broken))
    assert (replies(first), replies(last)) == ([("original", "1")], [("original", "3")])
    assert cause in reject["cause"]
    assert reject["place"] == f"{name}, {place}"


def test_bad_bytes_in_parquet(tmp_path):
    table = pa.table({"original": pa.array([b"a", b"\xff", b"c"]).view(pa.string())})
    rows = read(write(tmp_path / "x.parquet", as_parquet(table)))
    assert [row["cause"] is None for row in rows] == [True, False, True]


def test_csv_cells(tmp_path):
    huge = "x" * 1_000_000
    rows = read(write(tmp_path / "x.csv", f',original,n,n,\n0,"[""a"", ""b""]",1,2\n1,"\n",3,4\n2,{huge},5,6,\n'))
    assert [replies(row)[0][1] for row in rows] == [["a", "b"], "\n", huge]
    assert (rows[2]["n"], rows[2]["n_2"], rows[2]["place"]) == (5, 6, "x.csv, line 5")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.jsonl", "", "no rows"),
        ("x.json", "[]", "no rows"),
        ("x.csv", "id,original\n", "no rows"),
        ("x.csv", "a;b\n1;2\n", "has 'a', 'b'"),
        ("x.csv", 'qid,type,response,n\nq1,original,"a\nb",1\nq1,sample,b,1\n', "has 'qid', 'type', 'response'"),
        ("x.csv", "original,original\n1,2\n", "two columns named `original`"),
        ("x.csv", "id,original\n" + 'x","y\n' * 200, "never close"),
        ("x.csv", "id,original\n1,a\n".encode("utf-16"), "not UTF-8"),
        ("x.csv", "id,original\n1,café\n".encode("cp1252"), "caf.xe9.*not UTF-8"),
        ("x.jsonl", '{"original": "a"}'.encode("utf-16"), "not UTF-8"),
        ("x.json", '[{"original": "a"}]'.encode("utf-16"), "not UTF-8"),
        ("x.json", '[{"original": "a"}', "cut off after row 1"),
        ("x.json", '[{"original": "a"}, {oops}]', "row 2 is not valid JSON"),
        ("x.parquet", "text", "can't read"),
        ("x.jsonl.gz", gzip.compress(b'{"original": "a"}', mtime=0)[:-6], "can't read"),
        ("x.xlsx", "", "can't tell the format"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_unreadable_files(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read(write(tmp_path / name, content))
    assert "\n" not in str(raised.value)


def test_folders_globs_and_lists(tmp_path):
    folder = tmp_path / "it's [1]"
    for name in ("b.jsonl", "a.jsonl", ".hidden.jsonl", "_meta.json", "notes.md", "deeper/c.jsonl"):
        write(folder / name, [{"id": name, "original": "o"}])
    write(folder / "empty.jsonl", "")
    assert column(read(folder), "id") == ["a.jsonl", "b.jsonl"]
    assert column(read([folder / "b.jsonl", str(folder)]), "id") == ["b.jsonl", "a.jsonl"]
    assert column(read(f"{tmp_path}/**/[ac].jsonl"), "id") == ["a.jsonl", "deeper/c.jsonl"]
    with pytest.raises(InputError, match="no such file"):
        read([folder, tmp_path / "absent.csv"])
    assert column(read(tmp_path), "id") == ["a.jsonl", "b.jsonl"]  # it has no table of its own
    with pytest.raises(InputError, match=r"has no file.*notes\.md"):
        read(write(tmp_path / "other/notes.md", "").parent)
