"""The calls that made the stored folders. Their paths are relative to a folder that `furnish` has filled."""

import shutil
from pathlib import Path

import holdwater
from tests.released.stand_ins import Adder, Brightest, Colours, Narrator, Overlap, write_nli_folder

STORED = Path(__file__).parent / "ce688ba"


def furnish(folder):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    write_nli_folder(folder / "tiny-nli")


def run(output, **changes):
    options = {"kind": ["cot", "tokens"], "weighted": True, "faithfulness": True, "samples": 2, "paraphrases": 2}
    options |= {"nli": Overlap(), "limit": 6, "shard_size": 2}
    return holdwater.run("inputs/questions.jsonl", Adder(), output, **options | changes)


def score(output, **changes):
    return holdwater.score("inputs/replies.jsonl", output, **{"nli": Overlap(), "limit": 8, "shard_size": 4} | changes)


def score_calibrated(output, **changes):
    return score(output, **{"calibration": "calibrations/score.json"} | changes)


def score_local_model(output, **changes):
    options = {"nli": "tiny-nli", "backend": "torch", "device": "cpu", "precision": "fp32"}
    return score(output, **options | {"calibration": "calibrations/score_local_model.json"} | changes)


def scene(output, **changes):
    options = {"classifier": Colours(), "segmenter": Brightest(), "contrasts": 2, "tables": True, "shard_size": 1}
    return holdwater.scene("inputs/images", output, **options | changes)


def narrate(output, **changes):
    options = {"samples": 2, "nli": Overlap(), "shard_size": 1}
    return holdwater.narrate("finished/scene", Narrator(), output, **options | changes)


JOBS = {job.__name__: job for job in (run, score, score_calibrated, score_local_model, scene, narrate)}
CALIBRATED = {job.__name__: job for job in (run, score, score_local_model)}
