"""`compare` and `evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import synthmark as sm
from synthmark.cli.common import (
    REPORT_FOLDER,
    DayFirst,
    Decimal,
    Device,
    Entity,
    Folder,
    Kind,
    KindOption,
    Missing,
    Roles,
    Seed,
    Target,
    Time,
    TimeLimit,
    command,
    finish,
    read_layout,
    reader,
    require_folder,
)


@command
def compare(
    file: Annotated[
        Path | None, typer.Argument(help="CSV, TSV, Parquet or xlsx. Without one, an example is used.")
    ] = None,
    methods: Annotated[str | None, typer.Option(metavar="A,B", help="By default, all that suit the data.")] = None,
    output: Folder = REPORT_FOLDER,
    kind: KindOption = Kind.auto,
    time: Time = None,
    entity: Entity = None,
    target: Target = None,
    role: Roles = None,
    seed: Seed = 0,
    repeats: Annotated[int, typer.Option(min=1, help="Random splits.")] = 3,
    time_limit: TimeLimit = 10.0,
    device: Device = "auto",
    missing: Missing = None,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Rank the methods on your data, and write a report."""
    from synthmark.data.datasets import example
    from synthmark.report import tables

    require_folder(output, file)
    if file is None:
        real, chosen, name = example("table" if kind == Kind.table else "series")
    else:
        real, chosen, name = reader(missing, dayfirst, decimal)(file), kind.value, file.name
    layout = read_layout(real, name, chosen, time, entity, role)
    names = None if methods is None else [method for method in methods.split(",") if method.strip()]
    board = sm.compare(
        real, names, seed, **layout, target=target, repeats=repeats, time_limit=time_limit, device=device, name=name
    )
    shown = [
        tables.leaderboard(
            board.record, ["rank_error", "detector_auc", "copy_share", "shape_error", "utility", *tables.COSTS]
        )
    ]
    if tables.with_values(board.record, tables.WHOLE_SERIES):
        shown.append(tables.leaderboard(board.record, tables.WHOLE_SERIES))
    finish(board, output, shown)
    if not tables.with_values(board.record, ["rank_error"]):
        raise RuntimeError("no method gave a result")


@command
def evaluate(
    real: Annotated[Path, typer.Argument(help="The data that the generator was fitted on.")],
    synthetic: Annotated[Path, typer.Argument(help="Its output, from any tool.")],
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real data that the generator never saw.")
    ] = None,
    output: Folder = REPORT_FOLDER,
    kind: KindOption = Kind.auto,
    time: Time = None,
    entity: Entity = None,
    target: Target = None,
    role: Roles = None,
    seed: Seed = 0,
    slow: Annotated[bool, typer.Option("--slow", help="Add the t-SNE and LSTM scores, which take minutes.")] = False,
    missing: Missing = None,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Score synthetic data: is it faithful, useful and not a copy?"""
    from synthmark.report import tables

    require_folder(output, real, synthetic, holdout)
    read = reader(missing, dayfirst, decimal)
    frame, fake, held = read(real), read(synthetic), holdout and read(holdout)
    layout = read_layout(frame, real.name, kind.value, time, entity, role)
    result = sm.evaluate(
        frame, fake, held, target, **layout, slow=slow, random_state=seed, name=f"{synthetic.name} against {real.name}"
    )
    finish(result, output, [tables.scores(result.record, explained=False)])
