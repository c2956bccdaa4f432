"""Small summaries of each side, as plain lists, from which the report draws its figures.

A report is passed on like the output, so every side is cut to the range that enough real subjects reach, values are
rounded to what a plot can show, and subjects' curves are drawn as means of several.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from synthmark.evaluation.entities import summarise_entities
from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.kernels.checks import Floats
from synthmark.kernels.scaling import safe_unit
from synthmark.metrics import columns, series
from synthmark.metrics.maps import pca_map
from synthmark.schema.disclosure.shared_values import common_ends
from synthmark.schema.gaps import interpolate
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.splits import at_most, window_starts

COLUMNS, TRACES, CORRELATED, BARS, BINS = 16, 4, 24, 10, 30
CORRELATED_ROWS = 50_000  # enough for a picture
STEPS, CURVES, MAP_POINTS = 600, 12, 400
_LEVELS_IN_A_PLOT = 200  # about as many as a panel has pixels
_RARE = "(rare labels)"

Record = dict[str, Any]


def plain(values: Any) -> list[Any]:
    """Nested lists for JSON, with None for NaN."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def profile(featurizer: Featurizer, sides: dict[str, FeatureMatrix]) -> Record:
    """Every entry has `sides`: the real one first, then those given."""
    ends = np.array([_ends(featurizer, x, featurizer.real.subjects) for x in featurizer.real.values.T]).reshape(-1, 2)
    ends[featurizer.categorical] = -np.inf, np.inf
    sides = {
        name: replace(side, values=np.clip(side.values, *ends.T))
        for name, side in {"real": featurizer.real, **sides}.items()
    }
    numeric = featurizer.numeric
    traced = [numeric[i] for i in np.unique(np.linspace(0, len(numeric) - 1, min(TRACES, len(numeric))).astype(int))]
    record: Record = {
        "column_count": len(featurizer.features),
        "columns": [_histogram(featurizer, j, sides) for j in range(min(len(featurizer.features), COLUMNS))],
    }
    if len(numeric) > 1:
        shown = numeric[:CORRELATED]
        rng = np.random.default_rng(0)
        samples = {
            name: side.values[at_most(len(side), CORRELATED_ROWS, rng)[:, None], shown] for name, side in sides.items()
        }
        matrices = {name: plain(columns.correlations(x).round(3)) for name, x in samples.items()}
        record["correlations"] = {"names": [featurizer.features[j].name for j in shown], "sides": matrices}
    if featurizer.is_series and traced:
        record["traces"] = [_traces(featurizer, j, sides) for j in traced]
        record["spectra"] = [_spectrum(featurizer, j, sides) for j in traced]
        if len(featurizer.real.lengths) > 1:
            summaries = {name: summarise_entities(featurizer, side) for name, side in sides.items()}
            names = [
                "length",
                *(
                    f"{featurizer.features[j].name}: {part}"
                    for j in traced[:3]
                    for part in ("lowest", "highest", "last", "integral")
                ),
            ]
            record["entities"] = [_entity_histogram(featurizer, name, summaries) for name in names]
    if featurizer.features and all(len(window_starts(side.lengths, featurizer.window)) > 2 for side in sides.values()):
        clouds = [featurizer.items(side, MAP_POINTS)[:] for side in sides.values()]
        if clouds[0].shape[1] > 1:
            record["map"] = {
                "sides": dict(zip(sides, (plain(points.round(3)) for points in pca_map(*clouds)), strict=True))
            }
    return record


def _ends(featurizer: Featurizer, x: Floats, subjects: np.ndarray) -> tuple[float, float]:
    """With too few subjects for a range, nothing is shown but zero."""
    return common_ends(x, Subjects(len(x), [subjects]), featurizer.schema.min_subjects) or (0.0, 0.0)


def _coarse(x: Floats, real: Floats) -> Floats:
    """Rounded to a step that is small beside the real range, and that is no grid of the data's own."""
    known = columns.present(real)
    step = np.ptp(known) / _LEVELS_IN_A_PLOT if len(known) else 0.0
    return (np.floor(x / step) + 0.5) * step if step else x


def _histogram(featurizer: Featurizer, j: int, sides: dict[str, FeatureMatrix]) -> Record:
    feature, values = featurizer.features[j], {name: side.values[:, j] for name, side in sides.items()}
    real = featurizer.real.values[:, j]
    levels, index, sharers = Subjects(len(real), [featurizer.real.subjects]).count(real)
    if feature.is_category:
        shown = levels[np.argsort(-np.bincount(index), kind="stable")[:BARS]]
        column = feature.column
        labels = [_RARE if code == column.pooled_code else str(column.categories[int(code)]) for code in shown]
    elif len(levels) <= BARS:
        shown = levels[sharers >= featurizer.schema.min_subjects]
        labels = [f"{level:g}" for level in shown]
    else:
        whole_numbers = np.ptp(columns.present(values["real"])) + 1
        return _bins(feature.name, values, BINS if feature.column.decimals != 0 else int(min(BINS, whole_numbers)))
    shares = {name: [float(np.mean(x == level)) for level in shown] for name, x in values.items()}
    return {"name": feature.name, "labels": labels, "sides": shares}


def _entity_histogram(featurizer: Featurizer, name: str, summaries: dict[str, Any]) -> Record:
    values = {side: summary[name].to_numpy() for side, summary in summaries.items()}
    if featurizer.schema.entities_are_subjects:
        ends = _ends(featurizer, values["real"], np.arange(len(values["real"])))
        values = {side: np.clip(x, *ends) for side, x in values.items()}
    return _bins(name, values, CURVES)


def _bins(name: str, values: dict[str, Floats], bins: int) -> Record:
    """The outer bins take in the tails, so that an outlier does not flatten the picture."""
    known = {side: columns.present(x) for side, x in values.items()}
    ranges = np.array([np.quantile(x, [0.005, 0.995]) for x in known.values() if len(x)] or [np.arange(2.0)])
    (low, high), reach = ranges[0], np.ptp(ranges[0]) / 2 or np.inf
    low, high = max(ranges.min(), low - reach), min(ranges.max(), high + reach)
    margin = (high - low or max(1, abs(low) * 1e-6)) / _LEVELS_IN_A_PLOT / np.pi  # so that no edge is a real value
    edges = np.linspace(low - margin, high + 2 * margin, bins + 1)
    shares = {
        side: np.bincount(np.searchsorted(edges[1:-1], x, "right"), minlength=bins) / len(values[side])
        for side, x in known.items()
    }
    return {"name": name, "edges": plain(edges), "sides": {side: plain(share) for side, share in shares.items()}}


def _traces(featurizer: Featurizer, j: int, sides: dict[str, FeatureMatrix]) -> Record:
    together = featurizer.schema.min_subjects if featurizer.schema.entities_are_subjects else 1

    def of(side: FeatureMatrix) -> list[list[float]]:
        runs = side.runs(j)
        if len(featurizer.real.lengths) == 1:
            curves = [runs[0][:STEPS]]
        else:
            chosen = [runs[i] for i in at_most(len(runs), CURVES * together, np.random.default_rng(0))]
            chosen.sort(key=len)
            groups = [chosen[i : i + together] for i in range(0, len(chosen) - together + 1, together)]
            curves = [_mean_curve(group)[: 2 * STEPS] for group in groups]
        return [plain(_coarse(curve, sides["real"].values[:, j])) for curve in curves]

    name = featurizer.features[j].name + (f" (means of {together})" if together > 1 else "")
    return {"name": name, "sides": {name: of(side) for name, side in sides.items()}}


def _mean_curve(runs: list[Floats]) -> Floats:
    """Each run is stretched to their mean length, so that curves which end alike still do."""
    if len(runs) == 1:
        return runs[0]
    steps = np.linspace(0, 1, round(np.mean([len(run) for run in runs])))
    return np.mean([np.interp(steps, np.linspace(0, 1, len(run)), interpolate(run, np.nan)) for run in runs], axis=0)


def _spectrum(featurizer: Featurizer, j: int, sides: dict[str, FeatureMatrix]) -> Record:
    octaves, unit = series.octave_count(featurizer.real.runs(j)), safe_unit(featurizer.real.values[:, j])
    return {
        "name": featurizer.features[j].name,
        "sides": {name: plain(series.band_powers(side.runs(j), octaves, unit)) for name, side in sides.items()},
    }
