"""A child process that runs calls one at a time, so that they can be measured alone and stopped.

It uses `subprocess`, not `multiprocessing`: that needs no `__main__` guard, and works inside other workers.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from synthmark.runtime.threads import get_threads


class WorkerError(RuntimeError):
    """The call raised, ran out of time or took its process down. The message says which."""


def describe_error(error: BaseException) -> str:
    return (
        str(error) if isinstance(error, ValueError | ImportError | WorkerError) else f"{type(error).__name__}: {error}"
    )


class Worker:
    def __init__(self) -> None:
        settings = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "SYNTHMARK_THREADS": str(get_threads()),
            "SYNTHMARK_PROGRESS": "0",
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | settings,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None) -> Any:
        assert self._process.stdin and self._process.stdout
        request = pickle.dumps((function, arguments))
        timer = threading.Timer(threading.TIMEOUT_MAX if timeout is None else timeout, self._process.kill)
        timer.start()
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            value, error = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self._process.wait()
            if timer.finished.wait(0.1):
                raise WorkerError(f"stopped after {timeout:g} s") from None
            cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
            raise WorkerError(f"its process {cause}" + (", perhaps for lack of memory" if code == -9 else "")) from None
        finally:
            timer.cancel()
        if error is not None:
            raise WorkerError(error)
        return value

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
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
