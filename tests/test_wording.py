import pytest

from holdwater.wording import counted


@pytest.mark.parametrize(
    ("things", "one"),
    [
        ("questions", "question"),
        ("NLI pairs with a step cut", "NLI pair with a step cut"),
        ("replies with no steps or words", "reply with no steps or words"),
        ("batches halved", "batch halved"),
        ("features that have no pixel", "feature that has no pixel"),
        ("confidences that lack evidence", "confidence that lacks evidence"),
        ("left out of the sums", "left out of the sums"),
    ],
)
def test_one_is_singular(things, one):
    assert (counted(1, things), counted(1000, things)) == (f"1 {one}", f"1,000 {things}")
