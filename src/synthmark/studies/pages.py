"""What the studies' pages share."""

from matplotlib.figure import Figure

from synthmark.report.drawing import colour, floats, grid
from synthmark.report.page import Record, figure_text


def with_deviation(pair: list[float | None], digits: int) -> str:
    """A mean, and its standard deviation if it has one."""
    mean, deviation = pair
    return figure_text(mean, digits) + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def beside(ours: float | str, paper: float | None, digits: int) -> str:
    """Our figure, and the paper's in brackets."""
    text = ours if isinstance(ours, str) else figure_text(ours, digits)
    return text + ("" if paper is None else f" ({figure_text(paper, digits)})")


def clouds(panels: Record, columns: int) -> Figure:
    """By title, a real and a synthetic cloud on axes of their own."""
    figure, axes = grid(len(panels), columns, min(2.6, 10 / columns))
    for panel, (title, sides) in zip(axes, panels.items(), strict=True):
        for i, points in enumerate(sides):
            panel.scatter(*floats(points).T, s=4, alpha=0.5, linewidths=0, color=colour(2 * i))
        panel.set(title=title, xticks=[], yticks=[])
    return figure
