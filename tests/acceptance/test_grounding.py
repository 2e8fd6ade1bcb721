"""The figures of docs/grounding.md, which it prints. Rows are halved by a hash of their id."""

from hashlib import sha256
from statistics import correlation, fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import holdwater
from holdwater.replies.terms import terms

pytestmark = pytest.mark.acceptance
SETS = {"consistency": "biographies", "grounding": "summaries"}


def unseen_half(data, measure):
    rows = pq.read_table(data / "judged" / f"{SETS[measure]}.parquet").to_pylist()
    return [row | {"samples": row.get("samples", [])[:5]} for row in rows if sha256(row["id"].encode()).digest()[0] % 2]
