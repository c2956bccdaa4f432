"""`generate` and `methods`."""

import ast
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import synthmark as sm
from synthmark.cli.common import command, describe, say
from synthmark.cli.databases import count_rows, file_format, read_real, require_safe_database, source_files
from synthmark.cli.options import Device, LayoutOptions, ReadingOptions, Seed, TimeLimit, flag, pairs
from synthmark.cli.outputs import require_safe_outputs

DEFAULT_METHOD = "trees"


@command
def generate(
    file: Annotated[Path, typer.Argument(help="Real data, which may be a database; or a saved .synth model.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .parquet or .xlsx file; a folder or .sqlite.",
        ),
    ],
    method: Annotated[str | None, typer.Option(help=f"See `synthmark methods`.  [default: {DEFAULT_METHOD}]")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="By default, as many as the input has.")] = None,
    factor: Annotated[float | None, typer.Option(help="So many times the input's rows, in place of --rows.")] = None,
    entities: Annotated[int | None, typer.Option(min=1, help="Whole new entities, in place of --rows.")] = None,
    given: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Only such rows; LOW..HIGH is a range. Repeatable.")
    ] = None,
    quota: Annotated[
        list[str] | None,
        typer.Option(metavar="COL[=VALUE:ROWS]", help="Meet the column's real counts, or those given. Repeatable."),
    ] = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=VALUE:FACTOR", help="More or fewer of these, and the rest unchanged. Repeatable."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="FIRST[..LAST]", help="The events of a year, month or day, such as 2027-07.")
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="One of the method's own, such as epochs=50. Repeatable."),
    ] = None,
    save_model: Annotated[
        Path | None, typer.Option(metavar="FILE.synth", help="Keep the model, to sample from it later.")
    ] = None,
    save_holdout: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Set a fifth of the subjects aside, unseen, for `evaluate --holdout`."),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Write text as it is, even where a spreadsheet would run it as a formula.")
    ] = False,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
    *,
    layout: LayoutOptions,
    reading: ReadingOptions,
) -> None:
    """Fit one method, and write synthetic data."""
    from synthmark.io.databases import holds_tables, is_folder_name, sheet_names

    inputs = [*source_files(file), layout.schema]
    require_safe_outputs([save_model], inputs)
    if save_holdout and save_holdout.exists():
        require_safe_outputs([None if save_holdout.is_dir() else save_holdout], inputs)
        raise ValueError(f"--save-holdout writes a new file, and {save_holdout} exists; remove it, or name another")
    if save_holdout and output.resolve() in (save_holdout.resolve(), *save_holdout.resolve().parents):
        raise ValueError("--save-holdout is real data, so it needs a place of its own, outside the output")
    if sum(size is not None for size in (rows, entities, factor)) > 1:
        raise ValueError("give --rows or --entities, not both, and neither beside --factor")
    if save_model and save_model.suffix.lower() != ".synth":
        raise ValueError(f"--save-model needs a name that ends in .synth; got {save_model}")
    request: dict[str, Any] = {
        "given": {name: _value_or_range(value) for name, value in pairs(given, "--given").items()},
        "quotas": quota[0] if quota and len(quota) == 1 and "=" not in quota[0] else _amounts(quota, "--quota"),
        "scale": _amounts(scale, "--scale"),
        "period": _period(period),
    }
    holdout = None
    options = {name: _literal(value) for name, value in pairs(option, "--option").items()}
    if file.suffix.lower() == ".synth":
        for_fitting = {"method": method, "option": option, "save_holdout": save_holdout, **layout.given()}
        if unusable := [flag(name) for name, value in for_fitting.items() if value]:
            raise ValueError(f"a saved model is already fitted, so it takes no {' or '.join(unusable)}")
        model = sm.load(file, device=device)
        if not hasattr(model, "sample"):
            raise ValueError(f"{file} holds a classifier, which generates nothing")
        _require_outputs([output], inputs, is_database=model.schema_.kind == "database")
    else:
        model = _unfitted(method or DEFAULT_METHOD, {"random_state": seed, "time_limit": time_limit, **options})
        if save_model and model.holds_real_data:
            raise ValueError(f"{model.name} holds real data, so it cannot be saved")
        if not (holds_tables(file) or sheet_names(file)):  # it is one table, so a bad output is refused unread
            _require_outputs([output, save_holdout], inputs, is_database=False)
        is_for_tables = not is_folder_name(output) or not output.suffix
        real = read_real(file, reading, layout, may_be_tables=is_for_tables)
        _require_outputs([output, save_holdout], inputs, is_database=isinstance(real, dict))
        if isinstance(real, dict) and (rows or entities or any(request.values())):
            raise ValueError("a database is sampled whole, and takes only --factor for its size")
        if isinstance(real, dict) and model.name != DEFAULT_METHOD:
            raise ValueError(f"generate writes a database only with the default method, {DEFAULT_METHOD}")
        if model.kinds == ("table",) and any(request.values()):
            # A control fits at once, so a bad request is refused before the long training.
            as_table: dict[str, Any] = layout.keywords() | {"kind": "table", "time": None, "entity": None}
            with warnings.catch_warnings(action="ignore"):
                sm.generator("independent").fit(real, **as_table).sample(0, **request)
        if save_holdout:
            whole, (real, holdout) = real, _set_aside(real, layout, seed)
            # A database is not scaled back up, since that would grow the tables that were not split too.
            if not (isinstance(real, dict) or rows or entities or any(request.values())):
                rows, factor = round((factor or 1) * len(whole)), None
        model.use_device(device).fit(real, **layout.keywords())
    _describe_model(model, file)
    if save_model:
        model.save(save_model)
        say(f"Saved the model as {save_model}.")
    size = {"entities": entities} if factor is None else {"factor": factor}
    synthetic = model.sample(rows, **size, **request, random_state=seed)
    if model.quota_report_ and not model.quota_report_.shortfall:  # a shortfall has come as a warning
        say(str(model.quota_report_))
    _write(synthetic, output, file, raw)
    say(f"Wrote {count_rows(synthetic):,} rows from {model.name} to {output}.")
    if save_holdout and holdout is not None:
        _write(holdout, save_holdout, file, raw)
        say(f"{count_rows(holdout):,} real rows are in {save_holdout}. Keep it private: it is for evaluate --holdout.")


def _unfitted(method: str, options: dict[str, Any]) -> Any:
    from synthmark.generators.base import Generator

    if not isinstance(sm.generator(method), Generator):
        raise ValueError(f"{method} can be compared, but generate needs a method that extends synthmark's Generator")
    model = sm.generator(method, **options)
    if model.is_control:
        raise ValueError(f"{model.name} is a control: it hands out real data, so generate does not offer it")
    return model


def _require_outputs(outputs: list[Path | None], inputs: list[Path | None], is_database: bool) -> None:
    from synthmark.io.files import require_writable

    for output in filter(None, outputs):
        if is_database:
            require_safe_database(output, inputs)
        else:
            require_writable(output)
            require_safe_outputs([output], inputs)


def _set_aside(real: Any, layout: LayoutOptions, seed: int | None) -> tuple[Any, Any]:
    """The data to fit on, and the holdout."""
    from synthmark.runtime.seeds import rng_from
    from synthmark.schema.database.inference import prepare_database
    from synthmark.schema.database.splits import split_by_subject
    from synthmark.schema.holdout import HOLDOUT_SHARE, set_aside

    if isinstance(real, dict):
        return split_by_subject(prepare_database(real, **layout.keywords()), HOLDOUT_SHARE, rng_from(seed))
    return set_aside(real, layout.keywords(), seed)


def _describe_model(model: Any, file: Path) -> None:
    """Says how the data was read, and what is kept and withheld."""
    from synthmark.schema.summary import HOW_TO_OVERRULE

    schema = model.schema_
    if schema.kind == "database":
        say(f"{file.name}: read as a database of {len(schema.names)} tables.")
        for key in schema.foreign_keys:
            say(f"  {key}")
        if schema.reference:
            say(f"Kept as they are, as reference data: {', '.join(schema.reference)}. A schema file can overrule that.")
    else:
        describe(file.name, schema)
    if schema.withheld:
        say(schema.withheld)
        say(
            "To overrule: save the schema with `inspect -o`, and edit it."
            if schema.kind == "database"
            else HOW_TO_OVERRULE
        )
    if model.follows_real_course:
        say(f"{model.name} follows the real course by design, so its output tells roughly what happened when.")


def _write(data: Any, path: Path, source: Path, raw: bool) -> None:
    from synthmark.io.databases import write_tables
    from synthmark.io.files import write

    if isinstance(data, dict):
        write_tables(data, path, file_format(source), raw)
    else:
        write(data, path, raw=raw)


def _value_or_range(text: str) -> Any:
    return tuple(end or None for end in text.split("..", 1)) if ".." in text else text


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _amounts(texts: list[str] | None, option: str) -> dict[str, dict[Any, Any]] | None:
    amounts: dict[str, dict[Any, Any]] = {}
    for text in texts or []:
        column, _, rest = text.partition("=")
        value, colon, amount = rest.rpartition(":")
        if not colon:
            raise ValueError(f"{option} takes COL=VALUE:NUMBER; got {text!r}")
        amounts.setdefault(column, {})[_value_or_range(value)] = _literal(amount)
    return amounts or None


def _period(text: str | None) -> Any:
    if text is None:
        return None
    column, _, days = text.rpartition("=")
    return {column: _value_or_range(days)} if column else _value_or_range(days)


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
        say(f"A network {INSTALL_HINT}.")
