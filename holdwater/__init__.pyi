# Written by scripts/make_reference.py from the options' declarations, so that editors and mypy see the keywords.
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from holdwater import statistics as statistics
from holdwater.api.calibrate import Calibration as Calibration
from holdwater.api.reward import Reward as Reward
from holdwater.api.select import Selection as Selection
from holdwater.engine.entailment.protocol import Entailment as Entailment
from holdwater.engine.generation.protocol import Generator as Generator
from holdwater.engine.generation.protocol import Reply as Reply
from holdwater.engine.generation.protocol import Request as Request
from holdwater.engine.vision.settings import Classifier as Classifier
from holdwater.engine.vision.settings import Segmenter as Segmenter
from holdwater.errors import HoldwaterError as HoldwaterError
from holdwater.errors import InputError as InputError
from holdwater.errors import ModelError as ModelError
from holdwater.errors import RunFolderError as RunFolderError
from holdwater.errors import SettingsError as SettingsError
from holdwater.reporting.parts import Report as Report
from holdwater.runs.comparing import Comparison as Comparison
from holdwater.runs.result import Run as Run
from holdwater.runs.result import open_run as open_run
from holdwater.scoring.measure import Column as Column
from holdwater.scoring.measure import Measure as Measure

_Path = str | PathLike[str]

class Scorer:
    def __init__(self, *, column: Mapping[str, str] | None = ..., per_file: bool = ...,
        measure: str | Measure | Sequence[str | Measure] | None = ..., calibration: _Path | None = ...,
        score_text: Literal['reply', 'thinking'] = ..., steps: Literal['sentence', 'paragraph'] = ...,
        max_pairs: int = ..., screen: bool = ..., match_unrelated: bool = ...,
        entailment: Literal['mutual', 'forward', 'soft'] = ..., top_k: int = ..., seed: int = ...,
        nli: _Path | Entailment | Callable[[], Entailment] = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
        precision: Literal['auto', 'fp32', 'fp16', 'bf16', 'int8'] = ..., device: str = ...,
        trust_remote_code: bool = ..., model: _Path | Generator | Callable[[], Generator] | None = ...,
        engine: Literal['auto', 'vllm', 'transformers', 'openai'] = ..., base_url: str | None = ...,
        concurrency: int = ..., dtype: Literal['auto', 'float32', 'float16', 'bfloat16'] = ...,
        quantization: str | None = ..., tensor_parallel_size: int = ..., max_model_len: int | None = ...,
        gpu_memory_utilization: float = ..., thinking: bool | None = ..., limit: int | None = ...,
        shard_size: int = ..., dry_run: bool = ..., overwrite: bool = ..., workers: int | None = ...,
        ray_address: str | None = ..., part: str | None = ..., profile: bool = ..., progress: bool = ...,
        models: _Path | None = ...) -> None: ...
    def score(self, source: Any, output: _Path | None = ...) -> Run: ...
def bench(source: Any = ..., output: _Path | None = ..., *, synthetic: bool = ..., peers: bool = ...,
    stage: str | Sequence[str] = ..., repeats: int = ..., limit: int | None = ..., pairs: int | None = ...,
    device_rate: int = ..., model: _Path | None = ..., images: _Path | None = ..., masks: _Path | None = ...,
    classes: _Path | None = ..., classifier: _Path | None = ..., progress: bool = ..., models: _Path | None = ...,
    score_text: Literal['reply', 'thinking'] = ..., steps: Literal['sentence', 'paragraph'] = ...,
    max_pairs: int = ..., screen: bool = ..., match_unrelated: bool = ...,
    entailment: Literal['mutual', 'forward', 'soft'] = ..., top_k: int = ..., seed: int = ...,
    nli: _Path | Entailment | Callable[[], Entailment] = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
    precision: Literal['auto', 'fp32', 'fp16', 'bf16', 'int8'] = ..., device: str = ...,
    trust_remote_code: bool = ...) -> dict[str, Any]: ...
def calibrate(run: Run | _Path, output: _Path | None = ..., *, error_rate: float = ...,
    seed: int = ...) -> Calibration: ...
def chat(source: Any, model: _Path | Generator | Callable[[], Generator] | None = ..., *,
    ask: str | Sequence[str] | None = ..., retries: int = ..., unchecked: bool = ..., seed: int = ...,
    models: _Path | None = ..., image: str | None = ..., terms: _Path | None = ...,
    system_prompt: _Path | None = ..., max_tokens: int = ...,
    engine: Literal['auto', 'vllm', 'transformers', 'openai'] = ..., base_url: str | None = ...,
    concurrency: int = ..., dtype: Literal['auto', 'float32', 'float16', 'bfloat16'] = ...,
    quantization: str | None = ..., tensor_parallel_size: int = ..., max_model_len: int | None = ...,
    gpu_memory_utilization: float = ..., thinking: bool | None = ..., device: str = ...,
    trust_remote_code: bool = ...) -> Any: ...
def check(output: _Path | None = ..., *, nli: _Path = ..., progress: bool = ..., device: str = ...,
    trust_remote_code: bool = ..., models: _Path | None = ...) -> dict[str, Any]: ...
def compare(a: Run | _Path, b: Run | _Path | None = ..., *, by: str | Sequence[str] | None = ...) -> Comparison: ...
def fetch(to: _Path, *, nli: _Path | None = ..., model: _Path | None = ..., classifier: _Path | None = ...,
    segmenter: _Path | None = ..., backend: Literal['auto', 'onnx', 'torch'] = ..., progress: bool = ...,
    trust_remote_code: bool = ...) -> list[dict[str, str | None]]: ...
def grade(dialogue: Any, table: Any, output: _Path | None = ..., *, image: str | None = ...,
    terms: _Path | None = ..., column: Mapping[str, str] | None = ..., limit: int | None = ...,
    shard_size: int = ..., overwrite: bool = ..., workers: int | None = ..., ray_address: str | None = ...,
    part: str | None = ..., profile: bool = ..., progress: bool = ...) -> Run: ...
def narrate(source: Any, model: _Path | Generator | Callable[[], Generator], output: _Path | None = ..., *,
    image: str | None = ..., terms: _Path | None = ..., system_prompt: _Path | None = ..., max_tokens: int = ...,
    samples: int = ..., temperature: float = ..., entailment: Literal['mutual', 'forward', 'soft'] = ...,
    top_k: int = ..., seed: int = ..., engine: Literal['auto', 'vllm', 'transformers', 'openai'] = ...,
    base_url: str | None = ..., concurrency: int = ...,
    dtype: Literal['auto', 'float32', 'float16', 'bfloat16'] = ..., quantization: str | None = ...,
    tensor_parallel_size: int = ..., max_model_len: int | None = ..., gpu_memory_utilization: float = ...,
    thinking: bool | None = ..., device: str = ..., trust_remote_code: bool = ...,
    nli: _Path | Entailment | Callable[[], Entailment] = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
    precision: Literal['auto', 'fp32', 'fp16', 'bf16', 'int8'] = ..., limit: int | None = ...,
    shard_size: int = ..., overwrite: bool = ..., workers: int | None = ..., ray_address: str | None = ...,
    part: str | None = ..., profile: bool = ..., progress: bool = ..., models: _Path | None = ...) -> Run: ...
def report(runs: Run | _Path | Sequence[Run | _Path], output: _Path | None = ..., *,
    by: str | Sequence[str] | None = ..., seed: int = ...) -> Report: ...
def run(questions: Any, model: _Path | Generator | Callable[[], Generator], output: _Path | None = ..., *,
    column: Mapping[str, str] | None = ..., per_file: bool = ..., subset: int | None = ...,
    kind: Literal['cot', 'tokens'] | Sequence[Literal['cot', 'tokens']] = ..., weighted: bool = ...,
    samples: int = ..., paraphrases: int = ..., stop_early: bool = ..., temperature: float = ...,
    max_tokens: int = ..., faithfulness: bool = ..., prompt: Mapping[str, _Path] | None = ...,
    synonyms: _Path | None = ..., seed: int = ..., engine: Literal['auto', 'vllm', 'transformers', 'openai'] = ...,
    base_url: str | None = ..., concurrency: int = ...,
    dtype: Literal['auto', 'float32', 'float16', 'bfloat16'] = ..., quantization: str | None = ...,
    tensor_parallel_size: int = ..., max_model_len: int | None = ..., gpu_memory_utilization: float = ...,
    thinking: bool | None = ..., device: str = ..., trust_remote_code: bool = ...,
    measure: str | Measure | Sequence[str | Measure] | None = ..., calibration: _Path | None = ...,
    score_text: Literal['reply', 'thinking'] = ..., steps: Literal['sentence', 'paragraph'] = ...,
    max_pairs: int = ..., screen: bool = ..., match_unrelated: bool = ...,
    entailment: Literal['mutual', 'forward', 'soft'] = ..., top_k: int = ...,
    nli: _Path | Entailment | Callable[[], Entailment] = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
    precision: Literal['auto', 'fp32', 'fp16', 'bf16', 'int8'] = ..., limit: int | None = ...,
    shard_size: int = ..., dry_run: bool = ..., overwrite: bool = ..., workers: int | None = ...,
    ray_address: str | None = ..., part: str | None = ..., profile: bool = ..., progress: bool = ...,
    models: _Path | None = ...) -> Run: ...
def scene(images: _Path | Sequence[_Path], output: _Path | None = ..., *, masks: _Path | None = ...,
    classes: _Path | None = ..., ignore: int | str | Sequence[int | str] | None = ...,
    rename: Mapping[int | str, str] | None = ..., fill: Literal['black', 'mean', 'blur'] = ...,
    contrasts: int = ..., tables: bool = ..., pictures: bool = ...,
    classifier: _Path | Classifier | Callable[[], Classifier] = ..., classifier_labels: _Path | None = ...,
    classifier_preprocessing: _Path | None = ...,
    segmenter: _Path | Segmenter | Callable[[], Segmenter] | None = ..., segmenter_labels: _Path | None = ...,
    segmenter_preprocessing: _Path | None = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
    precision: Literal['auto', 'fp32', 'fp16', 'bf16'] = ..., device: str = ..., trust_remote_code: bool = ...,
    limit: int | None = ..., shard_size: int = ..., overwrite: bool = ..., workers: int | None = ...,
    ray_address: str | None = ..., part: str | None = ..., profile: bool = ..., progress: bool = ...,
    models: _Path | None = ...) -> Run: ...
def score(source: Any, output: _Path | None = ..., *, column: Mapping[str, str] | None = ..., per_file: bool = ...,
    measure: str | Measure | Sequence[str | Measure] | None = ..., calibration: _Path | None = ...,
    score_text: Literal['reply', 'thinking'] = ..., steps: Literal['sentence', 'paragraph'] = ...,
    max_pairs: int = ..., screen: bool = ..., match_unrelated: bool = ...,
    entailment: Literal['mutual', 'forward', 'soft'] = ..., top_k: int = ..., seed: int = ...,
    nli: _Path | Entailment | Callable[[], Entailment] = ..., backend: Literal['auto', 'onnx', 'torch'] = ...,
    precision: Literal['auto', 'fp32', 'fp16', 'bf16', 'int8'] = ..., device: str = ...,
    trust_remote_code: bool = ..., model: _Path | Generator | Callable[[], Generator] | None = ...,
    engine: Literal['auto', 'vllm', 'transformers', 'openai'] = ..., base_url: str | None = ...,
    concurrency: int = ..., dtype: Literal['auto', 'float32', 'float16', 'bfloat16'] = ...,
    quantization: str | None = ..., tensor_parallel_size: int = ..., max_model_len: int | None = ...,
    gpu_memory_utilization: float = ..., thinking: bool | None = ..., limit: int | None = ...,
    shard_size: int = ..., dry_run: bool = ..., overwrite: bool = ..., workers: int | None = ...,
    ray_address: str | None = ..., part: str | None = ..., profile: bool = ..., progress: bool = ...,
    models: _Path | None = ...) -> Run: ...
def select(run: Run | _Path, output: _Path, *, threshold: float | None = ...,
    keep: Literal['best', 'all', 'original'] | None = ..., score: str = ...,
    kind: Literal['cot', 'tokens'] | None = ..., pairs: bool = ..., margin: float = ..., thinking: bool = ...,
    overwrite: bool = ...) -> Selection: ...
