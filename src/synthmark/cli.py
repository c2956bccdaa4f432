"""The commands: each parses, calls and prints. Heavy imports wait until a command needs them."""

import functools
from collections.abc import Callable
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

DEFAULT_METHOD = "trees"
REPORT_FOLDER = Path("synthmark-report")


class Kind(StrEnum):
    auto = "auto"
    table = "table"
    series = "series"


class Study(StrEnum):
    pvsgen = "pvsgen"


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
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark, for numbers that could have either.")
]


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Registers a command whose expected errors come as one line, not a traceback."""

    @functools.wraps(function)
    def guarded(**arguments: Any) -> None:
        try:
            function(**arguments)
        except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
            _say(f"Error: {error or type(error).__name__}", "red", error=True)
            raise typer.Exit(1) from None

    return app.command()(guarded)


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
    missing: Missing = None,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Rank the methods on your data, and write a report."""
    from synthmark.data.datasets import example
    from synthmark.report import tables

    _require_folder(output, file)
    if file is None:
        real, chosen, name = example("table" if kind == Kind.table else "series")
    else:
        real, chosen, name = _reader(missing, dayfirst, decimal)(file), kind.value, file.name
    layout = _layout(real, name, chosen, time, entity, role)
    names = None if methods is None else [method for method in methods.split(",") if method.strip()]
    board = sm.compare(real, names, seed, **layout, target=target, repeats=repeats, time_limit=time_limit, name=name)
    shown = [
        tables.leaderboard(
            board.record, ["rank_error", "detector_auc", "copy_share", "shape_error", "utility", *tables.COSTS]
        )
    ]
    if tables.with_values(board.record, tables.WHOLE_SERIES):
        shown.append(tables.leaderboard(board.record, tables.WHOLE_SERIES))
    _finish(board, output, shown)
    if not tables.with_values(board.record, ["rank_error"]):
        raise RuntimeError("no method gave a result")


@command
def generate(
    file: Annotated[Path, typer.Argument(help="Real data, or a saved .synth model.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx file.")
    ],
    method: Annotated[str | None, typer.Option(help=f"See `synthmark methods`.  [default: {DEFAULT_METHOD}]")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="By default, as many as the input has.")] = None,
    entities: Annotated[int | None, typer.Option(min=1, help="Whole new entities, in place of --rows.")] = None,
    given: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Only such rows; LOW..HIGH is a range. Repeatable.")
    ] = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="FILE.synth", help="Keep the model, to sample from it later.")
    ] = None,
    kind: KindOption = Kind.auto,
    time: Time = None,
    entity: Entity = None,
    role: Roles = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    missing: Missing = None,
    dayfirst: DayFirst = None,
    decimal: Decimal = None,
) -> None:
    """Fit one method, and write synthetic data."""
    from synthmark.data.files import require_writable, write

    require_writable(output)
    _require_apart([output, save_model], [file])
    if rows and entities:
        raise ValueError("give --rows or --entities, not both")
    if save_model and save_model.suffix.lower() != ".synth":
        raise ValueError(f"--save-model needs a name that ends in .synth; got {save_model}")
    conditions = {
        name: tuple(end or None for end in value.split("..", 1)) if ".." in value else value
        for name, value in _pairs(given, "--given").items()
    }
    if file.suffix.lower() == ".synth":
        if method or time or entity or role or kind != Kind.auto:
            raise ValueError(
                "a saved model is already fitted, so --method, --kind, --time, --entity and --role do not apply"
            )
        model = sm.load(file)
    else:
        model = sm.generator(method or DEFAULT_METHOD, random_state=seed, time_limit=time_limit)
        if model.method.control:
            raise ValueError(f"{model.name} is a control: it hands out real data, so generate does not offer it")
        if save_model and model.holds_real_data:
            raise ValueError(f"{model.name} holds real data, so it cannot be saved")
        model.fit(_reader(missing, dayfirst, decimal)(file), kind.value, time, entity, _pairs(role, "--role"))
    _describe(file.name, model.schema_)
    if save_model:
        model.save(save_model)
        _say(f"Saved the model as {save_model}.")
    synthetic = model.sample(rows, entities=entities, given=conditions, random_state=seed)
    write(synthetic, output)
    _say(f"Wrote {len(synthetic):,} rows from {model.name} to {output}.")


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

    _require_folder(output, real, synthetic, holdout)
    read = _reader(missing, dayfirst, decimal)
    frame, fake, held = read(real), read(synthetic), holdout and read(holdout)
    layout = _layout(frame, real.name, kind.value, time, entity, role)
    result = sm.evaluate(
        frame, fake, held, target, **layout, slow=slow, random_state=seed, name=f"{synthetic.name} against {real.name}"
    )
    _finish(result, output, [tables.scores(result.record, explained=False)])


@command
def reproduce(
    study: Study,
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder or file of real data; else SYNTHMARK_DATA, else simulations."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Follow the paper's protocol, which takes hours.")] = False,
    output: Folder = REPORT_FOLDER,
    seed: Seed = 0,
) -> None:
    """Run a paper's experiments, and show our figures beside its own."""
    from synthmark.report.pvsgen_study import summary
    from synthmark.studies import pvsgen

    _require_folder(output, data)
    result = pvsgen.reproduce(data, full=full, seed=seed or 0)
    _say(result.record["data"]["name"] + ".")
    _finish(result, output, [summary(result.record)])


@command
def methods() -> None:
    """List the methods."""
    from synthmark.nn.availability import INSTALL_HINT, has_torch
    from synthmark.report.page import Table
    from synthmark.report.terminal import show

    rows = [
        [m.name, ", ".join(m.kinds), "Control: " * m.control + m.summary + " (needs PyTorch)" * m.needs_torch]
        for m in sm.methods()
    ]
    show(
        Table(
            ["Method", "For", "What it is"],
            rows,
            {i: "muted" for i, m in enumerate(sm.methods()) if m.control},
            (0, 1, 2),
        )
    )
    if not has_torch():
        _say(f"A network {INSTALL_HINT}.")


def _say(words: str, style: str = "", *, error: bool = False) -> None:
    from synthmark.report.terminal import say

    say(words, style, error=error)


def _reader(missing: list[str] | None, dayfirst: bool | None, decimal: str | None) -> Callable[[Path], Any]:
    return functools.partial(sm.read, missing=missing or (), dayfirst=dayfirst, decimal=decimal)


def _pairs(texts: list[str] | None, option: str) -> dict[Any, Any]:
    pairs = [text.partition("=") for text in texts or []]
    if not all(sign for _, sign, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError(f"{option} takes COL=VALUE, once for each column; got {texts}")
    return {name: value for name, _, value in pairs}


def _layout(
    real: Any, name: str, kind: str, time: str | None, entity: list[str] | None, roles: list[str] | None
) -> dict[str, Any]:
    """Says how the data will be read before the long work starts."""
    from synthmark.data.schema import prepare

    layout: dict[str, Any] = {"kind": kind, "time": time, "entity": entity, "roles": _pairs(roles, "--role")}
    _describe(name, prepare(real, **layout).schema)
    return layout


def _describe(name: str, schema: Any) -> None:
    _say(f"{name}: {schema.lengths.sum():,} rows, read as {schema.layout}.")
    if identifiers := [
        repr(c.name) for c in schema.columns if c.role == "identifier" and c.name not in schema.layout.entity
    ]:
        _say(f"Identifiers and free text, neither learned nor scored: {', '.join(identifiers)}.")


def _require_apart(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"{output} is a folder, not a file")
        if output.exists() and any(source.exists() and output.samefile(source) for source in filter(None, inputs)):
            raise ValueError(f"{output} is the input, and would be overwritten; choose another name")


def _require_folder(folder: Path, *inputs: Path | None) -> None:
    if any(part.is_file() for part in (folder, *folder.parents)):
        raise ValueError(f"-o needs a folder, and {folder} is or lies under a file")
    _require_apart([folder / "report.html", folder / "results.json"], list(inputs))


def _finish(result: Any, folder: Path, tables: list[Any]) -> None:
    from synthmark.report.terminal import show

    for table in tables:
        show(table)
    _say(result.record["headline"], "bold")
    for line in result.record["verdict"]:
        _say(f"- {line}")
    _say(f"Report: {result.save(folder).resolve()}")
