"""Small summaries of each side, as plain lists, from which the report draws its figures.

Where not all columns fit, those are shown in which the first synthetic side is worst. `pictured` holds the rules on
what a picture may disclose.
"""

import numpy as np
import pandas as pd

from synthmark.evaluation import series_profiles
from synthmark.evaluation.features import FeatureMatrix, Featurizer, Windows
from synthmark.evaluation.pictured import LEVELS_IN_A_PLOT, Record, Sides, plain
from synthmark.kernels.checks import Floats
from synthmark.metrics import columns
from synthmark.metrics.maps import pca_map
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.splits import at_most, piece_of_row, same_piece, window_starts

# How much a page has room for.
COLUMNS, TRACES, ASSOCIATED, BARS, BINS, MAP_POINTS = 16, 4, 24, 10, 30, 400
_ENTITY_COLUMNS, _ENTITY_BINS = 3, 12
_SAMPLED_CELLS = 1_000_000  # enough to find the worst columns, and to draw their associations
_CANDIDATES = 100  # of a wider table, the columns with the worst shapes are searched for changed associations
_RARE = "(rare labels)"


def profile(featurizer: Featurizer, others: dict[str, FeatureMatrix]) -> Record:
    """Every entry has `sides`: the real one first, then the others."""
    sides, width = Sides(featurizer, others), len(featurizer.features)
    rng = np.random.default_rng(0)
    samples = {
        name: np.clip(view.values[at_most(len(view), _SAMPLED_CELLS // max(width, 1), rng)], *sides.ends.T)
        for name, view in sides.views.items()
    }
    judged = next(iter(others), "real")
    errors = _shape_errors(samples["real"], samples[judged], featurizer.categorical)
    worst = np.argsort(-errors, kind="stable").tolist()
    record: Record = {
        "column_count": width,
        "worst_of": judged,
        "columns": [_histogram(sides, j) for j in worst[:COLUMNS]],
    }
    if width > 1:
        record["associations"] = _associations(featurizer, samples, judged, sorted(worst[:_CANDIDATES]))
    if featurizer.is_series and featurizer.numeric:
        traced = sorted(featurizer.numeric, key=lambda j: -errors[j] - _smoothness_error(sides, j, judged))[:TRACES]
        record["courses"] = [series_profiles.course(sides, j) for j in traced]
        record["traces"] = [series_profiles.close_up(sides, j) for j in traced]
        record["spectra"] = [series_profiles.spectrum(sides, j) for j in traced]
        if len(featurizer.real.lengths) > 1:
            record["entities"] = _entity_histograms(sides, traced[:_ENTITY_COLUMNS])
    if width and all(len(window_starts(view.lengths, featurizer.window)) > 2 for view in sides.views.values()):
        record["map"] = _map(sides)
    return record


def _shape_errors(real: Floats, synthetic: Floats, categorical: list[bool]) -> Floats:
    """Of each column: in its values, or in its share of gaps."""
    gaps = np.abs(np.isnan(real).mean(axis=0) - np.isnan(synthetic).mean(axis=0))
    return np.fmax(columns.shape_errors(real, synthetic, categorical), gaps)


def _smoothness_error(sides: Sides, feature: int, judged: str) -> float:
    """The change in how closely a column follows its last value."""
    found = []
    for view in (sides.views["real"], sides.views[judged]):
        x = view.values[:, feature]
        found.append(columns.correlations(np.column_stack([x[:-1], x[1:]])[same_piece(view.lengths)])[0, 1])
    return float(np.ptp(np.nan_to_num(found)))


def _commonest(x: Floats) -> Floats:
    levels, counts = np.unique(columns.present(x), return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:BARS]]


def _histogram(sides: Sides, j: int) -> Record:
    feature, values = sides.featurizer.features[j], sides.column(j)
    real, column = sides.featurizer.real.values[:, j], feature.column
    levels, _, sharers = Subjects(len(real), [sides.featurizer.real.subjects]).count(real)
    gaps = {name: round(float(np.isnan(x).mean()), 2) for name, x in values.items()}
    if feature.is_category:
        shown = _commonest(real)
        labels = [_RARE if code == column.pooled_code else str(column.categories[int(code)]) for code in shown]
    elif len(levels) <= BARS:
        shown, base = levels[sharers >= sides.schema.min_subjects], sides.base(j)
        labels = [str(int(level) + base) if base else f"{level:g}" for level in shown]
    else:
        whole_numbers = np.ptp(columns.present(values["real"])) + 1
        bins = BINS if column.decimals != 0 else int(min(BINS, whole_numbers))
        return sides.heading(j) | _bins(values, bins) | {"missing": gaps}
    shares = {name: [float(np.mean(x == level)) for level in shown] for name, x in values.items()}
    return {"name": feature.name, "labels": labels, "sides": shares, "missing": gaps}


def _entity_histograms(sides: Sides, features: list[int]) -> list[Record]:
    figures = [({"name": "length"}, {name: view.lengths.astype(float) for name, view in sides.views.items()})]
    for j in features:
        heading, values = sides.heading(j), sides.column(j)
        entities = {name: pd.Series(values[name]).groupby(piece_of_row(v.lengths)) for name, v in sides.views.items()}
        for part, method in (("lowest", "min"), ("highest", "max"), ("last", "last"), ("mean", "mean")):
            summaries = {name: own.agg(method).to_numpy() for name, own in entities.items()}
            figures.append((heading | {"name": f"{heading['name']}: {part}"}, summaries))
    histograms = []
    for heading, values in figures:
        if sides.schema.entities_are_subjects:
            ends = sides.range_of(values["real"], np.arange(len(values["real"])))
            values = {name: np.clip(x, *ends) for name, x in values.items()}
        histograms.append(heading | _bins(values, _ENTITY_BINS))
    return histograms


def _bins(values: dict[str, Floats], bins: int) -> Record:
    """The outer bins take in the tails, so that an outlier does not flatten the picture."""
    known = {side: columns.present(x) for side, x in values.items()}
    ranges = np.array([np.quantile(x, [0.005, 0.995]) for x in known.values() if len(x)] or [np.arange(2.0)])
    low, high = ranges[0]
    reach = (high - low) / 2 or np.inf  # how far past the real range another side may widen the picture
    low, high = max(ranges.min(), low - reach), min(ranges.max(), high + reach)
    margin = (high - low or max(1, abs(low) * 1e-6)) / LEVELS_IN_A_PLOT / np.pi  # so that no edge is a real value
    edges = np.linspace(low - margin, high + 2 * margin, bins + 1)
    shares = {
        side: np.bincount(np.searchsorted(edges[1:-1], x, "right"), minlength=bins) / len(values[side])
        for side, x in known.items()
    }
    return {"edges": plain(edges), "sides": {side: plain(share) for side, share in shares.items()}}


def _associations(featurizer: Featurizer, samples: dict[str, Floats], judged: str, candidates: list[int]) -> Record:
    """Among the columns of the pairs that changed most."""
    real = samples["real"]
    levels = [_commonest(real[:, j]) if featurizer.categorical[j] else None for j in candidates]
    matrices = {name: associations(x[:, candidates], levels) for name, x in samples.items()}
    changes = np.abs(np.nan_to_num(matrices["real"]) - np.nan_to_num(matrices[judged]))
    shown = np.sort(np.argsort(-changes.max(axis=0), kind="stable")[:ASSOCIATED])
    return {
        "names": [featurizer.features[candidates[i]].name for i in shown],
        "sides": {name: plain(matrix[np.ix_(shown, shown)].round(3)) for name, matrix in matrices.items()},
    }


def associations(x: Floats, levels: list[Floats | None]) -> Floats:
    """Pearson's r between numbers, Cramér's V between categories, and the correlation ratio between one of each.

    A category is a column with `levels`; its other values make one more level. The last two measures are sums of
    squared correlations with the levels' indicators, less what chance gives.
    """
    blocks = []
    for column, own in zip(x.T, levels, strict=True):
        if own is None:
            blocks.append(column[:, None])
        else:
            indicators = column[:, None] == own
            blocks.append(np.column_stack([indicators, ~indicators.any(axis=1)]))
    is_number = np.array([own is None for own in levels])
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    pairs = list(zip(blocks, is_number, strict=True))
    weights = np.concatenate([[1] if number else 1 - block.mean(axis=0) for block, number in pairs])
    freedom = np.array([1 if number else max(block.any(axis=0).sum() - 1, 1) for block, number in pairs])

    correlations = columns.correlations(np.hstack(blocks, dtype=float))
    weighted = np.nan_to_num(correlations) ** 2 * np.outer(weights, weights)
    sums = np.add.reduceat(np.add.reduceat(weighted, starts, axis=0), starts, axis=1)
    beyond_chance = np.maximum(sums - np.outer(freedom, freedom) / len(x), 0)
    strengths = np.sqrt(beyond_chance / np.minimum.outer(freedom, freedom))
    np.fill_diagonal(strengths, 1)
    return np.where(np.outer(is_number, is_number), correlations[np.ix_(starts, starts)], strengths)


def _map(sides: Sides) -> Record:
    """Nothing where the points have only one dimension."""
    featurizer, clouds = sides.featurizer, []
    for view in sides.views.values():
        items = featurizer.items(view, MAP_POINTS)
        cut = Windows(items.values, items.starts, items.length, lambda x: featurizer.points(np.clip(x, *sides.ends.T)))
        clouds.append(cut[:])
    if clouds[0].shape[1] < 2:
        return {}
    return {"sides": {name: plain(points.round(3)) for name, points in zip(sides.views, pca_map(*clouds), strict=True)}}
