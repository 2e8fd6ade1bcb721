import pytest

from tests.released.jobs import RELEASES, furnish


@pytest.fixture(autouse=True, params=RELEASES)
def release(request, tmp_path, monkeypatch):
    """Every test works in its own copy of what a release stored."""
    furnish(tmp_path, request.param)
    monkeypatch.chdir(tmp_path)
    return request.param
