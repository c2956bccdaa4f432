"""From a text file to a grid of text cells."""

import csv
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.io import limits
from synthmark.io.csv_writer import FORMULA

# A guess among all code pages turns Genève into Genčve, so only the commonest is a candidate.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NAME_THE_ENCODING = "name its encoding with encoding= (--encoding)"
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 200_000  # enough to reach past titles, even in a wide table
_SAMPLE_LINES = 1000  # in which the separator and the header are looked for
_SNIFFED_LINES = 60  # the sniffer is slow, so it gets fewer
_LINED_UP_SHARE = 0.9  # of rows with a number among their words; prose has far fewer
_PROSE_SEPARATORS = 3  # so many in a quoted cell's inner lines may be commas in prose
_BLOCK_BYTES = 1 << 24  # no row may be longer


def read_cells(path: Path, encoding: str | None, separator: str | None) -> tuple[list[pa.ChunkedArray], str]:
    """The file's columns as text, from the header on, and its separator."""
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and not re.fullmatch(r"[\x01-\t -!#-~]", separator):
        raise ValueError(f"separator must be one ASCII character, and no quote; got {separator!r}")
    text = _text_of(path, encoding)
    separator = separator or _find_separator(_sample(text), ".tsv" in path.name.lower())
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    try:
        columns = _cells(text, separator)
    except ValueError:
        if f'{separator} "' not in text:
            raise
        columns = _cells(re.sub(f'{re.escape(separator)} +"', f'{separator}"', text), separator)  # spaces hid quotes
    if "=" in text:  # exports write ="01067" so that a spreadsheet keeps the zero
        columns = [_replace_where(column, "=", '^="([^"]*)"$') for column in columns]
    if "'" in text:
        columns = [_replace_where(column, "'", f"^'({FORMULA})") for column in columns]
    return columns, separator


def _replace_where(column: pa.ChunkedArray, start: str, pattern: str) -> pa.ChunkedArray:
    """Puts the pattern's first group in its place. It can match only where a cell has `start`."""
    if not pc.any(pc.starts_with(column, start)).as_py():
        return column
    return pc.replace_substring_regex(column, pattern, r"\1", max_replacements=1)


def _text_of(path: Path, encoding: str | None) -> str:
    limits.require_bytes(path.stat().st_size)
    blocks = []
    with path.open("rb") as file, pa.input_stream(file, _COMPRESSIONS.get(path.suffix.lower())) as stream:
        while block := stream.read(_BLOCK_BYTES):
            blocks.append(block)
            limits.require_bytes(sum(map(len, blocks)))
    content = b"".join(blocks)
    del blocks
    text = content.decode(encoding) if encoding else _decode(content, path)
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise ValueError("it is empty")
    if "\0" in text:
        raise ValueError(f"it holds NUL characters, so it may be damaged; if it is not, {_NAME_THE_ENCODING}")
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<[?!a-zA-Z]+[ >]', text):
        raise ValueError("it holds JSON or markup, not rows of cells; save it as CSV or Parquet")
    return text


def _decode(content: bytes, path: Path) -> str:
    import chardet

    found = chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
    )
    if found["encoding"] is None:
        raise ValueError(f"it is not text in Unicode or Windows-1252; if it is text, {_NAME_THE_ENCODING}")
    text = content.decode(found["encoding"])
    if found["encoding"] == "cp1252":
        _report_windows_1252(text, path)
    return text


def _report_windows_1252(text: str, path: Path) -> None:
    """Nearly any bytes are valid in it, so the user must judge by a word. No Western one has four accents in a row."""
    if foreign := re.search(r"[^\x00-\x7f]{4,20}", text):
        raise ValueError(f"it is not Unicode, and as Windows-1252 it has the word {foreign[0]!r}; {_NAME_THE_ENCODING}")
    if accent := re.search(r"[^\x00-\x7f]+\w{0,20}", text):
        word = re.split(r"\W", text[max(accent.start() - 20, 0) : accent.start()])[-1] + accent[0]
        warnings.warn(
            f"{path} is not Unicode, and was read as Windows-1252 (cp1252); if {word!r} is wrong, {_NAME_THE_ENCODING}",
            stacklevel=6,
        )


def _sample(text: str) -> str:
    return text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]


def _find_separator(sample: str, is_tsv: bool) -> str:
    """A space stands for columns that are lined up with any number of them."""
    if is_tsv and "\t" in sample:
        return "\t"
    # Quoted cells say nothing of the separator, and a stray quote would mislead the sniffer.
    unquoted = re.sub(r'"[^"\n]*"|["\']', "q", sample)
    lines = [line for line in unquoted.split("\n")[:_SAMPLE_LINES] if line.strip()] or [""]
    if "," not in lines[0] and all(re.fullmatch(r"\s*[-+]?\d+(,\d+)?\s*", line) for line in lines[1:] or "?"):
        return ";"  # one column, whose commas are in its numbers
    candidates = _separator_candidates(lines)
    if not candidates:
        return " " if _is_lined_up(lines) else ","
    if len(candidates) == 1:
        return candidates[0]

    import clevercsv  # slow to import, and most files never get here

    dialect = clevercsv.Detector().detect("\n".join(lines[:_SNIFFED_LINES]), candidates, method="consistency")
    if dialect is None or not dialect.delimiter:
        raise ValueError(f"its separator could be any of {candidates}; name it with separator= (--separator)")
    return dialect.delimiter


def _separator_candidates(lines: list[str]) -> list[str]:
    """Those that every line has equally often; else those of most rows; else those of the first line."""
    steady = [mark for mark in _SEPARATORS if mark in lines[0] and len({line.count(mark) for line in lines}) == 1]
    rows = lines[len(lines) // 2 :]  # past any titles
    common = [mark for mark in _SEPARATORS if np.mean([mark in row for row in rows]) >= 0.5]
    candidates = steady or common or [mark for mark in _SEPARATORS if mark in lines[0]]
    if len(candidates) > 1 and not any(re.search(r",(?! )", line) for line in lines):
        return [mark for mark in candidates if mark != ","]  # these commas are punctuation
    return candidates


def _is_lined_up(lines: list[str]) -> bool:
    """Whether every line has the same number of words, and nearly every row has a number among them."""
    rows = [line.split() for line in lines]
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    has_number = [any(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", word) for word in row) for row in rows[1:]]
    return bool(np.mean(has_number) > _LINED_UP_SHARE)


class _Row(NamedTuple):
    line: int
    cells: list[str]
    filled: int  # its width, less the empty cells at its end


def _cells(text: str, separator: str) -> list[pa.ChunkedArray]:
    import pyarrow.csv

    width, text = _from_the_header(text if text.endswith("\n") else text + "\n", separator)
    lines = text.count("\n")
    limits.require_size(lines, width)
    names = [str(i) for i in range(width)]
    misfits = []

    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}"):
            misfits.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=width > 1, invalid_row_handler=skip_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if '"' in text:
        _refuse_open_quotes(text if table.num_rows < lines else text[text.rfind("\n", 0, -1) + 1 :], separator, width)
    if misfits:
        row = misfits[0]
        raise ValueError(f"row {row.number} has {row.actual_columns} cell(s), not {width}: {row.text[:80]!r}")
    return list(table.columns)


def _refuse_open_quotes(text: str, separator: str, width: int) -> None:
    """A quote that is never closed swallows whole rows, and what is left can still have the right width."""
    mark = re.escape(separator)
    for quoted in re.finditer(rf'"(?<![^{mark}\n]")(?P<cell>(?:[^"]++|"")*+)(?P<end>" *(?=[{mark}\n]))?', text):
        cell = quoted["cell"]
        if "\n" not in cell:
            continue
        inner = [line.count(separator) for line in cell.split("\n")[1:-1]]
        holds_rows = set(inner) == {width - 1} and sum(inner) > _PROSE_SEPARATORS
        if holds_rows or not quoted["end"]:
            raise ValueError(f"the quote before {cell[:30]!r} is not closed")


def _from_the_header(text: str, separator: str) -> tuple[int, str]:
    """The usual row's width, and the text without the narrower title lines above the table."""
    lines = _sample(text).split("\n")[:_SAMPLE_LINES]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator)
    rows, start = [], 0
    try:
        for cells in reader:
            if filled := max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0):
                rows.append(_Row(start, cells, filled))
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {start + 1} has a quote that is not closed, or a cell of over {csv.field_size_limit():,} characters"
        ) from None
    if not rows:
        raise ValueError("it is empty")
    body = rows[1:] or rows
    width = int(np.bincount([len(row.cells) for row in body]).argmax())
    used = max(row.filled for row in rows if len(row.cells) == width)
    # The header and the rows may differ in separators at their ends.
    index = next(i for i, row in enumerate(rows) if len(row.cells) == width or used <= row.filled <= width)
    first, cells, filled = rows[index]
    if index and any(map(_is_number, cells)):
        above = rows[index - 1]
        if above.line == first - 1 and above.filled > 1 and abs(above.filled - used) == 1:
            raise ValueError(f"its header has {above.filled} names, and the rows below it have {used} cells")
    if first == 0 and len(cells) == width:
        return width, text
    rest = text[sum(map(len, lines[: first + 1])) + first :]
    if len(cells) == width:
        return width, lines[first] + rest
    return width, lines[first].rstrip(separator + " ") + separator * (width - filled) + rest


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) is not None
