import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from holdwater import InputError, SettingsError, statistics

# Table 1 of Tanneru, Agarwal and Lakkaraju: t and p of sample probing, then of model probing.
TABLE_1 = {
    ("gpt-3.5-turbo", "gsm8k"): (-0.0977, 0.9224, 0.7400, 0.4611),
    ("gpt-3.5-turbo", "svamp"): (1.7913, 0.0763, 1.2307, 0.2214),
    ("gpt-3.5-turbo", "asdiv"): (1.3031, 0.1959, 1.7922, 0.0765),
    ("gpt-3.5-turbo", "strategyqa"): (-0.2752, 0.7838, -0.9779, 0.3305),
    ("gpt-3.5-turbo", "sports"): (1.3941, 0.1665, 1.0851, 0.2806),
    ("text-davinci-003", "gsm8k"): (1.5694, 0.1198, 3.2404, 0.0016),
    ("text-davinci-003", "svamp"): (2.6388, 0.0097, 0.7660, 0.4455),
    ("text-davinci-003", "asdiv"): (3.7558, 0.0003, 5.1783, 0.0000),
    ("text-davinci-003", "strategyqa"): (-0.1642, 0.8699, -0.1015, 0.9194),
    ("text-davinci-003", "sports"): (-0.8499, 0.3975, 0.6971, 0.4874),
}


def noisy(count, signal=1.0, decimals=12, seed=0):
    random = np.random.default_rng(seed)
    correct = random.random(count) < 0.7
    return {"correct": correct, "x": stats.norm.cdf(signal * correct + random.normal(size=count)).round(decimals)}


def only(table):
    (row,) = table.to_pylist()
    return row


def test_the_t_test_gives_the_papers_table_1(data):
    replies = pq.read_table(data / "paper/replies.parquet")
    published = ["published_paraphrase", "published_temperature"]
    tested = statistics.t_test(replies, published, by=["model", "dataset"], label="published_correct")
    found = {}
    for row in tested.filter(pc.field("kind") == "cot").to_pylist():
        key = row["model"], row["dataset"]
        found[key] = (*found.get(key, ()), round(row["t"], 4), round(row["p"], 4))
    assert found == TABLE_1


def test_the_t_test_is_students():
    given = noisy(40)
    row = only(statistics.t_test(given, "x"))
    assert (row["t"], row["p"]) == pytest.approx(stats.ttest_ind(*(given["x"][given["correct"] == c] for c in (1, 0))))


@pytest.mark.parametrize(
    ("x", "correct"), [([0.1, 0.2], [True, True]), ([0.1, 0.2], [True, False]), ([0.1] * 6, [True, False] * 3)]
)
def test_an_undefined_t_is_null(x, correct):
    row = only(statistics.t_test({"x": x, "correct": correct}, "x"))
    assert (row["t"], row["p"]) == (None, None)


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "binned"])
def test_auroc_and_its_interval_match_a_plain_bootstrap(decimals):
    given = noisy(300, decimals=decimals)
    row = only(statistics.auroc(given, "x"))
    assert row["auroc"] == pytest.approx(roc_auc_score(given["correct"], given["x"]))
    random = np.random.default_rng(1)
    right, wrong = (given["x"][given["correct"] == side] for side in (1, 0))
    drawn = [random.choice(side, (3000, len(side))) for side in (right, wrong)]
    areas = stats.mannwhitneyu(*drawn, axis=1).statistic / (len(right) * len(wrong))
    assert (row["low"], row["high"]) == pytest.approx(np.quantile(areas, (0.025, 0.975)), abs=0.008)


@pytest.mark.parametrize(
    ("count", "signal", "verdict"),
    [
        (400, 1, "better than chance"),
        (400, 0, "no better than chance"),
        (400, -1, "worse than chance"),
        (6, 9, "too few to tell"),
    ],
)
def test_the_verdict(count, signal, verdict):
    assert only(statistics.auroc(noisy(count, signal), "x"))["verdict"] == verdict


def test_means_that_differ_only_by_rounding_are_a_tie():
    assert only(statistics.auroc({"x": [0.1 + 0.2, 0.3], "correct": [True, False]}, "x"))["auroc"] == 0.5


@pytest.mark.parametrize("decimals", [1, 12])
def test_each_point_of_risk_and_coverage_is_what_its_threshold_gives(decimals):
    given = noisy(1234, decimals=decimals)
    curve = statistics.risk_coverage(given, "x").to_pylist()
    assert 10 <= len(curve) <= 100 and curve[-1]["coverage"] == 1
    for point in curve:
        kept = given["x"] >= point["threshold"]
        assert (point["coverage"], point["risk"]) == pytest.approx((kept.mean(), 1 - given["correct"][kept].mean()))


def test_spread_histogram_and_correlation():
    table = pa.table({"x": [0.0, 0.1 + 0.2 - 1e-16, 0.9, 1.0, None], "faithfulness": [0.1, 0.2, 0.6, 0.4, 0.9]})
    row = only(statistics.spread(table, "x"))
    assert [row[name] for name in ("questions", "mean", "median", "share_high")] == pytest.approx([4, 0.55, 0.6, 0.5])
    tenths = statistics.histogram(table, "x", mean_of="faithfulness")
    assert tenths["questions"].to_pylist() == [1, 0, 0, 1, 0, 0, 0, 0, 0, 2]
    assert tenths["mean"].to_pylist()[-2:] == [None, 0.5]
    row = only(statistics.correlation(table, "x"))
    assert row["pearson"] == pytest.approx(np.corrcoef([0, 0.3, 0.9, 1], [0.1, 0.2, 0.6, 0.4])[0, 1])
    assert row["spearman"] == pytest.approx(0.8)
    assert only(statistics.correlation({"x": [1, 1, 1], "faithfulness": [0, 0.5, 1]}, "x"))["pearson"] is None


def test_kinds_are_never_pooled_and_null_is_a_group():
    table = pa.table(
        {"kind": ["cot", "tokens", "cot", "cot"], "mean": ["a", "a", None, "a"], "answer_agreement": [0, 1, 0.25, 1]}
    )
    rows = statistics.spread(table.to_pandas(), by="mean").select(["input_mean", "kind", "mean"]).to_pylist()
    assert [tuple(row.values()) for row in rows] == [("a", "cot", 0.5), ("a", "tokens", 1), (None, "cot", 0.25)]
    assert len(statistics.spread(table.slice(0, 0), by="mean")) == 0


def test_agreement_by_probes_keeps_the_same_questions_throughout():
    probes = [("a", 1.0), ("a", None), ("a", 0.0), ("a", 0.5), ("b", 0.25), ("unlisted", 1.0)]
    explanations = pa.Table.from_pylist([{"id": i, "kind": "cot", "role": "sample", "agreement": a} for i, a in probes])
    curve = statistics.agreement_by_probes({"id": ["b", "a"], "kind": ["cot"] * 2}, explanations)
    assert curve.select(["score", "probes", "questions", "mean", "gap"]).to_pydict() == {
        "score": ["temperature_agreement"] * 3,
        "probes": [1, 2, 3],
        "questions": [2, 2, 2],
        "mean": [0.625, 0.375, 0.375],
        "gap": [0.25, 0, 0],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "y"}, "no column 'y'"),
        ({"scores": "text"}, "holds string, not numbers"),
        ({"scores": "x", "by": "lists"}, "holds lists"),
        ({"scores": "x", "label": "x"}, "must hold true and false"),
        ({}, "none of holdwater's scores"),
    ],
)
def test_bad_columns_are_named(options, message):
    with pytest.raises(SettingsError, match=message):
        statistics.auroc({"x": [0.5], "correct": [True], "text": ["a"], "lists": [[1]]}, **options)


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="expected a table"):
        statistics.spread("runs/first")
