"""Results in the terminal. Users' text goes in as text, never as markup or control codes."""

import re
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from synthmark.report.page import Table

_STYLES = {"best": "bold green", "muted": "dim", "reference": "italic"}
_GAP = 2  # between columns
_WRAPPED_WIDTH = 28  # longer text may wrap, down to this width


def _text(words: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", words), style)


def say(words: str, style: str = "", *, error: bool = False) -> None:
    Console(stderr=error).print(_text(words, style), soft_wrap=True)


def show(table: Table) -> None:
    """A table that is wider than the terminal comes in parts, each with the first column. No figure is cut."""
    console = Console()
    widths = [_least_width(table, i) for i in range(len(table.headings))]
    for part in _parts(widths, console.width):
        shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
        for i in part:
            is_text = i in table.text_columns
            wraps = is_text and any(cell_len(row[i]) > widths[i] for row in table.rows)
            limits: dict[str, Any] = {"min_width": widths[i]} if wraps and i else {"width": widths[i]}
            shown.add_column(
                _text(table.headings[i]), justify="left" if is_text else "right", overflow="fold", **limits
            )
        for number, row in enumerate(table.rows):
            shown.add_row(*(_text(row[i]) for i in part), style=_STYLES.get((table.styles or {}).get(number, "")))
        console.print(shown, "")


def _least_width(table: Table, column: int) -> int:
    """Headings break between words, and so does long text."""
    longest = max((cell_len(row[column]) for row in table.rows), default=0)
    if column in table.text_columns:
        longest = min(longest, _WRAPPED_WIDTH)
    return max([longest, 1, *map(cell_len, table.headings[column].split())])


def _parts(widths: list[int], room: int) -> list[list[int]]:
    """The columns in as few runs of about equal number as fit, each behind column 0."""
    others = range(1, len(widths))
    parts = [[0]]
    for count in others:
        size = -(-len(others) // count)
        parts = [[0, *others[start : start + size]] for start in range(0, len(others), size)]
        if all(sum(widths[i] + _GAP for i in part) - _GAP <= room for part in parts):
            break
    return parts
