"""`suite`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from synthmark.cli.common import command, finish, resuming, say
from synthmark.cli.options import REPORT_FOLDER, Device, Folder, ReadingOptions, Seed, TimeLimit
from synthmark.cli.outputs import reporting_to
from synthmark.cli.scoring import MemoryLimit, Methods, Repeats, Scheduler, Timeout, method_names

_FEWEST_ROWS = 20  # that `compare` takes


@command
def suite(
    folder: Annotated[Path, typer.Argument(help="Each data file in or under it is a data set.")],
    methods: Methods = None,
    output: Folder = REPORT_FOLDER,
    max_rows: Annotated[
        int | None, typer.Option(min=_FEWEST_ROWS, metavar="N", help="Use at most so many rows of each data set.")
    ] = None,
    min_subjects: Annotated[int | None, typer.Option(min=1, metavar="N", help="As for compare.  [default: 3]")] = None,
    seed: Seed = 0,
    repeats: Repeats = 3,
    time_limit: TimeLimit = 10.0,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    *,
    reading: ReadingOptions,
) -> None:
    """Rank the methods over a folder of data sets. The same command resumes an interrupted run."""
    from synthmark.evaluation.pages import suite_tables
    from synthmark.evaluation.suite import find_files, run_suite
    from synthmark.execution.cluster import executor_at
    from synthmark.execution.folder import require_own_report

    settings: dict[str, Any] = {
        "repeats": repeats,
        "time_limit": time_limit,
        "timeout": timeout,
        "memory_limit": memory_limit,
        "min_subjects": min_subjects,
        "device": device,
    }
    files = find_files(folder)
    for name in files:
        require_own_report(output / suite_tables.PAGES / name)
    with reporting_to([output], list(files.values())), resuming(output):
        with executor_at(scheduler) as executor:
            names = method_names(methods)
            result = run_suite(
                folder, names, seed or 0, executor, max_rows=max_rows, reader=reading.read, tell=say, **settings
            )
        say("")
        shown = [suite_tables.ranks(standing, kind) for kind, standing in result.record["standings"].items()]
        finish(result, output, [table for table in (*shown, suite_tables.left_out(result.record)) if table.rows])
    if not result.record["standings"]:
        raise RuntimeError("no data set gave a result")
