"""What the commands share: errors as one line, and output."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

import synthmark as sm
from synthmark.cli.options import expand_groups

app = typer.Typer(
    help="Which synthetic-data generator suits your table or sensor log, how good is it, and what does it cost?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Registers a command whose expected errors come as one line, not a traceback."""

    @functools.wraps(function)
    def guarded(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow", error=True)
                function(**arguments)
        except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
            say(f"Error: {error or type(error).__name__}", "red", error=True)
            raise typer.Exit(1) from None

    return app.command()(expand_groups(guarded))


def say(words: str, style: str = "", *, error: bool = False) -> None:
    from synthmark.report import terminal

    terminal.say(words, style, error=error)


def describe(name: str, schema: Any) -> None:
    say(f"{name}: {schema.lengths.sum():,} rows, read as {schema.layout}.")
    if identifiers := [
        repr(c.name) for c in schema.columns if c.role == "identifier" and c.name not in schema.layout.entity
    ]:
        say(f"Identifiers and free text, neither learned nor scored: {', '.join(identifiers)}.")


def require_apart(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"{output} is a folder, not a file")
        if output.exists() and any(source.exists() and output.samefile(source) for source in filter(None, inputs)):
            raise ValueError(f"{output} is the input, and would be overwritten; choose another name")


def require_folder(folder: Path, *inputs: Path | None) -> None:
    if any(part.is_file() for part in (folder, *folder.parents)):
        raise ValueError(f"-o needs a folder, and {folder} is or lies under a file")
    require_apart([folder / "report.html", folder / "results.json"], list(inputs))


@contextmanager
def resuming(folder: Path) -> Iterator[None]:
    with sm.resumable(folder) as journal:
        try:
            yield
        except KeyboardInterrupt:
            say("Interrupted. The same command will go on from here.", error=True)
            raise
        if journal.resumed:
            say(f"{journal.resumed:,} finished task(s) came from an interrupted run.")


def finish(result: Any, folder: Path, tables: list[Any]) -> None:
    from synthmark.report.terminal import show

    for table in tables:
        show(table)
    say(result.record["headline"], "bold")
    for line in result.record["verdict"]:
        say(f"- {line}")
    say(f"Report: {result.save(folder).resolve()}")
