"""The look that all figures share, and their way into a page."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

REAL = "#22272e"
COLOURS = ["#2f6fdb", "#e07b1a", "#1f9e89", "#b8479b", "#8a6d3b", "#7b5cd6", "#c0392b"]
COLOURS += ["#7a9a01", "#17a5d3", "#d4b106", "#f0779a", "#14532d", "#1e2a78", "#6b1d3f", "#5f7d8c"]
MUTED = "#9aa3af"
WIDTH = 11.0

_STYLE: Any = {
    "text.parse_math": False,  # a $ in a column's name is a dollar
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colour(side: int) -> str:
    """Side 0 is the real data."""
    return REAL if side == 0 else COLOURS[(side - 1) % len(COLOURS)]


def palette(names: Iterable[str]) -> dict[str, str]:
    """One colour for each name, to be used in every figure of a report. The first get the clearest."""
    return {name: colour(side) for side, name in enumerate(dict.fromkeys(["real", *names]))}


def short(name: str, length: int = 34) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"


def floats(values: Any) -> np.ndarray:
    return np.array(values, float)


def grid(panels: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, panels)
    rows = -(-panels // columns)
    figure = Figure(figsize=(min(WIDTH, 5.5 * columns), rows * height + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).ravel())
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def log_scale(axis: Any) -> None:
    """With plain labels, since the usual ones are written in the math markup that is switched off."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def legend_above(figure: Figure, axes: Any) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=8)


def data_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
