"""The names, keywords and flags of the last release, which had all those of the one before."""

import inspect
import json
import runpy
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest

import holdwater
from tests.released.jobs import STORED
from tests.released.stand_ins import Adder, Brightest, Colours, Narrator, Overlap

INTERFACE = json.loads((STORED / "e260027/interface.json").read_text())
# The changelog names these, which had no effect.
GONE = {"scene": {"seed"}, "grade": {"seed", "models"}}
NEW_DEFAULTS = {"max_pairs", "nli"}
pytestmark = pytest.mark.parametrize("release", ["e260027"], indirect=True)
# One process for all the command lines, as each would spend a second on imports.
RUN_COMMANDS = """
import json, runpy, sys
statuses = []
for arguments in json.loads(sys.argv[1]):
    sys.argv = ["holdwater", *arguments]
    try:
        runpy.run_module("holdwater", run_name="__main__")
    except SystemExit as stop:
        statuses.append(stop.code or 0)
print(json.dumps(statuses))
"""


def test_the_program_runs_unchanged():
    runpy.run_path(str(Path(__file__).with_name("program.py")), run_name="__main__")


def test_every_name_is_still_public():
    public = {*holdwater.__all__, *(f"statistics.{name}" for name in holdwater.statistics.__all__)}
    assert public >= set(INTERFACE["names"])


def least_arguments(name):
    """What a function needs to run with no download."""
    run = holdwater.open_run("finished/run")
    replies = {"source": "inputs/replies.jsonl", "nli": Overlap()}
    said = [{"question": "Why?", "answer": "The roof.", "image": "a.png"}]
    if name == "calibrate":
        return {"run": holdwater.score(**replies)}
    return {
        "score": replies,
        "run": {"questions": [{"question": "Add 1 and 2."}], "model": Adder(), "nli": Overlap()},
        "scene": {"images": "inputs/images", "classifier": Colours(), "segmenter": Brightest()},
        "narrate": {"source": "finished/scene", "model": Narrator()},
        "chat": {"source": "finished/scene", "model": Narrator(), "image": "a.png", "ask": "Why?"},
        "grade": {"dialogue": said, "table": "finished/scene"},
        "fetch": {"to": "models", "nli": "tiny-nli", "backend": "torch"},
        "bench": {"synthetic": True, "stage": ["parse"], "repeats": 1, "source": [{"original": ["It rains."]}]},
        "select": {"run": run, "output": "kept.jsonl", "overwrite": True},
        "compare": {"a": run, "b": "stopped/run"},
        "report": {"runs": "finished/scene"},
        "open_run": {"path": "finished/run"},
        "statistics.agreement_by_probes": {"table": run.scores, "explanations": run.explanations},
    }.get(name, {"table": run.scores})


def outcome(result):
    if isinstance(result, holdwater.Run):
        return result.manifest["settings"], [result.table(name) for name in result.manifest["tables"]]
    if isinstance(result, dict):  # timings differ
        return [(each["stage"], each["variant"]) for each in result["results"]]
    return result


@pytest.mark.parametrize("name", INTERFACE["functions"])
def test_every_keyword_is_accepted_and_its_old_default_changes_nothing(name):
    function, stored, least = attrgetter(name)(holdwater), INTERFACE["functions"][name], least_arguments(name)
    assert least.keys() >= set(stored["required"])
    defaults = {key: value for key, value in stored["defaults"].items() if key not in GONE.get(name, ())}
    changed = {key: defaults.pop(key) for key in NEW_DEFAULTS & defaults.keys()}
    inspect.signature(function).bind_partial(**changed)
    assert outcome(function(**defaults | least)) == outcome(function(**least))


def test_every_flag_is_accepted(monkeypatch):
    """A line's flags are parsed before `--help` ends it, as the last line shows."""
    lines = [
        [
            *command.split(),
            *(
                word
                for flag, takes in flags.items()
                if flag[2:] not in GONE.get(command, ())
                for word in [flag, "1"][: 1 + takes]
            ),
            "--help",
        ]
        for command, flags in INTERFACE["commands"].items()
    ]
    lines.append(["score", "--no-such-flag", "--help"])
    monkeypatch.chdir(Path(holdwater.__file__).parents[1])
    result = subprocess.run([sys.executable, "-c", RUN_COMMANDS, json.dumps(lines)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == [0] * len(INTERFACE["commands"]) + [2], result.stderr
