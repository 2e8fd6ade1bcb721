import pytest

import holdwater
from tests.labelled import labelled_rows


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return holdwater.score(labelled_rows(2), tmp_path_factory.mktemp("run"), measure="trust")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 75}, "trust runs from 0 to 1"),
        ({"score": "trsut"}, "one of .*trust.*, not 'trsut'"),
        ({"score": "answer"}, "one of .*, not 'answer'"),
        ({"output": "scores/000000000000.parquet"}, "the run's own files"),
    ],
)
def test_a_mistake_is_named(run, options, cause):
    output = run.path / options.pop("output", "kept.parquet")
    with pytest.raises(holdwater.SettingsError, match=cause):
        holdwater.select(run, output, overwrite=True, **options)


def test_ranking_by_a_score_that_replies_lack_is_said(run, tmp_path, caplog):
    holdwater.select(run, tmp_path / "by_trust.parquet")
    assert not caplog.text
    holdwater.select(run, tmp_path / "by_logprob.parquet", score="logprob")
    assert "No logprob for 14 replies" in caplog.text
