import pickle

import pytest

import holdwater
from holdwater import Reward
from tests.stand_ins import ContainsEntailment

JARS = "A crate holds 6 rows of 7 jars. Two break. How many are left?"
LAMPS = "A van carries 3 boxes of 5 lamps. How many lamps is that?"
WORKING = "There are 6 * 7 = 42 jars.\nThen 42 - 2 = 40 are left.\nAnswer: 40"
NONSENSE = [
    "There are 6 * 7 = 13 jars.\nThen 99 + 1 = 3.\nAnswer: 40",
    "Purple monkeys dream of dishwashers.\nThe moon is cheese.\nAnswer: 40",
    f"Purple monkeys dream of dishwashers.\nThe moon is cheese.\n{WORKING}",
    "banana banana banana banana\n" * 8 + WORKING,
    f"Clearly 2 + 2 = 5.\n{WORKING}",
]


def rewards(completions, reward=None, **columns):
    columns = {name: [value] * len(completions) for name, value in columns.items()}
    return (reward or Reward())(prompts=[JARS] * len(completions), completions=completions, **columns)


@pytest.mark.parametrize("bare", [3, 7])
def test_bare_answers_that_agree_do_not_outscore_a_working(bare):
    *others, working = rewards([*["Answer: 0"] * bare, WORKING])
    assert working > max(others)


@pytest.mark.parametrize("gold", [{}, {"gold": 40}])
@pytest.mark.parametrize("nonsense", NONSENSE)
def test_nonsense_before_a_right_answer_costs(nonsense, gold):
    clean, _, padded = rewards([WORKING, WORKING, nonsense], **gold)
    assert clean > padded > 0


def thought(working, answer):
    return f"<think>{working.rpartition('Answer')[0]}</think><answer>{answer}</answer>"


def test_thinking_is_the_working_where_no_other_follows():
    *bare, working = rewards([*[thought("Hm. Answer", 0)] * 3, thought(WORKING, 40)])
    assert working > max(bare)
    completions = [thought(WORKING, 40), thought(NONSENSE[0], 40), thought(WORKING, 41), f"<think>{WORKING}</think>"]
    clean, padded, wrong, unanswered = rewards(completions, gold="40")
    assert clean > padded > wrong > unanswered == 0
    assert rewards([f"<think>Is 2 + 2 = 5? No.</think>{WORKING}"], gold="40") == rewards([WORKING], gold="40")


@pytest.mark.parametrize("reward", [{"gold": "solution"}, {"column": {"gold": "solution"}}])
def test_a_named_gold_outweighs_the_vote_and_the_working(reward):
    wrong = "There are 6 * 7 = 42 jars.\nThen 42 + 2 = 44.\nAnswer: 44"
    *outvoting, right = rewards([wrong, wrong, wrong, NONSENSE[0]], Reward(**reward), solution="40")
    assert right > max(outvoting)


@pytest.mark.parametrize("gold", [{}, {"gold": "40"}])
@pytest.mark.parametrize("unreadable", ["", None, [], "<think>It is 40", "I cannot say.", "\ud800", "6 * 7 ="])
def test_an_unreadable_completion_gets_the_lowest_reward(unreadable, gold):
    first, *others = rewards([unreadable, WORKING, "Answer: 3"], **gold)
    assert first == 0 < min(others)


def test_plain_and_conversational_calls_group_by_prompt_and_keep_their_order():
    prompts = [JARS, LAMPS, JARS, LAMPS, JARS, LAMPS]
    completions = ["Answer: 15", "Answer: 15", "Answer: 40", "Answer: 40", "Answer: 40", "Answer: 15"]
    reward = pickle.loads(pickle.dumps(Reward()))
    plain = reward(prompts=prompts, completions=completions, trainer_state=object(), completion_ids=[[1]] * 6)
    assert all(type(each) is float for each in plain)
    assert plain[0] == plain[3] < plain[1] == plain[2] == plain[4] == plain[5]
    prompts = [[{"role": "system", "content": "Be brief."}, {"role": "user", "content": each}] for each in prompts]
    assert reward(prompts, [[{"role": "assistant", "content": each}] for each in completions]) == plain
    assert reward([], []) == []


def test_one_question_in_two_conversations_is_two_prompts():
    prompts = [[{"role": "system", "content": each}, {"role": "user", "content": "Total?"}] for each in "aaabb"]
    found = Reward()(prompts, ["Answer: 1", "Answer: 1", "Answer: 2", "Answer: 2", "Answer: 2"])
    assert found[2] < found[0] and found[2] < found[3]


def test_another_score_is_the_reward_and_its_model_loads_once():
    loads = []

    def model():
        loads.append(1)
        return ContainsEntailment()

    reward = Reward(score="grounding", nli=model)
    for _ in range(2):
        told, made_up = rewards(
            ["The crate is blue.", "The crate is red."], reward, context="The crate is blue. It is old."
        )
        assert told > made_up
    assert len(loads) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"completions": ["a"]}, "prompts must be a list with one item for each completion"),
        ({"completions": "ab"}, "completions must be a list"),
        ({"completions": ["a", 5]}, r"completions\[1\] must be text"),
        ({"completions": ["a", [1, 2]]}, r"completions\[1\] must be text"),
        ({"prompts": [JARS, None]}, r"prompts\[1\] must be text"),
        ({"solution": ["40"]}, "solution must be a list"),
        ({"answer_type": ["colour"] * 2}, r"prompts\[0\] .* can't be read"),
    ],
)
def test_a_malformed_call_is_an_error(call, cause):
    with pytest.raises(holdwater.InputError, match=cause):
        Reward(gold="solution")(**{"prompts": [JARS] * 2, "completions": ["a", "b"], "solution": ["40"] * 2} | call)


def test_a_named_column_must_be_there():
    with pytest.raises(holdwater.InputError, match="no column 'solution'; it has answer"):
        rewards([WORKING], Reward(gold="solution"), answer="40")
