"""Builds a Triton kernel for real GPUs, which needs none. It takes a process that has no interpreter flag."""

import importlib
import json
import os
import subprocess
import sys

ARCHITECTURES = (80, 90)


def compile_kernel(module, kernel, signature, constants):
    """The PTX for each architecture. `signature` has Triton's type of every argument that is not in `constants`."""
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    request = json.dumps([module, kernel, signature, constants])
    command = [sys.executable, "-m", __name__, request]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return dict(zip(ARCHITECTURES, json.loads(result.stdout), strict=True))


def _compile(module, kernel, signature, constants):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    function = getattr(importlib.import_module(module), kernel)
    source = ASTSource(function, signature | dict.fromkeys(constants, "constexpr"), constants)
    for architecture in ARCHITECTURES:
        compiled = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
        assert compiled.asm["cubin"]
        yield compiled.asm["ptx"]


if __name__ == "__main__":
    print(json.dumps(list(_compile(*json.loads(sys.argv[1])))))
