import json

import pyarrow as pa

from holdwater.inputs import open_replies


def read(source, opener=open_replies, **options):
    """Every row of a source, after checking all that a Source promises."""
    with opener(source, **options) as opened:
        table = pa.Table.from_batches(opened.batches())
        table.validate(full=True)
        assert table.schema == pa.schema([*opened.schema, ("place", pa.string()), ("cause", pa.string())])
        assert len(table) == opened.rows
        assert table.equals(pa.Table.from_batches(opened.batches()))
    rows = table.to_pylist()
    for row in rows:
        assert row["place"]
        if row["cause"]:
            assert "\n" not in row["cause"]
            assert {name for name, value in row.items() if value is not None} <= {"id", "place", "cause"}
    return rows


def replies(row):
    return [(reply["role"], reply["text"] if reply["steps"] is None else reply["steps"]) for reply in row["replies"]]


def column(rows, name):
    return [row[name] for row in rows]


def write(path, content):
    """Bytes or text as they are, and a list as JSON Lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
