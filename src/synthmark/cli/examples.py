"""`example`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from synthmark.cli.common import command, say
from synthmark.cli.databases import count_rows

Example = StrEnum("Example", ["table", "series", "database"])


@command
def example(
    kind: Annotated[Example, typer.Argument(help="The kind of data.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help="A new .csv, .parquet or .xlsx file; a folder or .sqlite."),
    ],
) -> None:
    """Write a small real data set to try the other commands on."""
    from synthmark.io import examples
    from synthmark.io.databases import write_tables
    from synthmark.io.files import write

    if output.exists():
        raise ValueError(f"{output} exists, and may be your own data; name another file")
    if kind == "database":
        data, credit = examples.example_database()
        write_tables(data, output)
    else:
        data, _, credit = examples.example(kind)
        write(data, output)
    say(f"Wrote {count_rows(data):,} rows to {output}: {credit}.")
