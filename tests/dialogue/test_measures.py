import pyarrow as pa
import pytest

from holdwater import SettingsError
from holdwater.dialogue import summary
from holdwater.dialogue.grading import grade_answer, grade_selectiveness, measure_style
from holdwater.dialogue.schema import GRADES
from holdwater.dialogue.terms import load_terms
from tests.dialogue.tables import checker


@pytest.mark.parametrize(
    ("cited", "levels"),
    [
        ("Road Pedestrian Pavement", "fulfilled fulfilled fulfilled"),
        ("Road Pavement Pedestrian", "fulfilled fulfilled partial"),
        ("Pavement Pedestrian Road", "fulfilled fulfilled subpar"),
        ("Road Pedestrian", "partial fulfilled fulfilled"),
        ("Road Pavement", "partial partial fulfilled"),
        ("Road Pedestrian Pavement Sky", "partial partial fulfilled"),
        ("Road", "subpar fulfilled fulfilled"),
        ("Sky Pole Pavement", "subpar subpar subpar"),
        ("Sky", "unfulfilled unfulfilled unfulfilled"),
        ("", "unfulfilled unfulfilled unfulfilled"),
    ],
)
def test_selectiveness(cited, levels):
    assert list(grade_selectiveness(checker().table.predictions[0], cited.split()).values()) == levels.split()


def test_terms_are_whole_words_and_their_inflections():
    found = measure_style("Hi! In contrast, his gift influenced our effective scores.", "opening", load_terms())
    hits = [found[name] * 9 for name in ("social_cues", "contrastive_terms", "causal_terms", "pronouns", "jargon")]
    assert found["words"] == 9
    assert hits == pytest.approx([1] * 5)


def test_the_word_limit_is_fifty():
    assert [measure_style("word " * count, "closing", load_terms())["over_limit"] for count in (50, 51)] == [
        False,
        True,
    ]


def test_a_users_list_replaces_only_its_own():
    terms = load_terms('jargon = ["logit"]')
    assert (terms.jargon, terms.causal) == (("logit",), load_terms().causal)


@pytest.mark.parametrize("text", ["jargon = 3", "slang = []", "synonyms = ['a']", "jargon = [''] ", "= ="])
def test_bad_term_lists_are_refused(text):
    with pytest.raises(SettingsError, match="--terms"):
        load_terms(text)


def test_the_summary_sums_the_grades():
    dialogue = [
        ("Why?", "Hello! The road, people and the sidewalk make it a crosswalk, not a street."),
        ("Why?", "Poles are crucial to the prediction."),
        ("Thanks", "You're welcome!"),
    ]
    rows = [grade_answer(checker(), checker().read_question(q), a, at) for at, (q, a) in enumerate(dialogue)]
    grades = pa.Table.from_pylist(rows, GRADES).select(summary.SUMMARISED)
    assert list(summary.selectiveness(grades).to_pylist()[0].values()) == ["number_of_causes", 1, 0, 0, 1, 0.5]
    assert list(summary.simplicity(grades).to_pylist()[0].values()) == pytest.approx([1 / 22, 6, 2, 0])
    assert list(summary.grounding(grades).to_pylist()[-1].values()) == ["all", 3, 0, 0, 2]  # two answers claim nothing
    assert summary.problem_counts(grades).to_pylist() == [{"kind": "wrong_importance", "problems": 1}]
    style = summary.style(grades).to_pylist()[0]
    assert (style["opening_cues"], style["closing_cues"], style["names_alternative"]) == (1 / 14, 0.5, 1)
    assert style["sentiment"] > 0
    assert summary.simplicity(grades.slice(0, 0))["jargon"].to_pylist() == [None]
