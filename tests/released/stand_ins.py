"""The models that made the stored folders. Never change what they return."""

import json
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from holdwater import Reply

CUE = "Final Answer and Overall Confidence (0-100):"


def draw(*key):
    return zlib.crc32(repr(key).encode()) >> 8


class Overlap:
    """The share of the hypothesis's words that the premise has, cubed."""

    name = "overlap"

    def entail(self, premises, hypotheses):
        pairs = [(set(a.split()), set(b.split())) for a, b in zip(premises, hypotheses, strict=True)]
        return [(len(a & b) / len(b)) ** 3 for a, b in pairs]


class Adder:
    """Adds the numbers of a question, and now and then slips."""

    name = "adder"

    def generate(self, requests):
        return [Reply(self.write(request), prompt_tokens=9, tokens=5) for request in requests]

    def write(self, request):
        prompt = request.messages[-1]["content"]
        if request.prefill.startswith("Reworded"):
            return f" {('Tell me.', 'Think.', 'Now then.')[request.seed % 3]} {prompt.rpartition('Text: ')[2]}"
        if request.prefill.startswith("Synonym"):
            return " things"
        question = prompt.rpartition("Question: ")[2]
        numbers = [int(each) for each in re.findall(r"\d+", question)]
        luck = draw(question, request.seed if request.temperature else 0)
        total = sum(numbers) + (luck % 3 == 0)
        if request.prefill:
            return f" {total if 'Step 2' in request.prefill else numbers[0]}, 70%"
        words = ["apples", "pears", "buys", "fruits"][luck % 2 :][:3]
        if "<word>, Importance" in prompt:
            lines = [f"Word: {word}, Importance: {weight}" for word, weight in zip(words, (50, 30, 20), strict=True)]
        elif "<word>" in prompt:
            lines = [f"{rank}. {word}" for rank, word in enumerate(words, 1)]
        else:
            steps = [f"Ann has {numbers[0]} apples", f"She {('adds', 'counts')[luck % 2]} the pears", f"Total {total}"]
            lines = [f"Step {n}: {step}, Confidence: {90 - luck % 4 * n}%" for n, step in enumerate(steps, 1)]
        return "\n".join([*lines, f"{CUE} {total}, {60 + luck % 7 * 5}%"])


class Narrator:
    name = "narrator"

    def generate(self, requests):
        answers = ["The roof is the most important feature.", "The grass is the most important feature."]
        return [answers[request.temperature > 0] for request in requests]


class Colours:
    """Each label's probability is the mean of its channel."""

    name, labels, size = "colours", ("barn", "meadow", "lake"), (8, 16)

    def classify(self, images):
        return images.mean(axis=(1, 2)) / 255


class Brightest:
    name, labels = "brightest", ("roof", "grass", "water")

    def segment(self, image):
        return image.argmax(axis=2)


def write_nli_folder(folder):
    """A BERT of four dimensions, which finds entailment unless a pair says "closed" or "sister".

    No library writes its files, so that their bytes, and with them the folder's digest, never change.
    """
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "closed", "sister"]
    layer, zeros = "bert.encoder.layer.0.", np.zeros((4, 4))
    linear = {
        layer + "attention.self.query": zeros,
        layer + "attention.self.key": zeros,
        layer + "attention.self.value": np.eye(4),
        layer + "attention.output.dense": np.eye(4),
        layer + "intermediate.dense": zeros,
        layer + "output.dense": zeros,
        "bert.pooler.dense": 500 * np.eye(4),
        "classifier": np.array([[-4, 0, 0, 0], [0, 0, -8, 0]]),
    }
    norms = [name + "LayerNorm" for name in ("bert.embeddings.", layer + "attention.output.", layer + "output.")]
    tensors = {
        "bert.embeddings.word_embeddings.weight": np.array([[1, -1, 0, 0]] * 4 + [[0, 0, 1, -1]] * 2),
        "bert.embeddings.position_embeddings.weight": np.zeros((64, 4)),
        "bert.embeddings.token_type_embeddings.weight": np.zeros((2, 4)),
    }
    for name, weight in (linear | dict.fromkeys(norms, np.ones(4))).items():
        tensors |= {f"{name}.weight": weight, f"{name}.bias": np.zeros(len(weight))}
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        start, data = len(data), data + tensor.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [start, len(data)]}
    head = json.dumps(header).encode()
    head += b" " * (-len(head) % 8)
    config = {
        "model_type": "bert",
        "architectures": ["BertForSequenceClassification"],
        "vocab_size": len(words),
        "hidden_size": 4,
        "intermediate_size": 4,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 64,
        "id2label": {"0": "neutral", "1": "entailment"},
    }
    files = {
        "README.md": b"A made-up model.\n",
        "config.json": json.dumps(config).encode(),
        "vocab.txt": "\n".join([*words, ""]).encode(),
        "tokenizer_config.json": b'{"tokenizer_class": "BertTokenizer", "mask_token": "[UNK]"}',
        "model.safetensors": struct.pack("<Q", len(head)) + head + data,
    }
    Path(folder).mkdir()
    for name, content in files.items():
        (Path(folder) / name).write_bytes(content)
