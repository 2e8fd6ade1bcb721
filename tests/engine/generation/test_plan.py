import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from holdwater.engine.generation import EngineSettings, Reply, Request, plan, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter

REQUESTS = [Request([{"role": "user", "content": "Hi"}])] * 2
REPLIES = ("a", Reply("b", "length", 5, 7))


class Canned:
    name = "canned"

    def __init__(self, returned=REPLIES):
        self.returned = returned

    def generate(self, requests):
        return self.returned


def make_canned():
    return Canned()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    return tmp_path


@pytest.mark.parametrize(("model", "name"), [(Canned(), "canned"), (Canned, "canned"), (make_canned, "make_canned")])
def test_a_users_generator_or_its_factory(model, name):
    planned, meter = pickle.loads(pickle.dumps(plan_generator(EngineSettings(model), ModelStore()))), Meter()
    assert planned.identity == {"name": name, "revision": None}
    assert planned.load().generate(REQUESTS, meter) == [Reply("a"), Reply("b", "length", 5, 7)]
    assert meter.counts == {"prompt_tokens": 5, "generated_tokens": 7}


@pytest.mark.parametrize("given", [[-0.5, 0], [-0.5, 1.2e-7], (np.float32(-0.5), 0.0), np.array([-0.5, 0], np.float16)])
def test_a_generators_logprobs_and_half_emoji_can_be_stored(given):
    model = Canned(["cut \ud83d", Reply("\ud83d\ude00", logprobs=given)])
    cut, joined = plan_generator(EngineSettings(model), ModelStore()).load().generate(REQUESTS, Meter())
    assert (cut, joined) == (Reply("cut \ufffd"), Reply("😀", logprobs=[-0.5, 0.0]))
    assert {type(value) for value in joined.logprobs} == {float}


def test_a_generators_unknown_logprob_is_not_summed():
    model = Canned(["a", Reply("b", logprobs=[-1, -9999])])
    assert plan_generator(EngineSettings(model), ModelStore()).load().generate(REQUESTS, Meter())[1] == Reply("b")


def test_a_partial_needs_a_name():
    factory = partial(Canned, ["a", "b"])
    with pytest.raises(ModelError, match="give the partial a `name`"):
        plan_generator(EngineSettings(factory), ModelStore())
    factory.name = "mine"
    assert plan_generator(EngineSettings(factory), ModelStore()).identity["name"] == "mine"


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("ab", "a str, not a list"),
        (None, "a NoneType, not a list"),
        (["a"], "1 replies for 2 requests"),
        (["a", None], "None, which is neither"),
        (["a", Reply("b", "done")], "finish_reason 'done'"),
        (["a", Reply("b", tokens=None)], "token counts"),
        (["a", Reply("b", logprobs=-1.5)], "logprobs that are a float"),
        *((["a", Reply("b", logprobs=[-1, bad])], "logprob of token 2") for bad in (0.7, np.nan, -np.inf, None, False)),
    ],
)
def test_a_generators_faults_are_named(returned, cause):
    with pytest.raises(ModelError, match=f"--model canned: .*{cause}"):
        plan_generator(EngineSettings(Canned(returned)), ModelStore()).load().generate(REQUESTS, Meter())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": None}, "--model must be"),
        ({"model": ""}, "--model must be"),
        ({"engine": "fast"}, "--engine must be"),
        ({"dtype": "int4"}, "--dtype must be"),
        ({"max_model_len": 0}, "--max-model-len must be"),
        ({"gpu_memory_utilization": 80}, "--gpu-memory-utilization must be"),
        ({"thinking": "no"}, "--thinking must be"),
        ({"engine": "transformers", "quantization": "fp8"}, "--quantization .* contradicts"),
        ({"engine": "transformers", "tensor_parallel_size": 2}, "--tensor-parallel-size .* contradicts"),
        ({"model": Canned(), "dtype": "float16"}, "--dtype has no effect"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(SettingsError, match=cause):
        EngineSettings(**{"model": "owner/model", **options})


@pytest.mark.parametrize(
    ("installed", "device", "engine"),
    [(True, "cuda:0", "vllm"), (True, "cpu", "transformers"), (False, "cuda:0", "transformers")],
)
def test_auto_takes_vllm_where_it_is_usable(folder, monkeypatch, installed, device, engine):
    monkeypatch.setattr(plan, "find_spec", lambda name: object() if installed else None)
    monkeypatch.setattr(plan, "resolve_device", lambda asked: device)
    planned = plan_generator(EngineSettings(folder), ModelStore())
    assert planned.engine == planned.binding()["engine"] == engine
    assert pickle.loads(pickle.dumps(planned)) == planned


def test_what_needs_vllm_fails_without_it(folder, monkeypatch):
    monkeypatch.setattr(plan, "find_spec", lambda name: None)
    with pytest.raises(ModelError, match="vLLM is not installed"):
        plan_generator(EngineSettings(folder, engine="vllm"), ModelStore())
    with pytest.raises(SettingsError, match="--quantization is a setting of vLLM, which is not installed"):
        plan_generator(EngineSettings(folder, quantization="fp8"), ModelStore())


def test_an_unknown_model_fails_the_plan(tmp_path):
    with pytest.raises(ModelError, match="--model nobody/nothing is not in"):
        plan_generator(EngineSettings("nobody/nothing"), ModelStore.for_job(tmp_path))


def test_a_broken_model_is_one_line(folder):
    with pytest.raises(ModelError, match=r"transformers can't load it \(.*\)$"):
        plan_generator(EngineSettings(folder, engine="transformers"), ModelStore()).load()


def test_importing_loads_no_model_library():
    code = "import sys, holdwater.scoring.probing, holdwater.engine.generation; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "transformers", "vllm", "numba"} & set(loaded)
