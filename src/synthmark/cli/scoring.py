"""`compare` and `evaluate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import synthmark as sm
from synthmark.cli.common import command, describe, finish, resuming
from synthmark.cli.databases import read_real, read_tables_like
from synthmark.cli.options import (
    REPORT_FOLDER,
    Device,
    Folder,
    Kind,
    LayoutOptions,
    ReadingOptions,
    Seed,
    Target,
    TimeLimit,
)
from synthmark.cli.outputs import reporting_to

_CHECK_EXIT_CODES = {True: 0, False: 1, None: 3}  # 2 is a usage error

# The options that `suite` has too.
Methods = Annotated[str | None, typer.Option(metavar="A,B", help="By default, all that suit the data.")]
Repeats = Annotated[int, typer.Option(min=1, help="Random splits.")]
Timeout = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Stop a fit that has hung.")]
MemoryLimit = Annotated[float | None, typer.Option(min=0, metavar="MB", help="Stop a fit that takes more.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over a Dask cluster.")]


def method_names(methods: str | None) -> list[str] | None:
    return None if methods is None else [method for method in methods.split(",") if method.strip()]


@command
def compare(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="CSV, TSV, Parquet or xlsx; several get a folder each. Without one, an example is used.",
        ),
    ] = None,
    methods: Methods = None,
    output: Folder = REPORT_FOLDER,
    target: Target = None,
    seed: Seed = 0,
    repeats: Repeats = 3,
    time_limit: TimeLimit = 10.0,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    *,
    layout: LayoutOptions,
    reading: ReadingOptions,
) -> None:
    """Rank the methods on your data, and write a report. The same command resumes an interrupted run."""
    from synthmark.evaluation.comparison import Comparison, run_comparisons
    from synthmark.evaluation.pages import tables
    from synthmark.execution.cluster import executor_at
    from synthmark.io.examples import example

    folders = [output / file.stem for file in files] if files and len(files) > 1 else [output]
    if len(set(folders)) < len(folders):
        raise ValueError("two of the files have the same name, so their reports would share a folder")
    names = method_names(methods)
    limits: dict[str, Any] = {
        "repeats": repeats,
        "time_limit": time_limit,
        "timeout": timeout,
        "memory_limit": memory_limit,
    }
    with reporting_to(folders, files or []), resuming(output):
        data_sets = [(read_real(file, reading, layout), layout.kind.value, file.name) for file in files or []]
        if any(isinstance(real, dict) for real, _, _ in data_sets):
            if len(data_sets) > 1 or scheduler:
                raise ValueError("a database is compared by itself, with no other file and no --scheduler")
            real, _, name = data_sets[0]
            board = sm.compare(real, names, seed, **layout.keywords(), **limits, target=target, name=name)
            finish(board, output, _leaderboards(board.record))
            if (board.status == "failed").all():
                raise RuntimeError("no method gave a result")
            return
        planned = []
        for real, kind, name in data_sets or [example("table" if layout.kind == Kind.table else "series")]:
            keywords: dict[str, Any] = layout.keywords() | {"kind": kind}
            planned.append(Comparison(real, names, seed, **keywords, **limits, target=target, device=device, name=name))
            describe(name, planned[-1].schema)
        with executor_at(scheduler) as executor:
            boards = run_comparisons(planned, executor)
        for board, folder in zip(boards, folders, strict=True):
            finish(board, folder, _leaderboards(board.record))
    if not all(tables.with_values(board.record, ["rank_error"]) for board in boards):
        raise RuntimeError("no method gave a result")


def _leaderboards(record: dict[str, Any]) -> list[Any]:
    """The tables that are shown in the terminal."""
    from synthmark.evaluation.catalogue import names_in
    from synthmark.evaluation.databases.page import summary
    from synthmark.evaluation.pages import tables

    if "database" in record:
        return [summary(record)]
    columns = ["rank_error", "detector_auc", "copy_share", "shape_error", "utility", *names_in("cost")]
    shown = [tables.leaderboard(record, columns)]
    if tables.with_values(record, names_in("series")):
        shown.append(tables.leaderboard(record, names_in("series")))
    return shown


@command
def evaluate(
    real: Annotated[Path, typer.Argument(help="The data that the generator was fitted on.")],
    synthetic: Annotated[Path, typer.Argument(help="Its output, from any tool.")],
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real data that the generator never saw.")
    ] = None,
    output: Folder = REPORT_FOLDER,
    target: Target = None,
    seed: Seed = 0,
    slow: Annotated[bool, typer.Option("--slow", help="Add the t-SNE and LSTM scores, which take minutes.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 0 if it passed, 1 if it failed, and 3 if it was not assessed.")
    ] = False,
    *,
    layout: LayoutOptions,
    reading: ReadingOptions,
) -> None:
    """Score synthetic data: is it faithful, useful and not a copy?"""
    from synthmark.evaluation.databases.page import summary
    from synthmark.evaluation.pages import tables
    from synthmark.io.databases import holds_tables, sheet_names
    from synthmark.io.files import read_like
    from synthmark.schema.inference import prepare

    with reporting_to([output], [real, synthetic, holdout]):
        is_several = holds_tables(synthetic) or len(sheet_names(synthetic)) > 1
        frame = read_real(real, reading, layout, may_be_tables=is_several)
        if isinstance(frame, dict):
            fake, held = (path and read_tables_like(frame, path, reading) for path in (synthetic, holdout))
        else:
            fake = read_like(frame, synthetic, **reading.keywords())
            held = holdout and read_like(frame, holdout, **reading.keywords())
            describe(real.name, prepare(frame, **layout.keywords()).schema)  # before the long work starts
        name = f"{synthetic.name} against {real.name}"
        result = sm.evaluate(frame, fake, held, target, **layout.keywords(), slow=slow, random_state=seed, name=name)
        scores = summary(result.record) if isinstance(frame, dict) else tables.scores(result.record, explained=False)
        finish(result, output, [scores])
    if check:
        sys.exit(_CHECK_EXIT_CODES[result.passed])
