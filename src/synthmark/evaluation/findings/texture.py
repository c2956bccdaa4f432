"""Faults in how a series moves: from step to step, over long spans, and in what it teaches a forecaster."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from synthmark.evaluation.features import FeatureMatrix
from synthmark.evaluation.findings.distributions import is_flat
from synthmark.evaluation.findings.evidence import MIN_ROWS, Evidence, Finding, listed
from synthmark.kernels.checks import Floats
from synthmark.metrics.columns import present
from synthmark.metrics.estimates import Mean
from synthmark.metrics.links import centred_ranks
from synthmark.schema.splits import piece_of_row

# The factor by which a column may change more or less often, and by which its steps or bends may be larger or smaller.
MOVES_FACTOR, ROUGHNESS_FACTOR = 1.5, 1.15
# The same for its changes over long spans, of which a series has fewer.
MEMORY_FACTOR = 1.3
# The share of its moves by which a column may rise more or less often, as it does when time runs backwards.
RISES_TOLERANCE = 0.05
# Time order is lost if the real rank autocorrelation is clear, and under this share of it is left.
CLEAR_AUTOCORRELATION, ORDER_SHARE = 0.2, 1 / 3
# The loss that matters in the rank correlation between the sizes of so many steps and of the next so many.
VOLATILITY_TOLERANCE, _VOLATILITY_STEPS = 0.1, 6
# A counter may step back twice as often as the real one, and on this share of its steps besides.
COUNTER_TOLERANCE = 0.001
# How many times the error of a forecaster trained on real data is too much.
FORECAST_RATIO = 1.5
# Ranks that vary less than this within their runs differ only by rounding.
_NO_VARIANCE = 1e-20
# Sizes are cut at this real quantile, so that one spike does not decide their mean.
_LARGEST_SIZE = 0.99
# Spans grow by this factor, while the series holds so many of them and a typical run holds four.
_SPAN_GROWTH, _SPANS_IN_A_SERIES = 4, 24


def _moving(evidence: Evidence) -> list[int]:
    """The numbers of a series that are not flat lines, which have their own finding."""
    if not evidence.featurizer.is_series or not evidence.has_enough_rows:
        return []
    return [j for j in evidence.featurizer.numeric if not is_flat(evidence, j)]


def _earlier(x: Floats, side: FeatureMatrix, lag: int) -> Floats:
    """The value `lag` steps before each row, or NaN where its run had not begun."""
    out, runs = np.full(len(x), np.nan), piece_of_row(side.lengths)
    out[lag:] = np.where(runs[lag:] == runs[:-lag], x[:-lag], np.nan)
    return out


def _changes(evidence: Evidence, columns: list[Floats], lag: int = 1) -> list[Floats]:
    return [x - _earlier(x, side, lag) for x, side in zip(columns, evidence.sides, strict=True)]


def _mean_sizes(evidence: Evidence, changes: list[Floats]) -> list[Mean]:
    moves = present(np.abs(changes[0]))
    largest = np.quantile(moves[moves > 0], _LARGEST_SIZE) if moves.any() else np.inf
    return evidence.means(np.minimum(np.abs(x), largest) for x in changes)


def _autocorrelations(evidence: Evidence, columns: list[Floats], lag: int) -> list[Mean]:
    """Of ranks, each less its run's mean."""
    products = []
    for x, side in zip(columns, evidence.sides, strict=True):
        ranks, runs = centred_ranks(x), piece_of_row(side.lengths)
        ranks -= (np.bincount(runs, ranks) / side.lengths)[runs]
        ranks[np.isnan(x)] = np.nan
        variance = np.mean(present(ranks) ** 2) if len(present(x)) else 0.0
        is_constant = variance < _NO_VARIANCE
        products.append(ranks * _earlier(ranks, side, lag) * (0.0 if is_constant else 1 / variance))
    return evidence.means(products)


def counters(evidence: Evidence) -> Iterator[Finding]:
    for j, feature in enumerate(evidence.featurizer.features):
        if feature.column.name in evidence.featurizer.schema.counter_names:
            direction = np.sign(np.nansum(evidence.real.values[:, j]))
            real, fake = (np.mean(direction * side.values[:, j] < 0) for side in evidence.sides)
            chance = evidence.chance(1) * np.sqrt(real / len(evidence.synthetic))
            if fake > 2 * real + COUNTER_TOLERANCE + chance + 1 / len(evidence.synthetic):
                found = f"on {fake:.1%} of its steps (real data: {real:.1%})"
                yield Finding("counter", f"The counter {str(feature.column.name)!r} runs backwards {found}.")


def time_order(evidence: Evidence) -> Iterator[Finding]:
    lost = []
    for j in _moving(evidence):
        real, fake = _autocorrelations(evidence, [side.values[:, j] for side in evidence.sides], 1)
        is_clear = abs(real.value) > CLEAR_AUTOCORRELATION + evidence.chance(1) / np.sqrt(max(fake.rows, 1))
        is_steady = abs(real.value) > evidence.chance(1) * real.error
        if is_clear and is_steady and fake.value / real.value < ORDER_SHARE:
            lost.append(j)
    if lost:
        text = (
            f"Its time order is lost, as if shuffled: values do not follow the ones before in {evidence.names(lost)}."
        )
        yield Finding("time order", text)


def steps(evidence: Evidence) -> Iterator[Finding]:
    featurizer, faults = evidence.featurizer, defaultdict(list)
    labels = [j for j, kind in enumerate(featurizer.categorical) if kind and featurizer.is_series]
    for j in _moving(evidence) + labels:
        if fault := _step_fault(evidence, j):
            code, words, figure = fault
            faults[code, words].append(f"{evidence.name(j)} ({figure})")
    for (code, words), columns in faults.items():
        yield Finding(code, f"It {words} in {listed(columns)}.")


def _step_fault(evidence: Evidence, j: int) -> tuple[str, str, str] | None:
    """The code, the words and the figure of the first thing that is wrong with a column's steps."""
    changes = _changes(evidence, evidence.featurizer.scaled(j, *evidence.sides))
    real, fake = evidence.means(np.abs(np.sign(x)) for x in changes)
    if real.value * real.rows < MIN_ROWS and not fake.value * fake.rows > MIN_ROWS:
        return None
    if evidence.sizes_differ(real, fake, MOVES_FACTOR) and evidence.shares_differ(real, fake, 0):
        figure = f"it moves on {fake.value:.1%} of its steps; real data: {real.value:.1%}"
        if fake.value < real.value:
            return "steps", "is a step function, standing still where the real series moves,", figure
        return "roughness", "changes where the real series stands still", figure
    if evidence.featurizer.categorical[j] or real.value * real.rows < MIN_ROWS:
        return None
    for noun, differences in (("steps", changes), ("bends", _changes(evidence, changes))):
        real, fake = _mean_sizes(evidence, differences)
        if evidence.sizes_differ(real, fake, ROUGHNESS_FACTOR, 2):
            word = "rougher" if fake.value > real.value else "smoother"
            return (
                "roughness",
                f"is {word} than the real series",
                f"{noun} {fake.value / real.value:.2f} times as large",
            )
    real, fake = evidence.means(np.where(np.abs(x) > 0, x > 0, np.nan) for x in changes)
    if evidence.shares_differ(real, fake, RISES_TOLERANCE):
        figure = f"{fake.value:.0%} of its moves are rises; real data: {real.value:.0%}"
        return "direction", "rises and falls unlike the real series", figure
    return None


def memory(evidence: Evidence) -> Iterator[Finding]:
    """Whether slow swings are as large as the real ones, and whether calm and restless times last."""
    swings, clusters = [], []
    longest = min(min(len(side) / _SPANS_IN_A_SERIES, np.median(side.lengths) / 4) for side in evidence.sides)
    spans = [_SPAN_GROWTH**power for power in range(1, 10) if _SPAN_GROWTH**power <= longest]
    for j in _moving(evidence):
        columns = evidence.featurizer.scaled(j, *evidence.sides)
        for span in reversed(spans):
            real, fake = _mean_sizes(evidence, _changes(evidence, [_moving_mean(x, span) for x in columns], 2 * span))
            if evidence.sizes_differ(real, fake, MEMORY_FACTOR, len(spans)):
                swings.append(f"{evidence.name(j)} ({fake.value / real.value:.2f} times as large over {span} steps)")
                break
        sizes = [_moving_mean(np.abs(x), _VOLATILITY_STEPS) for x in _changes(evidence, columns)]
        real, fake = _autocorrelations(evidence, sizes, _VOLATILITY_STEPS)
        error = np.sqrt(_VOLATILITY_STEPS * (1 / max(real.rows, 1) + 1 / max(fake.rows, 1)))
        is_clear = real.value - fake.value > VOLATILITY_TOLERANCE + evidence.chance(1) * error
        if longest >= _VOLATILITY_STEPS and is_clear and fake.value < ORDER_SHARE * real.value:
            clusters.append(j)
    if swings:
        yield Finding("memory", f"Its slow swings are unlike the real ones in {listed(swings)}.")
    if clusters:
        text = f"Calm and restless times do not last, as the real ones do, in {evidence.names(clusters)}."
        yield Finding("volatility", text)


def _moving_mean(x: Floats, span: int) -> Floats:
    """Of the `span` values from each row on, without the missing ones."""
    known = ~np.isnan(x)
    sums, counts = (np.r_[0, np.cumsum(values)] for values in (np.where(known, x, 0), known))
    ends = np.minimum(np.arange(len(x)) + span, len(x))
    return (sums[ends] - sums[:-1]) / np.where(counts[ends] > counts[:-1], counts[ends] - counts[:-1], np.nan)


def forecasts(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.featurizer.is_series:
        return
    ratios = evidence.scorer.measures.forecast_ratios(evidence.synthetic)
    bar = 1 + (FORECAST_RATIO - 1) * evidence.allowance
    worst = sorted((j for j in ratios if ratios[j] > bar), key=ratios.__getitem__, reverse=True)
    if worst:
        columns = listed(f"{evidence.name(j)} ({ratios[j]:.1f} times)" for j in worst)
        yield Finding("forecast", f"A forecaster trained on it errs more than one trained on real data in {columns}.")
