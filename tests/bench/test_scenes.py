import pytest

from holdwater.bench import scenes


@pytest.mark.gpu
def test_made_up_scenes_are_timed_and_agree_with_captum():
    kernel, ours, peer = scenes.scene_stage(limit=1, repeats=1, peers=True)
    assert [kernel.unit, ours.unit, ours.details["views"]] == ["views", "images", 12]
    assert kernel.per_second > 0 and ours.per_second > 0
    assert "not installed" in peer.skipped if peer.skipped else peer.details["largest_difference"] < 1e-6
