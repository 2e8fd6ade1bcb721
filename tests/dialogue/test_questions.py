import re

import pytest

from holdwater.dialogue.compose import compose
from holdwater.dialogue.grounding.checker import Checker
from holdwater.dialogue.names import Names
from holdwater.dialogue.questions import read_question
from holdwater.dialogue.schema import WORD_LIMIT
from holdwater.dialogue.terms import load_terms
from holdwater.dialogue.tokens import spoken
from holdwater.engine.vision.superpixels import PLACES, RESTS
from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance
from tests.dialogue.tables import CASES, checker

TURNS = {
    "why": [
        "The panel just showed 'crosswalk'.",
        "Why crosswalk, over other options?",
        "Tell me more",
        "What kind of scene is this?",
    ],
    "alternatives": ["What else could it be?", "Any other options?", "What if it wasn't a crosswalk?"],
    "contrast": ["How do a crosswalk and a street differ?", "Why not a petrol station?"],
    "what_if": ["What if there were no sidewalks?", "Thanks! And what if the trees were gone?", "Do signs matter?"],
    "out_of_scope": ["How many cars are there?", "Is there a free seat?", "What colour is the car?", "Tell me a joke"],
    "against": ["What speaks against it?", "What's holding the probability down?", "Which removal would raise it?"],
    "largest_effect": ["What changes it most?"],
    "trust": ["Should I trust it?", "Are you sure?"],
    "closing": ["ok thanks", "Thank you, that's all. Bye!"],
}


@pytest.mark.parametrize(("turn", "question"), [(turn, each) for turn, all_ in TURNS.items() for each in all_])
def test_the_turn_is_inferred(turn, question):
    assert checker().read_question(question).turn == turn


@pytest.mark.parametrize(
    ("table", "question", "said"),
    [
        ("loan", "What interest rate will I get?", "I can't tell that"),
        ("crosswalk", "Is the crosswalk white or yellow?", "I can't tell that"),
        ("crosswalk", "Great, that helps a lot.", "You're welcome"),
        ("crosswalk", "Please list the labels.", "plaza (5%)"),
        ("crosswalk", "How far does it fall at worst?", "falls from 46% to 12%"),
        ("crosswalk", "How would the runner-up do without the cars?", "street falls from 23% to 11%"),
        ("crosswalk", "How likely is the third option?", "Gas station is at 9%"),
        ("crosswalk", "Write a poem about the plaza", "I can't tell that"),
        ("crosswalk", "What is 12 plus 30?", "I can't tell that"),
        ("crosswalk", "Should I call someone?", "I can't tell that"),
        ("crosswalk", "Does the graffiti matter?", "no feature called graffiti"),
        ("crosswalk", "Would you rely on that?", "the true label is unknown"),
        ("crosswalk", "waht speaks agianst it", "The tree counts against crosswalk"),
        ("crosswalk", "Is the road the only reason?", "the road (12% without it), the pedestrian (19%)"),
        ("xray", "Which feature is the second most important?", "pleural fluid is the second most important"),
        ("crosswalk", "Which has the third largest effect?", "pavement has the third largest"),
        ("crosswalk", "How many features hurt?", "1 of the 9 features is against crosswalk"),
        ("crosswalk", "Which one is the troublemaker?", "against crosswalk: the tree (58% without it)"),
        ("crosswalk", "Is the road twice as important as the pavement?", "road has 1.8 times the effect of"),
        ("crosswalk", "How many times likelier is it than a street?", "2.0 times as likely"),
        ("crosswalk", "Where does the pavement rank?", "at rank 3"),
        ("crosswalk", "What else could it be, and what speaks against it?", "tree counts against crosswalk"),
        ("crosswalk", "Is the road wet?", "nothing else about the scene"),
        ("crosswalk", "Does the pavment matter?", "falls from 46% to 27%"),
        ("crosswalk", "Is it just because of the road?", "the pedestrian (19%)"),
        ("crosswalk", "Is the road the whole story?", "the pedestrian (19%)"),
        ("crosswalk", "imagine there's no trees or poles, what then", "I can't tell their joint effect"),
        ("crosswalk", "Sum it up in one sentence", "crosswalk (46%), supported most by the road, and the runner-up"),
        ("crosswalk", "What should I take away from all this?", "supported most by the road"),
        ("crosswalk", "only 46%? is that even meaningful", "the true label is unknown"),
        ("crosswalk", "Should I trust it?", "Crosswalk is also overtaken without the pedestrian"),
        ("crosswalk", "Is that a good car?", "nothing else about the scene"),
        ("crosswalk", "What part of the city is this?", "nothing else about the scene"),
        ("crosswalk", "alright bye", "Goodbye!"),
    ],
)
def test_the_composed_answer_is_to_the_point(table, question, said):
    assert said in " ".join(compose(checker(table).table, checker(table).read_question(question)))


@pytest.mark.parametrize("question", ["Why?", "Should I trust it?", "Why not a street?", "Rank the features", "Hello"])
def test_a_composed_answer_keeps_to_the_word_limit(question):
    assert len(" ".join(compose(checker().table, checker().read_question(question))).split()) <= WORD_LIMIT


@pytest.mark.parametrize(
    ("question", "features"),
    [
        ("Does the center matter?", ("centre",)),
        ("What if the background were gone?", ("upper background", "lower background")),
        ("What if the background were gone?", ("top left", "rest of the centre")),
        ("What if the lower background were gone?", ("lower background",)),
    ],
)
def test_a_region_is_found_by_either_spelling_and_by_a_shared_word(question, features):
    others = ["cup"] if set(features) & {*PLACES, *RESTS} else ["cup", "upper background"]
    assert (
        read_question(question, Names(dict.fromkeys([*others, *features]), ["cab"], load_terms())).features == features
    )


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ("What came second?", "Why not that one?", "widens the gap"),
        ("What matters most?", "And the second most?", "pedestrian has the second largest"),
        ("Does the road matter?", "And if it's removed?", "falls from 46% to 12%"),
        ("Does the tree matter?", "More than the pole?", "the tree has a larger effect than the pole"),
        ("What came second?", "What supports it?", "building is the most important feature for street"),
        ("Should I trust it?", "Why is that?", "the true label is unknown"),
        ("What if we blurred out the pedestrian?", "What would it call the scene then?", "pedestrian, street leads"),
        ("What if the road were gone?", "and what happens to street?", "street falls from 23% to 15%"),
        ("What if the road were gone?", "And the sky too?", "I can't tell their joint effect"),
        ("What if the road were gone?", "Then what speaks against it?", "tree counts against crosswalk"),
        ("Does the car help street?", "Are the trees a point for or against?", "counts against crosswalk"),
    ],
)
def test_a_follow_up_keeps_its_referent(first, second, said):
    asked = checker().read_question(second, earlier=checker().read_question(first))
    assert said in " ".join(compose(checker().table, asked))


@pytest.mark.parametrize("word", ["man", "wet", "kids", "sitting", "through", "concert", "form", "hence", "sing"])
def test_a_real_word_is_not_taken_for_a_slip(word):
    assert [token.symbol for token in checker().read_question(word).words] == [word]


@pytest.mark.parametrize("places", [PLACES, RESTS])
@pytest.mark.parametrize(
    ("question", "ninths"),
    [
        ("What if the middle were covered?", [4]),
        ("Does the center of the photo matter?", [4]),
        ("And the upper-right corner?", [2]),
        ("Does the top centre help?", [1]),
        ("What if I cropped the top off?", [0, 1, 2]),
        ("Does the right half matter?", [2, 5, 8]),
        ("Does the left side matter?", [3]),
        ("What about the corners?", [0, 2, 6, 8]),
        ("Do the trees on the left matter?", [0, 3, 6]),
        ("Is the top guess right?", []),
        ("What is left if the cup goes?", []),
    ],
)
def test_a_place_in_the_image_means_the_ninths_that_lie_there(places, question, ninths):
    asked = read_question(question, Names([*places, "cup"], ["tank top"], load_terms()))
    assert [places.index(name) for name in asked.features if name != "cup"] == ninths


def photo_answer(question):
    withouts = {
        "tiger cat": (0.9, {"cat": 0.1, "dining table": 0.89, "person": 0.7, "cup": 0.9, "top left": 0.91}),
        "cup": (0.0004, {"cat": 0.002, "dining table": 0, "person": 0.0004, "cup": 0.0001, "top left": 0}),
    }
    predictions = (Prediction(label, whole, each, importance(each)) for label, (whole, each) in withouts.items())
    photo = Checker(KnowledgeTable("photo", tuple(predictions)), load_terms())
    return " ".join(compose(photo.table, photo.read_question(question)))


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("What if the middle were covered?", "There is no feature called middle"),
        ("Does the shadow have any effect?", "There is no feature called shadow"),
        ("Do the cat's whiskers matter?", "There is no feature called whiskers"),
        ("Is there a fork?", "There is no feature called fork"),
        (
            "Why didn't it say lynx?",
            "The likeliest labels are tiger cat (90%) and cup (0.04%), and none is called lynx",
        ),
        ("Why does it think it's a cat?", "The prediction is tiger cat, at 90%. The cat is the most important"),
        ("What if the woman wasn't there?", "The person"),
        ("Does the table matter?", "The dining table has no clear effect on tiger cat."),
        ("What objects did it find?", "The features are the cat, the dining table, the person, the cup and the places"),
        ("What flower is it?", "The prediction is tiger cat, at 90%. The alternative is"),
        ("What if she wasn't in the photo?", "The person"),
        ("Are the people making any difference?", "The person"),
        ("Is it the red paint that gives it away?", "There is no feature called red paint"),
        ("Is the coffee hot?", "There is no feature called coffee,"),
        ("Which bit could I crop out without changing anything?", "The prediction is tiger cat, at 90%. There is no"),
        ("What if I only showed it the cat?", "I can't tell that"),
        ("Would a crop of the top left be enough?", "I can't tell that"),
        ("Does it matter that she's a woman?", "I can't tell that"),
        ("Which object is doing the heavy lifting?", "The prediction is tiger cat, at 90%. 2 of the 5 features"),
        ("Would it be better without the person?", "The person supports"),
        ("What part of the cat is it using?", "I can't tell that"),
        ("Take away the tiger, then what?", "There is no feature called tiger cat"),
        ("Which features did you test?", "The features are"),
        ("Is 90% realistic?", "I can't tell if it is correct"),
        ("Explain it like I'm five", "The prediction is tiger cat (90%), supported most by the cat"),
        ("What if everything but the cat were gone?", "I can't tell that"),
    ],
)
def test_a_newcomers_question_is_answered_first(question, start):
    assert photo_answer(question).startswith(start)


@pytest.mark.parametrize("question", ["What supports the second guess?", "Rank the features for the runner-up"])
def test_nothing_is_ranked_for_a_label_whose_effects_are_noise(question):
    said = photo_answer(question)
    assert "No effect stands out from noise for cup" in said
    assert not re.search("most|strong|importance", said)


def test_a_label_that_shares_a_features_name_is_told_from_it():
    names = Names(["Pole"], ["cab", "pole"], load_terms())
    assert read_question("Why not pole?", names).labels == ("pole",)
    assert read_question("Does the pole matter?", names).features == ("Pole",)


def test_a_vehicle_stands_for_its_rider_only_where_the_table_lacks_it():
    assert read_question("Do bikes matter?", Names(["Bicyclist"], ["cab"], load_terms())).features == ("Bicyclist",)
    both = Names(["Bicyclist", "Bicycle"], ["cab"], load_terms())
    assert read_question("Do bikes matter?", both).features == ("Bicycle",)


@pytest.mark.parametrize(
    "question",
    ["a crosswalk?? why on earth", "Which part is doing most of the work?", "Is it a tie between the top two?"],
)
def test_an_answerable_question_gets_no_disclaimer(question):
    assert not {"I", "can't"} & set(" ".join(compose(checker().table, checker().read_question(question))).split())


def test_a_tie_is_stated():
    without = {"road": 0.1, "car": 0.1, "sky": 0.4}
    tied = Checker(KnowledgeTable("tied", (Prediction("cab", 0.4, without, importance(without)),)), load_terms())
    assert "level with the car" in " ".join(compose(tied.table, tied.read_question("Why?")))
    assert "of the same size" in " ".join(compose(tied.table, tied.read_question("Road or car, which matters more?")))


def test_labels_that_are_level_have_no_gap():
    withouts = {"cab": {"road": 0.1, "sky": 0.3}, "bus": {"road": 0.5, "sky": 0.3}}
    table = KnowledgeTable("level", tuple(Prediction(k, 0.3, each, importance(each)) for k, each in withouts.items()))
    said = " ".join(compose(table, Checker(table, load_terms()).read_question("Why cab and not bus?")))
    assert "gap" not in said
    assert "Without the road, cab falls to 10% and bus rises to 50%." in said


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
    facts = [" ".join(compose(table, big.read_question(question))) for question in questions]
    assert max(map(len, facts)) < 800
    assert "Without the object 111, a falls from 40% to 37%." in facts[-1]


@pytest.mark.parametrize("name", [path.stem for path in sorted(CASES.glob("*.csv"))])
def test_composed_answers_pass_the_check(name):
    table = checker(name).table
    labels = [spoken(each.label) for each in table.predictions]
    questions = ["What else could it be?", "How many dogs?", "Thanks", "Why not a motel?"]
    questions += ["What speaks against it?", "What changes it most?", "Should I trust it?"]
    questions += ["How many features help?", "Which feature is third?", "What does importance mean?"]
    questions += [f"Why {label}?" for label in labels] + [
        f"How do {labels[0]} and {each} differ?" for each in labels[1:]
    ]
    questions += [f"What would {label} get without {spoken(each)}?" for each in table.features for label in labels]
    for asked in map(checker(name).read_question, questions):
        assert checker(name).check(asked, " ".join(compose(table, asked))).problems == ()
