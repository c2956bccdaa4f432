"""`inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from synthmark.cli.common import command, say
from synthmark.cli.databases import count_rows, read_real, source_files
from synthmark.cli.options import LayoutOptions, ReadingOptions
from synthmark.cli.outputs import require_safe_outputs


@command
def inspect(
    file: Annotated[Path, typer.Argument(help="Real data: CSV, TSV, Parquet or xlsx; or a folder of them, or SQLite.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.toml", help="Save the schema, to edit and pass as --schema."),
    ] = None,
    *,
    layout: LayoutOptions,
    reading: ReadingOptions,
) -> None:
    """Show how the data is understood, and what will be withheld."""
    from synthmark.schema.inspection import understand

    require_safe_outputs([output], source_files(file))
    if output and output.exists():
        raise ValueError(f"{output} exists, and may hold your edits; remove it, or name another file")
    real = read_real(file, reading, layout)
    schema = understand(real, **layout.keywords()).schema
    say(f"{file.name}: {count_rows(real):,} rows.")
    say(str(schema))
    if output:
        schema.save(output)
        say(f"Saved the schema as {output}. Edit it, and pass it as --schema.")
