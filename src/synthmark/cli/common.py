"""What the commands share: options, errors as one line, and output."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import synthmark as sm

app = typer.Typer(
    help="Which synthetic-data generator suits your table or sensor log, how good is it, and what does it cost?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

REPORT_FOLDER = Path("synthmark-report")


class Kind(StrEnum):
    auto = "auto"
    table = "table"
    series = "series"


KindOption = Annotated[Kind, typer.Option(help="Independent rows, or rows in time order.")]
Time = Annotated[str | None, typer.Option(metavar="COL", help="The time column of a series.")]
Entity = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column that tells several series apart. Repeatable.")
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="A column to predict, for the utility score.")]
Roles = Annotated[
    list[str] | None, typer.Option(metavar="COL=ROLE", help="Take a column as number, time, category or identifier.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where report.html and results.json go.")]
TimeLimit = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="For each fit.")]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A value that means no value, such as -200. Repeatable.")
]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="For dates that could be either.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of a text file, such as cp1250.")]
Device = Annotated[str, typer.Option(help="Where networks run: auto, cpu or cuda.")]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark, for numbers that could have either.")
]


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

    return app.command()(guarded)


def say(words: str, style: str = "", *, error: bool = False) -> None:
    from synthmark.report import terminal

    terminal.say(words, style, error=error)


def reader(
    missing: list[str] | None, dayfirst: bool | None, decimal: str | None, sheet: str | None, encoding: str | None
) -> Callable[[Path], Any]:
    return functools.partial(
        sm.read, missing=missing or (), dayfirst=dayfirst, decimal=decimal, sheet=sheet, encoding=encoding
    )


def pairs(texts: list[str] | None, option: str) -> dict[Any, Any]:
    pairs = [text.partition("=") for text in texts or []]
    if not all(sign for _, sign, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError(f"{option} takes COL=VALUE, once for each column; got {texts}")
    return {name: value for name, _, value in pairs}


def read_layout(
    real: Any, name: str, kind: str, time: str | None, entity: list[str] | None, roles: list[str] | None
) -> dict[str, Any]:
    """Says how the data will be read before the long work starts."""
    from synthmark.data.schema import prepare

    layout: dict[str, Any] = {"kind": kind, "time": time, "entity": entity, "roles": pairs(roles, "--role")}
    describe(name, prepare(real, **layout).schema)
    return layout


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
