"""The calls that made the stored folders. Their paths are relative to a folder that `furnish` has filled."""

import shutil
from pathlib import Path

import holdwater
from tests.released.stand_ins import Adder, Brightest, Colours, Narrator, Overlap, write_nli_folder

STORED = Path(__file__).parent
RELEASES = ("ce688ba", "e260027")


def furnish(folder, release):
    """The second release read the first one's inputs too."""
    shutil.copytree(STORED / "ce688ba/inputs", folder / "inputs", dirs_exist_ok=True)
    shutil.copytree(STORED / release, folder, dirs_exist_ok=True)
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


def score_worked(output, **changes):
    """Sums with log-probabilities, so that its calibration rests on `trust` and the fork."""
    options = {
        "measure": ["trust", "fork"],
        "limit": 8,
        "shard_size": 4,
        "calibration": "calibrations/score_worked.json",
    }
    return holdwater.score("inputs/worked.jsonl", output, **options | changes)


def run_probed(output, **changes):
    options = {"measure": ["trust", "agreement", "hint", "mistake"], "samples": 3, "paraphrases": 0, "stop_early": True}
    options |= {"nli": Overlap(), "screen": True, "limit": 6, "shard_size": 2}
    return holdwater.run("inputs/questions.jsonl", Adder(), output, **options | changes)


_FIRST = (run, score, score_calibrated, score_local_model, scene, narrate)
JOBS = {job.__name__: job for job in (*_FIRST, score_worked, run_probed)}
FOLDERS = {"ce688ba": [job.__name__ for job in _FIRST], "e260027": list(JOBS)}
CALIBRATED = {"ce688ba": ["run", "score", "score_local_model"]}
CALIBRATED["e260027"] = [*CALIBRATED["ce688ba"], "score_worked"]
