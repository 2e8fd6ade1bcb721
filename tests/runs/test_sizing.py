"""Shards that end early, for their memory or for a slow device."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import holdwater
from holdwater.engine.entailment.protocol import UserEntailment
from holdwater.engine.generation import GeneratorPlan
from holdwater.inputs import open_replies
from holdwater.meter import Meter
from holdwater.runs import sizing
from holdwater.runs.folder import RunFolder
from holdwater.runs.jobs import generate
from holdwater.runs.shards import read_shards
from holdwater.runs.worker import finish_shard
from tests.runs.test_resume import Failing
from tests.stand_ins import HashedEntailment, SeededGenerator, questions

ROWS = questions(24)
ROWS[3], ROWS[4], ROWS[23] = ({"id": f"broken {n}", "original": n} for n in range(3))
ASKED = [{"id": f"q{n}", "question": f"What is {n} and {n}?"} for n in range(9)]


def score(folder, rows=ROWS, nli=None, **options):
    return holdwater.score(rows, folder, nli=nli or HashedEntailment(), **options)


def run(folder, model=None, nli=None):
    return holdwater.run(ASKED, model or SeededGenerator(), folder, nli=nli or HashedEntailment(), paraphrases=0)


def assert_same(result, expected):
    """Where several steps would match, `matches` names one that was asked, which depends on the shard."""
    assert result.stats["complete"]
    assert result.scores == expected.scores
    assert result.explanations.drop_columns("matches") == expected.explanations.drop_columns("matches")


def bounds(folder):
    return [(record["start"], record["stop"]) for record in RunFolder(folder).records()]


def counts(result):
    return {name: count for name, count in result.stats.items() if name.startswith(("quest", "expl", "probes", "rej"))}


def slow_down(patch, work=50):
    patch.setattr(sizing, "FIRST_WORK", work)
    patch.setattr(sizing, "_MOST_GROWTH", 1)


@pytest.mark.parametrize("cause", ["bytes", "cells", "time"])
def test_the_cut_changes_no_result(tmp_path, monkeypatch, cause):
    rows = [*ROWS, {"original": "", "samples": ["left out"]}]
    expected = score(None, rows)
    if cause == "time":
        slow_down(monkeypatch)
    else:
        monkeypatch.setattr(sizing, *{"bytes": ("SHARD_BYTES", 900), "cells": ("SHARD_CELLS", 20)}[cause])
    result = score(tmp_path, rows)
    assert 3 < result.stats["shards"] < 20
    assert_same(result, expected)
    assert (result.rejects, counts(result)) == (expected.rejects, counts(expected))
    assert_same(score(None, rows), expected)


def test_shards_of_long_replies_hold_a_bounded_amount_of_text(monkeypatch):
    monkeypatch.setattr("holdwater.inputs.intake._BATCH_BYTES", 30_000)
    monkeypatch.setattr(sizing, "SHARD_BYTES", 100_000)
    sizes = [10, 20_000, 20_000, 20_000, 200_000, 10, 10, 30_000, 30_000]
    rows = [{"original": "x" * size, "samples": [["y" * size]]} for size in sizes]
    with open_replies(rows) as source:

        def cut(**options):
            shards = read_shards(source, [(0, 9)], lambda b: sizing.memory_shares(b["replies"], b.nbytes, 9), **options)
            return [(shard.start, shard.stop, len(shard.rows)) for shard in shards]

        assert cut() == [(0, 3, 3), (3, 4, 1), (4, 5, 1), (5, 8, 3), (8, 9, 1)]
        assert cut(whole=[0]) == [(0, 9, 9)]


def test_a_stop_inside_a_block_keeps_what_was_saved(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        slow_down(patch)
        score(tmp_path, nli=Failing("a 17"))
    saved = bounds(tmp_path)
    assert 12 <= saved[-1][1] <= 17
    resumed = score(tmp_path, nli=Failing("a 2"))
    assert bounds(tmp_path) == [*saved, (saved[-1][1], 24)]
    assert_same(resumed, score(None))


def test_parts_on_unlike_machines_cover_every_row_once(tmp_path, monkeypatch):
    for part, work in enumerate([20, 10**9, 60]):
        slow_down(monkeypatch, work)
        result = score(tmp_path, part=f"{part}/3", shard_size=7)
    assert all(stop == start for (_, stop), (start, _) in pairwise(bounds(tmp_path)))
    assert (7, 14) in bounds(tmp_path)
    assert len(bounds(tmp_path)) > 5
    assert_same(result, score(None))


def test_a_shard_that_is_sent_again_skips_what_was_stored(tmp_path, monkeypatch):
    def twice(job, folder, shard, prepared, meter, forecast):
        next(finish_shard(job, folder, shard, prepared, meter))
        job._pace = sizing.Pace()
        job._pace._budget = 10**9
        return finish_shard(job, folder, shard, prepared, Meter(), forecast)

    expected = score(None)
    slow_down(monkeypatch)
    monkeypatch.setattr("holdwater.runs.local.finish_shard", twice)
    assert_same(score(tmp_path), expected)
    assert len(bounds(tmp_path)) == 2


def test_a_gpu_gets_whole_shards(tmp_path, monkeypatch):
    slow_down(monkeypatch)
    monkeypatch.setattr(UserEntailment, "is_asynchronous", True)
    score(tmp_path, shard_size=16)
    assert bounds(tmp_path) == [(0, 16), (16, 24)]


@pytest.mark.parametrize("rate", [300, 7000, 100_000])
def test_the_pace_settles_on_a_save_every_two_minutes(rate):
    pace, work = sizing.Pace(), np.full(10_000, 5000)
    for _ in range(3):
        done = work[: pace.rows_at_once(work)].sum()
        pace.took(done, done / rate)
    assert 100 < done / rate <= 120


def test_one_fast_shard_does_not_make_the_next_endless():
    pace = sizing.Pace()
    pace.took(sizing.FIRST_WORK, 0.001)
    assert pace.rows_at_once(np.full(256, sizing.FIRST_WORK)) == 8


@pytest.mark.parametrize(("device", "shards"), [("cpu", [(0, 4), (4, 9)]), ("cuda:0", [(0, 9)])])
def test_a_generator_on_a_cpu_saves_after_a_few_questions(tmp_path, monkeypatch, device, shards):
    def plan(settings, store):
        return replace(GeneratorPlan(settings, "custom", {"name": "seeded"}), engine="transformers")

    expected = run(None)
    monkeypatch.setattr("holdwater.api.explanations.plan_generator", plan)
    monkeypatch.setattr(generate, "resolve_device", lambda _: device)
    monkeypatch.setattr(generate, "_MOST_TOKENS_ON_A_CPU", 6 * 512 * 4.5)
    assert_same(run(tmp_path), expected)
    assert bounds(tmp_path) == shards


def test_generated_text_keeps_its_bounds_and_is_not_asked_again(tmp_path, monkeypatch):
    class Stopping(HashedEntailment):
        def entail(self, premises, hypotheses):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, nli=Stopping())
    monkeypatch.setattr(generate, "_MOST_TOKENS", 1)
    model = SeededGenerator()
    assert_same(run(tmp_path, model), run(None))
    assert (bounds(tmp_path), model.requests) == ([(0, 9)], [])
