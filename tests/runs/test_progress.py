import time

import pytest

import holdwater
from holdwater.runs import progress
from holdwater.runs.progress import Forecast, in_round_units
from tests.stand_ins import HashedEntailment, questions


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_the_first_shard_goes_by_its_counts_and_later_ones_by_the_rate():
    clock = Clock()
    forecast = Forecast(100, 0, clock)
    assert forecast.look() == (0, None)
    forecast.weigh(50, 1000, {"nli_pairs": 2})
    forecast.begin(200)
    clock.now = 300  # the model has loaded
    forecast.count("nli_pairs", 0)
    clock.now = 310
    forecast.count("nli_pairs", 50)
    assert forecast.look() == pytest.approx((0.05, 190))
    clock.now = 320
    forecast.finish(40, 200)  # most of the rows, and a fifth of their work
    forecast.begin(800)
    assert forecast.look() == pytest.approx((0.1, 180))
    clock.now = 360
    assert forecast.look() == pytest.approx((0.3, 140))
    clock.now = 9999
    assert 0.45 < forecast.look()[0] < 0.5


def test_rows_of_an_earlier_attempt_count_as_done_but_not_for_the_rate():
    clock = Clock()
    forecast = Forecast(100, 60, clock)
    clock.now = 50
    forecast.finish(10, 7)  # as on Ray, where nothing is weighed ahead
    assert forecast.look() == pytest.approx((0.7, 150))
    clock.now = 75
    assert forecast.look() == pytest.approx((0.75, 125))


def test_times_are_rounded():
    assert list(map(in_round_units, [0.2, 80, 700, 9000, 10**6])) == ["1 s", "80 s", "12 min", "2 h", "12 days"]


@pytest.mark.parametrize("shown", [True, False])
def test_a_log_has_the_share_inside_a_shard_and_advice_once(monkeypatch, capsys, shown):
    class Slow(HashedEntailment):
        def entail(self, premises, hypotheses):
            time.sleep(0.1)
            return super().entail(premises, hypotheses)

    for name, value in {"_SECONDS_BETWEEN_LINES": 0.02, "_SECONDS_TO_SETTLE": 0, "LONG_SECONDS": 0}.items():
        monkeypatch.setattr(progress, name, value)
    holdwater.score(questions(30), nli=Slow(), progress=shown)
    log = capsys.readouterr().err
    inside = [line for line in log.splitlines() if " 0 of 30 rows done" in line and "score: 0%" not in line]
    assert any("% of the work, about " in line for line in inside) == shown
    assert log.count("--screen") == log.count("--measure answers") == shown


def test_the_measures_that_ask_again_have_their_share_of_the_first_shard(monkeypatch):
    forecasts, shares = [], []
    monkeypatch.setattr(Forecast, "begin", lambda self, work: forecasts.append(self) or setattr(self, "_begun", work))

    class Model:
        name = "model"

        def generate(self, requests):
            shares.append(forecasts[0].look()[0])
            return [holdwater.Reply("Step 1: 2 + 3 = 5\nFinal answer: 5", tokens=50) for _ in requests]

    options = {"samples": 1, "paraphrases": 0, "max_tokens": 100}
    holdwater.run([{"question": "What is 2 + 3?"}], Model(), measure=["hint", "mistake"], **options)
    assert shares == pytest.approx([0, 2 / 6, 3 / 6])
