"""When in the week a series has rows: a call centre's opening hours, or an exchange's weekdays.

They turn the clock into operational time, which stands still while the place is closed. Gaps are measured in that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from synthmark.io.model_file import stored
from synthmark.kernels.checks import Floats

DAY = 86_400.0
WEEK = 7 * DAY
_HOUR, _MINUTE = 3600.0, 60.0
_MONDAY = 4 * DAY  # 5 January 1970
_ON_GRID = 0.95  # the share of gaps that are whole steps, for the step to be the slot
_OPEN = 0.3  # a slot is open if it has rows so often, beside the fullest one
_QUIET = 0.4  # events have hours if some hour or weekday has under this share of the mean
_EVENTS_OF_A_SLOT = 8  # on average, for a slot's count to mean something
_FEWEST_DAYS = 3


@dataclass
class OpeningHours:
    """`rates` is the operational time that passes in each slot of the week, from Monday. Times are local seconds."""

    rates: Floats
    closed_share: float = 0.0  # of the days that would be open

    @classmethod
    def find(cls, runs: list[Floats], step: float, tick: float) -> "OpeningHours | None":
        """None where rows come at all hours alike."""
        times, gaps = np.concatenate(runs), np.concatenate([np.diff(run) for run in runs])
        if np.ptp(times) < _FEWEST_DAYS * DAY:
            return None
        on_grid = step >= _MINUTE and DAY % step == 0 and np.mean(gaps % step == 0) >= _ON_GRID
        if not on_grid and np.mean(gaps % WEEK == 0) >= _ON_GRID:  # each run keeps its own weekday
            return None
        slot = step if on_grid else DAY if tick >= DAY else _HOUR
        slots = np.bincount(((times - _MONDAY) % WEEK // slot).astype(np.intp), minlength=round(WEEK / slot))
        counts = slots.reshape(7, -1).astype(float)
        rates = _open_slots(counts, np.ptp(times)) if on_grid else _busy_slots(counts, np.ptp(times))
        if rates is None:
            return None
        hours = cls(rates.ravel())
        if on_grid and slot < DAY:
            is_open, is_seen = hours._days(times)
            hours.closed_share = float(np.mean(~is_seen[is_open]))
        return hours

    @property
    def slot(self) -> float:
        return WEEK / len(self.rates)

    def _days(self, times: Floats) -> tuple[np.ndarray, np.ndarray]:
        """For each day from the first to the last, whether it should be open and whether it has rows."""
        days = ((times - _MONDAY) // DAY).astype(np.int64)
        is_open = self.rates.reshape(7, -1).sum(axis=1)[np.arange(days.min(), days.max() + 1) % 7] > 0
        return is_open, np.bincount(days - days.min()) > 0

    def _slot_rates(self, first_day: int, is_closed: np.ndarray) -> Floats:
        weekdays = (first_day + np.arange(len(is_closed))) % 7
        return (self.rates.reshape(7, -1)[weekdays] * ~is_closed[:, None]).ravel()

    def operational(self, times: Floats) -> Floats:
        """Of one run's real times. Days on which it was closed count for nothing."""
        first_day = int((times[0] - _MONDAY) // DAY)
        is_seen = self._days(times)[1]
        rates = self._slot_rates(first_day, ~is_seen & (self.closed_share > 0))
        slots, within = np.divmod((times - _MONDAY - first_day * DAY) / self.slot, 1)
        slots = slots.astype(np.intp)
        return (np.cumsum(rates) - rates)[slots] + within * rates[slots]

    def times(self, start: float, elapsed: Floats, rng: np.random.Generator) -> Floats:
        """The times at which so much operational time has passed since `start`, with new closed days."""
        first_day = int((start - _MONDAY) // DAY)
        slot, within = divmod((start - _MONDAY - first_day * DAY) / self.slot, 1)
        is_closed, days = np.zeros(1, bool), round(7 * elapsed[-1] / self.rates.sum()) + 14
        while True:
            is_closed = np.r_[is_closed, rng.random(days) < self.closed_share]
            rates = self._slot_rates(first_day, is_closed)
            ends = np.cumsum(rates)
            wanted = ends[int(slot)] - (1 - within) * rates[int(slot)] + elapsed
            if wanted[-1] + 1 < ends[-1]:
                break
        slots = np.searchsorted(ends, wanted + 1e-7, "right")
        within_slots = np.maximum(1 - (ends[slots] - wanted) / rates[slots], 0)
        return _MONDAY + first_day * DAY + (slots + within_slots) * self.slot

    def to_state(self) -> dict[str, Any]:
        return stored(self, "rates closed_share")


def _open_slots(counts: Floats, span: float) -> Floats | None:
    """Under three weeks, an outage would pass for a habit, so all weekdays count alike."""
    if span >= _FEWEST_DAYS * WEEK:
        is_open = counts >= _OPEN * counts.max()
    else:
        daily = counts.sum(axis=0)
        is_open = np.tile(daily >= _OPEN * daily.max(), (7, 1))
        if span >= WEEK and not counts[5:].any():
            is_open[5:] = False
    return None if is_open.all() else is_open.astype(float)


def _busy_slots(counts: Floats, span: float) -> Floats | None:
    """With few events, the hours and the weekdays are taken to be independent."""
    hourly, daily = counts.sum(axis=0), counts.sum(axis=1)
    if hourly.mean() < _EVENTS_OF_A_SLOT or hourly.min() > _QUIET * hourly.mean():
        hourly = np.ones(len(hourly))
    if span < 2 * WEEK or daily.mean() < _EVENTS_OF_A_SLOT or daily.min() > _QUIET * daily.mean():
        daily = np.ones(7)
    if np.ptp(hourly) == np.ptp(daily) == 0:
        return None
    rates = counts if span >= _FEWEST_DAYS * WEEK and counts.mean() >= _EVENTS_OF_A_SLOT else np.outer(daily, hourly)
    return rates / rates.mean()
