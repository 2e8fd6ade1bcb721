import itertools

import pytest

from holdwater import InputError
from holdwater.perception.knowledge import KnowledgeTable, Prediction, importance, knowledge_csv, read_knowledge_csv

TABLE = KnowledgeTable(
    "t",
    (
        Prediction("quay", 0.5, {"Boat": 0.1, "Gull, grey": 0.6}, {"Boat": 10, "Gull, grey": 0}),
        Prediction("beach", 0.2, {"Boat": 0.4, "Gull, grey": 0.15}, {"Boat": 0, "Gull, grey": 10}),
    ),
)
TEXT = knowledge_csv(TABLE).decode()


def read(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    return read_knowledge_csv(tmp_path / "t.csv")


def test_importance_rounds_halves_up():
    assert importance({"a": 0.0, "b": 0.75, "c": 0.95, "d": 1.0}) == {"a": 10, "b": 3, "c": 1, "d": 0}


@pytest.mark.parametrize("without", [{}, {"a": 0.3}, {"a": 0.3, "b": 0.3}])
def test_importance_is_zero_where_nothing_differs(without):
    assert importance(without) == dict.fromkeys(without, 0)


@pytest.mark.parametrize("name", ["parking_lot", "industrial_area"])
def test_published_scores_lie_within_what_their_rounded_percentages_allow(data, name):
    for prediction in read_knowledge_csv(data / "scene" / f"{name}.csv").predictions:
        printed = prediction.probability_without
        # Eq. 1 is monotonic in each probability, so its extremes lie at the corners.
        scores = [
            importance({feature: printed[feature] + step for feature, step in zip(printed, steps, strict=True)})
            for steps in itertools.product((-0.005, 0.005), repeat=len(printed))
        ]
        for feature, published in prediction.importance.items():
            assert min(each[feature] for each in scores) <= published <= max(each[feature] for each in scores)


@pytest.mark.parametrize("name", ["parking_lot", "industrial_area"])
def test_the_authors_files_are_written_back_byte_for_byte(data, name):
    path = data / "scene" / f"{name}.csv"
    assert knowledge_csv(read_knowledge_csv(path)) == path.read_bytes()


def test_the_effect_keeps_its_sign():
    assert [TABLE.predictions[0].effect(name) for name in TABLE.features] == pytest.approx([0.4, -0.1])


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeffMy table\n\n" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(",", ";").replace("Gull;", "Gull,").replace(";50", ";50,0 %"),
        TEXT.replace(",50", ",5e+01"),
        TEXT.replace("Probability(%)", "probability (%)"),
    ],
)
def test_a_table_reads_as_spreadsheets_save_it(tmp_path, text):
    assert read(tmp_path, text) == TABLE


def test_names_that_look_like_formulas_stay_text(tmp_path):
    table = KnowledgeTable("t", (Prediction("=1+1", 0.5, {"@a": 0.1, "'-b": 0.2}, {"@a": 10, "'-b": 0}),))
    assert b"Prediction,'=1+1" in knowledge_csv(table)
    assert read(tmp_path, knowledge_csv(table).decode()) == table


def test_a_table_may_have_no_features(tmp_path):
    table = KnowledgeTable("t", (Prediction("quay", 0.5, {}, {}),))
    assert read(tmp_path, knowledge_csv(table).decode()) == table


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row `Features`"),
        (TEXT.replace(",50", ",150"), r"row 2: `Probability\(%\)` has '150'"),
        (TEXT.replace("importance,10,0", "importance,10"), "row 4: `Feature importance` has 1 value"),
        (TEXT.replace("importance,10,0", "importance,9.5,0"), "row 4: .* whole numbers"),
        (TEXT.replace(",10,60", ",,60"), "row 5: .* has ''"),
        (TEXT.replace('"Gull, grey"', "Boat"), "row 3: `Features`"),
        (TEXT.replace("First contrastive case,", "Frist contrastive case,"), "row 6: 'Frist"),
        (TEXT.rsplit("Probability when", 1)[0], "no row `Probability when .* first contrastive case`"),
        (TEXT + TEXT, "row 10: `Prediction` comes twice"),
    ],
)
def test_a_malformed_table_names_its_row(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("probability", "without", "standouts"),
    [
        (0.5, {"a": 0.44, "b": 0.3, "c": 0.8}, ["c", "b"]),
        (0.99, {"a": 0.96, "b": 0.98}, ["a"]),
        (0.001, {"a": 0.0001, "b": 0.002}, []),
        (0.001, {"a": 0.0001, "b": 0.3}, ["b"]),
    ],
)
def test_an_effect_must_stand_out_from_noise(probability, without, standouts):
    assert Prediction("cab", probability, without, importance(without)).standouts == standouts
