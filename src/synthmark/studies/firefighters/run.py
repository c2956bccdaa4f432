"""The firefighter study: table generators with and without area quotas, and a dispatch simulation on their output."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from synthmark import metrics
from synthmark.evaluation.records import Result, digest, new_record
from synthmark.evaluation.trials import run_trial
from synthmark.execution.tasks import Task
from synthmark.generators.registry import find_method, generator
from synthmark.io.files import FilePath
from synthmark.schema.splits import at_most
from synthmark.studies.common import available, extent, results_of
from synthmark.studies.firefighters.data import Service, service
from synthmark.studies.firefighters.published import PUBLISHED
from synthmark.studies.firefighters.seasons import link_kept, residuals
from synthmark.studies.sources import data_path

METHODS = ("bootstrap", "independent", "tvae", "gan", "ctgan", "tabddpm", "tinydiff", "trees")
QUICK_EPOCHS = {"tvae": 60, "gan": 60, "ctgan": 30, "tabddpm": 150, "tinydiff": 100}
FULL_EPOCHS = {"tvae": 300, "gan": 300, "ctgan": 300, "tabddpm": 600, "tinydiff": 600}
_COUNTED = ("month", "day", "hour", "duration", "incident", "area")
_COMMON_TYPES, _TRANSPORT_ROWS, _RESAMPLES = 20, 2000, 200


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    epochs: dict[str, int] | None = None,
) -> Result:
    """Runs the study on a folder or file of calls, or else on a simulation."""
    city, (names, verdict) = service(data_path(data)), available(METHODS)
    real, epochs = city.calls, epochs or (FULL_EPOCHS if full else QUICK_EPOCHS)
    layout = {"kind": "table", "min_subjects": 1, "roles": {"incident": "category", "area": "category"}}
    requests = [{}, {"quotas": "area"}]
    tasks = {
        name: Task(name, run_trial, (_maker(name, epochs, device), real, layout, seed, requests)) for name in names
    }
    trials, judge = results_of(tasks, verdict), _Judge(city, seed)
    methods = {
        name: {
            "fit_seconds": trial.fit_seconds,
            "sample_seconds": trial.sample_seconds,
            "drawn": trial.quota_report.drawn,
            "shortfall": trial.quota_report.shortfall,
            "direct": judge.scores(trial.samples[0]),
            "quotas": judge.scores(trial.samples[1]),
        }
        for name, trial in trials.items()
        if trial.quota_report
    }
    filled = [name for name, row in methods.items() if not row["shortfall"] and not find_method(name).control]
    facts = [
        f"{name}: coverage {methods[name]['quotas']['coverage']:.3f}, and it keeps "
        f"{methods[name]['quotas']['link_kept']:.2f} of the link between incident type and month."
        for name in ("tabddpm", "trees")
        if name in methods
    ]
    facts.append(f"One half of the real calls keeps {judge.link_between_halves():.2f} of the other half's link.")
    ranges = judge.bootstrap_ranges() if "duration" in real else {}
    if ranges:
        folded = f" Its {city.years:.1f} years are laid over one." * (city.years > 1.1)
        facts.append("The simulation's vehicle types and fleet are assumptions: the data has neither." + folded)
    else:
        facts.append("The data has no durations, so the dispatch simulation is left out.")
    return Result(
        new_record(
            "firefighters",
            data={"name": f"Firefighter study on {len(real):,} calls from {city.source}", "sha256": digest(real)},
            seed=seed,
            headline=f"All quotas are met by {', '.join(filled) or 'no method'} (the paper: tabddpm, tinydiff).",
            verdict=[
                *facts,
                "The paper's own data is not public, so compare the order of the methods, not the numbers.",
                extent(full, "the networks train for fewer epochs"),
                *verdict,
            ],
            settings={"epochs": epochs},
            published=PUBLISHED,
            real=judge.describe(real),
            labels={name: list(levels) for name, levels in judge.levels.items()},
            methods=methods,
            bootstrap_ranges=ranges,
        )
    )


def _maker(name: str, epochs: dict[str, int], device: str) -> "partial[Any]":
    """Without repair, since the paper counts values out of range against a method."""
    options: dict[str, Any] = {"target": "incident"} if name == "tabddpm" else {}
    if name in epochs:
        options |= {"epochs": epochs[name], "periodic": ["month", "day", "hour"], "device": device}
    return partial(generator, name, repair=False, **options)


class _Judge:
    """The paper's measures. As there, an incident type is a number, here its rank by frequency, from 1."""

    def __init__(self, city: Service, seed: int) -> None:
        self._city, self._seed = city, seed
        self.levels = {name: city.calls[name].value_counts().index for name in ("incident", "area")}
        self._real = self._coded(city.calls)
        self._variables = self._real.columns.drop("area")

    def _coded(self, calls: pd.DataFrame) -> pd.DataFrame:
        return calls.assign(**{name: levels.get_indexer(calls[name]) + 1 for name, levels in self.levels.items()})

    def _points(self, coded: pd.DataFrame) -> np.ndarray:
        return ((coded - self._real.mean()) / self._real.std().replace(0, 1))[self._variables].to_numpy()

    def _links(self, coded: pd.DataFrame) -> np.ndarray:
        shape = (min(_COMMON_TYPES, len(self.levels["incident"])), 12)
        return residuals(coded["incident"].to_numpy() - 1, coded["month"].to_numpy() - 1, shape)

    def describe(self, calls: pd.DataFrame) -> dict[str, Any]:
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
        coded, rng = self._coded(calls), np.random.default_rng(self._seed)
        sides, counted = [self._points(self._real), self._points(coded)], [c for c in _COUNTED if c in calls]
        few = min(_TRANSPORT_ROWS, *map(len, sides))
        return {
            **self.describe(calls),
            **metrics.prdc(sides[0], sides[1]),
            "wasserstein": metrics.wasserstein(*(side[at_most(len(side), few, rng)] for side in sides)),
            "mmd": float(np.sqrt(max(metrics.mmd(sides[0], sides[1]), 0))),
            "jensen_shannon": {
                c: 100 * max(metrics.jensen_shannon(self._real[c], coded[c]), 0) ** 0.5 for c in counted
            },
            "variation": {c: metrics.percentage_variation(self._real[c], coded[c]) for c in counted},
            "link_kept": link_kept(self._links(self._real), self._links(coded)),
        }

    def link_between_halves(self) -> float:
        """Part of the real link is chance, which only a copy keeps."""
        rng = np.random.default_rng(self._seed)
        halves = [rng.random(len(self._real)) < 0.5 for _ in range(20)]
        return float(
            np.mean([link_kept(self._links(self._real[half]), self._links(self._real[~half])) for half in halves])
        )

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
        control = generator("bootstrap", random_state=self._seed).fit(
            self._city.calls, "table", roles=dict.fromkeys(self.levels, "category")
        )
        runs = pd.DataFrame([self._dispatch(control.sample(), self._seed + i) for i in range(_RESAMPLES)])
        return {name: runs[name].quantile([0.025, 0.975]).tolist() for name in ("at_starts", "over_time")}
