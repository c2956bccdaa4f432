"""A series' calendar: tables of mean effects by time of day, weekday, month and holiday."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.fft import irfft, rfft

from synthmark.generators.decomposition.robust import robust_deviation, winsorised
from synthmark.generators.decomposition.timeline import WEEK, YEAR, Timeline
from synthmark.kernels.checks import Floats
from synthmark.schema.clock import DAY

# Each term, the cycle that it needs, and how often that must come round. Fewer rounds would store single days.
_TERMS = [
    ("slot", DAY, 3),
    ("weekday", WEEK, 3),
    ("slot by weekend", WEEK, 2),
    ("slot by weekday", WEEK, 3),
    ("season by weekend", YEAR, 0.9),
    ("season by hour", YEAR, 0.4),
    ("month by slot", YEAR, 0.15),  # as dusk moves, so does the evening peak
    ("month", YEAR, 2.5),
    ("day", YEAR / 12, 12),
]
_HOLIDAYS = ["month by day by weekend", "month by weekday by week", "month by weekday by last week"]
_FEWEST_ROUNDS = 3  # of a cell, and of a cycle that is searched for
_HOLIDAY_ERRORS = 4.0  # standard errors; of a thousand ordinary days, hardly one is so far out
_MEDIAN_ERROR = 1.25  # a median's standard error over a mean's
_FEWEST_FREEDOM = 6  # that a smooth profile is taken to have
_LONGEST_PERIOD = 2000  # steps
_PERIODIC = 0.2  # the autocorrelation of steps one period apart


@dataclass
class Seasonality:
    """By term, the effect of each of its cells."""

    effects: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def fit(cls, timeline: Timeline, y: Floats) -> "Seasonality":
        """`y` has no trend."""
        found = cls._fit_cycles(timeline, y)
        if timeline.step >= 1.5 * DAY or not timeline.covers(YEAR, _FEWEST_ROUNDS):
            return found
        holidays = cls(_holidays(timeline, y - y.mean() - found.at(timeline)))
        if not holidays.effects:
            return found
        # Holidays favour some weekdays and days of the month, whose means must be those of ordinary days.
        found = cls._fit_cycles(timeline, y - holidays.at(timeline))
        left = y - found.at(timeline)
        return cls(found.effects | _holidays(timeline, left - np.median(left)))

    @classmethod
    def _fit_cycles(cls, timeline: Timeline, y: Floats) -> "Seasonality":
        """Each term takes what the ones before it left, if that is more than chance."""
        found, left = cls(), y - y.mean()
        for term in _candidate_terms(timeline, y):
            cells = timeline.cells(term)
            # As in classical decomposition, the mean over one cycle goes first, so that slow changes hide nothing.
            rows = _rows_of_a_cycle(timeline, term)
            level = _moving_mean(left, rows)
            quick = left - (_moving_mean(winsorised(left, level), rows) if found.effects else level)
            effects = _shrunk_means(cells, quick, np.arange(len(y)) if term.startswith("phase") else timeline.days)
            if effects.any():
                found.effects[term], left = effects, left - effects[cells]
        return found

    def at(self, timeline: Timeline) -> Floats:
        """A cell that the real data never had has no effect."""
        total = np.zeros(len(timeline))
        for term, effects in self.effects.items():
            total += np.append(effects, 0)[np.minimum(timeline.cells(term), len(effects))]
        return total

    def to_state(self) -> dict[str, Any]:
        return dict(self.effects)


def _candidate_terms(timeline: Timeline, y: Floats) -> list[str]:
    if not timeline.is_dated or timeline.span < _FEWEST_ROUNDS * DAY:
        period = timeline.period if timeline.period > 1 else find_period(y)
        return [f"phase {period}"] if 1 < period <= len(y) / _FEWEST_ROUNDS else []
    has_hours, has_days = timeline.step < DAY / 1.5, timeline.step < 1.5 * DAY
    terms = []
    for term, cycle, rounds in _TERMS:
        needs_hours, needs_days = "slot" in term or "hour" in term, "day" in term or "weekend" in term
        # Finer data has a smooth yearly cycle, which is fitted with the trend.
        is_wanted = timeline.step > 2 * WEEK if term == "month" else has_hours >= needs_hours and has_days >= needs_days
        if is_wanted and timeline.covers(cycle, rounds):
            terms.append(term)
    return terms


def find_period(y: Floats) -> int:
    """The shortest lag at which the steps of a series repeat about as well as at any, or 0 if they do at none."""
    longest = min(len(y) // (_FEWEST_ROUNDS + 1), _LONGEST_PERIOD)
    if longest < 3:
        return 0
    for x in (np.diff(y), y):
        x = x - x.mean()
        products = irfft(np.abs(rfft(x / (np.abs(x).max() or 1), 2 * len(x))) ** 2)[: longest + 1]
        correlations = products / (products[0] or 1)
        # A peak counts only after the correlation has once been negative, or a slow series would have period 2.
        first = int(np.argmax(correlations < 0))
        peak = correlations[first:].max()
        if first and peak > max(_PERIODIC, 5 / np.sqrt(len(x))) * (1 if len(x) < len(y) else 3):
            is_near = correlations[first:] >= 0.9 * peak
            start = first + int(is_near.argmax())
            return start + int(correlations[start : start + start // 2 + 1].argmax())
    return 0


def _rows_of_a_cycle(timeline: Timeline, term: str) -> int:
    if term.startswith("phase"):
        return int(term.split()[1])
    seconds = {"slot": DAY, "season by hour": DAY, "month": YEAR, "day": 4 * WEEK}.get(term, WEEK)
    return timeline.rows_in(seconds)


def _moving_mean(y: Floats, rows: int) -> Floats:
    """Centred. Near the ends it is that of the first or last whole cycle."""
    sums = np.r_[0, np.cumsum(y)]
    means = (sums[rows:] - sums[:-rows]) / rows
    return np.interp(np.arange(len(y)), np.arange(len(means)) + (rows - 1) / 2, means)


def _shrunk_means(cells: np.ndarray, y: Floats, rounds: np.ndarray) -> Floats:
    """Cell means, drawn towards zero by empirical Bayes. All are zero if they differ no more than chance allows.

    A cell's rows in one round, such as one day, are a single observation.
    """
    starts = np.flatnonzero((np.diff(cells, prepend=-1) != 0) | (np.diff(rounds, prepend=rounds[0]) != 0))
    cells, y = cells[starts], np.add.reduceat(y, starts) / np.diff(starts, append=len(y))
    counts = np.bincount(cells)
    for _ in range(2):
        y = winsorised(y, (np.bincount(cells, y) / np.maximum(counts, 1))[cells])
    y = y - y.mean()
    means = np.bincount(cells, y) / np.maximum(counts, 1)
    used, noise = int(np.count_nonzero(counts)), y - means[cells]
    within = noise @ noise / max(len(y) - used, 1)
    between = np.sum(counts * means**2) / max(used - 1, 1)
    # The F statistic, against four of its standard deviations. Where neighbours are alike, fewer cells are free.
    alike = (noise[1:] @ noise[:-1] / (noise @ noise or 1)) ** 2
    freedom = max((used - 1) * (1 - alike) / (1 + alike), min(used - 1, _FEWEST_FREEDOM))
    if used < 2 or between <= within * (1 + 4 * np.sqrt(2 / freedom)):
        return np.zeros(len(counts))
    signal = (between - within) * used / len(y)
    return np.where(counts >= _FEWEST_ROUNDS, means * signal / (signal + within / np.maximum(counts, 1)), 0)


def _holidays(timeline: Timeline, y: Floats) -> dict[str, Floats]:
    """The median effects of the few dates that stand out year after year.

    The strongest goes first, since the fourth Monday of a month is often its last one too.
    """
    _, first_rows, day_of_row = np.unique(timeline.days, return_index=True, return_inverse=True)
    daily, days = np.bincount(day_of_row, y) / np.bincount(day_of_row), timeline.take(first_rows)
    noise = robust_deviation(daily)
    cells, candidates = {term: days.cells(term) for term in _HOLIDAYS}, []
    for term, own in cells.items():
        counts, sums = np.bincount(own), np.bincount(own, daily)
        for cell in np.flatnonzero((counts >= _FEWEST_ROUNDS) & (np.abs(sums) > noise * counts)):
            candidates.append((sums[cell] ** 2 / counts[cell], term, cell))
    effects = {term: np.zeros(own.max() + 1) for term, own in cells.items()}
    for _, term, cell in sorted(candidates, reverse=True):
        dates = cells[term] == cell
        middle = np.median(daily[dates])
        # Two years in three must show it, so that one year's event is not made a holiday.
        is_regular = np.mean(daily[dates] * np.sign(middle) > abs(middle) / 2) >= 2 / 3
        if is_regular and abs(middle) > noise * max(_HOLIDAY_ERRORS * _MEDIAN_ERROR / np.sqrt(dates.sum()), 2):
            effects[term][cell] = middle
            daily[dates] -= middle
    return {term: table for term, table in effects.items() if table.any()}
