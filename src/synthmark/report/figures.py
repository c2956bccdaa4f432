"""The figures of `evaluate` and `compare`. Each takes a part of a record's `pictures`."""

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import MUTED, REAL, WIDTH, colour, floats, grid, legend_above, log_scale, short
from synthmark.report.page import Record


def quality_against_time(record: Record) -> Figure:
    figure = Figure(figsize=(WIDTH * 0.75, 3.8), layout="constrained")
    axes = figure.subplots()
    rows = [row for row in record["methods"] if row["scores"].get("rank_error") is not None]
    for i, row in enumerate(sorted(rows, key=lambda row: row["scores"]["fit_seconds"])):
        scores = row["scores"]
        point = scores["fit_seconds"] + scores["sample_seconds"], scores["rank_error"]
        shade = MUTED if row["status"] != "ok" else colour(3 if row["name"] == record["best"] else 1)
        axes.errorbar(*point, yerr=row["spread"]["rank_error"], fmt="o", color=shade, elinewidth=0.8)
        axes.annotate(
            row["name"] + " (copies)" * row["copies"], point, (6, 3 if i % 2 else -9), textcoords="offset points"
        )
    log_scale(axes.xaxis)
    axes.margins(0.15)
    axes.set_xlim(min(axes.get_xlim()[0], 0.01), max(axes.get_xlim()[1], 1))
    axes.set(xlabel="seconds to fit and sample", ylabel="rank error", ylim=(0, None))
    return figure


def traces(entries: list[Record]) -> Figure:
    sides = list(entries[0]["sides"])
    figure, axes = grid(
        len(entries) * len(sides), len(sides), 2.3 if len(entries) == 1 else 1.7, sharex=True, sharey="row"
    )
    for row, entry in enumerate(entries):
        for side, runs in enumerate(entry["sides"].values()):
            panel = axes[row * len(sides) + side]
            for run in runs:
                panel.plot(floats(run), color=colour(side), linewidth=0.7, alpha=1 if len(runs) == 1 else 0.55)
            panel.set(title=sides[side] if row == 0 else "", ylabel="" if side else short(entry["name"], 22))
    figure.supxlabel("step", size=9)
    return figure


def histograms(entries: list[Record]) -> Figure:
    figure, axes = grid(len(entries), 4, 2.8 if len(entries) < 3 else 2.0)
    for panel, entry in zip(axes, entries, strict=True):
        count = len(entry["sides"])
        for side, (name, shares) in enumerate(entry["sides"].items()):
            if "edges" in entry:
                panel.stairs(
                    floats(shares),
                    entry["edges"],
                    fill=side == 0,
                    color=colour(side),
                    alpha=1 if side else 0.22,
                    label=name,
                )
            else:
                places = np.arange(len(shares)) + (side - (count - 1) / 2) * 0.8 / count
                panel.bar(places, shares, 0.8 / count, color=colour(side), alpha=1 if side else 0.35, label=name)
        if "labels" in entry:
            labels = [short(label, 12) for label in entry["labels"]]
            tilt = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 24 else {}
            panel.set_xticks(range(len(labels)), labels, size=7.5, **tilt)
        else:
            panel.locator_params(axis="x", nbins=4)
        panel.set(title=short(entry["name"]), yticks=[])
        panel.spines["left"].set_visible(False)
    legend_above(figure, axes[0])
    return figure


def correlations(entry: Record) -> Figure:
    names, sides = [short(name, 18) for name in entry["names"]], entry["sides"]
    across = 4 if len(sides) == 4 else 3
    figure, axes = grid(len(sides), across, 3.9 if across == 3 else 3.2, sharey=True)
    for side, (panel, (name, matrix)) in enumerate(zip(axes, sides.items(), strict=True)):
        image = panel.imshow(floats(matrix), cmap="RdBu_r", vmin=-1, vmax=1)
        panel.set_title(name)
        panel.set_xticks(range(len(names)), names, rotation=90, size=7)
        if side % across == 0:
            panel.set_yticks(range(len(names)), names, size=7)
    figure.colorbar(image, ax=axes, shrink=0.6)
    return figure


def spectra(entries: list[Record]) -> Figure:
    figure, axes = grid(len(entries), 4, 2.6)
    for panel, entry in zip(axes, entries, strict=True):
        for side, (name, powers) in enumerate(entry["sides"].items()):
            power = floats(powers)
            decibels = 10 * np.log10(np.where(power > 0, power, np.nan))
            panel.plot(
                2 ** (np.arange(len(power)) + 1.5),
                decibels,
                color=colour(side),
                label=name,
                linewidth=1.1 if side else 2.2,
            )
        panel.set_xlim(2, 2 ** (len(power) + 2))
        log_scale(panel.xaxis)
        panel.set(title=short(entry["name"]), xlabel="steps in a cycle")
    axes[0].set_ylabel("power in the octave, dB")
    legend_above(figure, axes[0])
    return figure


def maps(entry: Record) -> Figure:
    (_, real), *others = entry["sides"].items()
    figure, axes = grid(len(others), 4, 3.6 if len(others) < 3 else 2.6, sharex=True, sharey=True)
    for side, (panel, (name, points)) in enumerate(zip(axes, others, strict=True), 1):
        panel.scatter(*floats(real).T, s=7, color=REAL, alpha=0.35, linewidths=0)
        panel.scatter(*floats(points).T, s=7, color=colour(side), alpha=0.55, linewidths=0)
        panel.set(title=f"{name}, over real in grey", xticks=[], yticks=[])
    return figure


def clouds(panels: Record, columns: int) -> Figure:
    """By title, a real and a synthetic cloud on axes of their own."""
    figure, axes = grid(len(panels), columns, min(2.6, 10 / columns))
    for panel, (title, sides) in zip(axes, panels.items(), strict=True):
        for i, points in enumerate(sides):
            panel.scatter(*floats(points).T, s=4, alpha=0.5, linewidths=0, color=colour(2 * i))
        panel.set(title=title, xticks=[], yticks=[])
    return figure


def losses(histories: Record) -> Figure:
    """By method, each loss's course. Each has a panel, since their sizes differ."""
    curves = {f"{method}: {name}": values for method, history in histories.items() for name, values in history.items()}
    figure, axes = grid(len(curves), 5, 1.7)
    for panel, (title, values) in zip(axes, curves.items(), strict=True):
        panel.plot(range(1, len(values) + 1), values, color=colour(1))
        panel.set_title(title)
    figure.supxlabel("epochs, or hundreds of steps where an epoch is longer", fontsize=9)
    return figure
