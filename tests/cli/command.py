import subprocess
import sys

MODEL_LIBRARIES = ("torch", "transformers", "onnxruntime", "triton", "numba", "vllm")


def command(*arguments, without=()):
    """`holdwater ARGUMENTS`, in a Python where the packages in `without` are not installed."""
    start = f"import sys; sys.modules.update(dict.fromkeys({without!r})); from holdwater.cli.main import main; main()"
    return [sys.executable, "-c", start, *map(str, arguments)]


def holdwater(*arguments, without=(), prefix=(), **options):
    return subprocess.run([*prefix, *command(*arguments, without=without)], capture_output=True, text=True, **options)
