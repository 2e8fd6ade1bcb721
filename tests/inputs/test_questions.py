import json
from functools import partial

import pytest

from holdwater.errors import InputError
from holdwater.inputs import open_questions
from tests.inputs.reading import column, read, write

questions = partial(read, opener=open_questions)

SPORTS = 'Is the following sentence plausible? "The goalie hit a home run."'
ASDIV = (
    '<?xml version="1.0" encoding="UTF-8" ?><File><ProblemSet><Problem ID="n-1"><Body>With 2 figs,</Body>'
    "<Question>what then?</Question><Solution-Type>Sum</Solution-Type><Answer>%s</Answer></Problem></ProblemSet></File>"
)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.jsonl",
            [{"question": "How many?", "answer": "Add them.\n#### 1,200"}],
            ("0", "How many?", "1,200", "number", "gsm8k"),
        ),
        (
            "a.json",
            json.dumps([{"ID": "c-1", "Body": "Al has 2", "Question": "How many?", "Equation": "2", "Answer": 2.0}]),
            ("c-1", "Al has 2. How many?", "2", "number", "svamp"),
        ),
        ("a.xml", ASDIV % "2.5 (figs)", ("n-1", "With 2 figs, what then?", "2.5", None, "asdiv")),
        ("a.xml", ASDIV % "2 (a); 3 (b)", ("n-1", "With 2 figs, what then?", "2 (a); 3 (b)", None, "asdiv")),
        (
            "a.json",
            json.dumps([{"qid": "e0", "question": "Is it?", "answer": False, "facts": [], "decomposition": []}]),
            ("e0", "Is it?", "no", "yes_no", "strategyqa"),
        ),
        (
            "a.json",
            {"name": "strategyqa", "examples": [{"input": "Is it?", "target_scores": {"Yes": 1, "No": 0}}]},
            ("0", "Is it?", "yes", "yes_no", "strategyqa"),
        ),
        (
            "a.json",
            {"examples": [{"input": "The goalie hit a home run", "target_scores": {"plausible": 0, "implausible": 1}}]},
            ("0", SPORTS, "implausible", "plausibility", "sports"),
        ),
        (
            "a.json",
            {"examples": [{"input": SPORTS, "target": "no"}]},
            ("0", SPORTS, "implausible", "plausibility", "sports"),
        ),
        ("a.jsonl", [{"question": "How many?", "answer": "4"}], ("0", "How many?", None, None, None)),
        ("a.csv", "Questions\nID,Question,Gold\n007,Why?,4.0\n", ("007", "Why?", "4.0", None, None)),
        ("a.txt", "\ufeff\r\n Why, then? \r\n", ("0", "Why, then?", None, None, None)),
    ],
)
def test_layouts(tmp_path, name, content, expected):
    (row,) = questions(write(tmp_path / name, json.dumps(content, indent=1) if isinstance(content, dict) else content))
    assert (row["id"], row["question"], row["gold"], row["answer_type"], row["dataset"]) == expected


def test_another_big_bench_task_is_not_taken_for_one_of_the_five(tmp_path):
    task = {"name": "navigate", "examples": [{"input": "Back home?", "target_scores": {"Yes": 1, "No": 0}}]}
    with pytest.raises(InputError, match="--column question=THEIRS"):
        questions(write(tmp_path / "task.json", json.dumps(task)))


def test_a_users_table():
    source = [
        {"id": 1, "q": "Why?", "answer": 4, "paraphrases": ["How come?", None], "answer_type": "number", "level": 2},
        {"id": 1, "q": "Again?"},
        {"id": 2, "q": " "},
    ]
    good, repeat, empty = questions(source, column={"question": "q", "gold": "answer"})
    assert (good["gold"], good["paraphrases"], good["level"]) == ("4", ["How come?", ""], 2)
    assert (repeat["cause"], empty["cause"]) == ("repeats the id of the input, row 1", "has no `question`")


def test_a_licence_in_the_folder_is_no_question(tmp_path):
    write(tmp_path / "LICENSE.txt", "All rights reserved")
    write(tmp_path / "q.jsonl", [{"question": "Why?"}])
    assert column(questions(tmp_path), "question") == ["Why?"]


def test_a_subset_is_seeded_in_order_and_of_readable_rows():
    source = [{"question": None}, *({"question": f"q{n}"} for n in range(50))]
    reject, *rows = questions(source, subset=10, seed=1)
    numbers = [int(row["id"]) for row in rows]
    assert reject["cause"]
    assert len(numbers) == 10
    assert numbers == sorted(set(numbers))
    assert rows == questions(source, subset=10, seed=1)[1:] != questions(source, subset=10, seed=2)[1:]
    assert len(questions(source, subset=99)) == 51
    with open_questions(source, subset=10, seed=1) as one, open_questions(source, subset=10, seed=2) as other:
        assert one.fingerprint != other.fingerprint


@pytest.mark.parametrize(
    ("folder", "count", "dataset", "answer_types"),
    [
        ("gsm8k", 1319, "gsm8k", {"number"}),
        ("svamp", 1000, "svamp", {"number"}),
        ("asdiv", 2305, "asdiv", {None}),
        ("strategyqa", 229, "strategyqa", {"yes_no"}),
        ("strategyqa_bigbench", 2290, "strategyqa", {"yes_no"}),
        ("sports_bbh", 250, "sports", {"plausibility"}),
    ],
)
def test_real_benchmarks(data, folder, count, dataset, answer_types):
    rows = questions(data / "benchmarks" / folder)
    assert column(rows, "dataset") == [dataset] * count
    assert set(column(rows, "answer_type")) == answer_types
    for row in rows:
        if row["answer_type"] == "number":
            assert row["gold"].lstrip("-").replace(",", "").replace(".", "", 1).isdigit()
        elif row["answer_type"]:
            assert row["gold"] in ("yes", "no", "plausible", "implausible")


def test_a_gold_column_in_any_case_outranks_a_benchmarks_answer():
    (row,) = read([{"question": "q", "answer": "So.\n#### 3", "Gold": "4"}], open_questions)
    assert row["gold"] == "4"
