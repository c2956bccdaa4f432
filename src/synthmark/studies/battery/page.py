"""The page of `synthmark reproduce battery`: the paper's Table 2 and Figure 7."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import MUTED, colour, grid, legend_above, log_scale
from synthmark.report.page import Record, Section, Table, figure_text
from synthmark.studies.pages import clouds, with_deviation

_PAPER_ITERATIONS = (100, 1000, 10_000)


def summary(record: Record) -> Table:
    rows = []
    for cell, methods in record["cells"].items():
        for label, row in methods.items():
            losses = [figure_text(row[name], 3) for name in ("reconstruction", "moments")]
            scores = [with_deviation(row[name], 4) for name in ("change", "dunn", "silhouette")]
            rows.append([cell, label, *losses, *scores, figure_text(row["fit_seconds"], 1)])
    headings = ["Cell", "Method", "Embedding loss", "Moment loss", "Rate of change", "Dunn", "Silhouette", "Fit s"]
    styles = {i: "muted" for i, row in enumerate(rows) if row[1] not in (*record["stages"], "trees")}
    return Table(headings, rows, styles, (0, 1))


def sections(record: Record) -> Iterator[Section]:
    how = "Lower is better. Dashed grey lines are the paper's cells."
    yield Section("The silhouette as training goes on", how, figure=_silhouettes(record))
    how = (
        f"Means and standard deviations over {record['settings']['map_seeds']} t-SNE maps. The rate of change is given "
        "only where a map is linear enough (R² of 0.7). Grey rows are controls: bootstrap is a copy."
    )
    yield Section("Table 2: our cells", how, summary(record))
    rows = [
        [cell, f"{steps:,}", *(figure_text(values[i], 4) for values in scores.values())]
        for cell, scores in record["published"].items()
        for i, steps in enumerate(_PAPER_ITERATIONS)
    ]
    table = Table(["Cell", "Iterations", "Training loss", "Rate of change", "Dunn", "Silhouette"], rows)
    yield Section("Table 2: the paper's cells", "It does not say which of TimeGAN's losses it shows.", table)
    shown = [*record["stages"], "trees", "shuffle"]
    maps = {
        f"{cell}: {label}": row["map"]
        for cell, rows in record["cells"].items()
        for label, row in rows.items()
        if label in shown
    }
    yield Section("Figure 7: the maps", "Each point is a window; real ones are black.", figure=clouds(maps, len(shown)))


def _silhouettes(record: Record) -> Figure:
    figure, (panel,) = grid(1, 1, 3.4)
    for scores in record["published"].values():
        panel.plot(_PAPER_ITERATIONS, scores["silhouette"], color=MUTED, linestyle="--")
    for i, (cell, rows) in enumerate(record["cells"].items()):
        means = [rows[label]["silhouette"][0] if label in rows else np.nan for label in record["stages"]]
        panel.plot(record["settings"]["iterations"], means, marker="o", color=colour(i + 1), label=cell)
    for axis in (panel.xaxis, panel.yaxis):
        log_scale(axis)
    panel.set(xlabel="iterations", ylabel="size of the silhouette")
    legend_above(figure, panel)
    return figure
