"""The firefighter paper's measures of a set of calls."""

from typing import Any

import numpy as np
import pandas as pd

from synthmark import metrics
from synthmark.generators.registry import generator
from synthmark.schema.splits import at_most
from synthmark.studies.firefighters.data import Service
from synthmark.studies.firefighters.seasons import link_kept, residuals

LAYOUT: dict[str, Any] = {"kind": "table", "min_subjects": 1, "roles": {"incident": "category", "area": "category"}}
_COUNTED = ("month", "day", "hour", "duration", "incident", "area")
_COMMON_TYPES = 20  # rarer incident types have too few calls in a month to show a season
_TRANSPORT_ROWS = 2000  # a side; the time of an exact transport plan grows with the cube
_HALVINGS = 20  # random splits of the real calls, whose results are averaged
_RESAMPLES = 200  # five beyond each end of a 95% range


class Scorer:
    """The paper's measures. As there, an incident type is a number, here its rank by frequency, from 1."""

    def __init__(self, city: Service, seed: int) -> None:
        self._city, self._seed = city, seed
        self.levels = {name: city.calls[name].value_counts().index for name in ("incident", "area")}
        self._real = self._coded(city.calls)
        self._variables = self._real.columns.drop("area")

    def _coded(self, calls: pd.DataFrame) -> pd.DataFrame:
        return calls.assign(**{name: levels.get_indexer(calls[name]) + 1 for name, levels in self.levels.items()})

    def _points(self, coded: pd.DataFrame) -> np.ndarray:
        standardised = (coded - self._real.mean()) / self._real.std().replace(0, 1)
        return standardised[self._variables].to_numpy()

    def _links(self, coded: pd.DataFrame) -> np.ndarray:
        shape = (min(_COMMON_TYPES, len(self.levels["incident"])), 12)
        return residuals(coded["incident"].to_numpy() - 1, coded["month"].to_numpy() - 1, shape)

    def describe(self, calls: pd.DataFrame) -> dict[str, Any]:
        """What the page shows of real and synthetic calls alike."""
        coded = self._coded(calls)
        ranges = {"area": range(1, len(self.levels["area"]) + 1), "month": range(1, 13), "day": range(365)}
        return {
            "rows": len(calls),
            "statistics": {name: metrics.column_statistics(coded[name]) for name in self._variables},
            "counts": {
                name: coded[name].value_counts().reindex(at, fill_value=0).tolist() for name, at in ranges.items()
            },
            "links": self._links(coded).tolist(),
            "dispatch": self._dispatch(calls, self._seed) if "duration" in calls else None,
        }

    def scores(self, calls: pd.DataFrame) -> dict[str, Any]:
        coded = self._coded(calls)
        real, synthetic = self._points(self._real), self._points(coded)
        rng = np.random.default_rng(self._seed)
        few = min(_TRANSPORT_ROWS, len(real), len(synthetic))
        samples = [side[at_most(len(side), few, rng)] for side in (real, synthetic)]
        counted = [name for name in _COUNTED if name in calls]
        divergences = {name: metrics.jensen_shannon(self._real[name], coded[name]) for name in counted}
        return {
            **self.describe(calls),
            **metrics.prdc(real, synthetic),
            "wasserstein": metrics.wasserstein(*samples),
            "mmd": float(np.sqrt(max(metrics.mmd(real, synthetic), 0))),
            "jensen_shannon": {name: 100 * max(divergence, 0) ** 0.5 for name, divergence in divergences.items()},
            "variation": {name: metrics.percentage_variation(self._real[name], coded[name]) for name in counted},
            "link_kept": link_kept(self._links(self._real), self._links(coded)),
        }

    def link_between_halves(self) -> float:
        """Part of the real link is chance, which only a copy keeps."""
        rng = np.random.default_rng(self._seed)
        kept = []
        for _ in range(_HALVINGS):
            half = rng.random(len(self._real)) < 0.5
            kept.append(link_kept(self._links(self._real[half]), self._links(self._real[~half])))
        return float(np.mean(kept))

    def _dispatch(self, calls: pd.DataFrame, seed: int) -> dict[str, Any]:
        """The paper's variables stop at the hour, so the minute is drawn."""
        hours = calls["day"] * 24.0 + calls["hour"] + np.random.default_rng(seed).random(len(calls))
        timed = calls.assign(start=60 * hours, duration=calls["duration"].clip(lower=0))
        response = metrics.simulate_dispatch(timed, self._city.stations, self._city.rules)
        return {
            "at_starts": float(response.calls["in_use"].mean()),
            "spread": float(response.calls["in_use"].std()),
            "over_time": response.mean_over_time,
            "in_use": np.bincount(response.calls["in_use"]).tolist(),
            "sent": response.vehicles["sent"].to_dict(),
            "unserved": response.unserved,
        }

    def bootstrap_ranges(self) -> dict[str, list[float]]:
        """Where the mean number of vehicles in use lies for 95% of resamples of the real calls."""
        control = generator("bootstrap", random_state=self._seed).fit(self._city.calls, **LAYOUT)
        runs = pd.DataFrame([self._dispatch(control.sample(), self._seed + i) for i in range(_RESAMPLES)])
        return {name: runs[name].quantile([0.025, 0.975]).tolist() for name in ("at_starts", "over_time")}
