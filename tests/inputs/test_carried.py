from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from holdwater.errors import InputError
from tests.inputs.reading import column, read, write


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1, 2.5, float("nan")], [1.0, 2.5, None]),
        ([None, 1, 2**60], [None, 1, 2**60]),
        ([1, "a", True, 2.0], ["1", "a", "true", "2"]),
        ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        ([2**70], [str(2**70)]),
        ([True, None], [True, None]),
        ([None, None], [None, None]),
        ([date(2020, 1, 2)], [date(2020, 1, 2)]),
        ([datetime(2020, 1, 2, tzinfo=UTC)], [datetime(2020, 1, 2, tzinfo=UTC)]),
    ],
)
def test_one_type_holds_every_cell(given, expected):
    assert typed(column(read([{"original": "o", "x": value} for value in given]), "x")) == typed(expected)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["1", "-2", ""], [1, -2, None]),
        (["1", "2.5", "NaN", "inf"], [1.0, 2.5, None, float("inf")]),
        (["True", "FALSE"], [True, False]),
        (["007", "1.50"], ["007", "1.50"]),
    ],
)
def test_csv_numbers(tmp_path, given, expected):
    path = write(tmp_path / "x.csv", "original,x\n" + "".join(f"o,{cell}\n" for cell in given))
    assert typed(column(read(path), "x")) == typed(expected)


def test_late_and_nested_columns():
    early = [{"original": "o", "nested": 1}] * 5000
    rows = read([*early, {"original": "o", "late": 1, "nested": [1], "blob": b"x"}])
    assert (rows[0]["late"], rows[-1]["late"]) == (None, 1)
    assert not {"nested", "blob"} & rows[0].keys()


def test_nanoseconds_are_cut():
    table = pa.table({"original": ["o"], "at": pa.array([1_001], pa.timestamp("ns"))})
    assert read(table)[0]["at"] == datetime(1970, 1, 1, 0, 0, 0, 1)


def test_names_differ_from_ours_and_each_other_by_more_than_case():
    (row,) = read([{"original": "o", "Status": 1, "answer": 2, "input_answer": 3, "m": 4, "M": 5, "ID": 6, "id": 7}])
    carried = {name: value for name, value in row.items() if isinstance(value, int)}
    assert carried == {
        "input_Status": 1,
        "input_input_answer": 2,
        "input_answer": 3,
        "m": 4,
        "input_M": 5,
        "input_ID": 6,
    }
    assert row["id"] == "7"


def test_a_key_per_row_is_refused():
    with pytest.raises(InputError, match="more than 2000 columns"):
        read([{"original": "o", f"key{n}": 1} for n in range(2500)])


def test_a_row_per_question_carries_the_other_shapes_names():
    (row,) = read([{"original": "a", "role": "teacher", "text": "A passage."}])
    assert (row["input_role"], row["input_text"]) == ("teacher", "A passage.")
