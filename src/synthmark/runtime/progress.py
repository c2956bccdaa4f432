"""Progress on standard error: a bar on a terminal, and plain lines in a command's redirected log.

Quick work, and work inside other work, shows none.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from types import TracebackType
from typing import Any

QUIET_SECONDS = 0.5
FIRST_LINE_SECONDS = 3.0
_LONGEST_SILENCE_SECONDS = 30.0  # lines come ever more rarely up to this, so that a long run's log stays short
_SLOWING = 1.3

_display = threading.Lock()
_logging: ContextVar[bool] = ContextVar("logging progress", default=False)


@contextmanager
def logging_progress() -> Iterator[None]:
    """Within this block, progress shows even where standard error is no terminal. A library call stays silent."""
    token = _logging.set(True)
    try:
        yield
    finally:
        _logging.reset(token)


class Progress:
    """`with Progress("Fitting", total) as bar: ... bar.advance()`. Safe to advance from several threads."""

    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._bar: Any = None
        self._logger: threading.Thread | None = None
        self._is_over = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        wanted = os.environ.get("SYNTHMARK_PROGRESS") != "0" and sys.stderr is not None
        on_terminal = wanted and sys.stderr.isatty()
        self._shown = wanted and (on_terminal or _logging.get()) and _display.acquire(blocking=False)
        self._started = time.monotonic()
        if self._shown and not on_terminal:
            self._logger = threading.Thread(target=self._log, daemon=True)
            self._logger.start()
        return self

    def advance(self, amount: float = 1, label: str | None = None) -> None:
        """Counts work done. A new `label` shows at once, since a long step may follow."""
        if not self._shown:
            return
        with self._lock:
            self._done += amount
            self._label = label or self._label
            if self._logger is not None:
                return
            if self._bar is None and (label or time.monotonic() - self._started > QUIET_SECONDS):
                self._open()
            if self._bar is not None:
                self._bar.update(self._task, completed=self._done, description=self._label)

    def _log(self) -> None:
        """On a thread of its own, so that lines keep coming through a long step."""
        pause = FIRST_LINE_SECONDS
        while not self._is_over.wait(pause):
            elapsed = timedelta(seconds=round(time.monotonic() - self._started))
            label = re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", self._label)  # it may hold a name of the user's
            with suppress(OSError):  # a log that cannot be written is no reason to stop the work
                print(f"[{elapsed}] {self._done / (self._total or 1):.0%} {label}", file=sys.stderr, flush=True)
            pause = min(pause * _SLOWING, _LONGEST_SILENCE_SECONDS)

    def _open(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(self._label, total=self._total)
        self._bar.start()

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._logger is not None:
            self._is_over.set()
            self._logger.join()
        if self._bar is not None:
            self._bar.stop()
        if self._shown:
            _display.release()
