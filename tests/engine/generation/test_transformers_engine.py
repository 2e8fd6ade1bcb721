import copy
import weakref
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, ByT5Tokenizer

from holdwater.engine.devices import cpu_has_bf16, resolve_device
from holdwater.engine.generation import EngineSettings, Request, plan_generator, transformers_engine
from holdwater.engine.generation.chat_format import ChatFormat, Prompt
from holdwater.engine.generation.cpu_layers import PackedLinear
from holdwater.engine.generation.kv_cache import prefill_together
from holdwater.engine.generation.transformers_engine import Sampler, TransformersEngine
from holdwater.engine.model_files import ModelStore
from holdwater.errors import ModelError, SettingsError
from holdwater.meter import Meter

# Ragged prompts that share prefixes, repeat, and finish at different steps.
REQUESTS = [
    Request([{"role": "user", "content": content}], prefill=prefill, max_tokens=max_tokens)
    for content, prefill, max_tokens in [
        ("What is the capital of France?", "", 10),
        ("What is the capital of the country that lies north of Spain?", "It is", 3),
        ("What is the capital of France?", "", 5),
        ("What is the capital of France?", "The capital", 1),
        ("Hi", "", 8),
    ]
]
TINY = {"vocab_size": 49152, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5, "eos_token_id": 2}
ATTENTION = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8, "intermediate_size": 32}
ARCHITECTURES = {
    "llama": ATTENTION,
    "gemma3_text": {**ATTENTION, "sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": {**ATTENTION, "layer_types": ["conv", "full_attention"]},
    "bloom": {"n_head": 2},
}


def tiny_model(architecture="llama", **changes):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(
        AutoConfig.for_model(architecture, **TINY | changes, **ARCHITECTURES[architecture])
    ).eval()


def plain_greedy(model, chat, requests):
    texts = []
    for prompt in chat.encode(requests, 1000):
        ids = torch.tensor([prompt.ids], device=model.device)
        output = model.generate(
            ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=prompt.max_tokens
        )
        texts.append(chat.reply(prompt, output[0, len(prompt.ids) :].tolist(), "stop").text)
    return texts


def texts(engine, requests=REQUESTS, meter=None):
    return [reply.text for reply in engine.generate(requests, meter or Meter())]


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])
def test_equals_plain_generate_on_a_real_model(name):
    settings = EngineSettings(name, engine="transformers", dtype="float32")
    engine = plan_generator(settings, ModelStore()).load()
    written = texts(engine)
    engine._model.set_attn_implementation("sdpa")
    expected = plain_greedy(engine._model, engine._chat, REQUESTS)
    assert written == expected
    assert any(text.strip() for text in expected)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_equals_plain_generate_with_each_kind_of_cache(architecture, tokenizer, monkeypatch):
    model, chat = tiny_model(architecture), ChatFormat(tokenizer)
    expected = plain_greedy(model, chat, REQUESTS)
    assert texts(TransformersEngine(model, chat)) == expected
    monkeypatch.setattr(transformers_engine, "prefill", prefill_together)  # the path that a GPU takes
    assert texts(TransformersEngine(model, chat)) == expected


def test_shared_text_is_computed_once_and_finished_rows_leave(tokenizer):
    model, shapes = tiny_model(), []
    model.get_input_embeddings().register_forward_hook(lambda module, inputs, output: shapes.append(inputs[0].shape))
    chat = ChatFormat(tokenizer)
    texts(TransformersEngine(model, chat))
    prefixes = {prompt.ids[: end + 1] for prompt in chat.encode(REQUESTS, 1000) for end in range(len(prompt.ids))}
    assert sum(width for _, width in shapes[:4]) == len(prefixes)
    assert [rows for rows, _ in shapes[4:]] == [4, 4, 3, 3, 2, 2, 2, 1, 1]


def test_a_sample_depends_on_neither_its_batch_nor_the_models_defaults(tokenizer):
    model = tiny_model()
    requests = [replace(request, temperature=0.2, seed=seed) for seed, request in enumerate(REQUESTS)]
    model.double()
    alone = [texts(TransformersEngine(model, ChatFormat(tokenizer)), [request])[0] for request in requests]
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0)
    assert texts(TransformersEngine(model, ChatFormat(tokenizer)), requests) == alone


def limit_memory(model, rows):
    def check(module, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError

    model.get_input_embeddings().register_forward_pre_hook(check)


def test_out_of_memory_halves_the_batch(tokenizer):
    model, chat, meter = tiny_model(), ChatFormat(tokenizer), Meter()
    expected = texts(TransformersEngine(model, chat))
    limit_memory(model, 2)
    assert texts(TransformersEngine(model, chat), meter=meter) == expected
    assert meter.counts["batches_halved"] == 1
    limit_memory(model, 0)
    with pytest.raises(ModelError, match="no memory for even one reply"):
        texts(TransformersEngine(model, chat))


def test_the_cache_budget_bounds_a_batch(tokenizer, monkeypatch):
    model, chat, meter = tiny_model(), ChatFormat(tokenizer), Meter()
    expected = texts(TransformersEngine(model, chat))
    limit_memory(model, 2)
    monkeypatch.setattr(transformers_engine, "_CPU_CACHE_BYTES", 128 * 120)  # 128 bytes a token
    assert texts(TransformersEngine(model, chat), meter=meter) == expected
    assert "batches_halved" not in meter.counts


def test_a_window_beyond_the_models_is_refused(tokenizer):
    with pytest.raises(SettingsError, match="--max-model-len 9999 is more than"):
        TransformersEngine(tiny_model(), ChatFormat(tokenizer), 9999)


def test_weights_with_no_language_head_are_refused(tokenizer, tmp_path):
    tiny_model().model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"has no lm_head\.weight"):
        plan_generator(EngineSettings(tmp_path, engine="transformers"), ModelStore()).load()


def sampler(requests, vocabulary):
    return Sampler([Prompt(request, (0,), 4, (), "") for request in requests], vocabulary, torch.device("cpu"))


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_samples_follow_the_tempered_softmax(temperature):
    logits, rows = torch.tensor([-torch.inf, 1.0, 0.0, 2.0, -torch.inf]), 4000
    requests = [Request([], temperature=temperature, seed=seed) for seed in range(rows)]
    tokens = sampler(requests, 5).pick(logits.expand(rows, 5), torch.arange(rows), 0)
    assert set(tokens.tolist()) == {1, 2, 3}
    torch.testing.assert_close(
        tokens.bincount(minlength=5) / rows, (logits / temperature).softmax(0), atol=0.02, rtol=0
    )


def test_penalties_count_each_rows_own_tokens():
    picker = sampler([Request([]), Request([], frequency_penalty=0.6), Request([], presence_penalty=1.5)], 2)
    picks = [picker.pick(torch.tensor([[1.0, 0.0]] * 3), torch.arange(3), step).tolist() for step in range(4)]
    assert list(zip(*picks, strict=True)) == [(0, 0, 0, 0), (0, 0, 1, 0), (0, 1, 0, 0)]


def test_nan_is_an_error():
    with pytest.raises(ModelError, match="NaN"):
        sampler([Request([])], 2).pick(torch.tensor([[0.0, torch.nan]]), torch.arange(1), 0)


@pytest.mark.skipif(not cpu_has_bf16(), reason="packing needs a CPU with bf16")
@pytest.mark.parametrize("bias", [False, True])
def test_packed_linear_equals_plain(bias):
    torch.manual_seed(0)
    linear, states = torch.nn.Linear(33, 17, bias=bias).bfloat16(), torch.randn(3, 5, 33).bfloat16()
    with torch.no_grad():
        packed = PackedLinear(copy.deepcopy(linear))
        # In fp32, since a bf16 Linear rounds twice where its input is strided.
        expected = linear.float()(states.float()).bfloat16()
        torch.testing.assert_close(packed(states), expected)
        torch.testing.assert_close(packed(states[:, -1:]), expected[:, -1:])


@pytest.mark.gpu
def test_the_best_device_gives_the_plain_replies():
    model, chat = tiny_model(vocab_size=128).to(resolve_device("auto")), ChatFormat(ByT5Tokenizer())
    engine = TransformersEngine(model, chat)
    assert texts(engine) == plain_greedy(model, chat, REQUESTS)
    sampled = [replace(REQUESTS[0], temperature=2.0, frequency_penalty=0.3, seed=seed) for seed in (1, 2, 1)]
    first, other, again = texts(engine, sampled)
    assert first == again != other


def test_cudnn_attention_is_off_only_while_generating():
    model, seen = tiny_model(vocab_size=128), set()
    model.model.layers[0].register_forward_pre_hook(lambda *_: seen.add(torch.backends.cuda.cudnn_sdp_enabled()))
    texts(TransformersEngine(model, ChatFormat(ByT5Tokenizer())))
    assert seen == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_closing_frees_the_model():
    engine = TransformersEngine(tiny_model(vocab_size=128), ChatFormat(ByT5Tokenizer()))
    texts(engine)
    weights = weakref.ref(next(engine._model.parameters()))
    engine.close()
    engine.close()
    assert weights() is None
