"""A picture of a SyNode tree."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

_COLOURS = {"fit": "#2a9d8f", "failed": "#e9a23b", "split": "#c9ced6"}


def plot_tree(root: Any) -> Figure:
    """Of a SyNode and all below it."""
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    series, tree = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    steps, rng = root.start + np.arange(root.length), np.random.default_rng(0)
    if root.empirical is not None:
        series.plot(steps, root.empirical, color="#222", linewidth=1, label="real")
    draw = np.concatenate([leaf.draw(1, rng)[0] for leaf in root.leaves])
    series.plot(steps, draw, color="#3b6fd4", linewidth=1, label="one draw")
    series.set_title(str(root.column), parse_math=False)
    series.legend(frameon=False)
    for node in root.walk():
        tree.barh(node.depth, node.length, left=node.start, color=_COLOURS[node.status], edgecolor="white")
        if node.por is not None and node.length > root.length / 25:
            tree.text(node.start + node.length / 2, node.depth, f"{node.por:.2f}", ha="center", va="center", size=7)
        if node.start > root.start and not node.children:
            series.axvline(node.start, color=_COLOURS["split"], linewidth=0.6, zorder=0)
    tree.invert_yaxis()
    tree.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    tree.set(xlabel="step", ylabel="depth", xlim=(steps[0], steps[-1] + 1))
    handles = [Patch(color=colour, label=status) for status, colour in _COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, title="segments, with their PoR")
    return figure
