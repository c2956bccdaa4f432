"""The page of `synthmark reproduce firefighters`: the paper's Tables I to IV and Figures 1 to 6."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from synthmark.report.drawing import MUTED, colour, grid, legend_above, log_scale, short
from synthmark.report.page import Record, Section, Table, figure_text
from synthmark.studies.pages import beside

_DRAWS = {"quotas": "with quotas", "direct": "without quotas"}
_CONTROLS = ("bootstrap", "independent")


def summary(record: Record) -> Table:
    rows, calls = [], record["real"]["rows"]
    for name, row in record["methods"].items():
        quotas = row["quotas"]
        filled = beside(quotas["rows"] / calls, _paper_share(record, "kept", name), 2)
        drawn = beside(row["drawn"] / calls, _paper_share(record, "drawn", name), 2)
        coverage = beside(quotas["coverage"], _paper(record, record["published"]["global"]["coverage"], name), 3)
        times = [figure_text(seconds, 2) for seconds in (row["fit_seconds"], *row["sample_seconds"])]
        rows.append([name, filled, drawn, coverage, figure_text(quotas["link_kept"], 2), *times])
    headings = ["Method", "Share filled", "Draws per row", "Coverage", "Type-month link"]
    headings += ["Fit s", "Sample s", "With quotas s"]
    return Table(headings, rows, {i: "muted" for i, row in enumerate(rows) if row[0] in _CONTROLS})


def sections(record: Record) -> Iterator[Section]:
    how = "Each area's count must come within 2% in at most three draws per row. The paper's figures are in brackets."
    yield Section("Quotas and times", how, summary(record))
    how = (
        "On the standardised variables, with 5 neighbours. Our density is the standard one, near 1 for real data; the "
        "paper's is near 19. Wasserstein distances are between 2,000 rows a side, and the MMD is not squared."
    )
    yield Section("Table I: whole distributions", how, _global(record))
    how = "With quotas, and without range repair. x and y are metres from the middle; the paper's are map coordinates."
    yield Section("Table II: each variable", how, _statistics(record))
    how = "The square root of the divergence in bits, times 100. The paper does not give its unit."
    yield Section("Table III: Jensen-Shannon distance", how, _divergences(record))
    how = "The least and the most that any value's share has changed, in percent of that share."
    yield Section("Table IV: variation", how, _variations(record))
    for title, name, how in (
        ("Figure 1: calls by area", "area", "Areas from busiest to quietest."),
        ("Figure 2: calls by month", "month", "The real counts are shaded."),
        ("Figure 3: calls by day", "day", "Days of the year, each line sorted by itself."),
    ):
        yield Section(title, how, figure=_counts(record, name))
    how = "The commonest types. Red months have more of a type than its share, and blue ones less. With quotas."
    yield Section("Figure 4: incident type and month", how, figure=_links(record))
    if ranges := record["bootstrap_ranges"]:
        how = (
            "In 95% of bootstrap samples the mean is {:.2f} to {:.2f} over time, and {:.2f} to {:.2f} at the "
            "calls' starts. The second is too high, since a call that is drawn twice overlaps itself."
        ).format(*ranges["over_time"], *ranges["at_starts"])
        yield Section("Figure 5: vehicles in use", how, _dispatch(record), _in_use(record))
        yield Section("Figure 6: vehicles sent, by type", "The types are our assumption.", figure=_sent(record))


def _paper(record: Record, values: list[Any] | None, method: str) -> Any:
    """A method's entry in one of the paper's lists, or None."""
    return dict(zip(record["published"]["methods"], values or [], strict=False)).get(method)


def _paper_share(record: Record, key: str, method: str) -> float | None:
    count = _paper(record, record["published"][key], method)
    return count and count / record["published"]["rows"]


def _rows(record: Record, label: str, path: Sequence[Any], paper: Record, digits: int) -> list[list[str]]:
    """The score at the path, for each way of drawing. `paper` has the published ones by way of drawing."""
    rows = []
    for draw, words in _DRAWS.items():
        cells = [f"{label}, {words}"]
        for name, row in record["methods"].items():
            ours = reduce(getitem, path, row[draw])
            cells.append(beside(ours, _paper(record, paper.get(draw), name), digits))
        rows.append(cells)
    return rows


def _global(record: Record) -> Table:
    paper, rows = record["published"]["global"], []
    for score in ("precision", "recall", "density", "coverage", "wasserstein", "mmd"):
        published = {"quotas": paper[score]} if score in paper else {draw: paper[f"{score}, {draw}"] for draw in _DRAWS}
        rows += _rows(record, score, [score], published, 4 if score == "mmd" else 3)
    return Table(["", *record["methods"]], rows)


def _statistics(record: Record) -> Table:
    paper, rows = record["published"], []
    variables = list(record["real"]["statistics"])
    for statistic, published in paper["statistics"].items():
        for name, side in _sides(record).items():
            theirs = dict(zip(paper["variables"], published.get(name, []), strict=False))
            cells = [beside(side["statistics"][variable][statistic], theirs.get(variable), 0) for variable in variables]
            rows.append([f"{statistic}, {name}", *cells])
    return Table(["", *variables], rows, {i: "reference" for i, row in enumerate(rows) if row[0].endswith("real")})


def _divergences(record: Record) -> Table:
    rows = []
    for name, paper in record["published"]["jensen_shannon"].items():
        rows += _rows(record, name, ["jensen_shannon", name], {"quotas": paper}, 2)
    return Table(["", *record["methods"]], rows)


def _variations(record: Record) -> Table:
    rows = []
    for label, paper in record["published"]["variation"].items():
        end, name = label.split()
        if name != "duration" or record["bootstrap_ranges"]:
            rows += _rows(record, label, ["variation", name, ("min", "max").index(end)], {"quotas": paper}, 0)
    return Table(["", *record["methods"]], rows)


def _sides(record: Record) -> Record:
    return {"real": record["real"]} | {name: row["quotas"] for name, row in record["methods"].items()}


def _counts(record: Record, name: str) -> Figure:
    def ordered(side: Record) -> list[int]:
        return sorted(side["counts"][name], reverse=True) if name == "day" else side["counts"][name]

    figure, axes = grid(len(record["methods"]), 4, 1.9, sharex=True, sharey=True)
    at = np.arange(len(ordered(record["real"]))) + 1
    for panel, (method, row) in zip(axes, record["methods"].items(), strict=True):
        panel.fill_between(at, ordered(record["real"]), step="mid", color=MUTED, alpha=0.45, linewidth=0, label="real")
        for i, draw in ((2, "direct"), (1, "quotas")):
            panel.step(at, ordered(row[draw]), where="mid", color=colour(i), label=_DRAWS[draw])
        panel.set(title=method, ylim=(0, 1.6 * max(ordered(record["real"]))))
    legend_above(figure, axes[0])
    return figure


def _links(record: Record) -> Figure:
    sides, reach = _sides(record), np.abs(record["real"]["links"]).max()
    figure, axes = grid(len(sides), 5, 3.0, sharey=True)
    for panel, (name, side) in zip(axes, sides.items(), strict=True):
        panel.imshow(side["links"], cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        panel.set_xticks(range(12), list("JFMAMJJASOND"))
        panel.set_title(name if name == "real" else f"{name}: keeps {side['link_kept']:.2f}")
    labels = record["labels"]["incident"][: len(record["real"]["links"])]
    for panel in axes[::5]:
        panel.set_yticks(range(len(labels)), [short(label, 28) for label in labels], fontsize=7)
    return figure


def _dispatch(record: Record) -> Table:
    rows = []
    for name, side in _sides(record).items():
        ours, paper = side["dispatch"], record["published"]["in_use"].get(name, [None, None])
        starts = [beside(ours["at_starts"], paper[0], 2), beside(ours["spread"], paper[1], 2)]
        rows.append([name, *starts, figure_text(ours["over_time"], 2), f"{ours['unserved']:,}"])
    headings = ["Calls", "Mean at the starts", "Its standard deviation", "Mean over time", "Unserved calls"]
    return Table(headings, rows, {0: "reference"})


def _in_use(record: Record) -> Figure:
    figure, axes = grid(len(record["methods"]), 4, 1.9, sharex=True, sharey=True)
    for panel, (name, row) in zip(axes, record["methods"].items(), strict=True):
        for i, (label, side) in enumerate((("real", record["real"]), ("synthetic", row["quotas"]))):
            counts = np.array(side["dispatch"]["in_use"])
            panel.plot(np.cumsum(counts) / counts.sum(), color=colour(i), label=label)
        panel.set_xlim(0, 0.75 * len(record["real"]["dispatch"]["in_use"]))
        panel.set_title(name)
    figure.supxlabel("share of the calls that come in with at most so many vehicles in use", fontsize=9)
    legend_above(figure, axes[0])
    return figure


def _sent(record: Record) -> Figure:
    sides = {name: side["dispatch"]["sent"] for name, side in _sides(record).items() if name not in _CONTROLS}
    figure, (panel,) = grid(1, 1, 3.0)
    figure.set_figwidth(9)
    for i, (name, sent) in enumerate(sides.items()):
        at = np.arange(len(sent)) + 0.8 * (i + 0.5) / len(sides) - 0.4
        panel.bar(at, list(sent.values()), 0.8 / len(sides), color=colour(i), label=name)
    panel.set_xticks(range(len(sides["real"])), list(sides["real"]))
    log_scale(panel.yaxis)
    panel.set_ylim(bottom=max(min(sides["real"].values()), 10) / 10)
    legend_above(figure, panel)
    return figure
