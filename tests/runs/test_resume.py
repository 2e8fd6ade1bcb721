import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas
import pytest

import holdwater
from holdwater.engine.entailment.settings import NliSettings
from holdwater.runs.claim import nli_for
from holdwater.runs.folder import RunFolder
from tests.stand_ins import HashedEntailment, questions

ROWS = questions(10)


def score(folder, rows=ROWS, nli=None, **options):
    return holdwater.score(rows, folder, nli=nli or HashedEntailment(), **{"shard_size": 5} | options)


class Failing(HashedEntailment):
    """Stops the run when it meets a step."""

    def __init__(self, step):
        super().__init__()
        self.step = step

    def entail(self, premises, hypotheses):
        if self.step in premises + hypotheses:
            raise KeyboardInterrupt
        return super().entail(premises, hypotheses)


def interrupt(folder, step="a 7"):
    with pytest.raises(KeyboardInterrupt):
        score(folder, nli=Failing(step))


def assert_same(run, expected):
    assert run.scores == expected.scores
    assert run.explanations == expected.explanations
    assert run.stats["complete"]
    assert run.stats["questions"] == expected.stats["questions"]


def test_the_same_command_continues(tmp_path):
    interrupt(tmp_path)
    partial = holdwater.open_run(tmp_path)
    assert (len(partial.scores), partial.stats["complete"]) == (5, False)
    assert json.loads((tmp_path / "stats.json").read_text()) == partial.stats

    run = score(tmp_path, nli=Failing("a 2"))  # the first shard is not asked again
    assert_same(run, score(None))
    assert run.stats["nli_pairs"] == score(None).stats["nli_pairs"]
    assert len(pandas.read_parquet(tmp_path / "scores")) == 10
    assert duckdb.read_parquet(str(tmp_path / "explanations" / "*.parquet")).count("*").fetchall() == [(30,)]


@pytest.mark.parametrize("call", ["replace", "fsync"])
def test_a_disk_that_fills_at_any_write_leaves_a_folder_that_resumes(tmp_path, monkeypatch, call):
    expected, real = score(None), getattr(os, call)
    for allowed in range(100):
        left = iter(range(allowed))

        def limited(*arguments, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, limited)
            try:
                score(tmp_path / str(allowed))
                break
            except holdwater.RunFolderError as error:
                assert "No space left on device" in str(error)
        assert_same(score(tmp_path / str(allowed)), expected)
    assert 8 < allowed < 99


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"entailment": "soft"}, "entailment was 'mutual', now 'soft'"),
        ({"shard_size": 4}, "shard_size was 5, now 4"),
        ({"rows": questions(11)}, "the input differs"),
        ({"nli": type("Other", (HashedEntailment,), {"name": "other"})()}, "nli name was 'hashed', now 'other'"),
        ({"limit": 3}, "more than --limit 3"),
    ],
)
def test_another_run_is_refused_with_the_difference_named(tmp_path, change, named):
    interrupt(tmp_path)
    with pytest.raises(holdwater.RunFolderError, match=named):
        score(tmp_path, **change)
    assert len(holdwater.open_run(tmp_path).scores) == 5
    assert_same(score(tmp_path, overwrite=True, **change), score(None, **change))


def test_device_and_profile_do_not_bind(tmp_path):
    interrupt(tmp_path)
    assert score(tmp_path, device="cpu", profile=True, workers=1).stats["complete"]


def test_a_run_that_stored_nothing_binds_nobody(tmp_path):
    interrupt(tmp_path, "a 0")
    assert score(tmp_path, entailment="soft").stats["complete"]


def test_a_larger_limit_adds_only_the_new_rows(tmp_path):
    assert len(score(tmp_path, limit=3).scores) == 3
    run = score(tmp_path, nli=Failing("a 1"))
    assert_same(run, score(None))
    assert [(record["start"], record["stop"]) for record in RunFolder(tmp_path).records()] == [(0, 3), (3, 5), (5, 10)]


def test_overwrite_removes_only_what_a_run_wrote(tmp_path):
    score(tmp_path, profile=True)
    mine = [tmp_path / "notes.txt", tmp_path / "scores" / "mine.parquet", tmp_path / "shards" / "mine.json"]
    for path in mine:
        path.write_text("keep")
    assert len(score(tmp_path, questions(2), overwrite=True).scores) == 2
    assert all(path.read_text() == "keep" for path in mine)
    assert len(list(tmp_path.glob("*/000*"))) == 4
    assert not (tmp_path / "profile").exists()


@pytest.mark.parametrize("name", ["scores", "stats.json", "manifest.json"])
def test_a_folder_of_the_users_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(holdwater.RunFolderError, match=name):
        score(tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "{}"


def test_parts_share_a_folder(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda part: score(tmp_path, part=part, shard_size=2), ["0/3", "2/3"]))
    assert holdwater.open_run(tmp_path).scores["id"].to_pylist() == ["q0", "q1", "q4", "q5", "q6", "q7"]
    assert_same(score(tmp_path, part="1/3", shard_size=2), score(None))
    assert json.loads((tmp_path / "stats.json").read_text())["questions"] == 10


@pytest.mark.parametrize(
    ("first", "second"), [(None, None), (None, "0/2"), ("0/2", None), ("0/2", "0/2"), ("0/2", "1/3")]
)
def test_a_second_run_on_the_same_shards_is_refused(tmp_path, first, second):
    refusals = []

    class Meddling(HashedEntailment):
        def entail(self, premises, hypotheses):
            with pytest.raises(holdwater.RunFolderError, match="another run is working") as refusal:
                score(tmp_path, part=second)
            refusals.append(refusal)
            return super().entail(premises, hypotheses)

    score(tmp_path, nli=Meddling(), part=first)
    assert refusals


def test_rejects_are_stored_and_counted_once(tmp_path):
    rows = [ROWS[0], ROWS[0], {"id": "broken", "original": 3}, ROWS[1]]
    score(tmp_path, rows, shard_size=1, limit=2)
    run = score(tmp_path, rows, shard_size=1, limit=3)
    assert (run.stats["questions"], run.stats["rejects"]) == (1, 2)
    assert all(reject["place"] and reject["cause"] for reject in run.rejects.to_pylist())
    assert len(run.scores) == 1


def test_helper_processes_give_the_same_rows(tmp_path, monkeypatch):
    expected = score(None, questions(40))
    monkeypatch.setattr("holdwater.runs.local.ROWS_PER_HELPER", 20)
    assert_same(score(tmp_path, questions(40), profile=True), expected)
    events = json.loads((tmp_path / "profile" / "trace-0-of-1.json").read_text())["traceEvents"]
    processes = {name: {event["pid"] for event in events if event["name"] == name} for name in ("parse", "entail")}
    assert processes["entail"] == {os.getpid()}
    assert os.getpid() not in processes["parse"] or len(os.sched_getaffinity(0)) == 1


def test_a_missing_file_is_named(tmp_path):
    score(tmp_path)
    (tmp_path / "scores" / "000000000005.parquet").unlink()
    with pytest.raises(holdwater.RunFolderError, match=r"scores/000000000005\.parquet is missing"):
        holdwater.open_run(tmp_path).table("scores")
    assert_same(score(tmp_path), score(None))


def test_a_piece_that_is_done_again_stops_at_the_next_piece(tmp_path):
    score(tmp_path, limit=3)
    score(tmp_path)
    (tmp_path / "shards" / "000000000000.json").unlink()
    assert_same(score(tmp_path), score(None))


def test_a_glob_that_reaches_the_output_folder_resumes(tmp_path):
    pandas.DataFrame(ROWS).to_json(tmp_path / "replies.jsonl", orient="records", lines=True)
    everything, output = f"{tmp_path}/**/*", tmp_path / "out"
    holdwater.report(score(output, everything, limit=5, profile=True))
    assert_same(score(output, everything), score(None))
    with pytest.raises(holdwater.SettingsError, match="another folder"):
        score(output, output / "explanations", overwrite=True)


def test_the_input_folder_is_refused_as_the_output_before_it_is_written_to(tmp_path):
    (tmp_path / "replies.json").write_text(json.dumps(ROWS))
    with pytest.raises(holdwater.SettingsError, match="another folder"):
        score(tmp_path, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["replies.json"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert score("~/run").path == tmp_path / "home" / "run"
    assert score(None, "~/run").scores == holdwater.open_run("~/run").scores
    assert holdwater.report("~/run", "~/page").path == tmp_path / "home" / "page" / "report.html"


def test_scoring_an_unfinished_run_says_so(tmp_path, caplog):
    interrupt(tmp_path)
    assert len(score(None, tmp_path).scores) == 5
    assert "unfinished: this scores 5 of its 10 rows" in caplog.text


def test_a_folder_keeps_the_former_default_nli_model(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("holdwater.runs.released._FORMER_NLI", former := "cross-encoder/nli-MiniLM2-L6-H768")
    holdwater.score(ROWS, tmp_path, nli=former, limit=1)
    run = holdwater.score(ROWS, tmp_path, limit=2)
    assert (len(run.scores), run.manifest["models"]["nli"]["name"]) == (2, former)
    assert f"The NLI model is {former}" in caplog.text
    assert nli_for(tmp_path, True, NliSettings()) == nli_for(tmp_path / "new", False, NliSettings()) == NliSettings()
    assert nli_for(tmp_path, False, NliSettings(nli="my/own")).nli == "my/own"
