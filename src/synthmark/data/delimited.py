"""From a text file to a grid of text cells."""

import csv
import re
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.data import limits

_SNIFFED_CHARACTERS = 200_000
_MOSTLY = 0.9


def text_cells(path: Path, encoding: str | None, separator: str | None) -> list[pa.ChunkedArray]:
    text = _text_of(path, encoding)
    separator = separator or _separator(_sample(text))
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    try:
        return _cells(text, separator)
    except ValueError:
        if f'{separator} "' not in text:
            raise
        return _cells(re.sub(f'{re.escape(separator)} +"', f'{separator}"', text), separator)  # spaces hid its quotes


def _text_of(path: Path, encoding: str | None) -> str:
    limits.require_bytes(path.stat().st_size)
    content = bytearray()
    with pa.input_stream(path) as stream:  # it unpacks .gz, .bz2 and .zst
        while block := stream.read(1 << 24):
            content += block
            limits.require_bytes(len(content))
    text = _decoded(content, encoding).lstrip("\ufeff").rstrip("\0\x1a")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    if not text or text.isspace():
        raise ValueError("it is empty")
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<[?!a-zA-Z]+[ >]', text):
        raise ValueError("it holds JSON or markup, not rows of cells; save it as CSV or Parquet")
    return text


def _decoded(content: bytearray, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    if encoding:
        return content.decode(encoding)
    if match := from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=np.inf).best():
        return str(match)
    # A guess among all code pages turns Genève into Genčve, so only the commonest is taken. Other scripts show as runs.
    if re.search(rb"[\x80-\xff]{4}|\x00", content):
        raise ValueError(
            "it is not text in Unicode or Windows-1252; if it is text, name its encoding with encoding= (--encoding)"
        )
    return content.decode("cp1252")


def _sample(text: str) -> str:
    return text[: text.find("\n", _SNIFFED_CHARACTERS) + 1 or None]


def _separator(sample: str) -> str:
    """A space stands for columns that are lined up with any number of them."""
    import duckdb

    # Quoted cells say nothing of the separator, and a stray quote or a cut-off last line would mislead the sniffer.
    lines = [line for line in re.sub(r'"[^"\n]*"|"', "q", sample).split("\n") if line.strip()]
    if lines and "," not in lines[0] and all(re.fullmatch(r"\s*[-+]?\d+(,\d+)?\s*", line) for line in lines[1:] or "?"):
        return ";"  # one column, whose commas are in its numbers
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "sample.csv")
        copy.write_text("\n".join(lines[: max(len(lines) - 1, 2)]) + "\n", encoding="utf-8")
        query = (
            "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true, quote = '\"', comment = '')"
        )
        try:
            (separator,) = duckdb.connect().execute(query, [str(copy)]).fetchall()[0]
        except duckdb.Error as error:
            raise ValueError(f"its rows have no separator in common ({str(error).splitlines()[0]})") from None
    if np.mean([separator in line for line in lines]) >= 0.5:
        return separator
    words = [line.split() for line in lines]
    has_numbers = np.mean(
        [any(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", word) for word in row) for row in words[1:]] or [False]
    )
    return " " if len({len(row) for row in words}) == 1 and len(words[0]) > 1 and has_numbers > _MOSTLY else separator


def _cells(text: str, separator: str) -> list[pa.ChunkedArray]:
    import pyarrow.csv

    width, text = _from_the_header(text, separator)
    limits.require_size(text.count("\n"), width)
    names, misfits = [str(i) for i in range(width)], []

    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}"):
            misfits.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=width > 1, invalid_row_handler=skip_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if misfits:
        row = misfits[0]
        raise ValueError(f"row {row.number} has {row.actual_columns} cell(s), not {width}: {row.text[:80]!r}")
    if width > 1 and '"' in text and table.num_rows < text.count("\n"):
        _refuse_open_quotes(table, separator)
    return list(table.columns)


def _refuse_open_quotes(table: pa.Table, separator: str) -> None:
    """One that is never closed swallows whole rows, and what is left can still have the right width."""
    for column in table.columns:
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            inner = [line.count(separator) for line in cell.split("\n")[1:-1]]
            if inner == [table.num_columns - 1] * len(inner) and sum(inner) > 3:
                raise ValueError(f"the quote before {cell[:30]!r} is not closed")


def _from_the_header(text: str, separator: str) -> tuple[int, str]:
    """The usual row's width, and the text without the narrower title lines above the table."""
    lines = _sample(text).split("\n")
    reader, rows, start = csv.reader((line + "\n" for line in lines), delimiter=separator), [], 0
    try:
        for cells in reader:
            if filled := max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0):
                rows.append((start, cells, filled))
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {start + 1} has a quote that is not closed, or a cell of over {csv.field_size_limit():,} characters"
        ) from None
    if not rows:
        raise ValueError("it is empty")
    width = int(np.bincount([len(cells) for _, cells, _ in rows[len(rows) > 1 :]]).argmax())
    used = max(filled for _, cells, filled in rows if len(cells) == width)
    # The header and the rows may differ in separators at their ends.
    place = next(i for i, (_, cells, filled) in enumerate(rows) if len(cells) == width or used <= filled <= width)
    first, cells, filled = rows[place]
    above = rows[place - 1] if place else None
    if above and above[0] == first - 1 and above[2] > 1 and abs(above[2] - used) == 1 and any(map(_is_number, cells)):
        raise ValueError(f"its header has {above[2]} names, and the rows below it have {used} cells")
    rest = text[sum(map(len, lines[: first + 1])) + first :]
    if len(cells) == width:
        return width, lines[first] + rest
    return width, lines[first].rstrip(separator + " ") + separator * (width - filled) + rest


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) is not None
