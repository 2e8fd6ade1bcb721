"""Stores what a release writes: `python -m tests.released.record COMMIT`, with that commit's holdwater on the path.

What it wrote must never change. The inputs are those in `ce688ba/inputs`.
"""

import inspect
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import typer

import holdwater
from tests.released.jobs import CALIBRATED, FOLDERS, JOBS, STORED
from tests.released.stand_ins import Colours, Overlap, draw, write_nli_folder


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1) + "\n")


def write_worked_replies():
    rows = [json.loads(line) for line in (STORED.parents[1] / "examples/hasty.jsonl").read_text().splitlines()]
    with Path("inputs/worked.jsonl").open("w") as file:
        for row in rows:
            for position, text in enumerate([row["original"], *row["samples"]]):
                about = {name: row[name] for name in ("id", "question", "gold")}
                logprobs = [-(draw(text, token) % 9) / 10 for token in range(3)]
                role = "sample" if position else "original"
                print(json.dumps(about | {"role": role, "text": text, "logprobs": logprobs}), file=file)


def interrupting(model, method, folder):
    """Presses Ctrl-C in the second shard."""
    answer = getattr(model, method)

    def call(*arguments):
        time.sleep(0.3)  # shards are written in the background
        if any(Path(folder).glob("shards/*.json")):
            raise KeyboardInterrupt
        return answer(*arguments)

    setattr(model, method, call)
    return model


def write_folders(release):
    confidences = {}
    for name in CALIBRATED[release]:
        job, file = JOBS[name], f"calibrations/{name}.json"
        holdwater.calibrate(job(None, limit=None, shard_size=64, calibration=None), file)
        confidences[name] = job(None, limit=12, calibration=file).scores["confidence"].to_pylist()
    write_json("confidences.json", confidences)
    for name in FOLDERS[release]:
        job, folder = JOBS[name], f"stopped/{name}"
        job(f"finished/{name}")
        stops = {
            "scene": {"classifier": interrupting(Colours(), "classify", folder)},
            "score_local_model": {"part": "0/2"},
            "score_worked": {"part": "0/2"},
        }
        with suppress(KeyboardInterrupt):
            job(folder, **stops.get(name, {"nli": interrupting(Overlap(), "entail", folder)}))


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return {"required": [each.name for each in parameters if each.default is each.empty], "defaults": defaults}


def flags(command):
    """Whether each spelling takes a value."""
    options = [each for each in command.params if each.param_type_name == "option"]
    return {spelling: not each.is_flag for each in options for spelling in (*each.opts, *each.secondary_opts)}


def write_interface():
    public = {name: getattr(holdwater, name) for name in holdwater.__all__}
    public |= {f"statistics.{name}": getattr(holdwater.statistics, name) for name in holdwater.statistics.__all__}
    root = typer.main.get_command(import_module("holdwater.cli.main").app)
    interface = {
        "names": list(public),
        "functions": {name: keywords(each) for name, each in public.items() if inspect.isfunction(each)},
        "commands": {name: flags(command) for name, command in {"": root, **root.commands}.items()},
    }
    write_json("interface.json", interface)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        shutil.copytree(STORED / "ce688ba/inputs", "inputs")
        write_nli_folder("tiny-nli")
        write_worked_replies()
        write_folders(sys.argv[1])
        write_interface()
        shared = [path.name for path in (STORED / "ce688ba/inputs").iterdir()]
        shutil.copytree(scratch, STORED / sys.argv[1], ignore=shutil.ignore_patterns(".work", "tiny-nli", *shared))
