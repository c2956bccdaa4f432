"""`pelt`'s default penalty against the annotations of the Turing Change Point Dataset.

Usage: python -m bench.accuracy.changepoints DATA

The scores are van den Burg and Williams's: F1 with a margin of five points, and segmentation covering.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from synthmark import kernels as k

MARGIN = 5


def matched(true, found):
    """How many true changes have a found one nearby. Each found one serves once."""
    left, count = set(found), 0
    for change in sorted(true):
        nearest = min(sorted(left), key=lambda other: abs(other - change), default=None)
        if nearest is not None and abs(nearest - change) <= MARGIN:
            left.remove(nearest)
            count += 1
    return count


def f1(annotations, ends):
    """Position 0 counts as a change for everyone."""
    found, truths = {0, *ends[:-1]}, [{0, *changes} for changes in annotations]
    precision = matched(set().union(*truths), found) / len(found)
    recall = np.mean([matched(true, found) / len(true) for true in truths])
    return 2 * precision * recall / (precision + recall)


def covering(annotations, ends):
    def best_overlap(a, b):
        return max((min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) for c, d in pairwise([0, *ends]))

    n = ends[-1]
    segmentations = [pairwise(sorted({0, *changes, n})) for changes in annotations]
    return np.mean([sum((b - a) * best_overlap(a, b) for a, b in segments) / n for segments in segmentations])


def standardised_bic(x):
    """The usual default elsewhere: unit variance, and the modified BIC's penalty."""
    return k.pelt(x / np.nanstd(x, axis=0), pen=(x.shape[1] + 2) * np.log(len(x)))


def robust_noise_alone(x):
    noise = np.nanmedian(np.abs(np.diff(x, axis=0)), axis=0) * 1.4826 / 2**0.5
    return k.pelt(x / np.maximum(noise, 1e-9), pen=(x.shape[1] + 2) * np.log(len(x)))


METHODS = {
    **{f"pelt, {cost}": lambda x, cost=cost: k.pelt(x, cost=cost) for cost in ("l2", "linear", "normal", "rbf")},
    "l2, modified BIC on the whole variance": standardised_bic,
    "l2, modified BIC on the median step": robust_noise_alone,
    "no changes": lambda x: [len(x)],
}


def main(data):
    labels = pd.read_csv(data / "tcpd_annotations.csv", dtype=str).fillna("").groupby("dataset")["change_points"]
    rows = []
    for name, points in pd.read_csv(data / "tcpd_series.csv").groupby("dataset"):
        x = points.pivot(index="t", columns="dim", values="value").to_numpy()
        annotations = [[int(change) for change in text.split()] for text in labels.get_group(name)]
        for method, search in METHODS.items():
            ends = search(x)
            rows.append((method, f1(annotations, ends), covering(annotations, ends), len(ends) - 1))
    table = pd.DataFrame(rows, columns=["method", "F1", "covering", "changes"])
    print(f"Means over {len(table) // len(METHODS)} series")
    print(table.groupby("method", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
