"""The firefighter study: table generators with and without area quotas, and a dispatch simulation on their output."""

from functools import partial
from typing import Any

from synthmark.evaluation.records import Result, digest, new_record
from synthmark.evaluation.trials import run_trial
from synthmark.execution.tasks import Task
from synthmark.generators.registry import find_method, generator
from synthmark.io.files import FilePath
from synthmark.studies.common import available, extent, results_of
from synthmark.studies.firefighters.data import service
from synthmark.studies.firefighters.published import PUBLISHED
from synthmark.studies.firefighters.scores import LAYOUT, Scorer
from synthmark.studies.sources import data_path

METHODS = ("bootstrap", "independent", "tvae", "gan", "ctgan", "tabddpm", "tinydiff", "trees")
QUICK_EPOCHS = {"tvae": 60, "gan": 60, "ctgan": 30, "tabddpm": 150, "tinydiff": 100}
FULL_EPOCHS = {"tvae": 300, "gan": 300, "ctgan": 300, "tabddpm": 600, "tinydiff": 600}
_ONE_YEAR = 1.1  # calls that span more years than this are several years' worth


def reproduce(
    data: FilePath | None = None,
    *,
    full: bool = False,
    seed: int = 0,
    device: str = "auto",
    epochs: dict[str, int] | None = None,
) -> Result:
    """Runs the firefighter study.

    Parameters
    ----------
    data : path, optional
        A file or folder of calls. By default SYNTHMARK_DATA, or else a seeded simulation.
    full : bool
        Whether to follow the paper's protocol, which can take hours.
    seed : int
        The same seed gives the same scores.
    device : str
        Where the networks run: "auto", "cpu" or "cuda".
    epochs : dict, optional
        By network, in place of QUICK_EPOCHS or FULL_EPOCHS.

    Returns
    -------
    Result
        Our figures beside the paper's. Its `save` writes the report.

    Raises
    ------
    ValueError
        If the data lacks what the study needs.

    Examples
    --------
    >>> reproduce().save("firefighters-report")  # doctest: +SKIP
    """
    epochs = epochs or (FULL_EPOCHS if full else QUICK_EPOCHS)
    city = service(data_path(data))
    real = city.calls
    names, omissions = available(METHODS)
    requests = [{}, {"quotas": "area"}]
    tasks = {
        name: Task(name, run_trial, (_maker(name, epochs, device), real, LAYOUT, seed, requests)) for name in names
    }
    trials = results_of(tasks, omissions)
    scorer = Scorer(city, seed)
    methods = {
        name: {
            "fit_seconds": trial.fit_seconds,
            "sample_seconds": trial.sample_seconds,
            "drawn": trial.quota_report.drawn,
            "shortfall": trial.quota_report.shortfall,
            "direct": scorer.scores(trial.samples[0]),
            "quotas": scorer.scores(trial.samples[1]),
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
    facts.append(f"One half of the real calls keeps {scorer.link_between_halves():.2f} of the other half's link.")
    ranges = scorer.bootstrap_ranges() if "duration" in real else {}
    if ranges:
        folded = f" Its {city.years:.1f} years are laid over one." if city.years > _ONE_YEAR else ""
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
                *omissions,
            ],
            settings={"epochs": epochs},
            published=PUBLISHED,
            real=scorer.describe(real),
            labels={name: list(levels) for name, levels in scorer.levels.items()},
            methods=methods,
            bootstrap_ranges=ranges,
        )
    )


def _maker(name: str, epochs: dict[str, int], device: str) -> partial[Any]:
    """Without repair, since the paper counts values out of range against a method."""
    options: dict[str, Any] = {"target": "incident"} if name == "tabddpm" else {}
    if name in epochs:
        options |= {"epochs": epochs[name], "periodic": ["month", "day", "hour"], "device": device}
    return partial(generator, name, repair=False, **options)
