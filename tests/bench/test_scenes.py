import pytest

from holdwater.benchmarking import scenes
from holdwater.benchmarking.settings import BenchSettings
from holdwater.engine.entailment.settings import NliSettings


@pytest.mark.gpu
def test_made_up_scenes_are_timed_and_agree_with_captum():
    settings = BenchSettings(limit=1, repeats=1, peers=True)
    kernel, ours, _, peer = scenes.scene_stage(settings, NliSettings(backend="torch"))
    assert [kernel.unit, ours.unit, ours.details["views"]] == ["views", "images", 12]
    assert kernel.per_second > 0 and ours.per_second > 0
    assert "not installed" in peer.skipped if peer.skipped else peer.details["largest_difference"] < 1e-6
