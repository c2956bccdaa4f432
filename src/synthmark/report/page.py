"""The parts that a report is made of, for HTML and for the terminal."""

from typing import Any, NamedTuple

Record = dict[str, Any]


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    styles: dict[int, str] | None = None  # by row: "best", "muted" or "reference"
    text_columns: tuple[int, ...] = (0,)


class Section(NamedTuple):
    title: str
    how: str  # how to read it
    table: Table | None = None
    figure: Any = None
    notes: tuple[str, ...] = ()


def figure_text(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"
