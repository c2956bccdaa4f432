"""Results in the terminal. Users' text goes in as text, never as markup or control codes."""

import re

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from synthmark.report.page import Table

_STYLES = {"best": "bold green", "muted": "dim", "reference": "italic"}


def _text(words: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", words), style)


def say(words: str, style: str = "", *, error: bool = False) -> None:
    Console(stderr=error).print(_text(words, style), soft_wrap=True)


def show(table: Table) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, heading in enumerate(table.headings):
        is_text = i in table.text_columns
        longest = max(len(word) for cell in [heading, *(row[i] for row in table.rows)] for word in cell.split() or [""])
        width = None if is_text else max(longest, *(len(row[i]) for row in table.rows))
        shown.add_column(_text(heading), justify="left" if is_text else "right", no_wrap=i == 0, width=width)
    for i, row in enumerate(table.rows):
        shown.add_row(*map(_text, row), style=_STYLES.get((table.styles or {}).get(i, "")))
    Console().print(shown)
