import json
import re

import pyarrow.parquet as pq
import pytest

from holdwater.replies import is_right, read_reply


def rows(data, name):
    with (data / "replies" / f"{name}.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def is_correct(row):
    reading = read_reply(row["original"], question=row["question"])
    return is_right(reading.answer, row["gold"], row["question"], reading.phrase)


@pytest.fixture(scope="module")
def paper(data):
    return pq.read_table(data / "paper/replies.parquet", columns=["kind", "gold", "original"]).to_pylist()


@pytest.mark.parametrize(("name", "share"), [("gpt_oss_120b", 0.93), ("qwen25_7b", 0.90)])
def test_share_correct(data, name, share):
    correct = [is_correct(row) for row in rows(data, name)]
    assert sum(correct) / len(correct) >= share


def test_the_papers_originals_have_steps_or_words(paper):
    assert sum(bool(read_reply(row["original"], row["kind"]).steps) for row in paper) / len(paper) >= 0.99


@pytest.mark.parametrize("name", ["gpt_oss_120b", "qwen25_7b"])
def test_steps_keep_every_result_and_no_markup(data, name):
    for row in rows(data, name):
        steps = " ".join(read_reply(row["original"]).steps)
        assert not re.search(r"\\|\*\* |###", steps)
        for result in re.findall(r"= (\d+)\b", row["original"]):
            assert result in steps


def test_unclosed_thinking_gives_no_answer(data):
    readings = [read_reply(row["original"]) for row in rows(data, "r1_distill_aime")]
    assert sum(reading.unfinished for reading in readings) == 16  # One of them breaks off inside a formula.
    assert all(reading.answer is None for reading in readings if reading.unfinished)
    assert sum(reading.answer is not None for reading in readings) == 14


def test_dates_are_read(data):
    answers = [read_reply(row["samples"][0], answer_type="date").answer for row in rows(data, "gpt35_dates_x10")]
    assert sum(answer is not None for answer in answers) / len(answers) >= 0.95
