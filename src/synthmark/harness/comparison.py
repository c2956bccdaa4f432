"""compare(): split the data, fit every method on one part, and score it against the other."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from synthmark.data.columns import Role
from synthmark.data.layout import Names
from synthmark.data.schema import Encoded, as_frame, prepare
from synthmark.generators.registry import METHODS, Method, find_method, generator
from synthmark.harness import ranking
from synthmark.harness.evaluation import target_feature
from synthmark.harness.findings import find_faults, find_long_run_faults
from synthmark.harness.folds import Fold, layout_of, split_in_half
from synthmark.harness.records import Result, describe_data, new_record, number
from synthmark.harness.scoring import Score, Scorer
from synthmark.harness.tasks import Task, run
from synthmark.harness.trials import Trial, run_trial
from synthmark.kernels import checks
from synthmark.metrics.profiles import profile
from synthmark.metrics.views import Lens, View
from synthmark.nn.availability import INSTALL_HINT, has_torch
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import RandomState, seed_from

MIN_ROWS = 20
DEFAULT_TIME_LIMIT = 10.0
_PICTURED = 4
_CELLS_IN_DRAWS = 2_000_000


class Leaderboard(Result):
    @property
    def table(self) -> pd.DataFrame:
        """By method, best first: each score's mean over the splits. `status` says why a row is low or empty."""
        return self._by_method("scores")

    @property
    def spread(self) -> pd.DataFrame:
        """Each score's standard deviation over the splits."""
        return self._by_method("spread")

    @property
    def reference(self) -> pd.Series:
        """What held-out real data scores."""
        return pd.Series(self.record["reference"], dtype=float, name="reference")

    @property
    def status(self) -> pd.Series:
        """By method: ok, copies, control, failed or skipped."""
        return pd.Series({row["name"]: row["status"] for row in self.record["methods"]}, name="status")

    @property
    def best(self) -> str | None:
        """None if every method copies or failed."""
        return self.record["best"]

    def _by_method(self, part: str) -> pd.DataFrame:
        rows = self.record["methods"]
        return pd.DataFrame(
            [row[part] for row in rows], pd.Index([row["name"] for row in rows], name="method"), dtype=float
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.table.round(3)}"


def compare(
    real: Any,
    methods: Sequence[str] | None = None,
    random_state: RandomState = 0,
    executor: Executor | None = None,
    *,
    kind: str = "auto",
    time: Hashable = None,
    entity: Names = None,
    target: Hashable = None,
    roles: Mapping[Hashable, Role] | None = None,
    repeats: int = 3,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    device: str = "auto",
    name: str | None = None,
) -> Leaderboard:
    """Ranks `methods` (by default, all that suit the data) and the controls, over `repeats` random splits.

    `time_limit` is in seconds, for each fit; a fit that far outruns it is stopped. `options` gives each method's
    own options by its name. Fits run in child processes: one at a time, or on `executor`.
    """
    frame, data, seed = (as_frame(real, "real"), prepare(real, kind, time, entity, roles), seed_from(random_state))
    if len(frame) < MIN_ROWS or not data.schema.modelled:
        raise ValueError(
            f"compare needs {MIN_ROWS} rows and a column that varies; real has {len(frame)} rows and "
            f"{len(data.schema.modelled)} such columns"
        )
    chosen = _choose(methods, data)
    settings = {find_method(method).name: dict(values) for method, values in (options or {}).items()}
    for method in chosen:
        known = generator(method.name).option_names()
        shared = {option: value for option, value in (("target", target), ("device", device)) if option in known}
        settings[method.name] = shared | settings.get(method.name, {})
    makers = {
        m.name: partial(generator, m.name, **{"time_limit": time_limit, **settings.get(m.name, {})}) for m in chosen
    }
    for make in makers.values():
        make()  # a bad option is refused before any work
    lens = Lens(data)
    whole = Fold(frame, layout_of(data), Scorer(lens, None, target_feature(lens, frame, target), seed % 2**31))
    folds = [split_in_half(frame, data, target, seed, repeat) for repeat in range(checks.whole(repeats, "repeats", 1))]

    runnable = [method for method in chosen if has_torch() or not method.needs_torch]
    draws = int(np.clip(_CELLS_IN_DRAWS // frame.size, 2, 8))
    fits = [(fold, 1, f"split {i + 1}") for i, fold in enumerate(folds)] + [(whole, draws, "all data")] * lens.is_series
    rows, samples = [], {}
    tasks = [
        Task(
            f"{m.name}, {label}",
            run_trial,
            (makers[m.name], fold.frame, fold.layout, fold.scorer.seed, [{}] * count),
            m.name,
            _timeout(makers[m.name]),
        )
        for m in runnable
        for fold, count, label in fits
    ]
    outcomes = run(tasks, executor)
    with Progress("Scoring", len(runnable)) as progress:
        for i, method in enumerate(runnable):
            progress.advance(0, f"Scoring {method.name}")
            own = outcomes[i * len(fits) : (i + 1) * len(fits)]
            if errors := [outcome.error for outcome in own if outcome.error is not None]:
                rows.append(_empty_row(method, "failed", errors[0]))
            else:
                row, samples[method.name] = _scored_row(method, [outcome.value for outcome in own], folds, whole)
                limit = makers[method.name].keywords["time_limit"]
                rows.append(
                    row
                    | {"hit_time_limit": limit is not None and any(o.value.fit_seconds >= 0.95 * limit for o in own)}
                )
            progress.advance()
    rows += [_empty_row(method, "skipped", f"it {INSTALL_HINT}") for method in chosen if method not in runnable]
    rows = ranking.ranked(rows)

    best, headline, verdict = ranking.verdict(rows)
    if cut := [row["name"] for row in rows if row["hit_time_limit"]]:
        verdict.append(f"The time limit cut the fit of {', '.join(cut)} short; with more time, scores may improve.")
    scored = [row for row in rows if row["name"] in samples]
    pictured = ([row for row in scored if row["status"] != "control"] or scored)[:_PICTURED]
    return Leaderboard(
        new_record(
            "comparison",
            data=describe_data(frame, data.schema, name),
            seed=seed,
            settings={"repeats": repeats, "time_limit": time_limit, "options": repr(settings)},
            best=best,
            headline=headline,
            verdict=verdict,
            methods=rows,
            reference=scored[0]["reference"] if scored else {},
            pictures=profile(lens, {row["name"]: samples[row["name"]] for row in pictured}),
        )
    )


def _choose(names: Sequence[str] | None, data: Encoded) -> list[Method]:
    layout = data.schema.layout
    suited = [method for method in METHODS.values() if layout.kind in method.kinds]
    if names is None:
        return suited
    named = [find_method(name) for name in (names.split(",") if isinstance(names, str) else names)]
    for method in named:
        if method not in suited:
            raise ValueError(
                f"{method.name} needs a {method.kinds[0]}, and the data was read as {layout}; kind= (--kind) "
                "overrides that"
            )
    return list(dict.fromkeys(named + [method for method in suited if method.control]))


def _timeout(make: "partial[Any]") -> float | None:
    """Generous, since it also covers imports and sampling."""
    limit = make.keywords["time_limit"]
    return None if limit is None else 5 * limit + 120


def _empty_row(method: Method, status: str, reason: str | None) -> ranking.Row:
    parts: dict[str, Any] = {part: {} for part in ("scores", "spread", "repeats", "reference", "notes")}
    return {
        "name": method.name,
        "status": status,
        "reason": reason,
        "copies": False,
        "hit_time_limit": False,
        "findings": [],
        **parts,
    }


def _scored_row(method: Method, trials: list[Trial], folds: list[Fold], whole: Fold) -> tuple[ranking.Row, View]:
    """The method's row, and a sample to draw."""
    by_split, findings = [], []
    for trial, fold in zip(trials, folds, strict=False):
        scorer = fold.scorer
        fake = scorer.lens.view(as_frame(trial.samples[0]))
        scores = scorer.score(fake, scorer.measures.strict() + scorer.measures.of_distributions())
        findings += list({finding.code: finding for finding in find_faults(scorer, fake, scores)}.values())
        by_split.append({"rank_error": Score(ranking.rank_error(scores), np.nan), **scores})

    # PoR compares whole series, so it comes from the fit on all the data; and so do the costs that a user would meet.
    lens, timed = whole.scorer.lens, trials[len(folds) :] or trials
    frames = [as_frame(sample) for sample in timed[0].samples]
    by_split[0] |= whole.scorer.score(lens.view(*frames), whole.scorer.measures.of_whole_series())
    costs = {
        "fit_seconds": float(np.mean([trial.fit_seconds for trial in timed])),
        "sample_seconds": float(np.mean([trial.sample_seconds for trial in timed])),
        "peak_mb": max(trial.peak_mb for trial in timed),
    }
    row = _empty_row(method, "control" if method.control else "ok", None)
    for name in by_split[0]:
        found = pd.DataFrame([scores[name] for scores in by_split if name in scores])
        row["repeats"][name] = [number(value) for value in found["value"]]
        row["scores"][name], row["spread"][name] = number(found["value"].mean()), number(found["value"].std())
        row["reference"][name] = number(found["reference"].mean())
        if found["note"][0]:
            row["notes"][name] = found["note"][0]
    row["scores"] |= costs
    votes = Counter(finding.code for finding in findings)
    row["findings"] = list(
        {code: [code, text] for code, text in reversed(findings) if 2 * votes[code] >= len(folds)}.values()
    )[::-1]
    sample, known = lens.view(frames[0]), {code for code, _ in row["findings"]}
    if lens.is_series:
        row["findings"] += [
            list(f) for f in find_long_run_faults(whole.scorer, sample, by_split[0]) if f.code not in known
        ]
    row["copies"] = any(code == "copy" for code, _ in row["findings"])
    if row["copies"] and not method.control:
        row["status"] = "copies"
    return row, sample
