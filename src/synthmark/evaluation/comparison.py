"""compare(): split the data, fit every method on one part, and score it against the other."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation import ranking
from synthmark.evaluation.candidates import Candidate, choose
from synthmark.evaluation.databases.comparison import compare_on_database
from synthmark.evaluation.evaluate import evaluate, target_feature
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.findings import Finding, QualityVerdict
from synthmark.evaluation.folds import Fold, split_off
from synthmark.evaluation.judging import Judgement, judge_samples
from synthmark.evaluation.pages.tables import privacy_of
from synthmark.evaluation.privacy import PrivacyVerdict, over_splits
from synthmark.evaluation.profiles import profile
from synthmark.evaluation.records import Result, describe_data, new_record, number
from synthmark.evaluation.trials import Trial, run_trial
from synthmark.execution.tasks import Outcome, Task, run
from synthmark.execution.worker import Limits
from synthmark.generators.registry import Method
from synthmark.io.files import FilePath
from synthmark.kernels import checks
from synthmark.nn.availability import INSTALL_HINT, has_torch
from synthmark.runtime.seeds import RandomState, seed_from
from synthmark.schema.columns import Role
from synthmark.schema.database.inference import is_database
from synthmark.schema.inference import prepare
from synthmark.schema.inspection import require_no_keys
from synthmark.schema.layout import Names
from synthmark.schema.schema import Schema, as_frame

MIN_ROWS = 20
DEFAULT_TIME_LIMIT = 10.0
_PICTURED = 4
_CELLS_IN_DRAWS = 2_000_000
# On an executor, a task scores so many methods. More would leave workers idle; fewer, repeat real data's scores more.
_METHODS_IN_A_TASK = 3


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
    primary_keys: Mapping[str, Names] | None = None,
    foreign_keys: Sequence[Sequence[Any]] | None = None,
    repeats: int = 3,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    timeout: float | None = None,
    memory_limit: float | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    device: str = "auto",
    name: str | None = None,
) -> Leaderboard:
    """Fits each method on a part of the real data, and ranks it by scores against the rest.

    Parameters
    ----------
    real : DataFrame, Series, array or {name: DataFrame}
        The real data.
    methods : list or dict, optional
        Names, or objects with `fit` and `sample`; a dict gives each its own label. By default, all that suit the data.
        The controls always take part.
    random_state : int or Generator
        Decides the splits and the methods' seeds.
    executor : concurrent.futures.Executor, optional
        Runs the fits and the scoring. Without one, fits run in child processes, one at a time.
    kind : {"auto", "table", "series"}
        Whether rows are independent, or in time order.
    time : column name, optional
        A series' clock.
    entity : column name or list of them, optional
        What tells several series apart.
    target : column name, optional
        Adds the train-on-synthetic score, and goes to the methods that take one.
    roles : dict, optional
        By column: "number", "time", "category", "identifier" or "drop".
    subject : column name or list of them, optional
        What says whose rows these are. No subject is on both sides of a split.
    rules : list of str, optional
        Rules for the output to keep, beside those that are found.
    min_subjects : int, default 3
        Our methods see a label or an exact number only if so many subjects share it.
    schema : Schema or path, optional
        From `synthmark.inspect`, or its file. The keywords above overrule it.
    primary_keys, foreign_keys : optional
        Of a database, as for `synthmark.inspect`.
    repeats : int
        The number of splits.
    time_limit : float or None
        In seconds, for each fit.
    timeout : float, optional
        The seconds after which a fit is stopped and fails. By default five times `time_limit`, and two minutes.
    memory_limit : float, optional
        The megabytes at which a fit is stopped and fails. By default nine tenths of what is free.
    options : dict, optional
        By method's name, its own options.
    device : str
        For the methods that use PyTorch.
    name : str, optional
        Says in the report what the data is.

    Returns
    -------
    Leaderboard
        A method that fails is one row with its reason.

    Raises
    ------
    ValueError
        If the data is too small, or a method, an option or a column is unknown or does not suit it.
    RuntimeError
        If the executor itself fails.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> real = np.random.default_rng(0).normal(size=(200, 2))
    >>> sm.compare(real, ["trees"], repeats=1).best
    'trees'
    """
    if is_database(real):
        if any(value is not None for value in (executor, target, timeout, memory_limit)):
            raise ValueError("a database is compared in one process, with no executor, target, timeout or memory_limit")
        keywords: dict[str, Any] = {"kind": kind, "time": time, "entity": entity, "roles": roles, "subject": subject}
        keywords |= {"rules": rules, "min_subjects": min_subjects, "schema": schema}
        keywords |= {"primary_keys": primary_keys, "foreign_keys": foreign_keys}
        keywords |= {"repeats": repeats, "time_limit": time_limit, "options": options, "name": name}
        return Leaderboard(compare_on_database(real, methods, evaluate, seed_from(random_state) % 2**31, **keywords))
    require_no_keys(primary_keys, foreign_keys, schema)
    comparison = Comparison(
        real,
        methods,
        random_state,
        kind=kind,
        time=time,
        entity=entity,
        target=target,
        roles=roles,
        subject=subject,
        rules=rules,
        min_subjects=min_subjects,
        schema=schema,
        repeats=repeats,
        time_limit=time_limit,
        timeout=timeout,
        memory_limit=memory_limit,
        options=options,
        device=device,
        name=name,
    )
    return run_comparisons([comparison], executor)[0]


def compare_many(
    data_sets: Mapping[str, Any],
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    random_state: RandomState = 0,
    executor: Executor | None = None,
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
) -> dict[str, Leaderboard]:
    """As `compare` for each data set, with all their tasks given to the executor at once.

    Parameters
    ----------
    data_sets : dict
        Real data, by the name that its report is to show.
    methods, random_state, executor
        As for `compare`.
    kind, time, entity, target, roles, subject, rules, min_subjects, schema
        How to read every one of the data sets, as for `compare`.
    repeats, time_limit, timeout, memory_limit, options, device
        How to run the methods, as for `compare`.

    Returns
    -------
    dict of Leaderboard
        Under the same names.

    Raises
    ------
    ValueError, RuntimeError
        As `compare` does.

    Examples
    --------
    >>> import numpy as np, synthmark as sm
    >>> real = np.random.default_rng(0).normal(size=(200, 2))
    >>> list(sm.compare_many({"noise": real}, ["trees"], repeats=1))
    ['noise']
    """
    planned = [
        Comparison(
            real,
            methods,
            random_state,
            kind=kind,
            time=time,
            entity=entity,
            target=target,
            roles=roles,
            subject=subject,
            rules=rules,
            min_subjects=min_subjects,
            schema=schema,
            repeats=repeats,
            time_limit=time_limit,
            timeout=timeout,
            memory_limit=memory_limit,
            options=options,
            device=device,
            name=name,
        )
        for name, real in data_sets.items()
    ]
    return dict(zip(data_sets, run_comparisons(planned, executor), strict=True))


def run_comparisons(planned: Sequence["Comparison"], executor: Executor | None) -> list[Leaderboard]:
    """Runs every fit, and then all the scoring."""
    fits = _run_all([comparison.tasks for comparison in planned], executor)
    batch = None if executor is None else _METHODS_IN_A_TASK
    scoring = [comparison.scoring_tasks(own, batch) for comparison, own in zip(planned, fits, strict=True)]
    scored = _run_all(scoring, executor)
    return [comparison.leaderboard(*own) for comparison, *own in zip(planned, fits, scored, strict=True)]


def _run_all(lists: list[list[Task]], executor: Executor | None) -> list[list[Outcome]]:
    outcomes = iter(run([task for tasks in lists for task in tasks], executor))
    return [[next(outcomes) for _ in tasks] for tasks in lists]


class Comparison:
    """One data set's splits, and the tasks that fit and score methods on them. The keywords are those of `compare`."""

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
        self.schema, self._featurizer = data.schema, Featurizer(data)
        target_feature(self._featurizer, frame, target)  # a bad target is refused before any work
        self._candidates = choose(
            methods, data.schema.layout, time_limit, {"target": target, "device": device}, options or {}
        )
        self._folds = [split_off(frame, data, target, seed, i) for i in range(checks.whole(repeats, "repeats", 1))]
        draws = int(np.clip(_CELLS_IN_DRAWS // frame.size, 2, 8))
        self._fits = [(fold, 1, f"split {i + 1}") for i, fold in enumerate(self._folds)]
        if (
            data.schema.is_series
        ):  # a trend or a replay shows only in the whole series, which is what a user would share
            self._fits.append((Fold(data.schema, frame, None, None, seed % 2**31), draws, "all data"))
        self._facts = {
            "data": describe_data(frame, data.schema, name),
            "seed": seed,
            "fit_seeds": {label: fold.seed for fold, _, label in self._fits},
            "settings": {"repeats": repeats, "time_limit": time_limit, "options": repr(options or {})},
        }
        self.tasks = [
            Task(
                f"{candidate.method.name}, {label}",
                run_trial,
                (candidate.make, fold.frame, fold.layout, fold.seed, [{}] * count),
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

    def scoring_tasks(self, fits: Iterable[Outcome], batch: int | None = None) -> list[Task]:
        """From the outcomes of `tasks`. Each scores one split of `batch` methods, or of all."""
        trials = [own for own in self._trials(fits).values() if not isinstance(own, str)]
        batch = batch or max(len(trials), 1)
        return [
            Task(
                f"Scoring {label}",
                judge_samples,
                (fold.bare(), [own[i].samples for own in trials[first : first + batch]]),
            )
            for i, (fold, _, label) in enumerate(self._fits)
            for first in range(0, len(trials), batch)
        ]

    def leaderboard(self, fits: Iterable[Outcome], scored: Sequence[Outcome]) -> Leaderboard:
        """From the outcomes of `tasks` and of `scoring_tasks`."""
        if errors := [outcome.error for outcome in scored if outcome.error is not None]:
            raise RuntimeError(f"the real data could not be scored: {errors[0]}")
        trials = self._trials(fits)
        fitted = [name for name, own in trials.items() if not isinstance(own, str)]
        by_split = [judgement for outcome in scored for judgement in outcome.value]
        judgements = {name: by_split[i :: len(fitted)] for i, name in enumerate(fitted)}
        rows = [
            self._row(candidate, trials.get(candidate.method.name, []), judgements.get(candidate.method.name, []))
            for candidate in self._candidates
        ]
        rows = ranking.ranked(rows)
        best, headline, verdict = ranking.verdict(rows)
        if cut := [row["name"] for row in rows if row["hit_time_limit"]]:
            verdict.append(f"The time limit cut the fit of {', '.join(cut)} short; with more time, scores may improve.")
        with_scores = [row for row in rows if row["scores"]]
        pictured = ([row for row in with_scores if row["status"] != "control"] or with_scores)[:_PICTURED]
        shown = -1 if self.schema.is_series else 0  # the fit on all of a series
        samples = {row["name"]: as_frame(trials[row["name"]][shown].samples[0]) for row in pictured}
        return Leaderboard(
            new_record(
                "comparison",
                **self._facts,
                best=best,
                headline=headline,
                verdict=verdict,
                methods=rows,
                reference=with_scores[0]["reference"] if with_scores else {},
                pictures=profile(self._featurizer, {name: self._featurizer.view(x) for name, x in samples.items()}),
            )
        )

    def _trials(self, fits: Iterable[Outcome]) -> dict[str, Any]:
        """For each method that was run: its trial on each split, or else its first error."""
        outcomes: Iterator[Outcome] = iter(fits)
        trials = {}
        for candidate in filter(_can_run, self._candidates):
            own = [next(outcomes) for _ in self._fits]
            errors = [outcome.error for outcome in own if outcome.error is not None]
            trials[candidate.method.name] = errors[0] if errors else [outcome.value for outcome in own]
        return trials

    def _row(self, candidate: Candidate, trials: list[Trial] | str, judgements: list[Any]) -> ranking.Row:
        method, limit = candidate.method, candidate.time_limit
        if not _can_run(candidate):
            return _empty_row(method, "skipped", f"it {INSTALL_HINT}")
        if isinstance(trials, str):
            return _empty_row(method, "failed", trials)
        if errors := [judgement for judgement in judgements if isinstance(judgement, str)]:
            return _empty_row(method, "failed", f"its output could not be scored: {errors[0]}")
        was_cut = candidate.is_ours and limit is not None and any(trial.fit_seconds >= 0.95 * limit for trial in trials)
        return _scored_row(method, trials, judgements, len(self._folds)) | {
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


def _scored_row(method: Method, trials: list[Trial], judgements: list[Judgement], splits: int) -> ranking.Row:
    """After the splits' trials and judgements, a series has those of the fit on all of it."""
    row = _empty_row(method, "control" if method.control else "ok", None)
    for name in dict.fromkeys(name for judgement in judgements for name in judgement.scores):
        found = pd.DataFrame([judgement.scores[name] for judgement in judgements if name in judgement.scores])
        row["repeats"][name] = [number(value) for value in found["value"]]
        row["scores"][name], row["spread"][name] = number(found["value"].mean()), number(found["value"].std())
        row["reference"][name] = number(found["reference"].mean())
        if found["note"][0]:
            row["notes"][name] = found["note"][0]
    timed = trials[splits:] or trials  # the costs that a user would meet
    row["scores"] |= {
        "fit_seconds": float(np.mean([trial.fit_seconds for trial in timed])),
        "sample_seconds": float(np.mean([trial.sample_seconds for trial in timed])),
        "peak_mb": max(trial.peak_mb for trial in timed),
    }
    privacy = _privacy_over(judgements, splits)
    quality = _quality_over([judgement.quality for judgement in judgements if judgement.quality is not None])
    row["findings"] = [list(finding) for finding in privacy.findings + quality.findings]
    row["quality"], row["doubt"] = quality.status, quality.doubt
    row["privacy"], row["copies"] = privacy.to_record(), privacy.status == "failed"
    if row["copies"] and not method.control:
        row["status"] = "copies"
    return row


def _quality_over(verdicts: list[QualityVerdict]) -> QualityVerdict:
    """The kinds of fault that at least half the verdicts have, in the words of the first that has each."""
    votes = Counter(code for verdict in verdicts for code in {finding.code for finding in verdict.findings})
    findings: list[Finding] = []
    for verdict in verdicts:
        known = {finding.code for finding in findings}
        findings += [f for f in verdict.findings if f.code not in known and 2 * votes[f.code] >= len(verdicts)]
    doubts = [verdict.doubt for verdict in verdicts if verdict.doubt]
    return QualityVerdict(findings, doubts[0] if 2 * len(doubts) >= len(verdicts) else "")


def _privacy_over(judgements: list[Judgement], splits: int) -> PrivacyVerdict:
    checks = {check.name: check for check in over_splits([judgement.privacy for judgement in judgements[:splits]])}
    for whole in judgements[splits:]:
        checks |= {check.name: check for check in whole.privacy.checks if check.status == "failed"}
    # The samples are not kept, so their row numbers would be of no use.
    return PrivacyVerdict([check._replace(rows=()) for check in checks.values()], {})
