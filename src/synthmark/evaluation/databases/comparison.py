"""The record of `compare` for a database. A method is fitted on half of the subjects, and scored against the rest."""

import copy
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation.databases.evaluation import Evaluate, describe_data, describe_structure, judge
from synthmark.evaluation.databases.scores import likeness
from synthmark.evaluation.databases.side import Side
from synthmark.evaluation.privacy.verdict import PrivacyVerdict, over_splits
from synthmark.evaluation.records import new_record, number
from synthmark.generators.base import Generator
from synthmark.generators.registry import find_method, generator
from synthmark.kernels import checks
from synthmark.report.page import Record
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import rng_from
from synthmark.schema.database.inference import Database, prepare_database
from synthmark.schema.database.schema import DatabaseSchema
from synthmark.schema.database.splits import split_by_subject
from synthmark.schema.declaration import Declaration

DEFAULT_METHODS = ["trees"]  # other packages' can take hours on a database, so they run only when named
_STATUS_ORDER = ["ok", "copies", "failed"]


def compare_on_database(
    real: Any,
    methods: Any,
    evaluate: Evaluate,
    seed: int,
    *,
    repeats: int,
    time_limit: float | None,
    options: Mapping[str, Mapping[str, Any]] | None,
    name: str | None,
    **keywords: Any,
) -> Record:
    """The keywords are those of `prepare_database`."""
    makers = _makers(methods, time_limit, options or {})
    database = prepare_database(real, **keywords)
    trials: dict[str, list[Any]] = {method: [] for method in makers}
    references = []
    with Progress("Comparing", checks.whole(repeats, "repeats", 1) * len(makers)) as progress:
        for repeat in range(repeats):
            training, holdout = split_by_subject(database, 0.5, rng_from(seed, repeat))
            half = prepare_database(training, schema=_without_rules(database))
            sides = {"real": Side.of(half, training, "real"), "holdout": Side.of(half, holdout, "holdout")}
            references.append(_with_rank_error(likeness(sides["holdout"], sides["real"], seed).scores))
            for method, make in makers.items():
                trials[method].append(_trial(make, half, sides, evaluate, seed + repeat))
                progress.advance()
    rows = [_row(method, results) for method, results in trials.items()]
    rows.sort(key=lambda row: (_STATUS_ORDER.index(row["status"]), row["scores"].get("rank_error") or 0))
    best = rows[0]["name"] if rows[0]["status"] == "ok" else None
    return new_record(
        "comparison",
        data=describe_data(database, name),
        database=describe_structure(database),
        seed=seed,
        headline=f"{best} is best on this database." if best else "No method gave a result that keeps privacy.",
        verdict=[f"{row['name']}: {line}" for row in rows for line in row["notes"]],
        best=best,
        reference={score: number(value) for score, value in pd.DataFrame(references).mean().items()},
        methods=rows,
    )


def _without_rules(database: Database) -> DatabaseSchema:
    """The keys and roles of the whole. A half finds its own rules, since it may lack what one of the whole's names."""
    declared = database.schema.declaration()
    tables = {name: Declaration(roles=said.roles, free_text=said.free_text) for name, said in declared.tables.items()}
    return DatabaseSchema.from_declaration(replace(declared, tables=tables))


def _makers(methods: Any, time_limit: float | None, options: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """By name, what makes each method from a `random_state`. One that takes no database is refused before any work."""
    asked = DEFAULT_METHODS if methods is None else methods.split(",") if isinstance(methods, str) else methods
    own = {find_method(method).name: values for method, values in options.items()}
    makers: dict[str, Callable[..., Any]] = {}
    for label, entry in asked.items() if isinstance(asked, Mapping) else ((None, entry) for entry in asked):
        if isinstance(entry, str):
            method = find_method(entry).name
            make: Callable[..., Any] = partial(generator, method, **{"time_limit": time_limit, **own.get(method, {})})
        else:
            method, make = getattr(entry, "name", type(entry).__name__), partial(_copy_of, entry)
        model = make(random_state=0)
        if isinstance(model, Generator) and "database" not in model.kinds:
            raise ValueError(f"{method} takes one table at a time; the default method, trees, takes a database")
        if makers.setdefault(str(label or method), make) is not make:
            raise ValueError(f"two methods are named {method!r}; give methods as a dict, with a name for each")
    if not makers:
        raise ValueError("methods is empty")
    return makers


def _copy_of(model: Any, random_state: int) -> Any:
    fresh = copy.deepcopy(model)
    if getattr(fresh, "random_state", False) is None:
        fresh.random_state = random_state
    return fresh


def _trial(make: Callable[..., Any], half: Database, sides: dict[str, Side], evaluate: Evaluate, seed: int) -> Any:
    """The scores and the judgement of one fit, or why it failed."""
    schema = half.schema
    try:
        model, start = make(random_state=seed), time.perf_counter()
        if type(model).fit is Generator.fit:
            model.fit(half.frames, schema=schema)
        else:
            model.fit(half.frames, primary_keys=schema.primary_keys, foreign_keys=schema.foreign_keys)
        fitted = time.perf_counter()
        synthetic = Side.of(half, model.sample(), "its output")
        seconds = {"fit_seconds": fitted - start, "sample_seconds": time.perf_counter() - fitted}
        judgement = judge(sides | {"synthetic": synthetic}, "holdout", evaluate, seed)
    except Exception as error:  # another package's method may fail in any way, and that is one failed row
        return f"{type(error).__name__}: {error}"
    return _with_rank_error(judgement.likeness.scores) | seconds, judgement


def _with_rank_error(scores: dict[str, float]) -> dict[str, float]:
    """Adds the mean of the scores as errors, each from 0 to 1."""
    errors = pd.Series({score: 1 - value for score, value in scores.items()})
    errors["detector_auc"] = 2 * np.maximum(scores["detector_auc"] - 0.5, 0)
    return {"rank_error": errors.mean(), **scores}


def _row(name: str, trials: list[Any]) -> Record:
    if failures := [trial for trial in trials if isinstance(trial, str)]:
        return {"name": name, "status": "failed", "notes": failures[:1], "scores": {}, "spread": {}}
    scores = pd.DataFrame([scores for scores, _ in trials])
    privacy = PrivacyVerdict(over_splits([judgement.privacy for _, judgement in trials]), {})
    return {
        "name": name,
        "status": "copies" if privacy.status == "failed" else "ok",
        "notes": [finding.text for finding in privacy.findings + trials[0][1].faults],
        "scores": {score: number(value) for score, value in scores.mean().items()},
        "spread": {score: number(value) for score, value in scores.std().items()},
        "privacy": privacy.to_record(),
    }
