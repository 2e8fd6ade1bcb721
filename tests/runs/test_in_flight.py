import threading

import pytest

import holdwater
from holdwater.engine.entailment.protocol import UserEntailment
from holdwater.scoring.nli import MOST_IN_FLIGHT
from tests.stand_ins import HashedEntailment, questions


@pytest.fixture(autouse=True)
def asynchronous(monkeypatch):
    monkeypatch.setattr(UserEntailment, "is_asynchronous", True)


def test_shards_wait_for_the_device_together_and_keep_their_order():
    together = threading.Barrier(MOST_IN_FLIGHT, timeout=60)

    class Card(HashedEntailment):
        """After the first shard, it answers only when every place in its queue is taken."""

        def entail(self, premises, hypotheses):
            if "a 0" not in premises:
                together.wait()
            return super().entail(premises, hypotheses)

    rows, options = questions(1 + 2 * MOST_IN_FLIGHT), {"entailment": "soft"}
    run = holdwater.score(rows, nli=Card(), shard_size=1, **options)
    assert run.scores == holdwater.score(rows, nli=HashedEntailment(), **options).scores
    assert run.stats["seconds"]["entail"] > 0


def test_an_error_in_flight_stops_the_run_which_resumes(tmp_path):
    class Failing(HashedEntailment):
        def entail(self, premises, hypotheses):
            if "a 7" in premises + hypotheses:
                raise holdwater.ModelError("out of memory")
            return super().entail(premises, hypotheses)

    with pytest.raises(holdwater.ModelError, match="out of memory"):
        holdwater.score(questions(20), tmp_path, nli=Failing(), shard_size=2)
    run = holdwater.score(questions(20), tmp_path, nli=HashedEntailment(), shard_size=2)
    assert run.scores == holdwater.score(questions(20), nli=HashedEntailment()).scores
