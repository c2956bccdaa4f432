"""`inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from synthmark.cli.common import command, say
from synthmark.cli.options import LayoutOptions, ReadingOptions
from synthmark.cli.outputs import require_safe_outputs


@command
def inspect(
    file: Annotated[Path, typer.Argument(help="Real data: CSV, TSV, Parquet or xlsx.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.toml", help="Save the schema, to edit and pass as --schema."),
    ] = None,
    *,
    layout: LayoutOptions,
    reading: ReadingOptions,
) -> None:
    """Show how the data is understood, and what will be withheld."""
    from synthmark.schema.inference import prepare

    require_safe_outputs([output], [file])
    if output and output.exists():
        raise ValueError(f"{output} exists, and may hold your edits; remove it, or name another file")
    real = reading.read(file)
    schema = prepare(real, **layout.keywords()).schema
    say(f"{file.name}: {len(real):,} rows.")
    say(str(schema))
    if output:
        schema.save(output)
        say(f"Saved the schema as {output}. Edit it, and pass it as --schema.")
