"""The rules of the check, on the table that `tables.py` spells out. Brackets mark the words that must be flagged."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dialogue.tables import check

GROUNDED = """
It's a crosswalk (46%) rather than a street (23%), because of the road and the pedestrians.
I'm forty-six percent sure that this is a crosswalk.
There is a 46% chance of a crosswalk and a 23% chance of a street.
The probability is 0.46, and without the road it is 0.12.
The probability is 46.3%.
Without pedestrians, it would be a street (35%).
Without the cars, the street (23%) would fall.
It is about 45% likely, so under 50%.
Crosswalk: 46%. Street: 23%. Gas station: 9%.
It could also be a street at 23%, a petrol station at 9% or a plaza at 5%.
A street and a gas station come next, at 23% and 9% respectively.
The crosswalk leads the street by 23 points.
The alternatives together make up 37%.
The road (10), pedestrians (8) and the sidewalk (7) matter most.
The road, people and pavement score 10, 8 and 7, respectively.
The importance is 10 for the road and 8 for pedestrians.
The road scores 10 out of 10, while trees score zero.
The road has an importance of 10/10 on a scale of 0 to 10.
Sky and poles both have an importance of 3.
The sky and poles are minor. Neither scores above 3.
It's a crosswalk because of the road, and partly thanks to the poles.
Without the road it is 12%, which is lower than before.
If the road were edited out, it would be 12%.
The sky, trees and cars all score 3 or less, and the road and pedestrians 8 or more.
The three main features are the road, pedestrians and the pavement.
The road is the most important feature, followed by pedestrians and the pavement.
Pedestrians are one of the most important clues.
The second most important feature is the pedestrians.
The key clue is the road, and poles matter little.
The road is crucial but the sky is not.
The road is key, with poles playing a minor role.
Poles aren't very important here.
Neither the sky nor the cars are significant.
Trees are the least important feature.
Without the road, the probability drops from 46% to 12%.
Without the road it would fall by 34 points.
Removing the road causes a 34% drop.
It falls to 12% without the road and to 19% without pedestrians.
Take away the sidewalks and the crosswalk drops to 27%.
If there were no trees, the probability would actually rise to 58%.
If the cars weren't there, I'd be more confident, at 52%.
It is 46% with the road and 12% without it.
The probability would sink to 12%, if the road were gone.
Without the sky, nothing changes: it stays at 46%.
Removing the poles barely changes the probability.
Removing the trees would not lower the probability.
The road raises the probability from 12% to 46%.
Trees count against the crosswalk.
Trees make a crosswalk less likely.
Without pedestrians, the crosswalk drops to 19% and the street rises to 35%.
Without pedestrians, a street would be more likely than a crosswalk.
Without pedestrians the prediction would switch to street.
The road matters more than the pavement.
Buildings are more important for a street than for a crosswalk.
Poles are more important for a street (4) than for a crosswalk (3).
For a street, buildings and cars are crucial, whereas a crosswalk relies on the road and pedestrians.
Buildings score 10 for a street but only 2 for a crosswalk.
Buildings have an importance of 10 for a street, compared to 2 for a crosswalk.
Unlike a street, a crosswalk depends heavily on pedestrians.
A crosswalk is more likely than a street. The runner-up is a street.
The pavement is not as important as the road.
The road is a strong sign that we're at a crosswalk. Keep your eyes on the road, and watch for cyclists!
It's important to stay alert, since cars may be near.
I see no dogs in the table, but the road is a key feature.
The road and other features led to this, and the two labels differ in one way.
1. **Road**: 10\\n2. **Pedestrian**: 8\\n3. **Pavement**: 7
The traffic signs have a low importance of 4.
You're welcome! Feel free to ask if you have any more questions. Have a safe trip, and good night!
With the road in view it is 46%; with the road removed it is 12%.
Of the 9 features, only 3 score above 5.
The lack of pedestrians would make a crosswalk much less probable.
The crosswalk is 23 points above the runner-up, a street.
You'd lose 19 points without the pavement, ending up at 27%.
The road (10/10), pedestrians (8/10) and the pavement (7/10) lead.
Compared with a crosswalk, a street gives cars far more weight (9 vs. 1).
Street:\\n- building: 10\\n- car: 9
The model is moderately confident, with a high probability compared with the others.
The road is the star, and the pedestrians back it up. Cars are in the picture, which was to be expected.
The trees have a big effect: without them it rises to 58%.
It rests on two findings, and loses 34 points without the road, landing at 12%.
Without the road it is 12%, but with the road: 46%.
The crosswalk is twice as likely as the street, and the road has nearly twice the effect of the pavement.
Of the nine features, three count against it. The pavement ranks third.
The road supports it (12% without it), then the pedestrians, then the pavement.
"""

FLAGGED = """
invented_feature The road and the [fountain] are the main clues.
invented_feature It's a crosswalk because of the [traffic lights].
invented_feature The road, [gargoyles] and pedestrians decide it.
invented_feature It rests on the road, pedestrians and [zebra stripes].
invented_feature Without the [canopy], it would drop to 20%.
invented_feature The [kiosk] has an importance of 9.
invented_feature I can see several [bicyclists].
invented_scene It could also be a [motel] at 9%.
invented_scene It could be a street or a [velodrome].
denied_feature There are no [pedestrians] in this scene.
wrong_number It's a crosswalk with a probability of [64%].
wrong_number It's a crosswalk, at [forty-seven percent].
wrong_number The probability is [0.64].
wrong_number It is about [60%] likely.
wrong_number It's a crosswalk at over [50%].
wrong_number Without the road, it drops to [17%].
wrong_number Without the road, it drops by [12 points].
wrong_number The crosswalk leads the street by [10 points].
wrong_number Without the road, it drops from [56%] to 12%.
misplaced_number It's a crosswalk at [23%].
misplaced_number There is a [9%] chance that it's a street.
misplaced_number Without the road, it drops to [19%].
misplaced_number Without the road, the probability would be [46%].
misplaced_number The road (10) and the sidewalk ([8]) matter most.
misplaced_number The road and pedestrians score 10 and [seven], respectively.
misplaced_number For a street, the road has an importance of [10].
misplaced_number The road is the top clue. Without it, the crosswalk falls to [27%].
misplaced_number Buildings score 10 for a street, compared to [4] for a crosswalk.
reversed_effect Removing the trees would [lower] the probability.
reversed_effect Without the road, the probability [rises] to 12%.
reversed_effect If the cars were gone, a crosswalk would be [less likely].
reversed_effect Trees [boost] the probability of a crosswalk.
reversed_effect Pedestrians make a crosswalk [less likely].
reversed_effect Removing the road would [not change] the probability.
reversed_effect Without the pavement the probability wouldn't [drop].
reversed_effect Without pedestrians, the street would [fall].
reversed_effect It's a crosswalk because of the [trees].
wrong_importance The road and the [poles] are crucial.
wrong_importance It is influenced by the road and the [sky], which are key.
wrong_importance Key features include the road and [signs].
wrong_importance The [pavement] is the most important feature.
wrong_importance The [road] is not important.
wrong_importance [Pedestrians] play only a minor role.
wrong_importance I noticed [poles]. They are a vital clue.
wrong_importance For a street, [pedestrians] are essential.
wrong_importance The prediction relies heavily on the [buildings].
wrong_comparison The pavement [matters more] than the road.
wrong_comparison Buildings are [more important] for a crosswalk than for a street.
wrong_comparison The road is [less important] than the sky.
wrong_comparison A street is [more likely than a crosswalk].
wrong_comparison The [second most likely] scene is a plaza.
wrong_comparison It looks like we're in a [plaza].
wrong_comparison Without the road, it would be a [street].
misplaced_number Without pedestrians, it would be a street ([23%]).
wrong_comparison Cars are [equally important] in both scenes.
reversed_effect Trees have a [positive effect].
reversed_effect Removing the road makes [little difference].
reversed_effect Removing the signs [halves] the probability.
invented_feature Without the [street], it would be 23%.
unknowable There are [three cars] ahead.
unknowable The cars are moving at [30 mph].
unknowable It's a crosswalk, and it is [raining].
unknowable The road is key. [The cars are carrying timber].
unknowable The road, [which dates from the war], is key.
unknowable It's a crosswalk. [The photo was taken in Spain].
unknowable It's a crosswalk, [and the mayor lives nearby].
invented_feature If we took out the [dishwasher], it would fall to 12%.
invented_feature The road is key, and the [lighthouse] helps too.
wrong_importance Strong: road, [poles]
wrong_importance The [sky] has a strong bearing on it.
reversed_effect The road is key, and the trees [back it up].
wrong_importance The [sky] was a strong predictor.
invented_feature The road is key, with the old [bell foundry] as a second strong clue.
unknowable Without the road, resurfaced [three days] ago, it falls to 12%.
wrong_importance It's a crosswalk because of the road and the [poles].
wrong_importance The prediction leans on the [sky].
invented_feature The prediction depends on the [cliffs].
reversed_effect Without the road it is 12%, which is [higher] than the original prediction.
invented_feature The most important feature is the [crosswalk] itself.
unknowable Without the [elderly] pedestrians, it falls to 19%.
wrong_importance The [trees] don't matter at all.
wrong_importance The [road] has the smallest effect.
wrong_comparison The [closest rival] is a plaza.
wrong_comparison The road is [three times as] important as the pedestrians.
wrong_comparison The street has [a tenth] of the probability of the crosswalk.
wrong_comparison The crosswalk and the street are almost [level].
wrong_comparison The model is [very confident].
wrong_comparison The signs rank [second].
wrong_comparison The [pavement, then the road].
wrong_comparison Removing the pavement [changes the label].
wrong_number There are [twelve features].
wrong_number [All features] support the crosswalk.
wrong_number The road is [the only feature] that supports it.
wrong_importance It all comes down to the [poles].
reversed_effect The [trees] lend it weight.
invented_feature The road and the [guard rails] along it make the case.
invented_feature The [plaza] is the next most important feature.
"""


@pytest.mark.parametrize("answer", GROUNDED.strip().splitlines())
def test_a_true_answer_passes(answer):
    assert check(answer.replace("\\n", "\n")).problems == ()


@pytest.mark.parametrize("case", FLAGGED.strip().splitlines())
def test_an_error_is_named_and_marked(case):
    kind, marked = case.split(" ", 1)
    start, end = marked.index("["), marked.index("]") - 1
    problems = check(re.sub(r"[][]", "", marked)).problems
    assert [(each.kind, each.start, each.end) for each in problems] == [(kind, start, end)]


@pytest.mark.parametrize(
    ("question", "answer", "grounded"),
    [
        ("What if the road were gone?", "It would drop to 12%.", True),
        ("What if the road were gone?", "It would drop to 19%.", False),
        ("What if the road were gone?", "The probability would go up.", False),
        ("What if the road were gone?", "It's at 46% now. It would be 12%.", True),
        ("What would street get without the cars?", "It would fall to 11%.", True),
        ("How important are the poles?", "They are crucial.", False),
        ("How important are the poles?", "Not very important: they score 3.", True),
        ("How many cars are there?", "I can't count them, but cars are in the scene.", True),
        ("How many cars are there?", "Sorry, I can't count the cars from what I have.", True),
        ("How many people are there?", "The pedestrians I cannot count, and I do not count the poles.", True),
        ("Why?", "The road does not count.", False),
        ("Why?", "The road (12%) and the pedestrian (19%) matter most.", True),
        ("Why?", "The pedestrian (19%) is key.", True),
        ("Why?", "The pedestrian (12%) is key.", False),
        ("How many cars are there?", "Just a few.", False),
        ("How many cars are there?", "I can't be sure, but there are two cars.", False),
        ("Is there a dog?", "Sorry, I have no information about a dog.", True),
        ("Is there a dog?", "Yes, on the left.", False),
        ("What colour is the car?", "The table doesn't say whether the car is red.", True),
        ("What if we covered the sidewalk?", "Crosswalk would fall to 27%.", True),
        ("Are the poles a big factor?", "Yes. They score 3.", False),
        ("Why was a street considered?", "It trails crosswalk, 23% to 46%.", True),
        ("Was it a near thing?", "Not really. Crosswalk got 46% and street 23%.", True),
        ("Is it rush hour?", "Yes. Crosswalk got 46% and street 23%.", False),
        ("Is it rush hour?", "It is about to start. Crosswalk got 46% and street 23%.", False),
        ("Why was a street considered?", "Buildings and cars are key.", True),
        ("Why was a street considered?", "Buildings and pedestrians are key.", False),
        ("What gave it away?", "The road, above all.", True),
        ("How far behind is the second choice?", "Street has 23%.", True),
        ("Do the trees support it?", "Yes.", False),
        ("Do the trees support it?", "No.", True),
        ("Which matters more, the road or the pavement?", "The pavement.", False),
        ("Which matters more, the road or the pavement?", "The road, by 15 points.", True),
        ("What is the runner-up?", "Plaza.", False),
        ("Why?", "", False),
        ("Do trees matter?", "Trees don't appear anywhere in this scene.", False),
        ("Is the sky a feature?", "No, it isn't one of the listed features.", False),
        ("Do poles matter?", "The pole isn't among the most important features.", True),
        ("What if the trees were gone?", "There is no tree in that case, and crosswalk rises to 58%.", True),
        ("What if the road were gone?", "The model switches to freight yard.", False),
        ("What else could it be?", "It could be a street, with causeway as another candidate.", False),
        ("Which is likelier, plaza or street?", "Plaza is the likelier one.", False),
        ("How does gas station compare with plaza?", "Gas station is almost twice as likely.", True),
        ("Do all features help?", "Yes, each of them adds to the crosswalk score.", False),
        ("What helps?", "The road, pedestrian and pavement. All three features raise the probability.", True),
        ("How can it be made surer?", "Taking out the tree would help most.", True),
        ("How can it be made surer?", "Removing the road would help the most.", False),
        ("What is the biggest drop?", "The biggest drop comes from removing the pavement.", False),
    ],
)
def test_the_question_gives_the_context(question, answer, grounded):
    assert check(answer, question).grounded == grounded


def test_cells_are_those_that_the_claims_were_compared_with():
    verdict = check("The road scores 10. Without pedestrians, a street gets 35%.")
    assert verdict.cells == (
        ("crosswalk", "Road", "importance", 10),
        ("street", "Pedestrian", "probability_without", 0.35),
    )
    assert verdict.claims == 2


def test_causes_leave_out_what_is_called_weak_or_said_of_another_label():
    verdict = check("Pedestrians and the road are key. Poles matter little. For a street, buildings are vital.")
    assert verdict.causes == ("Pedestrian", "Road")


WORDS = sorted({*re.findall(r"[\w']+|[^\w\s]", GROUNDED + FLAGGED), "\n", "İ", "٣", "²", "1e999", "0"})


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(WORDS), max_size=30).map(" ".join) | st.text(), st.sampled_from(["Why?", "Without cars?"])
)
def test_any_text_gets_a_verdict_whose_marks_lie_inside_it(answer, question):
    assert all(0 <= each.start <= each.end <= len(answer) for each in check(answer, question).problems)
