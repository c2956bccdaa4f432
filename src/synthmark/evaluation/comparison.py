"""compare(): split the data, fit every method on one part, and score it against the other."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation import ranking
from synthmark.evaluation.candidates import Candidate, choose
from synthmark.evaluation.evaluate import target_feature
from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.evaluation.findings import find_faults, find_long_run_faults
from synthmark.evaluation.folds import Fold, layout_of, split_in_half
from synthmark.evaluation.pages.tables import privacy_of
from synthmark.evaluation.privacy import QUICK, Audit, PrivacyVerdict, over_splits
from synthmark.evaluation.profiles import profile
from synthmark.evaluation.records import Result, describe_data, new_record, number
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.evaluation.trials import Trial, run_trial
from synthmark.execution.tasks import Outcome, Task, run
from synthmark.execution.worker import Limits, describe_error
from synthmark.generators.registry import Method
from synthmark.io.files import FilePath
from synthmark.kernels import checks
from synthmark.nn.availability import INSTALL_HINT, has_torch
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import RandomState, seed_from
from synthmark.schema.columns import Role
from synthmark.schema.inference import prepare
from synthmark.schema.layout import Names
from synthmark.schema.schema import Schema, as_frame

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
        """By method: ok, copies (it fails privacy), control, failed or skipped."""
        return pd.Series({row["name"]: row["status"] for row in self.record["methods"]}, name="status")

    @property
    def privacy(self) -> pd.Series:
        """By method: "passed", "failed" or "not assessed"."""
        return pd.Series({row["name"]: privacy_of(row)["status"] for row in self.record["methods"]}, name="privacy")

    @property
    def best(self) -> str | None:
        """None if every method fails privacy or gave no result."""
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
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    random_state: RandomState = 0,
    executor: Executor | None = None,
    **settings: Any,
) -> Leaderboard:
    """Ranks `methods` (by default, all that suit the data) and the controls, over random splits.

    A method is a name, or any object with `fit` and `sample`; a dict gives each its own label. Fits run in child
    processes: one at a time, or on `executor`. The other keywords are those of `Comparison`.
    """
    return run_comparisons([Comparison(real, methods, random_state, **settings)], executor)[0]


def compare_many(
    data_sets: Mapping[str, Any],
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    random_state: RandomState = 0,
    executor: Executor | None = None,
    **settings: Any,
) -> dict[str, Leaderboard]:
    """As `compare` for each data set, with all their fits given to the executor at once."""
    planned = [Comparison(real, methods, random_state, name=name, **settings) for name, real in data_sets.items()]
    return dict(zip(data_sets, run_comparisons(planned, executor), strict=True))


def run_comparisons(planned: Sequence["Comparison"], executor: Executor | None) -> list[Leaderboard]:
    outcomes = iter(run([task for comparison in planned for task in comparison.tasks], executor))
    return [comparison.leaderboard(outcomes) for comparison in planned]


class Comparison:
    """One data set's splits, and the fits to run on them.

    `time_limit` is in seconds, for each fit. A run is stopped after `timeout` seconds, by default five times that and
    two minutes, or at `memory_limit` megabytes. `options` gives each method's own options by its name.
    `subject` and `min_subjects` are those of a generator's `fit`. No subject is on both sides of a split.
    """

    def __init__(
        self,
        real: Any,
        methods: Any,
        random_state: RandomState,
        *,
        kind: str = "auto",
        time: Hashable = None,
        entity: Names = None,
        target: Hashable = None,
        roles: Mapping[Hashable, Role] | None = None,
        subject: Names = None,
        rules: Sequence[str] | None = None,
        min_subjects: int | None = None,
        schema: Schema | FilePath | None = None,
        repeats: int = 3,
        time_limit: float | None = DEFAULT_TIME_LIMIT,
        timeout: float | None = None,
        memory_limit: float | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        device: str = "auto",
        name: str | None = None,
    ) -> None:
        frame, seed = as_frame(real, "real"), seed_from(random_state)
        data = prepare(real, kind, time, entity, roles, subject, min_subjects, rules=rules, schema=schema)
        if len(frame) < MIN_ROWS or not data.schema.modelled:
            raise ValueError(
                f"compare needs {MIN_ROWS} rows and a column that varies; real has {len(frame)} rows and "
                f"{len(data.schema.modelled)} such columns"
            )
        for option, limit in (("timeout", timeout), ("memory_limit", memory_limit)):
            checks.non_negative(limit or 0, option)
        self.schema, featurizer = data.schema, Featurizer(data)
        self._candidates = choose(
            methods, data.schema.layout, time_limit, {"target": target, "device": device}, options or {}
        )
        self._whole = Fold(
            frame, layout_of(data), Scorer(featurizer, None, target_feature(featurizer, frame, target), seed % 2**31)
        )
        self._folds = [split_in_half(frame, data, target, seed, i) for i in range(checks.whole(repeats, "repeats", 1))]
        draws = int(np.clip(_CELLS_IN_DRAWS // frame.size, 2, 8))
        self._fits = [(fold, 1, f"split {i + 1}") for i, fold in enumerate(self._folds)]
        self._fits += [(self._whole, draws, "all data")] * featurizer.is_series
        self._facts = {
            "data": describe_data(frame, data.schema, name),
            "seed": seed,
            "fit_seeds": {label: fold.scorer.seed for fold, _, label in self._fits},
            "settings": {"repeats": repeats, "time_limit": time_limit, "options": repr(options or {})},
        }
        self.tasks = [
            Task(
                f"{candidate.method.name}, {label}",
                run_trial,
                (candidate.make, fold.frame, fold.layout, fold.scorer.seed, [{}] * count),
                candidate.method.name,
                # Generous, since it also covers imports and sampling.
                Limits(
                    timeout or (None if candidate.time_limit is None else 5 * candidate.time_limit + 120), memory_limit
                ),
                candidate.is_ours,
            )
            for candidate in self._candidates
            if _can_run(candidate)
            for fold, count, label in self._fits
        ]

    def leaderboard(self, outcomes: Iterator[Outcome]) -> Leaderboard:
        """Takes as many outcomes as it has tasks."""
        rows, samples = [], dict[str, FeatureMatrix]()
        with Progress("Scoring", len(self._candidates)) as progress:
            for candidate in self._candidates:
                progress.advance(0, f"Scoring {candidate.method.name}")
                rows.append(self._row(candidate, outcomes, samples))
                progress.advance()
        rows = ranking.ranked(rows)
        best, headline, verdict = ranking.verdict(rows)
        if cut := [row["name"] for row in rows if row["hit_time_limit"]]:
            verdict.append(f"The time limit cut the fit of {', '.join(cut)} short; with more time, scores may improve.")
        scored = [row for row in rows if row["name"] in samples]
        pictured = ([row for row in scored if row["status"] != "control"] or scored)[:_PICTURED]
        return Leaderboard(
            new_record(
                "comparison",
                **self._facts,
                best=best,
                headline=headline,
                verdict=verdict,
                methods=rows,
                reference=scored[0]["reference"] if scored else {},
                pictures=profile(
                    self._whole.scorer.featurizer, {row["name"]: samples[row["name"]] for row in pictured}
                ),
            )
        )

    @cached_property
    def _audits(self) -> list[Audit]:
        """One for each fit that a method gets."""
        return [Audit(fold.scorer, fold.frame, fold.holdout, QUICK) for fold, _, _ in self._fits]

    def _row(self, candidate: Candidate, outcomes: Iterator[Outcome], samples: dict[str, FeatureMatrix]) -> ranking.Row:
        method, limit = candidate.method, candidate.time_limit
        if not _can_run(candidate):
            return _empty_row(method, "skipped", f"it {INSTALL_HINT}")
        own = [next(outcomes) for _ in self._fits]
        if errors := [outcome.error for outcome in own if outcome.error is not None]:
            return _empty_row(method, "failed", errors[0])
        trials = [outcome.value for outcome in own]
        try:
            row, samples[method.name] = _scored_row(method, trials, self._folds, self._whole, self._audits)
        except Exception as error:
            return _empty_row(method, "failed", f"its output could not be scored: {describe_error(error)}")
        was_cut = candidate.is_ours and limit is not None and any(trial.fit_seconds >= 0.95 * limit for trial in trials)
        return row | {
            "hit_time_limit": was_cut,
            "machines": list({repr(t.machine): t.machine for t in trials}.values()),
        }


def _can_run(candidate: Candidate) -> bool:
    return has_torch() or not candidate.method.needs_torch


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


def _scored_row(
    method: Method, trials: list[Trial], folds: list[Fold], whole: Fold, audits: list[Audit]
) -> tuple[ranking.Row, FeatureMatrix]:
    """The method's row, and a sample to draw."""
    by_split, findings, verdicts = [], [], []
    for trial, fold, audit in zip(trials, folds, audits, strict=False):
        scorer, frame = fold.scorer, as_frame(trial.samples[0])
        fake = scorer.featurizer.view(frame)
        scores = scorer.score(fake, scorer.measures.strict() + scorer.measures.of_distributions())
        findings += list({finding.code: finding for finding in find_faults(scorer, fake, scores)}.values())
        verdicts.append(audit.judge(frame, fake, scores))
        by_split.append({"rank_error": Score(ranking.rank_error(scores), np.nan), **scores, **verdicts[-1].scores})

    # PoR compares whole series, so it comes from the fit on all the data; and so do the costs that a user would meet.
    featurizer, timed = whole.scorer.featurizer, trials[len(folds) :] or trials
    frames = [as_frame(sample) for sample in timed[0].samples]
    by_split[0] |= whole.scorer.score(featurizer.view(*frames), whole.scorer.measures.of_whole_series())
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
    sample, known = featurizer.view(frames[0]), {code for code, _ in row["findings"]}
    privacy_checks = over_splits(verdicts)
    if featurizer.is_series:
        # A replay may show only in the whole series, which is also what a user would share.
        in_whole = {c.name: c for c in audits[-1].find_copies(frames[0], sample, {}) if c.status == "failed"}
        privacy_checks = list(({check.name: check for check in privacy_checks} | in_whole).values())
        row["findings"] += [
            list(f) for f in find_long_run_faults(whole.scorer, sample, by_split[0]) if f.code not in known
        ]
    # The samples are not kept, so their row numbers would be of no use.
    privacy = PrivacyVerdict([check._replace(rows=()) for check in privacy_checks], {})
    row["privacy"], row["copies"] = privacy.to_record(), privacy.status == "failed"
    row["findings"][:0] = [list(finding) for finding in privacy.findings]
    if row["copies"] and not method.control:
        row["status"] = "copies"
    return row, sample
