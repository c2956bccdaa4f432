"""Faults to plant in real data. Each takes a frame, the columns to aim at, a strength from 0 to 1 and a generator.

It returns the faulty frame and the column that a finding must name, or None where the data has nothing to aim at.
"""

from typing import NamedTuple

import numpy as np


class Aim(NamedTuple):
    """`number` and `label` are columns that are linked to others. `cycle` is the rows in the strongest cycle."""

    number: str
    label: str | None = None
    key: str | None = None
    constant: str | None = None  # within the key
    time: str | None = None
    cycle: int | None = None
    trending: bool = False
    clustering: bool = False  # calm and restless times last


def some(frame, share, rng):
    return rng.random(len(frame)) < share


def with_values(frame, name, values):
    """On the column's own grid and within its range, so that neither gives the fault away."""
    grid = np.unique(frame[name].dropna().to_numpy(float))
    values = np.asarray(values, float)
    nearest = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, np.nan_to_num(values))]
    return frame.assign(**{name: np.where(np.isnan(values), np.nan, nearest)}), name


def shuffled(frame, name, rows, rng):
    order = np.arange(len(frame))
    order[rows] = rng.permutation(order[rows])
    return frame.assign(**{name: frame[name].array[order]}), name


def shifted(frame, aim, strength, rng):
    x = frame[aim.number]
    return with_values(frame, aim.number, x + strength * x.std())


def narrowed(frame, aim, strength, rng):
    x = frame[aim.number]
    return with_values(frame, aim.number, x.median() + (1 - 0.75 * strength) * (x - x.median()))


def number_unlinked(frame, aim, strength, rng):
    return shuffled(frame, aim.number, some(frame, strength, rng), rng)


def label_unlinked(frame, aim, strength, rng):
    return aim.label and shuffled(frame, aim.label, some(frame, strength, rng), rng)


def labels_merged(frame, aim, strength, rng):
    if not aim.label:
        return None
    first, second = frame[aim.label].value_counts().index[:2]
    merged = (frame[aim.label] == second) & some(frame, strength, rng)
    return frame.assign(**{aim.label: frame[aim.label].mask(merged, first)}), aim.label


def gaps_added(frame, aim, strength, rng):
    return frame.assign(**{aim.number: frame[aim.number].mask(some(frame, strength / 5, rng))}), aim.number


def out_of_range(frame, aim, strength, rng):
    x = frame[aim.number]
    return frame.assign(
        **{aim.number: x.mask(some(frame, strength / 10, rng), x.min() - 2 * np.ptp(x.dropna()))}
    ), aim.number


def groups_taken_apart(frame, aim, strength, rng):
    if aim.time or not aim.key:
        return None
    keys = frame[aim.key].astype(str)
    return frame.assign(**{aim.key: keys.mask(some(frame, strength, rng), frame.index.astype(str))}), aim.key


def constant_varied(frame, aim, strength, rng):
    return aim.constant and shuffled(frame, aim.constant, some(frame, strength / 4, rng), rng)


def noise_added(frame, aim, strength, rng):
    x = frame[aim.number]
    step = (x.groupby(frame[aim.key]) if aim.key else x).diff().std()
    return with_values(frame, aim.number, x + rng.normal(0, 1.5 * strength * step, len(x)))


def smoothed(frame, aim, strength, rng):
    def smooth(x):
        return x.rolling(5, center=True, min_periods=1).mean()

    x = frame[aim.number]
    means = x.groupby(frame[aim.key]).transform(smooth) if aim.key else smooth(x)
    return with_values(frame, aim.number, x + strength * (means - x))


def held(frame, aim, strength, rng):
    x = frame[aim.number].mask(some(frame, 0.8 * strength, rng))
    x = x.groupby(frame[aim.key]).ffill() if aim.key else x.ffill()
    return frame.assign(**{aim.number: x.fillna(frame[aim.number])}), aim.number


def trend_reversed(frame, aim, strength, rng):
    if not aim.trending:
        return None
    x = frame[aim.number]
    level = np.polyval(np.polyfit(frame.index, np.log(x), 1), frame.index)
    return frame.assign(**{aim.number: x * np.exp(strength * (level[::-1] - level))}), aim.number


def profile_moved(frame, aim, strength, rng):
    if not aim.cycle:
        return None
    return with_values(frame, aim.number, np.roll(frame[aim.number], int(np.ceil(strength * aim.cycle / 4))))


def profile_weakened(frame, aim, strength, rng):
    if not aim.cycle:
        return None
    x = frame[aim.number]
    profile = x.groupby(frame.index % aim.cycle).transform("mean") - x.mean()
    return with_values(frame, aim.number, x - strength * profile)


def memory_lost(frame, aim, strength, rng):
    """The real changes in another order, so that calm and restless times are mixed."""
    if not aim.clustering:
        return None
    logs = np.log(frame[aim.number].to_numpy(float))
    returns, moved = np.diff(logs, prepend=logs[0]), some(frame, strength, rng)
    returns[moved] = rng.permutation(returns[moved])
    return frame.assign(**{aim.number: np.exp(logs[0] + returns.cumsum())}), aim.number


def rows_dropped(frame, aim, strength, rng):
    return aim.time and (frame[~some(frame, strength / 2, rng)], aim.time)


def entities_cut(frame, aim, strength, rng):
    if not (aim.key and aim.time):
        return None
    by_key = frame.groupby(aim.key)
    return frame[by_key.cumcount() < by_key[aim.key].transform("size") * (1 - 0.6 * strength)], aim.key


def counter_falls(frame, aim, strength, rng):
    steps = frame[aim.number].diff().fillna(0)
    if (steps < 0).any():
        return None
    steps = steps.mask(some(frame, strength / 50, rng), -steps)
    return frame.assign(**{aim.number: frame[aim.number][0] + steps.cumsum()}), aim.number


def formula_broken(frame, aim, strength, rng):
    if "total" not in frame:
        return None
    errors = np.where(some(frame, strength / 5, rng), rng.normal(1, 0.01, len(frame)), 1)
    return frame.assign(total=(frame["total"] * errors).round(2)), "total"


IN_TABLES = [
    *(shifted, narrowed, number_unlinked, label_unlinked, labels_merged, gaps_added, out_of_range, formula_broken),
    *(groups_taken_apart, constant_varied),
]
IN_SERIES = [
    *(narrowed, gaps_added, out_of_range, constant_varied, noise_added, smoothed, held, trend_reversed),
    *(profile_moved, profile_weakened, memory_lost, rows_dropped, entities_cut),
]
