"""Forks against annotated chains. It prints its figures."""

from hashlib import sha256
from statistics import fmean, harmonic_mean

import pyarrow.parquet as pq
import pytest

import holdwater

pytestmark = pytest.mark.acceptance


@pytest.mark.parametrize(("probes", "least"), [("strong", 0.68), ("weak", 0.48)])
def test_the_fork_is_the_first_wrong_step(data, probes, least):
    rows = pq.read_table(data / "judged" / f"first_wrong_step_{probes}.parquet").to_pylist()
    unseen = [row for row in rows if sha256(row["id"].encode()).digest()[0] % 2]  # the rules were made on the rest
    scores = holdwater.score(unseen, measure="fork").scores.to_pylist()
    faulty = [row["fork_step"] == row["published_step"] for row in scores if row["published_step"] >= 0]
    sound = [row["fork_step"] is None for row in scores if row["published_step"] < 0]
    f1 = harmonic_mean([fmean(faulty), fmean(sound)])
    print(f"{probes}: F1 {f1:.3f}; {sum(faulty)} of {len(faulty)} faulty chains, {sum(sound)} of {len(sound)} sound")
    assert f1 >= least
