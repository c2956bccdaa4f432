"""The page of `synthmark reproduce pvsgen`: the paper's Figures 6 to 10."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from synthmark.report.drawing import MUTED, REAL, colour, grid, legend_above, log_scale, short
from synthmark.report.page import Record, Section, Table, figure_text

_HEADINGS = {
    "por": "PoR",
    "por_centred": "Centred PoR",
    "stored": "Numbers per point",
    "variety": "Variety",
    "roughness": "Roughness",
    "band_error": "Band error dB",
}


def summary(record: Record) -> Table:
    names = {score: heading for score, heading in _HEADINGS.items() if score != "stored"}
    rows = []
    for name, row in record["methods"].items():
        paper = figure_text(record["published_por"].get(name), 2)
        rows.append([name, f"{row['slices']:,}", paper, *(figure_text(row[score], 2) for score in names)])
    styles = {i: "" if row[0] in record["published_por"] else "muted" for i, row in enumerate(rows)}
    return Table(["Method", "Slices", "Paper's PoR", *names.values()], rows, styles)


def sections(record: Record) -> Iterator[Section]:
    how = (
        "Means over the sensor kinds, on fresh draws without range repair. The grey rows are controls: see how well "
        "they do on PoR."
    )
    yield Section("Our scores beside the paper's", how, summary(record))
    names = {score: heading for score, heading in _HEADINGS.items() if score != "por"}
    rows = [
        [kind, row["source"], *(figure_text(row[n], 2) for n in names)]
        for kind, row in record["pvsgen_by_kind"].items()
    ]
    yield Section(
        "PVS-GEN by sensor kind",
        "A useful model has a high PoR with few numbers, and its draws differ.",
        Table(["Kind", "Data", *names.values()], rows, text_columns=(0, 1)),
    )

    example = record["example"]
    statistics = [
        [name, *(f"{f(x):.4g}" for f in (np.mean, np.std, np.min, np.max))] for name, x in example["draws"].items()
    ]
    how = f"One {example['kind']} slice in black, and one draw of each method."
    yield Section(
        "Figure 6: one slice, five methods",
        how,
        Table(["Series", "Mean", "Std", "Min", "Max"], statistics),
        _overlays(example["draws"]),
    )
    how = (
        "Draws for the same slice, from PVS-GEN trees of several sizes and from the baselines, picked by their "
        "centred PoR."
    )
    yield Section(
        "Figure 7: what a PoR looks like",
        how,
        figure=_overlays({"real": example["draws"]["real"], **example["levels"]}),
    )
    how = (
        "Boxes span the middle half of the slices. Where the mean is large, the published PoR is near 1 for every "
        "method."
    )
    yield Section("Figure 8: PoR by sensor kind", how, figure=_boxes(record))
    how = (
        "The time to fit and draw, over PVS-GEN's on the same slices; the paper gives an ordering and no numbers. "
        + record["ordering"]
    )
    yield Section("Figure 9: time", how, figure=_times(record["times"]))
    how = (
        "The paper finds that one segment's PoR peaks near 250 points, and calls a PoR under 0.5 meaningless. "
        + record["peak"]
    )
    yield Section("Figure 10: PoR against length", how, figure=_lengths(record["lengths"]))


def _overlays(draws: Record) -> Figure:
    (_, real), *others = draws.items()
    figure, axes = grid(len(others), 3, 2.1, sharex=True)
    for i, (panel, (name, draw)) in enumerate(zip(axes, others, strict=True)):
        panel.plot(real, color=REAL)
        panel.plot(draw, color=colour(i + 1), linewidth=0.9)
        panel.set_title(name)
    return figure


def _boxes(record: Record) -> Figure:
    methods = [name for name in record["published_por"] if name in record["methods"]]
    kinds = pd.DataFrame(record["slices"]).groupby("kind", sort=False)
    figure, axes = grid(len(kinds), 3, 2.5, sharey=True)
    for panel, (kind, rows) in zip(axes, kinds, strict=True):
        for shift, score, label, shade in (
            (-0.18, "por", "published PoR", MUTED),
            (0.18, "por_centred", "centred PoR", colour(1)),
        ):
            values = [rows.loc[rows["method"] == name, score].dropna() for name in methods]
            style = {
                "boxprops": {"facecolor": shade, "edgecolor": shade},
                "medianprops": {"color": REAL},
                "showfliers": False,
            }
            panel.boxplot(
                values, positions=np.arange(len(methods)) + shift, widths=0.3, patch_artist=True, label=label, **style
            )
        panel.set_xticks(range(len(methods)), methods)
        panel.set(title=short(kind), ylim=(0, 1.03))
    legend_above(figure, axes[0])
    return figure


def _times(times: Record) -> Figure:
    figure, axes = grid(len(times), 2, 2.8, sharey=True)
    for panel, (stack, entry) in zip(axes, times.items(), strict=True):
        ratios = entry["ratios"]
        bars = panel.bar(
            list(ratios), list(ratios.values()), color=[colour(1) if name == "pvsgen" else MUTED for name in ratios]
        )
        panel.bar_label(bars, [f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×" for ratio in ratios.values()])
        log_scale(panel.yaxis)
        panel.margins(y=0.15)
        panel.set_title(f"{stack}: PVS-GEN takes {entry['seconds']:.3g} s")
    return figure


def _lengths(lengths: Record) -> Figure:
    figure, axes = grid(2, 2, 2.9, sharey=True)
    for panel, score, title in zip(axes, ("por", "por_centred"), ("published PoR", "centred PoR"), strict=True):
        for i, (name, curve) in enumerate(lengths.items()):
            panel.scatter(curve["length"], curve[score], s=6, color=colour(i + 1), alpha=0.35)
            panel.plot(curve["length"], curve[f"{score}_trend"], color=colour(i + 1), label=name)
        panel.axhline(0.5, color=MUTED, linestyle="--")
        panel.set(title=title, xlabel="points in the slice", ylim=(0.3, 1.02))
    legend_above(figure, axes[0])
    return figure
