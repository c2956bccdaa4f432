"""Where a network runs, in which precision, and from which seed."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from synthmark.nn.spinning import yielding_when_busy
from synthmark.runtime.threads import get_threads, parallel_map

_WARM_UP_STEPS = 3  # before a CUDA graph is recorded, as torch's manual has it
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h
_MAX_MMAP_THRESHOLD, _USUAL_TOP_PAD = 32 << 20, 128 << 10  # glibc's own, in bytes
_KEPT_BYTES = 256 << 20  # more than a training step frees


def pick_device(device: str) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}")
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r}, but torch sees {torch.cuda.device_count() or 'no'} GPU(s)")
    return chosen


@contextmanager
def seeded(seed: int, device: torch.device, threads: int | None = None) -> Iterator[None]:
    """Seeds torch, sets its threads and turns gradients on, and puts the caller's settings back afterwards.

    A GPU has finished its work when the block ends, so a clock around it is true.
    """
    before, on_gpu = torch.get_num_threads(), device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []), torch.cuda.device(device if on_gpu else -1):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        torch.set_num_threads(threads or get_threads())
        try:
            with torch.inference_mode(False), torch.enable_grad(), mixed(device, False), yielding_when_busy():
                yield
        finally:
            torch.set_num_threads(before)
            if on_gpu:
                torch.cuda.synchronize()


@contextmanager
def memory_kept() -> Iterator[None]:
    """Stops glibc from handing each step's memory back, which costs a recurrent step a quarter of its time.

    Afterwards the limits are the highest that glibc would have reached by itself.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_THRESHOLD)
    libc.mallopt(_M_TOP_PAD, _KEPT_BYTES)
    try:
        yield
    finally:
        libc.mallopt(_M_TOP_PAD, _USUAL_TOP_PAD)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MAX_MMAP_THRESHOLD)


def uses_bfloat16(precision: str, device: torch.device, pays: bool = True) -> bool:
    """`auto` takes it for networks wide enough that it `pays`, on processors with bfloat16 instructions.

    On a GPU these networks wait for kernel launches, not arithmetic, and the casts would only add more.
    """
    if precision != "auto":
        return precision == "bfloat16"
    found = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return pays and bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def mixed(device: torch.device, bfloat16: bool) -> torch.autocast:
    """Weights change between forward passes, so their casts must not be cached."""
    return torch.autocast(device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False)


def side_by_side(device: torch.device, *jobs: Callable[[], Any]) -> list[Any]:
    """The jobs' results. On a CPU they share out the threads, since a recurrent pass uses several of them poorly.

    A job must draw no random numbers: which job would get which is a race.
    """
    threads, bfloat16 = torch.get_num_threads(), torch.is_autocast_enabled("cpu")
    if device.type != "cpu" or threads < len(jobs):
        return [job() for job in jobs]

    def run(job: Callable[[], Any]) -> Any:
        torch.get_num_threads()  # a thread's first use of torch resets its count, so that must come first
        torch.set_num_threads(threads // len(jobs))
        with mixed(device, bfloat16):
            return job()

    try:
        return parallel_map(run, jobs)
    finally:
        torch.set_num_threads(threads)


class Replayed:
    """A step on a GPU, recorded once as a CUDA graph: one launch then replaces its hundreds of small kernels.

    The step must keep its shapes and never read a value back to the host.
    """

    def __init__(self, step: Callable[[torch.Tensor], Any]) -> None:
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, batch: torch.Tensor) -> Any:
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:  # libraries and optimisers allocate on first use, which cannot be recorded
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                result = self._step(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return result
        if self._calls == _WARM_UP_STEPS + 1:
            self._batch = batch.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._step(self._batch)
        self._batch.copy_(batch)
        self._graph.replay()
        return self._result
