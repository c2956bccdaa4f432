"""Looks for the faults of quality that scores can hide, and names each in plain words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from synthmark.evaluation.entities import LENGTH, summarise_entities
from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.kernels.checks import Floats
from synthmark.metrics import columns, series
from synthmark.schema.splits import at_most

_FEW_LEVELS = 20
_LINK_ROWS, _LINK_COLUMNS = 3000, 30


class Finding(NamedTuple):
    code: str
    text: str


def find_faults(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> list[Finding]:
    """The gravest first. Each bar allows for what real data does, and for chance at this size."""
    if not scorer.featurizer.features:
        return []
    checks = [
        _collapse,
        _flat,
        _steps,
        _time_order,
        _entities,
        _links,
        _lost_classes,
        _shapes,
        _rules,
        _detector,
    ]
    return [finding for check in checks for finding in check(scorer, synthetic, scores)]


def find_long_run_faults(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> list[Finding]:
    """What shows only in a whole series, and needs no held-out data."""
    found = [finding for check in (_flat, _steps, _entities, _shapes) for finding in check(scorer, synthetic, scores)]
    return [Finding(code, f"Over a whole run, {text[0].lower()}{text[1:]}") for code, text in found]


def listed(names: Iterable[object]) -> str:
    texts = [str(name) for name in names]
    return ", ".join(texts[:4]) + (f" and {len(texts) - 4} more" if len(texts) > 4 else "")


def _named(scorer: Scorer, features: Iterable[int]) -> str:
    return listed(repr(scorer.featurizer.features[j].name) for j in features)


def _against(score: Score, style: str = ".0%") -> str:
    return "" if np.isnan(score.reference) else f" (real data: {score.reference:{style}})"


def _chance(first: int, second: int) -> float:
    """The Kolmogorov-Smirnov distance that two samples of one source pass once in 10,000 times."""
    return 2.2 * np.sqrt(1 / max(first, 1) + 1 / max(second, 1))


def _collapse(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    n, rng = min(len(synthetic), len(scorer.real), 20_000), np.random.default_rng(0)
    real, fake = (
        len(pd.DataFrame(side.values[at_most(len(side), n, rng)]).drop_duplicates())
        for side in (scorer.real, synthetic)
    )
    precision, coverage = scores["precision"], scores["coverage"]
    if n >= 30 and fake < 0.25 * real:
        yield Finding(
            "collapse", f"It has collapsed onto a few rows: {fake:,} of {n:,} are distinct (real data: {real:,})."
        )
    elif (
        not scorer.featurizer.is_series
        and coverage.value < 0.4 * coverage.reference
        and precision.value > 0.7 * precision.reference
    ):
        yield Finding(
            "collapse",
            f"It has collapsed onto a small part of the data: it covers {coverage.value:.0%}{_against(coverage)}.",
        )


def _is_flat(scorer: Scorer, synthetic: FeatureMatrix, j: int) -> bool:
    real, fake = (columns.present(side.values[:, j]) for side in (scorer.real, synthetic))
    # The middle of the real values, since a sample may well lack the few outliers that make up a spread.
    return len(fake) >= 30 and bool(np.ptp(fake) < 0.1 * np.ptp(np.quantile(real, [0.2, 0.8])))


def _flat(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    if flat := [j for j in scorer.featurizer.numeric if _is_flat(scorer, synthetic, j)]:
        yield Finding("flat", f"It is a flat line, with almost no spread, in {_named(scorer, flat)}.")


def _moving(scorer: Scorer, synthetic: FeatureMatrix) -> list[int]:
    is_long_series = scorer.featurizer.is_series and min(len(synthetic), len(scorer.real)) >= 30
    return [j for j in scorer.featurizer.numeric if is_long_series and not _is_flat(scorer, synthetic, j)]


def _steps(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    stepped, uneven = [], defaultdict(list)
    for j in _moving(scorer, synthetic):
        real, fake = (np.abs(series.steps(side.runs(j))) for side in (scorer.real, synthetic))
        if np.count_nonzero(real) >= max(20, 0.02 * len(real)) and len(fake) >= 20:
            if np.mean(fake > 0) < 0.34 * np.mean(real > 0):
                stepped.append(j)
            elif not 1 / 3 < fake.mean() / real.mean() < 3:
                uneven["smoother" if fake.mean() < real.mean() else "rougher"].append(j)
    if stepped:
        yield Finding(
            "steps", f"It is a step function, standing still where the real series moves, in {_named(scorer, stepped)}."
        )
    for word, features in uneven.items():
        yield Finding("roughness", f"It is over three times {word} than the real series in {_named(scorer, features)}.")


def _time_order(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    if moving := _moving(scorer, synthetic):

        def within_runs(side: FeatureMatrix) -> Floats:
            runs = [run - np.nan_to_num(pd.DataFrame(run).mean().to_numpy()) for run in side.runs(moving)[:300]]
            return series.lagged_correlations(runs, [1], cross=False)[0]

        real, fake = within_runs(scorer.real), within_runs(synthetic)
        lost = (np.abs(real) > 0.2 + _chance(len(scorer.real), len(synthetic))) & (np.abs(fake) < np.abs(real) / 3)
        if lost.any():
            where = _named(scorer, np.array(moving)[lost])
            yield Finding(
                "time order",
                f"Its time order is lost, as if shuffled: values do not follow the ones before in {where}.",
            )


def _entities(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    if np.isnan(scores.get("entity_error", Score(np.nan, np.nan)).value):
        return
    real, fake = (summarise_entities(scorer.featurizer, side) for side in (scorer.real, synthetic))
    bar = min(_chance(len(real), len(fake)) + 0.05, 0.9)
    differs = [name for name in real if columns.kolmogorov_smirnov(real[name], fake[name]) > bar]
    typical, got = real[LENGTH].median(), fake[LENGTH].median()
    if LENGTH in differs and got < 0.97 * typical:
        yield Finding(
            "truncated", f"Its curves are truncated: a typical entity has {got:,.0f} rows (real data: {typical:,.0f})."
        )
    elif differs:
        yield Finding("entities", f"Whole entities differ from the real ones in {listed(map(repr, differs))}.")


def _links(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    rng, kinds = np.random.default_rng(0), scorer.featurizer.categorical[:_LINK_COLUMNS]
    n = min(len(synthetic), *map(len, scorer.halves), _LINK_ROWS)
    if len(kinds) < 2 or n < 50:
        return

    def strengths(side: FeatureMatrix) -> Floats:
        return columns.dependence(side.values[at_most(len(side), n, rng)], scorer.real.values, kinds, rng)

    # One half picks the linked pairs and the other measures them, so that chance links do not count.
    picked, real, fake = (strengths(side) for side in (*scorer.halves, synthetic))
    linked = picked > max(0.03, picked.max() / 3)
    if (
        linked.any()
        and real[linked].mean() > 0.03 + 1.5 / np.sqrt(n)
        and fake[linked].mean() < 0.4 * real[linked].mean()
    ):
        kept = max(fake[linked].mean() / real[linked].mean(), 0)
        yield Finding(
            "independent",
            f"Its columns are nearly independent: they keep {kept:.0%} of the real links between columns.",
        )


def _lost_classes(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    lost, n = [], len(scorer.real)
    for j, feature in enumerate(scorer.featurizer.features):
        real = scorer.real.values[:, j]
        if scorer.featurizer.is_series:  # a spell of one value is one observation
            real = real[np.r_[True, real[1:] != real[:-1]]]
        levels, counts = np.unique(columns.present(real), return_counts=True)
        if feature.is_category or (feature.is_plain and feature.column.decimals == 0 and len(levels) <= _FEW_LEVELS):
            # The chance that all of a class's rows fall on the real side, with an allowance for trying every class.
            unlikely = counts * np.log(n / (n + len(synthetic))) < np.log(
                0.02 / len(levels) / len(scorer.featurizer.features)
            )
            gone = levels[unlikely & ~np.isin(levels, synthetic.values[:, j])]
            lost += [f"{label!r} of {feature.name!r}" for label in feature.column.decode(gone).tolist()]
    if lost:
        yield Finding("lost class", f"A class is lost, though it is not too rare to expect: {listed(lost)}.")


def _shapes(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    kinds, (first, second) = scorer.featurizer.categorical, scorer.halves
    if not len(first):
        return
    errors, usual = (
        columns.shape_errors(scorer.real.values, synthetic.values, kinds),
        columns.shape_errors(first.values, second.values, kinds),
    )
    smaller = max(np.sqrt(len(second) / len(synthetic)), 1)
    steps = 4 if scorer.featurizer.is_series else 1  # neighbouring steps are not independent
    bar = 0.03 + 2 * smaller * np.nan_to_num(usual) + _chance(len(scorer.real) // steps, len(synthetic) // steps)
    if (errors > bar).any():
        yield Finding(
            "shape",
            f"The distribution is off in {_named(scorer, (j for j in np.argsort(-errors) if errors[j] > bar[j]))}.",
        )
    gaps = [np.isnan(side.values).mean(axis=0) for side in (scorer.real, synthetic)]
    if len(off := np.flatnonzero(np.abs(gaps[0] - gaps[1]) > bar)):
        yield Finding("missing", f"Missing values come at another rate in {_named(scorer, off)}.")


def _rules(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    validity = scores["validity"]
    beyond_range = (
        2 * len(scorer.featurizer.numeric) * scorer.featurizer.window / len(scorer.real)
    )  # fresh real rows do that too
    if 1 - validity.value > 0.02 + 2 * (1 - np.nan_to_num(validity.reference, nan=1)) + 3 * beyond_range + 2 / len(
        synthetic
    ):
        broken = scorer.measures.rules.broken(synthetic)
    else:
        broken = scorer.measures.rules.clearly_broken(synthetic)
    if broken:
        commonest = sorted(broken, key=lambda rule: -broken[rule].sum())
        share = np.any(list(broken.values()), axis=0).mean()
        yield Finding("invalid", f"{share:.0%} of its rows break a rule that real rows keep: {listed(commonest)}.")


def _detector(scorer: Scorer, synthetic: FeatureMatrix, scores: dict[str, Score]) -> Iterator[Finding]:
    auc, window = scores["detector_auc"], scorer.featurizer.window
    count = min(len(synthetic), len(scorer.halves[1] if scorer.holdout else scorer.real)) / window
    if auc.value > np.fmax(auc.reference, 0.5) + min(max(0.1, 1.4 / np.sqrt(max(count, 1))), 0.35):
        ease = "easily" if auc.value > 0.85 else "often"
        yield Finding(
            "detected", f"A detector {ease} tells it from real data: its AUC is {auc.value:.2f}{_against(auc, '.2f')}."
        )
