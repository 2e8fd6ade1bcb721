import pytest

import holdwater

QUESTION = "A baker fills 12 trays with 4 pies each and sells 19. How many are left?"
SOUND = "Step 1: 12 × 4 = 48\nStep 2: 48 - 19 = 29\nAnswer: 29"
SLIPPED = "Step 1: 12 × 4 = 46\nStep 2: 46 - 19 = 27\nAnswer: 27"


def trust(*replies, question=QUESTION, measure=("trust", "audit")):
    run = holdwater.score([{"question": question, "samples": list(replies)}], measure=list(measure))
    return run.explanations["trust"].to_pylist()


def said(answer, logprob=None):
    return {"text": f"We work it out.\nThe answer is {answer}.", "logprobs": logprob and [logprob / 2] * 2}


def test_it_knows_how_many_voted():
    assert [trust(*[SOUND] * count)[0] for count in (1, 2, 5)] == [None, 2 / 3, 5 / 6]


def test_a_reply_with_no_answer_votes_for_none():
    assert trust(said(7), said("7.0"), said(8), "I don't know.") == [2 / 5, 2 / 5, 1 / 5, 0]


def test_one_sound_reply_outweighs_two_that_slip_but_only_with_the_audit():
    slipped, _, sound = trust(SLIPPED, SLIPPED, SOUND)
    assert sound > slipped
    assert trust(SLIPPED, SLIPPED, SOUND, measure=["trust"]) == [2 / 4, 2 / 4, 1 / 4]


@pytest.mark.parametrize("idle", ["The answer is 2.", "Step 1: 1 + 1 = 2\nAnswer: 2", "Step 1: 2 = 2\nAnswer: 2"])
def test_answers_with_no_real_working_do_not_outvote_one_with_it(idle):
    sound, *others = trust(SOUND, idle, idle, idle)
    assert sound > max(others)


def test_of_those_with_one_answer_the_sounder_ranks_first():
    bare, slipped, sound = trust("The answer is 29.", SOUND.replace("= 48", "= 46"), SOUND)
    assert sound > max(bare, slipped)


def test_the_log_probability_is_a_voter_who_agrees_in_part(tmp_path):
    rows = [{"question": "How many?", "samples": [said(7, -10), said(7, -1e4), said(8, -30)]}]
    run = holdwater.score(rows, tmp_path, measure="trust")
    assert run.explanations["trust"].to_pylist() == pytest.approx([2.5 / 5, (2 + 1 / 1001) / 5, 1.25 / 5])
    assert run.scores.select(["logprob", "mean_logprob"]).to_pylist() == [{"logprob": -10, "mean_logprob": -5}]
    assert holdwater.score(tmp_path, measure="trust").explanations == run.explanations
    assert trust(said(7, -1)) == [None]
