"""evaluate(): is this synthetic data faithful, useful and not a copy?"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from synthmark.data.columns import Role
from synthmark.data.layout import Names, find_column
from synthmark.data.schema import as_frame, prepare
from synthmark.harness.findings import Finding, find_faults
from synthmark.harness.records import Result, describe_data, new_record, number
from synthmark.harness.scoring import Score, Scorer
from synthmark.metrics.profiles import plain, profile
from synthmark.metrics.views import Lens, View
from synthmark.runtime.progress import Progress
from synthmark.runtime.seeds import RandomState, seed_from

_DISTINCT_HOLDOUT = 0.75


class Evaluation(Result):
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
    slow: bool = False,
    random_state: RandomState = 0,
    name: str | None = None,
) -> Evaluation:
    """Scores `synthetic` against the `real` data that it was made from, whichever tool made it.

    `holdout` is real data that the generator never saw. `target` adds the train-on-synthetic score, and `slow`
    the t-SNE and LSTM scores. `name` says in the report what the data is.
    """
    frame, seed = as_frame(real, "real"), seed_from(random_state) % 2**31
    others = {
        label: _alike(frame, side, label)
        for label, side in (("synthetic", synthetic), ("holdout", holdout))
        if side is not None or label == "synthetic"
    }
    lens = Lens(prepare(real, kind, time, entity, roles))
    views = {label: _view(lens, side, label) for label, side in others.items()}
    scorer = Scorer(lens, views.get("holdout"), target_feature(lens, frame, target), seed)
    fake, measures = views["synthetic"], scorer.measures
    wanted = (
        measures.strict() + measures.of_whole_series() + measures.of_distributions() + (measures.slow() if slow else [])
    )
    scores: dict[str, Score] = {}
    with Progress("Scoring", len(wanted)) as progress:
        for measure in wanted:
            scores |= scorer.score(fake, [measure])
            progress.advance()
    findings = find_faults(scorer, fake, scores) + _constants_changed(lens, others["synthetic"])
    pictures = profile(lens, {"synthetic": fake})
    for side, points in measures.maps:
        if side is fake:
            pictures["tsne"] = {"sides": dict(zip(("real", "synthetic"), map(plain, points), strict=True))}
    headline, caveats = _headline(findings, scores, scorer)
    return Evaluation(
        new_record(
            "evaluation",
            data=describe_data(frame, lens.schema, name)
            | {f"{label}_rows": len(side) for label, side in others.items()},
            seed=seed,
            headline=headline,
            verdict=[finding.text for finding in findings] + caveats,
            findings=[list(finding) for finding in findings],
            scores={
                n: {"value": number(s.value), "reference": number(s.reference), "note": s.note}
                for n, s in scores.items()
            },
            pictures=pictures,
        )
    )


def target_feature(lens: Lens, frame: pd.DataFrame, target: Hashable) -> int | None:
    if target is None:
        return None
    name = find_column(frame, target, "target")
    for j, feature in enumerate(lens.features):
        if feature.is_plain and feature.column.name == name:
            return j
    raise ValueError(f"target={target!r} cannot be predicted: it is constant, a timestamp or an identifier")


def _alike(real: pd.DataFrame, side: Any, label: str) -> pd.DataFrame:
    frame = as_frame(side, label)
    lacking, extra = (
        [repr(name) for name in a.columns if name not in b.columns] for a, b in ((real, frame), (frame, real))
    )
    if lacking or extra:
        problems = [
            f"{verb} {', '.join(names)}" for verb, names in (("lacks", lacking), ("has the extra", extra)) if names
        ]
        raise ValueError(f"the columns do not match: {label} {' and '.join(problems)}")
    return frame


def _view(lens: Lens, frame: pd.DataFrame, label: str) -> View:
    try:
        view = lens.view(frame)
    except ValueError as error:
        raise ValueError(f"in {label}, {error}") from None
    if np.isinf(view.encoded).any():
        column = lens.schema.modelled[np.isinf(view.encoded).any(axis=0).argmax()]
        raise ValueError(f"in {label}, column {column.name!r} holds an infinite value")
    return view


def _constants_changed(lens: Lens, synthetic: pd.DataFrame) -> list[Finding]:
    """The scores leave constant and empty columns out, so they get this one check."""
    changed = []
    for column in lens.schema.columns:
        if column.role != "identifier" and not column.varies:
            expected, values = (
                column.decode(np.array([np.nan if column.missing else column.low]))[0],
                synthetic[column.name],
            )
            if not (values.isna() if column.missing else values == expected).fillna(False).all():
                changed.append(repr(column.name))
    return [
        Finding("constant", f"Columns that are constant or empty in the real data have changed: {', '.join(changed)}.")
    ] * bool(changed)


def _headline(findings: list[Finding], scores: dict[str, Score], scorer: Scorer) -> tuple[str, list[str]]:
    detector, caveats = scores["detector_auc"], []
    blind = detector.reference > _DISTINCT_HOLDOUT and scorer.holdout is not None
    if blind:
        caveats.append(
            f"A detector tells the holdout from the real data too (AUC {detector.reference:.2f}), so its verdict means "
            "little here. Hold out random rows, blocks or entities, not one stretch."
        )
    if findings:
        return (f"The synthetic data has {len(findings)} {'fault' if len(findings) == 1 else 'faults'}.", caveats)
    if np.isnan(detector.value):
        return "There is too little data for a verdict.", [detector.note, *caveats]
    if not blind:
        caveats.append(f"A detector gets an AUC of {detector.value:.2f}, where 0.5 is chance.")
    return "The synthetic data passes: no fault was found.", caveats
