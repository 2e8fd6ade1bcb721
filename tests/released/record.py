"""Wrote `ce688ba/`, and runs only with that commit's holdwater on the path. What it wrote must never change."""

import inspect
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import MISSING, fields
from importlib import import_module
from pathlib import Path

import numpy as np
import typer
from PIL import Image

import holdwater
from tests.released.jobs import CALIBRATED, JOBS, STORED
from tests.released.stand_ins import CUE, Colours, Overlap, draw, write_nli_folder

# That commit's functions take `**options`, which these private classes define.
OPTIONS = {
    "score": "SCORE_SETTINGS",
    "run": "RUN_SETTINGS",
    "scene": "SCENE_SETTINGS",
    "narrate": "NARRATE_SETTINGS",
    "grade": "GRADE_SETTINGS",
    "chat": "CHAT_SETTINGS",
    "bench": "BENCH_SETTINGS",
    "fetch": "FetchSettings",
    "calibrate": "FitSettings",
    "report": "ReportSettings",
}


def write_json(path, content):
    Path(path).write_text(json.dumps(content, indent=1) + "\n")


def saved_replies(n):
    answers = ("yes", "no") if n % 2 else (str(n), str(n + 1))

    def reply(position):
        luck = draw(n, position)
        step = ("The shop is open", "The shop is closed", "Ann counts")[luck % 3]
        return f"Step 1: Ann walks\nStep 2: {step}\n{CUE} {answers[luck % 8 < n % 7]}, {50 + luck % 5 * 10}%"

    row = {"id": f"q{n}", "gold": answers[0], "topic": "facts" if n % 2 else "sums"}
    if n == 2:  # a reject
        return row
    return row | {"original": reply(0), "samples": [reply(1), reply(2)], "paraphrased": [reply(3)]}


def write_inputs():
    for name in ("images", "masks"):
        Path("inputs", name).mkdir(parents=True)
    text = "Ann buys {} apples and {} pears. How many fruits has she?"
    questions = [{"id": f"q{n}", "question": text.format(n + 2, 3), "gold": str(n + 5)} for n in range(64)]
    for name, rows in {"questions": questions, "replies": map(saved_replies, range(64))}.items():
        Path(f"inputs/{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("inputs/classes.csv").write_text("id,name\n0,roof\n1,grass\n2,water\n")
    colours = np.array([(200, 20, 10), (30, 150, 10), (10, 30, 90)], np.uint8)
    for name, stripes in {"a": [0, 0, 1, 2], "b": [0, 1, 1, 2]}.items():
        mask = np.tile(np.repeat(np.array(stripes, np.uint8), 4), (8, 1))
        Image.fromarray(mask).save(f"inputs/masks/{name}.png")
        Image.fromarray(colours[mask]).save(f"inputs/images/{name}.png")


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


def write_folders():
    confidences = {}
    for name, job in CALIBRATED.items():
        file = f"calibrations/{name}.json"
        holdwater.calibrate(job(None, limit=None, shard_size=64, calibration=None), file)
        confidences[name] = job(None, limit=12, calibration=file).scores["confidence"].to_pylist()
    write_json("confidences.json", confidences)
    for name, job in JOBS.items():
        job(f"finished/{name}")
        folder = f"stopped/{name}"
        stops = {
            "scene": {"classifier": interrupting(Colours(), "classify", folder)},
            "score_local_model": {"part": "0/2"},
        }
        with suppress(KeyboardInterrupt):
            job(folder, **stops.get(name, {"nli": interrupting(Overlap(), "entail", folder)}))


def keywords(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD]
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    classes = getattr(inspect.getmodule(function), OPTIONS.get(function.__name__, ""), ())
    for each in classes if isinstance(classes, tuple) else [classes]:
        defaults |= {field.name: field.default for field in fields(each) if field.init and field.default is not MISSING}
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
        write_nli_folder("tiny-nli")
        write_inputs()
        write_folders()
        write_interface()
        shutil.copytree(scratch, STORED, ignore=shutil.ignore_patterns(".work", "tiny-nli"))
