"""Forks against annotated chains. It prints its figures."""

from hashlib import sha256
from statistics import fmean, harmonic_mean

import pyarrow.parquet as pq
import pytest

import holdwater

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize(
    ("probes", "column", "least"),
    [("strong", "fork_step", 0.68), ("weak", "fork_step", 0.48), ("weak", "audit_step", 0.01)],
)
def test_the_marked_step_is_the_first_wrong_one(data, probes, column, least):
    """`audit_step` reads no probe."""
    rows = pq.read_table(data / "judged" / f"first_wrong_step_{probes}.parquet").to_pylist()
    unseen = [row for row in rows if sha256(row["id"].encode()).digest()[0] % 2]  # the rules were made on the rest
    scores = holdwater.score(unseen, measure="fork").scores.to_pylist()
    faulty = [row[column] == row["published_step"] for row in scores if row["published_step"] >= 0]
    sound = [row[column] is None for row in scores if row["published_step"] < 0]
    f1 = harmonic_mean([fmean(faulty), fmean(sound)])
    print(f"{probes} {column}: F1 {f1:.3f}; {sum(faulty)} of {len(faulty)} faulty, {sum(sound)} of {len(sound)} sound")
    assert f1 >= least
