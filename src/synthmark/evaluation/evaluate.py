"""evaluate(): is this synthetic data faithful, useful and not a copy?"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from synthmark.evaluation.databases.evaluation import evaluate_database
from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.evaluation.findings import Evidence, Finding, QualityVerdict, judge_quality
from synthmark.evaluation.pages import tables
from synthmark.evaluation.privacy import Audit, PrivacyVerdict
from synthmark.evaluation.profiles import plain, profile
from synthmark.evaluation.records import Result, describe_data, new_record, number
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.io.files import FilePath
from synthmark.io.limits import EVALUATE_BYTES
from synthmark.runtime.memory import require_memory
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import RandomState, seed_from
from synthmark.schema.columns import Role
from synthmark.schema.database.inference import is_database
from synthmark.schema.holdout import find_held_out
from synthmark.schema.inference import prepare
from synthmark.schema.inspection import require_no_keys
from synthmark.schema.layout import Names, find_column
from synthmark.schema.schema import Schema, as_frame

# A detector that tells the holdout from the real data this well has little left to say of synthetic data.
_DISTINCT_HOLDOUT = 0.75


class Evaluation(Result):
    """What `evaluate` returns: the verdicts on quality and on privacy, and the scores behind them."""

    @property
    def privacy(self) -> str:
        """One of "passed", "failed" and "not assessed". `privacy_checks` says why."""
        return tables.privacy_of(self.record)["status"]

    @property
    def passed(self) -> bool | None:
        """False on any finding, of quality or privacy; else None if either was not assessed; else True."""
        if self.findings:
            return False
        return True if self.privacy == tables.quality_of(self.record) == "passed" else None

    @property
    def privacy_checks(self) -> pd.DataFrame:
        """By check: its `status`, and the `text` that says what was found or why it was not assessed."""
        checks = tables.privacy_of(self.record)["checks"]
        return pd.DataFrame(checks, columns=["check", "status", "text"]).set_index("check")

    @property
    def copied_rows(self) -> list[int]:
        """The positions, from 0, of the synthetic rows that were found to copy real ones."""
        return tables.privacy_of(self.record)["copied_rows"]

    @property
    def intervals(self) -> pd.DataFrame:
        """By attack: the `low` and `high` ends of its score's 95% interval."""
        found = {name: score["interval"] for name, score in self.record["scores"].items() if "interval" in score}
        return pd.DataFrame.from_dict(found, orient="index", columns=["low", "high"]).rename_axis("metric")

    @property
    def scores(self) -> pd.DataFrame:
        """By score: its `value`, and the `reference` that real data gets. `notes` explains every NaN."""
        table = pd.DataFrame.from_dict(self.record["scores"], orient="index")
        return table[["value", "reference"]].astype(float).rename_axis("metric")

    @property
    def notes(self) -> dict[str, str]:
        """Why a score has no value, and which were taken from a subsample."""
        return {name: score["note"] for name, score in self.record["scores"].items() if score["note"]}

    @property
    def findings(self) -> list[Finding]:
        """The faults of privacy, and then those of quality."""
        return [Finding(*finding) for finding in self.record["findings"]]

    def __repr__(self) -> str:
        return "\n".join(
            [
                self.record["headline"],
                *(f"- {line}" for line in self.record["verdict"]),
                self.scores.to_string(float_format="{:.3f}".format),
            ]
        )


def evaluate(
    real: Any,
    synthetic: Any,
    holdout: Any = None,
    target: Hashable = None,
    kind: str = "auto",
    time: Hashable = None,
    entity: Names = None,
    *,
    roles: Mapping[Hashable, Role] | None = None,
    subject: Names = None,
    rules: Sequence[str] | None = None,
    min_subjects: int | None = None,
    schema: Schema | FilePath | None = None,
    primary_keys: Mapping[str, Names] | None = None,
    foreign_keys: Sequence[Sequence[Any]] | None = None,
    slow: bool = False,
    random_state: RandomState = 0,
    name: str | None = None,
) -> Evaluation:
    """Scores `synthetic` against the `real` data that it was made from, whichever tool made it.

    Parameters
    ----------
    real, synthetic : DataFrame, Series, array or {name: DataFrame}
    holdout : DataFrame, Series or array, optional
        Real data of other subjects, which the generator never saw. Privacy cannot be passed without it.
        If all its rows are in `real` too, as after `generate --save-holdout`, they are taken out of that.
    target : column name, optional
        Adds the train-on-synthetic score.
    kind, time, entity, roles, subject, rules, min_subjects, schema
        How to read the data, as for a generator's `fit`. A column with the role "drop" may be absent.
    primary_keys, foreign_keys : optional
        Of a database, as for `synthmark.inspect`.
    slow : bool
        Adds the t-SNE and LSTM scores.
    random_state : int or Generator
    name : str, optional
        Says in the report what the data is.

    Returns
    -------
    Evaluation

    Raises
    ------
    ValueError
        If a side is empty, has other columns than `real`, or holds values of another kind.
    """
    seed = seed_from(random_state) % 2**31
    if is_database(real):
        if target is not None or slow:
            raise ValueError("target and slow are for one table or series, and the data is a database")
        keywords: dict[str, Any] = {"kind": kind, "time": time, "entity": entity, "roles": roles, "subject": subject}
        keywords |= {"rules": rules, "min_subjects": min_subjects, "schema": schema}
        keywords |= {"primary_keys": primary_keys, "foreign_keys": foreign_keys}
        return Evaluation(evaluate_database(real, synthetic, holdout, evaluate, seed, name, **keywords))
    require_no_keys(primary_keys, foreign_keys, schema)
    frame = as_frame(real, "real")
    cells = sum(np.size(side) for side in (real, synthetic, holdout) if side is not None)
    require_memory(EVALUATE_BYTES * cells, f"scoring {cells:,} cells", "take a sample of the rows")
    if holdout is not None and (is_held := find_held_out(frame, as_frame(holdout, "holdout"))).any():
        real = real[~is_held]
        frame = as_frame(real, "real")
    featurizer = Featurizer(prepare(real, kind, time, entity, roles, subject, min_subjects, rules=rules, schema=schema))
    others = {
        label: _alike(featurizer, side, label)
        for label, side in (("synthetic", synthetic), ("holdout", holdout))
        if side is not None or label == "synthetic"
    }
    views = {label: _view(featurizer, side, label) for label, side in others.items()}
    scorer = Scorer(featurizer, views.get("holdout"), target_feature(featurizer, frame, target), seed)
    fake, measures = views["synthetic"], scorer.measures
    wanted = (
        measures.strict() + measures.of_whole_series() + measures.of_distributions() + (measures.slow() if slow else [])
    )
    scores: dict[str, Score] = {}
    with Progress("Scoring", len(wanted) + 1) as progress:
        for measure in wanted:
            scores |= scorer.score(fake, [measure])
            progress.advance()
        scorer.forget_halves()
        privacy = Audit(scorer, frame, others.get("holdout")).judge(others["synthetic"], fake, scores)
        progress.advance()
    evidence = Evidence(scorer, fake, scores, (frame, others["synthetic"]))
    quality = judge_quality(evidence)
    findings = privacy.findings + quality.findings
    scorer.forget_halves()
    pictures = profile(featurizer, {"synthetic": fake})
    for side, points in measures.maps:
        if side is fake:
            pictures["tsne"] = {"sides": dict(zip(("real", "synthetic"), map(plain, points), strict=True))}
    headline, caveats = _headline(
        quality,
        privacy,
        scores["detector_auc"],
        has_holdout=holdout is not None,
        on_other_dates=evidence.on_other_dates,
    )
    return Evaluation(
        new_record(
            "evaluation",
            data=describe_data(frame, featurizer.schema, name)
            | {f"{label}_rows": len(side) for label, side in others.items()},
            seed=seed,
            headline=headline,
            verdict=[finding.text for finding in findings] + privacy.caveats + caveats,
            findings=[list(finding) for finding in findings],
            quality=quality.status,
            privacy=privacy.to_record(),
            scores={name: _score_record(score) for name, score in (scores | privacy.scores).items()},
            pictures=pictures,
        )
    )


def _score_record(score: Score) -> dict[str, Any]:
    record: dict[str, Any] = {"value": number(score.value), "reference": number(score.reference), "note": score.note}
    return record | ({"interval": list(score.interval)} if score.interval else {})


def target_feature(featurizer: Featurizer, frame: pd.DataFrame, target: Hashable) -> int | None:
    if target is None:
        return None
    name = find_column(frame, target, "target")
    for j, feature in enumerate(featurizer.features):
        if feature.is_plain and feature.column.name == name:
            return j
    raise ValueError(f"target={target!r} cannot be predicted: it is constant, a timestamp or an identifier")


def _alike(featurizer: Featurizer, side: Any, label: str) -> pd.DataFrame:
    frame, roles = as_frame(side, label), {column.name: column.role for column in featurizer.schema.columns}
    lacking = [repr(name) for name, role in roles.items() if role != "drop" and name not in frame.columns]
    extra = [repr(name) for name in frame.columns if name not in roles]
    if lacking or extra:
        problems = [
            f"{verb} {', '.join(names)}" for verb, names in (("lacks", lacking), ("has the extra", extra)) if names
        ]
        raise ValueError(f"the columns do not match: {label} {' and '.join(problems)}")
    return frame


def _view(featurizer: Featurizer, frame: pd.DataFrame, label: str) -> FeatureMatrix:
    try:
        view = featurizer.view(frame)
    except ValueError as error:
        raise ValueError(f"in {label}, {error}") from None
    if np.isinf(view.encoded).any():
        column = featurizer.schema.modelled[np.isinf(view.encoded).any(axis=0).argmax()]
        raise ValueError(f"in {label}, column {column.name!r} holds an infinite value")
    return view


def _headline(
    quality: QualityVerdict, privacy: PrivacyVerdict, detector: Score, *, has_holdout: bool, on_other_dates: bool
) -> tuple[str, list[str]]:
    """One sentence on quality and one on privacy, and what to bear in mind about the detector."""
    caveats, faults = [], len(quality.findings)
    if has_holdout and detector.reference > _DISTINCT_HOLDOUT:
        caveats.append(
            f"A detector tells the holdout from the real data too (AUC {detector.reference:.2f}), so scores against "
            "the holdout mean little. The verdict on quality does not rest on them."
        )
    elif quality.status == "passed" and np.isfinite(detector.value) and not on_other_dates:
        caveats.append(f"A detector gets an AUC of {detector.value:.2f}, where 0.5 is chance.")
    if on_other_dates:
        caveats.append(
            "It covers other dates than the real series. Real series drift, so the bars are wider, and levels and the "
            "detector do not count."
        )
    if faults:
        on_quality = f"The synthetic data has {faults} {'fault' if faults == 1 else 'faults'} of quality."
    elif quality.doubt:
        on_quality = "Quality was not assessed."
        caveats.insert(0, quality.doubt)
    elif privacy.status == "failed":
        on_quality = "No fault of quality was found."
    else:
        on_quality = "The synthetic data passes on quality."
    if privacy.status == "failed":
        return f"Privacy failed. {on_quality}", caveats
    return f"{on_quality} Privacy {'passed' if privacy.status == 'passed' else 'was not assessed'}.", caveats
