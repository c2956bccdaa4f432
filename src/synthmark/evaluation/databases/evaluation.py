"""The record of `evaluate` for a database."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from synthmark.evaluation.databases.scores import SCORES, Likeness, likeness
from synthmark.evaluation.databases.side import Side
from synthmark.evaluation.databases.verdict import judge_tables, structural_findings
from synthmark.evaluation.findings import Finding
from synthmark.evaluation.privacy.verdict import PrivacyVerdict
from synthmark.evaluation.records import digest, new_record, number
from synthmark.report.page import Record
from synthmark.schema.database.inference import Database, as_tables, prepare_database
from synthmark.schema.database.splits import parted, split_by_subject
from synthmark.schema.holdout import find_held_out

Evaluate = Callable[..., Any]  # `synthmark.evaluate`, which judges each table


class Judgement(NamedTuple):
    likeness: Likeness
    faults: list[Finding]  # of quality
    privacy: PrivacyVerdict


def judge(sides: dict[str, Side], against: str, evaluate: Evaluate, seed: int) -> Judgement:
    """Scores the side "synthetic" against the one named, and judges its privacy against "real" and "holdout"."""
    alike = likeness(sides[against], sides["synthetic"], seed)
    of_tables, checks = judge_tables(sides, evaluate, seed)
    faults = [*structural_findings(sides[against], sides["synthetic"], alike), *of_tables]
    return Judgement(alike, faults, PrivacyVerdict(checks, {}))


def evaluate_database(
    real: Any, synthetic: Any, holdout: Any, evaluate: Evaluate, seed: int, name: str | None, **keywords: Any
) -> Record:
    """The keywords are those of `prepare_database`."""
    database, rng = prepare_database(real, **keywords), np.random.default_rng(seed)
    if holdout is not None and (subject := database.schema.subject):
        held = Side.of(database, holdout, "holdout").tables[subject]
        if (is_held := find_held_out(database.frames[subject], held)).any():
            database = prepare_database(parted(database, is_held, rng)[0], schema=database.schema)
    given = {"real": database.frames, "synthetic": as_tables(synthetic, "synthetic"), "holdout": holdout}
    sides = {label: Side.of(database, data, label) for label, data in given.items() if data is not None}
    alike, faults, privacy = judge(sides, "real", evaluate, seed)
    reference = _between_halves(database, rng)
    scores = {
        score: {
            "value": number(value),
            "reference": number(reference[score]),
            "note": "The database has too few rows, or no such columns or keys." if np.isnan(value) else "",
        }
        for score, value in alike.scores.items()
    }
    quality = "failed" if faults else "not assessed" if np.isnan(alike.scores["detector_auc"]) else "passed"
    findings = privacy.findings + faults
    return new_record(
        "evaluation",
        data=describe_data(database, name),
        database=describe_structure(database, alike, sides["synthetic"]),
        seed=seed,
        headline=_headline(quality, len(faults), privacy.status),
        verdict=[finding.text for finding in findings] + _caveats(privacy, holdout is not None),
        findings=[list(finding) for finding in findings],
        quality=quality,
        privacy=privacy.to_record(),
        scores=scores,
    )


def _between_halves(database: Database, rng: np.random.Generator) -> dict[str, float]:
    """What one half of the real subjects scores against the other."""
    try:
        halves = split_by_subject(database, 0.5, rng)
    except ValueError:  # too few subjects
        return dict.fromkeys(SCORES, np.nan)
    first, second = (Side.of(database, half, "real") for half in halves)
    return likeness(first, second, int(rng.integers(2**31))).scores


def _headline(quality: str, faults: int, privacy: str) -> str:
    words = {
        "failed": f"The synthetic database has {faults} {'fault' if faults == 1 else 'faults'} of quality.",
        "not assessed": "There is too little data for a verdict on quality.",
        "passed": "No fault of quality was found.",
    }[quality]
    if privacy == "failed":
        return f"Privacy failed. {words}"
    return f"{words} Privacy {'passed' if privacy == 'passed' else 'was not assessed'}."


def _caveats(privacy: PrivacyVerdict, has_holdout: bool) -> list[str]:
    if has_holdout or not privacy.caveats:
        return privacy.caveats
    return ["Privacy cannot be passed without a holdout of other subjects, such as `generate --save-holdout` writes."]


def describe_data(database: Database, name: str | None) -> Record:
    schema, frames = database.schema, database.frames.values()
    roles = [(table, column, role) for table, roles in schema.roles.items() for column, role in roles.items()]
    return {
        "name": name,
        "rows": sum(len(frame) for frame in frames),
        "columns": sum(frame.shape[1] for frame in frames),
        "kind": schema.kind,
        "layout": f"a database of {len(frames)} tables",
        "identifiers": [f"{table}.{column}" for table, column, role in roles if role == "identifier"],
        "sha256": digest(*frames),
    }


def describe_structure(database: Database, alike: Likeness | None = None, synthetic: Side | None = None) -> Record:
    """The tables, parents first, and the keys; with their own scores, if one synthetic database was scored."""
    schema, real = database.schema, Side.of(database, database.frames, "real")
    tables: list[Record] = [
        {
            "name": name,
            "rows": table.rows,
            "primary_key": [str(column) for column in table.primary_key],
            "reference": table.is_reference,
        }
        for name, table in schema.tables.items()
    ]
    keys: list[Record] = [
        {"text": str(key), "child": key.child, "parent": key.parent, "children": _mean_children(real, key)}
        for key in schema.foreign_keys
    ]
    if alike is not None and synthetic is not None:
        for table in tables:
            table["synthetic_rows"] = len(synthetic.tables[table["name"]])
            table["shapes"] = number(alike.shapes.get(table["name"], np.nan))
            table["detector_auc"] = number(alike.detectors.get(table["name"], np.nan))
        for entry, key in zip(keys, schema.foreign_keys, strict=True):
            entry["synthetic_children"] = _mean_children(synthetic, key)
            entry["cardinality"] = number(alike.cardinality[str(key)])
    return {"subject": schema.subject, "tables": tables, "keys": keys}


def _mean_children(side: Side, key: Any) -> float | None:
    counts = side.children(key)
    return float(counts.mean()) if len(counts) else None
