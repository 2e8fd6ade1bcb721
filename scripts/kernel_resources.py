"""Compiles each Triton kernel as a job would launch it, with no GPU, and prints what it takes of a multiprocessor.

python scripts/kernel_resources.py [--dtype bfloat16] [--only NAME]
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from functools import partial

os.environ.pop("TRITON_INTERPRET", None)

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction, create_function_from_signature

from holdwater.kernels import disentangled_attention_triton as attention
from holdwater.kernels import encoder_triton as encoder
from holdwater.kernels import masking_triton, ragged_max_triton
from holdwater.kernels.lines import lines_of

ARCHITECTURES = (80, 90)


def launches(dtype):
    """The calls of a base-sized DeBERTa, of CoTA's reduction, and of a classifier's masking."""
    new = partial(torch.empty, dtype=dtype)
    x, offsets, tables = new(8, 768), torch.tensor([0, 8]), new(2, 12, 1025, 64).unbind()
    norm, ids = torch.nn.LayerNorm(768, dtype=dtype), torch.zeros(8, dtype=torch.int32)
    images = torch.empty(2, 224 * 224, 3, dtype=torch.uint8)
    masks = torch.empty(2, 224 * 224, dtype=torch.int16), ids.view(4, 2), torch.empty(2, 3), new(4, 3, 224 * 224)
    lines = lines_of(np.array([2]), np.array([2]))
    return {
        **{name: partial(attention.attention, new(8, 2304), offsets, 8, tables, name) for name in attention.VARIANTS},
        "first token": partial(attention.first_attention, x, new(8, 1536), offsets, tables),
        "embedding": partial(encoder.add_norm, norm, x, ids),
        "add and norm": partial(encoder.add_norm, norm, x, None, x, new(768)),
        "add and norm, first tokens": partial(encoder.add_norm, norm, x, offsets, x, new(768)),
        "linear with GELU": partial(encoder.linear, x, None, new(3072, 768), new(3072), True),
        "linear, first tokens": partial(encoder.linear, x, offsets, new(768, 768), new(768), False),
        "masking, one colour": partial(masking_triton.masked_views, images, images[:, :1], *masks),
        "masking, an image": partial(masking_triton.masked_views, images, images, *masks),
        "ragged maximum": partial(ragged_max_triton.ragged_max, torch.empty(4), np.arange(4), lines),
    }


def compile_launch(launch, architecture):
    """Takes the place of the launch, and specialises on its arguments by Triton's own rules."""
    target, compiled = GPUTarget("cuda", architecture, 32), []

    def run(kernel, *args, grid, warmup, **kwargs):
        backend = make_backend(target)
        bound, specialised, options = create_function_from_signature(kernel.signature, kernel.params, backend)(
            *args, **kwargs
        )
        options, signature, constants, attributes = kernel._pack_args(backend, kwargs, bound, specialised, options)
        source = ASTSource(kernel, signature, constants, attributes)
        compiled.append(triton.compile(source, target=target, options=options.__dict__))

    JITFunction.run = run
    launch()
    return compiled[0]


def resources(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    return {
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled_bytes": int(re.search(r"STACK:(\d+)", usage)[1]),
        "shared_bytes": kernel.metadata.shared,
        "tensor_cores": "mma" in kernel.asm["ptx"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--dtype", default="float16")
    parser.add_argument("--only", action="append")
    asked = parser.parse_args()
    for name, launch in launches(getattr(torch, asked.dtype)).items():
        for architecture in ARCHITECTURES if name in (asked.only or [name]) else ():
            used = resources(compile_launch(launch, architecture))
            print(json.dumps({"kernel": name, "sm": architecture, "triton": triton.__version__, **used}), flush=True)
