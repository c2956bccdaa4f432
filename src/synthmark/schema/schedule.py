"""The uneven times at which all entities are seen, such as a trial's visits or a survey's waves."""

from dataclasses import dataclass

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.schema.keys.subjects import MIN_SUBJECTS
from synthmark.schema.splits import MANY_ENTITIES

_KEPT_SHARE = 0.95  # of the rows are at a time that enough entities share
_ATTENDED_SHARE = 0.5  # of the times between an entity's first and last; with fewer, they meet only by chance
_SAME_GAP = 1.15  # gaps within this factor are even, as months are
_MOST_TIMES = 200  # more would be the outages of a log, which tell what happened on a given day


@dataclass
class Schedule:
    times: Floats  # sorted
    is_elapsed: bool  # whether they count from each entity's own start

    @classmethod
    def find(cls, runs: list[Floats]) -> "Schedule | None":
        """Runs hold sorted, distinct times."""
        for is_elapsed in (False, True) if len(runs) >= MANY_ENTITIES else ():
            stamps = np.concatenate([run - is_elapsed * run[0] for run in runs])
            times, sharers = np.unique(stamps.round(6), return_counts=True)
            is_shared = sharers >= MIN_SUBJECTS
            schedule, gaps = cls(times[is_shared], is_elapsed), np.diff(times[is_shared])
            if not 2 <= len(gaps) < _MOST_TIMES or sharers[is_shared].sum() < _KEPT_SHARE * len(stamps):
                continue
            spanned = sum(np.ptp(schedule.positions(run)) + 1 for run in runs)
            if gaps.max() > _SAME_GAP * gaps.min() and len(stamps) >= _ATTENDED_SHARE * spanned:
                return schedule
        return None

    def positions(self, run: Floats) -> Floats:
        """The number of the scheduled time that is nearest to each."""
        return np.interp(run - self.is_elapsed * run[0], self.times, np.arange(len(self.times))).round()

    def after(self, start: float, steps: Floats) -> Floats:
        """The times so many places on from `start`. Beyond either end, the schedule goes on at its usual gap."""
        count, usual = len(self.times), np.quantile(np.diff(self.times), 0.5, method="lower")
        origin = self.is_elapsed * start
        outside = start - origin - np.clip(start - origin, self.times[0], self.times[-1])
        places = self.positions(np.array([start]))[0] + np.round(outside / usual) + steps
        # An entity that has missed many times attends the last ones, rather than stay past the end.
        latest = np.maximum(count - len(steps), places[0]) + np.arange(len(steps))
        places = np.minimum(places, latest)
        inside = np.clip(places, 0, count - 1)
        return origin + self.times[inside.astype(np.intp)] + (places - inside) * usual
