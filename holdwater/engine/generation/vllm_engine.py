"""Serves a model with vLLM's in-process LLM."""

import logging
import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from holdwater.engine.devices import resolve_device
from holdwater.engine.generation.chat_format import ChatFormat, Prompt, too_long
from holdwater.engine.generation.protocol import Reply, Request
from holdwater.engine.generation.settings import EngineSettings
from holdwater.engine.generation.watchdog import watching_new_children
from holdwater.engine.model_files import ModelFiles
from holdwater.errors import ModelError
from holdwater.meter import Meter

log = logging.getLogger(__name__)

_MOST_SPARED = 0.1
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    # vLLM's worker can't be forked, as choosing the device has already started CUDA.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    # That sampler is for top-k and top-p, which we never ask for, and can take minutes to download or compile.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
}


class VllmEngine:
    def __init__(self, files: ModelFiles, settings: EngineSettings) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from vllm import LLM
        from vllm.platforms import current_platform

        device = resolve_device(settings.device)
        if not (current_platform.is_cpu() if device == "cpu" else current_platform.is_cuda_alike()):
            raise ModelError(f"the installed build of vLLM can't run on {device}; use --engine transformers")
        self._chat = ChatFormat.load(files.tokenizer_folder(), settings)
        first = int(device.partition(":")[2] or 0)
        placement = {"device_ids": list(range(first, first + settings.tensor_parallel_size))} if first else {}
        share = _share_of_card(settings.gpu_memory_utilization, device)
        with watching_new_children() as stop_watching:
            self._llm = LLM(
                str(files.weights_folder()),
                dtype=settings.dtype,
                quantization=settings.quantization,
                tensor_parallel_size=settings.tensor_parallel_size,
                max_model_len=settings.max_model_len or -1,  # -1: as much of the model's window as the memory holds
                gpu_memory_utilization=share,
                trust_remote_code=settings.trust_remote_code,
                enable_prefix_caching=True,
                enforce_eager=device == "cpu",
                generation_config="vllm",  # not the model's own sampling defaults
                logprobs_mode="raw_logprobs",  # before temperature and penalties
                use_tqdm_on_load=False,
                **placement,
            )
        self._close = weakref.finalize(self, _shut_down, self._llm.llm_engine.engine_core, stop_watching)
        config = self._llm.llm_engine.model_config
        self._window = int(config.max_model_len)
        self._runtime = f"vllm {str(config.dtype).removeprefix('torch.')} on {device}"

    def generate(self, requests: Sequence[Request], meter: Meter) -> list[Reply]:
        meter.runtimes["model"] = self._runtime
        with meter.stage("generate"):
            prompts = self._chat.encode(requests, self._window)
            # One over-long prompt would abort the whole call.
            completions = iter(self._complete([prompt for prompt in prompts if prompt.max_tokens > 0], meter))
            return [
                self._reply(prompt, next(completions), meter) if prompt.max_tokens > 0 else too_long(prompt)
                for prompt in prompts
            ]

    def close(self) -> None:
        self._close()

    def _complete(self, prompts: list[Prompt], meter: Meter) -> list[Any]:
        """`LLM.generate`, unrolled so that tokens are counted as replies finish."""
        if not prompts:
            return []
        inputs = [{"prompt_token_ids": list(prompt.ids)} for prompt in prompts]
        self._llm.enqueue(inputs, [_sampling(prompt) for prompt in prompts], use_tqdm=False)
        engine, finished = self._llm.llm_engine, {}
        while engine.has_unfinished_requests():
            for output in engine.step():
                if output.finished:
                    finished[int(output.request_id)] = output.outputs[0]
                    meter.count("prompt_tokens", len(output.prompt_token_ids))
                    meter.count("generated_tokens", len(output.outputs[0].token_ids))
        # Requests are numbered as they arrive. Any before ours were left by an interrupted call.
        return [finished[number] for number in sorted(finished)[-len(prompts) :]]

    def _reply(self, prompt: Prompt, completion: Any, meter: Meter) -> Reply:
        if completion.finish_reason not in ("stop", "length"):
            meter.count("requests_failed")
            return Reply("", "failed", cause=f"vLLM gave up on it ({completion.finish_reason})")
        flat = completion.logprobs
        if not prompt.request.alternatives:
            return self._chat.reply(prompt, completion.token_ids, completion.finish_reason, flat.logprobs)
        picked, end = [flat.logprobs[at] for at in flat.start_indices], flat.end_indices[0]
        first_token = self._chat.by_text(flat.token_ids[:end], flat.logprobs[:end])
        reply = self._chat.reply(prompt, completion.token_ids, completion.finish_reason, picked)
        return replace(reply, first_token=first_token)


def _share_of_card(wanted: float, device: str) -> float:
    """To vLLM the share is only a cap: on a card that is partly in use, it would take all that is free, or fail."""
    if device == "cpu":
        return wanted
    import torch

    free, total = torch.cuda.mem_get_info(device)
    share = free / total - min((1 - wanted) / 2, _MOST_SPARED)
    if share >= wanted:
        return wanted
    in_use = f"Only {free / 1e9:.1f} of the {total / 1e9:.1f} GB of {device} are free"
    if share <= 0:
        raise ModelError(f"{in_use}, which leaves vLLM nothing; nvidia-smi lists what holds the rest")
    log.warning(f"{in_use}, so vLLM gets {share:.2f} of the card, not {wanted}.")
    return share


def _shut_down(core: Any, stop_watching: Callable[[], None]) -> None:
    core.shutdown()
    stop_watching()


def _sampling(prompt: Prompt) -> Any:
    from vllm import SamplingParams

    request = prompt.request
    return SamplingParams(
        temperature=request.temperature,
        top_p=1.0,
        top_k=0,
        min_p=0.0,
        repetition_penalty=1.0,
        frequency_penalty=request.frequency_penalty,
        presence_penalty=request.presence_penalty,
        seed=request.seed,
        max_tokens=prompt.max_tokens,
        stop=list(prompt.stop),
        logprobs=request.alternatives,  # beside the picked token's
        flat_logprobs=True,  # one list for a reply, not objects for each token
        detokenize=bool(prompt.stop),  # ChatFormat decodes the reply; vLLM needs text only to see a stop
    )
