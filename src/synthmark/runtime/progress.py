"""Progress bars on a terminal's standard error. Quick work, and work inside other work, shows none."""

import os
import sys
import threading
import time
from types import TracebackType
from typing import Any

QUIET_SECONDS = 0.5

_display = threading.Lock()


class Progress:
    """`with Progress("Fitting", total) as bar: ... bar.advance()`. Safe to advance from several threads."""

    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._bar: Any = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        wanted = os.environ.get("SYNTHMARK_PROGRESS") != "0" and sys.stderr is not None and sys.stderr.isatty()
        self._shown = wanted and _display.acquire(blocking=False)
        self._started = time.monotonic()
        return self

    def advance(self, amount: float = 1, label: str | None = None) -> None:
        """Counts work done. A new `label` shows at once, since a long step may follow."""
        if not self._shown:
            return
        with self._lock:
            self._done += amount
            self._label = label or self._label
            if self._bar is None and (label or time.monotonic() - self._started > QUIET_SECONDS):
                self._open()
            if self._bar is not None:
                self._bar.update(self._task, completed=self._done, description=self._label)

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
        if self._bar is not None:
            self._bar.stop()
        if self._shown:
            _display.release()
