import pytest

from holdwater.perception.dialogue.compose import compose
from holdwater.perception.dialogue.facts import write_facts
from holdwater.perception.dialogue.grounding import Checker
from holdwater.perception.dialogue.names import Names
from holdwater.perception.dialogue.terms import load_terms
from holdwater.perception.dialogue.tokens import spoken
from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance
from tests.perception.dialogue.tables import CASES, checker

TURNS = {
    "why": [
        "The panel just showed 'crosswalk'.",
        "Why crosswalk, over other options?",
        "Are you sure?",
        "Tell me more",
    ],
    "alternatives": ["What else could it be?", "Any other options?", "What if it wasn't a crosswalk?"],
    "contrast": ["How do a crosswalk and a street differ?", "Why not a petrol station?"],
    "what_if": ["What if there were no sidewalks?", "Thanks! And what if the trees were gone?", "Do signs matter?"],
    "out_of_scope": ["How many cars are there?", "Is there a free seat?", "What colour is the car?", "Tell me a joke"],
    "closing": ["ok thanks", "Thank you, that's all. Bye!"],
}


@pytest.mark.parametrize(("turn", "question"), [(turn, each) for turn, all_ in TURNS.items() for each in all_])
def test_the_turn_is_inferred(turn, question):
    assert checker().read_question(question).turn == turn


def test_a_follow_up_leans_on_the_question_before():
    first = checker().read_question("How important are the trees?")
    second = checker().read_question("And without them?", earlier=first)
    third = checker().read_question("What about the road?", earlier=second)
    assert [(each.features, each.removes) for each in (second, third)] == [(("Tree",), True), (("Road",), True)]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("streetcar, tram, tramcar", "trams"),
        ("parking_lot", "car park"),
        ("desert/sand", "sand desert"),
        ("general_store/outdoor", "general store"),
        ("Traffic_Sign_Symbol", "road signs"),
        ("industrial area", "Industrial"),
        ("Bus", "buses"),
        ("Person", "people"),
        ("Library", "libraries"),
        ("object 12", "object 12"),
        ("Café", "CAFÉS"),
    ],
)
def test_a_name_is_found_as_people_say_it(name, said):
    (token,) = Names([], [name], load_terms()).read(said)
    assert (token.symbol, token.name, token.start, token.end) == ("SCENE", name, 0, len(said))


def test_a_large_table_gives_a_small_prompt_with_the_rows_asked_for():
    without = {f"object {number}": number / 300 for number in range(150)}
    table = KnowledgeTable("big", tuple(Prediction(label, 0.4, without, importance(without)) for label in "abcd"))
    big = Checker(table, load_terms())
    questions = ["Why?", "What else could it be?", "How do they differ?", "What if object 111 were gone?"]
    facts = [write_facts(table, big.read_question(question)) for question in questions]
    assert max(map(len, facts)) < 350
    assert facts[-1].splitlines()[1:] == [
        "Importance for a (0-10): object 111 3.",
        "Without object 111: a falls to 37%.",
    ]


@pytest.mark.parametrize("name", [path.stem for path in sorted(CASES.glob("*.csv"))])
def test_composed_answers_pass_the_check(name):
    table = checker(name).table
    labels = [spoken(each.label) for each in table.predictions]
    questions = ["What else could it be?", "How many dogs?", "Thanks", "Why not a motel?"]
    questions += [f"Why {label}?" for label in labels] + [
        f"How do {labels[0]} and {each} differ?" for each in labels[1:]
    ]
    questions += [f"What would {label} get without {spoken(each)}?" for each in table.features for label in labels]
    for asked in map(checker(name).read_question, questions):
        assert checker(name).check(asked, compose(table, asked)).problems == ()
