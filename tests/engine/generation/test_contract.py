"""What every engine must do, on a real model."""

from dataclasses import replace

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM

from holdwater.engine.generation import EngineSettings, Request, plan_generator
from holdwater.engine.model_files import ModelStore
from holdwater.meter import Meter
from tests.engine.generation.vllm_server import CPU_BUILD, MODEL, SHARE, WINDOW

REAL_VLLM = [pytest.param(name, marks=pytest.mark.vllm) for name in ("vllm", "openai")]


@pytest.fixture(scope="module", params=["transformers", *REAL_VLLM])
def served(request):
    if request.param == "openai":
        settings = EngineSettings(MODEL, "openai", request.getfixturevalue("vllm_server").url)
        yield request.param, plan_generator(settings, ModelStore()).load()
        return
    with pytest.MonkeyPatch.context() as patch:
        for name, value in CPU_BUILD.items():
            patch.setenv(name, value)
        share = {"gpu_memory_utilization": SHARE} if request.param == "vllm" else {}
        settings = EngineSettings(MODEL, engine=request.param, dtype="float32", max_model_len=WINDOW, **share)
        engine = plan_generator(settings, ModelStore()).load()
        started = [each for each in psutil.Process().children(recursive=True) if "VLLM" in each.name()]
        assert bool(started) == (request.param == "vllm")
        yield request.param, engine
        engine.close()
        assert not psutil.wait_procs(started, timeout=10)[1]


@pytest.fixture
def generate(served):
    return lambda *requests: served[1].generate(requests, Meter())


def ask(content, **options):
    return Request([{"role": "user", "content": content}], **{"max_tokens": 12, **options})


COUNT = ask("Count from 1 to 100.", prefill="1, 2, 3, 4,")


def test_the_likeliest_first_tokens(generate):
    asked, plain = generate(replace(COUNT, alternatives=5, max_tokens=3), replace(COUNT, max_tokens=3))
    assert plain.first_token is None and 3 <= len(asked.first_token) <= 5
    assert asked.logprobs == pytest.approx(plain.logprobs, abs=1e-3)
    assert max(asked.first_token, key=asked.first_token.get) == " "
    assert asked.first_token[" "] == pytest.approx(plain.logprobs[0], abs=1e-3)


def test_replies_come_in_order_and_are_metered(served):
    name, engine = served
    requests = [ask("What is the capital of France?"), COUNT, ask("Tell me, what is the capital of Italy?")]
    meter = Meter()
    france, count, italy = replies = engine.generate(requests, meter)
    assert "Paris" in france.text and "Rome" in italy.text
    assert france.finish_reason == "stop" and "<|" not in france.text
    assert (count.text, count.finish_reason, count.tokens) == (" 5, 6, 7, 8,", "length", 12)
    assert meter.counts["generated_tokens"] == sum(reply.tokens for reply in replies)
    assert meter.counts["prompt_tokens"] == sum(reply.prompt_tokens for reply in replies) > 100
    assert meter.seconds["generate"] > 0
    assert meter.runtimes["model"].startswith(name)


def test_logprobs_equal_a_plain_forward_pass(generate, chat_model, tokenizer):
    """Whatever the temperature and the penalties, and with none for the end token or the stop string."""
    france = ask("What is the capital of France?")
    warm = replace(COUNT, temperature=0.4, seed=1, max_tokens=6)
    requests = [
        france,
        warm,
        replace(COUNT, frequency_penalty=0.5, presence_penalty=0.5),
        replace(COUNT, stop=("6, 7",)),
    ]
    model = AutoModelForCausalLM.from_pretrained(chat_model.weights_folder(), dtype=torch.float32)
    for request, reply in zip(requests, generate(*requests), strict=True):
        text = tokenizer.apply_chat_template(request.messages, tokenize=False, add_generation_prompt=True)
        prompt, written = tokenizer.encode(text + request.prefill), tokenizer.encode(reply.text)
        with torch.inference_mode():
            plain = model(torch.tensor([prompt + written])).logits[0, len(prompt) - 1 :].log_softmax(dim=1)
        assert reply.logprobs == pytest.approx(plain[range(len(written)), written].tolist(), abs=1e-3)


def test_no_requests(generate):
    assert generate() == []


def test_a_reply_ends_before_its_stop(generate):
    (reply,) = generate(replace(COUNT, stop=("never", "6, 7")))
    assert (reply.text, reply.finish_reason, reply.tokens) == (" 5, ", "stop", 8)


def test_samples_follow_their_seeds(generate):
    requests = [ask("Invent a strange story.", temperature=1.0, seed=seed, max_tokens=8) for seed in (1, 2, 3, 1)]
    texts = [reply.text for reply in generate(*requests)]
    assert texts[0] == texts[3]
    assert len(set(texts)) == 3


def test_a_long_prompt_marks_only_its_own_reply(generate):
    before, long, after = generate(COUNT, ask("word " * WINDOW), COUNT)
    assert (long.text, long.finish_reason, long.tokens) == ("", "prompt_too_long", 0)
    assert before.text == after.text == " 5, 6, 7, 8,"
    assert generate(ask("word " * WINDOW)) == [long]


def test_the_window_cuts_a_reply_off(generate):
    (reply,) = generate(replace(COUNT, prefill="1, 2, 3," + " 1, 2, 3," * 8, max_tokens=500))
    assert reply.finish_reason == "length"
    assert reply.prompt_tokens + reply.tokens == WINDOW


def test_a_prompt_that_just_fills_the_window_is_too_long(generate):
    spare = WINDOW - generate(ask("word", max_tokens=1))[0].prompt_tokens
    fits, fills = generate(ask("word" + " word" * (spare - 1)), ask("word" + " word" * spare))
    assert (fits.tokens, fills.finish_reason) == (1, "prompt_too_long")


def test_history_is_read(generate):
    turns = [("system", "Be brief."), ("user", "My cat is called Biscuit."), ("assistant", "Noted."), ("user", "Name?")]
    messages = [{"role": role, "content": content} for role, content in turns]
    (reply,) = generate(Request(messages, prefill="Your cat is called", max_tokens=6))
    assert "Biscuit" in reply.text


def test_penalties_discourage_repeats(generate):
    request = ask("Repeat the word cat.", prefill="cat cat cat cat cat cat")
    plain, penalised = generate(request, replace(request, frequency_penalty=2.0, presence_penalty=2.0))
    assert penalised.text.count("cat") < plain.text.count("cat")
