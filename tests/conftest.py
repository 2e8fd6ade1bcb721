import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the project."""
    folder = os.environ.get("HOLDWATER_TEST_DATA")
    if not folder:
        pytest.skip("HOLDWATER_TEST_DATA is not set")
    return Path(folder).resolve()
