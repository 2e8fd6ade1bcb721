"""How many images a second `scene` could feed to models that cost nothing, given any number of cores.

    python scripts/scene_host_limit.py IMAGES [MASKS]

Work can't spread if the main thread does it, or if it holds the GIL. A profiling timer samples both, in CPU time, so a
busy machine changes the result little. The default models are replaced by constants, with ten boxes in each image, and
what a GPU would do (masking and normalising) is left out. It needs Linux, and several hundred images.
"""

import ctypes
import signal
import sys
import tempfile
import threading
import time
from unittest import mock

import numba
import numpy as np
import torch

import holdwater
from holdwater.engine.vision import detection, loading
from holdwater.engine.vision.models import LoadedModel
from holdwater.kernels import masking
from holdwater.runs.jobs import scene

libc = ctypes.CDLL(None)
holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", libc))
this_thread = ctypes.CFUNCTYPE(ctypes.c_ulong)(("pthread_self", libc))
samples = np.zeros(3, np.int64)  # the main thread, another that holds the GIL, and the rest
address, main_thread = samples.ctypes.data, threading.get_ident()
as_pointer = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.c_int64)(("labs", libc))


@numba.cfunc("void(int32)")
def sample(number):
    as_pointer(address)[0 if this_thread() == main_thread else 1 if holds_gil() else 2] += 1


class Constant:
    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, output):
        self.output = output

    def __call__(self, pixels):
        return self.output[: len(pixels)]


def free_classifier(plan, settings):
    return LoadedModel(plan.labels, plan.preprocessing, Constant(torch.rand(128, 1000).softmax(1)), "free", 128)


def free_detector(*arguments):
    output = torch.full((4, 100, 96), 0.0)
    output[..., 91] = 9  # no object
    for query in range(10):
        output[:, query, 1 + query % 5], output[:, query, 92:] = 12, torch.rand(4) * torch.tensor([1, 1, 0.3, 0.3])
    return Constant(output)


def measure(name, images, **options):
    """From the second shard on, when the helper processes have started."""
    process, started = scene.SceneJob.process, []

    def sampled(job, work):
        tables = process(job, work)
        if not started:
            samples[:] = 0
            started.extend([time.process_time(), len(work.rows)])
        return tables

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(scene.SceneJob, "process", sampled):
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
        count = holdwater.scene(images, folder, shard_size=128, **options).stats["images"] - started[1]
        signal.setitimer(signal.ITIMER_PROF, 0)
    main, locked, _ = 1000 * (time.process_time() - started[0]) / count * samples / samples.sum()
    print(f"{name}: {1000 / (main + locked):.0f} images a second", end=" ")
    print(f"({main:.1f} ms in the main thread and {locked:.1f} ms under the GIL, over {count} images)")


if __name__ == "__main__":
    torch.manual_seed(0)
    libc.signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
    with (
        mock.patch.object(loading, "load_classifier", free_classifier),
        mock.patch.object(masking, "mask_on_device"),
        mock.patch.object(torch, "zeros", torch.empty),
        mock.patch.multiple(detection, TorchNetwork=free_detector, load_detector_model=lambda plan: None),
        mock.patch.multiple(scene, _FED_BY_HELPERS=("cpu",), ROWS_PER_HELPER=0),
        mock.patch.dict(detection._BATCH, cpu=detection._BATCH["cuda"]),
    ):
        for masks in sys.argv[2:]:
            measure("label maps", sys.argv[1], masks=masks)
        measure("superpixels", sys.argv[1], segmenter="superpixels")
        measure("detector", sys.argv[1])
