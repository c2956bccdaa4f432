"""The parts that a report is made of, for HTML and for the terminal."""

import re
from typing import Any, NamedTuple

Record = dict[str, Any]


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    styles: dict[int, str] | None = None  # by row: "best", "failed", "muted" or "reference"
    text_columns: tuple[int, ...] = (0,)
    links: dict[int, str] | None = None  # by row: where its first cell leads, relative to the page


class Section(NamedTuple):
    title: str
    how: str  # how to read it
    table: Table | None = None
    figure: Any = None
    notes: tuple[str, ...] = ()


def verdict_lines(record: Record) -> list[str]:
    """The sentences under the headline, with one for all the methods that were skipped for one reason."""
    lines: list[str] = []
    skipped: dict[str, list[str]] = {}
    for line in record["verdict"]:
        if found := re.fullmatch(r"(\S+) was skipped: it (.*)", line):
            skipped.setdefault(found[2], []).append(found[1])
        else:
            lines.append(line)
    for reason, names in skipped.items():
        lines.append(f"{', '.join(names)} {'was skipped: it' if len(names) == 1 else 'were skipped: each'} {reason}")
    return lines


def figure_text(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"
