"""How vLLM is started and ended, with a stand-in for it and for the card."""

import os
import sys
from unittest import mock

import psutil
import pytest
import torch

from holdwater.engine.generation import EngineSettings, vllm_engine
from holdwater.errors import ModelError
from holdwater.meter import Meter


@pytest.fixture
def vllm(monkeypatch):
    vllm = mock.MagicMock()
    for name in ("vllm", "vllm.platforms"):
        monkeypatch.setitem(sys.modules, name, vllm)
    monkeypatch.setattr(vllm_engine, "ChatFormat", mock.Mock())
    monkeypatch.setattr(vllm_engine, "resolve_device", lambda device: "cuda:0")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (78e9, 80e9))
    with mock.patch.dict(os.environ):
        yield vllm


def start(**settings):
    return vllm_engine.VllmEngine(mock.Mock(), EngineSettings("model", **settings))


def test_the_flashinfer_sampler_is_off(vllm):
    start()
    assert os.environ["VLLM_USE_FLASHINFER_SAMPLER"] == "0"


@pytest.mark.parametrize(
    ("free", "wanted", "given"), [(78, 0.8, 0.8), (78, 0.95, 0.95), (48, 0.4, 0.4), (48, 0.8, 0.5)]
)
def test_a_card_in_use_keeps_room_for_the_nli_model(vllm, monkeypatch, caplog, free, wanted, given):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free * 1e9, 80e9))
    start(gpu_memory_utilization=wanted)
    assert vllm.LLM.call_args.kwargs["gpu_memory_utilization"] == pytest.approx(given)
    assert ("Only 48.0 of the 80.0 GB" in caplog.text) == (given != wanted)


def test_a_full_card_is_an_error(vllm, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (4e9, 80e9))
    with pytest.raises(ModelError, match="leaves vLLM nothing"):
        start()


def test_no_process_stays_after_closing_or_a_failed_start(vllm):
    before = set(psutil.Process().children())
    engine = start()
    engine.close()
    engine.close()
    vllm.LLM().llm_engine.engine_core.shutdown.assert_called_once()
    vllm.LLM.side_effect = RuntimeError
    with pytest.raises(RuntimeError):
        start()
    assert set(psutil.Process().children()) <= before


def test_a_request_that_vllm_gives_up_on_costs_only_its_reply(vllm):
    engine, meter = start(), Meter()
    engine._chat.encode.return_value = [mock.Mock(max_tokens=1)]
    engine._complete = lambda prompts, meter: [mock.Mock(finish_reason="error")]
    (reply,) = engine.generate([mock.Mock()], meter)
    assert (reply.finish_reason, reply.cause) == ("failed", "vLLM gave up on it (error)")
    assert meter.counts["requests_failed"] == 1
