from functools import partial

import pytest

from holdwater.errors import InputError
from holdwater.inputs import open_rows
from tests.inputs.reading import read

answers = partial(read, opener=open_rows, required=["question", "answer"], optional=["turn", "dialogue"])


def test_named_columns_are_text_and_the_rest_is_carried():
    source = [{"Question": "Why?", "said": "So.", "turn": 1, "ok": True}, {"question": "How?", "said": None}]
    good, reject = answers(source, column={"answer": "said"})
    assert list(good.items())[:5] == [
        ("question", "Why?"),
        ("answer", "So."),
        ("turn", "1"),
        ("dialogue", None),
        ("ok", True),
    ]
    assert reject["cause"] == "has no `answer`"


def test_a_missing_column():
    with pytest.raises(InputError, match="--column answer=THEIRS"):
        answers([{"question": "Why?"}])


def test_a_reject_keeps_its_id():
    rows = answers([{"id": "a", "question": "Why?", "answer": []}], optional=["id"])
    assert (rows[0]["id"], rows[0]["cause"]) == ("a", "`answer` must be text or a number, not list")
