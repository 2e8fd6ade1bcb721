"""Times each generation engine on a shard's requests, beside a plain `model.generate` loop."""

import gc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch

from holdwater.benchmarking.made_up import made_up_questions
from holdwater.benchmarking.measure import Result, measure
from holdwater.benchmarking.workload import Workload
from holdwater.engine.devices import cpu_has_bf16
from holdwater.engine.generation import Engine, EngineSettings, Request, plan_generator
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.pretrained import load_pretrained, quiet_transformers
from holdwater.meter import Meter

_SAMPLES, _MAX_TOKENS, _LOOP_QUESTIONS = 5, 96, 2


def generation_stage(work: Workload, store: ModelStore) -> Iterator[Result]:
    """Each question gets a greedy reply and five samples. vLLM goes last, as it keeps its share of the card."""
    name, repeats = work.settings.model, work.settings.repeats
    if name is None:
        yield Result("generate", "", skipped="it needs --model")
        return
    # Other questions in each repeat, so that no engine gains from the prompts of the last one.
    count = work.settings.limit or (10 if work.device == "cpu" else 256)
    questions = [f"{row['question']} Think step by step." for row in made_up_questions(count * repeats + 1)]
    plain = None
    if work.settings.peers:
        plain = _plain_loop(store.find(name, "--model"), work, questions[: _LOOP_QUESTIONS + 1])
    for kind in ("transformers", "vllm"):
        if not find_spec(kind):
            yield Result("generate", kind, skipped="it is not installed")
            continue
        gc.collect()
        torch.cuda.empty_cache()
        settings = EngineSettings(name, kind, work.nli.device, trust_remote_code=work.nli.trust_remote_code)
        rounds = iter([questions[:1], *(questions[1 + n :: repeats] for n in range(repeats))])
        result, _ = measure(
            "generate", kind, "tokens", int, partial(_ask, plan_generator(settings, store).load(), rounds), repeats
        )
        if plain and plain.per_second and result.per_second:
            result.details["times_the_plain_loop"] = result.per_second / plain.per_second
        yield result
    if plain:
        yield plain


def _ask(engine: Engine, rounds: Iterator[list[str]]) -> int:
    requests = [
        Request([{"role": "user", "content": question}], temperature=float(n > 0), max_tokens=_MAX_TOKENS, seed=n)
        for question in next(rounds)
        for n in range(1 + _SAMPLES)
    ]
    return sum(reply.tokens for reply in engine.generate(requests, Meter()))


def _plain_loop(files: ModelFiles, work: Workload, questions: list[str]) -> Result:
    """A question at a time: one call for the greedy reply, and one for its samples together."""
    from transformers import AutoTokenizer

    dtype = "auto" if work.device != "cpu" else "bfloat16" if cpu_has_bf16() else "float32"
    tokenizer = AutoTokenizer.from_pretrained(files.tokenizer_folder(), trust_remote_code=work.nli.trust_remote_code)
    model = load_pretrained("AutoModelForCausalLM", files, work.nli.trust_remote_code, dtype).to(work.device)

    def ask(questions: list[str], max_tokens: int) -> int:
        tokens, end = 0, tokenizer.eos_token_id
        for text in questions:
            if tokenizer.chat_template:
                turns = [{"role": "user", "content": text}]
                text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            prompt = tokenizer(text, return_tensors="pt").to(work.device)
            for sampling in ({"do_sample": False}, {"do_sample": True, "top_k": 0, "num_return_sequences": _SAMPLES}):
                with quiet_transformers():
                    written = model.generate(**prompt, max_new_tokens=max_tokens, pad_token_id=end, **sampling)
                written = written[:, prompt["input_ids"].shape[1] :]
                tokens += int(((written != end).sum(1) + (written == end).any(1)).sum())
        return tokens

    timed, warm_up = partial(ask, questions[1:], _MAX_TOKENS), partial(ask, questions[:1], 4)
    return measure("generate", "plain model.generate loop", "tokens", int, timed, 1, warm_up)[0]
