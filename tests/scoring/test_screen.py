import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

import holdwater
from holdwater.benchmarking.model_stages import cota
from holdwater.runs.counts import findings
from holdwater.scoring.measures.agreement.likeness import likeness, terms_of
from holdwater.scoring.measures.agreement.plan import (
    CANDIDATES,
    LEAST_FOR_BEST,
    LEAST_FORWARD,
    LEAST_MUTUAL,
    intern,
    plan,
)
from holdwater.scoring.settings import ScoringSettings
from tests.scoring.test_cota import MODES, every_cell
from tests.stand_ins import ContainsEntailment, HashedEntailment


def short_chain(draw):
    return [" ".join(draw.choices("abcdefgh12+", k=draw.randint(1, 5))) for _ in range(draw.randint(1, 9))]


def kept_plainly(original, probe, mutual):
    rows, columns = np.indices((len(original), len(probe))).reshape(2, -1)
    alike = likeness(terms_of(pa.array(original + probe)), rows, len(original) + columns, mutual)
    cells = {(i, j): 2 if original[i] == probe[j] else value for i, j, value in zip(rows, columns, alike, strict=True)}
    order = sorted(cells, key=lambda cell: (-cells[cell], abs(cell[0] / len(original) - cell[1] / len(probe))))
    least = LEAST_MUTUAL if mutual else LEAST_FORWARD
    for cell, value in cells.items():
        ranks = [[other for other in order if other[side] == cell[side]].index(cell) for side in (0, 1)]
        if (min(ranks) < CANDIDATES and value >= least) or (ranks == [0, 0] and value >= LEAST_FOR_BEST):
            yield cell


def long_chain(steps, seed=0):
    """Common words, and numbers that are rarer."""
    draw = random.Random(seed)
    return [f"so we add {draw.randrange(steps)} and {draw.randrange(steps)} to get {n}" for n in range(steps)]


def reworded(chain):
    return [" ".join(reversed(step.split())) for step in chain]


@pytest.mark.parametrize("mode", MODES)
def test_each_score_is_that_of_its_own_kept_cells(mode):
    """So neither the shard's other questions nor the check's answers reach it."""
    model, draw = HashedEntailment(), random.Random(0)
    rows = [{"original": short_chain(draw), "samples": [short_chain(draw) for _ in range(3)]} for _ in range(25)]
    run = holdwater.score(rows, nli=model, entailment=mode, screen=True)
    probes = iter(row for row in run.explanations.to_pylist() if row["role"] == "sample")
    for row in rows:
        for sample, probe in zip(row["samples"], probes, strict=False):
            exact = np.array(every_cell(model, row["original"], sample, mode))
            cells = np.zeros_like(exact)
            for cell in kept_plainly(row["original"], sample, mode == "mutual"):
                cells[cell] = exact[cell]
            assert probe["agreement"] == pytest.approx(cota(cells.tolist()))
            for line, match in zip(cells, probe["matches"], strict=True):
                assert max(line) < 0.5 if match is None else line[match] >= 0.5
    savings = [count for name, count in run.stats.items() if name.startswith("saved_")]
    assert min(savings) >= 0
    assert run.stats["nli_pairs"] + sum(savings) == run.stats["every_cell_pairs"]


@pytest.mark.parametrize("mode", MODES)
def test_long_chains_find_their_matches_wherever_they_moved(mode):
    original = [*long_chain(300), "done", "+"]
    probe = ["+", "done", *random.Random(0).sample(reworded(original[:150]), 150)]
    run = holdwater.score(
        [{"original": original, "samples": [probe]}], nli=ContainsEntailment(), entailment=mode, screen=True
    )
    matches = run.explanations["matches"][1].as_py()
    assert [probe[place] for place in matches[:150]] == reworded(original[:150])
    assert matches[-2:] == [1, 0]
    assert run.stats["nli_pairs"] <= 4 * (len(original) + len(probe))


def test_a_long_question_scores_the_same_in_any_shard():
    rows = [{"original": long_chain(40 + n, n), "samples": [long_chain(50, 9), ["so we add 3"]]} for n in range(4)]
    together, alone = (holdwater.score(rows, nli=HashedEntailment(), screen=True, shard_size=size) for size in (4, 1))
    assert together.explanations["agreement"] == alone.explanations["agreement"]


@pytest.mark.parametrize("chain", [long_chain, lambda steps, seed: ["the same step"] * steps])
def test_memory_follows_the_number_of_steps(chain):
    def peak(steps):
        chains = intern(pa.array([chain(steps, 0), chain(steps, 1)]), np.array([0]), np.array([1]))
        tracemalloc.start()
        try:
            assert plan(chains, mutual=True, screen=True).size <= 2 * steps * CANDIDATES
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) < 12 * peak(300)


class SameLength:
    """Sees matches that no likeness of words can."""

    name = "same length"

    def entail(self, premises, hypotheses):
        return [float(len(a) == len(b)) for a, b in zip(premises, hypotheses, strict=True)]


def test_the_check_estimates_what_a_blind_screen_loses():
    rows = [{"original": [f"a {n}", "b" * 20, "c" * 30], "samples": [[f"a {n}", "d" * 20, "e"]]} for n in range(1500)]
    run, again = (holdwater.score(rows, nli=SameLength(), screen=True, shard_size=1500) for _ in range(2))
    assert run.scores["temperature_agreement"].to_pylist() == pytest.approx([1 / 3] * 1500)
    assert run.stats["screen_lost"] == pytest.approx(run.stats["screen_matched"], rel=0.25)
    assert findings(run) == findings(again)
    assert "score without --screen" in findings(run)[0]


def test_the_check_reports_no_loss_where_there_is_none():
    rows = [{"original": ["x y", "p"], "samples": [["y x", "q"]]}] * 30
    (finding,) = findings(holdwater.score(rows, nli=ContainsEntailment(), screen=True))
    assert finding.startswith("--screen lost an estimated 0% of the matches")
    assert "without" not in finding
    assert findings(holdwater.score(rows, nli=ContainsEntailment())) == []


def test_ranked_words_have_nothing_to_screen():
    run = holdwater.score(
        [{"kind": "tokens", "original": ["a", "b", "c"], "samples": [["a"]]}], nli=SameLength(), screen=True
    )
    assert run.scores["temperature_agreement"].to_pylist() == [1 / 3]
    assert findings(run) == []


def test_too_large_names_the_ways_out():
    rows = [{"original": long_chain(150), "samples": [long_chain(150, 1)]}]
    (cause,) = holdwater.score(rows, nli=SameLength(), max_pairs=20_000).scores["cause"].to_pylist()
    assert cause == "22,500 pairs of steps; --max-pairs is 20,000. Raise it, or use --screen or --measure answers"
    assert ScoringSettings(screen=True).too_many_pairs(500, [500] * 15) is None
    assert ScoringSettings(screen=True, max_pairs=299).too_many_pairs(150, [150]).endswith("use --measure answers")


def test_a_real_model_matches_reworded_steps_in_english_and_chinese():
    original = ["Two dogs run on the beach.", "小明一共有5个苹果。", "It rains."]
    probe = ["小明总共有5个苹果。", "The shop is shut.", "On the beach, two dogs are running."]
    rows = [{"original": original, "samples": [probe]}]
    run = holdwater.score(rows, nli="cross-encoder/nli-MiniLM2-L6-H768", screen=True)
    assert run.explanations["matches"][1].as_py() == [2, 0, None]
