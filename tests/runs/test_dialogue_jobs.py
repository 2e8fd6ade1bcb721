"""`narrate` and `grade`, from their sources to their tables."""

import json

import pyarrow as pa
import pytest
from typer.testing import CliRunner

import holdwater
from holdwater.cli.main import app
from holdwater.dialogue.script import script
from holdwater.perception.knowledge import KnowledgeTable, Prediction
from tests.dialogue.tables import CASES, CROSSWALK, Scripted
from tests.perception.scenes import Colours, write_scene


def echo(request):
    """Says the last of its facts."""
    return request.messages[-1]["content"].splitlines()[-2:][0]


class SameSentence:
    name = "same sentence"

    def entail(self, premises, hypotheses):
        return [float(one == other) for one, other in zip(premises, hypotheses, strict=True)]


def test_scenes_are_batched_turn_by_turn_and_the_models_own_answers_are_graded():
    model = Scripted(echo)
    grades = holdwater.narrate(CASES, model).grades.to_pylist()
    assert [(len(batch), len(batch[0].messages)) for batch in model.batches] == [(6, 2 * n) for n in range(1, 10)]
    ours = {row["turn"]: row for row in grades if row["image"] == "crosswalk"}
    assert " ".join(ours) == "why alternatives contrast out_of_scope what_if against largest_effect trust closing"
    assert ours["what_if"]["answer"] == "Without road: crosswalk falls to 12%."
    assert {row["turn"] for row in grades if not row["grounded"]} == {"out_of_scope"}
    assert ours["out_of_scope"]["answer"] == "Prediction: crosswalk, 46%."


def test_a_table_with_no_features_or_alternatives_gets_a_shorter_script():
    table = KnowledgeTable("bare", (Prediction("street", 0.5, {}, {}),))
    assert [asked.turn for _, asked in script(table)] == ["why", "out_of_scope", "trust", "closing"]


def test_an_interrupted_run_continues_without_asking_again(tmp_path):
    def fail_on_the_fifth_scene(request):
        if "approved" in request.messages[-1]["content"]:
            raise KeyboardInterrupt
        return echo(request)

    with pytest.raises(KeyboardInterrupt):
        holdwater.narrate(CASES, Scripted(fail_on_the_fifth_scene), tmp_path, shard_size=2)
    model = Scripted(echo)
    resumed = holdwater.narrate(CASES, model, tmp_path, shard_size=2)
    assert len(model.batches) == 9
    assert resumed.grades.equals(holdwater.narrate(CASES, Scripted(echo)).grades)
    with pytest.raises(holdwater.RunFolderError, match="max_tokens"):
        holdwater.narrate(CASES, model, tmp_path, shard_size=2, max_tokens=9)


def test_samples_give_cota_and_token_rank():
    samples = iter(["The road and the sidewalk matter. Bye now.", "Poles are crucial."])
    model = Scripted(lambda request: next(samples) if request.temperature else "The road and the sidewalk matter.")
    run = holdwater.narrate(CROSSWALK, model, samples=2, nli=SameSentence())
    (row,) = run.table("stability").to_pylist()
    assert (row["cited_features"], row["true_features"]) == (["Road", "Pavement"], ["Road", "Pedestrian", "Pavement"])
    names = ("temperature_agreement", "token_rank", "token_agreement", "samples_token_rank", "samples_grounded")
    assert [row[name] for name in names] == pytest.approx([(2 / 3 + 0) / 2, 1 / 3, 2 / 3, 1 / 6, 1 / 2])
    assert len({request.seed for request in model.batches[0]}) == 3
    assert len(run.grades) == 9


def test_a_failed_request_is_no_answer_and_no_sample():
    def answer(request):
        is_lost = request.temperature or "trust" in request.messages[-1]["content"]
        return holdwater.Reply("", "failed", cause="500") if is_lost else "The road matters."

    run = holdwater.narrate(CROSSWALK, Scripted(answer), samples=1, nli=SameSentence())
    assert (len(run.grades), run.stats["answers_missing"]) == (8, 1)
    (row,) = run.table("stability").to_pylist()
    assert (row["cited_features"], row["samples"], row["samples_grounded"]) == (["Road"], [], None)


def test_grading_saved_answers_gives_narrates_grades():
    narrated = holdwater.narrate(CASES, Scripted(echo)).grades
    graded = holdwater.grade(narrated.select(["image", "dialogue", "question", "answer"]), CASES).grades
    assert graded.drop_columns("finish_reason").equals(narrated.drop_columns("finish_reason"))


def test_dialogues_keep_their_own_order_across_shards():
    rows = [
        {"dialogue": "a", "question": "Do the trees matter?", "answer": "Yes.", "words": "theirs"},
        {"dialogue": "b", "question": "Hm", "answer": "Hello!", "turn": "closing"},
        {"dialogue": "a", "question": "And without them?", "answer": "It would be 12%."},
        {"dialogue": "a", "question": "Why?", "answer": "Because.", "turn": "small talk"},
        {"dialogue": "a", "question": "Why?"},
    ]
    run = holdwater.grade(rows, CROSSWALK, shard_size=1)
    columns = run.grades.select(["position", "turn", "grounded", "input_words"]).to_pydict().values()
    assert list(zip(*columns, strict=True)) == [
        (0, "what_if", True, "theirs"),
        (0, "closing", True, None),
        (1, "what_if", False, None),
    ]
    assert [cause[:15] for cause in run.rejects["cause"].to_pylist()] == ["has the `turn` ", "has no `answer`"]


def test_an_answer_that_only_repeats_the_last_is_flagged_across_shards():
    rows = [{"question": each, "answer": "The road is key."} for each in ("Why?", "Why?", "What else could it be?")]
    problems = holdwater.grade(rows, CROSSWALK, shard_size=1).grades["problems"].to_pylist()
    assert [[each["kind"] for each in row] for row in problems] == [[], [], ["repeated_answer"]]


def test_among_several_tables_a_row_must_name_one():
    rows = pa.table({"image": ["loan", "moon", None], "question": ["Why?"] * 3, "answer": ["It is 64%."] * 3})
    run = holdwater.grade(rows, CASES)
    assert (run.grades["grounded"].to_pylist(), len(run.rejects)) == ([True], 2)


@pytest.mark.parametrize("folder", [None, "scenes"])
def test_a_scene_run_is_a_source(tmp_path, folder):
    for stem in "abc":
        write_scene(tmp_path, stem)
    options = {
        "masks": tmp_path / "masks",
        "classes": tmp_path / "classes.csv",
        "classifier": Colours(),
        "contrasts": 1,
    }
    scenes = holdwater.scene(tmp_path / "images", folder and tmp_path / folder, shard_size=2, **options)
    source = scenes.path or scenes
    rows = holdwater.narrate(source, Scripted(echo)).grades.to_pylist()
    what_ifs = [(row["image"], row["answer"]) for row in rows if row["turn"] == "what_if"]
    assert what_ifs == [(stem, "Without roof: red falls to 0%.") for stem in "abc"]
    assert holdwater.chat(source, Scripted(echo), image="c.png").table.image == "c"


def test_overwrite_never_removes_the_scene_run_that_is_the_source(tmp_path):
    write_scene(tmp_path, "a")
    options = {
        "masks": tmp_path / "masks",
        "classes": tmp_path / "classes.csv",
        "classifier": Colours(),
        "contrasts": 1,
    }
    scenes = holdwater.scene(tmp_path / "images", tmp_path / "run", **options)
    with pytest.raises(holdwater.SettingsError, match="another folder"):
        holdwater.narrate(scenes, Scripted(echo), scenes.path, overwrite=True)
    with pytest.raises(holdwater.SettingsError, match="another folder"):
        holdwater.grade([{"question": "Why?", "answer": "So."}], scenes.path, scenes.path, overwrite=True)
    assert holdwater.open_run(scenes.path).scenes["image"].to_pylist() == ["a"]


def test_an_answer_about_another_scene_than_the_picked_one_is_a_reject():
    rows = [{"image": image, "question": "Why?", "answer": "So."} for image in ("loan", "crosswalk.jpg", None)]
    run = holdwater.grade(rows, CASES, image="crosswalk")
    assert run.grades["position"].to_pylist() == [0, 1]
    assert run.rejects["cause"].to_pylist() == ["is about 'loan', and --image picks 'crosswalk'"]


def test_a_run_of_another_job_is_no_source(tmp_path):
    holdwater.grade([{"question": "Why?", "answer": "So."}], CROSSWALK, tmp_path)
    with pytest.raises(holdwater.InputError, match="a `scene` run is needed"):
        holdwater.narrate(tmp_path, Scripted(echo))


def test_the_command_prints_the_summary_and_takes_the_users_terms(tmp_path):
    (tmp_path / "talk.jsonl").write_text(json.dumps({"question": "Why?", "answer": "The masts are crucial."}))
    (tmp_path / "terms.toml").write_text('synonyms = [["pole", "mast"]]')
    files = [tmp_path / "talk.jsonl", "--table", CROSSWALK, "--terms", tmp_path / "terms.toml", "-o", tmp_path / "run"]
    result = CliRunner().invoke(app, ["grade", *map(str, files)])
    assert "wrong importance at “masts”: without pole, crosswalk (46%) falls to 44%" in result.output
    assert "number of causes" in result.output
