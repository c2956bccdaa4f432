"""A child process that runs calls one at a time, so that they can be measured alone and stopped.

It uses `subprocess`, not `multiprocessing`: that needs no `__main__` guard, and works inside other workers.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import psutil

from synthmark.runtime.memory import free_memory

_THREAD_SETTINGS = ("SYNTHMARK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_WATCH_SECONDS = 0.05  # between two looks at a call's time and memory; little can be allocated in it
_ORPHAN_SECONDS = 0.5  # between a worker's looks at whether its parent still lives
_SHARE_OF_MEMORY = 0.9  # of what is free; the rest is for the parent and the system


class Limits(NamedTuple):
    """With no `megabytes`, a call may have nine tenths of the memory that is free when it starts."""

    seconds: float | None = None
    megabytes: float | None = None


class WorkerError(RuntimeError):
    """The call raised, ran out of time or took its process down. The message says which."""


def describe_error(error: BaseException) -> str:
    """Its message. Where that is not one of ours, and may say little alone, its type comes first."""
    if isinstance(error, ValueError | ImportError | WorkerError):
        return str(error)
    return f"{type(error).__name__}: {error}"


class Worker:
    def __init__(self, threads: int) -> None:
        settings = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "SYNTHMARK_PROGRESS": "0",
            **dict.fromkeys(_THREAD_SETTINGS, str(threads)),
        }
        self._process = psutil.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
            start_new_session=True,  # so that Ctrl-C is the parent's to handle, and its own children can be stopped too
        )
        self._stopped_for: str | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], limits: Limits) -> Any:
        request, is_over = cloudpickle.dumps((function, arguments)), threading.Event()
        watcher = threading.Thread(target=self._watch, args=(limits, is_over))
        watcher.start()
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            value, error = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = self._cause_of_exit()
            raise WorkerError(self._stopped_for or cause) from None
        finally:
            is_over.set()
            watcher.join()
        if error is not None:
            raise WorkerError(error)
        return value

    def _cause_of_exit(self) -> str:
        code = int(self._process.wait())
        if code >= 0:
            return f"its process exited with code {code}"
        hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
        return f"its process was killed by {signal.Signals(-code).name}{hint}"

    def _watch(self, limits: Limits, is_over: threading.Event) -> None:
        started = time.monotonic()
        with suppress(psutil.NoSuchProcess):
            most = limits.megabytes or (self._process.memory_info().rss + _SHARE_OF_MEMORY * free_memory()) / 1e6
            while not self._stopped_for and not is_over.wait(_WATCH_SECONDS):
                if self._process.status() == psutil.STATUS_ZOMBIE:
                    break  # children of its own would keep the pipe open
                if limits.seconds is not None and time.monotonic() - started > limits.seconds:
                    self._stopped_for = f"stopped after {limits.seconds:g} s"
                elif self._process.memory_info().rss > most * 1e6:
                    self._stopped_for = f"stopped for using more than {most:,.0f} MB of memory"
        if not is_over.is_set():
            self._kill()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self._kill()
        self._process.communicate()


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _serve() -> None:
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    with suppress(OSError):  # if memory runs out all the same, Linux should take this process and not the run
        Path("/proc/self/oom_score_adj").write_text("1000")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a call prints must not mix with the replies
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        try:
            function, arguments = pickle.loads(request)
            reply = pickle.dumps((function(*arguments), None))
        except Exception as error:
            reply = pickle.dumps((None, describe_error(error)))
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    _serve()
