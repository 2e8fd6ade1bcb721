"""A user's program for commit ce688ba, with every public name and keyword. Edit it only as the changelog says.

It runs in a folder that `jobs.furnish` has filled.
"""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

import holdwater
from holdwater import statistics
from holdwater.statistics import agreement_by_probes, auroc, correlation, histogram, risk_coverage, spread, t_test
from tests.released.stand_ins import Adder, Brightest, Colours, Narrator, Overlap

HARDWARE = {"backend": "auto", "precision": "auto", "device": "cpu", "trust_remote_code": False}
SCORING = {"entailment": "forward", "top_k": 2, "score_text": "reply", "max_pairs": 500}
RUNNING = {"limit": 60, "shard_size": 32, "workers": 1, "ray_address": None, "part": "0/1"}
RUNNING |= {"overwrite": True, "models": "models", "profile": True, "progress": False}
ENGINE = {"engine": "auto", "dtype": "auto", "quantization": None, "tensor_parallel_size": 1, "max_model_len": None}
ENGINE |= {"gpu_memory_utilization": 0.8, "thinking": None}
TALKING = {"system_prompt": "system.txt", "terms": None, "max_tokens": 64, "image": "a.png"}

Path("system.txt").write_text("Explain the prediction.")
Path("cot.txt").write_text("Think in steps.\n\nQuestion: {question}")
Path("synonyms.csv").write_text("word,synonym\napples,plums\n")

fetched = holdwater.fetch(
    "models", nli="tiny-nli", model=None, classifier=None, segmenter=None, backend="torch", trust_remote_code=False
)
assert [(model["name"], bool(model["revision"])) for model in fetched] == [("tiny-nli", True)]

# A user's own models
request = holdwater.Request([{"role": "user", "content": "Add 1 and 2."}], "", 0.5, 9, 3, ("\n",), 0.1, 0.2)
assert request == holdwater.Request(
    messages=request.messages,
    prefill="",
    temperature=0.5,
    max_tokens=9,
    seed=3,
    stop=("\n",),
    frequency_penalty=0.1,
    presence_penalty=0.2,
)
reply = holdwater.Reply("Yes", "length", 2, 1)
assert reply == holdwater.Reply(text="Yes", finish_reason="length", prompt_tokens=2, tokens=1)
assert (reply.text, reply.finish_reason, reply.prompt_tokens, reply.tokens) == ("Yes", "length", 2, 1)
assert isinstance(Overlap(), holdwater.Entailment)
assert isinstance(Colours(), holdwater.Classifier)
assert isinstance(Brightest(), holdwater.Segmenter)


class Checked(holdwater.Generator):
    name = "checked"

    def generate(self, requests):
        for each in requests:
            assert isinstance(each, holdwater.Request)
            assert each.max_tokens > 0 and isinstance(each.stop, tuple)
            assert each.frequency_penalty >= 0 and each.presence_penalty >= 0
        return Adder().generate(requests)


# Explanations
scored = holdwater.score(
    "inputs/replies.jsonl",
    "out/score",
    nli=Overlap,
    column={"gold": "gold"},
    per_file=False,
    calibration=None,
    seed=1,
    **SCORING | HARDWARE | RUNNING,
)
assert isinstance(scored, holdwater.Run) and scored.path == Path("out/score").absolute()
assert scored.stats["complete"] and scored.stats["questions"] == len(scored.scores) == 59
assert scored.stats["explanations"] == len(scored.explanations) and scored.stats["nli_pairs"] > 0
assert scored.manifest["settings"]["entailment"] == "forward" and scored.manifest["models"]["nli"]["name"] == "overlap"
assert scored.rejects.num_rows == 1 and isinstance(scored.profile, dict)
assert isinstance(scored.dataset(name="scores"), pyarrow.dataset.Dataset)
assert holdwater.open_run(path="out/score").table(name="scores") == scored.scores

rows = [{"original": ["It rains.", "We stay in."], "samples": [["It rains.", "We stay in."]]}]
for source in (rows, pa.Table.from_pylist(rows)):
    in_memory = holdwater.score(source, nli=Overlap())
    assert (in_memory.path, in_memory.profile) == (None, None)
    assert in_memory.scores["temperature_agreement"].to_pylist() == [1]

generated = holdwater.run(
    "inputs/questions.jsonl",
    Checked(),
    "out/run",
    kind=["cot", "tokens"],
    weighted=True,
    samples=2,
    paraphrases=1,
    temperature=0.7,
    max_tokens=99,
    faithfulness=True,
    prompt={"cot": "cot.txt"},
    synonyms="synonyms.csv",
    subset=3,
    seed=1,
    nli=Overlap(),
    column=None,
    per_file=True,
    calibration=None,
    **ENGINE | SCORING | HARDWARE | RUNNING,
)
assert generated.scores["kind"].to_pylist() == ["cot", "tokens"] * 3
assert generated.scores["faithfulness"].null_count < 6

calibration = holdwater.calibrate(scored, "out/confidence.json", error_rate=0.2, seed=1)
assert isinstance(calibration, holdwater.Calibration) and calibration.skipped == {}
assert calibration.validation["kind"].to_pylist() == ["cot"]
assert "answer_agreement" in calibration.weights["feature"].to_pylist()
assert {"id", "kind", "fold", "confidence"} <= set(calibration.held_out.column_names)
confident = holdwater.score("out/score", nli=Overlap(), calibration=calibration.path, **SCORING)
assert all(0 < each < 1 for each in confident.scores["confidence"].to_pylist())

table, score = scored.scores, "answer_agreement"
for result, column in [
    (spread(table, [score], by="topic"), "median"),
    (histogram(table, score, by="topic", mean_of="verbalized_confidence"), "share"),
    (correlation(table, score, by=["topic"], against="temperature_agreement"), "pearson"),
    (t_test(table, score, by="topic", label="correct"), "p"),
    (auroc(table, score, by="topic", label="correct", seed=1), "auroc"),
    (risk_coverage(table, score, by="topic", label="correct"), "risk"),
    (agreement_by_probes(table, scored.explanations, by="topic"), "gap"),
]:
    assert set(result["topic"].to_pylist()) == {"sums", "facts"} and result[column].null_count == 0
assert score in statistics.spread(table)["score"].to_pylist()

# Scenes and dialogue
scenes = holdwater.scene(
    "inputs/images",
    "out/scene",
    masks="inputs/masks",
    classes="inputs/classes.csv",
    ignore=[2],
    rename={"grass": "lawn"},
    fill="mean",
    contrasts=1,
    tables=True,
    pictures=True,
    classifier=Colours(),
    classifier_labels=None,
    classifier_preprocessing=None,
    segmenter=None,
    segmenter_labels=None,
    segmenter_preprocessing=None,
    **HARDWARE | RUNNING,
)
assert len(scenes.scenes) == 2 and set(scenes.importance["feature"].to_pylist()) == {"roof", "lawn"}

narrated = holdwater.narrate(
    scenes,
    Narrator(),
    "out/narrate",
    samples=1,
    temperature=0.5,
    seed=1,
    entailment="soft",
    top_k=2,
    nli=Overlap(),
    **ENGINE | TALKING | HARDWARE | RUNNING,
)
assert set(narrated.grades["dialogue"].to_pylist()) == {"a"} and len(narrated.table("stability")) == 1

said = [{"asked": "Why?", "answer": "The roof is the most important feature."}]
del RUNNING["models"]
graded = holdwater.grade(
    said, "finished/scene", "out/grade", column={"question": "asked"}, image="a.png", terms=None, **RUNNING
)
assert graded.grades["question"].to_pylist() == ["Why?"]

conversation = holdwater.chat(
    "finished/scene",
    Narrator(),
    retries=1,
    unchecked=True,
    seed=1,
    models="models",
    device="cpu",
    trust_remote_code=False,
    **ENGINE | TALKING,
)
for answer in (
    conversation.ask(question="Why?"),
    holdwater.chat("finished/scene", Narrator, ask="Why?", image="a.png"),
):
    assert "roof" in answer.text and isinstance(answer.turn, str) and answer.cells
    assert (answer.problems, answer.composed, answer.tries, answer.forgotten) == ((), False, 1, 0)

page = holdwater.report([scenes], "out/page", by=None, seed=1)
assert isinstance(page, holdwater.Report) and page.path.name == "report.html" and page.path.is_file()
assert all(isinstance(each, str) for sentences in page.findings.values() for each in sentences)
assert page.tables and all(isinstance(each, pa.Table) for each in page.tables.values())

timings = holdwater.bench(
    rows,
    "out/bench.json",
    synthetic=True,
    peers=False,
    stage=["parse"],
    repeats=1,
    limit=1,
    pairs=8,
    model=None,
    images=None,
    masks=None,
    classes=None,
    classifier=None,
    models="models",
    progress=False,
    nli="cross-encoder/nli-deberta-v3-base",
    **SCORING | HARDWARE,
)
assert {each["stage"] for each in timings["results"]} == {"parse"}
assert json.loads(Path("out/bench.json").read_text()).keys() >= {"results", "hardware", "versions"}

# Errors
for expected, mistake in [
    (holdwater.SettingsError, lambda: holdwater.score(rows, entailment="both")),
    (ValueError, lambda: holdwater.score(rows, top_k=0)),
    (holdwater.SettingsError, lambda: holdwater.score(rows, entailmnet="soft")),
    (holdwater.InputError, lambda: holdwater.score("absent.jsonl")),
    (holdwater.ModelError, lambda: holdwater.score(rows, nli="inputs")),
    (holdwater.RunFolderError, lambda: holdwater.open_run("inputs")),
]:
    try:
        mistake()
    except holdwater.HoldwaterError as error:
        assert isinstance(error, expected), error
    else:
        raise AssertionError(f"no {expected.__name__}")
