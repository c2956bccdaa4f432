"""What the commands do differently for a database."""

from pathlib import Path
from typing import Any

from synthmark.cli.options import LayoutOptions, ReadingOptions


def read_real(path: Path, reading: ReadingOptions, layout: LayoutOptions, may_be_tables: bool = True) -> Any:
    """One table, or {name: DataFrame}. A workbook is a database if its sheets have keys to each other."""
    from synthmark.io.databases import holds_tables, read_tables, sheet_names
    from synthmark.schema.database.declaration import declares_a_database
    from synthmark.schema.database.key_detection import find_foreign_keys, find_primary_key

    if holds_tables(path) or (layout.schema and declares_a_database(layout.schema)):
        return read_tables(path, **reading.keywords())
    if may_be_tables and not layout.schema and not reading.sheet and len(sheet_names(path)) > 1:
        try:
            tables = read_tables(path, **reading.keywords())
        except ValueError:  # its other sheets may be notes; read as one table, it says what is wrong with that one
            return reading.read(path)
        if find_foreign_keys(tables, {name: find_primary_key(name, tables) for name in tables}):
            return tables
    return reading.read(path)


def read_tables_like(real: dict[str, Any], path: Path, reading: ReadingOptions) -> dict[str, Any]:
    """A database that goes with the real one. Its files may be saved as the real ones were, or as `generate` saves."""
    from synthmark.io.databases import read_tables, table_files
    from synthmark.io.files import read_like

    options = reading.keywords()
    if not path.is_dir():
        return read_tables(path, **options)
    return {
        name: read_like(real[name], file, **options) if name in real else reading.read(file)
        for name, file in table_files(path).items()
    }


def count_rows(data: Any) -> int:
    """Of a table, or of all a database's tables."""
    return sum(map(len, data.values())) if isinstance(data, dict) else len(data)


def source_files(path: Path | None) -> list[Path | None]:
    """The path, and for a folder the files of its tables: all that an output must not replace."""
    from synthmark.io.databases import table_files

    return [path, *table_files(path).values()] if path and path.is_dir() else [path]


def require_safe_database(output: Path, inputs: list[Path | None]) -> None:
    """Raises ValueError unless a database can be written there, and replaces none of the inputs."""
    from synthmark.cli.outputs import require_safe_outputs
    from synthmark.execution.folder import require_writable_folder
    from synthmark.io.databases import is_folder_name, require_room_for_tables

    if any(source and source.exists() and output.exists() and output.samefile(source) for source in inputs):
        raise ValueError(f"{output} is the input, and would be overwritten; choose another name")
    require_room_for_tables(output)
    if is_folder_name(output):
        require_writable_folder(output.parent)
    else:
        require_safe_outputs([output], inputs)


def file_format(source: Path) -> str:
    """The ending of the files in an output folder: that of the input folder's, if they agree, or else .csv."""
    from synthmark.io.databases import table_files

    endings = {file.suffix.lower() for file in table_files(source).values()} if source.is_dir() else set()
    return endings.pop() if len(endings) == 1 and endings <= {".tsv", ".parquet", ".xlsx"} else ".csv"
