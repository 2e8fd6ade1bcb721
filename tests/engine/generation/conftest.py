import pytest

from holdwater.engine.model_files import ModelStore


@pytest.fixture(scope="package")
def chat_model():
    return ModelStore().find("HuggingFaceTB/SmolLM2-135M-Instruct", "--model")


@pytest.fixture(scope="package")
def tokenizer(chat_model):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(chat_model.tokenizer_folder())
