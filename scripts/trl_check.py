"""Trains a small model with TRL: two GRPO steps on `Reward`, and one step each of SFT and DPO on `select`'s exports.

Run it in the repository's root, in an environment that has trl: python scripts/trl_check.py FOLDER
"""

import json
import sys
from pathlib import Path

from datasets import Dataset, load_dataset
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

import holdwater

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
folder = Path(sys.argv[1])
SMALL = {
    "output_dir": str(folder / "trainer"),
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "model_init_kwargs": {"dtype": "float32"},
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": "none",
}


def logged(trainer):
    trainer.train()
    return [step for step in trainer.state.log_history if "loss" in step]


def loaded(export):
    form = "parquet" if export.path.suffix == ".parquet" else "json"
    rows = load_dataset(form, data_files=str(export.path), split="train", cache_dir=str(folder / "cache"))
    assert len(rows) == export.replies > 0
    return rows


sums = [(2, 3), (4, 4), (1, 6), (5, 2)]
questions = Dataset.from_list(
    [{"prompt": [{"role": "user", "content": f"What is {a} + {b}?"}], "solution": str(a + b)} for a, b in sums]
)
settings = GRPOConfig(max_steps=2, per_device_train_batch_size=4, num_generations=4, max_completion_length=24, **SMALL)
rewards = [holdwater.Reward(), holdwater.Reward(gold="solution")]
steps = {"grpo": logged(GRPOTrainer(MODEL, rewards, settings, train_dataset=questions))}

run = holdwater.score("examples/hasty.jsonl", measure=["trust", "audit"])
one_step = {"max_steps": 1, "per_device_train_batch_size": 1, **SMALL}
messages = loaded(holdwater.select(run, folder / "messages.jsonl"))
steps["sft"] = logged(SFTTrainer(MODEL, SFTConfig(**one_step), train_dataset=messages))
pairs, same = (loaded(holdwater.select(run, folder / name, pairs=True)) for name in ("pairs.jsonl", "pairs.parquet"))
assert pairs.to_list() == same.to_list()
steps["dpo"] = logged(DPOTrainer(MODEL, args=DPOConfig(**one_step), train_dataset=pairs))
(folder / "steps.json").write_text(json.dumps(steps))
