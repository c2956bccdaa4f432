"""The page of `synthmark reproduce driving`: the paper's Tables 14, 17 and 18, and Figures 10 to 17."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import colour, grid, legend_above
from synthmark.report.page import Record, Section, Table, figure_text
from synthmark.studies.driving.risk import LEVELS
from synthmark.studies.pages import beside, clouds, with_deviation

_CONTROLS = ("bootstrap", "shuffle", "independent")
_STYLES = dict.fromkeys(_CONTROLS, "muted") | {"real": "reference"}
_PAPERS_SCORES = ("discriminative", "predictive", "accuracy")


def summary(record: Record) -> Table:
    rows = []
    for name, row in record["methods"].items():
        paper = record["published"].get(name, {})
        auc = record["methods"].get("trees", {}).get("real_auc") if name == "real" else row.get("detector_auc")
        scores = [beside(with_deviation(row[score], 3), paper.get(score), 3) for score in _PAPERS_SCORES]
        strict = [figure_text(value, 2) for value in (auc, row.get("copy_share"), row["fit_seconds"])]
        rows.append([name, *scores, *strict])
    styles = {i: _STYLES.get(row[0], "") for i, row in enumerate(rows)}
    return Table(
        ["Method", "Discriminative", "Predictive", "MLP accuracy", "Detector AUC", "Copies", "Fit s"], rows, styles
    )


def sections(record: Record) -> Iterator[Section]:
    how = (
        f"Means and standard deviations over {record['settings']['seeds']} seeds, with the paper's figures in "
        "brackets. The first three follow the paper: fitted on all the data and scored against it, so a copy wins. "
        "The detector and the copies come from one more fit, on half the blocks, whose joined series faces the other "
        'half. "On blocks" is fitted on stretches of 48 steps, as the GANs are on windows.'
    )
    yield Section("Tables 14 and 18: the scores", how, summary(record))
    for number, kind, title in ((10, "pca", "PCA"), (11, "tsne", "t-SNE")):
        how = "Each point is a window; real ones are black. As in the paper, each panel is a fit of its own."
        sides = {label: found[kind] for label, found in record["maps"].items()}
        yield Section(f"Figure {number}: {title} as training goes on", how, figure=clouds(sides, 3))
    yield Section("Training losses", "Of the first seed.", figure=_losses(record["losses"]))
    shown = {name: row for name, row in record["methods"].items() if name not in _CONTROLS}
    yield Section("Figure 13: the elbow", "The paper takes the bend at four clusters.", figure=_elbow(shown))
    rows = []
    for name, row in shown.items():
        papers = record["published_shares"].get(name, [None] * len(LEVELS))
        rows.append([name, *(beside(share, paper, 1) for share, paper in zip(row["shares"], papers, strict=True))])
    how = "k-means on each data set's own standardised speed and accidents. The paper's first run is in brackets."
    yield Section(
        "Table 17 and Figures 16 and 17: risk levels", how, Table(["Percent", *LEVELS], rows), _clusters(shown)
    )


def _losses(histories: Record) -> Figure:
    """By method, each loss's course. Each has a panel, since their sizes differ."""
    curves = {f"{method}: {name}": values for method, history in histories.items() for name, values in history.items()}
    figure, axes = grid(len(curves), 5, 1.7)
    for panel, (title, values) in zip(axes, curves.items(), strict=True):
        panel.plot(range(1, len(values) + 1), values, color=colour(1))
        panel.set_title(title)
    figure.supxlabel("epochs, or hundreds of steps where an epoch is longer", fontsize=9)
    return figure


def _elbow(methods: Record) -> Figure:
    figure, (panel,) = grid(1, 1, 2.8)
    for i, (name, row) in enumerate(methods.items()):
        panel.plot(range(1, len(row["inertias"]) + 1), row["inertias"], marker=".", color=colour(i), label=name)
    panel.set(xlabel="clusters", ylabel="share of the variance left")
    panel.legend()
    return figure


def _clusters(methods: Record) -> Figure:
    figure, axes = grid(len(methods), 5, 2.4, sharex=True, sharey=True)
    for panel, (name, row) in zip(axes, methods.items(), strict=True):
        speed, accidents, level = np.array(row["clusters"]).T
        for i, label in enumerate(LEVELS):
            panel.scatter(speed[level == i], accidents[level == i], s=6, color=colour(i + 1), label=label)
        panel.set(title=name, xlabel="speed")
    axes[0].set_ylabel("accidents on site")
    legend_above(figure, axes[0])
    return figure
