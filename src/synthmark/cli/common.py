"""What the commands share: errors as one line, and output."""

import functools
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import typer

import synthmark as sm
from synthmark.cli.options import expand_groups
from synthmark.runtime.progress import logging_progress

app = typer.Typer(
    help="Which synthetic-data generator suits your table or sensor log, how good is it, and what does it cost?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SIGNAL_EXIT_CODES = 128  # a shell reports a command that signal N ended as 128 + N


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Registers a command whose expected errors come as one line, not a traceback."""

    @functools.wraps(function)
    def guarded(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings(), _unwinding_on_termination(), logging_progress():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow", error=True)
                function(**arguments)
        except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
            say(f"Error: {error or type(error).__name__}", "red", error=True)
            raise typer.Exit(1) from None

    return app.command()(expand_groups(guarded))


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """SIGTERM and SIGHUP raise SystemExit, so that partial files are removed as they are after Ctrl-C."""
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            is_default = signal.getsignal(number) == signal.SIG_DFL  # under nohup, SIGHUP must stay ignored
            if is_default and threading.current_thread() is threading.main_thread():
                signal.signal(number, lambda received, _: sys.exit(_SIGNAL_EXIT_CODES + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def say(words: str, style: str = "", *, error: bool = False) -> None:
    from synthmark.report import terminal

    terminal.say(words, style, error=error)


def describe(name: str, schema: Any) -> None:
    say(f"{name}: {schema.lengths.sum():,} rows, read as {schema.layout}.")


@contextmanager
def resuming(folder: Path) -> Iterator[None]:
    """Keeps finished tasks in the folder, and tells the user about them."""
    from synthmark.execution.cluster import ExecutorError

    with sm.resumable(folder) as journal:
        try:
            yield
        except (KeyboardInterrupt, SystemExit, ExecutorError):
            say("Interrupted. The same command will go on from here.", error=True)
            raise
        if journal.resumed:
            say(f"{journal.resumed:,} finished task(s) came from an interrupted run.")


def finish(result: Any, folder: Path, tables: list[Any]) -> None:
    from synthmark.report.page import verdict_lines
    from synthmark.report.terminal import show

    for table in tables:
        show(table)
    say(result.record["headline"], "bold")
    for line in verdict_lines(result.record):
        say(f"- {line}")
    say(f"Report: {result.save(folder).resolve()}")
