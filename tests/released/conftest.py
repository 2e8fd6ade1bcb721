import pytest

from tests.released.jobs import RELEASES, furnish


def pytest_generate_tests(metafunc):
    if not any("release" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")):
        metafunc.parametrize("release", RELEASES, indirect=True)


@pytest.fixture(autouse=True)
def release(request, tmp_path, monkeypatch):
    """Every test works in its own copy of what a release stored."""
    furnish(tmp_path, request.param)
    monkeypatch.chdir(tmp_path)
    return request.param
