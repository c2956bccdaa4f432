"""The search for rules: its share of a fit, its growth with rows, and what it finds on shuffled columns.

python bench/accuracy/rules.py [FILE ...]

The files are shuffled column by column, beside invented tables and series. Times are CPU seconds.
"""

import sys
import time

import numpy as np
import pandas as pd

import synthmark as sm
from synthmark.schema.inference import prepare
from synthmark.schema.rules.grids import Grid
from synthmark.schema.rules.search import find_rules

SEEDS = 10


def invented(rows, columns, rng):
    """Correlated amounts, counts, flags, labels and sparse columns, with a few rules among them."""
    latent = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns)) / 2 + rng.normal(size=(rows, columns)) / 2
    kinds = [
        lambda z: np.exp(z / 2 + 3).round(2),
        lambda z: rng.poisson(np.exp(z / 2 + 1)),
        lambda z: z > 1,
        lambda z: np.array(list("abcdef"))[np.clip(z + 3, 0, 5).astype(int)],
        lambda z: np.where(z > 1.5, (100 * z).round(), 0),
        lambda z: np.where(rng.random(rows) < 0.1, np.nan, z.round(3)),
    ]
    frame = pd.DataFrame({f"x{j}": kinds[j % len(kinds)](latent[:, j]) for j in range(columns - 2)})
    return frame.assign(amount=(frame.x0 * frame.x1).round(2), total=(frame.x0 + frame.x6).round(2))


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def search_seconds(frame):
    data = prepare(frame, kind="table")
    return cpu_seconds(find_rules, data.rule_rows, data.sharing, data.schema.min_subjects, None, False, [])


def links(frame, **how):
    """The rules between columns. A shuffle leaves each column's own grid as it was."""
    return [rule for rule in sm.inspect(frame, **how).rules if not isinstance(rule, Grid)]


def shuffled(frame, rng):
    return pd.DataFrame({name: x.iloc[rng.permutation(len(x))].array for name, x in frame.items()})


def unrelated_series(rng):
    """Random walks, and flags that switch now and then."""
    walks = {f"walk{j}": (rng.normal(size=2000).cumsum() + rng.normal(0, 30)).round(1) for j in range(15)}
    flags = {f"flag{j}": np.cumsum(rng.random(2000) < 0.003) % 2 for j in range(15)}
    return pd.DataFrame({"time": pd.date_range("2030", periods=2000, freq="h"), **walks, **flags})


def repeated_subjects(rng):
    """Forty patients with fifty equal rows each, but for one reading."""
    own = shuffled(invented(40, 30, rng), rng).loc[np.repeat(np.arange(40), 50)]
    return own.assign(patient=[f"P{i:03}" for i in own.index], reading=rng.normal(size=len(own)))


def main(paths):
    rng = np.random.default_rng(0)
    sm.generator("trees").fit(invented(200, 10, rng))  # imports are no part of a fit
    print("| Rows | Columns | Search | Whole fit | Share |\n|--:|--:|--:|--:|--:|")
    for rows in (1000, 5000):
        frame = invented(rows, 100, rng)
        search, fit = search_seconds(frame), cpu_seconds(sm.generator("trees", random_state=0).fit, frame, "table")
        print(f"| {rows:,} | 100 | {search:.2f} | {fit:.2f} | {search / fit:.0%} |")

    print("\n| Rows | Search | Per 1,000 rows |\n|--:|--:|--:|")
    for rows in (10_000, 40_000, 160_000):
        seconds = search_seconds(invented(rows, 30, rng))
        print(f"| {rows:,} | {seconds:.2f} | {1000 * seconds / rows:.4f} |")

    trials = {
        "100 shuffled columns, 300 rows": lambda: links(shuffled(invented(300, 100, rng), rng), kind="table"),
        "100 shuffled columns, 3,000 rows": lambda: links(shuffled(invented(3000, 100, rng), rng), kind="table"),
        "30 unrelated series": lambda: links(unrelated_series(rng), time="time", entity=False),
        "40 subjects, 50 rows each": lambda: links(repeated_subjects(rng), kind="table", subject="patient"),
    }
    print("\n| Data without rules | Trials | Rules found |\n|---|--:|---|")
    for name, trial in trials.items():
        print(f"| {name} | {SEEDS} | {[str(rule) for _ in range(SEEDS) for rule in trial()] or 0} |")
    for path in paths:
        print(f"| {path}, shuffled | 1 | {list(map(str, links(shuffled(sm.read(path), rng), kind='table'))) or 0} |")


if __name__ == "__main__":
    main(sys.argv[1:])
