"""The page of `synthmark reproduce dsn`."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import colour, floats, grid, legend_above, log_scale, short
from synthmark.report.page import Record, Section, Table, figure_text
from synthmark.streams.dsn import STEPS_PER_ENTRY
from synthmark.studies.pages import with_deviation

_TITLES = {"pr_auc": "PR-AUC:", "balanced_accuracy": "Balanced accuracy:"}


def summary(record: Record, names: str = "rivals") -> Table:
    """A column for each stream. The methods come once for each score, between its name and its chance level."""
    streams = record["scores"]
    chance_levels = {
        "pr_auc": [stream["rare"] for stream in record["streams"].values()],
        "balanced_accuracy": [0.5] * len(streams),
    }
    rows: list[list[str]] = []
    styles = {}
    for score, title in _TITLES.items():
        styles[len(rows)] = "reference"
        rows.append([title, *[""] * len(streams)])
        for name in record[names]:
            pairs = [methods[name][score] if name in methods else [None, None] for methods in streams.values()]
            # Without that space, four streams fit into 80 columns.
            rows.append([name, *(with_deviation(pair, 3).replace("± ", "±") for pair in pairs)])
        styles[len(rows)] = "muted"
        rows.append(["chance", *map(figure_text, chance_levels[score])])
    return Table(["Method", *streams], rows, styles)


def sections(record: Record) -> Iterator[Section]:
    how = (
        f"On the later part of each stream, over {record['settings']['seeds']} seed(s). All get the same features. The "
        'MLPs are DSN\'s own network. "Same as the last step" is told the last true label, which the others are not.'
    )
    yield Section("DSN against its rivals", how, summary(record))
    how = "Accuracy on its own data, with one rare test sample to a thousand. It does not say how that is measured."
    yield Section("The paper's Table 4", how, _published(record["published"]["Table 4"]))
    long_enough = {
        label: rows for label, rows in record["scores"].items() if rows.get("DSN", {}).get("thinned_pr_auc", [None])[0]
    }
    rows = [
        [name, *(with_deviation(s[name]["thinned_pr_auc"], 3) if name in s else "–" for s in long_enough.values())]
        for name in record["rivals"]
    ]
    how = "PR-AUC, where chance is 0.001, for streams with 10,000 normal test steps."
    if not long_enough:
        how += " There is none."
    yield Section("One rare sample to a thousand", how, Table(["Method", *long_enough], rows) if long_enough else None)
    yield Section("The ablation", "Without VDM, the variance factor is fixed at 1.", summary(record, "variants"))
    yield Section("The paper's Table 5", "Accuracy on its power-grid data.", _published(record["published"]["Table 5"]))
    yield Section("Loss curves", f"On {next(iter(record['scores']))}.", figure=_losses(record["losses"]))
    yield Section("The coefficient λ", "The paper has 10, and so do we.", figure=_sweep(record))
    yield Section(
        "Time", "To train, and to answer the test part, on the longest stream.", figure=_timing(record["timing"])
    )


def _published(table: Record) -> Table:
    return Table(["Data", *table[""]], [[name, *map(figure_text, row)] for name, row in table.items() if name])


def _losses(histories: Record) -> Figure:
    figure, axes = grid(2, 2, 2.6)
    for panel, loss in zip(axes, ("cross-entropy", "separation"), strict=True):
        for i, (name, history) in enumerate(histories.items()):
            steps = STEPS_PER_ENTRY * np.arange(1, len(history[loss]) + 1)
            panel.plot(steps, history[loss], color=colour(i + 1), label=name)
        panel.set(title=loss, xlabel="steps")
    legend_above(figure, axes[0])
    return figure


def _sweep(record: Record) -> Figure:
    figure, axes = grid(len(record["scores"]), 4, 2.3)
    for panel, (label, scores) in zip(axes, record["scores"].items(), strict=True):
        points = floats(
            sorted([value, *scores[name]["pr_auc"]] for name, value in record["sweep"].items() if name in scores)
        )
        panel.errorbar(*points.reshape(-1, 3).T, marker="o", color=colour(1))
        log_scale(panel.xaxis)
        panel.set(title=short(label), xlabel="λ")
    axes[0].set_ylabel("PR-AUC")
    return figure


def _timing(timing: Record) -> Figure:
    figure, (panel,) = grid(1, 1, 3.0)
    for i, (name, points) in enumerate(timing.items()):
        panel.plot(*floats(points).T, marker=".", color=colour(i + 1), label=name)
    log_scale(panel.xaxis)
    panel.set(xlabel="training rows", ylabel="seconds", ylim=(0, None))
    figure.legend(loc="outside right upper")
    return figure
