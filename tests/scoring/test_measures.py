import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import holdwater
from holdwater import Column, Measure, RunFolderError, SettingsError, statistics
from holdwater.cli.explanations import _summarise
from holdwater.replies import reading
from holdwater.reporting import figures
from tests.cli.command import MODEL_LIBRARIES
from tests.cli.command import holdwater as command
from tests.labelled import labelled_rows
from tests.stand_ins import ContainsEntailment, HashedEntailment, SeededGenerator, questions

PROJECT = Path(__file__).parents[2]
ASKED = [{"id": "a", "question": "Add 1 and 2."}, {"id": "b", "question": "Add 3 and 44."}]


class Letters(Measure):
    name = "letters"
    columns = (Column("letters", pa.int32(), "letters <i>used</i>", "in the first step"),)

    def __init__(self, extra=0):
        self.settings = {"extra": extra}

    def compute(self, shard):
        return {"letters": [len(each.original.steps[0]) + self.settings["extra"] for each in shard.questions]}


def made(compute=lambda self, shard: {"mine": [0.5] * len(shard.rows)}, **attributes):
    columns = (Column("mine", pa.float64(), "mine", "my own"),)
    return type("Mine", (Measure,), {"name": "mine", "columns": columns, "compute": compute} | attributes)()


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (PROJECT / "docs/measures.md").read_text(), re.DOTALL)[1], {})
    assert "'score': 'short_share'" in capsys.readouterr().out


def test_answers_alone_looks_for_no_model(tmp_path):
    arguments = "score", PROJECT / "examples/replies.jsonl", "-o", tmp_path / "out", "--models", tmp_path
    result = command(*arguments, "--measure", "answers", without=(*MODEL_LIBRARIES, "numba", "huggingface_hub"))
    assert result.returncode == 0, result.stderr
    run = holdwater.open_run(tmp_path / "out")
    assert run.manifest["models"] == {}
    assert "answer_agreement" in result.stdout
    assert not {"temperature_agreement", "verbalized_confidence", "faithfulness"} & set(run.scores.column_names)


def test_a_folder_is_bound_only_to_what_its_measures_use(tmp_path):
    rows = [*questions(3), {"id": "long", "original": ["a"] * 201, "samples": [["b"] * 100]}]
    holdwater.score(rows, tmp_path, measure="answers", limit=2)
    run = holdwater.score(rows, tmp_path, measure=["answers"], entailment="soft", nli="no/model", precision="fp32")
    assert run.scores["status"].to_pylist() == ["ok"] * 4
    with pytest.raises(RunFolderError, match=r"measure was \['answers'\], now None"):
        holdwater.score(rows, tmp_path, nli=HashedEntailment())


def test_a_users_measure_is_summarised_reported_and_calibrated(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(figures, "_chart", lambda *_: b"")
    rows = [row | {"letters": "theirs"} for row in labelled_rows(80)]
    rows = [row | {"original": row["original"].replace("1: ", "1: " + "x" * (n % 3))} for n, row in enumerate(rows)]
    holdwater.score(rows, tmp_path / "run", measure=["answers", Letters()])
    run = holdwater.open_run(tmp_path / "run")
    assert set(run.scores["input_letters"].to_pylist()) == {"theirs"}
    assert "letters" in statistics.auroc(run.scores)["score"].to_pylist()
    assert "letters" not in statistics.histogram(run.scores)["score"].to_pylist()
    _summarise(run)
    assert "in the first step" in capsys.readouterr().out
    assert "letters &lt;i&gt;used" in holdwater.report(run).path.read_text()

    file = holdwater.calibrate(run, tmp_path / "file.json")
    assert "letters" in file.weights["feature"].to_pylist()
    more = holdwater.score(
        rows, measure=["answers", "agreement", Letters()], nli=HashedEntailment(), calibration=file.path
    )
    assert more.scores["confidence"].null_count == 0
    with pytest.raises(holdwater.InputError, match="no feature 'letters'"):
        holdwater.score(rows, measure="answers", calibration=file.path)
    with pytest.raises(SettingsError, match="extra was 0, now 1"):
        holdwater.score(rows, measure=["answers", Letters(1)], calibration=file.path)
    with pytest.raises(RunFolderError, match="extra was 0, now 1"):
        holdwater.score(rows, run.path, measure=["answers", Letters(1)])


def test_a_calibration_names_the_measure_that_it_lacks(tmp_path):
    file = holdwater.calibrate(holdwater.score(labelled_rows(80), nli=ContainsEntailment()), tmp_path / "file.json")
    with pytest.raises(SettingsError, match="needs --measure agreement"):
        holdwater.score(labelled_rows(2), measure=["answers", "stated"], calibration=file.path)


def test_a_users_measure_reads_others_columns_in_other_processes(tmp_path, monkeypatch):
    monkeypatch.setattr("holdwater.runs.local.ROWS_PER_HELPER", 4)
    doubled = made(
        lambda self, shard: {"mine": [2 * each for each in shard.scores["temperature_agreement"].to_pylist()]},
        needs=["agreement"],
    )
    options = {"nli": ContainsEntailment(), "shard_size": 3}
    scores = holdwater.score(questions(8), tmp_path, measure=[doubled, Letters()], **options).scores
    assert scores["mine"].to_pylist() == [2 * each for each in scores["temperature_agreement"].to_pylist()]
    assert scores["letters"].to_pylist() == [3] * 8


def test_a_users_measure_asks_both_models_and_survives_scoring_again(tmp_path):
    def compute(self, shard):
        replies = shard.generate([holdwater.Request([{"role": "user", "content": q.text}]) for q in shard.questions])
        shard.meter.count("asked_again", len(replies))
        return {"mine": shard.entail([reply.text for reply in replies], ["Count 5"] * len(replies))}

    measure = made(compute, needs=["generator", "nli"], counts={"asked_again": "questions asked again"})
    run = holdwater.run(ASKED, SeededGenerator(), tmp_path, measure=measure, nli=ContainsEntailment(), paraphrases=0)
    assert (run.scores["mine"].to_pylist(), run.stats["asked_again"]) == ([1, 0], 2)
    assert holdwater.score(run, measure="answers").scores["mine"].to_pylist() == [1, 0]
    with pytest.raises(SettingsError, match="needs `holdwater run`"):
        holdwater.score(run, measure="faithfulness")


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        ("answer", "must be one of answers"),
        ([], "at least one"),
        (Letters, "an instance of a subclass"),
        (made(name="answers"), "that no other has"),
        (made(columns=()), "needs `columns`"),
        (made(columns=[Column("Status", pa.int8(), "", "")]), "that name is taken"),
        (made(needs=["luck"]), "not 'luck'"),
        (made(needs=["mine"]), "in a circle"),
        (made(settings={"a": object()}), "plain JSON"),
        (made(lambda self, shard: {}), "with the keys mine"),
        (made(lambda self, shard: {"mine": [1]}), "1 values for 2 questions"),
        (made(lambda self, shard: {"mine": [1, float("nan")]}), "NaN"),
        (made(lambda self, shard: {"mine": ["a", "b"]}), "other than double"),
        (Letters(0.5), "other than int32"),
        (made(lambda self, shard: shard.entail(["a"], ["b"])), "must name 'nli'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_measure_is_named(measure, cause):
    with pytest.raises(SettingsError, match=cause):
        holdwater.score(questions(2), measure=measure)


def test_a_scorer_loads_its_model_once_and_takes_a_run_in_memory():
    loads = []
    scorer = holdwater.Scorer(nli=lambda: loads.append(1) or HashedEntailment(), entailment="forward")
    first = scorer.score(questions(3))
    assert scorer.score(first).scores == first.scores
    assert first.scores == holdwater.score(questions(3), nli=HashedEntailment(), entailment="forward").scores
    assert loads == [1]


def test_a_generated_reply_is_read_once(monkeypatch):
    read, split = [], reading.split_thinking
    monkeypatch.setattr(reading, "split_thinking", lambda text: read.append(text) or split(text))
    run = holdwater.run(ASKED, SeededGenerator(), nli=HashedEntailment(), samples=2, paraphrases=0, faithfulness=True)
    assert sum(text.startswith("Step 1") for text in read) == len(run.explanations) == 6


def test_the_nli_model_loads_before_the_generator_which_is_closed(monkeypatch):
    events = []
    monkeypatch.setattr("holdwater.engine.generation.plan.AdaptedGenerator.close", lambda _: events.append("close"))
    nli, model = (lambda: events.append("nli") or HashedEntailment()), lambda: events.append("llm") or SeededGenerator()
    holdwater.run(ASKED, model, nli=nli, paraphrases=0)
    assert events == ["nli", "llm", "close"]


def test_a_users_measure_is_named_on_the_command_line_and_runs_in_helpers(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import holdwater, pyarrow, holdwater.runs.local\n"
        "holdwater.runs.local.ROWS_PER_HELPER = 4\n"
        "class Steps(holdwater.Measure):\n"
        "    name = 'length'\n"
        "    columns = [holdwater.Column('length', pyarrow.int32(), 'length', 'its steps', ('explanations',))]\n"
        "    def compute(self, shard):\n"
        "        return {'length': [len(reply.steps) for each in shard.questions for reply in each.replies]}\n"
    )
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, questions(12))))
    arguments = "score", "in.jsonl", "-o", "out", "--shard-size", 3, "--measure"
    assert "mine:Missing can't be loaded" in command(*arguments, "mine:Missing", cwd=tmp_path).stderr
    result = command(*arguments, "mine:Steps", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert holdwater.open_run(tmp_path / "out").explanations["length"].to_pylist() == [2, 1, 2] * 12
