import pytest

from holdwater.engine.model_files import ModelStore
from tests.engine.generation.vllm_server import MODEL, VllmServer


@pytest.fixture(scope="package")
def chat_model():
    return ModelStore().find(MODEL, "--model")


@pytest.fixture(scope="package")
def vllm_server(chat_model):
    server = VllmServer(chat_model.weights_folder())
    chat_model.tokenizer_folder()
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture(scope="package")
def tokenizer(chat_model):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(chat_model.tokenizer_folder())
