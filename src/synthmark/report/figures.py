"""The figures of `evaluate` and `compare`. Each takes a part of a record's `pictures`, and each side's colour."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.figure import Figure

from synthmark.report.drawing import REAL, floats, grid, legend_above, log_scale, short
from synthmark.report.page import Record

Colours = Mapping[str, str]

_UPRIGHT_CHARACTERS = 24  # of all a panel's labels together; more are tilted
_FEW_NAMES = 10  # whose labels fit under a quarter of the page


def _value_label(entry: Record) -> str:
    notes = [f"means of {entry['means_of']}"] if entry.get("means_of", 1) > 1 else []
    return "\n".join([short(entry["name"], 22), *notes, *([entry["base"]] if "base" in entry else [])])


def _side_by_side(entries: list[Record]) -> tuple[Figure, list[tuple[Any, Record, str]]]:
    """A row of panels for each entry, with a column for each side. Gives each panel with its entry and side."""
    sides = list(entries[0]["sides"])
    height = 2.3 if len(entries) == 1 else 1.7
    figure, axes = grid(len(entries) * len(sides), len(sides), height, sharex=True, sharey="row")
    for panel, side in zip(axes, sides, strict=False):
        panel.set_title(short(side, 24))
    for panel, entry in zip(axes[:: len(sides)], entries, strict=True):
        panel.set_ylabel(_value_label(entry))
    cells = [(entry, side) for entry in entries for side in sides]
    return figure, [(panel, *cell) for panel, cell in zip(axes, cells, strict=True)]


def courses(entries: list[Record], colours: Colours) -> Figure:
    """Each side's means over stretches of time, with a band of one standard deviation, and the real means behind."""
    figure, panels = _side_by_side(entries)
    is_dated = "dates" in entries[0]
    times = np.array(entries[0]["dates"], "M8[us]") if is_dated else floats(entries[0]["times"])
    for panel, entry, side in panels:
        mean, deviation = (floats(entry["sides"][side][part]) for part in ("mean", "std"))
        panel.fill_between(times, mean - deviation, mean + deviation, color=colours[side], alpha=0.18, linewidth=0)
        panel.plot(times, floats(entry["sides"]["real"]["mean"]), color=REAL, alpha=0.45, linewidth=0.7)
        panel.plot(times, mean, color=colours[side], marker=".", markersize=2)
    axis = panels[0][0].xaxis  # which all the panels share
    ticks = 8 if len(entries[0]["sides"]) <= 2 else 5
    if is_dated:
        locator = dates.AutoDateLocator(minticks=2, maxticks=ticks)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axis.axes.locator_params(axis="x", nbins=ticks - 1, steps=[1, 2, 5, 10])
        figure.supxlabel(short(entries[0]["clock"]), size=9)
    return figure


def traces(entries: list[Record], colours: Colours) -> Figure:
    figure, panels = _side_by_side(entries)
    for panel, entry, side in panels:
        runs = entry["sides"][side]
        for run in runs:
            panel.plot(floats(run), color=colours[side], linewidth=0.7, alpha=1 if len(runs) == 1 else 0.55)
    figure.supxlabel("step", size=9)
    return figure


def histograms(entries: list[Record], colours: Colours) -> Figure:
    figure, axes = grid(len(entries), 4, 2.8 if len(entries) < 3 else 2.3)
    for panel, entry in zip(axes, entries, strict=True):
        (_draw_bins if "edges" in entry else _draw_bars)(panel, entry, colours)
        title = short(entry["name"], 30)
        if any(gaps := list(entry.get("missing", {}).values())):
            title += "\n" + " / ".join(f"{100 * share:.0f}" for share in gaps) + " % missing"
        panel.set(title=title, xlabel=entry.get("base", ""), yticks=[])
        panel.spines["left"].set_visible(False)
    legend_above(figure, axes[0])
    return figure


def _draw_bins(panel: Any, entry: Record, colours: Colours) -> None:
    for side, shares in entry["sides"].items():
        look = {"fill": True, "alpha": 0.22} if side == "real" else {}
        panel.stairs(floats(shares), entry["edges"], color=colours[side], label=short(side, 24), **look)
    panel.locator_params(axis="x", nbins=4)


def _draw_bars(panel: Any, entry: Record, colours: Colours) -> None:
    width = 0.8 / len(entry["sides"])
    for position, (side, shares) in enumerate(entry["sides"].items()):
        middles = np.arange(len(shares)) - 0.4 + (position + 0.5) * width
        alpha = 0.35 if side == "real" else 1
        panel.bar(middles, shares, width, color=colours[side], alpha=alpha, label=short(side, 24))
    labels = [short(label, 20) for label in entry["labels"]]
    is_crowded = len(labels) * max(map(len, labels), default=0) > _UPRIGHT_CHARACTERS
    tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    panel.set_xticks(range(len(labels)), labels, size=7, **tilt)


def associations(entry: Record, colours: Colours) -> Figure:
    names, sides = [short(name, 20) for name in entry["names"]], entry["sides"]
    across = 2 if len(sides) == 4 and len(names) > _FEW_NAMES else 3 if len(sides) > 4 else 4
    figure, axes = grid(len(sides), across, 2.2 + 0.1 * len(names), sharey=True)
    for position, (panel, (side, matrix)) in enumerate(zip(axes, sides.items(), strict=True)):
        image = panel.imshow(floats(matrix), cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        panel.set_title(short(side), color=colours[side])
        panel.set_xticks(range(len(names)), names, rotation=90, size=7)
        if position % across == 0:
            panel.set_yticks(range(len(names)), names, size=7)
    figure.colorbar(image, ax=axes, shrink=0.6)
    return figure


def spectra(entries: list[Record], colours: Colours) -> Figure:
    figure, axes = grid(len(entries), 4, 2.6)
    for panel, entry in zip(axes, entries, strict=True):
        for side, powers in entry["sides"].items():
            power = floats(powers)
            decibels = 10 * np.log10(np.where(power > 0, power, np.nan))
            periods = 2 ** (np.arange(len(power)) + 1.5)  # the middle of each octave
            width = 2.2 if side == "real" else 1.1
            panel.plot(periods, decibels, color=colours[side], label=short(side, 24), linewidth=width)
        panel.set_xlim(2, 2 ** (len(power) + 2))
        log_scale(panel.xaxis)
        panel.set(title=short(entry["name"], 30), xlabel="steps in a cycle")
    axes[0].set_ylabel("power in the octave, dB")
    legend_above(figure, axes[0])
    return figure


def maps(entry: Record, colours: Colours) -> Figure:
    (_, real), *others = entry["sides"].items()
    figure, axes = grid(len(others), 4, 3.6 if len(others) < 3 else 2.6, sharex=True, sharey=True)
    for panel, (side, points) in zip(axes, others, strict=True):
        panel.scatter(*floats(real).T, s=7, color=REAL, alpha=0.35, linewidths=0)
        panel.scatter(*floats(points).T, s=7, color=colours[side], alpha=0.55, linewidths=0)
        panel.set(title=f"{short(side, 16)}, over real in grey", xticks=[], yticks=[])
    return figure
