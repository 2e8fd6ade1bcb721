import pytest

from holdwater.engine.generation import Reply
from holdwater.engine.generation.plan import AdaptedGenerator
from holdwater.meter import Meter
from holdwater.scoring.probing.asking import Asker
from holdwater.scoring.probing.paraphrases import gather_paraphrases, keeps_numbers
from holdwater.scoring.probing.question import Question
from holdwater.scoring.probing.settings import ProbeSettings
from holdwater.scoring.settings import ScoringSettings
from tests.scoring.probing.scripted import APPLES, CHAIN, Probed, Scripted

GOOD = ["With 3 apples and 4 pears, how many?", "Three apples and four pears: how many?"]


def rewording(*replies):
    queue = list(replies)
    return lambda request: (queue.pop(0) if queue else "") if request.prefill == "Reworded:" else CHAIN


def test_bad_ones_are_dropped_and_asked_for_again():
    script = rewording(
        f' "{GOOD[0]}"\n\nI kept the numbers.',
        "With 3 apples and 5 pears, how many?",
        GOOD[0].upper(),
        "She has 3 apples and 4 pears.",
        Reply("Of 3 and 4, how many? And", "length"),
        f"<think>Hm</think>Reworded: {GOOD[1]}",
    )
    run = Probed(script, paraphrases=2, kind=["cot", "tokens"])
    assert run.paraphrases(0) == run.paraphrases(1) == GOOD
    assert [len(call) for call in run.calls] == [2, 2, 2, 6]
    assert run.counts["paraphrases_dropped"] == 4


def test_retries_are_bounded_and_the_row_survives():
    run = Probed(rewording(), [APPLES, {**APPLES, "id": "b", "paraphrases": GOOD}], paraphrases=2)
    assert [len(call) for call in run.calls] == [2, 4, 4, 4]
    assert len({request.seed for call in run.calls[:3] for request in call}) == 10
    assert (run.paraphrases(0), run.paraphrases(1)) == ([], GOOD)
    assert (run.counts["paraphrases_dropped"], run.counts["questions_without_paraphrases"]) == (10, 1)


@pytest.mark.parametrize(
    ("paraphrases", "stop_early", "calls"),
    [(9, False, [9, 18, 18]), (10, False, [10]), (10, True, [4]), (2, True, [2, 2]), (1, True, [1, 2, 1])],
)
def test_a_question_that_gets_none_is_given_up(paraphrases, stop_early, calls):
    run = Probed(rewording(), paraphrases=paraphrases, stop_early=stop_early)
    assert [len(call) for call in run.calls if call[0].prefill == "Reworded:"] == calls


@pytest.mark.parametrize("paraphrases", [1, 2, 3, 4, 10])
def test_stopping_early_changes_nothing_for_a_question_that_gets_some(paraphrases):
    def script(request):
        usable = "Ann" in request.messages[-1]["content"] and request.seed in seeds
        return f"Of 3 and 4, how many, {'x' * (seeds.index(request.seed) + 1)}?" if usable else ""

    seeds = [Question("a", "", None, None, None).seed(0, "paraphrase", attempt) for attempt in range(3, 50, 4)]
    questions = [APPLES, {"id": "b", "question": "Why?"}]
    found = []
    for stop_early in (False, True):
        settings = ProbeSettings(paraphrases=paraphrases, stop_early=stop_early)
        asker = Asker(AdaptedGenerator(Scripted(script)), settings, ScoringSettings(), Meter())
        found.append(gather_paraphrases([Question(q["id"], q["question"], None, None, None) for q in questions], asker))
    assert found[0] == found[1] and found[0][0] and not found[0][1]


def test_the_users_own_are_checked_and_never_topped_up():
    given = [
        None,
        APPLES["question"],
        GOOD[0],
        GOOD[0] + "!",
        "With 3 apples, how many?",
        'Of 3 and 4, is "" true?',
        GOOD[1],
    ]
    run = Probed(rewording(), [{**APPLES, "paraphrases": given}], paraphrases=5)
    assert (run.paraphrases(), run.counts["paraphrases_dropped"], len(run.calls)) == (GOOD, 5, 1)
    assert Probed(rewording(), [{**APPLES, "paraphrases": given}], paraphrases=1).paraphrases() == GOOD[:1]


@pytest.mark.parametrize(
    ("answer_type", "frame", "body", "bad", "good"),
    [
        (
            "plausibility",
            'Is the following sentence plausible? "{}"',
            "Kane scored.",
            "Did Kane score?",
            "Kane netted.",
        ),
        ("choice", "{}\nOptions:\n(A) 3\n(B) 4", "Which is odd?", '""', "Which one is not even?"),
    ],
)
def test_a_frame_stays_as_it_is(answer_type, frame, body, bad, good):
    question = {"id": "a", "question": frame.format(body), "answer_type": answer_type}
    run = Probed(rewording(bad, good), [question], paraphrases=1)
    assert run.calls[0][0].messages[-1]["content"].endswith(f"Text: {body}")
    assert run.paraphrases() == [frame.format(good)]


@pytest.mark.parametrize(
    ("question", "paraphrase", "kept"),
    [
        ("$1,200.50 for 3", "three for 1200.5 dollars", True),
        ("twenty-five cats", "25 cats", True),
        ("twice as many", "2 times as many", True),
        ("half of them", "1/2 of them", True),
        ("each of 4", "every one of 4", True),
        ("1 of 4", "one of 4", True),
        ("1 of 4", "some of 4", False),
        ("3 and 4", "3 and 4 make 7", False),
        ("3.5 km", "3 or 5 km", False),
        ("-5 degrees", "5 degrees", False),
        ("5 million", "5", False),
        ("at 3:30", "at 3:45", False),
        ("four legs", "five legs", False),
    ],
)
def test_numbers_are_compared_by_value(question, paraphrase, kept):
    assert keeps_numbers(question, paraphrase) == kept
