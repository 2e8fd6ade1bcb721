import pytest

from tests.released.jobs import furnish


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """Every test works in its own copy of what is stored."""
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
