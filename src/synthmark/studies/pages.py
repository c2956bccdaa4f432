"""What the studies' pages share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import colour, floats, grid
from synthmark.report.page import Record, Table, figure_text

_MARGINS, _GAP = 2, 2  # characters that a terminal table takes beside its cells, and between two of them


def with_deviation(pair: Sequence[float | None], digits: int) -> str:
    """A mean, and its standard deviation if it has one."""
    mean, deviation = pair
    return figure_text(mean, digits) + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def beside(ours: float | str, paper: float | None, digits: int) -> str:
    """Our figure, and the paper's in brackets."""
    text = ours if isinstance(ours, str) else figure_text(ours, digits)
    return text + ("" if paper is None else f" ({figure_text(paper, digits)})")


def in_parts(table: Table, width: int) -> list[Table]:
    """The fewest tables that fit a terminal so wide. Each repeats the text columns. Headings wrap; cells do not."""

    def needed(columns: list[int]) -> int:
        sizes = [max(map(len, [*table.headings[j].split(), *(row[j] for row in table.rows)])) for j in columns]
        return sum(sizes) + _GAP * (len(columns) - 1) + _MARGINS

    labels = list(table.text_columns)
    figures = np.arange(len(labels), len(table.headings))
    for count in range(1, len(figures) + 1):
        parts = [labels + columns.tolist() for columns in np.array_split(figures, count)]
        if max(map(needed, parts)) <= width:
            break
    return [
        table._replace(headings=[table.headings[j] for j in part], rows=[[row[j] for j in part] for row in table.rows])
        for part in parts
    ]


def clouds(panels: Record, columns: int) -> Figure:
    """By title, a real and a synthetic cloud on axes of their own."""
    figure, axes = grid(len(panels), columns, min(2.6, 10 / columns))
    for panel, (title, sides) in zip(axes, panels.items(), strict=True):
        for i, points in enumerate(sides):
            panel.scatter(*floats(points).T, s=4, alpha=0.5, linewidths=0, color=colour(2 * i))
        panel.set(title=title, xticks=[], yticks=[])
    return figure
