import os
from pathlib import Path

import pytest
import torch

# Triton reads this when it is imported. With no GPU, its kernels run in its interpreter.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the project."""
    folder = os.environ.get("HOLDWATER_TEST_DATA")
    if not folder:
        pytest.skip("HOLDWATER_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def device():
    return "cuda:0" if torch.cuda.is_available() else "cpu"
