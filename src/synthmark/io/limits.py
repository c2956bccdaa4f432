"""How large a data set may be. Past these, work is refused before it starts."""

MAX_COLUMNS = 2000
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_CATEGORIES = 100_000  # in one column
MAX_FILE_BYTES = 2 * 10**9  # of text or of a workbook, unpacked
# Bytes for each cell, beyond the frames that the caller holds. See bench/accuracy/memory.py.
FIT_BYTES, SAMPLE_BYTES, EVALUATE_BYTES = 30, 24, 24
EXACT_INTEGERS = 2**53  # float64 holds every whole number up to this


def require_size(rows: int, columns: int, name: str = "it") -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}; are its rows and columns swapped?"
        )
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{name} has {rows:,} rows of {columns:,} columns, past the limit of {MAX_CELLS:,} cells; take a sample"
        )


def require_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"it holds more than the limit of {MAX_FILE_BYTES / 1e9:g} GB; take a sample, or save it as Parquet"
        )
