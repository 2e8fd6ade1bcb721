import pytest

from holdwater import meter as meter_module
from holdwater.meter import Meter, Span
from holdwater.runs.profile import Profile


def test_a_stage_leaves_out_the_stages_inside_it(monkeypatch):
    monkeypatch.setattr(meter_module.time, "perf_counter", iter([0, 1, 4, 5, 7, 10]).__next__)
    meter = Meter()
    with meter.stage("plan"):
        for _ in range(2):
            with meter.stage("entail"):
                pass
    monkeypatch.undo()
    assert meter.seconds == {"plan": 5, "entail": 5}


def test_the_summary_and_the_trace():
    meter, profile = Meter(), Profile()
    meter.add({"nli_pairs": 60, "nli_tokens": 90, "nli_padding": 10}, {"entail": 6, "load": 5}, {})
    meter.spans = [
        Span(stage, 100 + start, seconds, 7, 7)
        for stage, start, seconds in (
            ("load", 0, 5),
            ("entail", 5, 3),
            ("recheck", 6, 1),
            ("write", 8, 2),
            ("entail", 10, 3),
        )
    ]
    profile.add(meter, rows=1)
    summary = profile.summary(20)
    assert summary["model_waited"] == pytest.approx(2 / 8)
    assert summary["padding_waste"] == 0.1
    assert summary["stages"]["entail"] == {"seconds": 6, "unit": "nli_pairs", "per_second": 10}
    assert profile.trace()["traceEvents"][1] == {"name": "entail", "ph": "X", "ts": 5e6, "dur": 3e6, "pid": 7, "tid": 7}
