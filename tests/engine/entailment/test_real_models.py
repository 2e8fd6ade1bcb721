import json
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater.engine.entailment.loading import Checkpoint
from holdwater.engine.entailment.settings import NliSettings
from holdwater.engine.entailment.tokens import SortedPairs, export_tokenizer
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from holdwater.scoring.nli import SharedNli, plan_nli

DEBERTA, ROBERTA = "cross-encoder/nli-deberta-v3-small", "cross-encoder/nli-MiniLM2-L6-H768"
PAIRS = [
    ("Mia buys 3 boxes of 12 eggs, which is 36 eggs.", "Mia buys 36 eggs."),
    ("The train leaves at noon.", "The train leaves at midnight."),
    ("Half of 18 is 9.", "18 divided by 2 equals 9."),
    ("  Der Preis  steigt um 5\u202f€ ½\n", "Prices rise. 价格"),
    ("A cat sleeps.", ""),
]


AWKWARD = st.sampled_from([*"   ‘’“”–—−≈→€£°×´▁\u0301", "[SEP]", "</s>", "eggs", " 12.5", " the "])


@cache
def tokenizers(name):
    return export_tokenizer(files(name), False), transformers.AutoTokenizer.from_pretrained(name)


def files(name):
    return ModelStore().find(name, "--nli")


@cache
def stock_probabilities(name):
    folder = files(name).weights_folder()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        logits = model(**tokenizer(*map(list, zip(*PAIRS, strict=True)), padding=True, return_tensors="pt")).logits
    return logits.softmax(-1)[:, [1, 0]].numpy()


def score_pairs(name, **options):
    rows = [{"original": [premise], "samples": [[hypothesis]]} for premise, hypothesis in PAIRS]
    return holdwater.score(rows, nli=name, entailment="soft", **options)


@pytest.mark.parametrize(
    ("name", "backend", "precision", "tolerance"),
    [
        (DEBERTA, "onnx", "fp32", 1e-4),
        (DEBERTA, "torch", "fp32", 1e-4),
        (DEBERTA, "auto", "auto", 0.03),
        (ROBERTA, "onnx", "fp32", 1e-4),
        (ROBERTA, "auto", "auto", 0.03),
    ],
)
def test_probabilities_equal_stock_transformers(name, backend, precision, tolerance):
    run = score_pairs(name, backend=backend, precision=precision)
    np.testing.assert_allclose(run.scores["temperature_agreement"], stock_probabilities(name)[:, 0], atol=tolerance)
    assert run.manifest["models"]["nli"] == {"name": name, "revision": files(name).revision}
    assert backend == "auto" or run.stats["runtimes"]["nli"][0].startswith(f"{backend} {precision}")


def test_labels_are_entailment_and_contradiction():
    nli = SharedNli(plan_nli(NliSettings(ROBERTA, "torch", "fp32"), ModelStore()))
    steps, premises = nli.plan.encode([step for pair in PAIRS for step in pair]), np.arange(len(PAIRS)) * 2
    labels = nli.load(Meter()).labels(steps, premises, premises + 1, Meter())
    np.testing.assert_allclose(labels, stock_probabilities(ROBERTA), atol=1e-4)
    assert labels[1, 1] > 0.9  # noon and midnight


@pytest.mark.parametrize("name", [DEBERTA, ROBERTA])
def test_pairs_are_tokenised_and_cut_as_transformers_does(name):
    steps = [step for pair in PAIRS for step in pair if step] + ["long " * 300, "longer " * 301, "longest " * 700]
    tokenizer, stock = tokenizers(name)
    premises, hypotheses = np.indices((len(steps), len(steps))).reshape(2, -1)
    pairs = SortedPairs(tokenizer(steps), premises, hypotheses, Checkpoint(files(name), False).template)
    batch = pairs.batch(0, 10**9, pads=False)
    left, right = ([steps[index] for index in side[pairs.order]] for side in (premises, hypotheses))
    ours = [ids.tolist() for ids in np.split(batch.ids, batch.offsets[1:-1])]
    assert ours == stock(left, right, truncation=True, max_length=512)["input_ids"]
    assert pairs.cut == sum(len(ids) > 512 for ids in stock(left, right)["input_ids"])


@pytest.mark.parametrize("name", [DEBERTA, ROBERTA])
@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.one_of(AWKWARD, st.characters(max_codepoint=0x24F)), max_size=12).map("".join), max_size=6))
def test_tokenising_by_word_changes_no_id(name, steps):
    ours, stock = tokenizers(name)
    ids, offsets = ours(steps)
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == [
        stock.encode(s, add_special_tokens=False) for s in steps
    ]


def test_another_release_of_transformers_saves_its_own_tokenizer(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path))
    for version in ("5.1", "5.2", "5.1"):
        monkeypatch.setattr(
            "holdwater.engine.entailment.tokens.metadata", SimpleNamespace(version=lambda _, v=version: v)
        )
        export_tokenizer(files(ROBERTA), False)
    assert len(list(tmp_path.glob("*/tokenizer.json"))) == 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["entailment", "neutral", "contradiction"], "correct the order of `id2label`"),
        (["contradiction", "neutral", "entailment"], "correct the order of `id2label`"),
        (["LABEL_0", "LABEL_1", "LABEL_2"], "needs one entailment label"),
    ],
)
def test_wrong_labels_are_an_error(tmp_path, monkeypatch, labels, message):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in files(ROBERTA).weights_folder().iterdir():
        if path.name != "config.json":
            (folder / path.name).symlink_to(path)
    config = files(ROBERTA).config() | {"id2label": dict(enumerate(labels)), "label2id": None}
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("HOLDWATER_CACHE", str(tmp_path / "cache"))
    with pytest.raises(holdwater.ModelError, match=message):
        score_pairs(folder, backend="torch", precision="fp32")
